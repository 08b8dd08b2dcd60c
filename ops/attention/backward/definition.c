// The definition of attention_backward, a tile at a time. The numbered steps are those of docs/attention-backward.md.
// Only the matrix products have a tuned path.
#include "interp/numbers/conversion.h"
#include "interp/units/matrix/multiplier.h"
#include "ops/attention/backward/backward.h"

#include <float.h>

// What the threads may spend on the sums of dQ. Past it, dQ gets a pass of its own, which computes S and dP again.
enum { DQ_BUDGET = 32 << 20, ROWS_IN_A_TASK = 256 };

typedef struct {
    cf_multiplier multiplier;
    float *weights, *gradients; // P and dS, of one tile.
    float *tile_dq;
    float *split_dq, *dq;            // Of the task's rows.
    float *of_head[3], *of_group[3]; // dK and dV of a tile's keys, by their results' numbers.
    float *line, *other_line;
} workspace;

typedef struct {
    const cf_call *call;
    float *row_sums; // D, for the rows of all batches.
    bool wants_dq, wants_dkv;
    workspace *spaces;
} job;

typedef struct {
    const job *work;
    const workspace *space;
    cf_batch batch;
    cf_range rows;
} task;

static float flushed(float x) { return fabsf(x) < FLT_MIN ? copysignf(0, x) : x; }

static void add_into(float *sums, const float *terms, size_t count) {
    for (size_t i = 0; i < count; i++) sums[i] = flushed(sums[i] + flushed(terms[i]));
}

// 1. D = the sum of dO * O. Eight lanes, or four, take eight columns each in turn, and add their sums by a butterfly.
static float row_sum(const float *gradient, const float *output, size_t width) {
    const size_t lanes = cf_round_up(width, 32) % 64 ? 4 : 8;
    float sums[8] = {0};
    for (size_t n = 0; n < width; n++)
        sums[n / 8 % lanes] = flushed(fmaf(flushed(gradient[n]), flushed(output[n]), sums[n / 8 % lanes]));
    for (size_t distance = lanes / 2; distance; distance /= 2) add_into(sums, sums + distance, distance);
    return sums[0];
}

static void sum_rows(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const workspace *space = &work->spaces[worker];
    for (size_t number = begin; number < end; number++) {
        cf_batch batch;
        cf_range rows;
        if (!cf_find_block(work->call, CF_ROWS, ROWS_IN_A_TASK, number, &batch, &rows)) continue;
        for (size_t row = rows.first; row < rows.end; row++) {
            cf_read_line(work->call, CF_GRAD_OUTPUT, &batch, row, space->line);
            cf_read_line(work->call, CF_FORWARD_OUTPUT, &batch, row, space->other_line);
            work->row_sums[batch.first_row + row] =
                row_sum(space->line, space->other_line, cf_line_width(work->call, CF_GRAD_OUTPUT));
        }
    }
}

// 2. The scores, as in attention.
void cf_backward_scores(const cf_call *call, const cf_batch *batch, size_t row, cf_range keys, float *scores,
                        float *slopes) {
    const cf_attention_plan *plan = call->plan;
    const cf_range visible = cf_visible_keys(plan, batch, row);
    const size_t count = keys.end - keys.first;
    const float cap = (float)plan->softcap;
    cf_apply_regions(call, batch, row, keys.first, scores, count);
    for (size_t j = 0; cap != 0 && j < count; j++) slopes[j] = 1 - (scores[j] / cap) * (scores[j] / cap);
    cf_apply_masks(call, batch, row, keys, 1, scores);
    for (size_t key = keys.first; key < CF_MIN(visible.first, keys.end); key++) scores[key - keys.first] = -INFINITY;
    for (size_t key = CF_MAX(visible.end, keys.first); key < keys.end; key++) scores[key - keys.first] = -INFINITY;
}

