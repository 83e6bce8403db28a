"""The hook runs that Codex's daemon reports. The reports have the form in which Codex 0.177.3 sends them."""

import asyncio
import json
import os
import stat
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import pytest
from websockets.asyncio.server import broadcast, unix_serve

from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.capture import command
from dashboard.harnesses.codex import daemon as daemon_client
from dashboard.model.config import HookDefinition
from tests.actions.fake_daemon import ACTIVE, fake_daemon, notification
from tests.driving import until
from tests.homes import item

FILE = "/home/dev/.codex/hooks.json"
EXIT_1 = ("error", "hook exited with code 1")
#: A record of the first version. Every later release must read it.
STORED = (
    '{"version":1,"type":"ended","timestamp":"2025-12-25T10:00:01.500Z","session_id":"s1","turn_id":"t1",'
    '"run_id":"stop:0:/h.json","event":"Stop","name":"lint","started_second":1766656801,"cwd":"/home/dev/shop",'
    '"file":"/h.json","command":"sh lint.sh","timeout_seconds":600,"status":"failed","duration_ms":250,'
    '"entries":[{"kind":"error","text":"hook exited with code 3"}]}\n'
)


class Scene:
    """A thread in the middle of a turn, with one Stop hook."""

    def __init__(self, home, daemon):
        self.home, self.daemon, self.thread = home, daemon, home.thread()
        self.thread.prompt("Go")
        self.path = home.settings.daemon_hooks_dir / f"{self.thread.id}.jsonl"
        daemon.statuses[self.thread.id] = ACTIVE
        self.define("sh ./lint.sh")

    def define(self, words):
        place = {"eventName": "stop", "sourcePath": FILE, "displayOrder": 0}
        self.daemon.hooks = [{**place, "handlerType": "command", "command": words, "timeoutSec": 600}]

    @property
    def subscribers(self):
        return self.daemon.subscribers[self.thread.id]

    @asynccontextmanager
    async def watched(self):
        """Yields a list that always holds the latest snapshot."""
        before, latest = set(self.subscribers), []

        async def note(snapshot):
            latest[:] = [snapshot]

        async with self.home.backend() as backend:
            following = asyncio.create_task(backend.follow(note))
            try:
                await until(lambda: self.subscribers - before and latest, "a subscription")
                yield latest
            finally:
                following.cancel()
                with suppress(asyncio.CancelledError):
                    await following

    def report(self, status, *entries):
        self.home.tick(0.2)
        now, has_ended = self.home.clock.now, status != "running"
        run = {
            "id": f"stop:0:{FILE}", "eventName": "stop", "executionMode": "sync", "sourcePath": FILE,
            "displayOrder": 0, "status": status, "startedAt": int(now - 0.2), "durationMs": 200 if has_ended else None,
            "entries": [{"kind": kind, "text": words} for kind, words in entries],
        }  # fmt: skip
        params = {"threadId": self.thread.id, "turnId": "turn", "run": run}
        broadcast(self.subscribers, notification("hook/completed" if has_ended else "hook/started", params, now))

    def run(self, status, *entries):
        self.report("running")
        self.report(status, *entries)

    async def stored(self, count):
        await until(lambda: self.path.exists() and self.path.read_text().count("\n") == count, f"{count} records")

    async def go_idle(self):
        self.daemon.push(self.thread.id, type="idle")
        await until(lambda: not self.subscribers, "the subscriptions to end")

    async def ask(self, *arguments):
        return await asyncio.to_thread(self.home.ask, *arguments)

    async def runs(self, *fields):
        return [tuple(row[field] for field in fields) for row in await self.ask("hooks")]


@pytest.fixture
async def scene(home):
    with fake_daemon(home) as daemon:
        async with unix_serve(daemon.serve, daemon.path):
            yield Scene(home, daemon)
        assert daemon.replies == []


