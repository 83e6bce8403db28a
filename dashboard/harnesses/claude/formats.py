"""Where Claude Code keeps its transcripts. The reader is imported only when it is needed, to keep starts quick."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from dashboard.harnesses.claude import namesakes
from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.model.items import AnyItem
from dashboard.model.rerun import HookRecord
from dashboard.sources.formats import LogFile, LogFormat, Root

if TYPE_CHECKING:
    from dashboard.settings import Settings
    from dashboard.sources.reader import Reader
    from dashboard.sources.values import Json

#: The deepest transcripts are in PROJECT/SESSION/subagents/workflows/RUN.
_DEPTH = 5
#: Claude Code runs these for itself, and their files repeat the records of their parent.
_OWN_AGENTS = ("agent-acompact-", "agent-aprompt_suggestion-", "agent-aside_question-")


def kept_folder(settings: Settings, home: Path) -> str:
    """Where the archive has a home's `projects`. It stays the same if the user's own folder moves."""
    is_users = home.is_relative_to(Path.home())
    place = Path("home", home.relative_to(Path.home())) if is_users else Path("root", *home.parts[1:])
    return str(settings.archive_dir / "v1" / place / "projects")


class TranscriptFormat(LogFormat):
    name = "claude-transcript"
    content = "transcript"
    urgent = (
        b"blocking_error", b"hook_cancelled", b"hook_error", b"hook error", b"stop_hook_summary", b"turn_duration",
        b"AskUserQuestion", b"ExitPlanMode",
    )  # fmt: skip

    def roots(self, settings: Settings) -> list[Root]:
        advice = "Run Claude Code once, or set homes.claude to its home."
        own = [Root(f"{home}/projects", self, _DEPTH, str(home), advice=advice) for home in settings.claude_homes]
        copies = {kept_folder(settings, home): str(home) for home in settings.claude_homes}
        kept = [Root(path, self, _DEPTH, home, watched=False, kept=True) for path, home in copies.items()]
        return own + [root for root in kept if os.path.isdir(root.path)]

    def key(self, path: str, name: str) -> str | None:
        """The folder is left out, because people copy a project's transcripts when they move the project."""
        name = name.removesuffix(".zst")
        if not name.endswith(".jsonl"):
            return None
        is_subagent = name.startswith("agent-") and not name.startswith(_OWN_AGENTS)
        return name if is_subagent or SESSION_ID.fullmatch(name.removesuffix(".jsonl")) else None

    def to_read(self, copies: list[LogFile]) -> list[LogFile]:
        return namesakes.to_read(copies)

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.claude.transcript.reader import TranscriptReader

        return msgspec.json.decode(saved, type=TranscriptReader) if saved else TranscriptReader.start(file)

    def decoder(self) -> msgspec.json.Decoder[Any]:
        from dashboard.harnesses.claude.transcript.records import DECODER

        return DECODER

    def source(self, item: AnyItem, record: Json) -> str:
        from dashboard.harnesses.claude.transcript import bodies

        return bodies.source(item, record)

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        from dashboard.harnesses.claude.transcript import bodies

        return bodies.output(item, record)

    def hook_fields(self, call: AnyItem, record: Json) -> Json:
        from dashboard.harnesses.claude.transcript import bodies

        return bodies.hook_fields(call, record)

    def hook_record(self, start: Json, result: Json, path: str) -> HookRecord:
        from dashboard.sources.values import mapping, string

        return HookRecord(string(start.get("cwd")), stdout=string(mapping(result.get("attachment")).get("stdout")))


class StatusLineFormat(LogFormat):
    name = "claude-status-line"
    content = "gauges"
    urgent = ()

    def roots(self, settings: Settings) -> list[Root]:
        return [Root(f"{settings.connect_dir}/status", self, 0)]

    def key(self, path: str, name: str) -> str | None:
        return path if name.endswith(".jsonl") else None

    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        from dashboard.harnesses.claude.connect.readings import StatusLineReader

        return msgspec.json.decode(saved, type=StatusLineReader) if saved else StatusLineReader.start(file)
