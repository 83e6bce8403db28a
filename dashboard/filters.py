"""The one language of filters, which every screen and `search` share: words, and filters written as `name:value`."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple, get_args

from dashboard import repositories, search_terms, units
from dashboard.errors import UserError
from dashboard.model.hcom import Identity
from dashboard.model.hosts import THIS_MACHINE
from dashboard.model.items import Decider, EscalationOutcome, HookOutcome
from dashboard.model.scope import comparable_folder
from dashboard.model.session import Session

_SessionTest = Callable[[Session, Identity | None], object]

_TEXTS: dict[str, Callable[[Session, Identity | None], str | None]] = {
    "project": lambda session, _: session.folders,
    "host": lambda session, _: session.host or THIS_MACHINE,
    "harness": lambda session, _: session.harness,
    "branch": lambda session, _: session.branch,
    "model": lambda session, _: session.model,
    "tag": lambda _, identity: identity.tag if identity else None,
}
_HAS: dict[str, _SessionTest] = {
    "errors": lambda session, _: session.counts.errors,
    "hooks": lambda session, _: session.counts.failed_hooks,
    "escalations": lambda session, _: session.counts.escalations,
    "compactions": lambda session, _: session.counts.compactions,
    "commits": lambda session, _: session.counts.commits,
    "nosandbox": lambda session, _: session.unsandboxed,
}
NAMES = (*_TEXTS, "since", "until", "on", "has", "outcome", "by")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
#: A quoted phrase, which is always text, or something in the shape of a filter.
_TOKEN = re.compile(r'["“][^"”]*["”]?|(?<!\S)([A-Za-z]+):(?!:|//)(["“][^"”]*["”]?|\S*)')


class Choices(NamedTuple):
    """The values that `outcome:` and `by:` can take in one place. They are empty where the rows have no such thing."""

    outcomes: tuple[str, ...] = ()
    deciders: tuple[str, ...] = ()


FOR_SESSIONS = Choices()
FOR_HOOKS = Choices(get_args(HookOutcome))
FOR_ESCALATIONS = Choices(get_args(EscalationOutcome), (*get_args(Decider), "you", "review", "unknown"))
FOR_BOARD = Choices(FOR_HOOKS.outcomes + FOR_ESCALATIONS.outcomes, FOR_ESCALATIONS.deciders)
#: The screens write two deciders in other words.
_DECIDER_ALIASES = {"you": "user", "review": "auto_review"}


class Filter:
    """What the user typed. It raises UserError for a filter that cannot be used."""

    def __init__(self, typed: str, now: float, choices: Choices = FOR_SESSIONS) -> None:
        self.has_only_words = True
        self.since = 0.0
        self.until = math.inf
        self.outcomes: set[str] = set()
        self.deciders: set[str] = set()
        self._session_tests: list[_SessionTest] = []
        #: What looks like a filter and is not one. It stays among the words, because `localhost:80` is good text.
        self._unknown_names: list[str] = []
        self._now = now
        self._choices = choices
        self.words = _TOKEN.sub(self._take, typed).strip()
        self._folded_terms = [search_terms.fold(term) for term in search_terms.terms(self.words)]

    def _take(self, token: re.Match[str]) -> str:
        """Returns what is left of a token as words."""
        if token[1] is None:
            return token[0]
        name, value = token[1].lower(), token[2].strip('"“”')
        if name not in NAMES:
            if value:
                self._unknown_names.append(token[1])
            return token[0]
        if value:
            self.has_only_words = False
            self._add(name, value)
        return ""

    def _add(self, name: str, value: str) -> None:
        if name == "since":
            self.since = max(self.since, parse_time(value, self._now))
        elif name == "until":
            self.until = min(self.until, parse_end(value, self._now))
        elif name == "on":
            at = parse_time(value, self._now)
            self.since, self.until = max(self.since, units.midnight(at)), min(self.until, units.midnight(at, 1))
        elif name == "has":
            self._session_tests.append(_HAS[_completions(name, value, list(_HAS))[0]])
        elif name == "outcome":
            self.outcomes.update(_completions(name, value, self._choices.outcomes))
        elif name == "by":
            deciders = _completions(name, value, self._choices.deciders)
            self.deciders.update(_DECIDER_ALIASES.get(decider, decider) for decider in deciders)
        else:
            wanted = comparable_folder(part_of_folder(value) if name == "project" else value)
            field = _TEXTS[name]
            self._session_tests.append(lambda session, identity: wanted in comparable_folder(field(session, identity)))

    @property
    def note(self) -> str:
        """What to tell the user about a name that is not a filter's. It is empty if there was none."""
        if not self._unknown_names:
            return ""
        return (
            f"{self._unknown_names[0]}: is not a filter, so it was taken as text. The filters are {', '.join(NAMES)}."
        )

    @property
    def narrows_sessions(self) -> bool:
        return bool(self._session_tests)

    def keeps_session(self, session: Session, identity: Identity | None) -> bool:
        """The times and the words are not tested, because they are about a row and not about its session."""
        return all(test(session, identity) for test in self._session_tests)

    def keeps_time(self, at: float) -> bool:
        return self.since <= at < self.until

    def overlaps(self, session: Session) -> bool:
        return (session.last_activity_at or 0) >= self.since and (session.started_at or 0) < self.until

    def keeps_ending(self, outcome: str | None = None, decider: str | None = None) -> bool:
        """A row that has no outcome or no decider is not kept by a filter on it."""
        return (not self.outcomes or outcome in self.outcomes) and (not self.deciders or decider in self.deciders)

    def keeps_text(self, row_text: str) -> bool:
        folded = search_terms.fold(row_text)
        return all(term in folded for term in self._folded_terms)


