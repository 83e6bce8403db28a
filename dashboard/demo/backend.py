"""The demo's backend. It is the real one, except that replies go to the story and not to a running program."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import structs

from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.demo.stage import Stage
from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.live.snapshot import Snapshot
from dashboard.model.actions import TURNED_OFF, Action, Answer, Approve, Deny, OpenRequest, RequestDetail, Verb
from dashboard.model.config import FileEdit
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.model.terminal import Launch, LaunchVerb, Pane, Seat
from dashboard.settings import Settings

_SCRIPTED = "The demo's agents are scripted. You can approve, deny and answer them, but not reach their terminals."
_SENTENCES = {Approve: outcomes.APPROVED, Deny: outcomes.DENIED, Answer: outcomes.ANSWERED}


class DemoBackend(Backend):
    def __init__(
        self,
        stage: Stage,
        settings: Settings,
        on_notice: Callable[[str], None],
        catch_up: CatchUp | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        super().__init__(settings, on_notice, catch_up, clock)
        self._stage = stage

    async def follow(self, on_snapshot: Callable[[Snapshot], Awaitable[None]], *, with_costs: bool = False) -> None:
        async def as_if_connected(snapshot: Snapshot) -> None:
            agents = list(map(self._in_a_terminal, snapshot.agents))
            snapshot.live.agents.update((agent.session.id, agent) for agent in agents)
            await on_snapshot(structs.replace(snapshot, agents=agents))

        await super().follow(as_if_connected, with_costs=with_costs)

    def _in_a_terminal(self, agent: Agent) -> Agent:
        """As it would be in a plain terminal, with Codex's daemon or with `connect` on."""
        can: tuple[Verb, ...] = ()
        if agent.request and self.settings.actions and self._stage.is_waiting(agent.session.id):
            can = ("answer",) if agent.request.kind == "question" else ("approve", "deny")
        requests = tuple(structs.replace(each, obstacle=None, needs_connect=False) for each in agent.requests)
        return structs.replace(agent, can=can, requests=requests, seat=Seat("kitty"))

    async def request_detail(self, request: OpenRequest) -> RequestDetail:
        detail = await super().request_detail(request)
        if self.settings.actions and self._stage.is_waiting(request.session_id):
            detail.obstacle, detail.needs_connect = None, False
        return detail

    async def perform(self, session_id: str, action: Action) -> str:
        if not self.settings.actions:
            raise UserError(TURNED_OFF)
        if not isinstance(action, Approve | Deny | Answer):
            raise UserError(_SCRIPTED)
        agent = (await self.look()).live.agents.get(session_id)
        if not (agent and agent.request and agent.request.id == action.request_id):
            raise UserError(outcomes.GONE)
        self._stage.reply(session_id, action, self.clock())
        return _SENTENCES[type(action)]

    async def plan_connect(
        self, harness: str | None, file: Path | None = None, *, is_on: bool
    ) -> tuple[list[FileEdit], str]:
        raise UserError(_SCRIPTED)

    async def preview(self, session_id: str) -> list[str]:
        raise UserError(_SCRIPTED)

    async def find_panes(self, session: Session) -> list[Pane]:
        raise UserError(_SCRIPTED)

    async def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        raise UserError(_SCRIPTED)
