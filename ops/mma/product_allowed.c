// `allowed` for matrix products: any order of the terms, on the matrix unit that the verdict names.
// docs/allowances.md gives the method.
#include "interp/numbers/real.h"
#include "interp/units/matrix/sparsity.h"
#include "ops/judging/tally.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"
#include "ops/mma/sums.h"

#include <math.h>

// A task takes CF_SUM_COUNT rows of CF_SUM_LANES columns.
typedef struct {
    cf_lane_factors columns[CF_SUM_DEPTH];
    cf_lane_factors selected[CF_SUM_DEPTH / 2]; // The columns that one sparse row meets.
    cf_shared_factors rows;
    cf_sums sums[CF_SUM_COUNT];
} workspace;

// What a kernel is taken to do.
typedef struct {
    cf_sum_model model;
    double product_unit; // The roundoff of a product that is rounded before c is added, else 0.
    bool truncates;
} habits;

typedef struct {
    const cf_call *call;
    const cf_gemm *gemm;
    const cf_product_answer *answer;
    habits kernel;
    // Of the whole sum. If it is promoted, those are f32's, and each piece has the unit's own.
    cf_sum_rates rates, piece_rates;
    bool is_promoted;
    size_t down, across;
    workspace *spaces;
    cf_tally *tallies;
    bool marks;
} job;

// A unit that keeps fewer bits than f32 loses them only within each piece, if the kernel says that it promotes.
static void find_rates(job *work) {
    const cf_sum_model *model = &work->kernel.model;
    const size_t piece = work->gemm->stages.promotion, terms = work->gemm->k + 1;
    const double f32_unit = 2 * cf_roundoff(CF_F32);
    const cf_sum_model between = {.step = 2 * f32_unit, .unit = f32_unit, .block = 1, .tiny = model->tiny};
    work->is_promoted = piece && piece < terms && model->unit > f32_unit;
    work->rates = cf_sum_rates_of(work->is_promoted ? &between : model, terms);
    work->piece_rates = cf_sum_rates_of(model, piece);
}

static cf_tolerance summing_tolerance(const job *work, double magnitude, double height) {
    const cf_tolerance outer = cf_tolerance_at(&work->rates, magnitude, height);
    if (!work->is_promoted) return outer;
    const cf_tolerance inner = cf_tolerance_at(&work->piece_rates, magnitude, height);
    const double typical = work->piece_rates.walk * (height + outer.spread);
    return (cf_tolerance){.bound = inner.bound + outer.bound,
                          .noise = inner.noise + outer.noise,
                          .drift = inner.drift,
                          .typical = typical + outer.typical,
                          .spread = outer.spread};
}

static cf_tolerance tolerance_of(const job *work, const cf_sums *sums, size_t lane, double c) {
    const cf_sum_model *model = &work->kernel.model;
    const double magnitude = sums->magnitude[lane], height = cf_sum_height(sums, lane, work->rates.root);
    const double early_rounding = work->kernel.product_unit * fabs(sums->total[lane] - c);
    cf_tolerance tolerance = summing_tolerance(work, magnitude, height);
    tolerance.exact = sums->total[lane];
    tolerance.bound += model->factor_error * magnitude + early_rounding;
    tolerance.noise += 4 * model->factor_error * height + early_rounding;
    // Cutting factors toward zero takes half of their worst error from the whole sum.
    tolerance.drift += model->factor_error * fabs(tolerance.exact - c) / 2;
    tolerance.typical += model->factor_error * height / 2 + early_rounding / 2;
    // However large c is, the terms that can be lost are the products.
    tolerance.loss = cf_loss_of(tolerance.exact - c, cf_spread_of(magnitude - fabs(c), 1) * work->rates.root);
    return tolerance;
}

// Lines of a or b, as [count, depth]. Each factor takes on its scale, and `stride` of them make one stored k.
typedef struct {
    cf_matrix values;
    const cf_scales *scales;
    size_t first_line, count, stride;
    int min_exponent;
    double alpha;
} factor_lines;

