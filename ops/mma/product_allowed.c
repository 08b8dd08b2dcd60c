// `allowed` for matrix products: any order of the terms, on any matrix unit.
#include "interp/numbers/real.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"
#include "ops/mma/sums.h"
#include "ops/orders/tally.h"

#include <math.h>

// A task takes CF_SUM_COUNT rows of CF_SUM_LANES columns.
typedef struct {
    cf_lane_factors columns[CF_SUM_DEPTH];
    cf_shared_factors rows;
    cf_sums sums[CF_SUM_COUNT];
} workspace;

typedef struct {
    const cf_call *call;
    const cf_gemm *gemm;
    const cf_product_answer *answer;
    cf_sum_model model;
    size_t down, across;
    workspace *spaces;
    cf_tally *tallies;
    bool marks, truncates;
} job;

static cf_tolerance tolerance_of(const job *work, const cf_sums *sums, size_t lane) {
    const cf_sum_model *model = &work->model;
    const size_t terms = work->gemm->k + 1;
    const double magnitude = sums->magnitude[lane], height = cf_sum_height(sums, lane, 1 / sqrt((double)terms));
    const double growth = expm1(CF_MIN(cf_sum_error(model, work->gemm->k), 64));
    const double both = (double)terms * model->tiny + cf_declared_error(model, terms, magnitude, height);
    return (cf_tolerance){sums->total[lane], (growth + model->factor_error) * magnitude + both,
                          (growth + 4 * model->factor_error) * height + both};
}

static void add_products(const job *work, workspace *space, cf_product p, size_t rows, size_t columns) {
    for (size_t first = 0; first < work->gemm->k; first += CF_SUM_DEPTH) {
        const size_t depth = CF_MIN(work->gemm->k - first, (size_t)CF_SUM_DEPTH);
        cf_shared_factors *loaded = &space->rows;
        cf_load_shared_factors(work->call->isa, &work->model, cf_transposed(cf_matrix_at(p.b, first, 0)), columns,
                               depth, loaded);
        for (size_t k = 0; k < depth; k++) {
            for (size_t lane = 0, at = k * loaded->k_stride; lane < columns; lane++, at += loaded->sum_stride) {
                space->columns[k].value[lane] = loaded->value[at];
                space->columns[k].magnitude[lane] = loaded->magnitude[at];
            }
        }
        cf_load_shared_factors(work->call->isa, &work->model, cf_matrix_at(p.a, 0, first), rows, depth, loaded);
        cf_add_terms(work->call->isa, space->columns, loaded, false, space->sums);
    }
}

// `own` is the interpreter's element.
static void judge_element(const job *work, const cf_sums *sums, size_t lane, const char *own, cf_tally *tally) {
    const cf_product_answer *answer = work->answer;
    const size_t index = (size_t)(own - (const char *)answer->own) / cf_size(answer->dtype);
    const uint64_t bits = cf_load(cf_size(answer->dtype), answer->theirs, index);
    const cf_tolerance tolerance = tolerance_of(work, sums, lane);
    const bool may_overflow = !(sums->magnitude[lane] < work->model.largest);
    double gap = 0;
    if (answer->rejected[index] && !(may_overflow && !isfinite(cf_to_double(answer->dtype, bits))))
        gap = isfinite(tolerance.exact) ? cf_rounding_gap(answer->dtype, bits, tolerance.exact, work->truncates)
                                        : INFINITY;
    const bool fails = cf_tally_add(tally, tolerance, gap);
    if (work->marks) answer->rejected[index] = fails;
}

