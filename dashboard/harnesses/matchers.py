"""Which calls a hook's matcher takes, and whether it can take any. Each harness has a dialect of its own."""

from __future__ import annotations

import difflib
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import ClassVar

from dashboard.model.config import Fit, HookCall, HookDefinition, NeverRuns
from dashboard.model.items import Outcome

#: A repeated group, or many repetitions in a row, can take Python for ever on a long name.
_SLOW = re.compile(r"\)[*+{]|(?:[*+}][^|*+}]*+){7}|(?:\?[^|?]*+){12}")
_LONGEST_MATCHER, _LONGEST_NAME = 2000, 128
_WORD = re.compile(r"[A-Za-z_]\w*")
#: What people write for a tool whose name is another, in lower case, with the names to try in its place.
_OTHER_NAMES = {
    **dict.fromkeys(("shell", "sh", "exec", "exec_command", "shell_command", "local_shell", "command"), ("Bash",)),
    **dict.fromkeys(("multiedit", "apply_patch", "patch", "update", "notebookedit"), ("Edit",)),
}


class UntranslatableError(Exception):
    """The harness may take this regular expression, and Python cannot say what it would match."""


def spelt_like(word: str, names: Iterable[str]) -> str | None:
    """The name that a word is most likely a slip for."""
    by_lower = {name.lower(): name for name in names}
    typed = word.lower()
    swapped = (typed[:at] + typed[at + 1] + typed[at] + typed[at + 2 :] for at in range(len(typed) - 1))
    close = [each for each in (typed, *swapped) if each in by_lower]
    close += difflib.get_close_matches(typed, by_lower, n=1, cutoff=0.85 if len(typed) < 8 else 0.9)
    return by_lower[close[0]] if close else None


@lru_cache(maxsize=512)
def compiled(pattern: str, flags: int = 0) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore"):
        return re.compile(pattern, flags)


