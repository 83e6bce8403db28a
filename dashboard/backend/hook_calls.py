"""The backend's calls about hooks: their runs, running one again, and capture."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.backend.base import BackendBase
from dashboard.harnesses import registry
from dashboard.model.hosts import ItemId, Name
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports import hooks
from dashboard.reports.hooks import HookRecords, HookRun

if TYPE_CHECKING:
    from dashboard.actions.reruns import Reruns
    from dashboard.capture.install import CapturePlan
    from dashboard.model.rerun import HookTexts, Place, RerunPlan, RerunProgress
    from dashboard.model.terminal import Launch
    from dashboard.reports.hook_detail import HookDetail
    from dashboard.reports.hook_setup import HookSetup


class HookCalls(BackendBase):
    # Runs and configuration

    async def hook_records(self, scope: Scope) -> HookRecords:
        return await self._ask(hooks.fetch, scope)

    async def hook_texts(self, runs: list[HookRun]) -> dict[ItemId, HookTexts]:
        from dashboard.reports import hook_detail

        return await self._ask(hook_detail.texts, runs)

    async def hook_detail(self, run: HookRun, live: LiveState) -> HookDetail:
        from dashboard.reports import hook_detail

        return await self._ask(hook_detail.load, run, live)

    async def hook_setup(
        self, working_folders: Sequence[Path] = (), *, harness: str | None = None, with_last_runs: bool = False
    ) -> HookSetup:
        from dashboard.reports import hook_setup

        setup = await asyncio.to_thread(hook_setup.load, self.settings, working_folders, harness)
        return await self._ask(hook_setup.with_last_runs, setup) if with_last_runs else setup

    # Running a hook again. Each call names the run's session, which says on which machine it ran.

    @cached_property
    def _reruns(self) -> Reruns:
        from dashboard.actions.reruns import Reruns

        return Reruns(self.settings, self._keeper, self.hook_records)

    async def find_hook_run(self, typed: str) -> HookRun:
        """By any unambiguous start of its id."""
        from dashboard.reports import hook_ids

        return hook_ids.find((await self.hook_records(Scope())).runs, typed)

    async def plan_rerun(self, session_id: Name, run_id: str) -> RerunPlan:
        return await self._reruns.plan(session_id, run_id)

    async def start_rerun(self, session_id: Name, run_id: str, plan_id: str) -> str:
        """Returns a handle. It plans again, and raises UserError unless that gives the same plan."""
        return await self._reruns.start(session_id, run_id, plan_id)

    async def rerun_progress(self, session_id: Name, handle: str) -> RerunProgress:
        """It waits a few seconds at most for more output or for the result."""
        return await self._reruns.progress(handle)

    async def stop_rerun(self, session_id: Name, handle: str) -> None:
        """Ends its processes, if it has any left, and lets the handle go."""
        await self._reruns.stop(handle)

    async def wait_for_save(self, session_id: Name, handle: str) -> list[str]:
        """The hook's files that have been saved since a rerun. It returns none after a few seconds."""
        return await self._reruns.wait_for_save(handle)

    async def hook_places(self, session_id: Name, run_id: str, handle: str | None = None) -> list[Place]:
        """The hook's script and definition, and the files in the output of the run or of a rerun."""
        return await self._reruns.places(session_id, run_id, handle)

    async def launch_editor(self, session_id: Name, place: Place) -> Launch:
        """The caller runs it, because it needs a terminal."""
        from dashboard.actions import editor

        return editor.launch(place)

    # Capture

    async def plan_capture(self, harness: str | None, folder: Path | None, *, wrapped: bool) -> CapturePlan:
        """What it would take to wrap or unwrap the hooks of a project, or with no folder the user's own."""
        from dashboard.capture import install

        chosen = registry.HARNESSES[harness or registry.DEFAULT_HARNESS]
        return install.plan(chosen, folder, self.settings, wrapped=wrapped)

    async def apply_capture(self, planned: CapturePlan) -> list[Path]:
        """Returns where the backups are."""
        from dashboard.capture import install

        return install.apply(planned, self.settings)
