"""Compiles MLIR with IREE, and runs it on the CPU, a Vulkan device or a CUDA one."""

from __future__ import annotations

import hashlib
import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
from iree import compiler, runtime  # type: ignore[import-not-found, unused-ignore]

from conform import _cuda
from conform._arrays import Array
from conform.clients._mlir import Function, Value
from conform.serving import Origin

# conform shows the end of a log, and the cause is at the start of the compiler's.
_SHOWN_CHARACTERS = 700

# IREE's named targets are GPUs with other subgroup sizes than lavapipe's. The limits are Vulkan's guaranteed ones.
_VULKAN_TARGET = (
    '#hal.device.target<"vulkan", [#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", '
    '{{iree_codegen.target_info = #iree_gpu.target<arch = "", features = "spirv:v1.6,cap:Shader", wgp = <'
    "compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8, subgroup = shuffle|arithmetic, "
    "subgroup_size_choices = [{subgroup_size}], max_workgroup_sizes = [128, 128, 64], "
    "max_thread_count_per_workgroup = 128, max_workgroup_memory_bytes = 16384, "
    "max_workgroup_counts = [65535, 65535, 65535]>>}}>]> : !hal.device"
)


class CompileError(Exception):
    """IREE's compiler refused a function, or crashed."""


class Device:
    def __init__(self, kind: str, flags: Sequence[str], cache: Path | None) -> None:
        driver = runtime.get_driver("local-task" if kind == "cpu" else kind)
        self._cache = cache
        self._version = f"IREE {version('iree-base-compiler')}"
        if kind == "cpu":
            self._config = runtime.Config(device=driver.create_default_device())
            self.origin = Origin(f"{platform.machine()} CPU", self._version)
            target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
            target.append("--iree-llvmcpu-target-cpu=host")
        elif kind == "cuda":
            name, sm = _cuda.describe_device()
            self._config = runtime.Config(device=driver.create_default_device())
            self.origin = Origin(name, self._version, not _cuda.is_emulated())
            target = ["--iree-hal-target-device=cuda", f"--iree-cuda-target=sm_{sm}"]
        else:
            found = {entry["device_id"]: _read_facts(driver, entry) for entry in driver.query_available_devices()}
            chosen = min(found, key=lambda number: not _is_gpu(found[number]))
            facts = found[chosen]
            self._config = runtime.Config(device=driver.create_device(chosen))
            self.origin = Origin(facts["name"], f"{self._version}, {facts['driver_info']}", _is_gpu(facts))
            subgroup_size = int(facts["subgroup"].split()[0].removeprefix("size="))
            target = ["--iree-hal-target-device=" + _VULKAN_TARGET.format(subgroup_size=subgroup_size)]
        self._flags = [*target, "--iree-input-demote-f64-to-f32=false", *flags]

    def run(self, function: Function) -> list[Array]:
        module = runtime.VmModule.copy_buffer(self._config.vm_instance, self._compile(function.text()))
        returned = runtime.load_vm_module(module, self._config).main(*function.arrays)
        results = returned if isinstance(returned, tuple) else [returned]
        return [self._fetch(result, like) for result, like in zip(results, function.results, strict=True)]

    def _compile(self, text: str) -> bytes:
        key = hashlib.sha256(repr((self._version, self._flags, text)).encode()).hexdigest()
        stored = self._cache / f"{key}.vmfb" if self._cache else None
        if stored and stored.exists():
            return stored.read_bytes()
        try:
            module: bytes = compiler.compile_str(text, extra_args=self._flags)
        except compiler.CompilerToolError as failure:
            print(str(failure)[:_SHOWN_CHARACTERS])
            first = re.search(r"error: (.{1,200})", str(failure))
            raise CompileError(first[1] if first else "iree-compile crashed") from None
        if stored:
            stored.parent.mkdir(parents=True, exist_ok=True)
            partial = stored.with_suffix(f".{os.getpid()}")  # Other processes share the folder.
            partial.write_bytes(module)
            partial.replace(stored)
        return module

    def _fetch(self, result: runtime.DeviceArray, like: Value) -> Array:
        # `to_host` hands Vulkan a numpy allocation, which it refuses unless that happens to start on a page.
        device, source = self._config.device, result._buffer_view.get_buffer()
        staging = device.allocator.allocate_buffer(
            runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE,
            runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED,
            source.byte_length(),
        )
        copied = runtime.HalFence.create_at(device.create_semaphore(0), 1)
        device.queue_copy(source, staging, [], copied)
        copied.wait()
        return staging.map().asarray([source.byte_length()], np.dtype(np.uint8)).view(like.dtype).copy()


def _read_facts(driver: runtime.HalDriver, entry: dict[str, object]) -> dict[str, str]:
    return dict(re.findall(r"^(\w+): (.*)$", driver.dump_device_info(entry["device_id"]), re.MULTILINE))


def _is_gpu(facts: dict[str, str]) -> bool:
    return "gpu" in facts["type"]
