// The elements that guesses are fitted to and tried on.
#include "conformance/explain/inference/inference.h"
#include "ops/judging/tally.h"

// A sample's terms are held in a table, so long sums get small samples.
enum { SMALLEST_SAMPLE = 24, TERMS_IN_SAMPLE = 1 << 18 };
// Neighbours share much of the model's work, so elements are taken in runs. The odd step lets a run meet every residue
// of a power of two.
enum { RUN_LENGTH = 8, RUN_STEP = 3 };

// Even an f32 sum is off by a few roundings.
enum { SUMMED_ROUNDINGS = 8 };

typedef enum { WRONG, INSIDE, OUTSIDE, UNDEFINED } standing;

static standing standing_of(const cf_inference *inference, size_t index) {
    if (inference->region->wrong[index]) return WRONG;
    if (inference->own->undefined && inference->own->undefined[index]) return UNDEFINED;
    return cf_region_holds(inference->region, index) ? INSIDE : OUTSIDE;
}

cf_prediction cf_result_of(const cf_model *model, cf_term_sum sum) {
    if (model->kind == CF_LOG) return (cf_prediction){log(sum.shares) + *model->offset, 1};
    return (cf_prediction){sum.values / sum.shares, hypot(sqrt(fmax(sum.squares, 0)), sum.values) / sum.shares};
}

cf_witness cf_witness_at(const cf_inference *inference, size_t index) {
    cf_witness witness = {index, cf_number_at(inference->theirs, index), cf_number_at(inference->own, index)};
    if (cf_has_sums(inference)) {
        cf_model_list(inference->model, index);
        const cf_prediction due = cf_result_of(inference->model, cf_sum_due_terms(inference->model));
        if (isfinite(due.value)) witness = (cf_witness){index, witness.theirs, due.value, due.spread};
    }
    const double sizes[] = {witness.spread, witness.due, witness.theirs};
    for (size_t i = 0; i < CF_COUNT(sizes); i++)
        if (isfinite(sizes[i])) witness.size = fmax(witness.size, fabs(sizes[i]));
    if (witness.size == 0) witness.size = 1;
    return witness;
}

// Which of `total` things comes as the `number`-th of `wanted`. The answers ascend.
static size_t rank_to_take(size_t number, size_t wanted, size_t total) {
    if (total < wanted * RUN_STEP) return number * total / wanted;
    const size_t runs = cf_ceil_div(wanted, RUN_LENGTH), run = number / RUN_LENGTH, room = total / runs;
    const size_t span = (size_t)RUN_LENGTH * RUN_STEP;
    // A prime shifts each run, so that the runs do not all fall on the same columns.
    const size_t shift = room > span ? run * 7919 % (room - span) : 0;
    return run * room + shift + number % RUN_LENGTH * (room > span ? RUN_STEP : 1);
}

static bool allocate(cf_inference *inference, cf_sample *sample, size_t count) {
    sample->items = cf_alloc(&inference->arena, count, sizeof(cf_witness), &inference->error);
    return sample->items;
}

static bool has_group(const cf_model *model, cf_sample sample, size_t group) {
    for (size_t i = 0; i < sample.count; i++)
        if (model->group_of(model, sample.items[i].index) == group) return true;
    return false;
}

static cf_sample *sample_for(cf_inference *inference, size_t index) {
    const cf_model *model = inference->model;
    cf_sample *fitted = &inference->fitted, *held = &inference->held;
    // The order is fitted, held, held, fitted, so that neither sample gets only the even columns. A small output holds
    // back only one in five, since its rows need the rest to be read.
    const size_t taken = fitted->count + held->count, wrong = inference->region->wrong_count;
    const bool is_small = wrong > CF_LARGEST_FIT / 2 && wrong < (size_t)4 * CF_LARGEST_FIT;
    if (!model || !model->group_of || inference->is_one_group)
        return (is_small ? taken % 5 == 1 : (taken + 1) / 2 % 2) ? held : fitted;
    if (has_group(model, *fitted, model->group_of(model, index))) return fitted;
    return held->count < fitted->count || has_group(model, *held, model->group_of(model, index)) ? held : fitted;
}

