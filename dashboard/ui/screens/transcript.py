"""A session's timeline, and what its model was told."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult

from dashboard.events import Item, Session
from dashboard.index import fulltext
from dashboard.index.queries import Index
from dashboard.reports import bodies, instructions, search, timeline
from dashboard.reports.bodies import Body
from dashboard.reports.instructions import Told
from dashboard.reports.timeline import Entry, Timeline
from dashboard.ui.bindings import bind
from dashboard.ui.lines import Line, brief, highlight, plain
from dashboard.ui.screens.page import SessionActions
from dashboard.ui.views import transcript
from dashboard.ui.widgets.rows import Rows

Row = Entry | Told
_KEPT_ROWS = 400


class TranscriptScreen(SessionActions):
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
    )
    HINTS = ("open", "search", "next_hit", "next_turn", "next_failure", "next_tab", "resume", "copy")
    TABS = ("Timeline", "What the model was told")
    PROMPT = "search this session"

    def __init__(self, session: Session, item_id: int | None = None, words: str = "") -> None:
        super().__init__()
        self.session, self.heading = session, session.project
        self.rows: Rows[Row] = Rows(self._draw, lambda row: row.item.id, "sheet")
        self._landing, self._terms = item_id, fulltext.terms(words)
        self._timeline: Timeline | None = None
        self._told: list[Told] = []
        self._unfolded: set[int] = set()
        self._bodies: dict[int, tuple[int | None, Body]] = {}
        self._wanted: dict[int, Item] = {}
        self._drawn: dict[object, list[Line]] = {}
        self._places = [0, 0]
        self._seeks_hit = False

    def body(self) -> ComposeResult:
        yield self.rows

    def subheading(self) -> Line:
        is_live = self.session.id in self.dash.snapshot.moment.alive
        live: Line = [("● following " if self._is_following else "● live ", "good")] if is_live else []
        return [*live, brief(self.session.title or self.session.short_id)]

    @property
    def _is_following(self) -> bool:
        return self.tab == 0 and self.rows.cursor >= len(self.rows.rows) - 1 and self.rows.at_end

    async def reload(self, index: Index) -> None:
        session = (await index.sessions_by_id([self.session.id])).get(self.session.id)
        is_first, moment = self._timeline is None, self.dash.snapshot.moment
        if not is_first and session in (None, self.session):
            return
        self.session = session or self.session
        loaded = await timeline.load(index, self.session, moment)
        follows = self.session.id in moment.alive if is_first else self._is_following
        self._timeline, self._told = loaded, instructions.parts(loaded)
        self._show()
        landing = (
            next((n for n, entry in enumerate(loaded.entries) if entry.item.id == self._landing), None)
            if is_first
            else None
        )
        if landing is not None:
            self._land(landing)
        elif follows:
            self.rows.action_bottom()

    def _land(self, position: int) -> None:
        entry = self.rows.rows[position]
        if self._terms or entry.item.kind in ("hook", "escalation", "compaction"):
            self._unfolded.add(entry.item.id)
        self.rows.redraw()
        self.rows.move_to(position, "upper")
        self._seek_hit()
        self._seeks_hit = bool(self._wanted)

    def _seek_hit(self) -> None:
        self.rows.scroll_to_line(lambda line: any(role == "hit" for _, role in line))

    def _show(self) -> None:
        if self._timeline:
            none = ("Nothing has happened in this session.", "Its log does not record what the model was told.")
            self.rows.show(self._told if self.tab else self._timeline.entries, none[self.tab])

    def action_tab(self, number: int) -> None:
        self._places[self.tab] = self.rows.cursor
        super().action_tab(number)

    def tab_changed(self) -> None:
        self.rows.show([], reset=True)
        self._show()
        self.rows.move_to(self._places[self.tab], "upper")

    def _body(self, item: Item) -> Body | None:
        """A body that is not here yet is fetched after this frame."""
        known = self._bodies.get(item.id)
        if known and known[0] == item.result_offset:
            return known[1]
        if item.id not in self._wanted:
            self._wanted[item.id] = item
            self.call_later(self.load, self._fetch_bodies, "bodies")
        return None

    async def _fetch_bodies(self, index: Index) -> None:
        items = list(self._wanted.values())
        loaded = await bodies.load(index, items)
        follows = self._is_following
        self._bodies = dict(list(self._bodies.items())[-_KEPT_ROWS:])
        for item in items:
            self._bodies[item.id] = item.result_offset, loaded[item.id]
            del self._wanted[item.id]
        self._show()
        if self._seeks_hit:
            self._seeks_hit = False
            self.rows.move_to(self.rows.cursor, "upper")
            self._seek_hit()
        elif follows and self.session.id in self.dash.snapshot.moment.alive:
            self.rows.action_bottom()

    def _draw(self, row: Row, width: int) -> list[Line]:
        item, unfolded = row.item, row.item.id in self._unfolded
        if isinstance(row, Told):
            largest = max(part.item.data.get("size", 0) for part in self._told)
            return self._marked(transcript.told(row, self._body(item) if unfolded else None, width, largest))
        body = self._body(item) if transcript.needs_body(row, unfolded=unfolded) else None
        key = (item.id, width, unfolded, row.mark, row.outcome, item.duration_ms, body, *self._terms)
        if key not in self._drawn or item.kind in ("turn", "escalation"):
            self._drawn = self._drawn if len(self._drawn) < _KEPT_ROWS else {}
            self._drawn[key] = self._marked(transcript.entry_lines(row, body, width, self.context, unfolded=unfolded))
        return self._drawn[key]

    def _marked(self, lines: list[Line]) -> list[Line]:
        return [highlight(line, search.spans(plain(line), self._terms)) for line in lines] if self._terms else lines

    def on_rows_moved(self) -> None:
        self.redraw_bars()

    def on_rows_opened(self) -> None:
        row = self.rows.current
        if row and row.item.kind == "subagent" and self._timeline and (child := self._timeline.child_of(row.item)):
            self.dash.open_transcript(child, None)
        else:
            self.action_fold()

    def action_fold(self) -> None:
        if row := self.rows.current:
            self._unfolded ^= {row.item.id}
            self.rows.redraw()
            self.rows.move_to(self.rows.cursor)

    def selection(self) -> tuple[Session, int | None]:
        return self.session, None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "transcript" and (bool(self._terms) or action not in ("next_hit", "previous_hit"))

    def action_copy(self) -> None:
        async def copy(index: Index) -> None:
            if row := self.rows.current:
                body = (await bodies.load(index, [row.item]))[row.item.id]
                self.dash.copy(body.source or (body.output if row.item.kind == "hook" else row.item.text))

        self.load(copy, "copy")

    def typed_changed(self) -> None:
        self._terms = fulltext.terms(self.typed)
        self.rows.redraw()
        if self._terms and not ((row := self.rows.current) and self._is_hit(row)):
            self.rows.move_to_next(self._is_hit, 1)

    def _is_hit(self, row: Row) -> bool:
        """Any of the words will do, since they are highlighted one by one."""
        words = search.fold(row.item.text) if row.item.kind != "script" else ""
        return row.item.id == self._landing or any(search.fold(term) in words for term in self._terms)

    def _step(self, wanted: Callable[[Row], object], step: int, what: str) -> None:
        if not self.rows.move_to_next(wanted, step):
            self.dash.tell(f"This session has no {what}.")
        elif what == "match":
            self._land(self.rows.cursor)

    def action_next_hit(self) -> None:
        self._step(self._is_hit, 1, "match")

    def action_previous_hit(self) -> None:
        self._step(self._is_hit, -1, "match")

    def action_next_failure(self) -> None:
        self._step(_is_failure, 1, "failure")

    def action_previous_failure(self) -> None:
        self._step(_is_failure, -1, "failure")

    def action_next_turn(self) -> None:
        self._step(_is_turn, 1, "turn")

    def action_previous_turn(self) -> None:
        self._step(_is_turn, -1, "turn")


def _is_failure(row: Row) -> bool:
    return isinstance(row, Entry) and row.is_failure


def _is_turn(row: Row) -> bool:
    return row.item.kind in ("turn", "settings")
