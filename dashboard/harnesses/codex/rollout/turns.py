"""A thread's turns: by their markers where Codex writes them, and by prompts and replies where it does not."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard import text
from dashboard.events import Item
from dashboard.harnesses.codex.rollout.tokens import Usage, spent
from dashboard.sources.reader import Log

_REMEMBERED = 8


@dataclass(slots=True)
class Turns:
    #: The open turn, or the last one.
    item: Item | None = None
    turn_id: str = ""
    finished_ids: list[str] = field(default_factory=list)
    marked: bool = False
    prompted: bool = False
    #: Whether the model has produced anything in this turn.
    worked: bool = False
    #: An error that was logged on its own, for a short era. The turn failed unless the model went on.
    error: str = ""

    @property
    def is_open(self) -> bool:
        return self.item is not None and self.item.outcome is None

    def begin(self, log: Log, turn_id: str | None) -> None:
        """Open a turn. Without an id it is one that a prompt implies."""
        announced_late = turn_id is not None and self.is_open and not self.marked and not self.worked
        if not announced_late:
            if self.item and self.is_open:
                log.update(self.item).outcome = "unfinished"
                self._finish()
            self.item = log.add("turn", name=log.session.model or "", tokens=0)
            self.prompted = self.worked = False
        self.finished_ids = [earlier for earlier in self.finished_ids if earlier != turn_id]  # `exec` reuses them.
        self.turn_id, self.marked, self.error = turn_id or "", turn_id is not None, ""
        if not log.inherited:
            session = log.session
            session.turns += not announced_late
            session.last_turn, session.turn_marked = "unfinished", self.marked
            session.turn_started_at = session.worked_at = log.at
            session.turn_ended_at = session.error = session.doing = session.plan_step = session.last_reply = None

    def work(self, log: Log) -> None:
        """The model produced something. Without markers, that shows that an earlier reply was not the last."""
        self.worked, self.error = True, ""
        if not self.marked and self.item and self.item.outcome == "completed" and not self.item.inherited:
            log.update(self.item).outcome = None
            log.session.last_turn, log.session.turn_ended_at = "unfinished", None

    def ends(self, turn_id: str) -> bool:
        """Whether an ending counts. One for a finished turn can arrive late, and a review's has an id of its own."""
        if turn_id:
            return turn_id not in self.finished_ids
        return self.is_open or not self.marked

    def end(self, log: Log, outcome: str, error: str = "") -> None:
        self._finish()
        if self.item and (self.is_open or not self.marked):
            turn = log.update(self.item)
            turn.outcome, turn.text = outcome, text.clip(error, 1000)
            turn.duration_ms = max(0, round((log.at - turn.at) * 1000))
        if not log.inherited:
            session = log.session
            session.last_turn, session.turn_ended_at, session.error = outcome, log.at, text.clip(error, 1000) or None
            session.errors += outcome == "error"

    def _finish(self) -> None:
        self.finished_ids = [*self.finished_ids[-_REMEMBERED:], self.turn_id]

    def bill(self, log: Log, used: Usage) -> None:
        total = log.session.tokens or [0, 0, 0, 0]
        log.session.tokens = [total[0] + used[0], total[1] + used[1], total[2] + used[2], total[3] + used[3]]
        if self.item:
            log.update(self.item).data["tokens"] += spent(used)
