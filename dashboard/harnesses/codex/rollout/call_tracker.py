"""Joins each tool call to Codex's report of it and to its output, so that it is one item however often it is logged.

A script's commands become items when Codex reports them. The ones that it does not report become items when the script
ends.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec import structs

from dashboard import text
from dashboard.harnesses.codex.rollout import escalations, hook_blocks, outputs, timing, tools
from dashboard.harnesses.codex.rollout.envelopes import UserCommand
from dashboard.harnesses.codex.rollout.executions import Execution
from dashboard.harnesses.codex.rollout.outcomes import Outcomes
from dashboard.harnesses.codex.rollout.outputs import Result
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.timing import CallTimer
from dashboard.harnesses.codex.rollout.tool_call import LABEL_LENGTH, Call, best_step, item_of
from dashboard.harnesses.codex.rollout.tools import Step, Wish
from dashboard.model.items import Command, Escalation, Item, Question, SavedRule, Script, ToolCall
from dashboard.model.session import Request, Session
from dashboard.model.work import PERSON_SECONDS
from dashboard.sources import git_work
from dashboard.sources.git_work import GitWork
from dashboard.sources.reader import Log
from dashboard.sources.values import mapping

_MAX_OPEN = 64


@dataclass(slots=True)
class CallTracker:
    outcomes: Outcomes = field(default_factory=Outcomes)
    timer: CallTimer = field(default_factory=CallTimer)
    git: GitWork = field(default_factory=GitWork)
    #: The calls that have no output yet, by id.
    open: dict[str, Call] = field(default_factory=dict)
    #: The cell that each open `wait` call waits on, by the call's id.
    waits: dict[str, str] = field(default_factory=dict)
    #: This turn's requests that nothing else still holds. A rule that is saved later is tied to one of them.
    answered: list[Item[Escalation]] = field(default_factory=list)
    last_output_at: float = 0
    #: How many of the user's own commands Codex has reported, and has yet to repeat in a message to the model.
    reported_by_user: int = 0

    def policy(self) -> Policy:
        return self.outcomes.policy

    def call(self, log: Log, call_id: str, tool: str, argument: object) -> None:
        self.timer.begin(log, call_id)
        if tool == "wait" and (cell := mapping(argument).get("cell_id")) is not None:
            self.waits[call_id] = str(cell)
            return
        if tool == "exec" and type(argument) is str:
            call = Call(call_id, log.at, script=log.add(Script(call_id=call_id), name=tool), unparsed=argument)
            if _may_ask(argument):
                call.parse(self.policy())
                self._ask_for_steps(log, call)
        else:
            step = tools.describe(tool, argument, self.policy())
            step.detail.call_id = call_id
            item_of(log, step)
            if tool == "write_stdin":
                step.process = str(mapping(argument).get("session_id"))
            call = Call(call_id, log.at, [step])
            if step.wish:
                self._ask_for_steps(log, call)
        self.open[call_id] = call
        if len(self.open) > _MAX_OPEN:
            oldest = next(iter(self.open))
            self._abandon(log, self.open.pop(oldest))

    def _ask_for_steps(self, log: Log, call: Call) -> None:
        for position, step in enumerate(call.steps):
            if not step.wish:
                continue
            request = self._ask(log, call, step, step.wish)
            earlier = [other for other in call.steps[:position] if not (other.parallel and step.parallel)]
            if any(other.wish for other in earlier):
                # It waits behind another request of its script, so nobody has been asked about it yet.
                request.outcome = "unconfirmed"
            request.detail.behind = any(other.is_command() and not other.wish for other in earlier)

    def _ask(self, log: Log, call: Call, step: Step, wish: Wish) -> Item[Escalation]:
        step.request = escalations.add(log, wish, step.shown(), step.tool)
        call.request_count += 1
        escalation = step.request.detail
        escalation.request_id = f"{call.id}:{call.request_count}"
        escalation.auto_review = self.policy().auto_review
        escalation.covered = escalation.kind == "command" and self.policy().allowed_prefixes.cover(step.text)
        escalation.after_failure = self.outcomes.sandbox_failure
        self.outcomes.sandbox_failure = None
        return step.request

    def reported(self, log: Log, ran: Execution) -> None:
        self._join_report(log, ran)
        if ran.started_at and ran.held_ms >= 1000 * PERSON_SECONDS:
            log.took("unknown", ran.started_at, ran.started_at + ran.held_ms / 1000)
        if ran.step.is_command() and git_work.may_concern(ran.step.text):
            self.git.ran(log, ran.step.text, ran.output, has_succeeded=ran.status == "completed")
        elif ran.status == "completed" and git_work.opens_pull_request(ran.step.tool):
            self.git.tool_opened(log, ran.output)

    def _join_report(self, log: Log, ran: Execution) -> None:
        outcomes = self.outcomes
        if ran.step.is_command() and ran.started_at is not None:
            outcomes.reports_commands = True
        if ran.by_user:
            self.reported_by_user += 1
        direct = self.open.get(ran.call_id)
        if direct and not direct.script:
            outcomes.by_report(log, direct.steps[0], ran)
            return
        scripts = [] if ran.by_user else [call for call in self.open.values() if call.script]
        if outcomes.background and (late := self._background_step(ran, scripts)):
            outcomes.background.remove(late)
            outcomes.by_report(log, late, ran)
        elif scripts:
            call = self._script_that_ran(ran, scripts)
            outcomes.by_report(log, self._step_of(log, call, ran), ran)
            if call.request_count:
                _open_next_request(log, call)
        elif ran.by_user or ran.call_id.startswith("exec-"):
            outcomes.by_report(log, ran.step, ran)

    def ran_by_user(self, log: Log, ran: UserCommand) -> None:
        """Codex tells the model of a command that the user ran. Some versions have no other record of it."""
        if self.reported_by_user:
            self.reported_by_user -= 1
            return
        item = log.add(Command(by_user=True), text.clip(ran.command, tools.LONGEST_COMMAND), "exec_command")
        item.outcome = "failed" if ran.exit_code else "completed"
        item.exit_code = ran.exit_code
        item.duration_ms = ran.duration_ms
        item.result_offset = log.offset

    def is_calling(self, tool: str) -> bool:
        return any(step.tool == tool for call in self.open.values() for step in call.planned(self.policy()))

    def _background_step(self, ran: Execution, scripts: list[Call]) -> Step | None:
        """The step that a report is about, if that step's call has already ended."""
        began_in_open_script = bool(scripts) and (ran.started_at is None or ran.started_at >= scripts[-1].at)
        for step in reversed(self.outcomes.background):
            if step.detail.call_id:
                if step.detail.call_id == ran.call_id:
                    return step
            elif not began_in_open_script and type(step.detail) is type(ran.step.detail) and step.fits(ran.step.text):
                return step
        return None

    def _script_that_ran(self, ran: Execution, scripts: list[Call]) -> Call:
        if len(scripts) == 1:
            return scripts[0]
        for call in scripts:
            call.parse(self.policy())
        return next((call for call in scripts if best_step(call.steps, ran.step)), scripts[-1])

    def _step_of(self, log: Log, call: Call, ran: Execution) -> Step:
        if ran.step.is_other_tool():
            call.parse(self.policy())
        elif call.unparsed is not None:
            call.reported_commands.append(ran.step.text)
        step = best_step(call.steps, ran.step) or ran.step
        if step.reported:
            # This is another round of a loop, which is an item and a request of its own.
            step = structs.replace(step, item=None, request=None, let_out=None)
            if step.wish:
                self._ask(log, call, step, step.wish).at = min(log.at, ran.started_at or log.at)
        step.detail.in_script = True
        if call.script and not call.script.text:
            log.update(call.script).text = text.clip(ran.step.text or step.tool, LABEL_LENGTH)
            call.script.detail.fully_reported = True
        return step

    def output(self, log: Log, call_id: str, output: object) -> None:
        began = self.timer.end(log, call_id)
        if call_id in self.waits:
            cell = self.waits.pop(call_id)
            call_id = next((call.id for call in self.open.values() if call.cell == cell), "")
        call = self.open.get(call_id)
        if call is None:
            return
        result = outputs.result(output)
        if call.script and result.script_state == "running":
            call.cell = result.cell
            log.update(call.script).detail.earlier_outputs.append(log.offset)
            self._note_git_work(log, call, result)
            return
        del self.open[call_id]
        if call.script:
            call.script.result_offset = log.offset
            self.outcomes.of_script(log, call, call.script, result)
        else:
            if call.at < self.last_output_at:  # It ran beside another.
                started_at = log.at - (result.seconds or 0)
                result.queued = started_at - self.last_output_at < escalations.OVERHEAD_SECONDS
            self.outcomes.by_output(log, call.steps[0], result)
        self._note_git_work(log, call, result)
        timing.note_waits(log, call, result, self.policy(), began, self.last_output_at)
        if (size := sum(map(len, result.parts))) >= ToolCall.LARGE_OUTPUT and (
            item := call.script or call.steps[0].item
        ):
            log.update(item).detail.output_size = size
        self.last_output_at = log.at
        if result.notice:
            self._add_blocks(log, call, result.notice)
        for step in call.steps:
            if step.request and all(step is not other for other in self.outcomes.background):
                self.answered = [*self.answered[-_MAX_OPEN:], step.request]

    def _note_git_work(self, log: Log, call: Call, result: Result) -> None:
        """For the commands that Codex does not report. One that runs on prints into the output of `write_stdin`."""
        commands: list[str] = []
        for step in call.steps:
            if step.tool == "write_stdin":
                running = [each.text for each in self.outcomes.background if step.process in (None, each.process)]
                commands += filter(git_work.may_concern, running)
            elif step.reported:
                continue
            elif step.is_command():
                if git_work.may_concern(step.text):
                    commands.append(step.text)
            elif git_work.opens_pull_request(step.tool) and result.outcome == "completed":
                self.git.tool_opened(log, "\n".join(result.parts))
        if commands:
            command = "\n".join(commands)
            results = [result, *outputs.printed_results(result.parts)]
            printed = "\n".join(part for each in results for part in each.parts)
            self.git.ran(log, command, printed, has_succeeded=all(each.outcome == "completed" for each in results))

    def _add_blocks(self, log: Log, call: Call, notice: str) -> None:
        """A hook's block and a refused host show only in the text that replaced a call's output."""
        block, refused = hook_blocks.in_output(notice), outputs.refused_host(notice)
        if not block and not refused:
            return
        commands = [step.shown() for step in call.planned(self.policy()) if step.is_command() or step.is_patch()]
        first = commands[0] if commands else ""
        if block:
            hook_blocks.add(log, block, subject=text.clip(first, 300))
        if refused:
            command = next((command for command in commands if refused.host in command), first)
            escalations.add_network(log, refused.host, command, refused.refusal, allowed=False)

    def end_turn(self, log: Log) -> None:
        for call in self.open.values():
            self._abandon(log, call)
        self.timer.began = {}
        self.open = {}
        self.waits = {}
        self.answered = []
        self.outcomes.sandbox_failure = None

    def _abandon(self, log: Log, call: Call) -> None:
        if call.script and call.cell:
            # A script gives its first output only after its prompt is answered, so its request was allowed.
            self.outcomes.of_script(log, call, call.script, Result([], script_state="completed"))
            return
        for step in call.steps:
            if step.request and step.request.outcome is None:
                escalations.settle(log, step.request, "abandoned")
                self.outcomes.await_report(step)

    def _requests_of_open_calls(self) -> list[Item[Escalation]]:
        return [step.request for call in self.open.values() for step in call.steps if step.request]

    def rules_saved(self, log: Log, prefixes: list[list[str]]) -> None:
        """Only a person's answer saves a rule. Some versions log that before the call's output, and others after."""
        requests = [*self.answered, *self._requests_of_open_calls()]
        requests += [step.request for step in self.outcomes.background if step.request]
        turn_start = log.session.turn.started_at or 0
        requests = [request for request in requests if request.at >= turn_start]
        for prefix in prefixes:
            if prefix in self.policy().allowed_prefixes.listed:
                continue
            if fitting := [request for request in requests if _could_have_saved(request, prefix)]:
                escalation = log.update(max(fitting, key=lambda request: request.id)).detail
                escalation.decided_by = "user"
                escalation.inferred = False
                escalation.saved_rule = prefix
            log.add(SavedRule(prefix))
            self.policy().allowed_prefixes.add(prefix)

    def reviewed(self, log: Log) -> None:
        """The auto-reviewer has answered. It takes the requests in order."""
        for request in self._requests_of_open_calls():
            if request.outcome is None and not request.detail.reviewed:
                log.update(request).detail.reviewed = True
                return

    def describe(self, session: Session) -> None:
        """Note in a session's summary what its open calls are doing or asking."""
        turn = session.turn
        for call in self.open.values():
            steps = [step for step in call.planned(self.policy()) if not step.reported]
            if steps or call.script:
                turn.doing = steps[0].doing() if steps else "running a script"
                turn.is_editing = bool(steps) and steps[0].is_patch()
            if all(step.tool != "wait_agent" for step in steps):
                turn.call_at = turn.call_at or call.at
            folders = (step.detail.folder for step in steps if isinstance(step.detail, Command))
            turn.call_folders = tuple(dict.fromkeys([*turn.call_folders, *folders]))
            # A script that has given its first output is past its prompts.
            if call.cell is None:
                for step in steps:
                    session.request = session.request or _open_request(call, step)


