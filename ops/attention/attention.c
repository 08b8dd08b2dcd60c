// attention and online_attention: the verifier.
#include "ops/attention/attention.h"

#include "interp/numbers/number_text.h"
#include "interp/numbers/real.h"
#include "ops/attention/ops.h"
#include "ops/mma/sums.h"

bool cf_read_exp2(cf_call *call, bool native_by_default, cf_exp2_kind *out) {
    enum { EXACT, PORTABLE, NATIVE };
    static const char *const names[] = {"exact", "portable", "native", NULL};
    const cf_target *target = call->target;
    int choice = native_by_default ? NATIVE : EXACT;
    if (!cf_attribute_choice(call, "exp2", names, &choice)) return false;
    *out = choice == EXACT ? CF_EXP2_EXACT : CF_EXP2_PORTABLE;
    if (choice != NATIVE || !target->architecture) return true;
    if (target->architecture != CF_LAVAPIPE) *out = target->sm ? CF_EXP2_NVIDIA : CF_EXP2_AMD;
    cf_call_rests_on(call, cf_native_exp2_evidence(target));
    return true;
}

bool cf_read_empty_row(cf_call *call, bool zero_by_default, bool *out_zero) {
    static const char *const names[] = {"nan .nan", "zero 0", NULL};
    int choice = zero_by_default;
    if (!cf_attribute_choice(call, "empty_row", names, &choice)) return false;
    *out_zero = choice;
    return true;
}

bool cf_read_out_dtype(cf_call *call, cf_dtype *dtype) {
    return cf_attribute_dtype(call, "out_dtype", dtype) &&
           (cf_is_float(*dtype) ||
            cf_fail_attribute(call, "out_dtype", "out_dtype must be a float type, not %s", cf_dtype_name(*dtype)));
}

static cf_text recipe_name(const cf_attention_plan *plan) { return cf_first_spelling(plan->recipe->spellings); }

static cf_text recipes_that_offer(unsigned offer) {
    cf_text names = {0};
    for (const cf_recipe *recipe = cf_recipes; recipe->spellings; recipe++)
        if (recipe->offers & offer)
            cf_append(&names, "%s%s", names.text[0] ? " or " : "", cf_first_spelling(recipe->spellings).text);
    return names;
}

static bool refuse_for_recipe(cf_call *call, const char *name) {
    return !cf_attribute(call, name) ||
           cf_fail_attribute(call, name, "the recipe %s has no %s", recipe_name(call->plan).text, name);
}

static bool read_recipe(cf_call *call, cf_attention_plan *plan) {
    const char *names[CF_MAX_RECIPES] = {0};
    for (size_t i = 0; cf_recipes[i].spellings; i++) names[i] = cf_recipes[i].spellings;
    int choice = 0;
    if (!cf_attribute_choice(call, "recipe", names, &choice)) return false;
    plan->recipe = &cf_recipes[choice];
    plan->traits = plan->recipe->traits;
    plan->fuse_scale = plan->recipe->fuse_scale;
    return !plan->online || plan->recipe->offers & CF_OFFERS_STATE ||
           cf_fail_attribute(call, "recipe", "online_attention belongs to the recipe %s, not %s",
                             recipes_that_offer(CF_OFFERS_STATE).text, recipe_name(plan).text);
}

static bool read_dtypes(cf_call *call, cf_attention_plan *plan) {
    const cf_dtype dtype = call->in[CF_QUERY]->dtype;
    if (!cf_is_float(dtype) || dtype == CF_F64 || (cf_is_fp8(dtype) && !(plan->recipe->offers & CF_OFFERS_FP8)))
        return cf_fail_dtype(call, CF_QUERY,
                             "'query' is %s, but attention takes f16, bf16 and f32, and fp8 under the recipe %s",
                             cf_dtype_name(dtype), recipes_that_offer(CF_OFFERS_FP8).text);
    for (size_t operand = CF_KEY; operand <= CF_VALUE; operand++)
        if (call->in[operand]->dtype != dtype)
            return cf_fail_dtype(call, operand, "'%s' is %s, but 'query' is %s", call->op->operands[operand],
                                 cf_dtype_name(call->in[operand]->dtype), cf_dtype_name(dtype));
    return cf_mma_unit_choose(call, dtype, dtype, CF_F32, &plan->unit) &&
           (plan->unit.d == CF_F32 ||
            cf_fail_attribute(call, "intrinsic", "attention needs an intrinsic with an f32 result"));
}

