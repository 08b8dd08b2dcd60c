// Rules are weighed in bits. Each row that agrees with a rule earns the bits that it takes to pick one of its fitting
// values, and the rule pays the bits that it takes to write it down.
#include "conformance/explain/inference/rule.h"

// The divisors and periods that kernels have: group sizes, and tiles of 2^n or 3 * 2^n.
static const int64_t usual_numbers[] = {2,  3,  4,  5,   6,   7,   8,   12,   16,   24,  32,
                                        48, 64, 96, 128, 192, 256, 512, 1024, 2048, 4096};
enum {
    LARGEST_PLAIN_STRIDE = 40,
    MOST_PARTS_OF_INDEX = 2 * CF_MAX_READOUTS + LARGEST_PLAIN_STRIDE + 2 + CF_COUNT(usual_numbers) * CF_PART_SHAPES
};
// Prices: one of 8 indices, one of 8 shapes, one of some 16 numbers, a second part, an unusual overrun, and a place for
// a rule that right rows contradict.
enum { INDEX_BITS = 3, SHAPE_BITS = 3, NUMBER_BITS = 4, SECOND_BITS = 5, OVERRUN_BITS = 2, PLACE_BITS = 6 };
// A few heads cannot earn much. So a rule of one part goes on to its confirmation even if it ends this far in debt.
enum { CREDIT_BITS = INDEX_BITS + SHAPE_BITS + NUMBER_BITS };

cf_readout *cf_add_readout(cf_inference *inference, cf_readouts *all, cf_position at, size_t due, size_t best) {
    bool *fits = cf_alloc(&inference->arena, all->range, sizeof *fits, &inference->error);
    if (!fits || all->count == CF_MAX_READOUTS) return NULL;
    all->items[all->count] = (cf_readout){at, due, best, fits};
    return &all->items[all->count++];
}

static int64_t index_value(const cf_position *at, size_t due, size_t index) {
    return index == CF_DUE ? (int64_t)due : at->indices[index].value;
}

static int64_t part_value(cf_rule_part part, const cf_position *at, size_t due) {
    const int64_t x = index_value(at, due, part.index), n = part.number;
    switch (part.shape) {
    case CF_TIMES: return x * n;
    case CF_OVER: return x / n;
    case CF_MODULO: return x % n;
    case CF_DOWN_TO: return x / n * n;
    case CF_UP_TO: return (x + n - 1) / n * n;
    case CF_XOR: return x ^ n;
    default: return 0;
    }
}

size_t cf_follow_rule(const cf_index_rule *rule, const cf_position *at, size_t due) {
    const int64_t value = part_value(rule->parts[0], at, due) + part_value(rule->parts[1], at, due) + rule->offset;
    const int64_t range = (int64_t)rule->range;
    if (rule->overrun == CF_WRAPS) return (size_t)((value % range + range) % range);
    if (rule->overrun == CF_STRAYS) return value >= 0 && value < range ? (size_t)value : SIZE_MAX;
    size_t limit = rule->range - 1;
    if (rule->overrun != CF_STOPS_AT_RANGE) limit = CF_MIN(limit, rule->overrun == CF_STOPS_AT_DUE ? due : at->length);
    return CF_MIN((size_t)CF_MAX(value, 0), limit);
}

bool cf_is_shift(const cf_index_rule *rule) {
    const cf_rule_part *part = rule->parts;
    return part->shape == CF_TIMES && part->index == CF_DUE && part->number == 1 && !rule->parts[1].shape;
}

typedef struct {
    const cf_readouts *all;
    double earnings[CF_MAX_READOUTS], total; // A readout that repeats an earlier one earns nothing.
    const cf_readout *anchor;                // The sharpest wrong one, which gives a rule its offset.
    size_t distinct;                         // Wrong readouts that repeat no other.
    cf_index_rule best;
} search;

static void weigh_readouts(search *state) {
    const cf_readouts *all = state->all;
    double sharpest = -INFINITY;
    for (size_t i = 0; i < all->count; i++) {
        const cf_readout *row = &all->items[i];
        size_t fitting = 0, twin = 0;
        for (size_t value = 0; value < all->range; value++) fitting += row->fits[value];
        while (all->items[twin].due != row->due || all->items[twin].best != row->best) twin++;
        const double bits = log2((double)all->range / (double)fitting);
        state->total += state->earnings[i] = twin == i ? bits : 0;
        if (row->fits[row->due]) continue;
        state->distinct += twin == i;
        // A value at either end of the range may have been stopped there.
        const double sharpness = !all->is_boundary || (row->best && row->best < row->at.length) ? bits : 0;
        if (sharpness > sharpest) state->anchor = row;
        sharpest = fmax(sharpest, sharpness);
    }
}

