"""The id by which people name a hook's run."""

from __future__ import annotations

import hashlib

from dashboard.errors import UserError
from dashboard.index.schema import FILE_SHIFT
from dashboard.model.hosts import bare
from dashboard.reports.hooks.hook_runs import HookRun

_ID_BYTES = 5


def id_of(run: HookRun) -> str:
    """It is the same while the run goes on, after the index is rebuilt, and from any machine."""
    facts = f"{bare(run.session.id)} {run.source} {run.item.offset} {run.event} {_distinction(run)}"
    return hashlib.blake2s(facts.encode(errors="replace"), digest_size=_ID_BYTES).hexdigest()


def _distinction(run: HookRun) -> int:
    """What tells a run from any other at the same offset."""
    if run.source in ("transcript", "rollout"):
        # One record can hold several runs, and a later record can correct their times and names.
        return run.item.id % (1 << FILE_SHIFT)
    # A session may have several files. Only the milliseconds count, as a host's times are shifted by whole seconds.
    return round(run.item.at * 1000) % 1000


def find(runs: list[HookRun], typed: str) -> HookRun:
    """By its id, or by any unambiguous start of it."""
    start = typed.strip().lower()
    found = [run for run in runs if id_of(run).startswith(start)] if start else []
    if not found:
        raise UserError(f"No hook run has an id that starts with {typed!r}. `codexdash hooks` lists the ids.")
    if len(found) > 1:
        some = ", ".join(f"{id_of(run)} ({run.name})" for run in found[:5])
        raise UserError(f"{len(found):,} hook runs have an id that starts with {typed!r}, such as {some}.")
    return found[0]
