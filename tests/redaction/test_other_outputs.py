"""The ways out other than a transcript: lists, `doctor`, alerts, and the index's own file."""

import json
import time

import pytest

from dashboard import settings
from tests.driving import settled, until
from tests.harnesses.claude.writing import Transcript
from tests.homes import fake_program
from tests.redaction.fakes import GITHUB, KEY_LINES, MASK, PASSWORD, key_marker, noise, url_with
from tests.rerun.projects import SESSION, Project


@pytest.fixture
def leaky(home):
    session = Transcript(home)
    session.user(f"deploy with {PASSWORD} and {GITHUB} at {url_with(PASSWORD)}")
    key = "\n".join([key_marker("BEGIN"), *KEY_LINES, key_marker("END")])
    session.call("a", "Write", file_path="/home/dev/shop/.env", content=f"DB_PASSWORD={PASSWORD}\n{key}\n")
    session.result("a")
    session.call("b", command="env")
    session.result("b", f"DB_PASSWORD={PASSWORD}{' ' * 80}deploy {PASSWORD}")
    Project(home).fire(f"echo error: {url_with(PASSWORD)} >&2; exit 1", tool_input={"command": f"use {GITHUB}"})


@pytest.mark.parametrize("as_json", [[], ["--json"]])
@pytest.mark.parametrize(
    "command",
    ["search deploy", "search deploy --output", "search Garden", "changes --diff", "hooks", "hooks --causes"],
)
def test_a_list_is_exact_unless_it_is_asked_to_mask(home, leaky, command, as_json):
    exact, masked = (home.run(*command.split(), *as_json, *flag) for flag in ([], ["--redact"]))
    assert (PASSWORD in exact.stdout, "Masked" in exact.stderr) == (True, False)
    assert (MASK in masked.stdout, "Masked" in masked.stderr) == (True, True)
    assert [piece for piece in ("tulip", "Garden", GITHUB[4:12], KEY_LINES[2][:9]) if piece in masked.stdout] == []


def test_doctor_prints_no_part_of_a_key_that_a_hook_is_given(home):
    token = f"t{noise(30)}"
    Project(home).configure(f"./ping.sh {GITHUB}", f"./pong.sh {token}", f"{GITHUB}/run", "./lint.sh staged")
    (home.path / ".codex/rules").mkdir()
    (home.path / f".codex/rules/{GITHUB}.rules").write_text("(")
    for flag in ("--json", "--verbose"):
        said = home.run("doctor", flag).stdout
        assert [piece in said for piece in (GITHUB[4:12], token[:8], "lint staged")] == [False, False, True]


def test_a_name_that_was_recorded_with_a_key_loses_it_and_its_hook_is_not_stale(home):
    project = Project(home)
    wrapped = project.wrapped(f"./ping.sh {GITHUB}").replace(" ping ", f" 'ping {GITHUB[:35]}' ")
    project.configure(wrapped)
    project.wrapped = lambda *_: wrapped
    project.fire("")
    assert [row["hook"] for row in home.rows("hooks")] == ["ping"]
    assert [(row["name"], row["stale"]) for row in home.ask("capture", "status")] == [("ping", False)]


@pytest.mark.parametrize("redact", [True, False])
async def test_an_alert_is_masked_on_its_way_out_even_where_it_is_cut_short(home, monkeypatch, redact):
    calls = fake_program(home.path / "bin", "tell", monkeypatch)
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text(f'redact = {json.dumps(redact)}\nalerts.command = ["tell"]')
    thread, app, written = home.thread(title=f"Use {GITHUB}"), home.app(), []
    thread.prompt("Go")
    monkeypatch.setattr(app, "_write", written.append)
    async with app.run_test() as pilot:
        await settled(pilot)
        home.clock.now = time.time()
        thread.command(f"login {PASSWORD} {GITHUB} {'x ' * 300} {url_with(PASSWORD)}", "May I?")
        (call,) = await until(calls)
    (desktop,) = [each for each in written if "needs approval" in each]
    for sent in (call["stdin"], desktop):
        assert [piece in sent for piece in ("login", PASSWORD, GITHUB)] == [True, not redact, not redact]


def holds(home, words):
    return any(words.encode() in path.read_bytes() for path in home.settings.cache_dir.glob("index-*"))


def test_a_hooks_input_is_shown_from_its_record_and_never_enters_the_index(home):
    secret, session = noise(30), Transcript(home)
    Project(home).fire("exit 2", "UserPromptSubmit", tool_name=None, tool_input=None, prompt=f"use {secret}")
    session.notice(
        "informational",
        content=f"UserPromptSubmit operation blocked by hook:\n[x]: no\n\nOriginal prompt: use {secret}",
    )
    assert [row["subject"] for row in home.rows("hooks")] == [f"use {secret}"] * 2
    for session_id in (SESSION, session.id):
        assert [row["details"]["subject"] for row in home.ask("show", session_id)["items"]] == [f"use {secret}"]
    assert (holds(home, "UserPromptSubmit"), holds(home, secret[4:])) == (True, False)


def with_secret(home, padding=3000):
    session = Transcript(home)
    for words in ("x " * padding, "my key is 5f3c9e1d7b2a4c68", "y " * 1000):
        session.user(words)
        session.reply()
    return session


def scrub(session):
    with session.path.open("r+b") as file:
        scrubbed = file.read().replace(b"5f3c9e1d7b2a4c68", b"X" * 16)
        file.seek(0)
        file.write(scrubbed)
    session.user("more")


@pytest.mark.parametrize("remove", [lambda session: session.path.unlink(), scrub], ids=["deleted", "scrubbed"])
async def test_removed_text_leaves_the_file_and_its_journal_while_a_dashboard_has_them_open(home, remove):
    Transcript(home).user("stays")
    session = with_secret(home)
    async with home.app().run_test() as pilot:
        await settled(pilot)
        assert holds(home, "9e1d7b2a4c68")
        remove(session)
        await until(lambda: not holds(home, "9e1d7b2a4c68"), "the purge")
    assert holds(home, "stays")


def test_a_long_log_that_was_scrubbed_and_then_grew_is_checked_within_a_minute(home, monkeypatch):
    session, now = with_secret(home, padding=600_000), time.time()
    assert len(home.ask("search", "5f3c9e1d7b2a4c68")) == 1
    scrub(session)
    home.run("index")
    monkeypatch.setattr(time, "time", lambda: now + 90)
    assert home.ask("search", "5f3c9e1d7b2a4c68") == []
    assert not holds(home, "9e1d7b2a4c68")
