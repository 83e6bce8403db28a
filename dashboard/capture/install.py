"""Turns capture on and off: by one setting where a harness has one, and otherwise by wrapping each command."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from dashboard.capture import bytecode, command, editing, saving, supervisor, tracking
from dashboard.errors import UserError
from dashboard.harnesses.base import HarnessWithHooks, HookConfig
from dashboard.model.config import CaptureEdit, FileEdit, HookDefinition
from dashboard.settings import Settings, config_path
from dashboard.sources import config_files, han

_BYTE_ORDER_MARK = "\ufeff"
ABOUT_SCRIPT = {
    True: "will record each hook's run, and pass every other command straight on. It needs nothing of codexdash.",
    False: "stays, because an agent that is running still needs it.",
}
_TRACKED = (
    "git tracks {path}, so this machine's paths were not written into it."
    " To wrap its commands all the same, run `codexdash capture on --file {path}`."
)


class Change(NamedTuple):
    hook: HookDefinition
    original: str
    replacement: str


class LeftAlone(NamedTuple):
    hook: HookDefinition
    reason: str


class FilePlan(Struct):
    path: Path
    #: The text of the file when the plan was made. None if there is no such file yet.
    source: str | None
    changes: list[Change] = field(default_factory=list)
    #: The hooks that cannot be wrapped, or that cannot be restored.
    left_alone: list[LeftAlone] = field(default_factory=list)
    #: What becomes of it by the harness's own setting, once the changes are made.
    setting: CaptureEdit | None = None

    @property
    def edit(self) -> FileEdit | None:
        after = self.setting.source if self.setting else _edited(self)
        return FileEdit(self.path, self.source, after) if after != (self.source or "") else None

    @property
    def changes_script(self) -> bool:
        setting = self.setting
        return bool(setting and setting.script and config_files.read(setting.script) != setting.script_source)


class CapturePlan(Struct):
    #: Where the files were looked for, and a plan for each that counts.
    paths: list[Path] = field(default_factory=list)
    files: list[FilePlan] = field(default_factory=list)
    #: What the user must know before they agree.
    warnings: list[str] = field(default_factory=list)
    #: Why a file or a harness was left out.
    refusals: list[str] = field(default_factory=list)

    @property
    def has_work(self) -> bool:
        return any(file.edit or file.changes_script for file in self.files)


class Wanted(NamedTuple):
    is_on: bool
    #: With neither of these, it is about the user's own hooks, and all that a setting of theirs can cover.
    project: Path | None = None
    file: Path | None = None


def plan(
    harnesses: Sequence[HarnessWithHooks], wanted: Wanted, folders: Sequence[Path], settings: Settings
) -> CapturePlan:
    """`folders` are those in which the user works."""
    if wanted.is_on and sys.platform == "win32":
        raise UserError("Capture needs a POSIX shell, so on Windows it would break every hook. Nothing was changed.")
    planned = CapturePlan()
    for harness in harnesses:
        config = harness.hook_config(settings)
        try:
            files = _plan_files(planned, harness.name, config, wanted, folders, settings)
        except UserError as error:
            planned.refusals.append(str(error))
            continue
        planned.files += files
        if any(file.edit for file in files):
            planned.warnings.append(config.change_warning)
    if wanted.file and not planned.paths:
        raise UserError(f"{wanted.file} is not a file of hooks that capture can edit. `capture status` lists them.")
    return planned


def _plan_files(
    planned: CapturePlan, harness: str, config: HookConfig, wanted: Wanted, folders: Sequence[Path], settings: Settings
) -> list[FilePlan]:
    setting = None if wanted.file else config.capture_setting([*folders, *filter(None, [wanted.project])])
    paths = config.editable_files(wanted.project)
    if wanted.file:
        known = [*paths, *config.editable_files(wanted.file.parent.parent)]
        paths = [path for path in known if os.path.realpath(path) == os.path.realpath(wanted.file)]
    with_setting = setting.files if setting else []
    planned.paths += paths
    files: dict[str, FilePlan] = {}
    for path in [*with_setting, *paths]:
        # Several homes may link to one file, which must be changed only once.
        target, source = os.path.realpath(path), config_files.read(path, keep_byte_order_mark=True)
        if target in files or (source is None and path not in with_setting):
            continue
        file = FilePlan(path, source)
        for hook in config.parse(path, (source or "").removeprefix(_BYTE_ORDER_MARK)) if path in paths else ():
            if wanted.is_on and not setting:
                _plan_wrapping(file, hook, harness, settings)
            else:  # The setting does the work of a wrapper, and without its faults.
                _plan_restoring(file, hook)
        if setting and path in with_setting:
            places = wanted.project, command.WRAPPER, settings.capture_dir
            file.setting = setting.edit(path, _edited(file), *places, is_on=wanted.is_on)
        if wanted.is_on and not wanted.file and file.edit and tracking.is_tracked(path):
            if not setting or file.setting:
                planned.refusals.append(_TRACKED.format(path=path))
            continue
        files[target] = file
    return list(files.values())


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
    """Write the changes, and return where the backups are. A script is in place before any setting names it."""
    for file in planned.files:
        if file.changes_script and file.setting and file.setting.script:
            _write_script(file.setting.script, file.setting.script_source)
    return editing.apply([file.edit for file in planned.files if file.edit], settings)


def _write_script(path: Path, source: str) -> None:
    try:
        saving.write_private(path, os.fsencode(source), 0o700)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. No setting was changed.") from error
    if not os.access(path, os.X_OK):
        raise UserError(f"{path} cannot be run from the disk that it is on. No setting was changed.")


def _edited(planned: FilePlan) -> str:
    source = planned.source or ""
    edited = source.removeprefix(_BYTE_ORDER_MARK)
    replacements = {change.hook.span: change.replacement for change in planned.changes if change.hook.span}
    # The last one goes first, so that the others stay where they were.
    for (start, end), replacement in sorted(replacements.items(), reverse=True):
        edited = edited[:start] + json.dumps(replacement, ensure_ascii=_escapes(edited[start:end])) + edited[end:]
    return _BYTE_ORDER_MARK + edited if source.startswith(_BYTE_ORDER_MARK) else edited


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
    for name in ("supervisor.py", "prefixed.py"):
        bytecode.cache(str(command.WRAPPER.with_name(name)))


def what_is_kept(settings: Settings) -> str:
    kept = f"Records are kept in {settings.capture_dir}, where only you can read them."
    against = supervisor.settings_against_input(str(settings.capture_dir)) if settings.capture_input else settings.file
    if against or not settings.capture_input:
        return f"{kept}\nThey do not hold the hooks' input, because {against} has `capture_input = false`."
    return (
        f"{kept}\nThey hold what each hook prints, and up to {supervisor.KEPT_INPUT_BYTES:,} bytes of its input.\n"
        "That has your prompts and commands, and the output of tools, with the contents of files that were read.\n"
        "To leave the input out, put `capture_input = false` in the settings."
    )


def old_records(settings: Settings, before: float) -> list[Path]:
    """The files of the sessions in which no hook has run since a time."""
    paths = [*settings.capture_dir.glob(f"*{han.SUFFIX}"), *settings.daemon_hooks_dir.glob("*.jsonl")]
    paths += settings.connect_dir.glob("status/*.jsonl")
    return [path for path in sorted(paths) if path.stat().st_mtime < before]
