"""Every outcome here is one that Codex 0.177.3 reported for that answer."""

import json
import pickle
import time

import pytest

from dashboard.harnesses import registry
from dashboard.model.config import HookJudgement
from dashboard.sources.han import CaptureFormat
from tests.capture.test_wrapper import payload, run, wrapped
from tests.rerun.projects import Project

EVENTS = (
    "PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop",
    "SessionStart", "SubagentStart", "PreCompact", "PostCompact", "Interrupt", "SessionEnd",
)  # fmt: skip
MARKS = {"passed": ".", "failed": "F", "blocked": "B"}
BLOCK = {"decision": "block", "reason": "no"}
DENY = {"permissionDecision": "deny", "permissionDecisionReason": "no"}
REWRITE = {"permissionDecision": "allow", "updatedInput": {"command": "true"}}
judge = registry.HARNESSES["codex"].judge_hook


def specific(**members):
    return {"hookSpecificOutput": {"hookEventName": "EVENT", **members}}


def marks(events, exit_code, answer, stderr=""):
    stdout = answer if isinstance(answer, str) else json.dumps(answer)
    return "".join(MARKS[judge(event, exit_code, stdout.replace("EVENT", event), stderr).outcome] for event in events)


@pytest.mark.parametrize(
    ("exit_code", "answer", "stderr", "expected"),
    [
        (2, "", "no", "BBBBBBFFFFFF"),
        (2, BLOCK, " ", "FFFFFFFFFFFF"),
        (1, BLOCK, "", "FFFFFFFFFFFF"),
        (0, "", "", "............"),
        (0, {"systemMessage": "x"}, "", "............"),
        (0, 'ok {"continue": false}', "", "....FF....F."),
        (0, "[INFO] ok", "", "FFFFFFFFFFF."),
        (0, "{}\ndone", "", "FFFFFFFFFFF."),
        (0, '{"systemMessage": "a\nb"}', "", "FFFFFFFFFFF."),
        (0, {"continue": True}, "", "..........F."),
        (0, {"continue": False}, "", "FFBBBBB.BBF."),
        (0, {"suppressOutput": True}, "", "FFF.......F."),
        (0, BLOCK, "", "BFBBBBFFFFF."),
        (0, {"decision": "block"}, "", "FFFFFFFFFFF."),
        (0, BLOCK | {"x": 1}, "", "FFFFFFFFFFF."),
        (0, {"decision": "approve"}, "", "FFFFFFFFFFF."),
        (0, {"reason": "x"}, "", "FFF...FFFFF."),
        (0, specific(**DENY), "", "BFFFFFFFFFF."),
        (0, {"hookSpecificOutput": DENY}, "", "FFFFFFFFFFF."),
        (0, specific(permissionDecision="deny"), "", "FFFFFFFFFFF."),
        (0, specific(permissionDecision="ask"), "", "FFFFFFFFFFF."),
        (0, specific(permissionDecision="allow"), "", "FFFFFFFFFFF."),
        (0, specific(**REWRITE), "", ".FFFFFFFFFF."),
        (0, specific(decision={"behavior": "deny"}), "", "FBFFFFFFFFF."),
        (0, specific(decision={"behavior": "deny", "interrupt": True}), "", "FFFFFFFFFFF."),
        (0, specific(decision={"behavior": "allow"}), "", "F.FFFFFFFFF."),
        (0, specific(additionalContext="x"), "", ".F..FF..FFF."),
    ],
)
def test_each_event(exit_code, answer, stderr, expected):
    assert marks(EVENTS, exit_code, answer, stderr) == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("\ufeff" + json.dumps(BLOCK), "...F.."),
        ({"decision": None, "reason": None}, "....F."),
        ({"continue": None}, "FFFFF."),
        ({"continue": "false"}, "FFFFF."),
        ({"continue": False, "decision": "block"}, "FBBBF."),
        ({"stopReason": "x"}, "F....."),
        (BLOCK | {"reason": " "}, "FFFFF."),
        (BLOCK | {"suppressOutput": True}, "FFBBF."),
        (BLOCK | specific(additionalContext="x"), "BBBFF."),
        (BLOCK | specific(**REWRITE), ".FFFF."),
        (specific(**DENY, hookEventName="Stop"), "BFFFF."),
        (specific(**DENY, hookEventName="SessionEnd"), "FFFFF."),
        (specific(**DENY, updatedInput={}), "FFFFF."),
        (specific(updatedMCPToolOutput=1), "FFFFF."),
    ],
)
def test_answers_that_mix_keys(answer, expected):
    events = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SessionStart", "PreModelRequest")
    assert marks(events, 0, answer) == expected


