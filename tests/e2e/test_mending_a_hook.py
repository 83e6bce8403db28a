"""A hook fails under a real agent, and is mended from the real dashboard, which runs in tmux."""

import json
import shlex
import time

import pytest

from dashboard.harnesses.codex import hooks
from tests.e2e.test_real_claude_code import claude  # noqa: F401
from tests.e2e.test_real_codex import codex  # noqa: F401
from tests.homes import CODEXDASH
from tests.rerun.projects import wait_for

#: It notes how it was run. Its mistake is that it looks for a field that no harness sends.
SCRIPT = """{ cat; pwd; echo "$1 $CLAUDE_PROJECT_DIR"; } | tee -a ~/seen | grep '"tool_inptu"' > /dev/null && exit
echo "guard: error: no tool input" >&2
exit 1
"""


class Dashboard:
    def __init__(self, home, tmux, *env):
        editor = home.path / "editor"
        editor.write_text('#!/bin/sh\nsed -i s/inptu/input/ "$1"\n')
        editor.chmod(0o755)
        self._tmux = tmux
        line = shlex.join(["env", "-u", "COLUMNS", "-u", "LINES", *env, f"VISUAL={editor}", "LANG=C.UTF-8", *CODEXDASH])
        tmux("-u", "new-session", "-d", "-x", "140", "-y", "40", line)

    def shows(self, *wanted):
        def screen():
            return self._tmux("-u", "capture-pane", "-p", "-t", "%0")

        try:
            wait_for(lambda: all(words in screen() for words in wanted))
        except AssertionError:
            pytest.fail(f"{wanted} is not on the screen:\n{screen()}")

    def press(self, *keys):
        self._tmux("send-keys", "-t", "%0", *keys)

    def agree(self):
        self.shows("y run it")
        time.sleep(1)  # A key that comes sooner is taken for one that was typed ahead.
        self.press("y")

    def edit_the_script(self):
        self.press("e")
        self.shows("Edit which?", "guard.sh")
        self.press("Enter")


def assert_each_run_was_given_the_same(home, count):
    seen = (home.path / "seen").read_text()
    assert seen == seen[: len(seen) // count] * count
    assert [row["outcome"] for row in home.rows("hooks")] == ["failed"]


def test_under_codex_with_the_editor_in_place_of_the_dashboard(home, tmux, codex):  # noqa: F811
    (home.path / "guard.sh").write_text(SCRIPT)
    path = home.path / ".codex/hooks.json"
    handler = {"type": "command", "command": 'sh ~/guard.sh "${0##*/}"'}
    path.write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}))
    home.run("capture", "on", "--yes")
    (hook,) = hooks.parse_json(path, path.read_text())  # As the user would, in /hooks.
    with path.with_name("config.toml").open("a") as config:
        config.write(f'[hooks.state."{path}:pre_tool_use:0:0"]\ntrusted_hash = "{hook.fingerprint}"\n')
    dashboard = Dashboard(home, tmux, "-u", "TMUX")
    codex("exec", "--skip-git-repo-check", "Go", commands=["echo built"])
    dashboard.shows("✗ exit 1", "guard: error: no tool input")
    dashboard.press("2", "Enter")
    dashboard.shows('"command": "echo built"', "The agent went on")
    dashboard.edit_the_script()
    wait_for(lambda: "inptu" not in (home.path / "guard.sh").read_text())
    dashboard.shows("Hook run")
    dashboard.press("R")
    dashboard.agree()
    dashboard.shows("✓ passed", "Codex would count that as passed.")
    assert_each_run_was_given_the_same(home, 2)


def test_under_claude_code_while_watching_with_the_editor_in_a_window(home, tmux, claude, monkeypatch):  # noqa: F811
    project = home.path / "shop"
    (project / ".claude").mkdir(parents=True)
    (project / ".claude/guard.sh").write_text(SCRIPT)
    handler = {"type": "command", "command": 'sh "$CLAUDE_PROJECT_DIR"/.claude/guard.sh "$0"'}
    (project / ".claude/settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": [handler]}]}}))
    (home.path / ".claude").mkdir()
    (home.path / ".claude/settings.json").write_text(json.dumps({"permissions": {"defaultMode": "default"}}))
    home.run("capture", "on", "--yes", "--harness", "claude-code", "--project", str(project))
    dashboard = Dashboard(home, tmux)
    monkeypatch.chdir(project)
    claude("-p", "Go", commands=["echo built"])
    dashboard.shows("· ended", "✗ exit 1", "guard: error: no tool input")
    dashboard.press("2", "W")
    dashboard.agree()
    dashboard.shows("✗ failed", "watching its files")
    dashboard.edit_the_script()
    dashboard.shows("✓ passed", "Claude Code would count that as passed.")
    assert_each_run_was_given_the_same(home, 3)


def test_with_capture_off_a_transcript_shows_that_claude_code_ran_a_projects_hook(home, claude, monkeypatch):  # noqa: F811
    project = home.path / "shop"
    (project / ".claude").mkdir(parents=True)
    handler = {"type": "command", "command": "wc -c; pwd; exit 3"}
    (project / ".claude/settings.json").write_text(json.dumps({"hooks": {"Stop": [{"hooks": [handler]}]}}))
    monkeypatch.chdir(project)
    claude("-p", "Go", commands=[])
    (row,) = home.rows("hooks")
    done = home.run("rerun", row["id"], "--yes")
    assert (row["source"], done.exit_code, done.stdout.split()) == ("transcript", 3, ["0", str(project)])
    assert "It gets no input" in done.stderr
    assert "`codexdash capture on` would add its input." in done.stderr