static void load_factors(const job *work, const factor_lines *lines, size_t first_k, size_t depth,
                         cf_shared_factors *out) {
    cf_sum_model model = work->kernel.model;
    // The range of fp6 and fp4 ends so high that it must not stand for the other operand's too.
    if (cf_is_microscaling(work->gemm->unit.a) || cf_is_microscaling(work->gemm->unit.b))
        model.smallest_input = cf_pow2(lines->min_exponent);
    cf_load_shared_factors(work->call->isa, &model, cf_matrix_at(lines->values, lines->first_line, first_k),
                           lines->count, depth, out);
    if (!lines->scales->values.data && lines->alpha == 1) return;
    const size_t block = lines->scales->values.data ? lines->scales->k_block * lines->stride : first_k + depth;
    for (size_t line = 0; line < lines->count; line++) {
        for (size_t k = 0; k < depth;) {
            const double scale =
                lines->alpha * cf_scale_at(lines->scales, lines->first_line + line, (first_k + k) / lines->stride);
            for (const size_t end = CF_MIN(depth, cf_round_up(first_k + k + 1, block) - first_k); k < end; k++) {
                out->value[line * out->sum_stride + k * out->k_stride] *= scale;
                out->magnitude[line * out->sum_stride + k * out->k_stride] *= fabs(scale);
            }
        }
    }
}

// Each sparse row meets rows of B of its own. A NaN in the others must have no effect.
static void add_sparse_terms(const job *work, workspace *space, const cf_product *p, factor_lines rows, size_t first,
                             size_t depth) {
    const size_t end = rows.first_line + rows.count;
    rows.count = 1;
    for (cf_sums *sums = space->sums; rows.first_line < end; rows.first_line++, sums++) {
        for (size_t k = 0; k < depth; k++)
            space->selected[k] =
                space->columns[cf_sparse_k(&work->gemm->unit, p->metadata, rows.first_line, first + k) - 2 * first];
        load_factors(work, &rows, first, depth, &space->rows);
        cf_add_terms(work->call->isa, space->selected, CF_SUM_LANES, &space->rows, false, sums);
    }
}

static void add_products(const job *work, workspace *space, const cf_product *p, size_t row, size_t rows, size_t column,
                         size_t columns) {
    const cf_mma_unit *unit = &work->gemm->unit;
    const size_t spread = p->metadata.data ? 2 : 1, step = CF_SUM_DEPTH / spread;
    const factor_lines of_a = {p->a, &p->a_scale, row, rows, 1, unit->a_min_exponent, 1};
    const factor_lines of_b = {cf_transposed(p->b),  &p->b_scale,   column, columns, spread,
                               unit->b_min_exponent, cf_alpha_of(p)};
    for (size_t first = 0; first < work->gemm->k; first += step) {
        const size_t depth = CF_MIN(work->gemm->k - first, step);
        cf_shared_factors *loaded = &space->rows;
        load_factors(work, &of_b, first * spread, depth * spread, loaded);
        for (size_t k = 0; k < depth * spread; k++) {
            for (size_t lane = 0, at = k * loaded->k_stride; lane < columns; lane++, at += loaded->sum_stride) {
                space->columns[k].value[lane] = loaded->value[at];
                space->columns[k].magnitude[lane] = loaded->magnitude[at];
            }
        }
        if (p->metadata.data) {
            add_sparse_terms(work, space, p, of_a, first, depth);
            continue;
        }
        load_factors(work, &of_a, first, depth, loaded);
        cf_add_terms(work->call->isa, space->columns, CF_SUM_LANES, loaded, false, space->sums);
    }
}

// Whether a running sum may have overflowed, in the direction that gives this Inf or NaN.
static bool may_overflow_to(const job *work, const cf_sums *sums, size_t lane, double y) {
    const double largest = work->kernel.model.largest;
    const double height = cf_sum_height(sums, lane, 1 / sqrt((double)work->gemm->k + 1));
    // Half of A plus or minus the total is what the terms of one sign add up to. No likely order climbs past 4 H.
    const double above = (sums->magnitude[lane] + sums->total[lane]) / 2, below = sums->magnitude[lane] - above;
    const double of_its_sign = y > 0 ? above : below, reach = isnan(y) ? fmin(above, below) : of_its_sign;
    return fmin(reach, 4 * height) * (1 + fmin(cf_sum_error(&work->kernel.model, work->gemm->k), 1)) >= largest;
}

