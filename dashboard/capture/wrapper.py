"""Runs one hook exactly as Codex would have, and records the run and its result in Han's format.

    python -IS wrapper.py 1 FOLDER NAME TIMEOUT MODE SHELL COMMAND

Users' hooks.json files hold this file's path and these arguments, so neither may change. It runs before every
tool call, so it imports only what the interpreter has built in or loads anyway: `json` alone would double its cost.
"""

import _json
import _signal  # type: ignore[import-not-found]
import os
import select
import sys
import time

KEPT_BYTES = 32_000
BLOCKING_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")
SHELL_WORDS = (
    "cd echo exit exec export eval set source if for while until case read printf command type trap test true false"
)
_WHOLE_ANSWER_BYTES = 8 << 20

Fields = dict[str, object]


class _JsonOptions:
    strict = False
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int
    array_hook = None  # Python 3.15 reads this one too.


def decode(data: bytes) -> Fields:
    try:
        value, _ = _json.make_scanner(_JsonOptions())(data.decode(errors="replace").strip(), 0)  # type: ignore[arg-type]
    except (ValueError, StopIteration, RecursionError, SystemError):
        # These all mean that it is not JSON. Without `json.decoder` loaded, some versions raise the last of them.
        return {}
    return fields(value)


def fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def encode(value: object) -> str:
    if isinstance(value, dict):
        members = [f"{encode(key)}:{encode(inner)}" for key, inner in value.items() if inner is not None]
        return "{" + ",".join(members) + "}"
    return _json.encode_basestring_ascii(value) if isinstance(value, str) else str(value).lower()


def new_uuid() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


