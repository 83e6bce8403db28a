"""What the recordings' `expected.json` does not cover, and the shapes that only long real sessions have."""

import shutil

import pytest

from dashboard.harnesses.claude.transcript import replays
from dashboard.model.scope import Scope
from tests.harnesses.claude.writing import Transcript
from tests.homes import FIXTURES


def items(home, scenario, kind, number=0):
    return [row for row in home.ask("show", home.id(scenario, number))["items"] if row["kind"] == kind]


def test_commands_have_their_exit_code_and_output(home):
    rows = items(home.copy("claude-2.1.358"), "allowed_command", "command")
    assert [(row["text"], row["outcome"], row["exit_code"], row["output"]) for row in rows] == [
        ("./scripts/build.sh all", "completed", 0, "build.sh all finished"),
        ("./scripts/broken.sh", "failed", 3, "cannot reach the registry"),
    ]
    assert items(home, "background_command", "command")[0]["outcome"] == "background"
    assert items(home, "question_answered", "question")[0]["output"] == "Postgres"


async def test_an_edit_has_the_diff_that_was_applied(home):
    home.copy("claude-2.1.358")
    async with home.backend() as backend:
        timeline = await backend.timeline(await backend.session(home.id("edit")), (await backend.look()).live)
        patches = [entry.item for entry in timeline.entries if entry.item.kind == "patch"]
        bodies = await backend.bodies(patches)
    changes = [change for patch in patches for change in patch.detail.files]
    assert [(each.path, each.kind, each.added, each.removed) for each in changes] == [
        ("app.py", "update", 1, 1),
        ("notes.md", "add", 2, 0),
    ]
    assert bodies[patches[0].id].source == "*** app.py\n@@ -1,1 +1,1 @@\n-RATE = 0.1\n+RATE = 0.15"


def test_a_refused_edit_shows_what_was_asked_and_why_not(home):
    log = Transcript(home)
    log.user("Go")
    log.call("1", "Edit", file_path="/home/dev/shop/a.py", old_string="a\nb", new_string="a\nc\nd")
    log.result("1", "The user doesn't want to proceed. To tell you how to proceed, the user said:\nUse e", True)
    assert ("patch", "declined") in log.shown("kind", "outcome")
    assert "@@\n a\n-b\n+c\n+d" in home.run("show", log.id, "--markdown").stdout
    (row,) = home.rows("escalations")
    assert (row["kind"], row["outcome"], row["decided_by"], row["reason"]) == ("patch", "denied", "user", "Use e")


@pytest.mark.parametrize("recording", ["claude-2.0.74", "claude-2.1.224", "claude-2.1.358"])
def test_a_command_that_was_interrupted_was_not_refused(home, recording):
    assert items(home.copy(recording), "interrupted", "command")[0]["outcome"] == "aborted"
    assert home.rows("escalations", home.id("interrupted")) == []


def test_each_prompt_has_its_decider(home):
    home.copy("claude-2.1.358")

    def decided(scenario):
        return [
            (row["outcome"], row["decided_by"], row["wait_ms"]) for row in home.rows("escalations", home.id(scenario))
        ]

    assert decided("approval_approved") == [("allowed", "user", 2102)]
    assert decided("print_mode") == [("denied", "policy", 16)]
    assert decided("auto_mode") == [("allowed", "auto_review", 3201), ("denied", "auto_review", 36)]
    assert decided("hook_answers") == [("allowed", "hook", 136), ("denied", "hook", 201)]
    assert decided("rewind_and_forks") == [("allowed", "user", 1624), ("allowed", "user", 2327)]
    assert decided("allowed_command") == decided("hooks_blocking") == []


async def test_a_compaction_says_what_it_kept_and_dropped(home):
    home.copy("claude-2.1.224")
    async with home.backend() as backend:
        (row,) = await backend.compactions(Scope(session_id=home.id("compact_manual")))
        detail = await backend.compaction_detail(row)
    facts = row.item.detail
    assert (facts.tokens_before, facts.tokens_after) == (14363, 243)
    assert row.item.text == "The user is reviewing the tax rate in app.py."
    assert [held.text for held in detail.held if held.kept] == ["Usual enough."]
    assert (facts.kept, facts.dropped) == (detail.contents(kept=True), detail.contents(kept=False))
    assert (facts.dropped.prompts, facts.dropped.replies, facts.dropped.tool_calls) == (2, 1, 1)


