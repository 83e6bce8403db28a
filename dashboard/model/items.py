"""An item is one thing that happened in a session. Its detail holds the facts that are particular to its kind."""

from __future__ import annotations

from typing import ClassVar, Generic, Literal, NamedTuple, TypeGuard, TypeVar

from msgspec import Struct, field

from dashboard.model.hosts import ItemId, Name, Time

TurnOutcome = Literal["completed", "interrupted", "error", "unfinished"]
#: `background` is a command that runs on after its call, and `ran` is one whose exit the log does not hold.
CallOutcome = Literal["completed", "failed", "declined", "aborted", "background", "ran"]
HookOutcome = Literal["running", "passed", "failed", "blocked", "killed"]
EscalationOutcome = Literal["pending", "allowed", "denied", "aborted", "abandoned", "unconfirmed"]
VerdictOutcome = Literal["allow", "deny"]
Outcome = Literal[TurnOutcome, CallOutcome, HookOutcome, EscalationOutcome, VerdictOutcome]

EscalationKind = Literal["command", "patch", "permissions", "network", "tool"]
Decider = Literal["user", "rule", "policy", "auto_review", "hook"]
HookSource = Literal["han", "capture", "daemon", "rollout", "transcript"]
Trigger = Literal["auto", "manual"]


class BaseDetail(Struct, tag=str.lower, omit_defaults=True, gc=False):
    """The name of a subclass, in lower case, is the item's kind in the index and in public JSON."""


class Turn(BaseDetail):
    """The item's name is the model, and its text is the error that ended the turn."""

    total_tokens: int = 0
    #: Whether the harness ended it although a Stop hook still blocked.
    overrode_hook: bool = False


class Prompt(BaseDetail):
    """Something that a person typed."""


class Reply(BaseDetail):
    """Something that the model said to the user."""


class Reasoning(BaseDetail):
    """The item's text is the heading of the reasoning. The rest stays in the log."""


class Message(BaseDetail):
    """A message between agents. The item's name is the sender."""

    #: The sender's name on a task that a sub-agent got from its parent.
    FROM_PARENT: ClassVar[str] = "parent"

    hcom_id: int | None = None
    recipients: list[str] = field(default_factory=list)


class ToolCall(BaseDetail, kw_only=True):
    """What every use of a tool has. The item's name is the tool."""

    REWRITTEN: ClassVar[str] = "A hook changed this call, and the log does not show what ran in its place."

    LARGE_OUTPUT: ClassVar[int] = 4000

    #: Set if the model made the call directly.
    call_id: str | None = None
    in_script: bool = False
    #: Its place among the calls in the script's source, if the script was parsed.
    script_position: int = 0
    #: The session of the sub-agent that it started, messaged or waited for.
    agent_id: Name | None = None
    #: Whether a hook changed its input, so that what ran is not what the log shows.
    was_rewritten: bool = False
    #: The characters that the model was given back, if they were many.
    output_size: int = 0


class Command(ToolCall):
    """The item's text is the shell command."""

    #: Whether the user ran it, and not the model.
    by_user: bool = False
    #: Where it runs, if the call names a folder.
    folder: str | None = None


class Script(ToolCall):
    """Code that the model wrote to call other tools. The calls that it makes are items of their own."""

    #: The offsets of the records that hold what it printed before its last output.
    earlier_outputs: list[int] = field(default_factory=list)
    #: Whether every call that it made has a record of its own, so that its output only repeats theirs.
    fully_reported: bool = False


class FileChange(Struct, omit_defaults=True, gc=False):
    #: Absolute, or relative to the patch's folder.
    path: str
    kind: Literal["add", "update", "delete", "move"]
    added: int = 0
    removed: int = 0
    moved_to: str | None = None
    #: False if the log names the file and not what changed in it.
    has_counts: bool = True


class Patch(ToolCall):
    files: list[FileChange] = field(default_factory=list)
    folder: str = ""
    #: Han logs which file was edited, but not how.
    from_han: bool = False
    #: Whether its diff is in the record of its result, and not in that of the call.
    diff_in_result: bool = False
    #: Whether it is what changed while a shell command ran. Another process may have done some of it.
    during_command: bool = False
    #: Whether the file is the harness's own, such as a plan.
    is_internal: bool = False

    @property
    def paths(self) -> list[str]:
        """Every path that it touches. A move touches two."""
        return [path for change in self.files for path in (change.path, change.moved_to) if path is not None]

    @property
    def added(self) -> int:
        return sum(change.added for change in self.files)

    @property
    def removed(self) -> int:
        return sum(change.removed for change in self.files)


