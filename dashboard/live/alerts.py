"""Decides what is worth interrupting the user for. Each thing alerts once, and nothing from before the start does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from dashboard import text, units
from dashboard.live.snapshot import Snapshot
from dashboard.live.status import UNEXPLAINED_PROMPT
from dashboard.model import groups
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent
from dashboard.reports.costs import limits

AlertKind = Literal[
    "needs_approval", "needs_answer", "error", "finished", "loop", "finished_over_failure", "untrusted", "collision",
    "limit",
]  # fmt: skip
#: An event this old is history, however late it is read.
_HISTORY_SECONDS = 900
#: Two sources may date one prompt a little apart, so a second prompt this soon is taken for the same one.
_SAME_PROMPT_SECONDS = 1.5
#: A harness may announce a prompt a moment before its log says what the prompt is about.
_LOG_LAG_SECONDS = 0.5


class Alert(NamedTuple):
    kind: AlertKind
    at: float
    title: str
    message: str
    session: Session | None = None


class _Candidate(NamedTuple):
    #: It is the same in every snapshot for as long as it is about the same event.
    key: Hashable
    alert: Alert


class Alerts:
    def __init__(self, started_at: float, long_turn_seconds: float) -> None:
        self._started_at = started_at
        self._long_turn_seconds = long_turn_seconds
        #: The time of each event that has had its alert, by its key.
        self._fired: dict[Hashable, float] = {}
        #: For each session that waits for the user: when its last prompt was noticed, and its unexplained one.
        self._prompted_at: dict[str, float] = {}
        self._unexplained_at: dict[str, float] = {}
        self._setup_messages: set[str] = set()
        #: When each window that has had its alert resets, by its quota and its length.
        self._limit_resets: dict[tuple[str, int], float] = {}

    def due(self, snapshot: Snapshot) -> list[Alert]:
        now = snapshot.now
        oldest = max(self._started_at, now - _HISTORY_SECONDS)
        self._forget(snapshot, oldest)
        candidates = [candidate for agent in snapshot.agents for candidate in self._of_agent(agent)]
        due = []
        for key, alert in [*candidates, *_of_hooks(snapshot, oldest), *_of_collisions(snapshot)]:
            if alert.at < oldest or self._waits_for_log(alert, now):
                continue
            if key not in self._fired and not self._repeats_prompt(alert, now):
                due.append(alert)
            self._fired[key] = alert.at
        return due + self._of_setup(snapshot) + self._of_limits(snapshot)

    def _forget(self, snapshot: Snapshot, oldest: float) -> None:
        waiting = {agent.session.id for agent in snapshot.agents if agent.status.state in NEEDS_USER}
        self._fired = {key: at for key, at in self._fired.items() if at >= oldest}
        self._prompted_at = {each: at for each, at in self._prompted_at.items() if each in waiting}
        self._unexplained_at = {each: at for each, at in self._unexplained_at.items() if each in waiting}

    def _waits_for_log(self, alert: Alert, now: float) -> bool:
        if alert.message != UNEXPLAINED_PROMPT or not alert.session:
            return False
        return now - self._unexplained_at.setdefault(alert.session.id, now) < _LOG_LAG_SECONDS

    def _repeats_prompt(self, alert: Alert, now: float) -> bool:
        if alert.kind not in NEEDS_USER or not alert.session:
            return False
        earlier = self._prompted_at.get(alert.session.id)
        self._prompted_at[alert.session.id] = now
        return earlier is not None and now - earlier < _SAME_PROMPT_SECONDS

    def _of_agent(self, agent: Agent) -> list[_Candidate]:
        label = text.one_line(agent.label, 60)
        has_given_up = groups.group_of(agent) == "stopped"  # That has an alert of its own.
        alerts = filter(
            None, [_of_need(agent, label), None if has_given_up else self._of_turn_end(agent.session, label)]
        )
        return [_Candidate((agent.session.id, alert.kind, alert.at), alert) for alert in alerts]

    def _of_turn_end(self, session: Session, label: str) -> Alert | None:
        turn = session.turn
        if not turn.ended_at:
            return None
        if turn.outcome == "error":
            return Alert("error", turn.ended_at, f"{label} failed", text.one_line(turn.error or "", 300), session)
        if turn.outcome != "completed" or not turn.marked or not turn.started_at:
            return None
        seconds = turn.ended_at - turn.started_at
        # A turn that proposes a plan has its alert as a question.
        if seconds < self._long_turn_seconds or turn.proposed_plan:
            return None
        title = f"{label} finished after {units.duration(seconds * 1000)}"
        return Alert(
            "finished", turn.ended_at, title, text.one_line(text.without_markdown(turn.last_reply or ""), 300), session
        )

    def _of_setup(self, snapshot: Snapshot) -> list[Alert]:
        """Hooks that do not run are about the present, so they alert even at the start."""
        if snapshot.problem:
            return []  # Such a snapshot is empty, which does not mean that the hooks were mended.
        messages = {warning.message for warning in snapshot.warnings if warning.session is None}
        new = sorted(messages - self._setup_messages)
        self._setup_messages = messages
        return [Alert("untrusted", snapshot.now, "Hooks are not running", text.one_line(message)) for message in new]

    def _of_limits(self, snapshot: Snapshot) -> list[Alert]:
        """A window alerts once until it resets, however its forecast comes and goes."""
        now, alerts = snapshot.now, []
        for limit in snapshot.limits:
            key = (limit.limit_id, limit.window_minutes)
            is_news = limit.logged_at >= self._started_at and now >= self._limit_resets.get(key, 0)
            if is_news and limit.exhausted_at(now) and limit.resets_at:
                self._limit_resets[key] = limit.resets_at
                name = text.one_line(f"{limit.label} {units.window(limit.window_minutes)}", 60)
                message = f"{limit.used_percent:.0f}% used, {limits.outlook(limit, now)}"
                alerts.append(Alert("limit", limit.logged_at, f"The {name} limit will run out", message))
        return alerts


def _of_need(agent: Agent, label: str) -> Alert | None:
    status = agent.status
    needs = "needs" if status.certain else "probably needs"
    if status.state == "needs_approval":
        return Alert("needs_approval", status.since, f"{label} {needs} approval", status.detail, agent.session)
    if status.state == "needs_answer":
        return Alert("needs_answer", status.since, f"{label} {needs} an answer", status.detail, agent.session)
    return None


def _of_collisions(snapshot: Snapshot) -> Iterator[_Candidate]:
    """Two agents alert once, however many files they go on to share."""
    for agent in snapshot.agents:
        others: set[str] = set()
        for collision in sorted(snapshot.changes.collisions.get(agent.session.id, ()), key=lambda each: each.at):
            other = collision.other
            if other.id not in others:
                others.add(other.id)
                names = " and ".join(f'"{session.title or session.short_id}"' for session in (agent.session, other))
                title = f"Two agents edit one file in {text.one_line(agent.session.project, 60)}"
                message = f"{collision.path.removeprefix(f'{agent.session.cwd}/')}, by {names}"
                alert = Alert("collision", collision.at, title, text.one_line(message, 300), agent.session)
                yield _Candidate(("collision", frozenset((agent.session.id, other.id))), alert)


def _of_hooks(snapshot: Snapshot, oldest: float) -> Iterator[_Candidate]:
    for warning in snapshot.warnings:
        session, run = warning.session, warning.run
        if warning.at < oldest or session is None or run is None or session.lineage.role == "reviewer":
            continue
        what = "is in a hook loop" if warning.kind == "loop" else "finished over a failed hook"
        title = f"{text.one_line(snapshot.label(session), 60)} {what}"
        # The key has the turn where there is one, because the first run of a long loop drops out of the snapshot.
        began_at = run.turn.at if run.turn else warning.since
        alert = Alert(
            "loop" if warning.kind == "loop" else "finished_over_failure",
            warning.at,
            title,
            text.one_line(warning.message),
            session,
        )
        yield _Candidate((session.id, warning.kind, run.identity, began_at), alert)
