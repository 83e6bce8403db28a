"""A thread's turns. Newer versions mark them. In older ones, a prompt starts a turn and a reply ends it."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard import text
from dashboard.model.items import Item, Turn, TurnOutcome
from dashboard.model.session import LastTurn
from dashboard.model.tokens import Tokens, Usage
from dashboard.sources.reader import Log

_REMEMBERED = 8
_LONGEST_ERROR = 1000


@dataclass(slots=True)
class TurnTracker:
    #: The open turn, or the last one.
    item: Item[Turn] | None = None
    turn_id: str = ""
    finished_ids: list[str] = field(default_factory=list)
    marked: bool = False
    prompted: bool = False
    #: Whether the model has produced anything in this turn.
    worked: bool = False
    #: A few versions log an error as a record of its own. The turn has failed unless the model goes on after it.
    error: str = ""
    #: The service tier, unless it is the default one.
    speed: str = ""

    def is_open(self) -> bool:
        return self.item is not None and self.item.outcome is None

    @property
    def went_unanswered(self) -> bool:
        """Whether the open turn had a prompt, and the model neither produced nor consumed anything for it."""
        # An imported session has a turn for each message, even for those that were never sent to a model.
        if self.item is None or not self.is_open() or self.turn_id.startswith("external-import"):
            return False
        return self.prompted and not self.worked and not self.item.detail.total_tokens

    def begin(self, log: Log, turn_id: str | None) -> None:
        """Open a turn. It has no id if only a prompt shows that it began."""
        opened_by_its_prompt = turn_id is not None and self.is_open() and not self.marked and not self.worked
        if not opened_by_its_prompt:
            self._add_turn(log)
        # `codex exec` uses the same id for several turns.
        self.finished_ids = [earlier for earlier in self.finished_ids if earlier != turn_id]
        self.turn_id = turn_id or ""
        self.marked = turn_id is not None
        self.error = ""
        if not log.inherited:
            log.session.turn = LastTurn("unfinished", self.marked, started_at=log.at, worked_at=log.at)

    def _add_turn(self, log: Log) -> None:
        if self.item and self.is_open():
            log.update(self.item).outcome = "unfinished"
            self._remember_id()
        self.item = log.add(Turn(), name=log.session.model or "")
        self.prompted = self.worked = False
        if not log.inherited:
            log.session.counts.turns += 1

    def work(self, log: Log) -> None:
        """The model produced something. Without markers, that shows that an earlier reply did not end the turn."""
        self.worked = True
        self.error = ""
        if not self.marked and self.item and self.item.outcome == "completed" and not self.item.inherited:
            log.update(self.item).outcome = None
            log.session.turn.outcome = "unfinished"
            log.session.turn.ended_at = None

    def accepts_ending(self, turn_id: str) -> bool:
        """An ending can arrive late, for a turn that has finished. A review's ending has an id that no turn had."""
        if turn_id:
            return turn_id not in self.finished_ids
        return self.is_open() or not self.marked

    def end(self, log: Log, outcome: TurnOutcome, error: str = "") -> None:
        self._remember_id()
        error = text.clip(error, _LONGEST_ERROR)
        if self.item and (self.is_open() or not self.marked):
            item = log.update(self.item)
            item.outcome = outcome
            item.text = error
            item.duration_ms = max(0, round((log.at - item.at) * 1000))
        if log.inherited:
            return
        turn = log.session.turn
        turn.outcome = outcome
        turn.ended_at = log.at
        turn.error = error or None
        if outcome == "error":
            log.session.counts.errors += 1

    def _remember_id(self) -> None:
        self.finished_ids = [*self.finished_ids[-_REMEMBERED:], self.turn_id]

    def add_tokens(self, log: Log, used: Tokens, request_size: int) -> None:
        log.spend(Usage(log.at, log.session.model or "", used, request_size, self.speed))
        if self.item:
            log.update(self.item).detail.total_tokens += used.total