// 3. P = exp2(S * c - lse * log2 e), and dS = P * (dP - D). Both are rounded to the inputs' dtype.
static void differentiate_row(const task *at, size_t row, cf_range keys, float *weights, float *gradients) {
    const cf_call *call = at->work->call;
    const cf_attention_plan *plan = call->plan;
    const size_t count = keys.end - keys.first;
    const float lse = cf_forward_lse(call, &at->batch, row), sum = at->work->row_sums[at->batch.first_row + row];
    const float shift = lse == -INFINITY ? 0 : flushed(lse * (float)M_LOG2E);
    float slopes[CF_MAX_BACKWARD_TILE];
    cf_backward_scores(call, &at->batch, row, keys, weights, slopes);
    for (size_t j = 0; j < count; j++) weights[j] = fmaf(weights[j], plan->exponent_scale, -shift);
    cf_exp2_run(call->isa, plan->exp2, weights, count);
    for (size_t j = 0; j < count; j++) weights[j] = flushed(weights[j]);
    for (size_t j = 0; j < count; j++) gradients[j] = flushed(weights[j] * flushed(flushed(gradients[j]) - sum));
    for (size_t j = 0; plan->softcap != 0 && j < count; j++) gradients[j] = flushed(gradients[j] * slopes[j]);
    cf_round_to_input(call, weights, count);
    cf_round_to_input(call, gradients, count);
}

// From this row or key on. The rows are one head's.
static cf_matrix lines_of(const task *at, cf_attention_tensor input, size_t first) {
    const cf_call *call = at->work->call;
    const cf_tensor *tensor = cf_input(call, input);
    const cf_geometry *geometry = call->plan;
    const cf_role role = input == CF_KEY || input == CF_VALUE ? CF_KEYS : CF_ROWS;
    const cf_axis *axis = &geometry->roles[role].axes[geometry->roles[role].count - 1];
    return (cf_matrix){tensor->dtype, cf_element(tensor, cf_line_offset(call, input, &at->batch, first)),
                       axis->strides[input == CF_GRAD_OUTPUT ? CF_OUTPUT : input], 1};
}

// 4. dV += P' dO, and dK += dS' Q. The tile's dS K starts from zero, and is then added to dQ.
static void add_tile(const task *at, cf_range rows, cf_range keys) {
    const cf_call *call = at->work->call;
    const workspace *space = at->space;
    const cf_multiplier *unit = &space->multiplier;
    const size_t m = rows.end - rows.first, n = keys.end - keys.first;
    const size_t head = cf_line_width(call, CF_KEY), width = cf_line_width(call, CF_VALUE);
    const cf_matrix query = lines_of(at, CF_QUERY, rows.first), grad_output = lines_of(at, CF_GRAD_OUTPUT, rows.first),
                    key = lines_of(at, CF_KEY, keys.first), value = lines_of(at, CF_VALUE, keys.first),
                    weights = {CF_F32, space->weights, n, 1}, gradients = {CF_F32, space->gradients, n, 1};
    cf_set_product(unit, query, cf_transposed(key), (cf_product_size){m, n, head}, space->weights);
    cf_set_product(unit, grad_output, cf_transposed(value), (cf_product_size){m, n, width}, space->gradients);
    for (size_t i = 0; i < m; i++)
        differentiate_row(at, rows.first + i, keys, space->weights + i * n, space->gradients + i * n);
    if (at->work->wants_dkv) {
        cf_add_product(unit, cf_transposed(weights), grad_output, (cf_product_size){n, width, m},
                       space->of_head[CF_GRAD_VALUE]);
        cf_add_product(unit, cf_transposed(gradients), query, (cf_product_size){n, head, m},
                       space->of_head[CF_GRAD_KEY]);
    }
    if (!at->work->wants_dq) return;
    cf_set_product(unit, gradients, key, (cf_product_size){m, head, n}, space->tile_dq);
    add_into(space->split_dq + (rows.first - at->rows.first) * head, space->tile_dq, m * head);
}

cf_range cf_keys_seen(const cf_call *call, const cf_batch *batch, cf_range rows) {
    return (cf_range){cf_visible_keys(call->plan, batch, rows.first).first,
                      cf_visible_keys(call->plan, batch, rows.end - 1).end};
}

