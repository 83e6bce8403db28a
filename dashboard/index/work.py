"""Works out where the time of sessions' turns went, and which rounds of work their Stop hooks forced."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import Any, NamedTuple

from dashboard.index import schema
from dashboard.model.items import Escalation, Hook, Turn
from dashboard.model.session import Session
from dashboard.model.work import PERSON_SECONDS, Activity, Round, Span, Spent, TimeSplit, TurnTotal

_OF_SESSIONS = "session_id IN (SELECT value FROM json_each(?1))"
#: Both take a JSON list of the sessions' ids.
ITEMS = " UNION ALL ".join(
    f"SELECT session_id, kind, at, duration_ms, {more} FROM items INDEXED BY items_of_turns"
    f" WHERE {_OF_SESSIONS} AND kind = '{kind}' AND NOT inherited"
    for kinds, more in (("turn hook escalation", "name, outcome, detail"), ("prompt commit compaction", "'', '', ''"))
    for kind in kinds.split()
)
SPANS = f"SELECT session_id, spans FROM files CROSS JOIN spans ON file = id WHERE {_OF_SESSIONS}"
#: Where things overlap, the time goes to the first of these. A hook runs within a wait, and a wait within a call.
_HOOKS, _WAITING, _MODEL, _UNKNOWN, _TOOLS = range(5)
_RANKS: dict[Activity, int] = {
    "hook": _HOOKS, "block": _HOOKS, "stop": _HOOKS, "wait": _WAITING, "review": _MODEL, "unknown": _UNKNOWN,
    "end": _UNKNOWN, "tool": _TOOLS,
}  # fmt: skip
_ATTEMPTS = ("block", "stop", "end")
#: These hooks run while the user is being asked, and hold nothing up.
_BESIDE_A_PROMPT = ("PermissionRequest", "Notification")
_START = itemgetter(1)
_NAMELESS = "Stop hook"


class _Turn(NamedTuple):
    at: float
    duration_ms: int | None
    model: str
    overrode_hook: bool


class _Block(NamedTuple):
    at: float
    name: str


class _Gathered:
    def __init__(self) -> None:
        self.spent = Spent()
        self.turns: list[_Turn] = []
        self.spans: list[Span] = []
        self.blocks: list[_Block] = []

    def add(self, kind: str, at: float, duration_ms: int | None, name: str, outcome: str | None, stored: bytes) -> None:
        if not stored:
            spent = self.spent
            {"prompt": spent.prompts, "commit": spent.commits, "compaction": spent.compactions}[kind].append(at)
            return
        detail = schema.decode_detail(stored)
        if type(detail) is Turn:
            self.turns.append(_Turn(at, duration_ms, name, detail.overrode_hook))
        elif type(detail) is Escalation:
            self.spans += _of_request(at, duration_ms, detail)
        elif type(detail) is Hook and not detail.background:
            if duration_ms and detail.event not in _BESIDE_A_PROMPT:
                self.spans.append(("hook", at, at + duration_ms / 1000))
            # Han's hooks block by failing.
            if name and detail.is_at_stop and outcome == ("failed" if detail.source == "han" else "blocked"):
                self.blocks.append(_Block(at, f"{detail.plugin}/{name}" if detail.source == "han" else name))


def _of_request(at: float, duration_ms: int | None, request: Escalation) -> list[Span]:
    """The call's own reader has already given its time to the tool, or left it unknown."""
    if request.decided_by in ("rule", "policy") or not request.requested or not request.leaves_sandbox:
        return []
    is_users = request.decided_by == "user"
    if request.wait_ms is None:
        is_long = is_users or (duration_ms or 0) >= 1000 * PERSON_SECONDS
        return [("unknown", at, at + (duration_ms or 0) / 1000)] if is_long else []
    end = at + request.wait_ms / 1000
    if is_users:
        return [("wait", at, end)]
    if request.auto_review or request.decided_by == "auto_review":
        return [("review", at, end)]
    if end - at < PERSON_SECONDS:
        return []
    return [("unknown" if request.behind or request.covered or request.decided_by else "wait", at, end)]


