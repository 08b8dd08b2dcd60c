// The search for sets of terms whose weights account for the errors.
//
// If the terms of a set gain the weight d, a sum gains d times their total. A mean y = N / D becomes
// (N + d n) / (D + d s), where n and s are the set's values and shares; so it is off by d (n - y s) / D, which is
// linear in d too, because y is known. Sums of leading terms give the total of any range at once.
#include "conformance/explain/inference/weights.h"

enum { LONGEST_PERIOD = 256, LONGEST_EDGE = 256, REFINEMENTS = 3 };

cf_span cf_span_of(const cf_model *model) {
    const cf_term_list terms = model->terms;
    const size_t count = model->series[0].count;
    cf_span span = {0, count, model->listed_length ? model->listed_length(model) : count};
    while (span.end && terms.values[span.end - 1] == 0 && terms.shares[span.end - 1] == 0) span.end--;
    while (span.first < span.end && terms.values[span.first] == 0 && terms.shares[span.first] == 0) span.first++;
    return span;
}

static size_t back(size_t from, size_t steps) { return from - CF_MIN(from, steps); }

static cf_span unclipped_bounds(const cf_term_set *set, cf_span due, bool hidden) {
    const size_t n = set->low;
    switch (set->shape) {
    case CF_AT_START: return hidden ? (cf_span){back(due.first, n), due.first} : (cf_span){due.first, due.first + n};
    case CF_AT_END: return hidden ? (cf_span){due.end, due.end + n} : (cf_span){back(due.end, n), due.end};
    case CF_TILE_AT_START:
        return hidden ? (cf_span){due.first / n * n, due.first} : (cf_span){due.first, cf_round_up(due.first, n)};
    case CF_TILE_AT_END:
        return hidden ? (cf_span){due.end, cf_round_up(due.end, n)} : (cf_span){due.end / n * n, due.end};
    case CF_ALL_BUT_LAST: return (cf_span){0, back(due.end, n)};
    case CF_LAST_TILE: return (cf_span){back(due.length, 1) / n * n, due.length};
    case CF_PARTIAL_TILE: return (cf_span){due.length / n * n, due.length};
    default: return (cf_span){set->low, set->high};
    }
}

cf_span cf_set_bounds(const cf_model *model, const cf_term_set *set, cf_span due) {
    const cf_series *series = &model->series[set->series];
    const cf_span bounds = unclipped_bounds(set, due, series->hidden);
    return (cf_span){CF_MIN(bounds.first, series->count), CF_MIN(bounds.end, series->count)};
}

static bool add_table(cf_term_fit *fit, cf_inference *inference, size_t series, bool values_only) {
    cf_term_table *table = &fit->tables[fit->table_count++];
    const size_t count = fit->model->series[series].count, cells = (count + 1) * fit->elements;
    *table = (cf_term_table){series, values_only, count};
    table->effects = cf_alloc(&inference->arena, cells, sizeof(double), &inference->error);
    if (fit->model->kind == CF_SUM || values_only) return table->effects;
    table->shares = cf_alloc(&inference->arena, cells, sizeof(double), &inference->error);
    return table->effects && table->shares;
}

static void fill_tables(const cf_term_fit *fit, size_t element, const cf_witness *witness) {
    const cf_model *model = fit->model;
    const double per_divisor = 1 / cf_sum_due_terms(model).shares, per_size = per_divisor / witness->size;
    for (const cf_term_table *table = fit->tables; table < fit->tables + fit->table_count; table++) {
        const size_t start = cf_series_start(model, table->series);
        const double *values = model->terms.values + start, *shares = model->terms.shares + start;
        double value_sum = 0, share_sum = 0;
        for (size_t j = 0, cell = fit->elements + element; j < table->count; j++, cell += fit->elements) {
            if (isfinite(values[j] + shares[j])) {
                value_sum += values[j];
                share_sum += table->shares ? shares[j] : 0;
            }
            table->effects[cell] = (value_sum - witness->theirs * share_sum) * per_size;
            if (table->shares) table->shares[cell] = share_sum * per_divisor;
        }
    }
}

static bool can_be_fitted(const cf_witness *witness) { return isfinite(witness->theirs) && witness->spread > 0; }

// The scratch memory holds a column of effects and one of shares for each set and for a candidate, and the errors that
// the sets leave.
enum { CANDIDATE = CF_MAX_TERM_SETS, LEFT = 2 * CANDIDATE + 2, SCRATCH_COLUMNS };

