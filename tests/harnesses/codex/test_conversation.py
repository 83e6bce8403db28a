"""What counts as a prompt, and what an agent is left asking when its turn ends."""

import json

import pytest

from tests.harnesses.codex.records import (
    call,
    completed,
    context,
    message,
    output,
    pick,
    reply,
    reported,
    script,
    shown,
)  # fmt: skip
from tests.homes import DONE, A, event, item, meta, prompt, started, token_count

FILES = "\n# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n"
BROWSER = '<in-app-browser-context source="ambient-ui-state">\n# In app browser:\n</in-app-browser-context>\n\n'
OWN_HEADING = "Some notes\n## My request:\nFix it"
CIPHERTEXT = "gAAAAAB" + "qx-_9" * 90 + "=="


def answer(question, words):
    rows = json.dumps([{"questionItemId": "id", "question": question, "answer": words}])
    return f"<send_user_message_question_reply>\n{rows}\n</send_user_message_question_reply>"


@pytest.mark.parametrize(
    ("sent", "typed"),
    [
        (f"{FILES}## My request:\nFix it\n", "Fix it"),
        (f"{FILES}## My request for Codex:\nFix it\n", "Fix it"),
        (f"{FILES}## My request:\n", "[a.png]"),
        (f"{BROWSER}## My request:\nFix it", "Fix it"),
        (f"{BROWSER}Fix it", "Fix it"),
        ("# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nFix it", "Fix it"),
        (OWN_HEADING, OWN_HEADING),
        ("<div>Fix it</div>", "<div>Fix it</div>"),
        (answer("Which?", "Rye"), "Rye"),
        (f"{FILES}## My request for Codex:\n{answer('Which?', 'Rye')}", "Rye"),
        ("<command-name>/fix</command-name>\n<command-args>it</command-args>", "/fix it"),
        ("<system-reminder>Be brief.</system-reminder>\nFix it", "Fix it"),
        ("<system-reminder>Be brief.</system-reminder>", None),
        ("<local-command-stdout>Goodbye!</local-command-stdout>", None),
        ("<task-notification>It ended.</task-notification>", None),
        ("[Request interrupted by user]", None),
        ("<codex_delegation>\n<input>Fix it</input>\n</codex_delegation>", None),
    ],
)  # fmt: skip
def test_a_prompt_is_what_the_person_typed(home, sent, typed):
    home.write(A, meta(A), started(11), message("user", sent), prompt(sent), reply(), DONE)
    assert (shown(home, "prompt", "text"), home.only("prompts")) == (([(typed,)], 1) if typed else ([], 0))


def test_a_bare_slash_command_gives_way_as_the_title(home):
    home.write(A, meta(A), prompt("<command-name>/clear</command-name>"), prompt("Fix it"), prompt("Again"))
    assert home.only("title") == "Fix it"


def goal(objective="Pass <all>", status="active"):
    return event("thread_goal_updated", goal={"objective": objective, "status": status})


RESTATED = message("user", '<codex_internal_context source="goal">\n<objective>\nPass &lt;all&gt;\n</objective>')
GOALS = {
    "set once": ([goal(), started(11), RESTATED, reply(), goal(status="paused")], ["Pass <all>"]),
    "only restated": ([started(11), RESTATED, reply()], ["Pass <all>"]),
    "also sent as a message": ([goal(), started(11), prompt("Pass <all>"), reply()], ["Pass <all>"]),
    "sent as a message first": ([started(11), prompt("/goal Pass <all>"), goal(), reply()], ["/goal Pass <all>"]),
    "replaced": ([goal("Build"), started(11), reply(), goal()], ["Build", "Pass <all>"]),
    "set by the model": ([started(11), prompt("Go"), call("c", "create_goal"), goal(), output("c", "{}")], ["Go"]),
}


@pytest.mark.parametrize(("records", "prompts"), GOALS.values(), ids=GOALS)
def test_a_goal_is_one_prompt_however_many_turns_it_takes(home, records, prompts):
    home.write(A, meta(A), *records, DONE, started(12), RESTATED, reply(), DONE)
    assert [typed for (typed,) in shown(home, "prompt", "text")] == prompts
    assert pick(home.rows("sessions"), "title", "turns") == [(prompts[0], 2)]


@pytest.mark.parametrize("report", [[], [reported("wc a", 2, source="user_shell", aggregated_output="no a\n")]])
def test_the_users_own_command_is_shown_once(home, report):
    result = "<result>\nExit code: 2\nDuration: 0.04 seconds\nOutput:\nno a\n\n</result>"
    told = message("user", f"<user_shell_command>\n<command>\nwc a\n</command>\n{result}\n</user_shell_command>")
    home.write(A, meta(A), started(11), *report, told, DONE)
    assert shown(home, "command", "text", "outcome", "exit_code", "output", "details") == [
        ("wc a", "failed", 2, "no a\n", {"by_user": True})
    ]
    assert pick(home.rows("sessions"), "prompts", "last_turn") == [(0, "completed")]