static cf_finding judge_element(const job *work, const cf_sums *sums, size_t lane, size_t index, double c,
                                cf_tally *tally) {
    const cf_product_answer *answer = work->answer;
    cf_tolerance tolerance = tolerance_of(work, sums, lane, c);
    const uint64_t own = cf_load(cf_size(answer->dtype), answer->own, index);
    const uint64_t theirs = cf_load(cf_size(answer->dtype), answer->theirs, index);
    cf_deviation deviation = cf_deviation_of(work->call, answer->dtype, theirs, own, tolerance.exact);
    if (deviation.gap == 0 || !isfinite(tolerance.exact)) return cf_tally_add(tally, &tolerance, deviation);

    const double y = cf_to_double(answer->dtype, theirs);
    if (work->kernel.truncates && !deviation.is_legal)
        deviation.gap = cf_rounding_gap(answer->dtype, theirs, tolerance.exact, true);
    if (!isfinite(y) && may_overflow_to(work, sums, lane, y))
        deviation = (cf_deviation){answer->dtype, INFINITY, .is_legal = true};
    // Truncation takes from the running sum, or on AMD rounds it down. Neither can raise a sum of positive terms.
    if ((y - tolerance.exact) * tolerance.exact > 0 && work->kernel.model.factor_error == 0 && y > 0)
        tolerance.drift *= 1 - fabs(tolerance.exact) / sums->magnitude[lane];
    // The interpreter's own result is one legal execution. Where it drifts, on terms that are skewed or lost, others
    // do.
    if (deviation.own_gap < tolerance.bound) tolerance.noise += 2 * deviation.own_gap;
    return cf_tally_add(tally, &tolerance, deviation);
}

static double addend(const cf_product *p, size_t row, size_t column) {
    return p->c.data ? cf_to_double(p->c.dtype, cf_matrix_get(p->c, row, column)) : 0;
}

static void judge_patches(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const cf_gemm *gemm = work->gemm;
    workspace *space = &work->spaces[worker];
    for (size_t task = begin; task < end; task++) {
        const size_t row = task % work->down * CF_SUM_COUNT, column = task / work->down % work->across * CF_SUM_LANES;
        const size_t rows = CF_MIN(gemm->m - row, (size_t)CF_SUM_COUNT);
        const size_t columns = CF_MIN(gemm->n - column, (size_t)CF_SUM_LANES);
        const cf_product p = gemm->product(gemm->context, task / work->down / work->across);
        for (size_t i = 0; i < rows; i++)
            for (size_t lane = 0; lane < columns; lane++)
                cf_begin_sum(&space->sums[i], lane, addend(&p, row + i, column + lane));
        add_products(work, space, &p, row, rows, column, columns);
        for (size_t i = 0; i < rows; i++) {
            for (size_t lane = 0; lane < columns; lane++) {
                const char *own = cf_matrix_at(p.d, row + i, column + lane).data;
                const size_t index = (size_t)(own - (const char *)work->answer->own) / cf_size(work->answer->dtype);
                const cf_finding finding = judge_element(work, &space->sums[i], lane, index,
                                                         addend(&p, row + i, column + lane), &work->tallies[task]);
                if (work->marks) work->answer->rejected[index] = cf_note_finding(work->call, index, finding);
            }
        }
    }
}

static cf_tally judge(job *work, habits kernel, bool marks) {
    const size_t tasks = work->gemm->batches * work->down * work->across;
    cf_tally total = {0};
    work->kernel = kernel;
    work->marks = marks;
    find_rates(work);
    memset(work->tallies, 0, tasks * sizeof total);
    cf_parallel_for(tasks, 1, judge_patches, work, work->call->progress);
    for (size_t i = 0; i < tasks; i++) cf_tally_merge(&total, &work->tallies[i]);
    return total;
}

static bool would_pass(job *work, habits kernel) {
    const cf_tally tally = judge(work, kernel, false);
    return cf_tally_is_conclusive(&tally);
}

