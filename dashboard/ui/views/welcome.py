"""What the board says when it has nothing to show."""

from __future__ import annotations

from dashboard import text
from dashboard.live.snapshot import Snapshot
from dashboard.settings import Settings


def message(snapshot: Snapshot, settings: Settings, harness_titles: list[str], folders: list[str]) -> str:
    if snapshot.problem:
        return f"{snapshot.problem}\n\nTrying again every few seconds."
    if not snapshot.complete or snapshot.progress:
        return "Reading the logs…"
    listed = "\n".join(f"  {text.from_home(folder)}" for folder in folders)
    return (
        f"No {', '.join(harness_titles)} or Han logs yet. Watching:\n\n{listed}\n\n"
        "Start an agent, and it appears here at its first prompt. Han, which runs hooks from plugins, is optional. "
        "`codexdash doctor` says how to look elsewhere.\n\n"
        f"Press {settings.keys.get('demo', 'D')} for a demo, or run `codexdash demo`."
    )
