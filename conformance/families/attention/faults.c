// Faults of attention kernels.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/attention/attention.h"
#include "conformance/runners/device/plan.h"
#include "ops/attention/attention.h"

static const cf_attention_plan *given_plan(const cf_suspect *suspect) {
    return cf_original_call(suspect->attempt, suspect->call)->plan;
}

// The tensor's axis of keys, or its rank if it has none.
static size_t key_axis(const cf_geometry *geometry, cf_attention_tensor operand, const cf_shape *shape) {
    const cf_axis *keys = geometry->roles[CF_KEYS].axes;
    size_t axis = 0;
    while (axis < shape->rank && (shape->extent[axis] != keys->extent ||
                                  cf_shape_span(shape, axis + 1, shape->rank) != keys->strides[operand]))
        axis++;
    return axis;
}

// The diagonal stays where it was.
static bool set_key_count(cf_suspect *suspect, size_t keys) {
    const cf_attention_plan *given = given_plan(suspect);
    cf_call *call = suspect->call;
    if (given->geometry.roles[CF_KEYS].count != 1) return false;
    for (cf_attention_tensor operand = CF_KEY; operand <= CF_MASK && call->in[operand]; operand++) {
        const size_t axis = key_axis(&given->geometry, operand, &call->in[operand]->shape);
        const bool by_truth = operand == CF_MASK && !cf_is_float(call->in[operand]->dtype);
        if (axis == call->in[operand]->shape.rank
                ? operand != CF_MASK
                : !cf_tensor_resize(cf_attempt_operand(call, operand), axis, keys, by_truth, call))
            return false;
    }
    const bool top_left = given->banded && !given->bottom_right && !given->after;
    if ((top_left && !cf_attempt_set(call, "causal: top_left")) || !cf_attempt_prepare(call)) return false;
    cf_attention_plan *plan = call->plan;
    if (plan->bottom_right) {
        plan->after += given->geometry.size[CF_KEYS] - keys;
        plan->before -= given->geometry.size[CF_KEYS] - keys;
    }
    return true;
}

// The parameter says whether the tail is padded.
static bool mishandle_tail(cf_suspect *suspect) {
    const size_t given = given_plan(suspect)->geometry.size[CF_KEYS];
    size_t keys, tile;
    if (suspect->call->in[CF_KV_LENGTH] || cf_is_ragged(cf_original_call(suspect->attempt, suspect->call)) ||
        !cf_tail_variant(given, suspect->variant, suspect->parameter, &keys, &tile))
        return false;
    if (suspect->parameter)
        cf_append(&suspect->text, ": the softmax takes in %zu zero key%s of padding", keys - given,
                  keys - given == 1 ? "" : "s");
    else if (given - keys == 1)
        cf_append(&suspect->text, ": the last key is left out");
    else
        cf_append(&suspect->text, ": the last %zu keys are left out", given - keys);
    return keys && set_key_count(suspect, keys);
}

static bool change_causal(cf_suspect *suspect) {
    static const char *const names[] = {"top_left", "bottom_right", "none"};
    const char *given = cf_call_setting(cf_original_call(suspect->attempt, suspect->call), "causal")->text;
    const char *other = names[suspect->variant];
    const bool realigns = !cf_spelled("none", given) && !cf_spelled("none", other);
    cf_append(&suspect->text, ": the kernel acts as causal=%s, not %s", other, given);
    return strcmp(given, other) != 0 && realigns == suspect->parameter &&
           cf_attempt_set(suspect->call, "causal: %s, diagonal: ~", other);
}

static bool shift_edge(cf_suspect *suspect) {
    const bool more = suspect->variant & 1, left = suspect->variant & 2;
    if (!cf_attempt_prepare(suspect->call)) return false;
    cf_attention_plan *plan = suspect->call->plan;
    size_t *edge = left ? &plan->before : &plan->after;
    if (!plan->banded || *edge >= CF_MAX_ELEMENTS) return false;
    *edge += more ? 1 : SIZE_MAX;
    cf_append(&suspect->text, ": each query sees one %s key too %s", left ? "early" : "late", more ? "many" : "few");
    return true;
}

