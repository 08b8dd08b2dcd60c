// Guesses in which whole rows, columns, heads or lanes hold the values of others.
//
// For some of the wrong positions on an axis, the position is sought whose values they hold. A rule is then read off
// those pairs; if there is none, the pairs themselves are the guess.
#include "conformance/explain/inference/moves.h"

enum { MOST_PAIRS = 64, PROBES = 10, LONGEST_PROBE_SEARCH = 4096, LONGEST_AXIS = 1 << 15, INDEX_BITS = 15 };

typedef struct {
    cf_inference *inference;
    size_t axis, stride, extent;
    cf_text name;
    size_t places[MOST_PAIRS], sources[MOST_PAIRS], count;
    size_t unmatched; // Positions that were tried, and whose values are due nowhere.
} pairs;

// Wrong elements at this position that the guess may be fitted to, as their indices at position 0.
static size_t find_probes(const pairs *found, size_t place, size_t probes[PROBES]) {
    const cf_inference *inference = found->inference;
    const size_t others = inference->own->count / found->extent;
    const size_t step = cf_ceil_div(others, LONGEST_PROBE_SEARCH) | 1;
    size_t count = 0;
    for (size_t i = 0; i < others && count < PROBES; i += step) {
        const size_t base = i / found->stride * found->stride * found->extent + i % found->stride;
        const size_t index = base + place * found->stride;
        if (inference->region->wrong[index] && !cf_is_blank(inference, index) && !cf_is_held(inference, index))
            probes[count++] = base;
    }
    return count;
}

// It may stop once the sum has reached the limit.
static double distance(const pairs *found, const size_t *probes, const double *theirs, size_t count, size_t source,
                       double limit) {
    double sum = 0;
    for (size_t i = 0; i < count && sum < limit; i++) {
        const double error = cf_number_at(found->inference->own, probes[i] + source * found->stride) - theirs[i];
        sum += error * error;
    }
    return sum;
}

static void match(pairs *found, size_t place) {
    size_t probes[PROBES], best = place;
    double theirs[PROBES];
    const size_t count = find_probes(found, place, probes);
    if (!count) return;
    for (size_t i = 0; i < count; i++)
        theirs[i] = cf_number_at(found->inference->theirs, probes[i] + place * found->stride);
    // A source must be four times as near as what is due here.
    double least = distance(found, probes, theirs, count, place, INFINITY) / (4 * 4);
    for (size_t source = 0; source < found->extent; source++) {
        const double sum = distance(found, probes, theirs, count, source, least);
        if (!(sum < least)) continue;
        least = sum;
        best = source;
    }
    found->unmatched += best == place;
    if (best == place) return;
    found->places[found->count] = place;
    found->sources[found->count++] = best;
}

static size_t place_of(const cf_move *move, size_t index) { return index / move->stride % move->extent; }

static size_t from_place(const cf_move *move, size_t index, size_t source) {
    return source < move->extent ? index + (source - place_of(move, index)) * move->stride : SIZE_MAX;
}

static size_t by_rule(const cf_move *move, size_t index) {
    return from_place(move, index, cf_follow_rule(move->rule, &(cf_position){0}, place_of(move, index)));
}
static size_t listed(const cf_move *move, size_t index) {
    return from_place(move, index, move->table[place_of(move, index)]);
}

// Each bit of the source is a bit of the place, or 0 where the table holds INDEX_BITS; `numbers[0]` then flips bits.
static size_t by_bits(const cf_move *move, size_t index) {
    size_t source = 0;
    for (size_t bit = 0; bit < INDEX_BITS; bit++) source |= (place_of(move, index) >> move->table[bit] & 1) << bit;
    return from_place(move, index, source ^ move->numbers[0]);
}

static bool gives_pairs(const pairs *found, const cf_move *move) {
    for (size_t i = 0; i < found->count; i++)
        if (move->source(move, found->places[i] * found->stride) != found->sources[i] * found->stride) return false;
    return true;
}

static void offer(const pairs *found, const cf_move *move, cf_text rule, size_t parameters) {
    if (!gives_pairs(found, move)) return;
    const cf_text text =
        cf_format("the %s of '%s' are in wrong places: %s", found->name.text, found->inference->own->name, rule.text);
    cf_propose_move(found->inference, move, "moved", text, parameters);
}

