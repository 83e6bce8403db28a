"""What the board says when it has nothing to show."""

from __future__ import annotations

from dashboard import text
from dashboard.live.snapshot import Snapshot
from dashboard.settings import Settings


def message(snapshot: Snapshot, settings: Settings) -> str:
    if snapshot.problem:
        return f"{snapshot.problem}\n\nTrying again every few seconds."
    if not snapshot.complete or snapshot.progress:
        return "Reading the logs…"
    folders = [f"{home}/sessions" for home in settings.all_homes]
    folders += [f"{settings.han_home}/*/projects", f"{settings.claude_home}/projects", str(settings.capture_dir)]
    listed = "\n".join(f"  {text.from_home(folder)}" for folder in folders)
    return (
        f"No Codex or Han logs yet. Watching:\n\n{listed}\n\n"
        "Start Codex, and it appears here at its first prompt. If its home is elsewhere, pass --codex-home.\n\n"
        f"Press {settings.keys.get('demo', 'D')} for a demo, or run `codexdash demo`."
    )
