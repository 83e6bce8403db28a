"""Codex's rules beside the ledger: what each has matched, which open too much, and which would save a prompt."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from itertools import islice, product
from typing import NamedTuple

from dashboard.events import Json, Session
from dashboard.harnesses.codex import rules
from dashboard.harnesses.codex.rules import Pattern, Rule
from dashboard.index.queries import Index, Scope
from dashboard.reports.escalations import Escalation
from dashboard.settings import Settings
from dashboard.sources import shell

_INTERPRETERS = (
    "bash sh zsh fish dash ksh csh tcsh pwsh powershell cmd python pypy node nodejs deno bun ruby perl php lua "
    "osascript java Rscript awk"
)
_LAUNCHERS = "env xargs nohup time timeout nice exec eval command watch npx bunx uvx pipx ssh busybox setsid source"
_ANY_ARGUMENTS = {
    "sudo doas su pkexec": "runs commands as root",
    "rm rmdir shred dd mkfs truncate mv chmod chown kill killall pkill": "can destroy files or processes anywhere",
    "curl wget nc ncat socat scp rsync": "can send any file to any host",
    "find sed tee cp ln tar": "can overwrite any file, or run other programs",
}
#: Programs that are safe only once a subcommand is fixed, and the subcommands that run anything all the same.
_NEED_SUBCOMMAND = {
    "git": "config", "gh": "api", "docker": "run exec", "podman": "run exec", "kubectl": "exec delete",
    "npm": "exec run x", "pnpm": "exec run dlx", "yarn": "exec run dlx", "uv": "run tool", "poetry": "run",
    "pip": "install", "cargo": "run install", "go": "run", "make": "", "aws": "", "gcloud": "", "terraform": "",
}  # fmt: skip
_OFTEN = 2


class RuleUse(NamedTuple):
    rule: Rule
    matches: list[Escalation]
    warnings: list[str]
    saved_in: Session | None

    def as_json(self) -> Json:
        return {
            **self.rule._asdict(),
            "matches": len(self.matches),
            "warnings": self.warnings,
            "saved_by": self.saved_in.id if self.saved_in else None,
            "matched": [{key: row.as_json()[key] for key in ("session_id", "at", "command")} for row in self.matches],
        }


class Suggestion(NamedTuple):
    prefix: list[str]
    approvals: list[Escalation]

    @property
    def line(self) -> str:
        return f'prefix_rule(pattern={json.dumps(self.prefix, ensure_ascii=False)}, decision="allow")'

    @property
    def waited_ms(self) -> int:
        return sum(row.wait_ms or 0 for row in self.approvals)


class RulesReport(NamedTuple):
    uses: list[RuleUse]
    suggestions: list[Suggestion]
    errors: list[str]


async def load(index: Index, settings: Settings, ledger: list[Escalation]) -> RulesReport:
    saves = await index.latest("rule", Scope())
    savers = await index.sessions_by_id(save.session_id for save in saves)
    report = RulesReport([], [], [])
    uncovered = []
    for home in settings.all_homes:
        loaded = rules.load(home)
        matches = defaultdict(list)
        for row in ledger:
            if row.session.home == str(home) and row.item.data["kind"] == "command" and row.outcome != "unconfirmed":
                found = loaded.matching(row.item.text, row.item.data.get("shell"))
                for rule in found:
                    matches[rule.file, rule.line, str(rule.pattern)].append(row)
                uncovered += [] if found else [row]
        for rule in loaded.rules:
            saver = next((savers.get(s.session_id) for s in saves if s.data["prefix"] == rule.pattern), None)
            found_rows = matches[rule.file, rule.line, str(rule.pattern)]
            allows = rule.decision == "allow"
            report.uses.append(
                RuleUse(rule, found_rows, dangers(rule.pattern) if allows else [], saver if allows else None)
            )
        report.errors.extend(loaded.errors)
    report.suggestions.extend(_suggestions(uncovered))
    return report


def dangers(pattern: Pattern) -> list[str]:
    """Why allowing a prefix would open too much. An allowed command runs with no sandbox."""
    alternatives = islice(product(*([token] if isinstance(token, str) else token for token in pattern)), 1000)
    return list(dict.fromkeys(filter(None, (_danger(list(words)) for words in alternatives))))


def _danger(words: list[str]) -> str | None:
    name = re.sub(r"[\d.]+$|(?<=^mkfs)\..*", "", shell.program(words[0]))
    operands = [word for word in words[1:] if not word.startswith("-")]
    if name in _INTERPRETERS.split():
        is_open = not operands or operands in (["run"], ["eval"], ["x"], ["/c"], ["pip"])
        return f"{shell.program(words[0])} with no fixed script runs any code" if is_open else None
    if name in _LAUNCHERS.split():
        inner = [word for word in operands if not re.match(r"\w+=|\d", word)][name == "ssh" :]
        return _danger(words[words.index(inner[0], 1) :]) if inner else f"{name} runs any command"
    for names, reason in _ANY_ARGUMENTS.items():
        if name in names.split():
            return f"{name} {reason}"
    if name in _NEED_SUBCOMMAND:
        if not operands or (words[1] in ("-C", "-c") and len(operands) == 1):
            return f"{name} with any subcommand can run other programs"
        if operands[0] in _NEED_SUBCOMMAND[name].split():
            wraps = name in ("uv", "poetry") and len(operands) > 1
            inner_danger = _danger(words[words.index(operands[1], 2) :]) if wraps else None
            return f"{name} {operands[0]} can do almost anything" if len(operands) == 1 else inner_danger
    return None


def _suggestions(uncovered: list[Escalation]) -> list[Suggestion]:
    """Prefixes approved again and again. One that was ever refused is not offered."""
    approved, refused = defaultdict(list), []
    for row in uncovered:
        commands = shell.plain_commands(row.item.text) or []
        if row.outcome == "denied":
            refused += commands
        elif row.outcome == "allowed" and row.decided_by in ("user", "auto_review", None) and len(commands) == 1:
            approved[_prefix(commands[0], row.item.data.get("prefix_rule"))].append(row)
    found = [
        Suggestion(list(prefix), rows)
        for prefix, rows in approved.items()
        if len(rows) >= _OFTEN and not dangers(list(prefix)) and all(tuple(w[: len(prefix)]) != prefix for w in refused)
    ]
    return sorted(found, key=lambda suggestion: (-len(suggestion.approvals), suggestion.prefix))


def _prefix(words: list[str], proposed: list[str] | None) -> tuple[str, ...]:
    """The model's own proposal if it is safe, or else the program with its subcommands."""
    if proposed and words[: len(proposed)] == proposed and not dangers(list(proposed)):
        return tuple(proposed)
    if _danger(words[:1]) and words[1:2] and words[1].startswith("-") and words[1] != "-m":
        return tuple(words[:1])  # Inline code or an option decides what it does, so no prefix is safe.
    length = 1
    while length < min(len(words), 3) and (re.fullmatch(r"[a-z][\w:-]*", words[length]) or _danger(words[:length])):
        length += 1
    return tuple(words[:length])
