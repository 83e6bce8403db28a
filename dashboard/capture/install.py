"""Wraps and unwraps the commands in a file of hooks, and changes no other byte of it."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from dashboard.capture import command
from dashboard.errors import UserError
from dashboard.harnesses.base import Harness, HookConfig
from dashboard.model.config import HookDefinition
from dashboard.settings import Settings, read_text
from dashboard.sources import han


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


def plan_all(harness: Harness, folder: Path | None, settings: Settings, *, wrapped: bool) -> CapturePlan:
    config = harness.hook_config(settings)
    paths = config.editable_files(folder)
    files = [plan(config, path, settings, wrapped=wrapped) for path in paths if path.exists()]
    return CapturePlan(paths, files, config.change_warning)


def plan(config: HookConfig, path: Path, settings: Settings, *, wrapped: bool) -> FilePlan:
    """What it would take to have a file's hooks wrapped, or not wrapped."""
    planned = FilePlan(path, read_text(path), [], [])
    for hook in config.parse(path, planned.source):
        original = command.unwrap(hook.command) or hook.command
        if reason := command.why_left_alone(original):
            planned.left_alone.append(LeftAlone(hook, reason))
            continue
        wanted = command.wrap(hook, original, settings.capture_dir) if wrapped else original
        if wanted != hook.command:
            planned.changes.append(Change(hook, original, wanted))
    return planned


def apply(planned: FilePlan, settings: Settings) -> Path:
    """Write the change, and return where the backup is."""
    edited = planned.source
    replacements = {change.hook.span: change.replacement for change in planned.changes if change.hook.span}
    # The last one goes first, so that the others stay where they were.
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        edited = edited[:start] + json.dumps(replacement, ensure_ascii=False) + edited[end:]
    target = planned.path.resolve()
    if read_text(target) != planned.source:
        raise UserError(f"{planned.path} changed while you were deciding. Nothing was written; run this again.")
    try:
        backup = _back_up(target, settings.data_dir / "backups")
        _replace(target, edited.encode(errors="backslashreplace"))
    except OSError as error:
        path = error.filename or target
        raise UserError(f"Cannot write {path}: {error.strerror}. {planned.path} is unchanged.") from error
    return backup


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


def old_records(settings: Settings, before: float) -> list[Path]:
    """The files of the sessions in which no hook has run since a time."""
    return [path for path in sorted(settings.capture_dir.glob(f"*{han.SUFFIX}")) if path.stat().st_mtime < before]
