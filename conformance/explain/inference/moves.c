// Guesses in which the wrong values are right ones from elsewhere. These are the maps that mix axes.
#include "conformance/explain/inference/moves.h"

#include "conformance/verdict/verdict.h"
#include "ops/judging/tally.h"

#include <stdlib.h>

enum { SCREENED = 24, MOST_INDEX_BITS = 8 };

bool cf_is_blank(const cf_inference *inference, size_t index) {
    const uint64_t bits = cf_get(inference->theirs, index);
    return cf_is_float(inference->own->dtype) && (bits == 0 || bits == cf_poison(inference->own->dtype));
}

static cf_prediction fetch(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const cf_move *move = guess->data;
    if (cf_is_blank(inference, witness->index)) return (cf_prediction){witness->theirs};
    const size_t source = move->source(move, witness->index);
    // What comes from beyond the tensor may be anything. A move is proposed only if few elements are like that.
    if (source >= inference->own->count) return (cf_prediction){witness->theirs};
    return (cf_prediction){cf_number_at(inference->own, source), .moved = true, .source = source};
}

// Says where the blank elements are. False if too few others are left to show a move.
static bool append_blanks(cf_inference *inference, const cf_move *move, cf_text *text) {
    enum { FEWEST_MOVED = 2 };
    size_t moved = 0;
    for (size_t i = 0; i < inference->held.count; i++) moved += !cf_is_blank(inference, inference->held.items[i].index);
    if (moved == inference->held.count) return true;
    uint8_t *blank = cf_alloc(&inference->arena, inference->own->count, 1, &inference->error);
    if (!blank || moved < FEWEST_MOVED) return false;
    for (size_t i = 0; i < inference->own->count; i++) {
        if (!inference->region->wrong[i] || !cf_is_blank(inference, i)) continue;
        const size_t source = move->source(move, i);
        blank[i] = source >= inference->own->count || cf_get(inference->own, source) != cf_get(inference->theirs, i);
    }
    if (!memchr(blank, 1, inference->own->count)) return true;
    cf_region region;
    if (!cf_region_find(&region, inference->region->output, blank, &inference->arena, &inference->error)) return false;
    size_t spanned = 1;
    for (size_t axis = 0; axis < inference->own->shape.rank; axis++) spanned *= region.hit_count[axis];
    if (cf_region_is_whole(&region) || spanned > 2 * region.wrong_count)
        cf_append(text, "; %zu other elements are zero or were never written", region.wrong_count);
    else
        cf_append(text, "; %s are zero or were never written", cf_region_text(&region).text);
    return true;
}

// Whether the move at least halves the error in four fifths of some fitted elements that are not blank.
static bool looks_right(const cf_inference *inference, const cf_move *move) {
    const cf_sample fitted = inference->fitted;
    size_t hits = 0, misses = 0;
    // An odd step meets every residue of a power of two.
    for (size_t i = 0; i < fitted.count && misses <= SCREENED / 4; i += fitted.count / SCREENED | 1) {
        const cf_witness *witness = &fitted.items[i];
        if (cf_is_blank(inference, witness->index)) continue;
        const size_t source = move->source(move, witness->index);
        const bool is_hit = source < inference->own->count && cf_misfit(witness, cf_number_at(inference->own, source)) <
                                                                  cf_misfit(witness, witness->due) / 4;
        ++*(is_hit ? &hits : &misses);
    }
    return hits > 4 * misses;
}

void cf_propose_move(cf_inference *inference, const cf_move *move, const char *id, cf_text text, size_t parameters) {
    if (!looks_right(inference, move) || !append_blanks(inference, move, &text)) return;
    const void *data = cf_keep(inference, move, sizeof *move);
    if (data) cf_propose(inference, &(cf_guess){id, text, fetch, parameters, .data = data});
}

// For the maps of the last two axes, `stride` is the length of a row and `extent` the number of rows.

static size_t transposed_in_tile(const cf_move *move, size_t index) {
    const size_t tile = move->numbers[0], row = index / move->stride % move->extent, column = index % move->stride;
    const size_t new_row = row - row % tile + column % tile, new_column = column - column % tile + row % tile;
    if (new_row >= move->extent || new_column >= move->stride) return SIZE_MAX;
    return index + (new_row - row) * move->stride + new_column - column;
}

// Whole tiles change places, each as it is.
static size_t tiles_transposed(const cf_move *move, size_t index) {
    const size_t tile = move->numbers[0], row = index / move->stride % move->extent, column = index % move->stride;
    const size_t new_row = column - column % tile + row % tile, new_column = row - row % tile + column % tile;
    if (new_row >= move->extent || new_column >= move->stride) return SIZE_MAX;
    return index + (new_row - row) * move->stride + new_column - column;
}

static size_t column_major(const cf_move *move, size_t index) {
    const size_t place = index % (move->stride * move->extent);
    return index - place + place % move->extent * move->stride + place / move->extent;
}

