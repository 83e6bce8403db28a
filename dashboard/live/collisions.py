"""What each agent on the board has changed, and which of them have edited the same file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations

from msgspec import Struct, field

from dashboard.index import edit_queries
from dashboard.index.queries import Index
from dashboard.model.changes import BoardChanges, ChangeTotals, Collision
from dashboard.model.indexing import FileProgress
from dashboard.model.items import Item, Patch
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.reports import changes


class _Edited(Struct):
    """What one session has changed."""

    #: The files that it was worked out from, each with its reading.
    readings: set[tuple[int, int]]
    counted: dict[int, Patch] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)
    first_edits: dict[str, float] = field(default_factory=dict)
    added: int = 0
    removed: int = 0

    def add(self, patches: list[Item[Patch]], session: Session) -> None:
        new = [patch for patch in patches if patch.outcome == "completed" and patch.id not in self.counted]
        self.counted |= {patch.id: patch.detail for patch in new}
        for file in changes.by_file(new, {session.id: session}):
            self.paths.discard(file.moved_from or "")
            self.paths.add(file.path)
            self.added, self.removed = self.added + file.added, self.removed + file.removed
            # What changed during a command may be the other agent's own edit.
            at = next((edit.patch.at for edit in file.edits if not edit.patch.detail.during_command), None)
            if at is not None:
                for path in filter(None, (file.path, file.moved_from)):
                    self.first_edits.setdefault(path, at)

    def is_contradicted_by(self, patch: Item[Patch]) -> bool:
        return patch.id in self.counted and (patch.outcome, patch.detail) != ("completed", self.counted[patch.id])


class EditedFiles:
    """It remembers how far it has looked in each log, so that a patch is loaded only once."""

    def __init__(self) -> None:
        self._edited: dict[str, _Edited] = {}
        self._progress: dict[int, FileProgress] = {}
        self._worked_out_for: object = None
        self._latest = BoardChanges({}, {})

    async def refresh(self, index: Index, sessions: Iterable[Session]) -> None:
        current = {session.id: session for session in sessions}
        files = await edit_queries.progress_of_sessions(index, current)
        readings: dict[str, set[tuple[int, int]]] = {each: set() for each in current}
        for session_id, progress in files.values():
            readings[session_id].add((progress.file_id, progress.reading))
        kept = {each: own for each, own in self._edited.items() if own.readings == readings.get(each)}
        grown = [
            self._progress[file] for file, (each, now) in files.items() if each in kept and now != self._progress[file]
        ]
        patches = await edit_queries.patches_since(index, grown) if grown else []
        for patch in patches:
            if patch.session_id in kept and kept[patch.session_id].is_contradicted_by(patch):
                del kept[patch.session_id]
        patches = [patch for patch in patches if patch.session_id in kept]
        if new := current.keys() - kept.keys():
            patches += await edit_queries.patches_of(index, new)
        self._edited = kept | {each: _Edited(readings[each]) for each in new}
        self._progress = {file: progress for file, (_, progress) in files.items()}
        by_session = defaultdict(list)
        for patch in patches:
            by_session[patch.session_id].append(patch)
        for session_id, own in by_session.items():
            self._edited[session_id].add(own, current[session_id])
        if patches or new:
            self._worked_out_for = None

    def of_board(self, board: list[Agent]) -> BoardChanges:
        families = {
            (agent.session.id, agent.session.title, _is_live(agent), *(member.session.id for member in agent.family()))
            for agent in board
        }
        if families != self._worked_out_for:
            self._worked_out_for = families
            edited = {agent.session.id: self._of_family(agent) for agent in board}
            totals = {agent_id: _totals(own) for agent_id, own in edited.items() if own}
            self._latest = BoardChanges(totals, _collisions(filter(_is_live, board), edited))
        return self._latest

    def _of_family(self, agent: Agent) -> list[_Edited]:
        return [own for member in agent.family() if (own := self._edited.get(member.session.id)) and own.paths]


def _is_live(agent: Agent) -> bool:
    return agent.status.state not in ("ended", "unknown")


def _totals(family: list[_Edited]) -> ChangeTotals:
    paths = set().union(*(own.paths for own in family))
    return ChangeTotals(len(paths), sum(own.added for own in family), sum(own.removed for own in family))


def _collisions(live: Iterable[Agent], edited: dict[str, list[_Edited]]) -> dict[str, list[Collision]]:
    """Paths are absolute, so the same file in two worktrees is two files."""
    sessions = {agent.session.id: agent.session for agent in live}
    first_edits: dict[str, dict[str, float]] = defaultdict(dict)
    for agent_id in sessions:
        for own in edited[agent_id]:
            for path, at in own.first_edits.items():
                first_edits[path][agent_id] = min(at, first_edits[path].get(agent_id, at))
    found = defaultdict(list)
    for path, editors in first_edits.items():
        for one, other in permutations(editors, 2):
            found[one].append(Collision(path, sessions[other], max(editors[one], editors[other])))
    return dict(found)