def test_skills_rewinds_tasks_and_the_users_own_commands(home):
    home.copy("claude-2.1.358")
    shown = home.run("show", home.id("rewind_and_forks")).stdout
    prompts = [row["text"] for row in items(home, "rewind_and_forks", "prompt")]
    assert prompts == ["/audit the rate", "Two things", "Plan", "Wrong turn", "Right turn"]
    assert shown.count("prompt (rewound)") == 1 and "prompt (rewound)\n    Wrong turn" in shown
    assert "[>] Step one" in shown
    assert items(home, "rewind_and_forks", "command")[-1]["output"] == "hi"
    assert [row["session_id"] for row in home.ask("search", "Two things")] == [home.id("rewind_and_forks")]


async def test_instructions_are_listed_with_their_text(home):
    home.copy("claude-2.1.358")
    async with home.backend() as backend:
        session = await backend.session(home.id("rewind_and_forks"))
        timeline = await backend.timeline(session, (await backend.look()).live)
        given = [entry.item for entry in timeline.instructions if entry.item.kind == "instruction"]
        bodies = await backend.bodies(given)
    assert {item.name.rpartition("/")[2]: bodies[item.id].source for item in given} == {
        "CLAUDE.md": "Always be brief.",
        "system prompt": "You maintain a toy project.",
    }


def test_a_fork_with_no_mark_of_its_own_is_found_in_its_parents_file(home):
    shutil.copytree(FIXTURES / "claude-unmarked-forks", home.path, dirs_exist_ok=True)
    fork, parent = sorted(home.rows("sessions"), key=lambda row: row["prompts"])
    assert (fork["forked_from"], fork["prompts"], fork["tokens"]["total"]) == (parent["id"], 1, 14363)
    assert (parent["forked_from"], parent["prompts"], parent["tokens"]["total"]) == (None, 2, 27301)


def test_the_users_title_wins_and_another_sessions_is_ignored(home):
    log = Transcript(home)
    log.append({"type": "summary", "summary": "Of another session", "leafUuid": "elsewhere"})
    log.user("First words")
    assert home.only("title") == "First words"
    log.append({"type": "ai-title", "aiTitle": "A guess"})
    assert home.only("title") == "A guess"
    log.append({"type": "custom-title", "customTitle": "Chosen"}, {"type": "ai-title", "aiTitle": "Another guess"})
    assert home.only("title") == "Chosen"
    assert [row["kind"] for row in home.ask("search", "Chosen")] == ["title"]
    assert log.shown("kind") == [("turn",), ("prompt",)]


