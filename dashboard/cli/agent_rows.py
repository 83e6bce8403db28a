"""The JSON rows of agents, for `status` and `wait`."""

from __future__ import annotations

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.model.scope import Scope
from dashboard.model.status import Agent


async def agent_rows(backend: Backend, wanted: list[Agent], board: list[Agent]) -> list[public_json.Fields]:
    """The whole board is needed, because an agent may collide with one that is not wanted."""
    if not wanted:
        return []
    unseen = await backend.unseen(Scope(among=frozenset(agent.session.id for agent in wanted)))
    changes = await backend.board_changes(board)
    return [public_json.agent(agent, unseen, changes) for agent in wanted]
