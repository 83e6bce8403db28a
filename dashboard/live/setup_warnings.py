"""Keeps the warnings about configured hooks up to date with the files that define them."""

from __future__ import annotations

import asyncio
import time

from dashboard.harnesses import registry
from dashboard.reports.hook_health import HookWarning
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.sources.config_files import usable_folders

_CHECK_SECONDS = 1
#: Finding the files walks up from every working folder, so it is done less often than checking them.
_FIND_SECONDS = 30


class SetupWarnings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.warnings: list[HookWarning] = []
        #: The working folders of the live sessions. The owner of this object keeps it up to date.
        self.folders: set[str] = set()
        self._files: list[str] = []
        self._files_are_for: set[str] | None = None
        self._files_found_at = 0.0
        self._signatures: object = None

    async def run(self) -> None:
        while True:
            folders = self.folders
            if folders != self._files_are_for or time.monotonic() - self._files_found_at > _FIND_SECONDS:
                self._files = await asyncio.to_thread(self._find_files, folders)
                self._files_are_for = folders
                self._files_found_at = time.monotonic()
            signatures = {path: found for path in self._files if (found := discovery.signature(path))}
            if signatures != self._signatures:
                self._signatures = signatures
                self.warnings = await asyncio.to_thread(self._load, folders) if signatures else []
            await asyncio.sleep(_CHECK_SECONDS - time.time() % _CHECK_SECONDS)

    def _find_files(self, folders: set[str]) -> list[str]:
        configs = [harness.hook_config(self._settings) for harness in registry.HARNESSES.values()]
        return [str(path) for config in configs for path in config.files(usable_folders(folders))]

    def _load(self, folders: set[str]) -> list[HookWarning]:
        from dashboard.reports import hook_setup

        return hook_setup.load(self._settings, usable_folders(folders)).warnings
