"""How each step ended. That is known from Codex's report of it, from its output, or from how its script ended."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from dashboard import text
from dashboard.harnesses.codex.rollout import escalations, hook_blocks, outputs, tools
from dashboard.harnesses.codex.rollout.executions import Execution
from dashboard.harnesses.codex.rollout.outputs import Refusal, Result
from dashboard.harnesses.codex.rollout.policy import Policy, writable_paths
from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.harnesses.codex.rollout.tool_call import LABEL_LENGTH, Call, item_of
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.model.items import CallOutcome, Escalation, Item, Patch, Question, SandboxFailure, Script, Subagent
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, parse, string

_MAX_BACKGROUND = 32
_MAX_QUESTIONS = 10
_ANSWER_OPENINGS = {
    "request_permissions": ('{"permissions"',),
    "spawn_agent": ('{"agent_id"', '{"task_name"', "collab spawn failed", "Error: collab spawn failed"),
}


class _Stop(NamedTuple):
    """The step at which a script was refused or cut short, and the result for that step."""

    step: Step
    result: Result


@dataclass(slots=True)
class Outcomes:
    policy: Policy = field(default_factory=Policy)
    #: The commands whose call has ended without their exit. Codex may report them later.
    background: list[Step] = field(default_factory=list)
    #: Whether this file has a report of each command. If it does, a missing report is evidence.
    reports_commands: bool = False
    #: This turn's latest failure that looks as if the sandbox caused it.
    sandbox_failure: SandboxFailure | None = None

    def by_report(self, log: Log, step: Step, ran: Execution) -> None:
        step.reported = True
        item = item_of(log, step)
        if ran.step.text and (step.is_patch() or UNKNOWN in step.text):
            item.text = ran.step.text
            if isinstance(item.detail, Patch) and isinstance(ran.step.detail, Patch):
                item.detail.files = ran.step.detail.files
        item.outcome = ran.status
        item.exit_code = ran.exit_code
        item.result_offset = log.offset
        item.duration_ms = ran.running_ms if step.is_command() else None
        request = step.request
        if request is None:
            self._reported_without_request(log, step, item.text, ran)
            return
        if step.is_command():
            request.text = item.text
            request.exit_code = ran.exit_code
            request.detail.shell = ran.shell
        wait_ms = None
        if ran.started_at:
            wait_ms = escalations.reported_wait_ms(request, ran.started_at, ran.held_ms)
        elif not step.detail.in_script:
            wait_ms = escalations.elapsed_ms(log, request, ran.running_ms / 1000)
        if ran.status == "declined":
            escalations.settle(log, request, "denied", wait_ms)
        else:
            escalations.allow(log, request, wait_ms, held_ms=ran.held_ms)

    def _reported_without_request(self, log: Log, step: Step, command: str, ran: Execution) -> None:
        if ran.refusal:
            escalations.add_refused_tool(log, step, ran.step.tool, ran.refusal)
        if not step.is_command() or ran.by_user or ran.status == "declined":
            return
        if let_out := self._let_out(log, step, command):
            let_out.text = command
            let_out.exit_code = ran.exit_code
            let_out.detail.shell = ran.shell
        elif ran.exit_code:
            self._note_sandbox_failure(command, Result([ran.output]))

    def _let_out(self, log: Log, step: Step, command: str) -> Item[Escalation] | None:
        """The escalation of a command that ran without asking, if a rule took it out of the sandbox."""
        if step.let_out is None and self.policy.lets_out(command):
            step.let_out = escalations.add_by_rule(log, step)
        return log.update(step.let_out) if step.let_out else None

    def by_output(self, log: Log, step: Step, result: Result) -> None:
        item, is_command = item_of(log, step), step.is_command()
        refusal = None
        if step.request or is_command or step.is_patch():
            refusal = outputs.refusal(result.notice) if result.notice else None
        elif step.is_other_tool() and not step.reported:
            result = outputs.of_mcp_call(result)
            if refusal := outputs.mcp_refusal(result.notice):
                escalations.add_refused_tool(log, step, step.tool, refusal)
        if not step.reported:
            item.outcome = _outcome(step, result, refusal)
            item.exit_code = result.exit_code
            item.result_offset = log.offset
            if is_command and result.seconds is not None:
                item.duration_ms = round(result.seconds * 1000)
            if is_command and (result.process or result.aborted):
                item.outcome = "aborted" if result.aborted else "background"
                step.process = result.process
                self.await_report(step)
        elif step.is_other_tool() and not step.detail.in_script:
            item.result_offset = log.offset
        if step.tool == "write_stdin" and result.exit_code is not None:
            self._process_exited(log, step.process, result)
        elif isinstance(item.detail, Subagent) and (child := string(mapping(parse(result.notice)).get("agent_id"))):
            item.detail.agent_id = child
        elif isinstance(item.detail, Question) and not item.detail.blocking and item.outcome == "completed":
            _keep_open(log, item.text)
        if step.request:
            self._settle_request(log, step, step.request, result, refusal)
        elif is_command:
            self._ended_without_request(log, step, item.text, result, refusal)

    def _ended_without_request(
        self, log: Log, step: Step, command: str, result: Result, refusal: Refusal | None
    ) -> None:
        if refusal and refusal.decided_by == "rule":
            escalations.add_by_rule(log, step, refusal)
            return
        # A script that was cut short may not have got as far as this command.
        was_interrupted = result.aborted and not step.detail.in_script
        has_run = (result.ran and not result.sandboxed) or was_interrupted
        if has_run and not step.reported and (let_out := self._let_out(log, step, command)):
            let_out.exit_code = result.exit_code
        elif result.exit_code and not step.let_out:
            self._note_sandbox_failure(command, result)

    def _settle_request(
        self, log: Log, step: Step, request: Item[Escalation], result: Result, refusal: Refusal | None
    ) -> None:
        wait_ms = escalations.output_wait_ms(log, request, result) if result.ran or refusal else None
        if refusal:
            escalations.refuse(log, request, refusal, wait_ms)
        elif step.reported:
            if request.outcome == "denied" and result.aborted:
                log.update(request).detail.decided_by = "user"
            elif request.outcome == "allowed":
                escalations.allow(log, request, wait_ms)
        elif result.aborted:
            escalations.settle(log, request, "aborted")
        elif result.sandboxed and request.detail.kind == "command":
            escalations.refuse(log, request, Refusal("policy", "Codex ran it inside the sandbox"), wait_ms)
        elif result.never_started:
            escalations.settle(log, request, "unconfirmed")
        elif step.tool == "request_permissions" and "permissions" in (grant := mapping(parse(result.notice))):
            self._granted(log, request, grant)
        else:
            request.exit_code = result.exit_code
            escalations.allow(log, request, wait_ms)

    def _granted(self, log: Log, request: Item[Escalation], grant: Json) -> None:
        """`request_permissions` only waits for its answer. The answer is the part that was granted."""
        wait_ms = escalations.elapsed_ms(log, request)
        escalations.allow(log, request, wait_ms, held_ms=wait_ms or 0)
        granted = tools.permissions_text(grant["permissions"])
        if not granted:
            request.outcome = "denied"
            return
        scope = string(grant.get("scope")) or "turn"
        request.detail.reason = f"granted for the {scope}: {granted}"
        folders = self.policy.granted if scope == "session" else self.policy.writable
        folders.extend(writable_paths(mapping(grant["permissions"])))

    def of_script(self, log: Log, call: Call, script: Item[Script], result: Result) -> None:
        """Settle a script, and those of its steps that Codex did not report."""
        log.update(script)
        script.duration_ms = max(0, round((log.at - call.at) * 1000))
        if result.script_completed():
            script.outcome = "completed"
        else:
            script.outcome = "aborted" if result.aborted else "failed"
        if call.is_fully_reported():
            return
        call.parse(self.policy)
        if call.steps and not script.text:
            script.text = text.clip(call.steps[0].shown() or call.steps[0].tool, LABEL_LENGTH)
        unreported = [step for step in call.steps if not step.reported]
        declined = [step for step in call.steps if step.item and step.item.outcome == "declined"]
        for step in declined:
            self.by_output(log, step, result)
        if unreported or any(step.is_other_tool() for step in call.steps):
            script.detail.fully_reported = False
        if unreported:
            self._settle_unreported(log, call, script, result, unreported, was_declined=bool(declined))

    def _settle_unreported(
        self, log: Log, call: Call, script: Item[Script], result: Result, steps: list[Step], *, was_declined: bool
    ) -> None:
        printed = _printed_results(call.steps, result)
        # A step whose result the script printed is not the one that stopped it.
        unfinished = [step for step in steps if id(step) not in printed] or steps
        stop = None if was_declined else self._stopping_point(unfinished, result)
        reached = result.script_completed() or not was_declined
        for step in steps:
            if stop and step is stop.step:
                self.by_output(log, step, stop.result)
                reached = result.script_completed()
            elif stop and not result.script_completed() and _was_cut_short_too(step, stop):
                self.by_output(log, step, Result([""], aborted=True))
            elif reached and not self._was_skipped(step, script, result):
                self._ran_unreported(log, step, printed.get(id(step), Result([""])), result)
            else:
                if step.request:
                    escalations.settle(log, step.request, "unconfirmed")
                if reached and step.is_command():
                    self.await_report(step)
            if step.item:
                # Its text and its output are in the script's records.
                step.item.offset = script.offset
                step.item.result_offset = None

    def _was_skipped(self, step: Step, script: Item[Script], result: Result) -> bool:
        """Whether there is evidence that a script did not take the branch that a step is in."""
        if not step.conditional:
            return False
        would_be_reported = self.reports_commands and (step.is_command() or step.is_patch())
        return would_be_reported or _prints_rule_out(step, script, result)

    def _stopping_point(self, steps: list[Step], result: Result) -> _Stop | None:
        if result.script_completed():
            return _caught_stop(steps, result)
        if result.notice.startswith("SyntaxError") and "JSON" not in result.notice:
            return _Stop(steps[0], Result([""], never_started=True))
        asking = [step for step in steps if step.request]
        acting = [step for step in steps if step.is_command() or step.is_patch() or step.request]
        named = [step for step in acting if step.is_command() and step.text in result.notice]
        refused = outputs.refusal(result.notice) is not None
        refused_request = refused and not hook_blocks.in_output(result.notice)
        if named:
            step = named[0]
        elif asking and (refused_request or not self.reports_commands):
            # Without Codex's reports the earlier commands may have run, so the one that asked is the likeliest.
            step = asking[0]
        else:
            step = acting[0] if acting else steps[0]
        if step.is_command() and (failure := outputs.carried_failure(result.notice)):
            return _Stop(step, failure)
        if result.notice.startswith("collab spawn failed"):
            return _Stop(next((each for each in steps if isinstance(each.detail, Subagent)), step), result)
        if refused or result.aborted or result.never_started:
            return _Stop(step, result)
        return _Stop(step, Result([""], never_started=self.reports_commands, aborted=not self.reports_commands))

    def _ran_unreported(self, log: Log, step: Step, own: Result, of_script: Result) -> None:
        """A command with no exit code either runs on, or was stopped by the sandbox, which Codex never reports."""
        self.by_output(log, step, own)
        if step.is_command() and step.item and step.item.exit_code is None:
            step.item.outcome = "ran"
            self.await_report(step)
            if not step.request and not self._let_out(log, step, step.item.text) and self.reports_commands:
                self._note_sandbox_failure(step.item.text, of_script)

    def _note_sandbox_failure(self, command: str, result: Result) -> None:
        if line := outputs.sandbox_failure(result):
            self.sandbox_failure = SandboxFailure(text.clip(command, 500), line)

    def await_report(self, step: Step) -> None:
        self.background.append(step)
        del self.background[:-_MAX_BACKGROUND]

    def _process_exited(self, log: Log, process: str | None, result: Result) -> None:
        code = result.exit_code
        for step in self.background:
            if step.process == process and step.item:
                log.update(step.item).exit_code = code
                step.item.outcome = "failed" if code else "completed"
                if escalation := step.request or step.let_out:
                    log.update(escalation).exit_code = code
                elif code:
                    self._note_sandbox_failure(step.item.text, result)


def _outcome(step: Step, result: Result, refusal: Refusal | None) -> CallOutcome:
    if refusal:
        return "declined"
    if result.notice and not result.aborted and step.is_failure(result.notice):
        return "failed"
    return result.outcome


def _keep_open(log: Log, asked: str) -> None:
    """A question that is asked in passing outlives its call and its turn."""
    if not log.inherited:
        lines = [line for line in asked.split("\n") if line]
        log.session.open_questions = list(dict.fromkeys([*log.session.open_questions, *lines]))[-_MAX_QUESTIONS:]


def _caught_stop(steps: list[Step], result: Result) -> _Stop | None:
    """The step whose refusal a script caught before it went on. A plain command counts only if the refusal names it."""
    asking = [step for step in steps if step.request]
    commands = [step for step in steps if step.is_command()]
    if not (asking or commands) or not (caught := outputs.caught_refusal(result.parts)):
        return None
    refused = outputs.refusal(caught)
    named = [step for step in commands if step.text in caught] if refused and refused.decided_by == "rule" else []
    candidates = named or asking
    return _Stop(candidates[0], Result([""], notice=caught)) if candidates else None


def _was_cut_short_too(step: Step, stop: _Stop) -> bool:
    """Whether a step ran beside the one at which its script stopped."""
    return step.parallel and stop.step.parallel and not stop.result.never_started


def _prints_rule_out(step: Step, script: Item[Script], result: Result) -> bool:
    """Whether a script printed too little or too much to have taken a step's branch."""
    is_whole = not script.detail.earlier_outputs and not any("truncated" in part for part in result.parts)
    # The first part is what is left of Codex's header. If it is not empty, the prints were joined to it.
    if not result.script_completed() or not is_whole or result.parts[:1] != [""]:
        return False
    prints = len(result.parts) - 1
    return prints < step.fewest_prints or (step.most_prints is not None and prints > step.most_prints)


def _printed_results(steps: list[Step], result: Result) -> dict[int, Result]:
    """The results of its steps that a script printed whole, by the `id` of the step."""
    found = {}
    commands = [step for step in steps if step.is_command()]
    printed = outputs.printed_results(result.parts)
    if len(printed) == len(commands):
        found = {id(step): own for step, own in zip(commands, printed, strict=True)}
    for tool, opening in _ANSWER_OPENINGS.items():
        calls = [step for step in steps if step.tool == tool]
        answers = [part for part in result.parts if part.startswith(opening)]
        for step, answer in zip(calls, answers, strict=False):
            found[id(step)] = Result([answer], notice=answer)
    return found
