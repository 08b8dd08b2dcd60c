"""The commands of a wheel, which hand over to the programs inside it."""

import os
import signal
import sys

from ._library import PREFIX


def _hand_over(name: str) -> None:
    program = PREFIX / "bin" / name
    if not program.exists():
        sys.exit(f"conform: error: there is no {program}; only an installed package has the command")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
    os.environ.setdefault("CONFORM_PYTHON", sys.executable)  # It reads the files of torch.save.
    os.execv(program, [name, *sys.argv[1:]])


def main() -> None:
    _hand_over("conform")


def nightly() -> None:
    _hand_over("conform-nightly")


if __name__ == "__main__":
    main()
