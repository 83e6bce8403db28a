"""One hook run in full, and a fold of passes opened out."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Container

from dashboard import text
from dashboard.events import Session
from dashboard.index import fulltext
from dashboard.index.queries import Index
from dashboard.reports import hook_detail
from dashboard.reports.hook_detail import HookDetail
from dashboard.reports.hooks import HookRun
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK
from dashboard.ui.screens.page import SessionActions
from dashboard.ui.views import hooks
from dashboard.ui.widgets.pager import Pager
from dashboard.ui.widgets.rows import Rows


class HookRunScreen(SessionActions):
    BINDINGS = bind("search", "next_hit", "previous_hit", "zoom", copy="copy output")
    HINTS = ("search", "next_hit", "copy", "transcript", "zoom")
    PROMPT = "search the output"
    heading = "Hook run"

    def __init__(self, run: HookRun) -> None:
        super().__init__()
        self._run = run
        self._detail: HookDetail | None = None
        self.output, self.changes = Pager("list"), Pager("preview")

    def body(self) -> ComposeResult:
        yield Container(self.output, self.changes, id="split")

    async def reload(self, index: Index) -> None:
        if self._detail and self._run.outcome != "running":
            return
        detail = self._detail = await hook_detail.load(index, self._run, self.dash.snapshot.moment)
        self._run = detail.run
        self.output.display_document(
            lambda width: [*hooks.summary(detail.run, width, self.context), BLANK, *hooks.printed(detail, width)]
        )
        self.changes.display_document(lambda width: hooks.changes(detail, width, self.context)[1:])

    def selection(self) -> tuple[Session, int | None]:
        return self._run.session, self._run.item.id

    def typed_changed(self) -> None:
        self.output.terms = fulltext.terms(self.typed)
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
        self.dash.copy(text.without_escapes(self._detail.output if self._detail else ""))


class PassesScreen(SessionActions):
    HINTS = ("open", "transcript")
    heading = "Hooks that passed"

    def __init__(self, runs: list[HookRun]) -> None:
        super().__init__()
        self.runs: Rows[HookRun] = Rows(lambda run, width: hooks.row(run, width, self.context), hooks.key, "sheet")
        self._runs = runs

    def body(self) -> ComposeResult:
        yield self.runs

    def redraw(self) -> None:
        self.runs.show(self._runs)

    def selection(self) -> tuple[Session, int | None] | None:
        return (run.session, run.item.id) if (run := self.runs.current) else None

    def on_rows_opened(self) -> None:
        if run := self.runs.current:
            self.app.push_screen(HookRunScreen(run))
