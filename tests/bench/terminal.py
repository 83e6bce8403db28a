"""Runs a program in a real pseudo-terminal, and times when text reaches it."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress


class Terminal:
    def __init__(self, argv, env, size=(140, 40)):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))
        self.output = b""
        self._arrived = threading.Condition()
        self.started = time.perf_counter()
        env = env | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen(argv, stdin=slave, stdout=slave, stderr=slave, env=env, start_new_session=True)
        os.close(slave)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._master, 1 << 16):
                with self._arrived:
                    self.output = self.output[-500_000:] + chunk
                    self._arrived.notify_all()

    def wait_for(self, words, seconds=60):
        """Returns when the words were seen."""
        with self._arrived:
            assert self._arrived.wait_for(lambda: words.encode() in self.output, seconds), (words, self.output[-3000:])
        return time.perf_counter()

    def forget(self):
        with self._arrived:
            self.output = b""

    def type(self, keys):
        os.write(self._master, keys.encode())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self._reader.join(5)
        os.close(self._master)
