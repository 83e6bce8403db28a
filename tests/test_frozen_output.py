"""Every command's JSON on every recording, compared with the copy in tests/frozen.

After a change that is meant, run `make test ARGS="--snapshot-update tests/test_frozen_output.py"` and read the diff.
"""

import json
import os
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.homes import RECORDINGS

FROZEN = Path(__file__).parent / "frozen"
_COPIED_AT = 1_800_000_000
COMMANDS = (
    "index",
    "status --all",
    "sessions --all",
    "hooks --all",
    "hooks --health --all",
    "escalations --all",
    "compactions --all",
    "rules --all",
    "changes --all --diff",
    "inbox --all",
    "search the --all",
    "search passed --output --all",
    "stats",
    "stats --since 5m",
    "limits",
    "capture status",
)
#: The other sections of `doctor` describe the machine.
DOCTOR_SECTIONS = ("folders", "codex_versions", "hooks", "skipped", "drift")


def rows_of(command, answer):
    """One line for each row, so that a diff points at the row that changed."""
    if isinstance(answer, list):
        return [f"{command}\t{json.dumps(row, ensure_ascii=False)}" for row in answer]
    lists = {key: value for key, value in answer.items() if isinstance(value, list)}
    lines = rows_of(command, [{key: value for key, value in answer.items() if key not in lists}])
    for key, rows in lists.items():
        lines += rows_of(f"{command} .{key}", rows)
    return lines


def all_output(home, monkeypatch):
    for path in home.path.glob(".claude/projects/**/*.jsonl"):  # When a log expires depends on its date.
        os.utime(path, (_COPIED_AT, _COPIED_AT))
    sessions = home.rows("sessions")
    last_record = max(datetime.fromisoformat(row["last_activity_at"]).timestamp() for row in sessions)
    monkeypatch.setattr(time, "time", lambda: last_record + 1)
    lines = []
    for command in (*COMMANDS, *(f"show {row['id']}" for row in sessions)):
        lines += rows_of(command, home.ask(*command.split()))
    doctor = home.ask("doctor")
    for section in DOCTOR_SECTIONS:
        lines += rows_of(f"doctor .{section}", doctor[section])
    return [line.replace(str(home.path), "HOME") for line in lines]


def parsed(lines):
    """The order of an object's keys is no promise."""
    return [(command, json.loads(row)) for command, _, row in (line.partition("\t") for line in lines)]


@pytest.mark.parametrize("recording", RECORDINGS)
def test_the_output_is_unchanged(home, recording, monkeypatch, request):
    lines = all_output(home.copy(recording), monkeypatch)
    path = FROZEN / f"{recording}.txt"
    if request.config.getoption("--snapshot-update"):
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    frozen = parsed(path.read_text(encoding="utf-8").split("\n")[:-1])
    for got, expected in zip(parsed(lines), frozen, strict=False):
        assert got == expected
    assert len(lines) == len(frozen)
