"""Wraps and unwraps the commands of a `hooks.json`, changing no other byte of it."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dashboard.capture import command
from dashboard.errors import UserError
from dashboard.harnesses.codex import hooks
from dashboard.harnesses.codex.hooks import Hook, Located
from dashboard.settings import Settings, read_text
from dashboard.sources.discovery import HOOK_SUFFIX


class Change(NamedTuple):
    hook: Hook
    original: str
    replacement: str


class Plan(NamedTuple):
    path: Path
    source: str
    changes: list[Change]
    #: Hooks that stay as they are, each with the reason.
    skipped: list[tuple[Hook, str]]


def plan(path: Path, settings: Settings, *, wrapped: bool) -> Plan:
    source = read_text(path)
    result = Plan(path, source, [], [])
    for hook in hooks.parse_json(path, source):
        original = command.unwrap(hook.command) or hook.command
        if reason := command.left_alone(original):
            result.skipped.append((hook, reason))
        elif (wanted := command.wrap(hook, original, settings.capture_dir) if wrapped else original) != hook.command:
            result.changes.append(Change(hook, original, wanted))
    return result


def apply(planned: Plan, settings: Settings) -> Path:
    """Write the change, and return where the backup is."""
    edited = planned.source
    places = [(c.hook.command, c.replacement) for c in planned.changes if isinstance(c.hook.command, Located)]
    for place, replacement in sorted(places, key=lambda pair: -pair[0].start):
        edited = edited[: place.start] + json.dumps(replacement, ensure_ascii=False) + edited[place.end :]
    target = planned.path.resolve()
    if read_text(target) != planned.source:
        raise UserError(f"{planned.path} changed while you were deciding. Nothing was written; run this again.")
    try:
        backup = _back_up(target, settings.data_dir / "backups")
        _replace(target, edited.encode(errors="backslashreplace"))
    except OSError as error:
        raise UserError(
            f"Cannot write {error.filename or target}: {error.strerror}. {planned.path} is unchanged."
        ) from error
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


def old_records(settings: Settings, before: float) -> Iterator[Path]:
    """The files of sessions in which no hook has run since a time."""
    return (path for path in sorted(settings.capture_dir.glob(f"*{HOOK_SUFFIX}")) if path.stat().st_mtime < before)