class PlanStep(Struct, frozen=True):
    text: str
    status: str


class Plan(ToolCall):
    """The item's text is the step in progress."""

    steps: list[PlanStep] = field(default_factory=list)


class Question(ToolCall):
    options: list[str] = field(default_factory=list)
    #: Whether the agent waits for the answer.
    blocking: bool = False


class Subagent(ToolCall):
    """The start of a sub-agent. The item's text is its task."""


class Tool(ToolCall):
    """A call of any other tool. The item's text is the start of its arguments."""


class Hook(BaseDetail):
    """One run of a hook. The item's name is the hook's. Its text is the output, unless the hook passed."""

    #: The command and the subject are cut at this length.
    LONGEST_TEXT: ClassVar[int] = 1000

    source: HookSource
    event: str
    plugin: str = ""
    command: str | None = None
    #: The tool call that fired it, if the session's log has that call anyway.
    subject: str | None = None
    #: Whether its own record says what fired it. That is the hook's input, which never enters the index.
    has_own_subject: bool = False
    #: The tool that it was run for and the call's id, where its record gives them.
    tool: str = ""
    call_id: str = ""
    reason: str | None = None
    #: The line of a failure's output that says most.
    headline: str | None = None
    #: A checksum of a failure's output that ignores timings.
    digest: int | None = None
    #: A checksum of a captured run's input that ignores its ids, and when its script had last been saved.
    input_digest: int | None = None
    script_saved_ms: int | None = None
    timeout_ms: int | None = None
    #: Whether the agent goes on without waiting for it.
    background: bool = False
    #: Whether only the failures of this hook are recorded.
    only_failures: bool = False
    #: Whether it broke, and blocked only because it is configured to block then.
    blocked_by_failing: bool = False

    @property
    def is_at_stop(self) -> bool:
        return self.event in ("Stop", "SubagentStop")

    @property
    def is_trace(self) -> bool:
        """Whether the run itself was not logged, and is known only from the block that it caused."""
        return self.source == "rollout"

    @property
    def omits_silent_passes(self) -> bool:
        """Whether the log leaves out the runs of this hook that pass and print nothing."""
        return self.only_failures or (self.source == "transcript" and self.event != "Stop")


class SandboxFailure(Struct, frozen=True):
    command: str
    #: The line of its output that points at the sandbox.
    line: str


class Escalation(BaseDetail):
    """A request to act outside the sandbox. The item's text is the command."""

    kind: EscalationKind
    #: The id that the session's `Request` has while this is open. It is empty if nothing ever waited for it.
    request_id: str = ""
    justification: str | None = None
    #: The rule that the model proposed, and the rule that the user saved.
    prefix_rule: list[str] | None = None
    saved_rule: list[str] | None = None
    permissions: str | None = None
    host: str | None = None
    #: The shell that ran the command, and its folder if the call names one.
    shell: str | None = None
    folder: str | None = None
    after_failure: SandboxFailure | None = None
    decided_by: Decider | None = None
    #: Whether `decided_by` rests only on how long the answer took.
    inferred: bool = False
    reason: str | None = None
    wait_ms: int | None = None
    #: Whether it goes to the auto-reviewer, and whether that has answered.
    auto_review: bool = False
    reviewed: bool = False
    #: Whether a rule that the log lists would allow it.
    covered: bool = False
    #: Whether its script runs another command first, so that a running process may be that other one.
    behind: bool = False
    #: False if a rule let it out of the sandbox, or refused it, although the agent had not asked to leave.
    requested: bool = True
    #: False for a prompt that has nothing to do with a sandbox.
    leaves_sandbox: bool = True


class Verdict(BaseDetail):
    """The auto-reviewer's answer to a request. The item's text is its rationale."""

    risk: str
    command: str


class SavedRule(BaseDetail, tag="rule"):
    prefix: list[str]


