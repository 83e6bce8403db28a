"""Finds a model's prices: in the settings, among those that were looked up before, or else by asking the library."""

from __future__ import annotations

import asyncio
import importlib.util
import logging
import os
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from dashboard import __version__
from dashboard.errors import UserError
from dashboard.model.prices import Schedule, Schedules, Service
from dashboard.settings import Settings
from dashboard.system import programs

_LOOKUP = "import sys; sys.path.append(sys.argv[1]); from dashboard.reports.costs.price_lookup import serve; serve()"
#: What the library has answered in this process. It is the same for every backend.
_answers: dict[Service, Schedule | None] = {}
logger = logging.getLogger(__name__)


class _Saved(msgspec.Struct):
    """The library's answers are kept in the cache folder, so that most runs never load it."""

    edition: str
    schedules: Schedules


class PriceList:
    def __init__(self, settings: Settings, on_notice: Callable[[str], None]) -> None:
        self._own = {model: Schedule.constant(rates) for model, rates in settings.prices.items()}
        self._path = settings.cache_dir / "prices.json"
        self._on_notice = on_notice
        self._lookup: asyncio.Task[None] | None = None
        self._has_failed = False

    @property
    def edition(self) -> str | None:
        """It changes whenever a price may have. None if the prices could not be loaded."""
        return None if self._has_failed else f"{_edition()} {zlib.crc32(repr(self._own).encode())}"

    async def schedules(self, services: Iterable[Service]) -> dict[Service, Schedule | None]:
        own = {service: self._own.get(service.model.lower()) for service in services}
        while missing := [service for service in own if service.model and not own[service] and service not in _answers]:
            if self._has_failed:
                break
            if self._lookup is None or self._lookup.done():
                self._lookup = asyncio.create_task(self._look_up(missing))
            # A screen cancels its work at each key, and the next key needs the same answer.
            await asyncio.shield(self._lookup)
        return {service: schedule or _answers.get(service) for service, schedule in own.items()}

    async def _look_up(self, services: list[Service]) -> None:
        edition = _edition()
        _answers.update(self._saved(edition))
        missing = [service for service in services if service not in _answers]
        if not missing:
            return
        # -P, because the user's current folder may hold a `dashboard` of its own.
        argv = [sys.executable, "-P", "-c", _LOOKUP, str(Path(__file__).resolve().parents[3])]
        try:
            answer = await programs.run(argv, stdin=msgspec.json.encode(missing))
            _answers.update(msgspec.json.decode(answer, type=Schedules))
        except (UserError, msgspec.DecodeError):
            logger.warning("The prices cannot be looked up", exc_info=True)
            self._has_failed = True
            self._on_notice("The prices could not be loaded, so costs are unknown. The failure log says why.")
        else:
            self._save(edition)

    def _saved(self, edition: str) -> Schedules:
        try:
            saved = msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except FileNotFoundError:
            return []  # This is the first run.
        except (OSError, ValueError):
            logger.warning("The saved prices cannot be read, so they are looked up again", exc_info=True)
            return []
        return saved.schedules if saved.edition == edition else []

    def _save(self, edition: str) -> None:
        draft = self._path.with_suffix(f".{os.getpid()}.tmp")  # Another copy may be reading the file.
        try:
            draft.write_bytes(msgspec.json.encode(_Saved(edition, list(_answers.items()))))
            draft.replace(self._path)
        except OSError:
            logger.warning("The prices cannot be saved", exc_info=True)


def _edition() -> str:
    """It changes when codexdash or the library is installed anew. The library's version is slower to get."""
    library = importlib.util.find_spec("genai_prices")
    installed_at = os.stat(library.origin).st_ctime_ns if library and library.origin else None
    return f"{__version__} {installed_at}"
