"""The hooks and rules that a user has configured in a harness."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

Trust = Literal["trusted", "changed", "untrusted", "disabled"]
Decision = Literal["allow", "prompt", "forbidden"]
#: The words that a command must start with. A nested list gives the alternatives for one word.
Pattern = list[str | list[str]]


class NeverRuns(Struct, frozen=True):
    """Why a harness leaves a hook out, whether or not the user trusts it."""

    reason: str
    #: Whether the user is unlikely to have meant it, and has no other warning of it.
    needs_warning: bool = False
    #: Whether it holds only for an agent that is started in some folders.
    is_local: bool = False


#: An error in `HookDefinitions` says which.
NOT_LOADED = NeverRuns("the file has a mistake")


class HookDefinition(Struct, kw_only=True):
    file: str
    event: str
    #: Empty for a hook that is not a shell command.
    command: str
    #: What a hook that is not a shell command is named after.
    description: str = "hook"
    #: As they are written. The condition is Claude Code's `if`.
    matcher: str | None = None
    condition: str = ""
    timeout_seconds: int
    is_async: bool = False
    #: Whether a failure or a timeout blocks what it guards.
    blocks_on_failure: bool = False
    #: Where the command stands in the text of the file, quotes included, if it can be replaced there.
    span: tuple[int, int] | None = None
    #: None if it cannot be told.
    trust: Trust | None = None
    cannot_wrap: str | None = None
    never_runs: NeverRuns | None = None
    origin: Literal["user", "project", "plugin"] = "user"
    #: A plugin's folders. The harness exports these, and also puts them in place of `${NAME}` in the command.
    plugin_variables: dict[str, str] = field(default_factory=dict)
    #: Since when the harness has run it through capture, with no wrapper in its command.
    prefixed_at: float | None = None


class HookDefinitions(Struct):
    hooks: list[HookDefinition] = field(default_factory=list)
    #: A message for each file that the harness cannot load.
    errors: list[str] = field(default_factory=list)
    #: Why capture would break something here.
    capture_problem: str | None = None


class HookCall(NamedTuple):
    """An event, as a harness puts it to its hooks."""

    event: str
    #: The tool, the source or the type of agent.
    name: str = ""
    #: The tool's input. None if it is not known.
    input: dict[str, Any] | None = None
    folder: str = ""


class Fit(NamedTuple):
    """Whether a hook's matcher and condition take a call. `fits` is None if that cannot be told."""

    fits: bool | None
    reason: str = ""


class SessionHooks(Struct, kw_only=True):
    """The hooks that a session would have today, and how its harness would run them."""

    definitions: HookDefinitions
    shell: str
    #: What the harness adds to every hook's environment.
    variables: dict[str, str]
    #: What the project's own files add, which may be anything, PATH included.
    project_variables: dict[str, str] = field(default_factory=dict)
    #: It is `unknown` where the harness keeps its list of trusted folders in a file that we must not open.
    folder_trust: Literal["trusted", "untrusted", "undecided", "unknown"]
    #: Whether a run lasts until its outputs close, and not only until its shell exits.
    waits_for_outputs: bool


class FileEdit(NamedTuple):
    """A change to one of the user's files. `before` is None if there is no such file yet."""

    path: Path
    before: str | None
    after: str


class CaptureEdit(NamedTuple):
    """The new text of a settings file, and the script that it names."""

    source: str
    script: Path | None = None
    script_source: str = ""


class Connection(NamedTuple):
    """What `codexdash connect` has put in one settings file."""

    harness: str
    file: str
    has_hook: bool
    has_status_line: bool
    #: Why they do not work.
    problem: str | None


class HookAnswer(NamedTuple):
    """What an answer that a harness accepts asks for, apart from a block."""

    #: The text that the model is given.
    context: str = ""
    #: Whether it ends the agent's turn.
    halts: bool = False
    tool_call: Literal["approved", "rewritten", "put to the user"] | None = None


class HookJudgement(NamedTuple):
    """What a harness makes of a hook's exit code and output."""

    outcome: Literal["passed", "failed", "blocked"]
    #: The reason that a block gave, or why an answer with exit code 0 was refused.
    reason: str = ""


#: Takes the event, the exit code, stdout and stderr.
HookJudge = Callable[[str, int, str, str], HookJudgement]


class Rule(NamedTuple):
    """A rule that decides about commands without asking the user."""

    file: str
    line: int
    pattern: Pattern
    decision: Decision
    justification: str | None
    #: The folder of the project that it belongs to. None for a rule of the user's own.
    project: str | None = None
