"""Where Claude Code's hooks are defined: in the user's settings, in a project's, and in plugins."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.model.config import HookDefinition, HookDefinitions, SessionHooks
from dashboard.model.session import Session
from dashboard.settings import read_text
from dashboard.sources import hook_command, located_json
from dashboard.sources.values import Json, mapping, number, sequence

_PROJECT_FILES = ("settings.json", "settings.local.json")
_USUAL_TIMEOUT = 600
#: The events whose hooks get less time, in seconds, unless they set a timeout.
_TIMEOUTS = {"UserPromptSubmit": 30, "PreModelSwitch": 30, "PostModelSwitch": 30, "MessageDisplay": 10, "SessionEnd": 2}
_WITH_ENV_FILE = ("SessionStart", "Setup", "CwdChanged", "FileChanged")


class ClaudeHookConfig:
    trust_advice = "Claude Code runs a project's hooks once you trust its folder."
    change_warning = "A Claude Code that is already running may keep its old hooks until you restart it."

    def __init__(self, homes: Sequence[Path]) -> None:
        self._homes = {home: _Home(home, homes) for home in homes}

    def load(self, folders: Sequence[Path]) -> HookDefinitions:
        """A project's hooks are the same under every home, and are listed once."""
        found = HookDefinitions()
        for each in (home.load(folders) for home in self._homes.values()):
            listed = {hook.file for hook in found.hooks}
            found.hooks += [hook for hook in each.hooks if hook.file not in listed]
            found.errors += [error for error in each.errors if error not in found.errors]
        return found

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


class _Home:
    def __init__(self, home: Path, all_homes: Sequence[Path]) -> None:
        self._home = home
        self._all_homes = all_homes
        self._plugin_list = home / "plugins/installed_plugins.json"

    def load(self, folders: Sequence[Path]) -> HookDefinitions:
        found = HookDefinitions()
        documents = {path: _read(path, found) for path in self._settings_files(folders)}
        enabled_plugins: Json = {}
        for path, document in documents.items():
            enabled_plugins |= mapping(document.get("enabledPlugins"))
            hooks = list(_defined(path, document))
            for hook in hooks:
                if path not in self.editable_files(None):
                    # The trusted folders are listed in .claude.json, which may hold credentials and is never opened.
                    hook.origin, hook.trust = "project", None
                if self._is_disabled(path, documents):
                    hook.trust = "disabled"
            found.hooks += hooks
        for folder, name in self._plugin_folders(enabled_plugins, found).items():
            for hook in _of_plugin(folder, found):
                hook.origin, hook.cannot_wrap = "plugin", "part of a plugin"
                data = self._home / "plugins/data" / re.sub(r"[^\w-]", "-", name, flags=re.ASCII)
                hook.plugin_variables = {"CLAUDE_PLUGIN_ROOT": str(folder), "CLAUDE_PLUGIN_DATA": str(data)}
                if self._is_disabled(self._home / "settings.json", documents):
                    hook.trust = "disabled"
                found.hooks.append(hook)
        return found

    def of_session(self, session: Session, folder: Path, event: str) -> SessionHooks:
        variables = _variables_in(self.editable_files(None)) | {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(folder)}
        if SESSION_ID.fullmatch(session.id):
            variables["CLAUDE_CODE_SESSION_ID"] = session.id
        if event in _WITH_ENV_FILE:
            variables["CLAUDE_ENV_FILE"] = os.devnull  # The real file would change the session's environment.
        of_project = _variables_in([path for path in self.editable_files(folder) if path.parent != self._home])
        return SessionHooks(
            definitions=self.load([folder]),
            shell="/bin/sh",
            variables=variables,
            project_variables=of_project,
            folder_trust="unknown",
            waits_for_outputs=False,
        )

    def files(self, folders: Sequence[Path]) -> list[Path]:
        return [*self._settings_files(folders), self._plugin_list]

    def editable_files(self, folder: Path | None) -> list[Path]:
        if folder:
            return [self._project_folder(folder) / name for name in _PROJECT_FILES]
        return [self._home / "settings.json"]

    def _settings_files(self, folders: Sequence[Path]) -> list[Path]:
        """From the weakest to the strongest."""
        return list(dict.fromkeys(path for folder in (None, *folders) for path in self.editable_files(folder)))

    def _is_disabled(self, path: Path, documents: dict[Path, Json]) -> bool:
        """Whether `disableAllHooks` holds where a file applies."""
        for each in (*(path.with_name(name) for name in reversed(_PROJECT_FILES)), self._home / "settings.json"):
            if "disableAllHooks" in documents.get(each, {}):
                return documents[each]["disableAllHooks"] is True
        return False

    def _project_folder(self, start: Path) -> Path:
        """The `.claude` folder of the project that a folder is in."""
        homes = (*self._all_homes, Path.home() / ".claude")
        for folder in (start, *start.parents):
            candidate = folder / ".claude"
            if candidate not in homes and (os.path.isdir(candidate) or os.path.exists(folder / ".git")):
                return candidate
        return start / ".claude"

    def _plugin_folders(self, enabled: Json, found: HookDefinitions) -> dict[Path, str]:
        """The name of each enabled plugin, by its folder."""
        folders = {}
        installed = mapping(_read(self._plugin_list, found).get("plugins")) if enabled else {}
        for name, copies in installed.items():
            # Old versions list one copy of a plugin, and new ones a copy for each scope.
            for copy in map(mapping, sequence(copies) or [copies]):
                if enabled.get(name) and isinstance(folder := copy.get("installPath"), str):
                    folders[Path(folder)] = name
        return folders


