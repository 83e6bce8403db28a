"""The keys that act on a hook's run, for every screen that can select one."""

from __future__ import annotations

from functools import partial

from dashboard.reports.hooks import HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.screens.page import SessionPage

HOOK_KEYS = ("rerun", "watch", "edit")


class HookPage(SessionPage):
    """What the keys need is imported when one is pressed, so that the board starts sooner."""

    BINDINGS = bind(*HOOK_KEYS)

    def selected_run(self) -> HookRun | None:
        raise NotImplementedError

    def _open_rerun(self, *, watch: bool) -> None:
        from dashboard.ui.screens.rerun import RerunScreen

        if run := self.selected_run():
            self.app.push_screen(RerunScreen(run, watch=watch))

    def action_rerun(self) -> None:
        self._open_rerun(watch=False)

    def action_watch(self) -> None:
        self._open_rerun(watch=True)

    def action_edit(self) -> None:
        from dashboard.ui import hook_actions

        if run := self.selected_run():
            self.services.start_action(partial(hook_actions.edit, self.services, run))
