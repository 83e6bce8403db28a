"""Reads Claude Code's terminal: the dialog that is open, or the composer in which the user types.

A reply or a command can imitate the words of either. It cannot move the cursor, which Claude Code hides and parks
where the keys go. So both are found from the cursor.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from dashboard.system.screen import Screen, box_holds, squeezed

#: The mark and the space after it.
_MARGIN = 2
_HIGHLIGHTED = re.compile(r"( *)❯ (\d+)\. .*")
_PLACE_IN_QUEUE = re.compile(r" \d+ of \d+$")
_SUMMED_UP = re.compile(r"\[Pastedtext#\d+(\+\d+lines?)?\]")
_VIM_MODE = re.compile(r"^ *-- [A-Z ]+ --", re.MULTILINE)
#: What Claude Code writes at the composer of a sub-agent, or of its list of sessions.
_OTHER_VIEWS = ("◯ main", "Message @", "for a new session", "enter to return")


class Dialog(NamedTuple):
    #: The rows of the pane that it takes up.
    rows: range
    #: Whether its top is out of sight.
    is_cut: bool
    #: What stands above the choices. Unless it is cut, the first row is its title.
    body: list[str]
    #: The rows of each choice, without its number.
    choices: list[list[str]]
    #: The position of the highlighted choice, from 0.
    highlighted: int
    #: Whether that choice is a text field, which would take a digit as text.
    is_in_field: bool
    #: Whether that field shows only its placeholder.
    is_field_empty: bool
    width: int

    @property
    def title(self) -> str:
        return "" if self.is_cut or not self.body else _PLACE_IN_QUEUE.sub("", self.body[0]).strip()

    @property
    def labels(self) -> list[str]:
        return [" ".join(rows) for rows in self.choices]


class Composer(NamedTuple):
    rows: range
    #: The rows of what has been typed. There are none if it is empty, or shows a placeholder.
    draft: list[str]
    #: Whether Enter would run the draft in a shell.
    is_shell: bool
    #: The name in its upper border.
    label: str
    #: The placeholder, and all that is below the composer.
    hints: str

    def holds(self, message: str) -> bool:
        """Claude Code sums up a long paste."""
        is_summed_up = bool(_SUMMED_UP.fullmatch(squeezed("".join(self.draft))))
        return not self.is_shell and (is_summed_up or box_holds(self.draft, message))

    @property
    def has_vim_mode(self) -> bool:
        """Whether Esc would only leave one of vim's modes."""
        return bool(_VIM_MODE.search(self.hints))

    def is_of(self, names: list[str]) -> bool:
        """Whether it belongs to the session that has these names. A sub-agent's has its task in the border."""
        is_named = any(character.isalnum() for character in self.label)
        if is_named and not any(name.startswith(self.label.removesuffix("…")) for name in names):
            return False
        return not any(words in self.hints for words in _OTHER_VIEWS)


def indent(row: str) -> int:
    return len(row) - len(row.lstrip(" "))


def _is_rule(row: str) -> bool:
    """It may have a name in it. Text from a model is indented."""
    return row.startswith("─") and row.endswith("─")


def _shows_placeholder(screen: Screen, row: int, column: int) -> bool:
    """Whether the cursor is at the start of a text box that is empty. The cursor hides the style of one character."""
    if (screen.cursor_row, screen.cursor_column) != (row, column):
        return False
    rest = screen.rows[row][column + 1 :]
    if not rest.strip():
        return not screen.rows[row][column:].strip()
    return bool(screen.style(row, column + 1 + indent(rest)).dim)


def composer(screen: Screen) -> Composer | None:
    """None unless the cursor is in the composer."""
    rows = screen.rows

    def goes_on(number: int) -> bool:
        return 0 < number < len(rows) - 1 and (not rows[number] or indent(rows[number]) >= _MARGIN)

    start, end = screen.cursor_row, screen.cursor_row + 1
    while goes_on(start):
        start -= 1
    while goes_on(end):
        end += 1
    if start < 1 or end >= len(rows) or not _is_rule(rows[start - 1]) or not _is_rule(rows[end]):
        return None
    if rows[start][:1] not in ("❯", "!") or screen.cursor_column < _MARGIN:
        return None
    typed, below = [row[_MARGIN:] for row in rows[start:end]], rows[end + 1 :]
    is_empty = _shows_placeholder(screen, start, _MARGIN) and (len(typed) == 1 or bool(typed[0]))
    return Composer(
        rows=range(start - 1, end + 1),
        draft=[] if is_empty else typed,
        is_shell=rows[start].startswith("!"),
        label=rows[start - 1].strip("─ "),
        hints="\n".join([*typed, *below] if is_empty else below),
    )


def dialog(screen: Screen) -> Dialog | None:
    """None unless the cursor is at one of a list of choices that are numbered from 1."""
    rows = screen.rows
    marked = next((number for number in range(screen.cursor_row, -1, -1) if _HIGHLIGHTED.fullmatch(rows[number])), None)
    if marked is None or composer(screen):
        return None
    mark_column = indent(rows[marked])
    # The rows that a choice wraps onto are further in than its number, so they cannot pass for a choice.
    numbered = re.compile(rf" {{{mark_column}}}[❯↓ ] (\d+)\.(?: (.*))?")
    first = next((number for number in range(marked, -1, -1) if _has_number(numbered, rows[number], 1)), None)
    if first is None:
        return None
    choices: list[list[str]] = []
    starts: list[int] = []
    end = first
    for row in rows[first:]:
        if choice := numbered.fullmatch(row):
            if int(choice[1]) != len(choices) + 1:
                return None
            choices.append([choice[2] or ""])
            starts.append(end)
        elif indent(row) > mark_column + _MARGIN or (not row and marked < end < screen.cursor_row):
            choices[-1].append(row.strip())
        else:
            break
        end += 1
    if marked not in starts or screen.cursor_row >= end:
        return None
    top = next((number for number in range(first - 1, -1, -1) if _is_rule(rows[number])), -1)
    return Dialog(
        rows=range(top + 1, end),
        is_cut=top < 0,
        body=rows[top + 1 : first],
        choices=choices,
        highlighted=starts.index(marked),
        is_in_field=(screen.cursor_row, screen.cursor_column) != (marked, mark_column),
        is_field_empty=_shows_placeholder(screen, marked, rows[marked].index(". ") + len(". ")),
        width=screen.width,
    )


def _has_number(numbered: re.Pattern[str], row: str, number: int) -> bool:
    choice = numbered.fullmatch(row)
    return choice is not None and int(choice[1]) == number
