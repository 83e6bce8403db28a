"""The mirrors as a log format."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec

from dashboard.harnesses.opencode import places
from dashboard.model.items import AnyItem, Patch, Reasoning
from dashboard.settings import Settings
from dashboard.sources.formats import LogFile, LogFormat, Root
from dashboard.sources.values import Json, compact, mapping, string

if TYPE_CHECKING:
    from dashboard.sources.reader import Reader


class MirrorFormat(LogFormat):
    name = "opencode-mirror"
    content = "transcript"
    urgent = (b'"question"', b'"error"')

    def roots(self, settings: Settings) -> list[Root]:
        """The mirror itself says when it has written, so no file events are needed."""
        home = str(settings.opencode_home)
        return [Root(str(places.mirrors_folder(settings)), self, 1, home, watched=False, mirror_of=home)]

    def key(self, path: str, name: str) -> str | None:
        return name if name.startswith("ses_") and name.endswith(".jsonl") else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.opencode.reader import MirrorReader

        return msgspec.json.decode(saved, type=MirrorReader) if saved else MirrorReader.start(file.path)

    def mirror_mark(self, path: str) -> int:
        from dashboard.harnesses.opencode.mirror_file import cursor_of

        return -cursor.messages if (cursor := cursor_of(path)) else 0

    def source(self, item: AnyItem, record: Json) -> str:
        from dashboard.harnesses.opencode import tools

        given = mapping(record.get("input"))
        match item.detail:
            case Reasoning():
                return string(record.get("text"))
            case Patch(diff_in_result=True) as patch:
                files = [(each.path, diff) for each, diff in tools.reported(record, patch.files[0].path, patch.folder)]
            case Patch() as patch:
                files = [(path.removeprefix(f"{patch.folder}/"), diff) for path, diff in tools.requested(given)]
            case _:
                return string(given.get("prompt")) or (compact(given) if given else "")
        return "\n".join(line for path, diff in files for line in (f"*** {path}", *diff))

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        return "" if isinstance(item.detail, Patch) and item.outcome == "completed" else string(record.get("output"))
