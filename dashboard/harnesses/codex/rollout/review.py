"""The auto-reviewer's own thread: what it was asked about, and its verdicts."""

from __future__ import annotations

import re

from dashboard import text
from dashboard.model.items import Verdict
from dashboard.sources import shell
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping, parse, string

_PARENT = re.compile(r"Reviewed Codex session id: ([0-9a-f-]{36})")


def subject(log: Log, prompt: str) -> str:
    """The command in a request for a review. Some versions name the reviewed thread only in this prompt."""
    lineage = log.session.lineage
    if lineage.parent_id is None and (parents := _PARENT.findall(prompt)):
        lineage.parent_id = parents[-1]
    planned = prompt.rpartition("Planned action JSON:")[2].rpartition("}")[0] + "}"
    return text.clip(shell.typed(mapping(parse(planned)).get("command")), 2000)


def verdict(log: Log, answer: str, command: str) -> None:
    fields = mapping(parse(answer))
    if outcome := string(fields.get("outcome")):
        rationale = text.clip(string(fields.get("rationale")), 4000)
        item = log.add(Verdict(string(fields.get("risk_level")), command), rationale)
        item.outcome = "allow" if outcome == "allow" else "deny"
