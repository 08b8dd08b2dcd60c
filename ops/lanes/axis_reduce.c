// reduce: the total of an axis of any length, which the result lacks.
#include "ops/lanes/axis_reduce.h"

#include "interp/numbers/conversion.h"
#include "ops/judging/executions.h"
#include "ops/lanes/lanes.h"
#include "ops/lanes/ops.h"

// Rows are dealt to a fixed number of parts, so that no finding depends on the number of threads.
enum { PARTS = 16, LONGEST_SHARED_ROW = 1 << 17 };

static bool prepare(cf_call *call) {
    static const char *const orders[] = {"pairwise", "sequential", NULL};
    cf_axis_reduce_plan *plan = call->plan;
    const cf_tensor *value = call->in[0];
    cf_dtype dtype = value->dtype;
    int order = 0;
    if (!cf_read_row_axis(call, &plan->rows) || !cf_read_lane_combiner(call, &plan->op) ||
        !cf_attribute_choice(call, "order", orders, &order) || !cf_attribute_dtype(call, "out_dtype", &dtype))
        return false;
    // A wider result is of no use without sums that are as wide.
    const bool widens =
        cf_is_float(value->dtype) && cf_is_float(dtype) && cf_size(dtype) >= CF_MAX(cf_size(value->dtype), 4U);
    if (dtype != value->dtype && !widens)
        return cf_fail_attribute(call, "out_dtype",
                                 "the total of %s values cannot be %s; that of floats can be f32 or f64",
                                 cf_dtype_name(value->dtype), cf_dtype_name(dtype));
    if (!cf_read_accumulator(call, dtype, &plan->accumulator)) return false;
    if (!plan->rows.length && plan->op != CF_ADD && plan->op != CF_MULTIPLY)
        return cf_fail_operand(call, 0, "axis %zu of 'value' is empty, so it has no minimum or maximum",
                               plan->rows.axis);
    cf_shape shape = cf_shape_slice(&value->shape, 0, plan->rows.axis);
    for (size_t axis = plan->rows.axis + 1; axis < value->shape.rank; axis++)
        cf_shape_append(&shape, value->shape.extent[axis]);
    plan->sequential = order;
    call->out[0]->loose_nans = true;
    return cf_call_result(call, 0, dtype, &shape);
}

static uint64_t term_at(const cf_call *call, size_t row, size_t place) {
    const cf_axis_reduce_plan *plan = call->plan;
    const cf_conversion widen = {.from = call->in[0]->dtype, .to = plan->accumulator};
    return cf_convert_one(&widen, cf_get(call->in[0], cf_element_of_row(&plan->rows, row, place)));
}

// Neighbours are combined, then neighbouring pairs, and so on. So the first part is the largest power of two.
static uint64_t pairwise_total(const cf_call *call, size_t row, size_t first, size_t count) {
    const cf_axis_reduce_plan *plan = call->plan;
    if (count == 1) return term_at(call, row, first);
    const size_t part = (size_t)1 << (63 - __builtin_clzll(count - 1));
    return cf_apply(plan->op, plan->accumulator, pairwise_total(call, row, first, part),
                    pairwise_total(call, row, first + part, count - part));
}

static uint64_t total_of(const cf_call *call, size_t row) {
    const cf_axis_reduce_plan *plan = call->plan;
    if (!plan->rows.length)
        return cf_convert_one(&(cf_conversion){.from = CF_U8, .to = plan->accumulator}, plan->op == CF_MULTIPLY);
    if (!plan->sequential) return pairwise_total(call, row, 0, plan->rows.length);
    uint64_t total = term_at(call, row, 0);
    for (size_t i = 1; i < plan->rows.length; i++)
        total = cf_apply(plan->op, plan->accumulator, total, term_at(call, row, i));
    return total;
}

static void define_rows(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const cf_conversion narrow = {.from = ((const cf_axis_reduce_plan *)call->plan)->accumulator,
                                  .to = call->out[0]->dtype};
    for (size_t row = begin; row < end; row++) cf_set(call->out[0], row, cf_convert_one(&narrow, total_of(call, row)));
}

static bool run(cf_call *call) {
    const cf_rows_along *rows = call->plan;
    cf_parallel_for(rows->count, cf_ceil_div(1 << 13, rows->length + 1), define_rows, call, call->progress);
    return true;
}

typedef struct {
    const cf_call *call;
    const cf_tensor *theirs;
    uint8_t *rejected;
    size_t parts;
    double *terms; // For each part.
    cf_order_judge judges[PARTS];
} job;

static void read_terms(const cf_call *call, size_t row, double *terms) {
    const cf_rows_along *rows = call->plan;
    const cf_tensor *value = call->in[0];
    const size_t first = cf_element_of_row(rows, row, 0);
    cf_read_doubles(call->isa, value->dtype, cf_element(value, first), rows->inner, terms, rows->length);
}

static void judge_parts(void *context, size_t begin, size_t end, size_t worker) {
    job *work = context;
    const cf_call *call = work->call;
    const cf_axis_reduce_plan *plan = call->plan;
    const cf_combining how = {.op = plan->op, plan->accumulator, work->theirs->dtype, .any_tree = true};
    const size_t share = cf_ceil_div(plan->rows.count, work->parts), length = plan->rows.length;
    for (size_t row = begin * share; row < CF_MIN(end * share, plan->rows.count); row++) {
        double *terms = work->terms + row / share * length;
        read_terms(call, row, terms);
        const cf_finding finding = cf_judge_total(&work->judges[row / share], call, &how, terms, length,
                                                  cf_get(call->out[0], row), cf_get(work->theirs, row));
        work->rejected[row] = cf_note_finding(call, row, finding);
    }
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_axis_reduce_plan *plan = call->plan;
    const size_t length = plan->rows.length;
    const bool order_matters =
        cf_is_float(plan->accumulator) && (plan->op == CF_ADD || plan->op == CF_MULTIPLY) && length;
    if (!order_matters || !cf_call_needs_judge(call, rejected, plan->rows.count)) return true;
    job work = {call, candidates[0], rejected,
                length > LONGEST_SHARED_ROW ? 1 : CF_MIN(plan->rows.count, (size_t)PARTS)};
    cf_arena scratch = {0};
    work.terms = cf_alloc(&scratch, work.parts * length, sizeof(double), call->error);
    bool ready = work.terms;
    for (size_t part = 0; ready && part < work.parts; part++)
        ready = cf_order_judge_init(&work.judges[part], length, &scratch, call->error);
    if (ready) {
        cf_parallel_for(work.parts, 1, judge_parts, &work, call->progress);
        cf_order_judges_report(
            work.judges, work.parts,
            "set accumulator=f32 if the kernel has one; else use small whole numbers, whose sums are exact", call);
    }
    cf_arena_release(&scratch);
    return ready;
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_name_axis_along(call,
                              axis + (role == CF_FIRST_RESULT && axis >= ((const cf_rows_along *)call->plan)->axis));
}

const cf_op cf_op_reduce = {
    .name = "reduce",
    .summary = "the sum, product, minimum or maximum of an axis",
    .operands = {"value"},
    .operand_aliases = {"v values"},
    .results = {"result"},
    .attributes = {"combiner", "axis", "order", "accumulator", "out_dtype"},
    .plan_size = sizeof(cf_axis_reduce_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .name_axis = name_axis,
};
