"""Tells a key that decides a request from one that was typed ahead, held down or meant for the request before."""

from __future__ import annotations

import math

#: Nobody reads a request in less than this.
_READING_SECONDS = 0.5
#: A request that takes the place of another by itself has to be noticed first.
_NOTICING_SECONDS = 0.5
#: A key that follows another this soon is a part of something being typed.
_TYPING_SECONDS = 0.35
#: A held key first repeats after a delay, which is at most 0.66 s in the usual settings.
_REPEAT_SECONDS = 0.8


class KeyGuard:
    """The times are those at which the keys were read from the terminal, and not at which they were handled."""

    def __init__(self) -> None:
        self._shown_at = math.inf
        self._delay = _READING_SECONDS
        self._last_key = ""
        self._last_key_at = -math.inf
        self._latest_is_deliberate = False

    def hide(self, *, will_be_expected: bool = True) -> None:
        """`will_be_expected` is whether the user has asked to see the next request."""
        self._shown_at = math.inf
        self._delay = _READING_SECONDS if will_be_expected else _READING_SECONDS + _NOTICING_SECONDS

    def show(self, at: float) -> None:
        """The request is on the screen from now on."""
        self._shown_at = at

    def note_key(self, key: str, at: float) -> None:
        pause = _REPEAT_SECONDS if key == self._last_key else _TYPING_SECONDS
        self._latest_is_deliberate = at >= self._shown_at + self._delay and at >= self._last_key_at + pause
        self._last_key, self._last_key_at = key, at

    def take_decision(self) -> bool:
        """Whether the latest key may decide the request. One key decides at most once."""
        is_deliberate, self._latest_is_deliberate = self._latest_is_deliberate, False
        return is_deliberate and self._shown_at != math.inf
