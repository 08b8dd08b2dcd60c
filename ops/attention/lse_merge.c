// lse_merge: joins two finished results of attention over different keys.
#include "ops/attention/lse_merge.h"
#include "interp/numbers/conversion.h"
#include "ops/attention/ops.h"
#include "ops/mma/sums.h"

#include <sleef.h>

// The output's leading axes, with the last two exchanged if `exchanged`.
static cf_shape rows_shape(const cf_shape *output, bool exchanged) {
    cf_shape shape = cf_shape_slice(output, 0, output->rank - 1);
    if (exchanged) {
        shape.extent[shape.rank - 2] = output->extent[shape.rank - 1];
        shape.extent[shape.rank - 1] = output->extent[shape.rank - 2];
    }
    return shape;
}

// lse has the heads before the tokens, as attention gives it. Without a layout, its shape decides.
static bool read_axes(cf_call *call, cf_lse_merge_plan *plan) {
    const cf_shape *output = &call->in[CF_OUTPUT_A]->shape;
    const cf_tensor *lse = call->in[CF_LSE_A];
    cf_attention_layout layout = CF_NO_LAYOUT;
    if (!output->rank) return cf_fail_operand(call, CF_OUTPUT_A, "'output_a' needs an axis for the head size");
    if (!cf_read_attention_layout(call, &layout)) return false;
    const cf_shape plain = rows_shape(output, false);
    cf_shape with_a_one = plain;
    cf_shape_append(&with_a_one, 1);
    plan->width = output->extent[output->rank - 1];
    const bool fits = cf_shape_equal(&lse->shape, &plain) || cf_shape_equal(&lse->shape, &with_a_one);
    const bool exchanged = output->rank > 2 && (layout == CF_NO_LAYOUT ? !fits : layout == CF_BSHD || layout == CF_SHD);
    const cf_shape due = rows_shape(output, exchanged);
    plan->tokens = exchanged ? output->extent[output->rank - 3] : 1;
    plan->heads = exchanged ? output->extent[output->rank - 2] : 1;
    return (exchanged ? cf_shape_equal(&lse->shape, &due) : fits) ||
           cf_fail_operand(call, CF_LSE_A, "'lse_a' is %s, but the outputs need %s", cf_shape_text(&lse->shape).text,
                           cf_shape_text(layout == CF_NO_LAYOUT ? &plain : &due).text);
}

static bool prepare(cf_call *call) {
    static const char *const bases[] = {"e", "2", NULL};
    cf_lse_merge_plan *plan = call->plan;
    cf_dtype dtype = call->in[CF_OUTPUT_A]->dtype;
    int base = 0;
    for (size_t i = CF_OUTPUT_A; i <= CF_LSE_B; i++) {
        const cf_tensor *own = call->in[i], *first = call->in[i % CF_OUTPUT_B];
        if (!cf_is_float(own->dtype) || own->dtype == CF_F64)
            return cf_fail_dtype(call, i, "'%s' is %s, but lse_merge takes floats of up to 32 bits",
                                 call->op->operands[i], cf_dtype_name(own->dtype));
        if (!cf_shape_equal(&own->shape, &first->shape))
            return cf_fail_operand(call, i, "'%s' is %s, but the other side's is %s", call->op->operands[i],
                                   cf_shape_text(&own->shape).text, cf_shape_text(&first->shape).text);
    }
    if (!read_axes(call, plan) || !cf_attribute_choice(call, "base", bases, &base) ||
        !cf_read_exp2(call, false, &plan->exp2) || !cf_read_out_dtype(call, &dtype) ||
        !cf_read_declared_dtype(call, "partial_dtype", &call->declared.partial_dtype))
        return false;
    plan->to_base2 = base ? 1 : M_LOG2E;
    call->out[0]->loose_nans = call->out[1]->loose_nans = true;
    return cf_call_result(call, 0, dtype, &call->in[CF_OUTPUT_A]->shape) &&
           cf_call_result(call, 1, CF_F32, &call->in[CF_LSE_A]->shape);
}

