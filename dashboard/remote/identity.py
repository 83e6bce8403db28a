"""Tells whether a host is this machine, or another host under a second name."""

from __future__ import annotations

import hashlib
import os
import platform
from pathlib import Path

from dashboard.settings import Settings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def of_this_machine(settings: Settings) -> str:
    """Clones of a machine share a name, and containers share a boot, so the folders' own numbers count too."""
    homes = sorted({*settings.all_homes, *settings.claude_homes})
    numbers = [(found.st_dev, found.st_ino) for found in map(os.stat, filter(os.path.isdir, [Path.home(), *homes]))]
    boot = _BOOT_ID.read_text() if _BOOT_ID.exists() else ""
    return hashlib.sha256(ascii([boot, platform.node(), os.getuid(), numbers]).encode()).hexdigest()
