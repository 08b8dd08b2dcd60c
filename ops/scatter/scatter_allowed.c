// scatter under `allowed`: the updates to one slot may come in any order.
#include "interp/numbers/conversion.h"
#include "ops/judging/executions.h"
#include "ops/scatter/scatter.h"

// Slots are dealt to a fixed number of parts, so that no finding depends on the number of threads.
enum { PARTS = 16, MOST_COLUMNS = 64, TERMS_AT_ONCE = 1 << 12 };

typedef struct {
    const cf_call *call;
    const cf_tensor *theirs;
    uint8_t *rejected;
    cf_combining how;
    size_t *starts, *updates; // A slot's updates are updates[starts[slot]] up to updates[starts[slot + 1]], in order.
    size_t most_values, parts;
    size_t columns; // Of a slot, so many are read at once.
    double *terms;  // For each part.
    cf_order_judge judges[PARTS];
} job;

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

// What goes into one element: the start, and then the updates.
typedef struct {
    size_t place, count;
    const size_t *updates;
    uint64_t start;
} element;

static element element_at(const job *work, size_t slot, size_t column) {
    const cf_scatter_plan *plan = work->call->plan;
    const size_t place = slot * plan->slice + column, count = 1 + work->starts[slot + 1] - work->starts[slot];
    const uint64_t start = plan->omits_original ? cf_scatter_identity(plan->op, work->how.result)
                                                : cf_get(work->call->in[CF_ORIGINAL], place);
    return (element){place, count, work->updates + work->starts[slot], start};
}

static uint64_t value_of(const job *work, const element *of, size_t i) {
    const size_t slice = ((const cf_scatter_plan *)work->call->plan)->slice;
    return i ? cf_get(work->call->in[CF_UPDATES], of->updates[i - 1] * slice + of->place % slice) : of->start;
}

static bool is_among(const job *work, const element *of, size_t first, uint64_t theirs) {
    const cf_dtype dtype = work->how.result;
    const bool any_nan = (work->theirs->loose_nans || work->call->out[0]->loose_nans) && cf_is_nan(dtype, theirs);
    for (size_t i = first; i < of->count; i++)
        if (value_of(work, of, i) == theirs || (any_nan && cf_is_nan(dtype, value_of(work, of, i)))) return true;
    return false;
}

// For a combiner that has no exact result, and other bits than the interpreter's.
static bool is_rejected(const job *work, cf_order_judge *judge, const element *of) {
    const cf_dtype dtype = work->how.result;
    const uint64_t own = cf_get(work->call->out[0], of->place), theirs = cf_get(work->theirs, of->place);
    // Under `replace`, any one of the updates may come last. PyTorch's amax and amin let the two zeros tie.
    if (work->how.op == CF_VARIABLE) return !is_among(work, of, 1, theirs);
    if (((const cf_scatter_plan *)work->call->plan)->keeps_nans)
        return cf_to_double(dtype, own) != cf_to_double(dtype, theirs) || !is_among(work, of, 0, theirs);
    const cf_conversion widen = {.from = dtype, .to = work->how.accumulator};
    uint64_t values[CF_ENUMERATED_UPDATES + 1]; // No more are searched.
    for (size_t i = 0; i < CF_MIN(of->count, CF_COUNT(values)); i++)
        values[i] = cf_convert_one(&widen, value_of(work, of, i));
    return cf_no_order_gives(judge, &work->how, values, of->count, theirs);
}