bool cf_term_fit_open(cf_term_fit *fit, cf_inference *inference) {
    cf_model *model = inference->model;
    const cf_sample sample = inference->fitted;
    *fit = (cf_term_fit){model};
    for (size_t i = 0; i < sample.count; i++) fit->elements += can_be_fitted(&sample.items[i]);
    if (fit->elements < 2) return false;
    fit->spans = cf_alloc(&inference->arena, fit->elements, sizeof(cf_span), &inference->error);
    fit->errors = cf_alloc(&inference->arena, fit->elements, sizeof(double), &inference->error);
    fit->scratch = cf_alloc(&inference->arena, SCRATCH_COLUMNS * fit->elements, sizeof(double), &inference->error);
    if (!fit->spans || !fit->errors || !fit->scratch) return false;
    for (size_t series = 0; series < model->series_count; series++)
        if (!add_table(fit, inference, series, false)) return false;
    if (model->kind == CF_MEAN && !model->group_of && !add_table(fit, inference, 0, true)) return false;
    model->wants_hidden = true;
    for (size_t i = 0, element = 0; i < sample.count; i++) {
        const cf_witness *witness = &sample.items[i];
        if (!can_be_fitted(witness)) continue;
        cf_model_list(model, witness->index);
        fill_tables(fit, element, witness);
        fit->errors[element] = (witness->theirs - witness->due) / witness->size;
        fit->spans[element] = cf_span_of(model);
        fit->lengths_vary |= fit->spans[element].length != fit->spans->length;
        fit->spans_vary |= model->unit && memcmp(&fit->spans[element], fit->spans, sizeof(cf_span)) != 0;
        element++;
    }
    model->wants_hidden = false;
    return true;
}

static double *effects_of(const cf_term_fit *fit, size_t column) { return fit->scratch + 2 * column * fit->elements; }
static double *shares_of(const cf_term_fit *fit, size_t column) { return effects_of(fit, column) + fit->elements; }

static void add_range(const cf_term_fit *fit, const double *sums, cf_span range, double *out) {
    const double *low = sums + range.first * fit->elements, *high = sums + range.end * fit->elements;
    for (size_t e = 0; e < fit->elements; e++) out[e] += high[e] - low[e];
}

static void total_of(const cf_term_fit *fit, const double *sums, const cf_term_set *set, double *out) {
    const size_t count = fit->model->series[set->series].count;
    memset(out, 0, fit->elements * sizeof *out);
    if (!sums) return;
    if (set->shape == CF_RANGE) add_range(fit, sums, (cf_span){set->low, set->high}, out);
    for (size_t start = 0; set->shape == CF_PERIODIC && start + set->low < count; start += set->period)
        add_range(fit, sums, (cf_span){start + set->low, CF_MIN(start + set->high, count)}, out);
    for (size_t e = 0; set->shape > CF_PERIODIC && e < fit->elements; e++) {
        const cf_span range = cf_set_bounds(fit->model, set, fit->spans[e]);
        out[e] = sums[range.end * fit->elements + e] - sums[range.first * fit->elements + e];
    }
}

static void load(const cf_term_fit *fit, const cf_term_set *set, size_t column) {
    const cf_term_table *table = set->values_only ? &fit->tables[fit->table_count - 1] : &fit->tables[set->series];
    total_of(fit, table->effects, set, effects_of(fit, column));
    total_of(fit, table->shares, set, shares_of(fit, column));
}

// Taking all weight from a mean would leave no error in the linear form. Dividing by the squares of the new divisors
// undoes that.
static double per_divisor(double squared_error, double squared_divisors, size_t elements) {
    const double mean = squared_divisors / (double)elements;
    return mean > 1e-12 && isfinite(squared_error) ? fmax(squared_error, 0) / mean : INFINITY;
}

static double leave_errors(const cf_term_fit *fit, const cf_reweighing *found) {
    double *left = fit->scratch + LEFT * fit->elements, squares = 0, divisors = 0;
    for (size_t e = 0; e < fit->elements; e++) {
        double divisor = 1;
        left[e] = fit->errors[e];
        for (size_t i = 0; i < found->count; i++) {
            left[e] -= found->sets[i].change * effects_of(fit, i)[e];
            divisor += found->sets[i].change * shares_of(fit, i)[e];
        }
        squares += left[e] * left[e];
        divisors += divisor * divisor;
    }
    return per_divisor(squares, divisors, fit->elements);
}

