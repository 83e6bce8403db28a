"""The rules that would spare the user a prompt that they answer again and again."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import NamedTuple

from dashboard.harnesses.base import RuleBook
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.rules.rule_dangers import also_allowed, danger_of, is_destructive, is_fit_to_suggest
from dashboard.sources import shell

#: A prefix is suggested once it has been approved this many times.
_OFTEN = 2
_LONGEST_PREFIX = 3
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")


class Suggestion(NamedTuple):
    prefix: list[str]
    #: The rule, as it would be written in a file.
    line: str
    approvals: list[EscalationRow]

    @property
    def waited_ms(self) -> int:
        return sum(row.wait_ms or 0 for row in self.approvals)

    @property
    def caveat(self) -> str:
        """What else the rule would let through."""
        return also_allowed(self.prefix)


def suggestions(uncovered: list[EscalationRow], book: RuleBook) -> list[Suggestion]:
    """A prefix that was ever refused is not offered, and approving a destructive command counts for nothing."""
    approved = defaultdict(list)
    refused: list[list[str]] = []
    for row in uncovered:
        commands = shell.plain_commands(row.item.text) or []
        was_approved = row.outcome == "allowed" and row.decided_by in ("user", "auto_review", None)
        if row.outcome == "denied":
            refused += commands
        elif was_approved and len(commands) == 1 and not is_destructive(commands[0]):
            approved[tuple(_prefix(commands[0], row.item.detail.prefix_rule))].append(row)
    lengths = {len(prefix) for prefix in approved}
    refused_prefixes = {tuple(words[:length]) for words in refused for length in lengths}
    found = [
        Suggestion(list(prefix), book.allow_line(prefix), rows)
        for prefix, rows in approved.items()
        if len(rows) >= _OFTEN and prefix not in refused_prefixes and is_fit_to_suggest(list(prefix))
    ]
    return sorted(found, key=lambda suggestion: (-len(suggestion.approvals), suggestion.prefix))


def _prefix(words: list[str], proposed: list[str] | None) -> list[str]:
    """The model's own proposal if that is safe, and otherwise the program with its subcommands."""
    if proposed and words[: len(proposed)] == proposed and not danger_of(proposed):
        return proposed
    prefix = words[:1]
    for word in words[1:_LONGEST_PREFIX]:
        # After an option, the next word may be its value, so a longer prefix is no safer.
        if word.startswith("-") or not (_SUBCOMMAND.fullmatch(word) or danger_of(prefix)):
            break
        prefix.append(word)
    return prefix
