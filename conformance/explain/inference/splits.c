// Reads off each row a weight for each split of its terms, and then looks for the law of a faulty merge.
#include "conformance/explain/inference/rows.h"

// A sequence is cut into `count` splits of whole tiles; or without a count, into splits of one tile.
typedef struct {
    size_t count, tile;
} splitting;

static size_t split_length(splitting how, size_t length) {
    return how.count ? cf_round_up(cf_ceil_div(CF_MAX(length, 1U), how.count), how.tile) : how.tile;
}

// Lists the splits that the row has terms in. Their weights are free only if the divisor is left out of the fit.
static size_t list_splits(const cf_term_fit *fit, splitting how, cf_term_set *out) {
    const size_t length = split_length(how, fit->longest), first = fit->due.first / length;
    const size_t count = cf_ceil_div(fit->due.end, length) - first;
    if (!cf_can_solve(fit->elements, count)) return 0;
    for (size_t i = 0; i < count; i++)
        out[i] = (cf_term_set){0, {(first + i) * length, (first + i + 1) * length}, .values_only = true};
    return count;
}

// A split has the weight (sum / largest)^of_sum * largest^of_largest, by the sum of its shares and the largest of them.
static const struct law {
    double of_sum, of_largest;
    const char *text;
    bool is_undivided;
} laws[] = {{0, 0, "their results are averaged, not weighed by their sums"},
            {0, 0, "their results are added, not weighed by their sums", true},
            {1, 0, "their states are added, each still relative to its own maximum"},
            {0, 1, "they are weighed by their maxima alone, without their sums"},
            {M_LN2, M_LN2, "each is weighed by exp2(lse), though lse is in base e"},
            {M_LOG2E, M_LOG2E, "each is weighed by exp(lse), though lse is in base 2"},
            {1, M_LN2, "each is rescaled by exp2 of its maximum, where exp is due"},
            {1, M_LOG2E, "each is rescaled by exp of its maximum, where exp2 is due"},
            {2, 2, "each is weighed by its sum twice"},
            {-1, -1, "each is weighed by exp(-lse), so that the weights are the wrong way round"}};

// The numbers are a splitting's.
static cf_prediction merge(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_model *model = inference->model;
    const struct law *law = guess->data;
    const size_t count = model->series->count;
    const size_t length = split_length((splitting){(size_t)guess->numbers[0], (size_t)guess->numbers[1]},
                                       cf_position_of(model, witness->index).length);
    double values = 0, squares = 0, weights = 0;
    cf_model_list(model, witness->index);
    for (size_t first = 0; first < count; first += length) {
        const cf_term_sum split = cf_sum_terms(model, first, CF_MIN(first + length, count));
        double largest = 0;
        for (size_t j = first; j < CF_MIN(first + length, count); j++)
            largest = CF_MAX(largest, model->terms.shares[j]);
        if (largest == 0) continue;
        const double weight = pow(split.shares / largest, law->of_sum) * pow(largest, law->of_largest);
        values += weight / split.shares * split.values;
        squares += pow(weight / split.shares, 2) * split.squares;
        weights += weight;
    }
    if (law->is_undivided || weights == 0) weights = 1;
    return (cf_prediction){values / weights, hypot(sqrt(squares), values) / weights};
}

static void show_splits(const cf_row_walk *walk, const cf_term_fit *fit, splitting how, json_t *evidence) {
    cf_term_set sets[CF_MAX_UNKNOWNS];
    double used[CF_MAX_UNKNOWNS], due[CF_MAX_UNKNOWNS], effects[CF_LARGEST_FIT], shares[CF_LARGEST_FIT];
    const size_t count = list_splits(fit, how, sets);
    const cf_solution solved = cf_solve_weights(fit, sets, count);
    for (size_t i = 0; i < count; i++) {
        cf_set_effects(fit, &(cf_term_set){0, sets[i].span}, effects, shares);
        sets[i].change = solved.changes[i];
        due[i] = fit->shares ? shares[0] : 1;
        used[i] = fabs(1 + solved.changes[i]) < CF_SIGMAS * solved.errors[i] ? 0 : due[i] * (1 + solved.changes[i]);
    }
    if (count && solved.misfit < walk->limit)
        cf_show_weights(evidence,
                        cf_format("%s weighed its runs of %zu %s by %s, and should by %s", cf_row_name(&walk->at).text,
                                  split_length(how, fit->longest), fit->model->series->name,
                                  cf_list_text(used, count).text, cf_list_text(due, count).text),
                        fit, sets, count);
}

enum {
    MOST_SPLITS = 16,
    SPLIT_TILES = 6,
    FIXED_LENGTHS = 64,
    SPLITTINGS = FIXED_LENGTHS + (MOST_SPLITS - 1) * SPLIT_TILES
};

static splitting splitting_of(size_t number, size_t terms) {
    static const size_t tiles[SPLIT_TILES] = {1, 16, 32, 64, 128, 256};
    size_t grain = CF_SMALLEST_TILE;
    while (grain * FIXED_LENGTHS < terms) grain *= 2;
    if (number < FIXED_LENGTHS) return (splitting){0, (number + 1) * grain};
    return (splitting){2 + (number - FIXED_LENGTHS) / SPLIT_TILES, tiles[(number - FIXED_LENGTHS) % SPLIT_TILES]};
}

// Chooses the splitting that reads the most rows, with the fewest splits. False if none reads half of them.
static bool find_splitting(cf_inference *inference, splitting *out) {
    enum { ROWS = 6 };
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    size_t scores[SPLITTINGS] = {0}, best = 0, read = 0;
    while (walk.wrong_count < ROWS && !cf_is_unreadable(read, walk.wrong_count) && cf_next_row(&walk) &&
           walk.is_wrong) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        bool is_read = false;
        for (size_t i = 0; fit && i < SPLITTINGS; i++) {
            cf_term_set sets[CF_MAX_UNKNOWNS];
            const size_t count = list_splits(fit, splitting_of(i, fit->model->series->count), sets);
            if (!count || !(cf_solve_weights(fit, sets, count).misfit < walk.limit)) continue;
            scores[i] += (size_t)ROWS * CF_MAX_UNKNOWNS - count;
            is_read = true;
        }
        read += is_read;
    }
    for (size_t i = 1; i < SPLITTINGS; i++) best = scores[i] > scores[best] ? i : best;
    if (read) *out = splitting_of(best, inference->model->series->count);
    return read && 2 * read >= walk.wrong_count;
}

void cf_guess_splits(cf_inference *inference) {
    splitting how;
    if (!cf_has_sums(inference) || !inference->model->series->prefix || !find_splitting(inference, &how)) return;
    const char *terms = inference->model->series->name;
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    json_t *evidence = cf_add_evidence(inference, cf_format("each wrong row is right for other weights of whole runs "
                                                            "of its %s, as when splits are merged or rescaled wrongly",
                                                            terms));
    while (walk.wrong_count < CF_SHOWN_ROWS && cf_next_row(&walk) && walk.is_wrong) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        if (fit) show_splits(&walk, fit, how, evidence);
    }
    const size_t length = split_length(how, walk.at.length);
    const cf_text cut = how.count ? cf_format("%zu splits", how.count) : cf_format("splits of %zu", length);
    for (const struct law *law = laws; inference->model->kind == CF_MEAN && law < laws + CF_COUNT(laws); law++)
        cf_propose(inference, &(cf_guess){"unweighed_merge",
                                          cf_format("the %s are cut into %s, and %s", terms, cut.text, law->text),
                                          merge,
                                          3,
                                          {(double)how.count, (double)how.tile},
                                          law,
                                          .evidence = evidence});
}
