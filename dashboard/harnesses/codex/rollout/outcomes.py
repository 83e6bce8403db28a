"""How each step ended: by Codex's report of it, by its output, or by how its script ended."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard import text
from dashboard.events import Item, Json
from dashboard.harnesses.codex.rollout import outputs, tools
from dashboard.harnesses.codex.rollout.escalations import Escalations, elapsed_ms, wait_ms
from dashboard.harnesses.codex.rollout.executions import Execution
from dashboard.harnesses.codex.rollout.outputs import Refusal, Result
from dashboard.harnesses.codex.rollout.policy import Policy, writable_paths
from dashboard.harnesses.codex.rollout.script import UNKNOWN
from dashboard.harnesses.codex.rollout.tool_call import LABEL_LENGTH, Call, item_of
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping, parse, string

_MAX_BACKGROUND = 32


@dataclass(slots=True)
class Endings:
    policy: Policy = field(default_factory=Policy)
    escalations: Escalations = field(default_factory=Escalations)
    #: Commands whose call has ended without their exit.
    background: list[Step] = field(default_factory=list)
    #: Whether this file has a record of each command. If so, a missing one is evidence.
    reports_commands: bool = False

    def by_report(self, log: Log, step: Step, ran: Execution) -> None:
        step.reported = True
        item = item_of(log, step)
        if ran.step.text and (step.kind == "patch" or UNKNOWN in step.text):
            item.text = ran.step.text
            item.data |= ran.step.data
        item.outcome, item.exit_code, item.result_offset = ran.status, ran.exit_code, log.offset
        item.duration_ms = ran.running_ms if step.kind == "command" else None
        if not (request := step.request):
            return
        if step.kind == "command":
            request.text, request.exit_code, request.data["shell"] = item.text, ran.exit_code, ran.program
        waited = wait_ms(request, ran.started_at, ran.held_ms) if ran.started_at else None
        if ran.status == "declined":
            self.escalations.settle(log, request, "denied", waited)
        else:
            self.escalations.allow(log, request, waited, held_ms=ran.held_ms)

    def by_output(self, log: Log, step: Step, result: Result) -> None:
        item, is_command = item_of(log, step), step.kind == "command"
        refusal = outputs.refusal(result.notice) if step.request or is_command or step.kind == "patch" else None
        if not step.reported:
            item.outcome = "declined" if refusal else result.outcome
            item.exit_code, item.result_offset = result.exit_code, log.offset
            if is_command and result.seconds is not None:
                item.duration_ms = round(result.seconds * 1000)
            if is_command and (result.process or result.aborted):
                item.outcome, step.process = "aborted" if result.aborted else "background", result.process
                self.await_report(step)
        if step.tool == "write_stdin" and result.exit_code is not None:
            self._process_exited(log, step.process, result.exit_code)
        elif step.kind == "subagent" and (child := string(mapping(parse(result.notice)).get("agent_id"))):
            item.data["thread"] = child
        if step.request:
            self._decide(log, step, step.request, result, refusal)
        elif is_command and result.exit_code:
            self._note_sandbox_failure(item, result)

    def _decide(self, log: Log, step: Step, request: Item, result: Result, refusal: Refusal | None) -> None:
        escalations, waited = self.escalations, elapsed_ms(log, request, result.seconds or 0) if result.ran else None
        if refusal:
            escalations.refuse(log, request, refusal)
        elif step.reported:
            if request.outcome == "denied" and result.aborted:
                log.update(request).data["decided_by"] = "user"
            elif request.outcome == "allowed":
                escalations.allow(log, request, waited)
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
            escalations.allow(log, request, waited)

    def _granted(self, log: Log, request: Item, grant: Json) -> None:
        """`request_permissions` does nothing but wait for its answer, which is the part that was granted."""
        waited = elapsed_ms(log, request)
        self.escalations.allow(log, request, waited, held_ms=waited or 0)
        if granted := tools.permissions_text(grant["permissions"]):
            request.data["reason"] = f"granted for the {string(grant.get('scope')) or 'turn'}: {granted}"
            folders = self.policy.granted if grant.get("scope") == "session" else self.policy.writable
            folders += writable_paths(mapping(grant["permissions"]))
        else:
            request.outcome = "denied"

    def of_script(self, log: Log, call: Call, whole: Item, result: Result) -> None:
        """Settle the script, and those of its steps that Codex did not report."""
        completed = result.script == "completed"
        log.update(whole).outcome = "completed" if completed else "aborted" if result.aborted else "failed"
        whole.duration_ms = max(0, round((log.at - call.at) * 1000))
        if call.is_fully_reported:
            return
        call.parse(self.policy)
        whole.text = whole.text or text.clip(next((step.shown or step.tool for step in call.steps), ""), LABEL_LENGTH)
        if left := [step for step in call.steps if not step.reported]:
            whole.data.pop("reported", None)
        declined = [step for step in call.steps if step.item and step.item.outcome == "declined"]
        for step in declined:
            self.by_output(log, step, result)
        stopped_at, ending = (None, result) if declined else self._stopping_point(left, result)
        printed, reached = _printed(call.steps, result), completed or not declined
        for step in left:
            would_be_reported = self.reports_commands and step.kind in ("command", "patch")
            skipped = step.conditional and (would_be_reported or _prints_rule_out(step, whole, result))
            if step is stopped_at:
                self.by_output(log, step, ending)
                reached = completed
            elif stopped_at and not completed and step.parallel and stopped_at.parallel and not ending.never_started:
                self.by_output(log, step, Result([""], aborted=True))
            elif reached and not skipped:
                self._ran_unreported(log, step, printed.get(id(step), Result([""])), result)
            else:
                if step.request:
                    self.escalations.settle(log, step.request, "unconfirmed")
                if reached and step.kind == "command":
                    self.await_report(step)
            if step.item:  # Its text and its output are in the script's records.
                step.item.offset, step.item.result_offset = whole.offset, None

    def _stopping_point(self, left: list[Step], result: Result) -> tuple[Step | None, Result]:
        """The step at which a script was refused or cut short, and the result for that step."""
        asking = [step for step in left if step.request]
        if result.script == "completed":
            caught = outputs.caught_refusal(result.parts) if asking else None
            return (asking[0], Result([""], notice=caught)) if caught else (None, result)
        if result.notice.startswith("SyntaxError") and "JSON" not in result.notice:
            return next(iter(left), None), Result([""], never_started=True)
        acting = [step for step in left if step.kind in ("command", "patch") or step.request]
        named = [step for step in acting if step.kind == "command" and step.text in result.notice]
        refused = outputs.refusal(result.notice) is not None
        # Without Codex's reports the earlier commands may have run, so blame the one that asked.
        blamed = asking if (refused and not outputs.hook_block(result.notice)) or not self.reports_commands else []
        step = next(iter(named or blamed or acting or left), None)
        if refused or result.aborted or result.never_started:
            return step, result
        return step, Result([""], never_started=self.reports_commands, aborted=not self.reports_commands)

    def _ran_unreported(self, log: Log, step: Step, own: Result, whole: Result) -> None:
        """With no exit printed, a command runs on, or the sandbox stopped it, which Codex never reports."""
        self.by_output(log, step, own)
        if step.kind == "command" and step.item and step.item.exit_code is None:
            step.item.outcome = "ran"
            self.await_report(step)
            if self.reports_commands and not step.request:
                self._note_sandbox_failure(step.item, whole)

    def _note_sandbox_failure(self, command: Item, result: Result) -> None:
        if line := outputs.sandbox_failure("\n".join(result.parts)):
            self.escalations.failure = [text.clip(command.text, 500), line]

    def await_report(self, step: Step) -> None:
        self.background.append(step)
        del self.background[:-_MAX_BACKGROUND]

    def _process_exited(self, log: Log, process: str | None, code: int) -> None:
        for step in self.background:
            if step.process == process and step.item:
                log.update(step.item).outcome, step.item.exit_code = "failed" if code else "completed", code
                if step.request:
                    log.update(step.request).exit_code = code


def _prints_rule_out(step: Step, script: Item, result: Result) -> bool:
    """Whether a script printed too little or too much to have taken a step's branch."""
    is_whole = "earlier_outputs" not in script.data and not any("truncated" in part for part in result.parts)
    if result.script != "completed" or not is_whole or result.parts[:1] != [""]:
        return False
    pieces = len(result.parts) - 1  # The first is what is left of Codex's header.
    return pieces < step.fewest_prints or (step.most_prints is not None and pieces > step.most_prints)


def _printed(steps: list[Step], result: Result) -> dict[int, Result]:
    """What a script printed of its steps' results, by the identity of the step."""
    commands, results = [step for step in steps if step.kind == "command"], outputs.printed_results(result.parts)
    found = dict(zip(map(id, commands), results, strict=True)) if len(results) == len(commands) else {}
    for tool, opening in (("request_permissions", '{"permissions"'), ("spawn_agent", '{"agent_id"')):
        answers = (Result([part], notice=part) for part in result.parts if part.startswith(opening))
        found |= zip((id(step) for step in steps if step.tool == tool), answers, strict=False)
    return found
