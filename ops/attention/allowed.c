// `allowed` for attention's output: the three tests of docs/allowed-attention.md, against the reference that fits best.
#include "interp/numbers/real.h"
#include "ops/attention/row_judge.h"

#include <stdlib.h>

enum { REFERENCES = 13, FEWEST_GROUPS = 25, SCRATCH_BUDGET = 40 << 20, GLANCED_BLOCKS = 4 };
// Marks on an element.
enum { TOO_FAR = 1, LOW_WITNESS = 2 };

// A witness is an element that should clearly round away from zero.
typedef struct {
    double group;
    uint32_t witnesses, low_witnesses;
} row_bias;

typedef struct {
    cf_tally tally;
    double misfit, weights, keys;
    // Only of a whole pass.
    double bias_used;
    size_t groups;
} findings;

typedef struct {
    const cf_call *call;
    const cf_tensor *const *candidates;
    cf_query_scaling scalings[REFERENCES];
    size_t reference_count, rows, blocks, block_bytes;
    char *scratch;
    findings *by_block;
    row_bias *by_row;
    // Of the pass in hand.
    cf_sum_model model;
    cf_dtype score_dtype;
    size_t reference, step;
    bool is_brief;
    uint8_t *marks; // NULL until the outputs are known to fail.
} judge;

// Online attention's output is judged as if it were finished, by the sum that goes with it.
static double divisor_of(const judge *work, const cf_reference *block, size_t lane) {
    const cf_attention_plan *plan = work->call->plan;
    if (!plan->online) return 1;
    const cf_tensor *sums = work->candidates[2] ? work->candidates[2] : work->call->out[2];
    return *(const float *)cf_element(sums, cf_row_offset(plan, CF_ROW_SUM, &block->batch, block->first_row + lane));
}

// Returns whether the element fails.
static bool judge_element(const judge *work, const cf_judged_row *row, size_t index, cf_tolerance tolerance,
                          double divisor, cf_tally *tally) {
    const cf_dtype dtype = work->call->out[0]->dtype;
    const uint64_t bits = cf_get(work->candidates[0], index), own_bits = cf_get(work->call->out[0], index);
    const double y = cf_to_double(dtype, bits), own = cf_to_double(dtype, own_bits), exact = tolerance.exact;
    const bool is_own = bits == own_bits || (isnan(y) && isnan(own));
    // A mask of the lowest f32 hides a row in a kernel whose scaling overflows, and in no other.
    if ((row->sum == 0 || row->max < -0x1p100) && (y == 0 || isnan(y))) return false;
    if (!isfinite(exact)) {
        // A weight that underflows turns an infinite value into NaN. Under a NaN score, some kernels keep an Inf.
        const bool fits = row->sum != 0 && (isnan(y) || y == exact);
        return cf_tally_add(tally, tolerance, is_own || fits ? 0 : INFINITY);
    }
    const bool is_divisible = divisor > 0 && isfinite(divisor);
    const double gap = is_divisible
                           ? cf_rounding_gap(dtype, bits, exact * divisor, work->call->declared.truncates) / divisor
                           : INFINITY;
    // The recipe's own bits are right. But its NaN, Inf or zero may be an artefact, as of a NaN in a hidden key, and
    // then says nothing of the kernel.
    if (is_own && isfinite(y) && y != 0) return cf_tally_add(tally, tolerance, 0);
    if (is_own) {
        cf_tally_excuse(tally, tolerance, gap);
        return false;
    }
    if (!((const cf_attention_plan *)work->call->plan)->online && fabs(own - exact) < tolerance.noise)
        tolerance.typical += cf_rounding_gap(dtype, own_bits, exact, false);
    return cf_tally_add(tally, tolerance, copysign(gap, y / divisor - exact));
}

