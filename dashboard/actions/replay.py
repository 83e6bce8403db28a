"""Runs a guard on past calls. It never runs the calls, and nothing here is recorded."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Iterator

from dashboard import text
from dashboard.actions import replay_plan, reruns
from dashboard.actions.replay_plan import Prepared, Run, Trial
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.config import HookAnswer
from dashboard.model.items import HookOutcome
from dashboard.model.replay import Replayed
from dashboard.settings import Settings
from dashboard.sources import hook_output
from dashboard.system.process_group import Exit, ProcessGroup

_AT_ONCE = 4
_KEPT_BYTES = 1 << 20


class Replay:
    def __init__(self, prepared: Prepared, settings: Settings) -> None:
        self.plan = prepared.plan
        self.finished_runs = 0
        self._prepared = prepared
        self._settings = settings
        self._rows: list[Replayed] = []

    @property
    def rows(self) -> list[Replayed]:
        """Those so far. The differences come first, then the failures, and the newest of each."""
        return sorted(self._rows, key=lambda row: (not row.differs, row.outcome == "passed", -row.call.at))

    async def run(self, on_progress: Callable[[], None]) -> None:
        """Cancelling it ends the hook's processes."""
        await asyncio.to_thread(self._check_unchanged)
        waiting = iter(self._prepared.runs)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_AT_ONCE):
                    group.create_task(self._work(waiting, on_progress))
        except* UserError as errors:
            raise errors.exceptions[0] from None

    def _check_unchanged(self) -> None:
        for site, hooks in {run.found.site: run.found.hooks for run in self._prepared.runs}.items():
            if replay_plan.configured_at(site, self._prepared.sessions[site], self._settings) != hooks:
                raise UserError(reruns.CHANGED)

    async def _work(self, waiting: Iterator[Run], on_progress: Callable[[], None]) -> None:
        for run in waiting:
            ended, stdout, stderr = await _run_once(run)
            harness, hook = registry.WITH_HOOKS[run.found.site.harness], run.found.definition
            outcome, reason = reruns.judge(harness, hook, ended, stdout, stderr)
            is_heard = outcome == "passed" and not hook.is_async
            decision = (harness.read_hook_answer(hook.event, stdout) if is_heard else HookAnswer()).tool_call
            said = "" if outcome == "passed" else text.one_line(reason) or hook_output.headline(f"{stdout}\n{stderr}")
            for trial in run.trials:
                differs = self._differs(trial, outcome, decision)
                was_stopped = trial.item.outcome == "declined"
                self._rows.append(
                    Replayed(
                        trial.item, trial.session, outcome, said, decision, "stopped" if was_stopped else "ran", differs
                    )
                )
            self.finished_runs += 1
            on_progress()

    def _differs(self, trial: Trial, outcome: HookOutcome, decision: str | None) -> bool:
        """A call that a person, a rule or another guard stopped would still be stopped if this one let it by."""
        if trial.item.outcome != "declined":
            return outcome == "blocked" or (decision == "put to the user" and not trial.was_asked_about)
        if trial.stopped_by is None:
            return decision == "approved" and trial.was_asked_about
        return outcome != "blocked" and trial.stopped_by not in self._prepared.others


async def _run_once(run: Run) -> tuple[Exit, str, str]:
    folder, printed = run.found.site.folder, {"stdout": bytearray(), "stderr": bytearray()}
    process = ProcessGroup(run.found.definition.timeout_seconds, waits_for_outputs=run.found.hooks.waits_for_outputs)
    await process.start(run.permit.argv, folder, {**os.environ, **run.permit.variables, "PWD": folder}, run.stdin)
    try:
        ended = None
        while ended is None:
            chunks, ended = await process.read(60)
            for chunk in chunks:
                printed[chunk.stream] += chunk.data[: _KEPT_BYTES - len(printed[chunk.stream])]
    finally:
        process.stop()
        await process.ended()
    return ended, printed["stdout"].decode(errors="replace"), printed["stderr"].decode(errors="replace")
