"""How calls ended, who decided on them, and how long that took."""

import json

import pytest

from tests.harnesses.codex.records import (
    ADVICE,
    ESCALATED,
    allowing,
    call,
    command,
    completed,
    context,
    exited,
    failed_with,
    message,
    output,
    pick,
    rejected,
    reported,
    script,
    shown,
)  # fmt: skip
from tests.homes import A, event, item, meta, prompt, started

LONG = "echo " + "rejected by user " * 2000
RISK = "This action was rejected due to unacceptable risk.\nReason: "
FORBIDS = "` rejected: policy forbids commands starting with `rm`"


def begin(home, *records):
    home.write(A, meta(A), started(11), prompt("Go"), *records)


def ledger(home, *fields):
    return pick(home.rows("escalations"), *fields)


REFUSALS = {
    "a long command": (rejected(f"{RISK}It is shared.\n{ADVICE}", LONG), "auto_review", "It is shared."),
    "a reason of several lines": (
        rejected(f'{RISK}{{\n "a": "C:\\new"\n}}\n{ADVICE}'),
        "auto_review",
        '{\n "a": "C:\\new"\n}',
    ),
    "a shell tool's bare refusal": (f"{RISK}One.\nTwo.\n{ADVICE}", "auto_review", "One.\nTwo."),
    "a rule that quotes a long command": (rejected(f"`{LONG}` rejected: no", LONG), "rule", "no"),
    "its middle was cut out": (
        "exec_command failed for `echo …90 tokens truncated…" + rejected(f"`{LONG}` rejected: no")[-90:],
        "rule",
        "no",
    ),
    "a command that quotes a refusal": (rejected("frozen", rejected("rejected by user")), None, "frozen"),
}


