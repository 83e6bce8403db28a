"""The backend's calls that act on an agent, or that lead to its terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dashboard.backend.base import BackendBase
from dashboard.model.hosts import Name
from dashboard.model.session import Session

if TYPE_CHECKING:
    from dashboard.model.actions import Action, OpenRequest, RequestDetail
    from dashboard.model.terminal import Launch, LaunchVerb, Pane


class ActionCalls(BackendBase):
    async def find_panes(self, session: Session) -> list[Pane]:
        from dashboard.actions import sessions

        return await sessions.find_panes(session, self._observer.owner(session.id))

    def launch_for_pane(self, pane: Pane) -> Launch | None:
        """The command that shows a pane of another machine. None for one of this machine's."""
        return None

    async def preview(self, session_id: Name) -> list[str]:
        """The rows of the agent's tmux pane. They keep the escapes for colours, which carry on from row to row."""
        from dashboard.actions import sessions

        if not self._observer.has_probed:
            await self._look_here()
        return await self._ask(sessions.preview, self._observer, session_id)

    async def request_detail(self, request: OpenRequest) -> RequestDetail:
        """It looks afresh. A request that has gone is returned as it was given, with an obstacle."""
        from dashboard.actions.acting import Actor

        return await Actor(self.settings, self._keeper, self.clock).detail(request)

    async def perform(self, session_id: Name, action: Action) -> str:
        """Returns a sentence once the effect is seen. Of the UserErrors, only UnconfirmedError has sent anything."""
        from dashboard.actions.acting import Actor

        sentence = await Actor(self.settings, self._keeper, self.clock).perform(session_id, action)
        # The ledger has new evidence, even if no log has changed.
        await self._keeper.use(lambda opened: opened.indexer.refresh())
        self._wake.set()
        return sentence

    async def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        """The command that would resume or fork a session. The caller runs it, because it needs a terminal."""
        from dashboard.actions import sessions

        return sessions.launch(session, verb)
