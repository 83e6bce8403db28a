"""`codexdash doctor`."""

from __future__ import annotations

import platform
from collections import defaultdict

import click
import msgspec

from dashboard import __version__, text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.masking import Masking
from dashboard.cli.options import json_option, settings_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.cli.working_folders import working_folders
from dashboard.model.findings import EvidenceFinding, Finding, VersionFinding, versions_section

_LEVELS = {"ok": ("✓", "green"), "note": ("·", None), "problem": ("✗", "red")}
#: The notes of the other sections only say that something optional is absent.
_SECTIONS_WITH_TELLING_NOTES = ("watcher", "hooks", "hosts", "log")
_MOST_ALIKE = 4


@click.command()
@click.option("--verbose", is_flag=True, help="List everything that was checked.")
@json_option
@settings_options
def doctor(verbose: bool, as_json: bool) -> None:
    """Say what is wrong, and what to do about it. Safe to paste into a bug report."""

    async def report(backend: Backend) -> None:
        findings = _masked(await backend.findings(next(iter(working_folders()), None)))
        harnesses = backend.harness_titles()
        titles = _section_titles(harnesses)
        sections = {name: [finding for finding in findings if finding.section == name] for name in titles}
        versions = {
            "codexdash": __version__,
            "python": platform.python_version(),
            "sqlite": backend.sqlite_version(),
            "platform": f"{platform.system()} {platform.machine()}",
        }
        if as_json:
            print_json(versions | {name: list(map(public_json.finding, own)) for name, own in sections.items()})
            return
        printer = Printer(backend.settings)
        _print_problems(sections, titles, printer)
        if verbose:
            for name, own in sections.items():
                _print_section(titles[name], own, printer)
        else:
            _print_summary(findings, harnesses, printer)
        printer.line("\n" + ", ".join(f"{name} {version}" for name, version in versions.items()), dim=True)

    with_backend(report)


def _masked(findings: list[Finding]) -> list[Finding]:
    masking, fields = Masking.if_asked(True), msgspec.to_builtins(findings)
    masking.learn(fields)
    return [msgspec.convert(masking.fields(own), type(each)) for each, own in zip(findings, fields, strict=True)]


def _section_titles(harness_titles: dict[str, str]) -> dict[str, str]:
    return {
        "folders": "Log folders",
        **{versions_section(name): f"{title} versions" for name, title in harness_titles.items()},
        "watcher": "Watcher",
        "evidence": "Evidence of status",
        "hooks": "Hooks and rules",
        "hosts": "Hosts",
        "index": "Index",
        "skipped": "Skipped lines",
        "drift": "Format drift",
        "log": "Log of failures",
    }


def _print_problems(sections: dict[str, list[Finding]], titles: dict[str, str], printer: Printer) -> None:
    """Problems that have the same remedy are listed together."""
    alike: dict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for name, own in sections.items():
        for finding in own:
            if finding.level == "problem":
                alike[name, finding.advice].append(finding)
    count = sum(map(len, alike.values()))
    printer.line(units.plural(count, "problem") if count else "No problems.", "red" if count else "green", bold=True)
    for (name, advice), group in alike.items():
        printer.line(f"\n{titles[name]}", bold=True)
        for finding in group[:_MOST_ALIKE]:
            _print_finding(finding, printer)
        if len(group) > _MOST_ALIKE:
            printer.line(f"    and {len(group) - _MOST_ALIKE:,} more")
        if advice:
            printer.line(f"    {advice}", "yellow")


def _print_summary(findings: list[Finding], harnesses: dict[str, str], printer: Printer) -> None:
    printer.line("\nFound", bold=True)
    versions = [finding for finding in findings if isinstance(finding, VersionFinding)]
    for name, title in harnesses.items():
        own = [finding for finding in versions if finding.section == versions_section(name)]
        which = f"version {own[0].subject}" if len(own) == 1 else units.plural(len(own), "version")
        found = f"{units.plural(sum(each.sessions for each in own), 'session')}, of {which}" if own else "no sessions"
        _print_finding(Finding("", title, "ok" if own else "note", found), printer)
    evidence = [finding.subject for finding in findings if isinstance(finding, EvidenceFinding) and finding.available]
    _print_finding(Finding("", "States come from", "ok", ", ".join(["the logs", *evidence])), printer)
    for finding in findings:
        # With no session at all, the likeliest cause is that the logs are somewhere else.
        says_where = not versions and finding.section == "folders" and finding.advice
        is_telling_note = finding.level == "note" and (finding.section in _SECTIONS_WITH_TELLING_NOTES or says_where)
        is_archive = (finding.section, finding.subject) == ("index", "archive")
        if is_telling_note or is_archive or (finding.section == "hosts" and finding.level == "ok"):
            _print_finding(finding, printer, with_advice=True)
    printer.line("  `codexdash doctor --verbose` lists everything that was checked.", dim=True)


def _print_section(title: str, findings: list[Finding], printer: Printer) -> None:
    printer.line(f"\n{title}", bold=True)
    for finding in findings:
        _print_finding(finding, printer, with_advice=finding.level != "problem")
    if not findings:
        printer.line("  none", dim=True)


def _print_finding(finding: Finding, printer: Printer, *, with_advice: bool = False) -> None:
    glyph, colour = _LEVELS[finding.level]
    subject = "watcher" if finding.section == "watcher" else finding.subject
    words = text.one_line(text.from_home(f"{subject}: {finding.found}"))
    printer.raw(f"  {printer.style(glyph, colour)} {words}")
    if with_advice and finding.advice:
        printer.line(f"    {finding.advice}", dim=True)
