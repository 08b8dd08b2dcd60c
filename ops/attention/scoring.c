// The attributes and operands that say what happens to a product before it becomes a weight.
#include "interp/numbers/number_text.h"
#include "ops/attention/attention.h"

static cf_text recipe_name(const cf_attention_plan *plan) { return cf_first_spelling(plan->recipe->spellings); }

bool cf_refuse_for_recipe(cf_call *call, const char *attribute) {
    return cf_fail_attribute(call, attribute, "the recipe %s has no %s", recipe_name(call->plan).text, attribute);
}

static bool read_band(cf_call *call, cf_attention_plan *plan) {
    enum { NONE, TOP_LEFT, BOTTOM_RIGHT, EITHER };
    static const char *const alignments[] = {"none false", "top_left top-left", "bottom_right bottom-right", "true",
                                             NULL};
    static const char *const diagonals[] = {"top_left top-left", "bottom_right bottom-right", NULL};
    const cf_node *window = cf_attribute(call, "window");
    int causal = NONE, stated = -1;
    if (!cf_attribute_choice(call, "causal", alignments, &causal) ||
        !cf_attribute_choice(call, "diagonal", diagonals, &stated))
        return false;
    // Every library that packs or pages its sequences puts the last query at the last key.
    int diagonal = cf_is_ragged(call) ? BOTTOM_RIGHT : TOP_LEFT;
    if (stated >= 0) diagonal = TOP_LEFT + stated;
    const bool may_differ = plan->geometry.queries != plan->geometry.size[CF_KEYS] || cf_input(call, CF_KV_LENGTH);
    if (causal == EITHER && may_differ && stated < 0 && !cf_is_ragged(call))
        return cf_fail_attribute(
            call, "causal",
            "the lengths may differ, so causal must be top_left (PyTorch) or bottom_right (FlashAttention)");
    if (causal == EITHER) {
        causal = diagonal;
        cf_call_note(call,
                     (cf_setting){"causal", CF_SETTING_TEXT, .text = causal == TOP_LEFT ? "top_left" : "bottom_right"});
    }
    if (causal && stated >= 0 && causal != diagonal && may_differ)
        return cf_fail_attribute(call, "diagonal", "causal and diagonal name different diagonals");
    if (window && (window->kind != CF_LIST || window->count != 2))
        return cf_fail(call->error, window->where, "window must be [left, right], with -1 for no limit");
    int64_t reach[2] = {-1, -1};
    for (size_t i = 0; window && i < 2; i++)
        if (!cf_node_int(&window->items[i], "window", -1, INT64_MAX, &reach[i], call->error)) return false;
    plan->banded = causal || window;
    plan->bottom_right = (causal ? causal : diagonal) == BOTTOM_RIGHT;
    plan->before = CF_MIN((size_t)reach[0], 2 * CF_MAX_ELEMENTS);
    plan->after = causal ? 0 : CF_MIN((size_t)reach[1], 2 * CF_MAX_ELEMENTS);
    return true;
}

static const char *const variables[CF_VARIABLES + 1] = {"s", "b", "h", "q_idx", "kv_idx", "q_len", "kv_len"};
static const cf_region_type score_region = {"score", variables, CF_F32, CF_F32};

static bool add_region(cf_call *call, cf_attention_plan *plan, cf_text text) {
    const cf_node node = {.where = call->where, .text = cf_arena_format(call->arena, call->error, "%s", text.text)};
    return node.text && cf_expression_parse(&plan->regions[plan->region_count++], NULL, &node, &score_region,
                                            call->arena, call->error);
}

static bool add_user_region(cf_call *call, cf_attention_plan *plan, const char *name) {
    if (!cf_attribute(call, name)) return true;
    cf_expression *region = &plan->regions[plan->region_count++];
    plan->user_region = region;
    return cf_attribute_region(call, &(cf_region_type){name, variables, CF_F32, CF_F32}, NULL, region, NULL);
}

static bool read_softcap(cf_call *call, cf_attention_plan *plan) {
    double cap = NAN;
    if (!cf_attribute_real(call, "softcap", CF_F32, &cap)) return false;
    plan->softcap = isnan(cap) ? 0 : cap;
    // Above 1e38, the cap in base 2 would overflow f32.
    return (plan->softcap >= 0 && plan->softcap <= 1e38) ||
           cf_fail_attribute(call, "softcap", "softcap must be positive and at most 1e38, or 0 for none");
}

