// FlashInfer's port of FlashAttention-3 for one ELEMENT and HEAD. Its own host code makes the kernel's parameters, and
// the calls that would reach a driver end here.
#include <conform.h>
#include <cuda.h>
#include <cuda_runtime.h>

using launcher = void(unsigned grid_x, unsigned grid_y, unsigned block, void **arguments, size_t shared);
static launcher *launch;

#define cudaLaunchKernel(kernel, grid, block, arguments, shared, stream)                                               \
    ((void)(kernel), launch((grid).x, (grid).y, (block).x, arguments, shared), cudaSuccess)
#define cudaFuncSetAttribute(...) cudaSuccess
#define cudaDeviceGetAttribute(...) cudaSuccess
#define cudaDriverGetVersion(version) (*(version) = 99000, cudaSuccess)
#define CUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL

CUresult cuDriverGetVersion(int *version) { return *version = 99000, CUDA_SUCCESS; }

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
    conform_tensor_map fields = {};
    fields.type = type, fields.rank = rank, fields.address = (uintptr_t)address, fields.swizzle = swizzle;
    for (cuuint32_t i = 0; i < rank; i++) fields.sizes[i] = sizes[i], fields.box[i] = box[i], fields.element_strides[i] = 1;
    for (cuuint32_t i = 0; i + 1 < rank; i++) fields.strides[i] = strides[i];
    conform_ptx *session = conform_ptx_open(".entry nothing() { ret; }", "maps", 0);
    const bool failed = conform_ptx_encode_map(session, &fields, map);
    conform_ptx_close(session);
    return failed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

#include <flashinfer/attention/hopper/default_params.cuh>
#include <flashinfer/attention/hopper/prefill_sm90.cuh>
#include <flashinfer/attention/hopper/variants.cuh>

// Causal attention on contiguous tensors [length, heads, HEAD].
extern "C" void attend(launcher *how, void *query, void *key, void *value, void *output, int heads, int queries, int keys,
                       float scale) {
    using Element = cutlass::ELEMENT;
    flashinfer::SinglePrefillParams<Element, Element, Element> params{};
    params.q_ptr = (Element *)query, params.k_ptr = (Element *)key, params.v_ptr = (Element *)value;
    params.o_ptr = (Element *)output;
    params.additional_params.sm_scale = scale;
    params.q_stride_n = params.k_stride_n = params.v_stride_n = params.o_stride_n = heads * HEAD;
    params.q_stride_h = params.k_stride_h = params.v_stride_h = params.o_stride_h = HEAD;
    params.qo_len = queries, params.kv_len = keys, params.num_qo_heads = params.num_kv_heads = heads;
    params.group_size = 1, params.window_left = -1;
    launch = how;
    flashinfer::SinglePrefillWithKVCacheDispatched<HEAD, HEAD, flashinfer::MaskMode::kCausal, false, flashinfer::StandardAttention>(params, 0);
}
