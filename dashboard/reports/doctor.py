"""What `doctor` says about the log folders, the configured hooks and the index."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from pathlib import Path

from dashboard import text, units
from dashboard.capture import command
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.index import location
from dashboard.index.queries import Index, TroubledFile
from dashboard.model.config import NOT_LOADED
from dashboard.model.findings import (
    DriftFinding,
    Finding,
    FolderFinding,
    HookFinding,
    IndexFinding,
    Level,
    SkippedFinding,
    VersionFinding,
    versions_section,
)
from dashboard.model.keeping import Expiring
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.reports.hooks import hook_setup
from dashboard.reports.hooks.hook_setup import ConfiguredHook, HookSetup
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.sources.formats import LogFile, Root
from dashboard.store import database


def folders(settings: Settings) -> list[Finding]:
    found: list[Finding] = []
    walked: discovery.Folders = set()
    first_roots: dict[str, Root] = {}  # Several formats may share a folder.
    logs: dict[str, list[LogFile]] = defaultdict(list)
    for root in registry.roots(settings):
        if root.format.content != "titles" and not root.kept and not Path(root.path).is_relative_to(settings.cache_dir):
            first_roots.setdefault(root.path, root)
            logs[root.path] += discovery.walk(root, root.path, root.depth, walked)
    unreadable = discovery.unreadable_folders(walked)
    found += [_folder(root, logs[path]) for path, root in first_roots.items() if path not in unreadable]
    for folder, cause in unreadable.items():
        advice = "The sessions in it are missing. Check its permissions, and those of the folders above it."
        words = f"cannot be read ({cause})"
        found.append(FolderFinding("folders", folder, "problem", words, advice, exists=True, files=0, size=0))
    return found


def _folder(root: Root, logs: list[LogFile]) -> Finding:
    size = sum(log.signature.size for log in logs)
    exists = os.path.isdir(root.path)
    level: Level
    if logs:
        level, found, advice = "ok", f"{units.plural(len(logs), 'file')}, {units.size(size)}", None
    else:
        level, found, advice = "note", "no logs" if exists else "does not exist", root.advice
    return FolderFinding("folders", root.path, level, found, advice, exists=exists, files=len(logs), size=size)


def hooks(settings: Settings, setup: HookSetup, working_folder: Path | None) -> list[Finding]:
    found = [Finding("hooks", "definition", "problem", error, "Mend the file.") for error in setup.errors]
    found += map(_hook, setup.hooks)
    for harness in registry.WITH_HOOKS.values():
        for own in harness.rule_books(settings):
            book = own.in_folder(working_folder) if working_folder else own
            found += [Finding("hooks", "rules", "problem", error, "Mend the file.") for error in book.errors]
            found += [Finding("hooks", "rules", "note", note) for note in book.notes]
    titles = " or ".join(harness.title for harness in registry.WITH_HOOKS.values())
    return found or [Finding("hooks", "hooks", "note", f"none are configured in {titles}")]


def _hook(hook: ConfiguredHook) -> Finding:
    definition = hook.definition
    found: str = definition.trust or "trust unknown"
    advice = None
    level: Level = "ok"
    problems = [each for each in hook.problems if each.kind != "untrusted"]
    if problems and definition.never_runs != NOT_LOADED:
        found, level = " ".join(each.words for each in problems), "problem"
        advice = f"{registry.title_of(hook.harness)} has this in {text.from_home(definition.file)}."
    elif doubt := hook_setup.doubt_about(hook):
        found, level = doubt.removesuffix("."), "note"
    elif hook.problems:
        advice = f"{registry.title_of(hook.harness)} never runs it. Trust it in /hooks."
    elif hook.stale:
        advice = "Its wrapper is out of date. Run `codexdash capture on`."
    return HookFinding(
        "hooks",
        f"{definition.event} {hook.name}",
        "problem" if advice else level,
        f"{found}, captured" if hook.is_captured and level == "ok" else found,
        advice,
        file=definition.file,
        trust=definition.trust,
        wrapped=hook.is_captured,
    )


def store(settings: Settings) -> list[Finding]:
    """The board goes on without a store that it cannot use, so this is where the user learns of it."""
    try:
        database.check(settings.store_path)
    except UserError as error:
        advice = "Until it is mended or moved away, nothing can be marked as seen and no agent can be acted on."
        return [Finding("index", "store", "problem", str(error), advice)]
    return []


def expiry(expiring: list[Expiring]) -> list[Finding]:
    found = []
    for each in expiring:
        if each.is_archived:
            found.append(Finding("index", "archive", "ok", f"on. {each.in_words}"))
        elif each.sessions:
            advice = "Only their totals will remain. To keep them, run `codexdash archive on`, or press B in History."
            found.append(Finding("index", "archive", "note", f"off. {each.in_words}", advice))
    return found


def failure_logs(settings: Settings) -> list[Finding]:
    found = []
    wrapper_log = settings.capture_dir / command.WRAPPER_LOG
    for path in (settings.log_path, wrapper_log):
        if written := discovery.signature(str(path)):
            when = units.local(written.mtime_ns / 1e9)
            advice = "It holds tracebacks, which may quote your logs. Read it before you attach it to a bug report."
            found.append(Finding("log", str(path), "note", f"last written {when}", advice))
    return found or [Finding("log", str(settings.log_path), "ok", "no failure has been logged")]


async def contents(index: Index) -> list[Finding]:
    sessions = await index.sessions(Scope())
    troubled = await index.troubled_files()
    size = location.size_of(index.path)
    summary = f"{units.size(size)}, {units.plural(len(sessions), 'session')}"
    return [
        *_versions(sessions),
        IndexFinding("index", str(index.path), "ok", summary, size=size, sessions=len(sessions)),
        *(_skipped(file) for file in troubled if file.error or file.problems.skipped),
        *_drift(troubled),
    ]


def _versions(sessions: list[Session]) -> list[Finding]:
    counts = Counter((session.harness, session.version or "unrecorded") for session in sessions if session.transcript)
    return [
        VersionFinding(versions_section(harness), version, "ok", units.plural(count, "session"), sessions=count)
        for (harness, version), count in sorted(counts.items())
    ]


def _skipped(file: TroubledFile) -> Finding:
    causes = [f"{units.plural(count, 'line')} {cause}" for cause, count in file.problems.skipped.items()]
    advice = "The rest of the file was read."
    if file.error:
        causes.insert(0, file.error)
        advice = "It is tried again from time to time, and whenever it changes."
    found = ", ".join(causes)
    return SkippedFinding(
        "skipped", file.path, "problem", found, advice, lines_by_cause=file.problems.skipped, error=file.error
    )


def _drift(files: list[TroubledFile]) -> list[Finding]:
    counts: Counter[tuple[Level, str, str, str | None]] = Counter()
    for file in files:
        for record_type, count in file.problems.unknown.items():
            counts["problem", record_type, file.problems.harness, file.problems.version] += count
        # These come with most releases, so a row for each version would bury the rest.
        for record_type, count in file.problems.unknown_side.items():
            counts["note", record_type, file.problems.harness, None] += count
    found: list[Finding] = []
    for (level, record_type, harness, version), count in counts.items():
        advice = "codexdash does not know this type. Update it, or report this output."
        if level == "note":
            advice = f"{registry.title_of(harness)} keeps these beside the conversation. They were passed over."
        records = units.plural(count, "record")
        if version:
            records += f" from {registry.title_of(harness)} {version}"
        found.append(DriftFinding("drift", record_type, level, records, advice, count=count, version=version))
    return found
