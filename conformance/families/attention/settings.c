// The ways in which correct attention kernels differ.
#include "conformance/explain/dimensions.h"
#include "conformance/families/attention/attention.h"
#include "ops/attention/attention.h"

// Each recipe as it comes; then those that scale the query again, with the scale in each 16-bit dtype.
static bool recipe(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    static const char *const scale_dtypes[] = {NULL, "f16", "bf16"};
    size_t count = 1;
    while (cf_recipes[count].spellings) count++;
    if (number >= count * CF_COUNT(scale_dtypes)) return false;
    const cf_recipe *row = &cf_recipes[number % count];
    const char *scale_dtype = scale_dtypes[number / count];
    const bool scales_query = row->traits & CF_SCALES_QUERY;
    if (scale_dtype && !scales_query) return true;
    *out = cf_format("recipe: %s, %s: ~", cf_first_spelling(row->spellings).text,
                     scales_query ? "fuse_scale" : "scale_dtype");
    if (row->kv_tiles[0]) cf_append(out, ", kv_tile: ~");
    if (!(row->offers & CF_OFFERS_SPLITS)) cf_append(out, ", kv_splits: ~");
    if (scale_dtype) cf_append(out, ", scale_dtype: %s", scale_dtype);
    return true;
}

// The usual ones come first.
static const char *const tiles[] = {"kv_tile: ~",   "kv_tile: 64",  "kv_tile: 128",  "kv_tile: 32",
                                    "kv_tile: 16",  "kv_tile: 256", "kv_tile: 48",   "kv_tile: 80",
                                    "kv_tile: 96",  "kv_tile: 112", "kv_tile: 160",  "kv_tile: 176",
                                    "kv_tile: 192", "kv_tile: 512", "kv_tile: 1024", NULL};
static const char *const splits[] = {
    "kv_splits: ~", "kv_splits: 2", "kv_splits: 3", "kv_splits: 4", "kv_splits: 8", "kv_splits: 16", NULL};
static const char *const exp2s[] = {"exp2: native", "exp2: exact", "exp2: portable", NULL};
static const char *const fusions[] = {"fuse_scale: ~", "fuse_scale: false", "fuse_scale: true", NULL};

static bool empty_row(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    const cf_tensor *lse = given->out[1];
    for (size_t i = 0; number < 2 && i < lse->count && !out->text[0]; i++)
        if (!isfinite(((const float *)lse->data)[i])) *out = cf_format("empty_row: %s", number ? "nan" : "zero");
    return number < 2;
}

#define TILED "attention online_attention"
static const char *const own_instruction[] = {"intrinsic: ~"};
const cf_dimension cf_attention_dimensions[] = {
    {"empty_row", "attention", .value = empty_row, .turn = 1},
    {"recipe", "attention", .value = recipe, .tie = CF_TIED, .only_distinct = true, .always_named = true, .leads = true,
     .companion = "scale_dtype", .turn = 2},
    {"kv_tile", TILED, tiles, .tie = CF_WEAKLY_TIED, .always_named = true, .turn = 5},
    {"kv_splits", TILED, splits, .only_distinct = true, .turn = 3},
    {NULL, TILED " attention_merge attention_backward", own_instruction, .turn = 4},
    {"exp2", TILED " attention_merge attention_backward", exp2s, .always_named = true, .turn = 6},
    {"fuse_scale", "attention", fusions, .only_distinct = true, .turn = 7},
    {0}};

cf_text cf_attention_arithmetic(const cf_call *call) {
    if (!cf_op_has_attribute(call->op, "recipe")) {
        if (!cf_op_has_attribute(call->op, "exp2")) return (cf_text){0};
        return cf_format("%s %s", cf_attribute_value_text(call, "exp2").text, call->target->name);
    }
    const cf_attention_plan *plan = call->plan;
    const size_t keys = CF_MAX(plan->geometry.size[CF_KEYS], 1U),
                 tile = plan->kv_tile ? CF_MIN(plan->kv_tile, keys) : keys;
    const unsigned idle_traits = CF_PREFERS_WGMMA | CF_NARROW_LOG2E | (plan->tanh_factor == 0 ? CF_FAST_TANH : 0) |
                                 (plan->weight_offset == 0 ? CF_LIFTS_FP8_WEIGHTS : 0);
    return cf_format("%x %a %d %d %d %a %a %zu %zu", plan->traits & ~idle_traits, plan->exponent_scale, plan->exp2,
                     plan->fuse_scale, plan->empty_row_is_zero, plan->query_scale,
                     cf_is_fp8(plan->unit.a) ? plan->scale : 0, tile, CF_MIN(plan->kv_splits, cf_ceil_div(keys, tile)));
}
