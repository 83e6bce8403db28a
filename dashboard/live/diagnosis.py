"""The part of `doctor` that is about the present: the watcher's mode, and which evidence of status there is."""

from __future__ import annotations

import asyncio
import shutil

from dashboard import units
from dashboard.live.observer import Observer
from dashboard.live.watcher import FileEvents, watched_folders
from dashboard.reports.doctor import Finding
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.system import tmux


async def watcher(settings: Settings) -> Finding:
    events = FileEvents(watched_folders(discovery.roots(settings)), lambda _: None)
    await asyncio.to_thread(events.close)
    if events.failure:
        advice = "The board stays right. On Linux, raise fs.inotify.max_user_watches to have it quicker."
        return Finding("watcher", "mode", "note", f"polling only ({events.failure})", advice, {"mode": "polling"})
    if not events.folders:
        return Finding("watcher", "mode", "note", "polling until a log folder appears", None, {"mode": "polling"})
    return Finding("watcher", "mode", "ok", "file events, with polling behind them", None, {"mode": "events"})


async def evidence(observer: Observer, settings: Settings) -> list[Finding]:
    def finding(subject: str, available: bool, found: str, missing: str, advice: str) -> Finding:
        if available:
            return Finding("evidence", subject, "ok", found, None, {"available": True})
        return Finding("evidence", subject, "note", missing, advice, {"available": False})

    owned, hcom = units.plural(len(observer.owners), "thread"), observer.hcom
    panes = await tmux.panes(tmux.own_socket())
    no_panes = "no server is running" if shutil.which("tmux") else "not installed"
    has_hcom = (settings.hcom_home / "hcom.db").exists() and not hcom.error
    connected = any(client.answered for client in observer.daemons.values())
    return [
        finding("processes", bool(observer.visible_homes()), f"{owned} with an owner", "cannot be inspected",
                "States show as unknown. Run codexdash as the user who runs Codex."),
        finding("daemon", connected, "connected", "none holds a thread now",
                "Optional: without it, a wait for approval may be shown as a guess."),
        finding("tmux", bool(panes), units.plural(len(panes), "pane"), no_panes,
                "Optional: pane titles confirm prompts, and `o` goes to an agent."),
        finding("hcom", has_hcom, units.plural(len(hcom.instances), "agent"), hcom.error or "no database",
                "Optional: it gives names, tags and messages."),
    ]  # fmt: skip
