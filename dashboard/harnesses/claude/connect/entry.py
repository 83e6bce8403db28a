"""What Claude Code runs. Users' settings hold this file's path and these arguments, so neither may change.

    python -IS entry.py 1 request FOLDER
    python -IS entry.py 1 status FOLDER [SHELL COMMAND]

Python compiles a script each time that it runs, so the work is in modules, which are cached.
"""

import os
import sys

if __name__ == "__main__":
    sys.dont_write_bytecode = True  # On a full disk, Python can leave half of a cached file behind.
    here = os.path.dirname(__file__)
    sys.path += [here, f"{here}/../../../capture"]
    _, job, folder, *own_line = sys.argv[1:]
    try:
        main = __import__("waiting_hook" if job == "request" else "status_line").main
    except Exception:  # An upgrade is under way, or the installation is damaged. Claude Code must not notice.
        if own_line:
            os.execvp(own_line[0], [own_line[0], "-c", own_line[1]])
    else:
        main(folder, *own_line)
