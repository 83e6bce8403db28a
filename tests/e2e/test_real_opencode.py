"""Each state of a real OpenCode, of either generation, as `status` gives it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import deque

import psutil
import pytest

from tests.e2e.claude_stage import KEY, ClaudeStage, Model, calls, question, says
from tests.e2e.stage import THINKS, perform, until
from tests.history.test_repositories import git

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "SHARE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
JOB = "touch began; until test -e release; do sleep 0.1; done"


@pytest.mark.parametrize("variable", ["CODEXDASH_TEST_OPENCODE", "CODEXDASH_TEST_OPENCODE_2"])
def test_every_state(home, variable):
    if not os.environ.get(variable) or not shutil.which("tmux"):
        pytest.skip(f"needs tmux and OpenCode: set {variable} to its native binary, as .ci/run does")
    perform(__name__, home, os.environ[variable])


class OpenCodeStage(ClaudeStage):
    def __init__(self):
        self.set_up(Model)
        self.model.tasks = {}
        os.environ.update({f"OPENCODE_DISABLE_{name}": "1" for name in SWITCHED_OFF}, TMPDIR=str(self.private))
        (self.project / "job.sh").write_text(JOB)
        git(self.project, "init", "-q")
        git(self.project, "commit", "-qm", "One", "--allow-empty")

    def start(self, program, *flags):
        version = subprocess.check_output([program, "--version"], text=True).split()[-1].lstrip("v")
        self.is_second = version.startswith("2")
        options = {"baseURL": f"http://127.0.0.1:{self.model.server_port}/v1", "apiKey": KEY}
        settings = {"model": "anthropic/claude-sonnet-4-6", "autoupdate": False, "permission": {"bash": "ask"}}
        # It would wait for its package of plugins, so that is made to look installed.
        wanted = {"dependencies": {"@opencode-ai/plugin": version}}
        files = {"opencode": settings | {"provider": {"anthropic": {"options": options}}}, "package": wanted}
        (self.home / ".config/opencode/node_modules").mkdir(parents=True, exist_ok=True)
        for name, content in (files | {"package-lock": {"packages": {"": wanted}}}).items():
            (self.home / f".config/opencode/{name}.json").write_text(json.dumps(content))
        variables = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("OPENCODE", "TMPDIR"))]
        self.tmux("new-window", "-c", self.project, "env", *variables, program, *flags)
        self.shows("Anthropic")
        time.sleep(1)

    def type(self, words, *replies):
        self.model.script += replies
        self.tmux("send-keys", "-l", words)
        self.shows(words)
        self.press("Enter")

    def press(self, key):
        time.sleep(0.5)
        self.tmux("send-keys", key)

    def shell(self, command):
        return calls("shell", command=command) if self.is_second else calls("bash", command=command, description="Run")

    def row(self, state, count=1):
        def found():
            self.rows = json.loads(self.does("status", "--json"))
            live = [row for row in self.rows if row["state"] != "ended" or state == "ended"]
            return len(live) == count and next((row for row in live if row["state"] == state), None)

        try:
            return until(found, state)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.rows}\n{self.screen()}") from None


def main(program):
    stage = OpenCodeStage()
    stage.start(program)
    assert stage.row("idle")["detail"] == "no prompt yet"

    stage.type("Run the job", stage.shell("sh job.sh"), calls("question", questions=[question("Which?", "A", "B")]))
    stage.shows("Permission required")
    asking = stage.row("needs_approval")
    assert (asking["request"]["text"], asking["can"], asking["certain"]) == ("sh job.sh", ["jump"], not stage.is_second)
    assert asking["terminal"].startswith("tmux"), asking
    stage.refuses("approve", asking["id"], "--request", asking["request"]["id"], because="only")
    stage.does("jump", asking["id"])
    stage.press("Enter")
    until((stage.project / "began").exists, "the job")
    until(lambda: stage.row("working")["certain"], "it to be sure")
    (stage.project / "release").touch()
    assert stage.row("needs_answer")["request"]["options"] == ["A", "B"]
    stage.model.script.append(says("All done."))
    stage.shows("Use B.")
    stage.press("1")
    assert stage.row("idle")["detail"] == '"All done."'
    assert [row["kind"] for row in json.loads(stage.does("inbox", "--json"))] == ["finished"]

    stage.type("Deploy", stage.shell("./deploy.sh"))
    stage.shows("Permission required")
    stage.row("needs_approval")
    stage.press("Escape")
    assert stage.row("idle")["detail"] == "interrupted"

    stage.model.tasks["Look around"] = deque([stage.shell("sh -c ls"), says("Looked.")])
    tool, kind = ("subagent", "agent") if stage.is_second else ("task", "subagent_type")
    stage.type("Delegate", calls(tool, description="Look", prompt="Look around", **{kind: "general"}), THINKS)
    stage.shows("Permission required")
    assert stage.row("needs_approval")["children"][0]["state"] == "needs_approval"
    stage.press("Enter")
    until(lambda: not stage.model.script, "the model to think")
    stage.row("working")

    for process in psutil.Process().children(recursive=True):
        if process.name() == "opencode":
            process.send_signal(signal.SIGKILL)
    assert stage.row("ended")["detail"] == "stopped mid-turn"
    if not stage.is_second:  # The second generation takes a killed turn up again by itself.
        stage.start(program)
        assert stage.row("idle")["detail"] == "no prompt yet"
        stage.start(program, "--session", asking["id"])
        stage.row("idle", 2)
        assert [row["state"] for row in stage.rows if row["id"] == asking["id"]] == ["idle"], stage.rows


if __name__ == "__main__":
    main(*sys.argv[1:])
