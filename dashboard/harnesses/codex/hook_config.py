"""Where Codex's hooks are defined: in its homes, in projects and in plugins."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from dashboard.errors import UserError
from dashboard.harnesses.codex import hook_mistakes, hooks, plugins, projects
from dashboard.model.config import NOT_LOADED, HookDefinition, HookDefinitions, NeverRuns, SessionHooks
from dashboard.model.session import Session
from dashboard.settings import Settings
from dashboard.sources import config_files, located_json
from dashboard.sources.values import Json, mapping

_TURNED_OFF = NeverRuns("hooks are turned off under [features] in config.toml")
_IN_WORKTREE = "a git worktree uses the hooks of its main checkout"
_FOLDER_TRUST: dict[str, Literal["trusted", "untrusted"]] = {"trusted": "trusted", "untrusted": "untrusted"}


class CodexHookConfig:
    trust_advice = "Start Codex, and trust it in /hooks."
    change_warning = (
        "Codex silently skips a changed hook until you trust it again, and that includes hooks that guard commands.\n"
        "After this change, start Codex and trust them in /hooks."
    )

    def __init__(self, settings: Settings) -> None:
        self._homes = settings.codex_homes

    def is_installed(self) -> bool:
        return any(home.is_dir() for home in self._homes)

    def load(self, folder: Path | None) -> HookDefinitions:
        return _Files().load(self._homes, [folder] if folder else [])

    def variables(self, folder: Path | None) -> dict[str, str]:
        return {}

    def capture_setting(self, folders: Sequence[Path]) -> None:
        """Codex has no such setting."""

    def of_session(self, session: Session, folder: Path, event: str) -> SessionHooks:
        # A session that is known only from its hooks may be of any home.
        homes = [home for home in self._homes if not session.transcript or str(home) == session.transcript.home]
        if not homes:
            raise UserError("That session's Codex runs on another machine, and so do its hooks.")
        files = _Files()
        levels = (projects.trust_level(folder, folder, files.config(home) or {}) for home in homes)
        return SessionHooks(
            definitions=files.load(homes, [folder]),
            shell=_account_shell(),
            variables={"CODEX_HOME": str(homes[0])} if homes[0] != Path.home() / ".codex" else {},
            folder_trust=_FOLDER_TRUST.get(next(filter(None, levels), ""), "undecided"),
            waits_for_outputs=True,
        )

    def files(self, folders: Sequence[Path]) -> list[Path]:
        files = _Files()
        for home in self._homes:
            list(files.definitions(home, folders))
        # A project that has no `.codex` yet may get one while its session runs.
        return list(dict.fromkeys([*files.looked_at, *(folder / ".codex/hooks.json" for folder in folders)]))

    def editable_files(self, folder: Path | None) -> list[Path]:
        if folder is None:
            return [home / "hooks.json" for home in self._homes]
        home = self._homes[0] if self._homes else Path.home() / ".codex"
        config = _Files().config(home) or {}
        root = projects.root_of(folder, config)
        # Outside a repository nothing marks the project's root, so the nearest `.codex` is taken for it.
        starts = [folder] if os.path.exists(root / ".git") else [folder, *folder.parents]
        layers = next(filter(None, (projects.layers(start, home, config) for start in starts)), [])
        # A worktree's own file is not used, but it may have been wrapped, and then it must be restored.
        found = [each for layer in layers for each in (layer.hooks_folder, layer.folder) if each not in self._homes]
        return [each / "hooks.json" for each in dict.fromkeys(found or [root / ".codex"])]

    def parse(self, path: Path, source: str) -> list[HookDefinition]:
        is_unused = path.parent not in self._homes and projects.in_main_checkout(path.parent) != path.parent
        return [hook.definition(None, _IN_WORKTREE if is_unused else None) for hook in hooks.parse_json(path, source)]


def _account_shell() -> str:
    """Codex takes the shell from the user's account and not from $SHELL, and only if it is one that it knows."""
    import pwd  # Windows has no such module.

    try:
        own = pwd.getpwuid(os.getuid()).pw_shell
    except KeyError:  # A container's user may have no account.
        own = ""
    usual = "zsh" if sys.platform == "darwin" else "bash"
    return own if os.path.basename(own) in ("bash", "zsh", "sh") else shutil.which(usual) or "/bin/sh"


def _prospects(definition: HookDefinition) -> tuple[bool, bool]:
    return definition.never_runs is None, definition.trust == "trusted"


class _Source(NamedTuple):
    """The hooks of one file."""

    hooks: list[hooks.Hook]
    cannot_wrap: str | None = None
    never_runs: NeverRuns | None = None
    plugin_variables: dict[str, str] | None = None