class Stream:
    """One of the hook's outputs: passed on whole, and kept by its two ends."""

    def __init__(self, target: int) -> None:
        self.target, self.size, self.head, self.tail = target, 0, bytearray(), b""

    def take(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if len(self.head) < _WHOLE_ANSWER_BYTES:
            self.head += chunk
        self.tail = (self.tail + chunk)[-KEPT_BYTES:]
        try:
            while chunk:
                chunk = chunk[os.write(self.target, chunk) :]
        except OSError:
            pass  # Codex has stopped listening.

    def text(self) -> str | None:
        kept = bytes(self.head[: 2 * KEPT_BYTES])
        if self.size > 2 * KEPT_BYTES:
            kept = b"%b\n... [%d bytes left out] ...\n%b" % (kept[:KEPT_BYTES], self.size - 2 * KEPT_BYTES, self.tail)
        return kept.decode(errors="replace") or None


def block_reason(event: object, code: int, stdout: Stream, stderr: Stream) -> str | None:
    """Why the hook stopped or redirected the agent, by Codex's protocol. None if it did not."""
    if code == 2 and event in BLOCKING_EVENTS:
        return (stderr.text() or "").strip()
    answer = decode(bytes(stdout.head)) if code == 0 else {}
    specific = fields(answer.get("hookSpecificOutput"))
    decision = fields(specific.get("decision"))
    for blocks, reason in (
        (specific.get("permissionDecision") == "deny", specific.get("permissionDecisionReason")),
        (decision.get("behavior") == "deny", decision.get("message")),
        (answer.get("decision") == "block", answer.get("reason")),
        (answer.get("continue") is False, answer.get("stopReason")),
    ):
        if blocks:
            return str(reason or "")
    return None


def log_failure(folder: str) -> None:
    """Keep the traceback of the latest failure to record. It cannot go to stderr, which belongs to the hook."""
    import traceback

    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
        with open(os.open(f"{folder}/wrapper.log", flags, 0o600), "w", errors="replace") as file:
            traceback.print_exc(file=file)
    except OSError:
        return  # The folder itself is the trouble, so there is nowhere to say so.


class Recorder:
    """Whatever goes wrong here, the hook must not notice."""

    def __init__(self, folder: str, name: str, timeout: str, mode: str, command: str, stdin: bytes) -> None:
        payload = decode(stdin)
        self.folder, self.run_id, self.began = folder, new_uuid(), time.monotonic()
        self.session = str(payload.get("agent_id") or payload.get("session_id") or "unknown")
        self.cwd, self.event = str(payload.get("cwd") or ""), str(payload.get("hook_event_name") or "")
        given = payload.get("tool_input")
        about = fields(given).get("command") or fields(given).get("file_path") or payload.get("prompt") or ""
        subject = ": ".join(str(part) for part in (payload.get("tool_name"), about) if part)
        self.data: Fields = {
            "plugin": "codex",
            "hook": name,
            "hook_type": self.event,
            "directory": self.cwd,
            "cached": False,
            "command": command,
            "subject": subject[:500] or None,
            "tool_use_id": str(payload.get("tool_use_id") or "") or None,
            "turn_id": str(payload.get("turn_id") or "") or None,
            "timeout_ms": int(timeout) * 1000 if timeout.isdecimal() else None,
            "async": mode == "async" or None,
        }

    def write(self, kind: str, data: Fields) -> None:
        try:
            now = time.time()
            record = {
                "uuid": self.run_id if kind == "hook_run" else new_uuid(),
                "sessionId": self.session,
                "type": kind,
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z",
                "harness": "codex",
                "cwd": self.cwd,
                "hookRunId": None if kind == "hook_run" else self.run_id,
                "data": self.data | data,
            }
            name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in self.session[:100])
            os.makedirs(self.folder, 0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
            file = os.open(f"{self.folder}/{name}-han.jsonl", flags, 0o600)
            os.write(file, encode(record).encode() + b"\n")  # One write, so that parallel hooks never interleave.
            os.close(file)
        except Exception:
            log_failure(self.folder)

    def result(self, code: int | None, stdout: Stream, stderr: Stream) -> None:
        """`code` is None for a hook that was killed."""
        reason = None if code is None or self.data["async"] else block_reason(self.event, code, stdout, stderr)
        outcome: Fields = {
            "duration_ms": round((time.monotonic() - self.began) * 1000),
            "exit_code": code,
            "success": code == 0 and reason is None,
            "output": stdout.text(),
            "error": stderr.text(),
            "killed": code is None or None,
            "blocked": reason is not None or None,
            "reason": reason[:2000] if reason else None,
        }
        self.write("hook_result", outcome)


def original_environment() -> dict[bytes, bytes]:
    """Python adds LC_CTYPE to its own under the C locale. Linux still has the environment as it was given."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = (entry.partition(b"=") for entry in file.read().split(b"\0"))
            return {name: value for name, equals, value in entries if name and equals}
    except OSError:
        return dict(os.environb)


def on_path(name: str) -> bool:
    folders = [""] if "/" in name else os.get_exec_path()
    return bool(name) and any(os.access(os.path.join(folder, name), os.X_OK) for folder in folders)


def shell_argv(shell: str, command: str) -> list[str]:
    """The shell that Codex started has read the user's profile. It is read again only for a function of its."""
    shell = next((name for name in (shell.lstrip("-"), os.environ.get("SHELL", "")) if on_path(name)), "/bin/sh")
    first = next(iter(command.split()), "")
    is_function = first.replace("-", "_").isidentifier() and first not in SHELL_WORDS.split() and not on_path(first)
    return [shell, "-lc" if is_function else "-c", command]


def become(argv: list[str]) -> None:
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and a child would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    os.execvpe(argv[0], argv, original_environment())


def supervise(argv: list[str], settings: list[str], lifeline: int) -> int:
    """Run the hook and return its wait status. If the lifeline closes, Codex has killed the wrapper."""
    os.setpgid(0, 0)
    stdin = memoryview(sys.stdin.buffer.read() if sys.stdin else b"")
    folder, name, timeout, mode = settings
    recorder = Recorder(folder, name, timeout, mode, argv[-1], bytes(stdin))
    recorder.write("hook_run", {})
    (hook_in, feed), (out, hook_out), (err, hook_err), (ended, signalled) = os.pipe(), os.pipe(), os.pipe(), os.pipe()
    os.set_blocking(signalled, False)
    _signal.set_wakeup_fd(signalled)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    if not (hook := os.fork()):
        for target, source in enumerate((hook_in, hook_out, hook_err)):
            os.dup2(source, target)
        try:
            become(argv)
        finally:
            os._exit(127)
    for end in (hook_in, hook_out, hook_err):
        os.close(end)
    os.set_blocking(feed, False)
    stdout, stderr = Stream(1), Stream(2)
    streams, feeding, status = {out: stdout, err: stderr}, [feed], None
    while streams or status is None:
        readable, writable, _ = select.select([lifeline, ended, *streams], feeding, [])
        if lifeline in readable:
            recorder.result(None, stdout, stderr)
            os.killpg(0, _signal.SIGKILL)
        if ended in readable and os.read(ended, 64) and status is None:
            pid, waited = os.waitpid(hook, os.WNOHANG)
            status = waited if pid else None
        if writable:
            try:
                stdin = stdin[os.write(feed, stdin[: 1 << 16]) :]
            except OSError:
                stdin = stdin[:0]  # A hook need not read its input.
            if not stdin:
                os.close(feeding.pop())
        for source in set(readable) & set(streams):
            if chunk := os.read(source, 1 << 16):
                streams[source].take(chunk)
            else:
                del streams[source]
    recorder.result(os.WEXITSTATUS(status) if os.WIFEXITED(status) else None, stdout, stderr)
    return status


def exit_like(status: int) -> None:
    if os.WIFSIGNALED(status):
        if (number := os.WTERMSIG(status)) != _signal.SIGKILL:
            _signal.signal(number, _signal.SIG_DFL)
        os.kill(os.getpid(), number)
    os._exit(os.WEXITSTATUS(status))


def main() -> None:
    """Codex ends a slow hook with SIGKILL. So this process only waits, and a child that outlives it does the work."""
    *settings, shell, command = sys.argv[2:]
    argv = shell_argv(shell, command)
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    try:
        lifeline, held = os.pipe()
        supervisor = os.fork()
    except OSError:
        become(argv)
    if supervisor:
        exit_like(os.waitpid(supervisor, 0)[1])
    os.close(held)
    exit_like(supervise(argv, settings, lifeline))


if __name__ == "__main__":
    main()
