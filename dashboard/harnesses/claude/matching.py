"""Which of the open calls a dialog is about. The user is shown the call, so a doubt is a refusal."""

from __future__ import annotations

import os
import re
from itertools import dropwhile, takewhile
from typing import NamedTuple

from dashboard import text
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.screens import Dialog, indent
from dashboard.harnesses.claude.transcript import edits, tools
from dashboard.sources.values import Json, mapping, sequence, string

QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"
#: The title of the dialog of a plan that has no text.
EMPTY_PLAN = "Exit plan mode?"
_DELEGATIONS = ("Agent", "Task")
_SPELLED_OUT = re.compile(r"<U\+(0?[0-9A-F]{4,5})>")
# These are compared with the `essence` of a dialog, so they have no spaces.
_EDIT_QUESTION = re.compile(r"Doyouwantto(create|overwrite|makethiseditto|insertthiscellinto|deletethiscellfrom)(.*)\?")
_PLAN_QUESTION = re.compile(r"(Claudehaswrittenupaplanandisreadytoexecute\.)?Wouldyouliketoproceed\?")
_TOOL_QUESTIONS = ("Doyouwanttoproceed?", "DoyouwanttoallowClaudetofetchthiscontent?")
_SHORTENED = re.compile(r"(.+)\[\+\d+graphemes\]")
_WITHHELD = "(valuecannotbeshowninfull"

_LINE_NUMBER = re.compile(r" +\d+(?: |$)")
_KNOWN_TITLES = {"Read file": "Read", "Fetch": "WebFetch"}
_NO_DESCRIPTION = "Run shell command"
#: Older versions indent a command this far, and put no rules around it.
_COMMAND_INDENT = 3
#: Claude Code may shorten a longer command.
_LONGEST_PLAIN_COMMAND = 2000


class Match(NamedTuple):
    #: The calls that the dialog could be about.
    calls: list[Call]
    #: Which of the call's questions it shows, from 0.
    question: int = 0

    @property
    def is_certain(self) -> bool:
        """One session's commands are run in order. So if they are all the same, the prompt is about the first."""
        if len(self.calls) <= 1:
            return bool(self.calls)
        first, *rest = ((call.log, call.tool, call.arguments | {"description": None}) for call in self.calls)
        return self.calls[0].tool in tools.SHELLS and all(other == first for other in rest)


def essence(words: str) -> str:
    """What stays of a text however it is wrapped and drawn. Claude Code spells out or replaces unusual characters."""
    words = _SPELLED_OUT.sub(lambda found: chr(int(found[1], 16)), words)
    return "".join(character for character in words if "!" <= character <= "~" or character.isalnum())


def _essence_of(rows: list[str]) -> str:
    """A character that is spelled out may wrap too."""
    return essence("".join(row.strip("│ ") for row in rows))


def _dashed_rules(dialog: Dialog) -> list[int]:
    return [number for number, row in enumerate(dialog.body) if set(row) == {"╌"}]


def _framed(dialog: Dialog) -> list[str]:
    """The rows between the dashed rules, or as many of them as are in sight."""
    rules = _dashed_rules(dialog)
    if len(rules) > 1:
        return dialog.body[rules[0] + 1 : rules[1]]
    return dialog.body[: rules[0]] if rules and dialog.is_cut else []


def _question_asked(dialog: Dialog) -> str:
    """The last paragraph above the choices."""
    rows = dropwhile(lambda row: not row, reversed(dialog.body))
    return _essence_of(list(takewhile(lambda row: row.startswith(" "), rows))[::-1])


def permission(dialog: Dialog, calls: list[Call]) -> Match:
    asked = _question_asked(dialog)
    if edit := _EDIT_QUESTION.fullmatch(asked):
        return _edit(dialog, edit[2], calls)
    if dialog.title == EMPTY_PLAN or _PLAN_QUESTION.fullmatch(asked):
        return Match([call for call in calls if call.tool == PLAN])
    if not asked.endswith(_TOOL_QUESTIONS):
        return Match([])
    # The other tools have dialogs of their own kinds.
    calls = [call for call in calls if call.tool not in (QUESTION, PLAN, *edits.TOOLS)]
    if dialog.is_cut or dialog.title.startswith(("Bash command", "PowerShell command")):
        return _command(dialog, calls)
    return _other_tool(dialog, [call for call in calls if call.tool not in tools.SHELLS])


