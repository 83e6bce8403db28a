"""Delivers alerts through the terminal, and to the user's own command."""

from __future__ import annotations

import os
from collections.abc import Mapping

import msgspec
import orjson
from msgspec import structs

from dashboard import text, units
from dashboard.live.alerts import Alert
from dashboard.model.hosts import bare
from dashboard.settings import Settings
from dashboard.system import programs

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


def title_sequence(title: str) -> str:
    return f"\x1b]2;{text.one_line(title)}\x07"


def masked(alert: Alert) -> Alert:
    """Its texts are cut short, so the session's whole ones show what in them is a secret."""
    from dashboard.redaction.redactor import Redactor

    redactor, session = Redactor(), alert.session
    redactor.learn_all([alert.title, alert.message, msgspec.to_builtins(session)])
    if session:
        session = structs.replace(session, **redactor.mask_all({"title": session.title, "cwd": session.cwd}))
    return alert._replace(title=redactor.mask(alert.title), message=redactor.mask(alert.message), session=session)


def desktop_sequence(alert: Alert, env: Mapping[str, str] = os.environ) -> str:
    """One notification, in the dialect of the terminal. Some terminals know two dialects, and would show both."""
    title, body = (text.one_line(part, 200).replace(";", ",") for part in (alert.title, alert.message))
    term = env.get("TERM", "")
    if "kitty" in term or "KITTY_WINDOW_ID" in env or env.get("TERM_PROGRAM") == "vscode":
        sequence = f"\x1b]99;;{title}: {body}\x1b\\"
    elif term.startswith(("foot", "rxvt")) or "VTE_VERSION" in env or "KONSOLE_VERSION" in env:
        sequence = f"\x1b]777;notify;{title};{body}\x07"
    else:
        sequence = f"\x1b]9;{title}: {body}\x07"
    if env.get("TMUX"):
        # tmux passes on what is wrapped like this, and drops any other sequence that it does not know.
        return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return sequence


async def run_command(alert: Alert, settings: Settings) -> None:
    """The user's command gets one line of JSON. Its fields are a promise, as those of `--json` are."""
    session = alert.session
    fields = {
        "event": alert.kind,
        "at": units.iso(alert.at),
        "title": alert.title,
        "message": alert.message,
        "session_id": bare(session.id) if session else None,
        "host": session.host if session else None,
        "cwd": session.cwd if session else None,
        "session_title": session.title if session else None,
    }
    await programs.run(settings.alert_command, stdin=orjson.dumps(fields) + b"\n")