// Of the wrong elements from `index` on, the one that has so many before it.
static size_t skip_wrong(const cf_region *region, size_t index, size_t skipped) {
    for (;; index++)
        if (region->wrong[index] && !skipped--) return index;
}

static void take_wrong(cf_inference *inference, size_t each) {
    const cf_region *region = inference->region;
    const size_t wanted = CF_MIN(2 * each, region->wrong_count);
    inference->fitted.count = inference->held.count = 0;
    for (size_t taken = 0, index = 0, rank = 0; taken < wanted; taken++) {
        const size_t next = CF_MAX(rank, rank_to_take(taken, wanted, region->wrong_count));
        if (next >= region->wrong_count) break;
        index = skip_wrong(region, index, next - rank);
        cf_sample *sample = sample_for(inference, index);
        sample->items[sample->count++] = cf_witness_at(inference, index++);
        rank = next + 1;
    }
}

// A model that does not give the interpreter's own values would have its own errors explained.
static bool model_is_true(const cf_inference *inference) {
    enum { TRIED = 8 };
    const size_t count = CF_MIN(inference->fitted.count, (size_t)TRIED);
    size_t agreeing = 0;
    for (size_t i = 0; i < count; i++) {
        cf_witness own = inference->fitted.items[i * inference->fitted.count / count];
        own.theirs = cf_number_at(inference->own, own.index);
        // A sum in 16 bits can be a tenth off. Of equal candidates, any may be chosen.
        if (cf_has_sums(inference))
            agreeing += !isfinite(own.theirs) || cf_misfit(&own, own.due) < 0.1 * 0.1;
        else
            agreeing += inference->model->kind != CF_BEST || cf_may_choose(inference->model, own.index, own.theirs);
    }
    return 2 * agreeing >= count;
}

// Looks for such elements from evenly spread places on.
static void take_right(cf_inference *inference, standing wanted, size_t count, cf_sample *sample) {
    enum { LONGEST_SEARCH = 4096 };
    const size_t total = inference->own->count, starts = CF_MIN(count, total);
    for (size_t number = 0, index = 0; number < starts; number++) {
        index = CF_MAX(index, rank_to_take(number, starts, total));
        const size_t end = CF_MIN(total, index + LONGEST_SEARCH);
        while (index < end && standing_of(inference, index) != wanted) index++;
        if (index < end) sample->items[sample->count++] = cf_witness_at(inference, index++);
    }
}

bool cf_inference_open(cf_inference *inference, const cf_region *region) {
    const cf_value *value = region->output->value;
    *inference = (cf_inference){region, value, &value->tensor, &region->output->tensor, .evidence = json_array()};
    inference->model = cf_model_open(value->producer, value->result, &inference->arena, &inference->error);
    const size_t affordable = inference->model ? TERMS_IN_SAMPLE / inference->model->series[0].count : CF_LARGEST_FIT;
    const size_t each = CF_MIN(CF_MAX(affordable, (size_t)SMALLEST_SAMPLE), (size_t)CF_LARGEST_FIT);
    const cf_dtype operand = value->producer->in[0]->dtype;
    inference->affordable = each;
    inference->roundoff = cf_rounding_slack(inference, 1);
    // A mean's weights are rounded to its operands' dtype, and f32 may be multiplied as tf32, which has f16's bits.
    if (inference->model && cf_call_unit(value->producer) && cf_is_float(operand))
        inference->roundoff =
            fmax(inference->roundoff,
                 cf_roundoff(inference->model->kind != CF_SUM || operand == CF_BF16 ? operand : CF_F16));
    inference->roundoff = fmax(inference->roundoff, SUMMED_ROUNDINGS * cf_roundoff(CF_F32));
    if (!allocate(inference, &inference->fitted, 2 * each) || !allocate(inference, &inference->held, 2 * each) ||
        !allocate(inference, &inference->inside, each) || !allocate(inference, &inference->outside, each))
        return false;
    take_wrong(inference, each);
    const bool drops_model = inference->model && !model_is_true(inference);
    if (drops_model) inference->model = NULL;
    inference->is_one_group = !inference->held.count;
    if (drops_model || inference->is_one_group) take_wrong(inference, each);
    take_right(inference, INSIDE, each / 2, &inference->inside);
    if (!cf_region_is_whole(region)) take_right(inference, OUTSIDE, each / 2, &inference->outside);
    return inference->fitted.count;
}

