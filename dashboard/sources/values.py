"""Typed views of JSON that may have any shape. A value of the wrong type reads as a missing one."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

import orjson
from msgspec import Meta, Struct, ValidationError, convert, json, structs

_SMALLEST, _LARGEST = -(1 << 48), 1 << 48

Json = dict[str, Any]
#: For the fields of a shape. Sums of these still fit in SQLite's integers.
Count = Annotated[int, Meta(ge=0, lt=1 << 44)]
Integer = Annotated[int, Meta(gt=_SMALLEST, lt=_LARGEST)]
Amount = Annotated[float, Meta(gt=_SMALLEST, lt=_LARGEST)]
Moment = Annotated[datetime, Meta(tz=True)]
#: It counts as no time. Subtracting it is quicker than `datetime.timestamp`.
EPOCH = datetime.fromtimestamp(0, UTC)
S = TypeVar("S", bound=Struct)

#: Comparing a float with so large an int is slow.
_LARGEST_FLOAT = float(_LARGEST)
_LATEST_TIME = 1e11
_fields = cache(structs.fields)
_from_iso_format = datetime.fromisoformat
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def string(value: object) -> str:
    return value if type(value) is str else ""


def mapping(value: object) -> Json:
    return value if type(value) is dict else {}


def sequence(value: object) -> list[Any]:
    return value if type(value) is list else []


def strings(value: object) -> list[str]:
    return [word for word in sequence(value) if type(word) is str]


def number(value: object) -> float | None:
    if type(value) is float:
        return value if abs(value) < _LARGEST_FLOAT else None
    return value if type(value) is int and _SMALLEST < value < _LARGEST else None


def integer(value: object) -> int | None:
    if type(value) is int:
        return value if _SMALLEST < value < _LARGEST else None
    return int(value) if type(value) is float and abs(value) < _LARGEST_FLOAT else None


def shaped(value: object, shape: type[S]) -> S:
    """The fields of an object that a struct names. For the commonest records, this is quicker than a view of each."""
    try:
        return convert(value, shape)
    except ValidationError:
        given = mapping(value)
    # A field that does not fit keeps its default, and costs no other its value.
    fitting: Json = {}
    for field in _fields(shape):
        if field.encode_name not in given:
            continue
        logged = given[field.encode_name]
        inner = (get_args(field.type) or [field.type])[0]
        if isinstance(inner, type) and issubclass(inner, Struct) and type(logged) is dict:
            fitting[field.name] = shaped(logged, inner)
        elif inner is datetime:
            fitting[field.name] = datetime.fromtimestamp(timestamp(logged) or 0, UTC)
        else:
            with suppress(ValidationError):
                fitting[field.name] = convert(logged, field.type)
    return shape(**fitting)


def timestamp(value: object) -> float | None:
    if type(value) is not str:
        return None
    try:
        moment = _from_iso_format(value)
    except ValueError:
        return None
    at = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return at if 0.0 < at < _LATEST_TIME else None


def parse(source: str | bytes) -> object:
    """JSON, or None. A string cut inside a surrogate pair gets the replacement character."""
    try:
        return orjson.loads(source)
    except orjson.JSONDecodeError:
        data = source.encode() if isinstance(source, str) else source
    mended = _ESCAPES.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)
    try:
        return orjson.loads(mended) if mended != data else None
    except orjson.JSONDecodeError:
        return None


def compact(value: object) -> str:
    """JSON on one line, for display."""
    try:
        return json.encode(value).decode()
    except RecursionError:
        return "…"
