"""The keys that act on a hook's run, for every screen that can select one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from dashboard.model.config import HookDefinition
from dashboard.reports.hooks.hook_health import HookWarning, dismissal_of
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.screens.page import SessionPage

HOOK_KEYS = ("rerun", "watch", "edit")


def if_local(definition: HookDefinition | None, files: Sequence[str]) -> HookDefinition | None:
    """The files of another machine start with its name."""
    return definition if definition and definition.file in files and definition.file.startswith("/") else None


class HookPage(SessionPage):
    """What the keys need is imported when one is pressed, so that the board starts sooner."""

    BINDINGS = bind(*HOOK_KEYS, "dismiss_failure", "capture")

    def selected_run(self) -> HookRun | None:
        raise NotImplementedError

    def selected_warnings(self) -> list[HookWarning]:
        return []

    def selected_definition(self) -> HookDefinition | None:
        """Of a hook that may never have run."""
        return next(filter(None, (if_local(each.definition, each.files) for each in self.selected_warnings())), None)

    def _to_dismiss(self) -> list[str]:
        run, snapshot = self.selected_run(), self.services.snapshot
        counted = {*map(dismissal_of, snapshot.failing), *(each.dismissal for each in snapshot.live_warnings)}
        selected = {*(each.dismissal for each in self.selected_warnings()), *([dismissal_of(run)] if run else [])}
        return sorted(selected & counted)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "dismiss_failure":
            return bool(self._to_dismiss())
        if action == "capture":
            return self.services.settings.actions and not self.services.is_demo
        if action == "edit" and self.selected_definition():
            return True
        return self.selected_run() is not None if action in HOOK_KEYS else super().check_action(action, parameters)

    def action_dismiss_failure(self) -> None:
        async def dismiss(names: list[str]) -> None:
            await self.backend.dismiss(names)
            self.services.show_message("Dismissed. It will count again if it fails again.")

        self.services.start(partial(dismiss, self._to_dismiss()))

    def action_capture(self) -> None:
        from dashboard.ui import hook_actions

        self.services.start_action(partial(hook_actions.capture, self.services))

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
        elif definition := self.selected_definition():
            self.services.start_action(partial(hook_actions.edit_definition, self.services, definition))
