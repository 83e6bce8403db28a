"""The top line of the board, and the tab strips."""

from __future__ import annotations

from collections.abc import Sequence

from dashboard import units
from dashboard.live import agents
from dashboard.live.snapshot import Snapshot
from dashboard.ui.lines import Line, joined, length, spread
from dashboard.ui.views.charts import gauge

_ROLES = {"needs you": "warn bold", "failed": "bad", "working": "good", "idle": "muted", "unknown": "muted"}


def board(snapshot: Snapshot, flags: list[Line], width: int) -> Line:
    """As much as fits. The counts are the last to go."""
    tally = agents.tally(snapshot.agents)
    counts = [(agents.GLYPHS[group], tally[group], group, role) for group, role in _ROLES.items() if tally[group]]
    if failing := len(snapshot.failing):
        counts.append(("✗", failing, "hook failing" if failing == 1 else "hooks failing", "bad"))

    def left(*, named: bool, words: int) -> Line:
        parts: list[Line] = [[("codexdash", "accent bold")]] if named or not counts else []
        parts += [
            [(f"{glyph} {count}" + (f" {word}" if place < words else " hook" * word.startswith("hook")), role)]
            for place, (glyph, count, word, role) in enumerate(counts)
        ]
        return joined([*parts, [("none running", "muted")] if named and not counts and snapshot.complete else []], "  ")

    limits = _limits(snapshot)
    short = [[*line[:1], *line[-1:]] for line in limits]
    layouts = [(True, 9, limits), (True, 9, short), (False, 9, short), (False, 1, short), (False, 1, short[:1])]
    for named, words, shown in [*layouts, (False, 1, []), (False, 0, [])]:
        start, end = left(named=named, words=words), joined([*flags, *shown], "  ")
        if length(start) + length(end) + 2 <= width:
            break
    return spread(start, end if length(start) + length(end) < width else joined(flags[:1]), width)


def waiting(snapshot: Snapshot, *, brief_form: bool) -> Line:
    count = agents.tally(snapshot.agents)["needs you"]
    return [(f"◆ {count}" + " needs you" * (not brief_form), "warn bold")] if count else []


def _limits(snapshot: Snapshot) -> list[Line]:
    """A window that has reset since it was logged says nothing of now."""
    session, drawn = snapshot.limits, list[Line]()
    for minutes, used, resets_at in session.limits if session else ():
        if session and (resets_at or session.limits_at + minutes * 60) > snapshot.now:
            role = "bad" if used >= 90 else "warn" if used >= 75 else "muted"
            drawn.append(
                [(f"{units.window(minutes)} ", "muted"), *gauge(used, role), (" ", ""), (f"{used:.0f}%", role)]
            )
    return drawn


def tabs(names: Sequence[Sequence[str]], badges: Sequence[Line], current: int, width: int) -> Line:
    """Each tab has names from long to short. The current one is marked by more than its colour."""
    for choice, gap in ((0, " ─ "), (-1, " ─ "), (-1, " ")):
        parts = [
            [
                (
                    f"[{name[choice]}]" if place == current else name[choice],
                    f"{'accent bold' if place == current else 'muted'} @tab({place})",
                ),
                *([(" ", ""), *badge] if badge and gap != " " else badge),
            ]
            for place, (name, badge) in enumerate(zip(names, badges, strict=True))
        ]
        line: Line = [("─ ", "faint"), *joined(parts, gap), (" ", "")]
        if length(line) <= width:
            break
    return [*line, ("─" * (width - length(line)), "faint")]
