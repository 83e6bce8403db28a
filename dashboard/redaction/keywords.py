"""Finds where any of many keywords occurs in one pass, so that a pattern is tried only where it could match."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from ahocorasick_rs import BytesAhoCorasick, Implementation

T = TypeVar("T")


class Keywords(Generic[T]):
    """Each keyword is in lower case, and stands for something, such as a rule."""

    def __init__(self, pairs: Iterable[tuple[bytes, T]]) -> None:
        by_keyword = defaultdict(list)
        for keyword, meant in pairs:
            by_keyword[keyword].append(meant)
        self._meant = list(by_keyword.values())
        self._matcher = BytesAhoCorasick(by_keyword, implementation=Implementation.DFA)

    def find(self, lowered: bytes) -> Iterator[tuple[T, int]]:
        """What each occurrence stands for, and where it starts."""
        for number, start, _ in self._matcher.find_matches_as_indexes(lowered, overlapping=True):
            for meant in self._meant[number]:
                yield meant, start
