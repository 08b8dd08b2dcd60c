// The steps of one online-softmax loop. A recipe is a row of settings for them; docs/attention.md spells each out.
#pragma once

#include "interp/numbers/exp2.h"

#include <math.h>

typedef struct {
    const char *name;
    bool scales_query;    // Q takes scale * log2 e before the product. Otherwise the exponent takes it.
    bool descending;      // Tiles run last to first.
    bool replaces_masked; // A masked score becomes -Inf. Otherwise -Inf is added, and a NaN stays.
    bool ignores_nan;     // The maximum skips NaN, and counts as 0 while it is -Inf.
    bool sums_by_quad;    // Four partial sums, each rescaled in an FMA with its first term. Otherwise one.
    bool guards_sum;      // A NaN sum divides by 1, and the reciprocal goes with a native exp2.
    float flush_below;    // 2^-126 if subnormals are flushed, else 0.
    float initial_max;
    // Defaults.
    size_t kv_tile; // 0: all keys.
    bool native_exp2, empty_row_is_zero;
} cf_recipe;

// What the steps need, small enough to stay in registers.
typedef struct {
    cf_recipe recipe;
    cf_exp2_kind exp2;
    float exponent_scale; // c in exp2(s * c - m * c).
    bool fuse_scale;
    bool stale_output, stale_sum; // Faults, for explaining them: that part of the state is never rescaled.
} cf_softmax;

CF_INLINE float cf_flushed(const cf_softmax *softmax, float x) {
    return cf_f32_from_bits(cf_f32_bits(x) & (fabsf(x) < softmax->recipe.flush_below ? 0x80000000 : UINT32_MAX));
}

CF_INLINE float cf_masked(const cf_softmax *softmax, float score, bool visible) {
    const float hidden = (softmax->recipe.replaces_masked ? 0 : score) - INFINITY;
    return visible ? score + 0 : hidden;
}

// Propagates NaN, and ranks -0 below +0.
CF_INLINE float cf_maximum(float a, float b) {
    const float larger = (a > b) | isnan(a) ? a : b;
    return a == b ? cf_f32_from_bits(cf_f32_bits(a) & cf_f32_bits(b)) : larger;
}

CF_INLINE float cf_raise_max(const cf_softmax *softmax, float max, float score) {
    return cf_maximum(max, (softmax->recipe.ignores_nan & (score != score)) ? max : score);
}

CF_INLINE float cf_base(const cf_softmax *softmax, float max) {
    return (softmax->recipe.ignores_nan & (max == -INFINITY)) ? 0 : max;
}

// The two arguments of exp2: for the factor that rescales the state, and for a score's weight.
CF_INLINE float cf_rescale_exponent(const cf_softmax *softmax, float old_max, float max) {
    return cf_flushed(softmax, cf_flushed(softmax, old_max - cf_base(softmax, max)) * softmax->exponent_scale);
}

CF_INLINE float cf_weight_exponent(const cf_softmax *softmax, float score, float max) {
    const float c = softmax->exponent_scale, shift = cf_flushed(softmax, cf_base(softmax, max) * c);
    const float fused = fmaf(score, c, -shift), unfused = cf_flushed(softmax, score * c) - shift;
    return cf_flushed(softmax, softmax->fuse_scale ? fused : unfused);
}

// Which partial sum takes a tile's column, and whether the column is the first that it takes from the tile.
CF_INLINE size_t cf_sum_of(const cf_softmax *softmax, size_t column) {
    return softmax->recipe.sums_by_quad ? column / 2 % 4 : 0;
}
CF_INLINE bool cf_opens_sum(const cf_softmax *softmax, size_t column) {
    return softmax->recipe.sums_by_quad ? column < 8 && column % 2 == 0 : column == 0;
}

// `rescale` is the tile's factor for a sum's first column, and 1 for the others.
CF_INLINE float cf_add_weight(const cf_softmax *softmax, float sum, float rescale, float weight) {
    const float fused = fmaf(sum, rescale, weight), unfused = sum * rescale + weight;
    return cf_flushed(softmax, softmax->recipe.sums_by_quad ? fused : unfused);
}

CF_INLINE float cf_rescaled(const cf_softmax *softmax, float output, float rescale) {
    return cf_flushed(softmax, cf_flushed(softmax, output) * rescale);
}

// A vertical quad swap, then a horizontal one.
CF_INLINE float cf_total(const cf_softmax *softmax, float l0, float l1, float l2, float l3) {
    return softmax->recipe.sums_by_quad ? (l0 + l2) + (l1 + l3) : l0;
}

// One row's state. Its output values lie `stride` apart.
typedef struct {
    float max, sum;
    float *output;
    size_t stride;
} cf_row_state;

// Merges the state `b` into `a`.
void cf_merge_states(cf_exp2_kind exp2, cf_row_state *a, const cf_row_state *b, size_t width);
// What the output is multiplied by at the end.
float cf_normaliser(const cf_softmax *softmax, float sum, bool empty_row_is_zero);
