"""Puts the answers of several machines together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import chain, zip_longest
from typing import Any, Protocol, TypeVar

from msgspec import structs

from dashboard import units
from dashboard.live.snapshot import Snapshot
from dashboard.model import groups
from dashboard.model.changes import BoardChanges
from dashboard.model.findings import Finding
from dashboard.model.hosts import HostState
from dashboard.model.indexing import Progress
from dashboard.model.items import AnyItem
from dashboard.model.news import News
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState, Status
from dashboard.reports.stats import Stats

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


def stats(parts: Sequence[Stats]) -> Stats:
    return reduce(Stats.combined, parts)


def finding(host: HostState) -> Finding:
    if host.state == "lost" or host.reason:
        return Finding("hosts", host.name, "problem", host.state, host.reason)
    found = f"connected to codexdash {host.version}"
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
            limits=parts[0].limits,
            progress=_progress([part.progress for part in parts if part.progress]),
            complete=all(part.complete or part.problem for part in parts) and len(parts) > len(_expected(hosts)),
            revision=revision,
            problem=parts[0].problem,
            hosts=hosts,
        )


def _expected(hosts: list[HostState]) -> list[HostState]:
    """The hosts from which a snapshot can be expected."""
    return [host for host in hosts if host.state != "lost"]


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
