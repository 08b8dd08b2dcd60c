// scatter under `allowed`: the updates to one slot may come in any order.
#include "interp/numbers/conversion.h"
#include "ops/judging/executions.h"
#include "ops/scatter/scatter.h"

// Slots are dealt to a fixed number of parts, so that no finding depends on the number of threads.
enum { PARTS = 16 };

typedef struct {
    const cf_call *call;
    const cf_tensor *theirs;
    uint8_t *rejected;
    cf_combining how;
    size_t *starts, *updates; // A slot's updates are updates[starts[slot]] up to updates[starts[slot + 1]], in order.
    size_t most_values, parts;
    uint64_t *values; // For each part.
    cf_order_judge judges[PARTS];
} job;

static bool order_is_free(const cf_scatter_plan *plan) {
    const cf_operator op = cf_combiner_operator(&plan->combiner);
    if (op == CF_ADD || op == CF_MULTIPLY) return !cf_is_float(plan->combiner.dtype);
    return op == CF_MINIMUM || op == CF_MAXIMUM || op == CF_BIT_AND || op == CF_BIT_OR || op == CF_BIT_XOR ||
           op == CF_AND || op == CF_OR;
}

// A counting sort of the updates by slot.
static bool list_updates(job *work, cf_arena *arena) {
    const cf_scatter_plan *plan = work->call->plan;
    size_t *starts = work->starts = cf_alloc(arena, plan->slots + 2, sizeof(size_t), work->call->error);
    work->updates = cf_alloc(arena, plan->updates, sizeof(size_t), work->call->error);
    if (!starts || !work->updates) return false;
    for (size_t update = 0; update < plan->updates; update++)
        if (plan->destinations[update] != CF_MASKED) starts[plan->destinations[update] + 2]++;
    for (size_t slot = 0; slot < plan->slots; slot++) {
        work->most_values = CF_MAX(work->most_values, 1 + starts[slot + 2]);
        starts[slot + 2] += starts[slot + 1];
    }
    for (size_t update = 0; update < plan->updates; update++)
        if (plan->destinations[update] != CF_MASKED) work->updates[starts[plan->destinations[update] + 1]++] = update;
    return true;
}

// Under `replace`, any one of the updates may come last.
static bool is_an_update(const job *work, const uint64_t values[], size_t count, uint64_t theirs) {
    const cf_dtype dtype = work->how.result;
    const bool any_nan = (work->theirs->loose_nans || work->call->out[0]->loose_nans) && cf_is_nan(dtype, theirs);
    for (size_t i = 1; i < count; i++)
        if (values[i] == theirs || (any_nan && cf_is_nan(dtype, values[i]))) return true;
    return false;
}

static void judge_element(const job *work, cf_order_judge *judge, uint64_t *values, size_t place) {
    const cf_call *call = work->call;
    const size_t slice = ((const cf_scatter_plan *)call->plan)->slice, slot = place / slice;
    const size_t *updates = work->updates + work->starts[slot], count = 1 + work->starts[slot + 1] - work->starts[slot];
    const uint64_t own = cf_get(call->out[0], place), theirs = cf_get(work->theirs, place);
    if (count <= 2) return;
    if (!work->rejected[place]) {
        cf_order_judge_accept(judge, &work->how, own);
        return;
    }
    values[0] = cf_get(call->in[CF_ORIGINAL], place);
    for (size_t i = 1; i < count; i++) values[i] = cf_get(call->in[CF_UPDATES], updates[i - 1] * slice + place % slice);
    if (work->how.op == CF_VARIABLE) {
        work->rejected[place] = !is_an_update(work, values, count, theirs);
        return;
    }
    const cf_conversion widen = {.from = work->how.result, .to = work->how.accumulator};
    for (size_t i = 0; widen.from != widen.to && i < count; i++) values[i] = cf_convert_one(&widen, values[i]);
    work->rejected[place] = cf_no_order_gives(judge, &work->how, values, count, own, theirs);
}

static void judge_parts(void *context, size_t begin, size_t end, size_t worker) {
    job *work = context;
    const size_t count = work->theirs->count, share = cf_ceil_div(count, work->parts);
    for (size_t part = begin; part < end; part++)
        for (size_t place = part * share; place < CF_MIN((part + 1) * share, count); place++)
            judge_element(work, &work->judges[part], work->values + part * work->most_values, place);
}

bool cf_scatter_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_scatter_plan *plan = call->plan;
    if (plan->unique || order_is_free(plan) || !memchr(rejected, 1, call->out[0]->count)) return true;
    job work = {call,
                candidates[0],
                rejected,
                {plan->combiner, cf_combiner_operator(&plan->combiner), plan->combiner.dtype, call->out[0]->dtype},
                .parts = call->in[CF_UPDATES]->count < 1 << 12 ? 1 : PARTS};
    cf_arena scratch = {0};
    bool ready = list_updates(&work, &scratch);
    // One crowded slot would give every part room for all the updates.
    if (work.most_values * PARTS > call->in[CF_UPDATES]->count) work.parts = 1;
    work.values = ready ? cf_alloc(&scratch, work.parts * work.most_values, sizeof(uint64_t), call->error) : NULL;
    ready = work.values;
    for (size_t part = 0; ready && part < work.parts; part++)
        ready = cf_order_judge_init(&work.judges[part], work.most_values, &scratch, call->error);
    if (ready) {
        cf_parallel_for(work.parts, 1, judge_parts, &work, call->progress);
        cf_order_judges_report(work.judges, work.parts,
                               "give each slot fewer updates, or small whole numbers, whose sums are exact", call);
    }
    cf_arena_release(&scratch);
    return ready;
}
