import json
import os
import signal
import subprocess
import sys
import time

import pytest

from dashboard import __version__, settings
from dashboard.demo.stage import Stage
from dashboard.errors import UserError
from tests.bench.terminal import Terminal
from tests.homes import CODEXDASH, A, event, item, meta, prompt, uuid7


def test_lists_show_the_latest_main_sessions_unless_asked_for_all(home):
    for number in range(55):
        home.write(uuid7(number), meta(uuid7(number)))
    home.write(uuid7(99), meta(uuid7(99), source={"subagent": "review"}))
    assert [row["id"] for row in home.ask("sessions")] == [uuid7(number) for number in range(54, 4, -1)]
    assert len(home.rows("sessions")) == 56


def test_session_project_and_since(home):
    home.copy("codex-0.177.3")
    assert [row["id"] for row in home.ask("sessions", "--session", home.id("chat")[-6:].upper())] == [home.id("chat")]
    assert {row["cwd"] for row in home.ask("escalations", "--project", "Mobile")} == {"/home/dev/mobile-sync"}
    assert {row["at"] >= "2026-12-25T16:10" for row in home.ask("escalations", "--since", "2026-12-25 16:10")} == {True}
    assert {row["decided_by"] for row in home.ask("escalations", "--outcome", "denied", "--decided-by", "rule")} == {
        "rule"
    }
    for flags, message in (
        (["--session", "01a2"], "Several"),
        (["--session", "%"], "No session"),
        (["--since", "1/2/26"], "not a time"),
    ):
        with pytest.raises(UserError, match=message):
            home.run("sessions", *flags)


@pytest.mark.parametrize("command", ["status", "sessions", "hooks", "escalations", "compactions", "rules"])
def test_an_empty_home_gives_an_empty_array_or_a_sentence(home, command):
    assert home.ask(command) == []
    assert home.run(command).stdout.startswith("No ")


def test_tables(home):
    home.copy("codex-0.177.3")
    refused = home.run("escalations", "--session", home.id("approval_existing_rule")).stdout.splitlines()[-1]
    assert refused.split()[3:] == ["search-index", "denied", "rule", "30ms", "./scripts/deploy.sh", "eu-live"]
    assert "2 prompts  1 call, 1 reply" in home.run("compactions").stdout


