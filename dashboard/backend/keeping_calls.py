"""The backend's calls about what lasts: a session's results, its expiry, the archive, and forgetting."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from dashboard.backend.base import BackendBase
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import Archive
from dashboard.model.actions import TURNED_OFF
from dashboard.model.hosts import Name
from dashboard.model.scope import Scope
from dashboard.model.session import Session

if TYPE_CHECKING:
    from dashboard.model.keeping import ArchiveStatus, Expiring, Forgetting, Results


class KeepingCalls(BackendBase):
    async def results(self, session_ids: list[Name]) -> dict[Name, Results]:
        from dashboard.reports import results

        return await self._ask(results.of_sessions, self.settings, session_ids)

    async def expired_sessions(self, scope: Scope) -> list[Session]:
        """What is known of those that have nothing left but their totals."""
        from dashboard.reports.costs import expired

        return [each.session for each in await self._ask(expired.within, self.settings, scope)]

    async def expiring(self) -> list[Expiring]:
        from dashboard.reports import results

        return await self._ask(results.expiring, self.settings, self.clock())

    def _archives(self) -> list[Archive]:
        return list(filter(None, (harness.archive(self.settings) for harness in registry.HARNESSES.values())))

    def archive_explanation(self) -> str:
        return " ".join(archive.explanation for archive in self._archives())

    def is_archive_on(self) -> bool:
        return all(archive.is_on() for archive in self._archives())

    async def switch_archive(self, *, is_on: bool) -> None:
        """A command waits for the first copies. A dashboard makes them in the background."""
        try:
            for archive in self._archives():
                archive.switch(is_on=is_on)
        except OSError as error:
            raise UserError(f"Cannot write to {self.settings.archive_dir}: {error.strerror}.") from error
        if is_on and (catch_up := self._catch_up):
            await self._keeper.use(lambda opened: opened.indexer.mirror(catch_up.on_progress))

    async def archive_status(self) -> list[ArchiveStatus]:
        await self._keeper.use(lambda opened: opened.indexer.save_totals())  # Opening the index makes the copies.
        return [await asyncio.to_thread(archive.status) for archive in self._archives()]

    async def plan_restore(self, session: Session) -> list[str]:
        """The files that would be put back. Raises UserError if there are none."""
        from dashboard.actions import keeping

        return await self._ask(keeping.plan_restore, self.settings, self._of_this_machine(session))

    async def restore(self, session: Session) -> list[str]:
        """Returns a warning for each file that is not whole."""
        from dashboard.actions import keeping

        warnings = await self._ask(keeping.restore, self.settings, self._of_this_machine(session))
        await self._keeper.use(lambda opened: opened.indexer.refresh())
        return warnings

    async def expired_named(self, name: str) -> list[Session]:
        from dashboard.store import totals

        return await asyncio.to_thread(totals.named, self.settings.store_path, name.strip()) if name.strip() else []

    async def plan_forget(self, session: Session) -> Forgetting:
        from dashboard.actions import keeping

        if self._of_this_machine(session).id in (await self._look_here()).live.alive:
            raise UserError("That session is running, so it would be back at once. End it first. Nothing was erased.")
        return await self._ask(keeping.plan_forget, self.settings, session)

    async def forget(self, plan: Forgetting) -> None:
        from dashboard.actions import keeping

        await self._keeper.use(lambda opened: keeping.forget(opened, self.settings, plan))

    def _of_this_machine(self, session: Session) -> Session:
        if not self.settings.actions:
            raise UserError(TURNED_OFF)
        if session.host:
            raise UserError(f"That session is on {session.host}. Run this command there.")
        return session