def replaces_file(dialog: Dialog) -> bool:
    return _question_asked(dialog).startswith("Doyouwanttooverwrite")


def _command(dialog: Dialog, calls: list[Call]) -> Match:
    commands = [call for call in calls if call.tool in tools.SHELLS]
    fitting = [call for call in commands if _shows_command(dialog, call)]
    # The dialog could also be about a call that is not drawn as it was written, or whose title is out of sight.
    rivals = [call for call in commands if not _is_plain(_command_of(call))]
    if dialog.is_cut:
        rivals += [call for call in calls if call.tool not in (*tools.SHELLS, *_DELEGATIONS)]
    return Match(fitting and [*fitting, *(call for call in rivals if call not in fitting)])


def _command_of(call: Call) -> str:
    return string(call.arguments.get("command"))


def _is_plain(command: str) -> bool:
    return len(command) <= _LONGEST_PLAIN_COMMAND and re.sub("[\n\t]", "", command).isprintable()


def _shows_command(dialog: Dialog, call: Call) -> bool:
    """All of it, or as much of it as is in sight. A very long one is shortened, or only described."""
    written = _command_of(call)
    command, is_long = essence(written), len(written) > _LONGEST_PLAIN_COMMAND
    description = essence(string(call.arguments.get("description")) or _NO_DESCRIPTION)
    if rules := _dashed_rules(dialog):
        shown, has_start = _essence_of(_framed(dialog)), len(rules) > 1
        if is_long and shown.startswith(_WITHHELD):
            return _essence_of(dialog.body[: rules[0]]).endswith(description)
    else:
        has_start = not dialog.is_cut or _essence_of(dialog.body[:1]).startswith("Bashcommand")
        rows = dropwhile(bool, dialog.body) if has_start else dialog.body
        shown = _essence_of(list(takewhile(lambda row: not row or indent(row) >= _COMMAND_INDENT, rows)))
        if not shown.endswith(description):
            return False
        shown = shown.removesuffix(description)
    if is_long and (shortened := _SHORTENED.fullmatch(shown)):
        return command.startswith(shortened[1]) if has_start else shortened[1] in command
    return bool(shown) and (shown == command if has_start else command.endswith(shown))


def _edit(dialog: Dialog, name: str, calls: list[Call]) -> Match:
    """An edit waits for all the calls that its session made before it. A `sed` command is shown as an edit too."""
    first_of_each = {call.log: call for call in reversed(calls)}.values()
    named = [
        call
        for call in first_of_each
        if call.tool in edits.TOOLS and essence(os.path.basename(edits.path_in(call.arguments))) == name
    ]
    rivals = [call for call in first_of_each if call.tool in tools.SHELLS and "sed" in _command_of(call)]
    is_shown = any(_shows_path(dialog, call) and _shows_change(dialog, call) for call in named)
    return Match([*named, *rivals] if is_shown else [])


def _shows_path(dialog: Dialog, call: Call) -> bool:
    """It stands under the title. It is relative to a folder, and its start may be left out."""
    rules = _dashed_rules(dialog)
    if dialog.is_cut or not rules:
        return True
    path = essence(os.path.normpath(os.path.join(call.folder, edits.path_in(call.arguments))))
    # The title may wrap.
    starts = range(1, rules[0]) if "·" in dialog.title else [1]
    shown = [_essence_of(dialog.body[start : rules[0]]).lstrip("~./") for start in starts]
    return any(end and path.endswith(end) for end in shown)


def _diff_rows(dialog: Dialog) -> list[str]:
    """Without the line numbers, so that each starts with its sign if it has one."""
    rows, gutter = [], 0
    for row in _framed(dialog):
        number = _LINE_NUMBER.match(row)
        if number and (not gutter or indent(row) < gutter):
            gutter = len(number[0].rstrip()) + 1
        if gutter and (row[:gutter].strip().isdecimal() or not row[:gutter].strip()):
            rows.append(row[gutter:])
    return rows


def _unsigned(words: str) -> str:
    return re.sub("[-+]", "", essence(words))


