"""Puts the answers of several machines together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any, Protocol, TypeVar

from msgspec import structs

from dashboard import __version__, units
from dashboard.live.snapshot import Snapshot
from dashboard.model import groups
from dashboard.model.changes import BoardChanges
from dashboard.model.cost import BoardCosts, Cost
from dashboard.model.findings import Finding
from dashboard.model.hosts import HostState, bare, host_of
from dashboard.model.indexing import Progress
from dashboard.model.items import AnyItem
from dashboard.model.news import News
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState, Status
from dashboard.model.tokens import RateLimit
from dashboard.reports.costs.limits import reset_together

T = TypeVar("T")


class _Row(Protocol):
    @property
    def item(self) -> AnyItem: ...


Row = TypeVar("Row", bound=_Row)


def newest_first(lists: Iterable[list[T]], time_of: Callable[[T], float], limit: int | None = None) -> list[T]:
    return sorted(chain.from_iterable(lists), key=time_of, reverse=True)[:limit]


def rows(lists: Iterable[list[Row]], limit: int | None = None) -> list[Row]:
    return newest_first(lists, lambda row: row.item.at, limit)


def sessions(lists: Iterable[list[Session]], limit: int | None = None) -> list[Session]:
    return newest_first(lists, lambda session: session.last_activity_at or 0, limit)


def news(lists: Iterable[list[News]], limit: int | None = None) -> list[News]:
    return newest_first(lists, lambda each: each.at, limit)


def in_turns(lists: Iterable[list[T]], limit: int | None = None) -> list[T]:
    """The first of each list, then the second of each, and so on, for lists whose ranks cannot be compared."""
    return [row for rank in zip_longest(*lists) for row in rank if row is not None][:limit]


def united(mappings: Iterable[dict[Any, T]]) -> dict[Any, T]:
    return {key: value for mapping in mappings for key, value in mapping.items()}


def agents(lists: Iterable[list[Agent]]) -> list[Agent]:
    return sorted(chain.from_iterable(lists), key=groups.place_on_board)


def live(states: Sequence[LiveState], now: float) -> LiveState:
    return LiveState(
        now,
        frozenset(chain.from_iterable(state.alive for state in states)),
        frozenset(chain.from_iterable(state.visible_homes for state in states)),
        united(state.agents for state in states),
    )


def board_changes(parts: Sequence[BoardChanges]) -> BoardChanges:
    return BoardChanges(united(part.totals for part in parts), united(part.collisions for part in parts))


def limits(lists: Iterable[list[RateLimit]]) -> list[RateLimit]:
    """Machines that use one account report the same windows. Those of another account are named after their host."""
    merged: list[RateLimit] = []
    for limit in chain.from_iterable(lists):
        window = (bare(limit.limit_id), limit.window_minutes)
        alike = [each for each in merged if (bare(each.limit_id), each.window_minutes) == window]
        same = next((each for each in alike if _may_be_one_account(each, limit)), None)
        if same is None:
            name = f"{host_of(limit.limit_id)} {limit.name}".strip() if alike else limit.name
            merged.append(structs.replace(limit, name=name))
        elif limit.logged_at > same.logged_at:
            merged[merged.index(same)] = structs.replace(limit, limit_id=same.limit_id, name=same.name)
    return sorted(merged, key=lambda limit: (limit.name, limit.harness, limit.window_minutes))


def _may_be_one_account(one: RateLimit, other: RateLimit) -> bool:
    has_reset_between = not one.holds_at(other.logged_at) or not other.holds_at(one.logged_at)
    return has_reset_between or reset_together(one, other)


def _costs(parts: list[BoardCosts | None]) -> BoardCosts | None:
    known = [part for part in parts if part]
    if not known:
        return None
    today = sum((part.today for part in known), Cost())
    return BoardCosts(today, united(part.by_session for part in known), united(part.resuming for part in known))


def finding(host: HostState) -> Finding:
    if host.state == "lost" or host.reason:
        return Finding("hosts", host.name, "problem", host.state, host.reason)
    found = f"connected to codexdash {host.version}"
    if host.same_as:
        return Finding("hosts", host.name, "ok", f"{found}, and the same as {host.same_as}, so it counts once")
    if host.version != __version__:
        return Finding("hosts", host.name, "note", found, f"It can be watched. To act there, install {__version__}.")
    if not host.clock_offset:
        return Finding("hosts", host.name, "ok", found)
    advice = "codexdash corrects its times."
    return Finding(
        "hosts", host.name, "note", f"{found}, whose clock is {units.clock_error(host.clock_offset)}", advice
    )


class Board:
    """It gives the same list again while no machine's has changed, so that the screens need not draw it again."""

    def __init__(self) -> None:
        self._remembered: dict[str, tuple[list[Any], Any]] = {}

    def merge(self, parts: Sequence[Snapshot], hosts: list[HostState], revision: int, now: float) -> Snapshot:
        """The first part is this machine's."""

        def field(name: str, combine: Callable[[list[Any]], T]) -> T:
            values = [getattr(part, name) for part in parts]
            if name not in self._remembered or self._remembered[name][0] != values:
                self._remembered[name] = values, combine(values)
            result: T = self._remembered[name][1]
            return result

        board = field("agents", agents)
        return Snapshot(
            live=live([part.live for part in parts], now),
            agents=board,
            latest=[] if groups.not_ended(board) else field("latest", _latest),
            hooks=field("hooks", rows),
            failing=field("failing", rows),
            warnings=field("warnings", lambda lists: list(chain.from_iterable(lists))),
            escalations=field("escalations", rows),
            compactions=field("compactions", rows),
            activity=field("activity", rows),
            unseen=field("unseen", news),
            changes=field("changes", board_changes),
            identities=field("identities", united),
            limits=field("limits", limits),
            costs=field("costs", _costs),
            progress=_progress([part.progress for part in parts if part.progress]),
            complete=all(part.complete or part.problem for part in parts) and len(parts) > len(_expected(hosts)),
            revision=revision,
            problem=parts[0].problem,
            hosts=hosts,
        )


def _expected(hosts: list[HostState]) -> list[HostState]:
    """The hosts from which a snapshot can be expected."""
    return [host for host in hosts if host.state != "lost" and not host.same_as]


def _latest(lists: list[list[Agent]]) -> list[Agent]:
    return newest_first(lists, lambda agent: agent.session.last_activity_at or 0, max(map(len, lists)))


def _progress(parts: list[Progress]) -> Progress | None:
    if not parts:
        return None
    return Progress(
        sum(part.done_bytes for part in parts),
        sum(part.total_bytes for part in parts),
        sum(part.files_left for part in parts),
    )


def as_lost(snapshot: Snapshot, host: str, reason: str, now: float) -> Snapshot:
    """What remains true of a host's last snapshot once nothing more is heard from it."""

    def unknown(agent: Agent) -> Agent:
        if agent.status.state == "ended":
            return agent
        evidence = (f"{host} is lost. {reason}", f"its state was {agent.status.state} when it was last heard of")
        status = Status("unknown", now, f"{host} is lost. {reason}", False, evidence)
        return Agent(agent.session, status, agent.identity, children=tuple(map(unknown, agent.children)))

    return structs.replace(
        snapshot,
        live=LiveState(now),
        agents=list(map(unknown, snapshot.agents)),
        hooks=[run for run in snapshot.hooks if run.outcome != "running"],
        failing=[],
        warnings=[],
        escalations=[
            structs.replace(row, outcome="unconfirmed") if row.outcome == "pending" else row
            for row in snapshot.escalations
        ],
        changes=BoardChanges(snapshot.changes.totals, {}),
        progress=None,
        complete=True,
    )
