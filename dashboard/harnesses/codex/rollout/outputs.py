"""What a tool's output says of how the call ended.

A command can print any of Codex's phrases, so they are looked for only outside the wrapper of a command that ran.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec import Struct

from dashboard import text
from dashboard.harnesses.codex.rollout import debug_text, messages
from dashboard.model.items import CallOutcome, Decider
from dashboard.sources.values import integer, mapping, number, parse, string

#: `(a|)` and `++` are quicker than `(a)?` and `+`, and every call has an output to match.
_RAN = re.compile(
    r"(?:Chunk ID: .*+\n|)(?:Exit code: (-?[0-9]{1,10}+)\n|)Wall time: ([0-9]{1,9}+(?:\.[0-9]++|)) seconds\n"
    r"(?:Process exited with code (-?[0-9]{1,10}+)\n|Process running with session ID ([0-9]++)\n|)"
    r"(?:[A-Z][a-z ]++: [0-9]++\n)*Output:\n?"
)
_SCRIPT = re.compile(
    r"Script (completed|failed|terminated|running)(?: with cell ID (\S+)|)\n(?:Wall time.*+\n|)(?:Output:\n?|)"
)
_ABORTED = re.compile(
    r"(?:Wall time: .*\n)?(?:aborted(?: by user.*)?|user cancelled MCP tool call"
    r"|request_permissions was cancelled.*)\s*\Z"
)
_OLD_SANDBOX_FAILURE = re.compile(r"failed in sandbox .*?exit.code: (-?\d{1,10})")
#: An MCP call's output is wrapped in the same way whether the server or Codex wrote it.
_MCP_NOTICE = re.compile(
    r'(?:\[\{"type":"text","text":")?(?:err: )?'
    r'((?:user (?:rejected|cancelled) MCP tool call|MCP tool call blocked by|tool call error: )[^"]*)'
)
_CAUGHT = re.compile(r'CreateProcess \{ message: (\\?)"Rejected\(')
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
    ("Automatic approval review", "auto_review"),
    ("did not finish before its deadline", "auto_review"),
    ("rejected by user approval settings", "policy"),
    ("ask for escalated permissions if the approval policy is", "policy"),
    ("you cannot request additional permissions", "policy"),
    ("approval required by policy", "policy"),
    ("MCP tool call blocked by", "policy"),
    ("` rejected: ", "rule"),
    ("PermissionRequest hook denied approval", "hook"),
    ("rejected by configuration", "hook"),
    ("rejected by user", "user"),
    ("user rejected MCP tool call", "user"),
)
_TOOL_FAILED = (
    "exec_command failed",
    "write_stdin failed",
    "execution error: ",
    "tool call error: ",
    "collab spawn failed",
    "collab tool failed",
    "unable to locate image",
    "unable to process image",
    "unable to read image",
)
_LONGEST_REASON = 4000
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


class Result(Struct, gc=False):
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
    #: Whether it may have been held back. Codex logs the outputs of calls that it runs together in the calls' order.
    queued: bool = False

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
        old_code, wall_time, new_code, process = found.groups()
        exited = old_code or new_code
        parts[0] = first[found.end() :]
        return Result(parts, True, int(exited) if exited else None, float(wall_time), process)
    if found := _SCRIPT.match(first):
        parts[0] = first[found.end() :]
        ended = Result(parts, script_state=found[1], cell=found[2])
        if ended.script_state == "failed":
            ended.notice = "\n".join(parts).rpartition("Script error:\n")[2]
            ended.never_started = ended.notice.startswith(_NEVER_STARTED)
        return ended
    wrapped = mapping(parse(first)) if first.startswith('{"output"') else {}
    if meta := mapping(wrapped.get("metadata")):
        code, seconds = integer(meta.get("exit_code")), number(meta.get("duration_seconds"))
        return Result([string(wrapped.get("output"))], True, code, seconds)
    if failure := carried_failure(first):
        return failure
    aborted = _ABORTED.match(first) is not None
    return Result(parts, aborted=aborted, never_started=first.startswith(_NEVER_STARTED), notice=first)


def carried_failure(notice: str) -> Result | None:
    """The result of a command that ran, from an error that Codex gave in the place of its output."""
    if notice.startswith((*_TOOL_FAILED, "failed in sandbox")) and (ran := debug_text.command_output(notice)):
        return Result([ran.printed], True, ran.exit_code, sandboxed=ran.was_denied)
    if found := _OLD_SANDBOX_FAILURE.match(notice):
        return Result([notice.partition(", stdout: ")[2] or notice], True, int(found[1]), sandboxed=True)
    return None


def of_mcp_call(output: Result) -> Result:
    """An MCP call's output, with the text as its notice if Codex wrote it."""
    found = _MCP_NOTICE.match(output.parts[0]) if output.parts else None
    return result(found[1]) if found else output


