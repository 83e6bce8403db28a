"""Which calls a hook takes. Each expected value was seen on Claude Code 2.1.358 or Codex 0.177.3."""

import json

import pytest

from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.model.config import HookCall, HookDefinition
from tests.hooks.shops import hooked, settings_with, write

CLAUDE, CODEX = (registry.HARNESSES[name].dialect() for name in ("claude-code", "codex"))
NOTE = "mcp__notes__save_note"


def definition(matcher, condition="", event="PreToolUse"):
    return HookDefinition(file="f", event=event, command="x", matcher=matcher, condition=condition, timeout_seconds=1)


@pytest.mark.parametrize(
    ("matchers", "tool", "in_claude", "in_codex"),
    [
        ([None, "", "*", "Bash", "^Bash$", "Ba.h", "as.", "Bash*", "Read|Bash"], "Bash", True, True),
        (["bash", "Bas", "shell", "exec_command", "*Bash", "**", "Bash(git *)", "("], "Bash", False, False),
        (["Bash ", "Bash,Read", "Read | Bash", "^(?!Edit)"], "Bash", True, False),
        (["(?i)bash"], "Bash", False, True),
        (["mcp__notes", "save_note"], NOTE, False, False),
        (["mcp__notes__.*", "mcp__notes__*", "mcp__*"], NOTE, True, True),
        (["Edit|Write"], "NotebookEdit", False, False),
        (["(Edit|Write)", "Edit.*"], "NotebookEdit", True, True),
        (["Edit", "Write"], "apply_patch", False, True),
        (["^Task$"], "Agent", True, False),
    ],
)
def test_matchers(matchers, tool, in_claude, in_codex):
    for matcher in matchers:
        assert (CLAUDE.takes(matcher, tool), CODEX.takes(matcher, tool)) == (in_claude, in_codex), matcher


def test_a_pattern_that_could_take_for_ever_is_not_run():
    assert CLAUDE.takes("(a+)+$", "a" * 60 + "b") is None


@pytest.mark.parametrize(
    ("condition", "commands", "expected"),
    [
        ("Bash(git *)", ["git", "ls && git log", "ls | git log", "A=1 git log", "echo $(git log)"], True),
        ("Bash(git *)", ["gitk", "echo git log", "/usr/bin/git log", "sh -c 'git log'", "echo $HOME"], False),
        ("Bash(git:*)", ["timeout 5 git log"], True),
        ("Bash(git status)", ["git status --short"], False),
        ("Bash(git*)", ["gitk"], True),
        ("Bash(* --short)", ["echo $(git status)", "cat <<E\nx\nE"], None),
        ("bash(git *)", ["git log"], False),
    ],
)  # fmt: skip
def test_conditions_on_commands(condition, commands, expected):
    for command in commands:
        call = HookCall("PreToolUse", "Bash", {"command": command}, "/shop")
        assert CLAUDE.fit(definition("Bash", condition), call).fits is expected, command
        assert CODEX.fit(definition("Bash", condition), call).fits is True


@pytest.mark.parametrize(
    ("condition", "path", "expected"),
    [
        ("Write(*.py)", "src/a.py", True),
        ("Write(src/**)", "src/a.py", True),
        ("Write(/src/**)", "lib/src/b.md", False),
        ("Edit(*.py)", "src/a.py", False),
    ],
)
def test_conditions_on_files(condition, path, expected):
    call = HookCall("PreToolUse", "Write", {"file_path": f"/shop/{path}"}, "/shop")
    assert CLAUDE.fit(definition(None, condition), call).fits is expected


@pytest.mark.parametrize(
    ("dialect", "matcher", "likely"),
    [
        (CLAUDE, "bash", "Bash"),
        (CLAUDE, "Bahs", "Bash"),
        (CLAUDE, "Bash(git *)", "Bash"),
        (CLAUDE, "*Bash", "Bash"),
        (CLAUDE, "(?i)bash", "Bash"),
        (CLAUDE, "Edit Write", "Edit|Write"),
        (CLAUDE, "MultiEdit", "Edit"),
        (CLAUDE, "mcp__notes", "mcp__notes__.*"),
        (CODEX, "shell", "Bash"),
        (CODEX, "Edit,Write", "Edit|Write"),
        (CODEX, "mcp__my-notes__save", "mcp__my_notes__save"),
    ],
)
def test_a_matcher_that_fits_nothing_gets_the_likely_spelling(dialect, matcher, likely):
    assert dialect.mistake(definition(matcher)).endswith(f'Is it "{likely}"?')


@pytest.mark.parametrize(
    "matcher", ["WebFetch", "Edit|Write|MultiEdit", "mcp__unused__.*", NOTE, "Teleport", "^Notebook", ".*", "Task"]
)
def test_a_matcher_for_a_tool_that_may_exist_is_no_mistake(matcher):
    assert CLAUDE.mistake(definition(matcher)) is None


def test_one_slip_among_good_names_is_found():
    assert CLAUDE.mistake(definition("Edit|write")) == 'misses Write: its matcher has "write"'


def why(home, *arguments):
    return {row["name"]: (row["matches"], row["runs"]) for row in home.ask("why", *arguments)}


def test_why_judges_the_matcher_apart_from_all_else(home, shop):
    guard, secrets, pushes, slip = map(shop.script, ("guard", "secrets", "pushes", "slip"))
    shop.configure(
        hooked("PreToolUse", "Bash", guard),
        hooked("PreToolUse", "bash", secrets),
        hooked("PreToolUse", "Bash", pushes, **{"if": "Bash(git push *)"}),
        hooked("PreTooluse", "Bash", slip),
        hooked("Stop", None, "make test"),
    )
    write(home.path / ".codex/hooks.json", settings_with(hooked("PreToolUse", "Bash", shop.script("unreviewed"))))
    assert why(home, "PreToolUse", "Bash") == {
        "guard": (True, True),
        "secrets": (False, False),
        "pushes": (None, None),
        "slip": (True, False),
        "unreviewed": (True, False),
    }
    for command, expected in (("git push origin", True), ("git pull", False)):
        found = why(home, "PreToolUse", "Bash", "--input", json.dumps({"command": command}))
        assert found["pushes"] == (expected, expected)
    shop.configure(in_project=True, disableAllHooks=True)
    assert why(home, "PreToolUse", "Bash")["guard"] == (True, False)


def test_why_refuses_a_slip_and_takes_an_event_that_may_be_new(home, shop):
    shop.configure(hooked("Teleported", None, shop.script("new")))
    assert why(home, "Teleported") == {"new": (True, None)}
    with pytest.raises(UserError, match="Is it PreToolUse"):
        home.run("why", "PreTolUse", "Bash")
    for given in ("{", "[]"):
        assert home.run("why", "PreToolUse", "Bash", "--input", given).exit_code == 2
