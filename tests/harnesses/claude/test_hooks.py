"""Claude Code's hooks: the runs in its transcripts, its rules for an outcome, and the files that define them."""

import json
from pathlib import Path

import pytest

from dashboard import units
from dashboard.harnesses import registry
from dashboard.model.scope import Scope
from dashboard.reports.hooks import hook_health
from tests.harnesses.claude.writing import Transcript
from tests.homes import FIXTURES

CLAUDE = registry.HARNESSES["claude-code"]
WRAPPED = "test -x /p && test -s /capture/wrapper.py && exec /p -IS /capture/wrapper.py 1 \"$0\" 'make lint'; eval x"


def runs(home, session_id=None):
    return [(row["source"], row["hook"], row["outcome"]) for row in home.rows("hooks", session_id)]


def block_stop(log, command="make lint"):
    log.reply()
    error = f"[{command}]: 2 problems"
    log.user(f"Stop hook feedback:\n{error}", isMeta=True)
    log.notice("stop_hook_summary", hookInfos=[{"command": command}], hookErrors=[error], hookAdditionalContext=[])


def record_run(home, log, path, **result):
    """A run as capture and Han write it, which ends now."""
    data = {"hook": "lint", "hook_type": "Stop", "command": "make lint", "duration_ms": 10, **result}
    record = {"type": "hook_result", "sessionId": log.id, "harness": "claude-code", "data": data}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps(record | {"timestamp": units.iso(home.clock.now)}) + "\n")


def test_a_run_that_appears_three_times_is_listed_once(home):
    rows = home.copy("claude-2.1.358").rows("hooks", home.id("hooks_blocking_json"))
    assert [(row["event"], row["outcome"], row["exit_code"], row["output"], row["command"]) for row in rows] == [
        ("PreToolUse", "blocked", None, "Frozen.", None),
        ("Stop", "blocked", None, "Stop verdict is no", "/home/dev/hooks/hook.sh Stop block_json"),
        ("Stop", "passed", None, "", "/home/dev/hooks/hook.sh Stop block_json"),
    ]
    assert rows[0]["subject"] == "ls"


def test_a_blocked_prompt_and_a_failure_in_the_background_are_listed(home):
    rows = home.copy("claude-2.1.358").rows("hooks", home.id("hook_answers"))
    said = {(row["event"], row["outcome"], row["headline"], row["subject"]) for row in rows}
    assert ("UserPromptSubmit", "blocked", "no-secrets", "a secret prompt") in said
    assert ("PostToolUse", "failed", "bg", None) in said
    assert ("Stop", "blocked", "halt", None) in said


def test_passes_alone_reach_the_transcript_and_failures_are_warned_of(home):
    home.copy("claude-2.1.358")
    assert [row["kind"] for row in home.ask("show", home.id("hooks_passing"))["items"]].count("hook") == 4
    warned = [row["outcome"] for row in home.rows("hooks", home.id("hooks_failing")) if row["warnings"]]
    assert sorted(warned) == ["failed", "killed"]


def test_a_stop_loop_is_one_turn_and_one_warning(home):
    log = Transcript(home)
    log.user("Go")
    for _ in range(3):
        block_stop(log)
    assert "make lint blocked 3× in a row (same output)" in home.run("hooks").stdout
    assert (home.only("turns"), home.only("last_turn"), home.only("failed_hooks")) == (1, "unfinished", 3)


async def test_where_passes_are_not_logged_a_failure_does_not_last(home):
    log = Transcript(home)
    log.user("Go")
    log.attach("hook_non_blocking_error", hookEvent="PostToolUse", command="make lint", stderr="bad", exitCode=1)

    async def failing():
        async with home.backend() as backend:
            found = (await backend.hook_records(Scope())).at((await backend.look()).live)
        assert [row.pass_text for row in hook_health.by_hook(found, lambda run: run.identity).values()] == ["?"]
        return len(hook_health.failing(found, {log.id}, {}))

    assert await failing() == 1
    home.tick(5)
    log.user("Next")
    assert await failing() == 0


def test_a_captured_run_replaces_the_transcripts_but_not_a_later_one(home):
    log = Transcript(home)
    log.user("Go")
    block_stop(log, WRAPPED)
    record_run(home, log, home.settings.capture_dir / f"{log.id}-han.jsonl", exit_code=2, blocked=True)
    home.tick(10)
    block_stop(log, WRAPPED)
    assert runs(home) == [("capture", "lint", "blocked"), ("transcript", "make lint", "blocked")]
    assert len(home.rows("sessions")) == 1


def test_a_run_that_is_logged_under_its_status_message_is_listed_once(home):
    log = Transcript(home)
    log.user("Go")
    log.reply()
    record_run(home, log, home.settings.capture_dir / f"{log.id}-han.jsonl", exit_code=0)
    infos = [{"command": "Linting", "durationMs": 9}, {"command": "a plugin's", "durationMs": 5}]
    log.notice("stop_hook_summary", hookInfos=infos, hookErrors=[])
    assert sorted(source for source, _, _ in runs(home)) == ["capture", "transcript"]


def test_hans_own_records_replace_the_run_of_han(home):
    log = Transcript(home)
    log.user("Go")
    block_stop(log, "han hook run ruff lint")
    record_run(home, log, log.path.with_name(f"{log.id}-han.jsonl"), plugin="ruff", success=False, exit_code=1)
    block_stop(log, "make test")
    assert runs(home) == [("han", "lint", "failed"), ("transcript", "make test", "blocked")]
    assert (home.only("harness"), home.only("prompts")) == ("claude-code", 1)


