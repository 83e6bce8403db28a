"""The hooks screen: the live feed, the list of all hooks, and the warnings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial

from dashboard import filters
from dashboard.model.config import HookDefinition
from dashboard.model.replay import GUARD_EVENTS
from dashboard.model.scope import Scope
from dashboard.reports.hooks import hook_health, hook_list
from dashboard.reports.hooks.hook_health import HookWarning
from dashboard.reports.hooks.hook_list import ListedHook, Order
from dashboard.reports.hooks.hook_patterns import Pattern
from dashboard.reports.hooks.hook_runs import BAD, HookRun
from dashboard.reports.hooks.hook_setup import HookSetup
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, joined, paragraph
from dashboard.ui.row_filter import SEARCHING, OlderRows, RowFilter
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.screens.hook_page import HOOK_KEYS, HookPage, if_local
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import hook_list as list_view
from dashboard.ui.views import hooks

Row = hooks.FeedRow | ListedHook
_FEED_TAB, _HEALTH_TAB, _WARNINGS_TAB = range(3)
_NO_WARNINGS = "No loop, no turn that finished over a failure, and no mistake in the configuration."


class HooksScreen(Browser[Row], HookPage):
    BINDINGS = bind("filter", "only_failures", "sort", "replay")
    HINTS = (
        "open",
        "next_tab",
        *HOOK_KEYS,
        "replay",
        "dismiss_failure",
        "sort",
        "filter",
        "only_failures",
        "capture",
        "transcript",
        "zoom",
    )
    TABS = ("Feed", "Health", "Warnings")
    FILTER_PLACEHOLDER = "words, outcome:failed, project:NAME, since:2h"
    heading = "Hooks"

    def __init__(self) -> None:
        super().__init__()
        self.list.follows_top = True
        self._only_failures = False
        self._runs: list[HookRun] = []
        self._setup = HookSetup()
        self._order: Order = "health"
        self._health: list[ListedHook] = []
        self._warnings: list[HookWarning] = []
        self._older = OlderRows(self._fetch_runs)
        self._previewed: object = None

    def subheading(self) -> Line:
        order: Line = [(f"by {self._order}", "muted")] if self.tab == _HEALTH_TAB else []
        return joined([order, [("failures only", "warn")] if self._only_failures else []], "  ")

    async def reload(self) -> None:
        records = await self.backend.hook_records(Scope(limit=hook_health.MOST_RUNS))
        self._runs = records.at(self.services.snapshot.live)
        self._warnings = hook_health.warnings(self._runs, self.services.settings.loop_failures)
        if self.tab == _HEALTH_TAB:
            self._setup = await self.backend.hook_setup(Scope())
        self._find_health()
        self.redraw()

    def tab_changed(self) -> None:
        super().tab_changed()
        if self.tab == _HEALTH_TAB:
            self.load(self.reload, "list of hooks")
            self.services.hold_keys_while_loading(self)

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
        self._health = hook_list.rows(self._setup, runs, [], self._order)
        if wanted.is_active:
            with_a_match = {(run.session.harness, run.identity) for run in runs if wanted.hook_run(run)}
            is_about_runs = wanted.problem or not wanted.typed.keeps_ending() or wanted.typed.narrows_sessions

            def is_wanted(hook: ListedHook) -> bool:
                if hook.health and (hook.harness, hook.health.latest.identity) in with_a_match:
                    return True
                is_asked_for = not is_about_runs or (self._only_failures and hook.health is None and not hook.is_well)
                return is_asked_for and wanted.typed.keeps_text(list_view.filter_text(hook))

            self._health = list(filter(is_wanted, self._health))

    def redraw(self) -> None:
        wanted, snapshot = self._row_filter(), self.services.snapshot
        rows: Sequence[Row] = self._health
        empty_message = list_view.EMPTY_MESSAGE
        if self.tab == _FEED_TAB:
            empty_message = hooks.EMPTY_MESSAGE
            runs = self._older.with_latest(snapshot.hooks, wanted.hook_run) if wanted.is_active else snapshot.hooks
            rows = hooks.feed(runs, list(filter(wanted.warning, snapshot.live_warnings)))
        elif self.tab == _WARNINGS_TAB:
            of_setup = [warning for warning in snapshot.warnings if warning.session is None]
            rows, empty_message = [each for each in of_setup + self._warnings if wanted.warning(each)], _NO_WARNINGS
        if wanted.is_active:
            empty_message = SEARCHING if self._older.is_searching else wanted.no_match()
        self.list.show(rows, empty_message)
        if self._previewed != self._preview_key():
            self.update_preview()

    def selected_run(self) -> HookRun | None:
        row = self.list.current
        if isinstance(row, ListedHook):
            return row.health.latest if row.health else None
        return None if row is None else hooks.run_of(row)

    def selected_warnings(self) -> list[HookWarning]:
        return [self.list.current] if isinstance(self.list.current, HookWarning) else []

    def selected_definition(self) -> HookDefinition | None:
        row = self.list.current
        if isinstance(row, ListedHook) and row.configured:
            return if_local(row.configured.definition, row.configured.files)
        return super().selected_definition()

    def _preview_key(self) -> object:
        """Changes when another run is selected, when this one ends, and when its pattern is first known."""
        run, row = self.selected_run(), self.list.current
        configured = row.configured if isinstance(row, ListedHook) else None
        return configured, (run.item.id, run.outcome, self._pattern_of(run) is None) if run else None

    def _pattern_of(self, run: HookRun) -> Pattern | None:
        own = (hook.health for hook in self._health if hook.health and hook.harness == run.session.harness)
        return next((health.pattern for health in own if health.latest.identity == run.identity), None)

    def draw_row(self, row: Row, width: int) -> list[Line]:
        return list_view.row(row, width) if isinstance(row, ListedHook) else hooks.row(row, width, self.context)

    def row_key(self, row: Row) -> Hashable:
        return row.key if isinstance(row, ListedHook) else hooks.key(row)

    def show_preview(self, row: Row) -> None:
        run = self.selected_run()
        self._previewed = self._preview_key()
        self.refresh_hints()

        async def show() -> None:
            detail = await self.backend.hook_detail(run, self.services.snapshot.live) if run else None
            if isinstance(row, ListedHook):
                self.preview.display_document(lambda width: list_view.preview(row, detail, width, self.context))
            elif detail:
                pattern = self._pattern_of(detail.run)
                self.preview.display_document(lambda width: hooks.preview(detail, pattern, width, self.context))
            elif isinstance(row, HookWarning):
                self.preview.display_document(lambda width: paragraph(row.message, width))

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        if isinstance(row, ListedHook) and row.health is None:
            self.app.push_screen(details.DetailScreen("Hook", partial(list_view.preview, row, None), None))
        else:
            self.app.push_screen(details.for_row(self.selected_run() if isinstance(row, ListedHook) else row))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        row = self.list.current
        if action == "replay":
            return isinstance(row, ListedHook) and row.configured is not None and row.event in GUARD_EVENTS
        return self.tab == _HEALTH_TAB if action == "sort" else super().check_action(action, parameters)

    def action_sort(self) -> None:
        orders = list(hook_list.ORDERS)
        self._order = orders[(orders.index(self._order) + 1) % len(orders)]
        self._find_health()
        self.list.show([], reset=True)
        self.redraw()
        self.redraw_bars()

    def action_replay(self) -> None:
        from dashboard.ui.screens.replay import ReplayScreen

        if isinstance(row := self.list.current, ListedHook):
            self.app.push_screen(ReplayScreen(row, self._row_filter().typed))

    def selection(self) -> Selection | None:
        run = self.selected_run()
        return Selection(run.session, run.item.id) if run else None

    def action_only_failures(self) -> None:
        self._only_failures = not self._only_failures
        self.filter_changed()
        self.redraw_bars()
