// `allowed` for attention's output: the three tests of docs/allowances.md, against the reference that fits best.
#include "interp/numbers/real.h"
#include "ops/attention/quick_sums.h"

#include <stdlib.h>

enum { FEWEST_GROUPS = 25, GLANCED_BLOCKS = 4 };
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
    double largest_score; // In magnitude, of any row's largest, in natural units.
    // Only of a whole pass.
    double bias_used;
    size_t groups;
} findings;

typedef struct {
    const cf_call *call;
    const cf_tensor *const *candidates;
    cf_query_scaling scalings[CF_MAX_READINGS];
    size_t reference_count, rows, blocks, block_bytes;
    char *scratch;
    findings *by_block;
    row_bias *by_row;
    // Of the pass in hand.
    cf_sum_model model;
    cf_dtype score_dtype;
    size_t reference, step;
    bool is_brief, is_quick;
    uint8_t *marks;                // NULL, or what each whole pass fills in.
    size_t marked_reference;       // Of the last such pass, or CF_MAX_READINGS.
    cf_row_statistics *statistics; // NULL, or of every row.
} judge;

static bool is_marking(const judge *work) { return work->marks && work->step == 1; }

// Online attention's output is judged as if it were finished, by the sum that goes with it.
static double divisor_of(const judge *work, const cf_reference *block, size_t lane) {
    const cf_attention_plan *plan = work->call->plan;
    if (!plan->online) return 1;
    const cf_tensor *sums = work->candidates[2] ? work->candidates[2] : work->call->out[2];
    return *(const float *)cf_element(sums, cf_row_offset(plan, CF_ROW_SUM, &block->batch, block->first_row + lane));
}

static cf_finding judge_element(const judge *work, const cf_judged_row *row, size_t index, cf_tolerance *tolerance,
                                double divisor, cf_tally *tally) {
    const cf_dtype dtype = work->call->out[0]->dtype;
    const uint64_t bits = cf_get(work->candidates[0], index);
    const double y = cf_to_double(dtype, bits), exact = tolerance->exact;
    // A mask of the lowest f32 hides a row in a kernel whose scaling overflows, and in no other.
    if ((row->sum == 0 || row->max < -0x1p100) && (y == 0 || isnan(y))) return (cf_finding){0};
    const bool is_divisible = divisor > 0 && isfinite(divisor);
    cf_deviation deviation = cf_deviation_of(work->call, dtype, bits, cf_get(work->call->out[0], index),
                                             is_divisible ? exact * divisor : exact);
    if (!isfinite(exact)) {
        // A weight that underflows turns an infinite value into NaN. Under a NaN score, some kernels keep an Inf.
        if (row->sum != 0 && isnan(y)) deviation.gap = 0;
    } else if (((const cf_attention_plan *)work->call->plan)->online) {
        deviation.gap = is_divisible ? deviation.gap / divisor : INFINITY;
        deviation.own_gap = 0; // It goes with another sum.
    } else if (deviation.own_gap > tolerance->noise) {
        deviation.own_gap = 0; // It is no rounding, but the recipe's reading of the problem.
    }
    return cf_tally_add(tally, tolerance, deviation);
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
        cf_reference_element element = cf_reference_at(block, lane, n, y);
        const double exact = element.tolerance.exact, size = fabs(exact);
        const cf_finding finding = judge_element(work, row, index, &element.tolerance, divisor, &found->tally);
        unsigned mark = is_marking(work) && cf_note_finding(work->call, index, finding) ? TOO_FAR : 0;
        if (isfinite(exact) && isfinite(y)) {
            const int exponent = CF_MAX((int)(cf_f64_bits(size) >> 52) - 1023, cf_dtypes[dtype].min_exponent);
            const double ulp = cf_pow2(exponent - cf_dtypes[dtype].fraction_bits);
            const double misfit = (y - exact) / (element.sigma + ulp);
            const bool witness = size - floor(size / ulp) * ulp > ulp / 2 + element.drift + element.sigma / 2;
            // A few wrong rows must not choose the reference that the right ones are judged by, so all errors
            // of over four deviations count alike.
            found->misfit += fmin(misfit * misfit, 4 * 4);
            bias.witnesses += witness;
            if (witness && fabs(y) < size) mark |= LOW_WITNESS;
            bias.low_witnesses += mark / LOW_WITNESS;
        }
        if (is_marking(work)) work->marks[index] = (uint8_t)mark;
    }
    work->by_row[block->batch.first_row + number] = bias;
    if (work->statistics && !block->scaling.lifts_mask)
        work->statistics[block->batch.first_row + number] = cf_reference_statistics(block, lane);
    found->weights += isfinite(row->sum) ? row->sum : 0;
    found->keys += (double)row->keys;
    if (isfinite(row->max)) found->largest_score = CF_MAX(fabs(row->max) * M_LN2, found->largest_score);
}

