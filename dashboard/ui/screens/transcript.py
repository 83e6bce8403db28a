"""A session's timeline, the instructions that its model was given, its changes, its prompts and its bill."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from textual.app import ComposeResult
from textual.widget import Widget

from dashboard import search_terms, units
from dashboard.model.items import AnyItem, Body, Prompt, ToolCall, Turn
from dashboard.model.session import Session
from dashboard.reports.costs.bill import BilledTurn, Filler
from dashboard.reports.transcripts import instructions
from dashboard.reports.transcripts.instructions import InstructionRow
from dashboard.reports.transcripts.timeline import Entry
from dashboard.reports.transcripts.timeline_updates import Bookmark, OpenTimeline, TimelineUpdate
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief, cell, highlight, joined, plain
from dashboard.ui.screens.bill_tab import BillTab
from dashboard.ui.screens.changes_tab import ChangesTab
from dashboard.ui.screens.file_history import FileHistoryScreen
from dashboard.ui.screens.page import Selection, SessionPage
from dashboard.ui.screens.why import WhyScreen
from dashboard.ui.services import Work
from dashboard.ui.views import transcript
from dashboard.ui.widgets.rows import Rows

Row = Entry | InstructionRow
_CACHED_ROWS = 400
_TIMELINE_TAB, _INSTRUCTIONS_TAB, CHANGES_TAB, _OUTLINE_TAB, BILL_TAB = range(5)

_CONVERSATION = frozenset({"turn", "prompt", "reply", "question", "message", "compaction", "rewind"})
_ONLY_FOR_CHANGES = ("file_history", "with_subagents")
_NOT_FOR_CHANGES = ("search", "next_failure", "previous_failure", "next_turn", "previous_turn")


class _LoadedBody(NamedTuple):
    #: Where the item's result was when the body was read. If that has changed, the body is out of date.
    result_offset: int | None
    body: Body


class _DrawnAs(NamedTuple):
    item_id: int
    #: All else that the item's lines depend on.
    inputs: tuple[object, ...]


class TranscriptScreen(SessionPage):
    BINDINGS = bind(
        "search",
        "fold",
        "copy",
        "next_hit",
        "previous_hit",
        "next_failure",
        "previous_failure",
        "next_turn",
        "previous_turn",
        "outline",
        "conversation",
        "why",
        *_ONLY_FOR_CHANGES,
    )
    HINTS = (
        "open", "search", *_ONLY_FOR_CHANGES, "next_hit", "conversation", "next_turn", "next_failure", "why",
        "bill", "next_tab", "resume", "copy",
    )  # fmt: skip
    TABS = ("Timeline", "Instructions", "Changes", "Outline", "Bill")
    FILTER_PLACEHOLDER = "search this session"
    RELOAD_BACKOFF = 0  # Only the first load is long.

    def __init__(
        self, session: Session, item_id: int | None = None, search_text: str = "", tab: int = _TIMELINE_TAB
    ) -> None:
        super().__init__()
        self.tab = tab
        self.changes = ChangesTab(self, session.id)
        self.bill = BillTab(self, session.id)
        self.session = session
        self.heading = session.place
        self.rows: Rows[Row] = Rows(self._draw, lambda row: row.item.id, "detail")
        #: The item that the screen opens at.
        self._target_item_id = item_id
        self._terms = search_terms.terms(search_text)
        self._open: OpenTimeline | None = None
        self._bookmark: Bookmark | None = None
        self._instructions: list[InstructionRow] = []
        self._unfolded: set[int] = set()
        self._only_conversation = False
        #: The number of each turn, and of the turn that each prompt is in, by item.
        self._turn_numbers: dict[int, int] = {}
        self._turn_count = 0
        self._bodies: dict[int, _LoadedBody] = {}
        self._bodies_to_fetch: dict[int, AnyItem] = {}
        self._line_cache: dict[_DrawnAs, list[Line]] = {}
        self._cursor_by_tab = dict.fromkeys(range(len(self.TABS)), 0)
        self._scrolls_to_hit_when_fetched = False

    def body(self) -> ComposeResult:
        yield self.rows
        yield self.changes.rows
        yield self.bill.rows

    def on_mount(self) -> None:
        self._show_list_of_tab()
        self.services.mark_seen(self.session)

    def leave(self) -> None:
        self.services.mark_seen(self.session)
        super().leave()

    def subheading(self) -> Line:
        title = brief(self.session.title or self.session.short_id)
        if self.tab == CHANGES_TAB:
            return joined([self.changes.totals(), [title]], "  ")
        mode: Line = [("conversation ", "info")] if self._only_conversation and self.tab == _TIMELINE_TAB else []
        if self.session.id not in self.services.snapshot.live.alive:
            return [*mode, title]
        return [("● following " if self._is_following else "● live ", "good"), *mode, title]

    @property
    def _is_following(self) -> bool:
        return self.tab == _TIMELINE_TAB and self.rows.cursor >= len(self.rows.rows) - 1 and self.rows.at_end

    async def reload(self) -> None:
        if self.tab == BILL_TAB:
            await self.bill.reload()
        live = self.services.snapshot.live
        update = await self.backend.timeline_update(self.session, live, self._bookmark)
        is_first = self._open is None
        follows = self.session.id in live.alive if is_first else self._is_following
        self._take(update)
        self._show()
        if self.tab == CHANGES_TAB:
            await self.changes.reload()
        if is_first:
            for position, row in enumerate(self.rows.rows):
                if row.item.id == self._target_item_id:
                    self._reveal(position)
                    return
        if follows and self.tab == _TIMELINE_TAB:
            self.rows.action_bottom()

    def _take(self, update: TimelineUpdate) -> None:
        self.session, self._bookmark = update.session, update.bookmark
        if update.whole:
            self._open = OpenTimeline(update.whole)
            self._turn_numbers, self._turn_count = {}, 0
            self._line_cache, self._bodies = {}, {}  # If the log was rewritten, its ids now stand for other items.
        elif self._open:
            changes = update.changes
            self._open.apply(update.session, changes)
            changed = {item.id for item in changes.items} | {run.item.id for run in changes.runs}
            self._line_cache = {key: lines for key, lines in self._line_cache.items() if key.item_id not in changed}

        self._number_turns(update.whole.entries if update.whole else map(Entry, update.changes.items))

    def _number_turns(self, entries: Iterable[Entry]) -> None:
        for item in (entry.item for entry in entries if entry.mark != "inherited" and not entry.item.inherited):
            if type(item.detail) in (Turn, Prompt) and item.id not in self._turn_numbers:
                self._turn_count += type(item.detail) is Turn
                self._turn_numbers[item.id] = max(1, self._turn_count)

    def _reveal(self, position: int) -> None:
        """Move to a row, and unfold it if what the user came for may be inside."""
        entry = self.rows.rows[position]
        if self._terms or entry.item.kind in ("hook", "escalation", "compaction"):
            self._unfolded.add(entry.item.id)
        self.rows.redraw()
        self.rows.move_to(position, "upper")
        self._scroll_to_hit()
        self._scrolls_to_hit_when_fetched = bool(self._bodies_to_fetch)

    def _scroll_to_hit(self) -> None:
        self.rows.scroll_to_line(lambda line: any(role == "hit" for _, role in line))

    def _show(self) -> None:
        if self._open is None:
            return
        if self.tab == _TIMELINE_TAB:
            entries = self._open.timeline.entries
            if self._only_conversation:
                entries = [entry for entry in entries if entry.item.kind in _CONVERSATION]
            self.rows.show(entries, "Nothing has happened in this session.")
        elif self.tab == _OUTLINE_TAB:
            prompts = [entry for entry in self._open.timeline.entries if entry.item.kind == "prompt"]
            self.rows.show(prompts, "This session has no prompts.")
        elif self.tab == _INSTRUCTIONS_TAB:
            self._instructions = instructions.rows(self._open.timeline)
            self.rows.show(self._instructions, "Its log does not record what the model was told.")

    def action_tab(self, number: int) -> None:
        self._cursor_by_tab[self.tab] = self.rows.cursor
        super().action_tab(number)

    def tab_changed(self) -> None:
        self.rows.show([], reset=True)
        self._show()
        self._show_list_of_tab()
        self.rows.move_to(self._cursor_by_tab[self.tab], "upper")
        if self.tab == CHANGES_TAB:
            self._load_tab(self.changes.reload)
        elif self.tab == BILL_TAB:
            self._load_tab(self.bill.reload)

    def _show_list_of_tab(self) -> None:
        lists: dict[int, Widget] = {CHANGES_TAB: self.changes.rows, BILL_TAB: self.bill.rows}
        shown = lists.get(self.tab, self.rows)
        for rows in (self.rows, *lists.values()):
            rows.display = rows is shown
        self.set_focus(shown)

    def _load_tab(self, work: Work) -> None:
        self.load(work, "changes")
        self.services.hold_keys_while_loading(self)

    def action_changes(self) -> None:
        self.action_tab(_TIMELINE_TAB if self.tab == CHANGES_TAB else CHANGES_TAB)

    def action_bill(self) -> None:
        self.action_tab(_TIMELINE_TAB if self.tab == BILL_TAB else BILL_TAB)

    def action_conversation(self) -> None:
        """The cursor stays on its row, or goes to the nearest one above that is still shown."""
        above = reversed(self.rows.rows[: self.rows.cursor + 1])
        anchor = next((row.item.id for row in above if row.item.kind in _CONVERSATION), None)
        self._only_conversation = not self._only_conversation
        self._show()
        self.rows.move_to(next((at for at, row in enumerate(self.rows.rows) if row.item.id == anchor), 0), "upper")
        self.redraw_bars()

    def action_with_subagents(self) -> None:
        self.changes.with_subagents = not self.changes.with_subagents
        self.services.show_message(
            f"Sub-agents' edits are {'included' if self.changes.with_subagents else 'left out'}."
        )
        self._load_tab(self.changes.reload)

    def action_file_history(self) -> None:
        if file := self.changes.rows.current:
            self.app.push_screen(FileHistoryScreen(file))

    def action_outline(self) -> None:
        """The outline opens at the prompt that the timeline's cursor is under."""
        if self.tab == _TIMELINE_TAB:
            above = [row for row in self.rows.rows[: self.rows.cursor + 1] if row.item.kind == "prompt"]
            self._cursor_by_tab[_OUTLINE_TAB] = max(0, len(above) - 1)
        self.action_tab(_TIMELINE_TAB if self.tab == _OUTLINE_TAB else _OUTLINE_TAB)

    def _go_to(self, item: AnyItem) -> None:
        self._only_conversation &= item.kind in _CONVERSATION
        self.action_tab(_INSTRUCTIONS_TAB if item.kind == "instruction" else _TIMELINE_TAB)
        self.rows.move_to_next(lambda row: row.item.id == item.id, 1)

    def _body(self, item: AnyItem) -> Body | None:
        """A body that is not here yet is fetched after this frame."""
        known = self._bodies.get(item.id)
        if known and known.result_offset == item.result_offset:
            return known.body
        if item.id not in self._bodies_to_fetch:
            self._bodies_to_fetch[item.id] = item
            self.call_later(self.load, self._fetch_bodies, "bodies")
        return None

    async def _fetch_bodies(self) -> None:
        items = list(self._bodies_to_fetch.values())
        loaded = await self.backend.bodies(items)
        follows = self._is_following
        self._bodies = dict(list(self._bodies.items())[-_CACHED_ROWS:])
        for item in items:
            self._bodies[item.id] = _LoadedBody(item.result_offset, loaded[item.id])
            del self._bodies_to_fetch[item.id]
        self._show()
        if self._scrolls_to_hit_when_fetched:
            self._scrolls_to_hit_when_fetched = False
            self.rows.move_to(self.rows.cursor, "upper")
            self._scroll_to_hit()
        elif follows and self.session.id in self.services.snapshot.live.alive:
            self.rows.action_bottom()

    def _draw(self, row: Row, width: int) -> list[Line]:
        unfolded = row.item.id in self._unfolded
        if isinstance(row, InstructionRow):
            return self._draw_instruction(row, width, unfolded=unfolded)
        if self.tab == _OUTLINE_TAB:
            number = cell(
                str(self._turn_numbers.get(row.item.id, "")), len(str(self._turn_count)), "accent", right=True
            )
            when = f" {units.moment(row.item.at, self.context.now)} "
            return self._highlighted([[number, (when, "muted"), brief(row.item.text)]])
        return self._draw_entry(row, width, unfolded=unfolded)

    def _draw_instruction(self, row: InstructionRow, width: int, *, unfolded: bool) -> list[Line]:
        largest = max(each.size for each in self._instructions)
        body = self._body(row.item) if unfolded else None
        return self._highlighted(transcript.instruction(row, body, width, largest))

    def _draw_entry(self, entry: Entry, width: int, *, unfolded: bool) -> list[Line]:
        item = entry.item
        body = self._body(item) if transcript.needs_body(entry, unfolded=unfolded) else None
        key = _DrawnAs(item.id, (width, unfolded, entry.outcome, body, *self._terms))
        # Turns and escalations show things that are not in the key, so they are always drawn again.
        if key not in self._line_cache or item.kind in ("turn", "escalation"):
            if len(self._line_cache) >= _CACHED_ROWS:
                self._line_cache = {}
            number = self._turn_numbers.get(item.id)
            turn = "" if number is None else f"turn {number}" + (f" of {self._turn_count}" if width >= 56 else "")
            lines = transcript.entry_lines(entry, body, width, self.context, unfolded=unfolded, turn=turn)
            self._line_cache[key] = self._highlighted(lines)
        return self._line_cache[key]

    def _highlighted(self, lines: list[Line]) -> list[Line]:
        if not self._terms:
            return lines
        return [highlight(line, search_terms.spans(plain(line), self._terms)) for line in lines]

    def on_rows_moved(self) -> None:
        self.refresh_hints()

    def action_why(self) -> None:
        if row := self.rows.current:
            self.app.push_screen(WhyScreen(row.item.id))

    def on_rows_opened(self) -> None:
        if self.tab == BILL_TAB:
            if isinstance(billed := self.bill.rows.current, BilledTurn | Filler):
                self._go_to(billed.item)
            return
        row = self.rows.current
        if row and self.tab == _OUTLINE_TAB:
            self._go_to(row.item)
            return
        child = None
        if row and row.item.kind == "subagent" and self._open:
            child = self._open.timeline.subagent_started_by(row.item)
        if child:
            self.services.open_transcript(child, None)
        else:
            self.action_fold()

    def action_fold(self) -> None:
        if self.tab == CHANGES_TAB:
            self._load_tab(self.changes.fold)
        elif row := self.rows.current:
            self._unfolded ^= {row.item.id}
            self.rows.redraw()
            self.rows.move_to(self.rows.cursor)

    def selection(self) -> Selection:
        return Selection(self.session)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.tab == BILL_TAB and action in (*_NOT_FOR_CHANGES, "next_hit", "previous_hit", "fold", "copy"):
            return False
        if action in ("next_hit", "previous_hit"):
            return bool(self._terms) and self.tab != CHANGES_TAB
        if action == "conversation":
            return self.tab == _TIMELINE_TAB
        if action == "why":
            row = self.rows.current
            return self.tab == _TIMELINE_TAB and row is not None and isinstance(row.item.detail, ToolCall)
        if action in _ONLY_FOR_CHANGES:
            return self.tab == CHANGES_TAB
        if action in _NOT_FOR_CHANGES:
            return self.tab != CHANGES_TAB
        return action != "transcript"

    def action_copy(self) -> None:
        async def copy() -> None:
            if row := self.rows.current:
                body = (await self.backend.bodies([row.item]))[row.item.id]
                fallback = body.output if row.item.kind == "hook" else row.item.text
                self.services.copy(body.source or fallback)

        self.load(self.changes.copy if self.tab == CHANGES_TAB else copy, "copy")

    def filter_changed(self) -> None:
        self._terms = search_terms.terms(self.filter_input)
        self.rows.redraw()
        row = self.rows.current
        if self._terms and row and not self._is_hit(row):
            self.rows.move_to_next(self._is_hit, 1)

    def _is_hit(self, row: Row) -> bool:
        """Any of the words will do, since they are highlighted one by one."""
        words = search_terms.fold(row.item.text) if row.item.kind != "script" else ""
        return row.item.id == self._target_item_id or any(search_terms.fold(term) in words for term in self._terms)

    def _go_to_next(self, wanted: Callable[[Row], object], step: int, what: str) -> None:
        if not self.rows.move_to_next(wanted, step):
            self.services.show_message(f"This session has no {what}.")
        elif what == "match":
            self._reveal(self.rows.cursor)

    def action_next_hit(self) -> None:
        self._go_to_next(self._is_hit, 1, "match")

    def action_previous_hit(self) -> None:
        self._go_to_next(self._is_hit, -1, "match")

    def action_next_failure(self) -> None:
        self._go_to_next(_is_failure, 1, "failure")

    def action_previous_failure(self) -> None:
        self._go_to_next(_is_failure, -1, "failure")

    def action_next_turn(self) -> None:
        self._go_to_next(_is_turn, 1, "turn")

    def action_previous_turn(self) -> None:
        self._go_to_next(_is_turn, -1, "turn")


def _is_failure(row: Row) -> bool:
    return isinstance(row, Entry) and row.is_failure


def _is_turn(row: Row) -> bool:
    return row.item.kind in ("turn", "settings")