TURNS = {
    "nothing came back": ([started(11), prompt("Go")], "error"),
    "nothing came back for a goal": ([started(11), RESTATED], "error"),
    "an empty response": ([started(11), prompt("Go"), token_count(10, 10)], "completed"),
    "a manual compaction": ([started(11), ("compacted", {"message": ""})], "completed"),
    "a prompt that a hook blocked": ([started(11)], "completed"),
    "a review": ([started(11), prompt("Review"), event("exited_review_mode")], "completed"),
    "an imported command": ([event("task_started", turn_id="external-import-turn-1"), prompt("/exit")], "completed"),
}


@pytest.mark.parametrize(("records", "outcome"), TURNS.values(), ids=TURNS)
def test_a_prompt_that_the_model_never_answered_is_a_failure(home, records, outcome):
    home.write(A, meta(A), *records, event("task_complete", last_agent_message=None))
    assert home.only("last_turn") == outcome


def test_the_folder_is_that_of_the_latest_turn(home):
    home.write(A, meta(A), context(cwd="/home/dev/shop"), context(cwd="/home/dev/moved"), meta(A))
    assert home.only("cwd") == "/home/dev/moved"


def live_status(home, *records, **header):
    with home.write(A, meta(A, **header), *records).open("ab"):
        (row,) = home.ask("status")
    return row["state"], row["detail"]


ASKS = [
    call("q", "request_user_input_async", questions=[{"title": "Which bread?"}, {"title": "How many?"}]),
    output("q", '{"accepted":true}'),
]
QUESTIONS = {
    "unanswered": (ASKS, "asked: Which bread? How many?"),
    "a turn that nobody typed": ([*ASKS, DONE, started(12)], "asked: Which bread? How many?"),
    "half answered": ([*ASKS, prompt(answer("Which bread?", "Rye"))], "asked: How many?"),
    "answered": ([*ASKS, prompt(answer("Which bread?", "Rye")), prompt(answer("How many?", "2"))], '"Done."'),
    "answered in a plain message": ([*ASKS, DONE, started(12), prompt("Two of rye")], '"Done."'),
    "never shown": ([ASKS[0], output("q", "it is unavailable here")], '"Done."'),
    "in a script": (script('await tools.request_user_input_async({questions: [{title: "Why?"}]})'), "asked: Why?"),
}


@pytest.mark.parametrize(("records", "detail"), QUESTIONS.values(), ids=QUESTIONS)
def test_a_question_in_passing_stays_on_the_idle_row(home, records, detail):
    assert live_status(home, started(11), prompt("Go"), *records, reply(), DONE) == ("idle", detail)


PLANNING = [started(11), context(collaboration_mode={"mode": "plan"}), prompt("Plan")]
PLAN = completed("Plan", text="# Late fees\n\n1. Add a date.")
LEAVES_PLAN_MODE = event("thread_settings_applied", thread_settings={"collaboration_mode": {"mode": "default"}})
PLANS = {
    "proposed": ([PLAN, DONE], "cli", True),
    "only in the reply": ([message("assistant", "<proposed_plan>\n# Late fees\n"), reply(), DONE], "cli", True),
    "no plan yet": ([reply(), DONE], "cli", False),
    "interrupted": ([PLAN, event("turn_aborted")], "cli", False),
    "accepted": ([PLAN, DONE, started(12), prompt("Implement the plan."), reply(), DONE], "cli", False),
    "the mode was changed": ([PLAN, DONE, LEAVES_PLAN_MODE], "cli", False),
    "nobody to ask": ([PLAN, DONE], "exec", False),
}


@pytest.mark.parametrize(("records", "source", "waits"), PLANS.values(), ids=PLANS)
def test_a_proposed_plan_waits_for_an_answer(home, records, source, waits):
    state, detail = live_status(home, *PLANNING, *records, source=source)
    assert state == ("needs_answer" if waits else "idle")
    assert (detail == "Implement this plan? Late fees") == waits


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_ciphertext_is_named_and_never_printed(home, flags):
    sent = [
        {"type": "input_text", "text": "Payload:\n"},
        {"type": "encrypted_content", "encrypted_content": CIPHERTEXT},
    ]
    home.write(
        A,
        meta(A),
        call("a", "spawn_agent", task_name="tests", message=CIPHERTEXT),
        call("b", "send_message", target="tests", message=CIPHERTEXT),
        item("agent_message", author="/root/tests", content=sent),
    )
    printed = home.run("show", A, *flags).stdout
    assert "gAAAAA" not in printed
    assert printed.count("(encrypted)") == (4 if flags else 3)
