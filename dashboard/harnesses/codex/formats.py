"""Where Codex keeps its logs. The readers are imported only when there is something to read, to keep starts quick."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import msgspec

from dashboard.model.items import AnyItem, Compaction, Item, WindowEntry
from dashboard.model.session import Session
from dashboard.sources.formats import LogFile, LogFormat, Root

if TYPE_CHECKING:
    from dashboard.settings import Settings
    from dashboard.sources.reader import Reader
    from dashboard.sources.values import Json

#: Codex uses three levels of folders. The rest allows for people who sort their archive.
_DEPTH = 5


class RolloutFormat(LogFormat):
    name = "rollout"
    content = "transcript"
    urgent = (
        b"require_escalated", b"additional_permissions", b"request_user_input", b"request_permissions",
        b"task_complete", b"turn_aborted", b"<hook_prompt", b"blocked by",
    )  # fmt: skip

    def roots(self, settings: Settings) -> list[Root]:
        roots = []
        advice = "Run Codex once, or point --codex-home at its home."
        for home in map(str, settings.all_homes):
            roots.append(Root(f"{home}/sessions", self, _DEPTH, home, advice=advice))
            roots.append(Root(f"{home}/archived_sessions", self, _DEPTH, home, archived=True))
        return roots

    def key(self, path: str, name: str) -> str | None:
        name = name.removesuffix(".zst")
        return name if name.startswith("rollout-") and name.endswith(".jsonl") else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.codex.rollout.reader import RolloutReader

        return msgspec.json.decode(saved, type=RolloutReader) if saved else RolloutReader.start(file.key)

    def decoder(self) -> msgspec.json.Decoder[Any]:
        from dashboard.harnesses.codex.rollout.reader import DECODER

        return DECODER

    def source(self, item: AnyItem, record: Json) -> str:
        from dashboard.harnesses.codex.rollout import bodies

        return bodies.source(item, record)

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        from dashboard.harnesses.codex.rollout import bodies

        return bodies.output(item, record)

    def hook_fields(self, call: AnyItem, record: Json) -> Json:
        from dashboard.harnesses.codex.rollout import bodies

        given = bodies.tool_input(call, record)
        return {} if given is None else {"tool_input": given}

    def kept_by(self, compaction: Item[Compaction], record: Json) -> list[WindowEntry]:
        from dashboard.harnesses.codex.rollout.bodies import payload
        from dashboard.harnesses.codex.rollout.compaction import kept_entries

        return list(kept_entries(payload(record)))


class TitleFormat(LogFormat):
    name = "codex-titles"
    content = "titles"

    def roots(self, settings: Settings) -> list[Root]:
        return [Root(str(home), self, 0, str(home), watched=False) for home in settings.all_homes]

    def key(self, path: str, name: str) -> str | None:
        return path if name == "session_index.jsonl" else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.codex.titles import TitleReader

        return msgspec.json.decode(saved, type=TitleReader) if saved else TitleReader.start()


class DaemonHookFormat(LogFormat):
    """The hook runs that the daemon reported while codexdash listened. Each session has a file."""

    name = "daemon-hooks"
    content = "hooks"
    urgent = (b'"failed"', b'"blocked"', b'"stopped"')
    SUFFIX = ".jsonl"

    def roots(self, settings: Settings) -> list[Root]:
        return [Root(str(settings.daemon_hooks_dir), self, 0)]

    def key(self, path: str, name: str) -> str | None:
        return path if name.endswith(self.SUFFIX) else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.codex.daemon_hook_reader import DaemonHookReader
        from dashboard.sources.reader import Log

        if saved:
            return msgspec.json.decode(saved, type=DaemonHookReader)
        return DaemonHookReader(Log(Session(os.path.basename(file.path).removesuffix(self.SUFFIX), "codex")))

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        from dashboard.harnesses.codex import daemon_hook_reader

        return daemon_hook_reader.output(record)