async def test_each_verdict_is_listed_and_outlives_the_index(scene):
    async with scene.watched():
        scene.run("completed", ("context", "Be brief."))
        scene.run("failed", EXIT_1)
        scene.run("failed", ("error", "hook returned invalid stop hook JSON output"))
        scene.run("failed", ("error", "hook timed out after 2s"))
        scene.run("blocked", ("feedback", "Fix the tests."))
        scene.run("stopped", ("stop", "Enough."))
        await scene.stored(12)
    await scene.ask("index", "--rebuild")
    assert await scene.runs("outcome", "exit_code", "reason", "output") == [
        ("passed", 0, None, "Be brief."),
        ("failed", 1, "hook exited with code 1", ""),
        ("failed", None, "hook returned invalid stop hook JSON output", ""),
        ("killed", None, "hook timed out after 2s", ""),
        ("blocked", None, "Fix the tests.", "Fix the tests."),
        ("blocked", None, "Enough.", "Enough."),
    ]
    fields = await scene.runs("source", "plugin", "hook", "event", "command", "duration_ms")
    assert set(fields) == {("daemon", "codex", "lint", "Stop", "sh ./lint.sh", 200)}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (scene.path, scene.path.parent)] == [0o600, 0o700]


async def test_two_dashboards_list_a_run_once_although_one_joins_late_and_one_leaves_early(scene):
    async with scene.watched() as latest:
        scene.report("running")
        await until(lambda: [agent.status.state for agent in latest[0].agents] == ["running_hooks"])
        async with scene.watched():
            scene.report("failed", EXIT_1)
            scene.run("failed", EXIT_1)
            scene.report("running")
            await scene.stored(9)
        assert await scene.runs("outcome") == [("failed",), ("failed",), ("running",)]
        scene.report("failed", EXIT_1)
        await until(lambda: latest[0].warnings)
        assert latest[0].warnings[0].message == "lint failed 3× in a row (output not captured)"
    # A copy that was suspended writes all that it missed, long after the other did.
    scene.path.write_text(scene.path.read_text() * 2)
    assert await scene.runs("outcome") == [("failed",)] * 3
    assert [(row["kind"], "3× in a row" in row["text"]) for row in await scene.ask("inbox")] == [("hook_failed", True)]
    assert (await scene.ask("sessions"))[0]["failed_hooks"] == 3


@pytest.mark.parametrize("cause", ["quit", "interrupt", "crash"])
async def test_a_run_whose_end_was_missed_is_left_out(scene, cause):
    async with scene.watched():
        scene.report("running")
        await scene.stored(1)
        only_the_start = scene.path.read_text()
        assert await scene.runs("outcome") == [("running",)]
        if cause == "interrupt":
            await scene.go_idle()
            await scene.stored(2)
            assert await scene.runs("outcome") == []
    if cause == "crash":
        scene.path.write_text(only_the_start)
        scene.thread.end_turn()
    assert (await scene.runs("outcome"), await scene.ask("hooks", "--health")) == ([], [])
    assert "hook_failed" not in [row["kind"] for row in await scene.ask("inbox")]


async def test_a_block_takes_the_place_of_its_trace(scene):
    async with scene.watched():
        scene.run("blocked", ("feedback", "Fix the tests."))
        await scene.stored(2)
    words = f'<hook_prompt hook_run_id="stop:0:{FILE}">Fix the tests.</hook_prompt>'
    (rollout,) = scene.home.path.glob(".codex/sessions/**/*.jsonl")
    with rollout.open("ab") as file:
        scene.home.tick(0.1)
        file.write(scene.home.line(*item("message", role="user", content=[{"type": "input_text", "text": words}])))
    assert await scene.runs("source", "hook") == [("daemon", "lint")]
    assert (await scene.ask("sessions"))[0]["failed_hooks"] == 1
    scene.path.unlink()
    assert await scene.runs("source") == [("rollout",)]


@pytest.mark.parametrize(("wrapper_works", "expected"), [(True, []), (False, [("lint", "sh ./lint.sh", "failed")])])
async def test_a_wrapped_hook_is_kept_only_if_capture_missed_it(scene, wrapper_works, expected):
    folder = scene.home.settings.capture_dir
    definition = HookDefinition(
        file=FILE, event="Stop", command="", description="", timeout_seconds=600, is_async=False
    )
    scene.define(command.wrap("codex", definition, "sh ./lint.sh", folder))
    folder.mkdir(parents=True)
    (captured := folder / f"{scene.thread.id}-han.jsonl").touch()
    if not wrapper_works:
        os.utime(captured, (0, scene.home.clock.now - 5))
    async with scene.watched():
        scene.run("failed", EXIT_1)
        await until(lambda: "hooks/list" in scene.daemon.methods)
        await scene.go_idle()
    assert await scene.runs("hook", "command", "outcome") == expected


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("npx -y codex-plugin-han Stop", "codex-plugin-han Stop"),
        ("hcom codex-stop", "hcom codex-stop"),
        (None, "hooks.json #1"),
    ],
)
async def test_a_hook_that_may_work_for_han_or_hcom_shows_only_its_own_failures(scene, words, name):
    scene.define(words)
    scene.daemon.refusals["hooks/list"] = 0 if words else 9
    async with scene.watched():
        scene.run("completed")
        scene.run("blocked", ("feedback", "<hcom>A message</hcom>"))
        scene.run("failed", ("error", "hook exited with code 127"))
        await scene.stored(1)
    assert await scene.runs("hook", "outcome", "exit_code") == [(name, "failed", 127)]


