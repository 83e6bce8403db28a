"""Changes are noticed with file events, and without."""

import asyncio
import errno
import os

import pytest
from watchfiles import _rust_notify

from dashboard.harnesses import registry
from dashboard.index.pacing import Pacer
from dashboard.index.watcher import Watcher
from dashboard.sources import discovery
from dashboard.system import folder_events
from tests.driving import screen_text, settled, shows, until
from tests.homes import DONE, A, meta, prompt, started


@pytest.fixture(params=["inotify", "watchfiles"])
def events(request, monkeypatch):
    monkeypatch.setattr(folder_events, "IS_AVAILABLE", request.param == "inotify")


@pytest.fixture
def no_file_events(events, monkeypatch):
    def exhausted(*_, **__):
        raise OSError(errno.ENOSPC, "OS file watch limit reached")

    monkeypatch.setattr(_rust_notify, "RustNotify", exhausted)
    monkeypatch.setattr(folder_events.FolderEvents, "watch", exhausted)


async def test_events_alone_see_appends_and_files_in_new_folders(home, events, monkeypatch):
    monkeypatch.setattr(Watcher, "_poll_seconds", lambda *_: 3600)
    thread = home.thread()
    thread.prompt("Go")
    # watchfiles can miss a file that is made right after its folder.
    (home.path / ".han/codex/projects" / ("" if folder_events.IS_AVAILABLE else "-home-dev-shop")).mkdir(parents=True)
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "● working")
        await settled(pilot)
        thread.hook("ruff", "in-a-new-folder").exits("no", 1)
        await shows(pilot.app, "ruff/in-a-new-folder")
        for number in range(60):
            thread.command(f"step{number}x").exits("ok")
            await asyncio.sleep(0.005)
        await shows(pilot.app, "step59x")


def test_after_a_burst_routine_records_wait_for_their_turn_and_a_request_does_not(home):
    thread = home.thread()
    path, logs = str(thread.path), {}
    pacer = Pacer(logs.get)

    def due(now):
        if found := pacer.due({path}, now):
            logs.update({log.path: log for log in discovery.scan(registry.roots(home.settings)).values()})
        return bool(found)

    def step(now):
        thread.command("make").exits("ok")
        return due(now)

    assert [step(100) for _ in range(13)] == [True] * 11 + [False] * 2
    thread.command("./deploy.sh", "May I?")
    assert (due(100), step(100), pacer.next_read_at) == (True, False, pytest.approx(100 + 1 / 3))
    assert (pacer.due(set(), 100.3), pacer.due(set(), 100.34)) == (set(), {path})
    assert (step(100.4), pacer.due(set(), 100.4, is_hurried=True)) == (False, {path})
    assert sum(step(101 + number / 40) for number in range(400)) == 31


async def test_the_board_shows_a_change_without_loading_a_report(home, monkeypatch):
    thread = home.thread()
    thread.prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "● working")
        await pilot.pause()
        loads = []
        monkeypatch.setattr(pilot.app.screen, "load", lambda _work, group: loads.append(group))
        for command in ("make one", "make two", "make three"):
            thread.command(command).exits("ok")
            await shows(pilot.app, command)
        assert "reload" not in loads


async def test_polling_alone_sees_appends_new_files_and_deletions(home, no_file_events):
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


def test_doctor_says_when_there_is_only_polling(home, no_file_events):
    home.thread()
    assert home.ask("doctor")["watcher"][0]["mode"] == "polling"


async def test_a_months_old_file_becomes_live(home, no_file_events):
    home.tick(-200 * 86_400)
    old = home.write(A, meta(A), started(11), prompt("Long ago"), DONE, folder=".codex/sessions/2025/01/01")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "· ended")
        home.tick(200 * 86_400)
        with old.open("ab", buffering=0) as file:
            file.write(home.line(*started(12)))
            await shows(pilot.app, "● working")
