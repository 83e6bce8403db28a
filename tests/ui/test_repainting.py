"""A list sends only the start of a line again if the rest is as it was."""

import pytest
from textual.app import App

from dashboard.ui.theme import Palette
from dashboard.ui.widgets.rows import Rows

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
