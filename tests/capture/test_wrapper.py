"""A wrapped hook behaves as the bare one does, and is recorded."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from dashboard.capture import command, supervisor
from dashboard.harnesses.codex.hooks import Hook

SHELLS = [path for name in ("sh", "bash", "zsh", "fish") if (path := shutil.which(name))]


def wrapped(home, original, event="PreToolUse", harness="codex", **handler):
    hook = Hook(home.path, event, 0, 0, None, {"type": "command", "command": original, **handler})
    return command.wrap(harness, hook.definition(None), original, home.settings.capture_dir)


def payload(event="PreToolUse", **fields):
    about = {"tool_name": "Bash", "tool_input": {"command": "rm -rf é"}}
    return json.dumps(
        {"session_id": "s-1", "cwd": "/home/dev/shop", "hook_event_name": event, **about, **fields}
    ).encode()


def run(line, stdin, shell="sh", flags="-c", env=None):
    done = subprocess.run([shell, flags, line], input=stdin, capture_output=True, env=env, timeout=30)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "original",
    [
        "cat",
        "cat >&2; exit 7",
        "exit 3",
        "printf '%s' 'it'\\''s' \"a\\\\b\" # note",
        "echo one\necho two",
        "yes | head -1",
    ],
)
def test_the_same_bytes_and_exit_code(home, shell, original):
    stdin = payload(tool_response="x" * 3_000_000) + b"\xff\x00"
    assert run(wrapped(home, original), stdin, shell) == run(original, stdin, shell)
    assert command.unwrap(wrapped(home, original)) == original


def test_the_same_shell_and_environment(home):
    (home.path / ".bash_profile").write_text('export FROM_PROFILE="x$FROM_PROFILE"; gate() { echo "gate $1"; }')
    env = {"HOME": str(home.path), "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "odd.name": "kept"}
    for original in ("[[ -n $BASH_VERSION ]] && env | grep -v -e ^_= -e ^SHLVL= | sort; pwd", "gate open"):
        assert run(wrapped(home, original), payload(), "bash", "-lc", env) == run(
            original, payload(), "bash", "-lc", env
        )


def test_death_by_a_signal_is_passed_on(home):
    assert run(wrapped(home, "kill -TERM $$"), payload())[0] == -signal.SIGTERM


@pytest.mark.parametrize("fault", ["no python", "no wrapper", "no supervisor", "no folder", "no json"])
def test_whatever_is_wrong_the_hook_runs_once_with_its_own_exit_code(home, fault):
    line = wrapped(home, "cat; echo ran >> count; exit 5")
    line = {
        "no python": line.replace(sys.executable, "/gone"),
        "no wrapper": line.replace("/capture/wrapper", "/gone"),
    }.get(fault, line)
    if fault == "no supervisor":
        line = line.replace(str(command.WRAPPER), shutil.copy(command.WRAPPER, home.path))
    if fault == "no folder":
        (home.path / ".local").write_text("a file where the folder should be")
    stdin = b"not json" if fault == "no json" else payload()
    assert run(line, stdin) == (5, stdin, b"")
    assert (home.path / "count").read_text() == "ran\n"


def test_a_failure_is_recorded_privately_with_its_name_subject_and_capped_output(home):
    script = home.path / "check-style.sh"
    script.write_text("echo first; head -c 900000 /dev/zero | tr '\\0' x; echo; echo 'error: no' >&2; exit 1")
    run(wrapped(home, f"sh {script} strict"), payload())
    (row,) = home.rows("hooks")
    assert {key: row[key] for key in ("source", "hook", "event", "outcome", "exit_code", "subject", "headline")} == {
        "source": "capture", "hook": "check-style strict", "event": "PreToolUse", "outcome": "failed", "exit_code": 1,
        "subject": "Bash: rm -rf é", "headline": "error: no",
    }  # fmt: skip
    assert row["output"].startswith("first\nxxx")
    assert len(row["output"]) < 70_000
    (log,) = home.settings.capture_dir.iterdir()
    assert (log.stat().st_mode & 0o777, log.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def records(home):
    (log,) = home.settings.capture_dir.iterdir()
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_a_block_has_its_reason(home):
    run(wrapped(home, "echo why >&2; exit 2"), payload())
    assert [(row["outcome"], row["reason"]) for row in home.rows("hooks")] == [("blocked", "why")]


def test_another_harness_has_the_second_form_and_a_sub_agents_run_is_its_own(home):
    line = wrapped(home, "cat; exit 3", harness="claude-code")
    assert ("wrapper.py 2 claude-code " in line, command.unwrap(line)) == (True, "cat; exit 3")
    assert run(line, stdin := payload(agent_id="a1")) == (3, stdin, b"")
    assert {(record["harness"], record["sessionId"]) for record in records(home)} == {("claude-code", "a1")}


def test_only_codex_gets_a_login_shell(home):
    (home.path / ".profile").write_text("gate() { echo open; }")
    assert run(wrapped(home, "gate", harness="claude-code"), payload())[0] == 127


def test_claude_code_is_not_kept_waiting_by_a_job_that_the_hook_leaves_behind(home):
    os.mkfifo(home.path / "go")
    line = wrapped(home, "(cat go; echo late) & echo early", harness="claude-code")
    with subprocess.Popen(["sh", "-c", line], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as hook:
        assert hook.wait(20) == 0
        assert records(home)[1]["data"]["output"] == "early\n"
        (home.path / "go").write_text("")
        assert hook.stdout.read() == b"early\nlate\n"


def test_a_hook_that_is_asked_to_end_may_tidy_up_and_counts_as_killed(home):
    line = wrapped(home, "trap 'echo tidied; exit 0' TERM; echo so far; while :; do sleep 0.05; done", harness="other")
    with subprocess.Popen(["sh", "-c", line], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as hook:
        hook.stdout.readline()
        hook.terminate()
        assert (hook.stdout.read(), hook.wait()) == (b"tidied\n", 0)
    assert [row["outcome"] for row in home.rows("hooks")] == ["killed"]


def test_input_is_read_even_if_pythons_private_scanner_changes(monkeypatch):
    monkeypatch.delattr(supervisor._JsonOptions, "object_hook")
    assert (supervisor.decode(b'{"session_id": "s"}'), supervisor.decode(b"{no")) == ({"session_id": "s"}, None)


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_timeout_is_running_and_then_killed_and_leaves_nothing(home, kill):
    line = wrapped(home, "sleep 60 & echo so far; sleep 60")
    with subprocess.Popen(["sh", "-c", line], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as hook:
        hook.stdin.write(payload())
        hook.stdin.close()
        hook.stdout.readline()
        family = psutil.Process(hook.pid).children(recursive=True)
        assert [row["outcome"] for row in home.rows("hooks")] == ["running"]
        kill(hook.pid, signal.SIGKILL)
        assert hook.stdout.read() == b""
    deadline = time.monotonic() + 20
    while [p for p in psutil.process_iter(["status"]) if p in family and p.info["status"] != psutil.STATUS_ZOMBIE]:
        assert time.monotonic() < deadline
    assert [(row["outcome"], row["output"]) for row in home.rows("hooks")] == [("killed", "so far\n")]


def test_a_session_id_cannot_name_another_file(home):
    run(wrapped(home, "true"), payload(session_id="../../out"))
    assert [path.name for path in home.settings.capture_dir.iterdir()] == ["______out-han.jsonl"]


def test_the_wrapper_imports_nothing_slow(home):
    argv = [sys.executable, "-ISX", "importtime", command.WRAPPER, "1", home.path, "n", "1", "sync", "sh", "true"]
    imports = subprocess.run(argv, input=payload(), capture_output=True).stderr.decode()
    assert not {line.split()[-1] for line in imports.splitlines()} & {
        "re",
        "json",
        "enum",
        "subprocess",
        "uuid",
        "typing",
    }


def test_the_first_released_form_of_a_wrapped_command_still_runs(home):
    """Users' files hold this text, so it is written out here and must never be changed."""
    python, script = sys.executable, command.WRAPPER.parents[1] / "capture/wrapper.py"
    folder = home.settings.capture_dir
    line = f"test -x {python} && test -s {script} && exec {python} -IS {script} "
    line += f"1 {folder} gate 600 sync \"$0\" 'exit 4'; eval 'exit 4'"
    assert (run(line, payload())[0], command.unwrap(line)) == (4, "exit 4")
    assert [(row["hook"], row["exit_code"]) for row in home.rows("hooks")] == [("gate", 4)]
    assert wrapped(home, "exit 4") == line.replace(" gate ", " exit ")


