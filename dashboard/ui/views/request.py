"""An open request, with all that a decision needs. Nothing in it can be hidden from the reader."""

from __future__ import annotations

import unicodedata
from itertools import groupby
from typing import NamedTuple

from dashboard import text, units
from dashboard.model.actions import OpenQuestion, Option, RequestDetail
from dashboard.model.session import Session
from dashboard.ui.lines import BLANK, Line, paragraph, wrap

_INDENT: Line = [("  ", "")]
_MOST_SAID_LINES = 4
_DIFF_ROLES = {"+": "good", "-": "bad", "@": "info", "*": "bold"}
#: Letters and marks that draw nothing, although Unicode counts them as printable.
_BLANK_LETTERS = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0")


def _is_hidden(character: str) -> bool:
    if character in "\n\t":
        return False
    is_selector = not character.isascii() and unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    return not character.isprintable() or character in _BLANK_LETTERS or is_selector


def has_hidden(detail: RequestDetail) -> bool:
    return any(map(_is_hidden, set(detail.request.text + detail.body)))


def revealed(row: str, role: str) -> Line:
    """A line with each hidden character written as its code."""
    return [
        ("".join(run).encode("unicode_escape").decode(), "hit") if is_hidden else ("".join(run), role)
        for is_hidden, run in groupby(row.expandtabs(4), _is_hidden)
    ]


def _subject(detail: RequestDetail, width: int) -> list[Line]:
    """A line break in a command starts another command, so it is marked, to tell it from a line that was wrapped."""
    *rows, last = detail.request.text.split("\n")
    mark: Line = [("⏎", "warn")] if detail.request.kind == "command" else []
    lines = [*(revealed(row, "bold") + mark for row in rows), revealed(last, "bold")]
    return [wrapped for line in lines for wrapped in wrap(line, width, _INDENT)]


def _body(detail: RequestDetail, width: int) -> list[Line]:
    is_diff = detail.request.kind == "patch"
    rows = detail.body.split("\n") if detail.body and detail.request.kind != "question" else []
    lines = (revealed(row, _DIFF_ROLES.get(row[:1], "muted") if is_diff else "") for row in rows)
    return [wrapped for line in lines for wrapped in wrap(line, width, [("│ ", "faint")], [("│ ", "faint")])]


class Answering(NamedTuple):
    """How far the user has come with a request's questions."""

    given: tuple[str, ...] = ()
    #: The options that are ticked, for a question that takes several.
    ticked: frozenset[int] = frozenset()


def questions_of(detail: RequestDetail) -> tuple[OpenQuestion, ...]:
    request = detail.request
    return detail.questions or (OpenQuestion(request.text, tuple(map(Option, request.options))),)


def _questions(detail: RequestDetail, so_far: Answering, width: int) -> list[Line]:
    drawn: list[Line] = []
    for position, question in enumerate(questions_of(detail)):
        if position < len(so_far.given):
            drawn += paragraph(f"{question.text} {so_far.given[position]}", width, "muted", [("✓ ", "good")])
            continue
        is_current = position == len(so_far.given)
        for row in question.text.split("\n"):
            drawn += wrap(revealed(row, "bold" if is_current else "muted"), width, _INDENT)
        for number, option in enumerate(question.options if is_current else ()):
            box = ("[x] " if number in so_far.ticked else "[ ] ") if question.takes_several else ""
            drawn += paragraph(option.label, width, lead=[(f"{number + 1:>3} {box}", "accent bold")])
            if option.description:
                drawn += paragraph(option.description, width, "muted", [(" " * (6 + len(box)), "")])
    return drawn


def _context(detail: RequestDetail, session: Session, width: int) -> list[Line]:
    place = " · ".join(filter(None, [text.from_home(session.cwd or ""), session.branch]))
    drawn = paragraph(place, width, "muted") if place else []
    if detail.may_lack_notes:
        drawn += paragraph("Any warning in the agent's own dialog cannot be seen from here.", width, "muted")
    if said := paragraph(text.without_markdown(detail.said), width, "", [("❮ ", "muted")]) if detail.said else []:
        most = _MOST_SAID_LINES if detail.body and detail.request.kind != "question" else 3 * _MOST_SAID_LINES
        start: list[Line] = [BLANK, [("❮ …", "muted")]] if len(said) > most else [BLANK]
        drawn += start + said[-most:]
    return drawn


def summary(detail: RequestDetail, session: Session, width: int) -> list[Line]:
    """For the board, where nothing is decided."""
    return _asked(detail, session, width, Answering()) + _body(detail, width)


def _asked(detail: RequestDetail, session: Session, width: int, so_far: Answering) -> list[Line]:
    is_question = detail.request.kind == "question"
    drawn = _questions(detail, so_far, width) if is_question else _subject(detail, width)
    if detail.folder and detail.folder != session.cwd:
        drawn += wrap(revealed(f"in {detail.folder}", "warn"), width)
    for note in detail.notes:
        drawn += wrap(revealed(note, "warn"), width, [("⚠ ", "warn")], _INDENT)
    if detail.cannot_approve:
        drawn += paragraph(detail.cannot_approve, width, "warn")
    if detail.reason:
        drawn += paragraph(f'"{detail.reason}"', width, "italic")
    return drawn


def document(detail: RequestDetail, session: Session, width: int, so_far: Answering) -> list[Line]:
    drawn = _asked(detail, session, width, so_far)
    if failure := detail.after_failure:
        drawn.append([("just failed in the sandbox:", "muted")])
        if failure.command != detail.request.text:
            drawn += paragraph(failure.command, width, "muted", _INDENT)
        drawn += paragraph(failure.line, width, "bad", _INDENT)
    if detail.approved_before:
        drawn.append([(f"approved {units.plural(detail.approved_before, 'time')} before", "muted")])
    elif detail.request.kind == "command":
        drawn.append([("never approved before", "muted")])
    drawn += _context(detail, session, width)
    body = _body(detail, width)
    return [*drawn, BLANK, *body] if body else drawn


def caution(*, has_hidden: bool, goes_on_below: bool, is_cut: bool = False) -> Line:
    """What the reader cannot tell from the lines in view."""
    holding = {"only a part is known": is_cut, "hidden characters": has_hidden, "more below ↓": goes_on_below}
    notes = [note for note, holds in holding.items() if holds]
    return [(f"⚠ {', '.join(notes)}", "warn bold")] if notes else []
