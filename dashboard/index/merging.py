"""Makes one session from the summaries of its files. A rewind can leave several transcripts, and hooks add files."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import structs

from dashboard import text
from dashboard.model.session import Counts, Session
from dashboard.model.tokens import latest_of_each_quota


def transcript_order(part: Session) -> tuple[float, int]:
    """The key that sorts a session's transcripts from the oldest to the newest."""
    return part.started_at or 0, part.transcript.base_offset if part.transcript else 0


def merge(parts: list[Session], given_title: str | None, gauges: Sequence[Session] = ()) -> Session:
    """The newest transcript describes the session. Hook records do so only if there is none."""
    transcripts = sorted((part for part in parts if part.transcript), key=transcript_order)
    ordered = transcripts or parts
    first, last = ordered[0], ordered[-1]
    whole = structs.replace(
        last,
        started_at=first.started_at,
        last_activity_at=max(part.last_activity_at or 0 for part in parts) or None,
        first_spent_at=min(filter(None, (part.first_spent_at for part in transcripts)), default=None),
        unsandboxed=any(part.unsandboxed for part in parts),
        lineage=structs.replace(last.lineage, forked_from=first.lineage.forked_from),
        counts=_counts(parts),
        tokens=None,
        context=structs.replace(last.context),
        limits=latest_of_each_quota(limit for part in (*parts, *gauges) for limit in part.limits),
    )
    for earlier in reversed(ordered[:-1]):
        _fill_gaps(whole, earlier)
        if whole.turn.outcome is None and earlier.turn.outcome:
            # The user rewound, and has not typed a new prompt yet.
            whole.turn = structs.replace(whole.turn, outcome="interrupted", ended_at=last.started_at, marked=True)
    sizes = (part.context.size for part in (whole, *gauges, *parts))
    whole.context.size = next(filter(None, sizes), None)
    for part in ordered:
        if part.tokens:
            whole.add_tokens(part.tokens)
    own_title = next((part.title for part in ordered if part.title), None)
    whole.title = text.clip(given_title, 200) if given_title else own_title or whole.lineage.nickname
    return whole


def _fill_gaps(whole: Session, earlier: Session) -> None:
    whole.cwd = whole.cwd or earlier.cwd
    whole.branch = whole.branch or earlier.branch
    whole.model = whole.model or earlier.model
    whole.hcom_name = whole.hcom_name or earlier.hcom_name
    whole.lineage.parent_id = whole.lineage.parent_id or earlier.lineage.parent_id
    whole.context.used = whole.context.used or earlier.context.used
    whole.context.size = whole.context.size or earlier.context.size


def _counts(parts: list[Session]) -> Counts:
    # A block that a transcript shows is usually a run that the hook records hold too, so the two are not added.
    in_transcripts = sum(part.counts.failed_hooks for part in parts if part.transcript)
    in_hook_records = sum(part.counts.failed_hooks for part in parts if not part.transcript)
    return Counts(
        prompts=sum(part.counts.prompts for part in parts),
        turns=sum(part.counts.turns for part in parts),
        errors=sum(part.counts.errors for part in parts),
        failed_hooks=max(in_transcripts, in_hook_records),
        escalations=sum(part.counts.escalations for part in parts),
        compactions=sum(part.counts.compactions for part in parts),
        commits=sum(part.counts.commits for part in parts),
    )