// Reads some columns of a slot along the updates' rows, so that each column's terms lie together.
static void judge_totals(const job *work, cf_order_judge *judge, double *terms, size_t slot, size_t first,
                         size_t columns) {
    const cf_call *call = work->call;
    const cf_tensor *updates = call->in[CF_UPDATES];
    const size_t slice = ((const cf_scatter_plan *)call->plan)->slice;
    const element head = element_at(work, slot, first);
    for (size_t i = 1; i < head.count; i++) {
        double row[MOST_COLUMNS];
        cf_read_doubles(call->isa, updates->dtype, cf_element(updates, head.updates[i - 1] * slice + first), 1, row,
                        columns);
        for (size_t column = 0; column < columns; column++) terms[column * head.count + i] = row[column];
    }
    for (size_t column = 0; column < columns; column++, terms += head.count) {
        const size_t place = head.place + column;
        terms[0] = cf_to_double(work->how.result, element_at(work, slot, first + column).start);
        const cf_finding finding = cf_judge_total(judge, call, &work->how, terms, head.count,
                                                  cf_get(call->out[0], place), cf_get(work->theirs, place));
        work->rejected[place] = cf_note_finding(call, place, finding);
    }
}

static void judge_piece(job *work, size_t part, size_t slot, size_t first, size_t columns) {
    const element head = element_at(work, slot, first);
    const bool differs = memchr(work->rejected + head.place, 1, columns);
    // One update is rounded once, which leaves nothing to doubt in the interpreter's bits. The first such piece is
    // judged even so, to say what a pass would have caught.
    if (head.count == 1 || (head.count == 2 && !differs && work->judges[part].tally.elements)) return;
    if (cf_is_rounded_total(&work->how)) {
        judge_totals(work, &work->judges[part], work->terms + part * work->columns * work->most_values, slot, first,
                     columns);
        return;
    }
    for (size_t column = first; differs && column < first + columns; column++) {
        const element of = element_at(work, slot, column);
        if (work->rejected[of.place]) work->rejected[of.place] = is_rejected(work, &work->judges[part], &of);
    }
}

static void judge_parts(void *context, size_t begin, size_t end, size_t worker) {
    job *work = context;
    const cf_scatter_plan *plan = work->call->plan;
    const size_t across = cf_ceil_div(plan->slice, work->columns), pieces = plan->slots * across;
    const size_t share = cf_ceil_div(pieces, work->parts);
    for (size_t piece = begin * share; piece < CF_MIN(end * share, pieces); piece++) {
        const size_t first = piece % across * work->columns;
        judge_piece(work, piece / share, piece / across, first, CF_MIN(plan->slice - first, work->columns));
    }
}

bool cf_scatter_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_scatter_plan *plan = call->plan;
    const size_t count = call->out[0]->count;
    job work = {call,
                candidates[0],
                rejected,
                {plan->combiner, plan->op, plan->combiner.dtype, call->out[0]->dtype},
                .parts = call->in[CF_UPDATES]->count < 1 << 12 ? 1 : PARTS};
    const bool has_one_answer = !plan->keeps_nans && (plan->unique || cf_scatter_order_is_free(plan));
    if (cf_is_rounded_total(&work.how) ? !cf_call_needs_judge(call, rejected, count)
                                       : has_one_answer || !memchr(rejected, 1, count))
        return true;
    cf_arena scratch = {0};
    bool ready = list_updates(&work, &scratch);
    // One crowded slot would give every part room for all the updates.
    if (work.most_values * PARTS > call->in[CF_UPDATES]->count) work.parts = 1;
    work.columns = CF_MIN(CF_MAX(TERMS_AT_ONCE / CF_MAX(work.most_values, 1U), 1U), (size_t)MOST_COLUMNS);
    work.terms =
        ready ? cf_alloc(&scratch, work.parts * work.columns * work.most_values, sizeof(double), call->error) : NULL;
    ready = work.terms;
    const size_t fewest = memchr(rejected, 1, count) ? 1 : SIZE_MAX; // The interpreter's own bits need no search.
    for (size_t part = 0; ready && part < work.parts; part++)
        ready = cf_order_judge_init(&work.judges[part], fewest, &scratch, call->error);
    if (ready) {
        cf_parallel_for(work.parts, 1, judge_parts, &work, call->progress);
        cf_order_judges_report(work.judges, work.parts,
                               "give each slot fewer updates, or small whole numbers, whose sums are exact", call);
    }
    cf_arena_release(&scratch);
    return ready;
}
