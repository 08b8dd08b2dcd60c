// The plan of attention and online_attention, and the work on single rows that both of its paths share.
#pragma once

#include "interp/numbers/exp2.h"
#include "ops/attention/geometry.h"
#include "ops/attention/recipe.h"
#include "ops/mma/dot.h"

#include <math.h>

enum { CF_MAX_SCORE_REGIONS = 4 };

typedef struct {
    cf_geometry geometry;
    const cf_recipe *recipe;
    unsigned traits; // The recipe's.
    cf_mma_unit unit;
    cf_exp2_kind exp2;
    bool online, empty_row_is_zero, fuse_scale;
    double scale;
    double softcap;       // 0: none.
    float query_scale;    // 0 if the query is left alone.
    float exponent_scale; // c in exp2(s * c - m * c).
    float mask_scale;     // Of a float mask.
    float score_offset;   // Added to fp8 scores; it cancels but for rounding.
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

// rows.c: where a row's data lies, and which keys it meets.

typedef struct {
    size_t first, end;
} cf_range;

// One batch's keys, cut into tiles and those into runs.
typedef struct {
    size_t index;
    cf_matrix key, value;
    size_t keys, tile, tiles, run_length, runs;
} cf_batch;

// One row's state. Its output values lie `stride` apart.
typedef struct {
    float max, sum;
    float *output;
    size_t stride;
} cf_row_state;

cf_batch cf_batch_of(const cf_call *call, size_t index);
cf_range cf_run_steps(const cf_batch *batch, size_t run);
// The keys of the tile that comes at this step.
cf_range cf_tile_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t step);
cf_range cf_visible_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t row);

static inline size_t cf_row_offset(const cf_attention_plan *plan, cf_attention_tensor tensor, size_t batch,
                                   size_t row) {
    return cf_offset(&plan->geometry, CF_BATCH, tensor, batch) + cf_offset(&plan->geometry, CF_ROWS, tensor, row);
}

void cf_read_query(const cf_call *call, size_t batch, size_t row, float *out);
// Replaces the parts of the state that online_attention's initial operands give.
void cf_read_initial_state(const cf_call *call, size_t batch, size_t row, cf_row_state *state);
// Rounds the output to its dtype. The state's max and sum go to the second and third results, where there are such.
void cf_write_row(const cf_call *call, size_t batch, size_t row, const cf_row_state *state);
// Rounds to the inputs' dtype, in place.
void cf_round_to_input(const cf_call *call, float *values, size_t count);

// definition.c: the steps that the fused path takes one row at a time too.

// The row as the first product takes it.
void cf_load_query(const cf_call *call, size_t batch, size_t row, float *out);
void cf_apply_regions(const cf_call *call, float *scores, size_t count);
// Applies the mask operand to one row's scores, which lie `stride` apart.
void cf_apply_mask(const cf_call *call, size_t batch, size_t row, cf_range keys, float *scores, size_t stride);
void cf_begin_run(const cf_call *call, size_t batch, size_t row, size_t run, cf_row_state *state);
// Adds the run to `merged`, and after the last one writes the row's results.
void cf_end_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state,
                cf_row_state *merged);
// Merges the state `b` into `a`.
void cf_merge_states(cf_exp2_kind exp2, cf_row_state *a, const cf_row_state *b, size_t width);

// Propagates NaN, and ranks -0 below +0.
CF_INLINE float cf_maximum(float a, float b) {
    const float larger = (a > b) | isnan(a) ? a : b;
    return a == b ? cf_f32_from_bits(cf_f32_bits(a) & cf_f32_bits(b)) : larger;
}

// In an accumulator fragment, lane q of a quad holds a row's columns 8n + 2q and 8n + 2q + 1, and sums those.
enum { CF_QUAD = 4 };
CF_INLINE size_t cf_sum_of(bool by_quad, size_t column) { return by_quad ? column / 2 % CF_QUAD : 0; }
// Whether the column is the first that its sum takes from a tile.
CF_INLINE bool cf_opens_sum(bool by_quad, size_t column) {
    return by_quad ? column < 8 && column % 2 == 0 : column == 0;
}
// A vertical quad swap, then a horizontal one.
CF_INLINE float cf_total(bool by_quad, float l0, float l1, float l2, float l3) {
    return by_quad ? (l0 + l2) + (l1 + l3) : l0;
}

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
