"""A session's work as times and counts, with no text. The store keeps these, so their fields only ever come."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct, field

from dashboard.model.tokens import Usage

#: `block` and `stop` are Stop hooks that did and did not send the agent back to work. `end` is the time after a last
#: reply, where the log does not say what ran in it. `review` is a model's check of a request.
Activity = Literal["tool", "wait", "unknown", "hook", "block", "stop", "end", "review"]
#: What went on in a turn, from when and until when. All other time in a turn is the model's.
Span = tuple[Activity, float, float]
#: Nobody answers a prompt quicker than this.
PERSON_SECONDS = 1.0


class TimeSplit(Struct, frozen=True, array_like=True, gc=False):
    model_ms: int = 0
    tools_ms: int = 0
    hooks_ms: int = 0
    waiting_ms: int = 0
    unknown_ms: int = 0

    @property
    def total_ms(self) -> int:
        return self.model_ms + self.tools_ms + self.hooks_ms + self.waiting_ms + self.unknown_ms

    def __add__(self, other: TimeSplit) -> TimeSplit:
        return TimeSplit(
            self.model_ms + other.model_ms,
            self.tools_ms + other.tools_ms,
            self.hooks_ms + other.hooks_ms,
            self.waiting_ms + other.waiting_ms,
            self.unknown_ms + other.unknown_ms,
        )


class TurnTotal(Struct, array_like=True, gc=False):
    at: float
    model: str
    time: TimeSplit


class Round(Struct, array_like=True, gc=False):
    """The work that a Stop hook forced, from its block until the agent next tried to stop."""

    hook: str
    at: float
    time_ms: int
    #: Its responses are those logged before this. A harness may log one after the next hooks have begun.
    until: float
    is_first_of_turn: bool


class Spent(Struct, omit_defaults=True):
    responses: list[Usage] = field(default_factory=list)
    turns: list[TurnTotal] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    #: When each happened.
    prompts: list[float] = field(default_factory=list)
    commits: list[float] = field(default_factory=list)
    compactions: list[float] = field(default_factory=list)

    def without(self, other: Spent) -> Spent:
        """A copy keeps the time of each record."""
        responses, turns = {each.at for each in other.responses}, {each.at for each in other.turns}
        rounds, prompts, commits = {each.at for each in other.rounds}, set(other.prompts), set(other.commits)
        return Spent(
            [each for each in self.responses if each.at not in responses],
            [each for each in self.turns if each.at not in turns],
            [each for each in self.rounds if each.at not in rounds],
            [at for at in self.prompts if at not in prompts],
            [at for at in self.commits if at not in commits],
            self.compactions,
        )
