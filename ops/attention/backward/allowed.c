// `allowed` for attention_backward: each gradient against the first reading of the problem that it fits.
#include "interp/numbers/real.h"
#include "interp/tensors/random.h"
#include "ops/attention/backward/gradient_judge.h"

#include <stdlib.h>

enum { READINGS = 7 };

typedef struct {
    cf_gradient_problem problem;
    const cf_tensor *theirs;
    cf_role role;
    size_t blocks;
    cf_gradient_block **spaces;
    cf_tally *by_block;
    uint8_t *marks; // Without them, a pass stops at its first failure.
    atomic_bool failed;
} judge;

typedef struct {
    uint64_t hash;
    size_t index;
} hashed_line;

static int by_hash(const void *a, const void *b) {
    const uint64_t first = ((const hashed_line *)a)->hash, second = ((const hashed_line *)b)->hash;
    return (first > second) - (first < second);
}

static bool count_copies(cf_gradient_problem *problem, cf_arena *arena) {
    const cf_call *call = problem->call;
    const cf_geometry *geometry = call->plan;
    const cf_attention_tensor input = problem->result == CF_GRAD_QUERY ? CF_KEY : CF_QUERY;
    const size_t head = geometry->size[CF_HEAD];
    hashed_line *lines =
        cf_alloc(arena, geometry->size[input == CF_KEY ? CF_KEYS : CF_ROWS], sizeof *lines, call->error);
    problem->copies = cf_alloc(arena, call->in[input]->count / head, sizeof *problem->copies, call->error);
    if (!lines || !problem->copies) return false;
    for (size_t number = 0; number < geometry->size[CF_BATCH]; number++) {
        const cf_batch batch = cf_batch_of(call, number);
        const size_t count = input == CF_KEY ? batch.keys : batch.rows;
        for (size_t i = 0; i < count; i++) {
            lines[i] = (hashed_line){0, cf_copies_index(call, input, &batch, i)};
            for (size_t n = 0; n < head; n++)
                lines[i].hash = cf_random_word(lines[i].hash, cf_get(call->in[input], lines[i].index * head + n), 0);
        }
        qsort(lines, count, sizeof *lines, by_hash);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && lines[end].hash == lines[first].hash) end++;
            for (size_t i = first; i < end; i++) problem->copies[lines[i].index] = (uint32_t)(end - first);
        }
    }
    return true;
}

static void describe_rows(void *context, size_t begin, size_t end, size_t worker) {
    const judge *work = context;
    for (size_t number = begin; number < end; number++) {
        cf_batch batch;
        cf_range rows;
        if (cf_find_block(work->problem.call, CF_ROWS, CF_GRADIENT_BLOCK, number, &batch, &rows))
            cf_gradient_describe_rows(work->spaces[worker], &work->problem, &batch, rows);
    }
}

static cf_finding judge_element(const judge *work, size_t index, const cf_tolerance *tolerance, cf_tally *tally) {
    const cf_call *call = work->problem.call;
    const cf_dtype dtype = work->theirs->dtype;
    const uint64_t bits = cf_get(work->theirs, index), own_bits = cf_get(call->out[work->problem.result], index);
    cf_deviation deviation = cf_deviation_of(call, dtype, bits, own_bits, tolerance->exact);
    if (!isfinite(tolerance->exact) && !isfinite(cf_to_double(dtype, bits))) deviation.gap = 0;
    // The interpreter uses the given output and lse, so it is no sample of a kernel that does not.
    if (work->problem.reading.recomputes) {
        deviation.own_gap = 0;
        deviation.is_legal &= !isfinite(deviation.gap);
    }
    return cf_tally_add(tally, tolerance, deviation);
}

static void judge_blocks(void *context, size_t begin, size_t end, size_t worker) {
    judge *work = context;
    const cf_call *call = work->problem.call;
    const size_t width = cf_line_width(call, work->problem.result);
    for (size_t number = begin; number < end && (work->marks || !work->failed); number++) {
        cf_batch batch;
        cf_range lines;
        if (!cf_find_block(call, work->role, CF_GRADIENT_BLOCK, number, &batch, &lines)) continue;
        cf_gradient_sum(work->spaces[worker], &work->problem, &batch, lines);
        for (size_t line = lines.first; line < lines.end; line++) {
            const size_t start = cf_line_offset(call, work->problem.result, &batch, line);
            for (size_t n = 0; n < width; n++) {
                const cf_tolerance tolerance = cf_gradient_at(work->spaces[worker], line - lines.first, n);
                const cf_finding finding = judge_element(work, start + n, &tolerance, &work->by_block[number]);
                if (cf_finding_fails(finding)) work->failed = true;
                if (work->marks) work->marks[start + n] = cf_note_finding(call, start + n, finding);
            }
        }
    }
}

static cf_tally pass_over(judge *work, const cf_gradient_reading *reading, uint8_t *marks) {
    const cf_call *call = work->problem.call;
    cf_tally total = {0};
    work->problem.reading = *reading;
    work->marks = marks;
    work->failed = false;
    memset(work->by_block, 0, work->blocks * sizeof total);
    cf_parallel_for(cf_block_count(call, CF_ROWS, CF_GRADIENT_BLOCK), 1, describe_rows, work, call->progress);
    cf_parallel_for(work->blocks, 1, judge_blocks, work, call->progress);
    for (size_t i = 0; i < work->blocks; i++) cf_tally_merge(&total, &work->by_block[i]);
    return total;
}

