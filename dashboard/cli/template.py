"""Fills in `status --format` from the JSON of a row."""

from __future__ import annotations

from string import Formatter

import click
import orjson

from dashboard import text
from dashboard.cli.public_json import Fields


def check(template: str, names: tuple[str, ...]) -> None:
    """A mistake is reported even while there is no row to fill in."""
    try:
        used = [(field, spec or "") for _, field, spec, _ in Formatter().parse(template) if field is not None]
        for _, spec in used:
            format("", spec)
    except ValueError as error:
        raise click.BadParameter(f"{error}. Write a brace as {{{{ or }}}}.", param_hint="--format") from None
    for field, _ in used:
        if field not in names:
            raise click.BadParameter(
                f"there is no {{{field}}}. The fields are {', '.join(names)}.", param_hint="--format"
            )


def fill(template: str, row: Fields) -> str:
    """Python's own `format` is not used for the names, because it would reach into attributes."""
    parts = []
    for literal, field, spec, _ in Formatter().parse(template):
        parts.append(literal)
        if field is not None:
            outer, _, inner = field.partition(".")
            value = (row[outer] or {}).get(inner) if inner else row[outer]
            parts.append(format(_as_words(value), spec or ""))
    return "".join(parts)


def _as_words(value: object) -> str:
    if value is None:
        return ""
    return text.one_line(value if isinstance(value, str) else orjson.dumps(value).decode(), 100_000)
