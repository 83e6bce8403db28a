"""What became of a call, and which files it changed."""

import pytest

from tests.harnesses.claude.writing import Transcript

REFUSED = "The user doesn't want to proceed with this tool use."
HUNK = {"oldStart": 3, "oldLines": 1, "newStart": 3, "newLines": 2, "lines": ["-a", "+b", "+c"]}
APP = "/home/dev/shop/app.py"


@pytest.fixture
def log(home):
    made = Transcript(home)
    made.user("Go")
    return made


def changed(home):
    fields = ("path", "kind", "added", "removed", "during_command")
    return sorted(tuple(row[field] for field in fields) for row in home.rows("changes"))


def test_a_result_that_is_logged_before_its_call_ends_it(home, log):
    log.result("edit", toolUseResult={"structuredPatch": [HUNK]})
    home.catch_up()
    log.call("edit", "Edit", file_path=APP, old_string="a", new_string="b")
    log.reply()
    assert (changed(home), home.only("last_turn")) == ([(APP, "update", 2, 1, False)], "completed")


def test_what_changed_during_a_command_is_listed_and_marked(home, log):
    plan, gone = "/home/dev/.claude/plans/calm-fox.md", "/home/dev/shop/old.py"
    diff = {"files": [{"filePath": APP, "hunks": [HUNK]}], "changedFiles": [APP, gone, plan], "deletedFiles": [gone]}
    log.call("sed", command="git pull")
    log.result("sed", toolUseResult={"bashEditDiff": diff})
    assert changed(home) == [(APP, "update", 2, 1, True), (gone, "delete", None, None, True)]
    assert home.ask("changes", "--diff", "--file", "app")[0]["diffs"][0]["diff"] == "@@ -3,1 +3,2 @@\n-a\n+b\n+c"
    assert "app.py (during a command)" in home.run("changes").stdout
    assert [(row["tool"], row["calls"]) for row in home.ask("stats")["tools"]] == [("Bash", 1)]


@pytest.mark.parametrize(("by_command", "collisions"), [(True, 0), (False, 1)])
def test_a_command_that_saw_another_agents_edit_does_not_collide_with_it(home, log, by_command, collisions):
    log.says("busy")
    if by_command:
        log.call("one", command="make test")
        log.result("one", toolUseResult={"bashEditDiff": {"changedFiles": [APP]}})
    else:
        log.call("one", "Write", file_path=APP, content="a")
        log.result("one")
    other = home.thread()
    other.prompt("Go")
    other.edit("app.py", "-a\n+b").exits("")
    assert [len(row["collisions"]) for row in home.ask("status")] == [collisions] * 2


@pytest.mark.parametrize(("folder", "is_listed"), [("/home/dev", False), ("/home/dev/shop", True)])
def test_claude_codes_own_plans_are_not_the_users_changes(home, log, folder, is_listed):
    log.call("plan", "Write", file_path=f"{folder}/.claude/plans/calm-fox.md", content="# Plan")
    log.result("plan")
    assert len(changed(home)) == is_listed


def test_a_call_that_was_cancelled_with_its_sibling_did_not_fail(log):
    log.call("test", command="make test")
    log.result("test", "<tool_use_error>Sibling tool call errored</tool_use_error>", is_error=True)
    assert log.shown("kind", "outcome")[-1] == ("command", "aborted")


@pytest.mark.parametrize(("has_run", "outcome", "denials"), [(True, "aborted", 0), (False, "declined", 1)])
def test_a_command_with_progress_was_stopped_and_not_refused(home, log, has_run, outcome, denials):
    log.call("slow", command="make slow")
    log.write("progress", parentToolUseID="slow", data={"type": "bash_progress" if has_run else "hook_progress"})
    log.result("slow", REFUSED, is_error=True)
    log.user("[Request interrupted by user for tool use]")
    assert (("command", outcome) in log.shown("kind", "outcome"), len(home.rows("escalations"))) == (True, denials)


@pytest.mark.parametrize(("by_person", "decider"), [(True, "user"), (None, None)])
def test_a_refusal_is_the_users_only_with_the_mark_of_a_person(home, log, by_person, decider):
    log.call("rm", command="rm x")
    log.result("rm", REFUSED, is_error=True, toolDenialBeforeRun=True, toolDenialByPerson=by_person)
    assert [(row["outcome"], row["decided_by"]) for row in home.rows("escalations")] == [("denied", decider)]


def test_a_call_that_a_hook_changed_says_so(home, log):
    log.call("touch", command="touch e")
    log.attach("hook_permission_decision", toolUseID="touch", decision="allow")
    log.result("touch", executedInput={"sources": ["settings-hook"]})
    assert home.rows("escalations")[0]["reason"].startswith("A hook changed this call")
    assert ("command", {"call_id": "touch", "rewritten": True}) in log.shown("kind", "details")


def test_a_rule_that_is_logged_as_the_users_lasting_decision_is_no_prompt(home):
    log = Transcript(home)
    for source in ("user_permanent", "user_temporary"):
        log.call(source, command=source)
        log.result(source, permissionDecision={"decision": "accept", "source": source, "reasonType": "rule"})
    assert [(row["command"], row["decided_by"]) for row in home.rows("escalations")] == [("user_temporary", "user")]
