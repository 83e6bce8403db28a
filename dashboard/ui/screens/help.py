"""Help, made from the bindings of the screen that it was asked on."""

from __future__ import annotations

from textual.app import ComposeResult

from dashboard.keys import EVERYWHERE, ON_SESSION
from dashboard.ui.bindings import Shortcut
from dashboard.ui.lines import Line, cell, heading, paragraph, side_by_side
from dashboard.ui.screens.page import Page
from dashboard.ui.views.agents import STATES
from dashboard.ui.widgets.pager import Pager

_MOVING = ("up", "down", "top", "bottom", "page_up", "page_down", "next_tab", "previous_tab", "back")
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
    ("✗ stopped", "bad", "its turn ended while a hook still failed"),
    ("↻ looping", "bad", "a hook keeps it from finishing"),
    ("$1.10+", "muted", "an estimate at API prices; + means that some tokens have no price"),
    ("•", "info", "something that you have not seen"),
    ("⚠", "warn", "a warning, such as a nearly full context or a file that two agents edit"),
    ("✓ ✗ ■", "", "it passed or was allowed; it failed; it was blocked or denied"),
    ("↑ ↯", "", "an escalation; a compaction"),
    ("❯ ❮", "", "your prompt; the agent's reply"),
)
_WORDS = {
    "harness": "the program that runs an agent, such as Codex, Claude Code or OpenCode",
    "turn": "an agent's work from one prompt until it stops",
    "rollout": "the file in which Codex logs a session",
    "hook": "a command of yours that a harness runs at an event, such as the end of a turn",
    "capture": "codexdash's optional record of each hook run, with its input and output",
    "escalation": "an agent's request to do something that its sandbox forbids",
    "compaction": "the replacing of most of an agent's context with a summary",
    "Han": "an optional tool that runs hooks from plugins, and logs each run",
    "hcom": "an optional tool that names agents and passes messages between them",
}
_GROUP_WIDTH = 34
_KEY_WIDTH = 11


class HelpScreen(Page):
    heading = "Help"

    def __init__(self, shortcuts: dict[str, Shortcut], *, has_panes: bool) -> None:
        super().__init__()
        here = [shortcut for action, shortcut in shortcuts.items() if action not in _MOVING + ON_SESSION + EVERYWHERE]
        on_session = [shortcuts[action] for action in ON_SESSION if action in shortcuts]
        moving = [shortcuts[action] for action in _MOVING if action in shortcuts]
        if has_panes:
            moving.append(Shortcut(["1-5", "tab"], "choose a pane"))
        everywhere = [shortcuts[action] for action in EVERYWHERE if action in shortcuts]
        self._groups = {"Here": here, "The selected session": on_session, "Moving": moving, "Everywhere": everywhere}

    def body(self) -> ComposeResult:
        yield Pager("detail")

    def on_mount(self) -> None:
        self.query_one(Pager).display_document(self._document)

    def _document(self, width: int) -> list[Line]:
        groups = [_group(title, shortcuts) for title, shortcuts in self._groups.items() if shortcuts]
        across = max(1, width // _GROUP_WIDTH)
        drawn: list[Line] = []
        for start in range(0, len(groups), across):
            drawn += side_by_side(groups[start : start + across], min(width, _GROUP_WIDTH))
        del drawn[:1]  # The first headings need no blank line above them.
        return drawn + _legend(width)


def _group(title: str, shortcuts: list[Shortcut]) -> list[Line]:
    drawn = heading(title)
    for shortcut in shortcuts:
        drawn.append([cell(" ".join(shortcut.keys), _KEY_WIDTH, "accent"), (shortcut.label, "")])
    return drawn


def _legend(width: int) -> list[Line]:
    states = [(f"{look.glyph} {look.word}", look.role, _MEANINGS[state]) for state, look in STATES.items()]
    drawn = heading("What the marks mean")
    for mark, role, meaning in (*states, *_MARKS):
        drawn += paragraph(meaning, width, lead=[cell(mark, _KEY_WIDTH, role)])
    drawn += heading("What the words mean")
    for word, meaning in _WORDS.items():
        drawn += paragraph(meaning, width, lead=[cell(word, _KEY_WIDTH, "bold")])
    return drawn
