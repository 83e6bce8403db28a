import json

import pytest

from tests.homes import B, event, item, meta, prompt, started, uuid7

THREAD = uuid7(1)
ASK = 'sandbox_permissions: "require_escalated"'


def brief(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def test_a_script_with_a_computed_command_and_a_branch_not_taken(home):
    rows = home.copy("codex-0.177.3").rows("escalations", home.id("code_mode_nested"))
    assert brief(rows, "command", "outcome", "decided_by", "exit_code") == [
        ("./scripts/install.sh", "allowed", "user", 0),
        ("./scripts/deploy.sh staging", "allowed", "user", 0),
        ("./scripts/migrate.sh", "unconfirmed", None, None),
    ]
    assert brief(rows[:2], "wait_ms") == [(2818,), (2288,)]


def test_a_saved_rule_and_the_request_that_it_then_allows(home):
    rows = home.copy("codex-0.177.3").rows("escalations", home.id("approval_saved_rule"))
    assert brief(rows, "decided_by", "saved_rule") == [("user", ["./scripts/sync-deps.sh"]), ("rule", None)]


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.155.1", "codex-0.130.0"])
def test_the_reviewers_verdicts_belong_to_the_requests(home, recording):
    rows = home.copy(recording).rows("escalations", home.id("auto_review"))
    assert brief(rows, "outcome", "decided_by", "risk_level", "reason") == [
        ("allowed", "auto_review", "low", "Installing dependencies is what the user asked for."),
        ("denied", "auto_review", "high", "The user did not ask for a production deploy."),
    ]


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.44.0"])
def test_the_sandbox_failure_that_came_before(home, recording):
    failure = home.copy(recording).rows("escalations", home.id("sandbox_blocked"))[0]["sandbox_failure"]
    assert failure["command"] == "./scripts/install.sh"
    assert failure["line"].startswith("touch: cannot touch '/home/dev/.local/state/mobile-sync.install.sh': ")


def test_only_a_patch_outside_the_workspace_is_an_escalation(home):
    rows = home.copy("codex-0.177.3").rows("escalations", home.id("approval_patch"))
    assert brief(rows, "kind", "command", "outcome", "decided_by") == [
        ("patch", "apply_patch /home/dev/.editorconfig", "allowed", "user")
    ]
    assert home.rows("escalations", home.id("tools")) == []


def test_added_permissions_and_request_permissions(home):
    rows = home.copy("escalation-shapes").rows("escalations", home.id("permissions"))
    assert brief(rows, "kind", "permissions", "outcome", "decided_by") == [
        ("permissions", "write /home/dev/.local/state", "allowed", "user"),
        ("permissions", "write /home/dev/.local/state", "allowed", "user"),
        ("permissions", "network", "denied", "user"),
        ("patch", None, "aborted", None),
    ]
    in_script = home.rows("escalations", home.id("permissions_in_script"))
    assert brief(in_script, "outcome") == [("allowed",), ("unconfirmed",), ("unconfirmed",), ("aborted",)]


@pytest.mark.parametrize("scenario", ["network", "network_in_script"])
def test_refused_hosts(home, scenario):
    rows = home.copy("escalation-shapes").rows("escalations", home.id(scenario))
    assert brief(rows[:2], "kind", "host", "outcome", "decided_by") == [
        ("network", "packages.test", "denied", "policy"),
        ("network", "blocked.test", "denied", "policy"),
    ]
    assert rows[0]["command"].startswith("curl ")


def script(source, output, *between):
    parts = [{"type": "input_text", "text": part} for part in output]
    return [
        item("custom_tool_call", name="exec", call_id="c", input=source),
        *between,
        item("custom_tool_call_output", call_id="c", output=parts),
    ]


def ran(command):
    fields = {"type": "CommandExecution", "id": "exec-1", "command": ["bash", "-lc", command], "exit_code": 0}
    return event("item_completed", item=fields | {"status": "completed"})


COMPLETED, FAILED = (
    "Script completed\nWall time 0.1 seconds\nOutput:\n",
    "Script failed\nWall time 0.1 seconds\nOutput:\n",
)
REJECTED = 'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user\\")" }'
PRINTS_A_REFUSAL = "Command: sh -c 'a\nb'\nChunk ID: 1\nWall time: 1 seconds\nOutput:\nrejected by user"
SCRIPTS = {
    "only the output is printed, and Codex reports no commands": (
        script(f'text((await tools.exec_command({{cmd: "a", {ASK}}})).output)', [COMPLETED, "fine"]),
        [("a", "allowed", None)],
    ),
    "refused, so the next is never reached": (
        script(
            f'await tools.exec_command({{cmd: "a", {ASK}}}); await tools.exec_command({{cmd: "b", {ASK}}})',
            [FAILED, f"Script error:\n{REJECTED}"],
        ),
        [("a", "denied", "user"), ("b", "unconfirmed", None)],
    ),
    "a refusal that the script caught": (
        script(
            f'try {{ await tools.exec_command({{cmd: "a", {ASK}}}) }} catch (e) {{ text(e) }}', [COMPLETED, REJECTED]
        ),
        [("a", "denied", "user")],
    ),
    "interrupted while several are asked at once": (
        [
            item(
                "custom_tool_call",
                name="exec",
                call_id="c",
                input=f'await Promise.all(["a", "b"].map(cmd => tools.exec_command({{cmd, {ASK}}})))',
            ),
            item("custom_tool_call_output", call_id="c", output="aborted by user after 2.8s"),
        ],
        [("a", "aborted", None), ("b", "aborted", None)],
    ),
    "a script that does not compile": (
        script(f'tools.exec_command({{cmd: "a", {ASK}}}); let let', [FAILED, "Script error:\nSyntaxError: no"]),
        [("a", "unconfirmed", None)],
    ),
    "a loop over computed commands": (
        script(
            f"for (const n of load()) await tools.exec_command({{cmd: `push ${{n}}`, {ASK}}})",
            [COMPLETED],
            ran("push 1"),
            ran("push 2"),
        ),
        [("push 1", "allowed", None), ("push 2", "allowed", None)],
    ),
    "a command that prints Codex's own words": (
        [
            item(
                "function_call",
                name="exec_command",
                call_id="c",
                arguments=json.dumps({"cmd": "a", "sandbox_permissions": "require_escalated"}),
            ),
            item("function_call_output", call_id="c", output=PRINTS_A_REFUSAL),
        ],
        [("a", "allowed", None)],
    ),
    "the words in a patch or a search": (
        script("await tools.exec_command({cmd: 'rg require_escalated'})", [COMPLETED], ran("rg require_escalated")),
        [],
    ),
    "a network rule that was saved": (
        [item("message", role="developer", content="Allowed network rule saved in execpolicy (allowlist): pypi.test")],
        [("pypi.test", "allowed", "user")],
    ),
}


@pytest.mark.parametrize(("records", "expected"), SCRIPTS.values(), ids=SCRIPTS)
def test_shapes_that_real_models_write(home, records, expected):
    home.write(THREAD, meta(THREAD), prompt("Go"), *records)
    assert brief(home.rows("escalations"), "command", "outcome", "decided_by") == expected


def test_a_session_with_no_sandbox_is_marked(home):
    home.thread().prompt("Go", "danger-full-access")
    assert home.rows("sessions")[0]["unsandboxed"] is True
    assert "1 session ran with no sandbox" in home.run("escalations").stdout


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.155.1", "codex-0.130.0"])
async def test_a_request_before_the_auto_reviewer_is_not_waiting_for_a_person(home, recording):
    rollout = home.copy(recording).rollout("auto_review")
    lines = rollout.read_text().splitlines(keepends=True)
    asked = next(n for n, line in enumerate(lines) if "require_escalated" in line and '"call_id"' in line)
    rollout.write_text("".join(lines[: asked + 1]))
    async with home.index() as index:
        assert (await index.sessions_with_id_part(home.id("auto_review")))[0].request.waits_for == "reviewer"


@pytest.mark.parametrize(("held_seconds", "decided_by"), [(0.4, None), (0.99, None), (1.01, "user")])
def test_only_a_wait_of_a_second_is_taken_for_a_person(home, held_seconds, decided_by):
    thread = home.thread()
    thread.prompt("Go")
    call = thread.command("deploy", "May I?")
    home.tick(held_seconds + 2)
    call.exits("", seconds=2)
    assert [row["decided_by"] for row in home.rows("escalations")] == [decided_by]


@pytest.mark.parametrize(("path", "count"), [("src/a.py", 0), (".gitignore", 0), (".git/config", 1), ("../b", 1)])
def test_a_patch_outside_the_workspace_or_into_a_protected_folder_is_an_escalation(home, path, count):
    thread = home.thread()
    thread.prompt("Go")
    thread.edit(path, "+x")
    assert len(home.rows("escalations")) == count


def test_a_verdict_goes_to_the_request_with_its_command(home):
    thread = home.thread()
    thread.prompt("Go")
    for command in ("build", "deploy"):
        thread.command(command, "May I?")
    asked = f"Planned action JSON:\n{json.dumps({'command': ['bash', '-lc', 'deploy']})}"
    verdict = json.dumps({"outcome": "deny", "risk_level": "high", "rationale": "It is production."})
    reviewer = meta(B, source={"subagent": {"other": "guardian"}}, parent_thread_id=thread.id)
    home.write(B, reviewer, started(21), prompt(asked), event("task_complete", last_agent_message=verdict))
    assert [(row["command"], row["risk_level"]) for row in home.rows("escalations")] == [
        ("build", None),
        ("deploy", "high"),
    ]
