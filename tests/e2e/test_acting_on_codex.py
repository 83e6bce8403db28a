"""Acts on a real Codex, and judges by what its model and its folder saw."""

import json
import os
import shutil
import sys

import pytest

from tests.e2e.stage import THINKS, Stage, calls, perform, says, until


@pytest.mark.parametrize("flags", [[], ["--no-daemon"]], ids=["daemon", "tmux"])
def test_each_action_has_its_effect_and_no_other(home, flags):
    codex = os.environ.get("CODEXDASH_TEST_CODEX")
    if not codex or not shutil.which("tmux"):
        pytest.skip("needs tmux and Codex: set CODEXDASH_TEST_CODEX to its native binary, as .ci/run does")
    perform(__name__, home, codex, *flags)


def approve_one_of_two_that_look_the_same(stage):
    runs = stage.home / "runs"
    command = f"echo ran >> {runs}"
    wish = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?"}
    stage.model.script += [calls("exec_command", **wish), calls("exec_command", **wish)]
    stage.type("Deploy")
    first = stage.request()
    session = first["session_id"]
    assert (first["kind"], first["text"]) == ("command", command)
    stage.refuses("approve", session, "--request", first["id"], "--read-only", because="turned off")
    stage.refuses("send", session, "yes", because="at a prompt")
    stage.tmux("send-keys", "Down")  # Enter would no longer approve once.
    stage.does("approve", session, "--request", first["id"])

    second = stage.request(after=first["id"])
    stage.refuses("approve", session, "--request", first["id"], because="no longer open")
    stage.does("deny", session, "--request", second["id"])
    assert (runs.read_text(), list(stage.home.glob(".codex/rules/*"))) == ("ran\n", [])
    ledger = [(row["outcome"], row["decided_by"]) for row in json.loads(stage.does("escalations", "--json"))]
    assert sorted(ledger) == [("allowed", "user"), ("denied", "user")]
    return session


def send_and_interrupt(stage, session, *, has_daemon):
    stage.refuses("interrupt", session, because="not in a turn")
    message = 'Enter "C-c" $(date) für #{pane_id}\nand @more'
    stage.model.script.append(THINKS)
    stage.does("send", session, message)
    until(lambda: stage.heard() == ["Deploy", message], "the model to get the message")
    stage.does("interrupt", session)
    stage.agent("idle")

    command = f"!touch {stage.home}/escaped"
    if has_daemon:
        stage.does("send", session, command)
        until(lambda: command in stage.heard(), "the model to get the plain words")
        stage.agent("idle")
    else:
        stage.refuses("send", session, command, because="as a command")
        stage.tmux("send-keys", "C-z")
        until(lambda: "Stopped" in stage.screen(), "the shell")
        stage.refuses("send", session, command[1:], because="suspended")
        stage.tmux("send-keys", "clear; fg", "Enter")
        until(lambda: "Ask Codex" in stage.screen() and "Stopped" not in stage.screen(), "Codex to come back")
    assert not (stage.home / "escaped").exists()


def answer_with_an_option_and_in_other_words(stage, session):
    options = [{"label": "Postgres", "description": "A server."}, {"label": "SQLite", "description": "A file."}]
    question = {"id": "db", "header": "Database", "question": "Which database?", "options": options}
    stage.model.script += [*(calls("request_user_input", questions=[question]) for _ in "12"), says("Noted.")]
    stage.tmux("send-keys", "BTab")
    until(lambda: "Plan mode" in stage.screen(), "plan mode")
    stage.type("Plan")
    first = stage.request()
    assert (first["text"], first["options"]) == ("Which database?", ["Postgres", "SQLite"])
    stage.refuses("approve", session, "--request", first["id"], because="is a question")
    stage.does("answer", session, "--request", first["id"], "SQLite")
    second = stage.request(after=first["id"])
    assert json.loads(stage.told()) == {"answers": {"db": {"answers": ["SQLite"]}}}
    stage.does("answer", session, "--request", second["id"], "2 Redis shards")
    until(lambda: "2 Redis shards" in stage.told(), "the model to get the answer")
    assert "Postgres" not in stage.told()


def main(codex, *flags):
    stage = Stage(codex, flags)
    try:
        session = approve_one_of_two_that_look_the_same(stage)
        send_and_interrupt(stage, session, has_daemon=not flags)
        answer_with_an_option_and_in_other_words(stage, session)
    finally:
        print(stage.screen(), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
