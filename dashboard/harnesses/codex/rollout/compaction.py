"""The model's context window: how full it is, and what each compaction did to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard import text
from dashboard.events import Item, Json
from dashboard.harnesses.codex.rollout import messages
from dashboard.harnesses.codex.rollout.turns import Turns
from dashboard.sources.reader import Log
from dashboard.sources.values import integer, mapping, sequence, string

GROUPS = ("prompts", "replies", "tool_calls")
#: Without turn markers: a prompt logged this soon after a compaction was typed before it.
_SAME_MOMENT_SECONDS = 0.5
_INDEXED_SUMMARY = 32_000


class Carried(NamedTuple):
    """One entry of a `replacement_history`."""

    group: str
    text: str
    call_id: str


def carried(payload: Json) -> Iterator[Carried]:
    for entry in map(mapping, sequence(payload.get("replacement_history"))):
        kind = string(entry.get("type"))
        if kind.endswith("_call"):
            yield Carried("tool_calls", string(entry.get("name")) or kind, string(entry.get("call_id")))
        elif entry.get("role") == "user" and (typed := messages.prompt(messages.parts(entry.get("content")))):
            yield Carried("prompts", typed, "")
        elif entry.get("role") == "assistant":
            yield Carried("replies", messages.joined(entry.get("content")), "")


@dataclass(slots=True)
class Window:
    #: How many of each group the window holds.
    held: dict[str, int] = field(default_factory=lambda: dict.fromkeys(GROUPS, 0))
    #: False when `held` misses something: history in another file, or a rewind.
    complete: bool = True
    #: The latest compaction, while later records may still add to it.
    latest: Item | None = None
    #: Older versions write the new size before the compaction, and newer ones after.
    size_before_estimate: int | None = None
    after_output: bool = False

    def measured(self, log: Log, tokens: int, *, estimate: bool) -> None:
        session = log.session
        if not estimate:
            self.size_before_estimate = None
            session.context_tokens = tokens
            return
        if self.latest and self.latest.data["tokens_after"] is None and log.at - self.latest.at < 5:
            log.update(self.latest).data["tokens_after"] = tokens
        elif tokens != session.context_tokens:
            self.size_before_estimate = session.context_tokens
        session.context_tokens = tokens

    def compacted(self, log: Log, payload: Json, turns: Turns) -> None:
        session, message = log.session, string(payload.get("message"))
        if message.startswith(messages.SUMMARY_OPENING):
            message = message.partition("\n")[2] or message
        before, after = session.context_tokens, None
        if self.size_before_estimate is not None:
            before, after, self.size_before_estimate = self.size_before_estimate, before, None
        item = self.latest = log.add("compaction", text.clip(message, _INDEXED_SUMMARY))
        in_turn = turns.is_open and (turns.worked or turns.prompted) if turns.marked else self.after_output
        history = sequence(payload.get("replacement_history"))
        item.context = before
        item.data = {
            "trigger": "auto" if in_turn else None,
            "tokens_before": before,
            "tokens_after": after,
            "encrypted": any(mapping(entry).get("type") in ("compaction", "compaction_summary") for entry in history),
            "window": integer(payload.get("window_number")),
        }
        if turns.is_open and session.worked_at and not log.inherited:
            item.duration_ms = max(0, round((log.at - session.worked_at) * 1000))
        kept = dict.fromkeys(GROUPS, 0)
        if "replacement_history" in payload and payload["replacement_history"] is not None:
            for entry in carried(payload):
                kept[entry.group] += 1
            item.data["kept"] = dict(kept)
            if self.complete:
                item.data["dropped"] = {group: max(0, self.held[group] - kept[group]) for group in GROUPS}
        self.held, self.complete = kept, "kept" in item.data
        session.compactions += not log.inherited

    def echoed(self, log: Log, event: Json) -> None:
        """A compaction's second record, which alone says how long it took."""
        started, completed = integer(event.get("started_at_ms")), integer(event.get("completed_at_ms"))
        if self.latest and started and completed and completed > started:
            log.update(self.latest).duration_ms = completed - started

    def note(self, log: Log, group: str, turns: Turns) -> None:
        """Something joined the window. If a compaction came just before, it was not a turn of its own."""
        self.held[group] += 1
        self.after_output = False
        if self.latest:
            asked_later = group == "prompts" and not turns.marked and log.at - self.latest.at > _SAME_MOMENT_SECONDS
            self.close(log, "manual" if asked_later else "auto")

    def close(self, log: Log, trigger: str | None) -> None:
        if self.latest and self.latest.data["trigger"] is None:
            log.update(self.latest).data["trigger"] = trigger
        self.latest = None
