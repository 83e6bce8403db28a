"""Where Codex's hooks are defined: in its homes, in projects and in plugins."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.codex import hooks
from dashboard.model.config import HookDefinition, HookDefinitions
from dashboard.settings import Settings, parse_toml, read_text
from dashboard.sources.values import Json, mapping


class CodexHookConfig:
    trust_advice = "Start Codex and trust them in /hooks."
    change_warning = (
        "Codex silently skips a changed hook until you trust it again, and that includes hooks that guard commands.\n"
        "After this change, start Codex and trust them in /hooks."
    )

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def load(self, folders: Sequence[Path]) -> HookDefinitions:
        found = HookDefinitions()
        homes = self._settings.codex_homes
        configs = {folder: _read_config(folder, found) for folder in self._config_folders(folders)}
        # A project's hooks are trusted in a home, and we cannot tell in which.
        states_of_all_homes: Json = {}
        for home in homes:
            states_of_all_homes |= _trust_states(configs[home]) or {}
        for folder, config in configs.items():
            states = _trust_states(config) if folder in homes else states_of_all_homes
            _add_json_file(found, folder / "hooks.json", states)
            for hook in hooks.defined(folder / "config.toml", config or {}):
                found.hooks.append(hook.definition(states, cannot_wrap="defined in config.toml"))
            # Plugins are unpacked as cache/<marketplace>/<plugin>/<version>.
            plugins = [
                *folder.glob("plugins/cache/*/*/*/hooks/hooks.json"),
                *folder.glob("plugins/cache/*/*/*/hooks.json"),
            ]
            for path in sorted(plugins):
                _add_json_file(found, path, None, cannot_wrap="part of a plugin")
        return found

    def files(self, folders: Sequence[Path]) -> list[Path]:
        return [folder / name for folder in self._config_folders(folders) for name in ("hooks.json", "config.toml")]

    def editable_files(self, folder: Path | None) -> list[Path]:
        if folder:
            return [self._project_folder(folder) / "hooks.json"]
        return [home / "hooks.json" for home in self._settings.codex_homes]

    def parse(self, path: Path, source: str) -> list[HookDefinition]:
        return [hook.definition(None) for hook in hooks.parse_json(path, source)]

    def _config_folders(self, working_folders: Sequence[Path]) -> list[Path]:
        projects = [self._project_folder(folder) for folder in working_folders]
        projects = [folder for folder in projects if folder != Path.home() / ".codex"]
        return list(dict.fromkeys([*self._settings.codex_homes, *projects]))

    def _project_folder(self, start: Path) -> Path:
        """The `.codex` folder of the project that a folder is in."""
        homes = (*self._settings.all_homes, Path.home() / ".codex")
        for folder in (start, *start.parents):
            candidate = folder / ".codex"
            if (candidate.is_dir() and candidate not in homes) or (folder / ".git").exists():
                return candidate
        return start / ".codex"


def _read_config(folder: Path, found: HookDefinitions) -> Json | None:
    """None if the file cannot be read."""
    path = folder / "config.toml"
    try:
        return parse_toml(path, read_text(path)) if path.exists() else {}
    except UserError as error:
        found.errors.append(str(error))
        return None


def _trust_states(config: Json | None) -> Json | None:
    return None if config is None else mapping(mapping(config.get("hooks")).get("state"))


def _add_json_file(found: HookDefinitions, path: Path, states: Json | None, cannot_wrap: str | None = None) -> None:
    if not path.exists():
        return
    try:
        source = read_text(path, keep_byte_order_mark=True)
        defined = hooks.parse_json(path, source.removeprefix("\ufeff"))
    except UserError as error:
        found.errors.append(str(error))
        return
    if mistake := hooks.fatal_mistake(source, defined):
        found.errors.append(f"{path}: {mistake}")
    found.hooks += [hook.definition(states, cannot_wrap) for hook in defined]
