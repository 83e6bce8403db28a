"""Secrets planted in recordings, and followed to every way out."""

import json
import stat
import subprocess
import sys

import pytest

from dashboard import settings
from tests.driving import press, settled, shows, until
from tests.harnesses.claude.writing import Transcript
from tests.homes import RECORDINGS, A, item, meta, prompt
from tests.redaction.fakes import COMMIT, GITHUB, MASK, OPENAI, PASSWORD, noise, url_with

FORMATS = {"text": [], "markdown": ["--markdown"], "json": ["--json"]}


def plant(path, replacements):
    recorded = path.read_text()
    for word, secret in replacements.items():
        assert word in recorded
        recorded = recorded.replace(word, secret)
    path.write_text(recorded)


def reported(result):
    assert result.exit_code == 0
    return int(result.stderr.removeprefix("codexdash: Masked ").split()[0])


@pytest.fixture
def planted(home):
    """A recorded escalation, whose password has a telling context only in the command's output."""
    plant(
        home.copy("codex-0.177.3").rollout("approval_saved_rule"),
        {
            "Lockfile is up to date": f"At {COMMIT} on {url_with(PASSWORD)}",
            "The lockfile is current.": f"It took {PASSWORD} at {COMMIT}.",
            "Refresh the lockfile?": f"May I use {GITHUB}?",
            "And the dev dependencies": f"And with {OPENAI}",
        },
    )
    return home.id("approval_saved_rule")


@pytest.mark.parametrize("form", FORMATS)
def test_every_secret_in_a_recording_is_masked_and_nothing_else_changes(home, planted, form):
    whole, redacted = (home.run("show", planted, *FORMATS[form], *flag) for flag in (["--no-redact"], ["--redact"]))
    expected = whole.stdout
    for secret, places in {PASSWORD: 3, GITHUB: 4, OPENAI: 1}.items():
        assert expected.count(secret) == places
        expected = expected.replace(secret, MASK)
    assert redacted.stdout == expected
    assert reported(redacted) == 8
    assert whole.stderr == ""
    assert home.run("show", planted, *FORMATS[form]).stdout == (redacted if form == "markdown" else whole).stdout


@pytest.mark.parametrize("form", FORMATS)
def test_the_conversation_is_masked_by_what_the_rest_of_the_session_shows(home, planted, form):
    result = home.run("show", planted, "--conversation", "--redact", *FORMATS[form])
    assert reported(result) == 2
    assert f"It took {MASK} at {COMMIT}." in result.stdout
    assert "sync-deps" not in result.stdout


@pytest.mark.parametrize("form", FORMATS)
def test_a_token_that_claude_code_wrote_to_a_file_is_masked_in_the_title_and_the_prompt_too(home, form):
    session_id, token = home.copy("claude-2.1.358").id("edit"), noise(32)
    plant(
        next(home.path.glob(f".claude/projects/*/{session_id}.jsonl")),
        {
            "RATE = 0.15": f"API_TOKEN = '{token}'",
            "The rate is now 15%.": f"Push with {GITHUB}.",
            "Raise the rate": f"Save {token}",
            "Scripted session": f"Saving {token}",
        },
    )
    whole, redacted = (home.run("show", session_id, *FORMATS[form], *flag) for flag in (["--no-redact"], ["--redact"]))
    assert (whole.stdout.count(token), whole.stdout.count(GITHUB), reported(redacted)) == (3, 1, 4)
    assert redacted.stdout.replace(r"\[REDACTED\]", MASK) == whole.stdout.replace(token, MASK).replace(GITHUB, MASK)
    conversation = home.run("show", session_id, "--redact", "--conversation", *FORMATS[form])
    assert reported(conversation) == 2
    assert "Both files are saved." in conversation.stdout
    assert "notes.md" not in conversation.stdout


def test_the_conversation_is_the_prompts_and_the_replies(home):
    session_id = home.copy("codex-0.177.3").id("approval_saved_rule")
    assert [(row["kind"], row["text"]) for row in home.ask("show", session_id, "--conversation")["items"]] == [
        ("prompt", "Sync the lockfile"),
        ("reply", "The lockfile is current."),
        ("prompt", "And the dev dependencies"),
        ("reply", "Those are current too."),
    ]


def test_the_setting_makes_the_markdown_export_exact_unless_masking_is_asked_for(home, planted):
    turn_masking_off()
    assert GITHUB in home.run("show", planted, "--markdown").stdout
    assert GITHUB not in home.run("show", planted, "--markdown", "--redact").stdout


def test_a_secret_that_only_the_instructions_explain_is_masked_in_a_reply(home):
    session = Transcript(home)
    session.user("Go")
    session.attach("nested_memory", path="CLAUDE.md", content={"content": f"Connect to {url_with(PASSWORD)}"})
    session.reply(f"I used {PASSWORD}.")
    result = home.run("show", session.id, "--markdown")
    assert (f"I used {MASK}." in result.stdout, "Connect to" in result.stdout) == (True, False)