static bool invert_mask(cf_suspect *suspect) {
    cf_tensor *mask = cf_attempt_operand(suspect->call, CF_MASK);
    if (!mask || cf_is_float(mask->dtype) ||
        !cf_tensor_convert(mask, mask->dtype, CF_NEAREST, suspect->call->arena, suspect->call->error))
        return false;
    for (size_t i = 0; i < mask->count; i++) cf_set(mask, i, cf_get(mask, i) ^ 1);
    return true;
}

static bool ignore_attribute(cf_suspect *suspect) {
    static const char *const names[] = {"window", "softcap", "score", "score_mod", "mask_mod"};
    const char *name = names[suspect->variant];
    suspect->text = cf_format("the attribute %s is ignored", name);
    return cf_attribute(suspect->call, name) && cf_attempt_set(suspect->call, "%s: ~", name);
}

static bool use_scale(cf_suspect *suspect, double scale) {
    const double given = given_plan(suspect)->scale;
    cf_append(&suspect->text, ": it acts as %.4g, not %.4g", scale, given);
    return fabs(scale - given) > CF_ROUNDED_CONSTANT * fabs(given) &&
           cf_attempt_set(suspect->call, "scale: %.9g", scale);
}

static bool misapply_scale(cf_suspect *suspect) {
    double scale;
    suspect->text =
        cf_format("%s", cf_scale_mistake(cf_original_call(suspect->attempt, suspect->call), suspect->variant, &scale));
    return use_scale(suspect, scale);
}

// The squared error of the one step with these attributes, under flash2, which rounds its scale and query least.
static double error_with(cf_inquiry *inquiry, cf_text attributes) {
    cf_attempt attempt;
    cf_call *call = cf_attempt_open(&attempt, inquiry, cf_targets, inquiry->rows) ? cf_attempt_step(&attempt, 0) : NULL;
    const cf_tensor *theirs =
        call && inquiry->test->program.step_count == 1 ? cf_attempt_output(&attempt, call, 0) : NULL;
    const bool ran = theirs &&
                     cf_attempt_set(call, "recipe: flash2, kv_tile: ~, kv_splits: ~, scale_dtype: ~, intrinsic: ~") &&
                     cf_attempt_set(call, "%s", attributes.text) && cf_attempt_run(&attempt, call);
    const double error = ran ? cf_residual_of(call->out[0], theirs).squares : INFINITY;
    cf_attempt_close(&attempt);
    return error;
}

static double error_at_scale(cf_inquiry *inquiry, double scale) {
    return error_with(inquiry, cf_format("scale: %.9g", scale));
}

// Veltkamp's splitting, which rounds x to the dtype's precision in f32 arithmetic.
static cf_text rounded_text(const char *x, cf_dtype dtype) {
    const int splitter = (1 << (23 - cf_dtypes[dtype].fraction_bits)) + 1;
    return cf_format("(%s*%d-(%s*%d-%s))", x, splitter, x, splitter, x);
}

// Declaring such scores admits most other noise too. So rounding the scores, before or after they are scaled, must also
// take away much of the error.
static bool keep_narrow_scores(cf_suspect *suspect) {
    cf_inquiry *inquiry = suspect->attempt->inquiry;
    const cf_dtype dtype = suspect->call->in[CF_QUERY]->dtype;
    const double scale = given_plan(suspect)->scale;
    if (!cf_is_16_bit_float(dtype) || given_plan(suspect)->user_region) return false;
    const cf_text raw = cf_format("%s*%.9g", rounded_text("s", dtype).text, scale),
                  base2 = cf_format("s*%.9g", M_LOG2E);
    const cf_text ways[] = {cf_format("score: '%s'", rounded_text("s", dtype).text),
                            cf_format("scale: 1, score: '%s'", raw.text),
                            cf_format("scale: 1, score: '%s'", rounded_text(raw.text, dtype).text),
                            cf_format("score: '%s*%.9g'", rounded_text(base2.text, dtype).text, M_LN2)};
    const double unrounded = error_at_scale(inquiry, scale);
    size_t way = 0;
    while (way < CF_COUNT(ways) && !(error_with(inquiry, ways[way]) < 0.8 * unrounded)) way++;
    cf_append(&suspect->text, "; if that is meant, set score_dtype=%s", cf_dtype_name(dtype));
    return way < CF_COUNT(ways) && cf_attempt_set(suspect->call, "score_dtype: %s", cf_dtype_name(dtype));
}

