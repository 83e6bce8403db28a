"""codexdash's copies of Claude Code's sessions, which Claude Code deletes after some days."""

from __future__ import annotations

import os
import re
import stat
import tempfile
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from dashboard import text
from dashboard.errors import UserError
from dashboard.harnesses.base import MirrorRun
from dashboard.harnesses.claude.formats import kept_folder
from dashboard.harnesses.claude.ids import SESSION_ID
from dashboard.model.indexing import Progress
from dashboard.model.keeping import ArchiveStatus
from dashboard.settings import Settings
from dashboard.sources import copy_file, copying, discovery
from dashboard.sources.copying import EXACT, SET_ASIDE, SUFFIX

_LOCKS = 64
_THREADS = 4
#: The next look waits this many times as long as the last one took, within these bounds.
_PATIENCE, _MIN_SECONDS, _MAX_SECONDS = 1000, 2, 120
#: What the archive adds to a file's name.
_ENDING = re.compile(rf"\{SUFFIX}(?:\{EXACT})?(?:\{copy_file.UNFINISHED}|\{SET_ASIDE}-\d+)?$")


class _Pair(NamedTuple):
    original: str
    copy: str


class ClaudeArchive:
    explanation = (
        "It keeps a compressed copy of each Claude Code session, with any secrets in it, that only you can read. "
        "Copies are made only while codexdash runs."
    )

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.archive_dir
        self._switch = settings.archive_dir / "on"
        self._homes = [_Pair(f"{home}/projects", kept_folder(settings, home)) for home in settings.claude_homes]

    def is_on(self) -> bool:
        return os.path.exists(self._switch)

    def switch(self, *, is_on: bool) -> None:
        if is_on:
            copy_file.make_private(str(self._folder))
            self._switch.touch(0o600)
        else:
            self._switch.unlink(missing_ok=True)

    @contextmanager
    def _locked(self, copy: str) -> Iterator[None]:
        """Other threads and other running copies take turns. A lock ends with its process."""
        import fcntl

        copy_file.make_private(f"{self._folder}/locks")
        number = zlib.crc32(os.fsencode(os.path.basename(copy))) % _LOCKS
        with open(f"{self._folder}/locks/{number}", "ab", opener=copy_file.private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    # Copying

    def update(self, run: MirrorRun) -> float:
        began = time.thread_time()
        due = dict(self._due(run.only)) if self.is_on() else {}
        pause = min(_MAX_SECONDS, max(_MIN_SECONDS, (time.thread_time() - began) * _PATIENCE))
        if due:
            self._copy_all(due, run)
        return pause

    def _copy_all(self, due: dict[_Pair, int], run: MirrorRun) -> None:
        from concurrent.futures import ThreadPoolExecutor

        done, total, failures = 0, sum(due.values()), []
        with ThreadPoolExecutor(_THREADS, "archive") as pool:
            results = pool.map(lambda pair: self._copy(pair, due[pair], run), due)
            for left, size, failure in zip(range(len(due), 0, -1), due.values(), results, strict=True):
                done += size
                run.on_progress(Progress(done, total, left, is_archiving=True))
                failures += [failure] if failure else []
        if failures:
            more = f" and {len(failures) - 1:,} more" if len(failures) > 1 else ""
            path, cause = failures[0]
            raise UserError(f"The archive is behind on {path}{more}: {cause}. What it holds is unharmed.")

    def _due(self, only: Collection[str] | None) -> Iterator[tuple[_Pair, int]]:
        for home in self._homes:
            paths = _session_files(home.original) if only is None else only
            for path in (path for path in paths if path.startswith(f"{home.original}/")):
                pair = _Pair(path, f"{home.copy}{path.removeprefix(home.original)}{SUFFIX}")
                with suppress(OSError):
                    found = os.stat(path)
                    if stat.S_ISREG(found.st_mode) and not copying.is_current(found, pair.copy):
                        yield pair, found.st_size

    def _copy(self, pair: _Pair, size: int, run: MirrorRun) -> tuple[str, str] | None:
        """Returns the path and the cause of a failure."""
        if run.is_stopped():
            return None
        try:
            with self._locked(pair.copy):
                if os.path.exists(pair.copy) or not run.is_forgotten(pair.original, size):
                    copy_file.make_private(os.path.dirname(pair.copy))
                    copying.update(*pair)
        except OSError as error:
            if os.path.exists(pair.original):
                return text.from_home(pair.original), error.strerror or str(error)
        return None

    # One session

    def _of_session(self, logs: Collection[str]) -> tuple[list[str], list[_Pair]]:
        """Claude Code's files of the sessions with these logs, and each of the archive's with its original."""
        names = {_ENDING.sub("", os.path.basename(log)).removesuffix(".jsonl") for log in logs}
        mains = set(filter(SESSION_ID.fullmatch, names))
        originals, copies = set(), set()
        for home in self._homes:
            # A session that moved has files under several projects. Sub-agents of others may have the same names.
            stems = {f"/{entry.name}/{name}" for top in home for entry in discovery.entries(top) for name in mains}
            for log in logs:
                stems |= {_stem(log.removeprefix(top)) for top in home if log.startswith(f"{top}/")}
            for stem in stems:
                originals |= set(_named(home.original + stem))
                for copy in _named(home.copy + stem):
                    copies.add(_Pair(home.original + _ENDING.sub("", copy.removeprefix(home.copy)), copy))
        return sorted(originals), sorted(copies)

    def files_of(self, logs: Collection[str]) -> tuple[list[str], list[str]]:
        originals, copies = self._of_session(logs)
        return originals, [pair.copy for pair in copies]

    def missing(self, logs: Collection[str]) -> list[str]:
        return [pair.original for pair in self._to_restore(logs)]

    def _to_restore(self, logs: Collection[str]) -> list[_Pair]:
        pairs = (pair for pair in self._of_session(logs)[1] if pair.copy.endswith(SUFFIX))
        # A place that the session has moved away from stays empty.
        places = {_stem(log) for log in logs}
        own = (pair for pair in pairs if any(_is_under(path, places) for path in pair))
        # The main log goes last, so that the session is whole once it can be resumed.
        return sorted((pair for pair in own if not os.path.lexists(pair.original)), key=lambda pair: -len(pair.copy))

    def restore(self, logs: Collection[str]) -> list[str]:
        warnings = []
        for original, copy in self._to_restore(logs):
            with self._locked(copy):
                if damage := _put_back(copying.exact_copy(copy), original):
                    warnings.append(f"The copy of {text.from_home(original)} {damage}, so a part may be missing.")
        return warnings

    def erase(self, logs: Collection[str]) -> None:
        for _, path in self._of_session(logs)[1]:
            with self._locked(_ENDING.sub(SUFFIX, path)), suppress(FileNotFoundError):
                os.unlink(path)
            with suppress(OSError):  # The folders' names hold the session's id and its project's path.
                while (path := os.path.dirname(path)) != str(self._folder):
                    os.rmdir(path)

    # Checking

    def status(self) -> ArchiveStatus:
        status = ArchiveStatus("claude-code", self.is_on(), str(self._folder))
        for home in self._homes:
            for path in list(_below(home.copy)):
                pair = _Pair(home.original + _ENDING.sub("", path.removeprefix(home.copy)), path)
                try:
                    with self._locked(_ENDING.sub(SUFFIX, path)):
                        _check(pair, status)
                except FileNotFoundError:
                    continue  # Another running copy was at work on it.
                except OSError as error:
                    status.problems.append(f"{path}: {error.strerror}")
        return status


def _check(pair: _Pair, status: ArchiveStatus) -> None:
    original, path = pair
    if path.endswith(copy_file.UNFINISHED):
        os.unlink(path)  # Its lock is free, so its writer has died.
        return
    status.size += os.path.getsize(path)
    if not path.endswith((SUFFIX, EXACT)):
        status.set_aside += [path] if _ENDING.search(path) else []
        return
    damage = copying.damage_of(path)
    if damage and status.is_on and os.path.isfile(original):
        status.set_aside.append(copying.set_aside(path))
        copying.update(original, path.removesuffix(EXACT))
    elif damage:
        status.problems.append(f"{path} {damage}")
    if path.endswith(SUFFIX):
        status.files += 1
        status.original_size += trailer.length if (trailer := copy_file.trailer_of(path)) else 0
        if SESSION_ID.fullmatch(os.path.basename(original).removesuffix(".jsonl")):
            status.sessions += 1
            status.kept += not os.path.exists(original)


def _put_back(copy: str, original: str) -> str | None:
    """Returns what is wrong with the copy. The file is dated now, or Claude Code would delete it again at once."""
    folder, damage = os.path.dirname(original), None
    copy_file.make_private(folder)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".codexdash-") as file:
        try:
            file.writelines(copy_file.content(copy))
        except copy_file.DamagedError as error:
            damage = str(error)
        file.flush()
        os.fsync(file.fileno())
        with suppress(FileExistsError):
            os.link(file.name, original)  # Unlike a rename, this never replaces a file.
    return damage


