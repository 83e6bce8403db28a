"""Keeps the warnings about configured hooks up to date with the files that define them."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from dashboard.harnesses import registry
from dashboard.index.queries import Index
from dashboard.model.scope import Scope
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.sources.config_files import usable_folders

if TYPE_CHECKING:
    from dashboard.reports.hooks.hook_setup import Folders

_CHECK_SECONDS = 1
#: Finding the files walks up from every folder, so it is done less often than checking them.
_FIND_SECONDS = 30
#: The first screen has better use for the processor.
_FIRST_WAIT_SECONDS = 0.3
#: A program can come or go with no change to any file that is watched.
_RELOAD_SECONDS = 120


class SetupWarnings:
    def __init__(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> None:
        self._settings = settings
        self._clock = clock
        self._on_change = on_change
        self.warnings: list[HookWarning] = []
        #: The harness and the folder of each session on the board. The owner of this object keeps it up to date.
        self.live_folders: set[tuple[str, str]] = set()
        #: The scripts that were missing.
        self._awaited: list[str] = []

    async def run(self, index: Index) -> None:
        await asyncio.sleep(_FIRST_WAIT_SECONDS)
        loaded_for, loaded_at = None, 0.0
        while True:
            live, found_at = self.live_folders, time.monotonic()
            folders = await self._folders(index)
            files = await asyncio.to_thread(self._find_files, folders)
            while live == self.live_folders and time.monotonic() - found_at < _FIND_SECONDS:
                state = folders, [discovery.signature(path) for path in (*files, *self._awaited)]
                if state != loaded_for or time.monotonic() - loaded_at > _RELOAD_SECONDS:
                    loaded_for, loaded_at = state, time.monotonic()
                    await self._load(index, folders)
                await asyncio.sleep(_CHECK_SECONDS - time.time() % _CHECK_SECONDS)

    async def _folders(self, index: Index) -> Folders:
        from dashboard.reports.hooks import hook_use

        recent = await hook_use.recent_folders(index, Scope(), self._clock())
        by_harness = {name: set(own) for name, own in recent.of_sessions.items()}
        for harness, folder in self.live_folders:
            by_harness.setdefault(harness, set()).update(
                each for each in usable_folders([folder]) if os.path.isdir(each)
            )
        return recent._replace(of_sessions=by_harness)

    def _find_files(self, folders: Folders) -> list[str]:
        configs = [harness.hook_config(self._settings) for harness in registry.WITH_HOOKS.values()]
        return [str(path) for config in configs for path in config.files(folders.all)]

    async def _load(self, index: Index, folders: Folders) -> None:
        from dashboard.reports.hooks import hook_setup, hook_use

        setup = await asyncio.to_thread(hook_setup.load, self._settings, folders)
        problems = [problem for hook in setup.hooks for problem in hook.problems]
        self._awaited = [problem.missing for problem in problems if "/" in problem.missing]
        if any(problem.kind in ("never_matches", "missing_program") for problem in problems):
            await hook_use.with_logs(index, setup, Scope(since=self._clock() - hook_use.RECENT_SECONDS))
        if setup.warnings() != self.warnings:
            self.warnings = setup.warnings()
            self._on_change()
