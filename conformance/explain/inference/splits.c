// Reads off each row a weight for each split of its terms, and then looks for the law of a faulty merge.
#include "conformance/explain/inference/rows.h"

typedef struct {
    enum {
        BY_LENGTH, // Each split is one tile.
        BY_COUNT,  // There are `count` splits of whole tiles.
        IN_TURN,   // They take tiles in turn, as ranks or warps do.
        AT_PREFIX  // The first tile is one split, and the rest another.
    } kind;
    size_t count, tile;
} splitting;

// The split's terms, in a sequence of this length. Their weight is free only if the divisor is left out of the fit.
static cf_term_set split_of(splitting how, size_t length, size_t number) {
    const size_t size =
        how.kind == BY_COUNT ? cf_round_up(cf_ceil_div(CF_MAX(length, 1U), CF_MAX(how.count, 1U)), how.tile) : how.tile;
    cf_term_set set = {0,
                       {number * size, (number + 1) * size},
                       .period = how.kind == IN_TURN ? how.count * size : 0,
                       .values_only = true};
    if (how.kind == AT_PREFIX && number == 1) set.span.end = CF_MAX(length, size);
    return set;
}

// Lists the splits that have some of the due terms. 0 if they are too many.
static size_t list_splits(splitting how, size_t length, cf_span due, cf_term_set out[CF_MAX_UNKNOWNS]) {
    size_t count = 0;
    for (size_t number = how.count ? 0 : due.first / how.tile; !how.count || number < how.count; number++) {
        const cf_term_set set = split_of(how, length, number);
        if (set.span.first >= due.end) break;
        if (count == CF_MAX_UNKNOWNS) return 0;
        if (set.period || set.span.end > due.first) out[count++] = set;
    }
    return count;
}

