"""The hook runs from every source as one list. Each run is in it once, with its turn and its outcome."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple, cast

from msgspec import Struct, structs

from dashboard.index.queries import Index
from dashboard.model.items import Hook, HookOutcome, HookSource, Item, Turn
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import LiveState
from dashboard.reports.hooks import hook_repeats
from dashboard.sources import hook_names

BAD: tuple[HookOutcome, ...] = ("failed", "blocked", "killed")
OUTCOME_GLYPHS: dict[HookOutcome, str] = {"running": "◐", "passed": "✓", "failed": "✗", "blocked": "■", "killed": "✗"}
#: The usual limit for a hook that sets none.
_LONGEST_RUN_SECONDS = 600
_SLACK_SECONDS = 2
_LONGEST_STREAK = 50
#: An agent that logs work this long after a hook started is no longer waiting for it.
_MOVED_ON_SECONDS = 5
#: Han logs these events under other names.
_HAN_EVENTS = {"SubagentStop": "Stop", "PermissionRequest": "PreToolUse"}


class HookIdentity(NamedTuple):
    """What the runs of one hook have in common."""

    name: str
    event: str
    #: Only for a hook that is named after its command, because two of those can have the same name.
    command: str


class HookRun(Struct):
    item: Item[Hook]
    session: Session
    turn: Item[Turn] | None
    outcome: HookOutcome
    #: Where the log names no command, that of the only configured hook that fits.
    likely_command: str = ""

    @property
    def command(self) -> str | None:
        return self.item.detail.command or self.likely_command or None

    @property
    def source(self) -> HookSource:
        return self.item.detail.source

    @property
    def event(self) -> str:
        return self.item.detail.event

    @property
    def name(self) -> str:
        hook = self.item.detail
        if hook.source == "han" and hook.plugin:
            return f"{hook.plugin}/{self.item.name}"
        if self.likely_command:
            return f"{hook_names.name_of(self.likely_command)}?"
        return self.item.name or f"{hook.event} hook"

    @property
    def identity(self) -> HookIdentity:
        hook = self.item.detail
        return HookIdentity(self.name, hook.event, "" if hook.source == "han" else self.command or "")

    @property
    def headline(self) -> str:
        if self.item.detail.headline or self.outcome not in BAD:
            return self.item.detail.headline or ""
        return "it never reported back" if self.item.outcome is None else "no output"


class HookRecords(Struct, dict=True):
    """What the index holds. It changes only with the logs, while the outcome of an unfinished run changes with time."""

    runs: list[HookRun]

    @cached_property
    def _unfinished(self) -> list[int]:
        return [position for position, run in enumerate(self.runs) if run.item.outcome is None]

    @cached_property
    def _listed(self) -> list[HookRun]:
        return [run for run in self.runs if not _has_missed_end(run)]

    def at(self, live: LiveState) -> list[HookRun]:
        """Newest first. It is the same list object for as long as no outcome changes, so callers can skip work."""
        for position in self._unfinished:
            run = self.runs[position]
            outcome: HookOutcome = "running" if _is_still_running(run, live) else "killed"
            if outcome != run.outcome:
                self.runs = self.runs.copy()
                self.runs[position] = structs.replace(run, outcome=outcome)
                self.__dict__.pop("_listed", None)
        return self._listed


def _has_missed_end(run: HookRun) -> bool:
    """The daemon tells only those who listen, so if one of its runs has no end, nothing is known of how it went."""
    return run.item.outcome is None and run.outcome == "killed" and run.source == "daemon"


async def fetch(index: Index, scope: Scope, watched: Collection[str] = ()) -> HookRecords:
    """The hooks of the `watched` sessions keep their latest runs in the list, however many others have run since."""
    # The run that accounts for a trace may lie just outside the scope, so more than the scope is fetched.
    if scope.session_id:
        items = await _items_of_family(index, scope.session_id)
        is_cut = False
    else:
        limit = scope.limit and scope.limit * 3 // 2
        wider = structs.replace(scope, since=scope.since - _LONGEST_RUN_SECONDS, only_main=False, limit=limit)
        items = await index.latest(Hook, wider, brief=True)
        is_cut = len(items) == limit
    known_since = items[-1].at if is_cut else 0
    latest_of_watched = await index.runs_since_last_pass(watched, _LONGEST_STREAK) if watched else []
    kept_ids = {item.id for item in latest_of_watched}
    items += _not_in(items, latest_of_watched)
    runs = await as_listed(index, items, known_since)
    in_scope = [run for run in runs if scope.since <= run.item.at < scope.until and scope.holds(run.session)]
    kept_ids.update(run.item.id for run in in_scope[: scope.limit])
    return HookRecords([run for run in runs if run.item.id in kept_ids])


async def as_listed(index: Index, items: list[Item[Hook]], known_since: float = 0) -> list[HookRun]:
    """Each run once, whatever the number of sources that saw it. Both lists are newest first."""
    # Nobody was listening to the daemon when these ended.
    items = [item for item in items if item.outcome != "abandoned"]
    hook_repeats.note_blocking_failures(items)
    runs = _without_repeats(await _as_runs(index, items), known_since)
    parents = {run.session.id: run.session.lineage.parent_id for run in runs}
    repeats = hook_repeats.find([run.item for run in runs], parents)
    return [run for run in runs if run.item.id not in repeats]


async def with_current_sessions(index: Index, records: HookRecords) -> HookRecords | None:
    """The same runs, with their sessions as they are now. None if a turn may have begun or ended around one."""
    known = {run.session.id: run.session for run in records.runs}
    current = await index.sessions_by_id(known)
    changed = {session.id: session for session in current.values() if session != known[session.id]}
    if not changed:
        return records
    if not all(_is_in_same_turn(known[session.id], session) for session in changed.values()):
        return None
    return HookRecords(
        [
            structs.replace(run, session=changed[run.session.id]) if run.session.id in changed else run
            for run in records.runs
        ]
    )


def _is_in_same_turn(before: Session, now: Session) -> bool:
    return before.turn.is_open and now.turn.is_open and before.turn.started_at == now.turn.started_at


def _not_in(known: list[Item[Hook]], more: list[Item[Hook]]) -> list[Item[Hook]]:
    """Those of some items that a list lacks, newest first."""
    known_ids = {item.id for item in known}
    return sorted((item for item in more if item.id not in known_ids), key=lambda item: (-item.at, -item.id))


async def _items_of_family(index: Index, session_id: str) -> list[Item[Hook]]:
    """Han logs a sub-agent's hooks under its parent."""
    session = (await index.sessions_by_id([session_id])).get(session_id)
    parent_id = session.lineage.parent_id if session else None
    return await index.of_sessions([Hook], [session_id, parent_id] if parent_id else [session_id])


