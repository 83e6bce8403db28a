"""`codexdash rules`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.options import Filters, filter_options
from dashboard.cli.output import Printer, print_json, print_problem
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders

if TYPE_CHECKING:
    from dashboard.reports.rules.rule_list import RulesReport, RuleUse


@click.command()
@filter_options
def rules(**options: Any) -> None:
    """The rules that decide about commands, what each has matched, and which open too much."""
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        scope = structs.replace(await filters.scope(backend), limit=None, only_main=False)
        live = (await backend.look()).live
        found = await backend.rules((await backend.escalation_records(scope)).at(live), working_folders())
        for message in (*found.errors, *found.notes):
            print_problem(message)
        if filters.as_json:
            print_json([public_json.rule(use) for use in found.uses])
        else:
            _print_rules(found, Printer(backend.settings))

    with_backend(report)


def _print_rules(found: RulesReport, printer: Printer) -> None:
    headings = ("file", "decision", ">matches", "saved in", "pattern")
    printer.table(headings, map(_rule_cells, found.uses), "No rules in rules/*.rules.")
    for use in found.uses:
        for warning in use.warnings:
            printer.line(f"⚠ {use.place} opens too much: {warning}", "yellow")
    if found.suggestions:
        printer.line("\nApproved again and again:", bold=True)
    for suggestion in found.suggestions:
        printer.line(f"{suggestion.line}  # {len(suggestion.approvals)} times")
        printer.line(f"  # {suggestion.caveat}", "yellow")


def _rule_cells(use: RuleUse) -> tuple[object, ...]:
    saved_in = use.saved_in.short_id if use.saved_in else None
    decision = use.rule.decision if use.in_force else f"{use.rule.decision} (not in force)"
    return use.place, decision, len(use.matches), saved_in, json.dumps(use.rule.pattern, ensure_ascii=False)
