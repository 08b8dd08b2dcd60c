// `allowed` for lse, and for online attention's max and sum. All are judged in natural units of a score, in which an
// error is the relative one of the sum of weights.
#include "interp/numbers/real.h"
#include "ops/attention/row_judge.h"

typedef struct {
    const cf_call *call;
    const cf_tensor *theirs;
    size_t result;
    uint8_t *rejected;
    cf_query_scaling readings[CF_MAX_READINGS];
    size_t reading_count, block_bytes;
    char *scratch;
    cf_tally *by_block;
} judge;

static double statistic_at(const judge *work, const cf_tensor *tensor, size_t at) {
    const double x = ((const float *)tensor->data)[at];
    if (!((const cf_attention_plan *)work->call->plan)->online) return x;
    return work->result == 1 ? x * M_LN2 : log(x);
}

// The distance, less a few roundings to f32.
static double gap_between(const judge *work, double x, double y) {
    if (x == y || (isnan(x) && isnan(y))) return 0;
    // An empty row's lse is +Inf in FlashAttention, and its maximum may be -Inf. So may that of a row under a mask of
    // the lowest f32.
    const bool is_online = ((const cf_attention_plan *)work->call->plan)->online;
    if (x < -0x1p100) return y < -0x1p100 || (y == INFINITY && !is_online) ? 0 : INFINITY;
    return isfinite(x) && isfinite(y) ? CF_MAX(fabs(x - y) - 0x1p-22 * fabs(x), 0) : INFINITY;
}

// What one reading makes of one row.
typedef struct {
    cf_tally tally;
    cf_finding finding;
} row_verdict;

static row_verdict judge_row(const judge *work, size_t at, cf_row_statistics row) {
    const cf_attention_plan *plan = work->call->plan;
    const double own = statistic_at(work, work->call->out[work->result], at),
                 theirs = statistic_at(work, work->theirs, at);
    const double of_state = work->result == 1 ? row.max : row.log_sum,
                 exact = plan->online ? of_state : row.max + row.log_sum;
    // The recipe is one more reading. But its NaN may be an artefact, as of a NaN in a hidden key.
    const bool is_artefact = isnan(own) && isnan(theirs) && !isnan(exact);
    double gap = is_artefact ? INFINITY : fmin(gap_between(work, exact, theirs), gap_between(work, own, theirs));
    const bool is_nearer_than_own = (exact < theirs && theirs < own) || (own < theirs && theirs < exact);
    if (is_nearer_than_own && fabs(own - exact) < cf_loss_of(1, 0)) gap = 0;
    // A sum moves with its maximum too. That is one score, whose error nothing averages.
    const double noise = (double)work->result * row.noise,
                 typical = row.typical + (plan->online ? row.typical_of_max : 0);
    const cf_tolerance tolerance = {0, noise, noise, .typical = typical, .spread = 1, .loss = cf_loss_of(1, 0)};
    row_verdict verdict = {0};
    verdict.finding = cf_tally_add(&verdict.tally, &tolerance, (cf_deviation){CF_F32, gap, .is_legal = is_artefact});
    return verdict;
}

static bool is_better(const row_verdict *a, const row_verdict *b) {
    const int first = cf_tally_merit(&a->tally), second = cf_tally_merit(&b->tally);
    return first != second ? first > second : a->tally.by_typical < b->tally.by_typical;
}

static size_t place_of(const judge *work, const cf_reference *block, size_t lane) {
    return cf_row_offset(work->call->plan, work->result == 1 ? CF_ROW_MAX : CF_ROW_SUM, &block->batch,
                         block->first_row + lane);
}

static cf_tally total_of(const row_verdict rows[], size_t count) {
    cf_tally total = {0};
    for (size_t i = 0; i < count; i++) cf_tally_merge(&total, &rows[i].tally);
    return total;
}

