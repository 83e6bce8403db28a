"""What a wrapped hook's command runs. Users' files hold this file's path and these arguments, so neither may change.

    python -IS wrapper.py 1 FOLDER NAME TIMEOUT MODE SHELL COMMAND
    python -IS wrapper.py 2 HARNESS FOLDER NAME TIMEOUT MODE SHELL COMMAND
    python -IS wrapper.py 3 FOLDER HOME PROGRAM... COMMAND

The first form is Codex's, and the third is in the script that Claude Code runs every hook through. Python compiles a
script each time that it runs, so the work is in modules, which are cached.
"""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # On a full disk, Python can leave half of a cached file behind.
    sys.path.append(os.path.dirname(__file__))
    is_prefixed = sys.argv[1] == "3"
    name = "prefixed" if is_prefixed else "supervisor"
    try:
        try:
            module = __import__(name)
        except EOFError:  # The cached file is cut short, so this looks where there is none.
            sys.pycache_prefix = os.devnull
            module = __import__(name)
    except Exception:  # An upgrade is under way, or the installation is damaged. The hook must run all the same.
        import signal

        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        argv = sys.argv[4:] if is_prefixed else [sys.argv[-2].lstrip("-"), "-c", sys.argv[-1]]
        os.execvp(argv[0], argv)
    module.main()
