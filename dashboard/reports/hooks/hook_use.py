"""The configured hooks, with what the logs say of them: where agents work, and which calls each hook fits."""

from __future__ import annotations

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from dashboard import text
from dashboard.harnesses import registry
from dashboard.index import call_queries
from dashboard.index.call_queries import CallCount
from dashboard.index.queries import Index
from dashboard.model.config import HookCall
from dashboard.model.items import Hook
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_setup
from dashboard.reports.hooks.hook_health import MOST_RUNS
from dashboard.reports.hooks.hook_setup import ConfiguredHook, Folders, HookSetup
from dashboard.settings import Settings
from dashboard.sources.config_files import usable_folders

RECENT_SECONDS = 7 * 86_400


async def recent_folders(index: Index, scope: Scope, now: float, current: Sequence[Path] = ()) -> Folders:
    since = 0 if scope.session_id else now - RECENT_SECONDS
    by_harness = defaultdict(set)
    for harness, folder in await index.folders(structs.replace(scope, since=since, only_main=True)):
        by_harness[harness].add(folder)
    present = {name: set(filter(os.path.isdir, usable_folders(own))) for name, own in by_harness.items()}
    return Folders(present, () if scope.session_id or scope.project else current)


async def load(index: Index, settings: Settings, scope: Scope, now: float, current: Sequence[Path]) -> HookSetup:
    folders = await recent_folders(index, scope, now, current)
    return await with_logs(index, await asyncio.to_thread(hook_setup.load, settings, folders, scope.harness), scope)


async def with_logs(index: Index, setup: HookSetup, scope: Scope) -> HookSetup:
    if not setup.hooks:
        return setup
    with_text = {hook.definition.condition.partition("(")[0] for hook in setup.hooks if hook.definition.condition}
    counts = await call_queries.call_counts(index, structs.replace(scope, only_main=False), with_text)
    sessions = await index.sessions_by_id({count.session_id for count in counts})
    await asyncio.to_thread(_count_calls, setup.hooks, counts, sessions)
    await _note_last_runs(index, setup.hooks)
    return setup


def _count_calls(hooks: list[ConfiguredHook], counts: list[CallCount], sessions: Mapping[str, Session]) -> None:
    for name, harness in registry.WITH_HOOKS.items():
        dialect = harness.dialect()
        calls: dict[tuple[str, str, str], int] = defaultdict(int)
        for count in counts:
            session = sessions.get(count.session_id)
            if session and session.harness == name and (tool := dialect.tool_name(count.tool)):
                calls[session.cwd or "", tool, count.text] += count.calls
        used = {tool for _, tool, _ in calls}
        for hook in (hook for hook in hooks if hook.harness == name and hook.definition.event in dialect.tool_events):
            starts = tuple(f"{folder.rstrip('/')}/" for folder in hook.folders) or ("",)
            taken = {tool for tool in used if dialect.takes(hook.definition.matcher, tool)}
            hook.matched_calls = hook.seen_calls = 0
            for (folder, tool, subject), number in calls.items():
                if f"{folder}/".startswith(starts):
                    # The index has a call's subject, which is all that a condition looks at.
                    given = dict.fromkeys(("command", "file_path", "pattern"), subject)
                    call = HookCall(hook.definition.event, tool, given, folder)
                    hook.seen_calls += number
                    hook.matched_calls += number if tool in taken and dialect.fit(hook.definition, call).fits else 0
            if any(problem.kind == "never_matches" for problem in hook.problems):
                others = [problem for problem in hook.problems if problem.kind != "never_matches"]
                hook.problems = [*filter(None, [hook_setup.matcher_problem(hook, used)]), *others]


async def _note_last_runs(index: Index, hooks: list[ConfiguredHook]) -> None:
    runs = await index.latest(Hook, Scope(limit=MOST_RUNS), brief=True)
    sessions = await index.sessions_by_id({run.session_id for run in runs})
    latest = {
        (sessions[run.session_id].harness, run.detail.event, run.detail.command): run
        for run in reversed(runs)
        if run.session_id in sessions
    }
    for hook in hooks:
        if run := latest.get((hook.harness, hook.definition.event, text.clip(hook.original, Hook.LONGEST_TEXT))):
            hook.last_run_at = run.at
            if run.exit_code != 127:  # The agent's PATH has what ours lacks.
                hook.problems = [each for each in hook.problems if not each.missing or "/" in each.missing]
