"""One session from the summaries of its files."""

import pytest

from dashboard.index.merging import merge
from dashboard.model.session import Counts, LastTurn, Session, Transcript
from dashboard.model.tokens import Tokens


def transcript(started_at, **fields):
    return Session("id", "codex", started_at=started_at, transcript=Transcript(f"file{started_at}"), **fields)


def hook_records(**fields):
    return Session("id", "codex", **fields)


def failed(count):
    return Counts(failed_hooks=count)


#: The parts, then a field of the whole and its value.
TABLE = {
    "a block that both show is one": (
        [transcript(1, counts=failed(1)), hook_records(counts=failed(1))], "counts", failed(1)),
    "the failures of two hook files add up": (
        [transcript(1), hook_records(counts=failed(2)), hook_records(counts=failed(3))], "counts", failed(5)),
    "prompts add up": (
        [transcript(1, counts=Counts(prompts=2)), transcript(2, counts=Counts(prompts=1))],
        "counts", Counts(prompts=3)),
    "each part of the tokens adds up": (
        [transcript(1, tokens=Tokens(1, 2, 3, 4, 5)), transcript(2, tokens=Tokens(10, 20, 30, 40, 50))],
        "tokens", Tokens(11, 22, 33, 44, 55)),
    "hook records repeat a transcript's tokens": (
        [transcript(1, tokens=Tokens(7)), hook_records(tokens=Tokens(7))], "tokens", Tokens(7)),
    "without a transcript their tokens count": ([hook_records(tokens=Tokens(7))], "tokens", Tokens(7)),
    "the newest model": ([transcript(2, model="new"), transcript(1, model="old")], "model", "new"),
    "an older file fills a gap": ([transcript(2), transcript(1, model="old")], "model", "old"),
    "the first title": ([transcript(2, title="Later"), transcript(1, title="First")], "title", "First"),
    "the first start": ([transcript(2), transcript(1)], "started_at", 1),
    "a hook is activity": (
        [transcript(1, last_activity_at=5), hook_records(last_activity_at=9)], "last_activity_at", 9),
    "a rewind ends the open turn": (
        [transcript(1, turn=LastTurn("unfinished")), transcript(2)],
        "turn", LastTurn("interrupted", marked=True, ended_at=2)),
}  # fmt: skip


@pytest.mark.parametrize(("parts", "field", "expected"), TABLE.values(), ids=TABLE)
def test_merge(parts, field, expected):
    assert getattr(merge(parts, None), field) == expected


def test_a_given_title_wins():
    assert merge([transcript(1, title="The first prompt")], "Renamed").title == "Renamed"
