"""What the rest of the program needs from a harness, which is a coding agent's program, such as Codex."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import structs

from dashboard.harnesses.channel import Channel
from dashboard.harnesses.target import Target
from dashboard.model.actions import OpenCall, RequestDetail
from dashboard.model.config import (
    CaptureEdit,
    Connection,
    FileEdit,
    HookAnswer,
    HookDefinition,
    HookDefinitions,
    HookJudgement,
    Rule,
    SessionHooks,
)
from dashboard.model.findings import Finding
from dashboard.model.indexing import Progress
from dashboard.model.items import Patch
from dashboard.model.session import Session
from dashboard.model.status import Evidence, Owner
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.settings import Settings
from dashboard.sources.formats import LogFormat

if TYPE_CHECKING:
    from dashboard.harnesses.matchers import Dialect
    from dashboard.model.keeping import ArchiveStatus


class IndexedLog(NamedTuple):
    session_id: str
    inode: int


#: Looks logs up in the index by their keys. It leaves out those that the index does not have.
FindLogs = Callable[[Iterable[str]], Awaitable[dict[str, IndexedLog]]]


class Liveness(Protocol):
    """Observes which of a harness's sessions are running, and what they wait for. It changes nothing that it sees."""

    def follow(self) -> None:
        """From now on, keep the events that only a listener can see. A command that looks once never calls this."""

    async def probe(self, sessions: Sequence[Session], find_logs: FindLogs, *, thorough: bool) -> None:
        """Find the processes that run sessions. Unless it is `thorough`, it may skip the unlikely ones."""

    async def examine(self, sessions: Sequence[Session]) -> None:
        """Ask the slower sources about the sessions that the last probe found running."""

    async def settled(self) -> None:
        """Wait until the sources that push their answers have given their first."""

    async def close(self) -> None: ...

    def owners(self) -> Mapping[str, Owner]:
        """The process of each running session, by the session's id."""

    def viewer(self, session_id: str) -> Owner | None:
        """The process that shows a session in a terminal, if that is not its owner."""

    def unlogged(self, logged: Sequence[Session]) -> list[Session]:
        """A stand-in for each running agent that is not among these."""

    def alive(self) -> set[str]:
        """The ids of the sessions that are running, whether or not their process is known."""

    def visible_homes(self) -> frozenset[str]:
        """The homes whose processes can all be seen now."""

    def evidence(self, session: Session, others: Mapping[str, Session]) -> Evidence:
        """What was observed about a session. `others` are the sessions that may share its process."""

    def findings(self) -> list[Finding]:
        """Which of its sources of evidence are available, for `doctor`."""


class Control(Protocol):
    """Knows how a session is started and reached."""

    def launch(self, session: Session, verb: LaunchVerb) -> Launch: ...

    def likely_panes(self, session: Session, panes: list[Pane]) -> list[Pane]:
        """The panes that look like a session's, for when no process ties it to one."""

    def completed(self, detail: RequestDetail, calls: Sequence[OpenCall]) -> RequestDetail:
        """A request with whatever only its session's open calls can tell, such as its diff."""
        for item, diff in calls:
            if not detail.body and isinstance(item.detail, Patch) and item.detail.call_id == detail.request.logged_id:
                return structs.replace(detail, body=diff)
        return detail

    async def channels(self, target: Target) -> list[Channel]:
        """The ways to reach a running session now. The safest is first."""

    def why_unreachable(self, target: Target) -> str:
        """Why no channel can do what was asked."""


class CaptureSetting(Protocol):
    """One setting of the user's that has a harness run every hook through capture."""

    files: list[Path]

    def edit(
        self, path: Path, source: str, project: Path | None, wrapper: Path, records: Path, *, is_on: bool
    ) -> CaptureEdit:
        """With no project, it is for all of them. Raises UserError if turning it on would break something."""


class HookConfig(Protocol):
    """The files in which the user defines a harness's hooks. `folders` are working folders inside projects."""

    #: What the user must do for a hook that is not trusted, and what they must know before hooks are changed.
    trust_advice: str
    change_warning: str

    def is_installed(self) -> bool: ...

    def load(self, folder: Path | None) -> HookDefinitions:
        """The hooks of a session that starts in a folder. With none, those that are no project's."""

    def variables(self, folder: Path | None) -> dict[str, str]:
        """What the harness adds to the environment of such a session's hooks."""

    def capture_setting(self, folders: Sequence[Path]) -> CaptureSetting | None:
        """None if its commands have to be wrapped one by one."""

    def of_session(self, session: Session, folder: Path, event: str) -> SessionHooks:
        """`session` is a main one, and `folder` is where it started. Raises UserError if it ran on another machine."""

    def files(self, folders: Sequence[Path]) -> list[Path]:
        """The files whose change calls for another `load`. They need not exist."""

    def editable_files(self, folder: Path | None) -> list[Path]:
        """The files that capture may edit: those of a project, or with no folder the user's own."""

    def parse(self, path: Path, source: str) -> list[HookDefinition]:
        """The hooks in the text of an editable file, each with its span."""


