"""Follows a request to leave the sandbox from the call to its outcome, and names a decider only on evidence."""

from __future__ import annotations

from dataclasses import dataclass

from dashboard.events import Item
from dashboard.harnesses.codex.rollout.outputs import Refusal
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.sources import shell
from dashboard.sources.reader import Log

#: Codex times its own prompt. A rule or a hook answers in milliseconds, and a person does not.
_PERSON_MS = 1000
#: Starting a script or a shell takes this long at most, so a shorter gap is no wait.
_OVERHEAD_SECONDS = 0.5


@dataclass(slots=True)
class Escalations:
    #: The command and line of this turn's latest failure that looked like the sandbox's doing.
    failure: list[str] | None = None

    def ask(self, log: Log, policy: Policy, step: Step, *, queued: bool) -> Item:
        """Record a step's request. A queued one waits behind another in its script, so nobody sees it yet."""
        wants = dict(step.wants or {})
        request = log.add("escalation", wants.pop("command", step.shown), step.tool)
        request.data = wants
        request.outcome = "unconfirmed" if queued else None
        if policy.auto_review:
            wants["auto_review"] = True
        if wants["kind"] == "command" and shell.covered(step.text, policy.allowed_prefixes):
            wants["covered"] = True
        if self.failure:
            wants["after_failure"], self.failure = self.failure, None
        log.session.escalations += not log.inherited
        return request

    def allow(self, log: Log, request: Item, wait_ms: int | None = None, *, held_ms: int = 0) -> None:
        """`held_ms` is how long Codex itself says that it held the call."""
        data = self.settle(log, request, "allowed", wait_ms).data
        if "decided_by" in data:
            return
        if data.get("reviewed"):
            data["decided_by"] = "auto_review"
        elif held_ms >= _PERSON_MS and not data.get("auto_review"):
            data["decided_by"], data["inferred"] = "user", True
        elif data.get("covered") and (wait_ms or 0) < _PERSON_MS:
            data["decided_by"] = "rule"

    def refuse(self, log: Log, request: Item, refusal: Refusal) -> None:
        data = self.settle(log, request, "denied", elapsed_ms(log, request)).data
        data["decided_by"], data["reason"] = refusal.decided_by, refusal.reason or None

    def settle(self, log: Log, request: Item, outcome: str, wait_ms: int | None = None) -> Item:
        log.update(request).outcome = outcome
        if request.duration_ms is None:
            request.duration_ms = elapsed_ms(log, request) or 0
        if wait_ms is not None:
            request.data.setdefault("wait_ms", wait_ms)
        return request

    def network(self, log: Log, host: str, command: str, outcome: str, decision: Refusal) -> Item:
        """A host is never asked for in a call. It shows only in a refusal or a saved rule."""
        request = log.add("escalation", command, "network", host=host)
        request.data |= {"kind": "network", "decided_by": decision.decided_by, "reason": decision.reason or None}
        request.outcome = outcome
        log.session.escalations += not log.inherited
        return request


def elapsed_ms(log: Log, request: Item, running_seconds: float = 0) -> int | None:
    """The time since the request, less the command's own. None where call and output were written together."""
    since = log.at - request.at
    return max(0, round((since - running_seconds) * 1000)) if since > 0.002 else None


def wait_ms(request: Item, started_at: float, held_ms: int) -> int:
    """Some versions start a command's clock at the prompt, and others after it."""
    before = started_at - request.at
    return held_ms + (round(before * 1000) if before > _OVERHEAD_SECONDS else 0)
