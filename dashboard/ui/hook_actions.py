"""Opens a hook's files in the user's editor."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Container
from textual.screen import ModalScreen

from dashboard.model.rerun import Place
from dashboard.reports import hook_ids
from dashboard.reports.hooks import HookRun
from dashboard.ui import session_actions
from dashboard.ui.bindings import bind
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
