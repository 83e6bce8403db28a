"""How long sessions last, what the archive holds, and what forgetting one erases."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard import units
from dashboard.model.hosts import Time
from dashboard.model.items import Commit, Item, PullRequest
from dashboard.model.session import Session


class Results(Struct):
    """What a session made, oldest first, and when its harness will delete its log."""

    commits: list[Item[Commit]] = field(default_factory=list)
    pull_requests: list[Item[PullRequest]] = field(default_factory=list)
    expires_at: Time | None = None


class Expiring(Struct, frozen=True):
    """The sessions that a harness will delete within a week."""

    harness_title: str
    sessions: int
    is_archived: bool

    @property
    def in_words(self) -> str:
        return f"{self.harness_title} will delete {units.plural(self.sessions, 'session')} this week"


class ArchiveStatus(Struct):
    harness: str
    is_on: bool
    folder: str
    #: Main sessions, and those of them that only the archive has.
    sessions: int = 0
    kept: int = 0
    files: int = 0
    size: int = 0
    original_size: int = 0
    #: Each names a file and what is wrong with it.
    problems: list[str] = field(default_factory=list)
    #: The damaged copies that were made again from their logs.
    set_aside: list[str] = field(default_factory=list)


class Forgetting(Struct):
    session: Session
    #: With its sub-agents'.
    session_ids: list[str]
    #: The index's keys for its files, and the paths of its transcripts.
    keys: list[str]
    logs: list[str]
    #: codexdash's own files about it, outside the archive and in it.
    own_files: list[str]
    copies: list[str]
    #: What other programs wrote, which is left alone, and the forks that began with a copy of it.
    remaining: list[str]
    forks: list[Session]
    #: The mark of each of its mirrors, by which it is kept from being made again.
    mirrors: dict[str, int]
