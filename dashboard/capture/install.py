"""Wraps and unwraps the commands in a file of hooks, and changes no other byte of it."""

from __future__ import annotations

import json
import os
import py_compile
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dashboard.capture import command, supervisor
from dashboard.errors import UserError
from dashboard.harnesses.base import Harness
from dashboard.model.config import HookDefinition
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
    files = [file for file in planned.files if file.changes]
    for file in files:
        if config_files.read(file.path, keep_byte_order_mark=True) != file.source:
            raise UserError(f"{file.path} changed while you were deciding. Nothing was written; run this again.")
    backups: dict[Path, Path] = {}
    for file in files:
        target = file.path.resolve()
        try:
            backup = _back_up(target, settings.data_dir / "backups")
            _replace(target, _edited(file).encode(errors="backslashreplace"))
        except OSError as error:
            failure = f"Cannot write {error.filename or target}: {error.strerror}. {file.path} is unchanged."
            done = [f"{path} was changed, and its backup is {kept}." for path, kept in backups.items()]
            raise UserError(" ".join([failure, *done])) from error
        backups[file.path] = backup
    return list(backups.values())


def _edited(planned: FilePlan) -> str:
    edited = planned.source.removeprefix(_BYTE_ORDER_MARK)
    replacements = {change.hook.span: change.replacement for change in planned.changes if change.hook.span}
    # The last one goes first, so that the others stay where they were.
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        edited = edited[:start] + json.dumps(replacement, ensure_ascii=False) + edited[end:]
    return _BYTE_ORDER_MARK + edited if planned.source.startswith(_BYTE_ORDER_MARK) else edited


def _back_up(target: Path, folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".json", time.strftime("hooks-%Y%m%d-%H%M%S-"), folder)
    with os.fdopen(descriptor, "wb") as backup:
        backup.write(target.read_bytes())
    return Path(name)


def _replace(target: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        shutil.copymode(target, name)
        os.replace(name, target)
    finally:
        Path(name).unlink(missing_ok=True)


def prepare_wrapper(settings: Settings) -> None:
    """Tell it where the settings are, as a harness may not have our flags or environment, and cache its code."""
    pointer = settings.capture_dir / supervisor.SETTINGS_POINTER
    try:
        pointer.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        pointer.touch(0o600)
        pointer.write_bytes(os.fsencode(os.path.abspath(settings.file or config_path())))
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or pointer}: {error.strerror}. No hook was changed.") from error
    with suppress(OSError):  # The installation may be read-only. The wrapper is then only slower.
        py_compile.compile(supervisor.__file__, optimize=0)


def old_records(settings: Settings, before: float) -> list[Path]:
    """The files of the sessions in which no hook has run since a time."""
    paths = [*settings.capture_dir.glob(f"*{han.SUFFIX}"), *settings.daemon_hooks_dir.glob("*.jsonl")]
    return [path for path in sorted(paths) if path.stat().st_mtime < before]
