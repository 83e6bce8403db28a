"""Writes a large synthetic home for Claude Code.

Record shapes follow real recordings. Half of the sessions are of 2.1.358, which logs its system prompt, its tools and
each request, and half are of 2.1.224, which does not. File sizes, texts and the sizes of tool output are those of the
Codex history. 1,000 sessions make about 1 GB.
"""

import json
import random
import uuid
from collections import Counter
from datetime import UTC, datetime

from tests.bench.history import CODE, END, PROJECTS, PROSE

MODEL = "claude-opus-5-6"


class Transcript:
    def __init__(self, rng, start, totals, parent=None):
        self.rng, self.now, self.totals = rng, start, totals
        self.id = parent.id if parent else self.new_id()
        self.agent_id = f"a{rng.getrandbits(64):016x}" if parent else None
        self.version = parent.version if parent else rng.choice(("2.1.224", "2.1.358"))
        self.cwd = parent.cwd if parent else f"/home/dev/{rng.choice(PROJECTS)}"
        self.has_hooks = rng.random() < 0.4
        self.lines, self.children = [], []
        self.size, self.context, self.last = 0, 14_000, None
        totals["sessions"] += 1

    def new_id(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def text(self, source, median, spread=0.8):
        size = min(int(median * self.rng.lognormvariate(0, spread)) + 8, 42_000)
        start = self.rng.randrange(len(source) - size)
        return source[start : start + size]

    def stamp(self):
        self.now += self.rng.expovariate(1.0)
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def side(self, kind, **fields):
        self.lines.append(json.dumps({"type": kind, **fields, "sessionId": self.id}, separators=(",", ":")) + "\n")
        self.size += len(self.lines[-1])

    def write(self, kind, **fields):
        parent, self.last = self.last, self.new_id()
        place = {"cwd": self.cwd, "version": self.version, "gitBranch": "main", "entrypoint": "cli"}
        ids = {"parentUuid": parent, "uuid": self.last, "session_id": self.id, "isSidechain": bool(self.agent_id)}
        self.side(kind, **ids, **fields, timestamp=self.stamp(), userType="external", **place)

    def request(self):
        if self.version == "2.1.358":
            blob = {"role": "user", "content": [{"type": "text", "text": self.text(PROSE, 400)}]}
            self.side("api-request-blob", hash=f"{self.rng.getrandbits(256):064x}", message=blob)
            params = {"model": MODEL, "betas": [f"beta-{number}-2026-01-01" for number in range(8)], "max_tokens": 128}
            self.side("api-request", id=self.new_id(), timestamp=self.stamp(), params=params)

    def respond(self, *blocks):
        self.request()
        self.context += self.rng.randrange(300, 2500)
        usage = {
            "input_tokens": 5,
            "cache_creation_input_tokens": 400,
            "cache_read_input_tokens": self.context,
            "output_tokens": self.rng.randrange(40, 600),
        }
        self.totals["tokens"] += sum(usage.values())
        usage |= {
            "output_tokens_details": {"thinking_tokens": 0},
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 400},
            "speed": "standard",
        }
        if self.rng.random() < 0.4:
            signature = self.rng.randbytes(400).hex()
            blocks = ({"type": "thinking", "thinking": self.text(PROSE, 300), "signature": signature}, *blocks)
        message = {"id": f"msg_{self.rng.getrandbits(96):024x}", "type": "message", "role": "assistant", "model": MODEL}
        message |= {"stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn", "usage": usage}
        request_id = f"req_{self.rng.getrandbits(96):024x}"
        for block in blocks:
            self.write("assistant", message=message | {"content": [block]}, requestId=request_id, effort="medium")

    def call(self, tool, arguments, shown, result):
        call_id = f"toolu_{self.rng.getrandbits(96):024x}"
        self.respond({"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        decision = {}
        if self.version == "2.1.358":
            self.side("call-started", timestamp=self.stamp(), toolUseId=call_id, name=tool, input=arguments)
            decision = {"permissionDecision": {"decision": "accept", "source": "config", "reasonType": "rule"}}
        message = {"role": "user", "content": [{"tool_use_id": call_id, "type": "tool_result", "content": shown}]}
        self.write("user", message=message, toolUseResult=result, sourceToolAssistantUUID=self.last, **decision)

    def work(self):
        kind, path = self.rng.random(), f"{self.cwd}/src/module_{self.rng.randrange(40)}.py"
        output = self.text(CODE, 900, 1.7)
        if kind < 0.5:
            arguments = {"command": f"rg -n {self.text(PROSE, 30)!r} src", "description": "Search the source"}
            self.call("Bash", arguments, output, {"stdout": output, "stderr": "", "interrupted": False})
        elif kind < 0.8:
            self.call("Read", {"file_path": path}, output, {"type": "text", "file": {"content": output}})
        elif kind < 0.997 or self.agent_id:
            old, new = self.text(CODE, 200), self.text(CODE, 300)
            lines = [f"-{line}" for line in old.split("\n")] + [f"+{line}" for line in new.split("\n")]
            hunk = {"oldStart": 1, "oldLines": 5, "newStart": 1, "newLines": 7, "lines": lines}
            result = {"oldString": old, "newString": new, "originalFile": output, "structuredPatch": [hunk]}
            self.call("Edit", {"file_path": path, "old_string": old, "new_string": new}, "Updated.", result)
        else:
            child = Transcript(self.rng, self.now, self.totals, self)
            child.turn()
            self.children.append(child)
            self.size += child.size
            self.call("Agent", {"description": "Look around"}, "Done.", {"agentId": child.agent_id})

    def turn(self):
        is_first = not self.lines
        self.write("user", message={"role": "user", "content": self.text(PROSE, 150)}, promptSource="typed")
        if is_first and self.version == "2.1.358":
            tools = [{"name": f"Tool{number}", "description": self.text(PROSE, 2000)} for number in range(20)]
            prompt = [self.text(PROSE, 1500) for _ in range(9)]
            self.write("attachment", attachment={"type": "prompt_snapshot", "systemPrompt": prompt, "tools": tools})
            self.side("api-request-shape", shape={"system": prompt, "tools": tools})
        for _ in range(int(self.rng.expovariate(1 / 10))):
            self.work()
        self.respond({"type": "text", "text": self.text(PROSE, 500)})
        if self.has_hooks and not self.agent_id:
            infos = [{"command": "make lint", "durationMs": 800}]
            self.write("system", subtype="stop_hook_summary", hookCount=1, hookInfos=infos, hookErrors=[])
        self.write("system", subtype="turn_duration", durationMs=1000)
        self.side("ai-title", aiTitle=f"Work on {self.cwd}")
        self.side("last-prompt", lastPrompt=self.text(PROSE, 100), leafUuid=self.last)
        if self.context > 180_000:
            facts = {"trigger": "auto", "preTokens": self.context, "postTokens": 4000}
            self.write("system", subtype="compact_boundary", compactMetadata=facts)
            self.write("user", message={"role": "user", "content": self.text(PROSE, 6000)}, isCompactSummary=True)
            self.context = 20_000

    def save(self, home):
        folder = home / ".claude/projects" / self.cwd.replace("/", "-")
        path = folder / (f"{self.id}/subagents/agent-{self.agent_id}.jsonl" if self.agent_id else f"{self.id}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.totals["bytes"] += path.write_bytes("".join(self.lines).encode())
        for child in self.children:
            child.save(home)


def write_history(home, sessions):
    rng, totals = random.Random(1), Counter()
    for number in range(sessions):
        transcript = Transcript(rng, END - (sessions - number) * 30 * 86_400 / sessions, totals)
        size = 460_000 * rng.lognormvariate(0, 1.2)
        while transcript.size < size:
            transcript.turn()
        transcript.save(home)
    return totals
