"""The hooks that the harnesses are configured with: which are captured, and which would be silently skipped."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dashboard import text, units
from dashboard.capture import command
from dashboard.harnesses import registry
from dashboard.index.queries import Index
from dashboard.model.config import HookDefinition, NeverRuns
from dashboard.model.items import Hook
from dashboard.model.scope import Scope
from dashboard.reports.hook_health import HookWarning
from dashboard.settings import Settings

_SEARCHED_RUNS = 20_000


class ConfiguredHook(NamedTuple):
    harness: str
    definition: HookDefinition
    #: The command as the user wrote it, without our wrapper.
    original: str
    wrapped: bool
    #: Whether it was wrapped for another installation or another timeout.
    stale: bool
    cannot_wrap: str | None
    last_run_at: float | None = None

    @property
    def name(self) -> str:
        return command.name_of(self.original or self.definition.description)

    @property
    def is_skipped(self) -> bool:
        return self.definition.trust in ("untrusted", "changed")


class HookSetup(NamedTuple):
    hooks: list[ConfiguredHook]
    #: A message for each file that a harness cannot load.
    errors: list[str]
    warnings: list[HookWarning]
    #: Why some hooks never run, where that calls for no warning.
    notes: list[str]


def load(settings: Settings, folders: Sequence[Path] = (), only_harness: str | None = None) -> HookSetup:
    """The user's own hooks, and those of the projects that these working folders are in."""
    setup = HookSetup([], [], [], [])
    for harness in registry.HARNESSES.values():
        if only_harness and harness.name != only_harness:
            continue
        config = harness.hook_config(settings)
        found = config.load(folders)
        hooks = [_configured(harness.name, definition, settings) for definition in found.hooks]
        messages = [f"{harness.title} cannot load these hooks: {error}" for error in found.errors]
        if skipped := [hook for hook in hooks if hook.is_skipped]:
            count = units.plural(len(skipped), "hook is", "hooks are")
            messages.append(f"{count} not trusted, so never run: {_names(skipped)}. {config.trust_advice}")
        for why, left_out in _left_out(hooks).items():
            message = f"{harness.title} never runs {_names(left_out)}, because {why.reason}."
            (messages if why.needs_warning else setup.notes).append(message)
        setup.hooks.extend(hooks)
        setup.errors.extend(found.errors)
        setup.warnings.extend(HookWarning("untrusted", message) for message in messages)
    return setup


def _names(hooks: list[ConfiguredHook]) -> str:
    return ", ".join(dict.fromkeys(hook.name for hook in hooks))


def _left_out(hooks: list[ConfiguredHook]) -> dict[NeverRuns, list[ConfiguredHook]]:
    found: dict[NeverRuns, list[ConfiguredHook]] = {}
    for hook in hooks:
        if why := hook.definition.never_runs:
            found.setdefault(why, []).append(hook)
    return found


def _configured(harness: str, definition: HookDefinition, settings: Settings) -> ConfiguredHook:
    unwrapped = command.unwrap(definition.command)
    original = unwrapped or definition.command
    stale = bool(unwrapped) and command.wrap(harness, definition, original, settings.capture_dir) != definition.command
    cannot_wrap = definition.cannot_wrap or command.why_left_alone(original)
    return ConfiguredHook(harness, definition, original, command.has_wrapper(definition.command), stale, cannot_wrap)


async def with_last_runs(index: Index, setup: HookSetup) -> HookSetup:
    runs = await index.latest(Hook, Scope(limit=_SEARCHED_RUNS), brief=True)
    sessions = await index.sessions_by_id({run.session_id for run in runs})
    last_run_at = {
        (sessions[run.session_id].harness, run.detail.event, run.detail.command): run.at
        for run in reversed(runs)
        if run.session_id in sessions
    }
    hooks = []
    for hook in setup.hooks:
        key = hook.harness, hook.definition.event, text.clip(hook.original, Hook.LONGEST_TEXT)
        hooks.append(hook._replace(last_run_at=last_run_at.get(key)))
    return setup._replace(hooks=hooks)
