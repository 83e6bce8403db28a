"""Faults that have been reported in other programs that read these logs. The numbers are the rows of docs/faults.md."""

import json
import os
import subprocess
import threading
import time

import pytest
import watchfiles
import zstandard

from dashboard.index import parsing
from dashboard.index.jobs import Job
from dashboard.index.writer import Writer
from dashboard.live import observer
from dashboard.sources import discovery, lines
from dashboard.system import processes
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import event, item, meta, prompt, token_count, usage, uuid7

A, B, C = uuid7(10), uuid7(20), uuid7(30)
DONE = event("task_complete")


def started(number):
    return event("task_started", turn_id=uuid7(number))


def spawned_by(parent):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}


def totals(home):
    return {row["id"]: row["tokens"]["total"] for row in home.rows("sessions")}


def only(home, field):
    (row,) = home.rows("sessions")
    return row[field]


@pytest.fixture
def bytes_read(monkeypatch):
    """The ranges of the lines that this process parses."""
    seen, real = [], lines.read_lines
    monkeypatch.setattr(lines, "read_lines", lambda *args: (seen.append(line[:2]) or line for line in real(*args)))
    return seen


@pytest.fixture
def no_file_events(monkeypatch):
    def exhausted(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", exhausted)


def test_01_an_80_mb_line_is_one_compaction_and_the_rest_is_read(home):
    image = {"type": "input_image", "image_url": "A" * 80_000_000}
    history = [{"type": "message", "role": "user", "content": [image]}]
    home.write(A, meta(A), started(11), ("compacted", {"message": "", "replacement_history": history}), DONE)
    assert (len(home.rows("compactions")), only(home, "last_turn")) == (1, "completed")
    assert home.settings.index_path.stat().st_size < 1_000_000


def test_02_a_huge_file_comes_in_resumable_batches_past_4_gib(home):
    path = home.write(A, meta(A), *[item("reasoning", encrypted_content="x" * 3_000_000)] * 4)
    (log,) = discovery.scan(discovery.roots(home.settings)).values()
    batches = list(parsing.batches(Job(log, None, None)))
    assert len(batches) > 2
    resumed = list(parsing.batches(Job(log, batches[0].cursor, batches[0].state)))
    assert (resumed[0].restart, resumed[-1].cursor) == (False, batches[-1].cursor)
    with path.open("r+b") as file:
        file.seek(5 << 30)
        file.write(home.line(*prompt("far")))
    (start, _, line), *_ = lines.read_lines(str(path), 5 << 30)
    assert (start, b"far" in line) == (5 << 30, True)
    path.unlink()


def test_03_recent_files_go_first_and_a_warm_start_reads_nothing(home, monkeypatch):
    for number, age in ((1, 300), (2, 100), (3, 200)):
        os.utime(home.write(uuid7(number), meta(uuid7(number))), (time.time() - age,) * 2)
    opened, real = [], lines.read_lines
    monkeypatch.setattr(lines, "read_lines", lambda path, offset: opened.append(path[-7]) or real(path, offset))
    home.catch_up()
    home.catch_up()
    assert opened == ["2", "3", "1"]


def test_04_an_append_costs_its_own_bytes_and_a_bad_file_is_not_retried(home, bytes_read):
    size = home.write(A, meta(A), *[prompt("old")] * 100).stat().st_size
    bad = home.path / f".codex/sessions/rollout-{B}.jsonl.zst"
    bad.write_bytes(b"not zstd")
    home.catch_up()
    bytes_read.clear()
    path = home.write(A, prompt("new"))
    assert only(home, "prompts") == 101
    assert bytes_read == [(size, path.stat().st_size)]
    writer = Writer(home.settings.index_path)
    assert writer.compare(discovery.scan(discovery.roots(home.settings))) == ([], {})
    writer.close()


def test_05_a_long_first_line(home):
    home.write(A, meta(A, base_instructions={"text": "x" * 200_000}))
    assert only(home, "id") == A


def test_06_a_child_that_replays_its_parent_counts_only_its_own_turn(home):
    replay = [meta(A), started(11), prompt("Parent's"), token_count(9000, 9000), DONE]
    home.write(B, meta(B, forked_from_id=A, **spawned_by(A)), *replay, started(21), token_count(9500, 500), DONE)
    assert (totals(home), only(home, "parent_id")) == ({B: 500}, A)


def test_07_siblings_with_one_prefix_and_no_parent_header(home):
    prefix = [started(11), token_count(9000, 9000), DONE]
    home.write(A, meta(A), *prefix)
    for child, turn in ((B, 21), (C, 31)):
        home.write(child, meta(child, **spawned_by(A)), *prefix, started(turn), token_count(9500, 500), DONE)
    assert totals(home) == {A: 9000, B: 500, C: 500}


@pytest.mark.parametrize(
    ("counts", "total"),
    [
        ([(1000, 1000), (1000, 1000), (1000, 1000)], 1000),
        ([(1000, 1000), (50, 50), (120, 70)], 1120),
        ([(1000, 1000), (900, 100), (1100, 100)], 1100),
        ([(900, 900), (1000, 100), (900, 900), (1100, 100)], 1100),
        ([(1000, 1000), (1200, 1200)], 2200),
    ],
    ids=["08 repeated", "09 restart", "09 stale dip", "09 stale first count", "09 restart above the old total"],
)
def test_08_09_cumulative_counts(home, counts, total):
    home.write(A, meta(A), *(token_count(*count) for count in counts))
    assert totals(home) == {A: total}


def test_10_both_ledgers_count_each_response_once_with_the_compaction(home):
    def record(name, tokens):
        return "token_usage_record", {"thread_id": A, "response_id": name, "usage": usage(tokens)}

    both = [record("r1", 100), token_count(200, 100), record("r1", 100)]
    home.write(
        A,
        meta(A),
        token_count(100, 100),
        *both,
        record("r2", 700),
        ("compacted", {"message": ""}),
        record("r3", 5),
        token_count(205, 5),
    )
    assert totals(home) == {A: 905}


async def test_11_12_13_polling_alone_sees_appends_new_files_and_deletions(home, no_file_events):
    thread = home.thread()
    thread.prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "● working")
        before = thread.path.stat()
        thread.command("through an open descriptor")
        os.utime(thread.path, ns=(before.st_atime_ns, before.st_mtime_ns))
        await shows(pilot.app, "through an open descriptor")
        thread.hook("ruff", "in-a-new-folder").exits("no", 1)
        await shows(pilot.app, "ruff/in-a-new-folder")
        other = home.thread("elsewhere")
        await shows(pilot.app, "elsewhere")
        other.path.unlink()
        await until(lambda: "elsewhere" not in screen_text(pilot.app), "the deleted session to go")


