"""Pictures of the real app on the demo's logs. After a change that is meant: make test ARGS=--snapshot-update."""

import tempfile
from functools import partial
from pathlib import Path

import pytest

from tests.screenshots import arrive, demo_app

PICTURES = [
    *(("board", size) for size in ((140, 40), (60, 30), (40, 12))),
    *((name, size) for name in ("ledger", "window") for size in ((140, 40), (60, 30))),
    *((name, (60, 30)) for name in ("ledger-summary", "compactions", "hooks", "history", "transcript")),
]


@pytest.mark.parametrize(("name", "size"), PICTURES, ids=[f"{name}-{size[0]}" for name, size in PICTURES])
def test_picture(snap_compare, name, size):
    # The logs name their folder, so the length of its path moves the offsets from which the ids of runs are made.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, demo_app(Path(folder)) as new_app:
        assert snap_compare(new_app(), terminal_size=size, run_before=partial(arrive, name=name))
