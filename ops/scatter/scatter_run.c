// scatter: the definition, and a tuned path in which each element of the result belongs to one thread.
#include "interp/numbers/conversion.h"
#include "interp/numbers/number_text.h"
#include "ops/scatter/scatter.h"

#include <stdatomic.h>

// With dim, where the update's one index lies; CF_MASKED if the indices do not reach so far. Also gives the part of
// its slot that the other axes make.
static size_t index_place(const cf_call *call, size_t update, size_t *out_slot) {
    const cf_scatter_plan *plan = call->plan;
    const cf_shape *shape = &call->in[CF_ORIGINAL]->shape;
    size_t at = 0;
    for (size_t axis = plan->depth, span = 1; axis-- > 0; span *= shape->extent[axis]) {
        const size_t coordinate = update % plan->batch.extent[axis];
        if (coordinate >= plan->index_extents[axis]) return CF_MASKED;
        at += coordinate * plan->index_strides[axis];
        if (axis != plan->dim) *out_slot += coordinate * span;
        update /= plan->batch.extent[axis];
    }
    return at;
}

static bool locate_update(cf_call *call, size_t update) {
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *indices = call->in[CF_INDICES], *mask = call->in[CF_UPDATE_MASK];
    const cf_shape *shape = &call->in[CF_ORIGINAL]->shape;
    size_t slot = 0;
    const size_t first = plan->has_dim ? index_place(call, update, &slot) : update * plan->depth;
    plan->destinations[update] = CF_MASKED;
    if (first == CF_MASKED || (mask && !(cf_get(mask, update) & 1))) return true;
    for (size_t i = 0; i < (plan->has_dim ? 1 : plan->depth); i++) {
        const size_t axis = plan->has_dim ? plan->dim : plan->dimension_map[i], at = first + i;
        const size_t index = (size_t)cf_get_int(indices, at);
        if (index >= shape->extent[axis] && plan->drops) return true;
        if (index >= shape->extent[axis])
            return cf_fail_operand(
                       call, CF_INDICES, "indices%s is %s, out of range: axis %zu of 'original' has extent %zu",
                       cf_coordinates_text(&indices->shape, at).text,
                       cf_number_text(indices->dtype, cf_get(indices, at)).text, axis, shape->extent[axis]) ||
                   cf_hint(call->error, "if the kernel skips such updates, set out_of_range to drop");
        slot += axis + 1 == plan->depth ? index : index * cf_shape_span(shape, axis + 1, plan->depth);
    }
    plan->destinations[update] = slot;
    return true;
}

void cf_scatter_begin(const cf_call *call) {
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *result = call->out[0];
    const uint64_t identity = cf_scatter_identity(plan->op, result->dtype);
    cf_parallel_copy(result->data, call->in[CF_ORIGINAL]->data, cf_tensor_bytes(result));
    for (size_t update = 0; plan->omits_original && update < plan->updates; update++)
        for (size_t i = 0; plan->destinations[update] != CF_MASKED && i < plan->slice; i++)
            cf_set(result, plan->destinations[update] * plan->slice + i, identity);
}

// The result has not been written yet, so it lends its memory for a bit per slot.
static bool check_unique(cf_call *call) {
    const cf_scatter_plan *plan = call->plan;
    uint8_t *taken = memset(call->out[0]->data, 0, cf_ceil_div(plan->slots, 8));
    for (size_t update = 0; update < plan->updates; update++) {
        const size_t slot = plan->destinations[update];
        if (slot == CF_MASKED) continue;
        if (!(taken[slot / 8] >> slot % 8 & 1)) {
            taken[slot / 8] |= (uint8_t)(1 << slot % 8);
            continue;
        }
        size_t first = 0;
        while (plan->destinations[first] != slot) first++;
        const cf_shape indexed = cf_shape_slice(&call->in[CF_ORIGINAL]->shape, 0, plan->depth);
        cf_error_set(call->error, call->in[CF_INDICES]->where,
                     "duplicate indices: indices%s and indices%s both name %s, but unique_indices is true",
                     cf_coordinates_text(&plan->batch, first).text, cf_coordinates_text(&plan->batch, update).text,
                     cf_coordinates_text(&indexed, slot).text);
        return cf_hint(call->error, "set 'unique_indices: false' to combine them in order");
    }
    return true;
}

