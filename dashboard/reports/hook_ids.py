"""The id by which people name a hook's run."""

from __future__ import annotations

import hashlib

from dashboard.errors import UserError
from dashboard.index.schema import FILE_SHIFT
from dashboard.reports.hooks import HookRun

_ID_BYTES = 5


def id_of(run: HookRun) -> str:
    """It rests only on the log, so it is the same while the run goes on, and after the index is rebuilt."""
    item = run.item
    # One record of a transcript can hold several runs, and a later record can correct their times and names.
    own = item.id % (1 << FILE_SHIFT) if run.source in ("transcript", "rollout") else f"{item.at:.3f} {item.name}"
    facts = f"{item.session_id} {run.source} {item.offset} {run.event} {own}"
    return hashlib.blake2s(facts.encode(errors="replace"), digest_size=_ID_BYTES).hexdigest()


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
