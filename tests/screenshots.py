"""`make screenshots`: pictures of the real app, running on the demo's logs at a fixed moment, and a recording.

With a folder as its argument it draws every screen there instead, at three sizes and in both themes.
"""

import asyncio
import os
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from dashboard.demo.backend import DemoBackend
from dashboard.ui.app import Dashboard
from tests import tour
from tests.conftest import _OUTSIDE
from tests.driving import START, press, settled, shows, until
from tests.tour import demo_stage

MOMENT = START + 13.5
#: The keys that lead from the board to each screen. A leading ' types the rest.
SCREENS = {
    "board": ("g", "j"),
    "agent": ("enter",),
    "request": ("a",),
    "inbox": ("u",),
    "changes": ("slash", "'cart", "enter", "d", "enter"),
    "hooks": ("K", "down", "down", "down"),
    "hook-health": ("K", "right"),
    "hook-run": ("2", "j", "enter"),
    "ledger": ("L",),
    "ledger-summary": ("L", "right"),
    "rules": ("L", "left"),
    "compactions": ("C",),
    "window": ("C", "enter"),
    "history": ("H",),
    "search": ("H", "slash", "'backoff"),
    "transcript": ("H", "slash", "'backoff", "enter"),
    "told": ("t", "right"),
    "stats": ("S",),
    "help": ("question_mark",),
}
WIDE, MEDIUM, NARROW = (140, 40), (80, 24), (50, 30)
PUBLISHED = [
    ("board", NARROW, "dark"),
    ("request", (80, 10), "dark"),
    ("changes", (110, 20), "light"),
    *((name, (140, 30), "dark") for name in ("board", "hooks", "ledger", "window", "history", "transcript", "stats")),
]


@contextmanager
def demo_app(home, **changes):
    with demo_stage(home, MOMENT) as (stage, own):
        own = replace(own, **changes)
        yield lambda **more: Dashboard(replace(own, **more), partial(DemoBackend, stage), clock=lambda: MOMENT)


async def arrive(pilot, name):
    await until(lambda: any(warning.session is None for warning in pilot.app.snapshot.warnings), "the guard's warning")
    await until(lambda: pilot.app._notifications, "its toast")
    pilot.app.clear_notifications()  # It would cover a part of the screen, for only a few seconds.
    await settled(pilot)
    await press(pilot, *SCREENS[name])


async def picture(app, name, size):
    async with app.run_test(size=size) as pilot:
        await arrive(pilot, name)
        return app.export_screenshot()


async def rerun_picture(folder):
    with demo_app(folder) as new_app:
        async with new_app().run_test(size=(80, 14)) as pilot:
            await arrive(pilot, "board")
            await press(pilot, "2", "j", "W")
            await shows(pilot.app, "y run it")
            await asyncio.sleep(tour.PAUSE_SECONDS)
            await pilot.press("y")
            await shows(pilot.app, "■ blocked")
            (folder / "code/ledger/ledger/sum.py").write_text("def rounded(total):\n    return round(total, 2)\n")
            await shows(pilot.app, "✓ passed")
            return pilot.app.export_screenshot()


def draw_screens(folder, wanted):
    with tempfile.TemporaryDirectory() as scratch, demo_app(Path(scratch)) as new_app:
        for name, size, theme in wanted:
            svg = asyncio.run(picture(new_app(theme=theme), name, size))
            (folder / f"{name}-{size[0]}-{theme}.svg").write_text(svg)


def main():
    # Neither the user's logs nor a choice of colours may reach a picture.
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        del os.environ[name]
    folder = Path(sys.argv[1] if sys.argv[1:] else "screenshots")
    folder.mkdir(exist_ok=True)
    if sys.argv[1:]:
        draw_screens(folder, product(sys.argv[2:] or SCREENS, (WIDE, MEDIUM, NARROW), ("dark", "light")))
        return
    draw_screens(folder, PUBLISHED)
    for name, draw in {"rerun-80-dark.svg": rerun_picture, "tour.svg": tour.record}.items():
        with tempfile.TemporaryDirectory() as scratch:
            (folder / name).write_text(asyncio.run(draw(Path(scratch))))


if __name__ == "__main__":
    main()
