"""scripts/compare-recordings, on a checkout that is rebuilt from the samples of its recordings in ../shared."""

import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT.parent / "shared" / "acceptance" / "mma-recorded"
FORMATS = {"f16": "fp16", "bf16": "bf16", "tf32": "tf32", "f8e4m3fn": "E4M3", "f8e5m2": "E5M2"}
DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}
DTYPES |= {"F8_E4M3": ml_dtypes.float8_e4m3fn, "F8_E5M2": ml_dtypes.float8_e5m2}


def rebuild(checkout: Path, gpu: str, result: str) -> None:
    """The samples of the two result types are different rows, so each needs a checkout of its own."""
    for key, tensor in safetensors.deserialize((SAMPLES / f"{gpu.lower()}.safetensors").read_bytes()):
        form, its_result, side = key.replace(".", "-").split("-")
        if its_result != result:
            continue
        words = np.frombuffer(tensor["data"], DTYPES[tensor["dtype"]]).astype(np.float32).view(np.uint32)
        kind = {"c": "fp32", "d": result.replace("f", "fp")}.get(side, FORMATS[form])
        path = checkout / "model_validation" / gpu / FORMATS[form] / f"{side}_{gpu}_{kind}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = words.reshape(tensor["shape"][0], -1)
        path.write_text("".join(" ".join(f"{w:08x}" if side in "ab" else f"{w:032b}" for w in r) + "\n" for r in rows))


def compare(checkout: Path) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"CONFORM": os.environ["CONFORM_PROGRAM"]}
    command = [ROOT / "scripts" / "compare-recordings", checkout]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.skipif(not SAMPLES.exists(), reason="the outside data in ../shared is absent")
@pytest.mark.parametrize(("result", "recordings"), [("f32", 19), ("f16", 11)])
def test_every_recording_passes_until_a_bit_is_changed(tmp_path: Path, result: str, recordings: int) -> None:
    for gpu in ("V100", "A100", "Ada", "H100", "B200"):
        rebuild(tmp_path, gpu, result)
    assert f"{recordings} passed, 0 failed, 0 skipped" in compare(tmp_path).stdout
    changed = next(tmp_path.glob("model_validation/V100/*/d_*"))
    text = changed.read_text()
    changed.write_text("10"[int(text[0])] + text[1:])
    assert f"{recordings - 1} passed, 1 failed" in compare(tmp_path).stdout


def test_a_recording_that_cannot_be_read_is_an_error(tmp_path: Path) -> None:
    assert compare(tmp_path).returncode == 2
    (tmp_path / "model_validation/Z9/fp16").mkdir(parents=True)
    (tmp_path / "model_validation/Z9/fp16/d_Z9_fp32.txt").write_text("0\n")
    assert "does not know that GPU" in compare(tmp_path).stderr