// Only a declaration under which the pass would be conclusive is worth naming.
static cf_text find_hint(job *work, habits given) {
    const cf_dtype input = work->gemm->unit.a, result = work->answer->dtype;
    habits other = given;
    other.truncates = true;
    if (would_pass(work, other)) return cf_format("it looks truncated: the errors point toward zero");
    other = given;
    const cf_dtype narrow = cf_is_16_bit_float(result) ? result : input;
    if (cf_is_16_bit_float(narrow) && work->gemm->product(work->gemm->context, 0).c.data) {
        other.product_unit = cf_roundoff(narrow);
        if (would_pass(work, other))
            return cf_format("it would pass with product_dtype=%s: set that if the kernel rounds the product before it "
                             "adds c",
                             cf_dtype_name(narrow));
        other = given;
    }
    if (input == CF_F32) {
        other.model.factor_error = 0x1p-9;
        if (would_pass(work, other))
            return cf_format("it would pass as tf32: if the kernel uses that, set intrinsic=tf32");
    } else if (cf_is_fp8(input)) {
        other.model.step = other.model.unit = CF_MAX(other.model.unit, 0x1p-13);
        if (would_pass(work, other))
            return cf_format("it would pass on sm_89, or on sm_90 with intrinsic=wgmma, whose fp8 sums keep 13 bits: "
                             "say so if the kernel uses one of them");
    } else if (cf_is_16_bit_float(input)) {
        cf_declare_partials(&other.model, input);
        if (would_pass(work, other))
            return cf_format(
                "it would pass with partial_dtype=%s: set that if the kernel keeps partial sums in 16 bits",
                cf_dtype_name(input));
    }
    return (cf_text){0};
}

// A kernel that widens weights to 16 bits may scale them there, which rounds each unless the scale is a power of two.
static double dequantising_error(const cf_gemm *gemm) {
    const cf_product p = gemm->product(gemm->context, 0);
    const cf_scales *scales = p.a.dtype != gemm->unit.a ? &p.a_scale : &p.b_scale;
    const bool is_widened = p.a.dtype != gemm->unit.a || p.b.dtype != gemm->unit.b;
    return is_widened && scales->values.data && scales->values.dtype != CF_E8M0 ? cf_roundoff(gemm->unit.a) : 0;
}

static void judge_and_report(job *work) {
    const cf_call *call = work->call;
    const cf_dtype product = call->declared.product_dtype;
    habits given = {cf_sum_model_of(call, &work->gemm->unit), product ? cf_roundoff(product) : 0,
                    call->declared.truncates};
    given.model.factor_error += dequantising_error(work->gemm);
    cf_tally tally = judge(work, given, true);
    // A kernel that keeps the subnormals which the unit would flush is only more accurate.
    if (given.model.flushes && !cf_tally_is_conclusive(&tally)) {
        habits keeping = given;
        keeping.model.flushes = false;
        const cf_tally other = judge(work, keeping, false);
        if (cf_tally_merit(&other) > cf_tally_merit(&tally)) tally = judge(work, keeping, true);
    }
    if (!call->allowance) return;
    call->allowance->reference = cf_format("the exact sums");
    cf_tally_report(
        &tally, "use a shorter K, or inputs of both signs whose sums do not cancel; and name the target and intrinsic",
        call->allowance);
    if (call->allowance->detail != CF_TERSE && call->op == &cf_op_matmul && cf_tally_may_be_mended(&tally))
        call->allowance->hint = find_hint(work, given);
}

bool cf_gemm_allow(const cf_gemm *gemm, cf_call *call, const cf_product_answer *answer) {
    if (!cf_is_float(gemm->unit.accumulator) || !cf_call_needs_judge(call, answer->rejected, answer->count))
        return true;
    cf_arena scratch = {0};
    job work = {call, gemm, answer, .down = cf_ceil_div(gemm->m, CF_SUM_COUNT),
                .across = cf_ceil_div(gemm->n, CF_SUM_LANES)};
    work.spaces = cf_alloc_buffer(&scratch, cf_worker_count() * sizeof(workspace), call->where, call->error);
    work.tallies = cf_alloc(&scratch, gemm->batches * work.down * work.across, sizeof(cf_tally), call->error);
    const bool ready = work.spaces && work.tallies;
    if (ready) judge_and_report(&work);
    cf_arena_release(&scratch);
    return ready;
}