def _shows_change(dialog: Dialog, call: Call) -> bool:
    rows = _diff_rows(dialog)
    if call.tool == "NotebookEdit":
        return not dialog.is_cut and _unsigned(string(call.arguments.get("new_source"))) in _unsigned(
            "".join(dialog.body)
        )
    if call.tool == "Write":
        content = _unsigned(string(call.arguments.get("content")))
        is_in_sight = bool(rows) or not dialog.is_cut
        return is_in_sight and all(_unsigned(row) in content for row in rows if not row.startswith("-"))
    # Two ways of making a diff may differ in which lines they take as changed.
    before = _unsigned("".join(row for row in rows if not row.startswith("+")))
    after = _unsigned("".join(row for row in rows if not row.startswith("-")))
    changed = [line for line in edits.requested_diff(call.arguments) if line.startswith(("+", "-"))]
    found = [_unsigned(line) in (after if line.startswith("+") else before) for line in changed]
    return bool(rows) and all(found[-1:] if dialog.is_cut else found)


def _other_tool(dialog: Dialog, calls: list[Call]) -> Match:
    """Each tool has a dialog of its own. Several open calls are told apart only in one whose form is known."""
    shown = _essence_of(dialog.body)
    tool = _KNOWN_TITLES.get(dialog.title.partition(" · ")[0])
    # A search has the same title as a read.
    if tool and not any(call.tool in ("Glob", "Grep") for call in calls):
        return Match([call for call in calls if call.tool == tool and _names_call(shown, call)])
    # A session that waits for its sub-agent has a call open, which is not what the sub-agent asks about.
    askers = {call.log for call in calls if call.tool not in _DELEGATIONS and _names_call(shown, call)}
    return Match([call for call in calls if askers and (call.tool not in _DELEGATIONS or call.log in askers)])


def _names_call(shown: str, call: Call) -> bool:
    subject = tools.subject_of(call.tool, call.arguments)
    if call.tool == "Read":
        forms = {subject, subject.removeprefix(f"{call.folder}/"), text.from_home(subject)}
        return any(
            re.search(rf"Read\({re.escape(essence(form))}(\)|lines\d|pages\d|fromline\d)", shown) for form in forms
        )
    if call.tool == "WebFetch":
        return re.search(rf'url:"?{re.escape(essence(subject))}"?,?prompt:', shown) is not None
    if call.tool.startswith("mcp__"):
        name = call.tool.rpartition("__")[2]
        return "(MCP)" in shown and _letters(name) in _letters(shown)
    return bool(essence(subject)) and essence(subject.removeprefix(f"{call.folder}/")) in shown


def _letters(words: str) -> str:
    return "".join(filter(str.isalnum, words)).casefold()


def questions_of(call: Call) -> list[Json]:
    return list(map(mapping, sequence(call.arguments.get("questions"))))


def labels_of(question: Json) -> list[str]:
    return [string(mapping(option).get("label")) for option in sequence(question.get("options"))]


def question(dialog: Dialog, calls: list[Call]) -> Match:
    found = [
        (call, position)
        for call in calls
        if call.tool == QUESTION
        for position, asked in enumerate(questions_of(call))
        if _shows_question(dialog, asked)
    ]
    return Match([call for call, _ in found], found[0][1] if found else 0)


def _shows_question(dialog: Dialog, asked: Json) -> bool:
    words = essence(string(asked.get("question")))
    if dialog.is_cut:
        shown = _essence_of(dialog.body)
        is_worded = bool(shown) and (words.endswith(shown) or shown.endswith(words))
    else:
        is_worded = _essence_of(list(dropwhile(bool, dialog.body))) == words
    labels = [essence(re.sub(r"^\[.\] ", "", label)) for label in dialog.labels]
    pairs = zip(labels, map(essence, labels_of(asked)), strict=False)
    return is_worded and (has_previews(asked) or all(shown.startswith(label) for shown, label in pairs))


def has_previews(asked: Json) -> bool:
    return any(mapping(option).get("preview") for option in sequence(asked.get("options")))


def is_review(dialog: Dialog) -> bool:
    """The page that follows the last of several questions."""
    return dialog.labels == ["Submit answers", "Cancel"]


def lacks_answers(review: Dialog) -> bool:
    return review.is_cut or "notanswered" in _essence_of(review.body).casefold()
