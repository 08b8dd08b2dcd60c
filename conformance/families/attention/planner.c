// This family's ops on a device.
#include "conformance/families/attention/attention.h"
#include "conformance/families/mma/product_plan.h"
#include "ops/attention/backward/backward.h"
#include "ops/attention/lse_merge.h"
#include "ops/judging/axis.h"

// Further than any key, yet safe in the kernel's 32-bit sums.
enum { FAR = 1 << 29 };

// The traits that attention.kernel follows, by the names that it has for them.
static const struct {
    cf_recipe_trait trait;
    const char *name;
} followed[] = {{CF_SCALES_QUERY, "SCALES_QUERY"},
                {CF_DESCENDING, "DESCENDING"},
                {CF_REPLACES_MASKED, "REPLACES_MASKED"},
                {CF_STARTS_AT_MINUS_INFINITY, "STARTS_AT_MINUS_INFINITY"},
                {CF_MAX_SKIPS_NAN, "MAX_SKIPS_NAN"},
                {CF_GUARDS_MAX, "GUARDS_MAX"},
                {CF_SUMS_BY_QUAD, "SUMS_BY_QUAD"},
                {CF_FUSES_RESCALE, "FUSES_RESCALE"},
                {CF_GUARDS_SUM, "GUARDS_SUM"},
                {CF_FAST_RECIPROCAL, "FAST_RECIPROCAL"},
                {CF_FLUSHES_SUBNORMALS, "FLUSHES_SUBNORMALS"}};

static void define_traits(cf_job *job, const cf_attention_plan *plan) {
    // These show in the kind of exp2, the instruction and the exponent's scale, or do nothing here.
    unsigned others = plan->traits & ~(unsigned)(CF_SUBNORMAL_EXP2 | CF_PREFERS_WGMMA | CF_NARROW_LOG2E | CF_FAST_TANH);
    if (plan->kv_splits == 1) others &= ~(unsigned)CF_MERGES_BY_LSE;
    if (plan->weight_offset == 0) others &= ~(unsigned)CF_LIFTS_FP8_WEIGHTS;
    for (size_t i = 0; i < CF_COUNT(followed); i++) {
        cf_define_flag(job, followed[i].name, plan->traits & followed[i].trait);
        others &= ~(unsigned)followed[i].trait;
    }
    if (others)
        cf_job_skip(job, "the runner cannot follow the recipe %s", cf_first_spelling(plan->recipe->spellings).text);
}

static void define_exp2(cf_job *job) {
    const cf_target *target = job->program.target;
    const char *name = cf_setting_of(job->call, "exp2").text;
    if (!name || (target == cf_targets && strcmp(name, "native") == 0)) name = "portable";
    cf_define(job, "EXP2", "%s", cf_upper_case(name).text);
    cf_include(job, "softmax");
}

void cf_plan_attention_state(cf_job *job) {
    const cf_call *call = job->call;
    const size_t rows = call->in[1]->count, width = rows ? call->in[0]->count / rows : 0;
    cf_define_flag(job, "SQUARES_ROOT", false);
    define_exp2(job);
    cf_define_flag(job, "MERGES", call->out[1]);
    cf_define_dtype(job, "OUT_T", call->out[0]->dtype);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", call->out[0]);
    cf_pass_tensor(job, "RESULT_MAX", call->out[1]);
    cf_pass_tensor(job, "RESULT_SUM", call->out[2]);
    cf_pass(job, "EMPTY_ROW_IS_ZERO", cf_setting_is(call, "empty_row", "zero"));
    cf_pass(job, "ROWS", rows);
    cf_pass(job, "WIDTH", width);
    cf_launch_invocations(job, "attention_state", rows * (width + 1));
}

void cf_plan_lse_merge(cf_job *job) {
    static const char *const dtype_names[] = {"OUTPUT_A_T", "LSE_A_T", "OUTPUT_B_T", "LSE_B_T"};
    const cf_call *call = job->call;
    const cf_lse_merge_plan *plan = call->plan;
    cf_define_flag(job, "SQUARES_ROOT", false);
    define_exp2(job);
    for (size_t i = 0; i < CF_COUNT(dtype_names); i++) cf_define_dtype(job, dtype_names[i], call->in[i]->dtype);
    cf_define_dtype(job, "OUT_T", call->out[0]->dtype);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", call->out[0]);
    cf_pass_tensor(job, "RESULT_LSE", call->out[1]);
    cf_pass(job, "TO_BASE2", cf_f32_bits((float)plan->to_base2));
    cf_pass(job, "TOKENS", plan->tokens);
    cf_pass(job, "HEADS", plan->heads);
    cf_pass(job, "ROWS", call->out[1]->count);
    cf_pass(job, "WIDTH", plan->width);
    cf_launch_invocations(job, "lse_merge", call->out[1]->count * (plan->width + 1));
}

