"""One hook run in full, and the list behind a row of folded runs."""

from __future__ import annotations

from functools import partial

from textual.app import ComposeResult
from textual.containers import Container

from dashboard import search_terms, text
from dashboard.model.scope import Scope
from dashboard.reports.hooks import hook_health
from dashboard.reports.hooks.hook_detail import HookDetail
from dashboard.reports.hooks.hook_runs import BAD, HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.screens.hook_page import HOOK_KEYS, HookPage
from dashboard.ui.screens.page import Selection
from dashboard.ui.views import hooks
from dashboard.ui.widgets.pager import Pager
from dashboard.ui.widgets.rows import Rows


class HookRunScreen(HookPage):
    BINDINGS = bind("search", "next_hit", "previous_hit", "zoom", copy="copy output")
    HINTS = (*HOOK_KEYS, "search", "next_hit", "copy", "transcript", "zoom")
    FILTER_PLACEHOLDER = "search the output"
    heading = "Hook run"

    def __init__(self, run: HookRun) -> None:
        super().__init__()
        self._run = run
        self._detail: HookDetail | None = None
        self.output = Pager("list")
        self.changes = Pager("preview")

    def body(self) -> ComposeResult:
        yield Container(self.output, self.changes, id="split")

    async def reload(self) -> None:
        if self._detail and self._run.outcome != "running":
            return
        detail = await self.backend.hook_detail(self._run, self.services.snapshot.live)
        self._detail = detail
        self._run = detail.run
        self.output.display_document(lambda width: hooks.summary_and_output(detail, width, self.context))
        self.changes.display_document(lambda width: hooks.background(detail, None, width, self.context))
        if detail.run.outcome in BAD:
            self.load(partial(self._add_pattern, detail), "pattern")

    async def _add_pattern(self, detail: HookDetail) -> None:
        """It takes every session's runs, so neither the keys nor the rest of the screen wait for it."""
        records = await self.backend.hook_records(Scope(limit=hook_health.MOST_RUNS))
        pattern = hook_health.pattern_of(detail.run, records.at(self.services.snapshot.live))
        self.changes.display_document(lambda width: hooks.background(detail, pattern, width, self.context), reset=False)

    def selected_run(self) -> HookRun:
        return self._run

    def selection(self) -> Selection:
        return Selection(self._run.session, self._run.item.id)

    def filter_changed(self) -> None:
        self.output.terms = search_terms.terms(self.filter_input)
        # The search wraps around, so starting from the last line finds the first hit.
        self.output.cursor = max(0, len(self.output.rows) - 1)
        self.output.find(1)
        self.output.redraw()

    def action_next_hit(self) -> None:
        self.output.find(1)

    def action_previous_hit(self) -> None:
        self.output.find(-1)

    def action_zoom(self) -> None:
        self.toggle_class("-zoomed")
        self.output.focus()

    def action_copy(self) -> None:
        self.services.copy(text.without_escapes(self._detail.output if self._detail else ""))


class FoldedRunsScreen(HookPage):
    """The runs that the feed folded into one row because they ended alike."""

    HINTS = ("open", *HOOK_KEYS, "transcript")

    def __init__(self, runs: list[HookRun]) -> None:
        super().__init__()
        self.runs: Rows[HookRun] = Rows(lambda run, width: hooks.row(run, width, self.context), hooks.key, "detail")
        self._runs = runs
        self.heading = "Hooks that passed" if runs[0].outcome == "passed" else f"Failures of {runs[0].name}"

    def body(self) -> ComposeResult:
        yield self.runs

    def redraw(self) -> None:
        self.runs.show(self._runs)

    def selected_run(self) -> HookRun | None:
        return self.runs.current

    def selection(self) -> Selection | None:
        run = self.runs.current
        return Selection(run.session, run.item.id) if run else None

    def on_rows_opened(self) -> None:
        if run := self.runs.current:
            self.app.push_screen(HookRunScreen(run))
