"""Links the cubins that its arguments name with the driver's linker, and runs the kernel of mixed_caller.ptx."""

import os
import sys
from ctypes import CDLL, byref, c_float, c_size_t, c_void_p, pointer, sizeof

from compile_at_run_time import check

CUBIN_INPUT = 0  # Of CUjitInputType.

if __name__ == "__main__":
    cuda = CDLL("libcuda.so.1")
    linker, image, module, kernel, address = (c_void_p() for _ in range(5))
    floats = (c_float * 2)(1 + 2**-12, -(1 + 2**-11))
    check(cuda.cuInit(0))
    check(cuda.cuLinkCreate_v2(0, None, None, byref(linker)))
    for path in sys.argv[1:]:
        check(cuda.cuLinkAddFile_v2(linker, CUBIN_INPUT, os.fsencode(path), 0, None, None))
    check(cuda.cuLinkComplete(linker, byref(image), None))
    check(cuda.cuModuleLoadData(byref(module), image))
    check(cuda.cuModuleGetFunction(byref(kernel), module, b"k"))
    check(cuda.cuMemAlloc_v2(byref(address), c_size_t(sizeof(floats))))
    check(cuda.cuMemcpyHtoD_v2(address, floats, c_size_t(sizeof(floats))))
    check(cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, pointer(pointer(address)), None))
    check(cuda.cuMemcpyDtoH_v2(floats, address, c_size_t(sizeof(floats))))
    print(*floats)
