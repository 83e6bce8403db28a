"""What Claude Code shows may change between any two looks."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from dashboard.errors import UserError
from dashboard.harnesses.claude import pane_requests
from dashboard.harnesses.claude.channels import pane_replies, pane_turns
from dashboard.harnesses.claude.pane_requests import Facts
from dashboard.harnesses.claude.status_files import PERMISSION, Running
from dashboard.harnesses.target import seen
from dashboard.model.status import Owner
from dashboard.system import keyboard
from tests.actions.test_claude_screens import bash, captured, sight


class Reader:
    def __init__(self, *sightings):
        self.sightings, self.typed, self.pane = list(sightings), [], None

    async def look(self):
        return self.sightings.pop(0)

    async def facts(self):
        return Facts(Running(Owner(1), "main", "", "busy", "", 1, 0), [])

    async def press(self, _screen, key, _rows):
        self.typed.append(key)

    paste = press


@pytest.fixture(autouse=True)
def keys_reach_the_process(monkeypatch):
    monkeypatch.setattr(keyboard, "obstacle", lambda *_: None)


@pytest.mark.parametrize("change", ["another call", "asked again"])
async def test_no_key_is_pressed_if_the_second_look_differs(change):
    first = sight(captured("2.1.358-command"), bash())
    again = first._replace(request=first.request._replace(waits_since=2))
    reader = Reader(first, again if change == "asked again" else sight(captured("2.1.358-command"), bash()))
    with pytest.raises(UserError, match="no longer open"):
        await pane_replies.PaneReplies(reader).approve(first.request.detail.request)
    assert reader.typed == []


async def test_enter_is_not_pressed_once_a_prompt_is_no_longer_held_back(monkeypatch):
    reader, panes = Reader(), itertools.chain(["idle"], itertools.repeat("busy-draft"))
    monkeypatch.setattr(pane_turns, "capture", lambda _: asyncio.sleep(0, captured(f"2.1.358-{next(panes)}")))
    monkeypatch.setattr(pane_turns, "time", SimpleNamespace(time=lambda: 0, monotonic=itertools.count(0, 5).__next__))
    monkeypatch.setattr(pane_turns, "seen", lambda look, _seconds=0: seen(look, 0))
    log = SimpleNamespace(latest_prompts=lambda: asyncio.sleep(0, []))
    with pytest.raises(UserError):
        await pane_turns.PaneTurns(reader, SimpleNamespace(log=log, session=SimpleNamespace(title=""))).send(
            "half a thought"
        )
    assert reader.typed == ["half a thought ", " "]


async def test_a_picture_is_not_trusted_while_the_log_moves(home, monkeypatch):
    reader, times = pane_requests.PaneReader(home.path, None, Owner(1), "main"), itertools.count(1)
    calls = [bash()]

    async def facts():
        return Facts(Running(Owner(1), "main", "", "waiting", PERMISSION, next(times), 0), calls)

    monkeypatch.setattr(reader, "facts", facts)
    monkeypatch.setattr(pane_requests, "capture", lambda _: asyncio.sleep(0, captured("2.1.358-command")))
    assert (await reader.look()).request is None
    times = itertools.repeat(1)
    assert (await reader.look()).request.call == calls[0]


@pytest.mark.parametrize(
    ("pane", "verb", "refusal"), [("busy-draft", "send", "draft"), ("idle", "interrupt", "not in")]
)
async def test_nothing_is_typed_after_a_draft_and_esc_is_not_pressed_outside_a_turn(monkeypatch, pane, verb, refusal):
    reader = Reader()
    monkeypatch.setattr(pane_turns, "capture", lambda _: asyncio.sleep(0, captured(f"2.1.358-{pane}")))
    log = SimpleNamespace(latest_prompts=lambda: asyncio.sleep(0, []))
    target = SimpleNamespace(log=log, session=SimpleNamespace(title=""), has_ended_turn=lambda: asyncio.sleep(0, True))
    turns = pane_turns.PaneTurns(reader, target)
    with pytest.raises(UserError, match=refusal):
        await (turns.send("hello") if verb == "send" else turns.interrupt())
    assert reader.typed == []
