"""Decides what is worth interrupting the user for: each thing once, and nothing from before the start."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dashboard import text, units
from dashboard.events import NEEDS_USER, Json, Session
from dashboard.live.agents import Agent
from dashboard.live.snapshot import Snapshot
from dashboard.live.status import UNEXPLAINED_PROMPT

#: An event this old is history, however late it is read.
_HISTORY_SECONDS = 900
#: Two sources may date one prompt a little apart.
_SAME_PROMPT_SECONDS = 1.5
_LOG_LAG_SECONDS = 0.5


class Alert(NamedTuple):
    #: needs_approval, needs_answer, error, finished, loop, finished_over_failure or untrusted.
    kind: str
    at: float
    title: str
    message: str
    session: Session | None = None

    def as_json(self) -> Json:
        session = self.session
        about = {"session_id": session.id, "cwd": session.cwd, "session_title": session.title} if session else {}
        return {"event": self.kind, "at": units.iso(self.at), "title": self.title, "message": self.message} | (
            about or dict.fromkeys(("session_id", "cwd", "session_title"))
        )


class Alerts:
    def __init__(self, started_at: float, long_turn_seconds: float) -> None:
        self._started_at, self._long_turn_seconds = started_at, long_turn_seconds
        self._fired: dict[tuple[object, ...], float] = {}
        self._last_prompt: dict[str, float] = {}
        self._unexplained: dict[str, float] = {}
        self._untrusted: set[str] = set()

    def due(self, snapshot: Snapshot) -> list[Alert]:
        floor = max(self._started_at, snapshot.now - _HISTORY_SECONDS)
        self._fired = {key: at for key, at in self._fired.items() if at >= floor}
        waiting = {agent.session.id for agent in snapshot.agents if agent.status.state in NEEDS_USER}
        self._last_prompt = {thread: at for thread, at in self._last_prompt.items() if thread in waiting}
        self._unexplained = {thread: at for thread, at in self._unexplained.items() if thread in waiting}
        due = []
        for key, alert in [
            *(pair for agent in snapshot.agents for pair in self._of_agent(agent)),
            *_of_hooks(snapshot),
        ]:
            if alert.at >= floor and not self._awaits_log(alert, snapshot.now):
                if key not in self._fired and not self._repeats_prompt(alert, snapshot.now):
                    due.append(alert)
                self._fired[key] = alert.at
        # These are about the present, so they count at the start too.
        untrusted = {warning.message for warning in snapshot.warnings if warning.kind == "untrusted"}
        due += [
            Alert("untrusted", snapshot.now, "Hooks are not running", text.one_line(m))
            for m in untrusted - self._untrusted
        ]
        self._untrusted = untrusted if not snapshot.problem else self._untrusted
        return due

    def _awaits_log(self, alert: Alert, now: float) -> bool:
        """The daemon announces a prompt a moment before the log says what it is about."""
        if alert.message != UNEXPLAINED_PROMPT or not alert.session:
            return False
        return now - self._unexplained.setdefault(alert.session.id, now) < _LOG_LAG_SECONDS

    def _repeats_prompt(self, alert: Alert, now: float) -> bool:
        if alert.kind not in NEEDS_USER or not alert.session:
            return False
        earlier, self._last_prompt[alert.session.id] = self._last_prompt.get(alert.session.id), now
        return earlier is not None and now - earlier < _SAME_PROMPT_SECONDS

    def _of_agent(self, agent: Agent) -> Iterator[tuple[tuple[object, ...], Alert]]:
        session, status, label = agent.session, agent.status, text.one_line(agent.label, 60)
        ended, began = session.turn_ended_at, session.turn_started_at
        found = []
        if status.state in NEEDS_USER:
            need = "approval" if status.state == "needs_approval" else "an answer"
            title = f"{label} {'needs' if status.certain else 'probably needs'} {need}"
            found.append(Alert(status.state, status.since, title, status.detail, session))
        if ended and session.last_turn == "error":
            found.append(Alert("error", ended, f"{label} failed", text.one_line(session.error or "", 300), session))
        elif ended and began and session.last_turn == "completed" and session.turn_marked:
            title = f"{label} finished after {units.duration((ended - began) * 1000)}"
            if ended - began >= self._long_turn_seconds:
                found.append(Alert("finished", ended, title, text.one_line(session.last_reply or "", 300), session))
        return (((session.id, alert.kind, alert.at), alert) for alert in found)


def _of_hooks(snapshot: Snapshot) -> Iterator[tuple[tuple[object, ...], Alert]]:
    for warning in snapshot.warnings:
        if (session := warning.session) and warning.run and session.role != "reviewer":
            what = "is in a hook loop" if warning.kind == "loop" else "finished over a failed hook"
            title = f"{text.one_line(snapshot.label(session), 60)} {what}"
            alert = Alert(warning.kind, warning.at, title, text.one_line(warning.message), session)
            # By turn, because the start of a long loop leaves the snapshot.
            occasion = warning.run.turn.at if warning.run.turn else warning.since
            yield (session.id, warning.kind, warning.run.identity, occasion), alert
