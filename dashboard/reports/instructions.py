"""What the model was told: each instruction with its size, and the turns at which the settings changed."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from dashboard.events import Item
from dashboard.reports.timeline import Timeline

#: Codex cuts project instructions here, unless `project_doc_max_bytes` is raised.
AGENTS_LIMIT = 32 << 10


class Told(NamedTuple):
    item: Item
    #: The thread's own turn, from 1. Zero is before its first.
    turn: int
    mark: str

    @property
    def warning(self) -> str | None:
        if self.item.name == "AGENTS.md" and self.item.data["size"] >= AGENTS_LIMIT:
            return "reaches Codex's 32 KiB limit, so its end may have been cut"
        return None


def parts(timeline: Timeline) -> list[Told]:
    starts = [entry.item.at for entry in timeline.entries if entry.item.kind == "turn" and entry.mark != "inherited"]
    return [Told(entry.item, bisect_right(starts, entry.item.at), entry.mark) for entry in timeline.told]
