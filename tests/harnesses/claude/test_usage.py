"""Each response counts once, and a count that is too low says so."""

import itertools
import json

import pytest

from tests.harnesses.claude.writing import Transcript


def respond(log, usage, words="Done.", stop="end_turn", **fields):
    message = {"id": "relay", "model": "claude-sonnet-4-6", "stop_reason": stop, "usage": usage}
    log.write("assistant", message=message | {"content": [{"type": "text", "text": words}]}, **fields)


def turn(log, **fields):
    log.user("Go")
    log.reply(**fields)
    log.notice("turn_duration")


def copy_of(home, original, first=0):
    fork = Transcript(home)
    lines = original.path.read_text().replace(original.id, fork.id).splitlines()[first:]
    fork.append(*map(json.loads, lines))
    fork.last = original.last
    return fork


def test_an_advisor_counts_once_under_its_own_model(home):
    log = Transcript(home)
    log.user("Go")
    own = {"type": "message", "input_tokens": 100, "output_tokens": 5}
    advice = {"type": "advisor_message", "model": "claude-opus-4-7", "input_tokens": 3000, "output_tokens": 150}
    for _ in range(2):
        respond(log, {"input_tokens": 200, "output_tokens": 10, "iterations": [own, advice, own]}, requestId="r")
    log.notice("compact_boundary")
    by_model = {row["model"]: row["tokens"] for row in home.ask("stats")["by_model"]}
    assert by_model == {"claude-opus-4-7": 3150, "claude-sonnet-4-6": 210}
    assert home.rows("compactions")[0]["tokens_before"] == 105


def test_responses_that_a_gateway_gives_one_id_are_told_apart(home):
    log = Transcript(home)
    for sent in (100, 200):
        log.user("Go")
        respond(log, {"input_tokens": sent - 50, "output_tokens": 1}, stop=None)
        respond(log, {"input_tokens": sent, "output_tokens": 10})
    assert home.only("tokens")["total"] == 320


@pytest.mark.parametrize(("output", "stop", "is_low"), [(2, None, True), (100, None, False), (2, "end_turn", False)])
def test_output_that_was_logged_too_early_is_a_lower_bound(home, output, stop, is_low):
    log = Transcript(home)
    log.user("Go")
    respond(log, {"input_tokens": 9000, "output_tokens": 1}, "word " * 40, None)
    respond(log, {"input_tokens": 9000, "output_tokens": output}, "word " * 40, stop)
    shown = home.run("stats").stdout
    assert home.only("tokens")["output_is_lower_bound"] == ("≥9" in shown) == ("$0.03+" in shown) == is_low


def test_the_size_after_a_compaction_is_the_next_request_unless_it_is_logged(home):
    log = Transcript(home)
    for facts in ({"preTokens": 9000}, {"preTokens": 9000, "postTokens": 40}):
        turn(log)
        log.notice("compact_boundary", compactMetadata=facts)
        log.user("Summary:\nShort.", isCompactSummary=True)
        home.catch_up()
    turn(log)
    assert [(row["tokens_after"], row["summary"]) for row in home.rows("compactions")] == [
        (90, "Short."),
        (40, "Short."),
    ]


def test_a_refusal_at_a_limit_fills_its_window(home):
    log = Transcript(home)
    log.user("Go")
    quota = {"status": "rejected", "rateLimitType": "seven_day_opus", "resetsAt": home.clock.now + 600}
    log.reply("You've hit your limit", model="<synthetic>", isApiErrorMessage=True, quotaLimits=quota)
    found = [(row["name"], row["window_minutes"], row["used_percent"], row["has_reset"]) for row in home.ask("limits")]
    assert found == [("opus", 10_080, 100, False)]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_unmarked_copies_count_once_whichever_is_read_first(home, order):
    original = Transcript(home)
    turn(original)
    fork = copy_of(home, original)
    turn(original)
    turn(fork)
    logs = [original, fork, copy_of(home, fork)]
    turn(logs[2])
    contents = [log.path.read_bytes() for log in logs]
    for log in logs:
        log.path.unlink()
    for number in order:
        logs[number].path.write_bytes(contents[number])
        home.catch_up()
    found = {row["id"]: (row["tokens"]["total"], row["forked_from"]) for row in home.rows("sessions")}
    assert [found[log.id] for log in logs] == [(200, None), (100, original.id), (100, fork.id)]
    original.path.unlink()
    assert home.totals() == {fork.id: 200, logs[2].id: 100}


def test_the_process_that_got_a_response_tells_the_original_although_it_went_on_last(home):
    original = Transcript(home)
    turn(original, session_id="the first")
    original.path.write_text(original.path.read_text().replace("the first", original.id))
    fork = copy_of(home, original)
    fork.path.write_text(fork.path.read_text().replace(f'"session_id": "{fork.id}"', f'"session_id": "{original.id}"'))
    turn(fork)
    turn(original)
    assert home.totals() == {original.id: 200, fork.id: 100}


def test_a_copy_that_starts_at_a_compaction_counts_once(home):
    original = Transcript(home)
    original.user("Go")
    original.call("ls", command="ls")
    original.result("ls")
    original.notice("compact_boundary")
    original.reply()
    fork = copy_of(home, original, first=3)
    turn(fork)
    assert (home.totals(), len(home.rows("compactions"))) == ({original.id: 200, fork.id: 100}, 1)
