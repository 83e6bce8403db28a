"""Writes transcripts in the shapes of the recordings, for what no recording holds."""

import json
import os
import time
import uuid

from dashboard import units
from dashboard.system import processes


class Transcript:
    def __init__(self, home, parent=None, name=None, version="2.1.358", cwd="/home/dev/shop"):
        self.home, self.version, self.last, self.cwd = home, version, None, str(cwd)
        self.session_id = parent.session_id if parent else str(uuid.uuid4())
        self.id = name or self.session_id
        self.is_subagent = parent is not None
        folder = home.path / ".claude/projects/-home-dev-shop"
        self.path = folder / (f"{self.session_id}/subagents/agent-{name}.jsonl" if parent else f"{self.id}.jsonl")
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def append(self, *records):
        with self.path.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)

    def write(self, kind, **fields):
        self.home.tick(0.01)
        record = {
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "parentUuid": self.last,
            "timestamp": units.iso(self.home.clock.now),
            "sessionId": self.session_id,
            "isSidechain": self.is_subagent,
            "cwd": self.cwd,
            "version": self.version,
            **fields,
        }
        self.last = record["uuid"]
        self.append(record)
        return record

    def user(self, content, **fields):
        return self.write("user", message={"role": "user", "content": content}, **fields)

    def respond(self, block, stop="end_turn", response_id=None, output=10, model="claude-opus-5", **fields):
        usage = {"input_tokens": 5, "cache_creation_input_tokens": 15, "cache_read_input_tokens": 70}
        message = {"id": response_id or f"msg_{uuid.uuid4().hex}", "model": model, "stop_reason": stop}
        message |= {"content": [block], "usage": usage | {"output_tokens": output}}
        return self.write("assistant", message=message, **fields)

    def reply(self, words="Done.", **fields):
        return self.respond({"type": "text", "text": words}, **fields)

    def call(self, call_id, tool="Bash", **arguments):
        return self.respond({"type": "tool_use", "id": call_id, "name": tool, "input": arguments}, "tool_use")

    def result(self, call_id, content="ok", is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        return self.user([block], **fields)

    def attach(self, kind, **fields):
        return self.write("attachment", attachment={"type": kind, **fields})

    def notice(self, subtype, **fields):
        return self.write("system", subtype=subtype, **fields)

    def says(self, status, waiting_for=None, **fields):
        """Write the status file, with this process in the place of Claude Code."""
        pid, path = os.getpid(), self.home.path / f".claude/sessions/{os.getpid()}.json"
        facts = {"pid": pid, "sessionId": self.session_id, "procStart": str(processes.start_ticks(pid))}
        facts |= {"startedAt": time.time() * 1000, "version": self.version, "kind": "interactive", "entrypoint": "cli"}
        facts |= {"status": status, "waitingFor": waiting_for, "statusUpdatedAt": self.home.clock.now * 1000}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(facts | fields))
        return path

    def shown(self, *fields):
        return [tuple(row.get(field) for field in fields) for row in self.home.ask("show", self.id)["items"]]
