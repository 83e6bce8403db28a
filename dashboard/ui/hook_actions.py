"""Opens a hook's files in the user's editor, and turns capture on and off."""

from __future__ import annotations

import asyncio

from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import ModalScreen

from dashboard import text
from dashboard.actions import editor, hook_files
from dashboard.capture import install
from dashboard.errors import UserError
from dashboard.model.config import HookDefinition
from dashboard.model.rerun import Place
from dashboard.reports.hooks import hook_ids
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.ui import session_actions
from dashboard.ui.bindings import bind
from dashboard.ui.dialogs import Confirmation
from dashboard.ui.services import AppServices
from dashboard.ui.views import rerun
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.rows import Rows

_MOST_ROWS = 10


class PlacePrompt(ModalScreen[Place | None]):
    BINDINGS = bind("back")

    def __init__(self, places: list[Place]) -> None:
        super().__init__()
        self._choices: Rows[Place] = Rows(rerun.place, lambda place: place, "choices")
        self._choices.styles.height = min(_MOST_ROWS, len(places))
        self._choices.rows = places

    def compose(self) -> ComposeResult:
        yield Container(Bar(lambda _: [("Edit which?", "accent bold")], "question"), self._choices)

    def on_rows_opened(self) -> None:
        self.dismiss(self._choices.current)

    def action_back(self) -> None:
        self.dismiss(None)


async def edit(services: AppServices, run: HookRun, handle: str | None = None) -> None:
    """With the handle of a rerun, the places are those in its output, and not in the run's."""
    places = await services.backend.hook_places(run.session.id, hook_ids.id_of(run), handle)
    place = places[0] if len(places) == 1 else await services.ask(PlacePrompt(places))
    if place:
        await session_actions.run(services, await services.backend.launch_editor(run.session.id, place))


async def edit_definition(services: AppServices, definition: HookDefinition) -> None:
    place = Place("definition", definition.file, await asyncio.to_thread(hook_files.line_of, definition))
    await session_actions.run(services, editor.launch(place))


async def capture(services: AppServices) -> None:
    """It turns capture on, or off if there is nothing left to turn on."""
    backend, is_on = services.backend, True
    planned = await backend.plan_capture(None, install.Wanted(is_on))
    if not planned.has_work and planned.refusals:
        raise UserError("\n".join(planned.refusals))
    if not planned.has_work:
        is_on = False
        planned = await backend.plan_capture(None, install.Wanted(is_on))
    if not planned.has_work:
        raise UserError("There is no hook that capture could record.")
    files = " and ".join(text.from_home(str(file.path)) for file in planned.files if file.edit or file.changes_script)
    question = f"{'Record every run of your hooks' if is_on else 'Stop recording hook runs'}, by changing {files}?"
    kept = [install.what_is_kept(services.settings)] if is_on else []
    if await services.ask(
        Confirmation(question, text.from_home("\n".join([*kept, *planned.warnings, *planned.refusals])))
    ):
        if is_on:
            install.prepare_wrapper(services.settings)
        await backend.apply_capture(planned)
        services.show_message(f"Capture is {'on' if is_on else 'off'}.")
