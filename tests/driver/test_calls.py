"""The driver's lists of calls, numbers and structures, against NVIDIA's headers."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from emulation import ROOT, toolkit

DRIVER = ROOT / "conformance/driver"
HEADERS = """#include <cstddef>
#include <type_traits>
#include <cuda.h>
#include <cudaProfiler.h>
#include <cuda_runtime_api.h>
#include <cuda_profiler_api.h>
"""
OURS = """#define CF_RUNTIME_VERSION CUDART_VERSION
#define _Alignas alignas
namespace ours {
#include "conformance/driver/runtime/properties.h"
}
"""
# Ours, NVIDIA's, and pairs of their fields.
STRUCTURES = [
    ("cu_launch_attribute", "CUlaunchAttribute", "value=value"),
    ("cu_launch_attribute", "cudaLaunchAttribute", "value=val"),
    (
        "cu_launch_config",
        "CUlaunchConfig",
        "block=blockDimX shared=sharedMemBytes stream=hStream attribute_count=numAttrs",
    ),
    ("cuda_launch_config", "cudaLaunchConfig_t", "shared=dynamicSmemBytes stream=stream attribute_count=numAttrs"),
    ("cu_copy_2d", "CUDA_MEMCPY2D", "from.device=srcDevice from.pitch=srcPitch to.type=dstMemoryType height=Height"),
    ("cu_copy_3d", "CUDA_MEMCPY3D", "from.host=srcHost from.height=srcHeight to.pitch=dstPitch depth=Depth"),
    ("cuda_copy_3d", "cudaMemcpy3DParms", "from.memory.height=srcPtr.ysize to.position=dstPos direction=kind"),
]
# Of these, the runtime fills in only the start.
PARTS = [
    ("cuda_pointer_attributes", "cudaPointerAttributes", "device=device on_device=devicePointer on_host=hostPointer"),
    (
        "cuda_function_attributes",
        "cudaFuncAttributes",
        "most_threads=maxThreadsPerBlock others[4]=maxDynamicSharedSizeBytes others[9]=requiredClusterDepth "
        "cluster_policy=clusterSchedulingPolicyPreference allows_large_clusters=nonPortableClusterSizeAllowed",
    ),
]
PREFIXES = {
    "CU_FUNC_": "CU_FUNC_ATTRIBUTE_",
    "CU_POINTER_": "CU_POINTER_ATTRIBUTE_",
    "CU_LAUNCH_": "CU_LAUNCH_ATTRIBUTE_",
    "CU_MEMORYTYPE_": "CU_MEMORYTYPE_",
    "CU_": "CU_DEVICE_ATTRIBUTE_",
}


def gcc(text: str, *options: str) -> str:
    folders = [f"-I{toolkit()}/include", f"-I{ROOT}"]
    # PyPI has the profiler's two headers in a package of their own.
    text = re.sub(r"#include (<\w*rofiler\w*\.h>)", r"#if __has_include(\1)\n#include \1\n#endif", text)
    ran = subprocess.run(["g++", "-xc++", "-w", *folders, *options, "-"], input=text, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def declared() -> set[str]:
    return set(re.findall(r"\b(?:CUresult|cudaError_t) (cu(?:da)?[A-Z]\w+) ?\(", gcc(HEADERS, "-E", "-P")))


def exported(library: str) -> set[str]:
    path = Path(os.environ["CONFORM_PROGRAM"]).parent / "emulated" / library
    return set(re.findall(r" [Ti] (\w+)", subprocess.check_output(["nm", "-D", path], text=True)))


def test_every_declared_call_is_exported(declared: set[str]) -> None:
    assert len(declared) > 700
    assert declared - exported("libcuda.so.1") - exported("libcudart.so.13") == set()


def test_implemented_calls_have_the_declared_parameters(declared: set[str]) -> None:
    lists = (DRIVER / "driver_calls.def").read_text() + (DRIVER / "runtime_calls.def").read_text()
    calls = [
        (name, parameters) for name, parameters in re.findall(r"CALL\((\w+), (\([^)]*\))\)", lists) if name in declared
    ]
    assert len(calls) > 290
    text = (
        HEADERS
        + OURS
        + """using namespace ours;
        template <class R, class... Theirs, class... Ours> constexpr bool alike(R (*)(Theirs...), int (*)(Ours...)) {
            return ((sizeof(Theirs) == sizeof(Ours) && std::is_class_v<Theirs> == std::is_class_v<Ours>) && ...);
        }
    """
    )
    text += "".join(f'static_assert(alike({name}, (int (*){parameters})0), "{name}");\n' for name, parameters in calls)
    gcc(text, "-std=c++17", "-fsyntax-only")


def test_numbers_and_structures_are_cudas() -> None:
    abi, facts = (ROOT / "conformance/runners/cuda/abi.h").read_text(), []
    for name in re.findall(r"\b(CU_[A-Z][A-Z0-9_]+) = ", abi):
        prefix = next(each for each in PREFIXES if name.startswith(each))
        facts.append(f"(int)ours::{name} == (int){PREFIXES[prefix]}{name.removeprefix(prefix)}")
    for number, name, runtime_name in re.findall(r"STATUS\((\d+), +(\w+), +(\w+),", abi):
        facts.append(f"cuda{runtime_name} == {number}")
        if abi.index(f" {name},") < abi.index("#define CF_RUNTIME_STATUSES"):
            facts.append(f"CUDA_{name} == {number}")
    properties = re.findall(
        r"(?<!_13\()(?:FIELD\(\w+, |ZEROS\()([a-zA-Z0-9]+), [C\d]", (DRIVER / "runtime/properties.h").read_text()
    )
    whole = [*STRUCTURES, ("cuda_properties", "cudaDeviceProp", " ".join(f"{name}={name}" for name in properties))]
    facts += [f"sizeof(ours::{ours}) == sizeof({theirs})" for ours, theirs, _ in whole]
    for ours, theirs, pairs in whole + PARTS:
        facts += [
            f"offsetof(ours::{ours}, {a}) == offsetof({theirs}, {b})" for a, b in re.findall(r"(\S+)=(\S+)", pairs)
        ]
    assert len(facts) > 200
    gcc(HEADERS + OURS + "".join(f"static_assert({fact});\n" for fact in facts), "-std=c++17", "-fsyntax-only")