def record(home, harness="codex", **data):
    """A result as the first release of the wrapper wrote it."""
    folder = home.settings.capture_dir
    folder.mkdir(parents=True, exist_ok=True)
    result = {"hook": "gate", "hook_type": "Stop", "exit_code": 0, "success": True, **data}
    with (folder / f"{harness}-han.jsonl").open("a") as file:
        print(json.dumps({"type": "hook_result", "sessionId": harness, "harness": harness, "data": result}), file=file)


def test_an_old_record_of_a_guard_that_stopped_nothing_is_corrected_by_a_restored_reader(home):
    record(home)
    assert [row["outcome"] for row in home.rows("hooks")] == ["passed"]
    record(home, output=json.dumps(BLOCK | {"x": 1}), success=False, blocked=True, reason="no")
    latest = home.rows("hooks")[-1]
    assert (latest["outcome"], "unknown field `x`" in latest["reason"]) == ("failed", True)


def test_a_record_is_judged_by_its_own_harness(home, monkeypatch):
    judges = {"codex": judge, "other": lambda *_: HookJudgement("blocked", "by its rules")}
    monkeypatch.setitem(registry.FORMATS, "capture", CaptureFormat(judges))
    for harness in ("codex", "other", "unregistered"):
        record(home, harness, output="all good")
    outcomes = {row["session_id"]: row["outcome"] for row in home.rows("hooks")}
    assert outcomes == {"codex": "failed", "other": "blocked", "unregistered": "passed"}


def test_the_judges_reach_a_worker():
    judges = pickle.loads(pickle.dumps(registry.FORMATS["capture"]))._judges
    assert judges["codex"]("Stop", 2, "", "no") == ("blocked", "no")


def test_a_background_hook_blocks_nothing(home):
    record(home, output=json.dumps(BLOCK), **{"async": True})
    assert [row["outcome"] for row in home.rows("hooks")] == ["passed"]


LONG = "é\\" * 30_000


@pytest.mark.parametrize(
    ("event", "stdout", "outcome"),
    [
        ("Stop", json.dumps({"reason": LONG, "decision": "block", "systemMessage": LONG}), "blocked"),
        ("Stop", json.dumps({"reason": LONG, "x": 1, "systemMessage": LONG}), "failed"),
        ("Stop", '{"reason": "' + "x" * 50_000 + "\n" + "x" * 50_000 + '"}', "failed"),
        ("Stop", '{"reason": "' + "x" * 50_000 + '"' + "x" * 50_000 + '"}', "failed"),
        ("Stop", LONG, "failed"),
        ("SessionStart", LONG, "passed"),
        ("SessionStart", json.dumps(specific(additionalContext=LONG, hookEventName="SessionStart")), "passed"),
    ],
    ids=range(7),
)
def test_an_output_that_was_cut_short_is_judged_whole(home, event, stdout, outcome):
    (home.path / "answer").write_text(stdout)
    run(wrapped(home, "cat answer", event), payload(event))
    assert [(row["outcome"], "bytes left out" in row["output"]) for row in home.rows("hooks")] == [(outcome, True)]


@pytest.mark.parametrize(
    ("event", "end", "outcome"),
    [("Stop", 'x"}', "blocked"), ("SessionStart", 'x"}', "failed"), ("Stop", '"x": "y"}', "blocked")],
)
def test_an_old_record_that_was_cut_short(home, event, end, outcome):
    output = '{"decision": "block", "reason": "x\n... [9 bytes left out] ...\n' + end
    record(home, hook_type=event, output=output, success=False, blocked=True)
    assert [row["outcome"] for row in home.rows("hooks")] == [outcome]


def test_a_codex_guard_that_blocks_by_failing_is_trusted_and_has_one_blocked_run(home):
    project, thread = Project(home), home.thread()
    plain = project.configure("exit 1").read_text()
    file = project.configure("exit 1", onFailure="block")
    assert [row["trust"] for row in home.ask("capture", "status")] == ["trusted"]
    home.clock.now = time.time()
    thread.prompt("Go")
    project.fire("exit 1", session_id=thread.id)
    home.clock.now = time.time()
    notice = "PreToolUse hook failed. This hook is configured to block continuation on failure"
    thread.command("ls").answer(f"Command blocked by PreToolUse hook: {notice}. Command: ls")
    assert [(row["source"], row["outcome"], row["exit_code"]) for row in home.rows("hooks")] == [
        ("capture", "blocked", 1)
    ]
    file.write_text(plain)
    assert [row["trust"] for row in home.ask("capture", "status")] == ["changed"]


def test_a_rerun_of_a_guard_that_blocks_by_failing_says_that_it_would_block(home):
    run_id = Project(home).broken("exit 1", onFailure="block")
    assert "would count that as blocked" in home.run("rerun", run_id, "--yes").output
