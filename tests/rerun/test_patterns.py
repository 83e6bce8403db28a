import os

from tests.rerun.projects import Project


def pattern(home, *fields):
    return [tuple(row[field] for field in fields) for row in home.ask("hooks", "--health")]


def test_failures_are_grouped_by_cause_whatever_their_line_numbers(home):
    thread = home.thread()
    outputs = [
        "a.py:1: error: Bad",
        None,
        "a.py:20: error: Bad",
        "E501 Too long",
        "a.py:31: error: Bad",
        "E502 Too long",
    ]
    for output in outputs:
        home.tick()
        thread.hook("mypy", "check").exits(output or "", 1 if output else 0)
    (row,) = home.ask("hooks", "--health")
    assert [(cause["text"], cause["runs"]) for cause in row["causes"]] == [
        ("a.py:31: error: Bad", 3), ("E502 Too long", 1), ("E501 Too long", 1),
    ]  # fmt: skip
    assert (row["failing_since"], row["flaky"]) == (home.rows("hooks")[2]["at"], False)
    said = home.run("hooks", "--causes").stdout
    assert "(4 runs)." in said
    assert "3× a.py:31: error: Bad" in said


def test_both_outcomes_on_one_input_are_flaky_and_on_two_are_not(home):
    project, command = Project(home), "test -e coin"
    project.fire(command, tool_input={"command": "ls"})
    project.write("coin", "")
    project.fire(command, tool_input={"command": "pwd"})
    assert pattern(home, "flaky", "failing_since") == [(False, None)]
    project.fire(command, tool_input={"command": "ls"})
    assert pattern(home, "flaky") == [(True,)]


def test_a_script_that_was_edited_is_not_flaky(home):
    project, command = Project(home), 'sh "$HOME"/shop/check.sh'
    for saved_at, script in enumerate(["exit 0", "exit 1"], 1):
        os.utime(project.write("check.sh", script), (saved_at, saved_at))
        project.fire(command)
    assert pattern(home, "flaky", "changed") == [(False, "script")]


def test_what_changed_when_it_began_to_fail(home):
    project = Project(home)
    project.fire("test -d .")
    project.fire("test -f .")
    assert pattern(home, "changed") == [("command",), (None,)]
    project.fire("test -d .")  # The two run side by side, so neither took the other's place.
    assert pattern(home, "changed") == [(None,), (None,)]


def test_an_edited_argument_is_a_changed_command(home):
    project = Project(home)
    project.write("check.sh", 'test "$1" = lax')
    project.fire("sh check.sh lax")
    project.fire("sh check.sh strict")
    assert pattern(home, "changed") == [("command",), (None,)]


def test_a_changed_timeout_and_no_change(home):
    project = Project(home)
    for event, timeout in (("Stop", 5), ("PreToolUse", 600)):
        project.fire("grep -q rm", event)
        project.fire("grep -q rm", event, timeout, tool_input={})
    assert sorted(pattern(home, "event", "changed")) == [("PreToolUse", "nothing"), ("Stop", "timeout")]