def of_sessions(sessions: Mapping[str, Session], items: Iterable[Any], spans: Iterable[Any]) -> dict[str, Spent]:
    """From the rows of the two queries. The responses are left to the caller."""
    gathered: dict[str, _Gathered] = defaultdict(_Gathered)
    for session_id, *item in items:
        gathered[session_id].add(*item)
    for session_id, stored in spans:
        gathered[session_id].spans += schema.decode_spans(stored)
    return {session_id: _settled(session, gathered[session_id]) for session_id, session in sessions.items()}


def _settled(session: Session, found: _Gathered) -> Spent:
    spent, spans, turns = found.spent, sorted(found.spans, key=_START), sorted(found.turns, key=itemgetter(0))
    found.blocks.sort()
    first = 0
    for number, turn in enumerate(turns, 1):
        next_at = turns[number].at if number < len(turns) else math.inf
        last = bisect_left(spans, next_at, first, key=_START)
        own, first = spans[first:last], last
        if turn.duration_ms is not None:
            end = turn.at + turn.duration_ms / 1000
        else:  # It is still going, or was killed, so it counts as far as it is known to have got.
            worked_at = (session.turn.worked_at or 0) if number == len(turns) else 0
            end = max(turn.at, worked_at, *(span[2] for span in own if span[0] != "hook"))
        end = min(end, next_at)
        if any(span[0] == "block" for span in own):
            own = [("stop", *span[1:]) if span[0] == "end" else span for span in own]
            spent.rounds += _rounds(own, found.blocks, turn, end, next_at)
        spent.turns.append(TurnTotal(turn.at, turn.model, _split(own, turn.at, end)))
    return spent


def _split(spans: list[Span], start: float, end: float) -> TimeSplit:
    """`spans` is in the order of their starts. A rank gets what it covers, less what the ranks before it cover."""
    ranked = [(_RANKS[activity], began, ended) for activity, began, ended in spans]
    parts, before = [0] * 5, 0
    for rank in sorted({span[0] for span in ranked}):
        covered, reached = 0.0, start
        for own_rank, began, ended in ranked:
            if own_rank <= rank and ended > reached and began < end:
                ended = ended if ended < end else end
                covered += ended - (began if began > reached else reached)
                reached = ended
        parts[rank] = max(0, round(covered * 1000) - before)
        before += parts[rank]
    model = max(0, round((end - start) * 1000) - before) + parts[_MODEL]
    return TimeSplit(model, parts[_TOOLS], parts[_HOOKS], parts[_WAITING], parts[_UNKNOWN])


def _rounds(spans: list[Span], blocks: list[_Block], turn: _Turn, end: float, next_at: float) -> list[Round]:
    attempts: list[Span] = []
    for activity, began, ended in (span for span in spans if span[0] in _ATTEMPTS):
        if attempts and began <= attempts[-1][2]:  # Several hooks of one round are logged one after another.
            earlier = attempts.pop()
            activity, began, ended = "block" if earlier[0] == "block" else activity, earlier[1], max(ended, earlier[2])
        attempts.append((activity, began, ended))
    found, named = [], set()
    for number, (activity, began, ended) in enumerate(attempts, 1):
        is_last = number == len(attempts)
        resumed_until, until = (end, min(next_at, end + PERSON_SECONDS)) if is_last else attempts[number][1:]
        if activity != "block" or resumed_until <= ended or (is_last and turn.overrode_hook):
            continue
        own = blocks[bisect_left(blocks, (began - 0.001,)) : bisect_left(blocks, (ended + 0.001,))]
        for name in dict.fromkeys(block.name for block in own) or [_NAMELESS]:
            found.append(Round(name, ended, round((resumed_until - ended) * 1000), until, name not in named))
            named.add(name)
    return found
