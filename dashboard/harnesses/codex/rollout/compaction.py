"""The model's context window: how full it is, and what each compaction did to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import structs

from dashboard import text
from dashboard.harnesses.codex.rollout import messages
from dashboard.harnesses.codex.rollout.records import Completion
from dashboard.harnesses.codex.rollout.turns import TurnTracker
from dashboard.model.items import Compaction, ContentGroup, Item, Trigger, WindowContents, WindowEntry
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, sequence, string

#: In a file with no turn markers, a prompt that is logged this soon after a compaction was typed before it.
_TYPED_BEFORE_SECONDS = 0.5
#: An estimate of the window's size belongs to a compaction if it comes this soon after it.
_ESTIMATE_SECONDS = 5
_INDEXED_SUMMARY = 32_000


def kept_entries(payload: Json) -> Iterator[WindowEntry]:
    """What a `compacted` record carries into the next window."""
    for entry in map(mapping, sequence(payload.get("replacement_history"))):
        kind = string(entry.get("type"))
        if kind.endswith("_call"):
            yield WindowEntry("tool_calls", string(entry.get("name")) or kind, string(entry.get("call_id")))
        elif entry.get("role") == "user" and (typed := messages.prompt(messages.parts(entry.get("content")))):
            yield WindowEntry("prompts", typed)
        elif entry.get("role") == "assistant":
            yield WindowEntry("replies", messages.joined(entry.get("content")))


@dataclass(slots=True)
class WindowTracker:
    held: WindowContents = field(default_factory=WindowContents)
    #: False if `held` is wrong, because some history is in another file or was rewound.
    is_complete: bool = True
    #: The latest compaction, for as long as later records may add to it.
    latest: Item[Compaction] | None = None
    #: Older versions log the new size before the compaction. This keeps the size that it replaced.
    size_before_estimate: int | None = None
    after_tool_output: bool = False

    def measured(self, log: Log, tokens: int) -> None:
        """The model reported the size of a request."""
        self.size_before_estimate = None
        log.session.context.used = tokens

    def estimated(self, log: Log, tokens: int) -> None:
        """Codex estimated the size, which it does just before or just after it logs a compaction."""
        latest, context = self.latest, log.session.context
        if latest and latest.detail.tokens_after is None and log.at - latest.at < _ESTIMATE_SECONDS:
            log.update(latest).detail.tokens_after = tokens
        elif tokens != context.used:
            self.size_before_estimate = context.used
        context.used = tokens

    def compacted(self, log: Log, payload: Json, turns: TurnTracker) -> None:
        session = log.session
        compaction = Compaction(tokens_before=session.context.used, window_number=integer(payload.get("window_number")))
        if self.size_before_estimate is not None:
            compaction.tokens_before = self.size_before_estimate
            compaction.tokens_after = session.context.used
            self.size_before_estimate = None
        if self._is_inside_turn(turns):
            compaction.trigger = "auto"
        history = map(mapping, sequence(payload.get("replacement_history")))
        compaction.encrypted = any(entry.get("type") in ("compaction", "compaction_summary") for entry in history)
        self._count_kept_and_dropped(compaction, payload)

        item = self.latest = log.add(compaction, _summary(payload))
        item.context = compaction.tokens_before
        if log.inherited:
            return
        session.counts.compactions += 1
        if turns.is_open() and session.turn.worked_at:
            item.duration_ms = max(0, round((log.at - session.turn.worked_at) * 1000))

    def _is_inside_turn(self, turns: TurnTracker) -> bool:
        if turns.marked:
            return turns.is_open() and (turns.worked or turns.prompted)
        return self.after_tool_output

    def _count_kept_and_dropped(self, compaction: Compaction, payload: Json) -> None:
        held, kept = self.held, WindowContents()
        if payload.get("replacement_history") is not None:
            for entry in kept_entries(payload):
                kept.add(entry.group)
            compaction.kept = structs.replace(kept)
            if self.is_complete:
                compaction.dropped = WindowContents(
                    prompts=max(0, held.prompts - kept.prompts),
                    replies=max(0, held.replies - kept.replies),
                    tool_calls=max(0, held.tool_calls - kept.tool_calls),
                )
        self.held = kept
        self.is_complete = compaction.kept is not None

    def compaction_event(self, log: Log, event: Completion) -> None:
        """A compaction's second record, which is the only one that says how long it took."""
        started, completed = event.started_at_ms, event.completed_at_ms
        if self.latest and started and completed and completed > started:
            log.update(self.latest).duration_ms = completed - started

    def add(self, log: Log, group: ContentGroup, turns: TurnTracker) -> None:
        """Something joined the window. A compaction just before it was part of the same turn, and so automatic."""
        self.held.add(group)
        self.after_tool_output = False
        if self.latest:
            is_new_turn = group == "prompts" and not turns.marked and log.at - self.latest.at > _TYPED_BEFORE_SECONDS
            self.close(log, "manual" if is_new_turn else "auto")

    def close(self, log: Log, trigger: Trigger | None) -> None:
        """No later record is about the latest compaction. It gets this trigger unless it has one."""
        if self.latest and self.latest.detail.trigger is None:
            log.update(self.latest).detail.trigger = trigger
        self.latest = None


def _summary(payload: Json) -> str:
    summary = string(payload.get("message"))
    if summary.startswith(messages.SUMMARY_OPENING):
        summary = summary.partition("\n")[2] or summary
    return text.clip(summary, _INDEXED_SUMMARY)