def test_the_judge_agrees_with_what_claude_code_made_of_each_answer(home):
    outcomes = {"hook_success": "passed", "hook_non_blocking_error": "failed", "hook_blocking_error": "blocked"}
    (path,) = FIXTURES.glob("claude-2.1.358/.claude/projects/*verdicts/*.jsonl")
    judged = 0
    for run in (json.loads(line).get("attachment", {}) for line in path.open()):
        command = run.get("command") or run.get("blockingError", {}).get("command", "")
        if run.get("hookEvent") == "PostToolUse" and command:
            # Each of these commands is `exit N`, or `echo 'TEXT'; exit N`.
            stdout, exit_code = command.partition("'")[2].rpartition("'")[0], int(command[-1])
            assert CLAUDE.judge_hook("PostToolUse", exit_code, stdout, "").outcome == outcomes[run["type"]], command
            judged += 1
    assert judged == 10


def specific(event, **fields):
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})


@pytest.mark.parametrize(
    ("event", "exit_code", "stdout", "expected"),
    [
        ("Stop", 2, "", ("blocked", "why")),
        ("Stop", 1, "plain", ("failed", "")),
        ("SessionStart", 2, "", ("failed", "")),
        ("Stop", 0, '{"continue": false, "stopReason": "halt"}', ("blocked", "halt")),
        (
            "PreToolUse",
            0,
            specific("PreToolUse", permissionDecision="deny", permissionDecisionReason="no"),
            ("blocked", "no"),
        ),
        ("PreToolUse", 0, specific("PreToolUse", permissionDecision="ask"), ("passed", "")),
        ("PreToolUse", 2, specific("PreToolUse", permissionDecision="allow"), ("blocked", "why")),
        (
            "PermissionRequest",
            0,
            specific("PermissionRequest", decision={"behavior": "deny", "message": "no"}),
            ("blocked", "no"),
        ),
    ],
)
def test_the_judge(event, exit_code, stdout, expected):
    assert CLAUDE.judge_hook(event, exit_code, stdout, "why\n") == expected


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1))
    return path


def hooked(event="Stop", **handler):
    return {"hooks": {event: [{"hooks": [{"type": "command", **handler}]}]}}


def test_hooks_are_found_in_settings_and_in_enabled_plugins(home):
    user, project = home.path / ".claude", home.path / "shop"
    write(user / "settings.json", hooked(command="a", timeout=1.5) | {"enabledPlugins": {"on@m": True, "off@m": False}})
    write(project / ".claude/settings.json", hooked("UserPromptSubmit", command="b"))
    write(project / ".claude/settings.local.json", hooked(command="c", args=["x"]) | {"disableAllHooks": True})
    for name in ("on", "off"):
        write(user / f"plugins/cache/{name}/hooks/hooks.json", hooked(command=name))
    write(user / "plugins/cache/on/.claude-plugin/plugin.json", {"hooks": hooked(command="inline")["hooks"]})
    installed = {f"{name}@m": [{"installPath": f"{user}/plugins/cache/{name}"}] for name in ("on", "off")}
    write(user / "plugins/installed_plugins.json", {"plugins": installed})
    found = CLAUDE.hook_config(home.settings).load(project)
    assert found.errors == []
    assert [(hook.description, hook.timeout_seconds, hook.trust, hook.cannot_wrap) for hook in found.hooks] == [
        ("a", 2, "disabled", None),
        ("b", 30, "disabled", None),
        ("c", 600, "disabled", "not run by a POSIX shell"),
        ("inline", 600, "disabled", None),
        ("on", 600, "disabled", None),
    ]


def test_a_span_covers_only_the_command(home):
    source = (
        '{"env": {"command": "é"},\r\n "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "a \\"b\\""}]}]}}'
    )
    (hook,) = CLAUDE.hook_config(home.settings).parse(Path("settings.json"), source)
    assert (hook.command, source[slice(*hook.span)]) == ('a "b"', '"a \\"b\\""')


def test_a_settings_file_may_be_empty_or_marked_but_a_broken_one_is_named(home):
    path, config = write(home.path / ".claude/settings.json", {}), CLAUDE.hook_config(home.settings)
    path.write_text("")
    assert config.load(None).errors == []
    path.write_text("\ufeff" + json.dumps(hooked(command="a")))
    assert [hook.command for hook in config.load(None).hooks] == ["a"]
    path.write_text('{\n"hooks": {},\n}')
    assert config.load(None).errors[0].startswith(f"{path}, line 3: not valid JSON")


def test_a_plugin_of_a_local_marketplace_runs_from_there(home):
    user, market = home.path / ".claude", home.path / "market"
    write(user / "settings.json", {"enabledPlugins": {"lint@m": True}})
    write(user / "plugins/installed_plugins.json", {"plugins": {"lint@m": [{"installPath": f"{user}/copy"}]}})
    write(user / "plugins/known_marketplaces.json", {"m": {"source": {"source": "directory", "path": str(market)}}})
    write(market / ".claude-plugin/marketplace.json", {"plugins": [{"name": "lint", "source": "./lint"}]})
    write(user / "copy/hooks/hooks.json", hooked(command="old"))
    write(market / "lint/hooks/hooks.json", hooked(command="new"))
    assert [hook.command for hook in CLAUDE.hook_config(home.settings).load(None).hooks] == ["new"]