def test_13_doctor_says_when_there_is_only_polling(home, no_file_events):
    home.thread()
    assert home.ask("doctor")["watcher"][0]["mode"] == "polling"


async def test_14_a_months_old_file_becomes_live(home, no_file_events):
    home.tick(-200 * 86_400)
    old = home.write(A, meta(A), started(11), prompt("Long ago"), DONE, folder=".codex/sessions/2025/01/01")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "· ended")
        home.tick(200 * 86_400)
        with old.open("ab", buffering=0) as file:
            file.write(home.line(*started(12)))
            await shows(pilot.app, "● working")


def test_15_times_come_from_the_records(home):
    home.write(A, (*meta(A), {"timestamp": "2026-07-22T20:01:00.000Z"}), folder=".codex/sessions/2026/07/23")
    assert only(home, "started_at") == "2026-07-22T20:01:00.000Z"


def test_16_an_archived_file_is_the_same_session(home):
    path = home.write(A, meta(A), prompt("Go"), token_count(70, 70))
    archived = home.path / ".codex/archived_sessions" / path.name
    archived.parent.mkdir()
    archived.write_bytes(path.read_bytes())
    assert (totals(home), only(home, "archived")) == ({A: 70}, False)
    path.unlink()
    assert (totals(home), only(home, "archived")) == ({A: 70}, True)
    archived.rename(path)
    assert (totals(home), only(home, "archived"), only(home, "prompts")) == ({A: 70}, False, 1)


def test_17_plain_then_both_then_compressed_then_plain(home):
    path = home.write(A, meta(A), prompt("Go"), token_count(70, 70))
    content, packed = path.read_bytes(), path.with_suffix(".jsonl.zst")
    steps = (
        lambda: packed.write_bytes(zstandard.compress(content)),
        path.unlink,
        lambda: path.write_bytes(content),
        packed.unlink,
    )
    for step in (lambda: None, *steps):
        step()
        assert (totals(home), only(home, "prompts")) == ({A: 70}, 1)


