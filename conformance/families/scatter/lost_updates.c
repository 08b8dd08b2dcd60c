// Scatters that lose updates: any of them, or all but one of each group.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/scatter/scatter.h"
#include "ops/judging/combiner.h"
#include "ops/scatter/scatter.h"

enum { MAX_VALUES = 1 << 16, TABLE_SIZE = 4 * MAX_VALUES, MAX_WORK = 1 << 26 };

// The values that subsets of the updates give.
typedef struct {
    uint64_t values[MAX_VALUES];
    uint32_t table[TABLE_SIZE]; // Indices into `values`, each marked by the place that points to it.
    uint32_t places[MAX_VALUES];
    size_t count, work;
} reachable;

static uint32_t place_of(const reachable *set, uint64_t value, bool *out_found) {
    for (uint32_t place = (uint32_t)(value * 0x9e3779b97f4a7c15 >> 46);; place = (place + 1) % TABLE_SIZE) {
        const uint32_t index = set->table[place];
        const bool taken = index < set->count && set->places[index] == place;
        *out_found = taken && set->values[index] == value;
        if (!taken || *out_found) return place;
    }
}

static bool holds(const reachable *set, uint64_t value) {
    bool found;
    place_of(set, value, &found);
    return found;
}

static void add(reachable *set, uint64_t value) {
    bool found;
    const uint32_t place = place_of(set, value, &found);
    if (found || set->count == MAX_VALUES) return;
    set->table[place] = (uint32_t)set->count;
    set->places[set->count] = place;
    set->values[set->count++] = value;
}

// Returns whether the updates are all the same, as in counting.
static bool gather(reachable *set, const cf_call *call, const size_t *next, size_t first, size_t place) {
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *updates = call->in[CF_UPDATES];
    bool counts = true;
    set->count = 0;
    const bool is_omitted = plan->omits_original && first != CF_MASKED;
    add(set, is_omitted ? cf_scatter_identity(plan->op, updates->dtype) : cf_get(call->in[CF_ORIGINAL], place));
    for (size_t update = first; update != CF_MASKED && set->work < MAX_WORK; update = next[update]) {
        const uint64_t bits = cf_get(updates, update * plan->slice + place % plan->slice);
        counts &= bits == cf_get(updates, first * plan->slice + place % plan->slice);
        set->work += set->count;
        for (size_t i = set->count; i-- > 0;) {
            uint64_t combined;
            if (!cf_expression_evaluate(&plan->combiner, (const uint64_t[]){bits, set->values[i]}, &combined))
                add(set, combined);
        }
    }
    return counts;
}

// Many updates can give nearly any value. That shows nothing, so some element must have a neighbour that they cannot
// give.
bool cf_lose_updates(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, 0);
    if (!theirs || !cf_attempt_run(suspect->attempt, call)) return false;
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    reachable *set = cf_alloc(call->arena, 1, sizeof *set, call->error);
    size_t *first = cf_alloc(call->arena, plan->slots + plan->updates, sizeof *first, call->error);
    uint8_t *wrong = cf_alloc(call->arena, result->count, 1, call->error);
    if (!set || !first || !wrong) return false;
    size_t *next = first + plan->slots;
    memset(first, 0xff, plan->slots * sizeof *first);
    for (size_t update = plan->updates; update-- > 0;) {
        if (plan->destinations[update] == CF_MASKED) continue;
        next[update] = first[plan->destinations[update]];
        first[plan->destinations[update]] = update;
    }
    for (size_t i = 0; i < result->count; i++) wrong[i] = cf_get(result, i) != cf_get(theirs, i);
    if (!cf_scatter_allow(call, &theirs, 0, wrong)) return false;
    bool telling = false;
    for (size_t i = 0; i < result->count; i++) {
        const uint64_t bits = cf_get(theirs, i);
        if (wrong[i] && cf_ulp_distance(result->dtype, bits, cf_get(result, i))) {
            const bool counts = gather(set, call, next, first[i / plan->slice], i);
            if (!holds(set, bits)) return false;
            telling |= counts || !holds(set, bits + 1) || !holds(set, bits - 1);
        }
        cf_set(result, i, bits);
    }
    return telling;
}

