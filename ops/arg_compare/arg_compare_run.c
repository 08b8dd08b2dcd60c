// arg_compare: the definition, and tuned searches that end on the same position.
#include "ops/arg_compare/arg_compare.h"

#include <stdatomic.h>

static void finish(const cf_call *call, size_t output, size_t position) {
    cf_set(call->out[0], output, cf_arg_value(call, output, position));
    cf_set(call->out[1], output, cf_arg_index(call, output, position));
}

// Where the best so far comes from at the start. The next position to try is always one more.
static size_t start_of(const cf_call *call) { return call->in[CF_INIT_VALUE] ? CF_FROM_INIT : 0; }

static const char *challenge(const cf_call *call, size_t output, size_t position, size_t *best) {
    const uint64_t arguments[] = {cf_arg_value(call, output, position), cf_arg_value(call, output, *best)};
    uint64_t wins;
    const char *fault = cf_expression_evaluate(&((const cf_arg_plan *)call->plan)->comparator, arguments, &wins);
    if (wins) *best = position;
    return fault;
}

static bool define_search(cf_call *call) {
    const cf_arg_plan *plan = call->plan;
    for (size_t output = 0; output < call->out[0]->count; output++) {
        size_t best = start_of(call);
        for (size_t position = best + 1; position < plan->length; position++) {
            const char *fault = challenge(call, output, position, &best);
            if (fault)
                return cf_fail(
                    call->error, plan->comparator.where, "comparator: %s at values%s", fault,
                    cf_coordinates_text(&call->in[CF_VALUES]->shape, cf_arg_element(plan, output, position)).text);
        }
        finish(call, output, best);
    }
    return true;
}

// The outputs are cut into groups of neighbours that are searched together.
typedef struct {
    const cf_call *call;
    cf_arg_kernel *kernel;
    size_t span, width, groups_per_span; // No group crosses a multiple of `span`.
    size_t segments, segment_length;     // A preset may also cut the axis; the winners then meet in order.
    size_t *winners;                     // [segments, outputs], if it does.
    atomic_bool faulted;
} search_job;

static void search_by_preset(const search_job *job, size_t first, size_t count, size_t segment) {
    const cf_call *call = job->call;
    const cf_arg_plan *plan = call->plan;
    const size_t start = segment * job->segment_length;
    size_t positions[CF_MAX_ARG_COLUMNS];
    job->kernel(plan, cf_element(call->in[CF_VALUES], cf_arg_element(plan, first, start)),
                CF_MIN(job->segment_length, plan->length - start), plan->inner, count, positions);
    for (size_t i = 0; i < count; i++) {
        if (job->winners) {
            job->winners[segment * call->out[0]->count + first + i] = start + positions[i];
            continue;
        }
        size_t best = call->in[CF_INIT_VALUE] ? CF_FROM_INIT : positions[i];
        if (best == CF_FROM_INIT) challenge(call, first + i, positions[i], &best);
        finish(call, first + i, best);
    }
}

// Any comparator, along a contiguous row. A run is tried on a guess of what `best` will be for each candidate: the same
// throughout, or, in a winning streak, the element before. It counts up to where the guess fails.
static bool search_row(const cf_call *call, size_t output) {
    const cf_arg_plan *plan = call->plan;
    const cf_tensor *values = call->in[CF_VALUES];
    size_t best = start_of(call), length = 32;
    bool streak = false;
    for (size_t next = best + 1; next < plan->length;) {
        const size_t count = CF_MIN(length, plan->length - next);
        const void *held = best == CF_FROM_INIT ? cf_element(call->in[CF_INIT_VALUE], output)
                                                : cf_element(values, output * plan->length + best);
        const cf_run_argument arguments[] = {{cf_element(values, output * plan->length + next)}, {held, !streak}};
        // Runs read in bursts, which the processor does not foresee.
        for (size_t byte = 0; byte < count * cf_size(values->dtype); byte += 64)
            __builtin_prefetch((const char *)arguments->data + byte + 4096);
        uint8_t wins[CF_RUN_LENGTH];
        const size_t known = cf_expression_run(call->isa, &plan->comparator, arguments, count, wins);
        if (!known) return false;
        const uint8_t *surprise = memchr(wins, !streak, known);
        const size_t confirmed = surprise ? (size_t)(surprise - wins) : known;
        if (streak)
            best += confirmed;
        else if (surprise)
            best = next + confirmed;
        next += confirmed + (surprise != NULL);
        if (surprise) streak = !streak && !confirmed;
        length = CF_MIN(surprise ? cf_round_up(confirmed + 1, 32) * 2 : 2 * length, (size_t)CF_RUN_LENGTH);
    }
    finish(call, output, best);
    return true;
}

