"""The requests that Codex's daemon has sent to one connection, and what each of them asks for."""

from __future__ import annotations

import os
import shlex
import time
from typing import NamedTuple

from msgspec import structs

from dashboard.harnesses.codex.daemon_link import Link
from dashboard.harnesses.questions import describe_questions
from dashboard.model.actions import HEADLINES, OpenRequest, RequestDetail, RequestKind, request_id
from dashboard.sources import shell
from dashboard.sources.values import Json, compact, mapping, number, sequence, string

CHANNEL = "daemon"
_KINDS: dict[str, RequestKind] = {
    "item/commandExecution/requestApproval": "command",
    "item/fileChange/requestApproval": "patch",
    "item/tool/requestUserInput": "question",
    "item/permissions/requestApproval": "permissions",
    "mcpServer/elicitation/request": "tool",
}
#: The model can name the shell, so one from any other folder is shown as a part of the command.
_SHELL_FOLDERS = ("", "/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin")
_ONLY_IN_CODEX = "This kind of request can be answered only in Codex."


class Pending(NamedTuple):
    #: The JSON-RPC id. The daemon counts from 0 at each start, so it means nothing outside this connection.
    number: int
    params: Json
    detail: RequestDetail


class RequestBook:
    """It is given every message of a connection."""

    def __init__(self) -> None:
        self._pending: dict[str, dict[int, Pending]] = {}
        #: The changes of each unfinished patch, by thread and item. The request for a patch does not have them.
        self._changes: dict[str, dict[str, list[Json]]] = {}

    def of(self, thread_id: str) -> list[Pending]:
        """Oldest first."""
        return [pending for _, pending in sorted(self._pending.get(thread_id, {}).items())]

    def forget(self, thread_id: str) -> None:
        self._pending.pop(thread_id, None)
        self._changes.pop(thread_id, None)

    async def subscribe(self, link: Link, thread_id: str) -> None:
        """The daemon then sends the thread's open requests again. It would load a thread that is not loaded."""

        def note_items(result: Json) -> None:
            for turn in sequence(mapping(result.get("initialTurnsPage")).get("data")):
                for item in sequence(mapping(turn).get("items")):
                    self._note_item(thread_id, mapping(item))

        page = {"limit": 1, "itemsView": "full"}
        params = {"threadId": thread_id, "excludeTurns": True, "initialTurnsPage": page}
        await link.call("thread/resume", params, note_items)

    def note(self, message: Json) -> bool:
        """Returns whether a request has opened or closed."""
        method, params = string(message.get("method")), mapping(message.get("params"))
        thread_id, rpc_id = string(params.get("threadId")), message.get("id")
        if method in _KINDS and type(rpc_id) is int:
            changes = self._changes.get(thread_id, {}).get(string(params.get("itemId")), [])
            detail = _describe(_KINDS[method], params, changes)
            self._pending.setdefault(thread_id, {})[rpc_id] = Pending(rpc_id, params, detail)
            return True
        if method == "serverRequest/resolved" and type(resolved := params.get("requestId")) is int:
            return self._pending.get(thread_id, {}).pop(resolved, None) is not None
        if method == "item/started":
            self._note_item(thread_id, mapping(params.get("item")))
        return False

    def _note_item(self, thread_id: str, item: Json) -> None:
        if item.get("type") == "fileChange" and item.get("status") == "inProgress":
            changes = list(map(mapping, sequence(item.get("changes"))))
            self._changes.setdefault(thread_id, {})[string(item.get("id"))] = changes


def questions(params: Json) -> list[Json]:
    return list(map(mapping, sequence(params.get("questions"))))


def _describe(kind: RequestKind, params: Json, changes: list[Json]) -> RequestDetail:
    started_ms = number(params.get("startedAtMs"))
    request = OpenRequest(
        session_id=string(params.get("threadId")),
        # These hold the thread, the turn, the item and the time, and are the same each time that they are sent.
        id=request_id(kind, params),
        kind=kind,
        at=started_ms / 1000 if started_ms else time.time(),
        text="",
        channel=CHANNEL,
    )
    detail = RequestDetail(request=request, headline=HEADLINES[kind], reason=string(params.get("reason")) or None)
    match kind:
        case "command":
            _describe_command(detail, params)
        case "patch":
            _describe_patch(detail, params, changes)
        case "question":
            _describe_questions(detail, questions(params))
        case _:
            _set_text(detail, string(params.get("message")) or compact(params.get("permissions")))
            detail.obstacle = _ONLY_IN_CODEX
    return detail


def _set_text(detail: RequestDetail, words: str) -> None:
    detail.request = structs.replace(detail.request, text=words)


def _describe_command(detail: RequestDetail, params: Json) -> None:
    _set_text(detail, _typed(string(params.get("command"))))
    detail.folder = string(params.get("cwd")) or None
    if (environment := string(params.get("environmentId"))) not in ("", "local"):
        detail.notes += (f"In the environment {environment}.",)
    if permissions := params.get("additionalPermissions"):
        detail.notes += (f"With these permissions: {compact(permissions)}",)
    if host := string(mapping(params.get("networkApprovalContext")).get("host")):
        detail.request = structs.replace(detail.request, kind="network", text=host)
        detail.headline = HEADLINES["network"]
    offers_once = "accept" in (sequence(params.get("availableDecisions")) or ["accept"])
    if host or not offers_once or params.get("kind") not in (None, "command") or not detail.request.text:
        detail.obstacle = _ONLY_IN_CODEX


def _typed(command: str) -> str:
    """A command without the `bash -lc` around it, if that hides nothing."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command  # It is shown with its quotes, just as the daemon gave it.
    is_wrapped = len(words) == 3 and os.path.dirname(words[0]) in _SHELL_FOLDERS and shell.typed(words) == words[2]
    return words[2] if is_wrapped else command


def _describe_patch(detail: RequestDetail, params: Json, changes: list[Json]) -> None:
    paths, diffs = [], []
    for change in changes:
        path, kind, diff = string(change.get("path")), mapping(change.get("kind")), string(change.get("diff"))
        moved_to = string(kind.get("move_path"))
        paths += [path, moved_to] if moved_to else [path]
        rows = diff.removesuffix("\n").split("\n")
        # For a whole file, the daemon gives the content in place of a diff.
        if kind.get("type") == "add":
            diffs += [f"*** Add File: {path}", *(f"+{row}" for row in rows)]
        elif kind.get("type") == "delete":
            diffs += [f"*** Delete File: {path}", *(f"-{row}" for row in rows)]
        else:
            diffs += [f"*** Update File: {path}", *([f"*** Move to: {moved_to}"] if moved_to else []), *rows]
    _set_text(detail, "\n".join(paths))
    detail.body = "\n".join(diffs)
    if root := string(params.get("grantRoot")):
        detail.obstacle = f"Approving this would allow writes under {root} for the rest of the session."
    elif not changes:
        detail.is_cut = True
        detail.obstacle = "The daemon did not say what this patch changes."


def _describe_questions(detail: RequestDetail, asked: list[Json]) -> None:
    describe_questions(detail, asked)
    if not asked or any(question.get("isSecret") for question in asked):
        detail.obstacle = _ONLY_IN_CODEX
