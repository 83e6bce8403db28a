"""What Claude Code shows may change between any two looks."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from dashboard.errors import UserError
from dashboard.harnesses.claude.channels import pane_turns
from dashboard.harnesses.claude.channels.pane import PaneChannel
from dashboard.harnesses.claude.pane_requests import PaneReader
from dashboard.harnesses.claude.process_reader import Facts
from dashboard.harnesses.claude.status_files import PERMISSION, Running
from dashboard.harnesses.target import seen
from dashboard.model.session import Session
from dashboard.model.status import Owner
from tests.actions.fake_terminal import FakeTerminal
from tests.actions.test_claude_screens import bash, captured


class Reader(PaneReader):
    """Claude Code's files say whatever its fields do."""

    def __init__(self, home, status="waiting"):
        super().__init__(home.path, FakeTerminal.pane, Owner(1), "main")
        self.status, self.times, self.calls = status, itertools.repeat(1), itertools.repeat([bash()])

    async def facts(self):
        return Facts(Running(Owner(1), "main", "", self.status, PERMISSION, next(self.times), 0), next(self.calls))


def channel(reader):
    log = SimpleNamespace(latest_prompts=lambda: asyncio.sleep(0, []))
    target = SimpleNamespace(log=log, session=Session("main", ""), has_ended_turn=lambda: asyncio.sleep(0, True))
    return PaneChannel(reader, target)


def screens(*names):
    return [captured(f"2.1.358-{name}") for name in names]


@pytest.mark.parametrize("change", ["another call", "asked again", "the screen"])
async def test_no_key_is_pressed_if_anything_changes_after_the_first_look(home, monkeypatch, change):
    terminal, reader = FakeTerminal(monkeypatch, *screens("command")), Reader(home)
    request = (await reader.look()).request.detail.request
    if change == "another call":
        reader.calls = itertools.chain([next(reader.calls)] * 2, itertools.repeat([bash()]))
    elif change == "asked again":
        reader.times = itertools.chain([1, 1], itertools.repeat(2))
    else:
        terminal.screens += [terminal.screens[0], captured("2.1.358-command", ("deploy.sh", "delete.sh"))]
    with pytest.raises(UserError, match=r"no longer open|changed at the last moment"):
        await channel(reader).approve(request)
    assert terminal.typed == []


async def test_enter_is_not_pressed_once_a_prompt_is_no_longer_held_back(home, monkeypatch):
    terminal = FakeTerminal(monkeypatch, *screens("idle", "busy-draft"), until_typed=True)
    monkeypatch.setattr(pane_turns, "time", SimpleNamespace(time=lambda: 0, monotonic=itertools.count(0, 5).__next__))
    monkeypatch.setattr(pane_turns, "seen", lambda look, _seconds=0: seen(look, 0))
    with pytest.raises(UserError):
        await channel(Reader(home, "busy")).send("half a thought")
    assert terminal.typed == ["half a thought ", " "]


async def test_a_picture_is_not_trusted_while_the_log_moves(home, monkeypatch):
    FakeTerminal(monkeypatch, *screens("command"))
    reader = Reader(home)
    assert (await reader.look()).request
    reader.times = itertools.count(1)
    assert (await reader.look()).request is None


@pytest.mark.parametrize(
    ("pane", "verb", "refusal"), [("busy-draft", "send", "draft"), ("idle", "interrupt", "not in")]
)
async def test_nothing_is_typed_after_a_draft_and_esc_is_not_pressed_outside_a_turn(
    home, monkeypatch, pane, verb, refusal
):
    terminal, turns = FakeTerminal(monkeypatch, *screens(pane)), channel(Reader(home, "busy"))
    with pytest.raises(UserError, match=refusal):
        await (turns.send("hello") if verb == "send" else turns.interrupt())
    assert terminal.typed == []
