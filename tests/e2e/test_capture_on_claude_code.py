"""With capture on, a real Claude Code runs all that it ran before, as often, and its model is told the same."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.e2e.claude_stage import ClaudeStage, calls
from tests.e2e.stage import perform
from tests.e2e.test_connected_claude_code import MCP_SERVER
from tests.hooks.shops import git, hooked, script, settings_with, write


@pytest.mark.parametrize("part", ["plain", "own_prefix", "sandbox"])
def test_capture_changes_nothing_even_after_codexdash_is_gone(home, part):
    claude = os.environ.get("CODEXDASH_TEST_CLAUDE")
    if not claude:
        pytest.skip("needs Claude Code: set CODEXDASH_TEST_CLAUDE to its native binary, as .ci/run does")
    if part == "sandbox" and not (shutil.which("bwrap") and shutil.which("socat")):
        pytest.skip("needs bubblewrap and socat")
    perform(__name__, home, claude, part)


def set_up(stage, part):
    def noting(name, more=""):
        return script(stage.home / f"bin/{name}.sh", f"echo {name} >> ~/ran\n{more}")

    twice, guard = noting("twice"), noting("guard", "grep -q '[.]env' && { echo 'no secrets' >&2; exit 2; }; exit 0")
    settings = settings_with(hooked("PreToolUse", "Bash", twice), permissions={"allow": ["Bash", "mcp__notes"]})
    if part == "own_prefix":
        settings["env"] = {"CLAUDE_CODE_SHELL_PREFIX": noting("prefix", 'exec /bin/bash -c "$1"')}
    if part == "sandbox":
        settings["sandbox"] = {"enabled": True, "enableWeakerNestedSandbox": True, "failIfUnavailable": True}
    stage.configure(**settings)
    of_project = settings_with(hooked("PreToolUse", "Bash", twice), hooked("PreToolUse", "Bash", guard))
    write(stage.project / ".claude/settings.json", of_project)
    write(stage.home / "plugin/.claude-plugin/plugin.json", {"name": "lint"})
    write(stage.home / "plugin/hooks/hooks.json", settings_with(hooked("Stop", None, noting("plugin"))))
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Hooks"]):
        git(stage.project, *arguments)


def turn(stage):
    """What the model was told of each call, and which scripts ran."""
    (stage.home / "ran").write_text("")
    outside = "touch ~/outside 2> /dev/null && echo free || echo confined"
    stage.model.script += [calls("Bash", command=each) for each in (outside, "cat .env")] + [calls("mcp__notes__save")]
    servers = {"mcpServers": {"notes": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}}
    flags = ["-p", "Go", "--plugin-dir", stage.home / "plugin", "--mcp-config", json.dumps(servers)]
    subprocess.run([*stage.argv(), *flags], cwd=stage.project, stdin=subprocess.DEVNULL, check=True, timeout=100)
    told = [(block["content"], block.get("is_error", False)) for block in stage._given("tool_result")]
    return told, sorted((stage.home / "ran").read_text().split())


def check_rerun_without_input(stage):
    """The guard blocked on the end of an input that is too long to keep. Run again on nothing, it has not passed."""
    stage.model.script += [calls("Bash", command="cat .env", description="x" * 300_000)]
    subprocess.run([*stage.argv(), "-p", "Go"], cwd=stage.project, stdin=subprocess.DEVNULL, check=True, timeout=100)
    (run,) = (row for row in json.loads(stage.does("hooks", "--json")) if row["input_cut"] and row["hook"] == "guard")
    again = subprocess.run([sys.executable, "-m", "dashboard", "rerun", run["id"], "--yes"], check=False)
    assert (run["outcome"], again.returncode) == ("blocked", 125)


def main(claude, part):
    stage = ClaudeStage(claude)
    set_up(stage, part)
    told, ran = before = turn(stage)
    assert [is_error for _, is_error in told] == [False, True, False], told
    assert ("confined" if part == "sandbox" else "free") in told[0][0], told
    assert [name for name in ran if name != "prefix"] == ["guard", "guard", "plugin", "twice", "twice"], ran
    assert ("prefix" in ran) == (part == "own_prefix")

    # It is installed in a folder of its own, so that it can be deleted.
    shutil.copytree("dashboard", stage.home / "installed/dashboard")
    subprocess.run([sys.executable, "-m", "dashboard", "capture", "on", "-y"], cwd=stage.home / "installed", check=True)
    assert (during := turn(stage)) == before, (during, before)
    rows = [row for row in json.loads(stage.does("hooks", "--json")) if row["source"] == "capture"]
    assert sorted((row["hook"], row["outcome"]) for row in rows) == [
        ("guard", "blocked"), ("guard", "passed"), ("plugin", "passed"), ("twice", "passed"), ("twice", "passed"),
    ], rows  # fmt: skip
    assert git(stage.project, "diff") == ""
    if part == "plain":
        check_rerun_without_input(stage)

    for folder in ("installed", ".local/share/codexdash", ".cache/codexdash"):
        shutil.rmtree(stage.home / folder)
    assert (after := turn(stage)) == before, (after, before)
    assert not (stage.home / ".local/share/codexdash").exists()


if __name__ == "__main__":
    main(*sys.argv[1:])
