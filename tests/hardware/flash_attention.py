"""A `cmd:` runner that answers flash-attention.yaml with PyTorch's flash attention backend."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch.nn.attention import SDPBackend, sdpa_kernel

folder = Path(sys.argv[1])
case = json.loads((folder / "case.json").read_text())
inputs = load_file(folder / "inputs.safetensors", device="cuda")
with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
    result = torch.nn.functional.scaled_dot_product_attention(
        inputs["query"], inputs["key"], inputs["value"], is_causal=case["steps"][0]["attrs"]["causal"] == "top_left"
    )
save_file({"result": result.contiguous()}, folder / "outputs.safetensors")

major, minor = torch.cuda.get_device_capability()
origin = {
    "device": torch.cuda.get_device_name(),
    "driver": f"PyTorch {torch.__version__}",
    "kind": "hardware",
    "target": f"sm_{major}{minor}",
}
(folder / "runner.json").write_text(json.dumps(origin))
