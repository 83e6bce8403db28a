"""A host that lies, floods or breaks the protocol."""

import asyncio
import math
import random
import time
import zlib
from contextlib import closing

import msgspec
import pytest

from dashboard.demo.stage import Stage
from dashboard.live.snapshot import Snapshot
from dashboard.model.hosts import qualified
from dashboard.model.session import Session
from dashboard.model.status import LiveState
from dashboard.remote import link, snapshots, translate, wire
from tests.driving import press, screen_text, settled, until
from tests.homes import CONTROLS, HOSTILE
from tests.remote.test_commands import working
from tests.screenshots import SCREENS

ODD = {
    str: ["", HOSTILE, "x" * 5000, "\x1f"],
    int: [0, -1, 2**63 - 1, -(2**63)],
    float: [0.0, -1.0, math.inf, -math.inf, math.nan, 1e300, 1e-300],
    list: [[]],
    dict: [{}],
}


def sends(hosts, data):
    """The host greets, answers the first ping, and then sends this."""
    home = hosts.add("gpu", "cat sent; exec sleep 600")
    (home.path / "sent").write_bytes(wire.GREETING + wire.frame(wire.Pong(1.0)) + data)


def framed(payload):
    return len(payload).to_bytes(4) + payload


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xff\xff\xff\xff", "not a message"),
        (framed(b"\x80\x04cos\nsystem\n"), "damaged message"),
        (framed(zlib.compress(b"\0" * (wire.LARGEST_MESSAGE + 1))), "too large"),
        (framed(zlib.compress(b"\x91" * 100_000)), "damaged message"),
        (wire.frame(wire.Call(1, "perform", b"", 0)), "damaged message"),
        (wire.frame(wire.Changed({"agents": b"\x01"}, {})), "wrong shape"),
        (wire.frame(wire.Changed({}, {"agents": [7]})), "never sent"),
        (wire.frame(wire.Changed({}, {"agents": [0] * 3000})), "damaged message"),
        (wire.frame(wire.Pong(math.nan)), "the time nan"),
    ],
    ids=range(9),
)
async def test_a_host_that_breaks_the_protocol_is_dropped(home, hosts, data, reason):
    sends(hosts, data)
    mine = working(home, "shop")
    async with home.backend() as backend:
        seen = []

        async def note(snapshot):
            seen.append(snapshot)

        following = asyncio.create_task(backend.follow(note))
        await until(lambda: seen and seen[-1].hosts[0].state == "lost" and seen[-1].agents)
        following.cancel()
    assert (reason in seen[-1].hosts[0].reason, [agent.session.id for agent in seen[-1].agents]) == (True, [mine.id])


def test_a_host_cannot_speak_for_another_machine():
    sent = [Session("abc", "codex"), Session(qualified("dev", "abc"), "codex"), Session("", "codex")]
    received = translate.translate(sent, list[Session], translate.inward("gpu", 1, 0))
    assert [session.host for session in received] == ["gpu"] * 3
    assert translate.translate(received, list[Session], translate.outward(0)) == sent


def test_a_snapshot_that_has_not_changed_is_not_sent_and_a_known_row_is_sent_as_its_position():
    sender, warning = snapshots.Sender(), ["a", "b"]
    assert sender.difference(Snapshot(LiveState(1), warnings=warning))
    assert sender.difference(Snapshot(LiveState(2), warnings=list(warning))) is None
    changed = sender.difference(Snapshot(LiveState(3), warnings=["c", *warning]))
    assert (changed.values, changed.lists) == ({}, {"warnings": [msgspec.msgpack.encode("c"), 0, 1]})


def twisted(value, kind, rng):
    """The same bytes with some values made odd, for as long as they still fit the type."""
    tree = [msgspec.msgpack.decode(value)]
    places, stack = [], [tree]
    while stack:
        parent = stack.pop()
        for key in parent if isinstance(parent, dict) else range(len(parent)):
            places += [(parent, key)] * (type(parent[key]) in ODD)
            stack += [parent[key]] * isinstance(parent[key], dict | list)
    for parent, key in rng.sample(places, min(len(places), 40, 1 + len(places) // 6)):
        original, parent[key] = parent[key], rng.choice(ODD[type(parent[key])])
        try:
            msgspec.msgpack.decode(msgspec.msgpack.encode(tree[0]), type=kind)
        except msgspec.ValidationError:
            parent[key] = original
    return msgspec.msgpack.encode(tree[0])


@pytest.mark.parametrize("seed", [1])
async def test_odd_values_of_the_right_types_never_end_the_dashboard(home, hosts, monkeypatch, seed):
    rng, decode = random.Random(seed), link.Link._decode
    monkeypatch.setattr(link.Link, "_decode", lambda self, raw, kind: decode(self, twisted(raw, kind, rng), kind))
    with closing(Stage(hosts.add("gpu").path, time.time() - 14)) as stage:
        stage.advance(time.time())
        async with home.app().run_test(size=(rng.choice([40, 140]), 40)) as pilot:
            await until(lambda: pilot.app.snapshot.agents)
            await settled(pilot)
            for keys in SCREENS.values():
                await press(pilot, *keys)
                assert not set(screen_text(pilot.app)) & set(CONTROLS)
                await press(pilot, *["escape"] * 3)
            assert pilot.app.is_running
