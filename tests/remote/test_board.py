"""The dashboard, with hosts."""

import asyncio
import signal
import time

import pytest
from websockets.asyncio.server import unix_serve

from dashboard.errors import UserError
from dashboard.model.actions import Approve, Interrupt, UnconfirmedError
from dashboard.model.hosts import qualified
from dashboard.model.tokens import RateLimit
from dashboard.remote import link, merging
from tests.actions.fake_daemon import fake_daemon
from tests.actions.test_acting import asks
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import fake_program
from tests.hooks.shops import hooked, settings_with, write
from tests.remote.stand_in import patched
from tests.remote.test_commands import working
from tests.ui.test_requests import ACCEPT, decide

WIDE = (150, 40)


@pytest.fixture
def gpu(hosts):
    return hosts.add("gpu")


@pytest.fixture
async def daemon(gpu):
    with fake_daemon(gpu) as made:
        async with unix_serve(made.serve, made.path):
            yield made


def state_of(app, thread):
    return next((agent.status.state for agent in app.snapshot.agents if agent.session.id.endswith(thread.id)), None)


async def test_a_hosts_agents_hooks_alerts_and_history_are_on_the_screens(home, gpu):
    working(home, "shop")
    thread = working(gpu, "trainer")
    async with home.app().run_test(size=WIDE, notifications=True) as pilot:
        await shows(pilot.app, "2 working", "gpu:trainer", "shop")
        gpu.clock.now = time.time()
        thread.hook("pytest", "test").exits("FAILED the_loader", 1)
        await shows(pilot.app, "FAILED the_loader", "1 hook failing", "• 1 new")
        thread.command("./train.sh", "May I?")
        await shows(pilot.app, "gpu:trainer probably needs approval")
        await press(pilot, "slash", "'host:gpu", "enter")
        assert "Task of shop" not in screen_text(pilot.app)
        await press(pilot, "2", "enter")
        await shows(pilot.app, "Hook run", "FAILED the_loader")
        await press(pilot, "H", "slash", "'trainer", "enter")
        await shows(pilot.app, "Work on trainer", "./train.sh", "[Timeline]")
        thread.say("A later reply")
        await shows(pilot.app, "A later reply")


async def test_a_hosts_broken_hook_is_not_opened_in_the_editor_here(home, gpu):
    working(gpu, "trainer")
    write(gpu.path / ".claude/settings.json", settings_with(hooked("PreToolUse", "bash", "true")))
    async with home.app().run_test(size=WIDE) as pilot:
        await shows(pilot.app, "never fires")
        await press(pilot, "2")
        assert (pilot.app.screen.hooks.current.files[0][:3], pilot.app.screen.selected_definition()) == ("gpu", None)


@pytest.mark.parametrize(("blow", "reason"), [(signal.SIGKILL, "was closed"), (signal.SIGSTOP, "stopped answering")])
async def test_a_lost_host_turns_unknown_delays_nothing_and_comes_back(home, hosts, gpu, monkeypatch, blow, reason):
    monkeypatch.setattr(link, "_PING_SECONDS", 1)
    mine, theirs = working(home, "shop"), working(gpu, "trainer")
    theirs.command("./train.sh", "May I?")
    async with home.app().run_test(size=WIDE) as pilot:
        await shows(pilot.app, "◆ pending", "gpu:trainer")
        hosts.set_login("gpu", "exit 255")
        hosts.signal("gpu", blow)
        mine.say("Still here")
        await shows(pilot.app, "Still here", "? unknown", reason, "⚠ gpu")
        assert ("pending" in screen_text(pilot.app), "needs you" in screen_text(pilot.app)) == (False, False)
        await press(pilot, "H")
        await shows(pilot.app, "Task of shop")
        hosts.set_login("gpu", "")
        await shows(pilot.app, "Task of trainer")
        await until(lambda: state_of(pilot.app, theirs) == "needs_approval")


async def test_retries_back_off_and_a_host_that_never_answers_does_not_hold_up_the_board(home, hosts):
    hosts.add("down", "exit 255")
    hosts.add("hung", "exec sleep 600")
    working(home, "shop")
    async with home.app().run_test(size=WIDE) as pilot:
        await shows(pilot.app, "Task of shop", "… hung", "⚠ down")
        await asyncio.sleep(5)
    assert len([call for call in hosts.calls() if "down" in call]) <= 4