static void judge_row(const judge *work, const cf_reference *block, size_t lane, findings *found) {
    const cf_attention_plan *plan = work->call->plan;
    const cf_judged_row *row = &block->rows[lane];
    const cf_dtype dtype = work->call->out[0]->dtype;
    const size_t number = block->first_row + lane, start = cf_row_offset(plan, CF_OUTPUT, &block->batch, number);
    const double divisor = divisor_of(work, block, lane);
    row_bias bias = {floor(row->max * M_LN2 / cf_roundoff(plan->coarsest))};
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++) {
        const size_t index = start + cf_offset(&plan->geometry, CF_VALUE_HEAD, CF_OUTPUT, n);
        const double y = cf_to_double(dtype, cf_get(work->candidates[0], index)) / divisor;
        const cf_reference_element element = cf_reference_at(block, lane, n, y);
        const double exact = element.tolerance.exact, size = fabs(exact);
        unsigned mark = judge_element(work, row, index, element.tolerance, divisor, &found->tally) ? TOO_FAR : 0;
        if (isfinite(exact) && isfinite(y)) {
            const int exponent = CF_MAX((int)(cf_f64_bits(size) >> 52) - 1023, cf_dtypes[dtype].min_exponent);
            const double ulp = cf_pow2(exponent - cf_dtypes[dtype].fraction_bits);
            const double misfit = (y - exact) / (element.sigma + ulp);
            const bool witness = size - floor(size / ulp) * ulp > ulp / 2 + element.drift + element.sigma / 2;
            // A few wrong rows must not choose the reference that the right ones are judged by.
            found->misfit += fmin(misfit * misfit, 0x1p10);
            bias.witnesses += witness;
            if (witness && fabs(y) < size) mark |= LOW_WITNESS;
            bias.low_witnesses += mark / LOW_WITNESS;
        }
        if (work->marks) work->marks[index] = (uint8_t)mark;
    }
    work->by_row[block->batch.first_row + number] = bias;
    found->weights += isfinite(row->sum) ? row->sum : 0;
    found->keys += (double)row->keys;
}

static void judge_blocks(void *context, size_t begin, size_t end, size_t worker) {
    const judge *work = context;
    cf_reference *block = cf_reference_place(work->call, work->scratch + worker * work->block_bytes);
    block->model = work->model;
    block->score_dtype = work->score_dtype;
    block->is_brief = work->is_brief;
    block->scaling = work->scalings[work->reference];
    for (size_t task = begin; task < end; task++) {
        const size_t number = work->blocks - 1 - task * work->step;
        if (!cf_reference_select(block, number)) continue;
        cf_reference_score(block);
        cf_reference_sum(block);
        for (size_t lane = 0; lane < block->row_count; lane++) judge_row(work, block, lane, &work->by_block[number]);
    }
}

static int by_group(const void *a, const void *b) {
    const double first = ((const row_bias *)a)->group, second = ((const row_bias *)b)->group;
    return (first > second) - (first < second);
}

// Rows with one largest score may round alike, so together they count once.
static void test_bias(row_bias *rows, size_t count, findings *found) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (rows[i].witnesses) rows[kept++] = rows[i];
    qsort(rows, kept, sizeof *rows, by_group);
    double shares = 0, witnesses = 0, low = 0;
    for (size_t i = 0; i < kept; i++) {
        witnesses += rows[i].witnesses;
        low += rows[i].low_witnesses;
        if (i + 1 < kept && rows[i + 1].group == rows[i].group) continue;
        shares += low / witnesses;
        witnesses = low = 0;
        found->groups++;
    }
    const double groups = (double)found->groups;
    // A witness lies at least half a deviation past the midpoint, so noise takes at most 31% of them back; 0.36 leaves
    // a margin. By Hoeffding's inequality, the mean of G groups strays sqrt(10 / G) further with a chance of e^-20.
    if (found->groups >= FEWEST_GROUPS) found->bias_used = shares / groups / (0.36 + sqrt(10 / groups));
}

// Takes every `step`-th block.
static findings pass_over(judge *work, size_t reference, size_t step) {
    const size_t tasks = cf_ceil_div(work->blocks, step), affordable = CF_MAX(SCRATCH_BUDGET / work->block_bytes, 2U);
    findings total = {0};
    work->reference = reference;
    work->step = step;
    memset(work->by_block, 0, work->blocks * sizeof total);
    memset(work->by_row, 0, work->rows * sizeof(row_bias));
    // Few, large pieces leave the other threads' scratch memory untouched.
    cf_parallel_for(tasks, affordable < cf_worker_count() ? cf_ceil_div(tasks, affordable) : 1, judge_blocks, work,
                    work->call->progress);
    for (const findings *part = work->by_block; part < work->by_block + work->blocks; part++) {
        cf_tally_merge(&total.tally, &part->tally);
        total.misfit += part->misfit;
        total.weights += part->weights;
        total.keys += part->keys;
    }
    if (!work->call->declared.truncates) test_bias(work->by_row, work->rows, &total);
    return total;
}