// `unit` is what a natural score of 1 is at this point.
static bool add_softcap(cf_call *call, cf_attention_plan *plan, double unit) {
    if (plan->softcap == 0) return true;
    const cf_text number = cf_number_text(CF_F32, cf_from_double(CF_F32, plan->softcap * unit));
    return add_region(call, plan, cf_format("%s * tanh(s / %s)", number.text, number.text));
}

static bool add_scaling(cf_call *call, cf_attention_plan *plan, double factor) {
    return add_region(call, plan, cf_format("s * %s", cf_number_text(CF_F32, cf_from_double(CF_F32, factor)).text));
}

// For scores that are in base 2.
static bool add_natural_region(cf_call *call, cf_attention_plan *plan) {
    return !cf_attribute(call, "score_mod") ||
           (add_scaling(call, plan, M_LN2) && add_user_region(call, plan, "score_mod") &&
            add_scaling(call, plan, M_LOG2E));
}

static bool read_scale_for_query(cf_call *call, cf_attention_plan *plan) {
    const cf_dtype input = call->in[CF_QUERY]->dtype;
    cf_dtype dtype = CF_F32;
    if (cf_attribute(call, "fuse_scale")) return cf_refuse_for_recipe(call, "fuse_scale");
    if (!cf_attribute_dtype(call, "scale_dtype", &dtype)) return false;
    if (!cf_is_float(dtype) || cf_bit_width(dtype) < 16 ||
        (cf_bit_width(dtype) == cf_bit_width(input) && dtype != input))
        return cf_fail_attribute(call, "scale_dtype", "a scale of %s cannot go with %s inputs; use f32",
                                 cf_dtype_name(dtype), cf_dtype_name(input));
    double stated = plan->scale;
    if (dtype != CF_F64 && !cf_attribute_real(call, "scale", CF_F32, &stated)) return false;
    if (!cf_attribute_real(call, "scale", dtype, &plan->scale)) return false;
    const double c = cf_to_double(
        dtype, cf_apply(CF_MULTIPLY, dtype, cf_from_double(dtype, plan->scale), cf_from_double(dtype, M_LOG2E)));
    if (cf_is_16_bit_float(dtype) && c != 0)
        plan->scale_rounding = (cf_is_fp8(input) ? c * M_LN2 : plan->scale) / stated;
    plan->exponent_scale = 1;
    plan->mask_scale = (float)M_LOG2E;
    if (!cf_is_fp8(input)) {
        plan->query_scale = (float)cf_to_double(input, cf_from_double(input, c));
        return add_user_region(call, plan, "score") && add_natural_region(call, plan) &&
               add_softcap(call, plan, M_LOG2E);
    }
    plan->score_offset = (float)(1 / cf_to_double(input, cf_dtypes[input].max_finite));
    return add_user_region(call, plan, "score") && add_scaling(call, plan, c) && add_natural_region(call, plan) &&
           add_softcap(call, plan, M_LOG2E) &&
           add_region(call, plan, cf_format("%s + s", cf_number_text(CF_F32, cf_f32_bits(plan->score_offset)).text));
}

// FlashAttention's own steps are followed where the softcap is all that happens to a score.
static void choose_tanh(const cf_call *call, cf_attention_plan *plan) {
    const bool is_alone = !cf_attribute(call, "score") && !cf_attribute(call, "score_mod") &&
                          !cf_has_float_mask(call) && !cf_input(call, CF_ALIBI_SLOPES) &&
                          !cf_input(call, CF_QUERY_SCALE) && !cf_input(call, CF_KEY_SCALE);
    const bool has_unit = plan->traits & CF_FAST_TANH && plan->exp2 == CF_EXP2_NVIDIA && call->target->sm >= 75;
    const float factor = (float)plan->scale / (float)plan->softcap;
    if (is_alone && has_unit && isnormal(factor) && isnormal((float)plan->softcap)) plan->tanh_factor = factor;
}

