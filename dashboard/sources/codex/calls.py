"""Joins each tool call to Codex's records of it and to its output, so that it is one item however often it is logged.

A script's commands become items when Codex reports them, and the unreported ones when the script ends.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from dashboard import text
from dashboard.events import Item, Session
from dashboard.sources.codex import outputs, script, tools
from dashboard.sources.codex.escalations import Escalations, elapsed_ms, wait_ms
from dashboard.sources.codex.executions import Execution
from dashboard.sources.codex.outputs import Refusal, Result
from dashboard.sources.codex.policy import Policy, writable_paths
from dashboard.sources.codex.tools import Step
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping, parse, string

_MAY_ESCALATE = ("require_escalated", "with_additional_permissions", "with_escalated", "apply_patch", "request_")
_MAX_OPEN = 64
#: A script is labelled by the start of the first thing that it did.
_SCRIPT_LABEL = 80
_MAX_BACKGROUND = 32


@dataclass(slots=True)
class Call:
    at: float
    steps: list[Step] = field(default_factory=list)
    script: Item | None = None
    #: A script that has not been parsed. Most never need to be, since Codex reports their commands.
    source: str | None = None
    #: The commands reported while it was unparsed.
    ran: list[str] = field(default_factory=list)
    #: The cell in which a script goes on after its first output.
    cell: str | None = None

    def planned(self, policy: Policy) -> list[Step]:
        """The steps, without changing the call."""
        if self.source is None:
            return self.steps
        steps = []
        for position, found in enumerate(script.tool_calls(self.source)):
            step = tools.describe(found.tool, found.argument, policy)
            step.conditional, step.repeats, step.data["position"] = found.conditional, found.repeats, position
            steps.append(step)
        for command in self.ran:
            if match := _best(steps, "command", command):
                match.reported = True
        return steps

    def parse(self, policy: Policy) -> None:
        self.steps, self.source, self.ran = self.planned(policy), None, []


def _best(steps: list[Step], kind: str, what: str) -> Step | None:
    """The step that a report is about: the first unreported one that fits, literal before computed."""
    fitting = [step for step in steps if step.kind == kind and (kind == "patch" or step.fits(what))]
    waiting = [step for step in fitting if not step.reported]
    exact = [step for step in waiting if kind == "patch" and set(step.text.split(", ")) == set(what.split(", "))]
    exact += [step for step in waiting if step.text == what]
    return next(iter(exact or waiting or [step for step in fitting if step.repeats]), None)


@dataclass(slots=True)
class Calls:
    policy: Policy = field(default_factory=Policy)
    escalations: Escalations = field(default_factory=Escalations)
    open: dict[str, Call] = field(default_factory=dict)
    #: `wait` calls, and the cell that each waits on.
    waits: dict[str, str] = field(default_factory=dict)
    #: Commands whose call has ended without their exit.
    background: list[Step] = field(default_factory=list)
    #: This turn's other ended requests, for a saved rule to be tied to.
    answered: list[Step] = field(default_factory=list)
    #: Whether this file has a record of each command. If so, a missing one is evidence.
    reports_commands: bool = False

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
            step.item = _add(log, step)
            if tool == "write_stdin":
                step.process = str(mapping(argument).get("session_id"))
            call.steps = [step]
        queued = False
        for position, step in enumerate(call.steps):
            if step.wants:
                step.request = self.escalations.ask(log, self.policy, step, queued=queued)
                if any(earlier.kind == "command" and not earlier.wants for earlier in call.steps[:position]):
                    step.request.data["behind"] = True
                queued = True
        self.open[call_id] = call
        if len(self.open) > _MAX_OPEN:
            self._abandon(log, self.open.pop(next(iter(self.open))))

    def reported(self, log: Log, ran: Execution) -> None:
        kind, what = ran.step.kind, ran.step.text
        self.reports_commands |= kind == "command" and ran.started_at is not None
        direct = self.open.get(ran.call_id)
        if direct and not direct.script:
            self._conclude(log, direct.steps[0], ran)
            return
        scripts = [call for call in self.open.values() if call.script and not ran.by_user]
        if late := self._late(ran, scripts):
            self.background.remove(late)
            self._conclude(log, late, ran)
        elif scripts:
            for call in scripts if len(scripts) > 1 else ():
                call.parse(self.policy)
            call = next((call for call in scripts if _best(call.steps, kind, what)), scripts[-1])
            self._conclude(log, self._step_of(log, call, ran), ran)
            self._promote(log, call)
        elif ran.by_user or ran.call_id.startswith("exec-"):
            self._conclude(log, ran.step, ran)

    def _late(self, ran: Execution, scripts: list[Call]) -> Step | None:
        began_in_script = scripts and (ran.started_at is None or ran.started_at >= scripts[-1].at)
        for step in reversed(self.background):
            if step.call_id:
                if step.call_id == ran.call_id:
                    return step
            elif not began_in_script and step.kind == ran.step.kind and step.fits(ran.step.text):
                return step
        return None

    def _step_of(self, log: Log, call: Call, ran: Execution) -> Step:
        if call.source is not None:
            call.ran.append(ran.step.text)
        step = _best(call.steps, ran.step.kind, ran.step.text) or ran.step
        if step.reported:  # Another round of a loop.
            step = replace(step, item=None, request=None, data=dict(step.data))
            if step.wants:
                step.request = self.escalations.ask(log, self.policy, step, queued=False)
                step.request.at = min(log.at, ran.started_at or log.at)
        step.data["nested"] = True
        if call.script and not call.script.text:
            log.update(call.script).text = text.clip(ran.step.text, _SCRIPT_LABEL)
            call.script.data["reported"] = True
        return step

    def _conclude(self, log: Log, step: Step, ran: Execution) -> None:
        step.reported = True
        item = step.item = log.update(step.item) if step.item else _add(log, step)
        if ran.step.text and (step.kind == "patch" or script.UNKNOWN in step.text):
            item.text = ran.step.text
            item.data |= ran.step.data
        item.outcome, item.exit_code, item.result_offset = ran.status, ran.exit_code, log.offset
        item.duration_ms = ran.running_ms if step.kind == "command" else None
        if not (request := step.request):
            return
        if step.kind == "command":
            request.text, request.exit_code = item.text, ran.exit_code
            request.data["shell"] = ran.program
        waited = wait_ms(request, ran.started_at, ran.held_ms) if ran.started_at else None
        if ran.status == "declined":
            self.escalations.settle(log, request, "denied", waited)
        else:
            self.escalations.allow(log, request, waited, held_ms=ran.held_ms)

    def _promote(self, log: Log, call: Call) -> None:
        """Once a script's request is settled, its next one is what Codex would be asking about."""
        waiting = [step.request for step in call.steps if step.request and not step.reported]
        if waiting and all(request.outcome == "unconfirmed" for request in waiting):
            log.update(waiting[0]).outcome, waiting[0].at = None, log.at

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
            log.update(call.script).result_offset = log.offset
            self._end_script(log, call, call.script, result)
        else:
            self._end_step(log, call.steps[0], result)
        if result.notice:
            self._traces(log, call, result.notice)
        kept = [id(step) for step in self.background]
        self.answered += [step for step in call.steps if step.request and id(step) not in kept]
        del self.answered[:-_MAX_BACKGROUND]

    def _end_step(self, log: Log, step: Step, result: Result) -> None:
        item = step.item = log.update(step.item) if step.item else _add(log, step)
        refusal = outputs.refusal(result.notice) if step.request or step.kind in ("command", "patch") else None
        failed = bool(result.exit_code) or outputs.never_started(result.notice)
        if not step.reported:
            item.outcome = (
                "declined" if refusal else "aborted" if result.aborted else "failed" if failed else "completed"
            )
            item.exit_code, item.result_offset = result.exit_code, log.offset
            if step.kind == "command" and result.seconds is not None:
                item.duration_ms = round(result.seconds * 1000)
            if step.kind == "command" and (result.process or result.aborted):
                item.outcome = "aborted" if result.aborted else "background"
                step.process = result.process
                self._keep(step)
        if step.tool == "write_stdin" and result.exit_code is not None:
            self._process_exited(log, step.process, result.exit_code)
        elif step.kind == "subagent" and (child := string(mapping(parse(result.notice)).get("agent_id"))):
            item.data["thread"] = child
        if step.request:
            self._decide(log, step, step.request, result, refusal)
        elif step.kind == "command" and result.exit_code and (line := outputs.sandbox_failure(result.parts[0])):
            self.escalations.failure = [text.clip(item.text, 500), line]

    def _decide(self, log: Log, step: Step, request: Item, result: Result, refusal: Refusal | None) -> None:
        escalations = self.escalations
        if refusal:
            escalations.refuse(log, request, refusal)
        elif step.reported:
            if request.outcome == "denied" and result.aborted:
                log.update(request).data["decided_by"] = "user"
            elif request.outcome == "allowed" and result.ran and "wait_ms" not in request.data:
                escalations.allow(log, request, elapsed_ms(log, request, result.seconds or 0))
        elif result.aborted or result.notice.startswith("request_permissions was cancelled"):
            escalations.settle(log, request, "aborted")
        elif outputs.never_started(result.notice):
            escalations.settle(log, request, "unconfirmed")
        elif step.tool == "request_permissions" and "permissions" in (grant := mapping(parse(result.notice))):
            self._granted(log, request, grant)
        else:
            request.exit_code = result.exit_code
            escalations.allow(log, request, elapsed_ms(log, request, result.seconds or 0) if result.ran else None)

    def _granted(self, log: Log, request: Item, grant: dict[str, object]) -> None:
        """`request_permissions` does nothing but wait for its answer, which is the part that was granted."""
        waited = elapsed_ms(log, request)
        self.escalations.allow(log, request, waited, held_ms=waited or 0)
        if granted := tools.permissions_text(grant["permissions"]):
            request.data["reason"] = f"granted for the {string(grant.get('scope')) or 'turn'}: {granted}"
            folders = self.policy.granted if grant.get("scope") == "session" else self.policy.writable
            folders += writable_paths(mapping(grant["permissions"]))
        else:
            request.outcome = "denied"

    def _end_script(self, log: Log, call: Call, item: Item, result: Result) -> None:
        completed = result.script == "completed"
        item.outcome = "completed" if completed else "aborted" if result.aborted else "failed"
        item.duration_ms = max(0, round((log.at - call.at) * 1000))
        source = call.source
        if source and len(call.ran) >= source.count("tools.") == source.count("tools.exec_command"):
            return
        call.parse(self.policy)
        item.text = item.text or text.clip(next((step.shown or step.tool for step in call.steps), ""), _SCRIPT_LABEL)
        self._end_steps(log, call, item, result)

    def _end_steps(self, log: Log, call: Call, whole: Item, result: Result) -> None:
        """Settle what Codex did not report, from how the script ended."""
        left = [step for step in call.steps if not step.reported]
        if left:
            whole.data.pop("reported", None)
        declined = [step for step in call.steps if step.item and step.item.outcome == "declined"]
        for step in declined:
            self._end_step(log, step, result)
        commands = [step for step in call.steps if step.kind == "command"]
        printed = outputs.printed_results(result.parts)
        own = dict(zip(map(id, commands), printed, strict=False)) if len(printed) == len(commands) else {}
        stopped_at, ending = (None, result) if declined else self._stopping_point(left, result)
        reached = not declined or result.script == "completed"
        for step in left:
            reportable = self.reports_commands and step.kind in ("command", "patch")
            step.data["nested"] = True
            if step is stopped_at:
                self._end_step(log, step, ending)
                reached = result.script == "completed"
            elif reached and not (step.conditional and reportable):
                self._end_step(log, step, own.get(id(step)) or Result([""], notice=self._printed(step, result)))
                if step.kind == "command" and step.item and step.item.exit_code is None:
                    self._unfinished(step, step.item, result)
            else:
                if step.request:
                    self.escalations.settle(log, step.request, "unconfirmed")
                if reached and step.kind == "command":
                    self._keep(step)
            if step.item:  # Its text and its output are in the script's records.
                step.item.offset, step.item.result_offset = whole.offset, None

    def _stopping_point(self, left: list[Step], result: Result) -> tuple[Step | None, Result]:
        """The step at which a script was refused or cut short, and the result for that step."""
        asking = [step for step in left if step.request]
        if result.script == "completed":
            caught = outputs.caught_refusal(result.parts) if asking else None
            return (asking[0], Result([""], notice=caught)) if caught else (None, result)
        acting = [step for step in left if step.kind in ("command", "patch") or step.request]
        named = [step for step in acting if step.kind == "command" and step.text in result.notice]
        refused = outputs.refusal(result.notice) is not None
        # Without Codex's reports the earlier commands may have run, so blame the one that asked.
        blamed = asking if (refused and not outputs.hook_block(result.notice)) or not self.reports_commands else []
        step = next(iter(named or blamed or acting or left), None)
        if refused or result.aborted or outputs.never_started(result.notice):
            return step, result
        return step, Result([""], notice="error: ") if self.reports_commands else Result([""], aborted=True)

    @staticmethod
    def _printed(step: Step, result: Result) -> str:
        wanted = '{"permissions"' if step.tool == "request_permissions" else '{"agent_id"'
        return next((part for part in result.parts if part.startswith(wanted)), "")

    def _unfinished(self, step: Step, item: Item, result: Result) -> None:
        """A script's command with no known exit: it runs on, or the sandbox stopped it, which Codex never reports."""
        item.outcome = "ran"
        self._keep(step)
        if self.reports_commands and not step.request and (line := outputs.sandbox_failure("\n".join(result.parts))):
            self.escalations.failure = [text.clip(item.text, 500), line]

    def _keep(self, step: Step) -> None:
        self.background.append(step)
        del self.background[:-_MAX_BACKGROUND]

    def _process_exited(self, log: Log, process: str | None, code: int) -> None:
        for step in self.background:
            if step.process == process and step.item:
                log.update(step.item).outcome, step.item.exit_code = "failed" if code else "completed", code
                if step.request:
                    log.update(step.request).exit_code = code

    def _traces(self, log: Log, call: Call, notice: str) -> None:
        """Hook blocks and refused hosts show only in what replaced a call's output."""
        block, host = outputs.hook_block(notice), outputs.blocked_host(notice)
        if not block and not host:
            return
        named = [step.shown for step in call.planned(self.policy) if step.kind in ("command", "patch")]
        if block:
            hook_trace(log, *block, subject=text.clip(next(iter(named), ""), 300))
        if host:
            command = next((command for command in named if host[0] in command), next(iter(named), ""))
            self.escalations.network(log, host[0], command, "denied", host[1])

    def end_turn(self, log: Log) -> None:
        for call in self.open.values():
            self._abandon(log, call)
        self.open, self.waits, self.answered, self.escalations.failure = {}, {}, [], None

    def _abandon(self, log: Log, call: Call) -> None:
        if call.script and call.cell:  # It yielded, which it does only once its prompt is answered.
            self._end_script(log, call, log.update(call.script), Result([], script="completed"))
            return
        for step in call.steps:
            if step.request and step.request.outcome is None:
                self.escalations.settle(log, step.request, "abandoned")
                self._keep(step)

    def requests(self) -> list[Item]:
        return [step.request for call in self.open.values() for step in call.steps if step.request]

    def rules_saved(self, log: Log, prefixes: list[list[str]]) -> None:
        """Only a person's answer saves a rule. Some versions say so before the output, and others after."""
        ended = [step.request for step in self.background + self.answered if step.request]
        turn_start = log.session.turn_started_at or 0
        recent = sorted((r for r in ended + self.requests() if r.at >= turn_start), key=lambda request: request.id)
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
        if request := next((r for r in self.requests() if r.outcome is None and "reviewed" not in r.data), None):
            log.update(request).data["reviewed"] = True

    def describe(self, session: Session) -> None:
        """Note in a session's summary what its open calls are doing or asking."""
        for call in self.open.values():
            steps = [step for step in call.planned(self.policy) if not step.reported]
            if steps or call.script:
                session.doing = steps[0].doing() if steps else "running a script"
            if all(step.tool != "wait_agent" for step in steps):
                session.call_at = session.call_at or call.at
            for step in steps if session.request is None and call.cell is None else ():
                if step.data.get("blocking"):
                    session.request, session.request_at, session.request_text = "answer", call.at, step.shown
                    break
                if step.request and step.request.outcome is None:
                    data = step.request.data
                    session.request = (
                        "rule" if data.get("covered") else "review" if data.get("auto_review") else "approval"
                    )
                    session.request_at, session.request_text = step.request.at, text.clip(step.request.text, 1000)
                    break


def _add(log: Log, step: Step) -> Item:
    item = log.add(step.kind, step.shown, step.tool)
    item.data = dict(step.data)
    if step.kind == "plan" and not log.inherited:
        log.session.plan_step = step.shown or None
    return item


def hook_trace(log: Log, event: str, reason: str, subject: str = "") -> None:
    """A hook's block, as the rollout shows it."""
    trace = log.add("hook", source="rollout", event=event)
    note_failure(trace, reason)
    trace.outcome = "blocked"
    if subject:
        trace.data["subject"] = subject
    log.session.failed_hooks += not log.inherited
