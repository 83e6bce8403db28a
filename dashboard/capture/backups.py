"""The copies that are kept of a user's file before it is changed."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from dashboard.capture import saving
from dashboard.settings import Settings
from dashboard.sources import located_json

_BYTE_ORDER_MARK = "\ufeff"
_LEFT_OUT = '"[REDACTED]"'


def keep(path: Path, source: str, settings: Settings) -> Path:
    backup = _folder(settings) / time.strftime(f"hooks-%Y%m%d-%H%M%S-{os.urandom(4).hex()}.json")
    saving.write_private(backup, _without_keys(path, source).encode())
    return backup


def older_than(settings: Settings, before: float) -> list[Path]:
    return [path for path in sorted(_folder(settings).glob("hooks-*.json")) if path.stat().st_mtime < before]


def _folder(settings: Settings) -> Path:
    return settings.data_dir / "backups"


def _without_keys(path: Path, source: str) -> str:
    """The hooks are kept exactly. A key beside them, as in Claude Code's `env`, must not outlive its place there."""
    from dashboard.redaction import redactor

    edited = source.removeprefix(_BYTE_ORDER_MARK)
    document = located_json.parse(path, edited)
    others = {name: value for name, value in document.items() if name != "hooks"} if isinstance(document, dict) else {}
    spans = [located_json.span_of(value) for name, value in _texts(others) if redactor.mask(f'{name}="{value}"').masks]
    for start, end in sorted(filter(None, spans), reverse=True):
        edited = edited[:start] + _LEFT_OUT + edited[end:]
    return _BYTE_ORDER_MARK + edited if source.startswith(_BYTE_ORDER_MARK) else edited


def _texts(members: dict[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in members.items():
        if isinstance(value, str):
            yield name, value
        elif isinstance(value, dict):
            yield from _texts(value)
