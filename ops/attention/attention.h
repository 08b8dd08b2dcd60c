// The plan of the ops that attend, and the work on single rows that their paths share.
#pragma once

#include "interp/numbers/exp2.h"
#include "interp/units/matrix/dot.h"
#include "ops/attention/geometry.h"
#include "ops/attention/recipe.h"

#include <math.h>
#include <stdatomic.h>

enum { CF_MAX_SCORE_REGIONS = 6, CF_MAX_SUMMED_TILE = 256, CF_MAX_LSE_SPLITS = 128 };

typedef struct {
    cf_geometry geometry;
    const cf_recipe *recipe;
    unsigned traits; // The recipe's.
    cf_mma_unit unit;
    cf_dtype coarsest; // A correct kernel may round the query and the weights to this.
    cf_exp2_kind exp2;
    bool online, empty_row_is_zero, fuse_scale;
    double scale;
    double scale_rounding; // With a 16-bit scale_dtype, the scale that results over the one that was stated; else 0.
    double softcap;        // 0: none.
    float query_scale;     // 0 if the query is left alone.
    float exponent_scale;  // c in exp2(s * c - m * c).
    float mask_scale;      // Of a float mask, and of ALiBi's bias.
    float score_offset;    // Added to fp8 scores; it cancels but for rounding.
    float weight_offset;   // Added to the weights' exponents, and cancels likewise.
    // Applied in turn to each score: scaling, the user's region, the softcap.
    cf_expression regions[CF_MAX_SCORE_REGIONS];
    size_t region_count;
    // Under CF_FAST_TANH, scale / softcap. The recipe then uses no region, but the judges still do. Otherwise 0.
    float tanh_factor;
    const cf_expression *user_region; // NULL, or one of those.
    cf_expression mask_region;        // Without terms if there is none.
    atomic_bool mask_region_faulted;
    bool alibi_by_key;
    size_t kv_tile, kv_splits;
    // Query i sees the keys from i - before to i + after, on the top-left diagonal or the bottom-right one.
    bool banded, bottom_right;
    size_t before, after;

    // The rest is known once the operands have data.
    size_t most_rows, most_keys; // In any one batch.
    cf_matrix key, value;        // Of the first batch: [keys, head size] and [keys, value head size].
    bool copied[2];              // The key, or the value, has been copied to [batch, keys, size].
    // NULL, or what the output's judge has found out about each row, so that the next results' need not.
    struct cf_row_statistics *judged_rows;
} cf_attention_plan;

// The attributes that attention shares with the ops on its state.
bool cf_read_exp2(cf_call *call, bool native_by_default, cf_exp2_kind *out);
bool cf_read_empty_row(cf_call *call, bool zero_by_default, bool *out_zero);
bool cf_read_out_dtype(cf_call *call, cf_dtype *dtype);
// All that attention_backward has in common with attention. The plan has its recipe.
bool cf_prepare_attending(cf_call *call);
// As the real kernels have been run: with no mask but the causal one, and nothing else that changes a score.
bool cf_attention_is_plain(const cf_call *call);
const cf_mma_unit *cf_attention_unit(const cf_call *call);
cf_text cf_attention_name_axis(const cf_call *call, cf_attention_tensor tensor, size_t axis);

// What other libraries call the operands.
#define CF_MASK_NAMES "attn_mask attention_mask bias"
#define CF_LENGTH_NAMES "kv_len kv_lengths cache_seqlens seqused_k seq_lens context_lens"
#define CF_SINK_NAMES "sink s_aux learnable_sink"
#define CF_SLOPE_NAMES "slopes"
#define CF_QUERY_OFFSET_NAMES "cu_seqlens cu_seq_q qo_indptr query_start_loc"
#define CF_KEY_OFFSET_NAMES "cu_seqlens_kv cu_seq_k kv_indptr paged_kv_indptr"

// scoring.c: the attributes that say what happens to a product before it becomes a weight.

// What the user's regions may read. The mask has no score, so its names begin with the second.
enum {
    CF_SCORE,
    CF_BATCH_INDEX,
    CF_HEAD_INDEX,
    CF_QUERY_INDEX,
    CF_KEY_INDEX,
    CF_QUERY_COUNT,
    CF_KEY_COUNT,
    CF_VARIABLES
};

bool cf_read_scoring(cf_call *call);
// It is false.
bool cf_refuse_for_recipe(cf_call *call, const char *attribute);

// rows.c: where a row's data lies, and which keys it meets.

typedef struct {
    size_t first, end;
} cf_range;

// The rows and the keys of one key head in one sequence. The keys are cut into tiles, and those into runs.
typedef struct {
    size_t index, sequence, key_head;
    size_t queries, rows;          // A row's place in its sequence is row % queries.
    size_t first_query, first_row; // Among the packed tokens, and among the rows of all batches.
    size_t keys, first_key, first_page;
    size_t tile, tiles, run_length, runs;
    float scales[3];      // Of the query, the key and the value.
    float score_factor;   // What is left of the first two for the products,
    float exponent_scale; // where the plan's does not take them.
} cf_batch;

// One row's state. Its output values lie `stride` apart.
typedef struct {
    float max, sum;
    float *output;
    size_t stride;
} cf_row_state;

// Verifies the lengths, and fills in the rest of the plan.
bool cf_attention_begin(cf_call *call);
// Flags the elements of a result that belong to no packed sequence. The result is laid out as `like` is.
bool cf_leave_padding_undefined(cf_call *call, size_t result, cf_attention_tensor like);
// After the run: a region may have faulted.
bool cf_attention_end(cf_call *call);

