"""Which `.codex` folders Codex reads for a session, and whether it trusts them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from dashboard.errors import UserError
from dashboard.settings import parse_toml
from dashboard.sources import config_files
from dashboard.sources.values import Json, mapping, string, strings


class Layer(NamedTuple):
    """A project's `.codex` folder."""

    folder: Path
    #: In a linked git worktree, the hooks come from the same place in the main checkout. The rules do not.
    hooks_folder: Path
    #: `trusted`, `untrusted`, or empty if the user has not said. Codex reads only a trusted layer.
    trust_level: str

    @property
    def is_trusted(self) -> bool:
        return self.trust_level == "trusted"


def read_config(folder: Path) -> Json:
    """The `config.toml` of a home or a layer."""
    path = folder / "config.toml"
    source = config_files.read(path)
    return {} if source is None else parse_toml(path, source)


def layers(working_folder: Path, home: Path, config: Json) -> list[Layer]:
    """Every `.codex` from the project's root down to a working folder. `config` is the home's."""
    root = root_of(working_folder, config)
    folders = [folder for folder in (working_folder, *working_folder.parents) if folder.is_relative_to(root)]
    homes = {os.path.realpath(folder) for folder in (home, Path.home() / ".codex")}
    found = []
    for folder in reversed(folders):
        if os.path.isdir(folder / ".codex") and os.path.realpath(folder / ".codex") not in homes:
            level = trust_level(folder, working_folder, config)
            found.append(Layer(folder / ".codex", in_main_checkout(folder) / ".codex", level))
    return found


def trust_level(folder: Path, working_folder: Path, config: Json) -> str:
    """That of a working folder, or of a folder between it and its project's root."""
    root = root_of(working_folder, config)
    repository = in_main_checkout(_nearest_with(working_folder, [".git"]) or root)
    return _first_trust_level([folder, root, repository], config)


def root_of(working_folder: Path, config: Json) -> Path:
    return _nearest_with(working_folder, strings(config.get("project_root_markers", [".git"]))) or working_folder


def in_main_checkout(folder: Path) -> Path:
    """The folder itself, unless it is in a linked git worktree."""
    checkout = _nearest_with(folder, [".git"])
    if checkout is None:
        return folder
    try:
        link = config_files.read(checkout / ".git") or ""
    except UserError:
        return folder  # In a main checkout, `.git` is a folder.
    git_folder = Path(os.path.normpath(checkout / link.removeprefix("gitdir:").strip()))
    if not git_folder.match(".git/worktrees/*"):
        return folder
    return git_folder.parents[2] / folder.relative_to(checkout)


def _nearest_with(start: Path, markers: list[str]) -> Path | None:
    for folder in (start, *start.parents):
        for marker in markers:
            path = f"{folder}/{marker}"
            if marker == ".git" and os.path.isdir(path):
                path += "/HEAD"
            if os.path.exists(path):
                return folder
    return None


def _first_trust_level(folders: list[Path], config: Json) -> str:
    """The first of these folders that the config names decides."""
    projects = mapping(config.get("projects"))
    for folder in folders:
        for key in (os.path.realpath(folder), str(folder)):
            if level := string(mapping(projects.get(key)).get("trust_level")):
                return level
    return ""
