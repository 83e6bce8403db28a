"""Hook runs from every source as one list: each run once, in its turn, with what became of it."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace

from dashboard import units
from dashboard.events import Item, Json, Session
from dashboard.index.queries import Index, Scope
from dashboard.reports.moment import Moment

BAD = ("failed", "blocked", "killed")
OUTCOME_GLYPHS = {"running": "◐", "passed": "✓", "failed": "✗", "blocked": "■", "killed": "×"}
#: Codex's default limit for a hook.
_LONGEST_RUN_SECONDS = 600
_SLACK_SECONDS = 2
_HAN_EVENTS = {"SubagentStop": "Stop", "PermissionRequest": "PreToolUse"}


@dataclass(slots=True)
class HookRun:
    item: Item
    session: Session
    turn: Item | None
    outcome: str

    @property
    def source(self) -> str:
        return str(self.item.data["source"])

    @property
    def event(self) -> str:
        return str(self.item.data["event"])

    @property
    def name(self) -> str:
        plugin = self.item.data.get("plugin") if self.source == "han" else None
        return f"{plugin}/{self.item.name}" if plugin else self.item.name or f"{self.event} hook"

    @property
    def identity(self) -> tuple[str, str, str]:
        """Two captured hooks can have one name, but not one command."""
        return self.name, self.event, self.item.data.get("command", "") if self.source == "capture" else ""

    @property
    def headline(self) -> str:
        silence = "it never reported back" if self.item.outcome is None else "no output"
        return str(self.item.data.get("headline") or (silence if self.outcome in BAD else ""))

    def as_json(self, output: str | None) -> Json:
        item = self.item
        return {
            "session_id": item.session_id,
            "at": units.iso(item.at),
            "source": self.source,
            "plugin": item.data.get("plugin") or None,
            "hook": item.name or None,
            "event": self.event,
            "outcome": self.outcome,
            "exit_code": item.exit_code,
            "duration_ms": item.duration_ms,
            "output": output,
            "headline": self.headline or None,
            "reason": item.data.get("reason") or (item.text if self.source == "rollout" else None),
            "subject": item.data.get("subject"),
            "command": item.data.get("command"),
        }


class Records:
    """What the index holds. It changes only with the logs, while some outcomes change with the clock."""

    def __init__(self, runs: list[HookRun]) -> None:
        self._runs = runs
        self._unfinished = [place for place, run in enumerate(runs) if run.item.outcome is None]

    def at(self, moment: Moment) -> list[HookRun]:
        """Newest first. It is the very same list for as long as no outcome changes."""
        for place in self._unfinished:
            run = self._runs[place]
            if (outcome := _unfinished(run, moment)) != run.outcome:
                self._runs = [*self._runs[:place], replace(run, outcome=outcome), *self._runs[place + 1 :]]
        return self._runs


async def fetch(index: Index, scope: Scope) -> Records:
    items = await _items(index, scope)
    if not items:
        return Records([])
    sessions = await index.sessions_by_id({item.session_id for item in items})
    turns = defaultdict(list)
    for turn in await index.turns(sessions, items[-1].at):
        turns[turn.session_id].append(turn)
    runs = [
        HookRun(item, session, _turn_at(turns[session.id], item.at), item.outcome or "killed")
        for item in items
        if (session := sessions.get(item.session_id))
    ]
    is_cut = scope.limit and len(items) >= _margin(scope.limit) and not scope.session_id
    shown = _without_repeats(runs, items[-1].at if is_cut else 0)
    return Records([run for run in shown if run.item.at >= scope.since and scope.holds(run.session)][: scope.limit])


def _margin(limit: int) -> int:
    return limit + limit // 2


async def _items(index: Index, scope: Scope) -> list[Item]:
    """More than the scope, because the run that accounts for a trace may lie just outside it."""
    if not scope.session_id:
        wider = Scope(
            None, scope.project, scope.since - _LONGEST_RUN_SECONDS, False, scope.limit and _margin(scope.limit)
        )
        return await index.latest("hook", wider, brief=True)
    session = (await index.sessions_by_id([scope.session_id])).get(scope.session_id)
    family = [scope.session_id, *([session.parent_id] if session and session.parent_id else [])]
    return await index.latest_of_kinds(["hook"], -1, family)


def _turn_at(turns: list[Item], at: float) -> Item | None:
    position = bisect_right(turns, at, key=lambda turn: turn.at)
    turn = turns[position - 1] if position else None
    return turn if turn and (turn.duration_ms is None or at <= turn.ended_at + 0.001) else None


def _without_repeats(runs: list[HookRun], cut_at: float) -> list[HookRun]:
    """Drop each trace in a rollout for which a logged run accounts, or might if the list went back past `cut_at`."""
    unclaimed = defaultdict(list)
    for run in reversed(runs):
        if (run.item.outcome, run.source) in (("blocked", "capture"), ("failed", "han")):
            unclaimed[run.session.id, _HAN_EVENTS.get(run.event, run.event)].append(run.item)
    kept = []
    for run in reversed(runs):
        if run.source == "rollout":
            trace, event = run.item, _HAN_EVENTS.get(run.event, run.event)
            start = run.turn.at if run.turn else trace.at - _LONGEST_RUN_SECONDS
            # Han logs a sub-agent's hooks under its parent.
            pools = [unclaimed[thread, event] for thread in (run.session.id, run.session.parent_id or "")]
            found = [(pool, item) for pool in pools for item in pool if start - 1 <= item.at <= trace.at + 1]
            # One of Han's blocks can report several of its hooks.
            for pool, item in found if "<han-" in trace.text and event == "Stop" else found[:1]:
                if item.at <= trace.at:
                    pool.remove(item)
            if found or start < cut_at:
                continue
        kept.append(run)
    return kept[::-1]


def _unfinished(run: HookRun, moment: Moment) -> str:
    """`running` or `killed`, for a run with no result."""
    item, session, turn = run.item, run.session, run.turn
    age, alive = moment.now - item.at, moment.is_alive(session)
    if limit := item.data.get("timeout_ms"):
        outlived = alive is False and not item.data.get("background") and item.data["event"] != "SessionEnd"
        return "killed" if age > limit / 1000 + _SLACK_SECONDS or (outlived and age > _SLACK_SECONDS) else "running"
    moved_on = (session.worked_at or 0) > item.at + 5
    if alive is False or moved_on or (turn and turn.outcome and session.turn_marked):
        return "killed"
    return "running" if age < _LONGEST_RUN_SECONDS or (alive and turn) else "killed"
