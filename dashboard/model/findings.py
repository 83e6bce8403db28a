"""What `doctor` reports. A finding never holds the text of a prompt, so that it can go into a bug report."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dashboard.model.config import Trust

#: A note is about something that is optional and absent.
Level = Literal["ok", "note", "problem"]


class Finding(Struct):
    section: str
    subject: str
    level: Level
    found: str
    advice: str | None = None


class FolderFinding(Finding, kw_only=True):
    exists: bool
    files: int
    size: int


class VersionFinding(Finding, kw_only=True):
    sessions: int


class WatcherFinding(Finding, kw_only=True):
    mode: Literal["events", "polling"]


class EvidenceFinding(Finding, kw_only=True):
    """Whether one source of evidence about the state of agents is there."""

    available: bool

    @classmethod
    def present(cls, subject: str, found: str) -> EvidenceFinding:
        return cls("evidence", subject, "ok", found, available=True)

    @classmethod
    def missing(cls, subject: str, found: str, advice: str) -> EvidenceFinding:
        return cls("evidence", subject, "note", found, advice, available=False)


class HookFinding(Finding, kw_only=True):
    file: str
    trust: Trust | None
    wrapped: bool


class IndexFinding(Finding, kw_only=True):
    size: int
    sessions: int


class SkippedFinding(Finding, kw_only=True):
    """A file that could not be read whole."""

    lines_by_cause: dict[str, int]
    error: str | None


class DriftFinding(Finding, kw_only=True):
    """A type of record that no reader knows."""

    count: int
    version: str | None


def versions_section(harness: str) -> str:
    """The name of the section that lists the versions of a harness."""
    return f"{harness.replace('-', '_')}_versions"
