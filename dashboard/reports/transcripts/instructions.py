"""What the model was told: each instruction with its size, and the turns at which the settings changed."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from dashboard.model.items import AnyItem, Instruction, Turn
from dashboard.reports.transcripts.timeline import Mark, Timeline


class InstructionRow(NamedTuple):
    #: An instruction, or a change of settings.
    item: AnyItem
    #: The session's own turn in which it came, from 1. Zero is before the first.
    turn: int
    mark: Mark

    @property
    def size(self) -> int:
        return self.item.detail.size if isinstance(self.item.detail, Instruction) else 0

    @property
    def warning(self) -> str | None:
        return self.item.detail.warning if isinstance(self.item.detail, Instruction) else None


def rows(timeline: Timeline) -> list[InstructionRow]:
    own = (entry.item for entry in timeline.entries if entry.mark != "inherited")
    starts = [item.at for item in own if isinstance(item.detail, Turn)]
    return [
        InstructionRow(entry.item, bisect_right(starts, entry.item.at), entry.mark) for entry in timeline.instructions
    ]
