"""Where Han's event files and the captured hook runs are. Han logs the hooks of many harnesses in one format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import msgspec

from dashboard.model.config import HookJudge
from dashboard.model.items import AnyItem, HookSource
from dashboard.model.rerun import HookRecord
from dashboard.model.session import Session
from dashboard.sources import discovery
from dashboard.sources.formats import LogFile, LogFormat, Root
from dashboard.sources.values import Json, mapping, string

if TYPE_CHECKING:
    from dashboard.settings import Settings
    from dashboard.sources.reader import Reader

SUFFIX = "-han.jsonl"


class HanFormat(LogFormat):
    name: ClassVar[HookSource] = "han"
    content = "hooks"
    urgent = (b'"success":false', b'"success": false', b"deny", b"block")
    #: Han judges its own hooks.
    _judges: Mapping[str, HookJudge] = {}

    def roots(self, settings: Settings) -> list[Root]:
        folders = {entry.path for entry in discovery.entries(str(settings.han_home))}
        folders = {folder for folder in folders if os.path.isdir(f"{folder}/projects")}
        # This one is listed even before it exists, so that `doctor` shows where Han would write.
        folders.add(f"{settings.han_home}/codex")
        advice = "Optional: Han writes here when one of its hooks runs."
        of_bridges = [Root(f"{folder}/projects", self, 1, advice=advice) for folder in sorted(folders)]
        of_core = [Root(f"{home}/projects", self, 1, home=str(home), advice=advice) for home in settings.claude_homes]
        return of_bridges + of_core

    def key(self, path: str, name: str) -> str | None:
        return path if name.endswith(SUFFIX) else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.sources.han_reader import HanReader
        from dashboard.sources.reader import Log

        if saved:
            reader = msgspec.json.decode(saved, type=HanReader)
        else:
            session = Session(os.path.basename(file.path).removesuffix(SUFFIX), self._default_harness(file.root))
            reader = HanReader(Log(session), file.path, self.name)
        reader.use_judges(self._judges)
        return reader

    def _default_harness(self, root: Root) -> str:
        """The harness of records that name none. Han core writes into Claude Code's home, and a bridge into its own."""
        return "claude-code" if root.home else os.path.basename(os.path.dirname(root.path))

    def source(self, item: AnyItem, record: Json) -> str:
        return string(mapping(record.get("data")).get("subject"))

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        from dashboard.sources import han_reader

        return han_reader.output(mapping(han_reader.resolve(path, record).get("data")))

    def hook_record(self, start: Json, result: Json, path: str) -> HookRecord:
        from dashboard.sources import han_reader

        record = han_reader.resolve(path, start)
        # Han core's directory may be relative.
        folder = os.path.join(string(record.get("cwd")), string(mapping(record.get("data")).get("directory")))
        return HookRecord(folder)


class CaptureFormat(HanFormat):
    name = "capture"

    def __init__(self, judges: Mapping[str, HookJudge]) -> None:
        """`judges` has each harness's judge, by its name. They are pickled with the format."""
        self._judges = judges

    def roots(self, settings: Settings) -> list[Root]:
        advice = "Optional: `codexdash capture on` records the runs of your own hooks here."
        return [Root(str(settings.capture_dir), self, 0, advice=advice)]

    def hook_record(self, start: Json, result: Json, path: str) -> HookRecord:
        from dashboard.sources import captured

        data = mapping(start.get("data"))
        stdout = captured.stdout_of(mapping(result.get("data"))) or ""
        return HookRecord(string(start.get("cwd")), string(data.get("command")), captured.input_of(data), stdout)

    def _default_harness(self, root: Root) -> str:
        return "codex"
