"""All that is remembered between one record of a rollout and the next. Codex calls a session a thread."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard.harnesses.codex.rollout.call_tracker import CallTracker
from dashboard.harnesses.codex.rollout.compaction import WindowTracker
from dashboard.harnesses.codex.rollout.goals import GoalTracker
from dashboard.harnesses.codex.rollout.lineage import LineageTracker
from dashboard.harnesses.codex.rollout.tokens import LoggedLimits, TokenCounter
from dashboard.harnesses.codex.rollout.turns import TurnTracker
from dashboard.sources.reader import Log


@dataclass(slots=True)
class ThreadState:
    log: Log
    lineage: LineageTracker = field(default_factory=LineageTracker)
    turns: TurnTracker = field(default_factory=TurnTracker)
    calls: CallTracker = field(default_factory=CallTracker)
    window: WindowTracker = field(default_factory=WindowTracker)
    counter: TokenCounter = field(default_factory=TokenCounter)
    goals: GoalTracker = field(default_factory=GoalTracker)
    #: By the id of their quota, each with its time.
    unread_limits: dict[str, tuple[LoggedLimits, float]] = field(default_factory=dict)
    #: The whole percentages that were last logged for each quota's windows.
    limit_levels: dict[str, list[int]] = field(default_factory=dict)
    #: False under `codex exec`, which has no screen on which to ask anything.
    is_interactive: bool = True
    #: Whether the file repeats prompts and replies as events. If it does, the events are used, because only they tell
    #: what a person typed from what Codex injected.
    has_message_events: bool = False
    #: A user message that counts as a prompt unless its event follows.
    pending_prompt: str = ""
    model_answered: bool = False
    #: Whether `/review` is running. Some versions log its prompt twice.
    in_code_review: bool = False
    #: In the auto-reviewer's thread, the command that it is being asked about.
    under_review: str = ""