async def test_a_request_is_approved_on_its_host_and_recorded_there(home, gpu, daemon):
    asks(daemon, working(gpu, "trainer"), "./train.sh")
    async with home.app().run_test(size=(40, 16)) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await decide(pilot, "y", "gpu:trainer", "./train.sh", "y approve")
        await until(lambda: daemon.replies and len(pilot.app.screen_stack) == 1)
    assert daemon.replies == [(0, ACCEPT)]
    (row,) = await asyncio.to_thread(home.ask, "escalations")
    assert (row["session_host"], row["outcome"], row["decided_by"]) == ("gpu", "allowed", "user")


async def test_a_stale_id_or_the_hosts_own_setting_refuses_an_action(home, gpu, daemon):
    thread = working(gpu, "trainer")
    asks(daemon, thread)
    async with home.backend() as backend:
        request = (await backend.look()).agents[0].request
        with pytest.raises(UserError, match="gpu: That request is no longer open"):
            await backend.perform(request.session_id, Approve("0123"))
    (gpu.path / ".config/codexdash").mkdir(parents=True)
    (gpu.path / ".config/codexdash/config.toml").write_text("actions = false")
    async with home.backend() as backend:
        with pytest.raises(UserError, match="gpu: Actions are turned off"):
            await backend.perform(request.session_id, Approve(request.id))
    assert daemon.replies == []


async def test_an_action_that_arrives_late_is_not_done(home, gpu, daemon, monkeypatch):
    monkeypatch.setattr(link, "_ACTION_DELAY_SECONDS", -5)
    asks(daemon, working(gpu, "trainer"))
    async with home.backend() as backend:
        request = (await backend.look()).agents[0].request
        with pytest.raises(UserError, match="too late"):
            await backend.perform(request.session_id, Approve(request.id))
    assert daemon.replies == []


async def test_an_action_that_loses_its_host_is_unconfirmed(home, hosts):
    hosts.add(
        "gpu", patched("import os\nfrom dashboard.actions.acting import *\nActor.perform = lambda *_: os._exit(1)")
    )
    async with home.backend() as backend:
        with pytest.raises(UnconfirmedError, match="before it said whether it had acted"):
            await backend.perform(qualified("gpu", "any"), Interrupt())


async def test_going_to_a_pane_and_resuming_open_ssh_in_a_window(home, hosts, gpu, tmux, monkeypatch):
    panes = "[s.Pane('/tmp/s', '%3', 1, 'a:0.0', '', '')]"
    code = f"from dashboard.actions import sessions as s\nasync def f(*_): return {panes}\ns.find_panes = f"
    hosts.set_login("gpu", patched(code))
    thread = working(gpu, "trainer")
    tmux("new-session", "-d", "sleep", "60")
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    async with home.app().run_test(size=WIDE) as pilot:
        await shows(pilot.app, "gpu:trainer")
        await settled(pilot)
        calls = fake_program(home.path / "bin", "ssh", monkeypatch)
        await press(pilot, "o")
        await until(calls)
        await press(pilot, "r")
        await until(lambda: len(calls()) == 2)
    jump, resume = (call["argv"] for call in calls())
    assert (jump[0], jump[-3:-1], "attach-session -t %3" in jump[-1]) == ("-t", ["--", "gpu"], True)
    assert (resume[:-1], f"cd /home/dev/trainer && codex resume {thread.id}" in resume[-1]) == (jump[:-1], True)


def test_the_limits_of_one_account_are_listed_once_and_those_of_another_under_its_host():
    own = RateLimit(300, 40, 9000, 1000, "codex")
    same = RateLimit(300, 45, 9010, 1100, qualified("dev", "codex"))
    other = RateLimit(300, 7, 15000, 1200, qualified("gpu", "codex"))
    merged = merging.limits([[own], [same], [other]])
    assert [(limit.name, limit.used_percent) for limit in merged] == [("", 45), ("gpu", 7)]
