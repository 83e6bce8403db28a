"""Which sessions a list is about."""

from __future__ import annotations

import math
import unicodedata

from msgspec import Struct

from dashboard.model.hosts import Name, Time
from dashboard.model.session import Session


def comparable_folder(folder: str | None) -> str:
    """A folder's name without its case. macOS may store an accented letter as two characters, so those are joined."""
    return unicodedata.normalize("NFC", (folder or "").casefold())


# An older host must refuse a filter that it does not know, and not answer as if there were none.
class Scope(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    session_id: Name | None = None
    #: Part of the path of the session's folder or of its repository.
    project: str | None = None
    harness: str | None = None
    since: Time = 0
    until: Time = math.inf
    #: Whether to leave out sub-agents and reviewers. It does not apply to a session that is asked for by id.
    only_main: bool = False
    #: If this is set, only sessions with these ids count.
    among: frozenset[Name] | None = None
    limit: int | None = None

    def holds(self, session: Session) -> bool:
        """Whether a session is in the scope. The times are about rows, so they are not tested."""
        if self.session_id:
            if session.id != self.session_id:
                return False
        elif self.only_main and session.lineage.role != "main":
            return False
        if self.among is not None and session.id not in self.among:
            return False
        if self.harness and session.harness != self.harness:
            return False
        return not self.project or comparable_folder(self.project) in comparable_folder(session.folders)