// False unless the output's judge has described every row.
static bool judge_by_what_is_known(const judge *work, const cf_reference *block, row_verdict rows[]) {
    const cf_row_statistics *known = ((const cf_attention_plan *)work->call->plan)->judged_rows;
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t row = block->batch.first_row + block->first_row + lane;
        if (!known || known[row].typical == 0) return false;
        rows[lane] = judge_row(work, place_of(work, block, lane), known[row]);
    }
    return true;
}

// Tries the readings until the block passes. Each row keeps its best verdict.
static cf_tally judge_block(const judge *work, cf_reference *block) {
    const cf_sum_model model = cf_sum_model_of(work->call, cf_attention_unit(work->call));
    row_verdict best[CF_SUM_LANES] = {0};
    bool is_judged = judge_by_what_is_known(work, block, best);
    for (const cf_query_scaling *reading = work->readings; reading < work->readings + work->reading_count; reading++) {
        const cf_tally so_far = total_of(best, is_judged ? block->row_count : 0);
        // Blocks that each barely pass would be in doubt together.
        const bool is_usual = so_far.by_typical <= (double)so_far.scaled;
        if (is_judged && cf_tally_is_conclusive(&so_far) && is_usual) break;
        if (reading->lifts_mask) continue; // That leaves the output alone, but not these.
        block->scaling = *reading;
        block->model = model;
        block->model.flushes &= !reading->keeps_subnormals;
        cf_reference_score(block);
        cf_reference_weigh(block);
        for (size_t lane = 0; lane < block->row_count; lane++) {
            const row_verdict verdict =
                judge_row(work, place_of(work, block, lane), cf_reference_statistics(block, lane));
            if (!is_judged || is_better(&verdict, &best[lane])) best[lane] = verdict;
        }
        is_judged = true;
    }
    for (size_t lane = 0; lane < block->row_count; lane++) {
        const size_t at = place_of(work, block, lane);
        work->rejected[at] = cf_note_finding(work->call, at, best[lane].finding);
    }
    return total_of(best, block->row_count);
}

static void judge_blocks(void *context, size_t begin, size_t end, size_t worker) {
    const judge *work = context;
    cf_reference *block = cf_reference_place(work->call, work->scratch + worker * work->block_bytes);
    block->score_dtype = work->call->declared.score_dtype;
    for (size_t number = begin; number < end; number++)
        if (cf_reference_select(block, number)) work->by_block[number] = judge_block(work, block);
}

bool cf_attention_allow_statistic(cf_call *call, const cf_tensor *const candidates[], size_t result,
                                  uint8_t *rejected) {
    const cf_tensor *own = call->out[result];
    // Beside an output, a NaN that both have is left to the output's judge.
    const bool may_have_artefacts = !candidates[0] && isinf(cf_largest_magnitude(own));
    // The interpreter's own are sums in f32, which lose nothing worth a doubt. A dump is still told what would show.
    const bool is_dump = call->allowance && call->allowance->detail == CF_FULL_DETAIL;
    if (!own->count || !(may_have_artefacts || is_dump || memchr(rejected, 1, own->count))) return true;
    const size_t blocks = cf_reference_blocks(call);
    judge work = {call, candidates[result], result, rejected, .block_bytes = cf_reference_bytes(call)};
    work.reading_count = cf_list_readings(call, work.readings);
    cf_arena arena = {0};
    work.scratch = cf_alloc_buffer(&arena, cf_worker_count() * work.block_bytes, call->where, call->error);
    work.by_block = cf_alloc(&arena, blocks, sizeof(cf_tally), call->error);
    const bool ready = work.scratch && work.by_block;
    if (ready) cf_parallel_for(blocks, cf_reference_grain(call, blocks), judge_blocks, &work, call->progress);
    cf_tally total = {0};
    for (size_t i = 0; ready && i < blocks; i++) cf_tally_merge(&total, &work.by_block[i]);
    cf_arena_release(&arena);
    if (!call->allowance) return ready;
    call->allowance->reference = cf_format("the exact sums of weights");
    cf_tally_report(&total, "use scores of moderate size, and finite numbers in the hidden keys", call->allowance);
    call->allowance->caveat = (cf_text){0};
    return ready;
}
