"""Finds the hooks that are waiting for an answer, and the call in the log that each is about."""

from __future__ import annotations

import asyncio
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dashboard.harnesses.claude import requests
from dashboard.harnesses.claude.open_calls import Call
from dashboard.harnesses.claude.transcript import edits, tools
from dashboard.model.actions import RequestDetail, request_id
from dashboard.sources import discovery
from dashboard.sources.values import Json, integer, mapping, number, parse, string
from dashboard.system import processes, sockets

CHANNEL = "hook"
ANSWER_SECONDS = 2
#: Claude Code suggests no rule where none would help, as when a rule, a hook or a safety check forces the prompt.
LIKELY_WARNING = "Its own dialog probably has a warning or a reason, which can be read only in its terminal."

#: A call is in the log within this time of its hook's start.
_LOG_DELAY_SECONDS = 2
_REWRITTEN = "A hook has changed this call. It is shown as it would run."


class Waiting(NamedTuple):
    socket: Path
    #: Claude Code's process.
    pid: int
    at: float
    input: Json

    @property
    def id(self) -> str:
        return request_id(self.socket.name)


class HookRequest(NamedTuple):
    hook: Waiting
    #: The call as the hook was given it, with the id and the log of the call that it is. Its id is empty until then.
    call: Call
    detail: RequestDetail


class WaitingHooks:
    def __init__(self, connect_dir: Path) -> None:
        self.folder = connect_dir / "requests"
        self._known: dict[str, Waiting] = {}
        self._bell: socket.socket | None = None
        self._bell_path = self.folder / f"{os.getpid()}-{os.urandom(4).hex()}.bell"

    def scan(self) -> list[Waiting]:
        """This blocks. The oldest is first."""
        found = {}
        for entry in discovery.entries(str(self.folder)):
            pid = entry.name.partition("-")[0]
            is_live = entry.name.endswith(".sock") and pid.isdecimal() and processes.is_running(int(pid))
            if is_live and (hook := self._known.get(entry.name) or _ask(Path(entry.path))):
                found[entry.name] = hook
        self._known = found
        return sorted(found.values(), key=lambda hook: hook.at)

    def listen(self, on_ring: Callable[[], None]) -> None:
        """Have each hook say when it starts and ends. It does nothing until there is a folder, and can be repeated."""
        if self._bell_path.exists() or not self.folder.parent.is_dir():
            return
        self.close()
        bell = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        try:
            self.folder.mkdir(0o700, exist_ok=True)
            with sockets.address_of(self._bell_path) as address:
                bell.bind(address)
        except OSError:
            bell.close()  # The hooks are still found by the next probe.
            return

        def ring() -> None:
            bell.recv(1)
            on_ring()

        self._bell = bell
        asyncio.get_running_loop().add_reader(bell, ring)

    def close(self) -> None:
        if self._bell:
            asyncio.get_running_loop().remove_reader(self._bell)
            self._bell.close()
            self._bell = None
            self._bell_path.unlink(missing_ok=True)


def _ask(path: Path) -> Waiting | None:
    try:
        with sockets.connected(path, ANSWER_SECONDS) as link, link.makefile("rb") as stream:
            said = mapping(parse(stream.readline()))
    except OSError:
        return None  # It has just ended.
    pid, at = integer(said.get("pid")), number(said.get("at"))
    return Waiting(path, pid, at, mapping(said.get("input"))) if pid and at else None


def open_requests(hooks: list[Waiting], session_id: str, open_calls: list[Call]) -> list[HookRequest]:
    """This blocks. A hook's input has no id of a call. One whose call is no longer open was answered some other way."""
    hooks = [hook for hook in hooks if hook.input.get("session_id") == session_id]
    asked = {hook.socket: _call_of(hook, session_id) for hook in hooks}
    unclaimed = [call for call in open_calls if call.session_id == session_id]
    logged: dict[Path, Call] = {}
    # The newest hook chooses first, because one for the same call before it is left over.
    for is_exact in (True, False):
        for hook in reversed(hooks):
            own = asked[hook.socket]
            fitting = [call for call in unclaimed if call.tool == own.tool and call.at <= hook.at + _LOG_DELAY_SECONDS]
            fitting = [call for call in fitting if not is_exact or _subject(call) == _subject(own)]
            if fitting and hook.socket not in logged and (is_exact or len(hooks) == 1):
                logged[hook.socket] = fitting[0]
                unclaimed.remove(fitting[0])
    is_new = {hook.socket for hook in hooks if time.time() - hook.at < _LOG_DELAY_SECONDS}
    return [
        _request(hook, asked[hook.socket], logged.get(hook.socket))
        for hook in hooks
        if hook.socket in logged or hook.socket in is_new
    ]


def _call_of(hook: Waiting, session_id: str) -> Call:
    tool, folder, log = (string(hook.input.get(name)) for name in ("tool_name", "cwd", "transcript_path"))
    return Call(session_id, Path(log), "", hook.at, tool, mapping(hook.input.get("tool_input")), folder)


def _subject(call: Call) -> str:
    """A path reaches the hook as an absolute one, and a plan is filled in from its file."""
    if path := edits.path_in(call.arguments):
        return os.path.normpath(os.path.join(call.folder, os.path.expanduser(path)))
    return "" if call.tool == "ExitPlanMode" else tools.describe(call.tool, call.arguments, "").asked


def _request(hook: Waiting, asked: Call, logged: Call | None) -> HookRequest:
    call = asked._replace(id=logged.id, log=logged.log) if logged else asked
    detail = requests.describe(call, hook.id, CHANNEL)
    detail.takes_reason = True
    detail.may_lack_notes = detail.request.kind not in ("question", "plan")
    detail.notes = tuple(requests.link_warnings(call))
    if detail.may_lack_notes and not hook.input.get("permission_suggestions"):
        detail.notes += (LIKELY_WARNING,)
    if logged and _subject(logged) != _subject(asked):
        detail.notes += (_REWRITTEN,)
    if detail.request.kind == "plan" and detail.body:
        requests.check_plan(detail, call)
    return HookRequest(hook, call, detail)
