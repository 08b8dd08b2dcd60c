"""check and explain on a correct attention kernel's dump, against one flash2 run of that size."""

import json
import tempfile
from pathlib import Path
from typing import Any

from bench_attention import HEADS, LENGTH, SIZE, attention, backward
from bench_nightly import measure
from timing import MIB, Mapping, Timer, Timing, report, time_torch


def time_command(timer: Timer, command: str, case: Mapping) -> Timing:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "dump.yaml").write_text(json.dumps(case))
        measure(timer, "eval", folder / "dump.yaml", "--out", folder, repeats=1)
        inputs, outputs = (folder / "dump" / f"{role}.safetensors" for role in ("inputs", "expected"))
        tensors = inputs.stat().st_size + 2 * outputs.stat().st_size  # The kernel's results, and the interpreter's.
        settings = ["--set", "causal=top_left"] if case["op"] == "attention_backward" else []
        usage = measure(timer, command, str(case["op"]), inputs, outputs, *settings, repeats=1)
        return Timing(usage.seconds, usage.peak_mib - tensors / MIB)


def time_backward_check(timer: Timer) -> Timing:
    """The output and lse are checked too, so they must be those of the forward pass."""
    case = backward(HEADS, LENGTH)
    inputs: Any = case["inputs"]
    forward = {**case, "op": "attention", "inputs": {name: inputs[name] for name in ("query", "key", "value")}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "forward.yaml").write_text(json.dumps(forward))
        measure(timer, "eval", folder / "forward.yaml", "--out", folder, repeats=1)
        file = str(folder / "forward/expected.safetensors")
        given = {"output": {"file": file, "key": "result"}, "lse": {"file": file, "key": "lse"}}
        return time_command(timer, "check", {**case, "inputs": inputs | given})


def run(timer: Timer) -> None:
    def autograd(torch: Any, values: Any) -> Any:  # noqa: ANN401
        leaves = [torch.randn_like(values).requires_grad_() for _ in range(3)]
        return lambda: torch.nn.functional.scaled_dot_product_attention(*leaves, is_causal=True).backward(values)

    for shape in ((HEADS, LENGTH, LENGTH), (1, 1024, 40960)):
        case = attention("sm_90", *shape, recipe="flash2", kv_tile=128)
        flash2 = timer.case(case, 2).seconds
        for command, limit in (("check", 2.5), ("explain", 6)):
            label = f"{command} attention, {' x '.join(map(str, shape))}"
            report(label, time_command(timer, command, case), "flash2", flash2, limit)
    peer = time_torch("f64", [1, HEADS, LENGTH, SIZE], autograd)
    report("check attention_backward", time_backward_check(timer), "f64 autograd", peer, 3)
