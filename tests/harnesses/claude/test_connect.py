"""`codexdash connect`: what it installs, the hook that waits, and the status line."""

import json
import os
import random
import shutil
import signal
import stat
import time
from functools import partial
from pathlib import Path

import pytest

from dashboard.errors import UserError
from dashboard.harnesses.claude.channels import hook
from dashboard.harnesses.claude.connect import waiting
from dashboard.sources import json_edit
from tests.driving import press, screen_text, shows, until
from tests.harnesses.claude.hooked import Asking, connect, installed, run_status_line
from tests.harnesses.claude.test_hooks import record_run
from tests.harnesses.claude.writing import Transcript
from tests.hooks.shops import git
from tests.ui.test_requests import decide

OWN = {"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "bell"}]}]}, "model": "opus"}
LINE = {"statusLine": {"type": "command", "command": "printf 'é '; wc -c; exit 3", "padding": 1}}


@pytest.fixture
def log(home):
    connect(home)
    home.clock.now = time.time()  # A call from before this process began cannot be its own.
    made = Transcript(home)
    made.user("Go")
    yield made
    made.says("idle")  # This releases any hook.


def request(home):
    return home.ask("status")[0]["request"]


@pytest.mark.parametrize(
    "before",
    [
        "{}\n",
        json.dumps(OWN),
        json.dumps(OWN | LINE, indent=2) + "\n",
        "\ufeff" + json.dumps(LINE | {"env": {}}, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
    ],
)
def test_on_and_off_leave_every_byte_as_it_was(home, before):
    (path := home.path / ".claude/settings.json").parent.mkdir()
    path.write_bytes(before.encode())
    connect(home)
    connected = path.read_bytes()
    assert "Nothing to change" in home.run("connect", "on").stdout
    assert [(row["hook"], row["status_line"], row["problem"]) for row in home.ask("connect", "status")] == [
        (True, True, None)
    ]
    assert [row["name"] for row in home.ask("capture", "status")] == ["bell"] * ("bell" in before)
    assert (b"\r" in connected) == (connected.count(b"\n") == connected.count(b"\r\n") > 0) == ("\r" in before)
    home.run("connect", "off", "--yes")
    assert path.read_bytes() == before.encode()


@pytest.mark.parametrize(
    ("source", "cause"), [('{"hooks": {},}', "not valid JSON"), ('{"hooks":\n[]}', "line 2: hooks must be an object")]
)
def test_a_file_that_cannot_be_edited_is_left_alone(home, source, cause):
    (path := home.path / ".claude/settings.json").parent.mkdir()
    path.write_text(source)
    with pytest.raises(UserError, match=cause):
        home.run("connect", "on", "--yes")
    assert path.read_text() == source


def test_codex_never_gets_a_hook_that_waits(home):
    with pytest.raises(UserError, match="Codex needs nothing"):
        home.run("connect", "on", "--yes", "--harness", "codex")


def test_adding_to_any_json_and_removing_again_gives_the_same_text():
    rng, path = random.Random(1), Path("x")

    def value(depth):
        members = [value(depth - 1) for _ in range(rng.randrange(1, 4))] if depth else []
        return (
            rng.choice([members, dict(zip("a}é", members, strict=False))]) if members else rng.choice([1, '"],', None])
        )

    for _ in range(200):
        document = {"x": value(3), "list": [value(2)]}
        source = json.dumps(document, indent=rng.choice([None, 1, 4, "\t"]), ensure_ascii=rng.random() < 0.5)
        added = json_edit.append(path, json_edit.put(path, source, ("new", "key"), 1), ("list",), {"k": [2]})
        assert json.loads(added) == document | {"new": {"key": 1}, "list": [*document["list"], {"k": [2]}]}
        assert json_edit.remove(path, json_edit.remove(path, added, ("list", 1)), ("new", "key")) == source


def test_a_request_is_approved_once_as_the_hook_has_it(home, log):
    asking = Asking(log, logged={"command": "touch e"}, command="touch f")
    shown = request(home)
    assert (shown["text"], shown["notes"]) == (
        "touch f",
        ["A hook has changed this call. It is shown as it would run."],
    )
    assert home.ask("status")[0]["detail"] == "touch f"
    assert stat.S_IMODE((home.settings.connect_dir / "requests").stat().st_mode) == 0o700
    with pytest.raises(UserError, match="no longer open"):
        home.run("approve", "shop", "--request", "nonsense")
    home.run("approve", "shop", "--request", shown["id"])
    assert asking.ended() == {"behavior": "allow"}
    assert [(row["outcome"], row["decided_by"]) for row in home.rows("escalations")] == [("allowed", "user")]


@pytest.mark.parametrize("reason", [[], ["--reason", "Use staging."]])
def test_a_denial_is_the_users_and_no_run_of_a_hook(home, log, reason):
    asking = Asking(log, command="deploy")
    home.run("deny", "shop", "--request", request(home)["id"], *reason)
    told = {"message": "The user denied this, and said: Use staging."} if reason else {"interrupt": True}
    assert asking.ended() == {"behavior": "deny", **told}
    assert [(row["outcome"], row["decided_by"]) for row in home.rows("escalations")] == [("denied", "user")]
    if reason:
        assert (home.rows("hooks"), home.only("failed_hooks")) == ([], 0)


@pytest.mark.parametrize("after", [("busy",), ("waiting", "permission prompt")])
def test_the_hook_itself_drops_an_answer_that_comes_after_the_terminals(home, log, after):
    asking = Asking(log, command="deploy")
    (found,) = waiting.WaitingHooks(home.settings.connect_dir).scan()
    time.sleep(0.5)
    with hook.sockets.connected(found.socket, 5) as link, link.makefile("rb") as stream:
        stream.readline()
        home.tick()
        log.says(*after)
        link.sendall(b'{"behavior": "deny", "interrupt": true}\n')
        assert (stream.readline(), asking.ended()) == (b"", None)


def test_a_hook_whose_call_has_ended_is_not_answered(home, log, monkeypatch):
    monkeypatch.setattr(waiting, "_LOG_DELAY_SECONDS", 0)
    asking = Asking(log, command="deploy")
    shown = request(home)
    log.result(asking.id)
    with pytest.raises(UserError, match="no longer open"):
        home.run("deny", "shop", "--request", shown["id"])
    log.says("busy")
    assert asking.ended() is None


@pytest.mark.parametrize("why", [{"fields": {"agent_id": "a1"}}, {"env": {"CLAUDE_CODE_SESSION_ATTENDED": "0"}}])
def test_a_sub_agent_and_a_run_with_no_terminal_are_let_go(log, why):
    assert Asking(log, waits=False, command="ls", **why).ended() is None


def test_an_editors_claude_code_is_let_go(log, monkeypatch):
    monkeypatch.setattr(log, "says", partial(log.says, entrypoint="claude-vscode"))
    assert Asking(log, waits=False, command="ls").ended() is None


def test_settings_that_git_tracks_are_changed_only_by_name(home):
    (path := home.path / ".claude/settings.json").parent.mkdir()
    path.write_text("{}\n")
    for arguments in (["init", "-q"], ["add", "settings.json"]):
        git(path.parent, *arguments)
    with pytest.raises(UserError, match="git tracks"):
        home.run("connect", "on", "--yes")
    assert path.read_text() == "{}\n"
    home.run("connect", "on", "--yes", "--file", str(path))
    assert "PermissionRequest" in path.read_text()


def test_a_folder_that_others_can_enter_gets_no_socket(home, log):
    (home.settings.connect_dir / "requests").mkdir(0o755)
    assert Asking(log, waits=False, command="ls").ended() is None


def test_the_hook_tidies_up_when_it_is_ended(home, log):
    asking = Asking(log, command="ls")
    os.kill(asking.process.pid, signal.SIGTERM)
    assert (asking.ended(), list(home.settings.connect_dir.glob("requests/*"))) == (None, [])


async def test_several_questions_are_answered_one_by_one_in_either_of_two_dashboards(home, log):
    options = [{"label": label, "description": f"About {label}"} for label in ("Redis", "Disk", "None")]
    questions = [
        {"question": words, "options": options, "multiSelect": words == "Which?"}
        for words in ("Main?", "Which?", "Why?")
    ]
    log.reply("Redis is fastest.", stop="tool_use")
    async with home.app().run_test() as other, home.app().run_test(size=(60, 24)) as pilot:
        await shows(pilot.app, "shop")
        asking = Asking(log, "AskUserQuestion", questions=questions)
        await shows(other.app, "question")
        await until(lambda: any("answer" in agent.can for agent in pilot.app.snapshot.agents))
        await press(pilot, "a")
        await decide(pilot, "2", "asks 3 questions", "About Disk", "Redis is fastest.", "/home/dev/shop")
        await shows(pilot.app, "✓ Main? Disk", "[ ] Redis")
        await press(pilot, "3", "1")
        await decide(pilot, "y", "[x] Redis", "y done")
        await press(pilot, "0", "'a | b", "enter")
        await until(lambda: asking.decision)
    assert asking.decision["updatedInput"]["answers"] == {"Main?": "Disk", "Which?": "Redis, None", "Why?": "a | b"}


async def test_the_board_offers_to_connect_only_when_that_would_help(home):
    log = Transcript(home)
    log.user("Go")
    log.call("ls", command="ls")
    log.says("busy")
    async with home.app().run_test(size=(140, 30)) as pilot:
        await shows(pilot.app, "working")
        assert "connect" not in screen_text(pilot.app)
        log.says("waiting", "permission prompt")
        await shows(pilot.app, "J connect")
        assert "m message" not in screen_text(pilot.app)
        await press(pilot, "J")
        await shows(pilot.app, "Add a hook and a status line")
        await press(pilot, "y")
        await until(lambda: "J connect" not in screen_text(pilot.app))
    assert "PermissionRequest" in installed(home)["hooks"]


def test_the_users_status_line_gets_its_input_and_its_exit_code_even_after_an_uninstall(home):
    (path := home.path / ".claude/settings.json").parent.mkdir()
    path.write_text(json.dumps(LINE))
    connect(home)
    shutil.rmtree(home.settings.data_dir)
    for padding in ("", "x" * 200_000, ""):
        done = run_status_line(home, session_id="a", more=padding)
        assert (done.stdout.split(), done.stderr, done.returncode) == (["é", str(31 + len(padding))], "", 3)
        if padding:
            path.write_text(path.read_text().replace("entry.py", "gone.py"))


def test_the_status_line_gives_the_context_and_limits_with_a_forecast(home, log):
    log.reply()
    window, resets_at = {"context_window_size": 400, "current_usage": {"input_tokens": 5}}, time.time() + 9000
    for used in (50, 50, 60, 70):
        limits = {"five_hour": {"used_percentage": used, "resets_at": resets_at}, "seven_day": {"used_percentage": 107}}
        assert run_status_line(home, session_id=log.id, context_window=window, rate_limits=limits).stdout == ""
    path = home.settings.connect_dir / f"status/{log.id}.jsonl"
    records = list(map(json.loads, path.read_text().splitlines()))
    for record, ago in zip(records, (600, 300, 0), strict=True):
        record["timestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - ago))
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    found = [(row["harness"], row["used_percent"], bool(row["exhausted_at"])) for row in home.ask("limits")]
    assert (home.only("context_used_percent"), found) == (25, [("claude-code", 70, True), ("claude-code", 100, False)])
    log.path.unlink()
    assert home.rows("sessions") == []


def test_without_it_the_window_is_known_only_from_a_captured_input(home):
    log = Transcript(home)
    log.user("Go")
    log.reply()
    assert home.only("context_used_percent") is None
    given = json.dumps({"context_window": {"context_window_size": 200}})
    record_run(home, log, home.settings.capture_dir / f"{log.id}-han.jsonl", exit_code=0, input=given)
    assert home.only("context_used_percent") == 50
