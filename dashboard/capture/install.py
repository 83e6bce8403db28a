"""Wraps and unwraps the commands in a file of hooks, and changes no other byte of it."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from dashboard.capture import bytecode, command, editing, saving, supervisor
from dashboard.errors import UserError
from dashboard.harnesses.base import Harness
from dashboard.model.config import FileEdit, HookDefinition
from dashboard.settings import Settings, config_path
from dashboard.sources import config_files, han

_BYTE_ORDER_MARK = "\ufeff"


class Change(NamedTuple):
    hook: HookDefinition
    original: str
    replacement: str


class LeftAlone(NamedTuple):
    hook: HookDefinition
    reason: str


class FilePlan(NamedTuple):
    path: Path
    #: The text of the file when the plan was made.
    source: str
    changes: list[Change]
    #: The hooks that cannot be wrapped, or that cannot be restored.
    left_alone: list[LeftAlone]


class CapturePlan(NamedTuple):
    #: Where the files were looked for, and a plan for each that exists.
    paths: list[Path]
    files: list[FilePlan]
    #: What the user must know before they agree.
    warning: str

    @property
    def change_count(self) -> int:
        return sum(len(file.changes) for file in self.files)

    @property
    def left_alone_count(self) -> int:
        return sum(len(file.left_alone) for file in self.files)


def plan(harness: Harness, folder: Path | None, settings: Settings, *, wrapped: bool) -> CapturePlan:
    """What it would take to have the hooks of a project, or with no folder the user's own, wrapped or not wrapped."""
    if wrapped and sys.platform == "win32":
        raise UserError("Capture needs a POSIX shell, so on Windows it would break every hook. Nothing was changed.")
    config = harness.hook_config(settings)
    paths = config.editable_files(folder)
    files: dict[str, FilePlan] = {}
    for path in paths:
        # Several homes may link to one file, which must be changed only once.
        target = os.path.realpath(path)
        if target in files or (source := config_files.read(path, keep_byte_order_mark=True)) is None:
            continue
        files[target] = planned = FilePlan(path, source, [], [])
        for hook in config.parse(path, source.removeprefix(_BYTE_ORDER_MARK)):
            if wrapped:
                _plan_wrapping(planned, hook, harness.name, settings)
            else:
                _plan_restoring(planned, hook)
    return CapturePlan(paths, list(files.values()), config.change_warning)


def _plan_wrapping(planned: FilePlan, hook: HookDefinition, harness: str, settings: Settings) -> None:
    original = command.unwrap(hook.command) or hook.command
    if reason := hook.cannot_wrap or command.why_left_alone(original):
        planned.left_alone.append(LeftAlone(hook, reason))
    elif (wanted := command.wrap(harness, hook, original, settings.capture_dir)) != hook.command:
        planned.changes.append(Change(hook, original, wanted))


def _plan_restoring(planned: FilePlan, hook: HookDefinition) -> None:
    if original := command.unwrap(hook.command):
        planned.changes.append(Change(hook, original, original))
    elif command.has_wrapper(hook.command or hook.description):
        planned.left_alone.append(LeftAlone(hook, command.EDITED_BY_HAND))


def apply(planned: CapturePlan, settings: Settings) -> list[Path]:
    """Write the changes, and return where the backups are."""
    return editing.apply(
        [FileEdit(file.path, file.source, _edited(file)) for file in planned.files if file.changes], settings
    )


def _edited(planned: FilePlan) -> str:
    edited = planned.source.removeprefix(_BYTE_ORDER_MARK)
    replacements = {change.hook.span: change.replacement for change in planned.changes if change.hook.span}
    # The last one goes first, so that the others stay where they were.
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        edited = edited[:start] + json.dumps(replacement, ensure_ascii=_escapes(edited[start:end])) + edited[end:]
    return _BYTE_ORDER_MARK + edited if planned.source.startswith(_BYTE_ORDER_MARK) else edited


def _escapes(written: str) -> bool:
    """Whether a string in the file has its other letters as escapes, as some programs write them."""
    return written.isascii() and not json.loads(written).isascii()


def prepare_wrapper(settings: Settings) -> None:
    """Tell it where the settings are, as a harness may not have our flags or environment, and cache its code."""
    pointer = settings.capture_dir / supervisor.SETTINGS_POINTER
    try:
        # The earlier files stay, or a later `capture on` would undo what one of them turned off.
        paths = [*supervisor.settings_paths(str(settings.capture_dir)), os.path.abspath(settings.file or config_path())]
        saving.write_private(pointer, b"\0".join(map(os.fsencode, dict.fromkeys(paths))))
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or pointer}: {error.strerror}. No hook was changed.") from error
    bytecode.cache(supervisor.__file__)


def old_records(settings: Settings, before: float) -> list[Path]:
    """The files of the sessions in which no hook has run since a time."""
    paths = [*settings.capture_dir.glob(f"*{han.SUFFIX}"), *settings.daemon_hooks_dir.glob("*.jsonl")]
    paths += settings.connect_dir.glob("status/*.jsonl")
    return [path for path in sorted(paths) if path.stat().st_mtime < before]
