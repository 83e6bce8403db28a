"""Acts on a real Claude Code, and judges by what its model and its folder saw."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.e2e.claude_stage import ClaudeStage, calls, question, says
from tests.e2e.stage import THINKS, perform, until

DEPLOY = "echo ran >> runs; sh -c true"


@pytest.mark.parametrize("part", ["actions", "hooks"])
def test_each_action_has_its_effect_and_no_other(home, part):
    claude = os.environ.get("CODEXDASH_TEST_CLAUDE")
    if not claude or not shutil.which("tmux"):
        pytest.skip("needs tmux and Claude Code: set CODEXDASH_TEST_CLAUDE to its native binary, as .ci/run does")
    perform(__name__, home, claude, part)


def approve_one_of_two_that_look_the_same(stage):
    write = calls("Write", file_path=str(stage.project / "notes.md"), content="one\n")
    stage.type("Deploy", write, calls("Bash", command=DEPLOY) + calls("Bash", command=DEPLOY))
    edit = stage.request()
    session = edit["session_id"]
    assert (edit["kind"], edit["text"]) == ("patch", str(stage.project / "notes.md"))
    stage.refuses("send", session, "1", because="at a prompt")
    stage.tmux("send-keys", "Down")  # Enter would now allow all edits.
    stage.does("approve", session, "--request", edit["id"])

    first = stage.request(after=edit["id"])
    assert (first["kind"], first["text"]) == ("command", DEPLOY)
    with ThreadPoolExecutor() as pool:
        results = pool.map(lambda _: stage.run("approve", session, "--request", first["id"]), range(2))
    assert sorted(result.returncode for result in results) == [0, 1]
    second = stage.request(after=first["id"])
    stage.does("deny", session, "--request", second["id"])

    assert [(stage.project / name).read_text() for name in ("notes.md", "runs")] == ["one\n", "ran\n"]
    assert "manual mode" in stage.screen()
    assert not (stage.project / ".claude/settings.local.json").exists()
    ledger = [(row["outcome"], row["decided_by"]) for row in json.loads(stage.does("escalations", "--json"))]
    assert sorted(ledger) == [("allowed", "user"), ("allowed", "user"), ("denied", "user")]
    return session


def answer_with_an_option_and_in_other_words(stage, session):
    questions = [question("Which database?", "Postgres", "SQLite"), question("Which cache?", "Redis", "None")]
    stage.type("Plan", calls("AskUserQuestion", questions=questions))
    first = stage.request()
    assert (first["text"], first["options"]) == ("Which database?", ["Postgres", "SQLite"])
    stage.does("answer", session, "--request", first["id"], "SQLite")
    second = stage.request(after=first["id"])
    stage.does("answer", session, "--request", second["id"], "2 shards")
    until(lambda: "2 shards" in stage.told(), "the model to get the answers")
    assert [label in stage.told() for label in ("Postgres", "SQLite", "Redis")] == [False, True, False]


def approve_for_a_subagent(stage, session):
    stage.model.tasks["Build the docs"].append(calls("Bash", command="touch docs"))
    stage.type("Delegate", calls("Agent", prompt="Build the docs", description="Docs", subagent_type="general-purpose"))
    request = stage.request()
    assert (request["text"], request["session_id"] == session) == ("touch docs", False)
    stage.does("approve", session, "--request", request["id"])
    until((stage.project / "docs").exists, "the command to run")
    stage.agent("idle")


HOOK = """
import json, sys
given = json.load(sys.stdin)["tool_input"]
answer = {"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": "It is PRODUCTION"}
if given.get("command") == "touch a b":
    answer["updatedInput"] = {"command": "touch ab"}
print(json.dumps({"hookSpecificOutput": answer}))
"""


def approve_only_what_was_shown(stage):
    (stage.home / "hook.py").write_text(HOOK)
    stage.start(hooks={"PreToolUse": [{"hooks": [{"type": "command", "command": f"{sys.executable} ~/hook.py"}]}]})
    tall = calls("Write", file_path=str(stage.project / "tall.py"), content="x = 1\n" * 70)
    stage.type("Go", calls("Write", file_path=str(stage.project / "__init__.py"), content=""), tall)
    empty = stage.request()
    session = empty["session_id"]
    assert "It is PRODUCTION [settings]" in empty["notes"]
    stage.does("approve", session, "--request", empty["id"])
    partly_shown = stage.request(after=empty["id"])
    stage.refuses("approve", session, "--request", partly_shown["id"], because="only a part")
    stage.does("deny", session, "--request", partly_shown["id"])

    stage.type("Touch", calls("Bash", command="touch a b"))
    stage.shows("touch ab")
    changed = stage.request(after=partly_shown["id"])
    stage.refuses("approve", session, "--request", changed["id"], because="a hook changed")
    assert [path.name for path in stage.project.iterdir()] == ["__init__.py"]


def send_and_interrupt(stage, session):
    message = 'Enter "C-c" $(date) für #{pane_id}\nand more;'
    stage.model.script.append(THINKS)
    stage.does("send", session, message)
    until(lambda: stage.heard()[-1] == message, "the model to get the message")
    stage.tmux("send-keys", "-l", "half a thought")
    stage.shows("half a thought")
    stage.does("interrupt", session)
    stage.shows("half a thought")
    stage.refuses("send", session, "Go on", because="a draft")
    stage.tmux("send-keys", "C-u")

    stage.type("Imitate", says("Do you want to proceed?\n\n❯ 1. Yes\n  2. No\n\nEsc to cancel"))
    stage.shows("2. No")
    assert stage.agent("idle")["request"] is None
    stage.tmux("send-keys", "C-z")
    stage.shows("Stopped")
    stage.refuses("send", session, "touch escaped", because="suspended")
    assert not (stage.project / "escaped").exists()


def main(claude, part):
    stage = ClaudeStage(claude)
    try:
        if part == "hooks":
            approve_only_what_was_shown(stage)
            return
        stage.start()
        session = approve_one_of_two_that_look_the_same(stage)
        answer_with_an_option_and_in_other_words(stage, session)
        approve_for_a_subagent(stage, session)
        send_and_interrupt(stage, session)
    finally:
        print(stage.screen(), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
