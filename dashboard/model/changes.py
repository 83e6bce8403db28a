"""What sessions did to files: with their edit tools, and with shell commands where the log shows that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dashboard.model.hosts import Name, Time
from dashboard.model.items import FileChange, Item, Patch
from dashboard.model.session import Session

UNSEEN_CHANGES = "Changes made by shell commands are seen only where Claude Code logs them."
DURING_COMMAND = "during a command"


class Edit(Struct, frozen=True):
    """What one patch did to one file."""

    patch: Item[Patch]
    change: FileChange


class ChangedFile(Struct):
    session: Session
    #: Absolute. For a file that was moved, it is where the file ended up.
    path: str
    #: Oldest first.
    edits: Annotated[list[Edit], Meta(min_length=1)]
    moved_from: str | None = None

    @property
    def kind(self) -> Literal["add", "update", "delete", "move"]:
        if self.edits[-1].change.kind == "delete":
            return "delete"
        if self.edits[0].change.kind == "add":
            return "add"
        return "move" if self.moved_from else "update"

    @property
    def has_line_counts(self) -> bool:
        return any(edit.change.has_counts for edit in self.edits)

    @property
    def during_command(self) -> bool:
        """Whether some of it changed while a shell command ran, and so perhaps by another hand."""
        return any(edit.patch.detail.during_command for edit in self.edits)

    @property
    def added(self) -> int:
        return sum(edit.change.added for edit in self.edits)

    @property
    def removed(self) -> int:
        return sum(edit.change.removed for edit in self.edits)

    @property
    def first_at(self) -> float:
        return self.edits[0].patch.at

    @property
    def last_at(self) -> float:
        return self.edits[-1].patch.at

    @property
    def short_path(self) -> str:
        return self.path.removeprefix(f"{self.session.cwd}/")


class EditDetail(Struct, frozen=True):
    at: Time
    diff: str
    #: The start of the prompt that led to it, or of a sub-agent's task.
    prompt: str | None


class ChangeTotals(Struct, frozen=True):
    files: int
    added: int
    removed: int

    @classmethod
    def of(cls, files: Sequence[ChangedFile]) -> ChangeTotals:
        paths = {file.path for file in files}
        return cls(len(paths), sum(file.added for file in files), sum(file.removed for file in files))


class Collision(Struct, frozen=True):
    """Another live agent has edited the same file."""

    path: str
    other: Session
    #: When the second of them first edited it.
    at: Time


class BoardChanges(Struct, frozen=True):
    """Both are by the id of an agent on the board, and include the edits of its sub-agents."""

    totals: dict[Name, ChangeTotals]
    collisions: dict[Name, list[Collision]]