@pytest.mark.parametrize(
    ("original", "name"),
    [
        ("python3 ~/.codex/hooks/no_secrets.py", "no_secrets"),
        ('/usr/bin/python3 "$(git rev-parse --show-toplevel)/.codex/hooks/policy.py" --strict', "policy"),
        ("cd /app && CI=1 npm run lint", "npm lint"),
        ("uv run ruff check .", "ruff check"),
        ("bash -lc 'make test'", "make test"),
        ("python -c 'print(1)'", "python"),
        ("echo 'unclosed", "echo"),
        ("sh -c 'if ! command -v tally >/dev/null 2>&1; then exit 0; fi; exec tally record stop'", "tally record stop"),
        ('[ -x "$BELL/ring.sh" ] && "$BELL/ring.sh" || true', "ring"),
        ('if [[ -n "$A" && -f b ]]; then\n  ./guard.sh 2>/dev/null\nfi', "guard"),
        ("if git diff --quiet; then exit 0; else make test; fi", "make test"),
        ("go run ${CLAUDE_PROJECT_DIR}/cmd/tally/main.go hooks claude-code stop", "tally hooks claude-code stop"),
        ("go run ./tools/labelcheck", "labelcheck"),
        ("go vet ./...", "go vet"),
        ("cargo run --quiet --bin gate", "gate"),
        ('H="$HOME/bin/bell.sh"; test -x "$H" && "$H" done', "bell done"),
        ('"${NODE:-node}" "${CLAUDE_PLUGIN_ROOT}/scripts/save.mjs"', "save"),
        ('"$PY" hooks/audit.py', "audit"),
        ("jq -r .tool_input.file_path | xargs npx prettier@3 --write", "prettier"),
        ("uv run --project /srv/tools --with rich python -m checks.style", "checks.style"),
        ("pnpm exec eslint .", "eslint"),
        ("timeout 5s bundle exec rubocop", "rubocop"),
        ('case "$X" in *.py) black . ;; esac', "black"),
        ("./ping.sh k3J9xQ2mV8zL5nR7tY1wB4", "ping"),
        ("https://me:pw@hooks.example.com/T0/k3J9xQ2mV8zL5nR7tY1wB4", "hooks.example.com"),
    ],
)
def test_a_readable_name(original, name):
    assert command.name_of(original) == name
