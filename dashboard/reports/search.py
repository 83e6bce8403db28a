"""Finds words. What the index holds is found at once, and tool output is found by scanning the files."""

from __future__ import annotations

import asyncio
import re
import threading

from msgspec import Struct, structs

from dashboard import search_terms
from dashboard.index import fulltext, result_queries, search_queries
from dashboard.index.queries import Index, IndexedFile
from dashboard.index.search_queries import Match
from dashboard.model.items import TOOL_CALLS, AnyItem, Script
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.search_terms import HIT_END, HIT_START, fold
from dashboard.sources import lines
from dashboard.text import without_markdown

_CONTEXT_CHARACTERS = 60
_LONGEST_SCANNED_RECORD = 64 << 20
#: Hexadecimal, or with a digit, so that no plain word is looked for among the ids.
_PART_OF_ID = re.compile(r"[0-9a-f-]{7,80}|(?=\D{0,79}\d)[\w-]{8,80}", re.ASCII)
_ESCAPED_LETTER = re.compile(rb"\\u(?!00[0-7])")


class Hit(Struct, frozen=True):
    item: AnyItem
    session: Session
    #: A snippet in which HIT_START and HIT_END enclose what matched.
    marked: str
    in_output: bool = False
    #: How many of its session's matches it stands for.
    matches: int = 1
    #: Whether what was typed is the name of a commit, a pull request or the session itself.
    is_named: bool = False

    @property
    def kind(self) -> str:
        if self.is_named and self.item.kind not in ("commit", "pull_request"):
            return "session"
        return "output" if self.in_output else self.item.kind

    @property
    def readable(self) -> str:
        """`marked` without the Markdown of a reply."""
        return without_markdown(self.marked) if self.kind == "reply" else self.marked

    @property
    def snippet(self) -> str:
        return " ".join(self.marked.replace(HIT_START, "").replace(HIT_END, "").split())


def snippet_of(text: str, terms: list[str]) -> str:
    spans = search_terms.spans(text, terms)
    start, end = spans[0] if spans else (0, 0)
    before = text[:start] if start <= _CONTEXT_CHARACTERS else "…" + text[start - _CONTEXT_CHARACTERS : start]
    return f"{before}{HIT_START}{text[start:end]}{HIT_END}{text[end : end + 2 * _CONTEXT_CHARACTERS]}"


async def _hits(index: Index, matches: list[Match], *, in_output: bool = False) -> list[Hit]:
    sessions = await index.sessions_by_id({match.item.session_id for match in matches}) if matches else {}
    return [
        # Characters that were indexed one by one are marked one by one, so the marks between them are removed.
        Hit(item, sessions[item.session_id], snippet.replace(HIT_END + HIT_START, ""), in_output, total)
        for item, snippet, total in matches
        if item.session_id in sessions
    ]


async def in_index(
    index: Index, typed: str, scope: Scope, *, one_per_session: bool = False, by_relevance: bool = False
) -> list[Hit]:
    """The sessions that an id, a hash or a pull request names, and then the matches in text."""
    named = await _named(index, typed, scope)
    in_text = await _in_text(index, typed, scope, one_per_session=one_per_session, by_relevance=by_relevance)
    listed = {hit.session.id for hit in named} if one_per_session else set()
    items = {hit.item.id for hit in named}
    return [*named, *(hit for hit in in_text if hit.session.id not in listed and hit.item.id not in items)][
        : scope.limit
    ]


async def _named(index: Index, typed: str, scope: Scope) -> list[Hit]:
    matches = []
    for item in await result_queries.named(index, typed, scope):
        name = item.name if item.kind == "commit" else f"#{item.name}"
        matches.append(Match(item, f"{HIT_START}{name}{HIT_END} {item.text}", 1))
    if _PART_OF_ID.fullmatch(part := typed.strip()):
        wanted = structs.replace(scope, only_main=False)
        for session in filter(wanted.holds, await index.sessions_with_id_part(part)):
            first = await index.first_item(session.id)
            if first and scope.since <= (session.last_activity_at or 0) and first.at < scope.until:
                matches.append(Match(first, f"{snippet_of(session.id, [part])} {session.title or ''}", 1))
    hits = await _hits(index, matches)
    return [structs.replace(hit, is_named=True) for hit in hits]


async def _in_text(index: Index, typed: str, scope: Scope, *, one_per_session: bool, by_relevance: bool) -> list[Hit]:
    """The matches in prompts, replies, commands, titles, the names of changed files and failed hooks' output."""
    if expression := fulltext.query(typed):
        matches = await search_queries.matches(
            index, expression, scope, one_per_session=one_per_session, by_relevance=by_relevance
        )
        return await _hits(index, await asyncio.to_thread(_with_snippets, matches, typed))
    terms = search_terms.terms(typed)
    items = await search_queries.containing(index, terms, scope) if terms else []
    if one_per_session:
        latest: dict[str, AnyItem] = {}
        for item in items:
            latest.setdefault(item.session_id, item)
        items = list(latest.values())
    return await _hits(index, [Match(item, snippet_of(item.text, terms), 1) for item in items])


def _with_snippets(matches: list[Match], typed: str) -> list[Match]:
    """The index ignores punctuation, so the words inside a term may be all that the text has of it."""
    terms = [*search_terms.terms(typed), *re.findall(r"[^\W_]+", typed)]
    return [match if match.snippet else match._replace(snippet=snippet_of(match.item.text, terms)) for match in matches]


async def in_output(index: Index, file_id: int, typed: str, scope: Scope) -> list[Hit]:
    """The matches in one transcript's tool output, newest first. Cancelling this stops the scan."""
    terms = search_terms.terms(typed)
    file = (await index.files_by_id([file_id])).get(file_id)
    if file is None or not terms:
        return []
    calls = await index.file_items(file_id, TOOL_CALLS)
    calls = [item for item in calls if not item.inherited and scope.since <= item.at < scope.until]
    stop = threading.Event()
    try:
        return await _hits(index, await asyncio.to_thread(_scan, file, calls, terms, stop), in_output=True)
    finally:
        stop.set()


def _scan(file: IndexedFile, calls: list[AnyItem], terms: list[str], stop: threading.Event) -> list[Match]:
    by_offset = {offset: item for item in calls for offset in item.output_offsets}
    folded_terms = [fold(term) for term in terms]
    # ASCII letters and digits are the same inside JSON, so a line that lacks them need not be parsed.
    needed = [run.encode() for term in folded_terms for run in re.findall(r"[a-z0-9]+", term)]
    found: dict[int, Match] = {}
    latest_found = -1
    for offset, line in lines.lines_at(file.path, by_offset, _LONGEST_SCANNED_RECORD):
        if stop.is_set():
            break
        item = by_offset[offset]
        # A script's output repeats that of its commands, which come after it and are found before it.
        is_repeat = isinstance(item.detail, Script) and latest_found > item.id
        if is_repeat or not _may_hold(line, needed):
            continue
        output = file.format.output(item, lines.record_in(line), file.path)
        folded_output = fold(output)
        if all(term in folded_output for term in folded_terms):
            found[item.id] = Match(item, snippet_of(output, terms), 1)
            latest_found = max(latest_found, item.id)
    return sorted(found.values(), key=lambda match: -match.item.id)


def _may_hold(line: bytes, needed: list[bytes]) -> bool:
    """A letter with an accent may fold to a needed one, so a line that has any is always parsed."""
    lowered = line.lower()
    return all(run in lowered for run in needed) or not line.isascii() or _ESCAPED_LETTER.search(line) is not None
