"""The demo's backend. It is the real one, except that replies go to the story and not to a running program."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.demo.stage import Stage
from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.model.actions import TURNED_OFF, Action, Answer, Approve, Deny, OpenRequest, RequestDetail
from dashboard.model.config import FileEdit
from dashboard.model.session import Session
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.settings import Settings

_SCRIPTED = "The demo's agents are scripted. You can approve, deny and answer them, but they have no terminal."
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