static float operand_at(const cf_call *call, size_t operand, size_t index) {
    return (float)cf_to_double(call->in[operand]->dtype, cf_get(call->in[operand], index));
}

// FlashAttention gives +Inf for an empty row.
static float lse_at(const cf_call *call, size_t operand, size_t row) {
    const float lse = operand_at(call, operand, cf_lse_index(call->plan, row));
    return lse == INFINITY ? -INFINITY : lse;
}

// The output of a side without weight is not read, since an empty one may hold anything.
static float weighed(const cf_call *call, size_t operand, size_t index, float weight) {
    return weight == 0 ? 0 : weight * operand_at(call, operand, index);
}

static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const cf_lse_merge_plan *plan = call->plan;
    const cf_conversion conversion = {CF_F32, call->out[0]->dtype,
                                      .nan = cf_target_nan(call->target, call->out[0]->dtype)};
    for (size_t row = begin; row < end; row++) {
        const float a = lse_at(call, CF_LSE_A, row), b = lse_at(call, CF_LSE_B, row), max = cf_maximum(a, b);
        const float a_weight = a == -INFINITY ? 0 : cf_exp2(plan->exp2, (a - max) * (float)plan->to_base2);
        const float b_weight = b == -INFINITY ? 0 : cf_exp2(plan->exp2, (b - max) * (float)plan->to_base2);
        const float sum = a_weight + b_weight, divisor = sum == 0 ? 1 : sum;
        for (size_t i = row * plan->width; i < (row + 1) * plan->width; i++) {
            const float merged =
                weighed(call, CF_OUTPUT_A, i, a_weight / divisor) + weighed(call, CF_OUTPUT_B, i, b_weight / divisor);
            cf_set(call->out[0], i, cf_convert_one(&conversion, cf_f32_bits(cf_canonical(call, merged))));
        }
        ((float *)call->out[1]->data)[cf_lse_index(plan, row)] =
            cf_canonical(call, (float)(max + Sleef_log2_u10(sum) / plan->to_base2));
    }
}

static bool run(cf_call *call) {
    cf_parallel_for(call->out[1]->count, 64, define_rows, call, call->progress);
    return true;
}

typedef struct {
    double lse, weights[2];
    double error; // Of lse in natural units, and so of a weight relative to itself.
} exact_row;

static exact_row exact_row_at(const cf_call *call, size_t row) {
    const double unit = ((const cf_lse_merge_plan *)call->plan)->to_base2 * M_LN2;
    const double a = lse_at(call, CF_LSE_A, row) * unit, b = lse_at(call, CF_LSE_B, row) * unit;
    const double max = a > b || isnan(a) ? a : b, sum = exp(a - max) + exp(b - max);
    if (max == -INFINITY) return (exact_row){max};
    // A fast exp and log, and a few f32 roundings of numbers as large as the sides that count.
    const double least = fmax(fmin(a, b), max - 100);
    return (exact_row){(max + log(sum)) / unit,
                       {exp(a - max) / sum, exp(b - max) / sum},
                       0x1p-19 + 0x1p-21 * fmax(fabs(max), fabs(least))};
}

static cf_finding judge_lse(const cf_call *call, const cf_tensor *theirs, size_t row, cf_tally *tally) {
    const exact_row exact = exact_row_at(call, row);
    const size_t index = cf_lse_index(call->plan, row);
    // It is a logarithm, so its absolute error is the relative one of the sum.
    const cf_tolerance tolerance = {exact.lse,   2 * exact.error,         2 * exact.error, .typical = exact.error / 3,
                                    .spread = 1, .loss = cf_loss_of(1, 0)};
    cf_deviation deviation =
        cf_deviation_of(call, CF_F32, cf_get(theirs, index), cf_get(call->out[1], index), exact.lse);
    if (isinf(exact.lse) && isinf(((const float *)theirs->data)[index])) deviation.gap = 0;
    return cf_tally_add(tally, &tolerance, deviation);
}

