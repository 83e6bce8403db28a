"""Names the request that the pane of a Codex without the daemon shows, and the thread that it belongs to."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from dashboard.harnesses import outcomes
from dashboard.harnesses import pane as pane_channel
from dashboard.harnesses.codex import processes, screens
from dashboard.harnesses.codex.processes import ThreadProgress
from dashboard.harnesses.codex.screens import Approval, Question
from dashboard.model.actions import HEADLINES, OpenRequest, RequestDetail, RequestKind, request_id
from dashboard.model.session import Session
from dashboard.model.terminal import Pane
from dashboard.system import keyboard
from dashboard.system.screen import Screen, squeezed
from dashboard.system.terminals import capture

_ATTEMPTS = 3


class PaneRequest(NamedTuple):
    detail: RequestDetail
    screen: Screen
    prompt: Approval | Question
    progress: ThreadProgress
    #: False if it could belong to another thread.
    is_certain: bool


def likely_askers(threads: Sequence[Session]) -> list[str]:
    """The ids of the threads of one Codex that its prompt could belong to, with the likeliest first.

    A pane has one title for all of them. A thread with a logged request rules out those without one, and a thread with
    an open call rules out those that are only thinking. Of the rest, the one that made its call last is the likeliest.
    """
    busy = _busy(threads)
    asking = [thread for thread in busy if thread.request and thread.request.waits_for == "user"]
    calling = [thread for thread in busy if thread.turn.call_at]
    candidates = asking or calling or busy
    candidates.sort(key=lambda thread: (thread.turn.call_at or 0, thread.lineage.role == "main"), reverse=True)
    return [thread.id for thread in candidates]


def _busy(threads: Sequence[Session]) -> list[Session]:
    return [thread for thread in threads if thread.turn.is_open and thread.lineage.role != "reviewer"]


async def read(pane: Pane, pid: int, threads: Sequence[Session]) -> PaneRequest | None:
    """`threads` are those of the process. None if the pane shows no prompt that we know, or will not keep still."""

    def progress_of_all() -> dict[str, ThreadProgress]:
        return {thread.id: processes.progress(pid, thread.id) for thread in _busy(threads)}

    after = await asyncio.to_thread(progress_of_all)
    for _ in range(_ATTEMPTS):
        before, screen = after, await capture(pane)
        prompt = screens.prompt(screen)
        if prompt is None or not (askers := _askers(prompt, threads)):
            return None
        thread = askers[0]
        after = await asyncio.to_thread(progress_of_all)
        # Otherwise the picture may be of one request, and the progress of the next.
        if before[thread.id] == after[thread.id]:
            detail = _describe(prompt, thread, pid, after[thread.id])
            if len(askers) > 1:
                detail.obstacle = "Several sessions share this pane, and the prompt could belong to any of them."
            detail.obstacle = await asyncio.to_thread(keyboard.obstacle, screen, pid) or detail.obstacle
            return PaneRequest(detail, screen, prompt, after[thread.id], is_certain=len(askers) == 1)
    return None


def _askers(prompt: Approval | Question, threads: Sequence[Session]) -> list[Session]:
    """The threads that a prompt could belong to, with the likeliest first."""
    fitting = _busy(threads)
    # A prompt has a label if it is not from the thread in view: "/root/task", "Name [role]" or "Main [default]".
    if isinstance(prompt, Approval) and (labels := prompt.values("Thread", "")):
        name = labels[0].partition(" [")[0].rpartition("/")[2]
        named = [thread for thread in fitting if (thread.lineage.nickname or "Main") == name]
        fitting = named or [thread for thread in fitting if thread.lineage.role != "main"]
    fitting = [thread for thread in fitting if _is_logged(prompt, thread)] or fitting
    fitting = [thread for thread in fitting if thread.turn.call_at] or fitting
    order = likely_askers(fitting)
    return sorted(fitting, key=lambda thread: order.index(thread.id) if thread.id in order else len(order))


def _is_logged(prompt: Approval | Question, thread: Session) -> bool:
    """Whether the thread's open request in the log is the one on the screen."""
    logged = thread.request
    if logged is None:
        return False
    if isinstance(prompt, Question):
        return logged.kind == "question" and squeezed(prompt.text) in squeezed(logged.text)
    if prompt.kind == "patch":
        paths = prompt.values("Destination", "")
        return logged.kind == "patch" and (not paths or any(path in logged.text for path in paths))
    return logged.kind != "question" and not prompt.is_cut and prompt.spells(logged.text)


