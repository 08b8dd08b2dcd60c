// attention and online_attention: the verifier.
#include "ops/attention/attention.h"
#include "ops/mma/unit_choice.h"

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

static bool read_recipe(cf_call *call, cf_attention_plan *plan) {
    const char *names[CF_MAX_RECIPES] = {0};
    for (size_t i = 0; cf_recipes[i].spellings; i++) names[i] = cf_recipes[i].spellings;
    int choice = 0;
    if (!cf_attribute_choice(call, "recipe", names, &choice)) return false;
    plan->recipe = &cf_recipes[choice];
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
    plan->coarsest = dtype;
    for (size_t operand = CF_KEY; operand <= CF_VALUE; operand++) {
        const cf_dtype cache = call->in[operand]->dtype;
        if (cache != dtype && !(cf_is_float(cache) && cf_bit_width(cache) < cf_bit_width(dtype)))
            return cf_fail_dtype(call, operand, "'%s' is %s, but 'query' is %s; a cache may only be a narrower float",
                                 call->op->operands[operand], cf_dtype_name(cache), cf_dtype_name(dtype));
        // Kernels widen an fp8 cache to the query's dtype, but may narrow an f32 query to a 16-bit cache's.
        if (cf_is_16_bit_float(cache) && cf_roundoff(cache) > cf_roundoff(plan->coarsest)) plan->coarsest = cache;
    }
    return cf_mma_unit_prefer(call, plan->traits & CF_PREFERS_WGMMA ? CF_WGMMA : 0, dtype, dtype, CF_F32,
                              &plan->unit) &&
           (plan->unit.d == CF_F32 ||
            cf_fail_attribute(call, "intrinsic", "attention needs an intrinsic with an f32 result"));
}

static bool read_schedule(cf_call *call, cf_attention_plan *plan) {
    const size_t head = plan->geometry.size[CF_HEAD];
    int64_t tile = (int64_t)plan->recipe->kv_tiles[(head > 64) + (head > 128)], splits = 1;
    if (!cf_attribute_int(call, "kv_tile", 1, CF_MAX_ELEMENTS, &tile) ||
        !cf_attribute_int(call, "kv_splits", 1, plan->traits & CF_MERGES_BY_LSE ? CF_MAX_LSE_SPLITS : CF_MAX_ELEMENTS,
                          &splits))
        return false;
    plan->kv_tile = (size_t)tile;
    plan->kv_splits = (size_t)splits;
    if (plan->traits & CF_SUMS_BY_QUAD && tile % 8)
        return cf_fail_attribute(call, "kv_tile", "under %s, kv_tile must be a multiple of 8, not %zu",
                                 recipe_name(plan).text, plan->kv_tile);
    if (plan->traits & CF_SUMS_EACH_TILE && (tile > CF_MAX_SUMMED_TILE || tile & (tile - 1)))
        return cf_fail_attribute(call, "kv_tile", "under %s, kv_tile must be a power of two up to %d, not %zu",
                                 recipe_name(plan).text, CF_MAX_SUMMED_TILE, plan->kv_tile);
    if (plan->recipe->offers & CF_OFFERS_SPLITS || splits == 1) return true;
    return cf_refuse_for_recipe(call, "kv_splits") ||
           cf_hint(call->error, "the recipe %s has", recipes_that_offer(CF_OFFERS_SPLITS).text);
}

bool cf_attention_is_plain(const cf_call *call) {
    const cf_attention_plan *plan = call->plan;
    const cf_dtype dtype = plan->unit.a;
    const cf_node *out_dtype = cf_attribute(call, "out_dtype");
    for (cf_attention_tensor input = CF_SINKS; input <= CF_VALUE_SCALE; input++)
        if (cf_input(call, input)) return false;
    return !cf_attribute(call, "window") && !cf_has_masks(call) && !plan->region_count &&
           !cf_attribute(call, "intrinsic") && plan->fuse_scale == plan->recipe->fuse_scale &&
           plan->exp2 == CF_EXP2_NVIDIA && call->target->sm >= 80 && cf_is_16_bit_float(dtype) &&
           call->in[CF_KEY]->dtype == dtype && call->in[CF_VALUE]->dtype == dtype &&
           (!out_dtype || cf_dtype_find(out_dtype->text) == dtype) &&
           plan->geometry.size[CF_HEAD] == plan->geometry.size[CF_VALUE_HEAD];
}

// docs/recipes.md says what each setting has been compared with.
static cf_evidence recipe_evidence(const cf_call *call, const cf_attention_plan *plan) {
    const size_t head = plan->geometry.size[CF_HEAD], *tiles = plan->recipe->executed_tiles;
    const bool has_own_tile = (head == 64 || head == 128) && plan->kv_tile == tiles[head == 128];
    const bool has_own_gpu = !cf_spelled(plan->recipe->spellings, "flash3") || call->target->sm == 90;
    if (!tiles[0] || !has_own_tile || !has_own_gpu || !cf_attention_is_plain(call)) return plan->recipe->evidence;
    const bool met_a_gpu = cf_spelled(plan->recipe->spellings, "flash2") && call->target->sm == 80 &&
                           plan->unit.a == CF_BF16 && head == 128 && plan->banded && !cf_is_ragged(call) &&
                           !cf_input(call, CF_KV_LENGTH) && plan->geometry.queries == plan->geometry.size[CF_KEYS];
    return met_a_gpu ? CF_PUBLISHED : CF_EXECUTED;
}