def test_18_a_thread_is_its_id_and_not_its_file_or_its_root(home):
    home.write(A, meta(A, session_id=A), prompt("One"))
    home.write(A, meta(A, session_id=A), prompt("Two"), suffix=f"_{C}")
    home.write(B, meta(B, session_id=A), prompt("Other"))
    assert {row["id"]: row["prompts"] for row in home.rows("sessions")} == {A: 2, B: 1}


async def test_19_a_reviewer_is_no_row_and_no_alert(home):
    home.thread().prompt("Go")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await shows(pilot.app, "● working")
        home.clock.now = time.time() - 600
        home.write(B, meta(B, source={"subagent": {"other": "guardian"}}), started(21))
        home.clock.now = time.time()
        home.write(B, event("task_complete", last_agent_message='{"outcome": "allow"}'))
        await until(
            lambda: B in pilot.app.snapshot.moment.statuses and pilot.app.snapshot.moment.statuses[B][0].turn_ended_at
        )
        assert (len(pilot.app.snapshot.agents), len(pilot.app._notifications)) == (1, 0)


def test_20_the_real_prompt_once(home):
    thread = home.thread()
    thread.prompt("Fix the cart")
    (home.path / ".codex/session_index.jsonl").unlink()
    assert (only(home, "title"), only(home, "prompts")) == ("Fix the cart", 1)


@pytest.mark.parametrize(
    ("justification", "reviewer", "state", "certain"),
    [(None, "user", "working", True), (None, "auto_review", "working", True),
     ("Why?", "user", "needs_approval", False), ("Why?", "auto_review", "working", True)],
)  # fmt: skip
def test_21_a_slow_call_needs_you_only_with_evidence(home, justification, reviewer, state, certain):
    thread = home.thread()
    thread.prompt("Go")
    thread.write("turn_context", approvals_reviewer=reviewer)
    thread.command("sleep 600", justification)
    assert [(row["state"], row["certain"]) for row in home.ask("status")] == [(state, certain)]


def test_22_an_open_turn_with_no_writer_has_ended_and_a_held_finished_one_is_idle(home):
    dead, resting = home.thread("dead"), home.thread("resting")
    dead.prompt("Go")
    dead.command("deploy", "May I?")
    dead.close()
    resting.prompt("Go")
    resting.end_turn()
    with dead.path.open("rb"):  # A pager is no owner.
        assert {row["id"]: row["state"] for row in home.ask("status")} == {dead.id: "ended", resting.id: "idle"}
    assert [row["outcome"] for row in home.rows("escalations")] == ["abandoned"]


async def test_23_a_slow_probe_leaves_the_screen_working_and_the_state_unknown(home, monkeypatch):
    release, real = threading.Event(), processes.ProcessProbe.look
    monkeypatch.setattr(processes.ProcessProbe, "look", lambda *args, **kw: release.wait(30) and real(*args, **kw))
    home.thread().prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "? unknown")
        await press(pilot, "enter")
        await shows(pilot.app, "could not be inspected")
        release.set()
        await shows(pilot.app, "● working")


def test_23_a_failing_probe_gives_unknown(home, monkeypatch):
    def fail():
        raise OSError

    monkeypatch.setattr(observer.psutil, "pids", fail)
    home.thread().prompt("Go")
    assert [(row["state"], row["certain"]) for row in home.ask("status")] == [("unknown", False)]


def test_24_a_failed_turn_is_an_error_with_its_reason_and_an_aborted_one_is_over(home):
    failed = home.thread()
    failed.prompt("Go")
    failed.end_turn("You've hit your usage limit.")
    home.write(A, meta(A), event("turn_aborted", reason="interrupted"))
    assert {row["id"]: row["last_turn"] for row in home.rows("sessions")} == {failed.id: "error", A: "interrupted"}
    assert [(r["state"], r["detail"]) for r in home.ask("status", "--session", failed.id)] == [
        ("error", "You've hit your usage limit.")
    ]


