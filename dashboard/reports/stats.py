"""Totals of sessions, turns, tokens and cost by day, project and model, and the tools that were called."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, field, structs

from dashboard import text, units
from dashboard.index import usage_queries
from dashboard.index.queries import Index, ToolCount
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.tokens import Tokens
from dashboard.reports import cost, expired
from dashboard.reports.prices import PriceList
from dashboard.settings import Settings
from dashboard.store.totals import Expired, Spent

#: Only this many sessions are in memory at a time.
_SESSIONS_AT_ONCE = 200
_UNKNOWN = "unknown"


class Share(Struct):
    """The part of the totals that belongs to one day, project or model."""

    sessions: int = 0
    turns: int = 0
    tokens: int = 0
    cost: Cost = field(default_factory=Cost)
    #: The time within turns. A sub-agent works within a turn of its parent, so it adds none.
    time_ms: int = 0
    commits: int = 0

    def add(self, other: Share) -> None:
        self.sessions += other.sessions
        self.turns += other.turns
        self.tokens += other.tokens
        self.cost += other.cost
        self.time_ms += other.time_ms
        self.commits += other.commits


class Stats(Struct, frozen=True):
    sessions: int
    turns: int
    prompts: int
    #: How many of the sessions were compacted.
    compacted: int
    tokens: Tokens
    cost: Cost
    #: The days are in order. The projects, which go by their paths, and the models have the largest first.
    by_day: dict[str, Share]
    by_project: dict[str, Share]
    by_model: dict[str, Share]
    tools: list[ToolCount]
    #: How many of the sessions have nothing left but their totals.
    expired: int = 0

    @property
    def projects(self) -> dict[str, Share]:
        """By name. Those of one name have as much of their paths as tells them apart."""
        return dict(zip(_short_names(list(self.by_project)), self.by_project.values(), strict=True))

    @property
    def compacted_share(self) -> float:
        return self.compacted / self.sessions if self.sessions else 0

    @property
    def headline(self) -> str:
        parts = [
            units.plural(self.sessions, "session"),
            units.plural(self.turns, "turn"),
            units.plural(self.prompts, "prompt"),
            f"{self.tokens.bound}{units.count(self.tokens.total)} tokens",
            f"{self.compacted_share:.0%} compacted",
        ]
        return " · ".join(parts)

    @property
    def cost_notes(self) -> list[str]:
        """The cost in words, and which models it leaves out."""
        notes = [f"Cost: {self.cost.in_words}."] if self.cost.in_words else []
        unpriced = [name for name, share in self.by_model.items() if share.cost.unpriced_tokens and name != _UNKNOWN]
        if unpriced:
            notes.append(f"No price is known for {', '.join(unpriced)}. The settings can give one, under [prices].")
        if self.expired:
            notes.append(f"The logs of {units.plural(self.expired, 'session')} were deleted. Their totals still count.")
        return notes


def _day(at: float) -> str:
    return units.local(at, "%Y-%m-%d") or _UNKNOWN


def _project_path(session: Session) -> str:
    """A removed worktree may be known only by its repository's name."""
    if session.worktree and not session.repository:
        return session.project
    return text.from_home((session.repository or session.cwd or "?").replace("\\", "/").rstrip("/") or "/")


def _short_names(paths: list[str]) -> list[str]:
    def ending(path: str, parts: int) -> str:
        return "/".join(path.split("/")[-parts:]) or path

    lengths = dict.fromkeys(paths, 1)
    while True:
        names = Counter(ending(path, parts) for path, parts in lengths.items())
        alike = [path for path, parts in lengths.items() if names[ending(path, parts)] > 1 and parts <= path.count("/")]
        if not alike:
            return [ending(path, parts) for path, parts in lengths.items()]
        lengths |= {path: lengths[path] + 1 for path in alike}


class _Shares:
    def __init__(self) -> None:
        self.by_name: dict[str, Share] = defaultdict(Share)
        #: The names under which each of the sessions in hand has been counted.
        self.counted: set[tuple[str, str]] = set()

    def of(self, name: str, session: Session) -> Share:
        share = self.by_name[name]
        if (name, session.id) not in self.counted:
            self.counted.add((name, session.id))
            share.sessions += 1
        return share


