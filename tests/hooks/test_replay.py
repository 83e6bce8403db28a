"""Trying a guard on past calls."""

import asyncio
import json
import signal
import subprocess

import psutil
import pytest

from dashboard.errors import UserError
from dashboard.model.scope import Scope
from dashboard.ui import key_guard
from tests.driving import press, settled, shows, until
from tests.harnesses.codex.records import command, exited
from tests.homes import CODEXDASH, HOSTILE, A, meta, prompt, started
from tests.hooks.shops import hooked
from tests.rerun.projects import Project, wait_for

#: It keeps each input, and refuses what reads .env.
GUARD = 'given=$(cat); printf "%s\\n" "$given" >> ~/given; case $given in *.env*) echo "no secrets" >&2; exit 2;; esac'
HANGS = "sleep 300 & echo $! >> ~/pids; wait"


def given(home):
    path = home.path / "given"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def replayed(home, *flags):
    return [
        (row["subject"], row["outcome"], row["was"], row["differs"])
        for row in home.ask("replay", "guard", "-y", *flags)
    ]


@pytest.fixture
def guard(shop):
    path = shop.script("guard", GUARD)
    shop.configure(hooked("PreToolUse", "Bash", path))
    return path


def test_differences_come_first_and_no_call_is_run_or_recorded(home, shop, guard):
    shop.ran("cat .env", "touch ran", "touch ran", f"echo {HOSTILE} $(touch ran)")
    shop.log.call("read", "Read", file_path=".env")
    home.run("capture", "on", "--yes")
    done = home.run("replay", "guard", "--yes", "--json")
    assert [(row["outcome"], row["differs"]) for row in json.loads(done.stdout)] == [("blocked", True)] + 3 * [
        ("passed", False)
    ]
    assert "guard will run 3 times, for 4 past calls." in done.stderr
    assert "otherwise on 1 of 4 calls, and blocked 1 of those." in done.stderr
    first = min(given(home), key=lambda each: each["tool_use_id"])
    assert [first[key] for key in ("session_id", "cwd", "hook_event_name", "tool_name", "tool_input")] == [
        shop.log.id, str(shop.path), "PreToolUse", "Bash", {"command": "cat .env"},
    ]  # fmt: skip
    assert (len(given(home)), (shop.path / "ran").exists(), home.rows("hooks")) == (3, False, [])


def test_a_call_that_it_blocked_then_differs_and_one_that_a_person_refused_does_not(home, shop, guard):
    shop.log.call("a", command="rm a")
    shop.log.result("a", f"PreToolUse:Bash hook error: [{guard}]: no", is_error=True)
    shop.log.call("b", command="rm b")
    refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    shop.log.result("b", refusal, is_error=True, toolUseResult="User rejected tool use")
    assert replayed(home) == [("rm a", "passed", "stopped", True), ("rm b", "passed", "stopped", False)]


def test_it_takes_the_filters_and_a_condition(home, shop, guard):
    home.tick(-7200)
    shop.ran("git old")
    home.tick(7200)
    shop.ran("git new", "ls")
    shop.configure(hooked("PreToolUse", "Bash", guard, **{"if": "Bash(git *)"}))
    assert replayed(home, "--since", "1h") == [("git new", "passed", "ran", False)]


def test_a_codex_command_is_given_as_bash(home):
    project = Project(home)
    project.configure(f"sh {project.write('guard.sh', GUARD)}")
    home.write(A, meta(A, cwd=str(project.path)), started(11), prompt("Go"), command("a", "cat .env"), exited("a"))
    assert replayed(home) == [("cat .env", "blocked", "ran", True)]
    assert [(each["tool_name"], each["tool_input"]) for each in given(home)] == [("Bash", {"command": "cat .env"})]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["guard"], "With no terminal, add --yes"),
        (["guard", "--yes", "--read-only"], "turned off"),
        (["gaurd", "--yes"], "Those that are configured: guard"),
        (["guard", "--yes", "--project", "elsewhere"], "No logged call fits"),
    ],
)
def test_nothing_runs_when_it_is_refused(home, shop, guard, arguments, message):
    shop.ran("ls")
    with pytest.raises(UserError, match=message):
        home.run("replay", *arguments)
    assert given(home) == []


def test_a_projects_guard_runs_only_where_claude_code_has_run_it(home, shop):
    guard = shop.script("guard", GUARD)
    shop.configure(hooked("PreToolUse", "Bash", guard), in_project=True)
    shop.ran("ls")
    with pytest.raises(UserError, match="nothing shows that Claude Code trusts it"):
        home.run("replay", "guard", "--yes")
    assert given(home) == []
    shop.log.attach("hook_success", hookEvent="PreToolUse", command=guard, stdout="{}", exitCode=0)
    assert len(replayed(home)) == 1


def test_yes_is_not_enough_for_a_guard_that_runs_files_of_a_folder_that_may_not_be_trusted(home, shop):
    (shop.path / "guard.sh").write_text(GUARD)
    shop.configure(hooked("PreToolUse", "Bash", "sh guard.sh"))
    shop.ran("ls")
    with pytest.raises(UserError, match="needs a person"):
        home.run("replay", "guard", "--yes")
    assert given(home) == []


async def test_nothing_runs_if_the_guard_changed_after_it_was_shown(home, shop, guard):
    shop.ran("ls")
    async with home.backend() as backend:
        replay = await backend.plan_replay("guard", Scope())
        shop.configure(hooked("PreToolUse", "Bash", f"{guard} --other"))
        with pytest.raises(UserError, match="changed"):
            await replay.run(print)
    assert given(home) == []


def alive(home):
    path = home.path / "pids"
    pids = set(map(int, path.read_text().split())) if path.exists() else set()
    return [each for each in psutil.process_iter(["status"]) if each.pid in pids and each.info["status"] != "zombie"]


def test_a_few_run_at_a_time_and_ctrl_c_ends_them(home, shop, guard):
    shop.script("guard", HANGS)
    shop.ran(*(f"echo {number}" for number in range(9)))
    process = subprocess.Popen([*CODEXDASH, "replay", "guard", "--yes"], stderr=subprocess.PIPE, text=True)
    wait_for(lambda: len(alive(home)) == 4)
    process.send_signal(signal.SIGINT)
    assert ("stopped with 9 to go" in process.communicate(timeout=20)[1], process.returncode) == (True, 130)
    wait_for(lambda: not alive(home))
    assert len((home.path / "pids").read_text().split()) == 4


async def agree(pilot):
    await shows(pilot.app, "Replay it?")
    await pilot.pause()
    await asyncio.sleep(key_guard._REPEAT_SECONDS)
    await pilot.press("y")


async def test_the_screen_asks_and_a_row_opens_its_call(home, shop, guard):
    shop.ran("cat .env", "ls")
    async with home.app().run_test(size=(100, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "K", "]")
        await pilot.press("P", "y")
        await shows(pilot.app, "guard will run 2 times")
        await settled(pilot)
        assert given(home) == []
        await agree(pilot)
        await shows(pilot.app, "otherwise on 1 of 2 calls", "no secrets")
        await press(pilot, "enter")
        await shows(pilot.app, "Outline", "cat .env")


@pytest.mark.parametrize("key", ["x", "escape"])
async def test_stopping_or_leaving_the_screen_ends_the_runs(home, shop, guard, key):
    shop.script("guard", HANGS)
    shop.ran("ls")
    async with home.app().run_test(size=(100, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "K", "]", "P")
        await agree(pilot)
        await shows(pilot.app, "0 of 1 runs")
        await until(lambda: alive(home))
        await pilot.press(key)
        await until(lambda: not alive(home))
