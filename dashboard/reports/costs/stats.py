"""Cost, time and counts by day, project and model, and where they went."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct, field, structs

from dashboard import units
from dashboard.index.queries import Index
from dashboard.model.account import Account
from dashboard.model.cost import Cost
from dashboard.model.scope import Scope
from dashboard.model.tokens import Tokens
from dashboard.model.work import TimeSplit
from dashboard.reports.costs.prices import PriceList
from dashboard.reports.costs.tallies import UNKNOWN, Share, Tallies, Tally
from dashboard.settings import Settings


class ToolCount(Struct, frozen=True):
    tool: str
    calls: int
    in_scripts: int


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
    account: Account = field(default_factory=Account)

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
            self.cost.label,
            f"{units.span(self.account.time.total_ms)} in turns" if self.account.time.total_ms else "",
            units.plural(self.sessions, "session"),
            units.plural(self.turns, "turn"),
            f"{self.tokens.bound}{units.count(self.tokens.total)} tokens",
        ]
        return " · ".join(filter(None, parts))

    @property
    def cost_notes(self) -> list[str]:
        """The cost in words, and which models it leaves out."""
        notes = [f"Cost: {self.cost.in_words}."] if self.cost.in_words else []
        unpriced = [name for name, share in self.by_model.items() if share.cost.unpriced_tokens and name != UNKNOWN]
        if unpriced:
            notes.append(f"No price is known for {', '.join(unpriced)}. The settings can give one, under [prices].")
        if self.expired:
            notes.append(f"The logs of {units.plural(self.expired, 'session')} were deleted. Their totals still count.")
        return notes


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


class _Sums:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.days: dict[str, Share] = defaultdict(Share)
        self.projects: dict[str, Share] = defaultdict(Share)
        self.models: dict[str, Share] = defaultdict(Share)
        self.account, self.prompts = Account(), 0
        self.tokens: list[Tokens] = []
        self.calls: dict[str, int] = defaultdict(int)
        self.in_scripts: dict[str, int] = defaultdict(int)
        self.sessions: set[str] = set()
        self.compacted: set[str] = set()
        self.expired: set[str] = set()
        #: Each session with the names that it has been counted under.
        self._counted: set[tuple[str, str]] = set()

    def add(self, tally: Tally) -> None:
        session_id = tally.session_id
        # A sub-agent works within a turn of its parent, so it adds no time.
        has_time = tally.is_main or session_id == self._scope.session_id
        if not has_time:
            tally.account.time = TimeSplit()
        for tool, (calls, in_scripts) in tally.tools.items():
            self.calls[tool] += calls
            self.in_scripts[tool] += in_scripts
        self.prompts += tally.prompts
        self.account.add(tally.account)
        if not tally.days:
            return
        self.tokens.append(tally.tokens)
        self.sessions.add(session_id)
        if tally.was_compacted:
            self.compacted.add(session_id)
        if tally.is_expired:
            self.expired.add(session_id)
        projects = {tally.project: tally.whole}
        for sums, shares in ((self.days, tally.days), (self.projects, projects), (self.models, tally.models)):
            for name, share in shares.items():
                share.sessions = int((session_id, name) not in self._counted)
                share.time_ms *= has_time
                self._counted.add((session_id, name))
                sums[name].add(share)


async def load(index: Index, prices: PriceList, settings: Settings, scope: Scope) -> Stats:
    """Sub-agents and reviewers spend tokens too, so they count unless the scope leaves them out."""
    sums = _Sums(scope)
    async for tally in Tallies(index, prices, settings, structs.replace(scope, limit=None)).each():
        sums.add(tally)
    days = dict(sorted(sums.days.items()))
    tools = [ToolCount(tool, calls, sums.in_scripts[tool]) for tool, calls in sums.calls.items()]
    return Stats(
        sessions=len(sums.sessions),
        turns=sum(share.turns for share in days.values()),
        prompts=sums.prompts,
        compacted=len(sums.compacted),
        tokens=Tokens.sum(sums.tokens),
        cost=sum((share.cost for share in days.values()), Cost()),
        by_day=days,
        by_project=_largest_first(_with_bare_names_placed(sums.projects)),
        by_model=_largest_first(sums.models),
        tools=sorted(tools, key=lambda row: (-row.calls, row.tool)),
        expired=len(sums.expired),
        account=sums.account,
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
    account = Account()
    for part in parts:
        account.add(part.account)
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
        by_day=dict(sorted(_added(part.by_day for part in parts).items())),
        by_project=_largest_first(_added(part.by_project for part in parts)),
        by_model=_largest_first(_added(part.by_model for part in parts)),
        tools=[ToolCount(tool, count, in_scripts[tool]) for tool, count in calls.most_common()],
        expired=sum(part.expired for part in parts),
        account=account,
    )


def _added(parts: Iterable[dict[str, Share]]) -> dict[str, Share]:
    totals: dict[str, Share] = defaultdict(Share)
    for name, share in (pair for part in parts for pair in part.items()):
        totals[name].add(share)
    return totals


def _largest_first(shares: dict[str, Share]) -> dict[str, Share]:
    return {name: shares[name] for name in sorted(shares, key=lambda name: (-shares[name].tokens, name))}