bool cf_is_held(const cf_inference *inference, size_t index) {
    for (size_t i = 0; i < inference->held.count; i++)
        if (inference->held.items[i].index == index) return true;
    return false;
}

double cf_rounding_slack(const cf_inference *inference, double value) {
    const cf_dtype dtype = inference->own->dtype;
    return cf_is_float(dtype) ? fabs(value) * cf_pow2(-cf_dtypes[dtype].fraction_bits - 1) : 0;
}

double cf_misfit(const cf_witness *witness, double value) {
    if (value == witness->theirs || (isnan(value) && isnan(witness->theirs))) return 0;
    const double error = (value - witness->theirs) / witness->size;
    return isfinite(error) ? fmin(error * error, 2 * 2) : 1; // No worse than a wrong sign.
}

double cf_mean_misfit(const cf_inference *inference, const cf_guess *guess, cf_sample sample, size_t count) {
    double total = 0;
    count = CF_MIN(count, sample.count);
    for (const cf_witness *witness = sample.items; witness < sample.items + count; witness++)
        total += cf_misfit(witness, guess ? guess->predict(inference, guess, witness).value : witness->due);
    return count ? total / (double)count : 0;
}

void cf_propose(cf_inference *inference, const cf_guess *guess) {
    enum { GLANCED = 12 };
    const double before = cf_mean_misfit(inference, NULL, inference->fitted, GLANCED);
    if (inference->guess_count < CF_MAX_GUESSES &&
        cf_mean_misfit(inference, guess, inference->fitted, GLANCED) <= before / 2)
        inference->guesses[inference->guess_count++] = *guess;
}

void cf_screen(const cf_inference *inference, const cf_guess *guess, cf_guess *best, double *least) {
    const cf_sample fitted = inference->fitted;
    const size_t count = CF_MIN(fitted.count, (size_t)CF_SCREENED);
    // One that does not halve the error is of no use, and most show that on their first elements.
    const double limit = fmin(*least, cf_mean_misfit(inference, NULL, fitted, count) / 2) * (double)count;
    double total = 0;
    for (size_t i = 0; i < count && total < limit; i++)
        total += cf_misfit(&fitted.items[i], guess->predict(inference, guess, &fitted.items[i]).value);
    if (!(total < limit)) return;
    *least = total / (double)count;
    *best = *guess;
}

void *cf_keep(cf_inference *inference, const void *data, size_t bytes) {
    void *copy = cf_alloc(&inference->arena, 1, bytes, &inference->error);
    return copy ? memcpy(copy, data, bytes) : NULL;
}

json_t *cf_add_evidence(cf_inference *inference, cf_text summary) {
    json_t *evidence = json_pack("{s:s, s:[]}", "summary", summary.text, "rows");
    return json_array_append_new(inference->evidence, evidence) ? NULL : evidence;
}

json_t *cf_show_row(json_t *evidence, cf_text text) {
    json_t *rows = json_object_get(evidence, "rows");
    const size_t count = json_array_size(rows);
    for (size_t i = 0; i < count; i++)
        if (strncmp(json_string_value(json_object_get(json_array_get(rows, i), "text")), text.text,
                    strcspn(text.text, ",")) == 0)
            return NULL;
    if (count < CF_SHOWN_ROWS) json_array_append_new(rows, json_pack("{s:s}", "text", text.text));
    return json_array_get(rows, count);
}