def test_only_what_was_typed_is_a_prompt(home):
    log = Transcript(home)
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 1000}}
    log.user(
        [{"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}, {"type": "text", "text": "Fix"}, image]
    )
    log.user("<system-reminder>\nA note\n</system-reminder>\n<b> is bold")
    log.user("<system-reminder>Only a note</system-reminder>")
    log.user("<command-name>/model</command-name>")
    log.user('<teammate-message teammate_id="ada" color="red">\nReady\n</teammate-message>')
    log.attach("queued_command", prompt="<task-notification><summary>Built</summary></task-notification>")
    said = [row for row in log.shown("kind", "text") if row[0] != "turn"]
    assert said == [("prompt", "Fix\n[image]"), ("prompt", "<b> is bold"), ("message", "Ready"), ("message", "Built")]
    assert (home.only("prompts"), home.only("context_used_percent")) == (2, None)


def test_a_prompt_that_only_the_queue_shows_counts_once(home):
    log = Transcript(home, version="2.0.74")
    log.user("Go")
    for words in ("And this", "And that"):
        log.append({"type": "queue-operation", "operation": "enqueue", "content": words})
        log.append({"type": "queue-operation", "operation": "remove"})
    log.attach("queued_command", prompt="And that")
    assert [text for kind, text in log.shown("kind", "text") if kind == "prompt"] == ["Go", "And this", "And that"]


def test_a_response_counts_once_from_its_last_record(home):
    log = Transcript(home)
    log.user("Go")
    log.reply("First block", stop=None, response_id="one", output=1)
    assert home.only("tokens")["total"] == 91
    log.reply("Second block", stop=None, response_id="one", output=30)
    log.reply("No response requested.", model="<synthetic>")
    assert (home.only("tokens")["total"], home.only("turns"), home.only("model")) == (120, 1, "claude-opus-5")
    assert home.ask("stats")["tokens"]["total"] == 120


def test_an_error_that_the_model_recovers_from_is_none(home):
    log = Transcript(home)
    log.user("Go")
    log.reply("Prompt is too long", model="<synthetic>", isApiErrorMessage=True)
    assert (home.only("last_turn"), home.only("errors")) == ("error", 1)
    log.reply()
    assert (home.only("last_turn"), home.only("errors"), home.only("turns")) == ("completed", 0, 1)


def test_history_that_is_written_again_counts_once_but_a_clock_may_go_back(home, monkeypatch):
    monkeypatch.setattr(replays, "_REMEMBERED", 4)
    log = Transcript(home)
    written = [record for number in range(12) for record in (log.user(f"Step {number}"), log.reply())]
    log.append(*written)
    home.tick(-3600)
    log.user("After the clock was set back")
    log.reply()
    assert (home.only("prompts"), home.only("turns"), home.only("tokens")["total"]) == (13, 13, 1300)


def test_a_subagent_inside_its_parents_file_costs_tokens_but_ends_no_turn(home):
    log = Transcript(home, version="1.0.60")
    log.user("Go")
    log.call("1", "Task", description="Look")
    log.user("Look around", isSidechain=True)
    log.reply("Nothing there", model="claude-haiku", isSidechain=True)
    (row,) = home.rows("sessions")
    assert (row["prompts"], row["last_turn"], row["model"]) == (1, "unfinished", "claude-opus-5")
    assert row["tokens"]["total"] == 200


def test_copies_in_subagents_and_in_other_folders_are_not_counted(home):
    log = Transcript(home)
    history = [log.user("Go"), log.call("1", "Agent", description="Look")]
    Transcript(home, log, "acompact-1f2e3d").append(*history)
    fork = Transcript(home, log, "a1b2c3")
    fork.append({"type": "fork-context-ref", "parentSessionId": log.id}, history[1])
    fork.user([{"type": "tool_result", "tool_use_id": "1", "content": "Started"}, {"type": "text", "text": "Look"}])
    fork.reply(output=1)
    shutil.copytree(log.path.parent, log.path.parent.with_name("-home-dev-moved"))
    assert home.totals() == {log.id: 100, "a1b2c3": 91}


def test_hcom_names_the_agent_and_its_messages_are_no_failed_hooks(home):
    log = Transcript(home)
    log.attach("hook_additional_context", hookEvent="SessionStart", content=["[HCOM SESSION]\n- Your name: luna"])
    log.user("Go")
    log.reply()
    error = "[hcom poll]: <hcom>[new message #7] nova → luna: Ready?</hcom>"
    log.user(f"Stop hook feedback:\n{error}", isMeta=True)
    log.notice("stop_hook_summary", hookInfos=[{"command": "hcom poll"}], hookErrors=[error])
    assert log.shown("kind", "text")[-1] == ("message", "Ready?")
    assert home.rows("hooks") == []
    assert "luna" in home.run("sessions", "--json").stdout


def test_unknown_records_beside_the_conversation_are_only_a_note(home):
    log = Transcript(home)
    log.user("Go")
    log.append(*[{"type": "brand-new"}] * 2, {"type": "observer", "message": {}})
    log.attach("another_reminder")
    log.notice("fresh_notice")
    assert {row["subject"]: (row["level"], row["count"]) for row in home.ask("doctor")["drift"]} == {
        "observer": ("problem", 1),
        "brand-new": ("note", 2),
        "system/fresh_notice": ("note", 1),
    }


def test_a_huge_number_leaves_the_arguments_of_a_call_readable(home):
    transcript = Transcript(home)
    transcript.user("Go")
    transcript.call("one", "mcp__bank__pay", wei=10**20)
    assert home.ask("show", transcript.id)["items"][-1]["text"] == '{"wei":100000000000000000000}'
