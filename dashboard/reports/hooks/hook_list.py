"""The one list of hooks: those that are configured, and those that have run, each with its runs and its warnings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Literal, NamedTuple

from msgspec import structs

from dashboard import text
from dashboard.harnesses import registry
from dashboard.model.items import Hook
from dashboard.reports.hooks import hook_health
from dashboard.reports.hooks.hook_health import Health, HookWarning
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.reports.hooks.hook_setup import ConfiguredHook, HookSetup

Order = Literal["health", "time", "name"]


class ListedHook(NamedTuple):
    harness: str
    name: str
    event: str
    #: None for one that is known only from its runs, and for one that has none.
    configured: ConfiguredHook | None
    health: Health | None
    warnings: list[HookWarning]

    @property
    def command(self) -> str | None:
        own = self.configured
        return (
            (own and (own.original or own.definition.description))
            or (self.health and self.health.latest.command)
            or None
        )

    @property
    def key(self) -> Hashable:
        return self.configured.key if self.configured else (self.harness, self.health and self.health.latest.identity)

    @property
    def is_well(self) -> bool:
        has_failed = self.health is not None and self.health.passed < self.health.runs
        return not has_failed and not (self.configured and self.configured.problems)


def _worst_first(row: ListedHook) -> tuple[object, ...]:
    is_broken, health = bool(row.configured and row.configured.problems), row.health
    return not is_broken, health.pass_rate if health else 2, -((health and health.waited_ms) or 0), row.name


def _dearest_first(row: ListedHook) -> tuple[object, ...]:
    """An unknown time goes before none at all."""
    waited = row.health and row.health.waited_ms
    return -(waited or 0), row.health is None, waited is not None, row.name


ORDERS: dict[Order, Callable[[ListedHook], tuple[object, ...]]] = {
    "health": _worst_first,
    "time": _dearest_first,
    "name": lambda row: (row.name, row.event, row.harness),
}


def combined(setups: Iterable[HookSetup]) -> HookSetup:
    """Those of several machines. A hook that is the same on each is listed once."""
    hooks: dict[object, ConfiguredHook] = {}
    errors = []
    for setup in setups:
        errors += setup.errors
        for hook in setup.hooks:
            if (known := hooks.setdefault(hook.key, hook)) is not hook:
                hooks[hook.key] = structs.replace(
                    known,
                    files=known.files + hook.files,
                    problems=list(dict.fromkeys(known.problems + hook.problems)),
                    matched_calls=_sum(known.matched_calls, hook.matched_calls),
                    seen_calls=_sum(known.seen_calls, hook.seen_calls),
                )
    return HookSetup(list(hooks.values()), errors)


def _sum(one: int | None, other: int | None) -> int | None:
    return one if other is None else (one or 0) + other


def rows(
    setup: HookSetup, runs: list[HookRun], warnings: list[HookWarning], order: Order = "health"
) -> list[ListedHook]:
    by_command = defaultdict(list)
    for hook in setup.hooks:
        written = text.clip(hook.original or hook.definition.description, Hook.LONGEST_TEXT)
        by_command[hook.harness, hook.definition.event, written].append(hook)

    def owner_of(run: HookRun) -> ConfiguredHook | None:
        """One command may be configured under several matchers."""
        alike = by_command.get((run.session.harness, run.event, run.identity.command), [])
        if len(alike) < 2:
            return next(iter(alike), None)
        takes, tool = registry.WITH_HOOKS[run.session.harness].dialect().takes, run.item.detail.tool
        return min(alike, key=lambda hook: (not takes(hook.definition.matcher, tool), bool(hook.problems)))

    def key_of(run: HookRun) -> object:
        owner = owner_of(run)
        return owner.key if owner else (run.session.harness, run.identity)

    health, about = hook_health.by_hook(runs, key_of), defaultdict(list)
    for warning in warnings:
        if warning.run:
            about[key_of(warning.run)].append(warning)
    found = [
        ListedHook(
            hook.harness,
            hook.name,
            hook.definition.event,
            hook,
            health.pop(hook.key, None),
            [*hook.warnings(), *about[hook.key]],
        )
        for hook in setup.hooks
    ]
    found += [
        ListedHook(each.latest.session.harness, each.name, each.event, None, each, about[key])
        for key, each in health.items()
    ]
    return sorted(found, key=ORDERS[order])
