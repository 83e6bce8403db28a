"""Answers a real Claude Code that runs on a bare terminal, through the hook that `connect` installs."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.e2e.claude_stage import ClaudeStage, calls, question, says
from tests.e2e.stage import perform, until


@pytest.mark.parametrize("part", ["kinds", "traps", "in_tmux"])
def test_a_connected_claude_code_is_answered_and_never_held_up(home, part):
    claude = os.environ.get("CODEXDASH_TEST_CLAUDE")
    if not claude:
        pytest.skip("needs Claude Code: set CODEXDASH_TEST_CLAUDE to its native binary, as .ci/run does")
    perform(__name__, home, claude, part)


class BareStage(ClaudeStage):
    printed = b""

    def open(self, *flags, mode="default", folder=None):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 120, 0, 0))
        argv, env = ["setsid", "--ctty", *self.argv(mode), *flags], os.environ | {"TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            argv, stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder or self.project, env=env
        )
        threading.Thread(target=self._drain, args=[self.terminal], daemon=True).start()

    def _drain(self, terminal):
        with suppress(OSError):
            while chunk := os.read(terminal, 65536):
                self.printed += chunk

    def screen(self):
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", " ", self.printed.decode(errors="replace"))[-4000:]

    def keys(self, typed):
        time.sleep(2 if typed == "1" else 0.5)  # It ignores keys for a moment after a dialog opens.
        os.write(self.terminal, typed.encode())

    def type(self, words, *replies):
        self.agent("idle")
        self.model.script += replies
        self.keys(words)
        self.keys("\r")

    def reachable(self, after=None):
        def new():
            rows = [row for row in json.loads(self.does("status", "--json")) if {"deny", "answer"} & set(row["can"])]
            return next((row["request"] for row in rows if row["request"]["id"] != (after or {}).get("id")), None)

        return until(new, "a request that can be answered")

    def reply(self, verb, request, *more):
        return self.run(verb, "shop", "--request", request["id"], *more)

    def replies(self, verb, request, *more):
        done = self.reply(verb, request, *more)
        assert done.returncode == 0, done.stderr


def hooks_running():
    return [each for each in psutil.process_iter(["cmdline"]) if "request" in (each.info["cmdline"] or ())]


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "content": []}
    result |= {"serverInfo": {"name": "n", "version": "1"}}
    result |= {"tools": [{"name": "save", "inputSchema": {"type": "object"}}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def kinds(stage):
    app = stage.project / "app.py"
    app.write_text("import os\nRATE = 0.1\nprint(RATE)\n")
    stage.configure(statusLine={"type": "command", "command": "echo %%%%"})
    stage.does("connect", "on", "--yes")
    servers = {"mcpServers": {"notes": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}}
    stage.open("--mcp-config", json.dumps(servers))
    fresh = stage.agent("idle")
    assert (fresh["detail"], fresh["terminal"].partition(", ")[2][:4]) == ("no prompt yet", "pts/")
    stage.shows("%%%%")

    edit = calls("Edit", file_path=str(app), old_string="0.1", new_string="0.2")
    asked = [
        question("Which database?", "Postgres", "SQLite"),
        question("Which caches?", "Redis", "Disk", several=True),
    ]
    asked = calls("AskUserQuestion", questions=[*asked, question("Where?", "Here", "There")])
    mcp = calls("mcp__notes__save", title="x")
    stage.type("Go", calls("Read", file_path=str(app)), edit, calls("Bash", command="touch no"), mcp, asked)
    request = stage.reachable()
    assert request["body"] == "@@ -1,3 +1,3 @@\n import os\n-RATE = 0.1\n+RATE = 0.2\n print(RATE)"
    with ThreadPoolExecutor() as pool:
        assert sorted(done.returncode for done in pool.map(lambda _: stage.reply("approve", request), "ab")) == [0, 1]
    request = stage.reachable(request)
    stage.replies("deny", request, "--reason", "Use staging.")
    request = stage.reachable(request)
    assert ("Use staging." in stage.told(), "0.2" in app.read_text(), request["kind"]) == (True, True, "tool")
    stage.replies("approve", request)
    request = stage.reachable(request)
    assert request["questions"][1]["options"][0] == {"label": "Redis", "description": "Use Redis."}
    stage.replies("answer", request, "sqlite", "redis,disk", "In a|b")
    until(lambda: "In a|b" in stage.told(), "the model to get the answers")
    assert ["SQLite" in stage.told(), "Redis, Disk" in stage.told(), "Postgres" in stage.told()] == [True, True, False]
    idle = stage.agent("idle")
    assert (idle["context_used_percent"], json.loads(stage.does("hooks", "--json"))) == (0, [])
    ledger = [(row["outcome"], row["decided_by"]) for row in json.loads(stage.does("escalations", "--json"))]
    assert ledger == [("allowed", "user"), ("denied", "user"), ("allowed", "user")]
    if "send" in idle["can"]:
        assert "another session" in stage.does("send", "shop", "Run the tests")
        until(lambda: "Run the tests" in json.dumps(stage.model.given), "the model to get the message")

    stage.process.kill()
    stage.model.given, stage.model.script = [], type(stage.model.script)()
    stage.open(mode="plan")
    stage.type("Plan it")
    path = until(
        lambda: re.search(r"/[^ \"]*/\.claude/plans/[\w-]+\.md", json.dumps(stage.model.given)), "a plan's path"
    )[0]
    stage.type("Write it", calls("Write", file_path=path, content="# Raise it\n"), calls("ExitPlanMode"))
    request = stage.reachable()
    assert (request["kind"], request["text"]) == ("plan", "Raise it")
    stage.replies("approve", request)
    until(lambda: "approved your plan" in stage.told(), "the model to be told")


def traps(stage):
    stage.does("connect", "on", "--yes")
    (untrusted := stage.home / "new").mkdir()
    stage.open(folder=untrusted)
    (stage.home / ".claude/sessions").mkdir(exist_ok=True)
    stuck = until(lambda: json.loads(stage.does("status", "--json")), "the agent that is stuck")
    assert [(row["state"], row["cwd"]) for row in stuck] == [("needs_answer", str(untrusted))]
    stage.process.kill()

    # An answer in the terminal wins and releases the hook, and a late denial does not end the command.
    stage.open()
    stage.type("Go", calls("Bash", command="touch began; sleep 4; touch ended"))
    request = stage.reachable()
    stage.keys("1")
    until(lambda: (stage.project / "began").exists(), "the command to start")
    late = stage.reply("deny", request)
    assert (late.returncode, "Nothing was sent" in late.stderr, hooks_running()) == (1, True, [])
    until(lambda: (stage.project / "ended").exists(), "the command to end")

    # Two reads ask at once, and one is answered in the terminal.
    for name in "ab":
        (stage.home / name).write_text(f"text of {name}")
    stage.type("Read", calls("Read", file_path=str(stage.home / "a")) + calls("Read", file_path=str(stage.home / "b")))
    until(lambda: len(hooks_running()) == 2, "both hooks")
    request = stage.reachable()
    stage.replies("approve", request)
    stage.replies("approve", stage.reachable(request))
    until(lambda: all(f"text of {name}" in json.dumps(stage.model.given) for name in "ab"), "both to be read")

    # A sub-agent's dialog appears, and is left to the terminal.
    stage.model.tasks["Build the docs"].append(calls("Bash", command="touch docs"))
    stage.type("Delegate", calls("Agent", prompt="Build the docs", description="Docs", subagent_type="general-purpose"))
    assert (stage.agent("needs_approval")["can"], hooks_running()) == ([], [])
    stage.keys("1")
    until((stage.project / "docs").exists, "the command to run")

    stage.type("Stop", calls("Bash", command="touch never"), says("Not reached."))
    stage.reachable()
    stage.does("interrupt", "shop")
    stage.model.script.clear()
    stage.type("Again", calls("Bash", command="touch never"))
    stage.reachable()
    stage.process.kill()
    until(lambda: not hooks_running(), "the hook to end with its agent")

    stage.model.script.append(calls("Bash", command="touch never"))
    stage.open("-p", "Go")
    assert (stage.process.wait(30), (stage.project / "never").exists()) == (0, False)


def in_tmux(stage):
    """The hook is preferred to the pane, which still gives the warnings. Under an `ask` rule, a plain allow works."""
    stage.start(permissions={"ask": ["Bash"]})
    stage.does("connect", "on", "--yes")
    time.sleep(4)
    stage.type("Go", calls("Bash", command="touch one"), calls("Bash", command="touch two"))
    until(lambda: "says to ask" in " ".join(stage.request()["notes"]), "the pane's words")
    request = stage.request()
    assert len(hooks_running()) == 1
    stage.does("approve", "shop", "--request", request["id"])
    stage.does("deny", "shop", "--request", stage.request(request["id"])["id"], "--reason", "Enough")
    assert [path.name for path in stage.project.iterdir()] == ["one"]


def main(claude, part):
    stage = (ClaudeStage if part == "in_tmux" else BareStage)(claude)
    try:
        globals()[part](stage)
    finally:
        print(" ".join(stage.screen().split())[-1500:], stage.run("status", "--json").stdout, file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
