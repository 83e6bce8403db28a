"""The processes that parse files for a backlog. Each ends when its parent's pipe closes, however the parent died."""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path

from dashboard.index.jobs import Batch, Job


class Pool:
    """It starts workers as they are needed, and is safe to share between threads."""

    def __init__(self, size: int) -> None:
        self._places = threading.Semaphore(size)
        self._idle: deque[Worker] = deque()
        self._running: set[Worker] = set()
        self._is_killed = False

    def grouped(self, jobs: list[Job]) -> Generator[list[Batch], None, None]:
        """The worker is free for other jobs while the last group is stored. To stop early, close the generator."""
        with self._places:
            worker = self._borrow()
            try:
                groups = worker.grouped(jobs)
                while not (group := next(groups))[-1].finished:
                    yield group
            except WorkerDiedError as error:
                raise WorkerDiedError(self._dismiss(worker)) from error
            except BaseException:
                self._dismiss(worker)
                raise
            self._idle.append(worker)
        yield group

    def _borrow(self) -> Worker:
        if self._is_killed:
            raise WorkerDiedError
        try:
            return self._idle.pop()
        except IndexError:
            worker = Worker()
        self._running.add(worker)
        return worker

    def _dismiss(self, worker: Worker) -> str:
        self._running.discard(worker)
        return worker.close()

    def dismiss_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._dismiss(self._idle.pop())

    def kill(self) -> None:
        """The threads that wait for a worker get none."""
        self._is_killed = True
        for worker in list(self._running):
            worker.kill()


class Worker:
    """The parent's handle on a worker."""

    def __init__(self) -> None:
        package_parent = str(Path(__file__).resolve().parents[2])
        # -P, because the user's current folder may hold a `dashboard` of its own.
        start = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", start, package_parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )

    def grouped(self, jobs: list[Job]) -> Iterator[list[Batch]]:
        """It must be read to its end before the worker is given more jobs."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            pickle.dump(jobs, requests)
            requests.flush()
            while True:
                group: list[Batch] = pickle.load(replies)
                yield group
                if group[-1].finished:
                    return
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            # Let it finish writing its traceback before it is killed.
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            raise WorkerDiedError from error

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> str:
        """Returns what it wrote to stderr, which is its traceback if it failed."""
        self.kill()
        _, said = self._process.communicate()
        return f"Its exit status was {self._process.returncode}.\n{said.decode(errors='replace')}".strip()


class WorkerDiedError(Exception):
    """A worker ended in the middle of its jobs. The message is what it wrote to stderr."""


def serve() -> None:
    """The worker's main function."""
    gc.set_threshold(50_000)  # Records hold no cycles, so frequent collections would find nothing.
    from dashboard.index.parsing import grouped

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    faulthandler.enable()
    os.nice(10)
    with suppress(EOFError):  # The parent has gone.
        while True:
            for group in grouped(pickle.load(sys.stdin.buffer)):
                pickle.dump(group, sys.stdout.buffer)
                sys.stdout.buffer.flush()
