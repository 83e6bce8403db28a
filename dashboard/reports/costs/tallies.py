"""Each session's part of the statistics. A tally is kept in the index, so that it is worked out only once."""

from __future__ import annotations

import logging
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Sequence

import msgspec
from msgspec import Struct, field

from dashboard import text, units
from dashboard.errors import UserError
from dashboard.index import schema, tally_queries, usage_queries
from dashboard.index.queries import Index
from dashboard.model.account import Account, ForcedRounds, Rebuilds
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import Tokens
from dashboard.model.work import Spent
from dashboard.reports.costs import cost, expired, rebuilds
from dashboard.reports.costs.prices import PriceList
from dashboard.settings import Settings
from dashboard.store.totals import Expired

UNKNOWN = "unknown"
#: Only this many sessions' responses are in memory at a time, and this many finished tallies.
_SESSIONS_AT_ONCE, _TALLIES_AT_ONCE = 50, 2000

logger = logging.getLogger(__name__)


class Share(Struct, omit_defaults=True, gc=False):
    """The part of the totals that belongs to one day, project or model."""

    sessions: int = 0
    turns: int = 0
    tokens: int = 0
    cost: Cost = Cost()
    #: The time within turns.
    time_ms: int = 0
    commits: int = 0

    def add(self, other: Share) -> None:
        self.sessions += other.sessions
        self.turns += other.turns
        self.tokens += other.tokens
        self.cost += other.cost
        self.time_ms += other.time_ms
        self.commits += other.commits


class Tally(Struct, omit_defaults=True):
    """One session in one period. Its shares count no session, because it may have several tallies."""

    session_id: str
    project: str
    is_main: bool
    was_compacted: bool
    is_expired: bool = False
    #: The times of all that the session holds, in the period or not.
    first_at: float = 0
    last_at: float = 0
    whole: Share = field(default_factory=Share)
    days: dict[str, Share] = field(default_factory=dict)
    models: dict[str, Share] = field(default_factory=dict)
    prompts: int = 0
    tokens: Tokens = Tokens()
    account: Account = field(default_factory=Account)
    #: The calls of each tool, and how many of them were in scripts.
    tools: dict[str, tuple[int, int]] = field(default_factory=dict)

    def count(self, at: float, model: str | None, share: Share) -> None:
        self.whole.add(share)
        self.days.setdefault(units.local(at, "%Y-%m-%d") or UNKNOWN, Share()).add(share)
        if not share.commits:
            self.models.setdefault(model or UNKNOWN, Share()).add(share)

    def lies_in(self, scope: Scope) -> bool:
        return scope.since <= self.first_at and self.last_at < scope.until


_TALLIES = msgspec.json.Decoder(Tally)


def _project_path(session: Session) -> str:
    """A removed worktree may be known only by its repository's name."""
    if session.worktree and not session.repository:
        return session.project
    return text.from_home((session.repository or session.cwd or "?").replace("\\", "/").rstrip("/") or "/")


async def of_session(session: Session, spent: Spent, prices: PriceList, scope: Scope) -> Tally:
    since, until = scope.since, scope.until
    tally = Tally(session.id, _project_path(session), session.lineage.role == "main", session.counts.compactions > 0)
    times = [each.at for each in spent.responses] + [each.at for each in spent.turns] + spent.prompts + spent.commits
    times += filter(None, (session.started_at, session.last_activity_at))
    tally.first_at, tally.last_at = min(times, default=0), max(times, default=0)
    for turn in spent.turns:
        if since <= turn.at < until:
            tally.count(turn.at, turn.model or session.model, Share(turns=1, time_ms=turn.time.total_ms))
            tally.account.time += turn.time
    tally.prompts = sum(since <= at < until for at in spent.prompts)
    for at in spent.commits:
        if since <= at < until:
            tally.count(at, None, Share(commits=1))
    for charge in await cost.charges([each for each in spent.responses if since <= each.at < until], prices):
        tally.tokens += charge.tokens
        tally.account.kinds += charge.kinds
        tally.count(charge.at, charge.model, Share(tokens=charge.tokens.total, cost=charge.cost))
    # A harness that logs no turns still has its sessions counted.
    last_at = session.last_activity_at or 0
    if not session.counts.turns and (session.transcript or last_at) and since <= last_at < until:
        tally.count(last_at, session.model, Share())
    await _add_avoidable(tally.account, spent, prices, scope)
    return tally


