"""Which of the open calls a dialog is about. The user is shown the call, so a doubt is a refusal."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import NamedTuple

from dashboard import text
from dashboard.harnesses.claude import drawing, edit_dialogs
from dashboard.harnesses.claude.drawing import Rows, essence, essence_of
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.screens import Dialog, indent
from dashboard.harnesses.claude.transcript import edits, tools
from dashboard.sources.values import Json, compact, mapping, sequence, string

QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"
#: The title of the dialog of a plan that has no text.
EMPTY_PLAN = "Exit plan mode?"
_DELEGATIONS = ("Agent", "Task")
# These are compared with the `essence` of a dialog, so they have no spaces.
_EDIT_QUESTION = re.compile(r"Doyouwantto(create|overwrite|makethiseditto|insertthiscellinto|deletethiscellfrom)(.*)\?")
_PLAN_QUESTION = re.compile(r"(Claudehaswrittenupaplanandisreadytoexecute\.)?Wouldyouliketoproceed\?")
_TOOL_QUESTIONS = ("Doyouwanttoproceed?", "DoyouwanttoallowClaudetofetchthiscontent?")
_SHORTENED = re.compile(r"(.+?)…?\s*\[\+\d+\s+graphemes\]\s*", re.DOTALL)
_WITHHELD = "(valuecannotbeshowninfull"
_NOT_ALL = "doesn'tshowall"
#: Any other title says something of its own.
_PLAIN_TITLES = (
    "Bash command", "PowerShell command", "Create file", "Edit file", "Overwrite file", "Edit notebook", "Read file",
    "Fetch", "Tool use",
)  # fmt: skip
#: A longer argument of an MCP tool may be shortened or laid out.
_LONGEST_PLAIN_ARGUMENT = 60
_KNOWN_TITLES = {"Read file": "Read", "Fetch": "WebFetch"}
_NO_DESCRIPTION = "Run shell command"
#: Older versions indent a command this far, and put no rules around it.
_COMMAND_INDENT = 3
#: Claude Code may shorten a longer command.
_LONGEST_PLAIN_COMMAND = 2000


class Fit(NamedTuple):
    """How a dialog shows a call."""

    #: The rows that are not the call itself, such as warnings.
    other_rows: Sequence[str] = ()
    #: Whether some of the call is out of sight, or is drawn in a way that cannot be compared.
    is_partial: bool = False


class Match(NamedTuple):
    #: The calls that the dialog could be about.
    calls: list[Call]
    #: Which of the call's questions it shows, from 0.
    question: int = 0
    fit: Fit = Fit()

    @property
    def is_certain(self) -> bool:
        """One session's commands are run in order. So if they are all the same, the prompt is about the first."""
        if len(self.calls) <= 1:
            return bool(self.calls)
        first, *rest = ((call.log, call.tool, call.arguments | {"description": None}) for call in self.calls)
        return self.calls[0].tool in tools.SHELLS and all(other == first for other in rest)


def _dashed_rules(dialog: Dialog) -> list[int]:
    return [number for number, row in enumerate(dialog.body) if set(row) == {"╌"}]


def _framed(dialog: Dialog) -> list[str]:
    """The rows between the dashed rules, or as many of them as are in sight."""
    rules = _dashed_rules(dialog)
    if len(rules) > 1:
        return dialog.body[rules[0] + 1 : rules[1]]
    return dialog.body[: rules[0]] if rules and dialog.is_cut else []


def _unframed(dialog: Dialog) -> list[str]:
    rules = _dashed_rules(dialog)
    if len(rules) > 1:
        return dialog.body[: rules[0]] + dialog.body[rules[1] :]
    return dialog.body[rules[0] :] if rules and dialog.is_cut else dialog.body


def notes(dialog: Dialog, fit: Fit) -> list[str]:
    """All that the dialog says beyond the call, its usual title and its question."""
    rows = list(fit.other_rows)
    if not rows:
        return []
    if (dialog.title or rows[0].strip()).partition(" · ")[0] in _PLAIN_TITLES:
        del rows[0]
    elif dialog.title:
        rows[:1] = [dialog.title, ""]
    asked = _question_asked(dialog)
    questions = [asked] if _EDIT_QUESTION.fullmatch(asked) else _TOOL_QUESTIONS
    return drawing.sentences(_less(rows, *questions), dialog.width)