static void judge_blocks(void *context, size_t begin, size_t end, size_t worker) {
    const judge *work = context;
    cf_reference *block = cf_reference_place(work->call, work->scratch + worker * work->block_bytes);
    block->model = work->model;
    block->score_dtype = work->score_dtype;
    block->is_brief = work->is_brief;
    block->is_quick = work->is_quick;
    block->scaling = work->scalings[work->reference];
    block->model.flushes &= !block->scaling.keeps_subnormals;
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
    const size_t tasks = cf_ceil_div(work->blocks, step);
    findings total = {0};
    work->reference = reference;
    work->step = step;
    if (is_marking(work)) work->marked_reference = reference;
    memset(work->by_block, 0, work->blocks * sizeof total);
    memset(work->by_row, 0, work->rows * sizeof(row_bias));
    cf_parallel_for(tasks, cf_reference_grain(work->call, tasks), judge_blocks, work, work->call->progress);
    for (const findings *part = work->by_block; part < work->by_block + work->blocks; part++) {
        cf_tally_merge(&total.tally, &part->tally);
        total.misfit += part->misfit;
        total.weights += part->weights;
        total.keys += part->keys;
        total.largest_score = CF_MAX(part->largest_score, total.largest_score);
    }
    if (!work->call->declared.truncates) test_bias(work->by_row, work->rows, &total);
    return total;
}

static bool passes(const findings *found) { return cf_tally_passes(&found->tally) && found->bias_used <= 1; }

static bool is_conclusive(const findings *found) { return passes(found) && cf_tally_is_conclusive(&found->tally); }

static int merit(const findings *found) { return cf_tally_merit(&found->tally); }

static bool fits_better(const findings *a, const findings *b) {
    return merit(a) != merit(b) ? merit(a) > merit(b) : a->misfit < b->misfit;
}

// Most large outputs pass with room to spare, so the brief allowance decides them. One block picks the reference.
static bool passes_briefly(judge *work, size_t *out_reference, findings *out) {
    work->is_brief = true;
    work->is_quick = cf_suits_quick_sums(work->call);
    for (size_t i = 0; i < work->reference_count; i++) {
        const findings found = pass_over(work, i, work->blocks);
        if (i && !fits_better(&found, out)) continue;
        *out = found;
        *out_reference = i;
    }
    if (is_conclusive(out)) *out = pass_over(work, *out_reference, 1);
    work->is_brief = work->is_quick = false;
    return is_conclusive(out);
}

static size_t glancing_step(const judge *work) {
    return work->call->sample.step ? 1 : (work->blocks / GLANCED_BLOCKS) | 1;
}

// Both are of the same blocks.
static bool is_earned(const judge *work, size_t reference, const findings *found, const findings *exact) {
    return !work->scalings[reference].must_be_nearer || found->misfit < exact->misfit;
}

// The exact reference, if it passes; else the one that fits best. A glance at a few blocks says which to try first,
// and which cannot pass.
static size_t choose_reference(judge *work, findings *out) {
    const size_t step = glancing_step(work);
    findings found[CF_MAX_READINGS] = {0};
    size_t best = 0;
    if (step > 1 && passes_briefly(work, &best, out)) return best;
    best = 0;
    for (size_t i = 0; i < work->reference_count; i++) {
        found[i] = pass_over(work, i, step);
        if (fits_better(&found[i], &found[best]) && is_earned(work, i, &found[i], found)) best = i;
    }
    if (step > 1) found[best] = pass_over(work, best, 1);
    const size_t first = best;
    for (size_t i = 0; step > 1 && !is_conclusive(&found[first]) && i < work->reference_count; i++) {
        if (i == first || !cf_tally_passes(&found[i].tally)) continue;
        found[i] = pass_over(work, i, 1);
        if (fits_better(&found[i], &found[best]) && (first || is_earned(work, i, &found[i], found))) best = i;
    }
    if (!passes(&found[best]) && passes(&found[0])) best = 0;
    *out = found[best];
    return best;
}

// How the output fares under a wider model. A glance settles it for most outputs that would fail.
static findings try_declaration(judge *wider) {
    findings found = {0};
    bool may_pass = false;
    wider->statistics = NULL;
    wider->marks = NULL;
    for (size_t i = 0; !may_pass && i < wider->reference_count; i++) {
        found = pass_over(wider, i, glancing_step(wider));
        may_pass = cf_tally_passes(&found.tally);
    }
    if (may_pass) choose_reference(wider, &found);
    return found;
}

// Two roundings of a score move its weight by at most 2 u times its size. Twice that leaves room for the rest, and for
// a bias that makes the scores smaller than their products.
static bool may_be_of_scores(const findings *given, cf_dtype input) {
    return cf_tally_error(&given->tally) <= 4 * cf_roundoff(input) * (given->largest_score + 1);
}