void cf_plan_softmax(cf_job *job) {
    const cf_call *call = job->call;
    const cf_rows_along *rows = call->plan;
    cf_define_flag(job, "SQUARES_ROOT", false);
    define_exp2(job);
    cf_define_dtype(job, "T", call->in[0]->dtype);
    cf_define_dtype(job, "OUT_T", call->out[0]->dtype);
    cf_pass_operands(job);
    cf_pass_tensor(job, "RESULT", call->out[0]);
    cf_pass(job, "LENGTH", rows->length);
    cf_pass(job, "INNER", rows->inner);
    job->work += (double)call->in[0]->count;
    cf_launch_groups(job, "row_softmax", rows->count, 32);
}

typedef struct {
    const cf_geometry *geometry;
    cf_role role;
    cf_attention_tensor tensor;
} axis_of_tensor;

static size_t offset_at(const void *context, size_t i) {
    const axis_of_tensor *axis = context;
    return cf_offset(axis->geometry, axis->role, axis->tensor, i);
}

// `state` has the output, the maxima or lse, and the sums.
static void pass_tensors(cf_job *job, const cf_geometry *geometry, const cf_tensor *const state[3]) {
    static const char *const tensors[] = {"QUERY", "KEY", "VALUE", "MASK", "LENGTHS", "OUTPUT", "MAXIMA", "SUMS"};
    static const char *const roles[] = {"BATCH", "ROW", "KEY", "HEAD", "COLUMN"};
    static const char *const inits[] = {"INIT_OUTPUT", "INIT_MAX", "INIT_SUM"};
    const cf_call *call = job->call;
    const cf_tensor *mask = cf_input(call, CF_MASK);
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS; tensor++) {
        cf_pass_tensor(job, tensors[tensor], tensor < CF_OUTPUT ? cf_input(call, tensor) : state[tensor - CF_OUTPUT]);
        if (tensor >= CF_OUTPUT) cf_pass_tensor(job, inits[tensor - CF_OUTPUT], cf_input(call, tensor));
        for (cf_role role = CF_BATCH; role < CF_ROLES; role++)
            cf_pass(job, cf_format("%s_%s", tensors[tensor], roles[role]).text,
                    cf_add_table(job, geometry->size[role], offset_at, &(axis_of_tensor){geometry, role, tensor}));
    }
    cf_pass_size(job, "LENGTH_SIZE", cf_input(call, CF_KV_LENGTH));
    cf_define_dtype(job, "T", call->in[CF_QUERY]->dtype);
    cf_define_dtype(job, "KEY_T", call->in[CF_KEY]->dtype);
    cf_define_dtype(job, "VALUE_T", call->in[CF_VALUE]->dtype);
    cf_define_dtype(job, "MASK_T", mask ? mask->dtype : CF_BOOL);
    cf_define_dtype(job, "OUT_T", call->out[0]->dtype);
}

// Each has a flag HAS_NAME, its dtype and its count, so that a kernel without it has no code for it.
static void pass_small_operands(cf_job *job, const cf_geometry *geometry) {
    static const char *const names[] = {"SINKS",         "SLOPES",      "QUERY_SCALE", "KEY_SCALE", "VALUE_SCALE",
                                        "QUERY_OFFSETS", "KEY_OFFSETS", "PAGES",       "LAST_PAGE"};
    for (cf_attention_tensor input = CF_SINKS; input <= CF_LAST_PAGE_LENGTH; input++) {
        const cf_tensor *tensor = cf_input(job->call, input);
        const char *name = names[input - CF_SINKS];
        cf_define_flag(job, cf_format("HAS_%s", name).text, tensor);
        if (!tensor) continue;
        if (input <= CF_VALUE_SCALE && !cf_is_float(tensor->dtype))
            cf_job_skip(job, "the runner needs '%s' as floats", tensor->name);
        cf_define_dtype(job, cf_format("%s_T", name).text, tensor->dtype);
        cf_pass_tensor(job, name, tensor);
        if (input <= CF_VALUE_SCALE) cf_pass(job, cf_format("%s_COUNT", name).text, tensor->count);
    }
    const cf_tensor *table = cf_input(job->call, CF_PAGE_TABLE);
    cf_define_flag(job, "FLAT_TABLE", table && table->shape.rank == 1);
    cf_pass(job, "TABLE_WIDTH", table ? table->shape.extent[table->shape.rank - 1] : 0);
    cf_pass(job, "PAGE_SIZE", geometry->page_size);
    cf_pass(job, "KEY_PAGE", geometry->page_strides[0]);
    cf_pass(job, "VALUE_PAGE", geometry->page_strides[1]);
    cf_pass(job, "KEY_HEADS", geometry->key_heads);
    cf_pass(job, "HEAD_GROUP", geometry->group);
}

