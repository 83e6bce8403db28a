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

SIZE = (120, 32)
TITLE = "codexdash: a guard that never fires is mended, and an agent outside tmux is answered"
#: Two agents wait, and no hook has failed yet.
OPENING = START + 3.5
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
        app, settings_file = self.app, self.stage.home / ".claude/settings.json"
        await shows(app, "2 need you")
        await press(pilot, "g", "j")
        caption = "One agent asks a question in a plain terminal, and one guard never fires."
        await film(4, caption, showing="1 hook mistake")

        await press(pilot, "K", "right", "slash", "'secrets", "enter")
        await film(3.5, "Its matcher fits no tool, so `cat .env` went through.", key="K", showing='"Bash"')
        settings_file.write_text(settings_file.read_text().replace('"bash"', '"Bash"'))
        await until(lambda: all(warning.session for warning in app.snapshot.warnings))
        await press(pilot, "left", "right", "P")
        await shows(app, "y run it")
        await asyncio.sleep(PAUSE_SECONDS)
        await pilot.press("y")
        await film(4, "Mend it with e, and try it on past calls with P.", key="P", showing="cat .env")

        await press(pilot, "escape", "escape", "escape", "A")
        await film(3, "Answer the agent from here. It needs no tmux.", key="A", showing="Which batch size?")
        await press(pilot, "1")
        await press(pilot, "escape")
        await self.wait(0.1)
        await film(2.5, "It goes on, and the guard is in force.", key="1", showing="1 needs you")

        app.clear_notifications()
        await press(pilot, "H", "slash", "'backoff")
        await film(3, "Find any past session by its words, or by a commit.", key="H", showing="Add retry backoff")


async def record(home):
    with demo_stage(home, OPENING) as (stage, own_settings):
        tour = Tour(stage, own_settings)
        async with tour.app.run_test(size=SIZE, notifications=True) as pilot:
            await tour.play(pilot)
    return animation.assemble(tour.frames, still=0, title=TITLE)
