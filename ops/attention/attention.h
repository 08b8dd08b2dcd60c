// The plan of attention and online_attention, and the work on single rows that both of its paths share.
#pragma once

#include "ops/attention/geometry.h"
#include "ops/attention/softmax.h"
#include "ops/mma/dot.h"

enum { CF_MAX_SCORE_REGIONS = 4 };

typedef struct {
    cf_geometry geometry;
    cf_softmax softmax;
    cf_mma_unit unit;
    bool online, empty_row_is_zero;
    double scale;
    float query_scale;
    float mask_scale;   // Of a float mask.
    float score_offset; // Added to fp8 scores; it cancels but for rounding.
    // Applied in turn to each score: scaling, the user's region, the softcap.
    cf_expression regions[CF_MAX_SCORE_REGIONS];
    size_t region_count;
    size_t kv_tile, kv_splits;
    // Query i sees the keys from i - before to i + after, on the top-left diagonal or the bottom-right one.
    bool banded, bottom_right;
    size_t before, after;
    cf_matrix key, value; // Of the first batch: [keys, head size] and [keys, value head size].
    bool copied[2];       // The key, or the value, has been copied to [batch, keys, size].
} cf_attention_plan;

// The attributes that attention shares with the ops on its state.
bool cf_read_exp2(cf_call *call, bool native_by_default, cf_exp2_kind *out);
bool cf_read_empty_row(cf_call *call, bool zero_by_default, bool *out_zero);
bool cf_read_out_dtype(cf_call *call, cf_dtype *dtype);

typedef struct {
    size_t first, end;
} cf_range;

// One batch's keys, cut into tiles and those into runs.
typedef struct {
    size_t index;
    cf_matrix key, value;
    size_t keys, tile, tiles, run_length, runs;
} cf_batch;

cf_batch cf_batch_of(const cf_call *call, size_t index);
cf_range cf_run_steps(const cf_batch *batch, size_t run);
// The keys of the tile that comes at this step.
cf_range cf_tile_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t step);
cf_range cf_visible_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t row);

static inline size_t cf_row_offset(const cf_attention_plan *plan, cf_attention_tensor tensor, size_t batch,
                                   size_t row) {
    return cf_offset(&plan->geometry, CF_BATCH, tensor, batch) + cf_offset(&plan->geometry, CF_ROWS, tensor, row);
}

// The row as the first product takes it.
void cf_load_query(const cf_call *call, size_t batch, size_t row, float *out);
void cf_apply_regions(const cf_call *call, float *scores, size_t count);
// Applies the mask operand to one row's scores, which lie `stride` apart.
void cf_apply_mask(const cf_call *call, size_t batch, size_t row, cf_range keys, float *scores, size_t stride);
// Rounds to the inputs' dtype, in place.
void cf_round_to_input(const cf_call *call, float *values, size_t count);

void cf_begin_run(const cf_call *call, size_t batch, size_t row, size_t run, cf_row_state *state);
// Adds the run to `merged`, and after the last one writes the row's results.
void cf_end_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state,
                cf_row_state *merged);

// Which NaN an x86 operation keeps depends on the order of its operands, so results carry the target's.
static inline float cf_canonical(const cf_call *call, float x) {
    return isnan(x) ? cf_f32_from_bits((uint32_t)cf_target_nan(call->target, CF_F32)) : x;
}

bool cf_attention_run(cf_call *call);
bool cf_attention_define(cf_call *call);
typedef bool cf_attention_kernel(cf_call *call);
cf_attention_kernel cf_attention_avx2, cf_attention_avx512;

bool cf_attention_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
// For every result but the first.
bool cf_attention_allow_statistic(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
