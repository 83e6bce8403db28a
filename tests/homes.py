"""A home to test in: recordings to copy into it, logs to write in it, and the commands to ask about it."""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path

from click.testing import CliRunner

from dashboard import settings, units
from dashboard.backend.base import CatchUp
from dashboard.cli import codexdash
from dashboard.demo.logs import Clock, Thread
from dashboard.harnesses import registry
from dashboard.index import location
from dashboard.index.ingest import Ingest
from dashboard.index.queries import Index
from dashboard.index.writer import Writer
from dashboard.remote import backend_for
from dashboard.sources import discovery
from dashboard.ui.app import Dashboard

FIXTURES = Path(__file__).parent / "fixtures"
RECORDINGS = sorted(path.parent.name for path in FIXTURES.glob("*/expected.json"))
CODEXDASH = [sys.executable, "-m", "dashboard"]
HOSTILE = "[b +[/x][@click=app.quit]\\ \x1b]0;owned\x07\x1b[2J\x9b31m\u202e\x00'\";--$(id)"
CONTROLS = "\x1b\x07\x9b\u202e\x00"


class Home:
    def __init__(self, path):
        self.path = path
        self.clock = Clock(time.time() - 30)
        self.expected = []
        self._threads = []

    @property
    def settings(self):
        return settings.load()

    @property
    def index_path(self):
        return location.index_path(self.settings)

    def close(self):
        for thread in self._threads:
            thread.close()

    def copy(self, recording):
        shutil.copytree(FIXTURES / recording, self.path, dirs_exist_ok=True)
        if (expected := self.path / "expected.json").exists():
            self.expected = json.loads(expected.read_text())
        if (dump := self.path / "hcom.sql").exists():
            (self.path / ".hcom").mkdir()
            with closing(sqlite3.connect(self.path / ".hcom/hcom.db")) as db:
                db.executescript("PRAGMA journal_mode = WAL;" + dump.read_text())
        return self

    def id(self, scenario, number=0):
        return [entry["id"] for entry in self.expected if entry["scenario"] == scenario][number]

    def rollout(self, scenario, number=0):
        return min(self.path.glob(f".codex/**/rollout-*{self.id(scenario, number)}*"))

    def thread(self, project="shop", title="A title", parent=None):
        """It is alive until it is closed, since this process holds its rollout open."""
        self.tick(0.01)
        self._threads.append(Thread(self.path, self.clock, project, title, parent))
        return self._threads[-1]

    def tick(self, seconds=1.0):
        self.clock.now += seconds

    def write(self, thread_id, *records, folder=".codex/sessions/2026/12/25", suffix=""):
        """A rollout of (type, payload) pairs, or of raw bytes."""
        path = self.path / folder / f"rollout-2026-12-25T10-00-00-{thread_id}{suffix}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            for record in records:
                self.tick(0.001)
                file.write(record if isinstance(record, bytes) else self.line(*record))
        return path

    def line(self, kind, payload, envelope=None):
        record = {"timestamp": units.iso(self.clock.now), "type": kind, "payload": payload, **(envelope or {})}
        return json.dumps(record, separators=(",", ":")).encode() + b"\n"

    def run(self, *arguments, stdin=None):
        return CliRunner().invoke(codexdash, arguments, input=stdin, catch_exceptions=False)

    def ask(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def rows(self, command, session_id=None):
        return self.ask(command, "--all", *(["--session", session_id] if session_id else []))

    def only(self, field):
        """A field of the one session that there is."""
        (row,) = self.rows("sessions")
        return row[field]

    def totals(self):
        return {row["id"]: row["tokens"]["total"] for row in self.rows("sessions")}

    def catch_up(self):
        with closing(Writer(self.index_path, self.settings.store_path)) as writer, closing(Ingest(writer)) as ingest:
            writer.needs_sweep = True
            while writer.needs_sweep:
                ingest.sweep(discovery.scan(registry.roots(self.settings)))
                while not ingest.backlog.wait(1):
                    pass

    @asynccontextmanager
    async def index(self):
        self.catch_up()
        async with Index.open(self.index_path) as index:
            yield index

    @asynccontextmanager
    async def backend(self, **options):
        backend = backend_for(self.settings)(self.settings, print, CatchUp(lambda _: None), **options)
        try:
            yield backend
        finally:
            await backend.close()

    def dump(self):
        """All that the index holds, apart from ids and file signatures."""
        queries = (
            "SELECT key, files.offset, item_count, session_id, summary, problems FROM files JOIN readers ON file = id",
            "SELECT id, last_at, parent_id, role, folder, started_at, first_spent_at, summary FROM sessions",
            "SELECT name, value FROM (SELECT key AS name, spans FROM spans JOIN files ON id = file),"
            " json_each(CAST(spans AS TEXT))",
            "SELECT key, items.id & 0xffffffff, items.session_id, kind, at, items.offset, name, outcome, exit_code,"
            " duration_ms, result_offset, context, inherited, detail, text"
            " FROM items JOIN files ON files.id = items.id >> 32",
            "SELECT term, doc, cnt FROM temp.words",
        )
        with closing(sqlite3.connect(self.index_path)) as db:
            db.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab(main, search, row)")
            return [sorted(db.execute(query), key=repr) for query in queries]

    def app(self, **options):
        return Dashboard(self.settings, backend_for(self.settings), **options)


def uuid7(number):
    """Time-ordered ids: a larger number is later."""
    return f"01a2ad00-{number:04x}-7000-8000-{number:012x}"


A, B, C = uuid7(10), uuid7(20), uuid7(30)


def meta(thread_id, **fields):
    return "session_meta", {
        "id": thread_id,
        "cwd": "/home/dev/shop",
        "cli_version": "0.130.0",
        "source": "cli",
        **fields,
    }


def event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


DONE = event("task_complete")


def started(number):
    return event("task_started", turn_id=uuid7(number))


def spawned_by(parent):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": parent}}}}


def item(kind, **fields):
    return "response_item", {"type": kind, **fields}


def prompt(words):
    return event("user_message", message=words)


def usage(tokens):
    return {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}


def token_count(total, last):
    return event("token_count", info={"total_token_usage": usage(total), "last_token_usage": usage(last)})


def fake_program(folder, name, monkeypatch, exit_code=0, says=""):
    """Put a program on PATH that notes how it was called. Returns a function that gives its calls."""
    folder.mkdir(exist_ok=True)
    log = folder / f"{name}.calls"
    (folder / name).write_text(
        f"#!{sys.executable}\nimport json, os, sys\n"
        "stdin = '' if os.isatty(0) else sys.stdin.read()\n"
        "call = {'argv': sys.argv[1:], 'stdin': stdin, 'cwd': os.getcwd()}\n"
        f"open({str(log)!r}, 'a').write(json.dumps(call) + '\\n')\n"
        f"print({says!r}, file=sys.stderr)\nsys.exit({exit_code})\n"
    )
    (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
