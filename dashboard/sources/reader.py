"""What every reader has in common: it takes records, yields items, and can be put away between any two."""

from __future__ import annotations

import types
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from typing import Any, Protocol, TypeVar, get_args, get_origin, get_type_hints

from dashboard.events import Item, Json, Kind, Session
from dashboard.sources.values import timestamp

_MAX_UNKNOWN_TYPES = 50
T = TypeVar("T")


@dataclass(slots=True)
class Log:
    """The reader's place in its file, and what it has produced there."""

    session: Session
    at: float = 0
    offset: int = 0
    count: int = 0
    inherited: bool = False
    #: Lines that could not be used, by cause.
    skipped: dict[str, int] = field(default_factory=dict)
    #: Record types that no reader knows, with their counts.
    unknown: dict[str, int] = field(default_factory=dict)
    # orjson leaves fields with an underscore out of the saved state.
    _changed: dict[int, Item] = field(default_factory=dict)

    def add(self, kind: Kind, text: str = "", name: str = "", **data: Any) -> Item:
        session = self.session
        item = Item(
            self.count, session.id, kind, self.at, self.offset, text, name,
            None, None, None, None, session.context_tokens, self.inherited, data,
        )  # fmt: skip
        self._changed[self.count] = item
        self.count += 1
        return item

    def update(self, item: Item) -> Item:
        """Have an item stored again, with whatever is changed in it before the next record."""
        self._changed[item.id] = item
        return item

    def drain(self) -> list[Item]:
        items, self._changed = list(self._changed.values()), {}
        return items

    def stamp(self, written: object) -> None:
        if at := timestamp(written):
            self.at = at
            session = self.session
            if session.last_activity_at is None:
                session.started_at = session.last_activity_at = at
            elif at > session.last_activity_at:
                session.last_activity_at = at

    def skip(self, cause: str) -> None:
        self.skipped[cause] = self.skipped.get(cause, 0) + 1

    def unknown_type(self, *path: str) -> None:
        # A type's name goes into bug reports, so anything that is not an identifier stays out.
        name = "/".join(part if part.isidentifier() and len(part) <= 60 else "?" for part in path)
        if name not in self.unknown and len(self.unknown) >= _MAX_UNKNOWN_TYPES:
            name = "?"
        self.unknown[name] = self.unknown.get(name, 0) + 1


class Reader(Protocol):
    """A dataclass whose fields are all of its state."""

    log: Log

    def read(self, record: Json) -> None: ...

    def summary(self) -> Session | None:
        """What the records so far say of the file's session, if it has one."""


def restore(kind: type[T], saved: object) -> T:
    """Rebuild a reader from the JSON of its fields."""
    restored: T = _builder(kind)(saved)  # type: ignore[arg-type]
    return restored


@cache
def _builder(hint: Any) -> Callable[[Any], Any]:
    if isinstance(hint, type) and is_dataclass(hint):
        fields = {name: _builder(inner) for name, inner in get_type_hints(hint).items()}
        return lambda saved: hint(**{name: fields[name](value) for name, value in saved.items()})
    origin = get_origin(hint)
    if origin is types.UnionType:
        build = _builder(get_args(hint)[0])
        return lambda saved: None if saved is None else build(saved)
    if origin is list:
        build = _builder(get_args(hint)[0])
        return lambda saved: [build(value) for value in saved]
    if origin is dict:
        build = _builder(get_args(hint)[1])
        return lambda saved: {key: build(value) for key, value in saved.items()}
    return lambda saved: saved