static void define_regions(cf_job *job, const cf_attention_plan *plan) {
    static const char *const indices[CF_VARIABLES] = {"",    "sequence()",    "head_of(row)", "query_of(row)",
                                                      "key", "query_count()", "key_count()"};
    cf_text texts[2][CF_VARIABLES];
    const char *floats[CF_VARIABLES] = {"s"}, *integers[CF_VARIABLES];
    for (size_t i = CF_BATCH_INDEX; i < CF_VARIABLES; i++) {
        texts[0][i] = cf_format("word(bits_of(float(%s)))", indices[i]);
        texts[1][i] = cf_format("word(%s)", indices[i]);
        floats[i] = texts[0][i].text;
        integers[i] = texts[1][i].text;
    }
    if (plan->user_region)
        cf_define_region(job, "SCORE", plan->user_region, floats);
    else
        cf_define(job, "SCORE", "s");
    if (plan->mask_region.terms) cf_define_region(job, "IS_VISIBLE", &plan->mask_region, integers + CF_BATCH_INDEX);
    cf_define_flag(job, "HAS_MASK_REGION", plan->mask_region.terms);
    cf_define_flag(job, "LEAVES_BASE2", plan->traits & CF_SCALES_QUERY && cf_attribute(job->call, "score_mod"));
    cf_define_flag(job, "ALIBI_BY_KEY", plan->alibi_by_key);
}

static void pass_band(cf_job *job, const cf_attention_plan *plan) {
    cf_pass(job, "BANDED", plan->banded);
    cf_pass(job, "BOTTOM_RIGHT", plan->bottom_right);
    cf_pass(job, "BEFORE", CF_MIN(plan->before, (size_t)FAR));
    cf_pass(job, "AFTER", CF_MIN(plan->after, (size_t)FAR));
}

static void pass_f32(cf_job *job, const char *name, double value) { cf_pass(job, name, cf_f32_bits((float)value)); }

static void pass_scoring(cf_job *job, const cf_attention_plan *plan) {
    const cf_call *call = job->call;
    const double scale = cf_setting_of(call, "scale").real, cap = cf_setting_of(call, "softcap").real;
    const bool scales_query = plan->traits & CF_SCALES_QUERY, scales_first = !scales_query && plan->region_count;
    const char *scale_name = cf_setting_of(call, "scale_dtype").text;
    const cf_dtype scale_dtype = scale_name ? cf_dtype_find(scale_name) : CF_F32;
    if (scale_dtype == CF_F64) cf_job_skip(job, "the runner has no scale in f64");
    define_regions(job, plan);
    cf_define_dtype(job, "SCALE_T", scale_dtype);
    cf_define_flag(job, "SCALES_FIRST", scales_first);
    cf_define_flag(job, "CAPS", cap > 0);
    cf_define_flag(job, "FAST_TANH", plan->tanh_factor != 0);
    pass_f32(job, "SCALE", plan->tanh_factor != 0 ? plan->tanh_factor : scale);
    pass_f32(job, "CAP", scales_query ? cap * M_LOG2E : cap);
    pass_f32(job, "EXPONENT_SCALE", plan->tanh_factor != 0 ? cap * M_LOG2E : plan->exponent_scale);
    cf_pass(job, "FUSES_SCALE", plan->fuse_scale);
}

// All that the kernels of both passes need. A group takes a block of a batch's rows, or of its keys.
static cf_tiling begin_kernel(cf_job *job, const cf_tensor *const state[3], cf_role taken, size_t *out_groups) {
    const cf_call *call = job->call;
    const cf_attention_plan *plan = call->plan;
    const cf_geometry *geometry = &plan->geometry;
    const size_t *size = geometry->size;
    cf_tiling tiling = cf_tiling_of(job, call->in[CF_QUERY]->dtype, call->in[CF_QUERY]->dtype, CF_F32);
    cf_define_product(job, &tiling);
    cf_define_flag(job, "SQUARES_ROOT", plan->exp2 == CF_EXP2_NVIDIA_SUBNORMAL);
    define_exp2(job);
    pass_tensors(job, geometry, state);
    pass_small_operands(job, geometry);
    pass_band(job, plan);
    pass_scoring(job, plan);
    define_traits(job, plan);
    const size_t blocks = cf_ceil_div(size[taken], tiling.rows);
    cf_define_flag(job, "TAKES_KEYS", taken == CF_KEYS);
    cf_pass(job, "BLOCKS", blocks);
    cf_pass(job, "QUERY_COUNT", geometry->queries);
    cf_pass(job, "KEYS", size[CF_KEYS]);
    cf_pass(job, "HEAD", size[CF_HEAD]);
    cf_pass(job, "WIDTH", size[CF_VALUE_HEAD]);
    cf_include(job, "sequences");
    cf_include(job, "scoring");
    *out_groups = size[CF_BATCH] * blocks;
    return tiling;
}

