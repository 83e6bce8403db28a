"""What the time of each call went on. The wait for a logged request is known from its escalation."""

from __future__ import annotations

from msgspec import Struct, field

from dashboard.harnesses.codex.rollout.outputs import Result
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.tool_call import Call
from dashboard.model.items import Question
from dashboard.model.work import PERSON_SECONDS
from dashboard.sources.reader import Log

_MOST_OPEN = 200
#: With no hooks, Codex ends a turn this soon after the last reply.
_ENDING_SECONDS = 0.25


class CallTimer(Struct, gc=False):
    #: When each open call was made. A script that runs on is waited for in several calls.
    began: dict[str, float] = field(default_factory=dict)

    def begin(self, log: Log, call_id: str) -> None:
        if len(self.began) < _MOST_OPEN:
            self.began[call_id] = log.at

    def end(self, log: Log, call_id: str) -> float:
        began = self.began.pop(call_id, log.at)
        log.took("tool", began, log.at)
        return began

    def end_turn(self, log: Log, *, is_completed: bool) -> None:
        for began in self.began.values():
            log.took("unknown", began, log.at)
        if is_completed and (replied_at := log.session.turn.worked_at):
            log.took("end", replied_at, log.at if log.at - replied_at > _ENDING_SECONDS else replied_at)


def note_waits(log: Log, call: Call, result: Result, policy: Policy, began: float, last_output_at: float) -> None:
    ran_from, has_mcp_call = log.at - (result.seconds or 0), False
    if not call.script and log.at - began <= 0.002:  # Old versions log a call only together with its output.
        log.took("tool", max(ran_from, last_output_at), log.at)
        if call.steps[0].request:
            log.took("unknown", max(last_output_at, log.session.turn.started_at or 0), ran_from)
        return
    for step in call.steps:
        if type(step.detail) is Question and step.detail.blocking:
            log.took("wait" if len(call.steps) == 1 else "unknown", began, log.at)
            return
        if step.tool.startswith("mcp__"):
            has_mcp_call = True
    if log.at - began >= PERSON_SECONDS and policy.settings.get("approval") != "never":
        # Codex also asks about calls that did not ask to leave the sandbox, and logs nothing of that.
        if has_mcp_call:
            log.took("unknown", began, log.at)
        elif (
            not call.script and result.seconds is not None and not result.queued and ran_from - began >= PERSON_SECONDS
        ):
            log.took("unknown", began, ran_from)
