"""Reads Han's event files, and the hook runs that codexdash captures in the same format."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field

from dashboard import text
from dashboard.model.config import HookJudge
from dashboard.model.items import FileChange, Hook, HookOutcome, HookSource, Item, Patch
from dashboard.model.session import Session
from dashboard.model.tokens import Tokens, Usage
from dashboard.sources import captured, hook_names
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log
from dashboard.sources.values import Json, integer, mapping, parse, string

_RESULTS = ("hook_result", "hook_validation", "hook_script")
_IGNORED = frozenset(
    {
        "hook_reference", "hook_validation_cache", "hook_datetime", "hook_check_state", "exposed_tool_call",
        "exposed_tool_result", "mcp_tool_call", "mcp_tool_result", "memory_query", "memory_learn", "queue_operation",
        "sentiment_analysis", "frustration_detected", "task_start", "task_update", "task_complete", "task_fail",
    }
)  # fmt: skip
#: The omp harness logs its own life cycle and tool calls in the shape of hooks, under this plugin.
_NOT_HOOKS = "omp-bridge"
_REMEMBERED = 200
#: Their subject starts with a tool's name. Any other subject may be a prompt, which must stay out of the index.
_ABOUT_TOOL = re.compile(r"(?:Pre|Post)ToolUse|Permission(?:Request|Denied)")


class HanReader(Struct, dict=True):
    log: Log
    path: str
    source: HookSource
    #: The runs that have no result yet, by their uuid.
    running: dict[str, Item[Hook]] = field(default_factory=dict)
    #: The uuids of the latest usage records, because omp repeats them.
    counted_usage: list[str] = field(default_factory=list)
    identified: bool = False

    def use_judges(self, judges: Mapping[str, HookJudge]) -> None:
        """Call this before `read`. The judges are not state, so they are not in a field and are not saved."""
        self._judges = judges

    def summary(self) -> Session | None:
        return self.log.session if self.identified else None

    def read(self, record: Json) -> None:
        kind = string(record.get("type"))
        if kind in _IGNORED:
            return
        if whole := resolve(self.path, record):
            record = whole
        else:
            self.log.skip("missing ref")
        if kind not in ("hook_run", "hook_file_change", "token_usage", *_RESULTS):
            self.log.unknown_type("han", kind)
            return
        self._identify(record)
        self.log.stamp(record.get("timestamp"))
        uuid = string(record.get("uuid") or record.get("id"))
        data = mapping(record.get("data"))
        if kind == "token_usage":
            self._count_usage(uuid, data)
        elif kind == "hook_file_change":
            self._add_edit(data)
        elif data and data.get("plugin") != _NOT_HOOKS:
            if kind == "hook_run":
                self._start(uuid, data)
            else:
                self._finish(string(record.get("hookRunId")), data)

    def _identify(self, record: Json) -> None:
        session = self.log.session
        if not self.identified:
            self.identified = True
            session.id = string(record.get("sessionId")) or session.id
            session.harness = string(record.get("harness") or record.get("provider")) or session.harness
        session.cwd = session.cwd or string(record.get("cwd")) or None
        session.branch = string(record.get("gitBranch")) or session.branch

    def _add_edit(self, data: Json) -> None:
        path = string(data.get("file_path"))
        patch = Patch([FileChange(path, "update", has_counts=False)], self.log.session.cwd or "", from_han=True)
        self.log.add(patch, path, string(data.get("tool_name"))).outcome = "completed"

    def _add_run(self, data: Json) -> Item[Hook]:
        given, context = captured.whole_input(data), self.log.session.context
        context.size = captured.window_size(given) or context.size
        event, call_id = string(data.get("hook_type")), string(data.get("tool_use_id"))[:200]
        hook = Hook(
            self.source,
            event=event,
            plugin=string(data.get("plugin")),
            command=text.clip(string(data.get("command")), Hook.LONGEST_TEXT) or None,
            has_own_subject=bool(data.get("subject")),
            tool=string(data.get("subject")).partition(":")[0][:200] if _ABOUT_TOOL.match(event) else "",
            call_id=call_id,
            timeout_ms=integer(data.get("timeout_ms")) or None,
            background=data.get("async") is True,
            input_digest=None if given is None else captured.digest(given),
            script_saved_ms=integer(data.get("script_saved_ms")),
        )
        name = string(data.get("hook"))
        return self.log.add(
            hook, name=hook_names.of_captured(name, hook.command or "") if self.source == "capture" else name
        )

    def _start(self, uuid: str, data: Json) -> None:
        self.running[uuid or str(self.log.offset)] = self._add_run(data)
        if len(self.running) > _REMEMBERED:
            oldest = next(iter(self.running))
            del self.running[oldest]

    def _finish(self, run_id: str, data: Json) -> None:
        log = self.log
        duration_ms = integer(data.get("duration_ms"))
        run = self.running.pop(run_id or self._latest_run_of(data), None)
        if run is None:
            run = self._add_run(data)
            run.name = run.name or text.one_line(string(data.get("command")), 40)
            run.at = max(0.0, log.at - max(0, duration_ms or 0) / 1000)
        log.update(run)
        run.exit_code = integer(data.get("exit_code"))
        run.duration_ms = duration_ms
        run.result_offset = log.offset
        judge = self._judges.get(log.session.harness)
        if judge and (judgement := captured.judgement(data, judge)):
            run.outcome, reason = judgement
        else:
            run.outcome, reason = _outcome(data), string(data.get("reason"))
        run.detail.reason = text.clip(reason, 2000) or None
        if run.outcome != "passed":
            note_failure(run, output(data), reason)
            log.session.counts.failed_hooks += 1

    def _latest_run_of(self, result: Json) -> str:
        """Han core ends some runs with a record that does not point back at them."""
        for uuid, run in reversed(self.running.items()):
            if run.detail.plugin == result.get("plugin") and result.get("hook") in (None, run.name):
                return uuid
        return ""

    def _count_usage(self, uuid: str, data: Json) -> None:
        if uuid and uuid in self.counted_usage:
            return
        self.counted_usage = [*self.counted_usage[-_REMEMBERED:], uuid]
        uncached = integer(data.get("input_tokens")) or 0
        cached = integer(data.get("cache_read_tokens")) or 0
        written = integer(data.get("cache_creation_tokens")) or 0
        session = self.log.session
        session.model = string(data.get("model")) or session.model
        used = Tokens(uncached + cached + written, cached, written, integer(data.get("output_tokens")) or 0)
        self.log.spend(Usage(self.log.at, session.model or "", used, used.input))


def _outcome(result: Json) -> HookOutcome:
    if result.get("killed") is True:
        return "killed"
    if result.get("blocked") is True:
        return "blocked"
    passed = result["success"] is True if "success" in result else integer(result.get("exit_code")) == 0
    return "passed" if passed else "failed"


def resolve(path: str, record: Json) -> Json:
    """Han core logs a long record as a stub that points at a file. This gives the whole record, or {} if it is gone."""
    ref = string(record.get("ref"))
    if "data" in record or not ref:
        return record
    try:
        base = Path(path).parent.resolve()
        target = (base / string(record.get("sessionId")) / ref).resolve()
        # The stub is text from a log, so it must not be able to lead to any other file.
        if not target.is_relative_to(base) or target.suffix != ".json" or not target.is_file():
            return {}
        return mapping(parse(target.read_bytes()))
    except (OSError, ValueError, RuntimeError):
        return {}


def output(result: Json) -> str:
    """A result's stdout, and then its stderr."""
    stdout, stderr = string(result.get("output")), string(result.get("error"))
    if stdout and stderr and not stdout.endswith("\n"):
        return f"{stdout}\n{stderr}"
    return stdout + stderr
