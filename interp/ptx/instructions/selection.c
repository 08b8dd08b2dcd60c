// Comparisons and selections.
#include "interp/machine/machine.h"
#include "interp/ptx/instructions/handlers.h"

static unsigned relation(const cf_form *form, cf_dtype dtype, uint64_t a, uint64_t b) {
    if (cf_is_float(dtype)) {
        if (cf_is_nan(dtype, a) || cf_is_nan(dtype, b)) return CF_IS_UNORDERED;
        if (cf_has(form, CF_M_FTZ)) a = cf_flush_subnormal(dtype, a), b = cf_flush_subnormal(dtype, b);
        if (!cf_magnitude(dtype, a | b)) return CF_IS_EQUAL;
        a = cf_rank(dtype, a), b = cf_rank(dtype, b);
    } else if (cf_is_signed(dtype) && !form->compares_unsigned) {
        a = cf_rank(CF_I64, a), b = cf_rank(CF_I64, b);
    }
    if (a == b) return CF_IS_EQUAL;
    return a < b ? CF_IS_LESS : CF_IS_GREATER;
}

// The sources have the mnemonic's last type. `half` picks one of a pair.
static bool compares(const cf_form *form, const uint64_t *in, unsigned half) {
    const cf_word_type *type = form->from;
    const uint64_t mask = type->lanes == 2 ? UINT16_MAX : UINT64_MAX;
    return form->comparison & relation(form, type->dtype, in[0] >> 16 * half & mask, in[1] >> 16 * half & mask);
}

static bool combined(const cf_form *form, bool outcome, bool other) {
    switch (form->operation) {
    case CF_M_AND: return outcome && other;
    case CF_M_OR: return outcome || other;
    case CF_M_XOR: return outcome != other;
    default: return outcome;
    }
}

// A second predicate gets the opposite, or the outcome for the upper halves.
static bool run_set_predicates(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t in[] = {cf_lane_value(warp, cf_items(statement, CF_O_A), lane),
                               cf_lane_value(warp, cf_items(statement, CF_O_B), lane)};
        const bool other = cf_item_count(statement, CF_O_C) && cf_lane_value(warp, cf_items(statement, CF_O_C), lane);
        const bool first = compares(form, in, 0), second = form->types[0]->lanes == 2 ? compares(form, in, 1) : !first;
        cf_assign(warp, cf_items(statement, CF_O_D), lane, combined(form, first, other));
        if (cf_item_count(statement, CF_O_P))
            cf_assign(warp, cf_items(statement, CF_O_P), lane, combined(form, second, other));
    }
    return true;
}

static uint64_t set_predicate(const cf_statement *s, const uint64_t *in) {
    return combined(s->form, compares(s->form, in, 0), in[2]);
}

// True is 1.0 as a float, and all ones as an integer.
static uint64_t set(const cf_statement *s, const uint64_t *in) {
    const cf_form *form = s->form;
    const cf_dtype dtype = form->types[0]->dtype;
    const bool is_pair = form->types[1]->lanes == 2;
    const uint64_t truth = cf_is_float(dtype) ? cf_from_int64(dtype, 1) : UINT32_MAX >> 16 * is_pair;
    uint64_t result = 0;
    for (unsigned half = 0; half <= is_pair; half++)
        if (combined(form, compares(form, in, half), in[2])) result |= truth << 16 * half;
    return result;
}

static uint64_t select_by_predicate(const cf_statement *s, const uint64_t *in) { return in[2] ? in[0] : in[1]; }

static uint64_t select_by_sign(const cf_statement *s, const uint64_t *in) {
    return relation(s->form, s->form->types[1]->dtype, in[2], 0) & (CF_IS_EQUAL | CF_IS_GREATER) ? in[0] : in[1];
}

// clang-format off
const cf_binding cf_selection_bindings[] = {
    {CF_OP_SETP, set_predicate, run_set_predicates},
    {CF_OP_SET, set},
    {CF_OP_SELP, select_by_predicate},
    {CF_OP_SLCT, select_by_sign},
    {0},
};
// clang-format on
