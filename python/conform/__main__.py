"""The `conform` command of a wheel, which hands over to the program inside it."""

import os
import signal
import sys

from ._library import PREFIX


def main() -> None:
    program = PREFIX / "bin" / "conform"
    if not program.exists():
        sys.exit(f"conform: error: there is no {program}; only an installed package has the command")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.execv(program, ["conform", *sys.argv[1:]])


if __name__ == "__main__":
    main()