// A head's tiles of queries run last to first. Those that the causal rule or window hides altogether are left out.
static void add_head(const task *at, size_t head, cf_range keys) {
    const size_t q_tile = ((const cf_backward_plan *)at->work->call->plan)->q_tile, queries = at->batch.queries;
    for (size_t tile = cf_ceil_div(queries, q_tile); tile-- > 0;) {
        const cf_range whole = {head * queries + tile * q_tile, head * queries + CF_MIN((tile + 1) * q_tile, queries)};
        const cf_range rows = {CF_MAX(whole.first, at->rows.first), CF_MIN(whole.end, at->rows.end)};
        if (rows.first >= rows.end) continue;
        const cf_range seen = cf_keys_seen(at->work->call, &at->batch, whole);
        if (seen.first < keys.end && seen.end > keys.first) add_tile(at, rows, keys);
    }
}

static void write_lines(const task *at, size_t result, cf_range lines, float *values) {
    const cf_call *call = at->work->call;
    const cf_tensor *tensor = call->out[result];
    const size_t width = cf_line_width(call, result);
    const cf_conversion conversion = {CF_F32, tensor->dtype, .nan = cf_target_nan(call->target, tensor->dtype)};
    for (size_t line = lines.first; line < lines.end; line++, values += width) {
        for (size_t n = 0; n < width; n++) values[n] = cf_canonical(call, values[n]);
        cf_convert_run(call->isa, &conversion, values,
                       cf_element(tensor, cf_line_offset(call, result, &at->batch, line)), width);
    }
}

static void apply_scale(const cf_call *call, float *values, size_t count) {
    const float scale = (float)((const cf_attention_plan *)call->plan)->scale;
    for (size_t i = 0; i < count; i++) values[i] = flushed(flushed(values[i]) * scale);
}

// 5. dK takes the scale. Each head of a group rounds its dK and dV to the inputs' dtype, and those are added in f32.
static void add_keys(const task *at, cf_range keys) {
    const cf_call *call = at->work->call;
    const size_t group = ((const cf_geometry *)call->plan)->group, count = keys.end - keys.first;
    const size_t first_head = at->rows.first / at->batch.queries,
                 end_head = cf_ceil_div(at->rows.end, at->batch.queries);
    float *const *of_head = at->space->of_head, *const *of_group = at->space->of_group;
    for (size_t head = first_head; head < end_head; head++) {
        for (size_t result = CF_GRAD_KEY; at->work->wants_dkv && result <= CF_GRAD_VALUE; result++)
            memset(of_head[result], 0, count * cf_line_width(call, result) * sizeof(float));
        add_head(at, head, keys);
        for (size_t result = CF_GRAD_KEY; at->work->wants_dkv && result <= CF_GRAD_VALUE; result++) {
            const size_t size = count * cf_line_width(call, result);
            if (result == CF_GRAD_KEY) apply_scale(call, of_head[result], size);
            if (group > 1) cf_round_to_input(call, of_head[result], size);
            for (size_t i = 0; i < size; i++)
                of_group[result][i] = head ? of_group[result][i] + of_head[result][i] : of_head[result][i];
            if (head + 1 == group) write_lines(at, result, keys, of_group[result]);
        }
    }
}

// 6. Tile t of the keys adds to the split t % kv_splits of dQ. The splits are added in order, and take the scale.
static void add_all_keys(const task *at) {
    const cf_call *call = at->work->call;
    const cf_attention_plan *plan = call->plan;
    const size_t size = (at->rows.end - at->rows.first) * cf_line_width(call, CF_QUERY), tiles = at->batch.tiles;
    memset(at->space->dq, 0, size * sizeof(float));
    for (size_t split = 0; split < CF_MIN(plan->kv_splits, tiles); split++) {
        memset(at->space->split_dq, 0, size * sizeof(float));
        for (size_t tile = split; tile < tiles; tile += plan->kv_splits)
            add_keys(at, (cf_range){tile * plan->kv_tile, CF_MIN((tile + 1) * plan->kv_tile, at->batch.keys)});
        if (plan->kv_splits > 1) add_into(at->space->dq, at->space->split_dq, size);
    }
    apply_scale(call, at->space->dq, size);
    write_lines(at, CF_GRAD_QUERY, at->rows, at->space->dq);
}

