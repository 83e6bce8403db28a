"""What a tool's output says of how the call ended.

A command can print any of Codex's phrases, so they are looked for only outside the wrapper of a command that ran.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec import Struct

from dashboard import text
from dashboard.harnesses.codex.rollout import messages
from dashboard.model.items import CallOutcome, Decider
from dashboard.sources.values import integer, mapping, number, parse, string

_RAN = re.compile(
    r"(?:Chunk ID: .*\n)?(?:Exit code: (?P<exit>-?\d{1,10})\n)?Wall time: (?P<seconds>\d{1,9}(?:\.\d+)?) seconds\n"
    r"(?:Process exited with code (?P<code>-?\d{1,10})\n|Process running with session ID (?P<process>\d+)\n)?"
    r"(?:[A-Z][a-z ]+: \d+\n)*Output:\n?"
)
_SCRIPT = re.compile(
    r"Script (completed|failed|terminated|running)(?: with cell ID (\S+))?\n(?:Wall time.*\n)?(?:Output:\n?)?"
)
_ABORTED = re.compile(
    r"(?:Wall time: .*\n)?(?:aborted(?: by user.*)?|user cancelled MCP tool call"
    r"|request_permissions was cancelled.*)\s*\Z"
)
_OLD_SANDBOX_FAILURE = re.compile(r"failed in sandbox .*?exit.code: (-?\d{1,10})")
_OLD_SANDBOX_OUTPUT = re.compile(r'aggregated_output: StreamOutput \{ text: "(.*)", truncated_after', re.DOTALL)
_REJECTED = re.compile(r'Rejected\("(.*)"\)', re.DOTALL)
PRE_TOOL_BLOCK = re.compile(
    r"(?:Command|Tool call) blocked by PreToolUse hook: (.*?)(?:\. (?:Command|Tool): .*)?\Z", re.DOTALL
)
_NETWORK = re.compile(r'Network access to "([^"]+)" was blocked(?:: | )([^"]*)')
_SANDBOX_SIGNS = re.compile(
    r"operation not permitted|permission denied|read-only file system|seccomp|sandbox|landlock|failed to write file"
    r"|could not resolve host|name resolution|network is unreachable|enotfound|eai_again|error connecting to"
)
#: Who refused, by Codex's own words. The first match wins, because "user approval settings" is not a person.
_DECIDERS: tuple[tuple[str, Decider], ...] = (
    ("rejected due to unacceptable risk", "auto_review"),
    ("automatic approval review", "auto_review"),
    ("did not finish before its deadline", "auto_review"),
    ("rejected by user approval settings", "policy"),
    ("ask for escalated permissions if the approval policy is", "policy"),
    ("you cannot request additional permissions", "policy"),
    ("approval required by policy", "policy"),
    ("` rejected: ", "rule"),
    ("PermissionRequest hook denied approval", "hook"),
    ("rejected by configuration", "hook"),
    ("rejected by user", "user"),
    ("user rejected MCP tool call", "user"),
)
_TOOL_FAILED = ("exec_command failed", "write_stdin failed")
_NEVER_STARTED = (
    "failed to parse function arguments",
    "apply_patch verification failed",
    "unsupported call",
    "error: ",
)


class Refusal(NamedTuple):
    decided_by: Decider | None
    reason: str


class RefusedHost(NamedTuple):
    host: str
    refusal: Refusal


class Result(Struct):
    #: What the tool printed, in parts, without the wrapper.
    parts: list[str]
    ran: bool = False
    exit_code: int | None = None
    seconds: float | None = None
    #: The id of a process that was left running.
    process: str | None = None
    #: For a script: completed, failed, terminated or running.
    script_state: str | None = None
    cell: str | None = None
    aborted: bool = False
    never_started: bool = False
    #: Whether Codex says that it failed inside the sandbox.
    sandboxed: bool = False
    #: Text that came from Codex and not from a command.
    notice: str = ""

    @property
    def script_completed(self) -> bool:
        return self.script_state == "completed"

    @property
    def outcome(self) -> CallOutcome:
        if self.aborted:
            return "aborted"
        if self.exit_code or self.never_started or self.notice.startswith(_TOOL_FAILED):
            return "failed"
        return "completed"


def result(output: object) -> Result:
    if type(output) is dict:
        output = output.get("content", output.get("body"))
    parts = messages.parts(output)
    first = parts[0] if parts else ""
    # Some versions echo the command first, over any number of lines.
    start = first.find("\nChunk ID: ") + 1 if first.startswith("Command: ") else 0
    if found := _RAN.match(first, start):
        code = found["exit"] or found["code"]
        body = [first[found.end() :], *parts[1:]]
        return Result(body, True, int(code) if code else None, float(found["seconds"]), found["process"])
    if found := _SCRIPT.match(first):
        body = [first[found.end() :], *parts[1:]]
        notice = "\n".join(body).rpartition("Script error:\n")[2] if found[1] == "failed" else ""
        never_started = notice.startswith(_NEVER_STARTED)
        return Result(body, script_state=found[1], cell=found[2], notice=notice, never_started=never_started)
    wrapped = mapping(parse(first)) if first.startswith('{"output"') else {}
    if meta := mapping(wrapped.get("metadata")):
        code, seconds = integer(meta.get("exit_code")), number(meta.get("duration_seconds"))
        return Result([string(wrapped.get("output"))], True, code, seconds)
    if found := _OLD_SANDBOX_FAILURE.match(first):
        dumped = _OLD_SANDBOX_OUTPUT.search(_unquoted(first))
        printed = dumped[1] if dumped else first.partition(", stdout: ")[2] or first
        return Result([printed], True, int(found[1]), sandboxed=True)
    aborted = _ABORTED.match(first) is not None
    return Result(parts, aborted=aborted, never_started=first.startswith(_NEVER_STARTED), notice=first)


def printed_results(parts: list[str]) -> list[Result]:
    """The commands' results that a script printed whole."""
    results = []
    for part in parts:
        looks_like_one = part.startswith('{"') and '"wall_time_seconds"' in part[:200]
        if looks_like_one and (value := mapping(parse(part))):
            exit_code, seconds = integer(value.get("exit_code")), number(value.get("wall_time_seconds"))
            results.append(Result([string(value.get("output"))], True, exit_code, seconds))
    return results


