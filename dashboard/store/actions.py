"""The private record of what the user did to agents through codexdash."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from dashboard.model.actions import ANSWER_SEPARATOR, Action, Answer, OpenRequest, Send
from dashboard.store import database

#: An action is written down as `unconfirmed` before it is tried, so that a crash cannot leave one out.
Result = Literal["done", "refused", "unconfirmed"]


class Decision(NamedTuple):
    """An approval or a denial whose effect was seen."""

    session_id: str
    #: The `request_id` of the escalation in the log.
    logged_id: str
    is_approval: bool


def begin(path: Path, at: float, session_id: str, action: Action, request: OpenRequest | None) -> int:
    """Returns the id to give to `finish`. The text is what the user wrote, or else what they decided on."""
    words = request.text if request else ""
    if isinstance(action, Answer):
        words = ANSWER_SEPARATOR.join(action.texts)
    elif isinstance(action, Send):
        words = action.text
    verb = action.__struct_config__.tag
    row = (at, session_id, verb, request and request.id, request and request.logged_id, words)
    with database.writing(path) as db:
        columns = "at, session_id, verb, request_id, logged_id, text, result"
        return (
            db.execute(f"INSERT INTO actions ({columns}) VALUES (?, ?, ?, ?, ?, ?, 'unconfirmed')", row).lastrowid or 0
        )


def finish(path: Path, action_id: int, result: Result) -> None:
    with database.writing(path) as db:
        db.execute("UPDATE actions SET result = ? WHERE id = ?", (result, action_id))


def decisions(path: Path) -> list[Decision]:
    query = (
        "SELECT session_id, logged_id, verb = 'approve' FROM actions"
        " WHERE verb IN ('approve', 'deny') AND result = 'done' AND logged_id IS NOT NULL ORDER BY id"
    )
    rows = database.read(path, query)
    return [Decision(session_id, logged_id, bool(is_approval)) for session_id, logged_id, is_approval in rows]
