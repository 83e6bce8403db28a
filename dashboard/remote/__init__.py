"""Agents on other machines: codexdash runs there too, and is reached through the user's own ssh."""

from __future__ import annotations

from dashboard.backend import Backend, NewBackend
from dashboard.settings import Settings


def backend_for(settings: Settings) -> NewBackend:
    """The rest of this package is imported only if there are hosts."""
    if not settings.hosts:
        return Backend
    from dashboard.remote.fleet import Fleet

    return Fleet
