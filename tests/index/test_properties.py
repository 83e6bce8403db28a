"""Seeded properties of the ingest, on real recordings."""

import json
import random
import shutil

import pytest

from dashboard.harnesses.claude.formats import TranscriptFormat
from dashboard.harnesses.codex.formats import RolloutFormat
from dashboard.index import ingest, parsing
from dashboard.sources import lines
from dashboard.sources.formats import LogFormat
from tests.homes import HOSTILE, RECORDINGS

ODD_VALUES = (None, True, -1, 2**63, 1e308, 0.5, "", "x", HOSTILE, "\ud83d", [], [None], [[1]], {}, {"type": {}}, "{")


def logs(home):
    return sorted(path for path in home.path.glob(".[ch]*/**/*.jsonl") if ".cache" not in path.parts)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_pieces_with_restarts_give_the_same_index_as_one_read(home, recording):
    home.copy(recording).catch_up()
    whole, rng = home.dump(), random.Random(recording)
    shutil.rmtree(home.settings.cache_dir)
    contents = {path: path.read_bytes() for path in logs(home)}
    cuts = {path: [*sorted(rng.randrange(len(data)) for _ in range(11)), len(data)] for path, data in contents.items()}
    for path in contents:
        path.write_bytes(b"")
    for piece in range(12):
        for path, data in contents.items():
            with path.open("ab") as file:
                file.write(data[file.tell() : cuts[path][piece]])
        home.catch_up()
    assert home.dump() == whole


@pytest.mark.parametrize("recording", RECORDINGS)
def test_a_reader_can_be_put_away_after_any_record(home, recording, monkeypatch):
    home.copy(recording).catch_up()
    whole, real = home.dump(), parsing.batches
    shutil.rmtree(home.settings.cache_dir)

    def one_record_at_a_time(job):
        while True:
            yield (batch := next(real(job._replace(batch_bytes=1))))
            if batch.finished:
                return
            job = job._replace(cursor=batch.cursor, saved_reader=batch.saved_reader)

    monkeypatch.setattr(lines, "_STRETCH_BYTES", 1)
    monkeypatch.setattr(parsing, "batches", one_record_at_a_time)
    home.catch_up()
    assert home.dump() == whole


def mutated(value, rng):
    if rng.random() < 0.04:
        return rng.choice(ODD_VALUES)
    if isinstance(value, dict):
        return {key: mutated(inner, rng) for key, inner in value.items() if rng.random() > 0.01}
    if isinstance(value, list):
        return [mutated(inner, rng) for inner in value]
    if isinstance(value, str) and value.startswith('{"') and value.endswith("}") and "\n" not in value:
        try:
            return json.dumps(mutated(json.loads(value), rng))
        except ValueError:
            return value
    return value[: rng.randrange(len(value))] if isinstance(value, str) and value and rng.random() < 0.03 else value


def mutate_logs(home, seed):
    rng = random.Random(seed)
    for path in logs(home):
        records = [mutated(json.loads(line), rng) for line in path.read_bytes().split(b"\n")[:-1]]
        for _ in range(len(records) // 10):
            records.insert(rng.randrange(len(records)), rng.choice(records))
        path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("is_mutated", [False, True])
@pytest.mark.parametrize("recording", [name for name in RECORDINGS if name.startswith(("codex", "claude"))])
def test_a_log_reads_the_same_from_structs_as_from_plain_json(home, recording, is_mutated, monkeypatch):
    home.copy(recording)
    if is_mutated:
        mutate_logs(home, 0)
    monkeypatch.setattr(ingest, "_INLINE_BYTES", 1 << 30)  # A worker would not see the other decoder.
    home.catch_up()
    from_structs = home.dump()
    shutil.rmtree(home.settings.cache_dir)
    for log_format in (RolloutFormat, TranscriptFormat):
        monkeypatch.setattr(log_format, "decoder", LogFormat.decoder)
    home.catch_up()
    assert home.dump() == from_structs


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("recording", RECORDINGS)
def test_mutated_records_break_no_reader_and_no_report(home, recording, seed):
    mutate_logs(home.copy(recording), seed)
    for command in ("status", "sessions", "hooks", "escalations", "compactions", "rules", "stats"):
        assert home.run(command, "--all").exit_code == 0
        home.rows(command)
    sessions = home.rows("sessions")
    assert len(sessions) >= len(home.expected) // 2
    assert not [row for row in home.ask("doctor")["skipped"] if row["error"] or parsing.READER_FAULT in row["causes"]]
    for session in random.Random(seed).sample(sessions, min(6, len(sessions))):
        if session["id"].isprintable() and session["id"].strip():
            assert home.run("show", "--markdown", "--", session["id"]).exit_code == 0
