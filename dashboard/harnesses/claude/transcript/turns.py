"""A session's turns. A prompt starts a turn, and a reply with no call after it ends one."""

from __future__ import annotations

from dataclasses import dataclass

from dashboard import text
from dashboard.model.items import Item, Turn, TurnOutcome
from dashboard.model.session import LastTurn
from dashboard.sources.reader import Log

_LONGEST_ERROR = 1000


@dataclass(slots=True)
class TurnTracker:
    #: The open turn, or the last one.
    item: Item[Turn] | None = None
    #: False if the turn began with a response, whose prompt may still be written after it.
    prompted: bool = False
    worked: bool = False
    #: Whether nothing but a new turn can follow. Until then, a hook or a retry can make the model go on.
    is_over: bool = True

    @property
    def is_open(self) -> bool:
        return self.item is not None and self.item.outcome is None

    def begin(self, log: Log, *, prompted: bool) -> None:
        if self.item and self.is_open:
            log.update(self.item).outcome = "unfinished"
        self.item = log.add(Turn(), name=log.session.model or "")
        self.prompted = prompted
        self.worked = self.is_over = False
        if not log.inherited:
            log.session.counts.turns += 1
            log.session.turn = LastTurn("unfinished", marked=True, started_at=log.at, worked_at=log.at)

    def takes_late_prompt(self, log: Log) -> bool:
        """A prompt can be written after its own response. Its time is still the earlier one."""
        item, session = self.item, log.session
        if item is None or self.prompted or log.at > item.at:
            return False
        if item.duration_ms is not None:
            item.duration_ms += round((item.at - log.at) * 1000)
        log.update(item).at = log.at
        self.prompted = True
        if not log.inherited:
            session.turn.started_at = log.at
            session.started_at = min(session.started_at or log.at, log.at)
        return True

    def needs_new_turn(self, log: Log) -> bool:
        return self.item is None or self.is_over or self.item.inherited != log.inherited

    def work(self, log: Log) -> None:
        """The model goes on, so any earlier reply or error did not end the turn."""
        item, session = self.item, log.session
        if item is None or self.needs_new_turn(log):
            self.begin(log, prompted=False)
        elif item.outcome:
            if not log.inherited:
                if item.outcome == "error":
                    session.counts.errors -= 1
                turn = session.turn
                turn.outcome, turn.marked = "unfinished", True
                turn.ended_at = turn.error = None
            item.outcome = item.duration_ms = None
            log.update(item).text = ""
        self.worked = True
        if not log.inherited:
            session.turn.worked_at = log.at

    def end(self, log: Log, outcome: TurnOutcome, error: str = "") -> None:
        item = self.item
        if item is None or self.is_over or item.outcome == "error":
            return
        item.outcome = outcome
        item.text = text.clip(error, _LONGEST_ERROR)
        self.extend(log)
        self.is_over = outcome == "interrupted"
        if item.inherited:
            return
        turn = log.session.turn
        turn.outcome = outcome
        turn.ended_at = log.at
        turn.error = item.text or None if outcome == "error" else None
        # The hooks that run after a reply may still send the model back to work.
        turn.marked = outcome != "completed"
        if outcome == "error":
            log.session.counts.errors += 1

    def extend(self, log: Log) -> None:
        """The hooks that run after the last reply are part of the turn."""
        if self.item and self.item.outcome:
            log.update(self.item).duration_ms = max(0, round((log.at - self.item.at) * 1000))

    def confirm_end(self, log: Log) -> None:
        """The time of the end is set only once, because it identifies the alert for a finished turn."""
        turn = log.session.turn
        if turn.outcome == "completed" and not turn.marked and not log.inherited:
            turn.marked = True
            turn.ended_at = log.at

    def close(self, log: Log) -> None:
        """Claude Code says that the turn is over."""
        if self.is_open:
            self.end(log, "completed")
        elif not self.is_over:
            self.extend(log)
        self.confirm_end(log)
        self.is_over = True

    def add_tokens(self, log: Log, tokens: int) -> None:
        if self.item and tokens:
            log.update(self.item).detail.total_tokens += tokens
