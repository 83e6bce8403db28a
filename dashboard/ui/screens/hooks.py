"""The hooks screen: the live feed, each hook's health, and the warnings."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from dashboard import text
from dashboard.events import Session
from dashboard.index.queries import Index, Scope
from dashboard.reports import hook_detail, hook_health
from dashboard.reports import hooks as hook_report
from dashboard.reports.hook_health import Health, HookWarning
from dashboard.reports.hooks import BAD, HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, paragraph
from dashboard.ui.screens import details
from dashboard.ui.screens.browser import Browser
from dashboard.ui.views import hooks

Row = hooks.FeedRow | Health
_RUNS = 20_000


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
        return [("failures only" * self._only_failures, "warn")]

    async def reload(self, index: Index) -> None:
        self._runs = (await hook_report.fetch(index, Scope(limit=_RUNS))).at(self.dash.snapshot.moment)
        self._health = hook_health.health(self._runs)
        self._warnings = hook_health.warnings(self._runs, self.dash.settings.loop_failures)
        self.redraw()

    def redraw(self) -> None:
        snapshot, context = self.dash.snapshot, self.context
        setup = [warning for warning in snapshot.warnings if warning.kind == "untrusted"]
        rows: Sequence[Row]
        if self.tab == 1:
            rows = [h for h in self._health if text.has_all(f"{h.name} {h.event}", self.typed)]
            rows = [h for h in rows if h.passed < h.runs] if self._only_failures else rows
        else:
            # The snapshot has the latest runs as of this second. The rest matter only to someone looking for one.
            oldest = snapshot.hooks[-1].item.at if snapshot.hooks else 0
            older = [run for run in self._runs if run.item.at < oldest] if self._only_failures or self.typed else []
            runs = [run for run in snapshot.hooks + older if run.outcome in BAD or not self._only_failures]
            feed = hooks.feed(runs, snapshot.live_warnings) if self.tab == 0 else [*setup, *self._warnings]
            rows = [row for row in feed if not self.typed or text.has_all(hooks.words(row, context), self.typed)]
        none = "No loop, no turn that finished over a failure, and no untrusted hook." if self.tab == 2 else hooks.EMPTY
        self.list.show(rows, "Nothing matches." if self.typed or self._only_failures else none)
        if self._previewed != self._occasion():
            self.update_preview()

    def _occasion(self) -> object:
        run = None if self.list.current is None else hooks.run_of(self.list.current)
        return run and (run.item.id, run.outcome)

    def draw_row(self, row: Row, width: int) -> list[Line]:
        return hooks.row(row, width, self.context)

    def row_key(self, row: Row) -> Hashable:
        return hooks.key(row)

    def show_preview(self, row: Row) -> None:
        run, self._previewed = hooks.run_of(row), self._occasion()

        async def show(index: Index) -> None:
            if run:
                detail = await hook_detail.load(index, run, self.dash.snapshot.moment)
                self.preview.display_document(lambda width: hooks.whole(detail, width, self.context))
            elif isinstance(row, HookWarning):
                self.preview.display_document(lambda width: paragraph(row.message, width))

        self.load(show, "preview")

    def open_row(self, row: Row) -> None:
        self.app.push_screen(details.for_row(row.latest if isinstance(row, Health) else row))

    def selection(self) -> tuple[Session, int | None] | None:
        run = None if self.list.current is None else hooks.run_of(self.list.current)
        return (run.session, run.item.id) if run else None

    def action_only_failures(self) -> None:
        self._only_failures = not self._only_failures
        self.snapshot_changed()
