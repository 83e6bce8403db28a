"""Secrets with a shape that the rule set lacks, or that it knows only when they are whole.

Every repeat here is bounded or possessive, so that hostile text takes linear time. Each pattern starts with fixed
characters, which makes the search for it quick.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ahocorasick_rs import BytesAhoCorasick

from dashboard.redaction import values
from dashboard.redaction.values import Span

#: The group of each is a secret, unless it only refers to one. They are matched against text in lower case.
_IN_CONTEXT = [
    re.compile(pattern)
    for pattern in (
        rb"""://[^\s:/"']{0,200}+:(?!\d+[?#,])([^\s/"'`\\]{1,500})@""",
        rb"""://([\w-]{20,500}+)(?::(?:x-oauth-basic)?)?@""",
        rb"""authorization[\\"'\]]{0,8} ?[:=,] ?[\\"'`]{0,8}(?:bearer|basic|token) """
        rb"""(?![a-z]+\b(?!=))([\w+/=.~-]{8,}+)""",
        rb"""cookie: [\w.-]{1,80}+=([^\s"'\\;]{12,}+(?:; [^\s"'\\;]++)*+)""",
        rb"""curl [^\n]{0,300}?(?<= )(?:-u|--user)[ =]?["']?[^\s:]{0,100}+:([^\s"'\\]++)""",
        rb"""mysql\w{0,6} [^\n|;&]{0,200}?(?<= )-p["']?(?!\d+\b)([^\s"'\\]++)""",
        rb"""docker login[^\n|;&]{0,200}? -p ?["']?([^\s"'\\]++)""",
        rb"""sshpass -p ?["']?([^\s"'\\]++)""",
    )
]
#: The rule set wants the exact length of each kind of key. These count at any length, if they look generated.
_PREFIXES = BytesAhoCorasick([
    b"sk-", b"sk_live_", b"sk_test_", b"rk_live_", b"whsec_", b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_",
    b"github_pat_", b"glpat-", b"xoxb-", b"xoxp-", b"hf_", b"npm_", b"pypi-", b"AIza", b"ya29.", b"AKIA", b"ASIA",
    b"eyJ", b"Bearer ",
])  # fmt: skip
_AFTER_PREFIX = re.compile(rb"[\w-]*+(?:\.[\w-]{12,}+)*+")
_SHORTEST_PREFIXED = 16
_SHORTEST_CUT = 6

_KEY_MARKER = re.compile(rb"-----(BEGIN|END)[ A-Z0-9]{0,40} PRIVATE KEY(?: BLOCK)?-----")
#: Lines of base64, which a diff, a listing or a string may have put other things between.
_KEY_LINES = re.compile(rb"[A-Za-z0-9+/]{40,}+=*+(?:.{1,120}?[A-Za-z0-9+/]{40,}+=*+)*+", re.DOTALL)
_CUT_KEY_LINE = re.compile(rb"(?:\s|\\n)*+([A-Za-z0-9+/]++)\xe2\x80\xa6")
#: A key's headers, or its short last line, may lie between a marker and the nearest full line.
_KEY_MARGIN = 200
_LONGEST_KEY = 20_000


def find(data: bytes) -> Iterator[Span]:
    lowered = data.lower()
    for pattern in _IN_CONTEXT:
        for found in pattern.finditer(lowered):
            if not values.is_reference(data[found.start(1) : found.end(1)]):
                yield Span(*found.span(1))
    yield from _prefixed(data)
    for marker in _KEY_MARKER.finditer(data):
        span = _key_after(data, marker.end()) if marker[1] == b"BEGIN" else _key_before(data, marker.start())
        if span:
            yield span


def _prefixed(data: bytes) -> Iterator[Span]:
    masked_to = 0
    for _, start, middle in _PREFIXES.find_matches_as_indexes(data):
        before = data[max(0, start - 2) : start]
        if start < masked_to or (before[-1:].isalnum() and before != b"\\n"):
            continue
        prefix, judged = data[start:middle], _rest(data, middle, middle + values.JUDGED)
        is_cut = data.startswith((values.ELLIPSIS, b"\n" + values.ELLIPSIS), middle + len(judged))
        if _is_key(prefix, judged, is_cut=is_cut):
            masked_to = middle + len(_rest(data, middle, len(data)))
            yield Span(middle if prefix == b"Bearer " else start, masked_to)


def _rest(data: bytes, start: int, stop: int) -> bytes:
    found = _AFTER_PREFIX.match(data, start, stop)
    return found[0] if found else b""


def _is_key(prefix: bytes, rest: bytes, *, is_cut: bool) -> bool:
    if len(rest) < (_SHORTEST_CUT if is_cut else _SHORTEST_PREFIXED):
        return False
    if prefix == b"eyJ":
        return b"." in rest  # Any JSON starts like this in base64, but only a token has several parts.
    if prefix in (b"AKIA", b"ASIA"):
        return rest.isupper() and rest.isalnum() and len(rest) <= 16
    return values.is_generated(rest)


def _key_after(data: bytes, start: int) -> Span | None:
    """Each marker is followed on its own, because a cut may have taken the other."""
    stop = data.find(b"-----", start, start + _LONGEST_KEY)
    lines = _KEY_LINES.search(data, start, stop if stop >= 0 else start + _LONGEST_KEY)
    if lines and lines.start() - start <= _KEY_MARGIN:
        return Span(_past_escape(data, lines.start()), lines.end())
    cut = _CUT_KEY_LINE.match(data, start)
    return Span(*cut.span(1)) if cut else None


def _key_before(data: bytes, end: int) -> Span | None:
    earliest = max(0, end - _LONGEST_KEY)
    backwards = data[max(earliest, data.rfind(b"-----", earliest, end)) : end][::-1]
    lines = _KEY_LINES.search(backwards)
    if lines is None or lines.start() > _KEY_MARGIN:
        return None
    line_break = len(backwards) - len(backwards.lstrip().removeprefix(b"n\\"))
    return Span(_past_escape(data, end - lines.end()), end - line_break)


def _past_escape(data: bytes, start: int) -> int:
    """In a string, the `n` of a line break looks like the start of the next line."""
    return start + 1 if data[start - 1 : start + 1] == b"\\n" else start
