"""Watches hooks fail under a real Codex daemon, with capture off and on.

The test runs this file again as a program, as the first process of new namespaces, so all that it starts ends with it.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard.harnesses.codex import hooks
from tests.e2e.stage import Stage, calls, perform, until

#: By event, each hook's script and its timeout.
SCRIPTS = {
    "PreToolUse": {"guard": ("grep -q forbidden || exit 0; echo 'Not that.' >&2; exit 2", 60)},
    "PostToolUse": {"chatty": ("echo '{\"unknown\": 1}'", 60), "crash": ("kill -9 $$", 60)},
    "Stop": {"lint": ("echo 'app.py:3: error: no' >&2; exit 3", 60), "slow": ("sleep 60", 2)},
}
EXPECTED = [
    ("chatty", "PostToolUse", "failed"),
    ("crash", "PostToolUse", "killed"),
    ("guard", "PreToolUse", "blocked"),
    ("guard", "PreToolUse", "passed"),
    ("lint", "Stop", "failed"),
    ("slow", "Stop", "killed"),
]


@pytest.mark.parametrize("source", ["daemon", "capture"])
def test_each_run_is_listed_once(home, source):
    codex = os.environ.get("CODEXDASH_TEST_CODEX")
    if not codex or not shutil.which("tmux"):
        pytest.skip("needs tmux and Codex: set CODEXDASH_TEST_CODEX to its native binary, as .ci/run does")
    perform(__name__, home, codex, source)


def define_hooks(home, *, captured):
    """Returns the settings that trust them."""
    events = {}
    for event, scripts in SCRIPTS.items():
        handlers = []
        for name, (script, timeout) in scripts.items():
            (home / f"{name}.sh").write_text(script)
            handlers.append({"type": "command", "command": f"exec sh {home}/{name}.sh", "timeout": timeout})
        events[event] = [{"hooks": handlers}]
    path = home / ".codex/hooks.json"
    path.parent.mkdir()
    path.write_text(json.dumps({"hooks": events}))
    if captured:
        subprocess.run([sys.executable, "-m", "dashboard", "capture", "on", "--yes"], check=True)
    return "".join(
        f'[hooks.state."{path}:{hook.event_key}:0:{hook.position}"]\ntrusted_hash = "{hook.fingerprint}"\n'
        for hook in hooks.parse_json(path, path.read_text())
    )


def follow(path):
    with path.open("w") as file:
        subprocess.Popen([sys.executable, "-m", "dashboard", "hooks", "--follow", "--json"], stdout=file)
    return lambda: [json.loads(line) for line in path.read_text().split("\n")[:-1]]


def connections():
    """The daemon's end of each connection has the path of its socket."""
    rows = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    return sum(row[5] == "03" and "codex-daemon" in row[-1] and not row[-1].endswith("tmux") for row in rows)


def finished(rows):
    return sorted((row["hook"], row["event"], row["outcome"]) for row in rows if row["outcome"] != "running")


def main(codex, source):
    stage = Stage(codex, [], define_hooks(Path.home(), captured=source == "capture"))
    before = connections()
    followers = [follow(stage.home / name) for name in ("first", "second")]
    until(lambda: connections() >= before + 2, "both followers to connect")
    stage.model.script += [calls("exec_command", cmd="echo forbidden"), calls("exec_command", cmd="echo fine")]
    stage.type("Go")
    until(lambda: all(len(finished(printed())) >= len(EXPECTED) for printed in followers), "the runs")
    stage.agent("idle")

    rows = json.loads(stage.does("hooks", "--json"))
    assert (finished(rows), {row["source"] for row in rows}) == (EXPECTED, {source}), rows
    assert [finished(printed()) for printed in followers] == [EXPECTED, EXPECTED]
    (lint,) = (row for row in rows if row["hook"] == "lint")
    assert (lint["exit_code"], lint["warnings"]) == (3, ["finished_over_failure"])
    assert (lint["command"], "app.py" in lint["output"]) == (f"exec sh {stage.home}/lint.sh", source == "capture")
    assert json.loads(stage.does("sessions", "--json"))[0]["failed_hooks"] == 5
    failures = [row["text"] for row in json.loads(stage.does("inbox", "--json")) if row["kind"] == "hook_failed"]
    assert (len(failures), "lint" in failures[-1], "slow" in failures[-1]) == (3, True, True), failures


if __name__ == "__main__":
    main(*sys.argv[1:])