// The numbers are a bit of the row and a bit of the column.
static size_t bits_exchanged(const cf_move *move, size_t index) {
    const size_t row = index / move->stride % move->extent, column = index % move->stride;
    if ((row >> move->numbers[0] & 1) == (column >> move->numbers[1] & 1)) return index;
    const size_t new_row = row ^ (size_t)1 << move->numbers[0], new_column = column ^ (size_t)1 << move->numbers[1];
    if (new_row >= move->extent || new_column >= move->stride) return SIZE_MAX;
    return index + (new_row - row) * move->stride + new_column - column;
}

static void guess_transpositions(cf_inference *inference) {
    const cf_shape *shape = &inference->own->shape;
    const char *name = inference->own->name;
    cf_move move = {column_major, shape->extent[shape->rank - 1], shape->extent[shape->rank - 2]};
    const cf_text rows = cf_axis_name(inference->value, shape->rank - 2);
    const cf_text columns = cf_axis_name(inference->value, shape->rank - 1);
    cf_propose_move(
        inference, &move, "transposed_fragment",
        cf_format("'%s' is transposed: its %s and %s lie in memory in the other order", name, rows.text, columns.text),
        1);
    for (size_t tile = 2; tile <= CF_MIN(CF_MIN(move.stride, move.extent), (size_t)CF_LARGEST_TILE); tile *= 2) {
        move = (cf_move){transposed_in_tile, move.stride, move.extent, {tile}};
        cf_propose_move(inference, &move, "transposed_fragment",
                        cf_format("transposed fragments: each %zu x %zu tile of '%s' is transposed", tile, tile, name),
                        2);
        move.source = tiles_transposed;
        cf_propose_move(
            inference, &move, "moved",
            cf_format("the %zu x %zu tiles of '%s' are stored with their two coordinates exchanged", tile, tile, name),
            2);
    }
    for (size_t row_bit = 0; row_bit < MOST_INDEX_BITS && move.extent >> row_bit > 1; row_bit++) {
        for (size_t column_bit = 0; column_bit < MOST_INDEX_BITS && move.stride >> column_bit > 1; column_bit++) {
            move = (cf_move){bits_exchanged, move.stride, move.extent, {row_bit, column_bit}};
            cf_propose_move(
                inference, &move, "moved",
                cf_format("in '%s', bit %zu of the index of the %s is exchanged with bit %zu of that of the %s", name,
                          row_bit, rows.text, column_bit, columns.text),
                3);
        }
    }
}

// The number wraps round for a negative offset.
static size_t offset_by(const cf_move *move, size_t index) { return index + move->numbers[0]; }

// The kernel stores its rows `numbers[0]` apart.
static size_t with_pitch(const cf_move *move, size_t index) {
    const size_t pitch = move->numbers[0];
    return index % pitch < move->stride ? index / pitch * move->stride + index % pitch : SIZE_MAX;
}

// Tries the offset and the pitch that would bring `source` to `index`.
static void guess_from_pair(cf_inference *inference, size_t index, size_t source) {
    const cf_shape *shape = &inference->own->shape;
    const char *name = inference->own->name;
    cf_move move = {offset_by, shape->extent[shape->rank - 1], .numbers = {source - index}};
    if (looks_right(inference, &move))
        cf_propose_move(
            inference, &move, "moved",
            cf_format("'%s' is stored at an offset: each element holds the value that is due %zu %s in memory", name,
                      CF_MAX(source, index) - CF_MIN(source, index), source > index ? "later" : "earlier"),
            3);
    const size_t row = source / move.stride, column = source % move.stride;
    if (!row || index <= column || (index - column) % row) return;
    move = (cf_move){with_pitch, move.stride, .numbers = {(index - column) / row}};
    if (looks_right(inference, &move))
        cf_propose_move(inference, &move, "moved",
                        cf_format("'%s' is stored with a wrong stride: its rows lie %zu elements apart, not %zu", name,
                                  move.numbers[0], move.stride),
                        3);
}

// Looks near one wrong element for the places whose value it could hold.
static void guess_offsets(cf_inference *inference, const cf_witness *witness) {
    enum { REACH = 1 << 16, MOST_PAIRS = 2048 };
    const size_t first = witness->index - CF_MIN(witness->index, (size_t)REACH);
    const size_t end = CF_MIN(inference->own->count, witness->index + REACH), guesses = inference->guess_count;
    const double tolerance =
        CF_SIGMAS * cf_rounding_slack(inference, witness->theirs) + cf_roundoff(CF_BF16) / 2 * witness->size;
    for (size_t source = first, pairs = 0; source < end && pairs < MOST_PAIRS; source++) {
        if (source == witness->index || !(fabs(cf_number_at(inference->own, source) - witness->theirs) <= tolerance))
            continue;
        guess_from_pair(inference, witness->index, source);
        if (inference->guess_count > guesses + 2) return;
        pairs++;
    }
}

void cf_guess_moves(cf_inference *inference) {
    const cf_shape *shape = &inference->own->shape;
    const cf_sample fitted = inference->fitted;
    for (size_t axis = 0; axis < shape->rank; axis++) cf_guess_axis_moves(inference, axis);
    if (shape->rank >= 2) guess_transpositions(inference);
    for (size_t i = fitted.count / 2; shape->rank && i < fitted.count; i++) {
        if (cf_is_blank(inference, fitted.items[i].index)) continue;
        guess_offsets(inference, &fitted.items[i]);
        break;
    }
}
