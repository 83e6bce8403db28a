"""Bindings made from the table of keys, and how a key is written."""

from __future__ import annotations

from typing import Any, NamedTuple

from textual.binding import Binding, BindingType
from textual.keys import format_key
from textual.screen import Screen

from dashboard.keys import KEYS

_NAMES = {
    "enter": "enter",
    "escape": "esc",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "space": "space",
    "backspace": "bksp",
}


class Shortcut(NamedTuple):
    """An action's keys as they are written on the screen, and its label."""

    keys: list[str]
    label: str


def bind(*actions: str, **labels: str) -> list[BindingType]:
    """Bindings for these actions. A keyword gives an action a different label on this screen."""
    bindings: list[BindingType] = []
    for action in (*actions, *labels):
        keys, usual_label = KEYS[action]
        bindings.append(Binding(keys, action, labels.get(action, usual_label), id=action))
    return bindings


def _key_name(key: str) -> str:
    if key in _NAMES:
        return _NAMES[key]
    return key.replace("ctrl+", "^") if "+" in key else format_key(key)


def active(screen: Screen[Any]) -> dict[str, Shortcut]:
    """The shortcut of each action that has a key on this screen now."""
    found: dict[str, Shortcut] = {}
    for key, entry in screen.active_bindings.items():
        if entry.binding.id in KEYS and entry.enabled:
            shortcut = found.setdefault(entry.binding.id, Shortcut([], entry.binding.description))
            shortcut.keys.append(_key_name(key))
    return found
