"""Large, damaged and moving logs are read whole, and once."""

import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
import zstandard

from dashboard import units
from dashboard.harnesses import registry
from dashboard.index import parsing
from dashboard.index.ingest import Ingest
from dashboard.index.jobs import Job
from dashboard.index.writer import Writer
from dashboard.sources import discovery, lines
from tests.harnesses.claude.writing import Transcript
from tests.homes import DONE, A, event, item, meta, prompt, started, token_count, uuid7


@pytest.fixture
def bytes_read(monkeypatch):
    """The ranges of the logs that this process parses."""
    seen, real = [], lines.read_stretches
    monkeypatch.setattr(lines, "read_stretches", lambda *args: (seen.append(each[:2]) or each for each in real(*args)))
    return seen


def test_an_eighty_mb_line_is_one_compaction_and_the_rest_is_read(home):
    image = {"type": "input_image", "image_url": "A" * 80_000_000}
    history = [{"type": "message", "role": "user", "content": [image]}]
    home.write(A, meta(A), started(11), ("compacted", {"message": "", "replacement_history": history}), DONE)
    assert (len(home.rows("compactions")), home.only("last_turn")) == (1, "completed")
    assert home.index_path.stat().st_size < 1_000_000


def test_a_huge_file_comes_in_resumable_batches_past_4_gib(home):
    path = home.write(A, meta(A), *[item("reasoning", encrypted_content="x" * 3_000_000)] * 4)
    (log,) = discovery.scan(registry.roots(home.settings)).values()
    batches = list(parsing.batches(Job(log, None, None)))
    assert len(batches) > 2
    resumed = list(parsing.batches(Job(log, batches[0].cursor, batches[0].saved_reader)))
    assert (resumed[0].restart, resumed[-1].cursor) == (False, batches[-1].cursor)
    with path.open("r+b") as file:
        file.seek(5 << 30)
        file.write(home.line(*prompt("far")))
    (start, _, line), *_ = lines.read_lines(str(path), 5 << 30)
    assert (start, b"far" in line) == (5 << 30, True)
    path.unlink()


@pytest.mark.parametrize("suffix", ["", ".zst"])
@pytest.mark.parametrize("stretch", [1, 7, 64, 4096])
def test_lines_are_the_same_wherever_a_stretch_ends(tmp_path, monkeypatch, stretch, suffix):
    for name, value in (("_STRETCH_BYTES", stretch), ("_CHUNK", 20), ("LINE_LIMIT", 5000)):
        monkeypatch.setattr(lines, name, value)
    rng, expected, content = random.Random(stretch), [], b""
    for size in rng.choices([0, 1, 6, 19, 20, 21, 63, 300, 5000, 5001], k=150):
        line = bytes(rng.choices(b"ab\r", k=size)) + b"\n"
        expected.append((len(content), len(content) + len(line), line if size <= 5000 else None))
        content += line
    path, content = tmp_path / f"log{suffix}", content + b"unfinished" * 9
    path.write_bytes(zstandard.compress(content) if suffix else content)
    assert list(lines.read_lines(str(path))) == expected
    assert list(lines.read_lines(str(path), expected[70][0])) == expected[70:]


def test_an_append_after_a_line_over_the_limit_costs_its_own_bytes(home, bytes_read, monkeypatch):
    for name, value in (("_STRETCH_BYTES", 100), ("_CHUNK", 100), ("LINE_LIMIT", 2000)):
        monkeypatch.setattr(lines, name, value)
    size = home.write(A, meta(A), prompt("x" * 3000), prompt("old")).stat().st_size
    home.catch_up()
    bytes_read.clear()
    home.write(A, prompt("new"))
    assert (home.only("prompts"), bytes_read[0][0]) == (2, size)


def test_recent_files_go_first_and_a_warm_start_reads_nothing(home, monkeypatch):
    for number, age in ((1, 300), (2, 100), (3, 200)):
        os.utime(home.write(uuid7(number), meta(uuid7(number))), (time.time() - age,) * 2)
    opened, real = [], lines.read_stretches
    monkeypatch.setattr(lines, "read_stretches", lambda path, offset: opened.append(path[-7]) or real(path, offset))
    home.catch_up()
    home.catch_up()
    assert opened == ["2", "3", "1"]


@pytest.mark.parametrize(
    ("is_watched", "padding", "is_read_at_once"), [(True, 5 << 20, True), (False, 5 << 20, False), (False, 0, True)]
)
def test_beside_a_large_backlog_only_a_dashboard_reads_a_log_at_once(
    home, bytes_read, is_watched, padding, is_read_at_once
):
    compressed = home.write(uuid7(1), meta(uuid7(1)), prompt("old"))
    compressed.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(compressed.read_bytes()))
    compressed.unlink()
    if padding:
        home.write(uuid7(2), meta(uuid7(2)), item("reasoning", encrypted_content="x" * padding))
    size = home.write(A, meta(A), prompt("new")).stat().st_size
    with closing(Writer(home.index_path, home.settings.store_path)) as writer, closing(Ingest(writer)) as ingest:
        ingest.backlog.is_watched = is_watched
        ingest.sweep(found := discovery.scan(registry.roots(home.settings)))
        while not ingest.backlog.wait(1):
            pass
        assert writer.compare(found) == ([], {})
    assert bytes_read == ([(0, size)] if is_read_at_once else [])


