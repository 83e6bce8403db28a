"""Capture for Claude Code, by the script that it runs all of its commands through."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from dashboard.errors import UserError
from tests.driving import press, settled, shows, until
from tests.hooks.shops import Shop, git, hooked, script, settings_with, write
from tests.rerun.projects import SESSION, Project

VARIABLE = "CLAUDE_CODE_SHELL_PREFIX"
HOOK = 'cat; echo "it\'s" >&2; exit 2'
#: How the command of a Bash call ends.
COMMAND = "eval 'cat' && pwd -P >| /dev/null"


@pytest.fixture
def shop(home):
    made = Shop(home)
    made.configure(hooked("PreToolUse", "Bash", HOOK, timeout=7), in_project=True)
    git(made.path, "add", "-A")
    git(made.path, "commit", "-qm", "Hooks")
    return made


def prefix(home):
    return json.loads((home.path / ".claude/settings.json").read_text()).get("env", {}).get(VARIABLE)


def through(program, command, folder, is_hook=True):
    """Returns the exit code, whether the input was echoed, and stderr."""
    given = json.dumps({"session_id": SESSION, "hook_event_name": "PreToolUse", "cwd": str(folder)}) + "\n"
    env = os.environ | {"CLAUDE_PROJECT_DIR": str(folder)} | ({"CLAUDE_CODE_CHILD_SESSION": "1"} if is_hook else {})
    done = subprocess.run([program, command], input=given, env=env, capture_output=True, text=True, timeout=30)
    return done.returncode, done.stdout == given, done.stderr


def recorded(home):
    return [(row["command"], row["outcome"]) for row in home.rows("hooks")]


def test_one_command_covers_every_project_and_edits_no_tracked_file(home, shop):
    before = shop.configure(model="opus").read_bytes()
    home.run("capture", "on", "--yes")
    program = prefix(home)
    assert through(program, HOOK, shop.path) == (2, True, "it's\n")
    assert (recorded(home), git(shop.path, "status", "--porcelain")) == ([(HOOK, "blocked")], "")
    assert [row["wrapped"] for row in home.ask("capture", "status")] == [True]
    assert '"timeout_ms": 7000' in json.dumps(home.ask("show", SESSION))
    assert "Nothing to change" in home.run("capture", "on", "--yes").stdout
    home.run("capture", "off", "--yes")
    assert (home.path / ".claude/settings.json").read_bytes() == before
    assert (through(program, HOOK, shop.path), len(recorded(home))) == ((2, True, "it's\n"), 1)


def test_commands_and_servers_start_no_python(home, shop, monkeypatch):
    monkeypatch.setattr(sys, "executable", script(home.path / "python", "touch ~/started"))
    home.run("capture", "on", "--yes")
    assert through(prefix(home), COMMAND, shop.path) == (0, True, "")
    assert through(prefix(home), "cat", shop.path, is_hook=False) == (0, True, "")
    assert not (home.path / "started").exists()


def test_hooks_run_after_codexdash_and_its_folders_are_gone(home, shop, monkeypatch):
    (python := home.path / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    home.run("capture", "on", "--yes")
    python.unlink()
    shutil.rmtree(home.settings.data_dir)
    assert through(prefix(home), HOOK, shop.path) == (2, True, "it's\n")
    assert not home.settings.data_dir.exists()


@pytest.mark.parametrize("is_in_settings", [True, False])
def test_a_prefix_of_the_users_own_still_gets_everything_and_comes_back(home, shop, monkeypatch, is_in_settings):
    own = script(home.path / "my prefix", 'echo >> ~/seen; exec sh -c "$1"')
    before = shop.configure(**({"env": {VARIABLE: own}} if is_in_settings else {})).read_text()
    if not is_in_settings:
        monkeypatch.setenv(VARIABLE, own)
    home.run("capture", "on", "--yes")
    for command, is_hook in ((HOOK, True), (COMMAND, True), ("cat", False)):
        assert through(prefix(home), command, shop.path, is_hook)[1]
    assert (len((home.path / "seen").read_text()), len(recorded(home))) == (3, 1)
    home.run("capture", "off", "--yes")
    assert (home.path / ".claude/settings.json").read_text() == before


def test_a_wrapped_command_is_recorded_once_and_can_be_unwrapped(home, shop):
    file = shop.path / ".claude/settings.json"
    home.run("capture", "on", "--yes", "--file", str(file))
    wrapped = json.loads(file.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    home.run("capture", "on", "--yes")
    assert (through(prefix(home), wrapped, shop.path), recorded(home)) == ((2, True, "it's\n"), [(HOOK, "blocked")])
    assert f"capture off --file {file}" in home.run("capture", "off", "--yes").stdout
    home.run("capture", "off", "--yes", "--file", str(file))
    assert git(shop.path, "status", "--porcelain") == ""


def test_the_setting_takes_the_place_of_the_users_wrapped_commands(home, shop):
    file = shop.configure(hooked("Stop", None, "make test"))
    home.run("capture", "on", "--yes", "--file", str(file))
    home.run("capture", "on", "--yes")
    assert json.loads(file.read_text())["hooks"] == hooked("Stop", None, "make test")


def test_with_a_project_only_its_hooks_are_recorded(home, shop):
    home.run("capture", "on", "--yes", "--project", str(shop.path))
    for folder in (shop.path, f"{shop.path}-other"):
        assert through(prefix(home), HOOK, folder)[0] == 2
    assert len(recorded(home)) == 1


@pytest.mark.parametrize("name", [".claude/settings.json", ".codex/hooks.json"])
def test_a_file_in_tracked_dotfiles_is_changed_only_if_it_is_named(home, shop, name):
    (home.path / name).parent.mkdir(exist_ok=True)
    (home.path / name).symlink_to(write(shop.path / "dotfile.json", settings_with(hooked("Stop", None, "true"))))
    git(shop.path, "add", "-A")
    with pytest.raises(UserError, match=f"git tracks .*{name}"):
        home.run("capture", "on", "--yes")
    assert git(shop.path, "diff") == ""
    home.run("capture", "on", "--yes", "--file", name)
    assert "wrapper.py" in git(shop.path, "diff")


def test_it_is_refused_where_the_sandbox_could_not_read_the_script(home, shop):
    before = shop.configure(sandbox={"enabled": True, "filesystem": {"denyRead": ["~/.claude"]}}).read_text()
    with pytest.raises(UserError, match="from the sandbox"):
        home.run("capture", "on", "--yes")
    assert (home.path / ".claude/settings.json").read_text() == before


def test_a_script_that_was_deleted_is_reported_and_put_back(home, shop):
    home.run("capture", "on", "--yes")
    os.unlink(prefix(home))
    assert "no command of Claude Code's can run" in home.run("doctor").stdout
    home.run("capture", "on", "--yes")
    assert through(prefix(home), COMMAND, shop.path)[0] == 0


async def test_one_key_turns_it_on_for_each_harness_and_off_again(home, shop):
    codex = Project(home, name="blog").configure("make test")
    async with home.app().run_test(size=(120, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "2")
        for question, is_on in (("Record every run", True), ("Stop recording", False)):
            await pilot.press("ctrl+r")
            await shows(pilot.app, question)
            await press(pilot, "y")
            await until(lambda is_on=is_on: ("wrapper.py" in codex.read_text()) == is_on)
            assert bool(prefix(home)) == is_on