// Any comparator, one step along the axis for a whole group at a time.
CF_INLINE bool search_across(const cf_call *call, size_t first, size_t count, size_t size) {
    const cf_arg_plan *plan = call->plan;
    uint64_t held[CF_MAX_ARG_COLUMNS], gathered[CF_RUN_LENGTH];
    size_t best[CF_MAX_ARG_COLUMNS];
    uint8_t wins[CF_MAX_ARG_COLUMNS];
    for (size_t i = 0; i < count; i++) cf_store(size, held, i, cf_arg_value(call, first + i, best[i] = start_of(call)));
    for (size_t position = start_of(call) + 1; position < plan->length; position++) {
        const void *candidates = cf_element(call->in[CF_VALUES], cf_arg_element(plan, first, position));
        if (plan->inner == 1) {
            for (size_t i = 0; i < count; i++) cf_store(size, gathered, i, cf_load(size, candidates, i * plan->length));
            candidates = gathered;
        }
        if (cf_expression_run(call->isa, &plan->comparator, (const cf_run_argument[]){{candidates}, {held}}, count,
                              wins) < count)
            return false;
        for (const uint8_t *win = memchr(wins, 1, count); win;
             win = memchr(win + 1, 1, (size_t)(wins + count - win - 1))) {
            best[win - wins] = position;
            cf_store(size, held, (size_t)(win - wins), cf_load(size, candidates, (size_t)(win - wins)));
        }
    }
    for (size_t i = 0; i < count; i++) finish(call, first + i, best[i]);
    return true;
}

static void search_groups(void *context, size_t begin, size_t end, size_t worker) {
    search_job *job = context;
    const cf_call *call = job->call;
    const size_t size = cf_size(call->out[0]->dtype), inner = ((const cf_arg_plan *)call->plan)->inner;
    for (size_t task = begin; task < end; task++) {
        const size_t group = task / job->segments, offset = group % job->groups_per_span * job->width;
        const size_t first = group / job->groups_per_span * job->span + offset,
                     count = CF_MIN(job->width, job->span - offset);
        bool searched = true;
        if (job->kernel)
            search_by_preset(job, first, count, task % job->segments);
        else if (job->width == 1 && inner == 1)
            searched = search_row(call, first);
        else
            searched = size == 2 ? search_across(call, first, count, 2) : search_across(call, first, count, size);
        if (!searched) job->faulted = true;
    }
}

static void merge_segments(const search_job *job) {
    const size_t outputs = job->call->out[0]->count;
    for (size_t output = 0; output < outputs; output++) {
        size_t best = start_of(job->call);
        for (size_t segment = 0; segment < job->segments; segment++)
            challenge(job->call, output, job->winners[segment * outputs + output], &best);
        finish(job->call, output, best);
    }
}

bool cf_arg_compare_run(cf_call *call) {
    enum { ELEMENTS_PER_TASK = 1 << 17, LONG_ROW = 512 };
    const cf_arg_plan *plan = call->plan;
    const size_t outputs = call->out[0]->count, workers = cf_worker_count();
    cf_arg_kernel *const kernel = CF_SIMD_PICK(call->isa, cf_arg_search);
    if (!kernel || !call->in[CF_VALUES]->count) return define_search(call);

    search_job job = {call, plan->is_preset ? kernel : NULL, plan->inner,
                      CF_MIN(plan->inner, (size_t)CF_MAX_ARG_COLUMNS), .segments = 1};
    if (!job.kernel && plan->inner == 1 && plan->length < LONG_ROW) {
        job.span = outputs;
        job.width = CF_RUN_LENGTH;
    } else if (!job.kernel && plan->outer < workers) {
        job.width = CF_MIN(job.width, cf_round_up(cf_ceil_div(plan->inner, workers), 64));
    }
    job.groups_per_span = cf_ceil_div(job.span, job.width);
    const size_t groups = outputs / job.span * job.groups_per_span;
    if (job.kernel && groups < workers)
        job.segments = CF_MIN(workers, cf_ceil_div(plan->length * job.width, ELEMENTS_PER_TASK));
    if (job.kernel)
        job.segments = CF_MAX(job.segments, cf_ceil_div(plan->length, INT32_MAX)); // The kernels count in 32 bits.
    job.segment_length = cf_ceil_div(plan->length, job.segments);
    job.segments = cf_ceil_div(plan->length, job.segment_length);
    if (job.segments > 1) {
        job.winners = cf_alloc(call->arena, job.segments * outputs, sizeof(size_t), call->error);
        if (!job.winners) return false;
    }
    cf_parallel_for(groups * job.segments, cf_ceil_div(ELEMENTS_PER_TASK, job.segment_length * job.width),
                    search_groups, &job, call->progress);
    if (job.winners) merge_segments(&job);
    return !job.faulted || define_search(call); // The definition names the first fault.
}
