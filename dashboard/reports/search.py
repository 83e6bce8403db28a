"""Finds words: at once in what the index holds, and by scanning the files for tool output."""

from __future__ import annotations

import asyncio
import re
import threading
import unicodedata
from collections.abc import AsyncGenerator
from typing import NamedTuple

from dashboard import units
from dashboard.events import TOOL_KINDS, Item, Json, Session
from dashboard.index import fulltext
from dashboard.index.fulltext import HIT_END, HIT_START
from dashboard.index.queries import Index, Scope

_CONTEXT = 60
_ACCENTS = re.compile("[\u0300-\u036f]")
_ESCAPED_LETTER = re.compile(rb"\\u(?!00[0-7])")


class Hit(NamedTuple):
    item: Item
    session: Session
    #: HIT_START and HIT_END enclose what matched.
    marked: str
    in_output: bool = False
    #: How many of its session's matches it stands for.
    matches: int = 1

    @property
    def kind(self) -> str:
        return "output" if self.in_output else self.item.kind

    @property
    def snippet(self) -> str:
        return " ".join(self.marked.replace(HIT_START, "").replace(HIT_END, "").split())

    def as_json(self) -> Json:
        found = {"session_id": self.session.id, "at": units.iso(self.item.at or None), "kind": self.kind}
        return found | {"snippet": self.snippet, "title": self.session.title, "cwd": self.session.cwd}


def fold(words: str) -> str:
    """Without case or accents, as the index compares them."""
    if words.isascii():
        return words.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", words.lower())))


def spans(words: str, terms: list[str]) -> list[tuple[int, int]]:
    """Where terms occur in a text, in order."""
    folded = fold(words)
    places = None
    if len(folded) != len(words):
        pieces = [fold(character) for character in words]
        folded, places = "".join(pieces), [place for place, piece in enumerate(pieces) for _ in piece] + [len(words)]
    pattern = "|".join(re.escape(fold(term)) for term in sorted(terms, key=len, reverse=True) if fold(term))
    found = [match.span() for match in re.finditer(pattern, folded)] if pattern else []
    return [(places[start], places[end]) for start, end in found] if places else found


def _marked(words: str, terms: list[str]) -> str:
    start, end = next(iter(spans(words, terms)), (0, 0))
    lead = words[max(0, start - _CONTEXT) : start]
    return f"{'…' * (start > _CONTEXT)}{lead}{HIT_START}{words[start:end]}{HIT_END}{words[end : end + 2 * _CONTEXT]}"


async def indexed(index: Index, typed: str, scope: Scope, *, one_per_session: bool = False) -> list[Hit]:
    """Matches in prompts, replies, commands, titles and failed hooks' output. Newest first."""
    terms = fulltext.terms(typed)
    if expression := fulltext.query(typed):
        found = await index.matches(expression, scope, one_per_session=one_per_session)
    else:
        items = await index.containing(terms, scope) if terms else []
        items = list({item.session_id: item for item in reversed(items)}.values())[::-1] if one_per_session else items
        found = [(item, _marked(item.text, terms), 1) for item in items]
    sessions = await index.sessions_by_id({item.session_id for item, _, _ in found})
    return [
        Hit(item, sessions[item.session_id], snippet.replace(HIT_END + HIT_START, ""), matches=count)
        for item, snippet, count in found
        if item.session_id in sessions
    ]


async def in_output(index: Index, typed: str, scope: Scope) -> AsyncGenerator[list[Hit], None]:
    """Each file's matches in tool output, newest file first. Cancelling it stops the scan."""
    terms, stop = fulltext.terms(typed), threading.Event()
    try:
        for file_id, path in await index.rollouts(scope) if terms else []:
            items = [item for item in await index.file_items(file_id, TOOL_KINDS) if not item.inherited]
            found = await asyncio.to_thread(
                _scan, path, [item for item in items if item.at >= scope.since], terms, stop
            )
            sessions = await index.sessions_by_id({item.session_id for item, _ in found}) if found else {}
            yield [
                Hit(item, sessions[item.session_id], marked, True)
                for item, marked in found
                if item.session_id in sessions
            ]
    finally:
        stop.set()


def _scan(path: str, items: list[Item], terms: list[str], stop: threading.Event) -> list[tuple[Item, str]]:
    from dashboard.harnesses.codex.rollout import bodies
    from dashboard.sources import lines

    owners = {offset: item for item in items for offset in (*item.data.get("earlier_outputs", ()), item.result_offset)}
    folded = [fold(term) for term in terms]
    # Letters and digits are the same inside JSON, so a line without them need not be parsed.
    runs = [run.encode() for term in folded for run in re.findall(r"[a-z0-9]+", term)]
    found: dict[int, tuple[Item, str]] = {}
    for offset, line in lines.lines_at(path, (offset for offset in owners if offset is not None), 64 << 20):
        if stop.is_set():
            break
        lowered = line.lower()
        if all(run in lowered for run in runs) or not line.isascii() or _ESCAPED_LETTER.search(line):
            output, item = bodies.output(lines.record_in(line)), owners[offset]
            # A script's output repeats that of its commands.
            repeated = item.kind == "script" and any(key > item.id for key in found)
            if not repeated and all(term in fold(output) for term in folded):
                found[item.id] = item, _marked(output, terms)
    return sorted(found.values(), key=lambda pair: -pair[0].id)