async def _add_avoidable(account: Account, spent: Spent, prices: PriceList, scope: Scope) -> None:
    found = rebuilds.find(rebuilds.requests(spent.responses), spent.compactions)
    found = [each for each in found if scope.since <= each.response.at < scope.until]
    for each, rates in zip(found, await cost.rates_of([each.response for each in found], prices), strict=True):
        one = Rebuilds(1, each.extra_usd(rates) if rates else 0, int(rates is None))
        one.reasons = {each.reason: 1} if each.reason else {}
        account.rebuilds.setdefault(each.cause, Rebuilds()).add(one)
    ordered = sorted(spent.responses, key=lambda each: each.at) if spent.rounds else []
    for forced in spent.rounds:
        if scope.since <= forced.at < scope.until:
            first, last = (bisect_right(ordered, at, key=lambda each: each.at) for at in (forced.at, forced.until))
            paid = await cost.total(ordered[first:last], prices)
            own = ForcedRounds(1, int(forced.is_first_of_turn), forced.time_ms, paid)
            account.forced.setdefault(forced.hook, ForcedRounds()).add(own)


class Tallies:
    def __init__(self, index: Index, prices: PriceList, settings: Settings, scope: Scope) -> None:
        self._index, self._prices, self._settings, self._scope = index, prices, settings, scope
        self._gone: dict[str, Expired] = {}

    async def each(self) -> AsyncIterator[Tally]:
        index = self._index
        gone = await expired.stamped(index, self._settings, await expired.within(index, self._settings, self._scope))
        self._gone = {f"{each.key.session_id} at {each.key.first_at}": each for each in gone}
        gone_ids = {each.key.session_id for each in gone}
        # The hook records that outlive a transcript would count some of it again.
        found = await tally_queries.stamps(index, self._scope)
        stamps = [
            (each.session_id, each.stamp) for each in found if each.has_transcript or each.session_id not in gone_ids
        ]
        stamps += [(name, each.stamp) for name, each in self._gone.items()]
        for start in range(0, len(stamps), _TALLIES_AT_ONCE):
            some = dict(stamps[start : start + _TALLIES_AT_ONCE])
            for name, stored in (await tally_queries.saved(index, self._edition() or "", some)).items():
                if (tally := _decoded(stored)).lies_in(self._scope):
                    del some[name]
                    yield tally
            names = list(some)
            for first in range(0, len(names), _SESSIONS_AT_ONCE):
                made = await self._made(names[first : first + _SESSIONS_AT_ONCE])
                await self._save([(name, some[name], each) for name, each in made.items() if each.lies_in(self._scope)])
                for tally in made.values():
                    yield tally

    def _edition(self) -> str | None:
        """The days depend on the time zone."""
        return self._prices.edition and f"{self._prices.edition} {time.tzname} {time.timezone} {time.altzone}"

    async def _made(self, names: Sequence[str]) -> dict[str, Tally]:
        index, made = self._index, {}
        sessions = await index.sessions_by_id(name for name in names if name not in self._gone)
        for session_id, spent in (await usage_queries.spent_by(index, sessions)).items():
            made[session_id] = await of_session(sessions[session_id], spent, self._prices, self._scope)
        for session_id, tool, calls, in_scripts in await tally_queries.tool_counts(index, sessions, self._scope):
            made[session_id].tools[tool] = calls, in_scripts
        gone = {name: self._gone[name] for name in names if name in self._gone}
        for name, spent in zip(gone, await expired.spending(index, self._settings, list(gone.values())), strict=True):
            made[name] = await of_session(gone[name].session, spent, self._prices, self._scope)
            made[name].is_expired = True
        return made

    async def _save(self, tallies: list[tuple[str, int, Tally]]) -> None:
        if tallies and (edition := self._edition()):
            rows = [(name, stamp, msgspec.json.encode(tally)) for name, stamp, tally in tallies]
            try:
                await tally_queries.save(self._index, edition, rows)
            except UserError:
                logger.warning("The sums cannot be kept, so they will be worked out again", exc_info=True)


def _decoded(stored: bytes) -> Tally:
    try:
        return _TALLIES.decode(stored)
    except msgspec.DecodeError as error:
        raise schema.DamagedIndexError from error
