"""What each agent on the board has changed, and which of them have edited the same file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations

from dashboard.index import edit_queries
from dashboard.index.queries import Index
from dashboard.model.changes import BoardChanges, ChangedFile, ChangeTotals, Collision
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.reports import changes


class EditedFiles:
    """It remembers each session's files, so that only a session whose log has grown is looked at again."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._files: dict[str, list[ChangedFile]] = {}
        self._worked_out_for: object = None
        self._latest = BoardChanges({}, {})

    async def refresh(self, index: Index, sessions: Iterable[Session]) -> None:
        current = {session.id: session for session in sessions}
        grown = {each: session for each, session in current.items() if session != self._sessions.get(each)}
        if not grown and current.keys() == self._sessions.keys():
            return
        self._files = {each: [] if each in grown else self._files[each] for each in current}
        for file in changes.by_file(await edit_queries.patches_of(index, grown), grown):
            self._files[file.session.id].append(file)
        self._sessions, self._worked_out_for = current, None

    def of_board(self, board: list[Agent]) -> BoardChanges:
        families = [(_is_live(agent), [member.session.id for member in agent.family()]) for agent in board]
        if families != self._worked_out_for:
            self._worked_out_for = families
            files = {agent.session.id: self._of_family(agent) for agent in board}
            totals = {agent_id: ChangeTotals.of(own) for agent_id, own in files.items() if own}
            self._latest = BoardChanges(totals, _collisions(filter(_is_live, board), files))
        return self._latest

    def _of_family(self, agent: Agent) -> list[ChangedFile]:
        return [file for member in agent.family() for file in self._files.get(member.session.id, ())]


def _is_live(agent: Agent) -> bool:
    return agent.status.state not in ("ended", "unknown")


def _collisions(live: Iterable[Agent], files: dict[str, list[ChangedFile]]) -> dict[str, list[Collision]]:
    """Paths are absolute, so the same file in two worktrees is two files."""
    sessions = {agent.session.id: agent.session for agent in live}
    first_edits: dict[str, dict[str, float]] = defaultdict(dict)
    for agent_id in sessions:
        for file in files[agent_id]:
            # What changed during a command may be the other agent's own edit.
            at = next((edit.patch.at for edit in file.edits if not edit.patch.detail.during_command), None)
            if at is None:
                continue
            for path in filter(None, (file.path, file.moved_from)):
                first_edits[path][agent_id] = min(at, first_edits[path].get(agent_id, at))
    found = defaultdict(list)
    for path, editors in first_edits.items():
        for own, other in permutations(editors, 2):
            found[own].append(Collision(path, sessions[other], max(editors[own], editors[other])))
    return dict(found)
