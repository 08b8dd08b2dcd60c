// FlashAttention-2's own split-KV kernels for one ELEMENT and HEAD, with the tiles that its host code picks.
#include "flash.h"
#include "flash_fwd_kernel.h"

using flash::Flash_fwd_params;
using Traits = Flash_fwd_kernel_traits<HEAD, 64, HEAD == 64 ? 256 : 128, 4, false, false, cutlass::ELEMENT>;

extern "C" __global__ void split(__grid_constant__ const Flash_fwd_params params) {
    flash::compute_attn_splitkv<Traits, true, false, false, false, true, false, true, false>(params);
}

#define COMBINE(log_splits)                                                                                            \
    extern "C" __global__ void combine##log_splits(__grid_constant__ const Flash_fwd_params params) {                  \
        flash::combine_attn_seqk_parallel<Traits, HEAD == 64 ? 8 : 4, log_splits, true>(params);                       \
    }

COMBINE(1)
COMBINE(3)
COMBINE(6)

// For a query [batch, queries, heads, HEAD] on a cache [pages, 256, heads, HEAD].
extern "C" __global__ void describe(Flash_fwd_params *out, int *size, void *query, void *key, void *value, void *output,
                                    float *lse, float *outputs, float *lses, int *table, int *lengths, int batch,
                                    int queries, int heads, int pages, int splits, float scale) {
    Flash_fwd_params params = {};
    params.q_ptr = query, params.k_ptr = key, params.v_ptr = value, params.o_ptr = output;
    params.softmax_lse_ptr = lse, params.oaccum_ptr = outputs, params.softmax_lseaccum_ptr = lses;
    params.q_head_stride = params.k_head_stride = params.v_head_stride = params.o_head_stride = HEAD;
    params.q_row_stride = params.k_row_stride = params.v_row_stride = params.o_row_stride = heads * HEAD;
    params.q_batch_stride = params.o_batch_stride = queries * heads * HEAD;
    params.k_batch_stride = params.v_batch_stride = 256 * heads * HEAD;
    params.block_table = table, params.block_table_batch_stride = pages, params.page_block_size = 256;
    params.cu_seqlens_k = lengths;
    params.b = batch, params.h_h_k_ratio = 1, params.h = params.h_k = heads, params.num_splits = splits;
    params.seqlen_q = queries, params.seqlen_k = pages * 256, params.d = params.d_rounded = HEAD;
    params.scale_softmax = scale, params.scale_softmax_log2 = scale * M_LOG2E;
    params.window_size_left = -1, params.window_size_right = 0;
    *out = params;
    *size = sizeof params;
}
