"""Where Claude Code's hooks are defined: in the user's settings, in a project's, and in plugins."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from dashboard import text
from dashboard.errors import UserError
from dashboard.harnesses.base import CaptureSetting
from dashboard.harnesses.claude import hook_mistakes, hook_plugins, prefix_script
from dashboard.harnesses.claude.hook_matching import DIALECT
from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.model.config import NOT_LOADED, HookDefinition, HookDefinitions, NeverRuns, SessionHooks
from dashboard.model.session import Session
from dashboard.settings import read_text
from dashboard.sources import hook_command, json_edit, located_json, named_files
from dashboard.sources.values import Json, mapping, number, sequence

_USUAL_TIMEOUT = 600
#: The events whose hooks get less time, in seconds, unless they set a timeout.
_TIMEOUTS = {"UserPromptSubmit": 30, "PreModelSwitch": 30, "PostModelSwitch": 30, "MessageDisplay": 10, "SessionEnd": 2}
_WITH_ENV_FILE = ("SessionStart", "Setup", "CwdChanged", "FileChanged")


class ClaudeHookConfig:
    trust_advice = "Claude Code runs a project's hooks once you trust its folder."
    change_warning = "A Claude Code that is already running may not take this up until you restart it."

    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = {home: _Home(home, homes) for home in homes}

    def load(self, folder: Path | None) -> HookDefinitions:
        """A project's hooks are the same under every home, and are listed once."""
        found = HookDefinitions()
        for each in (home.load(folder) for home in self._homes.values()):
            listed = {hook.file for hook in found.hooks}
            found.hooks += [hook for hook in each.hooks if hook.file not in listed]
            found.errors += [error for error in each.errors if error not in found.errors]
            found.capture_problem = found.capture_problem or each.capture_problem
        return found

    def variables(self, folder: Path | None) -> dict[str, str]:
        paths = [path for home in self._homes.values() for path in home.settings_files(folder)]
        return _variables_in(paths) | ({"CLAUDE_PROJECT_DIR": str(folder)} if folder else {})

    def of_session(self, session: Session, folder: Path, event: str) -> SessionHooks:
        own = self._homes.get(Path(session.transcript.home)) if session.transcript else None
        home = own or next(iter(self._homes.values()), None)
        if home is None:
            raise UserError("No Claude Code home is watched. Name one as homes.claude in the settings.")
        return home.of_session(session, folder, event)

    def files(self, folders: Sequence[Path]) -> list[Path]:
        return list(dict.fromkeys(path for home in self._homes.values() for path in home.files(folders)))

    def editable_files(self, folder: Path | None) -> list[Path]:
        return list(dict.fromkeys(path for home in self._homes.values() for path in home.editable_files(folder)))

    def parse(self, path: Path, source: str) -> list[HookDefinition]:
        return list(_defined(path, _document(path, source)))

    def is_installed(self) -> bool:
        return any(home.is_dir() for home in self._homes)

    def capture_setting(self, folders: Sequence[Path]) -> CaptureSetting:
        from dashboard.harnesses.claude.shell_prefix import ShellPrefix

        def problem_in(home: Path, script: Path) -> str | None:
            found = (self._homes[home].why_hidden(script, folder) for folder in (None, *folders))
            return next(filter(None, found), None)

        return ShellPrefix([home for home in self._homes if home.is_dir()], problem_in)


