"""Bindings made from the table of keys, and how a key is written."""

from __future__ import annotations

from textual.binding import Binding, BindingType
from textual.keys import format_key
from textual.screen import Screen

from dashboard.keys import KEYS

_NAMES = {"enter": "enter", "escape": "esc", "pageup": "pgup", "pagedown": "pgdn", "space": "space"}


def bind(*actions: str, **labels: str) -> list[BindingType]:
    """A keyword gives an action the label that it has on this screen."""
    named = {action: KEYS[action][1] for action in actions} | labels
    return [Binding(KEYS[action][0], action, label, id=action) for action, label in named.items()]


def active(screen: Screen[object]) -> dict[str, tuple[list[str], str]]:
    """Each action that has a key on this screen now: its keys as they are written, and its label."""
    found: dict[str, tuple[list[str], str]] = {}
    for key, entry in screen.active_bindings.items():
        if entry.binding.id in KEYS and entry.enabled:
            written = _NAMES.get(key) or (key.replace("ctrl+", "^") if "+" in key else format_key(key))
            found.setdefault(entry.binding.id, ([], entry.binding.description))[0].append(written)
    return found
