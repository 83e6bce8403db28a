"""What the model's context window holds, and what compactions and rewinds took out of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard import text
from dashboard.harnesses.claude.transcript.replays import SeenRecords
from dashboard.model.items import Compaction, ContentGroup, Item, Rewind, Trigger, WindowContents
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, sequence, string

_INDEXED_SUMMARY = 32_000
_REMEMBERED_PROMPTS = 100
_TRIGGERS: dict[str, Trigger] = {"auto": "auto", "manual": "manual"}
#: Claude Code puts words of its own after the summary.
_AFTERWORDS = ("\n\nIf you need specific details from before compaction", "\nPlease continue the conversation from")


class _PromptPlace(NamedTuple):
    #: The uuid of the record that it follows.
    parent: str
    offset: int


@dataclass(slots=True)
class WindowTracker:
    #: The offsets of the records that the window holds, with one entry for each thing in them.
    held: dict[ContentGroup, list[int]] = field(default_factory=dict)
    prompts: list[_PromptPlace] = field(default_factory=list)
    #: The latest compaction, until a response follows it.
    latest: Item[Compaction] | None = None

    def add(self, log: Log, group: ContentGroup) -> None:
        self.held.setdefault(group, []).append(log.offset)

    def add_prompt(self, log: Log, parent: str) -> None:
        self.add(log, "prompts")
        self.prompts.append(_PromptPlace(parent, log.offset))
        del self.prompts[:-_REMEMBERED_PROMPTS]

    def note_any_rewind(self, log: Log, parent: str) -> None:
        """A rewind has no record. It shows when a prompt follows the same record as an earlier prompt did."""
        for position, earlier in enumerate(self.prompts if parent else ()):
            if earlier.parent == parent:
                log.add(Rewind(len(self.prompts) - position))
                del self.prompts[position:]
                for offsets in self.held.values():
                    offsets[:] = [offset for offset in offsets if offset < earlier.offset]
                return

    def compacted(self, log: Log, facts: Json, seen: SeenRecords) -> None:
        session = log.session
        kept, dropped = WindowContents(), WindowContents()
        preserved = _preserved_offsets(facts, seen)
        for group, offsets in self.held.items():
            for offset in offsets:
                (kept if offset in preserved else dropped).add(group)
            offsets[:] = [offset for offset in offsets if offset in preserved]
        compaction = Compaction(
            trigger=_TRIGGERS.get(string(facts.get("trigger"))),
            tokens_before=integer(facts.get("preTokens")) or session.context.used,
            tokens_after=integer(facts.get("postTokens")),
            kept=kept,
            dropped=dropped,
            kept_offsets=sorted({offset for offsets in self.held.values() for offset in offsets}),
        )
        item = self.latest = log.add(compaction)
        item.context = compaction.tokens_before
        item.duration_ms = integer(facts.get("durationMs"))
        session.context.used, session.context.warm_until = compaction.tokens_after, None
        if not log.inherited:
            session.counts.compactions += 1

    def summarised(self, log: Log, written: str) -> None:
        if self.latest is None or self.latest.text:
            return
        summary = written.partition("Summary:\n")[2] or written
        for afterword in _AFTERWORDS:
            summary = summary.partition(afterword)[0]
        log.update(self.latest).text = text.clip(summary.strip(), _INDEXED_SUMMARY)

    def note_size(self, log: Log, request_size: int) -> None:
        """Old versions give no size after a compaction. The next request holds all that was left."""
        if self.latest and self.latest.detail.tokens_after is None:
            log.update(self.latest).detail.tokens_after = request_size
        self.latest = None


def _preserved_offsets(facts: Json, seen: SeenRecords) -> set[int] | range:
    """A compaction names the records that it kept, or the first and the last. If it names none, it kept none."""
    if uuids := sequence(mapping(facts.get("preservedMessages")).get("uuids")):
        return {offset for offset in map(seen.offset_of, uuids) if offset is not None}
    segment = mapping(facts.get("preservedSegment"))
    first, last = seen.offset_of(segment.get("headUuid")), seen.offset_of(segment.get("tailUuid"))
    return set() if first is None or last is None else range(first, last + 1)
