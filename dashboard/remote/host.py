"""One host: its state, its latest snapshot, and a connection that is made again whenever it is lost."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Concatenate, ParamSpec, TypeVar, cast

from msgspec import structs

from dashboard.backend import Backend
from dashboard.errors import UserError
from dashboard.live.snapshot import Snapshot
from dashboard.model.actions import UnconfirmedError
from dashboard.model.hosts import HostState
from dashboard.remote import calls, merging, ssh
from dashboard.remote.link import HostLostError, Link
from dashboard.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1, 60
#: After a connection has lasted this long, the next retry is quick again.
_STABLE_SECONDS = 30
#: How long a list waits for a host. For a command that then exits, it is the sum of all its lists' waits.
_PATIENCE_SECONDS = 12


class Host:
    """`on_change` is called when its state or its snapshot changes, and `on_notice` once each time that it is lost."""

    def __init__(
        self,
        name: str,
        number: int,
        settings: Settings,
        on_change: Callable[[], None],
        on_notice: Callable[[str], None],
        *,
        catch_up: bool,
    ) -> None:
        self.state = HostState(name)
        self.number = number
        #: What its name leads to. It is empty until it has answered.
        self.machine = ""
        self.snapshot: Snapshot | None = None
        #: It goes up whenever what the host would answer may have changed.
        self.revision = 0
        self._settings, self._catch_up = settings, catch_up
        self._on_change, self._on_notice = on_change, on_notice
        self._link: Link | None = None
        self._task: asyncio.Task[None] | None = None
        self._has_tried = asyncio.Event()
        self._is_followed = self._with_costs = False
        self._patience: float = _PATIENCE_SECONDS

    @property
    def name(self) -> str:
        return self.state.name

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._stay_connected())

    async def first_attempt(self) -> None:
        """Wait until it has been reached, or has been found to be lost."""
        self.start()
        await self._has_tried.wait()
        self.raise_any_failure()

    def follow(self, *, with_costs: bool) -> None:
        self._is_followed, self._with_costs = True, with_costs
        if self._link:
            self._link.follow(with_costs=self._with_costs)
        elif self._task and self._task.done():
            self._task = None
        self.start()

    def raise_any_failure(self) -> None:
        if self._task and self._task.done() and not self._task.cancelled():
            self._task.result()

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        delay = _FIRST_RETRY_SECONDS
        while True:
            began = time.monotonic()
            await self._connect_and_run()
            if not self._is_followed:
                return
            if time.monotonic() - began > _STABLE_SECONDS:
                delay = _FIRST_RETRY_SECONDS
            await asyncio.sleep(delay)
            delay = min(2 * delay, _LONGEST_RETRY_SECONDS)

    async def _connect_and_run(self) -> None:
        link = Link(self.name, self.number, self.state.clock_offset, self._take_snapshot)
        reason = "The connection was closed."
        try:
            command = ssh.serve_command(self.name, self._settings)
            await link.connect(command, catch_up=self._catch_up, read_only=not self._settings.actions)
            self._link, self.machine = link, link.machine
            self._set_state(HostState(self.name, "connected", link.version, None, link.clock_offset))
            if self._is_followed:
                link.follow(with_costs=self._with_costs)
            await link.run()
        except HostLostError as error:
            reason = str(error)
            self._lose(reason, link.version)
        finally:
            self._link = None
            self._has_tried.set()
            await link.close(reason)

    def _set_state(self, state: HostState) -> None:
        if state != self.state:
            self.state = state
            self.revision += 1
            self._on_change()
        self._has_tried.set()

    def _lose(self, reason: str, version: str | None = None) -> None:
        if self.state.state != "lost":
            self._on_notice(f"The host {self.name} is lost. {reason}")
            self.snapshot = self.snapshot and merging.as_lost(self.snapshot, self.name, reason, time.time())
        self._set_state(structs.replace(self.state, state="lost", reason=reason, version=version or self.state.version))

    def _take_snapshot(self, snapshot: Snapshot) -> None:
        if self.snapshot is None or snapshot.revision != self.snapshot.revision:
            self.revision += 1
        self.snapshot = snapshot
        if self._link:
            reason = snapshot.problem and f"Its index cannot be used. {snapshot.problem}"
            self._set_state(structs.replace(self.state, reason=reason, clock_offset=self._link.clock_offset))
        self._on_change()

    async def call(
        self, method: Callable[Concatenate[Backend, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call one of the backend's methods on the host."""
        await self.first_attempt()
        if self._link is None or self.state.state == "lost":
            raise HostLostError(f"The host {self.name} is lost. {self.state.reason}")
        # Defaults are left out, so that an older host is asked for a newer option only if it is used.
        _, *given = inspect.signature(method).bind(cast(Backend, None), *args, **kwargs).arguments.items()
        parameters = inspect.signature(method).parameters
        arguments = {name: value for name, value in given if value is not parameters[name].default}
        try:
            return cast(T, await self._link.call(method.__name__, arguments))
        except HostLostError as error:
            if method.__name__ in calls.ACTIONS:
                raise UnconfirmedError(f"{self.name} was lost before it said whether it had acted. {error}") from error
            raise HostLostError(f"The host {self.name} is lost. {error}") from error

    async def if_in_time(self, ask: Callable[[], Awaitable[T]]) -> list[T]:
        """Its part of a list, or nothing if it is lost or too slow. In that case the user is told."""
        if self.state.state == "lost" or (self._is_followed and self.state.state == "connecting"):
            return []
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._patience):
                return [await ask()]
        except TimeoutError:
            slow = "It was too slow. If it has many logs, run `codexdash index` there once."
            if self._is_followed:
                self._on_notice(f"This list lacks the rows of {self.name}. {slow}")
            else:
                self._lose(slow)
        except UserError as error:
            if self._link is not None:  # Otherwise the user has been told that it is lost.
                self._on_notice(f"This list lacks the rows of {self.name}. {error}")
        finally:
            if not self._is_followed:
                self._patience -= time.monotonic() - began
        return []
