"""The keys of some hundreds of services, by the rules of Betterleaks and Veles. `rules.LICENSE` has their notices.

A rule is compiled when one of its keywords first occurs, and is tried only there.
"""

from __future__ import annotations

import binascii
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import msgspec

from dashboard.redaction import values
from dashboard.redaction.keywords import Keywords
from dashboard.redaction.values import Span

#: A rule looks this far past its keyword, so that hostile text takes linear time. A match may then go on further.
_REACH, _LONGEST_SECRET = 2_048, 32_768
_BASE64 = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/_-"
_AS_CLASSES = bytes(ord("a" if code in _BASE64 else " ") for code in range(256))
_FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
#: The few rules that have no keyword are tried around each run of this many characters of base64.
_LONG_RUN = b"a" * 27
_AROUND_RUN = 24
_CALLED_SECRET = re.compile(rb"(?i)key|token|secret|pass|auth|cred|://")


class Rule(msgspec.Struct, dict=True, eq=False):
    id: str
    keywords: list[str]
    pattern: str
    #: How far before its keyword a match can start.
    lead: int = 0
    #: The group that is the secret. With 0, it is the first that matched.
    group: int = 0
    #: A value is no secret if it has less entropy, if it matches `unless`, or with `not_words` if it is made of words.
    entropy: float = 0
    unless: str = ""
    not_words: bool = False

    @cached_property
    def compiled(self) -> re.Pattern[bytes]:
        lead = f"(?s:.{{0,{self.lead}}}?)" if self.lead else ""
        return re.compile(f"{lead}(?:{self.pattern})".encode())

    def secret_in(self, found: re.Match[bytes]) -> Span | None:
        group = self.group or next((number for number, part in enumerate(found.groups(), 1) if part), 0)
        span, value = Span(*found.span(group)), found[group]
        if _entropy(value) < self.entropy or (self.unless and re.search(self.unless.encode(), value)):
            return None
        return None if values.is_reference(value) or (self.not_words and values.is_words(value)) else span


@cache
def rules() -> list[Rule]:
    return msgspec.json.decode(Path(__file__).with_name("rules.json").read_bytes(), type=list[Rule])


@cache
def _by_keyword() -> Keywords[Rule]:
    return Keywords((keyword.encode(), rule) for rule in rules() for keyword in rule.keywords)


@cache
def _without_keywords() -> list[Rule]:
    return [rule for rule in rules() if not rule.keywords]


def find(data: bytes, lowered: bytes) -> Iterator[Span]:
    runs = list(_long_runs(data))
    for span in _in_plain_text(data, lowered, runs):
        # A service's name before a commit hash or an id is enough for some rules.
        if not values.is_hex(data[span.start : span.end]) or _is_called_secret(data, span):
            yield span
    for run in runs:
        decoded = _decoded(data[run.start : run.end])
        if decoded and any(_in_plain_text(decoded, decoded.lower(), _long_runs(decoded))):
            yield run


def _is_called_secret(data: bytes, span: Span) -> bool:
    return _CALLED_SECRET.search(data, max(0, span.start - 60), span.start) is not None


def _in_plain_text(data: bytes, lowered: bytes, runs: Iterable[Span]) -> Iterator[Span]:
    yield from _at_keywords(data, lowered)
    for run, rule in product(runs, _without_keywords()):
        around = rule.compiled.finditer(data, run.start - _AROUND_RUN, run.end + _AROUND_RUN)
        yield from filter(None, map(rule.secret_in, around))


def _at_keywords(data: bytes, lowered: bytes) -> Iterator[Span]:
    matched_to: dict[Rule, int] = {}
    for rule, at in _by_keyword().find(lowered):
        if at < matched_to.get(rule, 0):
            continue
        start, stop = at - rule.lead, at + _REACH
        found = rule.compiled.match(data, start, stop)
        if found and found.end() >= stop:
            found = rule.compiled.match(data, start, at + _LONGEST_SECRET)
        if found:
            matched_to[rule] = found.end() - 1  # Its last character may be the first of the next.
            if span := rule.secret_in(found):
                yield span


def _long_runs(data: bytes) -> Iterator[Span]:
    classes, end = data.translate(_AS_CLASSES) + b" ", 0
    while (start := classes.find(_LONG_RUN, end)) >= 0:
        end = classes.find(b" ", start)
        yield Span(start, end)


def _decoded(run: bytes) -> bytes:
    """The text that a run encodes. It is empty if that is not text, as for a hash, a long name or a picture."""
    digits = run[: len(run) - (len(run) % 4 == 1)].translate(_FROM_URL_SAFE)
    decoded = binascii.a2b_base64(digits + b"==")
    return decoded if decoded.isascii() else b""


def _entropy(value: bytes) -> float:
    return -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())
