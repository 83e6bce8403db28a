"""All that is remembered between one record of a rollout and the next."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard.harnesses.codex.rollout import tokens
from dashboard.harnesses.codex.rollout.call_tracker import Calls
from dashboard.harnesses.codex.rollout.compaction import Window
from dashboard.harnesses.codex.rollout.lineage import Lineage
from dashboard.harnesses.codex.rollout.turns import Turns
from dashboard.sources.reader import Log


@dataclass(slots=True)
class Thread:
    log: Log
    lineage: Lineage = field(default_factory=Lineage)
    turns: Turns = field(default_factory=Turns)
    calls: Calls = field(default_factory=Calls)
    window: Window = field(default_factory=Window)
    ledger: tokens.Ledger = field(default_factory=tokens.Ledger)
    #: Whether the file repeats prompts and replies as events. Those are then used, as only they tell what was typed.
    echoes: bool = False
    #: A user message that counts as a prompt unless its event follows.
    unechoed: str = ""
    model_answered: bool = False
    #: Whether `/review` is running. Some versions log its prompt twice.
    in_code_review: bool = False
    #: What a reviewer thread is being asked about.
    under_review: str = ""
