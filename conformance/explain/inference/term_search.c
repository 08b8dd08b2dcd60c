// The search for sets of terms whose weights account for the errors. Sums of leading terms give any range at once.
#include "conformance/explain/inference/weights.h"

cf_span cf_span_of(const cf_model *model) {
    const cf_term_list terms = model->terms;
    cf_span span = {0, model->series[0].count};
    while (span.end && terms.values[span.end - 1] == 0 && terms.shares[span.end - 1] == 0) span.end--;
    while (span.first < span.end && terms.values[span.first] == 0 && terms.shares[span.first] == 0) span.first++;
    return span;
}

static void add_element(cf_term_fit *fit, size_t element, const cf_witness *witness) {
    const cf_model *model = fit->model;
    const double per_divisor = 1 / cf_sum_due_terms(model).shares, per_size = per_divisor / witness->size;
    double values = 0, shares = 0;
    fit->effects[element] = 0;
    if (fit->shares) fit->shares[element] = 0;
    for (size_t j = 0, cell = fit->elements + element; j < model->term_count; j++, cell += fit->elements) {
        if (isfinite(model->terms.values[j] + model->terms.shares[j])) {
            values += model->terms.values[j];
            shares += model->terms.shares[j];
        }
        fit->effects[cell] =
            model->kind == CF_LOG ? shares * per_divisor : (values - witness->theirs * shares) * per_size;
        if (fit->shares) fit->shares[cell] = shares * per_divisor;
    }
    fit->theirs[element] = witness->theirs / witness->size;
    const double error = witness->theirs - witness->due;
    fit->errors[element] = model->kind == CF_LOG ? expm1(error) : error / witness->size;
    fit->due = cf_span_of(model);
    fit->earliest = element ? CF_MIN(fit->earliest, fit->due.first) : fit->due.first;
    fit->longest = CF_MAX(fit->longest, cf_position_of(model, witness->index).length);
}

static bool can_be_fitted(const cf_witness *witness) { return isfinite(witness->theirs) && witness->spread > 0; }

cf_term_fit *cf_fit_terms(cf_inference *inference, cf_sample sample) {
    cf_model *model = inference->model;
    cf_term_fit *fit = inference->fit;
    if (!fit) {
        const size_t cells = (model->term_count + 1) * inference->affordable;
        fit = cf_keep(inference, &(cf_term_fit){model}, sizeof *fit);
        double *room = cf_alloc(&inference->arena, 2 * cells, sizeof *room, &inference->error);
        if (!fit || !room) return NULL;
        fit->effects = room;
        fit->shares = model->kind == CF_MEAN ? room + cells : NULL;
        inference->fit = fit;
    }
    const size_t count = CF_MIN(sample.count, inference->affordable);
    fit->elements = fit->longest = 0;
    for (size_t i = 0; i < count; i++) fit->elements += can_be_fitted(&sample.items[i * sample.count / count]);
    model->wants_hidden = true;
    for (size_t i = 0, element = 0; i < count; i++) {
        const cf_witness *witness = &sample.items[i * sample.count / count];
        if (!can_be_fitted(witness)) continue;
        cf_model_list(model, witness->index);
        add_element(fit, element++, witness);
    }
    model->wants_hidden = false;
    return fit->elements > 1 ? fit : NULL;
}

static void total_of(const cf_term_fit *fit, const double *sums, const cf_term_set *set, double *out) {
    const size_t count = fit->model->series[set->series].count, start = cf_series_start(fit->model, set->series);
    memset(out, 0, fit->elements * sizeof *out);
    for (size_t shift = 0; sums && shift + set->span.first < count; shift += set->period ? set->period : count) {
        const double *low = sums + (start + shift + set->span.first) * fit->elements;
        const double *high = sums + (start + CF_MIN(shift + set->span.end, count)) * fit->elements;
        for (size_t e = 0; e < fit->elements; e++) out[e] += high[e] - low[e];
    }
}

