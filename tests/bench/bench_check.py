"""check and explain on a correct attention kernel's dump, against one flash2 run of that size."""

import json
import tempfile
from pathlib import Path

from bench_attention import HEADS, LENGTH, attention
from bench_nightly import measure
from timing import MIB, Timer, Timing, report


def run(timer: Timer) -> None:
    for shape in ((HEADS, LENGTH, LENGTH), (1, 1024, 40960)):
        case = attention("sm_90", *shape, recipe="flash2", kv_tile=128)
        flash2 = timer.case(case, 2).seconds
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "dump.yaml").write_text(json.dumps(case))
            measure(timer, "eval", folder / "dump.yaml", "--out", folder, repeats=1)
            inputs, outputs = (folder / "dump" / f"{role}.safetensors" for role in ("inputs", "expected"))
            tensors = inputs.stat().st_size + 2 * outputs.stat().st_size  # The kernel's results, and the interpreter's.
            for command, limit in (("check", 5), ("explain", 3)):
                usage = measure(timer, command, "attention", inputs, outputs, repeats=2)
                timing = Timing(usage.seconds, usage.peak_mib - tensors / MIB)
                report(f"{command} attention, {' x '.join(map(str, shape))}", timing, "flash2", flash2, limit)
