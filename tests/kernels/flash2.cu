// FlashAttention-2's own forward kernels for one ELEMENT and HEAD, with the tiles that its host code picks on an A100.
#include "flash.h"
#include "flash_fwd_kernel.h"

using flash::Flash_fwd_params;
using Traits = Flash_fwd_kernel_traits<HEAD, 128, HEAD == 64 ? 128 : 64, 4, false, false, cutlass::ELEMENT>;

#define KERNEL(name, causal, whole_tiles, caps)                                                                        \
    extern "C" __global__ void name(__grid_constant__ const Flash_fwd_params params) {                                 \
        flash::compute_attn<Traits, false, causal, false, false, whole_tiles, true, caps, false>(params);              \
    }

KERNEL(plain, false, false, false)
KERNEL(causal, true, false, false)
KERNEL(causal_in_whole_tiles, true, true, false)
KERNEL(capped, false, false, true)

// Fills in the kernels' parameter for contiguous tensors [1, heads, length, HEAD], and gives its size.
extern "C" __global__ void describe(Flash_fwd_params *out, int *size, void *query, void *key, void *value, void *output,
                                    float *lse, int heads, int queries, int keys, float scale, int is_causal,
                                    float softcap) {
    Flash_fwd_params params = {};
    params.q_ptr = query, params.k_ptr = key, params.v_ptr = value, params.o_ptr = output;
    params.softmax_lse_ptr = lse;
    params.q_row_stride = params.k_row_stride = params.v_row_stride = params.o_row_stride = HEAD;
    params.q_head_stride = params.o_head_stride = queries * HEAD;
    params.k_head_stride = params.v_head_stride = keys * HEAD;
    params.b = params.h_h_k_ratio = 1, params.h = params.h_k = heads;
    params.seqlen_q = queries, params.seqlen_k = keys, params.d = params.d_rounded = HEAD;
    if (softcap > 0) params.softcap = scale / softcap, scale = softcap;
    params.scale_softmax = scale, params.scale_softmax_log2 = scale * M_LOG2E;
    params.p_dropout = params.rp_dropout = 1;
    params.window_size_left = -1, params.window_size_right = is_causal ? 0 : -1;
    params.is_seqlens_k_cumulative = true;
    *out = params;
    *size = sizeof params;
}