async def _as_runs(index: Index, items: list[Item[Hook]]) -> list[HookRun]:
    if not items:
        return []
    sessions = await index.sessions_by_id({item.session_id for item in items})
    turns = defaultdict(list)
    for turn in await index.turns(sessions, items[-1].at):
        turns[turn.session_id].append(turn)
    return [
        HookRun(item, session, _turn_at(turns[session.id], item.at), cast(HookOutcome, item.outcome or "killed"))
        for item in items
        if (session := sessions.get(item.session_id))
    ]


def _turn_at(turns: list[Item[Turn]], at: float) -> Item[Turn] | None:
    started = bisect_right(turns, at, key=lambda turn: turn.at)
    if not started:
        return None
    turn = turns[started - 1]
    return turn if turn.duration_ms is None or at <= turn.ended_at + 0.001 else None


def _without_repeats(runs: list[HookRun], known_since: float) -> list[HookRun]:
    """Drop each trace that a logged run accounts for, or that one from before `known_since` might."""
    unclaimed: dict[tuple[str | None, str], list[Item[Hook]]] = defaultdict(list)
    for run in reversed(runs):
        # Han's hooks block by failing.
        if (run.source, run.item.outcome) in (("capture", "blocked"), ("daemon", "blocked"), ("han", "failed")):
            unclaimed[run.session.id, _HAN_EVENTS.get(run.event, run.event)].append(run.item)
    kept = []
    for run in reversed(runs):
        if run.item.detail.is_trace:
            earliest = run.turn.at if run.turn else run.item.at - _LONGEST_RUN_SECONDS
            if _claim_runs(run, earliest, unclaimed) or earliest < known_since:
                continue
        kept.append(run)
    return kept[::-1]


def _claim_runs(trace: HookRun, earliest: float, unclaimed: dict[tuple[str | None, str], list[Item[Hook]]]) -> bool:
    """Take the runs that could have caused a trace out of `unclaimed`. Returns whether there were any."""
    event, at = _HAN_EVENTS.get(trace.event, trace.event), trace.item.at
    # One of Han's blocks of a Stop can report several of its hooks.
    reports_several = event == "Stop" and "<han-" in trace.item.text
    found = False
    for session_id in (trace.session.id, trace.session.lineage.parent_id):
        candidates = unclaimed[session_id, event]
        for item in [item for item in candidates if earliest - 1 <= item.at <= at + 1]:
            found = True
            if item.detail.source == "daemon":  # The daemon does not say which call was blocked.
                item.detail.subject = item.detail.subject or trace.item.detail.subject
            if item.at <= at:
                candidates.remove(item)
            if not reports_several:
                return True
    return found


def _is_still_running(run: HookRun, live: LiveState) -> bool:
    """Whether a run that has no result may yet get one."""
    hook, session, turn = run.item.detail, run.session, run.turn
    age, is_alive = live.now - run.item.at, live.is_alive(session)
    # The daemon reports the end of a hook only when the others of its event have ended too.
    if hook.timeout_ms and hook.source != "daemon":
        can_outlive_agent = hook.background or hook.event == "SessionEnd"
        if is_alive is False and not can_outlive_agent:
            return age <= _SLACK_SECONDS
        return age <= hook.timeout_ms / 1000 + _SLACK_SECONDS
    has_moved_on = (session.turn.worked_at or 0) > run.item.at + _MOVED_ON_SECONDS
    turn_is_over = turn is not None and turn.outcome is not None and session.turn.marked
    if is_alive is False or has_moved_on or turn_is_over:
        return False
    return age < _LONGEST_RUN_SECONDS or bool(is_alive and turn)
