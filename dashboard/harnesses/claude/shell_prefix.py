"""Turns capture on and off for all of Claude Code's hooks, by one variable in the user's settings."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from dashboard.errors import UserError
from dashboard.harnesses.claude import prefix_script
from dashboard.harnesses.claude.prefix_script import VARIABLE, Script
from dashboard.model.config import CaptureEdit
from dashboard.sources import json_edit
from dashboard.sources.values import mapping, string

_PLACE = ("env", VARIABLE)
_WRAP_INSTEAD = "To wrap the commands in one file instead, name it with --file."


class ShellPrefix:
    """`problem_in` takes a home and its script, and says why commands could not run it."""

    def __init__(self, homes: Sequence[Path], problem_in: Callable[[Path, Path], str | None]) -> None:
        self.files = [home / "settings.json" for home in homes]
        self._problem_in = problem_in

    def edit(
        self, path: Path, source: str, project: Path | None, wrapper: Path, records: Path, *, is_on: bool
    ) -> CaptureEdit:
        prefix = string(mapping(json_edit.document(path, source).get("env")).get(VARIABLE))
        is_set = prefix_script.is_ours(prefix)
        script = (prefix_script.load(prefix) if is_set else None) or _new_script(path.parent, prefix)
        folders = script.folders if is_set else ()
        if is_on:
            if " -" in str(script.path):
                raise UserError(f'Claude Code cannot run {script.path}, as its path has " -" in it. {_WRAP_INSTEAD}')
            if problem := self._problem_in(path.parent, script.path):
                raise UserError(f"{problem} {_WRAP_INSTEAD}")
            folders = ("/",) if project is None or "/" in folders else tuple(dict.fromkeys([*folders, str(project)]))
            source = json_edit.put(path, source, _PLACE, str(script.path))
        elif not is_set:
            return CaptureEdit(source)
        else:
            folders = tuple(folder for folder in folders if project and folder != str(project))
            if not folders and script.was_in_settings:
                source = json_edit.put(path, source, _PLACE, script.own_prefix)
            elif not folders:
                source = json_edit.remove(path, source, _PLACE)
        # An agent that is running keeps the variable, so the script stays even when it has nothing to record.
        return CaptureEdit(source, script.path, script._replace(folders=folders).source(wrapper, records))


def _new_script(home: Path, in_settings: str) -> Script:
    """The settings override the environment, so a prefix from there would be lost if the script did not run it."""
    own = [each for each in (in_settings, os.environ.get(VARIABLE, "")) if each and not prefix_script.is_ours(each)]
    return Script(home.absolute() / prefix_script.NAME, own[0] if own else "", bool(own) and own[0] == in_settings)