static bool read_schedule(cf_call *call, cf_attention_plan *plan) {
    int64_t tile = (int64_t)plan->recipe->kv_tile, splits = 1;
    if (!cf_attribute_int(call, "kv_tile", 1, CF_MAX_ELEMENTS, &tile) ||
        !cf_attribute_int(call, "kv_splits", 1, CF_MAX_ELEMENTS, &splits))
        return false;
    plan->kv_tile = (size_t)tile;
    plan->kv_splits = (size_t)splits;
    if (plan->traits & CF_SUMS_BY_QUAD && tile % 8)
        return cf_fail_attribute(call, "kv_tile", "under %s, kv_tile must be a multiple of 8, not %zu",
                                 recipe_name(plan).text, plan->kv_tile);
    return plan->recipe->offers & CF_OFFERS_SPLITS || splits == 1 || refuse_for_recipe(call, "kv_splits");
}

static bool read_band(cf_call *call, cf_attention_plan *plan) {
    enum { NONE, TOP_LEFT, BOTTOM_RIGHT, EITHER };
    static const char *const alignments[] = {"none false", "top_left top-left", "bottom_right bottom-right", "true",
                                             NULL};
    const cf_node *window = cf_attribute(call, "window");
    int causal = NONE;
    if (!cf_attribute_choice(call, "causal", alignments, &causal)) return false;
    if (causal == EITHER && (plan->geometry.queries != plan->geometry.size[CF_KEYS] || call->in[CF_KV_LENGTH]))
        return cf_fail_attribute(
            call, "causal",
            "the lengths may differ, so causal must be top_left (PyTorch) or bottom_right (FlashAttention)");
    if (causal == EITHER) cf_call_note(call, (cf_setting){"causal", CF_SETTING_TEXT, .text = "top_left"});
    if (window && (window->kind != CF_LIST || window->count != 2))
        return cf_fail(call->error, window->where, "window must be [left, right], with -1 for no limit");
    int64_t reach[2] = {-1, -1};
    for (size_t i = 0; window && i < 2; i++)
        if (!cf_node_int(&window->items[i], "window", -1, INT64_MAX, &reach[i], call->error)) return false;
    plan->banded = causal || window;
    plan->bottom_right = causal == BOTTOM_RIGHT;
    plan->before = CF_MIN((size_t)reach[0], 2 * CF_MAX_ELEMENTS);
    plan->after = causal ? 0 : CF_MIN((size_t)reach[1], 2 * CF_MAX_ELEMENTS);
    return true;
}

static const char *const score_variables[] = {"s", NULL};
static const cf_region_type score_region = {"score", score_variables, CF_F32, CF_F32};

static bool add_region(cf_call *call, cf_attention_plan *plan, cf_text text) {
    const cf_node node = {.where = call->where, .text = cf_arena_format(call->arena, call->error, "%s", text.text)};
    return node.text && cf_expression_parse(&plan->regions[plan->region_count++], NULL, &node, &score_region,
                                            call->arena, call->error);
}

