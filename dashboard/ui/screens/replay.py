"""Tries a guard on past calls: it asks first, shows how far it is, and lists the calls."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Literal

from textual.app import ComposeResult

from dashboard.errors import UserError
from dashboard.filters import Filter
from dashboard.model.replay import Replayed, summary
from dashboard.model.scope import Scope
from dashboard.reports.hooks.hook_list import ListedHook
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, brief, paragraph
from dashboard.ui.screens.guarded import TOO_SOON, GuardedPage
from dashboard.ui.views import request as request_view
from dashboard.ui.views import rerun as view
from dashboard.ui.views.charts import gauge
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.pager import Pager
from dashboard.ui.widgets.rows import Rows

if TYPE_CHECKING:
    from dashboard.actions.replay import Replay

_REDRAW_SECONDS = 0.25


class ReplayScreen(GuardedPage):
    BINDINGS = bind(approve="run it", deny="cancel", interrupt="stop")
    HINTS = ("approve", "deny", "interrupt", "open")
    heading = "Replay"

    def __init__(self, hook: ListedHook, typed: Filter) -> None:
        super().__init__()
        self._hook, self._typed = hook, typed
        self._stage: Literal["planning", "asking", "running", "done"] = "planning"
        self._replay: Replay | None = None
        self._was_too_soon = False
        self._drawn_at = 0.0
        self.pager = Pager("summary")
        self.calls: Rows[Replayed] = Rows(
            lambda row, width: view.replayed(row, width, self.context), lambda row: row.call.id, "calls"
        )
        self.calls.display, self.calls.follows_top = False, True

    def body(self) -> ComposeResult:
        yield Bar(self._headline, "headline")
        yield self.pager
        yield self.calls
        yield Bar(self._caution, "caution")

    def subheading(self) -> Line:
        return [brief(f"{self._hook.name}, on {self._hook.event}", "muted")]

    def on_mount(self) -> None:
        self.load(self._plan, "replay")

    async def _plan(self) -> None:
        try:
            scope = await self.backend.narrowed(Scope(harness=self._hook.harness), self._typed)
            self._replay = await self.backend.plan_replay(self._hook.name, scope, command=self._hook.command)
        except UserError as error:
            self._end(str(error))
            return
        plan, self._stage = self._replay.plan, "asking"
        self.pager.display_document(
            lambda width: [
                *paragraph(plan.in_words, width),
                BLANK,
                *view.question(plan.commands, plan.cautions, plan.facts, width),
            ]
        )
        self.refresh_hints()
        self.call_after_refresh(self.note_shown)

    async def _run(self) -> None:
        try:
            if self._replay:
                await self._replay.run(self._show_progress)
        except UserError as error:
            self._end(str(error))
        else:
            self._end()

    def _show_progress(self) -> None:
        if self._replay and time.monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self.calls.show(self._replay.rows)
            self.redraw_bars()
            self._drawn_at = time.monotonic()

    def _end(self, problem: str = "") -> None:
        self._stage, rows = "done", self._replay.rows if self._replay else []
        words = problem or summary(self._hook.name, rows, self._replay.plan.calls if self._replay else 0)
        self.pager.display, self.pager.styles.height = True, len(paragraph(words, self.size.width - 3)) + 1
        self.pager.display_document(lambda width: paragraph(words, width, "warn" if problem else "bold"))
        self.calls.show(rows)
        self.refresh_hints()

    def _headline(self, width: int) -> Line:
        if self._stage == "running" and self._replay:
            done, runs = self._replay.finished_runs, self._replay.plan.runs
            return [*gauge(100 * done / runs, "info"), (f" {done:,} of {runs:,} runs", "info")]
        if self._stage == "planning":
            return [("Finding the calls…", "muted")]
        return [("Replay it?", "warn bold")] if self._stage == "asking" else []

    def _caution(self, width: int) -> Line:
        if self._stage != "asking" or self._replay is None:
            return []
        if self._was_too_soon:
            return [(TOO_SOON, "warn")]
        has_hidden = view.has_hidden(*self._replay.plan.commands)
        return request_view.caution(has_hidden=has_hidden, goes_on_below=not self.pager.at_end)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("approve", "deny", "interrupt"):
            return self._stage == ("running" if action == "interrupt" else "asking")
        return super().check_action(action, parameters)

    def action_approve(self) -> None:
        self._was_too_soon = not self.guard.take_decision()
        if not self._was_too_soon:
            self._stage = "running"
            self.pager.display, self.calls.display = False, True
            self.set_focus(self.calls)
            self.load(self._run, "replay")
        self.refresh_hints()

    def action_deny(self) -> None:
        self.dismiss()

    def action_interrupt(self) -> None:
        self.workers.cancel_group(self, "replay")
        self._end()

    def on_rows_opened(self) -> None:
        if row := self.calls.current:
            self.services.open_transcript(row.session, row.call.id)
