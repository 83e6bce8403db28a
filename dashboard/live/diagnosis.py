"""What `doctor` says about the present: how changes are noticed, and which evidence about agents there is."""

from __future__ import annotations

import asyncio
import os
import shutil
from contextlib import closing

from dashboard import units
from dashboard.harnesses import registry
from dashboard.index.file_events import FileEvents
from dashboard.live.observer import Observer
from dashboard.model.findings import EvidenceFinding, Finding, WatcherFinding
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.system import terminals


def _try_events(settings: Settings) -> tuple[FileEvents, bool]:
    walked: discovery.Folders = set()
    discovery.scan(registry.roots(settings), walked)
    with closing(FileEvents()) as events:
        events.watch(walked)
        return events, events.is_watching


async def watcher(settings: Settings) -> Finding:
    events, is_watching = await asyncio.to_thread(_try_events, settings)
    if events.failure:
        advice = "The board stays right. On Linux, raise fs.inotify.max_user_watches to make it quicker."
        return WatcherFinding("watcher", "mode", "note", f"polling only ({events.failure})", advice, mode="polling")
    if not is_watching:
        return WatcherFinding("watcher", "mode", "note", "polling until a log folder appears", mode="polling")
    return WatcherFinding("watcher", "mode", "ok", "file events, with polling behind them", mode="events")


async def evidence(observer: Observer, settings: Settings) -> list[Finding]:
    return [*observer.findings(), await _tmux(observer), _hcom(observer, settings)]


async def _tmux(observer: Observer) -> Finding:
    if panes := await terminals.panes_near(observer.owners()):
        return EvidenceFinding.present("tmux", units.plural(len(panes), "pane"))
    found = "no server is running" if shutil.which("tmux") else "not installed"
    return EvidenceFinding.missing("tmux", found, "Optional: pane titles confirm prompts, and `o` goes to an agent.")


def _hcom(observer: Observer, settings: Settings) -> Finding:
    hcom = observer.hcom
    if not hcom.error and os.path.exists(settings.hcom_home / "hcom.db"):
        return EvidenceFinding.present("hcom", units.plural(len(hcom.statuses), "agent"))
    return EvidenceFinding.missing("hcom", hcom.error or "no database", "Optional: it gives names, tags and messages.")
