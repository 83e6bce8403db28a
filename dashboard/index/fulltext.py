"""How text is stored for FTS5, and how typed words become a query that is never a syntax error."""

from __future__ import annotations

import re
from functools import cache

#: FTS5 takes a run of Chinese or Japanese for one word. This separator is stored between such characters.
GAP = "\x1f"
#: These enclose a match in a snippet.
HIT_START, HIT_END = "\ufdd0", "\ufdd1"
SEARCHABLE = frozenset({"prompt", "reply", "command", "title", "hook"})

_WORD = re.compile(r'"([^"]+)"|(\S+)')


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(
        "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\uff66-\uff9f\U00020000-\U0002ffff]+"
    )


def stored(text: str) -> str:
    if GAP in text:
        text = text.replace(GAP, "\ufffd")
    return text if text.isascii() else _unspaced().sub(lambda run: GAP + GAP.join(run[0]) + GAP, text)


def terms(typed: str) -> list[str]:
    """The words and "quoted phrases" of a search."""
    typed = typed.encode(errors="replace").decode().replace("\0", " ").replace("“", '"').replace("”", '"')
    return [phrase or word.strip('"') or word for phrase, word in _WORD.findall(typed)]


def query(typed: str) -> str:
    """Every term must match, and each may be the start of a word. Empty if no term has a letter or a digit."""
    words = (term for term in terms(typed) if any(character.isalnum() for character in term))
    return " ".join('"{}"*'.format(stored(word).replace('"', '""')) for word in words)
