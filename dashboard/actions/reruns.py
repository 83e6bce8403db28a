"""Runs hooks again. Nothing here is recorded, so a rerun changes no count, state or alert.

A caller names a run and a plan only by their ids. Everything is looked up and checked here, each time.
"""

from __future__ import annotations

import asyncio
import os
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from dashboard import text, units
from dashboard.actions import hook_files, rerun_plan
from dashboard.actions.rerun_plan import Subject
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import HarnessWithHooks
from dashboard.index.queries import Index
from dashboard.index.recovery import IndexKeeper
from dashboard.model.config import HookDefinition, HookJudgement
from dashboard.model.items import HookOutcome
from dashboard.model.rerun import NO_VERDICT, TIMED_OUT, Place, RerunPlan, RerunProgress, RerunResult
from dashboard.model.scope import Scope
from dashboard.reports.hooks import hook_detail, hook_effects, hook_ids, past_calls
from dashboard.reports.hooks.hook_runs import HookRecords, HookRun
from dashboard.settings import Settings
from dashboard.sources import named_files
from dashboard.system.process_group import Exit, ProcessGroup

#: A call that waits for news returns with none after this long, so that a caller who has gone is not waited for.
_POLL_SECONDS = 5
#: This much of each output is kept to be judged, as in a captured run.
_KEPT_BYTES = 8 << 20
_SEARCHED_CHARACTERS = 200_000
CHANGED = "The hook's configuration has changed since it was shown, so nothing was run."


@dataclass
class _Rerun:
    subject: Subject
    prepared: rerun_plan.Prepared
    process: ProcessGroup
    outputs: dict[str, bytearray] = field(default_factory=lambda: {"stdout": bytearray(), "stderr": bytearray()})
    result: RerunResult | None = None

    def printed(self, stream: str) -> str:
        return self.outputs[stream].decode(errors="replace")

    @property
    def output(self) -> str:
        return text.clip_middle(f"{self.printed('stdout')}\n{self.printed('stderr')}", _SEARCHED_CHARACTERS)


class Reruns:
    def __init__(
        self, settings: Settings, keeper: IndexKeeper, fetch_runs: Callable[[Scope], Awaitable[HookRecords]]
    ) -> None:
        self._settings = settings
        self._keeper = keeper
        self._fetch_runs = fetch_runs
        self._is_closed = False
        self._by_handle: dict[str, _Rerun] = {}
        #: By the id of the run.
        self._watches: dict[str, hook_files.Watch] = defaultdict(hook_files.Watch)

    async def _subject(self, session_id: str, run_id: str) -> Subject:
        run = hook_ids.find((await self._fetch_runs(Scope(session_id=session_id))).runs, run_id)
        return await self._keeper.use(lambda opened: _load_subject(opened.index, run))

    async def plan(self, session_id: str, run_id: str) -> RerunPlan:
        return await asyncio.to_thread(rerun_plan.plan, await self._subject(session_id, run_id), self._settings)

    async def start(self, session_id: str, run_id: str, plan_id: str) -> str:
        subject = await self._subject(session_id, run_id)
        prepared = await asyncio.to_thread(rerun_plan.prepare, subject, self._settings)
        plan = prepared.plan
        if plan.id != plan_id:
            raise UserError(CHANGED)
        named = await asyncio.to_thread(named_files.in_output, subject.output, subject.folder)
        self._watches[plan.run_id].before_run(prepared.found, named)
        process = ProcessGroup(plan.timeout_seconds, waits_for_outputs=prepared.found.hooks.waits_for_outputs)
        await process.start(prepared.argv, plan.folder, os.environ | prepared.variables, prepared.stdin)
        if self._is_closed:
            process.stop()
        handle = secrets.token_hex(8)
        self._by_handle[handle] = _Rerun(subject, prepared, process)
        return handle

    def _rerun(self, handle: str) -> _Rerun:
        if handle not in self._by_handle:
            raise UserError("That rerun is over.")
        return self._by_handle[handle]

    async def progress(self, handle: str) -> RerunProgress:
        rerun = self._rerun(handle)
        chunks, ended = await rerun.process.read(_POLL_SECONDS)
        for chunk in chunks:
            kept = rerun.outputs[chunk.stream]
            kept += chunk.data[: _KEPT_BYTES - len(kept)]
        if ended and rerun.result is None:
            rerun.result = _result(rerun, ended)
            named = await asyncio.to_thread(named_files.in_output, rerun.output, rerun.subject.folder)
            self._watches[rerun.prepared.plan.run_id].after_run(named)
        return RerunProgress(chunks, rerun.result)

    async def stop(self, handle: str) -> None:
        """End it if it still runs, and forget it."""
        if rerun := self._by_handle.pop(handle, None):
            rerun.process.stop()
            await rerun.process.ended()

    async def wait_for_save(self, handle: str) -> list[str]:
        return await self._watches[self._rerun(handle).prepared.plan.run_id].wait(_POLL_SECONDS)

    async def places(self, session_id: str, run_id: str, handle: str | None) -> list[Place]:
        subject = await self._subject(session_id, run_id)
        output = self._by_handle[handle].output if handle in self._by_handle else subject.output
        return await asyncio.to_thread(hook_files.places, subject, output, self._settings)

    async def close(self) -> None:
        self._is_closed = True
        reruns, self._by_handle = self._by_handle.values(), {}
        for rerun in reruns:
            rerun.process.stop()
        for rerun in reruns:
            await rerun.process.ended()


