"""Drives the real app through Textual's pilot."""

import asyncio
import time

from textual import events
from textual.widgets import Input

#: A fixed moment, so that pictures of the demo never change.
START = 1_773_151_200.0


async def until(condition, what="the condition", seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        await asyncio.sleep(0.01)
    return result


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def cursor_line(app):
    return next(line for line in screen_text(app).split("\n") if "▌" in line)


async def shows(app, *wanted):
    try:
        await until(lambda: all(words in screen_text(app) for words in wanted))
    except AssertionError:
        raise AssertionError(f"{wanted} is not on the screen:\n{screen_text(app)}") from None


def is_loading(app):
    """The monitor never ends, and an action may be waiting for a dialog, so neither counts."""
    if not app.input_queue.is_empty:
        return True
    return any(not worker.is_finished for worker in app.workers if worker.group not in ("monitor", "actions"))


async def settled(pilot):
    """Until the logs are read, and no report is loading."""
    app = pilot.app
    await until(lambda: app.snapshot.complete and not app.snapshot.progress, "the index")
    await until(lambda: all(app.snapshot.cost(each.session) or each.session.host for each in app.snapshot.agents))
    for _ in range(3):
        await pilot.pause()
        await until(lambda: not is_loading(app), "reports")
    await pilot.pause()


async def press(pilot, *keys):
    for key in keys:
        if key.startswith("'"):  # The pilot would wait for the app to be idle after each letter.
            await until(lambda: isinstance(pilot.app.focused, Input), "a line to type in")
            pilot.app.post_message(events.Paste(key[1:-1]))
        await pilot.press(key[-1] if key.startswith("'") else key)
        await settled(pilot)
