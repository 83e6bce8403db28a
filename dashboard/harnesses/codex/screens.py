"""Reads Codex's terminal: the prompt that is open, or the composer in which the user types.

A reply, a reason or a command can imitate the words of a prompt. So a prompt counts only under Codex's own title, at
the very bottom of the pane, and with its parts in their own styles.
"""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Literal, NamedTuple

from msgspec import Struct, field

from dashboard.harnesses.codex import pane_titles
from dashboard.system.screen import Screen

OTHER_ANSWER = "None of the above"
_MARGIN = 2
#: The margins, the `$ ` before a command, and the space before the word that did not fit.
_WRAP_SLACK = 7
_HEADINGS: dict[str, Literal["command", "patch"]] = {
    "Would you like to run the following": "command",
    "Would you like to make the following": "patch",
}
_APPROVAL_FOOTER, _QUESTION_FOOTER = "  Press enter to confirm", "  tab "
_FOOTER_ROWS = 5
_CHOICE = re.compile(r"[› ] (\d+)\. (.*)")
_FIELD = re.compile(r"  (Thread|Environment|Reason|Description|Destination|Permission rule): ?(.*)")
_CUT = re.compile(r"\[… \d+ lines?\]")
_QUESTION_HEADING = re.compile(r"  Question (\d+/\d+)\b.*")
_OPTION = re.compile(r"  ([› ]) (\d+)\. (.+?)(?:  +.*)?")
_NOTES = re.compile(r"  › (?!\d+\. ).*")


class Approval(Struct):
    kind: Literal["command", "patch"]
    #: The rows of the pane that it takes up.
    rows: range
    width: int
    #: The rows of the command. Nothing shows whether one ends at a line break, or was wrapped.
    command: list[str] = field(default_factory=list)
    #: The labelled texts above the command, each as its label and its rows.
    fields: list[tuple[str, list[str]]] = field(default_factory=list)
    is_cut: bool = False
    #: Whether `y` approves once and Esc refuses, which the user can change.
    has_usual_keys: bool = False

    def values(self, label: str, joint: str = " ") -> list[str]:
        return [joint.join(rows) for name, rows in self.fields if name == label]

    def spells(self, command: str) -> bool:
        """Whether the rows show exactly this command. A row must end at a line break, unless the row is full."""
        rest = "".join(character for character in command if character.isprintable() or character == "\n")
        for row, next_row in zip_longest(self.command, self.command[1:], fillvalue=""):
            rest = rest.lstrip()
            if not rest.startswith(row.strip()):
                return False
            rest = rest.removeprefix(row.strip())
            is_full = len(row) + len(next_row.strip().partition(" ")[0]) >= self.width - _WRAP_SLACK
            if row and rest.strip() and not rest.lstrip(" ").startswith("\n") and not is_full:
                return False
        return not rest.strip()


class Question(Struct):
    rows: range
    #: As in "1/2".
    place: str
    text: str
    options: list[str]
    #: The position of the highlighted option, from 0.
    highlighted: int | None
    #: The rows of the user's own words. It is None unless the box for them is open.
    notes: list[str] | None
    is_cut: bool


class Composer(NamedTuple):
    rows: range
    #: It is empty if Codex shows its placeholder.
    draft: str
    #: The placeholder, and all that is below the composer.
    hints: str


def prompt(screen: Screen) -> Approval | Question | None:
    if not pane_titles.is_asking(screen.title):
        return None
    end = max((number + 1 for number, row in enumerate(screen.rows) if row), default=0)
    # A footer may wrap, and in a low pane no blank row sets it apart.
    for footer in reversed(range(max(0, end - _FOOTER_ROWS), end)):
        if not screen.rows[footer]:
            break
        if screen.rows[footer].startswith(_APPROVAL_FOOTER):
            return None if screen.shows_cursor else _approval(screen, footer, end)
        if screen.rows[footer].startswith(_QUESTION_FOOTER):
            return _question(screen, footer, end)
    return None


def _is_rule(row: str) -> bool:
    return set(row.strip()) == {"─"}


