"""Runs that did not simply pass or fail."""

import pytest

from tests.harnesses.claude.test_hooks import CLAUDE, record_run
from tests.harnesses.claude.writing import Transcript

STOPPED = "Operation stopped by hook: Frozen"


@pytest.fixture
def log(home):
    made = Transcript(home)
    made.user("Go")
    return made


def runs(home, *fields):
    return [tuple(row[field] for field in fields) for row in home.rows("hooks")]


@pytest.mark.parametrize(
    ("event", "facts", "pause", "failures"),
    [("Stop", {"timedOut": False}, 0, 0), ("Stop", {"timedOut": True}, 0, 1), ("Stop", {}, 0, 0),
     ("PostToolUse", {}, 0, 0), ("PostToolUse", {}, 5, 1)],
)  # fmt: skip
def test_a_hook_that_the_user_cut_short_did_not_fail(home, log, event, facts, pause, failures):
    log.reply()
    log.attach("hook_cancelled", hookEvent=event, **facts)
    home.catch_up()
    home.tick(pause)
    log.user("[Request interrupted by user]")
    assert (home.only("failed_hooks"), len(home.rows("hooks"))) == (failures, failures)


@pytest.mark.parametrize("is_new", [False, True])
def test_a_prompt_that_a_hook_stopped_is_one_blocked_run(home, log, is_new):
    log.user(STOPPED, isMeta=is_new)
    if is_new:
        log.notice("informational", content=STOPPED)
    assert runs(home, "event", "outcome", "reason") == [("UserPromptSubmit", "blocked", "Frozen")]
    assert (home.only("prompts"), home.only("last_turn")) == (1, "interrupted")


def test_a_hook_that_stopped_the_turn_or_woke_the_agent_is_listed(home, log):
    log.call("ls", command="ls")
    log.result("ls")
    log.attach("hook_stopped_continuation", hookEvent="PostToolUse", toolUseID="ls", message="Out of budget")
    log.notice("stop_hook_summary", hookInfos=[{"command": "./watch.sh"}], hookAdditionalContext=[])
    error = 'Stop hook blocking error from command "Stop": CI failed'
    log.user(f"<task-notification><summary>x</summary></task-notification><system-reminder>{error}</system-reminder>")
    assert runs(home, "hook", "event", "outcome", "headline") == [
        (None, "PostToolUse", "blocked", "Out of budget"),
        ("watch", "Stop", "blocked", "CI failed"),
    ]
    shown = log.shown("kind", "text")
    assert {("turn", "A hook stopped the turn: Out of budget"), ("message", "CI failed")} <= set(shown)


@pytest.mark.parametrize(
    ("how", "said", "headline"), [("failed", "no rules", "no rules"), ("timed out", "", "timed out")]
)
def test_a_guard_that_blocks_by_failing_did_not_exit_with_2(home, log, how, said, headline):
    log.call("ls", command="ls")
    error = f'PreToolUse:Bash hook error: [make lint]: {how}; blocking because onFailure is "block"\n{said}'
    log.result("ls", error, is_error=True)
    assert runs(home, "outcome", "exit_code", "headline") == [("blocked", None, headline)]
    record_run(home, log, home.settings.capture_dir / f"{log.id}-han.jsonl", hook_type="PreToolUse", exit_code=1)
    assert runs(home, "source", "outcome", "exit_code") == [("capture", "blocked", 1)]


def test_a_request_has_no_exit_code(home, log):
    log.attach("hook_success", hookEvent="PreToolUse", command="http://localhost:8/audit?key=1", exitCode=200)
    log.attach("hook_non_blocking_error", hookEvent="PreToolUse", exitCode=0, stderr="ECONNREFUSED")
    assert runs(home, "hook", "outcome", "exit_code") == [("localhost:8 audit", "passed", None), (None, "failed", None)]


def test_a_pass_rate_is_unknown_where_passes_cannot_be_seen(home, log):
    for errors in ([], ["Failed with non-blocking status code: no database"], []):
        log.reply()
        log.notice("stop_hook_summary", hookInfos=[{"command": "tally"}], hookErrors=errors)
    assert home.ask("hooks", "--health")[0]["pass_rate_is_lower_bound"]
    assert "%" not in home.run("hooks", "--health").stdout


def test_capture_gives_the_same_headline_as_the_transcript(home, log):
    printed = "==== test session starts ====\nFAILED test_app.py::test_rate\n1 failed"
    log.user(f"Stop hook feedback:\n[pytest]: {printed}", isMeta=True)
    home.tick(700)
    record_run(home, log, home.settings.capture_dir / f"{log.id}-han.jsonl", exit_code=2, error=printed)
    assert runs(home, "headline") == [("FAILED test_app.py::test_rate",)] * 2


def test_the_rules_of_the_rarer_events():
    outcomes = [CLAUDE.judge_hook(*each, "", "").outcome for each in [("WorktreeCreate", 1), ("WorktreeRemove", 2)]]
    assert outcomes == ["blocked", "failed"]
    assert CLAUDE.read_hook_answer("UserPromptExpansion", "More").context == "More"
    answer = '{"hookSpecificOutput": {"decision": {"behavior": "allow", "updatedInput": {}}}}'
    assert CLAUDE.read_hook_answer("PermissionRequest", answer).tool_call == "rewritten"