def _document(path: Path, source: str) -> Json:
    document = located_json.parse(path, source) if source.strip() else {}
    if not isinstance(document, dict):
        raise UserError(f'{path}, line 1: expected an object such as {{"hooks": {{"Stop": [...]}}}}')
    return document


def _read(path: Path, found: HookDefinitions) -> Json:
    try:
        return _document(path, read_text(path)) if os.path.isfile(path) else {}
    except UserError as error:
        found.errors.append(str(error))
        return {}


def _variables_in(paths: list[Path]) -> dict[str, str]:
    """The `env` of some settings files. `load` reports their mistakes."""
    found = (mapping(_read(path, HookDefinitions()).get("env")) for path in paths)
    return {name: str(value) for env in found for name, value in env.items() if isinstance(value, str | int)}


def _of_plugin(folder: Path, found: HookDefinitions) -> Iterator[HookDefinition]:
    """A plugin's manifest may hold hooks itself, or name more files that do."""
    manifest = folder / ".claude-plugin/plugin.json"
    declared = _read(manifest, found).get("hooks")
    paths = [folder / "hooks/hooks.json"]
    for entry in sequence(declared) or [declared]:
        if isinstance(entry, str):
            paths.append(folder / entry)
        else:
            yield from _defined(manifest, {"hooks": entry})
    for path in dict.fromkeys(paths):
        yield from _defined(path, _read(path, found))


def _defined(path: Path, document: Json) -> Iterator[HookDefinition]:
    for event, groups in mapping(document.get("hooks")).items():
        for group in map(mapping, sequence(groups)):
            for handler in map(mapping, sequence(group.get("hooks"))):
                if not hook_command.is_ours(str(handler.get("command"))):
                    yield _definition(path, event, handler)


def _definition(path: Path, event: str, handler: Json) -> HookDefinition:
    written = handler.get("command") if handler.get("type") == "command" else None
    # With `args` no shell reads the command, and the wrapper is not written for PowerShell.
    needs_no_sh = "args" in handler or handler.get("shell") == "powershell"
    command = written if isinstance(written, str) and not needs_no_sh else ""
    timeout = number(handler.get("timeout"))
    return HookDefinition(
        file=str(path),
        event=event,
        command=str(command),
        description=str(written or handler.get("type") or "hook"),
        timeout_seconds=math.ceil(timeout) if timeout and timeout > 0 else _TIMEOUTS.get(event, _USUAL_TIMEOUT),
        is_async=handler.get("async") is True or handler.get("asyncRewake") is True,
        blocks_on_failure=handler.get("onFailure") == "block",
        span=located_json.span_of(command),
        trust="trusted",
        cannot_wrap="not run by a POSIX shell" if needs_no_sh else None,
    )
