"""The figures of capture's script for Claude Code, and of a replay."""

import json
import shutil

from tests.bench.measuring import CODEXDASH, PYTHON, medians, ratio, run
from tests.homes import Home
from tests.hooks.shops import Shop, hooked


def _shop(homes, name):
    shutil.rmtree(homes.folder / name, ignore_errors=True)
    (homes.folder / name).mkdir(parents=True)
    return Shop(Home(homes.folder / name))


def prefix(homes):
    home = _shop(homes, "prefix").home.path
    run([CODEXDASH, "capture", "on", "--yes"], home)
    as_child = ["env", "CLAUDE_CODE_CHILD_SESSION=1", f"CLAUDE_PROJECT_DIR={home}", "SHELL=/bin/bash"]
    script, command = home / ".claude/codexdash-capture.sh", "true && pwd -P >| /dev/null"
    commands = [["bash", "-c", command], [script, command], ["sh", "-c", "true"], [script, "true"], [PYTHON, "-c", ""]]
    given = json.dumps({"session_id": "bench", "hook_event_name": "Stop"}).encode() + b"\n"
    times = medians(home, *([*as_child, *each] for each in commands), rounds=40, stdin=given)
    bash, passed_on, plain, captured, python = (1000 * each for each in times)
    measured = f"{passed_on - bash:.1f} ms; a bare shell is {bash:.1f} ms"
    yield "Cost of capture to a command of Claude Code", measured, "one shell", passed_on - bash <= 1.5 * bash
    measured = f"{captured - plain:.0f} ms in all; a bare Python start is {python:.0f} ms"
    yield "Cost of capturing a hook of Claude Code", measured, "10 ms over that", captured - plain - python <= 10


def replay(homes):
    shop = _shop(homes, "replay")
    guard = shop.script("guard", "sleep 0.02; ! grep -q secret")
    shop.configure(hooked("PreToolUse", "Bash", guard))
    shop.ran(*(f"echo {number}" for number in range(1000)))
    alone, _ = run(["sh", "-c", f"seq 1000 | xargs -P4 -I_ sh -c 'echo | {guard}'"], shop.home.path)
    seconds, printed = run([CODEXDASH, "replay", "guard", "--yes", "--json"], shop.home.path)
    assert len(json.loads(printed)) == 1000
    yield ratio("Replay of 1,000 calls", seconds, alone, 1.5, "the guard alone, four at a time")
