"""Which git repository a folder belongs to. It reads git's own files, and starts no process."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

#: What a linked worktree's `.git` file points at.
_LINK = re.compile(r"(?P<common>.+)/worktrees/[^/]+")
#: Inside the repository or beside it, as in `shop/.worktrees/fix` and `shop.worktrees/fix`.
_USUAL_PLACE = re.compile(r"(.+?)(?:[/\\]\.claude[/\\]|[/\\]\.|(?<=\w)[.-])worktrees[/\\]([^/\\]+)")
#: Codex keeps its worktrees in its home, each in a folder of the repository's name.
_OF_CODEX = re.compile(r"[/\\]\.codex[/\\]worktrees[/\\]([^/\\]+)")
_ANY_HOME = re.compile(r"/root|(?:/|[A-Za-z]:\\)(?:home|Users)[/\\][^/\\]+")
_LONGEST_LINK = 4096


class Checkout(NamedTuple):
    #: The path of the main checkout, if it is known.
    repository: str | None = None
    #: The name of a linked worktree.
    worktree: str | None = None


def on_disk(folder: str) -> Checkout | None:
    """A home that is kept in git is no project, so it does not claim the folders in it."""
    home, above = os.path.expanduser("~"), os.path.normpath(folder)
    while os.path.isabs(above) and above != home and above != os.path.dirname(above):
        if os.path.isfile(f"{above}/.git"):
            return _linked(above)
        if os.path.isfile(f"{above}/.git/HEAD"):
            return Checkout(above)
        above = os.path.dirname(above)
    return None


def _linked(top: str) -> Checkout | None:
    try:
        with open(f"{top}/.git", encoding="utf-8", errors="replace") as file:
            target = file.readline(_LONGEST_LINK).removeprefix("gitdir:").strip()
    except OSError:
        return None
    link = _LINK.fullmatch(os.path.normpath(os.path.join(top, target)))
    if link is None:
        return Checkout(top)  # A submodule is a repository of its own.
    common = link["common"]
    is_in_checkout = os.path.basename(common) in (".git", ".bare")
    repository = os.path.dirname(common) if is_in_checkout else common
    return Checkout(repository, by_its_path(top).worktree or os.path.basename(top))


def by_its_path(folder: str) -> Checkout:
    """What the usual places for worktrees tell about a folder that is gone."""
    if of_codex := _OF_CODEX.search(folder):
        return Checkout(None, of_codex[1])
    usual = _USUAL_PLACE.match(folder)
    if usual is None or _ANY_HOME.fullmatch(usual[1]) or usual[1] == os.path.expanduser("~"):
        return Checkout()
    return Checkout(usual[1], usual[2])


def named_in(folder: str, remote_url: str) -> str | None:
    """The folder, or the nearest above it, that has the name of a remote. A clone has that name by default."""
    name = re.split(r"[/:]", remote_url.rstrip("/"))[-1].removesuffix(".git")
    above, found, _ = f"{folder}/".rpartition(f"/{name}/")
    return f"{above}/{name}" if name and found else None