static bool read_scale_for_exponent(cf_call *call, cf_attention_plan *plan) {
    cf_dtype dtype = CF_F32;
    const bool has_choices = cf_op_has_attribute(call->op, "recipe");
    if ((has_choices && !cf_attribute_dtype(call, "scale_dtype", &dtype)) ||
        !cf_attribute_real(call, "scale", CF_F32, &plan->scale) ||
        (has_choices && !cf_attribute_bool(call, "fuse_scale", &plan->fuse_scale)))
        return false;
    if (dtype != CF_F32)
        return cf_fail_attribute(call, "scale_dtype", "the recipe %s keeps its scale in f32", recipe_name(plan).text);
    plan->mask_scale = 1;
    if (plan->traits & CF_LIFTS_FP8_WEIGHTS && cf_is_fp8(plan->unit.a)) plan->weight_offset = 8;
    if (cf_attribute(call, "score") || cf_attribute(call, "score_mod") || plan->softcap != 0 ||
        cf_has_float_mask(call) || cf_input(call, CF_ALIBI_SLOPES)) {
        plan->exponent_scale = (float)M_LOG2E;
        if (has_choices) choose_tanh(call, plan);
        return add_scaling(call, plan, plan->scale) && add_user_region(call, plan, "score") &&
               add_user_region(call, plan, "score_mod") && add_softcap(call, plan, 1);
    }
    plan->exponent_scale = (float)(plan->scale * (plan->traits & CF_NARROW_LOG2E ? (float)M_LOG2E : M_LOG2E));
    return (plan->scale > 0 && isnormal(plan->exponent_scale)) ||
           cf_fail_attribute(call, "scale",
                             "the recipe %s takes the maximum before it scales, so scale must be positive and normal",
                             recipe_name(plan).text);
}

// One number for each head, or for each head of each sequence.
static bool check_head_values(cf_call *call, cf_attention_tensor input, size_t heads, const char *which_heads) {
    const cf_tensor *tensor = cf_input(call, input);
    const size_t sequences = ((const cf_geometry *)call->plan)->sequences;
    if (!tensor) return true;
    const cf_shape *shape = &tensor->shape;
    const bool is_scale = input >= CF_QUERY_SCALE;
    const bool by_head = tensor->count == heads && (heads == 1 || shape->rank == 1 || shape->extent[1] == heads);
    if (tensor->dtype == CF_BOOL)
        return cf_fail_dtype(call, cf_operand_of(call, input), "'%s' must be numbers", cf_input_name(call, input));
    return by_head || (is_scale && tensor->count == 1) || cf_shape_equal(shape, &(cf_shape){2, {sequences, heads}}) ||
           cf_fail_input(call, input, "'%s' is %s, but it must be %s[%zu] or [%zu, %zu]: a value for each %s head",
                         cf_input_name(call, input), cf_shape_text(shape).text, is_scale ? "one number, " : "", heads,
                         sequences, heads, which_heads);
}

static bool read_head_values(cf_call *call, cf_attention_plan *plan) {
    static const char *const forms[] = {"distance", "key", NULL};
    const size_t key_heads = plan->geometry.key_heads;
    for (cf_attention_tensor input = CF_SINKS; input <= CF_VALUE_SCALE; input++) {
        if (input < CF_QUERY_SCALE ? !check_head_values(call, input, key_heads * plan->geometry.group, "query")
                                   : !check_head_values(call, input, key_heads, "key"))
            return false;
    }
    int form = -1;
    if (!cf_attribute_choice(call, "alibi_form", forms, &form)) return false;
    plan->alibi_by_key = form == 1;
    return form < 0 || cf_input(call, CF_ALIBI_SLOPES) ||
           cf_fail_attribute(call, "alibi_form", "alibi_form needs the operand 'alibi_slopes'");
}

// Indices are i32 for the mask and ALiBi, and f32 for the score, which holds whole numbers up to 2^24.
static bool check_index_range(cf_call *call, const cf_attention_plan *plan) {
    const int bits = cf_regions_read_indices(plan) ? 24 : 30;
    const bool counts = cf_regions_read_indices(plan) || plan->mask_region.terms || cf_input(call, CF_ALIBI_SLOPES);
    return !counts || CF_MAX(plan->geometry.queries, plan->geometry.size[CF_KEYS]) <= (size_t)1 << bits ||
           cf_fail(call->error, call->where, "the indices of queries and keys are limited to 2^%d here", bits);
}

bool cf_read_scoring(cf_call *call) {
    cf_attention_plan *plan = call->plan;
    const cf_region_type mask = {"mask_mod", variables + CF_BATCH_INDEX, CF_I32, CF_BOOL};
    if (cf_attribute(call, "score") && cf_attribute(call, "score_mod"))
        return cf_fail_attribute(call, "score_mod", "give 'score' or 'score_mod', not both");
    plan->scale = 1 / sqrt((double)plan->geometry.size[CF_HEAD]);
    return read_band(call, plan) && read_softcap(call, plan) && read_head_values(call, plan) &&
           cf_read_exp2(call, plan->recipe->native_exp2, &plan->exp2) &&
           (plan->traits & CF_SCALES_QUERY ? read_scale_for_query : read_scale_for_exponent)(call, plan) &&
           cf_attribute_region(call, &mask, NULL, &plan->mask_region, NULL) && check_index_range(call, plan);
}