static bool define_scatter(cf_call *call) {
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *updates = call->in[CF_UPDATES], *result = call->out[0];
    cf_scatter_begin(call);
    for (size_t i = 0; i < updates->count; i++) {
        const size_t slot = plan->destinations[i / plan->slice];
        if (slot == CF_MASKED) continue;
        const size_t place = slot * plan->slice + i % plan->slice;
        uint64_t combined;
        const char *fault = cf_expression_evaluate(
            &plan->combiner, (const uint64_t[]){cf_get(updates, i), cf_get(result, place)}, &combined);
        if (fault)
            return cf_fail(call->error, plan->combiner.where, "combiner: %s at updates%s", fault,
                           cf_coordinates_text(&updates->shape, i).text);
        cf_set(result, place, combined);
    }
    return true;
}

typedef struct {
    const cf_call *call;
    size_t parts;
    bool by_columns; // Otherwise the parts are ranges of slots.
    atomic_bool faulted;
} scatter_job;

// What one thread owns.
typedef struct {
    size_t first_slot, slots, first_column, columns;
} part;

static bool owns(part mine, size_t slot) { return slot - mine.first_slot < mine.slots; }

static bool combine(const cf_call *call, const void *updates, void *current, size_t count) {
    const cf_expression *combiner = &((const cf_scatter_plan *)call->plan)->combiner;
    return cf_expression_run(call->isa, combiner, (const cf_run_argument[]){{updates}, {current}}, count, current) ==
           count;
}

static bool scatter_long_slices(const cf_call *call, part mine) {
    const cf_scatter_plan *plan = call->plan;
    const cf_tensor *updates = call->in[CF_UPDATES], *result = call->out[0];
    const size_t ahead = CF_MIN(mine.columns * cf_size(result->dtype), 1024U);
    const void *from = NULL;
    void *to = NULL;
    // Each slice waits until the next has been asked for: its place is one that the CPU cannot guess.
    for (size_t update = 0; update < plan->updates; update++) {
        if (!owns(mine, plan->destinations[update])) continue;
        const char *next_from = cf_element(updates, update * plan->slice + mine.first_column);
        char *next_to = cf_element(result, plan->destinations[update] * plan->slice + mine.first_column);
        for (size_t byte = 0; byte < ahead; byte += 64) {
            __builtin_prefetch(next_from + byte);
            __builtin_prefetch(next_to + byte, 1);
        }
        if (to && !combine(call, from, to, mine.columns)) return false;
        from = next_from;
        to = next_to;
    }
    return !to || combine(call, from, to, mine.columns);
}

// Short slices are gathered into one run, for as long as no two of them may share a slot.
CF_INLINE bool scatter_short_slices(const cf_call *call, part mine, size_t size) {
    enum { STAMPS = 1 << 14 };
    const cf_scatter_plan *plan = call->plan;
    void *updates = call->in[CF_UPDATES]->data, *result = call->out[0]->data;
    uint64_t incoming[CF_RUN_LENGTH], current[CF_RUN_LENGTH];
    size_t places[CF_RUN_LENGTH];
    uint8_t stamps[STAMPS] = {0}, stamp = 0; // A stale stamp only ends a run early.
    for (size_t update = 0; update < plan->updates;) {
        size_t count = 0;
        for (stamp++; update < plan->updates && count + plan->slice <= CF_RUN_LENGTH; update++) {
            const size_t slot = plan->destinations[update];
            if (!owns(mine, slot)) continue;
            if (stamps[slot % STAMPS] == stamp && count) break;
            stamps[slot % STAMPS] = stamp;
            for (size_t i = 0; i < plan->slice; i++, count++) {
                places[count] = slot * plan->slice + i;
                cf_store(size, incoming, count, cf_load(size, updates, update * plan->slice + i));
            }
        }
        for (size_t i = 0; i < count; i++) cf_store(size, current, i, cf_load(size, result, places[i]));
        if (!combine(call, incoming, current, count)) return false;
        for (size_t i = 0; i < count; i++) cf_store(size, result, places[i], cf_load(size, current, i));
    }
    return true;
}