async def _load_subject(index: Index, run: HookRun) -> Subject:
    main = await past_calls.main_session_of(index, run.session)
    record = (await hook_detail.records(index, [run]))[run.item.id]
    return Subject(run, record, (await hook_detail.bodies_of(index, [run]))[run.item.id].output, main)


def judge(
    harness: HarnessWithHooks, hook: HookDefinition, ended: Exit, stdout: str, stderr: str
) -> tuple[HookOutcome, str]:
    """What a harness would make of a run, and the reason that a block gave."""
    outcome: HookOutcome = "killed"
    reason = ""
    if ended.cause == "exited" and ended.code >= 0:
        by_code = HookJudgement("failed" if ended.code else "passed")
        outcome, reason = by_code if hook.is_async else harness.judge_hook(hook.event, ended.code, stdout, stderr)
    is_blocking_failure = outcome in ("failed", "killed") and hook.blocks_on_failure and not hook.is_async
    return "blocked" if is_blocking_failure else outcome, reason


def _result(rerun: _Rerun, ended: Exit) -> RerunResult:
    run, definition = rerun.subject.run, rerun.prepared.found.definition
    harness, stdout = registry.WITH_HOOKS[run.session.harness], rerun.printed("stdout")
    took, code = units.duration(ended.duration_ms), ended.code
    outcome, reason = judge(harness, definition, ended, stdout, rerun.printed("stderr"))
    if ended.cause == "timed out":
        code, how = TIMED_OUT, f"It timed out after {rerun.prepared.plan.timeout_seconds} s."
    elif code < 0:
        code, how = 128 - code, f"It was ended by signal {-code} after {took}."
    else:
        how = f"It exited with {code} after {took}."
    if rerun.prepared.plan.input_size is None:
        verdict = f"{how} It ran without its input, so this does not show what {harness.title} would do."
        return RerunResult(exit_code=code or NO_VERDICT, duration_ms=ended.duration_ms, verdict=verdict)
    verdict = f"{how} {harness.title} would count that as {outcome}."
    if outcome == "failed" and reason:
        verdict += f" {text.one_line(reason)}"
    effect = hook_effects.of_rerun(
        hook_effects.Ending(harness.name, run.event, outcome, reason, stdout, definition.is_async)
    )
    return RerunResult(outcome=outcome, exit_code=code, duration_ms=ended.duration_ms, verdict=verdict, effect=effect)
