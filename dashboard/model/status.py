"""What an agent is doing now, and the evidence for it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, field

from dashboard.model.actions import OpenRequest, RequestDetail, Verb
from dashboard.model.hcom import HcomStatus, Identity, label
from dashboard.model.hosts import Name, Time
from dashboard.model.session import Session
from dashboard.model.terminal import Seat

State = Literal["needs_approval", "needs_answer", "working", "running_hooks", "idle", "error", "ended", "unknown"]
NEEDS_USER: tuple[State, ...] = ("needs_approval", "needs_answer")
ReportedState = Literal["approval", "answer", "active", "idle", "error"]


class Owner(Struct, frozen=True):
    """The process that runs a session."""

    pid: int
    #: None unless the process is known to be the harness itself.
    started_at: float | None = None
    #: Whether it serves sessions to other programs, and so belongs to no terminal.
    is_server: bool = False
    seat: Seat = field(default_factory=Seat)
    #: Its own id and those of its ancestors, if it draws in a known terminal. One of them is the pane's process.
    ancestors: frozenset[int] = frozenset()


class Reported(NamedTuple):
    """The state that a running harness gives for a session."""

    state: ReportedState
    #: Who says so, as the subject of a sentence: "the daemon".
    source: str
    #: When the prompt opened, and what the agent does or waits for, where the log cannot tell.
    since: float | None = None
    detail: str | None = None
    #: False if it is inferred, or could be about another session of the same process.
    certain: bool = True


class PromptSign(NamedTuple):
    """Something on an agent's screen that shows that a person is being asked."""

    description: str
    seen_at: float
    #: False if the screen is shared, and the prompt could belong to another session.
    certain: bool = True


class AwaitedHook(NamedTuple):
    name: str
    started_at: float


class Evidence(Struct, kw_only=True):
    """All that was observed about one session, apart from its log."""

    #: What shows that a process runs the session, in words.
    owner: str | None = None
    owner_started_at: float | None = None
    #: What was looked for and not found, in words. It is the evidence for `ended`.
    absence: str = "no process runs it"
    #: Set if the lack of an owner proves nothing. It says why.
    unseen: str | None = None
    #: When the processes were looked at.
    probed_at: float = 0
    reported: Reported | None = None
    #: Whether a process is running the command of the session's open request.
    command_running: bool = False
    prompt: PromptSign | None = None
    #: Whether a prompt that was given to another session as a guess could be this one's.
    may_be_asking: bool = False
    #: Its open requests as the harness itself shows them, oldest first. Only these can be answered.
    requests: tuple[RequestDetail, ...] = ()
    #: Whether the harness is about to show its requests, so that the log's request should not stand in for them.
    requests_are_coming: bool = False
    #: Why a request that is known only from the log cannot be answered.
    out_of_reach: str = "codexdash cannot see this prompt, so it cannot answer it."
    #: Whether `codexdash connect on` would bring it within reach.
    needs_connect: bool = False
    #: Whether some channel could interrupt it, or give it a message.
    verbs: tuple[Verb, ...] = ()
    hcom: HcomStatus | None = None
    hook: AwaitedHook | None = None


class Status(Struct, frozen=True):
    state: State
    #: Where its timer starts.
    since: Time
    detail: str
    certain: bool
    #: Why we think so, in words.
    evidence: tuple[str, ...]
    #: Whether the session's open request is known to be past any prompt.
    past_prompt: bool = False


class AgentWarning(Struct, frozen=True):
    """A hook keeps sending it back to work, or its last turn ended with a Stop hook failing."""

    kind: Literal["loop", "finished_over_failure"]
    hook: str
    message: str


class Agent(Struct, frozen=True):
    """A session on the board, with its sub-agents inside it."""

    session: Session
    status: Status
    identity: Identity | None = None
    owner: Owner | None = None
    children: tuple[Agent, ...] = ()
    #: What it, or one of its sub-agents, is asking the user now.
    request: OpenRequest | None = None
    #: Each of its own open requests, with what is known of it without the index.
    requests: tuple[RequestDetail, ...] = ()
    #: Where it is shown, and what could be done to it now.
    seat: Seat = field(default_factory=Seat)
    can: tuple[Verb, ...] = ()
    warnings: tuple[AgentWarning, ...] = ()

    @property
    def label(self) -> str:
        return label(self.session, self.identity)

    @property
    def names(self) -> tuple[str, ...]:
        """What a user may call it in a command."""
        session = self.session
        others = (session.project, session.branch, session.worktree, session.folder_name)
        return self.label, *(session.on_host(name) for name in others if name and not self.identity)

    @property
    def request_detail(self) -> RequestDetail | None:
        return next(
            (each for member in self.family() for each in member.requests if each.request == self.request), None
        )

    def family(self) -> Iterator[Agent]:
        yield self
        for child in self.children:
            yield from child.family()


class LiveState(Struct):
    """The time and what is alive, which is all that a report needs to know about the present."""

    now: Time
    #: The ids of the sessions that something shows to be alive.
    alive: frozenset[Name] = frozenset()
    #: The homes whose processes can be seen, so that a session of theirs that is not alive has surely ended.
    visible_homes: frozenset[Name] = frozenset()
    #: Each live or recent session with its own status, which ignores the needs of its sub-agents.
    agents: dict[Name, Agent] = field(default_factory=dict)

    def is_alive(self, session: Session) -> bool | None:
        """None if that cannot be seen."""
        if session.id in self.alive:
            return True
        if session.transcript and session.transcript.home in self.visible_homes:
            return False
        return None
