"""Changes the user's files: only if they are as they were planned from, and each with a backup."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from dashboard.capture import backups, saving
from dashboard.errors import UserError
from dashboard.model.config import FileEdit
from dashboard.settings import Settings
from dashboard.sources import config_files


def apply(edits: Sequence[FileEdit], settings: Settings) -> list[Path]:
    """Returns where the backups are."""
    for edit in edits:
        if config_files.read(edit.path, keep_byte_order_mark=True) != edit.before:
            raise UserError(f"{edit.path} changed while you were deciding. Nothing was written; run this again.")
    kept: dict[Path, Path | None] = {}
    for path, before, after in edits:
        content = after.encode(errors="backslashreplace")
        try:
            backup = backups.keep(path, before, settings) if before and before.strip() else None
            if before is None:
                saving.create(path, content)
            else:
                saving.replace(path, before.encode(), content)
        except (OSError, saving.ChangedMeanwhileError) as error:
            failure = f"Another program saved {path} just now, so it was left alone. Run this again."
            if isinstance(error, OSError):
                failure = f"Cannot write {error.filename or path}: {error.strerror}. {path} is unchanged."
            done = [
                f"{each} was changed" + (f", and its backup is {copy}." if copy else ".") for each, copy in kept.items()
            ]
            raise UserError(" ".join([failure, *done])) from error
        kept[path] = backup
    return list(filter(None, kept.values()))
