// softmax along one axis of any length.
#include "interp/numbers/conversion.h"
#include "ops/attention/attention.h"
#include "ops/attention/ops.h"
#include "ops/judging/axis.h"
#include "ops/mma/sums.h"

enum { PIECE = 256, LANES = 32, PARTS = 64 };

typedef struct {
    cf_rows_along rows;
    cf_exp2_kind exp2;
} softmax_plan;

static bool prepare(cf_call *call) {
    softmax_plan *plan = call->plan;
    const cf_tensor *value = call->in[0];
    cf_dtype dtype = value->dtype;
    if (!cf_is_float(dtype) || dtype == CF_F64)
        return cf_fail_dtype(call, 0, "'value' is %s, but softmax takes floats of up to 32 bits", cf_dtype_name(dtype));
    call->out[0]->loose_nans = true;
    return cf_read_row_axis(call, &plan->rows) && cf_read_exp2(call, false, &plan->exp2) &&
           cf_read_out_dtype(call, &dtype) &&
           cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype) &&
           cf_call_result(call, 0, dtype, &value->shape);
}

// Returns how many it read.
static size_t read_piece(const cf_call *call, size_t row, size_t first, float out[PIECE]) {
    const cf_rows_along *rows = call->plan;
    const size_t count = CF_MIN(rows->length - first, (size_t)PIECE);
    uint32_t bits[PIECE];
    for (size_t i = 0; i < count; i++)
        cf_store(cf_size(call->in[0]->dtype), bits, i, cf_get(call->in[0], cf_element_of_row(rows, row, first + i)));
    cf_cast_run(call->isa, call->in[0]->dtype, bits, CF_F32, out, count);
    return count;
}

static float row_max(const cf_call *call, size_t row) {
    float max = -INFINITY, values[PIECE];
    for (size_t first = 0, count; (count = read_piece(call, row, first, values)); first += count)
        for (size_t i = 0; i < count; i++) max = cf_maximum(max, values[i]);
    return max;
}

static size_t weigh_piece(const cf_call *call, size_t row, size_t first, float max, float out[PIECE]) {
    const size_t count = read_piece(call, row, first, out);
    for (size_t i = 0; i < count; i++) out[i] = (out[i] - max) * (float)M_LOG2E;
    cf_exp2_run(call->isa, ((const softmax_plan *)call->plan)->exp2, out, count);
    return count;
}

// The lanes of a warp take the weights in turn, and add their sums by a butterfly. Each weight is divided by the total.
static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const cf_tensor *result = call->out[0];
    const cf_conversion conversion = {CF_F32, result->dtype, .nan = cf_target_nan(call->target, result->dtype)};
    for (size_t row = begin; row < end; row++) {
        const float max = row_max(call, row);
        float sums[LANES] = {0}, weights[PIECE];
        uint64_t bits[PIECE];
        for (size_t first = 0, count; (count = weigh_piece(call, row, first, max, weights)); first += count)
            for (size_t i = 0; i < count; i++) sums[i % LANES] += weights[i];
        for (size_t distance = LANES / 2; distance; distance /= 2)
            for (size_t lane = 0; lane < distance; lane++) sums[lane] += sums[lane + distance];
        for (size_t first = 0, count; (count = weigh_piece(call, row, first, max, weights)); first += count) {
            for (size_t i = 0; i < count; i++) weights[i] = cf_canonical(call, weights[i] / sums[0]);
            cf_convert_run(call->isa, &conversion, weights, bits, count);
            for (size_t i = 0; i < count; i++)
                cf_set(result, cf_element_of_row(call->plan, row, first + i), cf_load(cf_size(result->dtype), bits, i));
        }
    }
}

static bool run(cf_call *call) {
    const cf_rows_along *rows = call->plan;
    cf_parallel_for(rows->count, cf_ceil_div(1 << 13, rows->length + 1), define_rows, call, call->progress);
    return true;
}

typedef struct {
    const cf_call *call;
    const cf_tensor *theirs;
    cf_dtype partials;
    uint8_t *marks; // May be NULL.
    cf_tally tallies[PARTS];
} judge;

static double value_at(const cf_call *call, size_t index) {
    return cf_to_double(call->in[0]->dtype, cf_get(call->in[0], index));
}

// Of a weight, relative: a fast exp, and f32 roundings of its argument, in which the maximum may be scaled apart.
// 16-bit partial results are the difference, the weight and the sum.
static double weight_error(const judge *work, double x, double max) {
    const double partial = work->partials ? cf_roundoff(work->partials) : 0;
    return x == -INFINITY ? 0 : 0x1p-20 + 0x1p-22 * (fabs(x) + fabs(max)) + partial * (2 + max - x);
}

// The part of that error which rounding usually leaves: exp is within an ULP or two, and its argument within one.
static double typical_weight_error(const judge *work, double x, double max) {
    return weight_error(work, x, max) / (work->partials ? 2 : 4);
}

