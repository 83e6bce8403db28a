"""This machine and the hosts, and how a call finds the ones that it concerns."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Concatenate, ParamSpec, Protocol, TypeVar

from msgspec import structs

from dashboard.backend import Backend
from dashboard.model.hosts import THIS_MACHINE, HostState, host_of
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.remote import identity, translate
from dashboard.remote.host import Host

P = ParamSpec("P")
T = TypeVar("T")
Part = TypeVar("Part")


class Machine(Protocol):
    async def call(
        self, method: Callable[Concatenate[Backend, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call one of `Backend`'s own methods there."""


class _Here:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    async def call(
        self, method: Callable[Concatenate[Backend, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await method(self._backend, *args, **kwargs)


class Machines:
    def __init__(self, backend: Backend, hosts: list[Host]) -> None:
        self.here: Machine = _Here(backend)
        self.hosts = {host.name: host for host in hosts}
        self._this_machine = identity.of_this_machine(backend.settings)

    def same_as(self, machine: Machine) -> str | None:
        """The name under which a host is counted, if it is not its own. Settings are often shared between machines."""
        if not isinstance(machine, Host) or not machine.machine:
            return None
        if machine.machine == self._this_machine:
            return THIS_MACHINE
        twins = [host for host in self.hosts.values() if host.machine == machine.machine]
        first = min(twins, key=lambda host: host.state.state == "lost")
        return None if first is machine else first.name

    def states(self) -> list[HostState]:
        return [structs.replace(host.state, same_as=self.same_as(host)) for host in self.hosts.values()]

    def of(self, name: str) -> Machine:
        """The machine that a session's id comes from."""
        return self.hosts.get(host_of(name) or "", self.here)

    def of_item(self, item_id: int) -> Machine:
        number = translate.host_number(item_id)
        return next((host for host in self.hosts.values() if host.number == number), self.here)

    def own_part(self, live: LiveState, session_id: str) -> LiveState:
        """What a session's machine has said about the present. A host is told nothing about any other."""
        machine = self.of(session_id)
        return LiveState(
            live.now,
            frozenset(each for each in live.alive if self.of(each) is machine),
            frozenset(home for home in live.visible_homes if self.of(home) is machine),
            {each: agent for each, agent in live.agents.items() if self.of(each) is machine},
        )

    def own_scope(self, scope: Scope, machine: Machine) -> Scope:
        if scope.among is None:
            return scope
        return structs.replace(scope, among=frozenset(each for each in scope.among if self.of(each) is machine))

    def grouped(self, things: Iterable[T], session_id_of: Callable[[T], str]) -> dict[Machine, list[T]]:
        groups = defaultdict(list)
        for thing in things:
            groups[self.of(session_id_of(thing))].append(thing)
        return groups

    async def ask_each(self, parts: dict[Machine, Part], ask: Callable[[Machine, Part], Awaitable[T]]) -> list[T]:
        """The answers of those that are not lost or too slow. They are all asked at once."""

        async def answers(machine: Machine, part: Part) -> list[T]:
            if isinstance(machine, Host):
                return await machine.if_in_time(partial(ask, machine, part))
            return [await ask(machine, part)]

        given = zip(parts, await asyncio.gather(*map(answers, parts, parts.values())), strict=True)
        return [answer for machine, own in given if len(parts) == 1 or not self.same_as(machine) for answer in own]

    async def ask_for_name(self, ask: Callable[[Machine], Awaitable[list[T]]]) -> tuple[list[T], list[str]]:
        """All that a name fits, and the hosts that did not say whether it fits anything of theirs."""
        silent = dict(self.hosts)

        async def noted(machine: Machine, _: None) -> list[T]:
            found = await ask(machine)
            if isinstance(machine, Host):
                del silent[machine.name]
            return found

        parts = await self.ask_each(dict.fromkeys([self.here, *self.hosts.values()]), noted)
        return [each for part in parts for each in part], [name for name in silent if not self.same_as(silent[name])]

    async def ask_all(
        self, method: Callable[Concatenate[Backend, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """This machine's answer is the first."""
        everyone = dict.fromkeys([self.here, *self.hosts.values()])
        return await self.ask_each(everyone, lambda machine, _: machine.call(method, *args, **kwargs))

    async def ask_within(
        self,
        scope: Scope,
        method: Callable[Concatenate[Backend, Scope, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> list[T]:
        """Ask each machine that has sessions in a scope, about its own part of it."""
        if scope.session_id:
            return [await self.of(scope.session_id).call(method, scope, *args, **kwargs)]
        parts = {machine: self.own_scope(scope, machine) for machine in (self.here, *self.hosts.values())}
        parts = {machine: own for machine, own in parts.items() if machine is self.here or own.among != frozenset()}
        return await self.ask_each(parts, lambda machine, own: machine.call(method, own, *args, **kwargs))
