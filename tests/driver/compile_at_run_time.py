"""Makes a cubin with NVRTC or nvJitLink and runs it. The arguments are their folder, which of them, and its options."""

import sys
from ctypes import CDLL, Array, byref, c_char, c_char_p, c_int, c_size_t, c_void_p, create_string_buffer, pointer
from pathlib import Path

SOURCE = b'extern "C" __global__ void k(int *x) { *x = 42; }'
PTX = b""".version 8.0\n.target sm_90\n.address_size 64
.visible .entry k(.param .u64 x) { .reg .b64 at; ld.param.u64 at, [x]; st.u32 [at], 42; ret; }"""
PTX_INPUT = 2  # Of nvJitLinkInputType.


def check(status: int) -> None:
    assert status == 0, status


def make_cubin(folder: Path, compiler: str, words: list[bytes]) -> "Array[c_char]":
    library, handle, size = CDLL(str(min(folder.glob(f"lib{compiler}.so.*")))), c_void_p(), c_size_t()
    options = (c_char_p * len(words))(*words)
    if compiler == "nvrtc":
        check(library.nvrtcCreateProgram(byref(handle), SOURCE, b"k.cu", 0, None, None))
        check(library.nvrtcCompileProgram(handle, len(words), options))
        measure, fetch = library.nvrtcGetCUBINSize, library.nvrtcGetCUBIN
    else:
        check(library.nvJitLinkCreate(byref(handle), len(words), options))
        check(library.nvJitLinkAddData(handle, PTX_INPUT, PTX, c_size_t(len(PTX)), b"k.ptx"))
        check(library.nvJitLinkComplete(handle))
        measure, fetch = library.nvJitLinkGetLinkedCubinSize, library.nvJitLinkGetLinkedCubin
    check(measure(handle, byref(size)))
    cubin = create_string_buffer(size.value)
    check(fetch(handle, cubin))
    return cubin


if __name__ == "__main__":
    image = make_cubin(Path(sys.argv[1]), sys.argv[2], [word.encode() for word in ["-arch=sm_90", *sys.argv[3:]]])
    cuda, module, kernel, address, answer = CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p(), c_int()
    check(cuda.cuInit(0))
    check(cuda.cuModuleLoadData(byref(module), image))
    check(cuda.cuModuleGetFunction(byref(kernel), module, b"k"))
    check(cuda.cuMemAlloc_v2(byref(address), c_size_t(4)))
    check(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, pointer(pointer(address)), None))
    check(cuda.cuMemcpyDtoH_v2(byref(answer), address, c_size_t(4)))
    print(answer.value)
