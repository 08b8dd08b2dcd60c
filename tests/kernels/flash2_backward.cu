// FlashAttention-2's own causal backward kernels for one ELEMENT and HEAD, with the tiles that it picks on an A100.
#include "flash.h"
#include "flash_bwd_preprocess_kernel.h"
// It needs the header above.
#include "flash_bwd_kernel.h"

using flash::Flash_bwd_params;
using Traits = std::conditional_t<HEAD == 64, Flash_bwd_kernel_traits<HEAD, 128, 128, 8, 4, 4, 4, false, false, cutlass::ELEMENT>,
                                  Flash_bwd_kernel_traits<HEAD, 64, 128, 8, 2, 4, 2, false, false, cutlass::ELEMENT>>;

extern "C" __global__ void row_sums(const Flash_bwd_params params) { flash::compute_dot_do_o<false, Traits>(params); }
extern "C" __global__ void gradients(__grid_constant__ const Flash_bwd_params params) {
    flash::compute_dq_dk_dv_seqk_parallel<Traits, false, true, false, false, false, true, false>(params);
}
extern "C" __global__ void finish(const Flash_bwd_params params, int splits) { flash::convert_dQ<Traits>(params, splits); }

// For contiguous tensors [1, length, heads, HEAD]. As in the library, dK and dV have a head for each of the query's.
extern "C" __global__ void describe(Flash_bwd_params *out, int *size, void *query, void *key, void *value, void *output,
                                    float *lse, void *grad_output, void *dq, void *dk, void *dv, float *dq_sums,
                                    float *row_sums, uint64_t *seed, int heads, int queries, int keys, float scale) {
    Flash_bwd_params params = {};
    params.q_ptr = query, params.k_ptr = key, params.v_ptr = value, params.o_ptr = output, params.do_ptr = grad_output;
    params.dq_ptr = dq, params.dk_ptr = dk, params.dv_ptr = dv, params.dq_accum_ptr = dq_sums;
    params.softmax_lse_ptr = lse, params.dsoftmax_sum = row_sums, params.rng_state = seed;
    params.q_head_stride = params.o_head_stride = params.do_head_stride = params.dq_head_stride = HEAD;
    params.k_head_stride = params.v_head_stride = params.dk_head_stride = params.dv_head_stride = HEAD;
    params.q_row_stride = params.o_row_stride = params.do_row_stride = params.dq_row_stride = heads * HEAD;
    params.dk_row_stride = params.dv_row_stride = heads * HEAD, params.k_row_stride = params.v_row_stride = HEAD;
    params.b = params.h_k = 1, params.h = params.h_h_k_ratio = heads;
    params.seqlen_q = queries, params.seqlen_k = keys, params.d = params.d_rounded = HEAD;
    params.seqlen_q_rounded = (queries + 127) / 128 * 128, params.seqlen_k_rounded = (keys + 127) / 128 * 128;
    params.scale_softmax = params.scale_softmax_rp_dropout = scale, params.scale_softmax_log2 = scale * M_LOG2E;
    params.p_dropout = params.rp_dropout = 1;
    params.window_size_left = -1, params.window_size_right = 0;
    params.is_seqlens_k_cumulative = params.deterministic = true;
    params.dq_accum_split_stride = params.seqlen_q_rounded * heads * HEAD;
    *out = params;
    *size = sizeof params;
}
