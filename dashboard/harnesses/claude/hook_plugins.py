"""Where a Claude Code home's enabled plugins define their hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from dashboard.sources.values import Json, mapping, sequence, string

#: Gives a file's document, which is empty if there is none.
Read = Callable[[Path], Json]


def folders(home: Path, enabled: Json, read: Read) -> dict[Path, str]:
    """The name of each enabled plugin, by the folder that it runs from."""
    found = {}
    installed = mapping(read(home / "plugins/installed_plugins.json").get("plugins")) if enabled else {}
    for name, copies in installed.items():
        # Old versions list one copy of a plugin, and new ones a copy for each scope.
        for copy in map(mapping, sequence(copies) or [copies]):
            if enabled.get(name) and isinstance(folder := copy.get("installPath"), str):
                found[_in_local_marketplace(home, name, read) or Path(folder)] = name
    return found


def _in_local_marketplace(home: Path, plugin: str, read: Read) -> Path | None:
    """Such a plugin runs from the marketplace's own folder, and not from its installed copy."""
    name, _, marketplace = plugin.rpartition("@")
    source = mapping(mapping(read(home / "plugins/known_marketplaces.json").get(marketplace)).get("source"))
    if source.get("source") != "directory" or not (top := string(source.get("path"))):
        return None
    for entry in map(mapping, sequence(read(Path(top, ".claude-plugin/marketplace.json")).get("plugins"))):
        if entry.get("name") == name and isinstance(entry.get("source"), str):
            return Path(top, entry["source"])
    return None


def documents(folder: Path, read: Read) -> Iterator[tuple[Path, Json]]:
    """A plugin's manifest may hold hooks itself, or name more files that do."""
    manifest = folder / ".claude-plugin/plugin.json"
    declared = read(manifest).get("hooks")
    paths = [folder / "hooks/hooks.json"]
    for entry in sequence(declared) or [declared]:
        if isinstance(entry, str):
            paths.append(folder / entry)
        else:
            yield manifest, {"hooks": entry}
    for path in dict.fromkeys(paths):
        yield path, read(path)
