"""The hooks screen: the live feed, each hook's health, and the warnings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dashboard import text
from dashboard.model.scope import Scope
from dashboard.reports import hook_health
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hooks import BAD, HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, paragraph
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.page import NO_MATCH, Selection
from dashboard.ui.views import hooks

Row = hooks.FeedRow | Health
_MOST_RUNS = 20_000
_FEED_TAB, _HEALTH_TAB, _WARNINGS_TAB = range(3)
_NO_WARNINGS = "No loop, no turn that finished over a failure, and no untrusted hook."


class HooksScreen(Browser[Row]):
    BINDINGS = bind("filter", "only_failures")
    HINTS = ("open", "next_tab", "filter", "only_failures", "transcript", "zoom")
    TABS = ("Feed", "Health", "Warnings")
    heading = "Hooks"

    def __init__(self) -> None:
        super().__init__()
        self.list.follows_top = True
        self._only_failures = False
        self._runs: list[HookRun] = []
        self._health: list[Health] = []
        self._warnings: list[HookWarning] = []
        self._previewed: object = None

    def subheading(self) -> Line:
        return [("failures only", "warn")] if self._only_failures else []

    async def reload(self) -> None:
        records = await self.backend.hook_records(Scope(limit=_MOST_RUNS))
        self._runs = records.at(self.services.snapshot.live)
        self._health = hook_health.health(self._runs)
        self._warnings = hook_health.warnings(self._runs, self.services.settings.loop_failures)
        self.redraw()

    @property
    def _is_filtered(self) -> bool:
        return self._only_failures or bool(self.filter_input)

    def redraw(self) -> None:
        if self.tab == _FEED_TAB:
            self._show_rows(self._feed_rows(), hooks.EMPTY_MESSAGE)
        elif self.tab == _HEALTH_TAB:
            self._show_rows(self._health_rows(), hooks.EMPTY_MESSAGE)
        elif self.tab == _WARNINGS_TAB:
            self._show_rows(self._warning_rows(), _NO_WARNINGS)

    def _show_rows(self, rows: Sequence[Row], empty_message: str) -> None:
        self.list.show(rows, NO_MATCH if self._is_filtered else empty_message)
        if self._previewed != self._preview_key():
            self.update_preview()

    def _feed_rows(self) -> list[hooks.FeedRow]:
        snapshot = self.services.snapshot
        runs = snapshot.hooks
        if self._is_filtered:  # The snapshot has only the latest runs, and a filter should find older ones too.
            oldest = runs[-1].item.at if runs else 0
            runs = runs + [run for run in self._runs if run.item.at < oldest]
        if self._only_failures:
            runs = [run for run in runs if run.outcome in BAD]
        return self._matching(hooks.feed(runs, snapshot.live_warnings))

    def _health_rows(self) -> list[Health]:
        rows = [hook for hook in self._health if text.has_all(f"{hook.name} {hook.event}", self.filter_input)]
        if self._only_failures:
            rows = [hook for hook in rows if hook.passed < hook.runs]
        return rows

    def _warning_rows(self) -> list[hooks.FeedRow]:
        untrusted = [warning for warning in self.services.snapshot.warnings if warning.kind == "untrusted"]
        return self._matching([*untrusted, *self._warnings])

    def _matching(self, rows: list[hooks.FeedRow]) -> list[hooks.FeedRow]:
        if not self.filter_input:
            return rows
        context = self.context
        return [row for row in rows if text.has_all(hooks.filter_text(row, context), self.filter_input)]

    def _selected_run(self) -> HookRun | None:
        row = self.list.current
        return None if row is None else hooks.run_of(row)

    def _preview_key(self) -> object:
        """Changes when the preview must be loaded again: another run is selected, or this one has ended."""
        run = self._selected_run()
        return (run.item.id, run.outcome) if run else None

    def draw_row(self, row: Row, width: int) -> list[Line]:
        return hooks.row(row, width, self.context)

    def row_key(self, row: Row) -> Hashable:
        return hooks.key(row)

    def show_preview(self, row: Row) -> None:
        run = hooks.run_of(row)
        self._previewed = self._preview_key()

        async def show() -> None:
            if run:
                detail = await self.backend.hook_detail(run, self.services.snapshot.live)
                self.preview.display_document(lambda width: hooks.preview(detail, width, self.context))
            elif isinstance(row, HookWarning):
                self.preview.display_document(lambda width: paragraph(row.message, width))

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        self.app.push_screen(details.for_row(row.latest if isinstance(row, Health) else row))

    def selection(self) -> Selection | None:
        run = self._selected_run()
        return Selection(run.session, run.item.id) if run else None

    def action_only_failures(self) -> None:
        self._only_failures = not self._only_failures
        self.snapshot_changed()