static size_t list_readings(const cf_gradient_problem *problem, cf_gradient_reading out[READINGS]) {
    const cf_attention_plan *plan = problem->call->plan;
    const double base2 = plan->scale * M_LOG2E;
    const cf_gradient_reading readings[] = {
        {"the exact gradient for the given output and lse"},
        {"the exact gradient, with the output and lse computed anew", true},
        {"the exact gradient, with its running sums in 16 bits as in PyTorch's CPU kernel", .rounds_partials = true},
        {"the gradient with key * (scale * log2 e) rounded, as in Triton's tutorial", false, CF_KEY, base2},
        {"the gradient with query * scale rounded", false, CF_QUERY, plan->scale},
        {"the gradient with query * (scale * log2 e) rounded", false, CF_QUERY, base2}};
    memcpy(out, readings, sizeof readings);
    size_t count = plan->coarsest == CF_F32 ? 2 : CF_COUNT(readings);
    if (problem->model.flushes)
        out[count++] =
            (cf_gradient_reading){"the exact gradient, with subnormal inputs kept", true, .keeps_subnormals = true};
    return count;
}

// As for the forward pass, a declaration is named if it gives a conclusive pass, and score_dtype if it lifts a failure.
static cf_text find_hint(judge *work, const cf_gradient_reading readings[], const cf_tally *given) {
    const cf_dtype input = ((const cf_attention_plan *)work->problem.call->plan)->coarsest;
    for (int scores = 0; cf_is_16_bit_float(input) && scores < 2; scores++) {
        const cf_gradient_problem declared = work->problem;
        if (scores)
            work->problem.score_dtype = input;
        else
            cf_declare_partials(&work->problem.model, input);
        // A kernel that keeps its scores is one that takes the softmax itself.
        const cf_tally tally = pass_over(work, &readings[scores], NULL);
        work->problem = declared;
        const bool is_conclusive = cf_tally_is_conclusive(&tally);
        if (is_conclusive || (scores && cf_tally_merit(&tally) > cf_tally_merit(given)))
            return cf_format("it would %s with %s_dtype=%s, if the kernel keeps %s in 16 bits",
                             is_conclusive ? "pass" : "be inconclusive", scores ? "score" : "partial",
                             cf_dtype_name(input), scores ? "scores" : "partial results");
    }
    return (cf_text){0};
}

// The marks that it leaves alone are those of keys past their sequence's length, whose gradient is a zero.
static void judge_result(judge *work, uint8_t *rejected) {
    const cf_call *call = work->problem.call;
    cf_gradient_reading readings[READINGS];
    const size_t count = list_readings(&work->problem, readings);
    size_t best = 0;
    for (size_t i = 0; cf_input(call, CF_KV_LENGTH) && i < work->theirs->count; i++)
        rejected[i] = cf_to_double(work->theirs->dtype, cf_get(work->theirs, i)) != 0;
    cf_tally found = pass_over(work, &readings[0], rejected);
    for (size_t i = 1; i < count && !cf_tally_is_conclusive(&found); i++) {
        const cf_tally tally = pass_over(work, &readings[i], NULL);
        if (cf_tally_merit(&tally) <= cf_tally_merit(&found)) continue;
        found = pass_over(work, &readings[best = i], rejected);
    }
    if (!call->allowance) return;
    call->allowance->reference = cf_format("%s", readings[best].text);
    cf_tally_report(&found,
                    "use scores of moderate size, values and keys that differ, gradients far from underflow, and "
                    "finite numbers in hidden keys",
                    call->allowance);
    if ((!cf_tally_passes(&found) || cf_tally_may_be_mended(&found)) && call->allowance->detail != CF_TERSE)
        call->allowance->hint = find_hint(work, readings, &found);
}

static bool allocate(judge *work, cf_arena *arena) {
    const cf_call *call = work->problem.call;
    work->problem.rows = cf_alloc(arena, cf_input(call, CF_FORWARD_LSE)->count, sizeof(cf_gradient_row), call->error);
    work->by_block = cf_alloc(arena, work->blocks, sizeof(cf_tally), call->error);
    work->spaces = cf_alloc(arena, cf_worker_count(), sizeof(cf_gradient_block *), call->error);
    if (!work->problem.rows || !work->by_block || !work->spaces) return false;
    for (size_t i = 0; i < cf_worker_count(); i++) {
        work->spaces[i] = cf_gradient_block_new(call, arena);
        if (!work->spaces[i]) return false;
    }
    return count_copies(&work->problem, arena);
}

bool cf_backward_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_tensor *own = call->out[result];
    const bool may_have_artefacts = own->dtype == CF_F64 || isinf(cf_largest_magnitude(own));
    if (!own->count || !(may_have_artefacts || cf_call_needs_judge(call, rejected, own->count))) return true;
    const cf_role role = result == CF_GRAD_QUERY ? CF_ROWS : CF_KEYS;
    judge work = {{call, result, cf_sum_model_of(call, cf_attention_unit(call)), call->declared.score_dtype},
                  candidates[result],
                  role,
                  cf_block_count(call, role, CF_GRADIENT_BLOCK)};
    cf_arena arena = {0};
    const bool ready = allocate(&work, &arena);
    if (ready) judge_result(&work, rejected);
    cf_arena_release(&arena);
    return ready;
}
