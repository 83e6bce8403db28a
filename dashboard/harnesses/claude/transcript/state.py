"""All that is remembered between one record of a transcript and the next."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct, field

from dashboard.harnesses.claude.transcript.calls import CallTracker
from dashboard.harnesses.claude.transcript.compaction import WindowTracker
from dashboard.harnesses.claude.transcript.forks import ForkTracker
from dashboard.harnesses.claude.transcript.hooks import HookTracker
from dashboard.harnesses.claude.transcript.replays import SeenRecords
from dashboard.harnesses.claude.transcript.turns import TurnTracker
from dashboard.harnesses.claude.transcript.usage import UsageTracker
from dashboard.model.items import Command, Item, SettingsChange
from dashboard.sources.git_work import GitWork
from dashboard.sources.reader import Log


class Cause(NamedTuple):
    """Words that start no turn by themselves, but are what the model answers if it goes on to do so."""

    at: float
    words: str
    is_typed: bool


class SessionState(Struct, gc=False):
    log: Log
    fork: ForkTracker
    #: What comes before this offset is read from another file of the same name.
    own_part_starts: int = 0
    seen: SeenRecords = field(default_factory=SeenRecords)
    turns: TurnTracker = field(default_factory=TurnTracker)
    usage: UsageTracker = field(default_factory=UsageTracker)
    calls: CallTracker = field(default_factory=CallTracker)
    hooks: HookTracker = field(default_factory=HookTracker)
    git: GitWork = field(default_factory=GitWork)
    window: WindowTracker = field(default_factory=WindowTracker)
    #: The model, the effort and the permission mode, as last shown.
    settings: dict[str, str] = field(default_factory=dict)
    #: The latest title and the latest that became an item. A title can come before any record has given a time.
    title: str = ""
    stored_title: str = ""
    #: Whether the user chose the title, so that one of Claude Code's own does not replace it.
    is_named: bool = False
    #: What was typed during a turn and still waits, and what the turn has taken in. See `conversation.queue`.
    queued: list[str] = field(default_factory=list)
    absorbed: list[str] = field(default_factory=list)
    marks_prompts: bool = False
    cause: Cause | None = None
    #: A command that the user ran with `!`, until its output comes.
    own_command: Item[Command] | None = None
    system_prompt_size: int = 0
    #: Old versions start sub-agents only to fill a cache. Those are no sessions.
    is_warmup: bool = False

    @property
    def is_subagent(self) -> bool:
        return self.log.session.lineage.role == "subagent"

    def note_settings(self, **settings: str) -> None:
        changed = {name: value for name, value in settings.items() if value and value != self.settings.get(name)}
        if changed:
            self.log.add(SettingsChange(changed, is_first=self.settings.keys().isdisjoint(changed)))
            self.settings |= changed