cf_batch cf_batch_of(const cf_call *call, size_t index);
// Each batch's rows, or its keys, are cut into blocks of `size`. Some numbers stand for no block, and give false.
size_t cf_block_count(const cf_call *call, cf_role role, size_t size);
bool cf_find_block(const cf_call *call, cf_role role, size_t size, size_t number, cf_batch *batch, cf_range *block);
// The row of an element of the output, among the rows of all batches.
size_t cf_attention_row_of(const cf_call *call, size_t index);

cf_range cf_run_steps(const cf_batch *batch, size_t run);
// The keys of the tile that comes at this step.
cf_range cf_tile_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t step);
cf_range cf_visible_keys(const cf_attention_plan *plan, const cf_batch *batch, size_t row);

static inline size_t cf_row_offset(const cf_attention_plan *plan, cf_attention_tensor tensor, const cf_batch *batch,
                                   size_t row) {
    const cf_geometry *geometry = &plan->geometry;
    if (batch->queries != geometry->queries)
        row = row / batch->queries * geometry->queries + batch->first_query + row % batch->queries;
    return cf_offset(geometry, CF_BATCH, tensor, batch->index) + cf_offset(geometry, CF_ROWS, tensor, row);
}
static inline size_t cf_head_of(const cf_attention_plan *plan, const cf_batch *batch, size_t row) {
    return batch->key_head * plan->geometry.group + row / batch->queries;
}
// The sink or the slope of the row's head.
float cf_head_value(const cf_call *call, cf_attention_tensor input, const cf_batch *batch, size_t row);

// Keys or values as a matrix whose first row is the range's. Those that lie in several pages are copied to `staging`,
// which needs cf_staging_bytes for so many keys.
cf_matrix cf_cached(const cf_call *call, const cf_batch *batch, cf_attention_tensor tensor, cf_range keys,
                    void *staging);
size_t cf_staging_bytes(const cf_call *call, size_t keys);
// As cf_largest_magnitude, but memory that no sequence uses may be left out.
double cf_largest_cached(const cf_call *call, cf_attention_tensor tensor);

// row_io.c: one row's way in and out.

void cf_read_query(const cf_call *call, const cf_batch *batch, size_t row, float *out);
// Replaces the parts of the state that online_attention's initial operands give.
void cf_read_initial_state(const cf_call *call, const cf_batch *batch, size_t row, cf_row_state *state);
// Rounds the output to its dtype. The state's max and sum go to the second and third results, where there are such.
void cf_write_row(const cf_call *call, const cf_batch *batch, size_t row, const cf_row_state *state);
// Rounds to the query's dtype, in place.
void cf_round_to_input(const cf_call *call, float *values, size_t count);

// scores.c: the steps between a row's products and its maximum.

// For the scores of one row from `first_key` on. Unless cf_regions_read_indices, they may be any rows' scores.
void cf_apply_regions(const cf_call *call, const cf_batch *batch, size_t row, size_t first_key, float *scores,
                      size_t count);
// The same as the recipe does it, for a batch's exponent_scale.
void cf_adjust_scores(const cf_call *call, const cf_batch *batch, size_t row, size_t first_key, float *scores,
                      size_t count);
static inline bool cf_regions_read_indices(const cf_attention_plan *plan) {
    return plan->user_region && cf_expression_variables(plan->user_region) >> CF_BATCH_INDEX;
}
// Applies ALiBi, the mask operand and the mask region to one row's scores. A bias of 1 adds `unit`.
void cf_apply_masks(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float unit, float *scores);
// How far rounding its bias can move a score. Kernels may count from the first key, whatever the distance.
double cf_alibi_error(const cf_call *call, const cf_batch *batch, size_t row);
static inline bool cf_has_masks(const cf_call *call) {
    return cf_input(call, CF_MASK) || cf_input(call, CF_ALIBI_SLOPES) ||
           ((const cf_attention_plan *)call->plan)->mask_region.terms;
}
static inline bool cf_has_float_mask(const cf_call *call) {
    return cf_input(call, CF_MASK) && cf_is_float(cf_input(call, CF_MASK)->dtype);
}
// A mask that lets a key through adds 0, which turns a score of -0 into +0.
static inline float cf_mask_score(const cf_attention_plan *plan, float score, bool visible) {
    if (visible) return score + 0;
    return plan->traits & CF_REPLACES_MASKED ? -INFINITY : score - INFINITY;
}

// definition.c: the steps that the fused path takes one row at a time too.

// The row as the first product takes it.
void cf_load_query(const cf_call *call, const cf_batch *batch, size_t row, float *out);
// Adds up a tile's weights for `lanes` rows at once, and leaves the sums in the first key's place.
void cf_sum_tile(float *weights, size_t keys, size_t lanes);
void cf_begin_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state);
// Adds the run to `merged`, and after the last one writes the row's results. The output of `merged` is contiguous, and
// has room for cf_merging_floats.
void cf_end_run(const cf_call *call, const cf_batch *batch, size_t row, size_t run, cf_row_state *state,
                cf_row_state *merged);
size_t cf_merging_floats(const cf_attention_plan *plan);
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
cf_attention_kernel CF_OF_EACH_ISA(cf_attention, ), CF_OF_EACH_ISA(cf_decode_attention, );
enum { CF_MAX_DECODED_ROWS = 16 };

bool cf_attention_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
// For every result but the first.
bool cf_attention_allow_statistic(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);