class Connector(Protocol):
    """Installs what lets codexdash reach a harness in any terminal."""

    #: What the user must know before they agree, and the files of the code that the harness will run.
    explanation: str
    modules: tuple[str, ...]

    def connections(self) -> list[Connection]: ...

    def edits(self, *, is_on: bool) -> list[FileEdit]: ...


class RuleBook(Protocol):
    """The rules that hold for the sessions of one home."""

    home: str
    rules: list[Rule]
    #: A message for each file that the harness refuses. While there is one, no rule of this book is in force.
    errors: list[str]
    #: A message for each file whose rules are not all listed, though it does the others no harm.
    notes: list[str]

    def in_folder(self, folder: Path) -> RuleBook:
        """The book for the sessions that work in a folder, which adds their project's rules. Books share `Rule`s."""

    def matching(self, command: str, shell_path: str | None = None) -> list[Rule]: ...

    def allow_line(self, prefix: Sequence[str]) -> str:
        """The text of a rule that would allow the commands that start with these words."""


class MirrorRun(NamedTuple):
    #: Whether the user had a file of this path and size forgotten.
    is_forgotten: Callable[[str, int], bool]
    is_stopped: Callable[[], bool]
    on_progress: Callable[[Progress], None]
    #: Called with each file of codexdash's own that has something new to read, or has gone.
    on_change: Callable[[str], None]
    #: If this is set, these files are all that need a look.
    only: Collection[str] | None = None
    #: Asks for the next look as soon as a file in these folders changes. Returns whether that can be promised.
    wake_on: Callable[[Collection[str]], bool] = lambda _folders: False


class Mirror(Protocol):
    """Copies some of a harness's data into files of codexdash's own, before the logs are read."""

    def update(self, run: MirrorRun) -> float:
        """Returns the seconds until the next look. It blocks, and raises UserError if something cannot be copied."""


class Archive(Mirror, Protocol):
    """Lasting copies of the logs that a harness deletes. `logs` are those of one session and its sub-agents."""

    explanation: str

    def is_on(self) -> bool: ...

    def switch(self, *, is_on: bool) -> None: ...

    def status(self) -> ArchiveStatus:
        """It reads every copy, and makes a damaged one again if it can."""

    def files_of(self, logs: Collection[str]) -> tuple[list[str], list[str]]:
        """The harness's files, and the archive's."""

    def missing(self, logs: Collection[str]) -> list[str]:
        """The files that `restore` would put back."""

    def restore(self, logs: Collection[str]) -> list[str]:
        """Returns a warning for each that is not whole."""

    def erase(self, logs: Collection[str]) -> None: ...


class Harness(Protocol):
    """Its methods import what they need when they are called, so that a start pays only for what it uses."""

    #: As in `Session.harness` and in public JSON.
    name: str
    #: As people write it.
    title: str
    formats: tuple[LogFormat, ...]
    #: Whether it deletes old logs by itself.
    deletes_logs: bool = False

    def days_kept(self, settings: Settings) -> dict[str, float]:
        """For each home whose logs it deletes, how long after their last change."""
        return {}

    def archive(self, settings: Settings) -> Archive | None:
        return None

    def mirrors(self, settings: Settings) -> Sequence[Mirror]:
        """Those that have work to do under the present settings."""
        return []

    def liveness(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> Liveness:
        """`on_change` is for news that arrives between probes."""

    def control(self) -> Control: ...

    def connector(self, settings: Settings) -> Connector | None:
        """None if it needs nothing installed."""
        return None

    def rule_books(self, settings: Settings) -> Sequence[RuleBook]:
        return []


class HarnessWithHooks(Harness, Protocol):
    """One whose own settings can define hooks."""

    def hook_config(self, settings: Settings) -> HookConfig: ...

    def dialect(self) -> Dialect:
        """How it matches hooks with calls."""

    def judge_hook(self, event: str, exit_code: int, stdout: str, stderr: str) -> HookJudgement:
        """What the harness makes of a hook that it waited for. This runs in worker processes too."""

    def read_hook_answer(self, event: str, stdout: str) -> HookAnswer:
        """It is called only for a hook that did not fail."""