class _Home:
    def __init__(self, home: Path, all_homes: Sequence[Path]) -> None:
        self._home = home
        self._all_homes = all_homes
        self._own_file = home / "settings.json"

    def load(self, folder: Path | None) -> HookDefinitions:
        found, in_force = HookDefinitions(), {}
        for path in self.settings_files(folder):
            document, is_loaded = _read_settings(path, found)
            in_force[path] = document if is_loaded else {}
            found.hooks += _left_out(_defined(path, document), None if is_loaded else NOT_LOADED)
        for path in self._unread_files(folder):
            where = text.from_home(str(folder))
            why = NeverRuns(f"one that starts in {where} does not read {text.from_home(str(path))}", True, True)
            found.hooks += _left_out(_defined(path, _read(path, HookDefinitions())), why)
        for hook in found.hooks:
            if hook.file != str(self._own_file):
                # The trusted folders are listed in .claude.json, which may hold credentials and is never opened.
                hook.origin, hook.trust = "project", None
        enabled = {key: on for each in in_force.values() for key, on in mapping(each.get("enabledPlugins")).items()}
        found.hooks += self._of_plugins(enabled, found)
        if switch := self._switched_off_by(in_force):
            why = NeverRuns(f"{text.from_home(str(switch))} has disableAllHooks", True, switch != self._own_file)
            for hook in found.hooks:
                hook.trust, hook.never_runs = "disabled", hook.never_runs or why
        self._note_capture(found, in_force, folder)
        return found

    def _of_plugins(self, enabled: Json, found: HookDefinitions) -> Iterator[HookDefinition]:
        for folder, name in hook_plugins.folders(self._home, enabled, partial(_read, found=found)).items():
            data = self._home / "plugins/data" / re.sub(r"[^\w-]", "-", name, flags=re.ASCII)
            for path, document in hook_plugins.documents(folder, partial(_read, found=found)):
                for hook in _defined(path, document):
                    hook.origin = "plugin"
                    hook.plugin_variables = {"CLAUDE_PLUGIN_ROOT": str(folder), "CLAUDE_PLUGIN_DATA": str(data)}
                    yield hook

    def _note_capture(self, found: HookDefinitions, in_force: dict[Path, Json], folder: Path | None) -> None:
        values = [mapping(document.get("env")).get(prefix_script.VARIABLE) for document in in_force.values()]
        given = [value for value in values if isinstance(value, str)]
        script = prefix_script.load(given[-1]) if given else None
        if script and script.covers(folder):
            for hook in found.hooks:
                hook.prefixed_at = script.saved_at if hook.command else None
        if script:
            found.capture_problem = self.why_hidden(script.path, folder)
        elif given and prefix_script.is_ours(given[-1]):
            found.capture_problem = f"{given[-1]} is gone, so no command of Claude Code's can run."
        elif any(map(prefix_script.is_ours, given)):
            for hook in found.hooks:
                hook.cannot_wrap = f"its project has a {prefix_script.VARIABLE} of its own"

    def why_hidden(self, script: Path, folder: Path | None) -> str | None:
        documents = {path: _read(path, HookDefinitions()) for path in self.settings_files(folder)}
        return prefix_script.why_hidden(script, documents)

    def of_session(self, session: Session, folder: Path, event: str) -> SessionHooks:
        variables = _variables_in(self.editable_files(None)) | {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(folder)}
        if SESSION_ID.fullmatch(session.id):
            variables["CLAUDE_CODE_SESSION_ID"] = session.id
        if event in _WITH_ENV_FILE:
            variables["CLAUDE_ENV_FILE"] = os.devnull  # The real file would change the session's environment.
        of_project = _variables_in(self.settings_files(folder)[1:])
        return SessionHooks(
            definitions=self.load(folder),
            shell="/bin/sh",
            variables=variables,
            project_variables=of_project,
            folder_trust="unknown",
            waits_for_outputs=False,
        )

    def files(self, folders: Sequence[Path]) -> list[Path]:
        paths = [path for folder in (None, *folders) for path in self.settings_files(folder)]
        paths += [path for folder in folders for path in self._unread_files(folder)]
        return [*paths, self._home / "plugins/installed_plugins.json", self._home / prefix_script.NAME]

    def editable_files(self, folder: Path | None) -> list[Path]:
        return [*self.settings_files(folder)[1:], *self._unread_files(folder)] if folder else [self._own_file]

    def settings_files(self, folder: Path | None) -> list[Path]:
        """Those that a session reads if it starts in a folder, from the weakest to the strongest."""
        if folder is None:
            return [self._own_file]
        own, top = folder / ".claude", named_files.repository_of(str(folder)) / ".claude"
        paths = [own / "settings.json", top / "settings.local.json", own / "settings.local.json"]
        return [self._own_file, *(path for path in dict.fromkeys(paths) if not self._is_home(path.parent))]

    def _unread_files(self, folder: Path | None) -> list[Path]:
        """A session that starts in a subfolder does not read the settings at the top of its repository."""
        top = named_files.repository_of(str(folder)) if folder else None
        return [top / ".claude/settings.json"] if top and top != folder and not self._is_home(top / ".claude") else []

    def _is_home(self, folder: Path) -> bool:
        return folder in (*self._all_homes, Path.home() / ".claude")

    def _switched_off_by(self, in_force: dict[Path, Json]) -> Path | None:
        """Only a local file can turn hooks on again."""
        switch = None
        for path, document in in_force.items():
            if document.get("disableAllHooks") is True:
                switch = switch or path
            elif document.get("disableAllHooks") is False and path.name == "settings.local.json":
                switch = None
        return switch


