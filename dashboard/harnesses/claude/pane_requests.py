"""Names the request that a Claude Code's pane shows. Its status file, its transcripts and the pane must all agree."""

from __future__ import annotations

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses import outcomes
from dashboard.harnesses import pane as pane_channel
from dashboard.harnesses.claude import matching, requests, screens
from dashboard.harnesses.claude.matching import Match
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.process_reader import ProcessReader, reading
from dashboard.harnesses.claude.screens import Dialog
from dashboard.harnesses.claude.status_files import INPUT, Running
from dashboard.harnesses.claude.transcript import edits
from dashboard.harnesses.questions import describe_questions
from dashboard.model.actions import RequestDetail, request_id
from dashboard.model.status import Owner
from dashboard.model.terminal import Pane
from dashboard.sources.values import compact
from dashboard.system import keyboard, processes
from dashboard.system.screen import Screen
from dashboard.system.terminals import capture

#: Claude Code writes its log every tenth of a second, and ignores keys for a moment after a prompt opens.
SETTLE_SECONDS = 0.3
_ATTEMPTS = 3
_NO_DIALOG = "The agent's pane does not show its prompt. A draft, another view or a low pane may hide it."
_NO_CALL = (
    "The agent's pane does not show what its log asks for. The pane may be too small, or a hook changed the call."
)
_SEVERAL_CALLS = "The prompt in the agent's pane could be about more than one of its open calls."
_AT_REVIEW = "The answers are waiting to be submitted in the agent's pane."


class PaneRequest(NamedTuple):
    detail: RequestDetail
    screen: Screen
    dialog: Dialog
    call: Call
    #: When the status last changed.
    waits_since: float | None


class Sighting(NamedTuple):
    """It has neither field if the agent is not asking, or will not keep still."""

    request: PaneRequest | None = None
    why_not: str | None = None


class PaneReader(ProcessReader):
    """Looks at the pane of one process, for as long as that has one main session open."""

    def __init__(self, home: Path, pane: Pane, owner: Owner, session_id: str) -> None:
        super().__init__(home, owner, session_id)
        self.pane = pane

    async def look(self) -> Sighting:
        after = await self.facts()
        for _ in range(_ATTEMPTS):
            before, process = after, after.process
            if process is None or not process.is_asking:
                break
            age = time.time() - (process.changed_at or 0)
            await asyncio.sleep(min(SETTLE_SECONDS, SETTLE_SECONDS - age))
            screen = await capture(self.pane)
            after = await self.facts()
            # Otherwise the picture may be of one request, and the log of another.
            if before == after:
                return await reading(partial(sight, screen, process, after.calls))
        return Sighting()

    async def press(self, screen: Screen, key: str, rows: range) -> None:
        await keyboard.press(screen, self.owner.pid, key, rows, parks_cursor=True)

    async def paste(self, screen: Screen, words: str, rows: range) -> None:
        await keyboard.paste(screen, self.owner.pid, words, rows, parks_cursor=True)


def sight(screen: Screen, process: Running, calls: list[Call]) -> Sighting:
    """This blocks."""
    pid, dialog = process.owner.pid, screens.dialog(screen)
    obstacle = keyboard.obstacle(screen, pid)
    if dialog is None:
        return Sighting(why_not=obstacle or _NO_DIALOG)
    is_question = process.waiting_for == INPUT
    if is_question and matching.is_review(dialog):
        return Sighting(why_not=_AT_REVIEW)
    match = matching.question(dialog, calls) if is_question else matching.permission(dialog, calls)
    if not match.is_certain:
        return Sighting(why_not=_SEVERAL_CALLS if match.calls else _NO_CALL)
    detail = _describe(match, dialog, pid)
    detail.obstacle = obstacle or detail.obstacle
    return Sighting(PaneRequest(detail, screen, dialog, match.calls[0], process.changed_at))


def _describe(match: Match, dialog: Dialog, pid: int) -> RequestDetail:
    call = match.calls[0]
    # Commands that only read may be asked about in any order. Once one of a pair is allowed, it has a process.
    running = sorted(processes.child_ids(pid)) if len(match.calls) > 1 else []
    facts = [[each.id for each in match.calls], running, call.at, call.tool, compact(call.arguments), match.question]
    notes = matching.notes(dialog, match.fit)
    if dialog.is_cut and call.tool in edits.TOOLS:  # Claude Code warns of a link at the top of the dialog.
        notes += requests.link_warnings(call)
    # A warning may count down, and is wrapped to fit the pane.
    facts += ["".join(filter(str.isalpha, "".join(notes))), match.fit.is_partial]
    detail = requests.describe(call, request_id(call.session_id, pid, facts), pane_channel.NAME)
    detail.notes, detail.is_partly_compared = tuple(notes), match.fit.is_partial
    if detail.request.kind == "plan" and dialog.title != matching.EMPTY_PLAN:
        requests.check_plan(detail, call)
    elif detail.request.kind == "question":
        _describe_question(detail, match, dialog)
    return detail


def _describe_question(detail: RequestDetail, match: Match, dialog: Dialog) -> None:
    questions = matching.questions_of(match.calls[0])
    asked = questions[match.question]
    describe_questions(detail, [asked])  # A pane shows one at a time.
    labels = detail.request.options
    if len(questions) > 1:
        detail.headline = f"asks question {match.question + 1} of {len(questions)}"
    if asked.get("multiSelect"):
        detail.obstacle = "A question that takes several choices must be answered in Claude Code."
    elif matching.has_previews(asked):
        detail.obstacle = "A question with previews must be answered in Claude Code."
    elif len(dialog.choices) <= len(labels):
        detail.obstacle = outcomes.TOO_SMALL
    elif not dialog.labels[len(labels)].startswith("Type something"):
        detail.obstacle = outcomes.BEING_ANSWERED
