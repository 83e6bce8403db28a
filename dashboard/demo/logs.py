"""Writes logs in the shapes that Codex and Han do, and holds the files open as they would."""

from __future__ import annotations

import random
import uuid
from collections import Counter
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from dashboard import units
from dashboard.sources.values import Json

WINDOW = 258_400
_SUMMARY = "Another language model started to solve this problem and left a summary:\n"


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now


class Thread:
    """One rollout and its Han file."""

    def __init__(
        self,
        home: Path,
        clock: Clock,
        project: str,
        title: str,
        parent: Thread | None = None,
        folder: Path = Path("/home/dev"),
    ) -> None:
        self.home, self.clock, self.cwd = home, clock, str(folder / project)
        self._random = random.Random(f"{project} {title} {clock.now}")
        self.id = self.turn_id = self._new_id()
        self.context, self.model = 14_000, "gpt-5.5"
        self._spent: Counter[str] = Counter()
        self._prompts: list[str] = []
        self._ordinal = 0
        self.path = home / units.local(clock.now, f".codex/sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{self.id}.jsonl")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file: BinaryIO = self.path.open("ab", buffering=0)
        spawn = parent and {
            "subagent": {"thread_spawn": {"parent_thread_id": parent.id, "agent_path": f"/root/{title}"}}
        }
        self.write(
            "session_meta", id=self.id, timestamp=units.iso(clock.now), cwd=self.cwd, originator="codex-tui",
            cli_version="0.177.3", source=spawn or "cli", history_mode="paginated", git={"branch": "main"},
            base_instructions={"text": "You are a coding agent. Read before you edit, and run the tests."},
        )  # fmt: skip
        if not parent:
            append_record(
                home / ".codex/session_index.jsonl", id=self.id, thread_name=title, updated_at=units.iso(clock.now)
            )

    def close(self) -> None:
        self._file.close()

    def _new_id(self) -> str:
        bits = int(self.clock.now * 1000) << 80 | 7 << 76 | 2 << 62 | self._random.getrandbits(62)
        return str(uuid.UUID(int=bits))

    def write(self, kind: str, **payload: Any) -> None:
        record = {"timestamp": units.iso(self.clock.now), "ordinal": self._ordinal, "type": kind, "payload": payload}
        self._file.write(orjson.dumps(record) + b"\n")
        self._ordinal += 1

    def item(self, kind: str, since: float | None = None, **fields: Any) -> None:
        times = {"started_at_ms": int((since or self.clock.now) * 1000), "completed_at_ms": int(self.clock.now * 1000)}
        item = {"type": kind, "id": self._new_id(), **fields}
        self.write("event_msg", type="item_completed", thread_id=self.id, turn_id=self.turn_id, item=item, **times)

    def message(self, role: str, words: str) -> None:
        self.write("response_item", **_message(role, words))

    def prompt(self, words: str, sandbox: str = "workspace-write") -> None:
        self.turn_id = self._new_id()
        self.write("event_msg", type="task_started", turn_id=self.turn_id, model_context_window=WINDOW)
        if not self._prompts:
            self.message(
                "developer", f"<permissions instructions>\nThe sandbox is {sandbox}.\n</permissions instructions>"
            )
            self.message(
                "user", f"# AGENTS.md instructions for {self.cwd}\n\nKeep commits small. Never edit generated files."
            )
        policy = {"approval_policy": "on-request", "approvals_reviewer": "user", "sandbox_policy": {"type": sandbox}}
        self.write("turn_context", turn_id=self.turn_id, cwd=self.cwd, model=self.model, effort="medium", **policy)
        self.message("user", words)
        self.item("UserMessage", content=[{"type": "text", "text": words}])
        self._prompts.append(words)

    def think(self, heading: str) -> None:
        self.write("response_item", type="reasoning", summary=[{"type": "summary_text", "text": f"**{heading}**"}])

    def say(self, words: str, phase: str = "commentary") -> None:
        self.item("AgentMessage", content=[{"type": "Text", "text": words}], phase=phase)
        self.message("assistant", words)
        self.bill(600)

    def end_turn(self, error: str | None = None) -> None:
        failure = {"error": {"message": error, "codex_error_info": "other"}} if error else {}
        self.write("event_msg", type="task_complete", turn_id=self.turn_id, **failure)

    def bill(self, growth: int) -> None:
        self.context += growth
        last = {"input_tokens": self.context - 200, "cached_input_tokens": self.context * 9 // 10, "output_tokens": 200}
        last["total_tokens"] = self.context
        self._spent.update(last)
        self.write(
            "token_usage_record", thread_id=self.id, turn_id=self.turn_id, response_id=self._new_id(), usage=last
        )
        self._count(last)

    def _count(self, last: dict[str, int]) -> None:
        info = {"total_token_usage": self._spent, "last_token_usage": last, "model_context_window": WINDOW}
        limits = {
            name: {"used_percent": used, "window_minutes": minutes, "resets_at": int(self.clock.now) + minutes * 30}
            for name, used, minutes in (("primary", 38.0, 300), ("secondary", 61.0, 10_080))
        }
        self.write("event_msg", type="token_count", info=info, rate_limits=limits)

    def call(self, tool: str, argument: Json | str) -> Call:
        call = Call(self, f"call_{self._new_id()}", argument)
        if isinstance(argument, str):
            self.write("response_item", type="custom_tool_call", name=tool, call_id=call.id, input=argument)
        else:
            self.write(
                "response_item",
                type="function_call",
                name=tool,
                call_id=call.id,
                arguments=orjson.dumps(argument).decode(),
            )
        return call

    def command(self, line: str, justification: str | None = None, **more: Any) -> Call:
        wants = {"sandbox_permissions": "require_escalated", "justification": justification} if justification else {}
        return self.call("exec_command", {"cmd": line, **wants, **more})

    def edit(self, path: str, diff: str) -> Call:
        return self.call("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n{diff}\n*** End Patch")

    def compact(self, summary: str) -> None:
        """As Codex does, it keeps only the latest prompts."""
        self._prompts = self._prompts[-2:]
        kept = [_message("user", words) for words in (*self._prompts, _SUMMARY + summary)]
        self.write("compacted", message=_SUMMARY + summary, replacement_history=kept)
        self.context = 18_000
        self._count({"input_tokens": 0, "output_tokens": 0, "total_tokens": self.context})
        self.item("ContextCompaction", self.clock.now - 2)

    def hook(self, plugin: str, name: str, event: str = "Stop") -> HookCall:
        return HookCall(
            self, self._new_id(), {"plugin": plugin, "hook": name, "hook_type": event, "directory": self.cwd}
        )

    def log_hook(self, **fields: Any) -> None:
        path = self.home / f".han/codex/projects/{self.cwd.replace('/', '-')}/{self.id}-han.jsonl"
        append_record(
            path, sessionId=self.id, timestamp=units.iso(self.clock.now), harness="codex", cwd=self.cwd, **fields
        )


class Call:
    """A tool call that has no output yet."""

    def __init__(self, thread: Thread, call_id: str, argument: Json | str) -> None:
        self.thread, self.id, self.argument, self.at = thread, call_id, argument, thread.clock.now

    def answer(self, output: str) -> None:
        kind = "custom_tool_call_output" if isinstance(self.argument, str) else "function_call_output"
        self.thread.write("response_item", type=kind, call_id=self.id, output=output)
        self.thread.bill(1800)

    def _report(self, **fields: Any) -> None:
        line = self.argument["cmd"] if isinstance(self.argument, dict) else ""
        self.thread.item("CommandExecution", self.at, id=self.id, command=["/bin/bash", "-lc", line], **fields)

    def exits(self, output: str, code: int = 0, seconds: float | None = None) -> None:
        """The command ran for `seconds`, and waited at the prompt for the rest of its time."""
        seconds = self.thread.clock.now - self.at if seconds is None else seconds
        took = {"secs": int(seconds), "nanos": int(seconds % 1 * 1e9)}
        self._report(status="failed" if code else "completed", aggregated_output=output, exit_code=code, duration=took)
        self.answer(f"Wall time: {seconds:.4f} seconds\nProcess exited with code {code}\nOutput:\n{output}")

    def is_declined(self) -> None:
        self._report(status="declined")
        self.answer("aborted by user")
        self.thread.write("event_msg", type="turn_aborted", turn_id=self.thread.turn_id, reason="interrupted")


class HookCall:
    """A Han hook that has started."""

    def __init__(self, thread: Thread, run_id: str, data: Json) -> None:
        self._thread, self._id, self._data, self._at = thread, run_id, data, thread.clock.now
        thread.log_hook(uuid=run_id, type="hook_run", data=data)

    def exits(self, output: str, code: int = 0) -> None:
        took = round((self._thread.clock.now - self._at) * 1000)
        result = {"duration_ms": took, "exit_code": code, "success": not code, "output": output}
        self._thread.log_hook(
            uuid=f"{self._id}-result", type="hook_result", hookRunId=self._id, data=self._data | result
        )


def _message(role: str, words: str) -> Json:
    content = [{"type": "output_text" if role == "assistant" else "input_text", "text": words}]
    return {"type": "message", "role": role, "content": content}


def append_record(path: Path, **record: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(orjson.dumps(record) + b"\n")
