"""Names the runs whose log gives no command, such as a timeout's, if only one configured hook fits. It is a guess."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from dashboard import text
from dashboard.harnesses import registry
from dashboard.model.config import HookDefinition
from dashboard.model.items import Hook
from dashboard.reports.hooks.hook_runs import HookRecords, HookRun
from dashboard.settings import Settings
from dashboard.sources import hook_command


class Guesses:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: dict[tuple[int, float], str] = {}

    async def name(self, records: HookRecords) -> HookRecords:
        nameless = {(run.item.id, run.item.at): run for run in records.runs if _is_nameless(run)}
        if new := {key: run for key, run in nameless.items() if key not in self._known}:
            self._known |= await asyncio.to_thread(self._guess, new)
        self._known = {key: self._known.get(key, "") for key in nameless}
        for key, run in nameless.items():
            run.likely_command = self._known[key]
        return records

    def _guess(self, runs: dict[tuple[int, float], HookRun]) -> dict[tuple[int, float], str]:
        places = {(run.session.harness, run.session.cwd or "") for run in runs.values()}
        configured = {
            (harness, folder): registry.WITH_HOOKS[harness].hook_config(self._settings).load(Path(folder)).hooks
            for harness, folder in places
            if os.path.isabs(folder) and os.path.isdir(folder)
        }
        return {
            key: _only_fitting(run, configured.get((run.session.harness, run.session.cwd or ""), []))
            for key, run in runs.items()
        }


def _is_nameless(run: HookRun) -> bool:
    return run.source == "transcript" and not run.item.detail.command


def _only_fitting(run: HookRun, hooks: list[HookDefinition]) -> str:
    logged, takes = run.item.detail, registry.WITH_HOOKS[run.session.harness].dialect().takes
    fitting = {
        hook_command.as_written(hook.command)
        for hook in hooks
        if hook.event == logged.event and not hook.never_runs
        if not logged.tool or takes(hook.matcher, logged.tool) is not False
        if run.outcome != "killed" or _could_time_out(hook, run)
    }
    return text.clip(fitting.pop(), Hook.LONGEST_TEXT) if len(fitting) == 1 else ""


def _could_time_out(hook: HookDefinition, run: HookRun) -> bool:
    if (logged_ms := run.item.detail.timeout_ms) is not None:
        return abs(hook.timeout_seconds * 1000 - logged_ms) < 1000
    if run.turn is None or run.turn.outcome == "interrupted":
        return True
    return hook.timeout_seconds <= run.item.ended_at - run.turn.at + 1
