"""What left the sandbox or asked to, and what became of each request."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, cast, get_args

from msgspec import Struct

from dashboard.index.queries import Index
from dashboard.model.items import Decider, Escalation, EscalationOutcome, Item, Verdict
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState
from dashboard.reports import requests

OUTCOMES: tuple[EscalationOutcome, ...] = get_args(EscalationOutcome)
DECIDERS: tuple[Decider, ...] = get_args(Decider)
#: The item id of a prompt that is open now, and of which the log has no record.
UNLOGGED = -1
_SLACK_SECONDS = 0.05


class EscalationRow(Struct):
    item: Item[Escalation]
    session: Session
    outcome: EscalationOutcome
    verdict: Item[Verdict] | None = None

    @property
    def decided_by(self) -> Decider | None:
        # The user can overrule a verdict, so it counts only if the outcome agrees with it.
        if self.verdict and (self.verdict.outcome == "allow") == (self.outcome == "allowed"):
            return "auto_review"
        return self.item.detail.decided_by

    @property
    def reason(self) -> str | None:
        if self.verdict and self.verdict.text:
            return self.verdict.text
        return self.item.detail.reason

    @property
    def risk(self) -> str | None:
        return (self.verdict.detail.risk or None) if self.verdict else None

    @property
    def wait_ms(self) -> int | None:
        return self.item.detail.wait_ms


class LoggedEscalation(Struct, frozen=True):
    item: Item[Escalation]
    session: Session
    verdict: Item[Verdict] | None


class EscalationRecords(Struct, frozen=True):
    """What the index holds. It changes only with the logs, while some outcomes change with the agents' states."""

    scope: Scope
    #: Newest first.
    logged: list[LoggedEscalation]

    def at(self, live: LiveState) -> list[EscalationRow]:
        """Newest first, after the prompts that are open now and are in no log."""
        rows = [EscalationRow(each.item, each.session, _outcome(each, live), each.verdict) for each in self.logged]
        pending = {row.session.id for row in rows if row.outcome == "pending"}
        unlogged = [
            _unlogged(agent)
            for agent in live.agents.values()
            if agent.status.state == "needs_approval"
            and agent.session.id not in pending
            and self.scope.holds(agent.session)
        ]
        return unlogged + rows


async def fetch(index: Index, scope: Scope, store: Path | None = None) -> EscalationRecords:
    """`store` has the record of what the user decided through codexdash."""
    items = await requests.escalations_in(index, scope, store)
    # Older versions do not log who reviews a request, so any request may have a verdict.
    verdicts = await index.latest(Verdict, Scope(since=items[-1].at)) if items else []
    sessions = await index.sessions_by_id({item.session_id for item in items} | {each.session_id for each in verdicts})
    # A reviewer that does not name its parent is matched by its folder.
    unclaimed: dict[str | None, list[Item[Verdict]]] = defaultdict(list)
    for verdict in reversed(verdicts):
        if reviewer := sessions.get(verdict.session_id):
            unclaimed[reviewer.lineage.parent_id or reviewer.cwd].append(verdict)
    logged = []
    for item in reversed(items):
        if session := sessions.get(item.session_id):
            candidates = unclaimed.get(session.id) or unclaimed.get(session.cwd) or []
            logged.append(LoggedEscalation(item, session, _claim_verdict(item, candidates)))
    return EscalationRecords(scope, logged[::-1])


def _claim_verdict(request: Item[Escalation], verdicts: list[Item[Verdict]]) -> Item[Verdict] | None:
    """Take from a list the verdict that was given while a request was open, and that names no other command."""
    if not request.detail.requested:
        return None
    end = request.ended_at + _SLACK_SECONDS if request.outcome else float("inf")
    for position, verdict in enumerate(verdicts):
        if request.at <= verdict.at <= end and verdict.detail.command in ("", request.text):
            return verdicts.pop(position)
    return None


def _outcome(logged: LoggedEscalation, live: LiveState) -> EscalationOutcome:
    """If the log ends before the answer, the outcome follows from the agent's state, so that the two agree."""
    item, session, verdict = logged.item, logged.session, logged.verdict
    if item.outcome:
        return cast(EscalationOutcome, item.outcome)
    if verdict:
        return "allowed" if verdict.outcome == "allow" else "denied"
    if session.id not in live.agents:
        return "abandoned" if live.is_alive(session) is False else "pending"
    status = live.agents[session.id].status
    if status.state in ("ended", "idle", "error"):
        return "abandoned"
    if status.past_prompt and session.request and session.request.id == item.detail.request_id:
        return "unconfirmed" if item.detail.behind else "allowed"
    return "pending"


def _unlogged(agent: Agent) -> EscalationRow:
    session, status = agent.session, agent.status
    escalation = Escalation("patch" if session.turn.is_editing else "command")
    return EscalationRow(Item(UNLOGGED, session.id, status.since, 0, escalation, status.detail), session, "pending")


def passes(row: EscalationRow, filters: list[tuple[str, str]]) -> bool:
    """Whether a row fits the filters `outcome:`, `by:` and `project:`. Each of them takes part of a word."""
    decider = "user you" if row.decided_by == "user" else row.decided_by or "unknown"
    fields = {"outcome": row.outcome, "by": decider, "project": row.session.cwd or ""}
    return all(value.casefold() in fields[name].casefold() for name, value in filters)


class Waits(NamedTuple):
    """How long agents stood still. Where the decider is not known, it may have been the user."""

    on_user_ms: int
    by_user: int
    unattributed_ms: int
    unattributed: int
    longest: EscalationRow | None


def waits(rows: list[EscalationRow]) -> Waits:
    def wait_ms(row: EscalationRow) -> int:
        return row.wait_ms or 0

    by_user = [row for row in rows if row.decided_by == "user" and row.wait_ms]
    unknown = [row for row in rows if row.decided_by is None and row.wait_ms]
    return Waits(
        on_user_ms=sum(map(wait_ms, by_user)),
        by_user=len(by_user),
        unattributed_ms=sum(map(wait_ms, unknown)),
        unattributed=len(unknown),
        longest=max(by_user + unknown, key=wait_ms, default=None),
    )
