"""Joins each tool call to Codex's records of it and to its output, so that it is one item however often it is logged.

A script's commands become items when Codex reports them, and the unreported ones when the script ends.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from dashboard import text
from dashboard.events import Item, Session
from dashboard.harnesses.codex.rollout import outputs, tools
from dashboard.harnesses.codex.rollout.executions import Execution
from dashboard.harnesses.codex.rollout.outcomes import Endings
from dashboard.harnesses.codex.rollout.outputs import Result
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.tool_call import LABEL_LENGTH, Call, best_step, item_of
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.sources.hook_output import add_trace
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping

_MAY_ESCALATE = ("_escalated", "with_additional_permissions", "apply_patch", "request_")
_MAX_OPEN = 64


@dataclass(slots=True)
class Calls:
    endings: Endings = field(default_factory=Endings)
    open: dict[str, Call] = field(default_factory=dict)
    #: `wait` calls, and the cell that each waits on.
    waits: dict[str, str] = field(default_factory=dict)
    #: This turn's requests that nothing else still holds, for a saved rule to be tied to.
    answered: list[Item] = field(default_factory=list)

    @property
    def policy(self) -> Policy:
        return self.endings.policy

    def call(self, log: Log, call_id: str, tool: str, argument: object) -> None:
        if tool == "wait" and (cell := mapping(argument).get("cell_id")) is not None:
            self.waits[call_id] = str(cell)
            return
        call = Call(log.at)
        if tool == "exec" and type(argument) is str:
            call.script, call.source = log.add("script", "", tool, call_id=call_id), argument
            if any(word in argument for word in _MAY_ESCALATE):
                call.parse(self.policy)
        else:
            step = tools.describe(tool, argument, self.policy)
            step.call_id = step.data["call_id"] = call_id
            item_of(log, step)
            if tool == "write_stdin":
                step.process = str(mapping(argument).get("session_id"))
            call.steps = [step]
        for position, step in enumerate(call.steps):
            if step.wants:
                earlier = [other for other in call.steps[:position] if not (other.parallel and step.parallel)]
                queued = any(other.wants for other in earlier)
                step.request = self.endings.escalations.ask(log, self.policy, step, queued=queued)
                if any(other.kind == "command" and not other.wants for other in earlier):
                    step.request.data["behind"] = True
        self.open[call_id] = call
        if len(self.open) > _MAX_OPEN:
            self._abandon(log, self.open.pop(next(iter(self.open))))

    def reported(self, log: Log, ran: Execution) -> None:
        endings, kind, what = self.endings, ran.step.kind, ran.step.text
        endings.reports_commands |= kind == "command" and ran.started_at is not None
        direct = self.open.get(ran.call_id)
        if direct and not direct.script:
            endings.by_report(log, direct.steps[0], ran)
            return
        scripts = [call for call in self.open.values() if call.script and not ran.by_user]
        if late := self._late(ran, scripts):
            endings.background.remove(late)
            endings.by_report(log, late, ran)
        elif scripts:
            for call in scripts if len(scripts) > 1 else ():
                call.parse(self.policy)
            call = next((call for call in scripts if best_step(call.steps, kind, what)), scripts[-1])
            endings.by_report(log, self._step_of(log, call, ran), ran)
            _promote(log, call)
        elif ran.by_user or ran.call_id.startswith("exec-"):
            endings.by_report(log, ran.step, ran)

    def _late(self, ran: Execution, scripts: list[Call]) -> Step | None:
        began_in_script = scripts and (ran.started_at is None or ran.started_at >= scripts[-1].at)
        for step in reversed(self.endings.background):
            if step.call_id:
                if step.call_id == ran.call_id:
                    return step
            elif not began_in_script and step.kind == ran.step.kind and step.fits(ran.step.text):
                return step
        return None

    def _step_of(self, log: Log, call: Call, ran: Execution) -> Step:
        if call.source is not None:
            call.ran.append(ran.step.text)
        step = best_step(call.steps, ran.step.kind, ran.step.text) or ran.step
        if step.reported:  # Another round of a loop.
            step = replace(step, item=None, request=None, data=dict(step.data))
            if step.wants:
                step.request = self.endings.escalations.ask(log, self.policy, step, queued=False)
                step.request.at = min(log.at, ran.started_at or log.at)
        step.data["nested"] = True
        if call.script and not call.script.text:
            log.update(call.script).text = text.clip(ran.step.text, LABEL_LENGTH)
            call.script.data["reported"] = True
        return step

    def output(self, log: Log, call_id: str, output: object) -> None:
        if (cell := self.waits.pop(call_id, None)) is not None:
            call_id = next((key for key, call in self.open.items() if call.cell == cell), "")
        if not (call := self.open.get(call_id)):
            return
        result = outputs.result(output)
        if call.script and result.script == "running":
            call.cell = result.cell
            log.update(call.script).data.setdefault("earlier_outputs", []).append(log.offset)
            return
        del self.open[call_id]
        if call.script:
            call.script.result_offset = log.offset
            self.endings.of_script(log, call, call.script, result)
        else:
            self.endings.by_output(log, call.steps[0], result)
        if result.notice:
            self._traces(log, call, result.notice)
        for step in call.steps:
            if step.request and all(step is not other for other in self.endings.background):
                self.answered = [*self.answered[-_MAX_OPEN:], step.request]

    def _traces(self, log: Log, call: Call, notice: str) -> None:
        """Hook blocks and refused hosts show only in what replaced a call's output."""
        block, host = outputs.hook_block(notice), outputs.blocked_host(notice)
        if not block and not host:
            return
        named = [step.shown for step in call.planned(self.policy) if step.kind in ("command", "patch")]
        if block:
            add_trace(log, *block, subject=text.clip(next(iter(named), ""), 300))
        if host:
            command = next((command for command in named if host[0] in command), next(iter(named), ""))
            self.endings.escalations.network(log, host[0], command, "denied", host[1])

    def end_turn(self, log: Log) -> None:
        for call in self.open.values():
            self._abandon(log, call)
        self.open, self.waits, self.answered, self.endings.escalations.failure = {}, {}, [], None

    def _abandon(self, log: Log, call: Call) -> None:
        if call.script and call.cell:  # It yielded, which it does only once its prompt is answered.
            self.endings.of_script(log, call, call.script, Result([], script="completed"))
            return
        for step in call.steps:
            if step.request and step.request.outcome is None:
                self.endings.escalations.settle(log, step.request, "abandoned")
                self.endings.await_report(step)

    def _open_requests(self) -> list[Item]:
        return [step.request for call in self.open.values() for step in call.steps if step.request]

    def rules_saved(self, log: Log, prefixes: list[list[str]]) -> None:
        """Only a person's answer saves a rule. Some versions say so before the output, and others after."""
        held = [*self.answered, *self._open_requests(), *(s.request for s in self.endings.background if s.request)]
        recent = sorted((r for r in held if r.at >= (log.session.turn_started_at or 0)), key=lambda request: request.id)
        for prefix in prefixes:
            if prefix in self.policy.allowed_prefixes:
                continue
            fitting = [r for r in recent if r.outcome in (None, "allowed") and "saved_rule" not in r.data]
            fitting = [r for r in fitting if r.data.get("prefix_rule") == prefix or all(w in r.text for w in prefix)]
            if fitting:
                data = log.update(fitting[-1]).data
                data["decided_by"], data["saved_rule"] = "user", prefix
                data.pop("inferred", None)
            log.add("rule", prefix=prefix)
            self.policy.allowed_prefixes.append(prefix)

    def reviewed(self, log: Log) -> None:
        """The auto-reviewer has answered the oldest request that it had not."""
        if request := next((r for r in self._open_requests() if r.outcome is None and "reviewed" not in r.data), None):
            log.update(request).data["reviewed"] = True

    def describe(self, session: Session) -> None:
        """Note in a session's summary what its open calls are doing or asking."""
        for call in self.open.values():
            steps = [step for step in call.planned(self.policy) if not step.reported]
            if steps or call.script:
                session.doing = steps[0].doing() if steps else "running a script"
            if all(step.tool != "wait_agent" for step in steps):
                session.call_at = session.call_at or call.at
            if (
                session.request is None
                and call.cell is None
                and (asking := next(filter(None, map(_asks, steps)), None))
            ):
                session.request, session.request_at, session.request_text = asking[0], asking[1] or call.at, asking[2]


def _asks(step: Step) -> tuple[str, float | None, str] | None:
    """Whom a step is waiting for, since when, and about what."""
    if step.data.get("blocking"):
        return "answer", None, step.shown
    if not (request := step.request) or request.outcome is not None:
        return None
    who = "rule" if request.data.get("covered") else "review" if request.data.get("auto_review") else "approval"
    return who, request.at, text.clip(request.text, 1000)


def _promote(log: Log, call: Call) -> None:
    """Once a script's request is settled, its next one is what Codex would be asking about."""
    waiting = [step.request for step in call.steps if step.request and not step.reported]
    if waiting and all(request.outcome == "unconfirmed" for request in waiting):
        log.update(waiting[0]).outcome, waiting[0].at = None, log.at
