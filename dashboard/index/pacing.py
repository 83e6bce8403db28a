"""Which changed logs are read now. While many agents write, routine records are read three times a second."""

from __future__ import annotations

import math
from collections.abc import Callable

from dashboard.sources.formats import LogFile

_READS_A_SECOND = 3
#: After a quiet spell, this many reads need not wait.
_BURST = 10
#: More than this is not looked through, and is read at once.
_LOOKED_AT_BYTES = 1 << 18
#: The last look may have ended within a word.
_OVERLAP_BYTES = 64


class Pacer:
    """`known` gives a log as it was last read."""

    def __init__(self, known: Callable[[str], LogFile | None]) -> None:
        self._known = known
        #: The logs that wait, each with how far it has been looked through.
        self._waiting: dict[str, int] = {}
        self._turn_at = 0.0

    @property
    def next_read_at(self) -> float:
        return self._turn_at if self._waiting else math.inf

    def is_waiting(self, path: str) -> bool:
        return path in self._waiting

    def due(self, changed: set[str], now: float, *, is_hurried: bool = False) -> set[str]:
        if not changed and not self._waiting:
            return changed
        if is_hurried or now >= self._turn_at:
            self._turn_at = max(self._turn_at, now - _BURST / _READS_A_SECOND) + (not is_hurried) / _READS_A_SECOND
            everything, self._waiting = changed.union(self._waiting), {}
            return everything
        return set(filter(self._is_urgent, changed))

    def _is_urgent(self, path: str) -> bool:
        start, log = self._waiting.pop(path, None), self._known(path)
        if log is None or log.root.format.urgent is None:
            return True
        start = log.signature.size if start is None else max(log.signature.size, start - _OVERLAP_BYTES)
        try:
            with open(path, "rb", buffering=0) as file:
                file.seek(start)
                added = file.read(_LOOKED_AT_BYTES)
        except OSError:
            return True
        if len(added) == _LOOKED_AT_BYTES or any(word in added for word in log.root.format.urgent):
            return True
        self._waiting[path] = start + len(added)
        return False
