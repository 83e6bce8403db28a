"""Runs a hook again: it asks first, shows the output as it comes, and can watch the hook's files."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Literal

from textual.app import ComposeResult

from dashboard import text
from dashboard.errors import UserError
from dashboard.model.rerun import RerunPlan, RerunResult
from dashboard.reports.hooks import hook_ids
from dashboard.reports.hooks.hook_runs import OUTCOME_GLYPHS, HookRun
from dashboard.system import terminals
from dashboard.ui import hook_actions
from dashboard.ui.bindings import bind
from dashboard.ui.lines import BLANK, Line, brief, paragraph, spread
from dashboard.ui.screens.guarded import TOO_SOON, GuardedPage
from dashboard.ui.views import hooks, output
from dashboard.ui.views import request as request_view
from dashboard.ui.views import rerun as view
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.pager import Pager

_Stage = Literal["planning", "asking", "refused", "running", "done"]
#: Only the end of a long output is shown, as all of it is laid out again whenever more comes.
_SHOWN_BYTES = 64_000
_SHOWN_LINES = 2000
_REDRAW_SECONDS = 0.05


class RerunScreen(GuardedPage):
    BINDINGS = bind("rerun", "watch", "edit", "copy", approve="run it", deny="cancel")
    HINTS = ("approve", "deny", "rerun", "edit", "watch", "copy")
    heading = "Run again"

    def __init__(self, run: HookRun, *, watch: bool) -> None:
        super().__init__()
        self.pager = Pager("detail")
        self._run = run
        self._is_watching = watch
        self._stage: _Stage = "planning"
        self._plan: RerunPlan | None = None
        #: The id of the plan that the user agreed to. Any other is shown first.
        self._agreed_to = ""
        self._handle: str | None = None
        self._saved: list[str] = []
        self._output = b""
        self._is_output_cut = False
        self._result: RerunResult | None = None
        self._problem = ""
        self._was_too_soon = False

    def body(self) -> ComposeResult:
        yield Bar(self._headline, "headline")
        yield self.pager
        yield Bar(self._caution, "caution")

    def on_mount(self) -> None:
        self.load(self._run_and_watch, "rerun")

    def on_unmount(self) -> None:
        if self._handle and self.app.is_running:  # At the app's end, closing the backend stops it.
            self.services.start(partial(self.backend.stop_rerun, self._run.session.id, self._handle))

    # Running

    async def _run_and_watch(self) -> None:
        await self._run_once()
        await self._watch()

    async def _watch(self) -> None:
        """A refusal does not end it, because the next save may mend the configuration."""
        while self._is_watching and self._handle and self._stage != "asking":
            saved = await self.backend.wait_for_save(self._run.session.id, self._handle)
            if saved and self._is_watching:
                self._saved = saved
                await self._run_once()

    async def _run_once(self) -> None:
        if self._handle and self._stage == "running":
            handle, self._handle = self._handle, None
            await self.backend.stop_rerun(self._run.session.id, handle)
        self._problem, self._result, self._output, self._is_output_cut = "", None, b"", False
        try:
            self._plan = plan = await self.backend.plan_rerun(self._run.session.id, hook_ids.id_of(self._run))
            if plan.refusal:
                self._enter("refused")
            elif plan.id != self._agreed_to:
                self._enter("asking")
            else:
                await self._follow(plan)
        except UserError as error:
            self._problem = str(error)
            self._enter("done")

    async def _start(self, plan: RerunPlan) -> str:
        """A host starts the hook even if the user leaves before it has answered, so it is then stopped."""
        backend = self.backend
        starting = asyncio.ensure_future(backend.start_rerun(plan.session_id, plan.run_id, plan.id))

        async def stop() -> None:
            await backend.stop_rerun(plan.session_id, await starting)

        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            if self.app.is_running:
                self.services.start(stop)
            else:
                starting.cancel()
            raise

    async def _follow(self, plan: RerunPlan) -> None:
        earlier, self._handle = self._handle, await self._start(plan)
        self._enter("running")
        if earlier:
            await self.backend.stop_rerun(plan.session_id, earlier)
        while True:
            progress = await self.backend.rerun_progress(plan.session_id, self._handle)
            self._result = progress.result
            printed = self._output + b"".join(chunk.data for chunk in progress.chunks)
            self._output = b"\n".join(printed[-_SHOWN_BYTES:].split(b"\n")[-_SHOWN_LINES:])
            self._is_output_cut = self._is_output_cut or len(printed) > len(self._output)
            if self._result:
                self._enter("done")
                return
            self._show()
            await asyncio.sleep(_REDRAW_SECONDS)

    # Showing

    def _enter(self, stage: _Stage) -> None:
        self._stage, self._was_too_soon = stage, False
        self.guard.hide()
        self._show(from_top=stage != "done")
        self.refresh_hints()
        self.call_after_refresh(self._note_shown)

    def _note_shown(self) -> None:
        if self._stage == "asking":
            self.note_shown()
        self.redraw_bars()

    def on_screen_resume(self) -> None:
        self.guard.hide()
        self.call_after_refresh(self._note_shown)

    def _show(self, *, from_top: bool = False) -> None:
        follows_output = self._stage in ("running", "done") and (from_top or self.pager.at_end)
        self.pager.display_document(self._document, reset=from_top)
        if follows_output:
            self.pager.action_bottom()

    def _document(self, width: int) -> list[Line]:
        if self._problem or self._plan is None:
            return paragraph(self._problem, width, "warn")
        if self._stage == "asking":
            return view.question([self._plan.command], self._plan.cautions, self._plan.facts(), width)
        if self._stage == "refused":
            return view.refusal(self._plan, width)
        drawn = view.lead_in(self._plan, self._saved, width)
        if self._is_output_cut:
            drawn += paragraph("The start of the output is left out.", width, "muted")
        if self._output:
            drawn += [*output.coloured(self._output.decode(errors="replace"), width), BLANK]
        return drawn + view.verdict(self._result, width) if self._result else drawn

    def subheading(self) -> Line:
        return [brief(f"{self._run.name}, on {self._run.event}", "muted")]

    def _headline(self, width: int) -> Line:
        state: Line = []
        if self._stage == "asking":
            state = [("Run it, and watch its files?" if self._is_watching else "Run this hook again?", "warn bold")]
        elif self._stage == "running":
            state = [(f"{OUTCOME_GLYPHS['running']} running", "info")]
        elif self._result and (outcome := self._result.outcome):
            state = [(f"{OUTCOME_GLYPHS[outcome]} {outcome}", f"{hooks.ROLES[outcome]} bold")]
        elif self._result:
            state = [("? no verdict", "warn bold")]
        elif self._stage != "planning":
            state = [("Not run", "warn bold")]
        is_watching = self._is_watching and self._handle and self._stage != "asking"
        return spread(state, [("watching its files", "accent")] if is_watching else [], width)

    def _caution(self, width: int) -> Line:
        if self._was_too_soon:
            return [(TOO_SOON, "warn")]
        if self._plan is None or self._stage not in ("asking", "refused"):
            return []
        has_hidden = view.has_hidden(self._plan.to_copy or self._plan.command, self._plan.folder)
        return request_view.caution(has_hidden=has_hidden, goes_on_below=not self.pager.at_end)

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("approve", "deny"):
            return self._stage == "asking"
        if action == "copy":
            return bool(self._plan and self._plan.to_copy) if self._stage == "refused" else bool(self._output)
        if action == "rerun":
            return self._stage in ("running", "done", "refused") and self._run.source != "han"
        if action == "watch":
            return self._handle is not None and self._stage != "asking"
        return super().check_action(action, parameters)

    def action_approve(self) -> None:
        if not self.guard.take_decision():
            self._was_too_soon = True
            self.redraw_bars()
        elif self._plan:
            self._agreed_to = self._plan.id
            self._enter("running")
            self.load(self._run_and_watch, "rerun")

    def action_deny(self) -> None:
        self.dismiss()

    def action_rerun(self) -> None:
        self._saved = []
        self.load(self._run_and_watch, "rerun")

    def action_watch(self) -> None:
        self._is_watching = not self._is_watching
        if self._is_watching and self._stage != "running":
            self.load(self._watch, "rerun")
        self.redraw_bars()

    def action_edit(self) -> None:
        async def edit() -> None:
            if self._stage == "running" and not terminals.can_open_window():
                # The app stands still while an editor has its terminal, so it could not keep the hook's timeout.
                raise UserError("The hook is still running. Edit it when it has ended, or leave this screen to end it.")
            await hook_actions.edit(self.services, self._run, self._handle)

        self.services.start_action(edit)

    def action_copy(self) -> None:
        if self._stage == "refused" and self._plan and self._plan.to_copy:
            # Han's line holds only names. Any other is a command from a log, which may hold a secret.
            copy = self.services.copy_unmasked if self._run.source == "han" else self.services.copy
            copy(self._plan.to_copy)
        else:
            self.services.copy(text.without_escapes(self._output.decode(errors="replace")))
