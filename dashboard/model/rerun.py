"""What a hook's run was given and did, and the steps of running it again."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct, field

from dashboard.model.hosts import Name, host_of
from dashboard.model.items import HookOutcome

#: The exit code of a rerun that reached its timeout. `timeout` uses the same.
TIMED_OUT = 124
#: The exit code of a rerun that exited with 0 although it lacked its input, which is no pass.
NO_VERDICT = 125


class HookInput(Struct, frozen=True):
    """What a hook got on stdin."""

    text: str
    #: The number of bytes that the hook got.
    size: int
    #: Whether the text is not all of them, because they were too many or were not UTF-8.
    is_cut: bool

    @property
    def marked_text(self) -> str:
        """The text, which ends with a note if it is cut, so that nobody takes it for the whole."""
        return f"{self.text}\n... [cut: the hook got {self.size} bytes] ...\n" if self.is_cut else self.text


class HookRecord(NamedTuple):
    """The facts about a run that stay in its log. A field is empty where the log does not say."""

    folder: str = ""
    command: str = ""
    input: HookInput | None = None
    stdout: str = ""


class HookTexts(Struct, frozen=True):
    """What a run was given and what it printed."""

    output: str
    subject: str | None
    input: HookInput | None


class Effect(Struct, frozen=True):
    """What a hook's answer did to the agent, or would do."""

    sentence: str
    #: The text that the agent was told. The sentence leads up to it.
    told: str = ""


class RerunPlan(Struct, kw_only=True):
    """What running a hook again would do, or why it cannot be done."""

    session_id: Name
    run_id: str
    name: str
    event: str
    #: It changes whenever anything about the rerun would. It is empty if there is a refusal.
    id: str = ""
    refusal: str | None = None
    #: With a refusal, a command that the user can run for themselves. It comes from a log.
    to_copy: str | None = None
    command: str = ""
    #: The file that defines the hook, and the scripts that its command names.
    file: str = ""
    scripts: list[str] = field(default_factory=list)
    folder: str = ""
    shell: str = ""
    timeout_seconds: int = 0
    #: Only the names, because the values may be secrets.
    variables: list[str] = field(default_factory=list)
    #: None if the hook gets an empty stdin in place of its input.
    input_size: int | None = None
    #: How the rerun would differ from the run, and whatever else the user must know first.
    cautions: list[str] = field(default_factory=list)
    #: Whether a person has to see the plan, so that `--yes` is not enough.
    needs_person: bool = False

    def facts(self) -> list[tuple[str, str]]:
        """The labels and values that go below the command."""
        given = "none" if self.input_size is None else f"the {self.input_size:,} bytes that it got"
        host = host_of(self.session_id)
        return [
            ("in", f"{host}:{self.folder}" if host else self.folder),
            *(("script", script) for script in self.scripts),
            ("from", self.file),
            ("shell", f"{self.shell}, for at most {self.timeout_seconds} s"),
            ("input", given),
            *([("env", " ".join(self.variables))] if self.variables else []),
        ]


class Chunk(Struct, frozen=True):
    stream: Literal["stdout", "stderr"]
    data: bytes


class RerunResult(Struct, kw_only=True):
    #: There is no outcome and no effect if it ran without its input.
    outcome: HookOutcome | None = None
    #: As a shell gives it, so that death by a signal is 128 plus its number.
    exit_code: int
    duration_ms: int
    #: A sentence on how it ended, and on how the harness would judge that.
    verdict: str
    effect: Effect | None = None


class RerunProgress(Struct, frozen=True):
    """The output since the last call. The result comes with the last of it."""

    chunks: list[Chunk]
    result: RerunResult | None = None


class Place(Struct, frozen=True):
    """Somewhere to open in an editor."""

    kind: Literal["script", "definition", "output"]
    #: Absolute.
    path: str
    line: int | None = None
