"""Whether git tracks a file, in which case this machine's paths must not be written into it unasked."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from dashboard.sources import named_files

_NOT_TRACKED = 1


def is_tracked(path: Path) -> bool:
    """It goes by the file that a link leads to. If git cannot say, a file in a repository counts as tracked."""
    target = Path(os.path.realpath(path))
    if not target.exists() or not (named_files.repository_of(str(target.parent)) / ".git").exists():
        return False
    # A repository's own settings can name a program for git to run.
    argv = ["git", "-c", "core.fsmonitor=", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", target.name]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}
    try:
        done = subprocess.run(argv, cwd=target.parent, env=env, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return True
    return done.returncode != _NOT_TRACKED and b"not a git repository" not in done.stderr