def _unquoted(notice: str) -> str:
    """Codex nests its errors as Rust debug strings, escaped once for each level."""
    return re.sub(r'\\+(["n\'])', lambda escape: "\n" if escape[1] == "n" else escape[1], notice[:8000])


def refusal(notice: str) -> Refusal | None:
    if not notice:
        return None
    if blocked := PRE_TOOL_BLOCK.match(notice):
        return Refusal("hook", text.clip(blocked[1], 1000))
    notice = _unquoted(notice)
    rejected = _REJECTED.search(notice)
    message = rejected[1] if rejected else notice[:1000]
    decided_by = next((who for phrase, who in _DECIDERS if phrase in message), None)
    if decided_by == "auto_review" and "Reason: " in message:
        message = message.partition("Reason: ")[2].partition("\n")[0]
    elif decided_by == "rule":
        message = message.rpartition("` rejected: ")[2]
    return Refusal(decided_by, text.clip(message.strip(), 1000)) if rejected or decided_by else None


def caught_refusal(parts: list[str]) -> str | None:
    """A refusal that a script caught and printed."""
    marker = "exec_command failed: CreateProcess { message: "
    return next((part[part.index(marker) :] for part in parts if marker in part), None)


def refused_host(notice: str) -> RefusedHost | None:
    if "Network access to" not in notice[:200] or not (found := _NETWORK.search(_unquoted(notice))):
        return None
    stated = refusal(found[2])
    return RefusedHost(found[1], Refusal(stated.decided_by if stated else "policy", found[2].strip()))


def sandbox_failure(output: str) -> str | None:
    """The line of a failed command's output that points at the sandbox. It is a guess, as Codex's own verdict is."""
    tail = output[-4000:]
    if not (found := _SANDBOX_SIGNS.search(tail.lower())):
        return None
    start = tail.rfind("\n", 0, found.start()) + 1
    return text.clip(tail[start:].partition("\n")[0].strip(), 300)
