"""How each step ended. That is known from Codex's report of it, from its output, or from how its script ended."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct, field

from dashboard import text
from dashboard.harnesses.codex.rollout import escalations, hook_blocks, outputs, tools
from dashboard.harnesses.codex.rollout.executions import Execution
from dashboard.harnesses.codex.rollout.outputs import Refusal, Result
from dashboard.harnesses.codex.rollout.policy import Policy, writable_paths
from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.harnesses.codex.rollout.tool_call import LABEL_LENGTH, Call, item_of
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.model.items import Escalation, Item, Patch, SandboxFailure, Script, Subagent
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, mapping, parse, string

_MAX_BACKGROUND = 32


class _Stop(NamedTuple):
    """The step at which a script was refused or cut short, and the result for that step."""

    step: Step
    result: Result


class Outcomes(Struct):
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
        if ran.step.text and (step.is_patch or UNKNOWN in step.text):
            item.text = ran.step.text
            if isinstance(item.detail, Patch) and isinstance(ran.step.detail, Patch):
                item.detail.files = ran.step.detail.files
        item.outcome = ran.status
        item.exit_code = ran.exit_code
        item.result_offset = log.offset
        item.duration_ms = ran.running_ms if step.is_command else None
        request = step.request
        if request is None:
            return
        if step.is_command:
            request.text = item.text
            request.exit_code = ran.exit_code
            request.detail.shell = ran.shell
        wait_ms = escalations.reported_wait_ms(request, ran.started_at, ran.held_ms) if ran.started_at else None
        if ran.status == "declined":
            escalations.settle(log, request, "denied", wait_ms)
        else:
            escalations.allow(log, request, wait_ms, held_ms=ran.held_ms)

    def by_output(self, log: Log, step: Step, result: Result) -> None:
        item = item_of(log, step)
        can_be_refused = step.request or step.is_command or step.is_patch
        refusal = outputs.refusal(result.notice) if can_be_refused else None
        if not step.reported:
            item.outcome = "declined" if refusal else result.outcome
            item.exit_code = result.exit_code
            item.result_offset = log.offset
            if step.is_command and result.seconds is not None:
                item.duration_ms = round(result.seconds * 1000)
            if step.is_command and (result.process or result.aborted):
                item.outcome = "aborted" if result.aborted else "background"
                step.process = result.process
                self.await_report(step)
        if step.tool == "write_stdin" and result.exit_code is not None:
            self._process_exited(log, step.process, result.exit_code)
        elif isinstance(item.detail, Subagent) and (child := string(mapping(parse(result.notice)).get("agent_id"))):
            item.detail.agent_id = child
        if step.request:
            self._settle_request(log, step, step.request, result, refusal)
        elif step.is_command and result.exit_code:
            self._note_sandbox_failure(item.text, result)

    def _settle_request(
        self, log: Log, step: Step, request: Item[Escalation], result: Result, refusal: Refusal | None
    ) -> None:
        wait_ms = escalations.elapsed_ms(log, request, result.seconds or 0) if result.ran else None
        if refusal:
            escalations.refuse(log, request, refusal)
        elif step.reported:
            if request.outcome == "denied" and result.aborted:
                log.update(request).detail.decided_by = "user"
            elif request.outcome == "allowed":
                escalations.allow(log, request, wait_ms)
        elif result.aborted:
            escalations.settle(log, request, "aborted")
        elif result.sandboxed:
            escalations.refuse(log, request, Refusal("policy", "Codex ran it inside the sandbox"))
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
        if result.script_completed:
            script.outcome = "completed"
        else:
            script.outcome = "aborted" if result.aborted else "failed"
        if call.is_fully_reported:
            return
        call.parse(self.policy)
        if call.steps and not script.text:
            script.text = text.clip(call.steps[0].shown or call.steps[0].tool, LABEL_LENGTH)
        unreported = [step for step in call.steps if not step.reported]
        declined = [step for step in call.steps if step.item and step.item.outcome == "declined"]
        for step in declined:
            self.by_output(log, step, result)
        if unreported:
            script.detail.fully_reported = False
            self._settle_unreported(log, call, script, result, unreported, was_declined=bool(declined))

    def _settle_unreported(
        self, log: Log, call: Call, script: Item[Script], result: Result, steps: list[Step], *, was_declined: bool
    ) -> None:
        stop = None if was_declined else self._stopping_point(steps, result)
        printed = _printed_results(call.steps, result)
        reached = result.script_completed or not was_declined
        for step in steps:
            if stop and step is stop.step:
                self.by_output(log, step, stop.result)
                reached = result.script_completed
            elif stop and not result.script_completed and _was_cut_short_too(step, stop):
                self.by_output(log, step, Result([""], aborted=True))
            elif reached and not self._was_skipped(step, script, result):
                self._ran_unreported(log, step, printed.get(id(step), Result([""])), result)
            else:
                if step.request:
                    escalations.settle(log, step.request, "unconfirmed")
                if reached and step.is_command:
                    self.await_report(step)
            if step.item:
                # Its text and its output are in the script's records.
                step.item.offset = script.offset
                step.item.result_offset = None

    def _was_skipped(self, step: Step, script: Item[Script], result: Result) -> bool:
        """Whether there is evidence that a script did not take the branch that a step is in."""
        if not step.conditional:
            return False
        would_be_reported = self.reports_commands and (step.is_command or step.is_patch)
        return would_be_reported or _prints_rule_out(step, script, result)

    def _stopping_point(self, steps: list[Step], result: Result) -> _Stop | None:
        asking = [step for step in steps if step.request]
        if result.script_completed:
            caught = outputs.caught_refusal(result.parts) if asking else None
            return _Stop(asking[0], Result([""], notice=caught)) if caught else None
        if result.notice.startswith("SyntaxError") and "JSON" not in result.notice:
            return _Stop(steps[0], Result([""], never_started=True))
        acting = [step for step in steps if step.is_command or step.is_patch or step.request]
        named = [step for step in acting if step.is_command and step.text in result.notice]
        refused = outputs.refusal(result.notice) is not None
        refused_request = refused and not hook_blocks.in_output(result.notice)
        if named:
            step = named[0]
        elif asking and (refused_request or not self.reports_commands):
            # Without Codex's reports the earlier commands may have run, so the one that asked is the likeliest.
            step = asking[0]
        else:
            step = acting[0] if acting else steps[0]
        if refused or result.aborted or result.never_started:
            return _Stop(step, result)
        return _Stop(step, Result([""], never_started=self.reports_commands, aborted=not self.reports_commands))

    def _ran_unreported(self, log: Log, step: Step, own: Result, of_script: Result) -> None:
        """A command with no exit code either runs on, or was stopped by the sandbox, which Codex never reports."""
        self.by_output(log, step, own)
        if step.is_command and step.item and step.item.exit_code is None:
            step.item.outcome = "ran"
            self.await_report(step)
            if self.reports_commands and not step.request:
                self._note_sandbox_failure(step.item.text, of_script)

    def _note_sandbox_failure(self, command: str, result: Result) -> None:
        if line := outputs.sandbox_failure("\n".join(result.parts)):
            self.sandbox_failure = SandboxFailure(text.clip(command, 500), line)

    def await_report(self, step: Step) -> None:
        self.background.append(step)
        del self.background[:-_MAX_BACKGROUND]

    def _process_exited(self, log: Log, process: str | None, code: int) -> None:
        for step in self.background:
            if step.process == process and step.item:
                log.update(step.item).exit_code = code
                step.item.outcome = "failed" if code else "completed"
                if step.request:
                    log.update(step.request).exit_code = code


def _was_cut_short_too(step: Step, stop: _Stop) -> bool:
    """Whether a step ran beside the one at which its script stopped."""
    return step.parallel and stop.step.parallel and not stop.result.never_started


def _prints_rule_out(step: Step, script: Item[Script], result: Result) -> bool:
    """Whether a script printed too little or too much to have taken a step's branch."""
    is_whole = not script.detail.earlier_outputs and not any("truncated" in part for part in result.parts)
    # The first part is what is left of Codex's header. If it is not empty, the prints were joined to it.
    if not result.script_completed or not is_whole or result.parts[:1] != [""]:
        return False
    prints = len(result.parts) - 1
    return prints < step.fewest_prints or (step.most_prints is not None and prints > step.most_prints)


def _printed_results(steps: list[Step], result: Result) -> dict[int, Result]:
    """The results of its steps that a script printed whole, by the `id` of the step."""
    found = {}
    commands = [step for step in steps if step.is_command]
    printed = outputs.printed_results(result.parts)
    if len(printed) == len(commands):
        found = {id(step): own for step, own in zip(commands, printed, strict=True)}
    for tool, opening in (("request_permissions", '{"permissions"'), ("spawn_agent", '{"agent_id"')):
        calls = [step for step in steps if step.tool == tool]
        answers = [part for part in result.parts if part.startswith(opening)]
        for step, answer in zip(calls, answers, strict=False):
            found[id(step)] = Result([answer], notice=answer)
    return found