def _approval(screen: Screen, footer: int, end: int) -> Approval | None:
    rows = screen.rows
    choices = [number for number in range(footer) if rows[number].startswith(("› 1. ", "  1. "))]
    if not choices:
        return None
    first_choice = choices[-1]
    for start in reversed(range(first_choice)):
        style = screen.style(start, _MARGIN)
        # A command is drawn in colours or plain, and a reason in italics. Only the heading is just bold.
        is_coloured = style.color is not None and not style.color.is_default
        if not style.bold or style.italic or is_coloured or not rows[start].startswith("  Would you like to "):
            continue
        kind = next((kind for words, kind in _HEADINGS.items() if rows[start].startswith(words, _MARGIN)), None)
        if kind is None:
            return None
        found = Approval(
            kind, range(start, end), screen.width, has_usual_keys=_has_usual_keys(rows[first_choice:footer])
        )
        _read_body(screen, range(start + 1, first_choice), found)
        return found
    return None


def _has_usual_keys(rows: list[str]) -> bool:
    choices: list[str] = []
    for row in filter(None, rows):
        if choice := _CHOICE.fullmatch(row):
            choices.append(choice[2])
        else:
            choices[-1] += f" {row.strip()}"
    return choices[0] == "Yes, proceed (y)" and choices[-1].startswith("No, ") and choices[-1].endswith("(esc)")


def _read_body(screen: Screen, numbers: range, found: Approval) -> None:
    for number in numbers:
        row, style = screen.rows[number], screen.style(number, _MARGIN)
        # The value of a field is bold or italic, so a row that it wraps onto is never taken for a label.
        is_plain = not style.bold and not style.italic
        # Old versions can leave pieces of an earlier picture in the margin, and then anywhere.
        if _CUT.search(row) or row[:_MARGIN].strip():
            found.is_cut = True
        elif found.command:
            found.command.append(row[_MARGIN:])
        elif found.kind == "command" and is_plain and row.startswith("  $ "):
            found.command.append(row.removeprefix("  $ "))
        elif is_plain and (labelled := _FIELD.fullmatch(row)):
            found.fields.append((labelled[1], [labelled[2]]))
        elif row and is_plain:
            found.fields.append(("", [row.strip()]))
        elif row and found.fields:
            found.fields[-1][1].append(row.strip())
    while found.command and not found.command[-1]:
        found.command.pop()
    if found.kind == "command" and not found.command:
        found.is_cut = True


def _question(screen: Screen, footer: int, end: int) -> Question | None:
    rows = screen.rows
    headings = [
        (number, heading[1])
        for number in range(footer)
        if (heading := _QUESTION_HEADING.fullmatch(rows[number])) and screen.style(number, _MARGIN).dim
    ]
    if not headings:
        return None
    start, place = headings[-1]
    found = Question(range(start, end), place, "", [], None, None, is_cut=False)
    for number in range(start + 1, footer):
        row = rows[number]
        is_text = not found.options and not row[_MARGIN:].startswith(("  1. ", "› 1. "))
        if found.notes is not None:
            found.notes += [] if _is_rule(row) else [row]
        elif found.options and _NOTES.fullmatch(row):
            found.notes = [row.removeprefix("  › ")]
        elif not is_text and (option := _OPTION.fullmatch(row)):
            found.is_cut |= int(option[2]) != len(found.options) + 1
            if option[1] == "›":
                found.highlighted = len(found.options)
            found.options.append(option[3])
        elif is_text:
            found.text = f"{found.text} {row.strip()}".strip()
    found.is_cut |= not found.options or not OTHER_ANSWER.startswith(found.options[-1])
    return found


def composer(screen: Screen) -> Composer | None:
    """None unless the cursor is in the composer."""
    if not screen.shows_cursor or pane_titles.is_asking(screen.title):
        return None
    rows, start = screen.rows, screen.cursor_row
    while start > 0 and (rows[start].startswith("  ") or not rows[start]):
        start -= 1
    if not rows[start].startswith("›") or screen.style(start, 0).dim:
        return None  # The prompts in the history have the same mark, but dim.
    typed = "\n".join(row[_MARGIN:] for row in rows[start : screen.cursor_row + 1])
    below = "\n".join(rows[screen.cursor_row + 1 :])
    numbers = range(start, screen.cursor_row + 1)
    if (screen.cursor_row, screen.cursor_column) == (start, _MARGIN) and screen.style(start, _MARGIN).dim:
        return Composer(numbers, "", f"{typed}\n{below}")
    return Composer(numbers, typed or " ", below)
