"""A terminal that plays recorded screens, and can change them between any two calls."""

from dashboard.model.terminal import Pane
from dashboard.system import terminals
from dashboard.system.screen import Screen
from dashboard.system.terminals.base import PaneChangedError, Terminal


class FakeTerminal(Terminal):
    """Each capture takes the next screen, and the last one stays. With `until_typed`, only a key moves it on."""

    name, programs, variables, can_type = "fake", ("fake",), ("FAKE", "FAKE_PANE"), True
    pane = Pane(None, "%1", 1, "", "", "", name)

    def __init__(self, monkeypatch, *screens, until_typed=False):
        self.screens, self.until_typed, self.typed = list(screens), until_typed, []
        self.shown = self.screens[0]
        monkeypatch.setitem(terminals.BY_NAME, self.name, self)

    def _move_on(self):
        if len(self.screens) > 1:
            del self.screens[0]

    async def capture(self, _pane):
        self.shown = self.screens[0]
        if not self.until_typed:
            self._move_on()
        return self.shown

    def obstacle(self, _screen, _pid):
        return None

    async def type_if_unchanged(self, seen, rows, keys):
        if any(seen.rows[row] != self.screens[0].rows[row] for row in rows):
            raise PaneChangedError("The agent's pane changed at the last moment, so nothing was typed.")
        self.typed.append(keys.typed)
        if self.until_typed:
            self._move_on()


def recorded(path, replacements):
    captured = path.read_text()
    for old, new in replacements:
        assert old in captured
        captured = captured.replace(old, new)
    return Screen(FakeTerminal.pane, captured)
