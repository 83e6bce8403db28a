"""`make screenshots`: pictures of the real app, running on the demo's logs at a fixed moment.

With a folder as its argument it draws every screen there instead, at three sizes and in both themes.
"""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from dashboard import settings
from dashboard.demo.backend import DemoBackend
from dashboard.demo.stage import Stage, settings_for
from dashboard.ui.app import Dashboard
from tests.driving import START, press, settled

MOMENT = START + 13.5
#: The keys that lead from the board to each screen. A leading ' types the rest.
SCREENS = {
    "board": (),
    "agent": ("enter",),
    "request": ("a",),
    "inbox": ("u",),
    "changes": ("slash", "'cart", "enter", "d", "enter"),
    "hooks": ("K", "down", "down", "down"),
    "hook-health": ("K", "right"),
    "hook-run": ("2", "enter"),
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
    ("board", (140, 30), "dark"),
    ("board", NARROW, "dark"),
    ("board", MEDIUM, "light"),
    *((name, (140, 30), "dark") for name in ("hooks", "ledger", "window", "history", "transcript", "stats")),
]


@contextmanager
def demo_app(home, **changes):
    os.environ |= {"TZ": "UTC", "HOME": str(home)}
    time.tzset()
    with closing(Stage(home, START)) as stage:
        stage.advance(MOMENT)
        base = settings.Settings((), *[home] * 6)
        own = replace(settings_for(home, base), **changes)
        yield lambda **more: Dashboard(replace(own, **more), partial(DemoBackend, stage), clock=lambda: MOMENT)


async def picture(app, name, size):
    async with app.run_test(size=size) as pilot:
        await settled(pilot)
        await press(pilot, *SCREENS[name])
        return app.export_screenshot()


def main():
    folder = Path(sys.argv[1] if sys.argv[1:] else "screenshots")
    names = sys.argv[2:] or SCREENS
    everything = [
        (name, size, theme) for name in names for size in (WIDE, MEDIUM, NARROW) for theme in ("dark", "light")
    ]
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, demo_app(Path(scratch)) as new_app:
        for name, size, theme in everything if sys.argv[1:] else PUBLISHED:
            svg = asyncio.run(picture(new_app(theme=theme), name, size))
            (folder / f"{name}-{size[0]}-{theme}.svg").write_text(svg)


if __name__ == "__main__":
    main()
