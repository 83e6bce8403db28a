"""Writes a transcript and a status file in the shapes that Claude Code does."""

from __future__ import annotations

import random
import subprocess
import uuid
from pathlib import Path
from typing import Any

import orjson

from dashboard import units
from dashboard.demo.logs import Clock, append_record
from dashboard.sources.values import Json
from dashboard.system import processes

_VERSION = "2.1.358"
_BY_USER = {"decision": "accept", "source": "user_temporary"}


class Conversation:
    def __init__(self, home: Path, clock: Clock, project: str, title: str, folder: Path = Path("/home/dev")) -> None:
        self.home, self.clock, self.cwd = home, clock, str(folder / project)
        self._random = random.Random(f"{project} {title} {clock.now}")
        self.id = self._new_id()
        self._home = home / ".claude"
        self._path = self._home / f"projects/{self.cwd.replace('/', '-')}/{self.id}.jsonl"
        self._last_record: str | None = None
        self._context = 21_000
        self._process: subprocess.Popen[bytes] | None = None
        append_record(self._path, type="ai-title", aiTitle=title, sessionId=self.id)

    def come_alive(self) -> None:
        """A status file counts only while its process runs. `cat` stands in for it, and ends when the demo does."""
        self._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"PATH": "/usr/bin:/bin"})

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def close(self) -> None:
        if self._process:
            self._process.communicate()

    def _set_status(self, status: str, waiting_for: str | None = None) -> None:
        if self._process is None:
            return
        pid = self._process.pid
        facts = {
            "pid": pid, "sessionId": self.id, "version": _VERSION, "procStart": str(processes.start_ticks(pid)),
            "startedAt": (processes.started_at(pid) or 0) * 1000, "status": status, "waitingFor": waiting_for,
            "statusUpdatedAt": self.clock.now * 1000, "kind": "interactive", "entrypoint": "cli",
        }  # fmt: skip
        (self._home / "sessions").mkdir(exist_ok=True)
        (self._home / f"sessions/{pid}.json").write_bytes(orjson.dumps(facts))

    def _new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def _write(self, kind: str, **fields: Any) -> None:
        parent, self._last_record = self._last_record, self._new_id()
        append_record(
            self._path, type=kind, uuid=self._last_record, parentUuid=parent, timestamp=units.iso(self.clock.now),
            sessionId=self.id, cwd=self.cwd, version=_VERSION, gitBranch="main", entrypoint="cli", **fields,
        )  # fmt: skip

    def _respond(self, block: Json, stop_reason: str) -> None:
        usage = {"cache_read_input_tokens": self._context, "cache_creation_input_tokens": 1500, "output_tokens": 300}
        self._context += 1800
        message = {"id": self._new_id(), "model": "claude-opus-5", "content": [block], "stop_reason": stop_reason}
        self._write("assistant", message=message | {"usage": usage})

    def prompt(self, words: str) -> None:
        self._write("user", message={"role": "user", "content": words}, promptSource="typed")
        self._set_status("busy")

    def end_turn(self, last_words: str) -> None:
        self._respond({"type": "text", "text": last_words}, "end_turn")
        self._write("system", subtype="turn_duration")
        self._set_status("idle")

    def call(self, tool: str, **arguments: Any) -> str:
        call_id = f"toolu_{self._new_id()}"
        self._respond({"type": "tool_use", "id": call_id, "name": tool, "input": arguments}, "tool_use")
        return call_id

    def result(self, call_id: str, content: str, *, is_error: bool = False, **fields: Any) -> None:
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        self._write("user", message={"role": "user", "content": [block]}, **fields)
        self._set_status("busy")

    def edit(self, path: str, before: str, after: str) -> str:
        return self.call("Edit", file_path=f"{self.cwd}/{path}", old_string=before, new_string=after)

    def edit_was_made(self, call_id: str, *, was_asked: bool = False) -> None:
        self.result(call_id, "The file has been updated.", permissionDecision=_BY_USER if was_asked else None)

    def wait_for_permission(self) -> None:
        self._set_status("waiting", "permission prompt")

    def was_refused(self, call_id: str) -> None:
        refusal = "The user doesn't want to proceed with this tool use."
        self.result(call_id, refusal, is_error=True, toolDenialByPerson=True)
        self._write("user", message={"role": "user", "content": "[Request interrupted by user for tool use]"})
        self._set_status("idle")

    def say(self, words: str) -> None:
        self._respond({"type": "text", "text": words}, "tool_use")

    def ask(self, question: str, options: dict[str, str]) -> str:
        asked = {"question": question, "options": [{"label": each, "description": options[each]} for each in options]}
        call_id = self.call("AskUserQuestion", questions=[asked])
        self._set_status("waiting", "input needed")
        return call_id

    def was_answered(self, call_id: str, question: str, answer: str) -> None:
        self.result(call_id, "Your questions have been answered.", toolUseResult={"answers": {question: answer}})
