"""Secrets with a shape that the rule set lacks, or that it knows only when they are whole.

Every repeat here is bounded or possessive, so that hostile text takes linear time.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick

from dashboard.redaction import values
from dashboard.redaction.keywords import Keywords
from dashboard.redaction.values import Span

#: A value in a command, with or without quotes.
_WORD = rb"""(?:'([^'\n]{1,500})'|\\?"([^"\\\n]{1,500})\\?"|["']?([^\s"'\\|;&]{1,500}))"""
#: Up to the end of one command.
_FLAGS = rb"[^\n|;&]{0,200}?"
#: Each pattern starts with one of its keywords, and its group is a secret unless that only refers to one. They are
#: matched against text in lower case.
_IN_CONTEXT = [
    (b"://", rb"""://[^\s:/"']{0,200}+:(?!\d+[?#,])([^\s/"'`\\]{1,500})@"""),
    (b"://", rb"""://([\w-]{20,500}+)(?::(?:x-oauth-basic)?)?@"""),
    (
        b"authorization",
        rb"""authorization[\\"'\]]{0,8} ?[:=,] ?[\\"'`]{0,8}(?:bearer|basic|token) """
        rb"""(?![a-z]+\b(?!=))([\w+/=.~-]{8,}+)""",
    ),
    (b"cookie:", rb"""cookie: [\w.-]{1,80}+=([^\s"'\\;]{12,}+(?:; [^\s"'\\;]++)*+)"""),
    (b"curl", rb"""curl [^\n]{0,300}?(?<= )(?:-u|--user)[ =]?["']?[^\s:]{0,100}+:([^\s"'\\]++)"""),
    (b"mysql mariadb", rb"""m\w{4,12} %b(?<= )-p["']?(?!\d+\b)([^\s"'\\]++)""" % _FLAGS),
    (b"docker podman helm az", rb"\b\w{2,6} (?:registry )?login%b -p ?%b" % (_FLAGS, _WORD)),
    (b"mongo", rb"mongo(?:sh|dump|restore|export|import)?(?= )%b -p (?!-|\d+:)%b" % (_FLAGS, _WORD)),
    (b"sshpass", rb"sshpass -p ?%b" % _WORD),
    (b"redis-cli valkey-cli", rb"\w{5,6}-cli(?= )%b (?:-a|--pass) %b" % (_FLAGS, _WORD)),
    (b"ldap", rb"ldap(?:search|add|modify|delete|whoami)(?= )%b -w (?!-)%b" % (_FLAGS, _WORD)),
    (b"htpasswd", rb"htpasswd -[a-z]{0,4}b[a-z]{0,4} (?:\S{1,200}+ ){1,2}%b" % _WORD),
    (b"secret", rb"secret set(?= )%b (?:--body[ =]|-b ?)%b" % (_FLAGS, _WORD)),
    (b"pass:", rb"(?<=[ =])pass:(?<![\s,{(] pass:)%b" % _WORD),
    (b"identified", rb"identified (?:with \w{1,40} )?by (?=\\?['\"])%b" % _WORD),
    (b"password", rb"(?:(?<=with )|(?<=login )|(?<=encrypted ))password (?=')%b" % _WORD),
    (b"sudo", rb"sudo -k?s %b<<< ?%b" % (_FLAGS, _WORD)),
    (
        b"echo printf",
        rb"""(?:echo|printf) (?:-n |["']?%%s(?:\\n)?["']? )?%b ?\| ?"""
        rb"(?:sudo -k?s |(?:sudo )?chpasswd|%b(?:-stdin|secret (?:set|put|create)|--with-token))" % (_WORD, _FLAGS),
    ),
    # A line of `.pgpass` is host:port:database:user:password.
    (
        b":543 :643 :*:",
        rb"""(?:(?<=[\w*]):(?:[56]43\d|\*)):[\w*.-]{1,63}+:[\w*.@-]{1,63}+:([^\s"'\\]{1,500}+)""",
    ),
]
_BY_KEYWORD = Keywords((keyword, pattern) for keywords, pattern in _IN_CONTEXT for keyword in keywords.split())
_compiled = cache(re.compile)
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


def find(data: bytes, lowered: bytes) -> Iterator[Span]:
    masked_to = 0
    for pattern, start in _BY_KEYWORD.find(lowered):
        if start >= masked_to and (found := _compiled(pattern).match(lowered, start)):
            span = Span(*found.span(found.lastindex or 0))
            if not values.is_reference(data[span.start : span.end]):
                masked_to = span.end
                yield span
    yield from _prefixed(data)
    for marker in _KEY_MARKER.finditer(data):
        key = _key_after(data, marker.end()) if marker[1] == b"BEGIN" else _key_before(data, marker.start())
        if key:
            yield key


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
