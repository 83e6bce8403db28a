"""Where a Codex home's enabled plugins define their hooks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses.codex import hook_mistakes
from dashboard.sources import discovery
from dashboard.sources.values import Json, mapping, parse

_MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json")
_DEFAULT_HOOKS = "hooks/hooks.json"


class PluginHooks(NamedTuple):
    path: Path
    #: What the keys of its hooks in `hooks.state` start with.
    key: str
    #: The hooks themselves, if they are written in the manifest.
    inline: Json | None = None


def manifests(home: Path, config: Json) -> dict[str, Path]:
    """The manifest of each plugin that Codex loads, by an id such as `name@marketplace`."""
    if mapping(config.get("features")).get("plugins") is False:
        return {}
    found = {}
    for plugin_id, options in mapping(config.get("plugins")).items():
        name, _, marketplace = plugin_id.rpartition("@")
        if mapping(options).get("enabled") is False or "\0" in plugin_id:
            continue
        installed = discovery.entries(f"{home}/plugins/cache/{marketplace}/{name}")
        if versions := [entry for entry in installed if entry.is_dir()]:
            root = Path(max(versions, key=lambda entry: _precedence(entry.name)).path)
            if paths := [root / manifest for manifest in _MANIFESTS if discovery.signature(str(root / manifest))]:
                found[plugin_id] = paths[0]
    return found


def _precedence(version: str) -> tuple[bool, list[int], str]:
    """Codex uses a `local` copy if there is one, and otherwise the highest version."""
    release = re.match(r"\d{1,20}\.\d{1,20}\.\d{1,20}", version)
    return version == "local", [int(number) for number in release[0].split(".")] if release else [], version


def hooks_of(plugin_id: str, manifest: Path, source: str) -> Iterator[PluginHooks]:
    """A manifest may give paths or hooks. If it gives none that Codex can use, the default file counts."""
    root = manifest.parents[1]
    given = mapping(parse(source)).get("hooks")
    entries = given if isinstance(given, list) else [given]
    paths = [Path(entry) for entry in entries if isinstance(entry, str) and entry.startswith("./")]
    paths = [path for path in paths if ".." not in path.parts and "\0" not in str(path)]
    inline = [entry for entry in entries if isinstance(entry, dict)]
    if inline and not any(map(hook_mistakes.in_document, inline)):
        for number, document in enumerate(inline):
            yield PluginHooks(manifest, f"{plugin_id}:plugin.json#hooks[{number}]", document)
        return
    if not paths and discovery.signature(str(root / _DEFAULT_HOOKS)):
        paths = [Path(_DEFAULT_HOOKS)]
    for path in paths:
        yield PluginHooks(root / path, f"{plugin_id}:{path}")


def variables(home: Path, plugin_id: str, manifest: Path) -> dict[str, str]:
    """Codex also sets Claude Code's names, for the plugins that were written for that."""
    name, _, marketplace = plugin_id.rpartition("@")
    own = {"PLUGIN_ROOT": str(manifest.parents[1]), "PLUGIN_DATA": f"{home}/plugins/data/{name}-{marketplace}"}
    return own | {f"CLAUDE_{variable}": value for variable, value in own.items()}
