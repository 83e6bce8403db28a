"""`make bench`: every figure beside its baseline, from one run. Name figures to run only those."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from tests.bench import archive, commands, connected, hooks, hosts, opencode, screens
from tests.bench.measuring import Homes

#: Each figure yields rows: its label, what was measured, the target, and whether that was met.
FIGURES = {
    figure.__name__: figure
    for figure in (
        commands.cold, commands.warm, commands.statistics,
        screens.first_rows, screens.idle, screens.busy, screens.after_silence, screens.latency, screens.endurance,
        screens.history, screens.long_session, commands.long_line, commands.wrapper, commands.masking,
        connected.connected, hooks.prefix, hooks.replay, archive.archive, opencode.opencode, hosts.hosts,
    )
}  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=", ".join(FIGURES))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the generated homes here, and reuse them")
    arguments = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Figure | Measured | Target | Met |\n|---|---|---|---|")
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        homes = Homes((arguments.keep or Path(scratch)).absolute())
        for name in arguments.figures or FIGURES:
            for label, measured, target, is_met in FIGURES[name](homes):
                print(f"| {label} | {measured} | {target} | {'yes' if is_met else 'NO'} |", flush=True)
                missed += not is_met
    sys.exit(bool(missed))


main()