def _may_ask(script: str) -> bool:
    """A script that cannot ask for anything need not be parsed when it starts."""
    asks_to_leave_sandbox = "_escalated" in script or "with_additional_permissions" in script
    return asks_to_leave_sandbox or "apply_patch" in script or "request_" in script


def _could_have_saved(request: Item[Escalation], prefix: list[str]) -> bool:
    if request.outcome not in (None, "allowed") or request.detail.saved_rule:
        return False
    return request.detail.prefix_rule == prefix or all(word in request.text for word in prefix)


def _open_request(call: Call, step: Step) -> Request | None:
    if isinstance(step.detail, Question) and step.detail.blocking:
        request_id = f"{call.id}:question:{step.detail.script_position}"
        return Request(request_id, "question", "user", call.at, step.shown(), tuple(step.detail.options))
    item = step.request
    if item is None or item.outcome is not None:
        return None
    escalation = item.detail
    request = Request(escalation.request_id, escalation.kind, "user", item.at or call.at, text.clip(item.text, 1000))
    request = structs.replace(request, folder=escalation.folder, reason=escalation.justification or None)
    if escalation.covered:
        return structs.replace(request, waits_for="rule")
    if escalation.auto_review:
        return structs.replace(request, waits_for="reviewer")
    return request


def _open_next_request(log: Log, call: Call) -> None:
    """Once one request of a script is settled, its next one is what Codex would be asking about."""
    waiting = [step.request for step in call.steps if step.request and not step.reported]
    if waiting and all(request.outcome == "unconfirmed" for request in waiting):
        request = log.update(waiting[0])
        request.outcome = None
        request.at = log.at
