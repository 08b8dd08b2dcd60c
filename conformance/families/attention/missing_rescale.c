// A kernel that does not rescale its state when the maximum grows. Each key then keeps the weight that it had against
// the maximum of its own tile and the earlier ones. That is worked out here in f64, so it fits only up to rounding.
#include "conformance/families/attention/attention.h"
#include "interp/units/matrix/tuned/tile.h"
#include "ops/attention/row_judge.h"

// The error depends on the tiles and their order, which a dump does not state. A tile of 0 means the call's own.
static const struct {
    size_t tile;
    bool descending;
} schedules[] = {{0}, {16}, {32}, {64}, {128}, {256}, {16, true}, {32, true}, {64, true}, {128, true}, {256, true}};

static const struct {
    const char *text;
    bool output, sum;
} stale_parts[] = {{"the output and the sum are", true, true}, {"the output is", true}, {"the sum is", false, true}};

_Static_assert(CF_COUNT(schedules) * CF_COUNT(stale_parts) == CF_RESCALE_VARIANTS, "one variant for each pair");

typedef struct {
    const cf_call *call;
    size_t tile;
    bool descending, stale_output, stale_sum;
    char *scratch;
    size_t bytes_per_worker;
} job;

// Moves the row's distances to what the output is weighed by, and returns the sum that the kernel ends with.
static double distort_row(const job *work, cf_reference *block, size_t lane) {
    float *distances = block->weights + lane * block->stride;
    cf_judged_row *row = &block->rows[lane];
    const double initial_sum = cf_reference_initial(block, CF_ROW_SUM, lane, 0);
    double sum = initial_sum * (work->stale_sum ? 1 : exp2(row->initial_distance));
    float running_max = (float)row->initial_distance;
    if (work->stale_output) row->initial_distance = 0;
    const size_t tiles = cf_ceil_div(block->keys.end, work->tile);
    for (size_t step = 0; step < tiles; step++) {
        const size_t start = (work->descending ? tiles - 1 - step : step) * work->tile;
        const size_t first = CF_MAX(start, block->keys.first), end = CF_MIN(start + work->tile, block->keys.end);
        for (size_t key = first; key < end; key++) running_max = CF_MAX(running_max, distances[key]);
        for (size_t key = first; key < end && running_max > -INFINITY; key++) {
            sum += exp2f(distances[key] - (work->stale_sum ? running_max : 0));
            if (work->stale_output) distances[key] -= running_max;
        }
    }
    return sum;
}

static void write_row(const cf_call *call, const cf_reference *block, size_t lane, double sum) {
    const cf_attention_plan *plan = call->plan;
    const cf_batch *batch = &block->batch;
    const size_t row = block->first_row + lane;
    const size_t start = cf_row_offset(plan, CF_OUTPUT, batch, row);
    if (sum == 0) return; // An empty row is as it should be.
    for (size_t n = 0; n < plan->geometry.size[CF_VALUE_HEAD]; n++)
        cf_set(call->out[0], start + cf_offset(&plan->geometry, CF_VALUE_HEAD, CF_OUTPUT, n),
               cf_from_double(call->out[0]->dtype, block->outputs[n].total[lane] / (plan->online ? 1 : sum)));
    if (plan->online) *(float *)cf_element(call->out[2], cf_row_offset(plan, CF_ROW_SUM, batch, row)) = (float)sum;
}

// The op samples larger blocks of rows than the reference has, and every row that it wrote needs the fault.
static bool was_computed(const cf_call *call, const cf_reference *block) {
    const size_t first = block->first_row - block->first_row % CF_TILE_COLUMNS;
    return block->row_count && cf_is_sampled(call, block->batch.first_row + first,
                                             CF_MIN(block->batch.rows - first, (size_t)CF_TILE_COLUMNS));
}

static void distort_blocks(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    cf_reference *block = cf_reference_place(work->call, work->scratch + worker * work->bytes_per_worker);
    block->scaling.nominal = 1;
    for (size_t number = begin; number < end; number++) {
        cf_reference_select(block, number);
        if (!was_computed(work->call, block)) continue;
        double sums[CF_SUM_LANES] = {0};
        cf_reference_score(block);
        for (size_t lane = 0; lane < block->row_count; lane++) sums[lane] = distort_row(work, block, lane);
        cf_reference_sum(block);
        for (size_t lane = 0; lane < block->row_count; lane++) write_row(work->call, block, lane, sums[lane]);
    }
}

bool cf_forget_rescale(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_attention_plan *given = cf_original_call(suspect->attempt, call)->plan;
    const size_t part = suspect->variant / CF_COUNT(schedules), schedule = suspect->variant % CF_COUNT(schedules);
    const size_t keys = given->most_keys;
    job work = {call, schedules[schedule].tile, schedules[schedule].descending, stale_parts[part].output,
                stale_parts[part].sum};
    if (!work.tile) {
        work.tile = given->kv_tile ? given->kv_tile : CF_MAX(keys, 1U);
        work.descending = given->traits & CF_DESCENDING;
    }
    if ((work.tile >= keys && !cf_input(cf_original_call(suspect->attempt, call), CF_ROW_MAX)) ||
        !cf_attempt_run(suspect->attempt, call))
        return false;
    work.bytes_per_worker = cf_reference_bytes(call);
    work.scratch = cf_alloc_buffer(call->arena, cf_worker_count() * work.bytes_per_worker, call->where, call->error);
    if (!work.scratch) return false;
    cf_parallel_for(cf_reference_blocks(call), 1, distort_blocks, &work, NULL);
    cf_append(&suspect->text, ": %s not rescaled when the maximum grows (tiles of %zu)", stale_parts[part].text,
              work.tile);
    return true;
}
