"""Finds the diff of a patch that waits for approval, among the calls that are open in the rollout."""

from __future__ import annotations

import os
from collections.abc import Sequence

from dashboard.harnesses.codex.rollout import patches, script
from dashboard.model.actions import OpenCall
from dashboard.model.items import Patch, Script

#: A longer source may have had its middle left out when it was read.
_LONGEST_SOURCE = 100_000


def diff_for(shown_paths: Sequence[str], calls: Sequence[OpenCall]) -> str | None:
    """None unless exactly one patch can be meant, and all of it is known. Old versions show no absolute paths."""
    if any(len(call.source) > _LONGEST_SOURCE for call in calls):
        return None
    written = {call.source for call in calls if isinstance(call.item.detail, Patch) and not call.item.detail.in_script}
    for call in calls:
        if isinstance(call.item.detail, Script):
            inner = [patches.text_in(each.tool, each.argument) for each in script.tool_calls(call.source)]
            written |= {patch for patch in inner if patch is not None}
    if any(not patch or script.UNKNOWN in patch for patch in written):
        return None
    paths = [path for path in shown_paths if os.path.isabs(path)]
    fitting = [patch for patch in written if _fits(patch, paths)]
    if len(fitting) != 1:
        return None
    return fitting[0].strip("\n").removeprefix("*** Begin Patch\n").removesuffix("*** End Patch").rstrip("\n")


def _fits(patch: str, paths: list[str]) -> bool:
    """Whether a patch changes the files with these names, and no others."""
    changed = Patch(patches.written_changes(patch)).paths
    return bool(changed) and (not paths or set(map(os.path.basename, changed)) == set(map(os.path.basename, paths)))