static bool add_user_region(cf_call *call, cf_attention_plan *plan) {
    return !cf_attribute(call, "score") ||
           cf_attribute_region(call, &score_region, NULL, &plan->regions[plan->region_count++], NULL);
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

static bool read_scale_for_query(cf_call *call, cf_attention_plan *plan) {
    const cf_dtype input = call->in[CF_QUERY]->dtype;
    cf_dtype dtype = CF_F32;
    if (!refuse_for_recipe(call, "fuse_scale") || !cf_attribute_dtype(call, "scale_dtype", &dtype)) return false;
    if (!cf_is_float(dtype) || cf_bit_width(dtype) < 16 ||
        (cf_bit_width(dtype) == cf_bit_width(input) && dtype != input))
        return cf_fail_attribute(call, "scale_dtype", "a scale of %s cannot go with %s inputs; use f32",
                                 cf_dtype_name(dtype), cf_dtype_name(input));
    if (!cf_attribute_real(call, "scale", dtype, &plan->scale)) return false;
    const double c = cf_to_double(
        dtype, cf_apply(CF_MULTIPLY, dtype, cf_from_double(dtype, plan->scale), cf_from_double(dtype, M_LOG2E)));
    plan->exponent_scale = 1;
    plan->mask_scale = (float)M_LOG2E;
    if (!cf_is_fp8(input)) {
        plan->query_scale = (float)cf_to_double(input, cf_from_double(input, c));
        return add_user_region(call, plan) && add_softcap(call, plan, M_LOG2E);
    }
    plan->score_offset = (float)(1 / cf_to_double(input, cf_dtypes[input].max_finite));
    return add_user_region(call, plan) && add_scaling(call, plan, c) && add_softcap(call, plan, M_LOG2E) &&
           add_region(call, plan, cf_format("%s + s", cf_number_text(CF_F32, cf_f32_bits(plan->score_offset)).text));
}

static bool read_scale_for_exponent(cf_call *call, cf_attention_plan *plan) {
    cf_dtype dtype = CF_F32;
    if (!cf_attribute_dtype(call, "scale_dtype", &dtype) || !cf_attribute_real(call, "scale", CF_F32, &plan->scale) ||
        !cf_attribute_bool(call, "fuse_scale", &plan->fuse_scale))
        return false;
    if (dtype != CF_F32)
        return cf_fail_attribute(call, "scale_dtype", "the recipe %s keeps its scale in f32", recipe_name(plan).text);
    plan->mask_scale = 1;
    if (cf_attribute(call, "score") || plan->softcap != 0 ||
        (call->in[CF_MASK] && cf_is_float(call->in[CF_MASK]->dtype))) {
        plan->exponent_scale = (float)M_LOG2E;
        return add_scaling(call, plan, plan->scale) && add_user_region(call, plan) && add_softcap(call, plan, 1);
    }
    plan->exponent_scale = (float)(plan->scale * M_LOG2E);
    return (plan->scale > 0 && isnormal(plan->exponent_scale)) ||
           cf_fail_attribute(call, "scale",
                             "the recipe %s takes the maximum before it scales, so scale must be positive and normal",
                             recipe_name(plan).text);
}

// docs/recipes.md says what each setting has been compared with.
static cf_evidence recipe_evidence(const cf_call *call, const cf_attention_plan *plan) {
    const size_t *size = plan->geometry.size;
    const cf_dtype dtype = plan->unit.a;
    const bool is_plain = !cf_attribute(call, "window") && !call->in[CF_MASK] && !call->in[CF_KV_LENGTH] &&
                          !plan->region_count && size[CF_HEAD] == size[CF_VALUE_HEAD];
    const bool is_usual = plan->fuse_scale && plan->exp2 == CF_EXP2_NVIDIA && !cf_attribute(call, "intrinsic") &&
                          cf_bit_width(dtype) == 16 && call->out[0]->dtype == dtype && call->target->sm >= 80;
    const bool has_own_tile = size[CF_HEAD] == 128 ? plan->kv_tile == 64 : size[CF_HEAD] == 64 && plan->kv_tile == 128;
    if (!cf_spelled(plan->recipe->spellings, "flash2") || !is_plain || !is_usual || !has_own_tile)
        return plan->recipe->evidence;
    const bool met_a_gpu = call->target->sm == 80 && dtype == CF_BF16 && size[CF_HEAD] == 128 && plan->banded &&
                           plan->geometry.queries == size[CF_KEYS];
    return met_a_gpu ? CF_PUBLISHED : CF_EXECUTED;
}

static bool prepare_common(cf_call *call, bool online) {
    cf_attention_plan *plan = call->plan;
    plan->online = online;
    if (!read_recipe(call, plan) || !read_dtypes(call, plan) || !cf_geometry_read(call, online, &plan->geometry))
        return false;
    if (!plan->geometry.size[CF_HEAD]) return cf_fail_operand(call, CF_QUERY, "the head size of 'query' is 0");
    plan->scale = 1 / sqrt((double)plan->geometry.size[CF_HEAD]);
    if (!read_schedule(call, plan) || !read_band(call, plan) || !read_softcap(call, plan) ||
        !cf_read_exp2(call, plan->recipe->native_exp2, &plan->exp2) ||
        !(plan->traits & CF_SCALES_QUERY ? read_scale_for_query : read_scale_for_exponent)(call, plan))
        return false;

    if (plan->exp2 == CF_EXP2_NVIDIA && plan->traits & CF_SUBNORMAL_EXP2) plan->exp2 = CF_EXP2_NVIDIA_SUBNORMAL;
    for (size_t i = 0; call->op->results[i]; i++) call->out[i]->loose_nans = true;
    return cf_read_declared_dtype(call, "score_dtype", &call->declared.score_dtype) &&
           cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype);
}

static bool prepare_attention(cf_call *call) {
    cf_attention_plan *plan = call->plan;
    cf_dtype dtype = call->in[CF_QUERY]->dtype;
    if (!prepare_common(call, false) ||
        !cf_read_empty_row(call, plan->recipe->empty_row_is_zero, &plan->empty_row_is_zero) ||
        !cf_read_out_dtype(call, &dtype) || !cf_call_result(call, 0, dtype, &plan->geometry.shapes[CF_OUTPUT]))
        return false;
    if (call->target->architecture) cf_call_rests_on(call, recipe_evidence(call, plan));
    return cf_call_result(call, 1, CF_F32, &plan->geometry.shapes[CF_ROW_MAX]);
}

