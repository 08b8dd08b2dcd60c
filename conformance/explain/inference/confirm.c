// From guesses to a cause.
//
// A guess must remove most of the error from the held sample. What it leaves is then put on top of the values that are
// due, and the op's own judge must allow the result, conclusively.
#include "conformance/explain/inference/inference.h"
#include "ops/judging/tally.h"

#include <stdlib.h>

// Each use of the judge costs as much as a check.
enum { MOST_JUDGED = 3 };

typedef enum { EVERYWHERE, IN_REGION, SCATTERED, SCOPE_COUNT } scope;

// By how much the squared error must fall. The wrong elements were picked for their large errors, so a guess that holds
// only for them could fit the tail of mere noise. That shows as a small fall.
static const double LEAST_FALL[SCOPE_COUNT] = {5, 36, 400};
// A random guess makes the error of n elements fall by F with a chance of about F^(-n/2), and thousands are tried.
static const double ODDS = 1e4;
// A guess with one more parameter, or a narrower scope, must fit this much better to be preferred.
static const double PRICE = 1.3;
// Below the square of f64's roundoff, one fit is as good as another.
static const double PERFECT = 0x1p-104;

typedef struct {
    const cf_guess *guess;
    scope scope;
    size_t flavour;
    double misfit, cost;
} trial;

// Whether the guess leaves elements that were right about as right as they were.
static bool spares(const cf_inference *inference, const cf_guess *guess, cf_sample sample, double held_misfit) {
    const double before = cf_mean_misfit(inference, NULL, sample, SIZE_MAX);
    return cf_mean_misfit(inference, guess, sample, SIZE_MAX) <= 2 * (before + held_misfit);
}

static size_t best_flavour(const cf_inference *inference, const cf_guess *guess) {
    enum { GLANCED = 16 };
    cf_model *model = inference->model;
    size_t best = 0;
    double least = INFINITY;
    for (size_t flavour = 0; model && model->flavours && flavour <= model->flavours; flavour++) {
        model->flavour = flavour;
        const double misfit = cf_mean_misfit(inference, guess, inference->fitted, GLANCED);
        if (misfit < least / PRICE) {
            least = misfit;
            best = flavour;
        }
    }
    return best;
}

static void use_flavour(const cf_inference *inference, size_t flavour) {
    if (inference->model) inference->model->flavour = flavour;
}

// A NaN that is predicted to be a NaN shows nothing, and nor does an element that a guess abstains on.
static size_t count_evidence(const cf_inference *inference, const cf_guess *guess) {
    size_t count = 0;
    for (const cf_witness *at = inference->held.items; at < inference->held.items + inference->held.count; at++)
        count += !isnan(at->theirs) && !(guess->may_abstain && guess->predict(inference, guess, at).abstains);
    return count;
}

// A narrow sum has few values near the right one, so to hit the very bits shows no more than to come within a rounding.
static double misfit_of_rounding(const cf_inference *inference) {
    double total = 0;
    for (const cf_witness *at = inference->held.items;
         cf_has_sums(inference) && at < inference->held.items + inference->held.count; at++)
        if (isfinite(at->theirs)) total += cf_misfit(at, at->theirs + cf_rounding_slack(inference, at->theirs) / 2);
    return total / (double)inference->held.count;
}

static bool try_on_held(const cf_inference *inference, const cf_guess *guess, double before, trial *out) {
    *out = (trial){guess, EVERYWHERE, best_flavour(inference, guess)};
    use_flavour(inference, out->flavour);
    out->misfit = cf_mean_misfit(inference, guess, inference->held, SIZE_MAX);
    if (out->misfit * LEAST_FALL[EVERYWHERE] > before) return false;
    if (!spares(inference, guess, inference->outside, out->misfit)) out->scope = IN_REGION;
    if (!spares(inference, guess, inference->inside, out->misfit)) out->scope = SCATTERED;
    if (guess->is_global && out->scope != EVERYWHERE) return false;
    // A choice has few outcomes, so a guess that may pick its own place needs many witnesses.
    const bool has_few_outcomes = inference->model && inference->model->kind == CF_BEST;
    if (has_few_outcomes && out->scope != EVERYWHERE && inference->held.count < CF_SCREENED) return false;
    out->cost = fmax(out->misfit, PERFECT) * pow(PRICE, (double)(guess->parameters + out->scope));
    const size_t evidence = count_evidence(inference, guess);
    if (!evidence || (guess->may_abstain && evidence < inference->held.count / 4)) return false;
    const double by_chance = pow(ODDS, 2 / (double)evidence);
    return out->misfit * LEAST_FALL[out->scope] <= before &&
           fmax(out->misfit, misfit_of_rounding(inference)) * by_chance <= before;
}

// An op that rounds at every step has only a few legal results, and the judge knows no others. So an error of the size
// that such roundings make counts as none, unless it is so large that a verdict would be inconclusive.
static const double LARGEST_SLACK = 0x1p-6;

static double slack_of_steps(const cf_inference *inference, const cf_witness *witness, double spread) {
    if (!cf_has_sums(inference) || inference->model->roundoff_of_step == 0) return 0;
    const cf_model *model = inference->model;
    size_t steps = 0;
    cf_model_list(model, witness->index);
    for (size_t i = 0; i < model->series[0].count; i++) steps += model->terms.values[i] != 0;
    const double share = 2 * model->roundoff_of_step * sqrt((double)steps + 1);
    return share <= LARGEST_SLACK ? share * spread : 0;
}