async def test_a_failure_that_han_logged_is_not_listed_for_its_bridge_too(scene):
    scene.define("npx -y codex-plugin-han Stop")
    async with scene.watched():
        scene.report("running")
        scene.thread.hook("pytest", "test").exits("no", 1)
        scene.report("failed", EXIT_1)
        await scene.stored(1)
    assert await scene.runs("source") == [("han",)]
    assert [row["text"] for row in await scene.ask("inbox")] == ["pytest/test: no"]


async def test_a_folder_that_cannot_be_written_and_a_cut_record_cost_only_those_runs(scene, caplog):
    scene.path.parent.parent.mkdir(parents=True, exist_ok=True)
    scene.path.parent.write_text("in the way")
    async with scene.watched() as latest:
        scene.run("failed", EXIT_1)
        await until(lambda: "Cannot keep the hook runs" in caplog.text)
        scene.path.parent.unlink()
        scene.path.parent.mkdir()
        scene.path.write_text(STORED[:50])
        scene.run("blocked", ("feedback", "No."))
        await until(lambda: "blocked" in [run.outcome for run in latest[0].hooks])
        assert latest[0].problem is None


async def test_a_single_look_and_a_daemon_that_is_turned_off_subscribe_to_nothing(scene):
    backend = Backend(replace(scene.home.settings, use_daemon=False), print, CatchUp(lambda _: None))
    with suppress(TimeoutError):
        await asyncio.wait_for(backend.follow(lambda _: asyncio.sleep(0)), 1)
    await backend.close()
    assert scene.daemon.clients == []
    async with scene.home.backend() as backend:
        await backend.look()
        await asyncio.sleep(0.1)
    assert ("thread/read" in scene.daemon.methods, "thread/resume" in scene.daemon.methods) == (True, False)


async def test_a_new_thread_is_tried_again_until_it_has_a_rollout(scene):
    scene.daemon.refusals["thread/resume"] = 2
    async with scene.watched():
        assert scene.daemon.methods.count("thread/resume") == 3


async def test_old_news_of_a_turn_does_not_load_a_thread_that_has_ended_since(scene):
    async with scene.watched():
        scene.daemon.methods.clear()
        params = {"threadId": "gone", "status": ACTIVE}
        broadcast(scene.daemon.clients, notification("thread/status/changed", params, time.time() - 100))
        await until(lambda: "thread/unsubscribe" in scene.daemon.methods)
    assert scene.daemon.methods == ["thread/read", "thread/unsubscribe"]


async def test_a_dashboard_that_stands_still_hangs_up_and_comes_back(scene, monkeypatch):
    monkeypatch.setattr(daemon_client, "_STALL_SECONDS", 0.5)
    async with scene.watched():
        first = set(scene.subscribers)
        monkeypatch.setattr(daemon_client, "_STALL_SECONDS", 60)
        time.sleep(0.7)
        await until(lambda: scene.subscribers and not scene.subscribers & first, "a new connection")


def test_stored_records_are_read_and_pruned(home):
    home.settings.daemon_hooks_dir.mkdir(parents=True)
    path = home.settings.daemon_hooks_dir / "s1.jsonl"
    others = [{"version": 2, "type": "ended"}, {"version": 1, "type": []}]
    path.write_text("".join(json.dumps(record) + "\n" for record in others) + STORED)
    (row,) = home.rows("hooks")
    assert [row[field] for field in ("session_id", "at", "hook", "outcome", "exit_code")] == [
        "s1", "2025-12-25T10:00:01.250Z", "lint", "failed", 3,
    ]  # fmt: skip
    assert "No records" in home.run("capture", "prune", "--older-than", "30d", "--yes").output
    os.utime(path, (0, time.time() - 31 * 86400))
    assert "1 session" in home.run("capture", "prune", "--older-than", "30d", "--yes").output
    assert home.rows("hooks") == []
