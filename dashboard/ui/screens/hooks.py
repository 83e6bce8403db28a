"""The hooks screen: the live feed, each hook's health, and the warnings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dashboard import filters
from dashboard.model.scope import Scope
from dashboard.reports import hook_health
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hook_patterns import Pattern
from dashboard.reports.hooks import BAD, HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, paragraph
from dashboard.ui.row_filter import SEARCHING, OlderRows, RowFilter
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.hook_page import HOOK_KEYS, HookPage
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import hooks

Row = hooks.FeedRow | Health
_FEED_TAB, _HEALTH_TAB, _WARNINGS_TAB = range(3)
_NO_WARNINGS = "No loop, no turn that finished over a failure, and no untrusted hook."


class HooksScreen(Browser[Row], HookPage):
    BINDINGS = bind("filter", "only_failures")
    HINTS = ("open", "next_tab", "filter", "only_failures", *HOOK_KEYS, "transcript", "zoom")
    TABS = ("Feed", "Health", "Warnings")
    FILTER_PLACEHOLDER = "words, outcome:failed, project:NAME, since:2h"
    heading = "Hooks"

    def __init__(self) -> None:
        super().__init__()
        self.list.follows_top = True
        self._only_failures = False
        self._runs: list[HookRun] = []
        self._health: list[Health] = []
        self._warnings: list[HookWarning] = []
        self._older = OlderRows(self._fetch_runs)
        self._previewed: object = None

    def subheading(self) -> Line:
        return [("failures only", "warn")] if self._only_failures else []

    async def reload(self) -> None:
        records = await self.backend.hook_records(Scope(limit=hook_health.MOST_RUNS))
        self._runs = records.at(self.services.snapshot.live)
        self._find_health()
        self._warnings = hook_health.warnings(self._runs, self.services.settings.loop_failures)
        self.redraw()

    def _row_filter(self) -> RowFilter:
        typed = self.filter_input
        if self._only_failures:
            typed = "".join(f"outcome:{outcome} " for outcome in BAD) + typed
        return RowFilter(typed, filters.FOR_HOOKS, self.context)

    async def _fetch_runs(self, scope: Scope) -> list[HookRun]:
        return (await self.backend.hook_records(scope)).at(self.services.snapshot.live)

    def filter_changed(self) -> None:
        wanted = self._row_filter()

        async def search() -> None:
            await self._older.search(await self.backend.narrowed(Scope(), wanted.typed), wanted.hook_run, self.redraw)

        self._older.reset(will_search=wanted.is_active and not wanted.problem)
        self.workers.cancel_group(self, "older rows")
        if self._older.is_searching:
            self.load(search, "older rows")
        self._find_health()
        self.redraw()

    def _find_health(self) -> None:
        """The filters on sessions and times choose the runs that count. The rest choose among the hooks."""
        wanted, runs = self._row_filter(), self._runs
        if wanted.is_active:
            runs = [run for run in runs if wanted.keeps_session(run.session) and wanted.typed.keeps_time(run.item.at)]
        self._health = hook_health.health(runs)
        if wanted.is_active:
            with_a_match = {run.identity for run in runs if wanted.hook_run(run)}
            self._health = [hook for hook in self._health if hook.latest.identity in with_a_match]

    def redraw(self) -> None:
        wanted, snapshot = self._row_filter(), self.services.snapshot
        rows: Sequence[Row] = self._health
        empty_message = hooks.EMPTY_MESSAGE
        if self.tab == _FEED_TAB:
            runs = self._older.with_latest(snapshot.hooks, wanted.hook_run) if wanted.is_active else snapshot.hooks
            rows = hooks.feed(runs, list(filter(wanted.warning, snapshot.live_warnings)))
        elif self.tab == _WARNINGS_TAB:
            untrusted = [warning for warning in snapshot.warnings if warning.kind == "untrusted"]
            rows, empty_message = [each for each in untrusted + self._warnings if wanted.warning(each)], _NO_WARNINGS
        if wanted.is_active:
            empty_message = SEARCHING if self._older.is_searching else wanted.no_match()
        self.list.show(rows, empty_message)
        if self._previewed != self._preview_key():
            self.update_preview()

    def selected_run(self) -> HookRun | None:
        row = self.list.current
        return None if row is None else hooks.run_of(row)

    def _preview_key(self) -> object:
        """Changes when another run is selected, when this one ends, and when its pattern is first known."""
        run = self.selected_run()
        return (run.item.id, run.outcome, self._pattern_of(run) is None) if run else None

    def _pattern_of(self, run: HookRun) -> Pattern | None:
        return next((hook.pattern for hook in self._health if hook.latest.identity == run.identity), None)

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
                draw = hooks.health_preview if isinstance(row, Health) else hooks.preview
                self.preview.display_document(lambda width: draw(detail, self._pattern_of(run), width, self.context))
            elif isinstance(row, HookWarning):
                self.preview.display_document(lambda width: paragraph(row.message, width))

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        self.app.push_screen(details.for_row(row.latest if isinstance(row, Health) else row))

    def selection(self) -> Selection | None:
        run = self.selected_run()
        return Selection(run.session, run.item.id) if run else None

    def action_only_failures(self) -> None:
        self._only_failures = not self._only_failures
        self.filter_changed()
        self.redraw_bars()