def _describe(prompt: Approval | Question, thread: Session, pid: int, progress: ThreadProgress) -> RequestDetail:
    logged = thread.request if _is_logged(prompt, thread) else None
    kind: RequestKind
    if isinstance(prompt, Question):
        kind, shown = "question", [prompt.place, prompt.text]
    else:
        kind, shown = prompt.kind, [*prompt.command, *(row for _, rows in prompt.fields for row in rows)]
    request = OpenRequest(
        session_id=thread.id,
        # Two prompts can look the same and share a call, but not at the same point of their thread's progress.
        id=request_id(thread.id, pid, progress, kind, squeezed("".join(shown))),
        kind=kind,
        at=logged.at if logged else thread.turn.call_at or thread.turn.worked_at or time.time(),
        text="",
        channel=pane_channel.NAME,
        logged_id=logged.id if logged else None,
    )
    detail = RequestDetail(request=request, headline=HEADLINES[kind], is_cut=prompt.is_cut)
    if isinstance(prompt, Question):
        _describe_question(detail, prompt, thread)
    else:
        _describe_approval(detail, prompt, thread)
    if prompt.is_cut:
        detail.obstacle = outcomes.TOO_SMALL
    elif not progress.rollout_sizes or not thread.turn.call_at:
        detail.obstacle = "The agent's log shows no call behind this prompt, so it cannot be told from the next."
    return detail


def _describe_approval(detail: RequestDetail, prompt: Approval, thread: Session) -> None:
    logged = thread.request
    if prompt.kind == "patch":
        detail.is_cut = True  # The diff is not on the screen.
        words = "\n".join(prompt.values("Destination", "")) or thread.turn.doing or ""
    elif logged and (detail.request.logged_id or prompt.is_cut):
        words = logged.text  # The log has the line breaks, and the characters that the screen leaves out.
    else:
        words = "\n".join(prompt.command)
    detail.request = structs.replace(detail.request, text=words)
    detail.reason = " ".join(prompt.values("Reason")) or None
    notes = [f"In the environment {name}." for name in prompt.values("Environment") if name != "local"]
    notes += [f"With these permissions: {rule}" for rule in prompt.values("Permission rule")]
    detail.notes = (*notes, *prompt.values(""))
    if prompt.kind == "command":
        # The prompt does not name the folder. If this is not the logged request, any open call could be behind it.
        is_logged = logged is not None and detail.request.logged_id is not None
        folders = [logged.folder] if logged and is_logged else list(thread.turn.call_folders) or [None]
        detail.folder = " or ".join(dict.fromkeys(folder or thread.cwd or "?" for folder in folders))
    if not prompt.has_usual_keys:
        detail.obstacle = "This prompt does not offer Codex's usual keys, so none is pressed."


def _describe_question(detail: RequestDetail, prompt: Question, thread: Session) -> None:
    known = thread.request.options if thread.request and detail.request.logged_id else ()
    options = []
    for label in prompt.options[:-1]:
        # A narrow pane wraps a label, and the log has the whole of it.
        whole = {option for option in known if option.startswith(label)}
        options.append(whole.pop() if len(whole) == 1 else label)
    detail.request = structs.replace(detail.request, text=prompt.text, options=tuple(options))
    if prompt.place != "1/1":
        detail.headline = f"asks question {prompt.place.replace('/', ' of ')}"
    if prompt.notes is not None:
        detail.obstacle = outcomes.BEING_ANSWERED
