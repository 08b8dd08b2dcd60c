// A PyTorch extension, with a dispatcher's operator that calls both a kernel and PyTorch's own operators.
#include <ATen/cuda/CUDAContext.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void scale(const float *x, float *out, int count) {
    if (threadIdx.x < count) out[threadIdx.x] = 3 * x[threadIdx.x];
}

at::Tensor thrice(const at::Tensor &x, int64_t count) {
    const c10::cuda::CUDAGuard guard(x.device());
    const at::Tensor dense = x.contiguous(), out = at::empty_like(dense);
    scale<<<1, 64, 0, at::cuda::getCurrentCUDAStream()>>>(dense.data_ptr<float>(), out.data_ptr<float>(), count);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return out.add(1);
}

TORCH_LIBRARY(extension, library) { library.def("thrice", thrice); }
