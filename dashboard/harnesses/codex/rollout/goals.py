"""A goal is a prompt that a person types once, with `/goal`. Codex then starts as many turns for it as it needs."""

from __future__ import annotations

from msgspec import Struct

#: Two texts that agree this far are taken for the same.
_COMPARED_CHARACTERS = 200


def _start_of(typed: str) -> str:
    return typed[: 2 * _COMPARED_CHARACTERS].removeprefix("/goal ").strip()[:_COMPARED_CHARACTERS]


class GoalTracker(Struct, gc=False):
    objective: str = ""
    #: An objective that becomes a prompt when its first turn starts.
    waiting: str = ""
    #: The start of the latest prompt. A client may also send an objective as a message, before or after setting it.
    last_prompt: str = ""

    def note_prompt(self, typed: str) -> None:
        self.last_prompt = _start_of(typed)

    def is_new(self, objective: str) -> bool:
        """Codex logs the goal again whenever its status or its use of tokens changes."""
        return bool(objective) and objective != self.objective and _start_of(objective) != self.last_prompt

    def is_echo(self, typed: str) -> bool:
        """Whether a message repeats the objective that has just been counted as a prompt."""
        return bool(self.objective) and _start_of(typed) == _start_of(self.objective) == self.last_prompt