class _Files:
    """Reads each file once, and notes what is wrong with it."""

    def __init__(self) -> None:
        #: These two are sets that keep their order.
        self.errors: dict[str, None] = {}
        self.looked_at: dict[Path, None] = {}
        self._configs: dict[Path, Json | None] = {}
        self._json_sources: dict[tuple[Path, str], _Source] = {}

    def load(self, homes: Sequence[Path], folders: Sequence[Path]) -> HookDefinitions:
        best: dict[tuple[Path, str, str, int, int], HookDefinition] = {}
        for home in homes:
            for hook, definition in self.definitions(home, folders):
                # We cannot tell which home and folder a session will have, so a hook counts where it does best.
                place = hook.file, hook.plugin_key, hook.event, hook.group, hook.position
                best[place] = max(best.get(place, definition), definition, key=_prospects)
        return HookDefinitions(list(best.values()), list(self.errors))

    def definitions(self, home: Path, folders: Sequence[Path]) -> Iterator[tuple[hooks.Hook, HookDefinition]]:
        config = self.config(home)
        states = None if config is None else mapping(mapping(config.get("hooks")).get("state"))
        own = [*self._of_folder(home), *self._of_plugins(home, config or {})]
        projects_layers = [tuple(projects.layers(folder, home, config or {})) for folder in folders]
        for layers in dict.fromkeys(projects_layers or [()]):
            configs = [config, *(self.config(layer.folder) for layer in layers if layer.is_trusted)]
            turned_off = None if _hooks_are_on(configs) else _TURNED_OFF
            of_project = [source for layer in layers for source in self._of_layer(layer, config is not None)]
            for position, source in enumerate(own + of_project):
                for hook in source.hooks:
                    definition = hook.definition(states, source.cannot_wrap, turned_off or source.never_runs)
                    if source.plugin_variables:
                        definition.origin, definition.plugin_variables = "plugin", source.plugin_variables
                    elif position >= len(own):
                        definition.origin = "project"
                    yield hook, definition

    def config(self, folder: Path) -> Json | None:
        """None if the file cannot be read."""
        if folder not in self._configs:
            self.looked_at[folder / "config.toml"] = None
            try:
                self._configs[folder] = projects.read_config(folder)
            except UserError as error:
                self._configs[folder] = None
                self.errors[str(error)] = None
        return self._configs[folder]

    def _of_layer(self, layer: projects.Layer, trust_is_known: bool) -> list[_Source]:
        sources = self._of_folder(layer.hooks_folder)
        if layer.hooks_folder != layer.folder and not any(source.hooks for source in sources):
            unused = self._of_json(layer.folder / "hooks.json").hooks
            return [_Source(unused, _IN_WORKTREE, NeverRuns(_IN_WORKTREE, needs_warning=True, is_local=True))]
        if layer.is_trusted or not trust_is_known:
            return sources
        why = NeverRuns(
            f"the project {layer.folder.parent} is not trusted", needs_warning=not layer.trust_level, is_local=True
        )
        return [source._replace(never_runs=why) for source in sources]

    def _of_folder(self, folder: Path) -> list[_Source]:
        path, config = folder / "config.toml", self.config(folder) or {}
        never_runs = self._dropped(path, hook_mistakes.in_events(config.get("hooks", {})))
        in_config = _Source(list(hooks.defined(path, config)), "defined in config.toml", never_runs)
        return [self._of_json(folder / "hooks.json"), in_config]

    def _of_plugins(self, home: Path, config: Json) -> Iterator[_Source]:
        for plugin_id, manifest in plugins.manifests(home, config).items():
            for found in plugins.hooks_of(plugin_id, manifest, self._read(manifest) or ""):
                if found.inline is None:
                    source = self._of_json(found.path, found.key)
                else:
                    source = _Source(list(hooks.defined(found.path, found.inline, found.key)))
                variables = plugins.variables(home, plugin_id, manifest)
                yield source._replace(cannot_wrap="part of a plugin", plugin_variables=variables)

    def _of_json(self, path: Path, plugin_key: str = "") -> _Source:
        if (path, plugin_key) not in self._json_sources:
            self._json_sources[path, plugin_key] = self._parse_json(path, plugin_key)
        return self._json_sources[path, plugin_key]

    def _parse_json(self, path: Path, plugin_key: str) -> _Source:
        source = self._read(path)
        if source is None:
            if plugin_key and not os.path.exists(path):
                self._dropped(path, "the plugin's manifest names this file, but it is missing")
            return _Source([])
        try:
            document = hooks.parse_document(path, source.removeprefix("\ufeff"))
        except UserError as error:
            self.errors[str(error)] = None
            return _Source(list(hooks.defined(path, located_json.salvage(source), plugin_key)), never_runs=NOT_LOADED)
        never_runs = self._dropped(path, hook_mistakes.in_file(source, document))
        return _Source(list(hooks.defined(path, document, plugin_key)), never_runs=never_runs)

    def _read(self, path: Path) -> str | None:
        self.looked_at[path] = None
        try:
            return config_files.read(path, keep_byte_order_mark=True)
        except UserError as error:
            self.errors[str(error)] = None
            return None

    def _dropped(self, path: Path, mistake: str | None) -> NeverRuns | None:
        if not mistake:
            return None
        self.errors[f"{path}: {mistake}"] = None
        return NOT_LOADED


def _hooks_are_on(configs: list[Json | None]) -> bool:
    """A later config overrides an earlier one. `codex_hooks` is the feature's older name."""
    features: Json = {}
    for config in filter(None, configs):
        features |= mapping(config.get("features"))
    return features.get("hooks", features.get("codex_hooks")) is not False
