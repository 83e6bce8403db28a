"""Writes a large synthetic home (.codex and .han).

Record shapes follow real recordings. Sizes follow 87 public working sessions: a median file of about 460 KB, a median
line of about 500 B, and tool output as most of the bytes. Half of the sessions are paginated and use code mode, and
half are legacy. The text is Python's standard library. 1,000 sessions make about 1 GB.
"""

import base64
import json
import random
import sysconfig
import uuid
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

PROJECTS = ("billing-api", "web-checkout", "search-index", "mobile-sync", "image-worker", "docs-site")
HOOKS = (("ruff", "lint"), ("mypy", "typecheck"), ("pytest", "test"))
NEEDLE = "quixotically"
END = datetime(2026, 12, 1, tzinfo=UTC).timestamp()
WINDOW = 258_400
CODE = "".join(p.read_text(errors="replace") for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
PROSE = " ".join(" ".join(topics.values()).split())


class Session:
    """One rollout, and the Han file beside it."""

    def __init__(self, rng: random.Random, start: float, totals: Counter[str]) -> None:
        self.rng, self.now, self.totals = rng, start, totals
        self.paginated = rng.random() < 0.5
        self.has_hooks = rng.random() < 0.4
        self.id = self.turn_id = self.new_id()
        self.cwd = f"/home/dev/{rng.choice(PROJECTS)}"
        self.lines: list[str] = []
        self.han: list[str] = []
        self.size, self.context = 0, 12_000
        self.usage: Counter[str] = Counter()

    def new_id(self) -> str:
        bits = int(self.now * 1000) << 80 | 7 << 76 | self.rng.getrandbits(12) << 64 | 2 << 62
        return str(uuid.UUID(int=bits | self.rng.getrandbits(62)))

    def text(self, source: str, median: int, spread: float = 0.8) -> str:
        size = min(int(median * self.rng.lognormvariate(0, spread)) + 8, 42_000)
        start = self.rng.randrange(len(source) - size)
        return source[start : start + size]

    def stamp(self) -> str:
        return datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def write(self, kind: str, **payload: Any) -> None:
        self.now += self.rng.expovariate(1.0)
        ordinal = {"ordinal": len(self.lines)} if self.paginated else {}
        record = {"timestamp": self.stamp(), **ordinal, "type": kind, "payload": payload}
        self.lines.append(json.dumps(record, separators=(",", ":")) + "\n")
        self.size += len(self.lines[-1])

    def item(self, kind: str, took_ms: int = 0, **fields: Any) -> None:
        end, item = int(self.now * 1000), {"type": kind, "id": self.new_id(), **fields}
        self.write(
            "event_msg",
            type="item_completed",
            thread_id=self.id,
            turn_id=self.turn_id,
            item=item,
            started_at_ms=end - took_ms,
            completed_at_ms=end,
        )

    def say(self, role: str, text: str) -> None:
        user = role == "user"
        content = [{"type": "input_text" if user else "output_text", "text": text}]
        self.write("response_item", type="message", role=role, content=content)
        if self.paginated:
            self.item(
                "UserMessage" if user else "AgentMessage", content=[{"type": "text" if user else "Text", "text": text}]
            )
        else:
            self.write("event_msg", type="user_message" if user else "agent_message", message=text)

    def bill(self) -> None:
        self.context += self.rng.randrange(300, 2500)
        output = self.rng.randrange(40, 600)
        last = {
            "input_tokens": self.context,
            "cached_input_tokens": self.context * 9 // 10,
            "output_tokens": output,
            "reasoning_output_tokens": output // 2,
            "total_tokens": self.context + output,
        }
        self.usage.update(last)
        self.totals["tokens"] += last["total_tokens"]
        if self.paginated:
            self.write(
                "token_usage_record",
                thread_id=self.id,
                turn_id=self.turn_id,
                session_id=self.id,
                response_id=f"resp_{self.new_id()}",
                usage=last,
                thread_token_usage=self.usage,
            )
        info = {"total_token_usage": self.usage, "last_token_usage": last, "model_context_window": WINDOW}
        limits = {
            "limit_id": "codex",
            "primary": {"used_percent": 13.0, "window_minutes": 300, "resets_at": int(self.now) + 9000},
            "secondary": {"used_percent": 41.0, "window_minutes": 10080, "resets_at": int(self.now) + 290_000},
        }
        self.write("event_msg", type="token_count", info=info, rate_limits=limits)

    def command(self) -> None:
        secret = base64.b64encode(self.rng.randbytes(int(self.rng.lognormvariate(6.7, 0.6)))).decode()
        self.write("response_item", type="reasoning", summary=[], content=None, encrypted_content=secret)
        call, output = f"call_{self.new_id()}", self.text(CODE, 900, 1.7)
        args = {
            "cmd": f"sed -n '1,{self.rng.randrange(40, 400)}p' src/mod_{self.rng.randrange(900)}.py",
            "workdir": self.cwd,
        }
        if self.rng.random() < 0.02:
            args |= {
                "cmd": "gh pr list",
                "sandbox_permissions": "require_escalated",
                "justification": "Reach the network?",
            }
            self.totals["escalations"] += 1
        if self.paginated:
            script = f"const r = await tools.exec_command({json.dumps(args)});\ntext(r.output);\n"
            self.write(
                "response_item", type="custom_tool_call", status="completed", call_id=call, name="exec", input=script
            )
            self.item(
                "CommandExecution",
                40,
                command=["/bin/bash", "-lc", args["cmd"]],
                cwd=f"file://{self.cwd}",
                status="completed",
                aggregated_output=output,
                exit_code=0,
                duration={"secs": 0, "nanos": 40_000_000},
            )
            parts = [
                {"type": "input_text", "text": t}
                for t in ("Script completed\nWall time 0.1 seconds\nOutput:\n", output)
            ]
            self.write("response_item", type="custom_tool_call_output", call_id=call, output=parts)
        else:
            self.write(
                "response_item", type="function_call", name="exec_command", arguments=json.dumps(args), call_id=call
            )
            header = "Chunk ID: d606de\nWall time: 0.0400 seconds\nProcess exited with code 0\nOutput:\n"
            self.write("response_item", type="function_call_output", call_id=call, output=header + output)
        self.bill()

    def compact(self) -> None:
        kept = [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": self.text(PROSE, 2000)}]}
            for _ in range(15)
        ]
        self.write(
            "compacted", message="", replacement_history=[*kept, {"type": "compaction", "encrypted_content": "AAAA"}]
        )
        self.context = 20_000
        self.totals["compactions"] += 1

    def run_hooks(self) -> None:
        for plugin, hook in HOOKS:
            run, failed = self.new_id(), self.rng.random() < 0.15
            base = {"sessionId": self.id, "timestamp": self.stamp(), "harness": "codex", "cwd": self.cwd}
            data = {"plugin": plugin, "hook": hook, "hook_type": "Stop", "directory": self.cwd, "cached": False}
            result = {
                "duration_ms": self.rng.randrange(20, 4000),
                "exit_code": int(failed),
                "success": not failed,
                "output": self.text(CODE, 800) if failed else "ok\n",
            }
            self.han.append(json.dumps({"uuid": run, "type": "hook_run", **base, "data": data}) + "\n")
            self.han.append(
                json.dumps(
                    {"uuid": self.new_id(), "type": "hook_result", **base, "hookRunId": run, "data": data | result}
                )
                + "\n"
            )
            self.totals["hook_runs"] += 1

    def turn(self, prompt: str, budget: float) -> None:
        self.now += self.rng.expovariate(1 / 60)
        self.turn_id = self.new_id()
        self.write("event_msg", type="task_started", turn_id=self.turn_id, model_context_window=WINDOW)
        self.write(
            "turn_context",
            turn_id=self.turn_id,
            cwd=self.cwd,
            approval_policy="on-request",
            model="gpt-5.5",
            sandbox_policy={"type": "workspace-write", "network_access": False},
            collaboration_mode={"mode": "default", "settings": {"developer_instructions": PROSE[:1200]}},
        )
        self.say("user", prompt)
        for _ in range(int(self.rng.expovariate(1 / 16)) + 1):
            if self.rng.random() < 0.4:
                self.say("assistant", self.text(PROSE, 200))
            self.command()
            if self.context > WINDOW * 0.9:
                self.compact()
            if self.size > budget:
                break
        answer = self.text(PROSE, 1000)
        self.say("assistant", answer)
        if self.has_hooks:
            self.run_hooks()
        self.write("event_msg", type="task_complete", turn_id=self.turn_id, last_agent_message=answer)
        self.totals["turns"] += 1

    def save(self, home: Path, budget: float, with_needle: bool) -> None:
        began = datetime.fromtimestamp(self.now, UTC)
        version = (
            {"cli_version": "0.177.3", "history_mode": "paginated"} if self.paginated else {"cli_version": "0.130.0"}
        )
        self.write(
            "session_meta",
            id=self.id,
            timestamp=self.stamp(),
            cwd=self.cwd,
            originator="codex-tui",
            source="cli",
            model_provider="openai",
            base_instructions={"text": PROSE[:21_000]},
            git={"branch": "main"},
            **version,
        )
        self.turn(self.text(PROSE, 120) + f" {NEEDLE}" * with_needle, budget)
        while self.size < budget:
            self.turn(self.text(PROSE, 120), budget)
        files = {
            f".codex/sessions/{began:%Y/%m/%d}/rollout-{began:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl": self.lines,
            f".han/codex/projects/{self.cwd.replace('/', '-')}/{self.id}-han.jsonl": self.han,
        }
        for name, lines in files.items():
            if lines:
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                self.totals["bytes"] += (home / name).write_text("".join(lines))
        self.totals.update(sessions=1, sessions_with_needle=with_needle)


def write_history(home, sessions, median_kb=460, spread=1.25, seed=1):
    """Returns the totals that an index of it must arrive at."""
    rng, totals = random.Random(seed), Counter()
    for number in range(sessions):
        budget = median_kb * 1000 * rng.lognormvariate(0, spread)
        Session(rng, END - rng.uniform(0, 300 * 86_400), totals).save(home, budget, number % 100 == 0)
    return dict(totals)