def test_25_one_script_holds_several_commands(home):
    items = home.copy("codex-0.177.3").ask("show", home.id("code_mode_nested"))["items"]
    commands = [row["text"] for row in items if row["kind"] == "command"]
    assert commands == ["./scripts/test.sh", "./scripts/install.sh", "./scripts/deploy.sh staging"]


def test_26_a_hook_that_never_fired_is_named_and_a_run_with_no_transcript_is_tracked(home):
    hooks = home.path / ".codex/hooks.json"
    hooks.parent.mkdir()
    hooks.write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}')
    home.run("capture", "on", "--yes")
    assert "never fired" in home.run("capture", "status").stdout
    wrapped = json.loads(hooks.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    payload = {"session_id": A, "hook_event_name": "Stop", "transcript_path": None}
    subprocess.run(["sh", "-c", wrapped], input=json.dumps(payload).encode(), check=True)
    assert "never fired" not in home.run("capture", "status").stdout
    assert only(home, "id") == A


def test_27_records_with_one_ordinal_are_both_kept(home):
    home.write(A, meta(A), (*prompt("One"), {"ordinal": 7}), (*prompt("Two"), {"ordinal": 7}))
    assert only(home, "prompts") == 2


def test_28_broken_lines_are_counted_and_the_tail_is_waited_for(home):
    whole = home.line(*prompt("Retried"))
    home.write(A, meta(A), whole[:60] + b"\n", whole, whole[:-4] + b"\xe6\x87\n", whole[:70], whole, whole[:50])
    assert (only(home, "prompts"), home.ask("doctor")["skipped"][0]["lines"]) == (2, 3)
    home.write(A, whole[50:])
    assert (only(home, "prompts"), home.ask("doctor")["skipped"][0]["lines"]) == (3, 3)


def test_29_only_a_line_feed_ends_a_record(home):
    home.write(A, meta(A), home.line(*prompt("one|two")).replace(b"|", "\u2028".encode()))
    assert home.ask("show", A)["items"][1]["text"] == "one\u2028two"


def test_30_a_lone_surrogate_becomes_the_replacement_character(home):
    call = item("function_call", name="exec_command", call_id="c", arguments=json.dumps({"cmd": "echo \ud83d"}))
    home.write(A, meta(A), prompt("cut \ud83d, whole 😀, escaped \\ud83d"), call)
    texts = [row["text"] for row in home.ask("show", A)["items"][1:]]
    assert texts == ["cut \ufffd, whole 😀, escaped \\ud83d", "echo \ufffd"]


def test_31_records_after_a_run_of_nuls(home):
    home.write(A, meta(A), b"\0" * 500, prompt("One"), b"\0" * 500 + b"\n", prompt("Two"))
    assert only(home, "prompts") == 2


@pytest.mark.parametrize("folder", ["/home/dev/shoq", "/home/dev/a-longer-name"])
def test_32_a_file_rewritten_in_place_with_its_old_mtime(home, folder):
    home.tick(-86_400)
    path = home.write(A, meta(A), prompt("Go"))
    last, before = only(home, "last_activity_at"), path.stat()
    time.sleep(0.02)  # The file system's clock ticks in milliseconds.
    path.write_bytes(path.read_bytes().replace(b"/home/dev/shop", folder.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (only(home, "cwd"), only(home, "prompts"), only(home, "last_activity_at")) == (folder, 1, last)
    assert home.ask("status") == []


async def test_33_a_limit_is_named_by_its_length(home):
    weekly = {"primary": {"used_percent": 61.0, "window_minutes": 10_080, "resets_at": int(time.time()) + 9000}}
    home.write(A, meta(A), event("token_count", info=None, rate_limits=weekly))
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "week ▰▰▰▱▱ 61%")
        assert "5h" not in screen_text(pilot.app)


def test_34_a_compaction_and_its_echo_are_one(home):
    echoes = (event("context_compacted"), event("item_completed", item={"type": "ContextCompaction"}))
    first, second = (("compacted", {"message": "", "window_id": window}) for window in (1, B))
    home.write(A, meta(A), first, echoes[0], second, echoes[1])
    assert len(home.rows("compactions")) == 2


async def test_35_brackets_are_shown_as_they_are(home):
    home.thread(title="[b + and [/x]").prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await shows(pilot.app, "[b + and [/x]")
