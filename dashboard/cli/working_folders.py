"""The project that a command was started in."""

from __future__ import annotations

from pathlib import Path


def working_folders() -> list[Path]:
    """The current folder. There is none if it has been deleted, as a removed worktree has."""
    try:
        return [Path.cwd()]
    except FileNotFoundError:
        return []