// The sum of a row's weights, and its errors relative to it.
typedef struct {
    double max, total, error, typical, drift;
} row_sum;

static row_sum sum_row(const judge *work, size_t row) {
    const cf_rows_along *rows = work->call->plan;
    row_sum sum = {row_max(work->call, row)};
    for (size_t i = 0; i < rows->length; i++) {
        const double x = value_at(work->call, cf_element_of_row(rows, row, i)), weight = exp(x - sum.max);
        sum.total += weight;
        sum.error += weight * weight_error(work, x, sum.max);
        sum.typical += weight * typical_weight_error(work, x, sum.max);
        // A running sum that holds the largest weight loses those below its roundoff. Kernels keep four sums or more.
        if (weight < 0x1p-24) sum.drift += weight / 4;
    }
    return (row_sum){sum.max, sum.total, sum.error / sum.total, sum.typical / sum.total, sum.drift / sum.total};
}

static void judge_row(const judge *work, size_t row, cf_tally *tally) {
    const cf_call *call = work->call;
    const cf_rows_along *rows = call->plan;
    const cf_dtype dtype = work->theirs->dtype;
    const row_sum sum = sum_row(work, row);
    const cf_sum_model model = {.step = 0x1p-23, .unit = 0x1p-24, .block = 1};
    const cf_tolerance additions = cf_sum_tolerance(&model, rows->length, 1, 1);
    // Kernels flush what f32 holds only as a subnormal.
    const double tiny = work->partials == CF_F16 ? 0x1p-25 : 0x1p-126;
    for (size_t i = 0; i < rows->length; i++) {
        const size_t index = cf_element_of_row(rows, row, i);
        const uint64_t bits = cf_get(work->theirs, index);
        const double x = value_at(call, index), exact = exp(x - sum.max) / sum.total, underflow = CF_MIN(exact, tiny);
        const double error = exact * (weight_error(work, x, sum.max) + sum.error) + underflow;
        const cf_tolerance tolerance = {
            .exact = exact,
            .bound = error + exact * additions.bound,
            .noise = error + exact * additions.noise,
            .drift = exact * sum.drift + underflow,
            .typical = exact * (typical_weight_error(work, x, sum.max) + sum.typical + additions.typical),
            .spread = exact,
            .loss = cf_loss_of(1, 0) * exact + 2 * tiny};
        cf_deviation deviation = cf_deviation_of(call, dtype, bits, cf_get(call->out[0], index), exact);
        // A row of -Inf alone may be given as zeros.
        if (sum.max == -INFINITY && cf_to_double(dtype, bits) == 0) deviation.gap = 0;
        const cf_finding finding = cf_tally_add(tally, &tolerance, deviation);
        if (work->marks) work->marks[index] = cf_note_finding(call, index, finding);
    }
}

static void judge_parts(void *context, size_t begin, size_t end, size_t worker) {
    judge *work = context;
    const size_t count = ((const cf_rows_along *)work->call->plan)->count, share = cf_ceil_div(count, PARTS);
    for (size_t part = begin; part < end; part++)
        for (size_t row = part * share; row < CF_MIN((part + 1) * share, count); row++)
            judge_row(work, row, &work->tallies[part]);
}

static cf_tally pass_over(const cf_call *call, const cf_tensor *theirs, cf_dtype partials, uint8_t *marks) {
    judge work = {call, theirs, partials, marks};
    cf_parallel_for(PARTS, 1, judge_parts, &work, call->progress);
    for (size_t part = 1; part < PARTS; part++) cf_tally_merge(work.tallies, &work.tallies[part]);
    return work.tallies[0];
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_dtype input = call->in[0]->dtype;
    cf_allowance *out = call->allowance;
    if (!cf_call_needs_judge(call, rejected, call->out[0]->count)) return true;
    const cf_tally tally = pass_over(call, candidates[0], call->declared.partial_dtype, rejected);
    if (!out) return true;
    out->reference = cf_format("the exact softmax");
    cf_tally_report(&tally, "use values of moderate size that differ, in shorter rows", out);
    if (!cf_tally_may_be_mended(&tally) || out->detail == CF_TERSE || !cf_is_16_bit_float(input)) return true;
    const cf_tally wider = pass_over(call, candidates[0], input, NULL);
    if (cf_tally_is_conclusive(&wider))
        out->hint = cf_format("it would pass with partial_dtype=%s, if the kernel keeps its weights in 16 bits",
                              cf_dtype_name(input));
    return true;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) { return cf_name_axis_along(call, axis); }

const cf_op cf_op_softmax = {
    .name = "softmax",
    .summary = "exp(x) over its sum, along an axis",
    .operands = {"value"},
    .operand_aliases = {"logits scores"},
    .results = {"result"},
    .attributes = {"axis", "exp2", "out_dtype", "partial_dtype"},
    .plan_size = sizeof(softmax_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .name_axis = name_axis,
};