double cf_error_left(const cf_term_fit *fit, const cf_reweighing *found) {
    for (size_t i = 0; i < found->count; i++) load(fit, &found->sets[i], i);
    return leave_errors(fit, found);
}

static double dot(const double *a, const double *b, size_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

// Least squares, by Gauss and Jordan's elimination on the normal equations.
double cf_fit_changes(const cf_term_fit *fit, cf_reweighing *found) {
    const size_t n = found->count;
    double rows[CF_MAX_TERM_SETS][CF_MAX_TERM_SETS + 1];
    for (size_t i = 0; i < n; i++) load(fit, &found->sets[i], i);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= n; j++)
            rows[i][j] = dot(effects_of(fit, i), j < n ? effects_of(fit, j) : fit->errors, fit->elements);
    for (size_t pivot = 0; pivot < n; pivot++) {
        for (size_t i = 0; i < n; i++) {
            const double ratio = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
            for (size_t j = 0; j <= n; j++) rows[i][j] -= ratio * rows[pivot][j];
        }
    }
    for (size_t i = 0; i < n; i++) found->sets[i].change = rows[i][n] / rows[i][i];
    return leave_errors(fit, found);
}

typedef struct {
    const cf_term_fit *fit;
    const double *errors; // What is to be accounted for.
    double squares;       // Of those.
    cf_term_set best;
    double least;
} search;

// A later set must do clearly better to replace an earlier one, so the simpler shapes are tried first.
static void consider(search *state, cf_term_set set, double margin) {
    const cf_term_fit *fit = state->fit;
    const size_t n = fit->elements;
    const double *effects = effects_of(fit, CANDIDATE), *shares = shares_of(fit, CANDIDATE);
    load(fit, &set, CANDIDATE);
    const double both = dot(state->errors, effects, n), change = both / dot(effects, effects, n);
    double divisors = 0;
#pragma omp simd reduction(+ : divisors)
    for (size_t e = 0; e < n; e++) divisors += (1 + change * shares[e]) * (1 + change * shares[e]);
    // The subtraction is only good to f64's precision.
    const double left = per_divisor(fmax(state->squares - change * both, 1e-14 * state->squares), divisors, n);
    if (!isfinite(change) || !(left * margin < state->least)) return;
    state->best = set;
    state->least = left;
}

static void adopt(search *state, const search *other, double margin) {
    if (!(other->least * margin < state->least)) return;
    state->best = other->best;
    state->least = other->least;
}

static search fresh(const search *state) {
    return (search){state->fit, state->errors, state->squares, .least = INFINITY};
}

// Moves each end of the best range in turn to where it does best.
static void refine(search *state, size_t length) {
    for (size_t round = 0; round < REFINEMENTS && isfinite(state->least); round++) {
        const double before = state->least;
        cf_term_set set = state->best;
        for (set.high = set.low + 1; set.high <= length; set.high++) consider(state, set, 1);
        set = state->best;
        for (set.low = 0; set.low < set.high; set.low++) consider(state, set, 1);
        if (state->least > 0.99 * before) break;
    }
}

// Starts from the best block that is aligned to its size, and from the best head or tail.
static void search_ranges(search *state, cf_term_set set, size_t length) {
    search blocks = fresh(state), ends = fresh(state);
    for (size_t size = 1; size < 2 * length; size *= 2) {
        for (set.low = 0; set.low < length; set.low += size) {
            set.high = CF_MIN(set.low + size, length);
            consider(&blocks, set, 1);
        }
    }
    // A few groups are so few equations that some range among all would fit them by chance.
    const bool is_wary = state->fit->model->group_of;
    const size_t step = is_wary ? 1 : cf_ceil_div(length, 512);
    for (size_t cut = step; cut < length; cut += step) {
        consider(&ends, (cf_term_set){set.series, set.values_only, set.shape, 0, cut, set.period}, 1);
        consider(&ends, (cf_term_set){set.series, set.values_only, set.shape, cut, length, set.period}, 1);
    }
    adopt(&blocks, &ends, 1);
    // If the start accounts for next to nothing, no range near it will do.
    if (!is_wary && blocks.least < 0.9 * state->squares) refine(&blocks, length);
    adopt(state, &blocks, 1.2);
}

