"""What a rollout says about its session."""

from tests.homes import A, B, C, event, meta, prompt


def test_a_long_first_line(home):
    home.write(A, meta(A, base_instructions={"text": "x" * 200_000}))
    assert home.only("id") == A


def test_times_come_from_the_records(home):
    home.write(A, (*meta(A), {"timestamp": "2026-07-22T20:01:00.000Z"}), folder=".codex/sessions/2026/07/23")
    assert home.only("started_at") == "2026-07-22T20:01:00.000Z"


def test_a_thread_is_its_id_and_not_its_file_or_its_root(home):
    home.write(A, meta(A, session_id=A), prompt("One"))
    home.write(A, meta(A, session_id=A), prompt("Two"), suffix=f"_{C}")
    home.write(B, meta(B, session_id=A), prompt("Other"))
    assert {row["id"]: row["prompts"] for row in home.rows("sessions")} == {A: 2, B: 1}


def test_the_real_prompt_once(home):
    thread = home.thread()
    thread.prompt("Fix the cart")
    (home.path / ".codex/session_index.jsonl").unlink()
    assert (home.only("title"), home.only("prompts")) == ("Fix the cart", 1)


def test_a_failed_turn_is_an_error_with_its_reason_and_an_aborted_one_is_over(home):
    failed = home.thread()
    failed.prompt("Go")
    failed.end_turn("You've hit your usage limit.")
    home.write(A, meta(A), event("turn_aborted", reason="interrupted"))
    assert {row["id"]: row["last_turn"] for row in home.rows("sessions")} == {failed.id: "error", A: "interrupted"}
    assert [(r["state"], r["detail"]) for r in home.ask("status", "--session", failed.id)] == [
        ("error", "You've hit your usage limit.")
    ]


def test_one_script_holds_several_commands(home):
    items = home.copy("codex-0.177.3").ask("show", home.id("code_mode_nested"))["items"]
    commands = [row["text"] for row in items if row["kind"] == "command"]
    assert commands == ["./scripts/test.sh", "./scripts/install.sh", "./scripts/deploy.sh staging"]


def test_records_with_one_ordinal_are_both_kept(home):
    home.write(A, meta(A), (*prompt("One"), {"ordinal": 7}), (*prompt("Two"), {"ordinal": 7}))
    assert home.only("prompts") == 2


def test_a_compaction_and_its_echo_are_one(home):
    echoes = (event("context_compacted"), event("item_completed", item={"type": "ContextCompaction"}))
    first, second = (("compacted", {"message": "", "window_id": window}) for window in (1, B))
    home.write(A, meta(A), first, echoes[0], second, echoes[1])
    assert len(home.rows("compactions")) == 2


def test_a_patch_counts_its_lines_added_and_removed(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.edit("a.py", " same\n-old\n+one\n+two\n+three")
    (patch,) = [row["details"] for row in home.ask("show", thread.id)["items"] if row["kind"] == "patch"]
    assert (patch["files"], patch["added"], patch["removed"]) == (["a.py"], 3, 1)