bool cf_prepare_attending(cf_call *call) {
    cf_attention_plan *plan = call->plan;
    plan->traits = plan->recipe->traits;
    plan->fuse_scale = plan->recipe->fuse_scale;
    if (!read_dtypes(call, plan) || !cf_geometry_read(call, plan->online)) return false;
    if (!plan->geometry.size[CF_HEAD]) return cf_fail_operand(call, CF_QUERY, "the head size of 'query' is 0");
    if (!read_schedule(call, plan) || !cf_read_scoring(call)) return false;

    if (plan->exp2 == CF_EXP2_NVIDIA && plan->traits & CF_SUBNORMAL_EXP2) plan->exp2 = CF_EXP2_NVIDIA_SUBNORMAL;
    for (size_t i = 0; call->op->results[i]; i++) call->out[i]->loose_nans = true;
    return cf_read_declared_dtype(call, "score_dtype", &call->declared.score_dtype) &&
           cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype);
}

static bool prepare_common(cf_call *call, bool online) {
    cf_attention_plan *plan = call->plan;
    plan->online = online;
    return read_recipe(call, plan) && cf_prepare_attending(call);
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

cf_text cf_attention_name_axis(const cf_call *call, cf_attention_tensor tensor, size_t axis) {
    const cf_attention_plan *plan = call->plan;
    if (tensor >= CF_ATTENTION_TENSORS) return (cf_text){0};
    const cf_axis_label label = plan->geometry.labels[tensor][axis];
    // kv_length counts keys, and `causal: true` needs as many keys as queries.
    const cf_node *causal = cf_attribute(call, "causal");
    const bool is_square = causal && cf_spelled("true", causal->text);
    if (label.role == CF_KEYS && cf_input(call, CF_KV_LENGTH)) return (cf_text){0};
    if ((label.role == CF_KEYS || label.role == CF_ROWS) && is_square) return (cf_text){0};
    for (cf_attention_tensor input = CF_SINKS; label.role == CF_BATCH && input <= CF_VALUE_SCALE; input++)
        if (cf_input(call, input)) return (cf_text){0};
    return cf_axis_label_text(&plan->geometry, label);
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    if (role >= CF_FIRST_RESULT) return cf_attention_name_axis(call, CF_OUTPUT + role - CF_FIRST_RESULT, axis);
    return cf_operand_of(call, role) == role ? cf_attention_name_axis(call, role, axis) : (cf_text){0};
}

#define COMMON_ATTRIBUTES                                                                                              \
    "maps", "layout", "scale", "scale_dtype", "score", "softcap", "causal", "window", "diagonal", "recipe", "kv_tile", \
        "kv_splits", "intrinsic", "exp2", "score_dtype", "partial_dtype"
#define FLEX_ATTRIBUTES "score_mod", "mask_mod"

const cf_mma_unit *cf_attention_unit(const cf_call *call) { return &((const cf_attention_plan *)call->plan)->unit; }

const cf_op cf_op_attention = {
    .name = "attention",
    .summary = "softmax(Q K^T) V, rounded as a named kernel rounds it",
    .operands = {"query", "key", "value", "mask", "kv_length", "sinks", "alibi_slopes", "q_scale", "k_scale", "v_scale",
                 "cu_seqlens_q", "cu_seqlens_k", "block_table", "last_page_len"},
    .optional_operands = ~0U << CF_MASK,
    .results = {"result", "lse"},
    .operand_aliases = {"q", "k k_cache key_cache", "v v_cache value_cache", CF_MASK_NAMES, CF_LENGTH_NAMES,
                        CF_SINK_NAMES, CF_SLOPE_NAMES, "q_descale", "k_descale", "v_descale", CF_QUERY_OFFSET_NAMES,
                        CF_KEY_OFFSET_NAMES, "page_table block_tables paged_kv_indices kv_indices",
                        "paged_kv_last_page_len kv_last_page_len"},
    .result_aliases = {[1] = "softmax_lse logsumexp"},
    .bounded_results = 1 << 1,
    .attributes = {COMMON_ATTRIBUTES, "fuse_scale", "empty_row", "out_dtype", FLEX_ATTRIBUTES, "alibi_form"},
    .plan_size = sizeof(cf_attention_plan),
    .prepare = prepare_attention,
    .run = cf_attention_run,
    .allow = cf_attention_allow,
    .matrix_unit = cf_attention_unit,
    .name_axis = name_axis,
    .row_of = cf_attention_row_of,
};

const cf_op cf_op_online_attention = {
    .name = "online_attention",
    .summary = "advances attention's state over more keys",
    .operands = {"query", "key", "value", "mask", "kv_length", "init_output", "init_max", "init_sum"},
    .optional_operands = ~0U << CF_MASK,
    .results = {"output", "max", "sum"},
    .operand_aliases = {"q", "k", "v", CF_MASK_NAMES, CF_LENGTH_NAMES},
    .attributes = {COMMON_ATTRIBUTES, FLEX_ATTRIBUTES},
    .plan_size = sizeof(cf_attention_plan),
    .prepare = prepare_online,
    .run = cf_attention_run,
    .allow = cf_attention_allow,
    .matrix_unit = cf_attention_unit,
    .name_axis = name_axis,
};