static void offer_rule(const pairs *found) {
    cf_readouts all = {found->extent};
    cf_index_rule rule;
    const bool *hit = found->inference->region->hit[found->axis];
    // After the pairs come some places that are right.
    for (size_t i = 0; i < found->count + MOST_PAIRS; i++) {
        const size_t place = i < found->count ? found->places[i] : (i - found->count) * found->extent / MOST_PAIRS;
        if (i >= found->count && hit[place]) continue;
        cf_readout *pair = cf_add_readout(found->inference, &all, (cf_position){0}, place,
                                          i < found->count ? found->sources[i] : place);
        if (pair) pair->fits[pair->best] = true;
    }
    if (!cf_find_rule(&all, &rule)) return;
    if (cf_is_shift(&rule) && rule.overrun == CF_WRAPS && rule.offset > (int64_t)found->extent / 2)
        rule.offset -= (int64_t)found->extent;
    const cf_move move = {by_rule, found->stride, found->extent, .rule = cf_keep(found->inference, &rule, sizeof rule)};
    if (move.rule)
        offer(found, &move, cf_format("number i holds what is due at %s", cf_formula_of(&rule, NULL, "i").text),
              rule.parts->shape > CF_TIMES ? 2 : 1);
}

// Which bit of the place gives this bit of the source in all pairs. Its own is preferred. With `flips`, it may be
// flipped.
static bool find_bit(const pairs *found, size_t bit, size_t *out_from, size_t *flips) {
    for (size_t turn = 0; turn <= INDEX_BITS + 1; turn++) {
        const size_t from = turn ? INDEX_BITS + 1 - turn : bit;
        const size_t flip = flips ? (found->sources[0] >> bit ^ found->places[0] >> from) & 1 : 0;
        size_t agreeing = 0;
        for (size_t i = 0; i < found->count; i++)
            agreeing += ((found->sources[i] >> bit ^ found->places[i] >> from) & 1) == flip;
        if (agreeing < found->count) continue;
        *out_from = from;
        if (flips) *flips |= flip << bit;
        return true;
    }
    return false;
}

static void offer_bits(const pairs *found, bool may_flip) {
    size_t table[INDEX_BITS], flips = 0, changed = 0;
    cf_text bits = {0};
    for (size_t bit = 0; bit < INDEX_BITS; bit++) {
        if (!find_bit(found, bit, &table[bit], may_flip ? &flips : NULL)) return;
        if (table[bit] == bit) continue;
        cf_append(&bits, "%s bit %zu ", changed++ ? "," : " with", bit);
        if (table[bit] == INDEX_BITS)
            cf_append(&bits, "cleared");
        else
            cf_append(&bits, "taken from bit %zu", table[bit]);
    }
    cf_text rule = cf_format("number i holds what is due at i%s", bits.text);
    if (flips) cf_append(&rule, "%s xor %zu", changed ? ", then" : "", flips);
    const cf_move move = {
        by_bits, found->stride, found->extent, {flips}, cf_keep(found->inference, table, sizeof table)};
    if (move.table) offer(found, &move, rule, 2);
}

static void offer_list(const pairs *found) {
    enum { NAMED = 8 };
    size_t *table = cf_alloc(&found->inference->arena, found->extent, sizeof *table, &found->inference->error);
    cf_text rule = {0};
    if (!table) return;
    for (size_t place = 0; place < found->extent; place++) table[place] = place;
    for (size_t i = 0; i < found->count; i++) {
        table[found->places[i]] = found->sources[i];
        if (i < NAMED)
            cf_append(&rule, i ? ", %zu that at %zu" : "number %zu holds what is due at %zu", found->places[i],
                      found->sources[i]);
    }
    if (found->count > NAMED) cf_append(&rule, ", ...");
    // One or two pairs say more than a rule that is read off them.
    offer(found, &(cf_move){listed, found->stride, found->extent, .table = table}, rule, found->count <= 2 ? 0 : 4);
}

void cf_guess_axis_moves(cf_inference *inference, size_t axis) {
    enum { HOPELESS = 4 };
    const cf_shape *shape = &inference->own->shape;
    const cf_region *region = inference->region;
    pairs found = {inference, axis, cf_axis_stride(shape, axis), shape->extent[axis],
                   cf_axis_name(inference->value, axis)};
    if (found.extent < 2 || found.extent > LONGEST_AXIS) return;
    // An odd step meets every residue of a power of two.
    const size_t step = cf_ceil_div(region->hit_count[axis], MOST_PAIRS) | 1;
    for (size_t place = 0, rank = 0; place < found.extent && found.unmatched < found.count + HOPELESS; place++)
        if (region->hit[axis][place] && rank++ % step == 0) match(&found, place);
    if (!found.count) return;
    offer_rule(&found);
    offer_bits(&found, true);
    offer_bits(&found, false);
    if (step == 1) offer_list(&found);
}
