"""The backend's calls about hooks: their runs, running one again, and capture."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.backend.base import BackendBase
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.hosts import ItemId, Name, host_of
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports.hooks import hook_runs
from dashboard.reports.hooks.hook_guesses import Guesses
from dashboard.reports.hooks.hook_runs import HookRecords, HookRun
from dashboard.store import seen

if TYPE_CHECKING:
    from dashboard.actions.replay import Replay
    from dashboard.actions.reruns import Reruns
    from dashboard.capture.install import CapturePlan, Wanted
    from dashboard.model.config import HookCall
    from dashboard.model.rerun import HookTexts, Place, RerunPlan, RerunProgress
    from dashboard.model.terminal import Launch
    from dashboard.reports.hooks.hook_detail import HookDetail
    from dashboard.reports.hooks.hook_reasons import Explanation, Reason
    from dashboard.reports.hooks.hook_setup import HookSetup


class HookCalls(BackendBase):
    # Runs and configuration

    async def hook_records(self, scope: Scope) -> HookRecords:
        return await Guesses(self.settings).name(await self._ask(hook_runs.fetch, scope))

    async def hook_texts(self, runs: list[HookRun]) -> dict[ItemId, HookTexts]:
        from dashboard.reports.hooks import hook_detail

        return await self._ask(hook_detail.texts, runs)

    async def hook_detail(self, run: HookRun, live: LiveState) -> HookDetail:
        from dashboard.reports.hooks import hook_detail

        return await self._ask(hook_detail.load, run, live)

    async def hook_setup(self, scope: Scope, current_folders: Sequence[str] = ()) -> HookSetup:
        """The hooks of the user, the plugins and the folders with a recent session in the scope."""
        from dashboard.reports.hooks import hook_use

        return await self._ask(hook_use.load, self.settings, scope, self.clock(), list(map(Path, current_folders)))

    async def own_hook_setup(self, scope: Scope, current_folders: Sequence[Path]) -> HookSetup:
        """Those of this machine alone."""
        return await HookCalls.hook_setup(self, scope, list(map(str, current_folders)))

    async def dismiss(self, names: list[str]) -> None:
        """Each is the `dismissal` of a warning, or of a hook's run."""
        await asyncio.to_thread(seen.dismiss, self.settings.store_path, names, self.clock())
        self._wake.set()

    async def why(self, harness: str | None, call: HookCall) -> list[Reason]:
        from dashboard.reports.hooks import hook_reasons

        call = call._replace(event=hook_reasons.known_event(call.event))
        chosen = [each for name, each in registry.WITH_HOOKS.items() if harness in (None, name)]
        return [reason for each in chosen for reason in hook_reasons.of_call(each, self.settings, call)]

    async def why_then(self, item_id: ItemId) -> Explanation:
        from dashboard.reports.hooks import hook_reasons

        return await self._ask(hook_reasons.of_past_call, self.settings, item_id)

    async def plan_replay(
        self, name: str, scope: Scope, current_folders: Sequence[Path] = (), command: str | None = None
    ) -> Replay:
        """It is about this machine's guards and calls. Nothing runs until the caller starts the replay."""
        from dashboard.actions import replay, replay_plan

        if scope.session_id and (host := host_of(scope.session_id)):
            raise UserError(f"That session is on {host}. Run `codexdash replay` there.")
        prepared = await self._ask(
            replay_plan.prepare, self.settings, replay_plan.Guard(name, command), scope, self.clock(), current_folders
        )
        return replay.Replay(prepared, self.settings)

    # Running a hook again. Each call names the run's session, which says on which machine it ran.

    @cached_property
    def _reruns(self) -> Reruns:
        from dashboard.actions.reruns import Reruns

        return Reruns(self.settings, self._keeper, self.hook_records)

    async def find_hook_run(self, typed: str) -> HookRun:
        """By any unambiguous start of its id."""
        from dashboard.reports.hooks import hook_ids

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

    async def plan_capture(
        self, harness: str | None, wanted: Wanted, current_folders: Sequence[Path] = ()
    ) -> CapturePlan:
        """With no harness, it covers each that is installed."""
        from dashboard.capture import install
        from dashboard.reports.hooks import hook_use

        chosen = [each for name, each in registry.WITH_HOOKS.items() if harness in (None, name)]
        if wanted.is_on and not wanted.file and not harness:
            chosen = [each for each in chosen if each.hook_config(self.settings).is_installed()]
        folders = list(current_folders)
        if wanted.is_on:
            with suppress(UserError):  # The index only adds folders to check, and capture must work without it.
                folders = (await self._ask(hook_use.recent_folders, Scope(), self.clock(), current_folders)).all
        return install.plan(chosen, wanted, folders, self.settings)

    async def apply_capture(self, planned: CapturePlan) -> list[Path]:
        """Returns where the backups are."""
        from dashboard.capture import install

        return install.apply(planned, self.settings)
