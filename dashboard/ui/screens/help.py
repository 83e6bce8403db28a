"""Help, made from the bindings of the screen that it was asked on."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard.ui.lines import BLANK, Line, cell, heading, paragraph, spread
from dashboard.ui.screens.page import Page
from dashboard.ui.views.agents import STATES
from dashboard.ui.widgets.pager import Pager

_MOVING = ("up", "down", "top", "bottom", "page_up", "page_down", "next_tab", "previous_tab", "back")
_EVERYWHERE = ("history", "hooks", "escalations", "compactions", "stats", "palette", "theme", "mute", "help", "quit")
_MEANINGS = {
    "needs_approval": "you are being asked to approve something",
    "needs_answer": "it asked a question, and waits",
    "working": "a turn is open",
    "running_hooks": "the turn waits for a hook",
    "idle": "alive, with no open turn",
    "error": "alive, and its last turn failed",
    "ended": "no process owns it",
    "unknown": "liveness cannot be seen",
}
_MARKS = (
    ("approval?", "warn italic", "a guess; open the row for its evidence"),
    ("▲85%", "warn", "the context is nearly full"),
    ("✗ ■ ◆ ↯ ⚠", "", "in history: errors, failed hooks, escalations, compactions, no sandbox"),
)
_COLUMN = 38


class HelpScreen(Page):
    heading = "Help"

    def __init__(self, actions: dict[str, tuple[list[str], str]], *, has_panes: bool) -> None:
        super().__init__()
        rows = {action: (" ".join(keys), label) for action, (keys, label) in actions.items()}
        here = [row for action, row in rows.items() if action not in _MOVING + _EVERYWHERE]
        moving = [rows[action] for action in _MOVING if action in rows] + [("1-5 tab", "choose a pane")] * has_panes
        self._groups = {"Here": here, "Moving": moving, "Everywhere": [rows[a] for a in _EVERYWHERE if a in rows]}

    def body(self) -> ComposeResult:
        yield Pager("sheet")

    def on_mount(self) -> None:
        self.query_one(Pager).display_document(self._document)

    def _document(self, width: int) -> list[Line]:
        groups: list[list[Line]] = [
            [*heading(title), *([cell(keys, 11, "accent"), (label, "")] for keys, label in rows)]
            for title, rows in self._groups.items()
            if rows
        ]
        across, drawn = max(1, width // _COLUMN), list[Line]()
        for start in range(0, len(groups), across):
            band = groups[start : start + across]
            for row in range(max(map(len, band))):
                cells = (group[row] if row < len(group) else BLANK for group in band)
                drawn.append([span for line in cells for span in spread(line, [], min(width, _COLUMN))])
        marks = [(f"{glyph} {word}", role, _MEANINGS[state]) for state, (glyph, word, role) in STATES.items()]
        legend = (paragraph(meaning, width, "", [cell(mark, 11, role)]) for mark, role, meaning in (*marks, *_MARKS))
        return [*drawn[1:], *heading("What the marks mean"), *(line for lines in legend for line in lines)]
