"""How long Claude Code keeps a transcript after it was last written to."""

from __future__ import annotations

from pathlib import Path

from dashboard.errors import UserError
from dashboard.sources import config_files, json_edit

_DEFAULT_DAYS = 30
#: What an administrator sets there goes before the user's settings.
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))


def days(home: Path) -> float | None:
    """None if a settings file has a mistake, because Claude Code then deletes nothing."""
    for path in (*(folder / "managed-settings.json" for folder in _MANAGED), home / "settings.json"):
        try:
            given = json_edit.document(path, config_files.read(path) or "{}").get("cleanupPeriodDays")
        except UserError:
            return None
        if given is not None:
            return given if type(given) in (int, float) and given > 0 else None
    return _DEFAULT_DAYS
