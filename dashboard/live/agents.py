"""The agents on the board: each live or just-ended thread with its status, and its sub-agents inside it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from dashboard import units
from dashboard.events import NEEDS_USER, Json, Session, Status
from dashboard.index.queries import Index, Scope
from dashboard.live.observer import Observer
from dashboard.live.status import decide
from dashboard.reports import hooks
from dashboard.reports.hooks import HookRun
from dashboard.reports.moment import Moment
from dashboard.settings import Settings
from dashboard.sources.hcom import Identity
from dashboard.system.processes import Owner

#: How a state is counted in a summary, in the order of the board.
GROUPS = {
    "needs_approval": "needs you",
    "needs_answer": "needs you",
    "error": "failed",
    "running_hooks": "working",
    "working": "working",
    "idle": "idle",
    "unknown": "unknown",
    "ended": "ended",
}
GLYPHS = {"needs you": "◆", "failed": "✗", "working": "●", "idle": "○", "unknown": "?", "ended": "·"}
_RANKS = {group: rank for rank, group in enumerate(dict.fromkeys(GROUPS.values()))}


class Agent(NamedTuple):
    session: Session
    status: Status
    identity: Identity | None = None
    owner: Owner | None = None
    children: tuple[Agent, ...] = ()

    @property
    def label(self) -> str:
        return self.identity.display if self.identity else self.session.project

    def family(self) -> Iterator[Agent]:
        yield self
        for child in self.children:
            yield from child.family()

    def as_json(self) -> Json:
        session, status = self.session, self.status
        return {
            "id": session.id,
            "title": session.title,
            "cwd": session.cwd,
            "name": self.identity.name if self.identity else None,
            "tag": self.identity.tag if self.identity else None,
            "state": status.state,
            "since": units.iso(status.since),
            "detail": status.detail or None,
            "certain": status.certain,
            "evidence": list(status.evidence),
            "harness": session.harness,
            "model": session.model,
            "context_used_percent": session.context_used_percent,
            "pid": self.owner.pid if self.owner else None,
            "children": [child.as_json() for child in self.children],
        }


async def candidates(index: Index, observer: Observer, settings: Settings, now: float) -> dict[str, Session]:
    """Every thread that may be on the board, and the ancestors of each."""
    found = {session.id: session for session in await index.sessions(Scope(since=now - settings.ended_minutes * 60))}
    wanted = {*observer.alive(now), *observer.last_owned, *(session.parent_id for session in found.values())}
    while missing := await index.sessions_by_id(wanted - found.keys() - {None}):
        found |= missing
        wanted = {session.parent_id for session in missing.values()}
    return found


def assess(
    sessions: dict[str, Session], records: hooks.Records, observer: Observer, settings: Settings, now: float
) -> tuple[list[Agent], Moment, list[HookRun]]:
    """The board's agents in order, the moment that they were judged at, and the hook runs as of then."""
    moment = Moment(now, observer.alive(now), observer.visible_homes())
    runs = records.at(moment)
    awaited = {
        r.session.id: (r.name, r.item.at) for r in runs if r.outcome == "running" and not r.item.data.get("background")
    }
    children = defaultdict(list)
    for session in sessions.values():
        seen = observer.evidence(session, sessions)._replace(hook=awaited.get(session.id))
        moment.statuses[session.id] = session, decide(session, seen, now)
        if session.role != "reviewer":
            is_child = session.role == "subagent" and session.parent_id in sessions
            children[session.parent_id if is_child else None].append(session)
    oldest = now - settings.ended_minutes * 60

    def build(parent_id: str | None) -> Iterator[Agent]:
        for session in children[parent_id]:
            status, own = moment.statuses[session.id][1], tuple(sorted(build(session.id), key=_order))
            is_recent = max(session.last_activity_at or 0, observer.last_owned.get(session.id, 0)) >= oldest
            is_orphan = parent_id is None and session.role != "main"
            if status.state in NEEDS_USER or (not is_orphan and (is_recent or own or session.id in moment.alive)):
                yield Agent(
                    session,
                    _with_children(status, own),
                    observer.identity(session),
                    observer.owners.get(session.id),
                    own,
                )

    return sorted(build(None), key=_order), moment, runs


def _with_children(status: Status, children: tuple[Agent, ...]) -> Status:
    """A child's need is its parent's too."""
    if status.state in NEEDS_USER or not children or children[0].status.state not in NEEDS_USER:
        return status
    need, name = children[0].status, children[0].session.nickname or "a sub-agent"
    return need._replace(detail=f"{name}: {need.detail}", evidence=(f"its sub-agent {name} is waiting", *need.evidence))


def _order(agent: Agent) -> tuple[int, float, str]:
    """The longest wait for the user is on top. Working agents keep their places, and the rest go by recency."""
    status, group = agent.status, GROUPS[agent.status.state]
    when = status.since if status.state in NEEDS_USER else -status.since
    return _RANKS[group], (agent.session.started_at or 0) if group == "working" else when, agent.session.id


def tally(agents: list[Agent]) -> Counter[str]:
    return Counter(GROUPS[agent.status.state] for agent in agents)


def summary(agents: list[Agent], failing_hooks: int) -> str:
    """The counts on one line, for a status bar or a window title."""
    counts = tally(agents)
    parts = [f"{GLYPHS[group]} {counts[group]} {group}" for group in _RANKS if counts[group] and group != "ended"]
    parts += [f"✗ {units.plural(failing_hooks, 'hook')} failing"] if failing_hooks else []
    return "  ".join(parts) or "no agents"


def present(agents: list[Agent]) -> set[str]:
    """The ids of the threads that have not ended."""
    return {member.session.id for agent in agents for member in agent.family() if member.status.state != "ended"}