def test_no_traceback_when_piped_into_head(home):
    home.write(uuid7(1), meta(uuid7(1)), *[prompt("word " * 2000)] * 50)
    for flags in ([], ["--json"]):
        with subprocess.Popen(
            [*CODEXDASH, "show", uuid7(1), *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as shown:
            shown.stdout.read(1)
            shown.stdout.close()
            assert shown.stderr.read() == b""


def test_version_completion_and_no_textual_for_a_command(home):
    assert home.run("--version").stdout == f"codexdash {__version__}\n"
    assert "_codexdash_completion" in home.run("completion", "bash").stdout
    env = os.environ | {"_CODEXDASH_COMPLETE": "bash_complete", "COMP_WORDS": "codexdash esc", "COMP_CWORD": "1"}
    assert subprocess.run(CODEXDASH, env=env, capture_output=True).stdout == b"plain,escalations\n"
    imports = subprocess.run([sys.executable, "-X", "importtime", *CODEXDASH[1:], "status"], capture_output=True).stderr
    assert b"psutil" in imports
    assert b"textual" not in imports


def following(*arguments):
    return subprocess.Popen(
        [*CODEXDASH, *arguments, "--follow", "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_status_follow_prints_a_line_for_each_change(home):
    thread = home.thread()
    thread.prompt("Go")
    with following("status") as process:
        try:
            seen = [json.loads(process.stdout.readline())]
            for change in (thread.end_turn, thread.close):
                change()
                seen.append(json.loads(process.stdout.readline()))
        finally:
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert [(row["previous_state"], row["state"]) for row in seen] == [
        (None, "working"),
        ("working", "idle"),
        ("idle", "ended"),
    ]


def test_hooks_follow_prints_what_is_running_and_what_happens_next(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("old", "news").exits("", 1)
    run = thread.hook("pytest", "test")
    with following("hooks") as process:
        try:
            first = json.loads(process.stdout.readline())
            run.exits("FAILED x", 1)
            second = json.loads(process.stdout.readline())
        finally:
            process.terminate()
    assert [(row["hook"], row["outcome"], row["output"]) for row in (first, second)] == [
        ("test", "running", None),
        ("test", "failed", "FAILED x"),
    ]


def test_hooks_follow_prints_a_block_once_although_its_trace_comes_first(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("pytest", "test")
    with following("hooks") as process:
        try:
            assert json.loads(process.stdout.readline())["outcome"] == "running"
            home.clock.now = time.time()
            thread.command("rm x").answer("Command blocked by PreToolUse hook: no")
            rows = []
            for name, event_name, code in (("lint", "Stop", 0), ("guard", "PreToolUse", 2), ("last", "Stop", 0)):
                thread.hook("safety", name, event_name).exits("no", code)
                while not rows or (rows[-1]["hook"], rows[-1]["exit_code"]) != (name, code):
                    rows.append(json.loads(process.stdout.readline()))
        finally:
            process.terminate()
    assert [row["source"] for row in rows if row["event"] == "PreToolUse" and row["outcome"] != "running"] == ["han"]


def test_doctor_reports_drift_with_its_version_and_no_prompt(home):
    unknown = [event("brand_new", text="secret"), event("brand_new"), item("novel"), ("a secret sentence", {})]
    home.write(
        uuid7(1), meta(uuid7(1), cli_version="0.200.0"), prompt("secret"), *unknown, item("ghost_snapshot"), b"secret\n"
    )
    report = home.ask("doctor")
    assert {(row["subject"], row["count"], row["codex_version"]) for row in report["drift"]} == {
        ("event_msg/brand_new", 2, "0.200.0"), ("response_item/novel", 1, "0.200.0"), ("?", 1, "0.200.0"),
    }  # fmt: skip
    assert (report["skipped"][0]["lines"], report["codex_versions"][0]["subject"]) == (1, "0.200.0")
    assert "secret" not in json.dumps(report) + home.run("doctor").stdout


def test_the_demo_runs_in_a_terminal_touches_nothing_and_cleans_up(home, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    for ending in ("q", signal.SIGTERM):
        with Terminal([*CODEXDASH, "demo"], {"HOME": str(home.path), "TMPDIR": str(scratch)}) as terminal:
            for words in ("DEMO", "working", "Split the cart"):
                terminal.wait_for(words)
            terminal.type(ending) if ending == "q" else terminal.process.send_signal(ending)
            terminal.process.wait(30)
        assert b"Traceback" not in terminal.output
        assert (list(scratch.iterdir()), list(home.path.iterdir())) == ([], [])


def test_the_demo_shows_it_all_within_twenty_seconds(home):
    start = time.time() - 20
    stage = Stage(home.path, start)
    home.settings.data_dir.parent.mkdir(parents=True)
    home.settings.data_dir.symlink_to(home.path / "data")
    try:
        assert (home.ask("compactions"), len(home.ask("sessions")) > 20) == ([], True)
        stage.advance(start + 20)
        assert {"needs_approval", "working", "idle"} <= {row["state"] for row in home.ask("status")}
        tests = [row for row in home.ask("hooks", "--project", "ledger", "--since", "1m") if row["hook"] == "tests"]
        assert ([row["outcome"] for row in tests], tests[3]["warnings"]) == (["blocked"] * 4 + ["passed"], ["loop"])
        assert home.run("rerun", tests[0]["id"], "--yes").exit_code == 2
        (home.path / "code/ledger/ledger/sum.py").write_text("mended")
        assert home.run("rerun", tests[0]["id"], "--yes").exit_code == 0
        assert len(home.ask("compactions")) == 1
    finally:
        stage.close()


def write_config(content):
    settings.config_path().parent.mkdir(parents=True, exist_ok=True)
    settings.config_path().write_bytes(content.encode())


def test_settings_are_read_as_people_save_them_and_flags_win(home):
    write_config('\ufefftheme = "light"\r\n[homes]\r\ncodex = "~/work"\r\n[keys]\r\nquit = ["Q", "ctrl+x"]\r\n')
    loaded = settings.load()
    assert (loaded.theme, loaded.codex_homes, loaded.keys) == ("light", (home.path / "work",), {"quit": "Q,ctrl+x"})
    assert settings.load(codex_homes=["flag"]).codex_homes == (home.path / "flag",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[alerts]\n\nbell = "no"', "line 3: alerts.bell must be true or false"),
        ("[alerts]\nbel = false", r"line 2: alerts.bel is not a setting; did you mean alerts.bell\?"),
        ('[alerts]\ntheme = "dark"', r"line 2: alerts.theme is not a setting; did you mean theme\?"),
        ('ascii = true\n[homes]\ncodex = [\n"a",\n3]', "line 3: homes.codex must be a path"),
        ("thresholds.context_percent = 180", "line 1: thresholds.context_percent must be a number from 1 to 100"),
        ('[keys]\nzoom = "control-z"', "line 2: keys.zoom has no key named 'control-z'"),
        ('alerts.command = "say hi"', "line 1: alerts.command must be a list"),
        ("\ntheme = dark", r"line 2 \(theme\): Invalid value"),
        ('\ntheme = "neon"', "line 2: theme: no theme is named 'neon'"),
    ],
)
def test_a_mistake_in_the_settings_names_its_key_and_line(home, content, message):
    write_config(content)
    with pytest.raises(UserError, match=message):
        home.app()


@pytest.mark.parametrize("command", ["status", "sessions", "hooks"])
@pytest.mark.parametrize("typed", ["école", "ÉCOLE", "e\u0301cole"])
def test_project_ignores_case_in_any_alphabet(home, command, typed):
    for project in ("École", "other"):
        home.thread(project).hook("ruff", "lint").exits("")
    assert len(home.ask(command, "--project", typed)) == 1


def test_the_home_that_hcom_gives_its_agents_is_read(home, monkeypatch):
    home.write(A, meta(A), folder="project/.codex/sessions")
    assert home.rows("sessions") == []
    monkeypatch.setenv("HCOM_DIR", str(home.path / "project/.hcom"))
    assert home.only("id") == A
