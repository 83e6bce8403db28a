"""Names the request that a Claude Code's pane shows. Its status file, its transcripts and the pane must all agree."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec import structs

from dashboard import text
from dashboard.errors import UserError
from dashboard.harnesses import outcomes
from dashboard.harnesses import pane as pane_channel
from dashboard.harnesses.claude import matching, screens
from dashboard.harnesses.claude.matching import Match
from dashboard.harnesses.claude.open_calls import Call, Transcripts
from dashboard.harnesses.claude.screens import Dialog
from dashboard.harnesses.claude.status_files import INPUT, Running, StatusFiles
from dashboard.harnesses.claude.transcript import edits, tools
from dashboard.model.actions import HEADLINES, OpenRequest, RequestDetail, request_id
from dashboard.model.status import Owner
from dashboard.model.terminal import Pane
from dashboard.sources import discovery
from dashboard.sources.values import compact, string
from dashboard.system import keyboard, processes
from dashboard.system.screen import Screen
from dashboard.system.terminals import capture

T = TypeVar("T")
NOT_IN_TMUX = "Claude Code can be acted on only in a tmux pane, and this one is in none."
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


class Facts(NamedTuple):
    """What Claude Code's files say at one moment."""

    #: None if the process has ended, or has gone on to another session.
    process: Running | None
    calls: list[Call]


async def reading(read: Callable[[], T]) -> T:
    """Read Claude Code's files off the event loop."""
    try:
        return await asyncio.to_thread(read)
    except OSError as error:
        raise UserError(f"Cannot read {error.filename or 'a transcript'}: {error.strerror}.") from error


class PaneReader:
    """Looks at the pane of one process, for as long as that has one main session open."""

    def __init__(self, home: Path, pane: Pane, owner: Owner, session_id: str) -> None:
        self.pane = pane
        self.owner = owner
        self.session_id = session_id
        self.transcripts = Transcripts(home, session_id)
        self._status_files = StatusFiles([home])

    async def facts(self) -> Facts:
        return await reading(self._facts)

    def _facts(self) -> Facts:
        process = self._status_files.afresh(self.owner)
        if process is None or process.session_id != self.session_id:
            return Facts(None, [])
        return Facts(process, self.transcripts.open_calls(self.owner.started_at or 0))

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
    use = tools.describe(call.tool, call.arguments, call.folder)
    # Commands that only read may be asked about in any order. Once one of a pair is allowed, it has a process.
    running = sorted(processes.child_ids(pid)) if len(match.calls) > 1 else []
    facts = [[each.id for each in match.calls], running, call.at, call.tool, compact(call.arguments), match.question]
    notes = matching.notes(dialog, match.fit) + _unseen_link(dialog, call)
    # A warning may count down, and is wrapped to fit the pane.
    facts += ["".join(filter(str.isalpha, "".join(notes))), match.fit.is_partial]
    request = OpenRequest(
        session_id=call.session_id,
        id=request_id(call.session_id, pid, facts),
        kind=use.request_kind or "tool",
        at=call.at,
        text=use.asked or call.tool,
        logged_id=call.id,
        channel=pane_channel.NAME,
    )
    detail = RequestDetail(request=request, headline=HEADLINES[request.kind], folder=call.folder or None)
    detail.notes, detail.is_partly_compared = tuple(notes), match.fit.is_partial
    if request.kind == "command":
        _describe_command(detail, call)
    elif request.kind == "patch":
        _describe_edit(detail, call, dialog)
    elif request.kind == "plan":
        _describe_plan(detail, call, dialog)
    elif request.kind == "question":
        _describe_question(detail, match, dialog)
    else:
        detail.body = compact(call.arguments)
    return detail


def _unseen_link(dialog: Dialog, call: Call) -> list[str]:
    """Claude Code warns of a link at the top of an edit's dialog, which may be out of sight."""
    path = edits.path_in(call.arguments)
    if not dialog.is_cut or not os.path.isabs(path) or "\0" in path:
        return []
    target = os.path.realpath(path)
    return [] if target == os.path.normpath(path) else [f"Through a link, this changes {target}."]


def _describe_command(detail: RequestDetail, call: Call) -> None:
    detail.request = structs.replace(detail.request, text=string(call.arguments.get("command")))
    detail.reason = string(call.arguments.get("description")) or None
    if call.arguments.get("dangerouslyDisableSandbox") is True:
        detail.headline = "asks to run outside the sandbox"


def _describe_edit(detail: RequestDetail, call: Call, dialog: Dialog) -> None:
    path = edits.path_in(call.arguments)
    detail.request = structs.replace(detail.request, text=path)
    detail.body = "\n".join(edits.requested_diff(call.arguments))
    if call.tool == "NotebookEdit":
        detail.body = compact(call.arguments)
    elif matching.replaces_file(dialog):
        detail.headline = "asks to replace all that is in a file"
    elif call.arguments.get("replace_all") is True:
        detail.headline = "asks to make this change throughout a file"


def _describe_plan(detail: RequestDetail, call: Call, dialog: Dialog) -> None:
    plan = detail.body = string(call.arguments.get("plan"))
    heading = text.one_line(plan.strip().partition("\n")[0].lstrip("# "))
    detail.request = structs.replace(detail.request, text=heading or "start on the plan")
    # Claude Code carries out the plan in the file, which the model or the user can change after the call.
    if dialog.title != matching.EMPTY_PLAN and not _file_holds(string(call.arguments.get("planFilePath")), plan):
        detail.is_cut = True
        detail.obstacle = "The plan in the agent's pane may not be the one in its log."


def _file_holds(path: str, content: str) -> bool:
    expected, found = content.encode(errors="replace"), discovery.signature(path)
    return (
        os.path.isabs(path)
        and found is not None
        and found.size == len(expected)
        and Path(path).read_bytes() == expected
    )


def _describe_question(detail: RequestDetail, match: Match, dialog: Dialog) -> None:
    questions = matching.questions_of(match.calls[0])
    asked = questions[match.question]
    labels = tuple(matching.labels_of(asked))
    detail.request = structs.replace(detail.request, text=string(asked.get("question")), options=labels)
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
