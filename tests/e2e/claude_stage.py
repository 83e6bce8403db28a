"""A real Claude Code in tmux, beside a scripted model. It must run in namespaces of its own, as `Stage` does."""

import json
import shlex
import subprocess
import uuid
from collections import defaultdict, deque
from pathlib import Path

from tests.e2e import offline
from tests.e2e.stage import THINKS, Stage, until

KEY = "a-made-up-key-for-the-scripted-model"
TOOLS = "Bash,Edit,Write,Read,Agent,AskUserQuestion,ExitPlanMode"


def says(words):
    return [{"type": "text", "text": words}]


def calls(tool, **arguments):
    """A reply is a list of blocks, so the sum of two makes both calls at once."""
    return [{"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": arguments}]


def question(words, *labels, several=False):
    options = [{"label": label, "description": f"Use {label}."} for label in labels]
    return {"question": words, "header": "Choice", "multiSelect": several, "options": options}


def blocks_of(message):
    return says(message["content"]) if isinstance(message["content"], str) else message["content"]


class Model(offline.Model):
    """It plays `script`, or for a sub-agent the script in `tasks` that is named in its first prompt."""

    def answer_claude_code(self, request):
        server, messages = self.server, request["messages"]
        script = deque()
        # Claude Code's own requests, such as for a title or a suggestion, get no scripted reply.
        if request.get("tools") and "SUGGESTION" not in json.dumps(messages[-2:]):
            task = next((task for task in server.tasks if task in json.dumps(messages[0])), None)
            script = server.tasks[task] if task else server.script
            server.given = server.given if task else messages
        reply = script.popleft() if script else says("Done.")
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": request["model"], "usage": usage}
        events = [{"type": "message_start", "message": {"type": "message", "content": [], **message}}]
        for index, block in enumerate(reply or says("Let me think.")):
            if block["type"] == "text":
                start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                start = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
            events.append({"type": "content_block_stop", "index": index})
        if reply is THINKS:
            self.stream(*events[:-1])
            self.rfile.read()
            return
        stop = {"stop_reason": "tool_use" if reply[-1]["type"] == "tool_use" else "end_turn"}
        self.stream(*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"})


class ClaudeStage(Stage):
    def __init__(self, claude):
        self.claude = claude
        self.set_up(Model)
        self.model.tasks = defaultdict(deque)
        if Path("/etc/claude-code").is_dir():  # It has the machine's own managed settings.
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/etc/claude-code"], check=True)
        state = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True, "theme": "dark"}
        state["customApiKeyResponses"] = {"approved": [KEY[-20:]]}
        state["projects"] = {str(self.project): {"hasTrustDialogAccepted": True}}
        (self.home / ".claude.json").write_text(json.dumps(state))
        (self.home / ".claude").mkdir()

    def configure(self, **settings):
        (self.home / ".claude/settings.json").write_text(json.dumps(settings))

    def argv(self, mode="default"):
        variables = {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.model.server_port}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_TMPDIR": self.private,
            "TMPDIR": self.private,
        }
        flags = ["--system-prompt", "You keep a shop.", "--tools", TOOLS, "--permission-mode", mode]
        return ["env", *(f"{name}={value}" for name, value in variables.items()), self.claude, *flags]

    def start(self, mode="default", **settings):
        """Start it from the shell in the current pane."""
        self.configure(**settings)
        self.tmux("send-keys", f"clear; {shlex.join(self.argv(mode))}", "Enter")
        self.shows("mode on")

    def shows(self, words):
        until(lambda: words in self.screen(), repr(words))

    def type(self, words, *replies):
        self.model.script += replies
        self.tmux("set-buffer", words, ";", "paste-buffer", "-p")
        self.shows(f"❯\N{NO-BREAK SPACE}{words}")
        self.tmux("send-keys", "Enter")

    def _given(self, kind):
        said = [message for message in self.model.given if message["role"] == "user"]
        return [block for message in said for block in blocks_of(message) if block["type"] == kind]

    def heard(self):
        return [block["text"].strip() for block in self._given("text") if not block["text"].startswith(("<", "["))]

    def told(self):
        return json.dumps([block["content"] for block in self._given("tool_result")[-1:]])
