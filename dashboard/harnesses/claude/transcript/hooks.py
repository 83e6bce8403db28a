"""The hook runs that a transcript records. A run is written only when it is over, and a silent pass seldom is.

One run of a Stop hook can appear three times: as feedback to the model, as an attachment, and in the summary of its
round. The runs of the round are therefore kept until the model goes on.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from msgspec import UNSET

from dashboard import text
from dashboard.harnesses.claude import judging
from dashboard.harnesses.claude.transcript.records import Record
from dashboard.model.items import Hook, HookOutcome, Item
from dashboard.sources import hook_command, hook_names
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, sequence, string, strings

#: The outcome of the run that each type of attachment records.
OUTCOMES: dict[str, HookOutcome] = {
    "hook_success": "passed",
    "hook_non_blocking_error": "failed",
    "hook_error_during_execution": "failed",
    "hook_blocking_error": "blocked",
    "hook_cancelled": "killed",
    "async_hook_response": "passed",
}
FEEDBACK = re.compile(r"(\w+) hook feedback:\n")
WAKING = re.compile(r'(\w{1,40}) hook blocking error from command "[^"\n]*": ')
OVERRIDDEN = "A hook blocked the turn from ending"
PROMPT_STOPPED = "Operation stopped by hook"
BEFORE_BLOCKED_PROMPT = "\n\nOriginal prompt: "
_STOPS = ("Stop", "SubagentStop")
_FAILED = "Failed with non-blocking status code: "
_FROM_COMMAND = re.compile(r"\[(.+?)\]: ", re.DOTALL)
_ON_FAILURE = re.compile(r'(.{0,100}?); blocking because onFailure is "block"\n?')
_LONGEST_ROUND = 100
#: A hook that is cut short by Escape is logged at most this long before the interruption.
_ESCAPE_SECONDS = 0.5


def _split(error: str) -> tuple[str, str]:
    """The command and its words, from an error of the form `[command]: words`."""
    found = _FROM_COMMAND.match(error)
    return (found[1], error[found.end() :]) if found else ("", error)


def output_of(attachment: Json) -> str:
    """What a run printed: its stdout, and then its stderr."""
    blocked = mapping(attachment.get("blockingError"))
    stderr = string(blocked.get("blockingError") or attachment.get("stderr")).removeprefix(_FAILED)
    stderr = stderr.removeprefix(f"[{string(blocked.get('command') or attachment.get('command'))}]: ")
    stdout = string(attachment.get("stdout") or attachment.get("content"))
    return f"{stdout}\n{stderr}" if stdout and stderr and not stdout.endswith("\n") else stdout + stderr


def add_block(log: Log, event: str, error: str, subject: str | None = None) -> Item[Hook]:
    """A run that is known from the error that it gave to the model. An answer in JSON has no command there."""
    command, said = _split(error)
    run = _add(log, event, command, "blocked", said)
    run.detail.subject = subject and text.clip(subject, Hook.LONGEST_TEXT)
    run.exit_code = 2 if command and not run.detail.blocked_by_failing else None
    return run


def why_turn_ended(reason: str) -> str:
    return f"A hook stopped the turn: {reason}" if reason else "A hook stopped the turn."


def _add(log: Log, event: str, command: str, outcome: HookOutcome, output: str = "") -> Item[Hook]:
    run = log.add(Hook("transcript", event))
    run.outcome = outcome
    _name(run, command)
    if outcome == "blocked" and (notice := _ON_FAILURE.match(output)):
        run.detail.blocked_by_failing = True
        output = output[notice.end() :].strip() or notice[1]
    if outcome != "passed":
        note_failure(run, output)
        if not log.inherited:
            log.session.counts.failed_hooks += 1
    return run


def _abandon(log: Log, run: Item[Hook]) -> None:
    """Take back a run that the user cut short, or that a later record tells better."""
    log.update(run).outcome = "abandoned"
    if not run.inherited:
        log.session.counts.failed_hooks -= 1


def _exit_code(attachment: Json, command: str) -> int | None:
    """A hook that is a request has its HTTP status here, or 0 if it could not connect."""
    code = integer(attachment.get("exitCode"))
    has_failed = attachment["type"] in ("hook_non_blocking_error", "hook_error_during_execution")
    return None if hook_command.is_url(command) or (code == 0 and has_failed and not command) else code


def _name(run: Item[Hook], command: str) -> None:
    if command:
        run.detail.command = _as_kept(command)
        run.name = hook_names.name_of(run.detail.command)


def _as_kept(command: str) -> str:
    return text.clip(hook_command.as_written(command), Hook.LONGEST_TEXT)


@dataclass(slots=True)
class HookTracker:
    #: The runs of the current round of Stop hooks, and when they all started.
    round: list[Item[Hook]] = field(default_factory=list)
    round_started_at: float = 0
    #: Whether hcom's Stop hook delivered a message in this round. It does that by blocking.
    delivered: bool = False
    #: The other runs since the last response that were ended from outside, by a timeout or by the user, and when.
    cancelled: list[tuple[Item[Hook], float]] = field(default_factory=list)
    #: The event and the call of the last run that stopped the agent. It may have two records.
    last_halt: str = ""
    #: That run, while it is known only from the record that names no command.
    nameless_halt: Item[Hook] | None = None
    #: The command of the one Stop hook that the last round left running, if there is just one.
    left_running: str = ""
    #: Whether this version gives the duration of a pass, without which it cannot be told from a timeout.
    times_passes: bool = False

    def end_round(self) -> None:
        self.round, self.cancelled = [], []
        self.delivered = False
        self.last_halt, self.nameless_halt = "", None

    def interrupted(self, log: Log) -> None:
        in_round = [(run, run.ended_at) for run in self.round if run.outcome == "killed" and not run.detail.reason]
        for run, at in [*self.cancelled, *in_round]:
            if log.at - at <= _ESCAPE_SECONDS:
                _abandon(log, run)
        self.cancelled = []

    def halted(self, log: Log, event: str, call_id: str, reason: str, subject: str | None) -> None:
        """A hook printed `"continue": false`."""
        if self.last_halt == event + call_id:
            return
        self.last_halt = event + call_id
        run = self.nameless_halt = _add(log, event, "", "blocked", reason)
        run.detail.reason = text.one_line(reason, 300) or None
        run.detail.subject = subject and text.clip(subject, Hook.LONGEST_TEXT)
        if event in _STOPS:
            self._join_round(log, run)

    def _replace_halt(self, log: Log, halt: str) -> None:
        if self.nameless_halt and self.last_halt == halt:
            _abandon(log, self.nameless_halt)
            self.round = [run for run in self.round if run.id != self.nameless_halt.id]
        self.last_halt, self.nameless_halt = halt, None

    def woke(self, log: Log, event: str, error: str) -> None:
        """A hook in the background exited with 2, and so set the agent to work again."""
        run = _add(log, event, self.left_running if event in _STOPS else "", "blocked", error)
        run.exit_code, run.detail.background = 2, True

    def _join_round(self, log: Log, run: Item[Hook]) -> None:
        if not self.round:
            after_reply = min(log.session.turn.worked_at or log.at, log.at)
            self.round_started_at = after_reply if run.duration_ms is None else max(after_reply, run.at)
        run.at = self.round_started_at
        self.round = [*self.round[-_LONGEST_ROUND:], run]

    def feedback(self, log: Log, event: str, error: str) -> None:
        run = add_block(log, event, error)
        if event in _STOPS:
            self._join_round(log, run)

    def attachment(self, log: Log, attachment: Json, subject: str | None) -> None:
        kind, event = attachment["type"], string(attachment.get("hookEvent"))
        command = string(attachment.get("command") or mapping(attachment.get("blockingError")).get("command"))
        outcome, exit_code = OUTCOMES[kind], _exit_code(attachment, command)
        if hook_command.is_ours(command):
            return
        is_background = kind == "async_hook_response"
        if is_background and exit_code:
            outcome = "failed"
        elif outcome == "blocked" and event in _STOPS and self._completes_feedback(log, attachment, command):
            return
        reason = ""
        if kind == "hook_success" and (halt := judging.halt_in(string(attachment.get("stdout")))):
            outcome, reason = halt
            self._replace_halt(log, event + string(attachment.get("toolUseID")))
        elif attachment.get("timedOut") is True:
            reason = "timed out"
        run = _add(log, event, command, outcome, "" if outcome == "passed" else output_of(attachment))
        if reason:
            run.detail.reason = run.detail.headline = text.one_line(reason, 300)
        run.exit_code = exit_code
        run.duration_ms = integer(attachment.get("durationMs"))
        run.at = max(0, log.at - max(0, run.duration_ms or 0) / 1000)
        run.result_offset = log.offset
        run.detail.subject = subject and text.clip(subject, Hook.LONGEST_TEXT)
        run.detail.timeout_ms = integer(attachment.get("timeoutMs"))
        run.detail.background = is_background
        if subject:
            run.detail.tool = string(attachment.get("hookName")).partition(":")[2][:200]
            run.detail.call_id = string(attachment.get("toolUseID"))[:200]
        if outcome == "killed" and attachment.get("timedOut") is False:
            _abandon(log, run)
        elif outcome == "killed" and "timedOut" not in attachment and event not in _STOPS:
            self.cancelled = [*self.cancelled[-_LONGEST_ROUND:], (run, log.at)]
        if event in _STOPS and not is_background:
            self._join_round(log, run)

    def _completes_feedback(self, log: Log, attachment: Json, command: str) -> bool:
        """Whether a block is the one that the feedback before it told of. If so, that run gets its command."""
        error = string(mapping(attachment.get("blockingError")).get("blockingError"))
        if self.delivered and "<hcom>" in error:
            return True
        run = next((run for run in reversed(self.round) if run.outcome == "blocked"), None)
        if run is None or run.result_offset is not None:
            return False
        _name(log.update(run), command)
        run.result_offset = log.offset
        if not error.startswith(f"[{command}]: "):
            run.exit_code = None
        return True

    def summary(self, log: Log, record: Record, event: str) -> None:
        """It lists every hook of the round, and every error, but not which error is whose."""
        # A callback is a function inside the program that runs Claude Code.
        infos = [info for info in map(mapping, sequence(record.hook_infos)) if info.get("command") != "callback"]
        self._add_unlogged_errors(log, event, strings(record.hook_errors))
        known = {run.detail.command for run in self.round}
        unclaimed = [info for info in infos if _as_kept(string(info.get("command"))) not in known]
        nameless = [run for run in self.round if run.detail.command is None]
        if len(nameless) == len(unclaimed) == 1:
            _name(log.update(nameless[0]), string(unclaimed[0].get("command")))
            nameless[0].duration_ms = integer(unclaimed[0].get("durationMs"))
        elif not nameless:
            # Versions that give no durations leave no sign of a timeout either, so nothing shows a pass there.
            timed = [info for info in unclaimed if integer(info.get("durationMs")) is not None]
            for info in sorted(timed, key=lambda info: -info["durationMs"]):
                run = _add(log, event, string(info.get("command")), "passed")
                run.duration_ms = int(info["durationMs"])
                run.at = max(0, log.at - max(0, run.duration_ms) / 1000)
                self._join_round(log, run)
        untimed = [string(info.get("command")) for info in infos if "durationMs" not in info]
        self.left_running = untimed[0] if len(untimed) == 1 else ""
        # A block has no duration in any version, so a round of blocks has to be told by a field that came later.
        self.times_passes |= len(untimed) < len(infos) or record.hook_additional_context is not UNSET
        if not self.times_passes:
            for run in self.round:
                log.update(run).detail.only_failures = True
        self.round, self.delivered = [], False

    def _add_unlogged_errors(self, log: Log, event: str, errors: list[str]) -> None:
        """Some versions log no attachments, so that a failure is only in the summary."""
        outcomes = {run.outcome for run in self.round}
        for error in errors:
            if error.startswith(_FAILED) and "failed" not in outcomes:
                self._join_round(log, _add(log, event, "", "failed", error.removeprefix(_FAILED)))
            elif not self.delivered and not outcomes & {"failed", "blocked"}:
                command, said = _split(error)
                self._join_round(log, _add(log, event, command, "blocked" if command else "failed", said))
