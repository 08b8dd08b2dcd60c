// Notes on arithmetic: the first NaN or Inf, and offsets that wrap.
#include "interp/checks/state.h"

typedef __int128 exact;

// An element is not finite if its exponent is all ones. Adding 1 to such an exponent carries into the sign's place.
typedef struct {
    uint64_t exponents, ones;
} exponent_bits;

static exponent_bits exponents_of(const cf_word_type *type, unsigned register_bits) {
    switch (type->dtype) {
    case CF_F16: return (exponent_bits){0x7c007c00, 0x04000400};
    case CF_BF16: return (exponent_bits){0x7f807f80, 0x00800080};
    case CF_F32:
        return register_bits > 32 ? (exponent_bits){0x7f8000007f800000, 0x0080000000800000}
                                  : (exponent_bits){0x7f800000, 0x00800000};
    case CF_F64: return (exponent_bits){0x7ff0000000000000, 0x0010000000000000};
    default: return (exponent_bits){0};
    }
}

static uint32_t non_finite_lanes(const cf_warp *warp, const cf_register *item, const cf_word_type *type) {
    const exponent_bits bits = exponents_of(type, item->bits);
    const uint64_t signs = (bits.exponents + bits.ones) & ~bits.exponents;
    if (item->bits <= 32) {
        const uint32_t *row = warp->rows[item->row], exponents = (uint32_t)bits.exponents, ones = (uint32_t)bits.ones;
        uint32_t carries = 0;
        for (size_t lane = 0; lane < CF_LANES; lane++) carries |= (row[lane] & exponents) + ones;
        if (!(carries & signs)) return 0;
    }
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < CF_LANES; lane++)
        lanes |= (uint32_t)((((cf_raw_value(warp, item, lane) & bits.exponents) + bits.ones) & signs) != 0) << lane;
    return lanes;
}

// A product's lanes all share their sources.
uint32_t cf_finite_sources(const cf_warp *warp, const cf_statement *statement) {
    uint32_t lanes = 0;
    CF_EACH_ITEM(item, statement) {
        if (item->is_read) lanes |= non_finite_lanes(warp, item, statement->form->from);
    }
    return lanes && !statement->form->is_lanewise ? 0 : ~lanes;
}

bool cf_check_finite(cf_warp *warp, const cf_statement *statement, uint32_t active, unsigned traits) {
    const cf_watched *watched = cf_watched_of(warp);
    const cf_register *results = cf_items(statement, CF_O_D);
    uint32_t lanes = 0;
    for (size_t i = 0; i < cf_item_count(statement, CF_O_D); i++)
        lanes |= non_finite_lanes(warp, &results[i], statement->form->to);
    if (!(lanes & active)) return true;
    lanes &= active & (traits & CF_OVERWRITES_SOURCE ? watched->finite_lanes : cf_finite_sources(warp, statement));
    return !lanes || cf_note(warp, statement, cf_first_lane(lanes), CF_PTX_NON_FINITE,
                             "it is the first to make NaN or Inf from finite operands");
}

// At least the magnitude of each lane's value, as a signed number.
static uint64_t bound_of(const cf_warp *warp, const cf_register *item) {
    const int32_t *row = (const int32_t *)warp->rows[item->row];
    uint32_t bound = 0;
    for (size_t lane = 0; lane < CF_LANES; lane++) bound |= (uint32_t)(row[lane] ^ row[lane] >> 31);
    return (uint64_t)bound + 1;
}

static exact exact_result(cf_opcode opcode, exact a, exact b, exact c) {
    switch (opcode) {
    case CF_OP_ADD: return a + b;
    case CF_OP_SUB: return a - b;
    case CF_OP_SHL: return b >= 0 && b < 32 ? a * ((exact)1 << b) : 0;
    default: return a * b + c;
    }
}