def _left_out(hooks: Iterable[HookDefinition], why: NeverRuns | None) -> Iterator[HookDefinition]:
    for hook in hooks:
        if why:
            hook.trust, hook.never_runs = None, why
        yield hook


def _read_settings(path: Path, found: HookDefinitions) -> tuple[Json, bool]:
    """Its document, and whether Claude Code loads it. The hooks of one that it drops are still worth listing."""
    source = ""
    try:
        source = read_text(path) if os.path.isfile(path) else ""
        document = _document(path, source)
    except UserError as error:
        found.errors.append(str(error))
        return located_json.salvage(source), False
    if mistake := hook_mistakes.in_file(document):
        found.errors.append(f"{path}: {mistake}")
    return document, mistake is None


def _document(path: Path, source: str) -> Json:
    document = located_json.parse(path, source) if source.strip() else {}
    if not isinstance(document, dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    return document


def _read(path: Path, found: HookDefinitions) -> Json:
    try:
        return json_edit.document(path, read_text(path)) if os.path.isfile(path) else {}
    except UserError as error:
        found.errors.append(str(error))
        return {}


def _variables_in(paths: list[Path]) -> dict[str, str]:
    """The `env` of some settings files. `load` reports their mistakes."""
    found = (mapping(_read(path, HookDefinitions()).get("env")) for path in paths)
    return {name: str(value) for env in found for name, value in env.items() if isinstance(value, str | int)}


def _defined(path: Path, document: Json) -> Iterator[HookDefinition]:
    events: list[tuple[str, object, str | None]] = [
        (event, groups, None) for event, groups in mapping(document.get("hooks")).items()
    ]
    events += [(key, document[key], f'"{key}" must be inside "hooks"') for key in DIALECT.events if key in document]
    for event, groups, misplaced in events:
        for group in map(mapping, sequence(groups) or ([groups] if mapping(groups) else [])):
            of_group = misplaced or hook_mistakes.in_group(group)
            of_group = of_group if isinstance(groups, list) else f"{event} must be a list"
            for handler in map(mapping, sequence(group.get("hooks", [group]))):
                if hook_command.is_ours(str(handler.get("command"))):
                    continue
                hook, matcher = _definition(path, str(event), handler), group.get("matcher")
                hook.matcher = None if matcher is None else str(matcher)
                mistake = of_group or hook_mistakes.in_handler(handler)
                why = NeverRuns(f"in {text.from_home(str(path))}, {mistake}", needs_warning=True) if mistake else None
                yield from _left_out([hook], DIALECT.unknown_event(event) or why)


def _definition(path: Path, event: str, handler: Json) -> HookDefinition:
    written = handler.get("command") if handler.get("type", "command") == "command" else None
    # With `args` no shell reads the command, and the wrapper is not written for PowerShell.
    needs_no_sh = "args" in handler or handler.get("shell") == "powershell"
    command = written if isinstance(written, str) and not needs_no_sh else ""
    timeout = number(handler.get("timeout"))
    return HookDefinition(
        file=str(path),
        event=event,
        command=str(command),
        description=str(written or handler.get("url") or handler.get("type") or "hook"),
        condition=str(handler.get("if") or ""),
        timeout_seconds=math.ceil(timeout) if timeout and timeout > 0 else _TIMEOUTS.get(event, _USUAL_TIMEOUT),
        is_async=handler.get("async") is True or handler.get("asyncRewake") is True,
        blocks_on_failure=handler.get("onFailure") == "block",
        span=located_json.span_of(command),
        trust="trusted",
        cannot_wrap="not run by a POSIX shell" if needs_no_sh else None,
    )
