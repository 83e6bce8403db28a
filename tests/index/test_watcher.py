"""Changes are noticed without file events."""

import os

import pytest
from watchfiles import _rust_notify

from tests.driving import screen_text, shows, until
from tests.homes import DONE, A, meta, prompt, started


@pytest.fixture
def no_file_events(monkeypatch):
    def exhausted(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(_rust_notify, "RustNotify", exhausted)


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
