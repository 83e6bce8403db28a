import logging

import pytest

from dashboard.failure_log import logging_to
from dashboard.reports.costs import stats
from dashboard.ui.views import header


def test_a_commands_failure_leaves_a_private_traceback_that_doctor_names(home, monkeypatch):
    path = home.settings.log_path
    assert [(row["subject"], row["level"]) for row in home.ask("doctor")["log"]] == [(str(path), "ok")]
    monkeypatch.setattr(stats, "load", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        home.run("stats")
    assert "ZeroDivisionError" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert [(row["subject"], row["level"]) for row in home.ask("doctor")["log"]] == [(str(path), "note")]


async def test_a_screens_failure_leaves_a_traceback(home, monkeypatch):
    monkeypatch.setattr(header, "board", lambda *_: 1 / 0)
    app = home.app()
    with pytest.raises(ZeroDivisionError), logging_to(home.settings.log_path):
        async with app.run_test() as pilot:
            await pilot.pause()
    assert "The dashboard failed" in home.settings.log_path.read_text()


def test_the_log_rotates_and_holds_no_escapes(home):
    path = home.settings.log_path
    with logging_to(path):
        for _ in range(30):
            logging.getLogger("test").error("\x1b]0;owned\x07%s", "x" * 50_000)
    assert sorted(file.name for file in path.parent.iterdir()) == ["codexdash.log", "codexdash.log.1"]
    assert all(file.stat().st_size < 560_000 and "\x1b" not in file.read_text() for file in path.parent.iterdir())
