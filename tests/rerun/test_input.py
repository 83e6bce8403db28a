"""What capture keeps of a hook's input, and what is told about a run."""

import json
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from dashboard.capture.supervisor import KEPT_BYTES
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from tests.rerun.projects import Project


def stored(home):
    return "".join(path.read_text() for path in home.settings.capture_dir.glob("*.jsonl"))


@pytest.mark.parametrize("harness", ["codex", "claude-code"])
def test_the_input_is_kept_exactly_and_stays_out_of_the_index(home, harness):
    stdin = Project(home, harness).fire("exit 1", tool_response="xylophone\n\x1b[2J")
    (row,) = home.rows("hooks")
    assert (row["input"].encode(), row["input_cut"]) == (stdin, False)
    assert home.ask("search", "xylophone") == []
    with closing(sqlite3.connect(home.index_path)) as db:
        assert b"xylophone" not in db.serialize()
    home.run("capture", "prune", "--older-than", "0m", "--yes")
    assert stored(home) == ""


@pytest.mark.parametrize("stdin", [b"", b'{"a": "\\\\\\""}\n', b"\t\r\0\x7f", b"\xff"])
def test_any_bytes_are_kept_exactly_or_marked_as_cut(home, stdin):
    subprocess.run(["sh", "-c", Project(home).wrapped("true")], input=stdin)
    (row,) = home.rows("hooks")
    assert (row["input"].encode() == stdin, row["input_cut"]) == (stdin != b"\xff", stdin == b"\xff")


def test_a_long_input_is_cut_and_says_so(home):
    stdin = Project(home).fire("wc -c", tool_response="x" * 1_000_000)
    (row,) = home.rows("hooks")
    assert int(row["output"]) == len(stdin)
    assert (row["input_cut"], row["subject"], row["event"]) == (True, "Bash: rm -rf é", "PreToolUse")
    assert row["input"].encode() == stdin[:KEPT_BYTES] + b"\n... [cut: the hook got %d bytes] ...\n" % len(stdin)


@pytest.mark.parametrize(
    ("setting", "is_kept"),
    [
        ("capture_input = false", False),
        ('\ufeff"capture_input"\t=false # private\r\n[alerts]\r\n', False),
        ("# capture_input = false", True),
        ("capture_input = true # false", True),
    ],
)
def test_the_setting_takes_effect_at_the_next_run(home, setting, is_kept):
    (home.path / ".config/codexdash").mkdir(parents=True)
    (home.path / ".config/codexdash/config.toml").write_text(setting)
    Project(home).fire("exit 1")
    assert home.settings.capture_input is is_kept
    assert ("rm -rf" in stored(home)) is is_kept
    assert [row["input"] is not None for row in home.rows("hooks")] == [is_kept]


def test_capture_on_says_what_it_keeps_and_its_settings_file_counts(home):
    project, elsewhere = Project(home), home.path / "elsewhere.toml"
    project.configure("exit 1")
    elsewhere.write_text("")
    said = home.run("capture", "on", "--yes", "--config", str(elsewhere)).stdout
    assert "256,000 bytes of its input.\nThat has your prompts and commands, and the output of tools" in said
    elsewhere.write_text("capture_input = false")
    project.fire("exit 1")
    assert [(row["input"], row["subject"]) for row in home.rows("hooks")] == [(None, "Bash")]


@pytest.mark.parametrize("room", [0, 5000])
def test_a_disk_that_fills_up_changes_nothing_for_the_hook_or_for_later_records(home, room):
    project, stdin = Project(home), json.dumps({"session_id": "s", "prompt": "x" * 100_000}).encode()
    argv = ["sh", "-c", project.wrapped("cat; echo no >&2; exit 2")]

    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = subprocess.run(argv, input=stdin, capture_output=True, preexec_fn=leave_little_room)
    assert (done.returncode, done.stdout, done.stderr) == (2, stdin, b"no\n")
    subprocess.run(argv, input=stdin, capture_output=True)
    assert [row["input"] for row in home.rows("hooks")] == [stdin.decode()]


@pytest.mark.parametrize("recording", ["han-hcom", "claude-2.1.358", "codex-0.177.3"])
def test_ids_differ_and_survive_a_rebuild(home, recording):
    before = [row["id"] for row in home.copy(recording).rows("hooks")]
    shutil.rmtree(home.settings.cache_dir)
    home.thread().prompt("A new file takes the first number in the index.")
    assert [row["id"] for row in home.rows("hooks")] == before
    assert len(set(before)) == len(before) > 0


def says(answer):
    return f"echo '{json.dumps(answer)}'"


def specific(event, **fields):
    return says({"hookSpecificOutput": {"hookEventName": event, **fields}})


async def details(home):
    async with home.backend() as backend:
        runs = (await backend.hook_records(Scope())).at(LiveState(0))
        return [await backend.hook_detail(run, LiveState(0)) for run in runs]


@pytest.mark.parametrize("harness", ["codex", "claude-code"])
@pytest.mark.parametrize(
    ("event", "command", "effect"),
    [
        ("PreToolUse", "echo fine", ("The agent went on.", "")),
        ("PreToolUse", "echo no >&2; exit 1", ("The agent went on, unaware of the failure.", "")),
        ("PreToolUse", "echo {no} >&2; exit 2", ("The tool call was blocked, and the agent was told:", "{no}")),
        (
            "Stop",
            says({"decision": "block", "reason": "Go"}),
            ("The agent was kept from finishing, and was told:", "Go"),
        ),
        ("Stop", says({"continue": False}), ("The agent was stopped.", "")),
        ("UserPromptSubmit", "echo no >&2; exit 2", ("The prompt was blocked before the model saw it.", "")),
        ("SessionStart", "echo Be brief; echo aside >&2", ("The agent went on, and was told:", "Be brief")),
        ("PostToolUse", specific("PostToolUse", additionalContext="Hm"), ("The agent went on, and was told:", "Hm")),
        (
            "PermissionRequest",
            specific("PermissionRequest", decision={"behavior": "allow"}),
            ("The tool call was approved.", ""),
        ),
    ],
)
async def test_what_the_agent_did(home, harness, event, command, effect):
    Project(home, harness).fire(command, event)
    assert [(detail.effect.sentence, detail.effect.told) for detail in await details(home)] == [effect]


@pytest.mark.parametrize(
    ("recording", "line"),
    [
        ("claude-2.1.358", "`codexdash capture on` would add its input."),
        ("codex-0.177.3", "`codexdash capture on` would add its input and output."),
    ],
)
async def test_a_run_that_was_not_captured_says_what_capture_would_add(home, recording, line):
    assert {(detail.input, detail.why_no_input) for detail in await details(home.copy(recording))} == {(None, line)}
