"""A session is one conversation with an agent."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct, field

from dashboard.model.hosts import Name, Time, bare, host_of
from dashboard.model.items import EscalationKind, TurnOutcome
from dashboard.model.tokens import ContextWindow, RateLimit, Tokens

Role = Literal["main", "subagent", "reviewer"]
RequestKind = Literal[EscalationKind, "question", "plan"]
#: It goes between a project and a branch.
BESIDE = " · "


class Transcript(Struct, omit_defaults=True, gc=False):
    """The file in which a harness logged the session."""

    #: The file's own id. A session that was rewound can have several files.
    id: str
    #: The harness's folder that holds it.
    home: Name = ""
    archived: bool = False
    #: Whether the harness has deleted it, so that only codexdash's archive has it.
    kept: bool = False
    #: The id of another transcript whose first `base_offset` bytes are the start of this one's history.
    base_id: str | None = None
    base_offset: int = 0


class Lineage(Struct, omit_defaults=True, gc=False):
    role: Role = "main"
    parent_id: Name | None = None
    forked_from: Name | None = None
    #: A sub-agent's task or nickname.
    nickname: str | None = None


class Counts(Struct, omit_defaults=True, gc=False):
    prompts: int = 0
    turns: int = 0
    errors: int = 0
    failed_hooks: int = 0
    escalations: int = 0
    compactions: int = 0
    commits: int = 0


class LastTurn(Struct, omit_defaults=True, gc=False):
    #: None before the first turn.
    outcome: TurnOutcome | None = None
    #: False where the log does not mark a turn's start and end, so that the end is inferred from a reply.
    marked: bool = False
    started_at: Time | None = None
    ended_at: Time | None = None
    #: The time of the last record that was part of the work, and not bookkeeping.
    worked_at: Time | None = None
    error: str | None = None
    doing: str | None = None
    plan_step: str | None = None
    #: The start of its latest reply, and the last sentence of it if that asks something.
    last_reply: str | None = None
    closing_question: str | None = None
    #: When the oldest call that still has no output was made.
    call_at: Time | None = None
    #: The folders that its open commands name. None stands for the session's own.
    call_folders: tuple[str | None, ...] = ()
    #: Whether `doing` describes an edit.
    is_editing: bool = False
    #: The heading of a plan that it proposed. Once the turn completes, the harness asks whether to carry the plan out.
    proposed_plan: str | None = None

    @property
    def is_open(self) -> bool:
        return self.outcome == "unfinished"

    def note_reply(self, said: str) -> None:
        end = said[-300:].rstrip("* \n")
        self.last_reply = said[:400]
        self.closing_question = re.split(r"(?<=[.!?])\s+|\n", end)[-1] if end.endswith(("?", "\uff1f")) else None


class Request(Struct, frozen=True, omit_defaults=True):
    """Something that the agent has asked for, and to which the log holds no answer."""

    #: It is unique within the session, and the same after the index is rebuilt.
    id: str
    kind: RequestKind
    #: It is `unknown` where the log does not say whether a call waits or runs. The agent's state then does.
    waits_for: Literal["user", "reviewer", "rule", "unknown"]
    at: Time
    text: str
    options: tuple[str, ...] = ()
    folder: str | None = None
    reason: str | None = None


class Session(Struct, omit_defaults=True, gc=False):
    """A reader gives one of these for each file. The index merges those that have the same id."""

    id: Name
    harness: str
    title: str | None = None
    cwd: str | None = None
    #: The path of its repository's main checkout, and the name of the linked worktree that it is in.
    repository: str | None = None
    worktree: str | None = None
    branch: str | None = None
    model: str | None = None
    #: The version of the harness.
    version: str | None = None
    hcom_name: str | None = None
    started_at: Time | None = None
    last_activity_at: Time | None = None
    #: When its first own response came. With the id, this names its totals in the store.
    first_spent_at: Time | None = None
    #: The time within its turns.
    worked_ms: int = 0
    #: Whether any of its turns ran with no sandbox.
    unsandboxed: bool = False
    #: None for a session that is known only from hook records.
    transcript: Transcript | None = None
    lineage: Lineage = field(default_factory=Lineage)
    counts: Counts = field(default_factory=Counts)
    #: None if the log records no usage.
    tokens: Tokens | None = None
    context: ContextWindow = field(default_factory=ContextWindow)
    limits: list[RateLimit] = field(default_factory=list)
    turn: LastTurn = field(default_factory=LastTurn)
    request: Request | None = None
    #: What the agent asked without waiting for the answer, and has not been told yet.
    open_questions: list[str] = field(default_factory=list)

    @property
    def folder_name(self) -> str:
        return _last_part(self.cwd or "?")

    @property
    def project(self) -> str:
        """The name of its repository, or else of its folder."""
        return _last_part(self.repository).removesuffix(".git") if self.repository else self.folder_name

    @property
    def line_of_work(self) -> str | None:
        """Its branch or its worktree, unless it is on the main branch of the main checkout."""
        # Claude Code names a new worktree's branch after the worktree.
        is_telling = self.branch not in (None, "main", "master", "trunk", f"worktree-{self.worktree}")
        return self.branch if is_telling else self.worktree

    @property
    def folders(self) -> str:
        """What a filter on the project looks in."""
        return "\n".join(filter(None, [self.cwd, self.repository]))

    @property
    def is_kept(self) -> bool:
        return self.transcript is not None and self.transcript.kept

    @property
    def host(self) -> str | None:
        """None for this machine."""
        return host_of(self.id)

    @property
    def place(self) -> str:
        """Its project and its line of work, after its host if that is not this machine."""
        return self.on_host(self.name)

    @property
    def name(self) -> str:
        return BESIDE.join(filter(None, [self.project, self.line_of_work]))

    def on_host(self, name: str) -> str:
        return f"{self.host}:{name}" if self.host else name

    @property
    def short_id(self) -> str:
        """The end of the id, because ids that start with a time are alike at the front."""
        return bare(self.id)[-8:]

    @property
    def file_stem(self) -> str:
        """What its exports are named after."""
        return "".join(filter(str.isalnum, self.short_id)) or "session"

    @property
    def total_tokens(self) -> int | None:
        return self.tokens.total if self.tokens else None

    def add_tokens(self, tokens: Tokens) -> None:
        self.tokens = self.tokens + tokens if self.tokens else tokens


def _last_part(folder: str) -> str:
    """The folder may be a Windows path."""
    return folder.replace("\\", "/").rstrip("/").rpartition("/")[2] or folder