def test_a_secret_that_only_the_title_explains_is_masked_in_a_reply(home):
    session = Transcript(home)
    session.user("Go")
    session.append({"type": "custom-title", "customTitle": url_with(PASSWORD)})
    session.reply(f"I used {PASSWORD}.")
    assert f"I used {MASK}." in home.run("show", session.id, "--markdown").stdout


@pytest.mark.parametrize("recording", RECORDINGS)
def test_redacting_changes_nothing_in_a_recording_without_secrets(home, recording):
    for session in home.copy(recording).rows("sessions")[:12]:
        redacted = home.run("show", session["id"], "--json", "--redact")
        assert (redacted.stdout, reported(redacted)) == (home.run("show", session["id"], "--json").stdout, 0)


@pytest.mark.parametrize("form", FORMATS)
def test_the_folder_a_tools_name_and_clipped_fields_are_masked(home, form):
    words = "word " * 38 + PASSWORD + " then"
    arguments = json.dumps({"note": "n" * 270, "url": url_with(PASSWORD)})
    home.write(
        A,
        meta(A, cwd=f"/home/dev/{GITHUB}"),
        prompt(words),
        item("function_call", name=f"fetch_{GITHUB}", call_id="call_1", arguments=arguments),
        item("function_call_output", call_id="call_1", output=f"HEAD is {COMMIT}"),
    )
    assert home.only("title").endswith(f"{PASSWORD[:9]}…")
    result = home.run("show", A, "--redact", *FORMATS[form])
    assert reported(result) == result.stdout.count("REDACTED") == 5
    assert GITHUB[4:12] not in result.stdout
    assert PASSWORD[:5] not in result.stdout
    assert COMMIT in result.stdout
    assert A in result.stdout


def test_a_key_that_the_cut_of_a_long_output_splits_is_masked(home):
    output = f"{' ' * 99_980}{OPENAI}\n{' ' * 50_000}{noise(60)}{' ' * 99_970}"
    call = item("function_call", name="read", call_id="call_1", arguments="{}")
    home.write(A, meta(A), call, item("function_call_output", call_id="call_1", output=f"a{output}z"))
    (shown,) = [row["output"] for row in home.ask("show", A, "--redact")["items"] if row["output"]]
    assert " ".join(shown.split()) == f"a {MASK} … 50,177 characters left out … {MASK} z"


def test_the_rules_are_loaded_only_when_they_are_needed(home):
    home.write(A, meta(A), prompt("Go"))
    code = (
        "import sys; import dashboard.ui.app; from dashboard.cli import codexdash\n"
        f"codexdash(['show', '{A}'], standalone_mode=False)\n"
        "print([name for name in sys.modules if name.startswith(('ahocorasick', 'dashboard.redaction.cat'))])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.endswith("Go\n[]\n")


def turn_masking_off():
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text("redact = false\n")


async def exported(pilot, path):
    await press(pilot, "X")
    await until(lambda: any(path.name in note.message for note in pilot.app._notifications))
    return path.read_text()


async def test_the_export_key_writes_a_private_redacted_file_and_never_overwrites(home):
    thread = home.thread()
    thread.prompt(f"Connect to {url_with(PASSWORD)} with {PASSWORD}")
    folder = home.settings.data_dir / "exports"
    first, second = (folder / f"{thread.id[-8:]}{suffix}.md" for suffix in ("", "-2"))
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        content = await exported(pilot, first)
        await shows(pilot.app, "Masked 2 secrets")
        first.write_text("My notes")
        await press(pilot, "t")
        assert await exported(pilot, second) == content
    assert f"Connect to {url_with(MASK)} with {MASK}" in content
    assert first.read_text() == "My notes"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, second)] == [0o700, 0o600]


async def test_an_export_that_cannot_be_written_says_why(home):
    home.thread().prompt("Go")
    home.settings.data_dir.mkdir(parents=True)
    (home.settings.data_dir / "exports").write_text("")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        await press(pilot, "X")
        await shows(pilot.app, "Cannot export to", "exists")


async def test_copying_masks_and_says_so_but_leaves_the_resume_command(home):
    thread = home.thread(GITHUB)
    thread.prompt(f"Use {OPENAI}")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        await press(pilot, "t", "G", "c")
        assert await until(lambda: pilot.app.clipboard) == f"Use {MASK}"
        await shows(pilot.app, "Copied, with 1 secret masked")
        await press(pilot, "Y")
        assert pilot.app.clipboard == f"cd /home/dev/{GITHUB} && codex resume {thread.id}"


async def test_a_setting_turns_masking_on_the_screen_off(home):
    turn_masking_off()
    thread = home.thread()
    thread.prompt(f"Use {GITHUB}")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        await press(pilot, "t", "G", "c")
        assert pilot.app.clipboard == f"Use {GITHUB}"
        assert GITHUB in await exported(pilot, home.settings.data_dir / f"exports/{thread.id[-8:]}.md")
        await shows(pilot.app, "Secrets were not masked")