class WindowContents(Struct, gc=False):
    """How many of each thing a context window holds, or how many a compaction kept or dropped."""

    prompts: int = 0
    replies: int = 0
    tool_calls: int = 0

    def add(self, group: ContentGroup) -> None:
        if group == "tool_calls":
            self.tool_calls += 1
        elif group == "replies":
            self.replies += 1
        else:
            self.prompts += 1


ContentGroup = Literal["prompts", "replies", "tool_calls"]


class WindowEntry(NamedTuple):
    """One thing in a context window."""

    group: ContentGroup
    text: str
    call_id: str = ""


class Compaction(BaseDetail):
    """The item's text is the summary. A field is None where the log does not say."""

    trigger: Trigger | None = None
    tokens_before: int | None = None
    tokens_after: int | None = None
    encrypted: bool = False
    window_number: int | None = None
    kept: WindowContents | None = None
    dropped: WindowContents | None = None
    #: The offsets of the records that it kept, if its own record only points at them.
    kept_offsets: list[int] | None = None


class Rewind(BaseDetail):
    """The user took back this many turns."""

    turns: int


class Instruction(BaseDetail):
    """Text that the harness gave to the model. The item's name says which, and the text stays in the log."""

    size: int
    #: Which part of its record it is, if the record is a message of several parts.
    part: int | None = None
    warning: str | None = None


class SettingsChange(BaseDetail, tag="settings"):
    #: The new value of each setting, by its name.
    changed: dict[str, str]
    is_first: bool = False


class Commit(BaseDetail):
    """A commit that the session made. The item's name is as much of its hash as is known, and its text the subject."""


class PullRequest(BaseDetail, tag="pull_request"):
    """One that the session opened. The item's name is its number, and its text is its URL."""


class Title(BaseDetail):
    """A name that the harness or the user gave to the session."""


Detail = (
    Turn | Prompt | Reply | Reasoning | Message
    | Command | Script | Patch | Plan | Question | Subagent | Tool
    | Hook | Escalation | Verdict | SavedRule
    | Compaction | Rewind | Instruction | SettingsChange | Title | Commit | PullRequest
)  # fmt: skip
TOOL_CALLS = (Command, Script, Patch, Plan, Question, Subagent, Tool)

D = TypeVar("D", bound=Detail)
D_co = TypeVar("D_co", bound=Detail, covariant=True)


class Item(Struct, Generic[D_co], gc=False):
    """Times are seconds since the epoch, and offsets count the decompressed bytes of the log."""

    id: ItemId
    session_id: Name
    at: Time
    offset: int
    detail: D_co
    text: str = ""
    name: str = ""
    #: None while the log holds no ending.
    outcome: Outcome | None = None
    exit_code: int | None = None
    duration_ms: int | None = None
    #: The offset of the record that holds the output.
    result_offset: int | None = None
    #: The tokens in the context window when this happened.
    context: int | None = None
    #: Whether it was copied from a parent session. Such an item is shown, but never counted or searched.
    inherited: bool = False

    @property
    def kind(self) -> str:
        return kind_of(type(self.detail))

    @property
    def ended_at(self) -> float:
        return self.at + (self.duration_ms or 0) / 1000

    @property
    def source_offset(self) -> int:
        """The offset of the record that holds what was written or sent."""
        is_in_result = isinstance(self.detail, Patch) and self.detail.diff_in_result
        return (self.result_offset or self.offset) if is_in_result else self.offset

    @property
    def output_offsets(self) -> list[int]:
        earlier = self.detail.earlier_outputs if isinstance(self.detail, Script) else []
        return earlier if self.result_offset is None else [*earlier, self.result_offset]


AnyItem = Item[Detail]


class Body(Struct, frozen=True):
    """An item's long texts. The index leaves them in the log."""

    #: What was written or sent: a script, a diff, arguments or an instruction.
    source: str = ""
    output: str = ""
    #: The tool call or prompt that fired a hook.
    subject: str = ""


def kind_of(detail_type: type[BaseDetail]) -> str:
    return str(detail_type.__struct_config__.tag)


def is_a(item: AnyItem, detail_type: type[D]) -> TypeGuard[Item[D]]:
    return isinstance(item.detail, detail_type)