static void judge_outputs(const cf_call *call, const cf_tensor *theirs, size_t row, uint8_t *rejected,
                          cf_tally *tally) {
    const size_t width = ((const cf_lse_merge_plan *)call->plan)->width;
    const exact_row exact = exact_row_at(call, row);
    // Declared partial results are the weights and the two products.
    const double partial = call->declared.partial_dtype ? 2 * cf_roundoff(call->declared.partial_dtype) : 0;
    for (size_t i = row * width; i < (row + 1) * width; i++) {
        double total = 0, magnitude = 0, error = 0, counted_total = 0;
        for (size_t side = 0; side < 2; side++) {
            const double x = operand_at(call, side ? CF_OUTPUT_B : CF_OUTPUT_A, i), weight = exact.weights[side];
            if (weight == 0) continue;
            total += weight * x;
            // A weight that f32 cannot hold may be 0, and its side is then not read.
            if (weight < 0x1p-126 && !isfinite(x)) continue;
            counted_total += weight * x;
            magnitude += weight * fabs(x);
            // One weight may be taken as 1 less the other, which leaves it an absolute error.
            error += fabs(x) * (weight * (exact.error + partial) + 0x1p-23) + 0x1p-126;
        }
        const uint64_t bits = cf_get(theirs, i);
        const double y = cf_to_double(theirs->dtype, bits), due = isfinite(y) ? counted_total : total;
        const double spread = cf_spread_of(magnitude, 2);
        const cf_tolerance tolerance = {due, error, error, .typical = error / 3, spread, cf_loss_of(due, spread)};
        cf_deviation deviation = cf_deviation_of(call, theirs->dtype, bits, cf_get(call->out[0], i), due);
        if (!isfinite(due) && isnan(y)) deviation.gap = 0;
        rejected[i] = cf_note_finding(call, i, cf_tally_add(tally, &tolerance, deviation));
    }
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    cf_tally tally = {0};
    if (!cf_call_needs_judge(call, rejected, call->out[result]->count)) return true;
    for (size_t row = 0; row < call->out[1]->count; row++) {
        const size_t at = cf_lse_index(call->plan, row);
        if (result)
            rejected[at] = cf_note_finding(call, at, judge_lse(call, candidates[1], row, &tally));
        else
            judge_outputs(call, candidates[0], row, rejected, &tally);
    }
    if (!call->allowance) return true;
    call->allowance->reference = cf_format("the exact merge");
    cf_tally_report(&tally, "use outputs that do not cancel, and an lse of moderate size", call->allowance);
    if (result) call->allowance->caveat = (cf_text){0};
    return true;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    const cf_lse_merge_plan *plan = call->plan;
    const size_t last = call->in[CF_OUTPUT_A]->shape.rank - 1;
    if (axis == last) return role % 2 ? (cf_text){0} : cf_format("columns");
    const bool may_be_exchanged = plan->tokens * plan->heads != 1 && axis + 2 >= last;
    return may_be_exchanged ? (cf_text){0} : cf_format("queries on axis %zu", axis);
}

const cf_op cf_op_lse_merge = {
    .name = "lse_merge",
    .summary = "joins two results of attention by their lse",
    .operands = {"output_a", "lse_a", "output_b", "lse_b"},
    .operand_aliases = {"out_a o_a v_a prefix_output", "s_a prefix_lse", "out_b o_b v_b suffix_output",
                        "s_b suffix_lse"},
    .results = {"output", "lse"},
    .result_aliases = {[1] = "output_lse"},
    .bounded_results = 1 << 1,
    .attributes = {"layout", "base", "exp2", "out_dtype", "partial_dtype"},
    .plan_size = sizeof(cf_lse_merge_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .name_axis = name_axis,
};
