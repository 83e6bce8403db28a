"""Han's event files, of every harness, and the records that codexdash captures in the same format."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from dashboard import text
from dashboard.events import Item, Json, Session
from dashboard.sources.discovery import HOOK_SUFFIX, LogFile
from dashboard.sources.hook_output import note_failure
from dashboard.sources.reader import Log
from dashboard.sources.values import integer, mapping, parse, string

_RESULTS = ("hook_result", "hook_validation", "hook_script")
_IGNORED = frozenset(
    {
        "hook_reference", "hook_validation_cache", "hook_datetime", "hook_check_state", "exposed_tool_call",
        "exposed_tool_result", "mcp_tool_call", "mcp_tool_result", "memory_query", "memory_learn", "queue_operation",
        "sentiment_analysis", "frustration_detected", "task_start", "task_update", "task_complete", "task_fail",
    }
)  # fmt: skip
# omp logs its own life cycle and tool calls in the shape of hooks.
_NOT_HOOKS = "omp-bridge"
_REMEMBERED = 200


@dataclass(slots=True)
class HanReader:
    log: Log
    path: str
    source: str
    #: Runs without a result, by their uuid.
    running: dict[str, Item] = field(default_factory=dict)
    billed: list[str] = field(default_factory=list)
    identified: bool = False

    @classmethod
    def start(cls, file: LogFile) -> HanReader:
        folder = Path(file.root.path).parent.name
        harness = "codex" if file.root.format == "capture" else "claude-code" if folder.startswith(".") else folder
        session = Session(os.path.basename(file.path).removesuffix(HOOK_SUFFIX), harness)
        return cls(Log(session), file.path, file.root.format)

    def summary(self) -> Session | None:
        return self.log.session if self.identified else None

    def read(self, record: Json) -> None:
        log, kind = self.log, string(record.get("type"))
        if kind in _IGNORED:
            return
        if not (whole := resolve(self.path, record)):
            log.skip("missing ref")
        record = whole or record
        data = mapping(record.get("data"))
        if kind not in ("hook_run", "hook_file_change", "token_usage", *_RESULTS):
            log.unknown_type("han", kind)
            return
        self._identify(record)
        log.stamp(record.get("timestamp"))
        uuid = string(record.get("uuid") or record.get("id"))
        if kind == "token_usage":
            self._bill(uuid, data)
        elif kind == "hook_file_change":
            path = string(data.get("file_path"))
            log.add("patch", path, string(data.get("tool_name")), files=[path], source="han").outcome = "completed"
        elif data and data.get("plugin") != _NOT_HOOKS:
            if kind == "hook_run":
                self.running[uuid or str(log.offset)] = self._run(data)
                if len(self.running) > _REMEMBERED:
                    del self.running[next(iter(self.running))]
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

    def _run(self, data: Json) -> Item:
        run = self.log.add("hook", "", string(data.get("hook")), source=self.source, plugin=string(data.get("plugin")))
        run.data["event"] = string(data.get("hook_type"))
        run.data |= {key: text.clip(value, 1000) for key in ("command", "subject") if (value := string(data.get(key)))}
        if limit := integer(data.get("timeout_ms")):
            run.data["timeout_ms"] = limit
        if data.get("async") is True:
            run.data["background"] = True
        return run

    def _finish(self, run_id: str, data: Json) -> None:
        log, took = self.log, integer(data.get("duration_ms"))
        run = self.running.pop(run_id or self._latest_run_of(data), None)
        if run is None:
            run = self._run(data)
            run.name = run.name or text.one_line(string(data.get("command")), 40)
            run.at = max(0, log.at - max(0, took or 0) / 1000)
        log.update(run)
        run.exit_code, run.duration_ms, run.result_offset = integer(data.get("exit_code")), took, log.offset
        passed = data["success"] is True if "success" in data else run.exit_code == 0
        special = next((word for word in ("killed", "blocked") if data.get(word) is True), None)
        run.outcome = special or ("passed" if passed else "failed")
        if reason := string(data.get("reason")):
            run.data["reason"] = text.clip(reason, 2000)
        if run.outcome != "passed":
            note_failure(run, output(data), reason)
            log.session.failed_hooks += 1

    def _latest_run_of(self, result: Json) -> str:
        """Han core ends some runs with a record that does not point back at them."""
        for uuid, run in reversed(self.running.items()):
            if run.data["plugin"] == result.get("plugin") and result.get("hook") in (None, run.name):
                return uuid
        return ""

    def _bill(self, uuid: str, data: Json) -> None:
        if uuid and uuid in self.billed:
            return
        self.billed = [*self.billed[-_REMEMBERED:], uuid]
        session = self.log.session
        fresh, read, written, produced = (
            integer(data.get(f"{part}_tokens")) or 0 for part in ("input", "cache_read", "cache_creation", "output")
        )
        used = (fresh + read + written, read, produced, 0)
        session.tokens = [sum(pair) for pair in zip(session.tokens or [0] * 4, used, strict=True)]
        session.model = string(data.get("model")) or session.model


def resolve(path: str, record: Json) -> Json:
    """The record itself or, for one of Han core's stubs, the record that it points at. Empty if that is gone."""
    if "data" in record or not (ref := string(record.get("ref"))):
        return record
    try:
        base = Path(path).parent.resolve()
        target = (base / string(record.get("sessionId")) / ref).resolve()
        # The stub is log text, so it must not lead to any other file.
        if target.is_relative_to(base) and target.suffix == ".json" and target.is_file():
            return mapping(parse(target.read_bytes()))
    except (OSError, ValueError, RuntimeError):
        pass
    return {}


def output(data: Json) -> str:
    """A result's stdout, then its stderr."""
    stdout, stderr = string(data.get("output")), string(data.get("error"))
    return stdout + "\n" * bool(stdout and stderr and not stdout.endswith("\n")) + stderr
