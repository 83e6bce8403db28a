"""The figures of the archive."""

import json
import shutil
import statistics
import time

from dashboard.sources import copying
from tests.bench.measuring import CODEXDASH, ratio, run


def archive(homes):
    home = homes.get("claude", indexed=False)
    folder = home / ".local/share/codexdash/archive"
    cold = run([CODEXDASH, "index"], home)[0]
    try:
        first = run([CODEXDASH, "archive", "on", "--yes"], home)[0]
        (status,) = json.loads(run([CODEXDASH, "archive", "status", "--json"], home)[1])
    finally:
        shutil.rmtree(folder)
    share = status["bytes"] / status["original_bytes"]
    yield ratio(f"First archive, {status['original_bytes'] / 1e9:.2f} GB", first, cold, 1, "a cold index")
    yield "Archive size", f"{share:.0%} of the logs", "20%", share <= 0.2
    logs = sorted(home.glob(".claude/projects/*/*.jsonl"))
    small, large = (appending(homes.folder / "appending", logs[:count], logs[-1]) for count in (3, 300))
    measured = f"{large * 1000:.1f} ms at 300 MB, {small * 1000:.1f} ms at 3 MB"
    yield "Archiving one more record", measured, "2x the smaller", large <= 2 * small


def appending(folder, parts, more):
    folder.mkdir()
    log, times = folder / "a.jsonl", []
    try:
        with log.open("wb", buffering=0) as file:
            file.writelines(part.read_bytes() for part in parts)
            copying.update(str(log), f"{log}.zst")
            for record in more.read_bytes().splitlines(keepends=True)[:50]:
                file.write(record)
                began = time.perf_counter()
                copying.update(str(log), f"{log}.zst")
                times.append(time.perf_counter() - began)
    finally:
        shutil.rmtree(folder)
    return statistics.median(times)
