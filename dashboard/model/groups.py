"""The groups in which agents are sorted and counted."""

from __future__ import annotations

from collections import Counter
from typing import Literal, get_args

from dashboard import units
from dashboard.model.hosts import HostState
from dashboard.model.session import Session
from dashboard.model.status import NEEDS_USER, Agent, State

#: In the order of the board.
Group = Literal["needs you", "failed", "stopped", "looping", "working", "idle", "unknown", "ended"]
ORDER: tuple[Group, ...] = get_args(Group)
_GROUP_OF: dict[State, Group] = {
    "needs_approval": "needs you",
    "needs_answer": "needs you",
    "error": "failed",
    "running_hooks": "working",
    "working": "working",
    "idle": "idle",
    "unknown": "unknown",
    "ended": "ended",
}
GLYPHS: dict[Group, str] = {
    "needs you": "◆", "failed": "✗", "stopped": "✗", "looping": "↻", "working": "●", "idle": "○", "unknown": "?",
    "ended": "·",
}  # fmt: skip


def group_of(agent: Agent) -> Group:
    group, kinds = _GROUP_OF[agent.status.state], [warning.kind for warning in agent.warnings]
    if group in ("idle", "unknown") and "finished_over_failure" in kinds:
        return "stopped"
    return "looping" if group == "working" and "loop" in kinds else group


def tally(agents: list[Agent]) -> Counter[Group]:
    return Counter(map(group_of, agents))


def in_words(group: Group, count: int) -> str:
    return "need you" if group == "needs you" and count > 1 else group


def summary(agents: list[Agent], failing_hooks: int, hosts: list[HostState]) -> str:
    """The counts on one line, for a status bar or a terminal's title."""
    counts = tally(agents)
    shown = [group for group in ORDER if counts[group] and group != "ended"]
    parts = [f"{GLYPHS[group]} {counts[group]} {in_words(group, counts[group])}" for group in shown]
    if failing_hooks:
        parts.append(f"✗ {units.plural(failing_hooks, 'hook')} failing")
    return "  ".join([*parts, *lost(hosts)]) or "no agents"


def lost(hosts: list[HostState]) -> list[str]:
    return [f"⚠ {host.name} lost" for host in hosts if host.state == "lost"]


def place_on_board(agent: Agent) -> tuple[int, float, str]:
    """The longest wait for the user is on top. Working agents keep their places, and the rest have the latest first."""
    group = group_of(agent)
    if group == "needs you":
        place = agent.status.since
    elif group in ("working", "looping"):
        place = agent.session.started_at or 0
    else:
        place = -agent.status.since
    return ORDER.index(group), place, agent.session.id


def longest_waiting_first(agents: list[Agent]) -> list[Agent]:
    """Those that cannot be answered from here come last."""
    waiting = [agent for agent in agents if agent.status.state in NEEDS_USER]
    return sorted(waiting, key=lambda agent: (not _can_be_answered(agent), agent.status.since, agent.session.id))


def _can_be_answered(agent: Agent) -> bool:
    return "deny" in agent.can or "answer" in agent.can


def not_ended(agents: list[Agent]) -> set[str]:
    """The ids of the sessions that have not ended, sub-agents included."""
    return {member.session.id for agent in agents for member in agent.family() if member.status.state != "ended"}


def main_session(agents: list[Agent], session: Session) -> Session:
    """A sub-agent has no terminal of its own, so its top-level agent takes its place."""
    holders = (agent for agent in agents if any(member.session.id == session.id for member in agent.family()))
    return next((agent.session for agent in holders), session)