// Writes what the kernel would have given without the guessed fault. False if the prediction is out of the question.
static bool undo(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness,
                 const cf_tensor *mended) {
    const cf_prediction predicted = guess->predict(inference, guess, witness);
    const uint64_t bits = cf_get(inference->theirs, witness->index);
    if (predicted.moved) {
        cf_set(mended, predicted.source, bits);
        return true;
    }
    if (cf_misfit(witness, predicted.value) == 0) return true;
    if (!isfinite(predicted.value) || isnan(witness->theirs)) return false;
    const double distance = cf_is_float(mended->dtype) ? cf_rounding_gap(mended->dtype, bits, predicted.value, false)
                                                       : fabs(witness->theirs - predicted.value);
    const double spread = fmax(predicted.spread, witness->spread);
    const double gap = distance - predicted.slack - slack_of_steps(inference, witness, spread);
    if (gap <= 0) return true;
    if (!isfinite(witness->due)) return false;
    // A fault that makes the terms larger makes their rounding errors larger too.
    const double shrunk = witness->spread > 0 ? gap * witness->spread / spread : gap;
    cf_set(mended, witness->index,
           cf_from_double(mended->dtype, witness->due + copysign(shrunk, witness->theirs - predicted.value)));
    return true;
}

static bool judge_allows(const cf_inference *inference, const cf_tensor *mended) {
    const cf_tensor *candidates[CF_MAX_RESULTS] = {0};
    cf_comparison comparison;
    candidates[inference->value->result] = mended;
    return cf_compare(&(cf_compare_rule){CF_BY_ALLOWED, .detail = CF_TERSE}, inference->value, candidates,
                      &comparison) &&
           !comparison.mismatches && !cf_is_inconclusive(&comparison);
}

static bool is_confirmed(const cf_inference *inference, const trial *tried, cf_tensor *mended) {
    memcpy(mended->data, inference->own->data, cf_tensor_bytes(mended));
    use_flavour(inference, tried->flavour);
    for (size_t i = 0; i < inference->held.count; i++)
        if (!undo(inference, tried->guess, &inference->held.items[i], mended)) return false;
    return judge_allows(inference, mended);
}

static int by_cost(const void *first, const void *second) {
    const trial *a = first, *b = second;
    if (a->cost != b->cost) return a->cost < b->cost ? -1 : 1;
    return (a->guess > b->guess) - (a->guess < b->guess);
}

static cf_sample part_within(cf_sample sample, size_t first, size_t last) {
    for (; sample.count && sample.items->index < first; sample.count--) sample.items++;
    while (sample.count && sample.items[sample.count - 1].index > last) sample.count--;
    return sample;
}

// A grid that is too small, or an offset that overflows, spoils one stretch of memory. Empty if it is not like that.
static cf_text stretch_text(const cf_inference *inference, const trial *tried) {
    const cf_region *region = inference->region;
    const cf_tensor *own = inference->own;
    const size_t first = (size_t)((const uint8_t *)memchr(region->wrong, 1, own->count) - region->wrong);
    const size_t last = (size_t)((const uint8_t *)memrchr(region->wrong, 1, own->count) - region->wrong);
    if (2 * region->wrong_count <= last - first || last - first + 1 == own->count ||
        !spares(inference, tried->guess, part_within(inference->inside, first, last), tried->misfit) ||
        !spares(inference, tried->guess, part_within(inference->outside, first, last), tried->misfit))
        return (cf_text){0};
    return cf_format("elements %zu to %zu of the %zu in memory, from %s on", first, last, own->count,
                     cf_coordinates_text(&own->shape, first).text);
}

static cf_cause cause_of(const cf_inference *inference, const trial *tried) {
    const cf_region *region = inference->region;
    cf_cause cause = {tried->guess->id, tried->guess->text, .witnesses = count_evidence(inference, tried->guess),
                      .evidence = tried->guess->evidence};
    if (tried->scope == IN_REGION) cause.place = cf_region_text(region);
    const bool is_untidy = tried->scope == SCATTERED || strchr(cause.place.text, ',');
    const cf_text stretch = is_untidy ? stretch_text(inference, tried) : (cf_text){0};
    if (stretch.text[0])
        cause.place = stretch;
    else if (tried->scope == SCATTERED)
        cause.place = cf_format("%zu of the %zu elements", region->wrong_count, region->defined_count);
    return cause;
}

// Another kind of cause that fits as well, though it may be less simple. Two that were read off the terms, and agree,
// say the same thing.
static bool is_rival(const trial *tried, const trial *next) {
    return next->scope <= tried->scope && next->misfit <= PRICE * tried->misfit + PERFECT &&
           strcmp(next->guess->id, tried->guess->id) != 0 && !(next->guess->evidence && tried->guess->evidence);
}

cf_cause cf_confirm(cf_inference *inference) {
    trial trials[CF_MAX_GUESSES];
    size_t count = 0;
    const double before = cf_mean_misfit(inference, NULL, inference->held, SIZE_MAX);
    for (size_t i = 0; i < inference->guess_count; i++)
        count += try_on_held(inference, &inference->guesses[i], before, &trials[count]);
    qsort(trials, count, sizeof *trials, by_cost);
    cf_cause cause = {0};
    cf_tensor mended = *inference->own;
    if (count && !cf_tensor_allocate(&mended, &inference->arena, &inference->error)) count = 0;
    for (const trial *tried = trials; tried < trials + CF_MIN(count, (size_t)MOST_JUDGED) && !cause.id; tried++) {
        if (!is_confirmed(inference, tried, &mended)) continue;
        cause = cause_of(inference, tried);
        const trial *next = tried + 1;
        while (next < trials + count && !is_rival(tried, next)) next++;
        if (next == trials + count || !is_confirmed(inference, next, &mended)) continue;
        cause.rival = next->guess->text;
        cause.rival_id = next->guess->id;
    }
    use_flavour(inference, 0);
    inference->guess_count = 0;
    return cause;
}
