"""Keeps a private file for each of OpenCode's sessions. The files are a cache, and go when their sessions do."""

from __future__ import annotations

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from dashboard.errors import UserError
from dashboard.harnesses.base import MirrorRun
from dashboard.harnesses.opencode import database, places
from dashboard.harnesses.opencode.database import Database, DatabaseError, SessionRow
from dashboard.harnesses.opencode.mirror_file import MirrorFile
from dashboard.harnesses.opencode.run_log import RunLog
from dashboard.model.indexing import Progress
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.sources.copy_file import make_private, private

#: Each look is one `stat` for each of two files. They come more often for a while after a change. At rest, file
#: events take their place where there are any.
_RESTING_SECONDS, _ALERT_SECONDS, _ALERT_FOR_SECONDS = 0.18, 0.05, 10
_LISTING_SECONDS = 2
#: A write can be read only some time after its file was dated.
_SETTLING_SECONDS = 1
#: A look at every session waits this many times as long as the last one took, and at least this long.
_PATIENCE, _MIN_SWEEP_SECONDS = 200, 1
_UNUSED_SECONDS = 7 * 86_400

logger = logging.getLogger(__name__)


class Swept(Struct):
    """What the last look at every session found. It is saved, so that a start with nothing new opens no database."""

    state: list[int] = field(default_factory=list)
    signatures: dict[str, str] = field(default_factory=dict)
    files: int = 0
    error: str = ""

    @classmethod
    def load(cls, folder: Path) -> Swept:
        try:
            return msgspec.json.decode((folder / "swept.json").read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return cls()


def _signature(session: SessionRow) -> str:
    marks = (session.is_second, session.is_archived, session.undone_from, len(session.title))
    return " ".join(map(str, (session.updated_ms, session.sequence, *marks)))


def _mirrored(folder: Path) -> set[str]:
    return {
        entry.name.removesuffix(".jsonl") for entry in discovery.entries(str(folder)) if entry.name.endswith(".jsonl")
    }


class _DatabaseMirror:
    def __init__(self, path: str, folder: Path, log: RunLog) -> None:
        self._path, self._folder, self._log = path, folder, log
        #: SQLite keeps the journal beside the real file.
        self.watched = os.path.dirname(os.path.realpath(path))
        self._swept = Swept.load(folder)
        if len(_mirrored(folder)) != self._swept.files:
            self._swept = Swept()
        #: As of the last quick look.
        self._state, self._signatures = self._swept.state, dict(self._swept.signatures)
        self._next_sweep = 0.0

    def update(self, run: MirrorRun) -> bool:
        """Returns whether the database has changed."""
        state = places.state_of(self._path)
        is_sweep = state != self._swept.state and time.monotonic() >= self._next_sweep
        if state == self._state and not is_sweep:
            return False
        has_settled = time.time() - max(state[::3], default=0) / 1e9 > _SETTLING_SECONDS
        self._state = state if has_settled else []
        with self._locked():
            try:
                with database.opened(self._path) as db:
                    if is_sweep:
                        self._sweep(db, run)
                    else:
                        for session in db.sessions(db.recent_ids()).values():
                            if self._has_changed(session, self._signatures):
                                self._mirror(db, session, run, thorough=False)
            except DatabaseError as error:
                self._swept.state, self._swept.error = [], str(error)
                self._next_sweep = time.monotonic() + _LISTING_SECONDS
                self._save()
        return True

    def _has_changed(self, session: SessionRow, known: dict[str, str]) -> bool:
        """Where writes are not counted, a session's own time stands still during a turn."""
        is_uncounted = session.sequence is None and session.updated_ms / 1000 > time.time() - _UNUSED_SECONDS
        return known.get(session.id) != _signature(session) or is_uncounted

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import fcntl

        make_private(str(self._folder))
        with open(self._folder / "lock", "ab", opener=private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _sweep(self, db: Database, run: MirrorRun) -> None:
        began = time.thread_time()
        sessions, known, recent = db.sessions(), self._swept.signatures, db.recent_ids()
        for gone in _mirrored(self._folder) - sessions.keys():
            (self._folder / f"{gone}.jsonl").unlink()
            run.on_change(f"{self._folder}/{gone}.jsonl")
        due = [
            each
            for each in sorted(sessions.values(), key=lambda each: -each.updated_ms)
            if known.get(each.id) != _signature(each) or (each.sequence is None and each.id in recent)
        ]
        self._next_sweep = time.monotonic() + max(_MIN_SWEEP_SECONDS, (time.thread_time() - began) * _PATIENCE)
        for done, session in enumerate(due):
            if run.is_stopped():
                return
            run.on_progress(Progress(done, len(due), len(due) - done))
            self._mirror(db, session, run, thorough=True)
            known[session.id] = _signature(session)
        signatures = {session_id: known[session_id] for session_id in sessions}
        self._swept = Swept(self._state, signatures, len(_mirrored(self._folder)))
        self._save()

    def _mirror(self, db: Database, session: SessionRow, run: MirrorRun, *, thorough: bool) -> None:
        path = self._folder / f"{session.id}.jsonl"
        file = MirrorFile(path, db, session, self._log.was_asked)
        if file.update(lambda messages: run.is_forgotten(str(path), -messages), thorough=thorough):
            run.on_change(str(path))
        self._signatures[session.id] = _signature(session)

    def _save(self) -> None:
        with open(self._folder / "swept.part", "wb", opener=private) as file:
            file.write(msgspec.json.encode(self._swept))
        os.replace(file.name, self._folder / "swept.json")


class OpenCodeMirror:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._log = RunLog(f"{settings.opencode_home}/log/opencode.log")
        self._mirrors: dict[str, _DatabaseMirror] = {}
        self._next_listing = self._alert_until = 0.0

    def update(self, run: MirrorRun) -> float:
        if run.only is not None:
            return _LISTING_SECONDS  # Nothing here expires, so the next run can catch up.
        now = time.monotonic()
        try:
            if now >= self._next_listing:
                self._list_databases()
                self._next_listing = now + _LISTING_SECONDS
            for mirror in self._mirrors.values():
                if mirror.update(run):
                    self._alert_until = now + _ALERT_FOR_SECONDS
        except OSError as error:
            self._mirrors, self._next_listing = {}, 0
            raise UserError(f"OpenCode's sessions cannot be copied to the cache: {error.strerror}.") from error
        if not self._mirrors:
            return _LISTING_SECONDS
        if now < self._alert_until:
            return _ALERT_SECONDS
        return _LISTING_SECONDS if run.wake_on([each.watched for each in self._mirrors.values()]) else _RESTING_SECONDS

    def _list_databases(self) -> None:
        paths, is_first = places.databases(self._settings), not self._next_listing
        if paths == list(self._mirrors) and not is_first:
            return
        folders = {path: places.mirror_folder(self._settings, path) for path in paths}
        self._mirrors = {
            path: self._mirrors.get(path) or _DatabaseMirror(path, folders[path], self._log) for path in paths
        }
        own = places.mirrors_folder(self._settings)
        with suppress(FileNotFoundError):
            os.utime(own)
        # Mirrors that nothing updates would keep text long after it was deleted.
        gone = [entry for entry in discovery.entries(str(own)) if Path(entry.path) not in folders.values()]
        others = discovery.entries(str(own.parent))
        for entry in gone + [each for each in others if time.time() - each.stat().st_mtime > _UNUSED_SECONDS]:
            shutil.rmtree(entry.path, ignore_errors=True)