// A declaration is worth naming if it gives a conclusive pass. Eager attention is so common, and 16-bit scores so
// coarse where they are large, that score_dtype is named even if it only lifts a failure.
static cf_text find_hint(const judge *work, const findings *given) {
    const cf_dtype input = ((const cf_attention_plan *)work->call->plan)->coarsest;
    const char *name = cf_dtype_name(input);
    cf_text hint = {0};
    if (!cf_is_16_bit_float(input)) return hint;
    if (!work->score_dtype && may_be_of_scores(given, input)) {
        judge wider = *work;
        wider.score_dtype = input;
        const findings found = try_declaration(&wider);
        if (is_conclusive(&found) || (passes(&found) && !passes(given)))
            hint = cf_format(
                "it would %s with score_dtype=%s, if the kernel keeps scores in 16 bits as eager attention does",
                is_conclusive(&found) ? "pass" : "be inconclusive", name);
    }
    if (work->model.partial_unit == 0 && cf_tally_may_be_mended(&given->tally)) {
        judge wider = *work;
        cf_declare_partials(&wider.model, input);
        const findings found = try_declaration(&wider);
        if (is_conclusive(&found))
            cf_append(&hint, "%sit would pass with partial_dtype=%s, if it keeps partial results in 16 bits",
                      hint.text[0] ? "; or " : "", name);
    }
    return hint;
}

static void report(judge *work, size_t reference, const findings *found, cf_allowance *out) {
    out->reference = cf_format("%s", work->scalings[reference].text);
    if (work->scalings[reference].rounds_cache) cf_append(&out->reference, ", with the scaled cache rounded");
    cf_tally_report(&found->tally,
                    found->tally.unexplained
                        ? "a kernel that lets NaN leak from hidden keys should select, not multiply by 0; to judge the "
                          "rest of it, put finite numbers there"
                        : "use fewer keys and scores of moderate size; or name the kernel's recipe, kv_tile and target",
                    out);
    if (found->groups >= FEWEST_GROUPS && !work->call->declared.truncates) {
        out->tests[out->test_count].name = "bias";
        out->tests[out->test_count++].used = found->bias_used;
    }
    if (!is_conclusive(found) && out->detail != CF_TERSE) out->hint = find_hint(work, found);
    if (!is_conclusive(found) || out->caveat.text[0]) return;
    if (found->weights > found->keys / 2)
        out->caveat = cf_format("too flat to tell much: the weights are nearly equal, so a wrong scale can pass");
    else if (found->groups < FEWEST_GROUPS && cf_is_narrow_float(work->call->out[0]->dtype))
        out->caveat = cf_format("too few rows for the bias test (%zu of %d), so truncation can pass", found->groups,
                                FEWEST_GROUPS);
}

static void judge_output(judge *work, uint8_t *rejected) {
    const size_t count = work->call->out[0]->count;
    findings found = {0};
    work->reference_count = cf_list_readings(work->call, work->scalings);
    memset(rejected, 0, count);
    work->marks = rejected;
    work->marked_reference = CF_MAX_READINGS;
    const size_t reference = choose_reference(work, &found);
    if (work->call->allowance) report(work, reference, &found, work->call->allowance);
    const cf_allowance *allowance = work->call->allowance;
    const bool needs_marks = !passes(&found) || (allowance && (allowance->shares || allowance->doubted));
    if (needs_marks && work->marked_reference != reference) pass_over(work, reference, 1);
    if (passes(&found)) {
        memset(rejected, 0, count);
        return;
    }
    const unsigned failing = found.bias_used > 1 ? TOO_FAR | LOW_WITNESS : TOO_FAR;
    for (size_t i = 0; i < count; i++) rejected[i] = (rejected[i] & failing) != 0;
}

bool cf_attention_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    if (result) return cf_attention_allow_statistic(call, candidates, result, rejected);
    const bool may_have_artefacts = call->out[0]->dtype == CF_F64 || isinf(cf_largest_magnitude(call->out[0]));
    if (!call->out[0]->count || !(may_have_artefacts || cf_call_needs_judge(call, rejected, call->out[0]->count)))
        return true;
    cf_attention_plan *plan = call->plan;
    if (candidates[1] && !plan->judged_rows) {
        plan->judged_rows = cf_alloc(call->arena, call->out[1]->count, sizeof(cf_row_statistics), call->error);
        if (!plan->judged_rows) return false;
    }
    judge work = {call,
                  candidates,
                  .rows = call->out[1]->count,
                  .blocks = cf_reference_blocks(call),
                  .block_bytes = cf_reference_bytes(call),
                  .model = cf_sum_model_of(call, &plan->unit),
                  .score_dtype = call->declared.score_dtype,
                  .statistics = plan->judged_rows};
    cf_arena arena = {0};
    work.scratch = cf_alloc_buffer(&arena, cf_worker_count() * work.block_bytes, call->where, call->error);
    work.by_block = cf_alloc(&arena, work.blocks, sizeof(findings), call->error);
    work.by_row = cf_alloc(&arena, work.rows, sizeof(row_bias), call->error);
    const bool ready = work.scratch && work.by_block && work.by_row;
    if (ready) judge_output(&work, rejected);
    cf_arena_release(&arena);
    return ready;
}
