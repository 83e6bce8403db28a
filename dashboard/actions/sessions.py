"""Asks Codex or hcom to do something with a thread: resume it, fork it, or give it a message."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Literal, NamedTuple

from dashboard import text
from dashboard.errors import UserError
from dashboard.events import Session
from dashboard.settings import Settings
from dashboard.sources.hcom import Identity
from dashboard.system import programs

_NAME = re.compile(r"\w[\w-]*", re.ASCII)


class Launch(NamedTuple):
    argv: list[str]
    folder: str | None
    env: dict[str, str]

    def typed(self) -> str:
        """As a line to paste into a shell."""
        enter = f"cd {shlex.quote(text.safe(self.folder))} && " if self.folder else ""
        return (
            enter + "".join(f"{name}={shlex.quote(value)} " for name, value in self.env.items()) + shlex.join(self.argv)
        )

    def check_folder(self) -> None:
        if self.folder and not os.path.isdir(self.folder):
            raise UserError(f"The session's folder is gone: {self.folder}")


def _thread(session: Session) -> str:
    """The id comes from a log, so it must not be able to pass for an option."""
    if session.home is None or not _NAME.fullmatch(session.id):
        raise UserError("Codex has no rollout for this session.")
    return session.id


def _home(session: Session) -> dict[str, str]:
    is_default = session.home == str(Path.home() / ".codex") and not os.environ.get("CODEX_HOME")
    return {} if is_default or not session.home else {"CODEX_HOME": session.home}


def launch(session: Session, verb: Literal["resume", "fork"]) -> Launch:
    folder = session.cwd if session.cwd and os.path.isabs(session.cwd) else None
    return Launch(["codex", verb, _thread(session)], folder, _home(session))


async def send(session: Session, hcom_identity: Identity | None, message: str, settings: Settings) -> str:
    """Returns which way it went."""
    if hcom_identity and _NAME.fullmatch(hcom_identity.display):
        argv = ["hcom", "send", "-b", f"@{hcom_identity.display}", "--", message]
        await programs.run(argv, env={"HCOM_DIR": str(settings.hcom_home)})
        return "Sent through hcom."
    await programs.run(["codex", "queue", f"--thread={_thread(session)}", f"--message={message}"], env=_home(session))
    return "Queued in Codex."
