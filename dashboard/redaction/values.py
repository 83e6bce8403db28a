"""What a value looks like: generated, a word, or something that stands for a secret without being one."""

from __future__ import annotations

import re
from typing import NamedTuple

MASK = b"[REDACTED]"
#: It ends a text that the index has clipped.
ELLIPSIS = "…".encode()
#: Only this much of a value is looked at until it is known to be a secret, so that hostile text takes linear time.
JUDGED = 200

_SYLLABLE = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_HEX = re.compile(rb"[0-9a-fA-F-]+")
_REFERENCE = re.compile(
    rb"""
      \\?[$\#][{(].* | \$(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*|\d)(?:\W.*)?  # A variable of a shell or a template.
    | \{\{.* | \{[\w.\[\]()!:]*\}? | <[\w ./|-]*>? | %\w+% | %[(s].*
    | (?i: \[?redacted.* | (?:your|insert|enter)[-_ ].* | [\w-]*?(?:x{4,}|\*{3,}|\.{3}) )
    | \W*
    """,
    re.VERBOSE,
)
_LOCATION = re.compile(rb"(?:~|\.{0,2})/[\w./-]*|[a-z]+://.*")
#: Passwords that products come with. They are also the names of those products, and of their users.
_DEFAULTS = frozenset({
    b"password", b"postgres", b"postgresql", b"mariadb", b"mongodb", b"rabbitmq", b"keycloak", b"wordpress",
    b"minioadmin", b"username", b"example", b"testing", b"default", b"database", b"localhost",
})  # fmt: skip


class Span(NamedTuple):
    start: int
    end: int


def is_generated(value: bytes) -> bool:
    """Names are made of words, whereas a generated value keeps changing between digits, capitals and small letters."""
    sample = value[:JUDGED]
    if _HEX.fullmatch(sample):
        return has_digit(sample) and len(sample) >= 12
    syllables = _SYLLABLE.findall(sample)
    return len(syllables) >= 4 and sum(map(len, syllables)) < 3.2 * len(syllables)


def is_words(value: bytes) -> bool:
    """As a long name in a program is."""
    syllables = _SYLLABLE.findall(value[:JUDGED])
    words = [syllable for syllable in syllables if len(syllable) <= 14 and re.search(rb"(?i)[aeiouy]", syllable)]
    return len(words) >= max(3, len(syllables) - 1) and not is_generated(value)


def has_digit(value: bytes) -> bool:
    return re.search(rb"[0-9]", value) is not None


def is_hex(value: bytes) -> bool:
    """As commit hashes and UUIDs are."""
    return _HEX.fullmatch(value) is not None


def is_reference(value: bytes) -> bool:
    """A variable, a placeholder, or something that has been masked already."""
    return _REFERENCE.fullmatch(value[:JUDGED]) is not None


def is_location(value: bytes) -> bool:
    """A path or a URL, which says where a secret is kept."""
    return _LOCATION.fullmatch(value) is not None and (b"." in value or not is_generated(value))


def is_distinctive(secret: bytes) -> bool:
    """Whether the same characters in another place are likely to be this secret too."""
    if secret.isalpha() or secret.isdigit():
        return len(secret) >= 8 and secret.lower() not in _DEFAULTS
    return len(secret) >= 6
