"""shrink: the command does the search, and its runner relays each case to a function in this process."""

import json
import os
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ._arrays import Array, is_torch
from ._attributes import attribute_text
from ._call import Call, Error, Target
from ._functions import Rule, fill_in
from ._library import PREFIX
from .serving import Kernel, Runner

# It gets the two pipes and the case's folder. The reply is an exit status and a message.
_RELAY = 'printf "%s\\0" "$3" > "$1"; read -r status message < "$2"; printf "%s\\n" "$message"; exit "$status"'
_STATUSES = {"done": 0, "error": 1, "skip": 77}
_LONGEST_MESSAGE = 200  # A reply then fits one atomic write.
_NO_TIMEOUT = "1e6"  # Nothing could stop the function anyway.


@dataclass(frozen=True)
class Shrunk:
    """The small case's file, and what `conform shrink --json` prints."""

    path: Path
    data: dict[str, Any]


def _program() -> str:
    own = PREFIX / "bin" / "conform"
    path = os.environ.get("CONFORM_PROGRAM") or (str(own) if own.exists() else shutil.which("conform"))
    if not path:
        raise Error("shrink needs the program conform; install it, or set CONFORM_PROGRAM")
    return path


def _answer(runner: Runner, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    folder = b""
    while not folder.endswith(b"\0"):
        folder += incoming.read(select.PIPE_BUF)
    status, message = runner.attempt(os.fsdecode(folder[:-1]), prints_errors=False)
    outgoing.write(f"{_STATUSES[status]} {message[:_LONGEST_MESSAGE]}\n".encode(errors="replace"))


def _serve(messages: IO[bytes], runner: Runner, requests: Path, replies: Path, progress: bool) -> str:
    """Answers until the search ends, and returns its messages other than progress."""
    complaints: list[str] = []
    # A pipe that is open at both ends neither blocks on opening nor ends between two relays.
    with requests.open("r+b", buffering=0) as incoming, replies.open("r+b", buffering=0) as outgoing:
        while True:
            if messages not in select.select([incoming, messages], [], [])[0]:
                _answer(runner, incoming, outgoing)
            elif not (line := messages.readline().decode(errors="replace")):
                return "".join(complaints).strip()
            elif not line.startswith("call "):
                complaints.append(line)
            elif progress:
                print(line, end="", file=sys.stderr)


def shrink(
    op: str,
    kernel: Kernel,
    /,
    *operands: Array | None,
    path: str | os.PathLike[str],
    target: Target = None,
    compare: Rule = "allowed",
    budget: int | None = None,
    progress: bool = True,
    **keywords: object,
) -> Shrunk:
    """Cuts a call on which the kernel fails down to a small case that fails in the same way, and writes it to `path`.

    The kernel is a function of a `Step`, as for `runner`. The other arguments are those of `reference`. `budget` limits
    the kernel's calls. After Ctrl-C, `path` has the smallest case so far.
    """
    given: list[Any] = [*operands, *keywords.values()]
    devices = [str(value.device) for value in given if is_torch(value)]
    runner = kernel if isinstance(kernel, Runner) else Runner(kernel, devices[0] if devices else None)
    with tempfile.TemporaryDirectory() as name:
        case, requests, replies = (Path(name, file) for file in ("call.yaml", "requests", "replies"))
        with Call(op, target) as call:
            fill_in(call, op, operands, keywords)
            call.save(attribute_text(compare), case)
        os.mkfifo(requests)
        os.mkfifo(replies)
        relay = shlex.join(["sh", "-c", _RELAY, "sh", str(requests), str(replies)])
        command = [_program(), "shrink", str(case), f"--runner=cmd:{relay}", f"--out={os.fspath(path)}", "--json"]
        command += [f"--timeout={_NO_TIMEOUT}"]
        command += [] if target is None else [f"--target={os.fspath(target)}"]
        command += [] if budget is None else [f"--budget={budget}"]
        with subprocess.Popen(command, bufsize=0, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as search:
            assert search.stdout and search.stderr
            try:
                complaint = _serve(search.stderr, runner, requests, replies, progress)
                printed = search.stdout.read()
            except BaseException:
                search.terminate()
                raise
    if search.returncode:
        raise Error(complaint.removeprefix("conform: ").removeprefix("error: "))
    return Shrunk(Path(path), json.loads(printed))
