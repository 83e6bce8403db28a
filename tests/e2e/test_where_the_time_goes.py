"""Real programs, in turns where it is known how long the model, a command, a hook and a person took."""

import json
import os
import shutil
import sys
import time
from collections import deque
from pathlib import Path

import pytest

from dashboard.harnesses.codex import hooks
from tests.e2e import claude_stage, stage
from tests.e2e.stage import perform, until

MODEL, COMMAND, HOOK, PERSON = 1.5, 4, 2, 3
#: It sends the agent back to work once.
LINT = f"sleep {HOOK}; test -e ~/linted && exit 0; touch ~/linted; echo no >&2; exit 2"


class Slow(deque):
    def popleft(self):
        time.sleep(MODEL)
        return super().popleft()


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_time_is_split_as_it_was_spent(home, harness):
    program = os.environ.get(f"CODEXDASH_TEST_{harness.upper()}")
    if not program or not shutil.which("tmux"):
        pytest.skip("needs tmux and the harness: set CODEXDASH_TEST_CODEX and CODEXDASH_TEST_CLAUDE, as .ci/run does")
    perform(__name__, home, harness, program)


def start_claude(program, stop):
    agent = claude_stage.ClaudeStage(program)
    agent.start(hooks=stop)
    call = claude_stage.calls("Bash", command=f"python3 -c 'import time; time.sleep({COMMAND})'")
    agent.model.script = Slow([call, claude_stage.says("Done."), claude_stage.says("Mended.")])
    return agent


def start_codex(program, stop):
    (path := Path.home() / ".codex/hooks.json").parent.mkdir()
    path.write_text(json.dumps({"hooks": stop}))
    (hook,) = hooks.parse_json(path, path.read_text())
    agent = stage.Stage(program, [], f'[hooks.state."{path}:stop:0:0"]\ntrusted_hash = "{hook.fingerprint}"\n')
    asked = {"sandbox_permissions": "require_escalated", "justification": "May I?", "yield_time_ms": 20_000}
    call = stage.calls("exec_command", cmd=f"sleep {COMMAND}", **asked)
    agent.model.script = Slow([call, stage.says("Done."), stage.says("Mended.")])
    return agent


def main(harness, program):
    (script := Path.home() / "lint.sh").write_text(LINT)
    stop = {"Stop": [{"hooks": [{"type": "command", "command": f"sh {script}"}]}]}
    agent = (start_claude if harness == "claude" else start_codex)(program, stop)
    agent.type("Go")
    until(lambda: "1. Yes" in agent.screen(), "the prompt")
    time.sleep(PERSON)
    agent.tmux("send-keys", "Enter")
    until(lambda: "Mended." in agent.screen(), "the last reply")
    agent.agent("idle")
    stats = json.loads(agent.does("stats", "--json"))
    print(stats["time"], stats["forced_rounds"])
    least = {"model_ms": 3 * MODEL, "tools_ms": COMMAND, "hooks_ms": 2 * HOOK, "waiting_ms": PERSON, "unknown_ms": 0}
    # A busy machine adds to each part. Time that was given to the wrong one would be missing from its own.
    assert all(stats["time"][part] >= 1000 * seconds - 250 for part, seconds in least.items()), stats["time"]
    (forced,) = stats["forced_rounds"]
    assert (forced["rounds"], forced["time_ms"] >= 1000 * MODEL) == (1, True), forced
    if harness == "claude":  # Codex's scripted model reports no tokens.
        assert (forced["hook"], forced["cost_usd"]) == ("lint", pytest.approx(stats["cost_usd"] / 3)), stats


if __name__ == "__main__":
    main(*sys.argv[1:])