// Whether the layout puts the heads after the tokens.
static bool has_heads_last(const cf_call *given) {
    const cf_setting *layout = cf_call_setting(given, "layout");
    return layout && cf_spelled("bshd shd", layout->text);
}

// A golden-section search over the logarithm, for a scale within a factor of e^3 of the given one.
static bool fit_scale(cf_suspect *suspect) {
    cf_inquiry *inquiry = suspect->attempt->inquiry;
    const double given = given_plan(suspect)->scale, golden = (3 - sqrt(5)) / 2;
    double low = -3, best = 0, high = 3;

    for (double least = error_at_scale(inquiry, given); isfinite(least) && high - low > 1e-4;) {
        const bool above = high - best > best - low;
        const double next = best + golden * ((above ? high : low) - best),
                     error = error_at_scale(inquiry, given * exp(next));
        if (error < least) {
            *(above ? &low : &high) = best;
            best = next;
            least = error;
        } else {
            *(above ? &high : &low) = next;
        }
    }
    return use_scale(suspect, given * exp(best));
}

static bool subtract_minus_infinity(cf_suspect *suspect) {
    const cf_attention_plan *given = given_plan(suspect);
    if ((!given->banded && !suspect->call->in[CF_MASK]) || !cf_attempt_prepare(suspect->call)) return false;
    cf_attention_plan *plan = suspect->call->plan;
    plan->traits = (plan->traits | CF_STARTS_AT_MINUS_INFINITY) & ~(unsigned)CF_GUARDS_MAX;
    return true;
}

static bool give_base_2_lse(cf_suspect *suspect) {
    const cf_tensor *lse = cf_original_call(suspect->attempt, suspect->call)->out[1];
    cf_tensor *theirs = cf_attempt_output(suspect->attempt, suspect->call, 1);
    if (!theirs || !cf_tensor_convert(theirs, CF_F32, CF_NEAREST, suspect->call->arena, suspect->call->error))
        return false;
    for (size_t i = 0; i < lse->count; i++) ((float *)theirs->data)[i] *= (float)M_LN2;
    return true;
}

// A state whose maximum is the larger one has the weight 1.
static bool merge_unweighed(cf_suspect *suspect) {
    enum { MAX_A = 1, MAX_B = 4 };
    cf_call *call = suspect->call;
    cf_tensor larger = *call->in[MAX_A];
    if (!cf_tensor_allocate(&larger, call->arena, call->error)) return false;
    for (size_t i = 0; i < larger.count; i++)
        ((float *)larger.data)[i] =
            cf_maximum(((const float *)call->in[MAX_A]->data)[i], ((const float *)call->in[MAX_B]->data)[i]);
    for (size_t side = 0; side < 2; side++) {
        cf_tensor *max = cf_attempt_operand(call, side ? MAX_B : MAX_A);
        if (!max) return false;
        if (suspect->variant != side) max->data = larger.data;
    }
    return true;
}

static bool subtract_empty_states(cf_suspect *suspect) {
    enum { MAX_A = 1, MAX_B = 4 };
    cf_call *call = suspect->call;
    if (!cf_attempt_run(suspect->attempt, call)) return false;
    for (size_t result = 0; call->op->results[result]; result++) {
        const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, result);
        for (size_t i = 0; theirs && i < theirs->count; i++) {
            const size_t row = i / (theirs->count / call->in[MAX_A]->count);
            if (cf_number_at(call->in[MAX_A], row) == -INFINITY && cf_number_at(call->in[MAX_B], row) == -INFINITY &&
                isnan(cf_number_at(theirs, i)))
                cf_set(call->out[result], i, cf_get(theirs, i));
        }
    }
    return true;
}

static bool merge_in_other_base(cf_suspect *suspect) {
    const bool is_natural = cf_setting_is(cf_original_call(suspect->attempt, suspect->call), "base", "e");
    cf_append(&suspect->text, ": the kernel acts as base=%s", is_natural ? "2" : "e");
    return cf_attempt_set(suspect->call, "base: %s", is_natural ? "2" : "e");
}

