"""What every reader has in common. It takes records and makes items, and it can be saved between any two records."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from dashboard.model.items import AnyItem, D, Item
from dashboard.model.session import Session
from dashboard.model.tokens import RateLimit, Tokens, Usage
from dashboard.model.work import Activity, Span
from dashboard.sources.values import timestamp

_MAX_UNKNOWN_TYPES = 50
_LONGEST_TYPE_NAME = 60
#: The clock of a machine that writes to a shared folder may be this far ahead of the folder's.
_CLOCK_SLACK_SECONDS = 900


class Landmark(NamedTuple):
    """A record by which the copies of a log can be found."""

    key: str
    at: float
    #: Whether something in it names another session, which makes this log the less likely original.
    is_foreign: bool


@dataclass(slots=True)
class Log:
    """A reader's place in its file, and what it has produced there.

    Two rules follow from saving a reader as JSON. A change to an item is stored only if `update` is called for it. An
    item that the reader holds in two places becomes two separate copies when the reader is restored.

    What lasts as long as a reader is a dataclass, whose fields are quicker to set. What is made for each record is a
    struct, which is quicker to make. It has `gc=False`, because what can be saved as JSON has no cycles.
    """

    session: Session
    #: The time and offset of the record that is being read.
    at: float = 0.0
    offset: int = 0
    #: The latest time of any record. It is quicker to set than the session's `last_activity_at`, which is copied from
    #: it only when a batch is made. So a reader must use this one.
    latest_at: float = 0.0
    #: No record can have been written after its file was, so a time past `latest_believed` comes from a wrong clock.
    modified_at: float = 0.0
    latest_believed: float = 1e18
    has_only_future_times: bool = False
    item_count: int = 0
    #: Whether the records being read were copied from a parent session.
    inherited: bool = False
    #: The number of lines that could not be used, by cause.
    skipped: dict[str, int] = field(default_factory=dict)
    #: The number of records of each type that the reader does not know.
    unknown: dict[str, int] = field(default_factory=dict)
    #: The same for records that are no part of the conversation. A harness adds such types all the time.
    unknown_side: dict[str, int] = field(default_factory=dict)
    #: The items that were added or updated since the last `drain`, by id.
    changed: dict[int, AnyItem] = field(default_factory=dict)
    #: What was spent and done, the rate limits that moved and the landmarks since the last batch was made.
    usage: list[Usage] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    moved_limits: list[RateLimit] = field(default_factory=list)
    landmarks: list[Landmark] = field(default_factory=list)

    def add(self, detail: D, text: str = "", name: str = "") -> Item[D]:
        session = self.session
        item = Item(self.item_count, session.id, self.at, self.offset, detail, text, name)
        item.context = session.context.used
        if self.inherited:
            item.inherited = True
        self.changed[item.id] = item
        self.item_count += 1
        return item

    def update(self, item: Item[D]) -> Item[D]:
        """Have an item stored again, with any changes that are made to it before the next record."""
        self.changed[item.id] = item
        return item

    def spend(self, usage: Usage) -> None:
        self.usage.append(usage)

    def drain_usage(self) -> list[Usage]:
        """The session's totals take it in only now, because one sum is much quicker than many."""
        usage, self.usage, session = self.usage, [], self.session
        if usage:
            session.add_tokens(Tokens.sum([each.tokens for each in usage]))
            if session.first_spent_at is None:
                session.first_spent_at = usage[0].at
        return usage

    def took(self, activity: Activity, start: float, end: float) -> None:
        if end >= start and not self.inherited:
            self.spans.append((activity, start, end))

    def drain(self) -> list[AnyItem]:
        items = list(self.changed.values())
        self.changed = {}
        return items

    def stamp(self, written: object) -> None:
        """Take the time from a record's timestamp. A record without one keeps the time of the record before it."""
        if at := timestamp(written):
            self.set_time(at)

    def set_time(self, at: float) -> None:
        if at > self.latest_believed:
            # A time in the future counts as none, unless the file has no better. Then the file's own time is used.
            self.has_only_future_times |= not self.latest_at
            if not self.has_only_future_times:
                return
            at = self.modified_at
        if at > self.latest_at:
            if not self.latest_at:
                self.session.started_at = at
            self.at = self.latest_at = at
        elif at > 0.0:
            self.at = at

    def set_file_times(self, modified_at: float, changed_at: float) -> None:
        self.modified_at = modified_at
        self.latest_believed = max(modified_at, changed_at) + _CLOCK_SLACK_SECONDS

    def skip(self, cause: str) -> None:
        self.skipped[cause] = self.skipped.get(cause, 0) + 1

    def unknown_type(self, *path: str) -> None:
        _count_type(self.unknown, path)

    def unknown_side_type(self, *path: str) -> None:
        _count_type(self.unknown_side, path)


def _count_type(counts: dict[str, int], path: tuple[str, ...]) -> None:
    def shown(part: str) -> str:
        # These names go into bug reports, so anything that might be a person's text is left out.
        return part if part.replace("-", "_").isidentifier() and len(part) <= _LONGEST_TYPE_NAME else "?"

    name = "/".join(map(shown, path))
    if name not in counts and len(counts) >= _MAX_UNKNOWN_TYPES:
        name = "?"
    counts[name] = counts.get(name, 0) + 1


class Reader(Protocol):
    """A dataclass or a struct whose fields are all of its state."""

    log: Log

    def read(self, record: Any) -> None:
        """A record is a JSON object, or a struct from the format's decoder."""

    def summary(self) -> Session | None:
        """What the records so far say about the file's session, if it has one."""
