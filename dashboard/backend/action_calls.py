"""The backend's calls that act on an agent, or that lead to its terminal."""

from __future__ import annotations

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.backend.base import BackendBase
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import Connector
from dashboard.model.config import Connection, FileEdit
from dashboard.model.hosts import Name
from dashboard.model.session import Session

if TYPE_CHECKING:
    from dashboard.model.actions import Action, OpenRequest, RequestDetail
    from dashboard.model.terminal import Launch, LaunchVerb, Pane


class ActionCalls(BackendBase):
    async def find_panes(self, session: Session) -> list[Pane]:
        from dashboard.actions import sessions

        return await sessions.find_panes(session, self._observer.viewer(session.id))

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

    async def connections(self) -> list[Connection]:
        return [each for connector in self._connectors(None) for each in connector.connections()]

    async def plan_connect(
        self, harness: str | None, file: Path | None = None, *, is_on: bool
    ) -> tuple[list[FileEdit], str]:
        """The changes to make, and what the user must know before they agree."""
        from dashboard.capture import tracking

        connectors = self._connectors(harness)
        if harness and not connectors:
            raise UserError(f"{registry.title_of(harness)} needs nothing installed, so nothing was changed.")
        if is_on and sys.platform == "win32":
            raise UserError("Connecting needs a POSIX shell. Nothing was changed.")
        edits = [edit for connector in connectors for edit in connector.edits(is_on=is_on)]
        if file:
            edits = [edit for edit in edits if edit.path.resolve() == file.resolve()]
        elif is_on and (tracked := [edit.path for edit in edits if tracking.is_tracked(edit.path)]):
            raise UserError(
                f"git tracks {tracked[0]}, so this machine's paths were not written into it."
                f" To do that all the same, run `codexdash connect on --file {tracked[0]}`."
            )
        return edits, "\n".join(connector.explanation for connector in connectors)

    async def apply_connect(self, edits: list[FileEdit]) -> list[Path]:
        """Returns where the backups are."""
        from dashboard.capture import bytecode, editing, supervisor

        for module in (
            supervisor.__file__,
            *(each for connector in self._connectors(None) for each in connector.modules),
        ):
            bytecode.cache(module)
        with suppress(OSError):  # The hook makes it too. With it here, an open dashboard hears of the first request.
            self.settings.connect_dir.mkdir(0o700, parents=True, exist_ok=True)
        return editing.apply(edits, self.settings)

    def _connectors(self, harness: str | None) -> list[Connector]:
        found = (each.connector(self.settings) for name, each in registry.HARNESSES.items() if harness in (None, name))
        return list(filter(None, found))

    async def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        """The command that would resume or fork a session. The caller runs it, because it needs a terminal."""
        from dashboard.actions import sessions

        return sessions.launch(session, verb)