class _Tally:
    def __init__(self, index: Index, prices: PriceList, settings: Settings, scope: Scope) -> None:
        self._index, self._prices, self._settings, self._scope = index, prices, settings, scope
        self.sessions = self.compacted = self.expired = self.prompts = 0
        self.tokens = Tokens()
        self.days, self.projects, self.models = _Shares(), _Shares(), _Shares()

    def _shares(self, session: Session, at: float, model: str | None) -> list[Share]:
        return [
            self.days.of(_day(at), session),
            self.projects.of(_project_path(session), session),
            self.models.of(model or _UNKNOWN, session),
        ]

    async def add_all(self) -> None:
        gone = defaultdict(list)
        for each in await expired.within(self._index, self._settings, self._scope):
            gone[each.session.id].append(each)
        ids = list(dict.fromkeys([*await usage_queries.session_ids(self._index, self._scope), *gone]))
        for start in range(0, len(ids), _SESSIONS_AT_ONCE):
            some = ids[start : start + _SESSIONS_AT_ONCE]
            await self._add(some, [each for session_id in some for each in gone.get(session_id, ())])

    async def _add(self, session_ids: list[str], gone: list[Expired]) -> None:
        index, stored = self._index, {each.session.id: each.session for each in gone}
        # The hook records that outlive a transcript would count some of it again.
        found = (await index.sessions_by_id(session_ids)).values()
        sessions = {each.id: each for each in found if each.transcript or each.id not in stored}
        for session_id, work in (await usage_queries.work_of(index, sessions, self._scope)).items():
            await self._count(sessions[session_id], work)
        async for session_id, responses in usage_queries.of_sessions(index, sessions):
            await self._count(sessions[session_id], Spent(responses))
        for session, spent in await expired.spending(index, self._settings, gone):
            await self._count(session, spent)
        for session in sessions.values():
            # A harness that logs no turns still has its sessions counted.
            if not session.counts.turns and self._is_in_period(session.last_activity_at or 0):
                self._shares(session, session.last_activity_at or 0, session.model)
        in_period, known = {session_id for _, session_id in self.days.counted}, stored | sessions
        self.sessions += len(in_period)
        self.expired += len(in_period - sessions.keys())
        self.compacted += sum(known[session_id].counts.compactions > 0 for session_id in in_period)
        for shares in (self.days, self.projects, self.models):
            shares.counted.clear()

    def _is_in_period(self, at: float) -> bool:
        return self._scope.since <= at < self._scope.until

    async def _count(self, session: Session, spent: Spent) -> None:
        has_own_time = session.lineage.role == "main" or session.id == self._scope.session_id
        for turn in spent.turns:
            if self._is_in_period(turn.at):
                for share in self._shares(session, turn.at, turn.model or session.model):
                    share.turns += 1
                    share.time_ms += turn.duration_ms if has_own_time else 0
        self.prompts += sum(map(self._is_in_period, spent.prompts))
        for at in filter(self._is_in_period, spent.commits):
            self.days.of(_day(at), session).commits += 1
            self.projects.of(_project_path(session), session).commits += 1
        since, until = self._scope.since, self._scope.until
        for charge in await cost.charges([each for each in spent.responses if since <= each.at < until], self._prices):
            self.tokens += charge.tokens
            for share in self._shares(session, charge.at, charge.model):
                share.tokens += charge.tokens.total
                share.cost += charge.cost


async def by_day(index: Index, prices: PriceList, settings: Settings, scope: Scope) -> dict[str, Share]:
    tally = _Tally(index, prices, settings, structs.replace(scope, limit=None))
    await tally.add_all()
    return dict(tally.days.by_name)


async def load(index: Index, prices: PriceList, settings: Settings, scope: Scope) -> Stats:
    """Sub-agents and reviewers spend tokens too, so they count unless the scope leaves them out."""
    scope = structs.replace(scope, limit=None)
    tally = _Tally(index, prices, settings, scope)
    await tally.add_all()
    days = dict(sorted(tally.days.by_name.items()))
    return Stats(
        sessions=tally.sessions,
        turns=sum(share.turns for share in days.values()),
        prompts=tally.prompts,
        compacted=tally.compacted,
        tokens=tally.tokens,
        cost=sum((share.cost for share in days.values()), Cost()),
        by_day=days,
        by_project=_largest_first(_with_bare_names_placed(tally.projects.by_name)),
        by_model=_largest_first(tally.models.by_name),
        tools=await index.tool_counts(scope),
        expired=tally.expired,
    )


def _with_bare_names_placed(projects: dict[str, Share]) -> dict[str, Share]:
    """A name with no path joins the one repository that has that name."""
    for name in [path for path in projects if "/" not in path]:
        if len(paths := [path for path in projects if path.endswith(f"/{name}")]) == 1:
            projects[paths[0]].add(projects.pop(name))
    return projects


def combined(parts: Sequence[Stats]) -> Stats:
    """The totals of several machines."""
    calls, in_scripts = Counter[str](), Counter[str]()
    for row in (row for part in parts for row in part.tools):
        calls[row.tool] += row.calls
        in_scripts[row.tool] += row.in_scripts
    return Stats(
        sessions=sum(part.sessions for part in parts),
        turns=sum(part.turns for part in parts),
        prompts=sum(part.prompts for part in parts),
        compacted=sum(part.compacted for part in parts),
        tokens=Tokens.sum(part.tokens for part in parts),
        cost=sum((part.cost for part in parts), Cost()),
        by_day=dict(sorted(added(part.by_day for part in parts).items())),
        by_project=_largest_first(added(part.by_project for part in parts)),
        by_model=_largest_first(added(part.by_model for part in parts)),
        tools=[ToolCount(tool, count, in_scripts[tool]) for tool, count in calls.most_common()],
        expired=sum(part.expired for part in parts),
    )


def added(parts: Iterable[dict[str, Share]]) -> dict[str, Share]:
    totals: dict[str, Share] = defaultdict(Share)
    for name, share in (pair for part in parts for pair in part.items()):
        totals[name].add(share)
    return totals


def _largest_first(shares: dict[str, Share]) -> dict[str, Share]:
    return {name: shares[name] for name in sorted(shares, key=lambda name: (-shares[name].tokens, name))}
