// scatter under `allowed`: the updates to one slot may come in any order.
#include "ops/orders/combiner.h"
#include "ops/scatter/scatter.h"

// values[0] is the original element.
static bool judge(cf_call *call, cf_order_search *search, const uint64_t values[], size_t count,
                  const cf_tensor *candidate, size_t place, uint8_t *rejected) {
    const cf_expression *combiner = &((const cf_scatter_plan *)call->plan)->combiner;
    const cf_operator op = cf_combiner_operator(combiner);
    const cf_dtype dtype = combiner->dtype;
    const uint64_t result = cf_get(candidate, place);
    const bool arithmetic = op == CF_ADD || op == CF_MULTIPLY;
    if (op == CF_MINIMUM || op == CF_MAXIMUM || op == CF_BIT_AND || op == CF_BIT_OR || op == CF_BIT_XOR ||
        op == CF_AND || op == CF_OR || (arithmetic && !cf_is_float(dtype)))
        return true; // Every order gives the reference's bits.
    if (op == CF_VARIABLE) {
        const bool any_nan = (candidate->loose_nans || call->out[0]->loose_nans) && cf_is_nan(dtype, result);
        for (size_t i = 1; i < count; i++)
            *rejected &= values[i] != result && !(any_nan && cf_is_nan(dtype, values[i]));
    } else if (count <= CF_ENUMERATED_UPDATES + 1) {
        *rejected = !cf_some_order_gives(search, combiner, values, count, result);
    } else if (arithmetic) {
        *rejected = !cf_within_order_bound(op, dtype, values, count, true, result);
    } else {
        return cf_fail(call->error, combiner->where,
                       "'allowed' cannot judge result%s: it differs from the in-order value and takes %zu "
                       "updates, but the orders of a custom combiner are searched for at most %d",
                       cf_coordinates_text(&candidate->shape, place).text, count - 1, CF_ENUMERATED_UPDATES);
    }
    return true;
}

bool cf_scatter_allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const cf_scatter_plan *plan = call->plan;
    if (plan->unique || !memchr(rejected, 1, call->out[0]->count)) return true;
    // A list of updates per slot, numbered from 1.
    size_t *last = cf_alloc(call->arena, plan->slots, sizeof(size_t), call->error);
    size_t *previous = cf_alloc(call->arena, plan->updates + 1, sizeof(size_t), call->error);
    uint64_t *values = cf_alloc(call->arena, plan->updates + 1, sizeof(uint64_t), call->error);
    cf_order_search *search = cf_order_search_new(call->arena, call->error);
    if (!last || !previous || !values || !search) return false;
    for (size_t update = 1; update <= plan->updates; update++) {
        const size_t slot = plan->destinations[update - 1];
        if (slot == CF_MASKED) continue;
        previous[update] = last[slot];
        last[slot] = update;
    }
    for (size_t place = 0; place < call->out[0]->count; place++) {
        if (!rejected[place]) continue;
        size_t count = 0;
        values[count++] = cf_get(call->in[CF_ORIGINAL], place);
        for (size_t update = last[place / plan->slice]; update; update = previous[update])
            values[count++] = cf_get(call->in[CF_UPDATES], (update - 1) * plan->slice + place % plan->slice);
        if (count > 2 && !judge(call, search, values, count, candidates[0], place, &rejected[place])) return false;
    }
    return true;
}
