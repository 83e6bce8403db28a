"""Every hook that is configured for the user, a plugin or a folder, and what keeps any of them from working."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from dashboard import text, units
from dashboard.capture import command
from dashboard.harnesses import registry
from dashboard.harnesses.base import Harness, HookConfig
from dashboard.model.config import NOT_LOADED, HookDefinition, HookDefinitions
from dashboard.model.hosts import Name, Time
from dashboard.reports.hooks.hook_health import HookWarning, SetupKind
from dashboard.settings import Settings
from dashboard.sources import missing_programs


class Problem(Struct, frozen=True):
    kind: SetupKind
    #: What follows the hook's name in a sentence.
    words: str
    #: A file or a program that would mend it by appearing.
    missing: str = ""


class ConfiguredHook(Struct):
    """Copies that are alike, as in the worktrees of a repository, are one hook."""

    harness: str
    definition: HookDefinition
    #: The command as the user wrote it, without our wrapper.
    original: str
    files: list[Name] = field(default_factory=list)
    #: The folders that it is configured for. With none, it is for all.
    folders: list[str] = field(default_factory=list)
    wrapped: bool = False
    #: Whether it was wrapped for another installation or another timeout.
    stale: bool = False
    cannot_wrap: str | None = None
    problems: list[Problem] = field(default_factory=list)
    #: How many logged calls it fits, and out of how many. None if its event is not about a tool.
    matched_calls: int | None = None
    seen_calls: int | None = None
    last_run_at: Time | None = None
    #: How many hooks just like it come before it for the same session.
    repeat: int = 0

    @property
    def name(self) -> str:
        return command.name_of(self.original or self.definition.description)

    @property
    def is_captured(self) -> bool:
        return self.wrapped or (self.definition.prefixed_at is not None and self.cannot_wrap is None)

    @property
    def key(self) -> Hashable:
        own = self.definition
        return self.harness, own.event, self.original or own.description, own.matcher or "", own.condition, self.repeat

    def warnings(self) -> list[HookWarning]:
        return [HookWarning(each.kind, _sentence([self], each), hook=self.name) for each in self.problems]


class HookSetup(Struct):
    hooks: list[ConfiguredHook] = field(default_factory=list)
    #: A message for each file that a harness cannot load, and for whatever else is about no one hook.
    errors: list[str] = field(default_factory=list)

    def warnings(self) -> list[HookWarning]:
        """Hooks that have the same problem share a warning."""
        alike: dict[tuple[str, Problem], list[ConfiguredHook]] = defaultdict(list)
        for hook in self.hooks:
            for problem in hook.problems if hook.definition.never_runs != NOT_LOADED else ():
                alike[hook.harness, problem].append(hook)
        found = [HookWarning("never_runs", error) for error in self.errors]
        return found + [
            HookWarning(each.kind, _sentence(hooks, each), definition=hooks[0].definition, files=tuple(hooks[0].files))
            for (_, each), hooks in alike.items()
        ]

    def notes(self) -> list[str]:
        """Why some hooks may never run, where that calls for no warning."""
        alike: dict[tuple[str, str], list[ConfiguredHook]] = defaultdict(list)
        for hook in self.hooks:
            if not hook.problems and (words := doubt_about(hook)):
                alike[hook.harness, words].append(hook)
        return [_sentence(hooks, Problem("never_runs", words)) for (_, words), hooks in alike.items()]


class Folders(NamedTuple):
    #: Where each harness has had a session lately, by its name.
    of_sessions: Mapping[str, Collection[Path]]
    #: Where the user is.
    current: Sequence[Path] = ()

    @property
    def all(self) -> list[Path]:
        return list(dict.fromkeys([*self.current, *sorted(set().union(*self.of_sessions.values()))]))


def doubt_about(hook: ConfiguredHook) -> str | None:
    definition = hook.definition
    if definition.never_runs:
        return f"never runs, because {definition.never_runs.reason}."
    if definition.event not in registry.WITH_HOOKS[hook.harness].dialect().events:
        return f"is on {definition.event}, an event that codexdash does not know. It may be a new one."
    return None


def _sentence(hooks: list[ConfiguredHook], problem: Problem) -> str:
    names = list(dict.fromkeys(hook.name for hook in hooks))
    who = names[0] if len(names) == 1 else f"Each of {units.plural(len(names), 'hook')}"
    listed = "" if len(names) == 1 else f": {', '.join(names)}"
    return f"{who} {problem.words} ({registry.title_of(hooks[0].harness)}{listed})"


def load(settings: Settings, folders: Folders, only_harness: str | None = None) -> HookSetup:
    """This blocks. It reads no log, so `hook_use` may yet clear some of its problems."""
    setup = HookSetup()
    for harness in registry.WITH_HOOKS.values():
        if only_harness not in (None, harness.name):
            continue
        config = harness.hook_config(settings)
        places = (
            folders.all if config.is_installed() else [*folders.current, *folders.of_sessions.get(harness.name, ())]
        )
        loaded = {place: config.load(place) for place in dict.fromkeys(places) or [None]}
        errors = [f"{harness.title} cannot load these hooks: {each}" for own in loaded.values() for each in own.errors]
        errors += [
            f"Capture breaks {harness.title}: {own.capture_problem}" for own in loaded.values() if own.capture_problem
        ]
        setup.errors += dict.fromkeys(errors)
        setup.hooks += _folded(harness, config, loaded, folders, settings)
    return setup


class _Copy(NamedTuple):
    folder: Path | None
    hook: ConfiguredHook


def _folded(
    harness: Harness,
    config: HookConfig,
    loaded: dict[Path | None, HookDefinitions],
    folders: Folders,
    settings: Settings,
) -> Iterator[ConfiguredHook]:
    copies: dict[object, list[_Copy]] = defaultdict(list)
    for folder, found in loaded.items():
        before: Counter[Hashable] = Counter()
        for definition in found.hooks:
            hook = configured(harness.name, definition, settings)
            first_key = hook.key
            hook.repeat = before[first_key]
            before[first_key] += 1
            copies[hook.key].append(_Copy(folder, hook))
    variables = {folder: config.variables(folder) for folder in loaded} if copies else {}
    for own in copies.values():
        in_use = [copy for copy in own if copy.folder in folders.of_sessions.get(harness.name, ())]
        here = [copy for copy in own if copy.folder in folders.current]
        hook = min(here or in_use or own, key=lambda copy: doubts(copy.hook.definition)).hook
        hook.files = list(dict.fromkeys([hook.definition.file, *(copy.hook.definition.file for copy in own)]))
        if all(copy.hook.definition.origin == "project" for copy in own):
            hook.folders = list(dict.fromkeys(str(copy.folder) for copy in own))
        # Where no agent of this harness works, a problem that depends on the folder is nobody's.
        judged = in_use or here or own
        found_problems = [
            problem
            for folder, each in judged
            if (problem := why_off(each.definition, config, loaded[folder].errors))
            if in_use or here or not (each.definition.never_runs and each.definition.never_runs.is_local)
        ]
        if running := [copy for copy in judged if not any(doubts(copy.hook.definition)[:2])]:
            missing = [missing_program(each, folder, variables[folder]) for folder, each in running]
            # A hook of the user's may be meant for only some of their projects.
            found_problems += filter(None, missing if hook.folders or all(missing) else ())
            found_problems += filter(None, [matcher_problem(hook)])
        hook.problems = list({problem.kind: problem for problem in reversed(found_problems)}.values())[::-1]
        yield hook


def doubts(definition: HookDefinition) -> tuple[bool, bool, bool, bool]:
    """Of several definitions of one hook, the least by this is the surest to run."""
    is_off = definition.never_runs is not None or definition.trust == "disabled"
    return is_off, definition.trust in ("untrusted", "changed"), definition.trust is None, definition.origin != "user"


def configured(harness: str, definition: HookDefinition, settings: Settings) -> ConfiguredHook:
    unwrapped = command.unwrap(definition.command)
    original = unwrapped or definition.command
    hook = ConfiguredHook(harness, definition, original, [definition.file])
    hook.wrapped = command.has_wrapper(definition.command)
    hook.stale = (
        bool(unwrapped) and command.wrap(harness, definition, original, settings.capture_dir) != definition.command
    )
    hook.cannot_wrap = definition.cannot_wrap or command.why_left_alone(original)
    return hook


def why_off(definition: HookDefinition, config: HookConfig, errors: list[str]) -> Problem | None:
    if definition.never_runs == NOT_LOADED:
        mistake = next((error for error in errors if error.startswith(definition.file)), NOT_LOADED.reason)
        return Problem("never_runs", f"never runs, because its whole file is dropped: {text.from_home(mistake)}.")
    if definition.never_runs:
        is_warned = definition.never_runs.needs_warning
        return Problem("never_runs", f"never runs, because {definition.never_runs.reason}.") if is_warned else None
    if definition.trust in ("untrusted", "changed"):
        return Problem("untrusted", f"is not trusted, so it never runs. {config.trust_advice}")
    return None


def missing_program(hook: ConfiguredHook, folder: Path | None, variables: Mapping[str, str]) -> Problem | None:
    found = missing_programs.find(hook.original, str(folder or ""), {**variables, **hook.definition.plugin_variables})
    return found and Problem(
        "missing_program", f"cannot start: {text.from_home(found.path)} {found.reason}.", found.path
    )


def matcher_problem(hook: ConfiguredHook, used_tools: Collection[str] = ()) -> Problem | None:
    mistake = registry.WITH_HOOKS[hook.harness].dialect().mistake(hook.definition, used_tools)
    return Problem("never_matches", mistake) if mistake else None
