#include "conformance/explain/dimensions.h"

#include "ops/attention/attention.h"
#include "ops/lanes/lanes.h"
#include "ops/mma/gemm.h"

static const char *const recipes[] = {
    "recipe: iree, fuse_scale: ~", "recipe: flash2, kv_tile: ~, kv_splits: ~, scale_dtype: ~",
    "recipe: iree, fuse_scale: ~, scale_dtype: f16", "recipe: iree, fuse_scale: ~, scale_dtype: bf16", NULL};
static const char *const tiles[] = {"kv_tile: ~",   "kv_tile: 16",  "kv_tile: 32",   "kv_tile: 48",
                                    "kv_tile: 64",  "kv_tile: 80",  "kv_tile: 96",   "kv_tile: 112",
                                    "kv_tile: 128", "kv_tile: 160", "kv_tile: 176",  "kv_tile: 192",
                                    "kv_tile: 256", "kv_tile: 512", "kv_tile: 1024", NULL};
static const char *const splits[] = {
    "kv_splits: ~", "kv_splits: 2", "kv_splits: 3", "kv_splits: 4", "kv_splits: 8", "kv_splits: 16", NULL};
static const char *const exp2s[] = {"exp2: native", "exp2: exact", "exp2: portable", NULL};
static const char *const fusions[] = {"fuse_scale: true", "fuse_scale: false", NULL};

static const cf_mma_unit *unit_of(const cf_call *call) {
    if (cf_op_has_attribute(call->op, "recipe")) return &((const cf_attention_plan *)call->plan)->unit;
    return cf_spelled("matmul mma", call->op->name) ? &((const cf_gemm *)call->plan)->unit : NULL;
}

static bool intrinsic(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    const cf_intrinsic *row = &cf_intrinsics[number];
    const cf_mma_unit *unit = unit_of(given);
    const bool fits = row->a == unit->a && row->b == unit->b && row->c == unit->c && row->d == unit->d;
    if (row->name && fits && row->architectures & target->architecture) *out = cf_format("intrinsic: '%s'", row->name);
    return row->name;
}

static bool empty_row(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    const cf_tensor *lse = given->out[1];
    for (size_t i = 0; number < 2 && i < lse->count && !out->text[0]; i++)
        if (!isfinite(((const float *)lse->data)[i])) *out = cf_format("empty_row: %s", number ? "nan" : "zero");
    return number < 2;
}

// One by one, or each of the six orders within a quad, before or after the wider steps.
static bool order(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    static const size_t quads[][2] = {{1, 2}, {2, 1}, {1, 3}, {3, 1}, {2, 3}, {3, 2}};
    const cf_reduce_plan *plan = given->plan;
    const size_t cluster = plan->cluster;
    // An order would give inactive lanes a part, or complete a reduction that is meant to be partial.
    if (plan->ordered ? !plan->sequential && (size_t)1 << plan->steps != cluster : given->in[CF_ACTIVE] != NULL)
        return false;
    const bool descending = number > CF_COUNT(quads);
    if (!number) *out = cf_format("order: sequential");
    if (!number || cluster < 4) return !number;
    if (number > (cluster > 4 ? 2 : 1) * CF_COUNT(quads)) return false;
    const size_t *quad = quads[(number - 1) % CF_COUNT(quads)];
    *out = cf_format("order: [");
    for (size_t mask = cluster / 2; descending && mask >= 4; mask /= 2) cf_append(out, "%zu, ", mask);
    if (cluster == 4)
        cf_append(out, "%s, %s", cf_first_spelling(cf_quad_directions[quad[0] - 1]).text,
                  cf_first_spelling(cf_quad_directions[quad[1] - 1]).text);
    else
        cf_append(out, "%zu, %zu", quad[0], quad[1]);
    for (size_t mask = 4; !descending && mask < cluster; mask *= 2) cf_append(out, ", %zu", mask);
    cf_append(out, "]");
    return true;
}

const cf_dimension cf_dimensions[CF_DIMENSIONS] = {
    {"empty_row", "attention", .value = empty_row},
    {"recipe", "attention", recipes, .tie = CF_TIED, .only_distinct = true},
    {"kv_tile", "attention online_attention", tiles, .tie = CF_WEAKLY_TIED},
    {"kv_splits", "attention online_attention", splits, .only_distinct = true},
    [CF_TARGET_DIMENSION] = {NULL, "attention online_attention attention_merge matmul mma"},
    {"intrinsic", "matmul", .value = intrinsic, .only_distinct = true},
    {"exp2", "attention online_attention attention_merge", exp2s},
    {"fuse_scale", "attention", fusions},
    {"order", "quad_reduce subgroup_reduce", .value = order},
};

bool cf_has_own_rule(const cf_call *call) {
    const cf_mma_unit *unit = unit_of(call);
    return call->target->evidence_at_best != CF_ASSUMED &&
           !(unit && call->target->architecture && unit->rule.kind == CF_RULE_IEEE);
}

cf_text cf_arithmetic_of(const cf_call *call) {
    const cf_mma_unit *unit = unit_of(call);
    if (!unit)
        return cf_format("%s %s %s", cf_attribute_value_text(call, "order").text,
                         cf_attribute_value_text(call, "exp2").text,
                         cf_op_has_attribute(call->op, "exp2") ? call->target->name : "");
    const cf_mma_rule *rule = &unit->rule;
    cf_text text =
        cf_format("%d %d %d %d %d %d %u %" PRIx64, rule->kind, rule->block, rule->alignment_bits, cf_mma_floor(unit),
                  rule->dropped_bits, cf_rule_is_unusual(rule),
                  unit->flags & (CF_TF32 | CF_INTERLEAVED_K | CF_SATURATING), unit->fixes_nan ? unit->nan : 0);
    if (!cf_op_has_attribute(call->op, "recipe")) return text;
    const cf_attention_plan *plan = call->plan;
    const size_t keys = CF_MAX(plan->geometry.size[CF_KEYS], 1U),
                 tile = plan->kv_tile ? CF_MIN(plan->kv_tile, keys) : keys;
    cf_append(&text, " %s %d %d %d %a %a %zu %zu", plan->softmax.recipe.name, plan->softmax.exp2,
              plan->softmax.fuse_scale, plan->empty_row_is_zero, plan->query_scale,
              cf_size(unit->a) == 1 ? plan->scale : 0, tile, CF_MIN(plan->kv_splits, cf_ceil_div(keys, tile)));
    return text;
}
