"""A changed file as a row, and its edits with the colours of its language."""

from __future__ import annotations

from functools import lru_cache

from dashboard import text, units
from dashboard.model.changes import DURING_COMMAND, ChangedFile, ChangeTotals, EditDetail
from dashboard.ui.lines import Line, Span, brief, cell, joined, spread, wrap
from dashboard.ui.views import output
from dashboard.ui.views.context import ROOMY, Context

_KIND_ROLES = {"add": "good", "update": "muted", "delete": "bad", "move": "info"}
_SIGN_ROLES = {"+": "good bold", "-": "bad bold"}
#: A longer diff has only the colours of its signs, because lexing it would hold up the screen.
_LONGEST_LEXED = 30_000
_RAIL: Span = ("  │", "faint")


def _line_counts(added: int, removed: int) -> Line:
    return [(f"+{added}", "good"), (f" -{removed}", "bad")]


def totals(changed: ChangeTotals) -> Line:
    files: Line = [(units.plural(changed.files, "file"), "muted")]
    return joined([files, _line_counts(changed.added, changed.removed)]) if changed.added or changed.removed else files


def file_row(row: ChangedFile, width: int, *, unfolded: bool, editor: str | None = None) -> Line:
    left: Line = [("▾ " if unfolded else "▸ ", "faint")]
    if width >= ROOMY or row.kind != "update":
        left.append(cell(row.kind, 7, _KIND_ROLES[row.kind]))
    left.append(brief(row.short_path, "bold"))
    if row.during_command:
        left += [("  ", ""), brief(DURING_COMMAND, "muted")]
    if editor:
        left += [("  ", ""), brief(f"by {editor}", "info")]
    edits: Line = [(units.plural(len(row.edits), "edit"), "muted")] if width >= ROOMY else []
    return spread(
        left, joined([edits, _line_counts(row.added, row.removed) if row.has_line_counts else []], "  "), width
    )


def session_row(row: ChangedFile, width: int, context: Context) -> list[Line]:
    """The row for one of the sessions that changed a file."""
    left = [*context.time_column(row.last_at, width), brief(context.full_name(row.session))]
    return [spread(left, _line_counts(row.added, row.removed) if row.has_line_counts else [], width)]


def edits(path: str, details: list[EditDetail], width: int, context: Context) -> list[Line]:
    drawn: list[Line] = []
    last_prompt = None
    for edit in details:
        is_new = edit.prompt and edit.prompt != last_prompt
        prompt: Line = [("❯ ", "accent"), brief(edit.prompt, "muted")] if is_new else []
        drawn.append([("  ", ""), *context.time_column(edit.at, width), *prompt])
        last_prompt = edit.prompt
        for line in _coloured(path, edit.diff.removeprefix("@@\n")):
            drawn += wrap(line[1:], width, [_RAIL, line[0]], [_RAIL, (" ", "")])
    return drawn


@lru_cache(maxsize=200)
def _coloured(path: str, diff: str) -> list[Line]:
    """Each line as its sign, and then its code. Removed lines are red throughout, so that they cannot pass for code."""
    rows = text.lines(diff) if diff else []
    code = ["" if row.startswith(("-", "@@", "***", "\\")) else row[1:] for row in rows]
    lexed = _lexed(path, code) if len(diff) <= _LONGEST_LEXED else _uncoloured(code)
    lines: list[Line] = []
    for row, own_code, spans in zip(rows, code, lexed, strict=True):
        if row.startswith("-"):
            lines.append([("-", _SIGN_ROLES["-"]), (row[1:], "bad")])
        elif own_code or len(row) <= 1:
            lines.append([(row[:1] or " ", _SIGN_ROLES.get(row[:1], "")), *spans])
        else:
            lines.append([(" ", ""), (row, "faint")])
    return lines


def _lexed(path: str, code: list[str]) -> list[Line]:
    from rich.syntax import Syntax

    syntax = Syntax("", Syntax.guess_lexer(path), theme="ansi_dark")
    highlighted = syntax.highlight("\n".join(code) + "\n").split(allow_blank=True)
    lines = [output.spans_of(line) for line in highlighted]
    return lines[: len(code)] if len(lines) >= len(code) else _uncoloured(code)


def _uncoloured(code: list[str]) -> list[Line]:
    return [[(row, "")] for row in code]
