"""Masks the secrets in texts that belong together, such as those of one session."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from dashboard import text
from dashboard.redaction import assignments, catalogue, shapes, values
from dashboard.redaction.values import Span

#: Once the known secrets take this many bytes, any further one is masked only where a rule finds it.
_MOST_KNOWN_BYTES = 1_000_000
_LONGEST_KNOWN = 4_096
_WORTH_REMEMBERING = 1_000
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}+")
#: What codexdash, its hook wrapper and the harnesses put in place of the middle of a long output.
_OMISSION = re.compile(
    "\n… [0-9,]{1,20} characters left out …\n|…[0-9]{1,20} (?:tokens|chars) truncated…"
    r"|\n\n?\.\.\. \[[0-9]{1,20} (?:bytes left out|(?:characters|lines) truncated)\] \.\.\.\n\n?".encode()
)
_TOKEN_CHARACTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+/"
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])[^\s]")
_LONGEST_PIECE = 300
#: The start of a secret can be a word, such as `github`, so more of it must match where nothing marks a cut.
_SHORTEST_MARKED_PIECE = 4
_SHORTEST_UNMARKED_PIECE = 14


class Masked(NamedTuple):
    text: str
    masks: int

    @property
    def summary(self) -> str:
        return counted(self.masks)


def mask(content: str) -> Masked:
    """One text on its own."""
    redactor = Redactor()
    redactor.learn(content)
    return Masked(redactor.mask(content), redactor.masks)


def counted(masks: int) -> str:
    return "1 secret" if masks == 1 else f"{masks:,} secrets"


class Redactor:
    """Give every text to `learn` before any to `mask`, so that a secret is also masked where it stands alone."""

    def __init__(self) -> None:
        #: How many places have been masked.
        self.masks = 0
        self._secrets: set[bytes] = set()
        self._known_bytes = 0
        self._known: _Known | None = None
        #: Where the rules found secrets in each long text, by its digest, so that they need not search it twice.
        self._searched: dict[bytes, list[Span]] = {}

    def _by_rule(self, data: bytes) -> list[Span]:
        if len(data) < _WORTH_REMEMBERING:
            return _by_rule(data)
        digest = hashlib.sha1(data).digest()
        if digest not in self._searched:
            self._searched[digest] = _by_rule(data)
        return self._searched[digest]

    def learn(self, content: str) -> None:
        for data in _readings(content):
            for span in self._by_rule(data):
                secret = data[span.start : span.end]
                # Part of a private key may be printed without its markers.
                for part in [secret, *_KEY_LINE.findall(secret)]:
                    self._remember(part)

    def _remember(self, secret: bytes) -> None:
        has_room = self._known_bytes < _MOST_KNOWN_BYTES and len(secret) <= _LONGEST_KNOWN
        if has_room and secret not in self._secrets and values.is_distinctive(secret):
            self._secrets.add(secret)
            self._known_bytes += len(secret)
            self._known = None

    def mask(self, content: str) -> str:
        """A text that holds a secret loses its terminal escapes. Any other is returned as it is."""
        if self._known is None:
            self._known = _Known(self._secrets)
        for data in _readings(content):
            if spans := _merged([*self._by_rule(data), *self._known.find(data), *_beside_omissions(data)]):
                self.masks += len(spans)
                return _replaced(data, spans).decode(errors="replace")
        return content

    def learn_all(self, value: object) -> None:
        """Every text in something that is made of lists and dictionaries."""
        short = []
        for content in _texts(value):
            if len(content) < _WORTH_REMEMBERING:
                short.append(content)
            else:
                self.learn(content)
        self.learn("\n\0\n".join(short))  # One search is quicker than many. No rule reads on past the NUL.

    def mask_all(self, value: Any) -> Any:
        """Every text is masked, so that a field that is added later cannot be forgotten."""
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {key: self.mask_all(inner) for key, inner in value.items()}
        return list(map(self.mask_all, value)) if isinstance(value, list | tuple) else value


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


class _Known:
    """Finds the secrets that were learned, whole or cut short."""

    def __init__(self, secrets: Iterable[bytes]) -> None:
        self._sorted = sorted(secrets)
        self._matcher = BytesAhoCorasick(self._sorted, MatchKind.LeftmostLongest, Implementation.ContiguousNFA)

    def find(self, data: bytes) -> Iterator[Span]:
        if not self._sorted:
            return
        for _, start, end in self._matcher.find_matches_as_indexes(data):
            is_inside_word = data[start - 1 : start].isalpha() or data[end : end + 1].isalpha()
            if not (is_inside_word and data[start:end].isalpha() and not values.is_generated(data[start:end])):
                yield Span(start, end)
        position = 0
        for part in data.split(values.ELLIPSIS):
            end = position + len(part.removesuffix(b"\n"))
            shortest = _SHORTEST_MARKED_PIECE if position + len(part) < len(data) else _SHORTEST_UNMARKED_PIECE
            for word in _WORD_START.finditer(data, max(position, end - _LONGEST_PIECE), end - shortest + 1):
                if self._starts_a_secret(data[word.start() : end]):
                    yield Span(word.start(), end)
                    break
            position += len(part) + len(values.ELLIPSIS)

    def _starts_a_secret(self, piece: bytes) -> bool:
        place = bisect_left(self._sorted, piece)
        return place < len(self._sorted) and self._sorted[place].startswith(piece)


def _readings(content: str) -> list[bytes]:
    """A colour may split a secret or part it from its name, as `grep --color` does. A link's escape may hide one."""
    readings = [text.without_escapes(content), content] if "\x1b" in content else [content]
    return [reading.encode(errors="replace") for reading in readings]


def _by_rule(data: bytes) -> list[Span]:
    lowered = data.lower()
    return [*catalogue.find(data, lowered), *shapes.find(data, lowered), *assignments.find(data, lowered)]


def _beside_omissions(data: bytes) -> Iterator[Span]:
    """A cut may have taken all that would show a word to be a secret, so a generated word beside one is masked."""
    for omission in _OMISSION.finditer(data):
        start, end = omission.span()
        before, after = data[max(0, start - _LONGEST_PIECE) : start], data[end : end + _LONGEST_PIECE]
        head = Span(start - len(before) + len(before.rstrip(_TOKEN_CHARACTERS)), start)
        tail = Span(end, end + len(after) - len(after.lstrip(_TOKEN_CHARACTERS)))
        yield from (span for span in (head, tail) if values.is_generated(data[span.start : span.end]))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _replaced(data: bytes, spans: list[Span]) -> bytes:
    kept, position = [], 0
    for span in spans:
        kept.append(data[position : span.start])
        position = span.end
    return values.MASK.join([*kept, data[position:]])