// Threads that run together all read the old value, so one of them prevails: the first or the last.
bool cf_race_in_groups(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    if (!cf_attempt_run(suspect->attempt, call)) return false;
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *result = call->out[0], *updates = call->in[CF_UPDATES];
    const bool last_wins = suspect->variant % 2;
    const size_t group = suspect->variant < 2 ? CF_MAX(updates->count, 1U) : (size_t)2 << suspect->variant / 2;
    size_t *written_by = cf_alloc(call->arena, result->count, sizeof *written_by, call->error);
    if (!written_by || plan->unique || cf_combiner_operator(&plan->combiner) == CF_VARIABLE) return false;
    cf_scatter_begin(call);
    for (size_t first = 0; first < updates->count; first += group) {
        const size_t end = CF_MIN(first + group, updates->count);
        for (size_t turn = first; turn < end; turn++) {
            const size_t i = last_wins ? first + end - 1 - turn : turn, slot = plan->destinations[i / plan->slice];
            const size_t place = slot * plan->slice + i % plan->slice;
            uint64_t combined;
            if (slot == CF_MASKED || written_by[place] == end) continue;
            if (cf_expression_evaluate(&plan->combiner, (const uint64_t[]){cf_get(updates, i), cf_get(result, place)},
                                       &combined))
                return false;
            cf_set(result, place, combined);
            written_by[place] = end;
        }
    }
    cf_append(&suspect->text, ": of those to one place, only the %s counts", last_wins ? "last" : "first");
    if (suspect->variant >= 2) cf_append(&suspect->text, " in each group of %zu", group);
    return true;
}

// How much the squared error of a slot falls if this update is left out.
static double gain_of_losing(const cf_tensor *updates, size_t update, size_t slice, const double *excess) {
    double gain = 0;
    for (size_t i = 0; i < slice; i++) {
        const double x = cf_to_double(updates->dtype, cf_get(updates, update * slice + i));
        gain += x * (2 * excess[i] - x);
    }
    return gain;
}

// For sums in any order: masks, in rounds, the update of each slot that accounts best for its error. A slice of several
// elements is what makes the choice more than a guess.
bool cf_lose_whole_updates(cf_suspect *suspect) {
    enum { ROUNDS = 4, NARROWEST = 4 };
    cf_call *call = suspect->call;
    const cf_call *given = cf_original_call(suspect->attempt, call);
    const cf_scatter_plan *plan = given->plan;
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, 0), *updates = call->in[CF_UPDATES];
    if (!theirs || plan->slice < NARROWEST || cf_combiner_operator(&plan->combiner) != CF_ADD) return false;
    cf_tensor *mask = cf_alloc(call->arena, 1, sizeof *mask, call->error);
    uint8_t *kept = cf_alloc(call->arena, plan->updates, 1, call->error);
    double *excess = cf_alloc(call->arena, theirs->count, sizeof *excess, call->error);
    struct {
        double gain;
        size_t update;
    } *best = cf_alloc(call->arena, plan->slots, sizeof *best, call->error);
    if (!mask || !kept || !excess || !best) return false;
    for (size_t i = 0; i < theirs->count; i++)
        excess[i] =
            cf_to_double(theirs->dtype, cf_get(given->out[0], i)) - cf_to_double(theirs->dtype, cf_get(theirs, i));
    for (size_t update = 0; update < plan->updates; update++) kept[update] = plan->destinations[update] != CF_MASKED;
    size_t lost = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        memset(best, 0, plan->slots * sizeof *best);
        for (size_t update = 0; update < plan->updates; update++) {
            const size_t slot = plan->destinations[update];
            const double gain =
                kept[update] ? gain_of_losing(updates, update, plan->slice, excess + slot * plan->slice) : 0;
            if (!(gain > 0 && gain > best[slot].gain)) continue;
            best[slot].gain = gain;
            best[slot].update = update;
        }
        for (size_t slot = 0; slot < plan->slots; slot++) {
            if (best[slot].gain == 0) continue;
            kept[best[slot].update] = false;
            lost++;
            for (size_t i = 0; i < plan->slice; i++)
                excess[slot * plan->slice + i] -=
                    cf_to_double(updates->dtype, cf_get(updates, best[slot].update * plan->slice + i));
        }
    }
    *mask = (cf_tensor){"mask", .dtype = CF_BOOL, .shape = plan->batch, .count = plan->updates, .data = kept};
    call->in[CF_UPDATE_MASK] = mask;
    cf_append(&suspect->text, ": %zu of the %zu never arrive; is the combining atomic?", lost, plan->updates);
    return lost;
}