// PTX adds and multiplies signed and unsigned numbers alike. A result that is not extended with its sign has wrapped
// only if it has under both readings.
static uint32_t wrapping_lanes(const cf_warp *warp, const cf_statement *statement, uint32_t active, bool is_signed) {
    const cf_opcode opcode = statement->form->opcode;
    const cf_register *a = cf_items(statement, CF_O_A), *b = cf_items(statement, CF_O_B);
    const cf_register *c = cf_items(statement, CF_O_C);
    const bool has_c = cf_item_count(statement, CF_O_C);
    const uint64_t b_bound = bound_of(warp, b) - (opcode == CF_OP_SHL);
    if (exact_result(opcode == CF_OP_SUB ? CF_OP_ADD : opcode, bound_of(warp, a), b_bound,
                     has_c ? bound_of(warp, c) : 0) <= INT32_MAX &&
        (opcode != CF_OP_SHL || b_bound < 32))
        return 0;
    uint32_t lanes = 0;
    CF_EACH_LANE(lane, active) {
        const uint32_t x = warp->rows[a->row][lane], y = warp->rows[b->row][lane],
                       z = has_c ? warp->rows[c->row][lane] : 0;
        const exact as_signed = exact_result(opcode, (int32_t)x, (int32_t)y, (int32_t)z);
        const exact as_unsigned = exact_result(opcode, x, y, z);
        const bool fits_unsigned =
            (as_unsigned >= 0 && as_unsigned <= UINT32_MAX) || (as_signed >= 0 && as_signed <= UINT32_MAX);
        lanes |= (uint32_t)((as_signed < INT32_MIN || as_signed > INT32_MAX) && (is_signed || !fits_unsigned)) << lane;
    }
    return lanes;
}

static uint64_t key_of(const cf_warp *warp, const cf_register *item) { return (uint64_t)warp->index << 32 | item->row; }

static struct cf_wrap *wrap_of(const cf_warp *warp, const cf_register *item) {
    cf_watched *watched = cf_watched_of(warp);
    const uint32_t number = cf_map_get(&watched->wraps, key_of(warp, item));
    return number ? &watched->wrapped.items[number - 1] : NULL;
}

static bool keep_wrap(cf_warp *warp, const cf_register *result, uint32_t active, struct cf_wrap made) {
    cf_watched *watched = cf_watched_of(warp);
    struct cf_wrap *kept = wrap_of(warp, result);
    if (kept)
        *kept = (struct cf_wrap){(kept->lanes & ~active) | made.lanes, made.lanes ? made.statement : kept->statement};
    if (kept || !made.lanes) return true;
    cf_watch_everything(warp->cluster);
    return (CF_PUSH(watched->wrapped, made) &&
            cf_map_set(&watched->wraps, key_of(warp, result), (uint32_t)watched->wrapped.count)) ||
           cf_out_of_memory(warp->cluster);
}

static bool check_address(cf_warp *warp, const cf_statement *statement, uint32_t active) {
    cf_watched *watched = cf_watched_of(warp);
    const cf_register *address = cf_global_address_of(statement);
    const struct cf_wrap *wrap = address ? wrap_of(warp, address) : NULL;
    if (!wrap || !(wrap->lanes & active)) return true;
    watched->wrap_in_address = wrap->statement;
    watched->wrap_used_at = warp->cluster->now;
    return cf_note(
        warp, wrap->statement, cf_first_lane(wrap->lanes & active), CF_PTX_OVERFLOW,
        "an overflow: its 32-bit result wraps, and goes into the address of %s; compute the offset in 64 bits",
        cf_statement_name(warp->cluster->grid->kernel, statement).text);
}

bool cf_check_wraps(cf_warp *warp, const cf_statement *statement, uint32_t active, unsigned traits) {
    const bool has_wraps = cf_watched_of(warp)->wrapped.count;
    struct cf_wrap made = {.statement = statement};
    if (traits & CF_MAY_WRAP) made.lanes = wrapping_lanes(warp, statement, active, traits & CF_IS_TAKEN_AS_SIGNED);
    if (!has_wraps && !made.lanes) return true;
    if (!check_address(warp, statement, active)) return false;
    CF_EACH_ITEM(item, statement) {
        const struct cf_wrap *source = item->is_read && traits & CF_FEEDS_ADDRESS ? wrap_of(warp, item) : NULL;
        uint32_t lanes = source ? source->lanes & active : 0;
        CF_EACH_LANE(lane, statement->form->opcode == CF_OP_SELP ? lanes : 0) {
            const bool takes_a = cf_lane_value(warp, cf_items(statement, CF_O_C), lane);
            if (item != cf_items(statement, takes_a ? CF_O_A : CF_O_B)) lanes &= ~(1U << lane);
        }
        if (lanes) made = (struct cf_wrap){made.lanes | lanes, source->statement};
    }
    CF_EACH_ITEM(item, statement) {
        if (item->is_written && !keep_wrap(warp, item, active, made)) return false;
    }
    return true;
}