static void judge_patches(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const cf_gemm *gemm = work->gemm;
    workspace *space = &work->spaces[worker];
    for (size_t task = begin; task < end; task++) {
        const size_t row = task % work->down * CF_SUM_COUNT, column = task / work->down % work->across * CF_SUM_LANES;
        const size_t rows = CF_MIN(gemm->m - row, (size_t)CF_SUM_COUNT);
        const size_t columns = CF_MIN(gemm->n - column, (size_t)CF_SUM_LANES);
        cf_product p = gemm->product(gemm->context, task / work->down / work->across);
        p.a = cf_matrix_at(p.a, row, 0);
        p.b = cf_matrix_at(p.b, 0, column);
        for (size_t i = 0; i < rows; i++)
            for (size_t lane = 0; lane < columns; lane++)
                cf_begin_sum(&space->sums[i], lane,
                             p.c.data ? cf_to_double(p.c.dtype, cf_matrix_get(p.c, row + i, column + lane)) : 0);
        add_products(work, space, p, rows, columns);
        for (size_t i = 0; i < rows; i++)
            for (size_t lane = 0; lane < columns; lane++)
                judge_element(work, &space->sums[i], lane, cf_matrix_at(p.d, row + i, column + lane).data,
                              &work->tallies[task]);
    }
}

static cf_tally judge(job *work, cf_sum_model model, bool marks) {
    const size_t tasks = work->gemm->batches * work->down * work->across;
    cf_tally total = {0};
    work->model = model;
    work->marks = marks;
    memset(work->tallies, 0, tasks * sizeof total);
    cf_parallel_for(tasks, 1, judge_patches, work, work->call->progress);
    for (size_t i = 0; i < tasks; i++) cf_tally_merge(&total, &work->tallies[i]);
    return total;
}

static cf_text find_hint(job *work, cf_sum_model model) {
    const cf_dtype input = work->gemm->unit.a;
    work->truncates = true;
    const cf_tally truncated = judge(work, model, false);
    work->truncates = false;
    if (cf_tally_passes(&truncated)) return cf_format("it looks truncated: the errors point toward zero");
    if (cf_size(input) == 2) {
        model.partial_unit = cf_roundoff(input);
        model.partial_floor = model.smallest_input;
    }
    if (input == CF_F32) model.factor_error = 0x1p-9;
    if (cf_size(input) == 1) model.step = CF_MAX(model.step, 0x1p-13);
    const cf_tally tally = judge(work, model, false);
    if (!cf_tally_passes(&tally)) return (cf_text){0};
    if (input == CF_F32) return cf_format("it would pass as tf32: if the kernel uses that, name a tf32 intrinsic");
    if (cf_size(input) == 1)
        return cf_format("it would pass on sm_89 or sm_90, whose fp8 sums keep 13 bits: give the target if it is one");
    return cf_format("it would pass with partial_dtype=%s: set that if the kernel keeps partial sums in 16 bits",
                     cf_dtype_name(input));
}

bool cf_gemm_allow(const cf_gemm *gemm, cf_call *call, const cf_product_answer *answer) {
    if (!cf_is_float(gemm->unit.accumulator) || !cf_call_needs_judge(call, answer->rejected, answer->count))
        return true;
    cf_arena scratch = {0};
    job work = {call,
                gemm,
                answer,
                .down = cf_ceil_div(gemm->m, CF_SUM_COUNT),
                .across = cf_ceil_div(gemm->n, CF_SUM_LANES),
                .truncates = call->declared.truncates};
    work.spaces = cf_alloc_buffer(&scratch, cf_worker_count() * sizeof(workspace), call->where, call->error);
    work.tallies = cf_alloc(&scratch, gemm->batches * work.down * work.across, sizeof(cf_tally), call->error);
    const bool ready = work.spaces && work.tallies;
    if (ready) {
        const cf_sum_model model = cf_sum_model_of(call, &gemm->unit);
        const cf_tally tally = judge(&work, model, true);
        if (call->allowance) {
            call->allowance->reference = cf_format("the exact sums");
            cf_tally_report(&tally, call->allowance);
            if (call->allowance->detail != CF_TERSE && call->op == &cf_op_matmul && !cf_tally_passes(&tally))
                call->allowance->hint = find_hint(&work, model);
        }
    }
    cf_arena_release(&scratch);
    return ready;
}