def _less(rows: list[str], *essences: str) -> list[str]:
    fewer = drawing.without(rows, *essences)
    return rows if fewer is None else fewer


def _question_asked(dialog: Dialog) -> str:
    """The last paragraph above the choices."""
    rows = dropwhile(lambda row: not row, reversed(dialog.body))
    return essence_of(list(takewhile(lambda row: row.startswith(" "), rows))[::-1])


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


def _command(dialog: Dialog, calls: list[Call]) -> Match:
    commands = [call for call in calls if call.tool in tools.SHELLS]
    fits = [(call, fit) for call in commands if (fit := _command_fit(dialog, call))]
    fitting = [call for call, _ in fits]
    # The dialog could also be about a call that is not drawn as it was written, or whose title is out of sight.
    rivals = [call for call in commands if not _is_plain(_command_of(call))]
    if dialog.is_cut:
        rivals += [call for call in calls if call.tool not in (*tools.SHELLS, *_DELEGATIONS)]
    if not fits:
        return Match([])
    return Match([*fitting, *(call for call in rivals if call not in fitting)], fit=fits[0][1])


def _command_of(call: Call) -> str:
    return string(call.arguments.get("command"))


def _is_plain(command: str) -> bool:
    return len(command) <= _LONGEST_PLAIN_COMMAND and re.sub("[\n\t]", "", command).isprintable()


def _command_fit(dialog: Dialog, call: Call) -> Fit | None:
    """All of it, or as much of it as is in sight. A very long one is shortened, or only described."""
    written = _command_of(call).strip()
    is_long = len(written) > _LONGEST_PLAIN_COMMAND
    description = essence(string(call.arguments.get("description")) or _NO_DESCRIPTION)
    if rules := _dashed_rules(dialog):
        rows, has_start, others = _framed(dialog), len(rules) > 1, _unframed(dialog)
        if is_long and essence_of(rows).startswith(_WITHHELD):
            is_described = essence_of(dialog.body[: rules[0]]).endswith(description)
            return Fit(_less(others, description), is_partial=True) if is_described else None
        others = _less(others, description)
        margin = len(" │ ") if all(row.startswith(" │") for row in rows) else 1
    else:
        has_start = not dialog.is_cut or essence_of(dialog.body[:1]).startswith("Bashcommand")
        start = len(list(takewhile(bool, dialog.body))) + 1 if has_start else 0
        rows = list(takewhile(lambda row: not row or indent(row) >= _COMMAND_INDENT, dialog.body[start:]))
        others = (dialog.body[:start] if dialog.title else []) + dialog.body[start + len(rows) :]
        if not essence_of(rows).endswith(description):
            return None
        rows, margin = _less(rows, description), _COMMAND_INDENT
    drawn = "\n".join(row[margin:] for row in rows).strip()
    shortened = _SHORTENED.fullmatch(drawn) if is_long else None
    shown = Rows((shortened[1] if shortened else drawn).split("\n"), dialog.width - margin)
    if not essence(drawn) or not shown.spell(written, has_start=has_start, has_end=not shortened):
        return None
    return Fit(others, is_partial=bool(shortened) or not has_start)


def _edit(dialog: Dialog, name: str, calls: list[Call]) -> Match:
    """An edit waits for all the calls that its session made before it. A `sed` command is shown as an edit too."""
    first_of_each = {call.log: call for call in reversed(calls)}.values()
    named = [
        call
        for call in first_of_each
        if call.tool in edits.TOOLS and essence(os.path.basename(edits.path_in(call.arguments))) == name
    ]
    rivals = [call for call in first_of_each if call.tool in tools.SHELLS and "sed" in _command_of(call)]
    fit = next(filter(None, (_edit_fit(dialog, call) for call in named)), None)
    return Match([*named, *rivals], fit=fit) if fit else Match([])


def _edit_fit(dialog: Dialog, call: Call) -> Fit | None:
    if call.tool == "NotebookEdit":
        source = essence(string(call.arguments.get("new_source")))
        is_shown = not dialog.is_cut and re.sub("[-+]", "", source) in re.sub("[-+]", "", essence_of(dialog.body))
        return Fit(dialog.body, is_partial=True) if is_shown else None
    others = _unframed(dialog)
    extent = edit_dialogs.extent(
        _framed(dialog),
        dialog.width,
        call,
        creates=_question_asked(dialog).startswith("Doyouwanttocreate"),
        has_start=len(_dashed_rules(dialog)) > 1,
        has_end=_NOT_ALL not in essence_of(others),
    )
    without_path = drawing.without(others, *_forms_of_path(others, call))
    if extent is None or (without_path is None and not dialog.is_cut):
        return None
    return Fit(without_path or others, is_partial=extent == "part" or dialog.is_cut)


