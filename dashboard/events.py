"""The vocabulary that every source produces, and all that later stages know."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]

Kind = Literal[
    "turn",
    "prompt",
    "reply",
    "reasoning",
    "command",
    "script",
    "patch",
    "plan",
    "question",
    "tool",
    "subagent",
    "message",
    "hook",
    "escalation",
    "verdict",
    "rule",
    "compaction",
    "rewind",
    "instruction",
    "settings",
    "title",
]
Role = Literal["main", "subagent", "reviewer"]
State = Literal["needs_approval", "needs_answer", "working", "running_hooks", "idle", "error", "ended", "unknown"]

TOOL_KINDS: tuple[Kind, ...] = ("command", "script", "patch", "plan", "question", "tool", "subagent")
NEEDS_USER: tuple[State, ...] = ("needs_approval", "needs_answer")
TOKEN_PARTS = ("input", "cached_input", "output", "reasoning_output")

# Codex leaves its fixed prompt out of the percentage that it shows.
_BASELINE_TOKENS = 12_000


@dataclass(slots=True)
class Item:
    """One thing that happened. Times are epoch seconds, and offsets count decompressed bytes."""

    id: int
    session_id: str
    kind: Kind
    at: float
    offset: int
    text: str = ""
    #: The tool, hook, model or sender, by kind.
    name: str = ""
    #: None while the log holds no ending.
    outcome: str | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    #: The record that holds the output.
    result_offset: int | None = None
    #: Tokens in the model's context when this happened.
    context: int | None = None
    #: Copied from a parent thread: shown, but never counted or searched.
    inherited: bool = False
    #: What is particular to the kind. docs/architecture.md lists the keys.
    data: Json = field(default_factory=dict)

    @property
    def ended_at(self) -> float:
        return self.at + (self.duration_ms or 0) / 1000


@dataclass(slots=True)
class Session:
    """What one file says of its thread. The index merges the files of a thread into one of these."""

    id: str
    harness: str = "codex"
    title: str | None = None
    cwd: str | None = None
    branch: str | None = None
    model: str | None = None
    version: str | None = None
    role: Role = "main"
    parent_id: str | None = None
    forked_from: str | None = None
    #: A sub-agent's task or nickname.
    nickname: str | None = None
    hcom_name: str | None = None
    #: The Codex home of its rollout. None for a session known only from hook records.
    home: str | None = None
    archived: bool = False
    #: History held by reference: the rollout that it continues, and how much of it.
    base_id: str | None = None
    base_offset: int = 0

    started_at: float | None = None
    last_activity_at: float | None = None
    prompts: int = 0
    turns: int = 0
    #: In the order of TOKEN_PARTS. None when the log records no usage.
    tokens: list[int] | None = None
    context_tokens: int | None = None
    context_window: int | None = None
    #: For each window: its length in minutes, the percentage used, and when it resets (0 if unknown).
    limits: list[list[float]] = field(default_factory=list)
    limits_at: float = 0
    errors: int = 0
    failed_hooks: int = 0
    escalations: int = 0
    compactions: int = 0
    unsandboxed: bool = False

    last_turn: str | None = None
    #: False where the log has no turn markers, so that the turn's end is inferred from a reply.
    turn_marked: bool = False
    turn_started_at: float | None = None
    turn_ended_at: float | None = None
    #: The last record that a turn wrote, as opposed to bookkeeping.
    worked_at: float | None = None
    error: str | None = None
    doing: str | None = None
    plan_step: str | None = None
    last_reply: str | None = None
    #: When the oldest call that still has no output was made.
    call_at: float | None = None
    #: An unanswered request: "approval", "review" (the auto-reviewer's), "rule" (one covers it) or "answer".
    request: str | None = None
    request_at: float | None = None
    request_text: str | None = None

    @property
    def project(self) -> str:
        return (self.cwd or "").replace("\\", "/").rstrip("/").rpartition("/")[2] or (self.cwd or "?")

    @property
    def short_id(self) -> str:
        """The end of the id, because ids that start with a time collide at the front."""
        return self.id[-8:]

    @property
    def total_tokens(self) -> int | None:
        return self.tokens[0] + self.tokens[2] if self.tokens else None

    @property
    def context_used_percent(self) -> int | None:
        if self.context_tokens is None or not self.context_window:
            return None
        usable = self.context_window - _BASELINE_TOKENS
        if usable <= 0:
            return 100
        left = max(0, usable - max(0, self.context_tokens - _BASELINE_TOKENS))
        return 100 - int(100 * left / usable + 0.5)


class Status(NamedTuple):
    """What an agent is doing, and why we think so."""

    state: State
    #: Where its timer starts.
    since: float
    detail: str
    certain: bool
    evidence: tuple[str, ...]
    #: Whether the log's open request is known to be past any prompt.
    running: bool = False
