"""The README's recording: the real app on the demo's logs, driven by its real keys."""

import asyncio
import os
import time
from contextlib import closing, contextmanager
from functools import partial

from dashboard import settings
from dashboard.demo.backend import DemoBackend
from dashboard.demo.stage import Stage, settings_for
from dashboard.ui.app import Dashboard
from tests import animation
from tests.driving import START, press, settled, shows, until

SIZE = (110, 28)
TITLE = "codexdash: a hook fails, a request is approved, and a session is found"
#: A hook that has failed twice is running for the third time.
OPENING = START + 9.5
#: Long enough for the app to read the logs, and for the request screen to take a key as deliberate.
PAUSE_SECONDS = 1.2


@contextmanager
def demo_stage(home, moment):
    """The demo's logs as they are at that moment, and the settings that read them."""
    os.environ |= {"TZ": "UTC", "HOME": str(home)}
    time.tzset()
    with closing(Stage(home, START)) as stage:
        stage.advance(moment)
        yield stage, settings_for(home, settings.Settings((), *[home] * 7))


class Tour:
    """The story stands still between frames, so a slow machine makes the same recording as a quick one."""

    def __init__(self, stage, own_settings):
        self.stage, self.now, self.frames = stage, OPENING, []
        self.app = Dashboard(own_settings, partial(DemoBackend, stage), is_demo=True, clock=lambda: self.now)

    async def wait(self, seconds):
        self.now += seconds
        self.stage.advance(self.now)
        await until(lambda: self.app.snapshot.live.now == self.now, "the new time")

    async def film(self, pilot, seconds, caption, *, key="", showing):
        await asyncio.sleep(PAUSE_SECONDS)
        await settled(pilot)
        await shows(self.app, showing)
        rows = [list(strip) for strip in self.app.screen._compositor.render_strips()]
        self.frames.append(animation.Frame(rows, seconds, caption, key))

    async def play(self, pilot):
        film = partial(self.film, pilot)
        await film(2.5, "Every agent on one board, with those that need you on top.", showing="2 need you")

        await self.wait(1)
        await film(2.5, "A hook fails for the third time in a row.", showing="hook loop")
        self.app.clear_notifications()
        await press(pilot, "2", "down", "enter")
        await film(3, "Open the run to see what it printed, and what has changed.", key="enter", showing="assert 0.2")

        await press(pilot, "escape", "1", "a")
        caption = "An agent asks to leave its sandbox. Approve it where you see it."
        await film(3, caption, key="a", showing="y approve")
        await press(pilot, "y")
        await film(2, "It is approved, and the next request comes up.", key="y", showing="Which batch size?")
        await press(pilot, "escape")
        await self.wait(0.1)
        await film(2, "The agent has run its migrations.", key="esc", showing="Applied 3 migrations")

        caption = "Find a past session by its prompts, replies or commands."
        self.app.clear_notifications()
        await press(pilot, "H")
        await film(1.5, caption, key="H", showing="Shard the index")
        await press(pilot, "slash", "'backoff")
        await film(2.5, caption, key="/", showing="Add retry backoff")
        await press(pilot, "enter", "enter")
        await film(2.5, "Read it from the match on, or resume it.", key="enter", showing="exponentially")


async def record(home):
    with demo_stage(home, OPENING) as (stage, own_settings):
        tour = Tour(stage, own_settings)
        async with tour.app.run_test(size=SIZE, notifications=True) as pilot:
            await tour.play(pilot)
    return animation.assemble(tour.frames, still=0, title=TITLE)