static bool use_other_layout(cf_suspect *suspect) {
    const char *const *names = suspect->call->in[CF_QUERY]->shape.rank == 3 ? (const char *[]){"shd", "hsd"}
                                                                            : (const char *[]){"bshd", "bhsd"};
    const char *other = names[has_heads_last(cf_original_call(suspect->attempt, suspect->call))];
    cf_append(&suspect->text, ": set layout=%s", other);
    return cf_attempt_set(suspect->call, "layout: %s", other);
}

#define BOTH "attention online_attention"
#define ALL BOTH " attention_backward"
const cf_known_fault cf_attention_faults[] = {
    {"unmasked_tail", BOTH, "an unmasked tail", mishandle_tail, CF_TAIL_VARIANTS, true, CF_INFERRED},
    {"dropped_tail", BOTH, "a dropped tail", mishandle_tail, CF_TAIL_VARIANTS, false, CF_INFERRED},
    {"causal_alignment", ALL, "the other causal alignment", change_causal, 2, true},
    {"causal_mask", ALL, "another causal mask", change_causal, 3, false},
    {"causal_off_by_one", ALL, "a causal mask or window that is off by one", shift_edge, 4},
    {"ignored_mask", BOTH, "the mask is ignored", cf_ignore_operand, 1, CF_MASK},
    {"inverted_mask", BOTH, "the mask is inverted: true hides a key", invert_mask, 1},
    {"ignored_kv_length", BOTH, "kv_length is ignored", cf_ignore_operand, 1, CF_KV_LENGTH},
    {"ignored_attribute", ALL, "", ignore_attribute, 5},
    {"wrong_scale", ALL, "", misapply_scale, CF_SCALE_MISTAKES},
    {"wrong_scale", "attention", "a wrong scale", fit_scale, 1, .flags = CF_INFERRED | CF_COSTLY, .vagueness = 1},
    {"missing_rescale", BOTH, "a missing rescale", cf_forget_rescale, CF_RESCALE_VARIANTS,
     .flags = CF_OR_NEAR | CF_INFERRED | CF_COSTLY},
    {"minus_infinity", BOTH, "a maximum of -Inf is subtracted, so a fully masked tile gives NaN",
     subtract_minus_infinity, 1, .flags = CF_EXACT_ONLY | CF_OF_NANS},
    {"minus_infinity", "attention_merge", "where both states are empty, -Inf is subtracted from -Inf, which gives NaN",
     subtract_empty_states, 1, .flags = CF_OF_NANS},
    {"16_bit_scores", "attention", "scores that are kept in 16 bits", keep_narrow_scores, 1, .flags = CF_SLIGHT,
     .vagueness = 1},
    {"lse_base", "attention", "lse is in base 2, not e", give_base_2_lse, 1},
    {"lse_base", "lse_merge", "lse is read in the other base", merge_in_other_base, 1},
    {"unweighed_merge", "attention_merge", "a merge that does not weigh a state by its maximum", merge_unweighed, 3},
    {"truncation", "attention attention_finish softmax lse_merge", CF_TRUNCATION_TEXT, cf_round_result, 1, CF_TRUNCATES,
     CF_EXACT_ONLY | CF_SUBTLE},
    {"truncation", "attention softmax lse_merge", CF_TRUNCATION_TEXT, cf_declare_truncation, 1, .flags = CF_SLIGHT},
    {"ties_away", "attention attention_finish", CF_TIES_AWAY_TEXT, cf_round_result, 1, CF_TIES_AWAY, CF_EXACT_ONLY},
    {"16_bit_accumulator", "attention attention_backward softmax lse_merge", CF_NARROW_PARTIALS_TEXT,
     cf_declare_narrow_partials, 1, .flags = CF_DIFFUSE, .vagueness = CF_MOST_VAGUE},
    {"16_bit_accumulator", "attention", "a 16-bit accumulator", cf_declare_narrow_accumulator, 1, .flags = CF_DIFFUSE,
     .vagueness = CF_MOST_VAGUE},
    {"tf32", "attention", CF_TF32_TEXT, cf_cut_to_tf32, 1, .flags = CF_DIFFUSE, .vagueness = CF_MOST_VAGUE},
    CF_NOT_CONTIGUOUS_FAULT("attention"),
    CF_WIDENED_FAULT("attention softmax", CF_MAX_OPERANDS),
    {"layout", "attention", "the axes are in another order", use_other_layout, 1, .flags = CF_OF_SAVING | CF_GROSS,
     .vagueness = 1},
    {0}};
