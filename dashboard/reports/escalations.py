"""The ledger of what left the sandbox, or asked to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from dashboard import units
from dashboard.events import Item, Json, Session, Status
from dashboard.index.queries import Index, Scope
from dashboard.reports.moment import Moment

OUTCOMES = ("pending", "allowed", "denied", "aborted", "abandoned", "unconfirmed")
DECIDERS = ("user", "rule", "policy", "auto_review", "hook")
#: The id of a prompt that only a live observation saw.
UNLOGGED = -1
_SLACK_SECONDS = 0.05


@dataclass(slots=True)
class Escalation:
    item: Item
    session: Session
    outcome: str
    verdict: Item | None = None

    @property
    def decided_by(self) -> str | None:
        if self.verdict and (self.verdict.outcome == "allow") == (self.outcome == "allowed"):
            return "auto_review"
        return self.item.data.get("decided_by")

    @property
    def reason(self) -> str | None:
        return (self.verdict.text if self.verdict else None) or self.item.data.get("reason")

    @property
    def risk(self) -> str | None:
        return self.verdict.data.get("risk") or None if self.verdict else None

    @property
    def wait_ms(self) -> int | None:
        return self.item.data.get("wait_ms")

    def as_json(self) -> Json:
        item, data = self.item, self.item.data
        failure = data.get("after_failure")
        return {
            "session_id": item.session_id,
            "at": units.iso(item.at),
            "kind": data["kind"],
            "command": item.text,
            "justification": data.get("justification") or None,
            "prefix_rule": data.get("prefix_rule"),
            "outcome": self.outcome,
            "decided_by": self.decided_by,
            "reason": self.reason,
            "saved_rule": data.get("saved_rule"),
            "wait_ms": self.wait_ms,
            "exit_code": item.exit_code,
            "risk_level": self.risk,
            "permissions": data.get("permissions") or None,
            "host": data.get("host"),
            "sandbox_failure": {"command": failure[0], "line": failure[1]} if failure else None,
            "cwd": self.session.cwd,
        }


class Records(NamedTuple):
    scope: Scope
    #: Newest first, each with its session and the auto-reviewer's verdict.
    requests: list[tuple[Item, Session, Item | None]]

    def at(self, moment: Moment) -> list[Escalation]:
        rows = [
            Escalation(item, session, item.outcome or _unanswered(item, session, verdict, moment), verdict)
            for item, session, verdict in self.requests
        ]
        asking = {row.session.id for row in rows if row.outcome == "pending"}
        unlogged = [
            Escalation(_unlogged(session, status), session, "pending")
            for session, status in moment.statuses.values()
            if status.state == "needs_approval" and session.id not in asking and self.scope.holds(session)
        ]
        return unlogged + rows


async def fetch(index: Index, scope: Scope) -> Records:
    items = await index.latest("escalation", scope)
    # Older versions do not log who reviews, so any request may have a verdict.
    verdicts = await index.latest("verdict", Scope(since=items[-1].at)) if items else []
    sessions = await index.sessions_by_id({item.session_id for item in items + verdicts})
    by_thread: dict[str | None, list[Item]] = {}
    for verdict in reversed(verdicts):
        if reviewer := sessions.get(verdict.session_id):
            by_thread.setdefault(reviewer.parent_id or reviewer.cwd, []).append(verdict)
    found = {}
    for item in reversed(items) if verdicts else ():
        if session := sessions.get(item.session_id):
            found[item.id] = _claim(item, by_thread.get(session.id) or by_thread.get(session.cwd) or [])
    rows = [(item, sessions[item.session_id], found.get(item.id)) for item in items if item.session_id in sessions]
    return Records(scope, rows)


def _claim(request: Item, verdicts: list[Item]) -> Item | None:
    """The verdict that was given while a request was open, and that names no other command."""
    end = request.ended_at + _SLACK_SECONDS if request.outcome else float("inf")
    for verdict in verdicts:
        if request.at <= verdict.at <= end and verdict.data["command"] in ("", request.text):
            verdicts.remove(verdict)
            return verdict
    return None


def _unanswered(item: Item, session: Session, verdict: Item | None, moment: Moment) -> str:
    """The outcome of a request whose log ends before its answer. It follows the agent's state, so the two agree."""
    if verdict:
        return "allowed" if verdict.outcome == "allow" else "denied"
    if session.id not in moment.statuses:
        return "abandoned" if moment.is_alive(session) is False else "pending"
    status = moment.statuses[session.id][1]
    if status.state in ("ended", "idle", "error"):
        return "abandoned"
    if status.running and session.request_at == item.at:
        return "unconfirmed" if item.data.get("behind") else "allowed"
    return "pending"


def _unlogged(session: Session, status: Status) -> Item:
    is_patch = status.detail.startswith("editing ")
    data = {"kind": "patch" if is_patch else "command"}
    return Item(UNLOGGED, session.id, "escalation", status.since, 0, status.detail, data=data)


def passes(row: Escalation, filters: list[tuple[str, str]]) -> bool:
    """By `outcome:`, `by:` and `project:`, each of which takes part of a word."""
    decider = {"user": "user you", None: "unknown"}.get(row.decided_by, row.decided_by)
    fields = {"outcome": row.outcome, "by": decider, "project": row.session.cwd}
    return all(value.casefold() in (fields[name] or "").casefold() for name, value in filters)


class Waits(NamedTuple):
    """How long agents stood still. Where the decider is unknown, it may have been the user."""

    on_user_ms: int
    by_user: int
    unattributed_ms: int
    unattributed: int
    longest: Escalation | None


def waits(rows: list[Escalation]) -> Waits:
    user, unknown = ([row for row in rows if row.decided_by == who and row.wait_ms] for who in ("user", None))
    on_user, unattributed = (sum(row.wait_ms or 0 for row in group) for group in (user, unknown))
    longest = max(user + unknown, key=lambda row: row.wait_ms or 0, default=None)
    return Waits(on_user, len(user), unattributed, len(unknown), longest)
