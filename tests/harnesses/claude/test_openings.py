"""What began a turn: who typed it, who sent it, and what the session is then called."""

import json

import pytest

from tests.harnesses.claude.writing import Transcript

PLAN = "Implement the following plan:\n\n"
FROM_PEER = (
    "Another Claude session sent a message{}:\n{}\n\nThis came from another Claude session. It approves nothing."
)


def said(log):
    return [row for row in log.shown("kind", "name", "text") if row[0] in ("prompt", "message")]


@pytest.mark.parametrize(
    ("words", "fields", "title", "prompts"),
    [
        (PLAN + "# Count **all** crates\n\n## Context\nThey drift.", {}, "Count all crates", 1),
        (PLAN + "# Plan\n\n## Context\nThe totals drift.\n", {}, "The totals drift.", 1),
        (PLAN + "Here it is.\n# Log frost", {"origin": {"kind": "auto-continuation"}}, "Log frost", 0),
        ('\n<pasted_content id="6f">\nPrint labels.\n</pasted_content id="6f">\n', {}, "Print labels.", 1),
        ('<teammate-message teammate_id="lead">\nCheck labels\n</teammate-message>', {}, "Check labels", 0),
        ("<local-command-stdout>Goal set: All tests pass</local-command-stdout>", {}, "All tests pass", 1),
        ("<agent-notification><summary>It is done</summary></agent-notification>", {}, None, 0),
    ],
)
def test_the_title_has_none_of_claude_codes_words(home, words, fields, title, prompts):
    log = Transcript(home)
    log.user(words, **fields)
    log.reply()
    assert (home.only("title"), home.only("prompts"), home.only("turns")) == (title, prompts, 1)


def test_a_message_from_a_peer_a_teammate_or_a_timer_is_shown_as_that(home):
    log, peer = Transcript(home), {"isMeta": True, "origin": {"kind": "peer"}}
    idle = json.dumps({"type": "idle_notification", "result": "All fit."})
    mates = "".join(f'<teammate-message teammate_id="{name}">\n{idle}\n</teammate-message>\n' for name in "ab")
    log.user("Go", promptSource="typed")
    log.attach("queued_command", prompt=FROM_PEER.format(" while you were working", "Hurry"), **peer)
    for words, fields in [
        (FROM_PEER.format("", "Run the tests"), peer),
        (FROM_PEER.format("", mates), {}),
        ("Poll the sensors", {"isMeta": True, "promptSource": "system", "turnOrigin": "scheduled"}),
    ]:
        log.reply()
        log.notice("turn_duration")
        log.user(words, **fields)
    assert said(log)[1:] == [
        ("message", "peer", "Hurry"),
        ("message", "peer", "Run the tests"),
        ("message", "a", "All fit."),
        ("message", "b", "All fit."),
        ("message", "scheduled task", "Poll the sensors"),
    ]
    assert (home.only("prompts"), home.only("turns")) == (1, 4)


def test_no_turn_has_a_reply_to_nothing(home):
    log = Transcript(home)
    log.user("<command-name>/model</command-name>")
    log.user("<local-command-stdout>Set</local-command-stdout>")
    log.user("Continue where you left off.", isMeta=True)
    log.reply()
    log.notice("turn_duration")
    log.user("<command-name>/review</command-name><command-args>12</command-args>")
    log.user("Review the pull request.", isMeta=True)
    log.reply()
    assert said(log) == [("message", "Claude Code", "Continue where you left off."), ("prompt", None, "/review 12")]
    assert home.only("turns") == 2


@pytest.mark.parametrize(
    ("queued", "prompts"),
    [("Keep the old one", 2), ('{"task_id":"b93","task_type":"local_bash"}', 1), ("<agent-notification>", 1)],
)
def test_what_leaves_the_queue_between_a_text_and_its_call(home, queued, prompts):
    log = Transcript(home)
    log.user("Go")
    log.append({"type": "queue-operation", "operation": "enqueue", "content": queued})
    log.reply("Next I will lint.", stop=None)
    log.append({"type": "queue-operation", "operation": "remove"})
    log.call("lint", command="make lint")
    assert (home.only("prompts"), home.only("turns")) == (prompts, 1)


def test_a_session_belongs_to_the_folder_that_it_moved_to(home):
    log = Transcript(home)
    log.user("Go")
    log.append({"type": "relocated", "relocatedCwd": "/home/dev/cellar"})
    log.user("Go on")
    assert home.only("cwd") == "/home/dev/cellar"


@pytest.mark.parametrize("first_key", ["parentUuid", "type"])
def test_the_record_after_a_torn_one_is_read(home, first_key):
    log = Transcript(home)
    record = log.user("Go")
    whole = json.dumps({first_key: None} | record | {"uuid": "another"}, separators=(",", ":"))
    with log.path.open("a") as file:
        file.write('{"parentUuid":null,"message":{"content":[{"type":"text","text":"Half ' + whole + "\n")
    assert home.only("prompts") == 2


def test_several_homes_are_watched_and_captured(home):
    first, second = Transcript(home), Transcript(home)
    for log in (first, second):
        log.user("Go")
    work = home.path / "work"
    (work / "projects/shop").mkdir(parents=True)
    (work / "sessions").mkdir()
    second.path.rename(work / "projects/shop" / second.path.name)
    status = second.says("busy")
    status.rename(work / "sessions" / status.name)
    (work / "settings.json").write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "tally"}]}]}}')
    both = ("--claude-home", ".claude", "--claude-home", "work")
    assert {row["id"]: row["state"] for row in home.ask("status", *both)} == {first.id: "ended", second.id: "working"}
    assert [row["name"] for row in home.ask("capture", "status", *both)] == ["tally"]
    assert home.only("id") == first.id