@pytest.mark.parametrize("in_script", [False, True])
@pytest.mark.parametrize(("notice", "decided_by", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_read_whole(home, notice, decided_by, reason, in_script):
    source = f"await tools.exec_command({json.dumps({'cmd': 'go', **ESCALATED})})"
    begin(
        home, *(script(source, error=notice) if in_script else [command("c", "go", **ESCALATED), output("c", notice)])
    )
    assert ledger(home, "outcome", "decided_by", "reason") == [("denied", decided_by, reason)]


DUMP = 'ExecToolCallOutput { exit_code: 1, aggregated_output: StreamOutput { text: "a\\ncp: Permission denied\\n", x'
DENIED = failed_with(f"Codex(Sandbox(Denied {{ output: {DUMP}", "cp a b")
COPIES = 'await tools.exec_command({cmd: "cp a b"})'
DENIALS = {
    "direct": [command("c", "cp a b"), output("c", DENIED)],
    "older": [
        command("c", "cp a b"),
        output("c", f'exec_command failed: SandboxDenied {{ message: "", output: {DUMP}'),
    ],
    "thrown in a script": script(COPIES, error=DENIED),
    "reported in a script": script(COPIES, reported("cp a b", 1, aggregated_output="cp: Permission denied\n")),
}


@pytest.mark.parametrize("records", DENIALS.values(), ids=DENIALS)
def test_codexs_own_denial_is_the_failure_before_a_request(home, records):
    begin(home, *records, command("d", "cp a b", **ESCALATED), exited("d"))
    assert ledger(home, "sandbox_failure") == [({"command": "cp a b", "line": "cp: Permission denied"},)]
    assert shown(home, "command", "outcome", "exit_code")[0] == ("failed", 1)


def ended(call_id, line):
    return event("exec_command_end", call_id=call_id, command=["bash", "-lc", line], exit_code=0)


@pytest.mark.parametrize(
    ("end_records", "quick_wait"), [([ended("b", "git add a")], pytest.approx(50, abs=5)), ([], None)]
)
def test_a_call_is_not_given_the_wait_of_the_one_beside_it(home, end_records, quick_wait):
    asked = [command("a", "flash", **ESCALATED), command("b", "git add a", **ESCALATED)]
    begin(home, allowing(["git", "add"]), *asked)
    home.tick(0.05)
    home.write(A, *end_records)
    home.tick(95)
    home.write(A, exited("a"), exited("b"))
    assert ledger(home, "decided_by", "wait_ms") == [(None, pytest.approx(94_950, abs=10)), ("rule", quick_wait)]


@pytest.mark.parametrize(
    "first_output", [[], [output("a", "Wall time: 0 seconds\nProcess running with session ID 4\nOutput:\n")]]
)
def test_a_rule_is_not_credited_with_a_slow_answer(home, first_output):
    begin(home, allowing(["make"]), command("a", "make", **ESCALATED))
    home.tick(180)
    home.write(A, *first_output, ended("a", "make"))
    assert ledger(home, "decided_by", "wait_ms") == [(None, pytest.approx(180_000, abs=10))]


RULES = allowing(["./install.sh"], ["git", "add"], ["/bin/zsh", "-lc", "make > log"])
LISTED = '<permissions instructions>\nThe following prefix rules have already been approved: - ["a"]\n- ["make"]\n'
INSTALLS = 'await tools.exec_command({cmd: "./install.sh"})'
REMOVES = 'await tools.exec_command({cmd: "rm a"})'
LET_OUT = [("./install.sh", "allowed", "rule", False, 0)]
FORBIDDEN = [("rm a", "denied", "rule", False, None)]
UNASKED = {
    "direct": ([RULES, command("c", "./install.sh"), exited("c")], LET_OUT),
    "direct and reported": ([RULES, command("c", "./install.sh"), ended("c", "./install.sh"), exited("c")], LET_OUT),
    "reported late": (
        [RULES, command("c", "./install.sh"), output("c", "aborted by user"), ended("c", "./install.sh")],
        LET_OUT,
    ),
    "in a script": ([RULES, *script(INSTALLS, reported("./install.sh"))], LET_OUT),
    "in a script, unreported": ([RULES, *script(INSTALLS)], [("./install.sh", "allowed", "rule", False, None)]),
    "a line that was saved whole": (
        [RULES, command("c", "make > log"), exited("c")],
        [("make > log", "allowed", "rule", False, 0)],
    ),
    "a rule in the instructions": (
        [message("developer", LISTED), command("c", "make"), exited("c", 2)],
        [("make", "allowed", "rule", False, 2)],
    ),
    "it asked": (
        [RULES, command("c", "./install.sh", **ESCALATED), exited("c")],
        [("./install.sh", "allowed", "rule", True, 0)],
    ),
    "half of a chain": ([RULES, command("c", "git add a && git push"), exited("c")], []),
    "no sandbox": ([RULES, context("danger-full-access"), command("c", "./install.sh"), exited("c")], []),
    "the user ran it": ([RULES, reported("./install.sh", source="user_shell")], []),
    "a hook blocked it": (
        [RULES, command("c", "./install.sh"), output("c", "Command blocked by PreToolUse hook: no")],
        [],
    ),
    "forbidden": ([command("c", "rm a"), output("c", rejected(f"`rm a{FORBIDS}"))], FORBIDDEN),
    "forbidden in a script": (script(REMOVES, error=rejected(f"`rm a{FORBIDS}")), FORBIDDEN),
    "forbidden and caught": (script(REMOVES, printed=[json.dumps({"reason": rejected(f"`rm a{FORBIDS}")})]), FORBIDDEN),
}


@pytest.mark.parametrize(("records", "expected"), UNASKED.values(), ids=UNASKED)
def test_a_rule_decides_on_a_command_that_did_not_ask(home, records, expected):
    begin(home, context(), *records)
    assert ledger(home, "command", "outcome", "decided_by", "requested", "exit_code") == expected


def test_a_command_that_a_rule_lets_out_is_never_a_prompt(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.write("world_state", **RULES[1])
    thread.command("./install.sh")
    assert (pick(home.ask("status"), "state", "certain"), home.rows("escalations")) == ([("working", True)], [])


USER_REJECTED = "user rejected MCP tool call"
TEXT = [{"type": "text", "text": USER_REJECTED}]
#: The ending as an item has it and as the older event has it, then the outcome and who refused.
MCP = {
    "worked": ({"result": {"content": TEXT}}, {"Ok": {"content": TEXT}}, "completed", []),
    "failed": ({"result": {"isError": True}}, {"Ok": {"isError": True}}, "failed", []),
    "broke": ({"error": {"message": f"tool call error: {USER_REJECTED}"}}, {"Err": "tool call error: x"}, "failed", []),
    "refused": ({"error": {"message": USER_REJECTED}}, {"Err": USER_REJECTED}, "declined", ["user"]),
    "reviewed": ({"error": {"message": f"{RISK}No."}}, {"Err": f"{RISK}No."}, "declined", ["auto_review"]),
    "cancelled": (
        {"error": {"message": "user cancelled MCP tool call"}},
        {"Err": "user cancelled MCP tool call"},
        "aborted",
        [],
    ),
}


@pytest.mark.parametrize("in_script", [False, True])
@pytest.mark.parametrize("as_item", [False, True])
@pytest.mark.parametrize("case", MCP.values(), ids=MCP)
def test_an_mcp_call_ends_as_its_report_says(home, case, as_item, in_script):
    ending, result, outcome, deciders = case
    called = {"server": "my-db", "tool": "drop", "arguments": {"n": 1}}
    report = event("mcp_tool_call_end", call_id="exec-1", invocation=called, result=result)
    if as_item:
        report = completed("McpToolCall", **called, **ending)
    direct = [call("exec-1", "drop", n=1), report, output("exec-1", "Wall time: 1 seconds\nOutput:\n[]")]
    begin(home, *(script("await tools.mcp__my_db__drop({n: 1})", report) if in_script else direct))
    assert shown(home, "tool", "outcome", "source") == [(outcome, '{"n":1}')]
    assert ledger(home, "kind", "command", "outcome", "decided_by") == [
        ("tool", 'mcp__my-db__drop {"n":1}', "denied", decider) for decider in deciders
    ]


def test_an_mcp_refusal_with_no_report(home):
    printed = "Wall time: 1 seconds\nOutput:\n" + json.dumps(TEXT, separators=(",", ":"))
    begin(home, call("c", "mcp__db__drop", n=1), output("c", printed))
    assert ledger(home, "command", "outcome", "decided_by") == [('mcp__db__drop {"n":1}', "denied", "user")]


FULL = "collab spawn failed: agent thread limit reached"
SPAWNS = 'for (const message of ["a", "b"]) text(await tools.spawn_agent({message}))'


@pytest.mark.parametrize(
    "records",
    [
        [call("a", "spawn_agent"), output("a", '{"agent_id":"x"}'), call("b", "spawn_agent"), output("b", FULL)],
        [call("a", "spawn_agent"), output("a", '{"task_name":"x"}'), call("b", "spawn_agent"), output("b", "Too deep")],
        script(SPAWNS, printed=['{"agent_id":"x"}'], error=FULL),
        script(SPAWNS, printed=['{"agent_id":"x"}', FULL]),
    ],
)
def test_a_sub_agent_that_did_not_start_has_failed(home, records):
    begin(home, *records)
    assert shown(home, "subagent", "outcome") == [("completed",), ("failed",)]


@pytest.mark.parametrize(
    ("path", "outside"),
    [
        ("src\\a.py", None),
        ("c:/WORK/shop/a.py", None),
        ("D:\\cache\\a", None),
        ("C:\\Users\\dev\\AppData\\Local\\Temp\\a", None),
        ("..\\shop2\\a.py", "C:\\work\\shop2\\a.py"),
        (".git/config", "C:\\work\\shop\\.git\\config"),
        ("E:\\a", "E:\\a"),
    ],
)
def test_a_patch_from_windows(home, path, outside):
    sandbox = {"type": "workspace-write", "writable_roots": ["\\\\?\\D:\\cache"]}
    patch = item("custom_tool_call", name="apply_patch", call_id="c", input=f"*** Add File: {path}\n+x")
    begin(home, context(cwd="C:\\work\\shop", sandbox_policy=sandbox), patch)
    assert ledger(home, "command") == ([(f"apply_patch {outside}",)] if outside else [])
