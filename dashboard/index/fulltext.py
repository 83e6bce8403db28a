"""How text is stored for SQLite's full-text search, and how typed words become a query that is always valid."""

from __future__ import annotations

import re
from functools import cache

from dashboard import search_terms
from dashboard.model.items import Command, Hook, Patch, Prompt, Reply, Title

#: FTS5 takes a run of Chinese or Japanese for one word, so this separator is stored between such characters.
GAP = "\x1f"
SEARCHABLE = frozenset({Prompt, Reply, Command, Patch, Title, Hook})
_ASCII = bytes(range(128))


@cache
def _unspaced() -> re.Pattern[str]:
    """Thai, Lao, Japanese, Chinese and Korean. The pattern is slow to compile, and most starts do not need it."""
    return re.compile(
        "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0002ffff]+"
    )


def stored(text: str) -> str:
    if GAP in text:
        text = text.replace(GAP, "\ufffd")
    if text.isascii():
        return text
    # The pattern is slow, and most texts have only a few curly quotes and dashes for it to look at.
    beyond_ascii = text.encode(errors="ignore").translate(None, _ASCII).decode()
    if not _unspaced().search(beyond_ascii):
        return text
    return _unspaced().sub(lambda run: GAP + GAP.join(run[0]) + GAP, text)


def original(stored_text: str) -> str:
    return stored_text if stored_text.isascii() else stored_text.replace(GAP, "")


def query(typed: str) -> str:
    """Every term must match, and each may be the start of a word. It is empty if no term has a letter or a digit."""
    words = (term for term in search_terms.terms(typed) if any(character.isalnum() for character in term))
    return " ".join('"{}"*'.format(stored(word).replace('"', '""')) for word in words)