void cf_set_effects(const cf_term_fit *fit, const cf_term_set *set, double *effects, double *shares) {
    total_of(fit, fit->effects, set, effects);
    total_of(fit, fit->shares, set, shares);
    for (size_t e = 0; set->values_only && e < fit->elements; e++) {
        effects[e] += fit->theirs[e] * shares[e];
        shares[e] = 0;
    }
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

// Taking all weight from a mean would leave no error in the linear form. Dividing by the squares of the new divisors
// undoes that.
static double per_divisor(double squared_error, double squared_divisors, size_t elements) {
    const double mean = squared_divisors / (double)elements;
    return mean > CF_NEGLIGIBLE && isfinite(squared_error) ? fmax(squared_error, 0) / mean : INFINITY;
}

double cf_leave_errors(const cf_term_fit *fit, const cf_reweighing *found, double *left) {
    double divisors[CF_LARGEST_FIT], effects[CF_LARGEST_FIT], shares[CF_LARGEST_FIT];
    for (size_t e = 0; e < fit->elements; e++) {
        left[e] = fit->errors[e];
        divisors[e] = 1;
    }
    for (const cf_term_set *set = found->sets; set < found->sets + found->count; set++) {
        cf_set_effects(fit, set, effects, shares);
        for (size_t e = 0; e < fit->elements; e++) {
            left[e] -= set->change * effects[e];
            divisors[e] += set->change * shares[e];
        }
    }
    return per_divisor(dot(left, left, fit->elements), dot(divisors, divisors, fit->elements), fit->elements);
}

// Gauss and Jordan's elimination, in place, on the normal equations with the errors as a last row and column. It leaves
// the inverse matrix, beside it the solution, and in the corner the squared error.
cf_solution cf_solve_weights(const cf_term_fit *fit, const cf_term_set *sets, size_t count) {
    double columns[CF_MAX_UNKNOWNS + 1][CF_LARGEST_FIT], shares[CF_LARGEST_FIT];
    double rows[CF_MAX_UNKNOWNS + 1][CF_MAX_UNKNOWNS + 1];
    for (size_t i = 0; i < count; i++) cf_set_effects(fit, &sets[i], columns[i], shares);
    memcpy(columns[count], fit->errors, sizeof fit->errors);
    for (size_t i = 0; i <= count; i++)
        for (size_t j = 0; j <= i; j++) rows[i][j] = rows[j][i] = dot(columns[i], columns[j], fit->elements);
    const double squares = rows[count][count];
    for (size_t pivot = 0; pivot < count; pivot++) {
        // The addend keeps a set that has no effect from dividing by zero.
        const double divisor = rows[pivot][pivot] + CF_NEGLIGIBLE * CF_NEGLIGIBLE;
        rows[pivot][pivot] = 1;
        for (size_t j = 0; j <= count; j++) rows[pivot][j] /= divisor;
        for (size_t i = 0; i <= count; i++) {
            const double ratio = rows[i][pivot];
            if (i == pivot) continue;
            rows[i][pivot] = 0;
            for (size_t j = 0; j <= count; j++) rows[i][j] -= ratio * rows[pivot][j];
        }
    }
    cf_solution found = {.misfit =
                             fmax(fabs(rows[count][count]), CF_NEGLIGIBLE * squares) / (double)(fit->elements - count)};
    for (size_t i = 0; i < count; i++) {
        found.changes[i] = rows[i][count];
        found.errors[i] = sqrt(found.misfit * fabs(rows[i][i]));
    }
    return found;
}

typedef struct {
    const cf_term_fit *fit;
    const double *errors; // What is to be accounted for.
    double squares;       // Of those.
    cf_term_set best;
    double least;
} search;

// The simpler sets are tried first, and a later one must do so much better to replace them. A whole series has nothing
// to choose, and needs only to break a tie. The best of many ranges or periods gains about a fifth by chance.
static const double OVER_A_TIE = 1.05, OVER_CHANCE = 1.2;

static void consider(search *state, cf_term_set set, double margin) {
    const size_t n = state->fit->elements;
    double effects[CF_LARGEST_FIT], shares[CF_LARGEST_FIT], divisors = 0;
    cf_set_effects(state->fit, &set, effects, shares);
    const double both = dot(state->errors, effects, n), change = both / dot(effects, effects, n);
#pragma omp simd reduction(+ : divisors)
    for (size_t e = 0; e < n; e++) divisors += (1 + change * shares[e]) * (1 + change * shares[e]);
    const double left = per_divisor(fmax(state->squares - change * both, CF_NEGLIGIBLE * state->squares), divisors, n);
    if (!isfinite(change) || !(left * margin < state->least)) return;
    state->best = set;
    state->least = left;
}

static void consider_span(search *state, cf_term_set set, size_t first, size_t end, double margin) {
    set.span = (cf_span){first, end};
    consider(state, set, margin);
}

// Starts from the best block that is aligned to its size, or the best head or tail, and then moves each end in turn.
static void search_ranges(search *state, cf_term_set set, size_t length) {
    enum { MOST_CUTS = 512, MOST_ROUNDS = 3 };
    // No range near a start that leaves nine tenths of the error will do, and a round that gains 1% has settled.
    const double hopeless = 0.9 * state->squares, settled = 0.99;
    // A few groups are so few equations that some range among all would fit them by chance.
    const bool is_wary = state->fit->model->group_of;
    const size_t step = is_wary ? 1 : cf_ceil_div(length, MOST_CUTS);
    search own = {state->fit, state->errors, state->squares, .least = INFINITY};
    for (size_t size = 1; size < 2 * length; size *= 2)
        for (size_t first = 0; (is_wary || size * MOST_CUTS >= length / 4) && first < length; first += size)
            consider_span(&own, set, first, CF_MIN(first + size, length), 1);
    for (size_t cut = step; cut < length; cut += step) {
        consider_span(&own, set, 0, cut, 1);
        consider_span(&own, set, cut, length, 1);
    }
    for (size_t round = 0; !is_wary && own.least < hopeless && round < MOST_ROUNDS; round++) {
        const double before = own.least;
        for (size_t end = own.best.span.first + 1; end <= length; end++)
            consider_span(&own, set, own.best.span.first, end, 1);
        for (size_t first = 0; first < own.best.span.end; first++)
            consider_span(&own, set, first, own.best.span.end, 1);
        if (own.least > settled * before) break;
    }
    if (isfinite(own.least)) consider(state, own.best, OVER_CHANCE);
}

// Tries the period's first and last term, its aligned blocks, and its heads and tails that end with one.
static void search_period(search *state, cf_term_set set, size_t period, size_t block) {
    set.period = period;
    for (size_t first = 0; first < period; first += block)
        for (size_t end = first + block; end <= period; end += block)
            if (end == first + block || (first == 0) != (end == period))
                consider_span(state, set, first, end, OVER_CHANCE);
    if (block == 1) return;
    consider_span(state, set, 0, 1, OVER_CHANCE);
    consider_span(state, set, period - 1, period, OVER_CHANCE);
}

static void search_series(search *state, cf_term_set whole, bool only_periods) {
    enum { BLOCKS = 8, LARGEST_ODD_FACTOR = 7 };
    const cf_series *series = &state->fit->model->series[whole.series];
    if (!only_periods && !series->is_factor) consider(state, whole, OVER_A_TIE);
    if (!series->prefix) return;
    if (!only_periods) search_ranges(state, whole, series->count);
    // A set that leaves a hundredth of the error cannot be bettered by one of another shape.
    if (state->least < state->squares / 100) return;
    // Pages of 48, 80 or 192 are in use, beside the powers of two.
    for (size_t odd = 1; odd <= LARGEST_ODD_FACTOR; odd += 2)
        for (size_t power = odd == 1 ? 2 : BLOCKS; 2 * odd * power <= series->count; power *= 2)
            search_period(state, whole, odd * power, CF_MAX(power / (odd == 1 ? BLOCKS : BLOCKS / 2), 1U));
}

static double add_best_set(const cf_term_fit *fit, cf_reweighing *found, bool only_periods) {
    const cf_model *model = fit->model;
    double left[CF_LARGEST_FIT];
    cf_leave_errors(fit, found, left);
    search state = {fit, left, dot(left, left, fit->elements), .least = INFINITY};
    // Lone terms come first: where one of them and a range do equally well, it is the simpler cause.
    for (size_t i = 0; i < model->series_count; i++)
        if (!model->series[i].prefix)
            search_series(&state, (cf_term_set){i, {0, model->series[i].count}}, only_periods);
    for (size_t i = 0; i < model->series_count; i++)
        if (model->series[i].prefix) search_series(&state, (cf_term_set){i, {0, model->series[i].count}}, only_periods);
    if (model->kind == CF_MEAN && !model->group_of)
        search_series(&state, (cf_term_set){0, {0, model->series->count}, .values_only = true}, only_periods);
    if (!isfinite(state.least)) return INFINITY;
    found->sets[found->count++] = state.best;
    const cf_solution solved = cf_solve_weights(fit, found->sets, found->count);
    for (size_t i = 0; i < found->count; i++) found->sets[i].change = solved.changes[i];
    return cf_error_left(fit, found);
}

double cf_add_term_set(const cf_term_fit *fit, cf_reweighing *found, bool only_periods) {
    double least = add_best_set(fit, found, only_periods);
    // An earlier set was chosen to stand for the new one as well, so each is sought again beside the others.
    for (size_t i = 0; isfinite(least) && i + 1 < found->count; i++) {
        cf_reweighing other = *found;
        other.sets[i] = other.sets[--other.count];
        const double left = add_best_set(fit, &other, only_periods);
        if (left < least) *found = other;
        least = fmin(least, left);
    }
    return least;
}