def mcp_refusal(notice: str) -> Refusal | None:
    return refusal(notice) if notice.startswith(("user rejected MCP", "MCP tool call blocked")) else None


def printed_results(parts: list[str]) -> list[Result]:
    """The commands' results that a script printed whole."""
    results = []
    for part in parts:
        looks_like_one = part.startswith('{"') and '"wall_time_seconds"' in part[:200]
        if looks_like_one and (value := mapping(parse(part))):
            exit_code, seconds = integer(value.get("exit_code")), number(value.get("wall_time_seconds"))
            results.append(Result([string(value.get("output"))], True, exit_code, seconds))
    return results


def refusal(notice: str) -> Refusal | None:
    if not notice or carried_failure(notice):
        return None
    if blocked := PRE_TOOL_BLOCK.match(notice):
        return Refusal("hook", text.clip(blocked[1], _LONGEST_REASON))
    rejected = _rejection(notice)
    message = notice if rejected is None else rejected
    decided_by = _decider(message)
    if decided_by == "auto_review" and "Reason: " in message:
        message = _without_advice(message.partition("Reason: ")[2])
    elif decided_by == "rule":
        message = message.rpartition("` rejected: ")[2]
    if rejected is None and decided_by is None:
        return None
    return Refusal(decided_by, text.clip(message.strip(), _LONGEST_REASON))


def _rejection(notice: str) -> str | None:
    """The text inside `Rejected(...)`."""
    error, ending = debug_text.cause(notice), '\\")" }'
    if error == notice and notice.rstrip().endswith(ending):
        # Codex cut the middle out of a long error, and the start of the rejection went with it.
        tail = notice.rstrip().removesuffix(ending).rpartition("truncated…")[2]
        return debug_text.unescaped(debug_text.unescaped(tail))
    return debug_text.string_after(error, 'Rejected("')


def _decider(message: str) -> Decider | None:
    # A rule's refusal quotes the command, which can be of any length and hold any of the other phrases.
    if message.startswith("`") and "` rejected: " in message:
        return "rule"
    if message.startswith(_TOOL_FAILED):
        message = message.rpartition("`: ")[2]
    ends = text.clip_middle(message, 2 * _LONGEST_REASON)
    return next((who for phrase, who in _DECIDERS if phrase in ends), None)


def _without_advice(reason: str) -> str:
    """Codex follows the reviewer's reason with a line of advice to the model, whose wording can vary."""
    stated, advice, _ = reason.partition("\nThe agent must not attempt")
    return stated if advice else reason.rpartition("\n")[0] or reason


def caught_refusal(parts: list[str]) -> str | None:
    """A refusal that a script caught and printed, as it is or inside JSON."""
    for part in parts:
        if found := _CAUGHT.search(part):
            error = part[found.start() :]
            return debug_text.unescaped(error) if found[1] else error
    return None


def refused_host(notice: str) -> RefusedHost | None:
    if "Network access to" not in notice:
        return None
    message = _rejection(notice) or debug_text.cause(notice)
    if not (found := _NETWORK.search(message[:_LONGEST_REASON])) or found.start() > 200:
        return None
    stated = refusal(found[2])
    return RefusedHost(found[1], Refusal(stated.decided_by if stated else "policy", found[2].strip()))


def sandbox_failure(failed: Result) -> str | None:
    """The line of a failed command's output that points at the sandbox. It is a guess, as Codex's own verdict is."""
    output = "\n".join(failed.parts)
    # Where Codex itself blames the sandbox, the sign can be anywhere, or there may be none.
    searched = output if failed.sandboxed else output[-4000:]
    if found := _SANDBOX_SIGNS.search(searched.lower()):
        start = searched.rfind("\n", 0, found.start()) + 1
        return text.clip(searched[start:].partition("\n")[0].strip(), 300)
    if failed.sandboxed:
        return text.clip(output.strip().rpartition("\n")[2], 300) or "Codex says that the sandbox stopped it"
    return None