void cf_plan_attention(cf_job *job) {
    const cf_call *call = job->call;
    const cf_attention_plan *plan = call->plan;
    const size_t *size = plan->geometry.size, keys = CF_MAX(size[CF_KEYS], 1U), width = size[CF_VALUE_HEAD];
    const size_t tile = plan->kv_tile ? CF_MIN(plan->kv_tile, keys) : keys, splits = CF_MIN(plan->kv_splits, keys);
    size_t groups;
    const cf_tiling tiling =
        begin_kernel(job, (const cf_tensor *[]){call->out[0], call->out[1], call->out[2]}, CF_ROWS, &groups);
    cf_define_flag(job, "SPLITS", splits > 1);
    cf_pass(job, "SPLIT_COUNT", splits);
    cf_pass(job, "ONLINE", call->out[2] != NULL);
    cf_pass(job, "EMPTY_ROW_IS_ZERO", cf_setting_is(call, "empty_row", "zero"));

    const size_t column_bytes = groups * tiling.rows * sizeof(float);
    cf_pass(job, "QUERIES", cf_add_scratch(job, column_bytes * size[CF_HEAD]));
    cf_pass(job, "SCORES", cf_add_scratch(job, column_bytes * tile));
    cf_pass(job, "WEIGHTS", cf_add_scratch(job, column_bytes * tile));
    cf_pass(job, "STATE", cf_add_scratch(job, column_bytes * width));
    cf_pass(job, "MERGED", cf_add_scratch(job, column_bytes * width));
    cf_pass(job, "TILE_KEYS", tile);
    job->work += (double)(groups * tiling.rows) * (double)keys * (double)(size[CF_HEAD] + width);
    cf_launch_groups(job, "attention", groups, tiling.group_size);
}

// `weights` and `gradients` are the addresses of P and dS.
static void launch_backward(cf_job *job, cf_role taken, uint32_t weights, uint32_t gradients) {
    const cf_call *call = job->call;
    const cf_backward_plan *plan = call->plan;
    const cf_tensor *output = cf_input(call, CF_FORWARD_OUTPUT);
    const size_t *size = plan->attention.geometry.size, splits = plan->attention.kv_splits;
    size_t groups;
    const cf_tiling tiling =
        begin_kernel(job, (const cf_tensor *[]){output, cf_input(call, CF_FORWARD_LSE), NULL}, taken, &groups);
    const size_t sums = groups * tiling.rows * CF_MAX(size[CF_HEAD], size[CF_VALUE_HEAD]);
    cf_define_dtype(job, "SAVED_T", output->dtype);
    cf_pass_tensor(job, "GRAD_OUTPUT", cf_input(call, CF_GRAD_OUTPUT));
    for (size_t result = CF_GRAD_QUERY; result <= CF_GRAD_VALUE; result++)
        cf_pass_tensor(job, cf_upper_case(call->op->results[result]).text, call->out[result]);
    cf_pass(job, "WEIGHTS", weights);
    cf_pass(job, "GRADIENTS", gradients);
    cf_pass(job, "PART", cf_add_scratch(job, sums * sizeof(float)));
    cf_pass(job, "TOTAL", cf_add_scratch(job, sums * sizeof(float)));
    cf_pass(job, "ROWS", size[CF_ROWS]);
    cf_pass(job, "TILE_QUERIES", plan->q_tile);
    cf_pass(job, "TILE_KEYS", plan->attention.kv_tile);
    cf_pass(job, "SPLITS", splits > 1);
    cf_pass(job, "SPLIT_COUNT", CF_MIN(splits, cf_ceil_div(size[CF_KEYS], plan->attention.kv_tile)));
    cf_include(job, "backward");
    job->work += 3 * (double)sums * (double)size[taken == CF_KEYS ? CF_ROWS : CF_KEYS]; // Three products at most.
    cf_launch_groups(job, taken == CF_KEYS ? "backward_keys" : "backward_queries", groups, tiling.group_size);
}

void cf_plan_attention_backward(cf_job *job) {
    const size_t *size = ((const cf_geometry *)job->call->plan)->size;
    const size_t bytes = size[CF_BATCH] * size[CF_ROWS] * size[CF_KEYS] * sizeof(float);
    const uint32_t weights = cf_add_scratch(job, bytes), gradients = cf_add_scratch(job, bytes);
    cf_plan_fill(job, job->call->out[CF_GRAD_KEY], NULL); // For the keys that no query meets.
    cf_plan_fill(job, job->call->out[CF_GRAD_VALUE], NULL);
    launch_backward(job, CF_ROWS, weights, gradients);
    launch_backward(job, CF_KEYS, weights, gradients);
}