static cf_text splitting_text(splitting how) {
    if (how.kind == BY_LENGTH) return cf_format("splits of %zu", how.tile);
    if (how.kind == AT_PREFIX) return cf_format("2 splits at number %zu", how.tile);
    return cf_format(how.kind == IN_TURN ? "%zu splits that take %zu in turn" : "%zu splits", how.count, how.tile);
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

static double largest_share(const cf_model *model, const cf_term_set *set) {
    const size_t count = model->series->count;
    double largest = 0;
    for (size_t shift = 0; shift < count; shift += set->period ? set->period : count)
        for (size_t j = shift + set->span.first; j < CF_MIN(shift + set->span.end, count); j++)
            largest = CF_MAX(largest, model->terms.shares[j]);
    return largest;
}

// The first number is the law's.
static cf_prediction merge(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_model *model = inference->model;
    const struct law *law = &laws[(size_t)guess->numbers[0]];
    cf_term_set sets[CF_MAX_UNKNOWNS];
    double values = 0, squares = 0, weights = 0;
    cf_model_list(model, witness->index);
    const size_t count = list_splits(*(const splitting *)guess->data, cf_position_of(model, witness->index).length,
                                     cf_span_of(model), sets);
    for (const cf_term_set *set = sets; set < sets + count; set++) {
        const cf_term_sum split = cf_sum_of_set(model, set);
        const double largest = largest_share(model, set);
        if (largest == 0) continue;
        const double weight = pow(split.shares / largest, law->of_sum) * pow(largest, law->of_largest);
        values += weight / split.shares * split.values;
        squares += pow(weight / split.shares, 2) * split.squares;
        weights += weight;
    }
    if (law->is_undivided || weights == 0) weights = 1;
    return cf_result_of(model, (cf_term_sum){values, weights, squares});
}

static void show_splits(const cf_row_walk *walk, const cf_term_fit *fit, splitting how, json_t *evidence) {
    cf_term_set sets[CF_MAX_UNKNOWNS];
    double used[CF_MAX_UNKNOWNS], due[CF_MAX_UNKNOWNS], effects[CF_LARGEST_FIT], shares[CF_LARGEST_FIT];
    const size_t count = list_splits(how, fit->longest, fit->due, sets);
    if (!cf_can_solve(fit->elements, count)) return;
    const cf_solution solved = cf_solve_weights(fit, sets, count);
    for (size_t i = 0; i < count; i++) {
        cf_set_effects(fit, &(cf_term_set){0, sets[i].span, .period = sets[i].period}, effects, shares);
        sets[i].change = solved.changes[i];
        due[i] = fit->shares ? shares[0] : 1;
        used[i] = fabs(1 + solved.changes[i]) < CF_SIGMAS * solved.errors[i] ? 0 : due[i] * (1 + solved.changes[i]);
    }
    if (solved.misfit < walk->limit)
        cf_show_weights(evidence,
                        cf_format("%s weighed %s by %s, and should by %s", cf_row_name(&walk->at).text,
                                  splitting_text(how).text, cf_list_text(used, count).text,
                                  cf_list_text(due, count).text),
                        fit, sets, count);
}

enum { MOST_SPLITS = 16, MOST_TURNS = 4, SPLIT_TILES = 6, LENGTHS = 64 };
enum { MOST_SPLITTINGS = 2 * LENGTHS + (MOST_SPLITS + MOST_TURNS) * SPLIT_TILES };

// The plainer ones come first.
static size_t list_splittings(size_t terms, splitting out[MOST_SPLITTINGS]) {
    static const size_t tiles[SPLIT_TILES] = {1, 16, 32, 64, 128, 256};
    size_t grain = CF_SMALLEST_TILE, count = 0;
    while (grain * LENGTHS < terms) grain *= 2;
    for (size_t tile = grain; tile < terms + grain; tile += grain) out[count++] = (splitting){BY_LENGTH, 0, tile};
    for (size_t tile = grain; 2 * tile < terms; tile += grain) out[count++] = (splitting){AT_PREFIX, 2, tile};
    for (size_t splits = 2; splits <= MOST_SPLITS; splits++) {
        for (const size_t *tile = tiles; tile < tiles + SPLIT_TILES && *tile < terms; tile++) {
            out[count++] = (splitting){BY_COUNT, splits, *tile};
            if (splits <= MOST_TURNS) out[count++] = (splitting){IN_TURN, splits, *tile};
        }
    }
    return count;
}

// Chooses the splitting that reads the most rows, with the fewest splits. False if none reads half of them.
static bool find_splitting(cf_inference *inference, splitting *out) {
    enum { ROWS = 6 };
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    splitting all[MOST_SPLITTINGS];
    const size_t splittings = list_splittings(inference->model->series->count, all);
    size_t scores[MOST_SPLITTINGS] = {0}, best = 0, read = 0;
    while (walk.wrong_count < ROWS && !cf_is_unreadable(read, walk.wrong_count) && cf_next_row(&walk) &&
           walk.is_wrong) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        bool is_read = false;
        for (size_t i = 0; fit && i < splittings; i++) {
            cf_term_set sets[CF_MAX_UNKNOWNS];
            const size_t count = list_splits(all[i], fit->longest, fit->due, sets);
            if (!cf_can_solve(fit->elements, count) || !(cf_solve_weights(fit, sets, count).misfit < walk.limit))
                continue;
            scores[i] += (size_t)ROWS * CF_MAX_UNKNOWNS - count;
            is_read = true;
        }
        read += is_read;
    }
    for (size_t i = 1; i < splittings; i++) best = scores[i] > scores[best] ? i : best;
    if (read) *out = all[best];
    return read && 2 * read >= walk.wrong_count;
}

void cf_guess_splits(cf_inference *inference) {
    splitting how;
    if (!cf_has_sums(inference) || !inference->model->series->prefix || !find_splitting(inference, &how)) return;
    const char *terms = inference->model->series->name;
    cf_row_walk walk = {inference, inference->own->shape.rank - 1};
    json_t *evidence = cf_add_evidence(inference, cf_format("each wrong row is right for other weights of whole splits "
                                                            "of its %s, as when those are merged or rescaled wrongly",
                                                            terms));
    while (walk.wrong_count < CF_SHOWN_ROWS && cf_next_row(&walk) && walk.is_wrong) {
        const cf_term_fit *fit = cf_fit_terms(inference, walk.sample);
        if (fit) show_splits(&walk, fit, how, evidence);
    }
    const void *data = inference->model->kind == CF_MEAN ? cf_keep(inference, &how, sizeof how) : NULL;
    for (size_t i = 0; data && i < CF_COUNT(laws); i++)
        cf_propose(inference, &(cf_guess){"unweighed_merge",
                                          cf_format("the %s are cut into %s, and %s", terms, splitting_text(how).text,
                                                    laws[i].text),
                                          merge,
                                          3,
                                          {(double)i},
                                          data,
                                          .evidence = evidence});
}
