"""Sorts a list of sessions for browsing, with sub-agents and forks folded under their parents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from dashboard.index.queries import Index
from dashboard.model.scope import Scope
from dashboard.model.session import Session

ORDERS: dict[str, Callable[[Session], tuple[float, str]]] = {
    "age": lambda session: (-(session.last_activity_at or 0), ""),
    "tokens": lambda session: (-(session.total_tokens or 0), ""),
    "prompts": lambda session: (-session.counts.prompts, ""),
    "project": lambda session: (0, session.project.casefold()),
    "title": lambda session: (0 if session.title else 1, (session.title or "").casefold()),
}


class HistoryRow(NamedTuple):
    session: Session
    depth: int
    children: int
    unfolded: bool


class Latest(Struct, frozen=True):
    #: The latest sessions with their whole families, so that they fold as they would among all the others.
    sessions: list[Session]
    #: How many there are in all, without reviewers.
    total: int


async def latest(index: Index, count: int) -> Latest:
    found: dict[str, Session] = {}
    new = {session.id: session for session in await index.sessions(Scope(limit=count))}
    while new:
        found |= new
        origins = (session.lineage.parent_id or session.lineage.forked_from for session in new.values())
        related = [*(await index.sessions_by_id(origins)).values(), *await index.offshoots(new)]
        new = {session.id: session for session in related if session.id not in found}
    return Latest(list(found.values()), await index.count_without_reviewers())


def fold(sessions: list[Session], order: str, unfolded: set[str]) -> list[HistoryRow]:
    """`unfolded` has the ids whose children are shown. By age, a family is as recent as its latest member."""
    ranked = sorted((session for session in sessions if session.lineage.role != "reviewer"), key=ORDERS[order])
    by_id = {session.id: session for session in ranked}
    parents = {}
    for session in ranked:
        parent_id = session.lineage.parent_id or session.lineage.forked_from
        if parent_id in by_id:
            parents[session.id] = parent_id
    root_of = _roots(parents)
    children = defaultdict(list)
    roots: dict[str, Session] = {}
    for session in ranked:
        root_id = root_of.get(session.id, session.id)
        if root_id != session.id:
            children[parents[session.id]].append(session)
        if root_id == session.id or order == "age":
            roots.setdefault(root_id, by_id[root_id])
    rows = []
    to_visit = [(root, 0) for root in reversed(roots.values())]
    while to_visit:
        session, depth = to_visit.pop()
        own = children.get(session.id, [])
        rows.append(HistoryRow(session, depth, len(own), session.id in unfolded))
        if session.id in unfolded:
            to_visit += [(child, depth + 1) for child in reversed(own)]
    return rows


def _roots(parents: dict[str, str]) -> dict[str, str]:
    """The top of each session's family. If sessions name each other as parents, the circle is cut at one of them."""
    root_of: dict[str, str] = {}
    for session_id in parents:
        path: set[str] = set()
        while session_id in parents and session_id not in root_of and session_id not in path:
            path.add(session_id)
            session_id = parents[session_id]
        root_of |= dict.fromkeys(path, root_of.get(session_id, session_id))
    return root_of