static void scatter_parts(void *context, size_t begin, size_t end, size_t worker) {
    scatter_job *job = context;
    const cf_call *call = job->call;
    const cf_scatter_plan *plan = call->plan;
    const size_t size = cf_size(call->out[0]->dtype), whole = job->by_columns ? plan->slice : plan->slots;
    const size_t share = cf_round_up(cf_ceil_div(whole, job->parts), job->by_columns ? 64 : 1);
    const size_t first = CF_MIN(begin * share, whole), count = CF_MIN(end * share, whole) - first;
    const part mine = job->by_columns ? (part){0, plan->slots, first, count} : (part){first, count, 0, plan->slice};
    bool done;
    if (plan->slice >= 32)
        done = scatter_long_slices(call, mine);
    else if (size == 2)
        done = scatter_short_slices(call, mine, 2);
    else
        done = size == 4 ? scatter_short_slices(call, mine, 4) : scatter_short_slices(call, mine, size);
    if (!done) job->faulted = true;
}

static bool combine_all(cf_call *call) {
    const cf_scatter_plan *plan = call->plan;
    if (call->isa == CF_ISA_SCALAR) return define_scatter(call);

    cf_scatter_begin(call);
    scatter_job job = {call, call->in[CF_UPDATES]->count < 1 << 15 ? 1 : cf_worker_count()};
    job.by_columns = plan->slice * cf_size(call->out[0]->dtype) >= 4096 * job.parts;
    cf_parallel_for(job.parts, 1, scatter_parts, &job, NULL);
    return !job.faulted || define_scatter(call); // The definition names the first fault.
}

// With an accumulator: the same on wider copies, rounded once.
static bool combine_widely(cf_call *call) {
    const cf_dtype wide = ((const cf_scatter_plan *)call->plan)->combiner.dtype;
    const cf_tensor *result = call->out[0];
    cf_tensor updates = *call->in[CF_UPDATES], original = *call->in[CF_ORIGINAL], totals = *result;
    cf_arena scratch = {0};
    cf_call widened = *call;
    widened.in[CF_UPDATES] = &updates;
    widened.in[CF_ORIGINAL] = &original;
    widened.out[0] = &totals;
    totals.dtype = wide;
    const bool done = cf_tensor_convert(&updates, wide, CF_NEAREST, &scratch, call->error) &&
                      cf_tensor_convert(&original, wide, CF_NEAREST, &scratch, call->error) &&
                      cf_tensor_allocate(&totals, &scratch, call->error) && combine_all(&widened);
    if (done) cf_cast_run(call->isa, wide, totals.data, result->dtype, result->data, result->count);
    cf_arena_release(&scratch);
    return done;
}

bool cf_scatter_run(cf_call *call) {
    cf_scatter_plan *plan = call->plan;
    if (!plan->destinations) plan->destinations = cf_alloc(call->arena, plan->updates, sizeof(size_t), call->error);
    if (!plan->destinations) return false;
    for (size_t update = 0; update < plan->updates; update++)
        if (!locate_update(call, update)) return false;
    if (!call->out[0]->count) return true;
    if (plan->unique && !check_unique(call)) return false;
    return plan->combiner.dtype == call->out[0]->dtype ? combine_all(call) : combine_widely(call);
}