static bool prepare_online(cf_call *call) {
    if (!prepare_common(call, true)) return false;
    call->out[0]->permuted_state = !cf_statistics_lead_output(&((const cf_attention_plan *)call->plan)->geometry);
    for (size_t operand = CF_OUTPUT; operand <= CF_ROW_SUM; operand++) {
        const cf_shape *shape = &((const cf_attention_plan *)call->plan)->geometry.shapes[operand];
        const cf_tensor *init = call->in[operand];
        if (!cf_call_result(call, operand - CF_OUTPUT, CF_F32, shape)) return false;
        if (init && (init->dtype != CF_F32 || !cf_shape_equal(&init->shape, shape)))
            return cf_fail_operand(call, operand, "'%s' must be f32 %s, not %s", call->op->operands[operand],
                                   cf_shape_text(shape).text, cf_tensor_text(init).text);
    }
    return true;
}

static size_t row_of(const cf_call *call, size_t index) {
    const cf_geometry *geometry = &((const cf_attention_plan *)call->plan)->geometry;
    size_t row = 0;
    for (cf_role role = CF_BATCH; role <= CF_ROWS; role++) {
        for (size_t i = 0; i < geometry->roles[role].count; i++) {
            const cf_axis *axis = &geometry->roles[role].axes[i];
            if (axis->extent > 1) row = row * axis->extent + index / axis->strides[CF_OUTPUT] % axis->extent;
        }
    }
    return row;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_attention_plan *plan = call->plan;
    const size_t tensor = role < CF_FIRST_RESULT ? role : CF_OUTPUT + role - CF_FIRST_RESULT;
    const cf_axis_label label = plan->geometry.labels[tensor][axis];
    // kv_length counts keys, and `causal: true` needs as many keys as queries.
    const cf_node *causal = cf_attribute(call, "causal");
    const bool is_square = causal && cf_spelled("true", causal->text);
    if (label.role == CF_KEYS && call->in[CF_KV_LENGTH]) return (cf_text){0};
    if ((label.role == CF_KEYS || label.role == CF_ROWS) && is_square) return (cf_text){0};
    return cf_axis_label_text(&plan->geometry, label);
}

#define COMMON_ATTRIBUTES                                                                                              \
    "maps", "layout", "scale", "scale_dtype", "score", "softcap", "causal", "window", "recipe", "kv_tile",             \
        "kv_splits", "intrinsic", "exp2", "score_dtype", "partial_dtype"
static const cf_mma_unit *matrix_unit(const cf_call *call) { return &((const cf_attention_plan *)call->plan)->unit; }

const cf_op cf_op_attention = {
    .name = "attention",
    .summary = "softmax(Q K^T) V, rounded as a named kernel rounds it",
    .operands = {"query", "key", "value", "mask", "kv_length"},
    .optional_operands = ~0U << CF_MASK,
    .results = {"result", "lse"},
    .operand_aliases = {"q", "k", "v", "attn_mask attention_mask bias", "kv_len kv_lengths"},
    .result_aliases = {[1] = "softmax_lse logsumexp"},
    .bounded_results = 1 << 1,
    .attributes = {COMMON_ATTRIBUTES, "fuse_scale", "empty_row", "out_dtype"},
    .plan_size = sizeof(cf_attention_plan),
    .prepare = prepare_attention,
    .run = cf_attention_run,
    .allow = cf_attention_allow,
    .matrix_unit = matrix_unit,
    .name_axis = name_axis,
    .row_of = row_of,
};

const cf_op cf_op_online_attention = {
    .name = "online_attention",
    .summary = "advances attention's state over more keys",
    .operands = {"query", "key", "value", "mask", "kv_length", "init_output", "init_max", "init_sum"},
    .optional_operands = ~0U << CF_MASK,
    .results = {"output", "max", "sum"},
    .operand_aliases = {"q", "k", "v", "attn_mask attention_mask bias", "kv_len kv_lengths"},
    .attributes = {COMMON_ATTRIBUTES},
    .plan_size = sizeof(cf_attention_plan),
    .prepare = prepare_online,
    .run = cf_attention_run,
    .allow = cf_attention_allow,
    .matrix_unit = matrix_unit,
    .name_axis = name_axis,
};