// A whole number takes its digits, and as many again to say how many those are.
static double number_price(int64_t number) { return 2 * log2(fabs((double)number) + 1); }

static void try_rule(search *state, const cf_index_rule *rule, double price) {
    const cf_readout *anchor = state->anchor;
    const size_t at_anchor = cf_follow_rule(rule, &anchor->at, anchor->due);
    double profit = -price;
    bool needs_place = false, wraps = false;
    const cf_index_rule unwrapped = {{rule->parts[0], rule->parts[1]}, rule->offset, CF_STRAYS, rule->range};
    if (at_anchor == SIZE_MAX || !anchor->fits[at_anchor]) return;
    for (size_t i = 0; i < state->all->count; i++) {
        const cf_readout *row = &state->all->items[i];
        const size_t value = cf_follow_rule(rule, &row->at, row->due);
        if (value == SIZE_MAX) continue;
        if (!row->fits[value] && !row->fits[row->due]) return;
        needs_place |= !row->fits[value];
        wraps |= rule->overrun == CF_WRAPS && cf_follow_rule(&unwrapped, &row->at, row->due) == SIZE_MAX;
        profit += row->fits[value] ? state->earnings[i] : 0;
    }
    profit -= fmin(number_price(rule->offset), log2((double)rule->range) + 1) + (needs_place ? PLACE_BITS : 0);
    // A sum of two parts that wraps round is mostly a plainer rule in disguise.
    if (wraps && rule->parts[1].shape) profit -= SECOND_BITS;
    if (profit <= state->best.profit || ((rule->parts[1].shape || rule->overrun == CF_STRAYS) && profit <= 0)) return;
    state->best = *rule;
    state->best.profit = profit;
    state->best.has_wrapped = wraps;
}

// What is due is the likeliest index, but a boundary is seldom worked out from it except by a shift or a rounding.
static double part_price(cf_rule_part part, bool is_boundary) {
    if (!part.shape) return 0;
    const bool is_near =
        part.shape == CF_DOWN_TO || part.shape == CF_UP_TO || (part.shape == CF_TIMES && part.number == 1);
    double index = INDEX_BITS;
    if (part.index == CF_DUE) index = is_near || !is_boundary ? 1 : INDEX_BITS + 1;
    if (part.shape != CF_TIMES) return index + SHAPE_BITS + NUMBER_BITS;
    return index + (part.number == 1 ? 0 : 2 + log2(fabs((double)part.number))) + (part.number < -1 ? INDEX_BITS : 0);
}

static void try_parts(search *state, cf_rule_part first, cf_rule_part second, double price) {
    if (state->total - price <= state->best.profit) return;
    const cf_readout *at = state->anchor;
    const int64_t to_anchor =
        (int64_t)at->best - part_value(first, &at->at, at->due) - part_value(second, &at->at, at->due);
    const int64_t offsets[] = {0, 1, -1, to_anchor};
    const bool is_boundary = state->all->is_boundary;
    const cf_overrun usual = is_boundary ? CF_STOPS_AT_LENGTH : CF_WRAPS,
                     last = is_boundary ? CF_STOPS_AT_DUE : CF_STRAYS;
    for (cf_overrun overrun = usual; overrun <= last; overrun++)
        for (size_t i = 0; i < CF_COUNT(offsets); i++)
            try_rule(state, &(cf_index_rule){{first, second}, offsets[i], overrun, state->all->range},
                     price + (overrun == usual ? 0 : OVERRUN_BITS));
}

static void add_stride(size_t index, int64_t rise, int64_t run, cf_rule_part *parts, size_t *count) {
    const int64_t stride = rise / run;
    if (rise % run || (stride >= -1 && stride <= LARGEST_PLAIN_STRIDE)) return;
    for (size_t i = 0; i < *count; i++)
        if (parts[i].number == stride) return;
    parts[(*count)++] = (cf_rule_part){CF_TIMES, index, stride};
}

