"""What is drawn again, and what is kept from one paint to the next."""

import pytest
from rich.style import Style
from textual.app import App

from dashboard.ui.theme import Palette
from dashboard.ui.widgets.rows import Rows
from tests.driving import press, screen_text, settled, shows

BEFORE = [("9s", "good"), (" shop", "bold")]


class OneList(App):
    def compose(self):
        self.palette = Palette(self)
        self.rows = Rows(lambda line, _width: [line], lambda _line: "same", "list")
        yield self.rows


@pytest.mark.parametrize(
    ("after", "widths"),
    [
        (BEFORE, []),
        ([("1m", "good"), (" shop", "bold")], [3]),
        ([("9s", "bad"), (" shop", "bold")], [3]),
        ([("分", "good"), (" shop", "bold")], [3]),
        ([("9s", "good"), (" shed", "bold")], [8]),
        ([("10s", "good"), (" shop", "bold")], [30]),
        ([("9s", "good")], [30]),
    ],
)
async def test_what_changed_or_moved_is_repainted(after, widths):
    async with OneList().run_test(size=(30, 5)) as pilot:
        rows, regions = pilot.app.rows, []
        rows.styles.height = 5
        rows.show([BEFORE])
        await pilot.pause()
        rows.refresh = lambda *changed, **_: regions.extend(changed)
        rows.show([after])
        assert [(region.x, region.width) for region in regions] == [(0, width) for width in widths]


def colours(app):
    styles = [segment.style for strip in app.screen._compositor.render_strips() for segment in strip]
    return {colour.triplet for style in styles if style for colour in (style.color, style.bgcolor) if colour}


async def test_nothing_of_the_old_theme_is_kept(home):
    home.thread(title="Feed the zebra").prompt("Go")
    async with home.app().run_test(size=(160, 40)) as pilot:
        await shows(pilot.app, "Feed the zebra", "working")
        await press(pilot, "T")
        await settled(pilot)
        changed = colours(pilot.app)
    async with home.app().run_test(size=(160, 40)) as pilot:
        await shows(pilot.app, "Feed the zebra", "working")
        await settled(pilot)
        assert (pilot.app.theme, colours(pilot.app)) == ("light", changed)


async def test_a_list_fills_its_new_width():
    async with OneList().run_test(size=(30, 5)) as pilot:
        pilot.app.rows.show([[("x" * 50, "")]])
        await pilot.pause()
        await pilot.resize_terminal(45, 5)
        await pilot.pause()
        assert screen_text(pilot.app).count("x") == 42


async def test_a_programs_colours_are_the_themes():
    async with OneList().run_test(size=(30, 5)) as pilot:
        pilot.app.rows.show([[("failed", Style(color="red"))]])
        await pilot.pause()
        assert pilot.app.ansi_theme.ansi_colors[1] in colours(pilot.app)