// Only aligned blocks of each period are tried, and its heads and tails that end with one.
static void search_periods(search *state, cf_term_set set, size_t count) {
    enum { MOST_BLOCKS = 8 };
    set.shape = CF_PERIODIC;
    for (set.period = 2; set.period <= LONGEST_PERIOD && 2 * set.period <= count; set.period *= 2) {
        const size_t block = CF_MAX(set.period / MOST_BLOCKS, 1U);
        for (set.low = 0; set.low < set.period; set.low += block)
            for (set.high = set.low + block; set.high <= set.period; set.high += block)
                if (set.high == set.low + block || (set.low == 0) != (set.high == set.period))
                    consider(state, set, 1.2);
        for (set.low = 0; block > 1 && set.low < set.period; set.low += set.period - 1) {
            set.high = set.low + 1;
            consider(state, set, 1.2);
        }
    }
}

static void search_edges(search *state, cf_term_set set, size_t count) {
    const bool hidden = state->fit->model->series[set.series].hidden;
    for (set.low = 2; !hidden && state->fit->lengths_vary && set.low < count; set.low++) {
        if (set.low & (set.low - 1) && set.low != state->fit->model->page) continue;
        for (set.shape = CF_LAST_TILE; set.shape <= CF_PARTIAL_TILE; set.shape++) consider(state, set, 1.05);
    }
    const size_t longest = state->fit->spans_vary ? CF_MIN(count, (size_t)LONGEST_EDGE) : 1;
    for (set.low = 1; set.low <= longest; set.low++) {
        for (set.shape = CF_AT_START; set.shape <= CF_AT_END; set.shape++) consider(state, set, 1.05);
        if (set.low < 4 || set.low & (set.low - 1)) continue;
        for (set.shape = CF_TILE_AT_START; set.shape <= CF_TILE_AT_END; set.shape++) consider(state, set, 1.05);
    }
    set.shape = CF_ALL_BUT_LAST;
    for (set.low = 1; state->fit->spans_vary && !hidden && set.low < count; set.low++) consider(state, set, 1.05);
}

static void search_table(search *state, const cf_term_table *table) {
    const cf_model *model = state->fit->model;
    const cf_series *series = &model->series[table->series];
    const cf_term_set whole = {table->series, table->values_only, CF_RANGE, 0, table->count};
    if (series->is_factor) return;
    if (state->fit->only_periods) {
        search_periods(state, whole, table->count);
        return;
    }
    consider(state, whole, 1.05);
    if (!series->prefix) return;
    if (table->count == model->series[0].count && (model->edge || state->fit->spans_vary))
        search_edges(state, whole, table->count);
    search_ranges(state, whole, table->count);
    // A set that leaves so little cannot be bettered by one of another shape.
    if (state->least > 0.01 * state->squares) search_periods(state, whole, table->count);
}

static bool find_set(const cf_term_fit *fit, const cf_reweighing *others, cf_term_set *out) {
    const double *left = fit->scratch + LEFT * fit->elements;
    cf_error_left(fit, others);
    search state = {fit, left, dot(left, left, fit->elements), .least = INFINITY};
    // Lone terms come first: where one of them and a range do equally well, it is the simpler cause.
    for (int has_numbers = 0; has_numbers <= 1; has_numbers++)
        for (const cf_term_table *table = fit->tables; table < fit->tables + fit->table_count; table++)
            if ((fit->model->series[table->series].prefix != NULL) == has_numbers) search_table(&state, table);
    *out = state.best;
    return isfinite(state.least);
}

double cf_add_term_set(const cf_term_fit *fit, cf_reweighing *found) {
    if (!find_set(fit, found, &found->sets[found->count])) return INFINITY;
    found->count++;
    double least = cf_fit_changes(fit, found);
    // An earlier set was chosen to stand for the new one as well, so each is sought again beside the others.
    for (size_t i = 0; i + 1 < found->count; i++) {
        cf_reweighing other = *found;
        other.sets[i] = other.sets[--other.count];
        if (!find_set(fit, &other, &other.sets[other.count])) continue;
        other.count++;
        const double left = cf_fit_changes(fit, &other);
        if (!(left < least)) continue;
        least = left;
        *found = other;
    }
    return least;
}