static bool passes(const findings *found) { return cf_tally_passes(&found->tally) && found->bias_used <= 1; }

static bool is_conclusive(const findings *found) { return passes(found) && cf_signal_is_clear(&found->tally.signal); }

static int merit(const findings *found) {
    return cf_tally_passes(&found->tally) + cf_tally_is_conclusive(&found->tally);
}

static bool fits_better(const findings *a, const findings *b) {
    return merit(a) != merit(b) ? merit(a) > merit(b) : a->misfit < b->misfit;
}

// Most large outputs pass with room to spare, so the brief allowance decides them. One block picks the reference.
static bool passes_briefly(judge *work, size_t *out_reference, findings *out) {
    work->is_brief = true;
    for (size_t i = 0; i < work->reference_count; i++) {
        const findings found = pass_over(work, i, work->blocks);
        if (i && !fits_better(&found, out)) continue;
        *out = found;
        *out_reference = i;
    }
    if (is_conclusive(out)) *out = pass_over(work, *out_reference, 1);
    work->is_brief = false;
    return is_conclusive(out);
}

// The exact reference, if it passes; else the one that fits best. A glance at a few blocks says which to try first,
// and which cannot pass.
static size_t choose_reference(judge *work, findings *out) {
    const size_t step = work->call->sample.step ? 1 : (work->blocks / GLANCED_BLOCKS) | 1;
    findings found[REFERENCES] = {0};
    size_t best = 0;
    if (step > 1 && passes_briefly(work, &best, out)) return best;
    best = 0;
    for (size_t i = 0; i < work->reference_count; i++) {
        found[i] = pass_over(work, i, step);
        if (fits_better(&found[i], &found[best])) best = i;
    }
    if (step > 1) found[best] = pass_over(work, best, 1);
    const size_t first = best;
    for (size_t i = 0; step > 1 && !is_conclusive(&found[first]) && i < work->reference_count; i++) {
        if (i == first || !cf_tally_passes(&found[i].tally)) continue;
        found[i] = pass_over(work, i, 1);
        if (fits_better(&found[i], &found[best])) best = i;
    }
    if (!passes(&found[best]) && passes(&found[0])) best = 0;
    *out = found[best];
    return best;
}

// Only a declaration under which the pass would be conclusive is worth naming.
static cf_text find_hint(judge *work) {
    const cf_dtype input = ((const cf_attention_plan *)work->call->plan)->coarsest;
    findings found;
    cf_text hint = {0};
    for (int scores = 0; cf_is_16_bit_float(input) && scores < 2; scores++) {
        judge wider = *work;
        if (scores)
            wider.score_dtype = input;
        else
            cf_declare_partials(&wider.model, input);
        choose_reference(&wider, &found);
        if (is_conclusive(&found))
            cf_append(&hint, "%s with %s_dtype=%s, if the kernel keeps %s in 16 bits",
                      hint.text[0] ? "; or" : "it would pass", scores ? "score" : "partial", cf_dtype_name(input),
                      scores ? "scores" : "partial results");
    }
    return hint;
}

static void report(judge *work, size_t reference, const findings *found, cf_allowance *out) {
    out->reference = cf_format("%s", work->scalings[reference].text);
    if (work->scalings[reference].rounds_cache) cf_append(&out->reference, ", with the scaled cache rounded");
    cf_tally_report(
        &found->tally,
        "use fewer keys, scores of moderate size, and finite numbers in hidden keys and values; or name the "
        "kernel's recipe, kv_tile and target, whose own bits pass",
        out);
    if (found->groups >= FEWEST_GROUPS && !work->call->declared.truncates) {
        out->tests[out->test_count].name = "bias";
        out->tests[out->test_count++].used = found->bias_used;
    }
    if (!cf_tally_passes(&found->tally) && out->detail != CF_TERSE && !cf_signal_is_hopeless(&found->tally.signal))
        out->hint = find_hint(work);
    if (!is_conclusive(found) || out->caveat.text[0]) return;
    if (found->weights > found->keys / 2)
        out->caveat = cf_format("too flat to tell much: the weights are nearly equal, so a wrong scale can pass");
    else if (found->groups < FEWEST_GROUPS && cf_is_narrow_float(work->call->out[0]->dtype))
        out->caveat = cf_format("too few rows for the bias test (%zu of %d), so truncation can pass", found->groups,
                                FEWEST_GROUPS);
}