// A task is a batch, or else a block of its rows for dQ alone, or a tile of its keys for dK and dV alone.
static void run_tasks(void *context, size_t begin, size_t end, size_t worker) {
    const job *work = context;
    const cf_call *call = work->call;
    for (size_t number = begin; number < end; number++) {
        task at = {work, &work->spaces[worker]};
        cf_range keys;
        if (work->wants_dq && work->wants_dkv) {
            at.batch = cf_batch_of(call, number);
            at.rows.end = at.batch.rows;
            if (at.rows.end) add_all_keys(&at);
        } else if (work->wants_dq) {
            if (cf_find_block(call, CF_ROWS, ROWS_IN_A_TASK, number, &at.batch, &at.rows)) add_all_keys(&at);
        } else if (cf_find_block(call, CF_KEYS, ((const cf_attention_plan *)call->plan)->kv_tile, number, &at.batch,
                                 &keys)) {
            at.rows.end = at.batch.rows;
            if (at.rows.end) add_keys(&at, keys);
        }
    }
}

static bool allocate(workspace *space, const cf_call *call, size_t task_rows, cf_arena *arena) {
    const cf_backward_plan *plan = call->plan;
    const size_t head = cf_line_width(call, CF_KEY), width = cf_line_width(call, CF_VALUE),
                 keys = plan->attention.kv_tile;
    const bool splits = plan->attention.kv_splits > 1;
    const struct {
        float **place;
        size_t count;
    } parts[] = {{&space->weights, plan->q_tile * keys},
                 {&space->gradients, plan->q_tile * keys},
                 {&space->tile_dq, plan->q_tile * head},
                 {&space->dq, task_rows * head},
                 {&space->split_dq, splits ? task_rows * head : 0},
                 {&space->of_head[CF_GRAD_KEY], keys * head},
                 {&space->of_group[CF_GRAD_KEY], keys * head},
                 {&space->of_head[CF_GRAD_VALUE], keys * width},
                 {&space->of_group[CF_GRAD_VALUE], keys * width},
                 {&space->line, width},
                 {&space->other_line, width}};
    for (size_t i = 0; i < CF_COUNT(parts); i++) {
        *parts[i].place = cf_alloc_buffer(arena, parts[i].count * sizeof(float), call->where, call->error);
        if (!*parts[i].place) return false;
    }
    if (!splits) space->split_dq = space->dq;
    return cf_multiplier_init(&space->multiplier, &plan->attention.unit, call->isa, arena, call->error);
}

static bool compute(cf_call *call, cf_arena *scratch) {
    const cf_attention_plan *plan = call->plan;
    const size_t workers = cf_worker_count(), batches = plan->geometry.size[CF_BATCH];
    const size_t dq_bytes =
        plan->most_rows * plan->geometry.size[CF_HEAD] * sizeof(float) * (plan->kv_splits > 1 ? 2 : 1);
    const bool at_once = batches >= workers && workers * dq_bytes <= DQ_BUDGET;
    job work = {call, cf_alloc(scratch, cf_input(call, CF_FORWARD_LSE)->count, sizeof(float), call->error), true,
                at_once, cf_alloc(scratch, workers, sizeof(workspace), call->error)};
    if (!work.row_sums || !work.spaces) return false;
    for (size_t i = 0; i < workers; i++)
        if (!allocate(&work.spaces[i], call, at_once ? plan->most_rows : ROWS_IN_A_TASK, scratch)) return false;
    const size_t row_blocks = cf_block_count(call, CF_ROWS, ROWS_IN_A_TASK);
    cf_parallel_for(row_blocks, 1, sum_rows, &work, NULL);
    cf_parallel_for(at_once ? batches : row_blocks, 1, run_tasks, &work, call->progress);
    work.wants_dq = false;
    work.wants_dkv = true;
    if (!at_once) cf_parallel_for(cf_block_count(call, CF_KEYS, plan->kv_tile), 1, run_tasks, &work, call->progress);
    return true;
}

bool cf_backward_run(cf_call *call) {
    if (!cf_attention_begin(call)) return false;
    for (size_t result = CF_GRAD_QUERY; result <= CF_GRAD_VALUE; result++) {
        memset(call->out[result]->data, 0, cf_tensor_bytes(call->out[result])); // For the keys that no query meets.
        if (!cf_leave_padding_undefined(call, result, result)) return false;
    }
    cf_arena scratch = {0};
    const bool done = compute(call, &scratch);
    cf_arena_release(&scratch);
    return done && cf_attention_end(call);
}
