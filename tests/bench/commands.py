"""The figures of the commands."""

import json
import shutil
import time
from pathlib import Path

from dashboard.capture import command
from dashboard.demo.logs import Thread
from dashboard.harnesses.codex.hooks import Hook
from dashboard.redaction.redactor import Redactor
from tests.bench.history import NEEDLE
from tests.bench.measuring import CODEXDASH, PYTHON, WallClock, medians, ratio, run, run_with_peak

FLOOR = """
import glob, orjson, sys
for path in glob.glob(sys.argv[1] + "/.[ch][loa]*/**/*.jsonl", recursive=True):
    for line in open(path, "rb"):
        orjson.loads(line)
"""
BASELINE = [PYTHON, "-c", "import asyncio, sqlite3"]


def cold_index(homes, shape, label, pairs=5):
    """The floor moves by a third between runs, so each index is compared with the floor just before it."""
    runs = []
    for _ in range(pairs):
        home = homes.get(shape, indexed=False)
        floor = run([PYTHON, "-c", FLOOR, str(home)], home)[0]
        seconds, peak = run_with_peak([CODEXDASH, "index"], home)
        runs.append((seconds / floor, seconds, floor, peak))
    _, seconds, floor, _ = sorted(runs)[pairs // 2]
    peak = max(peak for *_, peak in runs)
    totals = json.loads((home / "totals.json").read_text())
    stats = json.loads(run([CODEXDASH, "stats", "--json"], home)[1])
    assert (stats["sessions"], stats["tokens"]["total"]) == (totals["sessions"], totals["tokens"])
    share = sum(path.stat().st_size for path in home.glob(".cache/codexdash/*")) / totals["bytes"]
    yield ratio(f"Cold `index`, {label}, {totals['bytes'] / 1e9:.2f} GB", seconds, floor, 2.5, "the floor")
    yield f"Peak memory of any process, {label}", f"{peak:.0f} MB", "100 MB", peak <= 100
    yield f"Index size, {label}", f"{share:.0%} of the logs", "15%", share <= 0.15


def cold(homes):
    yield from cold_index(homes, "year", "Codex")
    yield from cold_index(homes, "claude", "Claude Code")


def warm(homes):
    commands = [[CODEXDASH, *words, "--json"] for words in (["status"], ["search", NEEDLE], ["search", "object"])]
    for shape, label in (("year", "Codex"), ("claude", "Claude Code")):
        baseline, status, rare, common = medians(homes.get(shape), BASELINE, *commands)
        yield ratio(f"`status --json`, warm, {label}", status, baseline, 3, "the imports")
        yield ratio(f"`search`, a rare word, {label}", rare, baseline, 4, "the imports")
        yield ratio(f"`search`, a word in most sessions, {label}", common, baseline, 4, "the imports")


def statistics(homes):
    for shape, label in (("year", "Codex"), ("claude", "Claude Code")):
        homes.get(shape, indexed=False)  # An index on which `stats` has run already holds each session's figures.
        home, argv = homes.get(shape), [CODEXDASH, "stats", "--json"]
        first = run(argv, home)[0]
        baseline, seconds = medians(home, BASELINE, argv)
        name, measured, *rest = ratio(f"`stats`, {label}", seconds, baseline, 4, "the imports")
        yield name, f"{measured}; {first:.1f} s the first time", *rest


def long_line(homes):
    home = homes.folder / "line"
    shutil.rmtree(home, ignore_errors=True)
    thread = Thread(home, WallClock(0), "images", "Screenshots")
    image = {"type": "input_image", "image_url": "data:image/png;base64," + "A" * 80_000_000}
    thread.write("compacted", message="", replacement_history=[{"type": "message", "role": "user", "content": [image]}])
    thread.close()
    peak = run_with_peak([CODEXDASH, "index"], home)[1]
    yield "Memory for an 80 MB line", f"{peak:.0f} MB", "500 MB", peak <= 500


def wrapper(homes):
    home = homes.folder / "wrapper"
    hook = Hook(home, "PreToolUse", 0, 0, None, {"type": "command", "command": "true"})
    payload = json.dumps({"session_id": "bench", "hook_event_name": "PreToolUse", "tool_input": {"command": "ls"}})
    commands = (
        ["sh", "-c", "true"],
        [PYTHON, "-c", "pass"],
        ["sh", "-c", command.wrap("codex", hook.definition(None), "true", home)],
    )
    plain, python, wrapped = (1000 * t for t in medians(home, *commands, rounds=40, stdin=payload.encode()))
    measured = f"{wrapped - plain:.0f} ms in all; a bare Python start is {python:.0f} ms"
    yield "Cost of capturing a hook", measured, "10 ms over that", wrapped - plain - python <= 10


def masking(homes):
    home = homes.folder / "masking"
    shutil.rmtree(home, ignore_errors=True)
    thread = Thread(home, WallClock(0), "shop", "Tiny")
    thread.prompt("Run the tests")
    thread.command("pytest -q").exits("3 passed")
    thread.close()
    plain, masked = medians(home, [CODEXDASH, "show", thread.id], [CODEXDASH, "show", thread.id, "--markdown"])
    yield ratio("Masked export of a tiny session", masked, plain, 4, "a plain `show`")
    texts = [path.read_text(errors="replace") for path in sorted(Path(json.__file__).parents[1].glob("*.py"))]
    redactor, began = Redactor(), time.process_time()
    for step in (redactor.learn, redactor.mask):
        for content in texts:
            step(content)
    speed = sum(map(len, texts)) / 1e6 / (time.process_time() - began)
    yield "Masking, on Python's standard library", f"{speed:.0f} MB a second", "10 MB", speed >= 10