def _completions(name: str, start: str, values: Sequence[str]) -> list[str]:
    if not values:
        rows = "escalations" if name == "by" else "hook runs and escalations"
        raise UserError(
            f"{name}: cannot be used here, because it is about {rows}. To find it as text, put it in quotes."
        )
    found = [value for value in values if value.startswith(start.lower())]
    if not found:
        raise UserError(f"{name}: takes {', '.join(values)}.")
    return found


def part_of_folder(typed: str) -> str:
    """A path that starts at the home or at the current folder is written out. Any other text stays as it is.

    The top folder of a worktree stands for its whole repository.
    """
    if f"{typed}/".startswith(("~", "./", "../")):
        expanded = os.path.expanduser(typed)
        if expanded.startswith("~"):
            raise UserError(f"{typed} is not the home of any user.")
        try:
            typed = os.path.realpath(expanded)
        except FileNotFoundError:
            raise UserError(f"The current folder has been deleted, so {typed} has no meaning.") from None
    if typed.startswith("/") and os.path.isfile(f"{typed}/.git") and (checkout := repositories.on_disk(typed)):
        typed = checkout.repository or typed
    return typed.rstrip("/") or "/"


def _days_ago(typed: str, now: float) -> int | None:
    """A weekday is the latest one, which may be today. Its first three letters are enough."""
    word = typed.strip().lower()
    for number, weekday in enumerate(_WEEKDAYS):
        if len(word) >= 3 and weekday.startswith(word):
            return (time.localtime(now).tm_wday - number) % 7
    return {"today": 0, "yesterday": 1}.get(word)


def parse_time(typed: str, now: float) -> float:
    """An age such as 90m or 7d, `today`, `yesterday`, a weekday, or an ISO date. A date without a zone is local."""
    typed = typed.strip()
    if age := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", typed):
        return max(0, now - float(age[1]) * _SECONDS[age[2]])
    if (days := _days_ago(typed, now)) is not None:
        return units.midnight(now, -days)
    try:
        return datetime.fromisoformat(typed).timestamp()
    except (ValueError, OverflowError):
        advice = "Use an age (30m, 12h, 7d, 2w), today, a weekday, or a date as 2026-12-31."
        raise UserError(f"{typed!r} is not a time. {advice}") from None


def parse_end(typed: str, now: float) -> float:
    """The end of a period, which takes in all of a day that is named."""
    at = parse_time(typed, now)
    is_whole_day = re.fullmatch(r"[\d-]+", typed.strip()) or _days_ago(typed, now) is not None
    return units.midnight(at, 1) if is_whole_day else at
