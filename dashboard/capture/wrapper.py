"""What a wrapped hook's command runs. Users' files hold this file's path and these arguments, so neither may change.

    python -IS wrapper.py 1 FOLDER NAME TIMEOUT MODE SHELL COMMAND
    python -IS wrapper.py 2 HARNESS FOLDER NAME TIMEOUT MODE SHELL COMMAND

The first form is Codex's. Python compiles a script each time that it runs, so the work is in a module, which is cached.
"""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # On a full disk, Python can leave half of a cached file behind.
    sys.path.append(os.path.dirname(__file__))
    try:
        try:
            import supervisor  # type: ignore[import-not-found]
        except EOFError:  # The cached file is cut short, so this looks where there is none.
            sys.pycache_prefix = os.devnull
            import supervisor
    except Exception:  # An upgrade is under way, or the installation is damaged. The hook must run all the same.
        import signal

        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        shell = sys.argv[-2].lstrip("-")
        os.execvp(shell, [shell, "-c", sys.argv[-1]])
    supervisor.main()