def _forms_of_path(rows: list[str], call: Call) -> list[str]:
    """It is whole, or relative to the folder or the home. A narrow pane may leave out its start."""
    path = os.path.normpath(os.path.join(call.folder or "/", edits.path_in(call.arguments)))
    forms = [essence(form) for form in (path, os.path.relpath(path, call.folder or "/"), text.from_home(path))]
    ends = [essence(row) for row in rows if row.startswith(" …")]
    return forms + [end for end in ends if forms[0].endswith(end[1:])]


def _other_tool(dialog: Dialog, calls: list[Call]) -> Match:
    """Each tool has a dialog of its own. Several open calls are told apart only in one whose form is known."""
    shown = essence_of(dialog.body)
    tool = _KNOWN_TITLES.get(dialog.title.partition(" · ")[0])
    # A search has the same title as a read.
    if tool and not any(call.tool in ("Glob", "Grep") for call in calls):
        named = [call for call in calls if call.tool == tool and _names_call(shown, call)]
        return Match(named, fit=Fit(_unframed(dialog) if tool == "Read" else dialog.body))
    # A session that waits for its sub-agent has a call open, which is not what the sub-agent asks about.
    askers = {call.log for call in calls if call.tool not in _DELEGATIONS and _names_call(shown, call)}
    named = [call for call in calls if askers and (call.tool not in _DELEGATIONS or call.log in askers)]
    fit = _arguments_fit(dialog, named[0]) if len(named) == 1 else Fit()
    return Match(named, fit=fit) if fit else Match([])


def _arguments_fit(dialog: Dialog, call: Call) -> Fit | None:
    """What cannot be compared is left among the other rows, so that the user sees it."""
    if not call.tool.startswith("mcp__"):
        return Fit(dialog.body, is_partial=call.tool not in ("Read", "Glob", "Grep"))
    written = [f"{name}: {compact(value)}" for name, value in call.arguments.items()]
    if _dashed_rules(dialog):
        rows = Rows([row.removeprefix(" │").removeprefix(" ") for row in _framed(dialog)], dialog.width)
        if rows.spell("\n".join(written)):
            return Fit(_unframed(dialog))
    elif f"({essence(','.join(written))})(MCP)" in essence_of(dialog.body):
        return Fit(dialog.body)
    is_plain = bool(written) and all(map(_is_plain_argument, call.arguments.values()))
    return None if is_plain else Fit(dialog.body, is_partial=True)


def _is_plain_argument(value: object) -> bool:
    if type(value) is not str:
        return type(value) in (int, bool)
    return len(value) <= _LONGEST_PLAIN_ARGUMENT and re.fullmatch(r"[\w ./:@#-]*", value, re.ASCII) is not None


def _names_call(shown: str, call: Call) -> bool:
    subject = tools.subject_of(call.tool, call.arguments)
    if call.tool == "Read":
        forms = {subject, subject.removeprefix(f"{call.folder}/"), text.from_home(subject)}
        return any(
            re.search(rf"Read\({re.escape(essence(form))}(\)|·?(lines|pages|fromline)\d)", shown) for form in forms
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
        shown = essence_of(dialog.body)
        is_worded = bool(shown) and (words.endswith(shown) or shown.endswith(words))
    else:
        is_worded = essence_of(list(dropwhile(bool, dialog.body))) == words
    labels = [essence(re.sub(r"^\[.\] ", "", label)) for label in dialog.labels]
    pairs = zip(labels, map(essence, labels_of(asked)), strict=False)
    return is_worded and (has_previews(asked) or all(shown.startswith(label) for shown, label in pairs))


def has_previews(asked: Json) -> bool:
    return any(mapping(option).get("preview") for option in sequence(asked.get("options")))


def is_review(dialog: Dialog) -> bool:
    """The page that follows the last of several questions."""
    return dialog.labels == ["Submit answers", "Cancel"]


def lacks_answers(review: Dialog) -> bool:
    return review.is_cut or "notanswered" in essence_of(review.body).casefold()
