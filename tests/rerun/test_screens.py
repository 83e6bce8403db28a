"""Running a hook again from the screens."""

import asyncio
import json
from contextlib import nullcontext

import pytest

from dashboard import units
from dashboard.ui import key_guard
from dashboard.ui.screens.rerun import RerunScreen
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import CONTROLS, HOSTILE, fake_program
from tests.rerun.projects import Project

SCRIPT = "echo 'app.py:2: error: name is not defined' >&2; exit 1"


@pytest.fixture
def project(home):
    made = Project(home)
    made.write("app.py", "")
    made.write("check.sh", SCRIPT)
    return made


def break_hook(project, command="sh check.sh"):
    project.configure(command)
    project.fire(command)


async def agree(pilot):
    await shows(pilot.app, "y run it")
    await pilot.pause()
    await asyncio.sleep(key_guard._REPEAT_SECONDS)
    await pilot.press("y")


@pytest.mark.parametrize("keys", [["2"], ["K"], ["2", "enter"]])
async def test_it_asks_and_then_runs_from_each_screen(home, project, keys):
    break_hook(project)
    project.write("check.sh", "echo mended")
    async with home.app().run_test(size=(60, 24)) as pilot:
        await settled(pilot)
        await press(pilot, *keys, "R")
        await shows(pilot.app, "Run this hook again?", "sh check.sh", "script  ~/shop/check.sh")
        await agree(pilot)
        await shows(pilot.app, "✓ passed", "mended", "The agent would go on.")
        assert [run.outcome for run in pilot.app.snapshot.hooks] == ["failed"]


async def test_the_detail_has_the_input_the_effect_and_the_pattern(home, project):
    break_hook(project)
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "enter")
        await shows(pilot.app, "fired by  Bash: rm -rf é", '"command": "rm -rf é"', "The agent went on, unaware")
        await shows(pilot.app, "1× app.py:2: error", "It has not passed since")


async def test_a_key_typed_ahead_does_not_agree(home, project):
    break_hook(project, '[ "$FIRED" ] || touch ran; exit 1')
    async with home.app().run_test(size=(60, 24)) as pilot:
        await settled(pilot)
        await pilot.press("2", "R", "y")
        await shows(pilot.app, "That key came too soon")
        await press(pilot, "n")
        assert not isinstance(pilot.app.screen, RerunScreen)
    assert not (project.path / "ran").exists()


async def test_the_command_and_the_output_are_only_text(home, project):
    project.write("hostile", HOSTILE)
    break_hook(project, "cat hostile\nexit 1 # \u202e[/x]\u200b")
    async with home.app().run_test(size=(40, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "R")
        await shows(pilot.app, "cat hostile⏎", r"exit 1 # \u202e[/x]\u200b", "⚠ hidden characters")
        await agree(pilot)
        await shows(pilot.app, "✗ failed", "[@click=app.quit]")
        assert not set(screen_text(pilot.app)) & set(CONTROLS)


@pytest.mark.parametrize("key", ["escape", "q", "ctrl+c", "H"])
async def test_leaving_ends_the_whole_group(home, project, key):
    break_hook(project, project.hanging())
    async with home.app().run_test(size=(60, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "R")
        await agree(pilot)
        await shows(pilot.app, "running", "waiting")
        assert len(project.survivors()) == 2
        await pilot.press(key)
        if key in ("escape", "H"):
            await until(lambda: not project.survivors())
    assert project.survivors() == []


async def test_watching_runs_it_after_a_save_and_asks_again_if_its_definition_changes(home, project):
    break_hook(project)
    async with home.app().run_test(size=(60, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "W")
        await agree(pilot)
        await shows(pilot.app, "✗ failed", "watching its files")
        project.write("check.sh", "echo mended")
        await shows(pilot.app, "✓ passed", "Saved: ~/shop/check.sh")
        project.configure("touch ran")
        await shows(pilot.app, "Run it, and watch its files?", "touch ran", "That run had another")
        assert not (project.path / "ran").exists()
        await agree(pilot)
        await until((project.path / "ran").exists)


async def test_an_endless_output_leaves_the_keys_working(home, project):
    break_hook(project, '[ "$FIRED" ] || yes')
    async with home.app().run_test(size=(60, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "R")
        await agree(pilot)
        await until(lambda: screen_text(pilot.app).count(" y ") > 15)
        await pilot.press("escape")
        await shows(pilot.app, "Hooks")


async def test_the_edit_key_offers_the_script_the_definition_and_the_output(home, project, monkeypatch):
    break_hook(project)
    calls = fake_program(home.path / "bin", "vim", monkeypatch)
    monkeypatch.setenv("VISUAL", "vim")
    async with home.app().run_test(size=(60, 24)) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await settled(pilot)
        await press(pilot, "2")
        for position in range(3):
            await press(pilot, "e")
            await shows(pilot.app, "Edit which?")
            await press(pilot, *["down"] * position, "enter")
            await until(lambda position=position: len(calls()) > position)
    assert [call["argv"] for call in calls()] == [
        [f"{project.path}/check.sh"], ["+8", f"{home.path}/.codex/hooks.json"], ["+2", f"{project.path}/app.py"],
    ]  # fmt: skip
    assert {call["cwd"] for call in calls()} == {str(home.path)}


async def test_hans_command_line_can_be_copied(home):
    thread = home.thread()
    thread.hook("ruff", "lint").exits("no", 1)
    async with home.app().run_test(size=(140, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "R")
        await shows(pilot.app, "Not run", "Han runs its own hooks", "c copy")
        await press(pilot, "c")
        await until(lambda: pilot.app.clipboard == f"cd {thread.cwd} && han hook run ruff lint --no-cache")


async def test_a_run_that_only_the_daemon_saw_says_what_capture_would_add_and_runs_with_no_input(home, project):
    project.configure("sh check.sh", event="Stop")
    record = {
        "version": 1, "type": "ended", "timestamp": units.iso(home.clock.now), "session_id": "s1", "turn_id": "t",
        "run_id": "stop:0", "event": "Stop", "name": "check", "started_second": home.clock.now, "status": "failed",
        "cwd": str(project.path), "command": "sh check.sh", "entries": [{"kind": "error", "text": "hook exited"}],
    }  # fmt: skip
    home.settings.daemon_hooks_dir.mkdir(parents=True)
    (home.settings.daemon_hooks_dir / "s1.jsonl").write_text(json.dumps(record) + "\n")
    async with home.app().run_test(size=(140, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "2", "enter")
        await shows(pilot.app, "`codexdash capture on` would add its input and output.")
        assert "printed nothing" not in screen_text(pilot.app)
        await press(pilot, "R")
        await shows(pilot.app, "It gets no input, so it may not behave as it did.")
        await agree(pilot)
        await shows(pilot.app, "? no verdict", "app.py:2: error: name is not defined")
