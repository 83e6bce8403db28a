"""Textual's driver for Linux and macOS, made to outlast bad input and to restore the terminal however it is ended."""

from __future__ import annotations

import codecs
import io
import logging
import os
import re
import select
import signal
import sys
import time
from typing import TYPE_CHECKING, Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
#: The parser needs a tick soon after input, to give up on a sequence that never ends. Later it can rest.
_POLL_SECONDS, _REST_AFTER_SECONDS = 0.1, 3
_READ_BYTES = 4096
#: An Esc that starts no sequence. Textual would join it to the next key as Alt, and no key here uses Alt.
_LONE_ESCAPE = re.compile(rb"\x1b(?!\[.|O[A-FHMP-S])", re.DOTALL)
_ESCAPE_KEY = b"\x1b[27u"
logger = logging.getLogger(__name__)


class _Output(io.FileIO):
    """If a write failed, Textual's writing thread would die, and the app would wait for it for ever."""

    def write(self, content: ReadableBuffer, /) -> int:
        try:
            return super().write(content)
        except OSError:  # The terminal has closed. The input thread sees that too, and ends the app.
            return memoryview(content).nbytes


class TerminalDriver(LinuxDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        output = _Output(sys.stdout.fileno(), "w", closefd=False)
        self._file = io.TextIOWrapper(io.BufferedWriter(output), sys.stdout.encoding, errors="replace")
        self._earlier_handlers = {number: signal.getsignal(number) for number in _ENDING_SIGNALS}
        #: While this pipe holds a byte, the input thread does not rest.
        self._roused, self._rouser = os.pipe()

    def start_application_mode(self) -> None:
        for number in _ENDING_SIGNALS:
            signal.signal(number, self._end_app)
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        """Textual calls this once the terminal is restored, both at the end and when it lends the terminal out."""
        super().close()
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    def disable_input(self) -> None:
        os.write(self._rouser, b"!")
        super().disable_input()
        os.read(self._roused, 1)

    def _end_app(self, signal_number: int, _frame: object = None) -> None:
        self._loop.call_soon_threadsafe(self._app.exit, None, 128 + signal_number)

    def run_input_thread(self) -> None:
        """Textual's own loop fails on a byte that is not UTF-8, and spins once the terminal has closed."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        parser, typed_at = XTermParser(), time.monotonic()
        while not self.exit_event.is_set():
            if time.monotonic() - typed_at > _REST_AFTER_SECONDS:
                select.select([self.fileno, self._roused], [], [])
            received = self._read(_POLL_SECONDS)
            if received is None:
                for output in (1, 2):  # Whatever failed to be printed from now on would change the exit code.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), output)
                self._end_app(signal.SIGHUP)
                return
            if received:
                typed_at = time.monotonic()
            while received.endswith((b"\x1b", b"\x1b[", b"\x1bO")) and (more := self._read(_POLL_SECONDS)):
                received += more
            received = _LONE_ESCAPE.sub(_ESCAPE_KEY, received)
            try:
                if typed := decoder.decode(received):  # The parser would take an empty text for the end of the input.
                    for message in parser.feed(typed):
                        self.process_message(message)
                for message in parser.tick():
                    self.process_message(message)
            except (ValueError, OverflowError):
                logger.warning("The terminal sent an escape sequence that cannot be read", exc_info=True)
                parser = XTermParser()

    def _read(self, seconds: float) -> bytes | None:
        """What arrives within that time, which may be nothing. None if the terminal has closed."""
        if not select.select([self.fileno], [], [], seconds)[0]:
            return b""
        try:
            return os.read(self.fileno, _READ_BYTES) or None
        except BlockingIOError:  # Another program that shares the terminal took the bytes first.
            return b""
        except OSError:  # A terminal that has closed gives either an error or no bytes.
            return None