class Dialect(ABC):
    events: ClassVar[tuple[str, ...]]
    #: The events that are matched against a tool's name, and those that ignore a matcher.
    tool_events: ClassVar[tuple[str, ...]]
    unmatched_events: ClassVar[tuple[str, ...]]
    #: The usual values of the other events, where those are few.
    sources: ClassVar[Mapping[str, tuple[str, ...]]]
    #: The tools that it is known to have, and the other names that each answers to.
    tools: ClassVar[tuple[str, ...]]
    aliases: ClassVar[Mapping[str, tuple[str, ...]]]
    #: Whether a command that several of a user's files name runs only once.
    runs_repeats_once: ClassVar[bool]
    #: Whether the user has to trust each hook by itself.
    reviews_hooks: ClassVar[bool]

    @abstractmethod
    def listed_names(self, matcher: str) -> list[str] | None:
        """None if it is a regular expression."""

    @abstractmethod
    def in_python(self, matcher: str) -> str | None:
        """None if the harness does not take it as a regular expression. Raises UntranslatableError."""

    @abstractmethod
    def could_be_new_tool(self, name: str) -> bool: ...

    @abstractmethod
    def why_not_fired(self, event: str, outcome: Outcome | None) -> str | None:
        """Why a call that ended in this way gave no such event."""

    def tool_name(self, logged: str) -> str | None:
        """A tool's name as hooks get it. None if its calls fire no hook."""
        return logged

    def condition_fit(self, hook: HookDefinition, call: HookCall) -> Fit:
        return Fit(True)

    def condition_mistake(self, hook: HookDefinition) -> str | None:
        return None

    def unknown_event(self, event: str) -> NeverRuns | None:
        """A file may be shared with another harness or a later version, so only a near miss is taken for a mistake."""
        if event in self.events or not (meant := spelt_like(event, self.events)):
            return None
        return NeverRuns(f"the event {event} should be spelt {meant}", needs_warning=True)

    def takes(self, matcher: str | None, name: str, flags: int = 0) -> bool | None:
        if matcher is None or matcher in ("", "*"):
            return True
        names = (name, *self.aliases.get(name, ()))
        if (listed := self.listed_names(matcher)) is not None:
            return any(each in listed for each in names)
        try:
            if (pattern := self.in_python(matcher)) is None:
                return False
            if len(matcher) > _LONGEST_MATCHER or len(name) > _LONGEST_NAME or _SLOW.search(pattern):
                return None
            return any(compiled(pattern, flags).search(each) for each in names)
        except (UntranslatableError, re.error, RecursionError, OverflowError):
            return None

    def fit(self, hook: HookDefinition, call: HookCall) -> Fit:
        by_matcher = self._matcher_fit(hook.matcher, call)
        if by_matcher.fits is False or not hook.condition:
            return by_matcher
        by_condition = self.condition_fit(hook, call)
        return by_matcher if by_condition.fits else by_condition

    def _matcher_fit(self, matcher: str | None, call: HookCall) -> Fit:
        if call.event in self.unmatched_events or matcher in (None, "", "*"):
            return Fit(True)
        if not call.name:
            return Fit(None, f'it depends on what the matcher "{matcher}" is compared with')
        is_taken = self.takes(matcher, call.name)
        if is_taken is None:
            return Fit(None, f'codexdash cannot work out the regular expression "{matcher}"')
        return Fit(is_taken, "" if is_taken else f'the matcher "{matcher}" does not fit {call.name}')

    def mistake(self, hook: HookDefinition, used: Collection[str] = ()) -> str | None:
        """Why a matcher or a condition misses what it was surely meant for. `used` are the tools in the logs."""
        matcher, is_for_tools = hook.matcher, hook.event in self.tool_events
        if hook.condition and (found := self.condition_mistake(hook)):
            return found
        if matcher is None or matcher in ("", "*") or not (is_for_tools or hook.event in self.sources):
            return None
        known = [*self.tools, *sorted(used)] if is_for_tools else list(self.sources[hook.event])
        fitting = [name for name in known if self.takes(matcher, name) is not False]
        listed = self.listed_names(matcher)
        if listed is None:
            return None if fitting else self._regex_mistake(matcher, known, "tool" if is_for_tools else "source")
        dead = [name for name in listed if not any(self.takes(name, each) for each in known)]
        meant = {name: self._meant(name, known) for name in dead}
        if fitting:
            # One file may serve several harnesses, so a foreign name beside a good one is no mistake.
            slips = [(name, spelt_like(name, known)) for name in dead if not name.startswith("mcp__")]
            missed = [(name, each) for name, each in slips if each and each not in fitting]
            return f'misses {missed[0][1]}: its matcher has "{missed[0][0]}"' if missed else None
        could_exist = self.could_be_new_tool if is_for_tools else lambda name: name not in self.tools
        if any(meant[name] is None and could_exist(name) for name in dead):
            return None
        likely = "|".join(dict.fromkeys(filter(None, meant.values())))
        return _fits_nothing(matcher, "tool" if is_for_tools else "source", likely)

    def _meant(self, name: str, known: list[str]) -> str | None:
        if name.startswith("mcp__"):
            if "__" not in name.removeprefix("mcp__").rstrip("_"):
                return f"{name.rstrip('_')}__.*"
            # A server's other tools are often named much alike.
            return next((each for each in known if each.lower() == name.lower()), None)
        names = [*known, *(alias for each in known for alias in self.aliases.get(each, ()))]
        others = [each for each in _OTHER_NAMES.get(name.lower(), ()) if each in names]
        others += [each for each in known if each.startswith("mcp__") and each.endswith(f"__{name}")]
        parts = name.split()
        others += ["|".join(parts)] if len(parts) > 1 and all(part in names for part in parts) else []
        return spelt_like(name, names) or next(iter(others), None)

    def _regex_mistake(self, matcher: str, known: list[str], what: str) -> str | None:
        words = _WORD.findall(matcher.partition("(")[0] or matcher)
        names = [*known, *(alias for each in known for alias in self.aliases.get(each, ()))]
        meant = [word if word in names else self._meant(word, known) for word in words if not word.startswith("mcp")]
        meant = meant if any(meant) else [name for name in known if self.takes(matcher, name, re.IGNORECASE)]
        likely = "|".join(dict.fromkeys(filter(None, meant)))
        if self.in_python(matcher) is None:
            return f'never fires: "{matcher}" is no regular expression that it takes.' + _question(likely)
        # It may be for the tool of a server that has not been used yet.
        is_for_server = any(part.lstrip("^(?:").startswith("mcp") for part in matcher.split("|"))
        return _fits_nothing(matcher, what, likely) if likely and not is_for_server else None


def _question(likely: str) -> str:
    return f' Is it "{likely}"?' if likely else ""


def _fits_nothing(matcher: str, what: str, likely: str) -> str:
    return f'never fires: "{matcher}" fits no {what}.{_question(likely)}'
