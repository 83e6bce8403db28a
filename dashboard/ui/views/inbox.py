"""What is unseen in one session, as a row and in full."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from dashboard import units
from dashboard.model.news import News, NewsKind
from dashboard.model.session import Session
from dashboard.ui.lines import Line, brief, cell, heading, joined, paragraph, spread
from dashboard.ui.views import output
from dashboard.ui.views.context import Context, name_cell

EMPTY_MESSAGE = (
    "Nothing new. Finished turns, errors, failed hooks, escalations and compactions wait here until you see them."
)


class _Look(NamedTuple):
    glyph: str
    noun: str
    role: str


#: The worst comes first.
_LOOKS: dict[NewsKind, _Look] = {
    "error": _Look("✗", "error", "bad"),
    "hook_failed": _Look("✗", "failed hook", "bad"),
    "escalation": _Look("↑", "escalation", "warn"),
    "compaction": _Look("↯", "compaction", "info"),
    "finished": _Look("✓", "finished turn", "good"),
}


class SessionNews(NamedTuple):
    session: Session
    #: Newest first, with that of its sub-agents.
    news: list[News]


def row(entry: SessionNews, width: int, context: Context) -> list[Line]:
    counts = Counter(_LOOKS[each.kind].glyph for each in entry.news)
    roles = {look.glyph: look.role for look in _LOOKS.values()}
    age = cell(units.age(context.now - entry.news[0].at), 4, "muted", right=True)
    name = [
        age,
        (" ", ""),
        name_cell(context.snapshot.label(entry.session), context.name_width(width) + 2, "bold"),
        (" ", ""),
        brief(entry.session.title),
    ]
    tally: list[Line] = [[(f"{glyph}{counts[glyph]}", role)] for glyph, role in roles.items() if counts[glyph]]
    return [spread(name, joined(tally), width)]


def detail(entry: SessionNews, last_message: str | None, width: int, context: Context) -> list[Line]:
    drawn: list[Line] = []
    counts = Counter(each.kind for each in entry.news)
    summary = ", ".join(units.plural(counts[kind], look.noun) for kind, look in _LOOKS.items() if counts[kind])
    drawn += paragraph(summary, width, "bold")
    if last_message:
        drawn += [*heading("Its last message"), *output.markdown(last_message, width)]
    if events := [each for each in entry.news if each.kind != "finished"]:
        drawn += heading("What happened")
    for each in events:
        look = _LOOKS[each.kind]
        drawn.append([*context.time_column(each.at, width), (f"{look.glyph} ", look.role), brief(each.text)])
    return drawn