def _stem(log: str) -> str:
    return log.rpartition(".jsonl")[0]


def _is_under(path: str, stems: Collection[str]) -> bool:
    return any(path.startswith((f"{stem}.", f"{stem}/")) for stem in stems)


def _named(stem: str) -> Iterator[str]:
    """A log, the files beside it that have its name, and all in the folder of its name."""
    folder, name = os.path.split(stem)
    yield from (entry.path for entry in discovery.entries(folder) if entry.name.startswith(f"{name}."))
    yield from _below(stem)


def _below(folder: str) -> Iterator[str]:
    """A link is followed only to a log, as the index does. Any other may lead to what is no part of a session."""
    for entry in discovery.entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _below(entry.path)
        elif (not entry.is_symlink() or entry.name.endswith(".jsonl")) and not entry.name.startswith(".codexdash-"):
            yield entry.path


def _session_files(projects: str) -> Iterator[str]:
    for project in discovery.entries(projects):
        for entry in discovery.entries(project.path):
            if SESSION_ID.fullmatch(entry.name):
                yield from _below(entry.path)
            elif entry.name.endswith(".jsonl") and (
                SESSION_ID.fullmatch(entry.name.removesuffix(".jsonl")) or entry.name.startswith("agent-")
            ):
                yield entry.path
