"""What was found, and what to do about the rest. It holds no text from any prompt, so it can go in a bug report."""

from __future__ import annotations

import os
import platform
import sqlite3
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from dashboard import __version__, units
from dashboard.events import Json
from dashboard.harnesses.codex import rules
from dashboard.index.queries import Index, Scope
from dashboard.reports import hook_setup
from dashboard.settings import Settings
from dashboard.sources import discovery

_EMPTY_ADVICE = {
    "rollout": "Run Codex once, or point --codex-home at its home.",
    "han": "Optional: Han writes here when one of its hooks runs.",
    "capture": "Optional: `codexdash capture on` records Codex's own hooks here.",
}


class Finding(NamedTuple):
    section: str
    subject: str
    #: ok, note (optional, and absent) or problem.
    level: str
    found: str
    advice: str | None = None
    #: The same in fields, for JSON.
    facts: Json = {}

    def as_json(self) -> Json:
        return {"subject": self.subject, "level": self.level, "found": self.found, "advice": self.advice, **self.facts}


def about() -> Json:
    versions = {"codexdash": __version__, "python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
    return versions | {"platform": f"{platform.system()} {platform.machine()}"}


def folders(settings: Settings) -> list[Finding]:
    found = []
    for root in discovery.roots(settings):
        if root.format == "titles":
            continue
        logs = list(discovery.walk(root, root.path, root.depth, {}))
        size, exists = sum(log.signature.size for log in logs), os.path.isdir(root.path)
        facts = {"exists": exists, "files": len(logs), "bytes": size}
        if logs:
            level, words, advice = "ok", f"{units.plural(len(logs), 'file')}, {units.size(size)}", None
        elif exists and not os.access(root.path, os.R_OK | os.X_OK):
            level, words, advice = "problem", "cannot be read", "Check its permissions."
        else:
            level, words = "note", "no logs" if exists else "does not exist"
            advice = None if root.archived else _EMPTY_ADVICE[root.format]
        found.append(Finding("folders", root.path, level, words, advice, facts))
    return found


def hooks(settings: Settings, project: Path) -> list[Finding]:
    setup = hook_setup.load(settings, [project])
    found = [Finding("hooks", "definition", "problem", error, "Mend the file.") for error in setup.errors]
    for entry in setup.hooks:
        words = ", ".join(filter(None, [entry.trust or "trust unknown", "captured" if entry.wrapped else ""]))
        advice = "Codex never runs it. Trust it in /hooks." if entry.skipped else None
        advice = advice or ("Its wrapper is out of date. Run `codexdash capture on`." if entry.stale else None)
        facts = {"file": str(entry.hook.file), "trust": entry.trust, "wrapped": entry.wrapped}
        found.append(
            Finding("hooks", f"{entry.hook.event} {entry.name}", "problem" if advice else "ok", words, advice, facts)
        )
    for home in settings.all_homes:
        found += [Finding("hooks", "rules", "problem", error, "Mend the file.") for error in rules.load(home).errors]
    return found or [Finding("hooks", "hooks", "note", "none are configured in Codex")]


async def contents(index: Index) -> list[Finding]:
    sessions = await index.sessions(Scope())
    versions = Counter(session.version or "unrecorded" for session in sessions if session.home)
    found = [
        Finding("codex_versions", v, "ok", units.plural(n, "session"), None, {"sessions": n})
        for v, n in sorted(versions.items())
    ]
    size = sum(path.stat().st_size for path in (index.path, Path(f"{index.path}-wal")) if path.exists())
    words = f"{units.size(size)}, {units.plural(len(sessions), 'session')}"
    found.append(Finding("index", str(index.path), "ok", words, None, {"bytes": size, "sessions": len(sessions)}))
    drift: dict[tuple[str, str | None], int] = defaultdict(int)
    for path, error, problems in await index.problems():
        skipped = problems.get("skipped", {})
        if causes := [
            *([error] if error else []),
            *(f"{units.plural(n, 'line')} {cause}" for cause, n in skipped.items()),
        ]:
            advice = "It is read again when it changes." if error else "The rest of the file was read."
            facts = {"lines": sum(skipped.values()), "causes": skipped, "error": error}
            found.append(Finding("skipped", path, "problem", ", ".join(causes), advice, facts))
        for kind, count in problems.get("unknown", {}).items():
            drift[kind, problems["version"]] += count
    for (kind, version), count in drift.items():
        words = units.plural(count, "record") + (f" from Codex {version}" if version else "")
        advice = "codexdash does not know this type. Update it, or report this output."
        found.append(Finding("drift", kind, "problem", words, advice, {"count": count, "codex_version": version}))
    return found
