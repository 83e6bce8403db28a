"""Runs one hook exactly as its harness would have, and records the run and its result in Han's format.

`wrapper.py` calls it before every tool call, so it imports only what the interpreter has built in or loads anyway:
`json` would double its cost.
"""

import _json
import _signal  # type: ignore[import-not-found]
import os
import select
import sys
import time

KEPT_BYTES = 32_000
KEPT_INPUT_BYTES = 256_000
#: The file in the capture folder that holds the path of each settings file that `capture on` was given, parted by NULs.
SETTINGS_POINTER = "settings-path"
SCRIPT_SUFFIXES = (".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl")
SHELL_WORDS = (
    "cd echo exit exec export eval set source if for while until case read printf command type trap test true false"
)
_WHOLE_ANSWER_BYTES = 8 << 20
#: The control characters other than a line break.
_CONTROLS = (*range(10), *range(11, 32))
#: One read of this size empties a pipe.
_LARGEST_PIPE_BYTES = 1 << 20

Fields = dict[str, object]


class _JsonOptions:
    strict = False
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int
    array_hook = None  # Python 3.15 reads this one too.


def decode(data: bytes) -> Fields | None:
    """None unless it starts with a JSON object."""
    source = data.decode(errors="replace").strip()
    if not source.startswith("{"):
        return None
    try:
        return fields(_json.make_scanner(_JsonOptions())(source, 0)[0])  # type: ignore[arg-type]
    except Exception:
        # Either it is not JSON, or this Python has changed the private scanner. The public one tells which.
        import json

        try:
            return fields(json.loads(source, strict=False))
        except (ValueError, RecursionError):
            return None


def labels_of(stdin: bytes) -> Fields:
    """The input, or enough of it to label a run. The middle of a long one is nearly always inside a single string."""
    if len(stdin) > 2 * KEPT_BYTES:
        # Half of an escape at the cut would end the string, or spoil it.
        ends = decode(stdin[:KEPT_BYTES].rstrip(b"\\") + stdin[-KEPT_BYTES:].lstrip(b'\\"')) or {}
        if "session_id" in ends and "hook_event_name" in ends:
            return ends
    return decode(stdin) or {}


def fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def encode(value: object) -> list[bytes]:
    """JSON in pieces, because each join would copy a long input again. Bytes must be UTF-8 with no _CONTROLS."""
    if isinstance(value, bytes):
        return [b'"', value.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n"), b'"']
    if not isinstance(value, dict):
        return [(_json.encode_basestring_ascii(value) if isinstance(value, str) else str(value).lower()).encode()]
    pieces = []
    for key, inner in value.items():
        if inner is not None:
            pieces += [b",", *encode(key), b":", *encode(inner)]
    return [b"{", *pieces[1:], b"}"]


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
            pass  # The harness has stopped listening.

    def text(self) -> str | None:
        kept = bytes(self.head[: 2 * KEPT_BYTES])
        if self.size > 2 * KEPT_BYTES:
            kept = b"%b\n... [%d bytes left out] ...\n%b" % (kept[:KEPT_BYTES], self.size - 2 * KEPT_BYTES, self.tail)
        return kept.decode(errors="replace") or None

    def answer(self) -> str | bool | None:
        """What a harness's judge needs if `text` is cut short: the whole of it if it is JSON, and otherwise False."""
        if self.size <= 2 * KEPT_BYTES or self.size > len(self.head):
            return None
        return False if decode(bytes(self.head)) is None else self.head.decode(errors="replace")


def log_failure(folder: str) -> None:
    """Keep the traceback of the latest failure to record. It cannot go to stderr, which belongs to the hook."""
    import traceback

    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
        with open(os.open(f"{folder}/wrapper.log", flags, 0o600), "w", errors="replace") as file:
            traceback.print_exc(file=file)
    except OSError:
        return  # The folder itself is the trouble, so there is nowhere to say so.


def read_if_there(path: str) -> bytes:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read() or b""
    except (FileNotFoundError, NotADirectoryError):
        return b""


def settings_paths(folder: str) -> list[str]:
    return [os.fsdecode(path) for path in read_if_there(f"{folder}/{SETTINGS_POINTER}").split(b"\0") if path]


def settings_against_input(folder: str) -> str | None:
    """No other setting has this name, so a look at each line stands in for a TOML parser."""
    paths = (
        *settings_paths(folder),
        f"{os.environ.get('XDG_CONFIG_HOME') or os.path.expanduser('~/.config')}/codexdash/config.toml",
        f"{os.path.dirname(folder)}/config.toml",  # On macOS the settings are in the data folder.
    )
    for path in paths:
        for line in read_if_there(path).removeprefix(b"\xef\xbb\xbf").splitlines():
            if line.partition(b"#")[0].translate(None, b" \t\"'") == b"capture_input=false":
                return path
    return None


def input_fields(stdin: bytes) -> Fields:
    if len(stdin) <= KEPT_INPUT_BYTES:
        try:
            whole = stdin.decode()
            # Escaping the bytes themselves is several times quicker.
            return {"input": whole if any(code in stdin for code in _CONTROLS) else stdin, "input_bytes": len(stdin)}
        except UnicodeDecodeError:
            pass  # Text cannot hold it exactly, so it counts as cut.
    # An input that is not whole is never given to a hook again, so its start is enough.
    return {"input": stdin[:KEPT_BYTES].decode(errors="replace"), "input_bytes": len(stdin), "input_cut": True}


def script_time(command: str) -> int | None:
    """When a script that the command names was last saved, in milliseconds. It tells a mended hook from a flaky one."""
    times = []
    for word in command.replace('"', "").replace("'", "").replace("{", "").replace("}", "").split():
        start, slash, rest = word.rstrip(";").partition("/")
        if start.startswith("$"):
            start = os.environ.get(start[1:], start)
        elif start.endswith(")"):  # It is most likely $(git rev-parse --show-toplevel).
            start = "."
        path = os.path.expanduser(start + slash + rest)
        if os.path.isfile(path) and (path.endswith(SCRIPT_SUFFIXES) or os.access(path, os.X_OK)):
            times.append(os.stat(path).st_mtime_ns // 1_000_000)
    return max(times, default=None)


class Recorder:
    """Whatever goes wrong here, the hook must not notice."""

    def __init__(self, settings: list[str], command: str, stdin: bytes) -> None:
        self.harness, self.folder, name, timeout, mode = settings
        self.run_id, self.began, self.is_over = new_uuid(), time.monotonic(), False
        payload = labels_of(stdin)
        self.session = str(payload.get("agent_id") or payload.get("session_id") or "unknown")
        self.cwd, self.event = str(payload.get("cwd") or ""), str(payload.get("hook_event_name") or "")
        given = payload.get("tool_input")
        about = fields(given).get("command") or fields(given).get("file_path") or payload.get("prompt") or ""
        subject = ": ".join(str(part) for part in (payload.get("tool_name"), about) if part)
        self.stdin, self.command, self.tool = stdin, command, str(payload.get("tool_name") or "")
        self.subject = subject[:500]
        self.data: Fields = {
            "plugin": self.harness,
            "hook": name,
            "hook_type": self.event,
            "directory": self.cwd,
            "cached": False,
            "command": command,
            "subject": self.tool or None,
            "tool_use_id": str(payload.get("tool_use_id") or "") or None,
            "turn_id": str(payload.get("turn_id") or "") or None,
            "timeout_ms": int(timeout) * 1000 if timeout.isdecimal() else None,
            "async": mode == "async" or None,
        }

    def start(self) -> None:
        extras: Fields = {}
        try:
            extras["script_saved_ms"] = script_time(self.command)
            if settings_against_input(self.folder) is None:
                self.data["subject"] = self.subject or None
                extras |= input_fields(self.stdin)
        except Exception:
            log_failure(self.folder)
        self.write("hook_run", extras)

    def write(self, kind: str, data: Fields) -> None:
        try:
            now = time.time()
            record = {
                "uuid": self.run_id if kind == "hook_run" else new_uuid(),
                "sessionId": self.session,
                "type": kind,
                "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z",
                "harness": self.harness,
                "cwd": self.cwd,
                "hookRunId": None if kind == "hook_run" else self.run_id,
                "data": self.data | data,
            }
            name = "".join(c if c.isascii() and (c.isalnum() or c == "-") else "_" for c in self.session[:100])
            os.makedirs(self.folder, 0o700, exist_ok=True)
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK
            file = os.open(f"{self.folder}/{name}-han.jsonl", flags, 0o600)
            os.writev(file, [*encode(record), b"\n"])  # One write, so that parallel hooks never interleave.
            os.close(file)
        except Exception:
            log_failure(self.folder)

    def result(self, code: int | None, stdout: Stream, stderr: Stream) -> None:
        """`code` is None for a hook that was killed. Only the first result counts."""
        if self.is_over:
            return
        self.is_over = True
        outcome: Fields = {
            "duration_ms": round((time.monotonic() - self.began) * 1000),
            "exit_code": code,
            "success": code == 0,
            "output": stdout.text(),
            "error": stderr.text(),
            "answer": stdout.answer() if code == 0 else None,
            "killed": code is None or None,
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


def shell_argv(harness: str, shell: str, command: str) -> list[str]:
    """Only Codex starts a shell that has read the user's profile. It is read again only for a function of its."""
    shell = next((name for name in (shell.lstrip("-"), os.environ.get("SHELL", "")) if on_path(name)), "/bin/sh")
    first = next(iter(command.split()), "")
    is_function = first.replace("-", "_").isidentifier() and first not in SHELL_WORDS.split() and not on_path(first)
    return [shell, "-lc" if is_function and harness == "codex" else "-c", command]


def become(argv: list[str]) -> None:
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores these, and a child would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    os.execvpe(argv[0], argv, original_environment())


def signal_pipe(*numbers: int) -> int:
    """A pipe that gets the number of each of these signals as it arrives."""
    signals, signalled = os.pipe()
    os.set_blocking(signalled, False)
    _signal.set_wakeup_fd(signalled)
    for number in numbers:
        _signal.signal(number, lambda *_: None)
    return signals


class Supervisor:
    """Runs the hook in a process group of its own, and passes its input and output on."""

    def __init__(self, argv: list[str], settings: list[str], start: bytes, lifeline: int, report: int) -> None:
        os.setpgid(0, 0)
        self.lifeline, self.report, self.is_watched = lifeline, report, True
        stdin = start + (sys.stdin.buffer.read() if sys.stdin else b"")
        self.stdin, self.recorder = memoryview(stdin), Recorder(settings, argv[-1], stdin)
        self.recorder.start()
        (hook_in, feed), (out, hook_out), (err, hook_err) = os.pipe(), os.pipe(), os.pipe()
        self.signals = signal_pipe(_signal.SIGCHLD, _signal.SIGTERM)
        self.hook = os.fork()
        if not self.hook:
            for target, source in enumerate((hook_in, hook_out, hook_err)):
                os.dup2(source, target)
            try:
                become(argv)
            finally:
                os._exit(127)
        for end in (hook_in, hook_out, hook_err):
            os.close(end)
        os.set_blocking(feed, False)
        self.stdout, self.stderr = Stream(1), Stream(2)
        self.streams, self.feeding = {out: self.stdout, err: self.stderr}, [feed]

    def run(self) -> int:
        """Returns the hook's wait status."""
        while not (ended := os.waitpid(self.hook, os.WNOHANG))[0]:
            self.step()
        status = ended[1]
        if self.recorder.harness == "codex":
            # Codex waits until the outputs close, even if the hook has left a job in the background that holds them.
            while self.streams:
                self.step()
        else:
            # The others wait only for the exit. A pipe takes two more reads: one for the last output, one for its end.
            for _ in range(2):
                self.relay(select.select(list(self.streams), [], [], 0)[0])
        self.recorder.result(os.WEXITSTATUS(status) if os.WIFEXITED(status) else None, self.stdout, self.stderr)
        if self.streams:
            # The wrapper exits now, and this process stays for as long as the hook's background job may print.
            os.write(self.report, b"%d" % status)
            self.is_watched = False
        while self.streams:
            self.step()
        return status

    def step(self) -> None:
        lifeline = [self.lifeline] if self.is_watched else []
        readable, writable, _ = select.select([*lifeline, self.signals, *self.streams], self.feeding, [])
        self.relay(readable)
        if self.signals in readable and _signal.SIGTERM in os.read(self.signals, 64):
            self.recorder.result(None, self.stdout, self.stderr)
        if self.lifeline in readable:
            # A byte means that the wrapper was asked to end, so the hook may tidy up. The end means that it is dead.
            was_asked = os.read(self.lifeline, 64)
            self.recorder.result(None, self.stdout, self.stderr)
            os.killpg(0, _signal.SIGTERM if was_asked else _signal.SIGKILL)
        if writable:
            self.feed()

    def feed(self) -> None:
        try:
            self.stdin = self.stdin[os.write(self.feeding[0], self.stdin) :]
        except OSError:
            self.stdin = self.stdin[:0]  # A hook need not read its input.
        if not self.stdin:
            os.close(self.feeding.pop())

    def relay(self, readable: list[int]) -> None:
        for source in set(readable) & set(self.streams):
            if chunk := os.read(source, _LARGEST_PIPE_BYTES):
                self.streams[source].take(chunk)
            else:
                del self.streams[source]


def exit_like(status: int) -> None:
    if os.WIFSIGNALED(status):
        if (number := os.WTERMSIG(status)) != _signal.SIGKILL:
            _signal.signal(number, _signal.SIG_DFL)
        os.kill(os.getpid(), number)
    os._exit(os.WEXITSTATUS(status))


def main() -> None:
    version, *settings, shell, command = sys.argv[1:]
    if version == "1":
        settings.insert(0, "codex")
    supervise(shell_argv(settings[0], shell, command), settings, b"")


def supervise(argv: list[str], settings: list[str], start: bytes) -> None:
    """A harness may end a slow hook with SIGKILL. So this process only waits, and a child that outlives it works.

    `start` is what has already been read of the input.
    """
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    try:
        (lifeline, held), (reported, report) = os.pipe(), os.pipe()
        supervisor = os.fork()
    except OSError:
        if start:  # There is no process to spare for passing it on, so it waits in a pipe, as far as it fits.
            reading, writing = os.pipe()
            os.set_blocking(writing, False)
            os.write(writing, start)
            os.dup2(reading, 0)
        become(argv)
    if not supervisor:
        os.close(held)
        exit_like(Supervisor(argv, settings, start, lifeline, report).run())
    os.close(report)
    _signal.signal(_signal.SIGTERM, lambda *_: os.write(held, b"."))
    status = os.read(reported, 64)
    exit_like(int(status) if status else os.waitpid(supervisor, 0)[1])
