// The scalar steps of definition.c without branches, so that the compiler can apply each to many rows at once.
#pragma once

#include "interp/simd.h"
#include "ops/attention/attention.h"

#include <float.h>

// What the steps need of a plan, small enough to stay in registers.
typedef struct {
    cf_exp2_kind exp2;
    float exponent_scale, weight_offset;
    float flush_below; // 0 if nothing is flushed.
    bool fuse_scale, replaces_masked, max_skips_nan, guards_max, sums_by_quad, fuses_rescale, rescales_scaled;
} cf_lane_steps;

static inline cf_lane_steps cf_lane_steps_of(const cf_attention_plan *plan, const cf_batch *batch) {
    return (cf_lane_steps){.exp2 = plan->exp2,
                           .exponent_scale = batch->exponent_scale,
                           .weight_offset = plan->weight_offset,
                           .flush_below = plan->traits & CF_FLUSHES_SUBNORMALS ? FLT_MIN : 0,
                           .fuse_scale = plan->fuse_scale,
                           .replaces_masked = plan->traits & CF_REPLACES_MASKED,
                           .max_skips_nan = plan->traits & CF_MAX_SKIPS_NAN,
                           .guards_max = plan->traits & CF_GUARDS_MAX,
                           .sums_by_quad = plan->traits & CF_SUMS_BY_QUAD,
                           .fuses_rescale = plan->traits & CF_FUSES_RESCALE,
                           .rescales_scaled = plan->traits & CF_RESCALES_SCALED};
}

CF_INLINE float cf_flushed(const cf_lane_steps *steps, float x) {
    const uint32_t sign = 0x80000000;
    return cf_f32_from_bits(cf_f32_bits(x) & (fabsf(x) < steps->flush_below ? sign : UINT32_MAX));
}

CF_INLINE float cf_masked(const cf_lane_steps *steps, float score, bool visible) {
    const float hidden = (steps->replaces_masked ? 0 : score) - INFINITY;
    return visible ? score + 0 : hidden;
}

// This one is written on vectors, since gcc compiles its scalar form to branches.
CF_INLINE vf32 cf_raise_max(const cf_lane_steps *steps, vf32 max, vf32 score) {
    const vi32 skipped = v_is_nan_f32(score) & v_i32(-steps->max_skips_nan);
    const vf32 larger = v_select_f32(v_is_nan_f32(max) | skipped, max, v_max_f32(max, score));
    return (vf32)((vi32)larger & ((vi32)max | (max != score))); // Of two zeros, +0 is the larger.
}

CF_INLINE float cf_base(const cf_lane_steps *steps, float max) {
    return (steps->guards_max & (max == -INFINITY)) ? 0 : max;
}

// The two arguments of exp2: for the factor that rescales the state, and for a score's weight.
CF_INLINE float cf_rescale_exponent(const cf_lane_steps *steps, float old_max, float max) {
    const float c = steps->exponent_scale, base = cf_base(steps, max);
    const float of_scaled = old_max * c - base * c, scaled = cf_flushed(steps, old_max - base) * c;
    return cf_flushed(steps, steps->rescales_scaled ? of_scaled : scaled);
}

CF_INLINE float cf_weight_exponent(const cf_lane_steps *steps, float score, float max) {
    const float c = steps->exponent_scale,
                shift = cf_flushed(steps, fmaf(cf_base(steps, max), c, -steps->weight_offset));
    const float fused = fmaf(score, c, -shift), unfused = cf_flushed(steps, score * c) - shift;
    return cf_flushed(steps, steps->fuse_scale ? fused : unfused);
}

// `rescale` is the tile's factor for a sum's first column, and 1 for the others.
CF_INLINE float cf_add_weight(const cf_lane_steps *steps, float sum, float rescale, float weight) {
    const float fused = fmaf(sum, rescale, weight), unfused = sum * rescale + weight;
    return cf_flushed(steps, steps->fuses_rescale ? fused : unfused);
}

CF_INLINE float cf_rescaled(const cf_lane_steps *steps, float output, float rescale) {
    return cf_flushed(steps, cf_flushed(steps, output) * rescale);
}