// Lists the parts that one index can make. Its strides include those that lead from the anchor to other rows, alone or
// beside what is due.
static size_t list_parts(const search *state, size_t index, cf_rule_part *out) {
    const cf_readout *anchor = state->anchor;
    size_t count = 0;
    bool varies = false;
    for (const cf_readout *row = state->all->items; row < state->all->items + state->all->count; row++) {
        const int64_t run = index_value(&row->at, row->due, index) - index_value(&anchor->at, anchor->due, index);
        const int64_t rise = (int64_t)row->best - (int64_t)anchor->best;
        varies |= run != 0;
        if (run) add_stride(index, rise, run, out, &count);
        if (run) add_stride(index, rise - ((int64_t)row->due - (int64_t)anchor->due), run, out, &count);
    }
    for (int64_t stride = -1; varies && stride <= LARGEST_PLAIN_STRIDE; stride++)
        if (stride) out[count++] = (cf_rule_part){CF_TIMES, index, stride};
    if (varies) out[count++] = (cf_rule_part){CF_XOR, index, 1};
    // Where several numbers do equally well, the largest says most.
    for (size_t i = CF_COUNT(usual_numbers); varies && i-- > 0;)
        for (cf_part_shape shape = usual_numbers[i] > LARGEST_PLAIN_STRIDE ? CF_TIMES : CF_OVER; shape < CF_PART_SHAPES;
             shape++)
            out[count++] = (cf_rule_part){shape, index, usual_numbers[i]};
    return count;
}

bool cf_find_rule(const cf_readouts *all, cf_index_rule *out) {
    const cf_rule_part none = {0}, due = {CF_TIMES, CF_DUE, 1};
    search state = {all, .best.profit = -CREDIT_BITS};
    cf_rule_part parts[MOST_PARTS_OF_INDEX * (CF_DUE + 1)];
    double prices[CF_COUNT(parts)];
    size_t count = 0;
    weigh_readouts(&state);
    *out = (cf_index_rule){{due}, 0, all->is_boundary ? CF_STOPS_AT_RANGE : CF_WRAPS, all->range};
    if (!state.anchor) return all->count;
    try_parts(&state, none, none, 0);
    // Any rule goes through one point.
    for (size_t turn = 0; state.distinct > 1 && turn <= CF_DUE; turn++)
        count += list_parts(&state, turn ? turn - 1 : CF_DUE, parts + count);
    for (size_t i = 0; i < count; i++)
        try_parts(&state, parts[i], none, prices[i] = part_price(parts[i], all->is_boundary));
    for (size_t second = 0; second < count; second++)
        for (size_t first = 0; parts[second].shape == CF_TIMES && first < count; first++)
            if (parts[first].shape != CF_TIMES || (first < second && parts[first].index != parts[second].index))
                try_parts(&state, parts[first], parts[second], prices[first] + prices[second] + SECOND_BITS);
    *out = state.best;
    return out->range;
}

cf_text cf_formula_of(const cf_index_rule *rule, const cf_position *at, const char *due_name) {
    static const char *const operators[] = {[CF_TIMES] = "*",
                                            [CF_OVER] = "/",
                                            [CF_MODULO] = "modulo",
                                            [CF_DOWN_TO] = "rounded down to a multiple of",
                                            [CF_UP_TO] = "rounded up to a multiple of",
                                            [CF_XOR] = "xor"};
    cf_text text = {0};
    for (const cf_rule_part *part = rule->parts; part < rule->parts + CF_COUNT(rule->parts) && part->shape; part++) {
        const char *name = part->index == CF_DUE ? due_name : at->indices[part->index].name;
        const bool is_first = part == rule->parts, is_minus = part->number < 0;
        const char *sign = is_minus ? " - " : " + ";
        if (is_first) sign = is_minus ? "-" : "";
        const bool is_bracketed = part->shape >= CF_MODULO && (rule->offset || rule->parts[1].shape);
        if (part->shape == CF_TIMES && imaxabs(part->number) == 1)
            cf_append(&text, "%s%s", sign, name);
        else
            cf_append(&text, is_bracketed ? "%s(%s %s %" PRId64 ")" : "%s%s %s %" PRId64, sign, name,
                      operators[part->shape], imaxabs(part->number));
    }
    if (!text.text[0]) return cf_format("%" PRId64, rule->offset);
    if (rule->offset) cf_append(&text, " %c %" PRId64, rule->offset < 0 ? '-' : '+', imaxabs(rule->offset));
    if (rule->has_wrapped) cf_append(&text, "%s modulo %zu", strchr(text.text, ' ') ? "," : "", rule->range);
    if (rule->overrun == CF_STRAYS) cf_append(&text, ", which may be out of range");
    if (rule->overrun == CF_STOPS_AT_DUE) cf_append(&text, ", if that is less than is due");
    return text;
}