def test_an_append_costs_its_own_bytes(home, bytes_read):
    size = home.write(A, meta(A), *[prompt("old")] * 100).stat().st_size
    home.catch_up()
    bytes_read.clear()
    path = home.write(A, prompt("new"))
    assert home.only("prompts") == 101
    assert bytes_read == [(size, path.stat().st_size)]


def test_an_archived_file_is_the_same_session(home):
    path = home.write(A, meta(A), prompt("Go"), token_count(70, 70))
    archived = home.path / ".codex/archived_sessions" / path.name
    archived.parent.mkdir()
    archived.write_bytes(path.read_bytes())
    assert (home.totals(), home.only("archived")) == ({A: 70}, False)
    path.unlink()
    assert (home.totals(), home.only("archived")) == ({A: 70}, True)
    archived.rename(path)
    assert (home.totals(), home.only("archived"), home.only("prompts")) == ({A: 70}, False, 1)


def test_plain_then_both_then_compressed_then_plain(home):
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
        assert (home.totals(), home.only("prompts")) == ({A: 70}, 1)


def test_broken_lines_are_counted_and_the_tail_is_waited_for(home):
    whole = home.line(*prompt("Retried"))
    home.write(A, meta(A), whole[:60] + b"\n", whole, whole[:-4] + b"\xe6\x87\n", whole[:70], whole, whole[:50])
    assert (home.only("prompts"), home.ask("doctor")["skipped"][0]["lines"]) == (2, 3)
    home.write(A, whole[50:])
    assert (home.only("prompts"), home.ask("doctor")["skipped"][0]["lines"]) == (3, 3)


@pytest.mark.parametrize(
    ("layout", "read", "damaged"),
    [
        (b"%b\n%b\n", [0, 1], 0),
        (b"%b\r\n\r\n\n%b\r\n", [0, 1], 0),
        (b" %b\n\t%b\n", [0, 1], 0),
        (b"%b%b\n", [1], 1),
        (b"\n%b%b\n", [1], 1),
        (b"%b\n{}\n7\n%b\n", [0, 1], 2),
    ],
)
@pytest.mark.parametrize("harness", ["codex", "claude"])
def test_a_record_is_placed_at_the_start_of_its_own_line(home, harness, layout, read, damaged):
    if harness == "codex":
        path = home.write(A, prompt("One"), prompt("Two"))
    else:
        path = (transcript := Transcript(home)).path
        transcript.user("One")
        transcript.user("Two")
    records = path.read_bytes().splitlines()
    path.write_bytes(data := layout % tuple(records))
    home.catch_up()
    with closing(sqlite3.connect(home.index_path)) as db:
        placed = db.execute("SELECT text, offset FROM items WHERE kind = 'prompt' ORDER BY id").fetchall()
    assert placed == [(("One", "Two")[each], data.rfind(b"\n", 0, data.index(records[each])) + 1) for each in read]
    assert sum(row["lines"] for row in home.ask("doctor")["skipped"]) == damaged


def test_only_a_line_feed_ends_a_record(home):
    home.write(A, meta(A), home.line(*prompt("one|two")).replace(b"|", "\u2028".encode()))
    assert home.ask("show", A)["items"][1]["text"] == "one\u2028two"


def test_a_lone_surrogate_becomes_the_replacement_character(home):
    call = item("function_call", name="exec_command", call_id="c", arguments=json.dumps({"cmd": "echo \ud83d"}))
    home.write(A, meta(A), prompt("cut \ud83d, whole 😀, escaped \\ud83d"), call)
    texts = [row["text"] for row in home.ask("show", A)["items"][1:]]
    assert texts == ["cut \ufffd, whole 😀, escaped \\ud83d", "echo \ufffd"]


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("2026-01-02T03:04:05.678Z", "2026-01-02T03:04:05.678Z"),
        ("2026-01-02T05:04:05.678+02:00", "2026-01-02T03:04:05.678Z"),
        ("2026-01-02T03:04:05.678", "2026-01-02T03:04:05.678Z"),
        *[
            (odd, "2026-01-01T00:00:00.000Z")
            for odd in (None, 5, "soon", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z")
        ],
    ],
)
@pytest.mark.parametrize("harness", ["codex", "claude"])
def test_a_record_without_a_usable_time_keeps_that_of_the_one_before(home, harness, written, read):
    first = "2026-01-01T00:00:00Z"
    if harness == "codex":
        home.write(A, home.line(*meta(A), {"timestamp": first}), home.line(*prompt("Go"), {"timestamp": written}))
    else:
        transcript = Transcript(home)
        transcript.notice("init", timestamp=first)
        transcript.user("Go", timestamp=written)
    assert [home.only("last_activity_at"), *(hit["at"] for hit in home.ask("search", "Go"))] == [read, read]