static double rounded(cf_dtype dtype, double x) { return cf_to_double(dtype, cf_from_double(dtype, x)); }

static void choose_scalings(judge *work) {
    const cf_attention_plan *plan = work->call->plan;
    const cf_dtype input = plan->coarsest;
    const bool narrows_query = input != work->call->in[CF_QUERY]->dtype;
    const double base2 = plan->scale * M_LOG2E, in_f32 = (float)plan->scale * (float)M_LOG2E;
    const double in_input =
        plan->traits & CF_SCALES_QUERY && !narrows_query ? plan->query_scale : rounded(input, in_f32);
    const double all_in_input = rounded(input, rounded(input, plan->scale) * rounded(input, M_LOG2E));
    const cf_query_scaling scalings[] = {
        {"exact attention", 0, 1},
        {"attention on a query that is scaled and rounded, as in IREE", in_input, base2},
        {"attention on query * (scale * log2 e), rounded", in_f32, base2},
        {"attention on query * scale, rounded", plan->scale, plan->scale},
        {"attention on a query that is scaled and rounded, as in IREE with a 16-bit scale", all_in_input, base2}};
    memcpy(work->scalings, scalings, sizeof scalings);
    work->reference_count = CF_COUNT(scalings) - (all_in_input == in_input);
    if (!cf_is_16_bit_float(input) || in_input == 0) work->reference_count = 1;
    if (narrows_query)
        work->scalings[work->reference_count++] =
            (cf_query_scaling){"attention on a query that is rounded to the cache's dtype", 1, 1};
    const bool has_scales = cf_input(work->call, CF_KEY_SCALE) || cf_input(work->call, CF_VALUE_SCALE);
    for (size_t i = 0, count = work->reference_count; has_scales && cf_is_16_bit_float(input) && i < count; i++) {
        work->scalings[work->reference_count] = work->scalings[i];
        work->scalings[work->reference_count++].rounds_cache = true;
    }
    const cf_tensor *mask = cf_input(work->call, CF_MASK);
    // Beside a mask of 2^12, an f32 score keeps 12 bits. Finer than that, the model of errors has it covered.
    if (mask && cf_is_float(mask->dtype) && !plan->online &&
        (mask->dtype == CF_F64 || cf_largest_magnitude(mask) > 0x1p12))
        work->scalings[work->reference_count++] =
            (cf_query_scaling){"exact attention, with no score lost beside a huge mask", 0, 1, true};
}

static void judge_output(judge *work, uint8_t *rejected) {
    const size_t count = work->call->out[0]->count;
    findings found;
    choose_scalings(work);
    const size_t reference = choose_reference(work, &found);
    if (work->call->allowance) report(work, reference, &found, work->call->allowance);
    memset(rejected, 0, count);
    if (passes(&found)) return;
    work->marks = rejected;
    pass_over(work, reference, 1);
    const unsigned failing = found.bias_used > 1 ? TOO_FAR | LOW_WITNESS : TOO_FAR;
    for (size_t i = 0; i < count; i++) rejected[i] = (rejected[i] & failing) != 0;
}

bool cf_attention_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    if (result) return cf_attention_allow_statistic(call, candidates, result, rejected);
    const bool may_have_artefacts = call->out[0]->dtype == CF_F64 || isinf(cf_largest_magnitude(call->out[0]));
    if (!call->out[0]->count || !(may_have_artefacts || cf_call_needs_judge(call, rejected, call->out[0]->count)))
        return true;
    const cf_attention_plan *plan = call->plan;
    judge work = {call,
                  candidates,
                  .rows = call->out[1]->count,
                  .blocks = cf_reference_blocks(call),
                  .block_bytes = cf_reference_bytes(call),
                  .model = cf_sum_model_of(call, &plan->unit),
                  .score_dtype = call->declared.score_dtype};
    cf_arena arena = {0};
    work.scratch = cf_alloc_buffer(&arena, cf_worker_count() * work.block_bytes, call->where, call->error);
    work.by_block = cf_alloc(&arena, work.blocks, sizeof(findings), call->error);
    work.by_row = cf_alloc(&arena, work.rows, sizeof(row_bias), call->error);
    const bool ready = work.scratch && work.by_block && work.by_row;
    if (ready) judge_output(&work, rejected);
    cf_arena_release(&arena);
    return ready;
}
