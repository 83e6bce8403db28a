"""The interface of a log format, and the folders and files that hold logs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from msgspec.json import Decoder

from dashboard.model.items import AnyItem, Compaction, Item, WindowEntry
from dashboard.model.rerun import HookRecord

if TYPE_CHECKING:
    from dashboard.settings import Settings
    from dashboard.sources.reader import Reader
    from dashboard.sources.values import Json

#: A file of `gauges` adds to a session, and is no session by itself.
Content = Literal["transcript", "titles", "hooks", "gauges"]


class LogFormat(ABC):
    """One kind of log file. Its methods run in worker processes too, so they use neither the clock nor the index."""

    name: ClassVar[str]
    content: ClassVar[Content]
    #: A record with one of these may be a failure, a request or a turn's end, so it never waits. None stands for all.
    urgent: ClassVar[tuple[bytes, ...] | None] = None

    @abstractmethod
    def roots(self, settings: Settings) -> list[Root]:
        """The folders that hold its files, or would. Several formats may share a folder."""

    @abstractmethod
    def key(self, path: str, name: str) -> str | None:
        """What identifies a log even after it is moved or compressed. None for a file that is not of this format."""

    def to_read(self, copies: list[LogFile]) -> list[LogFile]:
        """Which of several files with one key to read. The first keeps the key, and any other needs its own."""
        # A plain one is read before a compressed one, and a current one before an archived.
        return [
            min(copies, key=lambda log: (log.path.endswith(".zst"), log.root.archived, -log.signature.size, log.path))
        ]

    @abstractmethod
    def reader(self, file: LogFile, saved: bytes | None) -> Reader:
        """A reader at the start of a file, or the one that was saved as JSON."""

    def decoder(self) -> Decoder[Any]:
        """What makes a record of a line. If it refuses one, the reader gets the JSON object that is in the line."""
        return Decoder(dict)

    def mirror_mark(self, path: str) -> int | None:
        """For a mirror, a negative number that changes when its session goes on. None for a harness's own file."""
        return None

    def source(self, item: AnyItem, record: Json) -> str:
        """What was written or sent, from the record at an item's offset: a script, a diff or a hook's subject."""
        return ""

    def output(self, item: AnyItem, record: Json, path: str) -> str:
        """What was printed, from the record at one of an item's output offsets."""
        return ""

    def hook_record(self, start: Json, result: Json, path: str) -> HookRecord:
        """What the index leaves out of a hook's run, from the records at its offset and at its result's."""
        return HookRecord()

    def hook_fields(self, call: AnyItem, record: Json) -> Json:
        """What a call's record has of a hook's input. It lacks `tool_input` unless that is known exactly."""
        return {}

    def kept_by(self, compaction: Item[Compaction], record: Json) -> list[WindowEntry]:
        """What a compaction carried into the next context window, from the record at its offset."""
        return []


class Root(NamedTuple):
    path: str
    format: LogFormat
    #: How many folders below it a log may lie.
    depth: int
    #: The harness's folder that it belongs to.
    home: str = ""
    archived: bool = False
    #: Whether to ask the system for file events. A harness's whole home is too busy for that.
    watched: bool = True
    #: What `doctor` advises if it holds no logs.
    advice: str | None = None
    #: Whether it holds codexdash's copies of the logs of `home`.
    kept: bool = False
    #: The harness's own folder, if these files are only a cache of what it holds.
    mirror_of: str = ""


class Signature(NamedTuple):
    """It changes whenever the content may have. The ctime shows a rewrite that put the mtime back."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


class LogFile(NamedTuple):
    key: str
    path: str
    root: Root
    signature: Signature
    #: The paths of the other logs of its name, whose start it may share.
    follows: tuple[str, ...] = ()
    #: The path of a log of another name that it began as a copy of. Only the index knows this.
    original: str = ""