@pytest.mark.parametrize("field", ["images", "unread"])
def test_a_line_that_is_nested_too_deeply_costs_only_itself(home, field):
    deep = home.line(*event("user_message", message="Deep", **{field: "@"})).replace(
        b'"@"', b"[" * 10**5 + b"]" * 10**5
    )
    home.write(A, meta(A), deep, prompt("Go"))
    assert (home.only("prompts"), home.only("title")) == (1, "Go")
    assert [row["causes"] for row in home.ask("doctor")["skipped"]] == [{"damaged": 1}]


def test_records_after_a_run_of_nuls(home):
    home.write(A, meta(A), b"\0" * 500, prompt("One"), b"\0" * 500 + b"\n", prompt("Two"))
    assert home.only("prompts") == 2


@pytest.mark.parametrize("folder", ["/home/dev/shoq", "/home/dev/a-longer-name"])
def test_a_file_rewritten_in_place_with_its_old_mtime(home, folder):
    home.tick(-86_400)
    path = home.write(A, meta(A), prompt("Go"))
    last, before = home.only("last_activity_at"), path.stat()
    time.sleep(0.02)  # The file system's clock ticks in milliseconds.
    path.write_bytes(path.read_bytes().replace(b"/home/dev/shop", folder.encode()))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (home.only("cwd"), home.only("prompts"), home.only("last_activity_at")) == (folder, 1, last)
    assert home.ask("status") == []


def test_a_compressed_log_that_is_cut_short_is_reported(home):
    path = home.write(A, meta(A), *(prompt(os.urandom(200).hex()) for _ in range(2000)))
    packed = zstandard.compress(path.read_bytes())
    path.unlink()
    path.with_suffix(".jsonl.zst").write_bytes(packed[: len(packed) // 2])
    assert 0 < home.only("prompts") < 2000
    assert [row["error"] for row in home.ask("doctor")["skipped"]] == ["the compressed file is cut short"]


def test_a_compressed_log_is_never_parsed_in_the_main_process(home, bytes_read):
    path = home.write(A, meta(A), prompt("Go"))
    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    assert (home.only("prompts"), bytes_read) == (1, [])


def test_a_compressed_log_is_not_opened_again_for_each_part(home, monkeypatch):
    path = home.path / "log.zst"
    path.write_bytes(zstandard.compress(b"".join(b"%04d\n" % number for number in range(1000))))
    opened, real = [], lines.open_log
    monkeypatch.setattr(lines, "open_log", lambda path: opened.append(path) or real(path))
    with closing(lines.LineFinder()) as finder:
        for start in range(0, 900, 100):
            numbers = [start, start + 150]  # Each part reaches into the next.
            found = finder.lines_at(str(path), [5 * number for number in numbers], 99)
            assert [int(line) for _, line in found] == numbers
    assert len(opened) == 2


def test_a_folder_that_cannot_be_read_is_reported(home, monkeypatch):
    month, real = str(home.write(A, meta(A)).parents[1]), os.scandir

    def scandir(folder):  # Root can read anything, so a mode would not do.
        if str(folder).removesuffix("/.") == month:
            raise PermissionError(13, "Permission denied")
        return real(folder)

    monkeypatch.setattr(os, "scandir", scandir)
    assert "1 folder cannot be read" in home.run("index").stdout
    assert [row["subject"] for row in home.ask("doctor")["folders"] if row["level"] == "problem"] == [month]


def test_a_time_in_the_future_is_not_believed(home):
    home.tick(-86_400)
    home.write(A, meta(A), prompt("Yesterday"))
    last = home.only("last_activity_at")
    home.tick(365 * 86_400)
    home.write(A, prompt("From a fast clock"))
    assert (home.only("last_activity_at"), home.only("prompts"), home.ask("status")) == (last, 2, [])


def test_a_log_with_only_future_times_takes_its_files_time(home):
    home.tick(365 * 86_400)
    os.utime(home.write(A, meta(A, timestamp=units.iso(home.clock.now)), prompt("Go")), (1e9, 1e9))
    assert home.only("started_at") == home.only("last_activity_at") == units.iso(1e9)


@pytest.mark.parametrize("linked", ["folder", "file", "harness"])
def test_a_log_that_two_paths_lead_to_counts_once(home, linked):
    home.thread().hook("ruff", "lint").exits("no", 1)
    (file,) = home.path.glob(".han/codex/projects/*/*")
    target = {"file": file, "folder": file.parent, "harness": file.parents[2]}[linked]
    target.with_name(f"again-{target.name}").symlink_to(target)
    assert len(home.rows("hooks")) == 1


def test_a_command_that_only_reads_the_index_does_not_load_the_observer(home):
    home.write(A, meta(A), prompt("Go"))
    code = (
        "import sys; from dashboard.cli import codexdash; codexdash(['index'], standalone_mode=False)\n"
        "print('dashboard.live.observer' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed == "The index holds 1 session from 1 file.\nFalse\n"
