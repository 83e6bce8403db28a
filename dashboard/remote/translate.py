"""Translates the ids and times in a value between a host's own and this machine's.

The fields to translate are those that `model/hosts.py` annotates. This is also where a host's numbers are bounded, and
what keeps a host from speaking for another: whatever it sends comes out with its own name on it.
"""

from __future__ import annotations

import math
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from msgspec import Struct, structs

from dashboard.model import hosts
from dashboard.model.hosts import Local
from dashboard.remote.wire import WireError

#: An item's id on a host fits in this many bits. The host's number goes above them.
_ITEM_BITS = 64
_LARGEST_NUMBER = 1e11


class Direction(NamedTuple):
    """What to do with each kind of marked value."""

    name: Callable[[str], str]
    item_id: Callable[[int], int]
    time: Callable[[float], float]
    other_number: Callable[[float], float]


def inward(host: str, number: int, clock_offset: int) -> Direction:
    """`clock_offset` is what to add to the host's clock to get ours."""

    def item_id(value: int) -> int:
        # An id below zero is not in the index, and has to stay below zero.
        return value + (number << _ITEM_BITS) if value >= 0 else value

    def time(at: float) -> float:
        return max(0, _bounded(at + clock_offset)) if at else at

    return Direction(lambda name: hosts.qualified(host, name), item_id, time, _bounded)


def outward(clock_offset: int) -> Direction:
    def item_id(value: int) -> int:
        return value & ((1 << _ITEM_BITS) - 1) if value >= 0 else value

    return Direction(hosts.bare, item_id, lambda at: at - clock_offset if at else at, float)


def host_number(item_id: int) -> int:
    """Zero for this machine."""
    return max(0, item_id) >> _ITEM_BITS


Translator = Callable[[Any, Direction], Any]
_translators: dict[object, Translator | None] = {}


def translate(value: Any, kind: object, direction: Direction) -> Any:
    translator = _translator(kind)
    try:
        return translator(value, direction) if translator else value
    except RecursionError:
        raise WireError("something that is nested too deeply") from None


def _bounded(number: float) -> float:
    return 0 if math.isnan(number) else max(-_LARGEST_NUMBER, min(number, _LARGEST_NUMBER))


_FOR_MARK: dict[Local, Translator] = {
    Local.NAME: lambda value, direction: direction.name(value),
    Local.ITEM_ID: lambda value, direction: direction.item_id(value),
    Local.TIME: lambda value, direction: direction.time(value),
}


def _translator(kind: object) -> Translator | None:
    """None for a type that holds nothing to translate."""
    if kind not in _translators:
        # A type can hold itself, so until its translator is made, a stand-in looks it up when it is called.
        _translators[kind] = lambda value, direction: translate(value, kind, direction)
        _translators[kind] = _make(kind)
    return _translators[kind]


def _make(kind: Any) -> Translator | None:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        marks = [mark for mark in arguments if isinstance(mark, Local)]
        return _FOR_MARK[marks[0]] if marks else _translator(arguments[0])
    if isinstance(kind, TypeVar):
        return _translator(kind.__bound__)
    if origin in (Union, types.UnionType):
        return _for_union(arguments)
    if origin is float:
        return lambda value, direction: direction.other_number(value)
    if origin is dict:
        return _for_dict(*arguments)
    if origin is tuple and ... not in arguments:
        return lambda value, way: tuple(translate(each, own, way) for each, own in zip(value, arguments, strict=True))
    if origin in (list, set, frozenset, tuple, Sequence):
        inner = _translator(arguments[0])
        return inner and (lambda value, direction: type(value)(inner(each, direction) for each in value))
    if isinstance(origin, type) and issubclass(origin, Struct):
        return _for_record(origin)
    return None


def _for_dict(key_kind: object, value_kind: object) -> Translator | None:
    if not _translator(key_kind) and not _translator(value_kind):
        return None
    return lambda value, direction: {
        translate(key, key_kind, direction): translate(inner, value_kind, direction) for key, inner in value.items()
    }


def _for_union(members: tuple[Any, ...]) -> Translator | None:
    """Apart from None, a union has either one member or only structs, which are told apart by their class."""
    members = tuple(member for member in members if member is not type(None))
    if len(members) == 1:
        inner = _translator(members[0])
        return inner and (lambda value, direction: None if value is None else inner(value, direction))
    by_class = {member: inner for member in members if (inner := _translator(member))}
    if not by_class:
        return None
    return lambda value, direction: by_class[type(value)](value, direction) if type(value) in by_class else value


def _for_record(record: Any) -> Translator | None:
    hints = get_type_hints(record, include_extras=True)
    fields = [
        (name, inner)
        for name, hint in hints.items()
        if get_origin(hint) is not typing.ClassVar and (inner := _translator(hint))
    ]
    if not fields:
        return None
    return lambda value, way: structs.replace(
        value, **{name: inner(getattr(value, name), way) for name, inner in fields}
    )
