"""Follows a request to leave the sandbox from the call to its outcome. A decider is named only on evidence."""

from __future__ import annotations

from msgspec import structs

from dashboard.harnesses.codex.rollout.outputs import Refusal, Result
from dashboard.harnesses.codex.rollout.tools import Step, Wish
from dashboard.model.items import Command, Escalation, EscalationOutcome, Item
from dashboard.sources.reader import Log

#: A rule or a hook answers within milliseconds, so a call that Codex held for this long waited for a person.
_PERSON_MS = 1000
#: Starting a script or a shell takes at most this long, so a shorter gap is not a wait.
OVERHEAD_SECONDS = 0.5


def add(log: Log, wish: Wish, command: str, tool: str) -> Item[Escalation]:
    if not log.inherited:
        log.session.counts.escalations += 1
    return log.add(structs.replace(wish.escalation), wish.command or command, tool)


def add_network(log: Log, host: str, command: str, decision: Refusal, *, allowed: bool) -> None:
    """No call asks for a host. A request for one shows only in a refusal or in a saved rule."""
    escalation = Escalation("network", host=host, decided_by=decision.decided_by, reason=decision.reason or None)
    add(log, Wish(escalation), command, "network").outcome = "allowed" if allowed else "denied"


def add_by_rule(log: Log, step: Step, refusal: Refusal | None = None) -> Item[Escalation]:
    """A rule decides on every command that it matches, even if the model did not ask to leave the sandbox."""
    escalation = Escalation("command", decided_by="rule", requested=False, covered=refusal is None)
    escalation.reason = refusal.reason if refusal else None
    return _add_settled(log, escalation, step, step.shown(), "denied" if refusal else "allowed")


def add_refused_tool(log: Log, step: Step, tool: str, refusal: Refusal) -> None:
    """The approval of an MCP call is logged only if it was refused."""
    was_asked = refusal.decided_by != "policy"
    escalation = Escalation("tool", decided_by=refusal.decided_by, reason=refusal.reason or None, requested=was_asked)
    escalation.leaves_sandbox = False
    item = _add_settled(log, escalation, step, f"{tool} {step.shown()}".strip(), "denied")
    item.detail.wait_ms = elapsed_ms(log, item) if was_asked else None


def _add_settled(
    log: Log, escalation: Escalation, step: Step, command: str, outcome: EscalationOutcome
) -> Item[Escalation]:
    item = add(log, Wish(escalation), command, step.tool)
    item.detail.folder = step.detail.folder if isinstance(step.detail, Command) else None
    if step.item:
        item.at = step.item.at
        item.text = step.item.text if step.is_command() else command
    settle(log, item, outcome)
    return item


def allow(log: Log, request: Item[Escalation], wait_ms: int | None = None, *, held_ms: int = 0) -> None:
    """`held_ms` is how long Codex itself says that it held the call."""
    settle(log, request, "allowed", wait_ms)
    escalation = request.detail
    # A later record can show that what seemed a rule's answer took too long for one.
    if escalation.decided_by not in (None, "rule"):
        return
    escalation.decided_by = None
    if escalation.reviewed:
        escalation.decided_by = "auto_review"
    elif held_ms >= _PERSON_MS and not escalation.auto_review:
        escalation.decided_by = "user"
        escalation.inferred = True
    elif escalation.covered and (escalation.wait_ms or 0) < _PERSON_MS:
        escalation.decided_by = "rule"


def refuse(log: Log, request: Item[Escalation], refusal: Refusal, wait_ms: int | None) -> None:
    settle(log, request, "denied", wait_ms)
    request.detail.decided_by = refusal.decided_by
    request.detail.reason = refusal.reason or None


def settle(log: Log, request: Item[Escalation], outcome: EscalationOutcome, wait_ms: int | None = None) -> None:
    log.update(request).outcome = outcome
    if request.duration_ms is None:
        request.duration_ms = elapsed_ms(log, request) or 0
    if request.detail.wait_ms is None:
        request.detail.wait_ms = wait_ms


def elapsed_ms(log: Log, request: Item[Escalation], running_seconds: float = 0) -> int | None:
    """The time since the request, less the command's own. None if the call and its output were logged together."""
    elapsed = log.at - request.at
    return max(0, round((elapsed - running_seconds) * 1000)) if elapsed > 0.002 else None


def output_wait_ms(log: Log, request: Item[Escalation], result: Result) -> int | None:
    """The wait, going by the time of the output. None if another call may account for a long one."""
    wait_ms = elapsed_ms(log, request, result.seconds or 0)
    return None if result.queued and (wait_ms or 0) >= _PERSON_MS else wait_ms


def reported_wait_ms(request: Item[Escalation], started_at: float, held_ms: int) -> int:
    """Some versions start a command's clock when the prompt opens, and others when it is answered."""
    before_start = started_at - request.at
    if before_start > OVERHEAD_SECONDS:
        return held_ms + round(before_start * 1000)
    return held_ms
