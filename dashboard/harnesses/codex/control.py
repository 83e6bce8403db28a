"""Asks Codex to do something with a thread."""

from __future__ import annotations

import os
import re
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.codex import pane_titles
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import programs

_THREAD_ID = re.compile(r"\w[\w-]*", re.ASCII)


class CodexControl:
    def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        folder = session.cwd if session.cwd and os.path.isabs(session.cwd) else None
        return Launch(["codex", verb, _thread_id(session)], folder, _home_variable(session))

    async def send(self, session: Session, message: str) -> str:
        argv = ["codex", "queue", f"--thread={_thread_id(session)}", f"--message={message}"]
        await programs.run(argv, env=_home_variable(session))
        return "Queued in Codex."

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """A thread in the daemon belongs to no pane's process, so the panes' titles are all there is to go by."""

        def likeness(pane: Pane) -> tuple[bool, bool, bool]:
            has_title = pane_titles.names(pane.title, session.title)
            has_project = pane_titles.names(pane.title, session.project)
            return has_title, has_project, pane.folder == session.cwd

        # Any shell may be in the same folder, so the folder only breaks a tie.
        named = [pane for pane in panes if any(likeness(pane)[:2])]
        best = max(map(likeness, named), default=None)
        return [pane for pane in named if likeness(pane) == best]


def _thread_id(session: Session) -> str:
    """The id comes from a log, so it must not be able to pass for an option."""
    if session.transcript is None or not _THREAD_ID.fullmatch(session.id):
        raise UserError("Codex has no rollout for this session.")
    return session.id


def _home_variable(session: Session) -> dict[str, str]:
    if session.transcript is None:
        return {}
    home = session.transcript.home
    is_default = home == str(Path.home() / ".codex") and not os.environ.get("CODEX_HOME")
    return {} if is_default else {"CODEX_HOME": home}
