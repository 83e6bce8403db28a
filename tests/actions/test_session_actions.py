import sys

import pytest

from dashboard.actions import sessions
from dashboard.demo.hcom import Hcom
from dashboard.errors import UserError
from dashboard.harnesses.codex.control import CodexControl
from dashboard.model.session import Session, Transcript
from dashboard.model.terminal import Pane
from tests.driving import press, settled, shows, until
from tests.homes import A, fake_program, meta, prompt
from tests.live.test_observations import HOLD, lock_of

MESSAGE = "--x $(id); 'hi'"


async def test_a_message_goes_through_codex_queue_or_hcom_as_one_argument(home, monkeypatch):
    codex, hcom = (fake_program(home.path / "bin", name, monkeypatch) for name in ("codex", "hcom"))
    plain, named = home.thread("plain"), home.thread("named")
    for thread in (plain, named):
        thread.prompt("Go")
    Hcom(home.path, home.clock).status(named, "api-nova", "active")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await shows(pilot.app, "api-nova")
        await press(pilot, "m", f"'{MESSAGE}", "enter")
        await until(codex)
        plain.prompt(MESSAGE)
        await shows(pilot.app, "The agent has the message")
        await press(pilot, "j", "m", f"'{MESSAGE}", "enter")
        await shows(pilot.app, "hcom has the message")
    assert [call["argv"] for call in codex()] == [["queue", f"--thread={plain.id}", f"--message={MESSAGE}"]]
    assert [call["argv"] for call in hcom()] == [["send", "-b", "@api-nova", "--", MESSAGE]]


async def test_a_failure_shows_the_programs_words_and_keeps_the_message(home, monkeypatch):
    fake_program(home.path / "bin", "codex", monkeypatch, 1, "Error: [no] such thread")
    home.thread().prompt("Go")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        await press(pilot, "m", "'my long message", "enter")
        await shows(pilot.app, "Error: [no] such thread")
        await press(pilot, "m")
        await shows(pilot.app, "my long message")


async def test_copying_the_id_and_the_resume_command(home):
    thread = home.thread("my shop")
    async with home.app().run_test() as pilot:
        await settled(pilot)
        await press(pilot, "i")
        assert pilot.app.clipboard == thread.id
        await press(pilot, "Y")
        assert pilot.app.clipboard == f"cd '/home/dev/my shop' && codex resume {thread.id}"


def test_an_id_from_a_log_cannot_be_an_option():
    with pytest.raises(UserError):
        sessions.launch(
            Session("--dangerously-bypass-approvals-and-sandbox", "codex", transcript=Transcript("id", "/h")), "resume"
        )


@pytest.mark.parametrize(("key", "verb"), [("r", "resume"), ("F", "fork")])
async def test_resume_and_fork_open_a_tmux_window_in_the_sessions_folder(home, tmux, monkeypatch, key, verb):
    calls = fake_program(home.path / "bin", "codex", monkeypatch)
    folder = home.path / "odd #(touch owned) name;"
    folder.mkdir()
    home.write(A, meta(A, cwd=str(folder)), prompt("Go"))
    tmux("new-session", "-d", "sleep", "60")
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    async with home.app().run_test() as pilot:
        await settled(pilot)
        await press(pilot, key)
        assert await until(calls) == [{"argv": [verb, A], "stdin": "", "cwd": str(folder)}]


async def test_going_to_the_pane_of_a_known_process_or_asking_among_those_that_fit(home, tmux, monkeypatch):
    in_pane, in_daemon = home.thread("direct"), home.thread("shop", "Fix the cart")
    in_pane.prompt("Go")
    in_pane.end_turn()
    in_pane.close()
    in_daemon.prompt("Go")
    tmux("new-session", "-d", sys.executable, "-c", HOLD, lock_of(home, in_pane))
    for title in ("Fix the cart | shop", "[ ! ] Action Required | Fix the cart | shop", "Other | shop"):
        tmux("new-window", "sleep", "60")
        tmux("select-pane", "-T", title)
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "○ idle", "● working")
        await press(pilot, "g", "o")
        await shows(pilot.app, "Several panes fit", "0:1.0", "0:2.0")
        await press(pilot, "j", "enter")
        await until(lambda: tmux("display", "-p", "#{window_index}") == "2")
        await press(pilot, "j", "o")
        await until(lambda: tmux("display", "-p", "#{window_index}") == "0")


@pytest.mark.parametrize(
    ("title", "fits"),
    [("⠹ Split the cart module | shop", True), ("Split the ca... | elsewhere", True), ("shop", True), ("bash", False)],
)
def test_a_pane_resembles_a_thread_by_its_title(title, fits):
    session, pane = (
        Session("id", "codex", title="Split the cart module", cwd="/dev/shop"),
        Pane(None, "%1", 1, "", "/dev/shop", title),
    )
    assert CodexControl().likely_panes(session, [pane]) == [pane] * fits


async def test_the_preview_shows_the_pane_of_an_agent_or_of_its_parent(home, tmux, monkeypatch):
    parent, ended = home.thread("direct"), home.thread("direct")
    child = home.thread("direct", parent=parent)
    for thread in (parent, child, ended):
        thread.prompt("Go")
        thread.close()
    script = HOLD.replace("print(", 'print("\\x1b[31mred", ')
    tmux("new-session", "-d", sys.executable, "-c", script, lock_of(home, parent))
    tmux("select-pane", "-T", "A title | direct")
    await until(lambda: "red" in tmux("capture-pane", "-p"))
    async with home.backend() as backend:
        (row,) = await backend.preview(parent.id)
        assert row.startswith("\x1b[31mred")
        assert await backend.preview(child.id) == [row]
        with pytest.raises(UserError, match="No process"):
            await backend.preview(ended.id)


@pytest.mark.parametrize("size", [(140, 30), (40, 16)], ids=str)
async def test_the_board_shows_the_selected_agents_pane_as_it_changes(home, tmux, monkeypatch, size):
    thread = home.thread("shop", "Fix the cart")
    thread.prompt("Go")
    tmux("new-session", "-d", "-x", "100", "cat")
    tmux("select-pane", "-T", "Fix the cart | shop")
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    async with home.app().run_test(size=size) as pilot:
        await shows(pilot.app, "● working", "Hooks")
        await press(pilot, "v")
        tmux("send-keys", "[b]first words")
        await shows(pilot.app, "Its pane", "[b]first words")
        tmux("send-keys", " and more")
        await shows(pilot.app, "first words and more")
        await press(pilot, "escape")
        await shows(pilot.app, "Hooks")
