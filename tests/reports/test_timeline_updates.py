"""A timeline that is put together from updates is the one that a whole load gives."""

import shutil

import msgspec
import pytest

from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports import compaction_detail, compactions
from dashboard.reports.transcripts import timeline, timeline_updates
from dashboard.reports.transcripts.timeline_updates import Bookmark, OpenTimeline, TimelineUpdate
from tests.homes import DONE, FIXTURES, A, B, event, item, meta, prompt, started


def carried(value, kind):
    """As it would arrive from another machine."""
    return msgspec.json.decode(msgspec.json.encode(value), type=kind)


class Follower:
    def __init__(self, home):
        self.home, self.bookmark, self.open = home, None, None

    async def update(self, index, session_id):
        session, live = (await index.sessions_by_id([session_id]))[session_id], LiveState(self.home.clock.now)
        update = carried(await timeline_updates.fetch(index, session, live, self.bookmark), TimelineUpdate)
        self.bookmark = carried(update.bookmark, Bookmark)
        if update.whole:
            self.open = OpenTimeline(update.whole)
        else:
            self.open.apply(update.session, update.changes)
        assert shown(self.open.timeline) == shown(await timeline.load(index, session, live))
        return update

    async def catch_up(self, session_id):
        async with self.home.index() as index:
            return await self.update(index, session_id)


def shown(loaded):
    entries = [
        (entry.item, entry.mark, entry.outcome, entry.escalation and entry.escalation.verdict)
        for entry in loaded.entries + loaded.instructions
    ]
    return entries, loaded.session, loaded.subagents


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0", "escalation-shapes", "han-hcom"])
async def test_recordings_that_grow_bit_by_bit(home, recording):
    source, steps, followers, partial_updates = FIXTURES / recording, 7, {}, 0
    logs = {path.relative_to(source): path.read_bytes().splitlines(True) for path in source.rglob("*.jsonl")}
    shutil.copytree(source, home.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jsonl"))
    for step in range(steps):
        for name, lines in logs.items():
            with (home.path / name).open("ab") as file:
                file.writelines(lines[len(lines) * step // steps : len(lines) * (step + 1) // steps])
        async with home.index() as index:
            for session in await index.sessions(Scope()):
                update = await followers.setdefault(session.id, Follower(home)).update(index, session.id)
                partial_updates += update.whole is None
    assert partial_updates > 3 * len(followers)


async def test_only_what_is_new_or_changed_is_sent(home):
    thread, follower = home.thread(), Follower(home)
    thread.prompt("Go")
    server = thread.command("serve")
    for _ in range(20):
        home.tick(10)
        thread.command("ls").exits("ok")
        thread.hook("lint", "check").exits("fine")
    home.tick(10)
    assert len((await follower.catch_up(thread.id)).whole.entries) == 43

    changes = (await follower.catch_up(thread.id)).changes
    assert (changes.items, changes.runs) == ([], [])

    server.exits("crashed", 3)
    thread.command("make")
    running = thread.hook("pytest", "test")
    changes = (await follower.catch_up(thread.id)).changes
    commands = [(each.text, each.exit_code) for each in changes.items if each.kind == "command"]
    assert (commands, [run.outcome for run in changes.runs]) == ([("serve", 3), ("make", None)], ["running"])

    home.tick()
    running.exits("no", 1)
    changes = (await follower.catch_up(thread.id)).changes
    assert (changes.items, [run.outcome for run in changes.runs]) == ([], ["failed"])


async def test_a_rewind_or_a_rewritten_log_is_loaded_whole(home):
    follower = Follower(home)
    path = home.write(A, meta(A), started(11), prompt("First"), DONE)
    await follower.catch_up(A)
    home.write(A, event("thread_rolled_back", num_turns=1))
    assert [entry.mark for entry in (await follower.catch_up(A)).whole.entries] == ["rewound", "rewound", ""]
    path.unlink()
    home.write(A, meta(A), *[record for n in range(3) for record in (started(11 + n), prompt("Other"), DONE)])
    assert [entry.item.text for entry in (await follower.catch_up(A)).whole.entries] == ["", "Other"] * 3


def turn(words):
    call = item("function_call", name="exec_command", call_id=words, arguments='{"cmd": "ls"}')
    return prompt(words), call, event("agent_message", message="Done")


COMPACTED = "compacted", {"message": "Summary", "replacement_history": []}


async def test_what_compactions_dropped_after_rewinds_is_counted_in_one_pass(home, monkeypatch):
    def rewind(turns):
        return event("thread_rolled_back", num_turns=turns)

    home.write(A, meta(A), *turn("a"), *turn("b"), *turn("c"), rewind(1), COMPACTED)
    home.write(A, *turn("d"), *turn("e"), *turn("f"), rewind(1), rewind(1), COMPACTED)
    # This rewind takes the compaction before it back too.
    home.write(A, *turn("g"), *turn("h"), *turn("i"), *turn("j"), COMPACTED, rewind(1), COMPACTED)
    home.write(B, meta(B), *turn("k"), rewind(5), *turn("l"), COMPACTED)
    async with home.index() as index:
        rows, loads, file_items = await compactions.fetch(index, Scope()), [], index.file_items
        monkeypatch.setattr(index, "file_items", lambda file_id: loads.append(file_id) or file_items(file_id))
        await compaction_detail.count_dropped(index, rows)
        assert ([row.item.detail.dropped.prompts for row in reversed(rows)], len(loads)) == ([2, 1, 4, 3, 1], 2)
        for row in rows:
            assert (await compaction_detail.load(index, row)).contents(kept=False) == row.item.detail.dropped
