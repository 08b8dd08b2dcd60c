#include "interp/checks/traits.h"

// What is known of a row.
enum {
    FEEDS_BRANCH = 1 << 0,
    FEEDS_COMPARE_AND_SWAP = 1 << 1,
    FEEDS_ADDRESS = 1 << 2,
    IS_EXTENDED_WITH_SIGN = 1 << 3,
    IS_ATOMIC_ADDRESS = 1 << 4,
    IS_FROM_BUTTERFLY = 1 << 5,
    IS_BUTTERFLY_SUM = 1 << 6,
    IS_ACCUMULATOR = 1 << 7,
    IS_FACTOR = 1 << 8,
    LACKS_TOP_BITS = 1 << 9,
    KEEPS_PART_OF_GUESS = 1 << 10, // Some bits of a compare and swap's guess, in their places.
    IS_COMPUTED_FROM_GUESS = 1 << 11,
};

typedef struct {
    uint16_t *rows;
    bool has_changed;
} analysis;

static void add(analysis *facts, const cf_register *item, unsigned known) {
    if (!item->row || !(known & ~facts->rows[item->row])) return;
    facts->rows[item->row] |= known;
    facts->has_changed = true;
}

static void add_to_operand(analysis *facts, const cf_statement *statement, cf_operand_name name, unsigned known) {
    for (size_t i = 0; i < cf_item_count(statement, name); i++) add(facts, cf_items(statement, name) + i, known);
}

static unsigned known_of(const analysis *facts, const cf_statement *statement, bool of_results) {
    unsigned known = 0;
    CF_EACH_ITEM(item, statement) known |= item->is_written == of_results ? facts->rows[item->row] : 0;
    return known;
}

static bool is_of_floats(const cf_form *form) { return form->to && cf_is_float(form->to->dtype); }

// A hash wraps on purpose, and then passes through a mask, a shift to the right or a remainder. So those end the trail.
static bool carries_offsets(const cf_form *form) {
    switch (form->opcode) {
    case CF_OP_MOV:
    case CF_OP_CVTA:
    case CF_OP_SELP:
    case CF_OP_OR:
    case CF_OP_SHL: return true;
    case CF_OP_CVT: return !is_of_floats(form) && !cf_is_float(form->from->dtype) && form->to->bits >= form->from->bits;
    case CF_OP_ADD:
    case CF_OP_SUB:
    case CF_OP_MUL:
    case CF_OP_MAD: return !is_of_floats(form) && form->part != CF_M_HI && !cf_has(form, CF_M_CC);
    default: return false;
    }
}

static bool exchanges(const cf_form *form) {
    return form->opcode == CF_OP_SHFL || form->opcode == CF_OP_VOTE || form->opcode == CF_OP_REDUX;
}

static void spread_backward(analysis *facts, const cf_statement *statement) {
    const cf_form *form = statement->form;
    const unsigned results = known_of(facts, statement, true);
    unsigned passed = form->is_lanewise || exchanges(form) ? results & FEEDS_BRANCH : 0;
    if (form->opcode == CF_OP_MOV || form->opcode == CF_OP_AND || form->opcode == CF_OP_CVT ||
        form->opcode == CF_OP_PRMT || form->opcode == CF_OP_SELP)
        passed |= results & FEEDS_COMPARE_AND_SWAP;
    if (carries_offsets(form)) passed |= results & (FEEDS_ADDRESS | IS_EXTENDED_WITH_SIGN);
    CF_EACH_ITEM(item, statement) {
        if (!item->is_read) continue;
        const bool widens = item->type_bits == 32 && statement->operands->type_bits == 64 && item->is_signed;
        add(facts, item, passed | (widens && passed & FEEDS_ADDRESS ? IS_EXTENDED_WITH_SIGN : 0));
    }
}

static void spread_forward(analysis *facts, const cf_statement *statement) {
    const cf_form *form = statement->form;
    const unsigned sources = known_of(facts, statement, false);
    unsigned passed = form->is_lanewise || exchanges(form) ? sources & (IS_FROM_BUTTERFLY | IS_BUTTERFLY_SUM) : 0;
    if (form->opcode == CF_OP_SHFL && form->pattern == CF_M_BFLY) passed |= IS_FROM_BUTTERFLY;
    // A sum of two lanes' values is the same in both, unless a product is fused into it.
    if (passed && is_of_floats(form) && (form->opcode == CF_OP_FMA || form->opcode == CF_OP_MAD))
        passed |= IS_BUTTERFLY_SUM;
    if (carries_offsets(form) && form->opcode != CF_OP_SHL) passed |= sources & LACKS_TOP_BITS;
    // ptxas gives both sides of a mov one register.
    if (form->opcode == CF_OP_MOV) passed |= sources & IS_ACCUMULATOR;
    CF_EACH_ITEM(item, statement) add(facts, item, item->is_written ? passed : 0);
}

// This needs the finished trails of FEEDS_COMPARE_AND_SWAP. The body of such a loop runs with the text.
static void follow_guess(analysis *facts, const cf_statement *statement) {
    const cf_opcode opcode = statement->form->opcode;
    const unsigned sources = known_of(facts, statement, false);
    if (!statement->form->is_lanewise ||
        !(sources & (FEEDS_COMPARE_AND_SWAP | KEEPS_PART_OF_GUESS | IS_COMPUTED_FROM_GUESS)))
        return;
    unsigned passed = sources & (KEEPS_PART_OF_GUESS | IS_COMPUTED_FROM_GUESS);
    const bool copies =
        opcode == CF_OP_MOV || opcode == CF_OP_OR || (opcode == CF_OP_CVT && !is_of_floats(statement->form));
    if (!copies) passed |= opcode == CF_OP_AND ? KEEPS_PART_OF_GUESS : IS_COMPUTED_FROM_GUESS;
    CF_EACH_ITEM(item, statement) add(facts, item, item->is_written ? passed : 0);
}

static bool stores_bit_field(const analysis *facts, const cf_statement *statement) {
    if (statement->form->operation != CF_M_CAS) return false;
    const unsigned known = facts->rows[cf_items(statement, CF_O_C)->row];
    return known & KEEPS_PART_OF_GUESS && !(known & IS_COMPUTED_FROM_GUESS);
}

const cf_register *cf_global_address_of(const cf_statement *statement) {
    const cf_form *form = statement->form;
    const bool has_two_spaces = cf_item_count(statement, CF_O_TO) || cf_item_count(statement, CF_O_FROM);
    if (has_two_spaces && cf_item_count(statement, CF_O_MAP)) return cf_items(statement, CF_O_MAP);
    if (has_two_spaces && form->spaces[0] == CF_GLOBAL && cf_item_count(statement, CF_O_TO))
        return cf_items(statement, CF_O_TO);
    if (has_two_spaces) return form->spaces[1] == CF_GLOBAL ? cf_items(statement, CF_O_FROM) : NULL;
    if (form->spaces[0] != CF_GLOBAL && form->spaces[0] != CF_GENERIC) return NULL;
    if (cf_item_count(statement, CF_O_MAP)) return cf_items(statement, CF_O_MAP);
    const bool moves_values =
        cf_item_count(statement, CF_O_D) || cf_item_count(statement, CF_O_A) || cf_item_count(statement, CF_O_B);
    const bool is_of_matrices = form->opcode == CF_OP_LDMATRIX || form->opcode == CF_OP_STMATRIX;
    return cf_item_count(statement, CF_O_ADDRESS) && moves_values && !is_of_matrices ? cf_items(statement, CF_O_ADDRESS)
                                                                                     : NULL;
}

static void seed(analysis *facts, const cf_statement *statement) {
    const cf_form *form = statement->form;
    const bool is_atomic = form->opcode == CF_OP_ATOM || form->opcode == CF_OP_RED;
    if (statement->guard.bits && (statement->flow != CF_STRAIGHT || is_atomic))
        add(facts, &statement->guard, FEEDS_BRANCH);
    if (form->operation == CF_M_CAS) add_to_operand(facts, statement, CF_O_B, FEEDS_COMPARE_AND_SWAP);
    if (is_atomic) add_to_operand(facts, statement, CF_O_ADDRESS, IS_ATOMIC_ADDRESS);
    if (cf_global_address_of(statement)) add(facts, cf_global_address_of(statement), FEEDS_ADDRESS);
    if (form->opcode != CF_OP_WGMMA_MMA_ASYNC) return;
    add_to_operand(facts, statement, CF_O_D, IS_ACCUMULATOR);
    if (cf_item_count(statement, CF_O_A) > 1) add_to_operand(facts, statement, CF_O_A, IS_FACTOR);
}

static bool polls(const analysis *facts, const cf_statement *statement) {
    if (statement->form->opcode != CF_OP_LD) return false;
    const unsigned results = known_of(facts, statement, true);
    const bool guards_atomic = facts->rows[cf_items(statement, CF_O_ADDRESS)->row] & IS_ATOMIC_ADDRESS;
    return results & FEEDS_COMPARE_AND_SWAP ||
           (results & FEEDS_BRANCH && (cf_is_strong(statement->form) || guards_atomic));
}

static bool may_make_infinity(const cf_form *form) {
    if (!is_of_floats(form) || cf_has(form, CF_M_SAT) || cf_has(form, CF_M_SATFINITE)) return false;
    switch (form->opcode) {
    case CF_OP_CVT: return cf_element_bits(form->to) < cf_element_bits(form->from);
    case CF_OP_ADD:
    case CF_OP_SUB:
    case CF_OP_MUL:
    case CF_OP_MAD:
    case CF_OP_FMA:
    case CF_OP_DIV:
    case CF_OP_EX2:
    case CF_OP_RCP:
    case CF_OP_SQRT:
    case CF_OP_RSQRT:
    case CF_OP_LG2: return true;
    // Sums in f32 overflow only from factors that are absurd already.
    case CF_OP_MMA: return form->to->dtype == CF_F16;
    default: return false;
    }
}

static bool overwrites_source(const cf_statement *statement) {
    CF_EACH_ITEM(result, statement) {
        CF_EACH_ITEM(source, statement) {
            if (result->is_written && source->is_read && result->row == source->row) return true;
        }
    }
    return false;
}

static bool may_wrap(const cf_form *form) {
    const bool computes = form->opcode == CF_OP_ADD || form->opcode == CF_OP_SUB || form->opcode == CF_OP_MUL ||
                          form->opcode == CF_OP_MAD || form->opcode == CF_OP_SHL;
    return computes && form->to->bits == 32 && form->to->lanes == 1 && form->part != CF_M_WIDE &&
           !cf_has(form, CF_M_SAT);
}

static uint8_t traits_of(const analysis *facts, const cf_statement *statement) {
    const cf_form *form = statement->form;
    const unsigned results = known_of(facts, statement, true), sources = known_of(facts, statement, false);
    unsigned traits = polls(facts, statement) ? CF_POLLS : 0;
    const bool stores = form->opcode == CF_OP_ST || form->opcode == CF_OP_STMATRIX;
    if (stores && facts->rows[cf_items(statement, CF_O_A)->row] & IS_BUTTERFLY_SUM) traits |= CF_STORES_BUTTERFLY;
    if (may_make_infinity(form))
        traits |= CF_MAY_MAKE_INFINITY | (overwrites_source(statement) ? CF_OVERWRITES_SOURCE : 0);
    if (results & FEEDS_ADDRESS && carries_offsets(form))
        traits |= CF_FEEDS_ADDRESS | (may_wrap(form) && !(sources & LACKS_TOP_BITS) ? CF_MAY_WRAP : 0);
    if (results & IS_EXTENDED_WITH_SIGN) traits |= CF_IS_TAKEN_AS_SIGNED;
    if (form->opcode != CF_OP_WGMMA_MMA_ASYNC && (results & (IS_ACCUMULATOR | IS_FACTOR) || sources & IS_ACCUMULATOR))
        traits |= CF_TOUCHES_PRODUCT;
    return (uint8_t)traits;
}

// Where a shift will drop the top bits, LLVM clears them in a negative number: (n - 1) * h << 6 becomes
// (n + 0x3ffffff) * h << 6, which wraps on purpose. Such a literal starts with a long run of ones.
static bool is_shortened_negative(const cf_register_row *row) {
    enum { FEWEST_BITS = 20, ONES = 12 };
    if (row->kind != CF_CONSTANT_ROW || row->value >> 31 || !(row->value >> (FEWEST_BITS - 1))) return false;
    const int bits = 64 - __builtin_clzll(row->value);
    return row->value >> (bits - ONES) == (1U << ONES) - 1;
}

static void analyse(const cf_kernel *kernel, analysis *facts) {
    // A pass follows every trail that runs with the text, so only loops need more. No compiler nests so many.
    enum { MOST_PASSES = 32 };
    for (size_t i = 0; i < kernel->statement_count; i++) seed(facts, &kernel->code[i]);
    for (size_t i = 0; i < kernel->row_count; i++)
        if (is_shortened_negative(&kernel->rows[i])) facts->rows[i] |= LACKS_TOP_BITS;
    for (size_t pass = 0; facts->has_changed || !pass; pass++) {
        facts->has_changed = false;
        for (size_t i = kernel->statement_count; i > 0; i--) spread_backward(facts, &kernel->code[i - 1]);
        for (size_t i = 0; i < kernel->statement_count; i++) spread_forward(facts, &kernel->code[i]);
        if (pass == MOST_PASSES) break;
    }
    for (size_t i = 0; i < kernel->statement_count; i++) follow_guess(facts, &kernel->code[i]);
}

bool cf_find_traits(const cf_kernel *kernel, const cf_plan *plan, cf_arena *arena, cf_traits *out, cf_error *error) {
    const size_t count = kernel->statement_count;
    analysis facts = {cf_alloc(arena, kernel->row_count, sizeof *facts.rows, error)};
    *out = (cf_traits){.of = cf_alloc(arena, count, 1, error),
                       .marks = cf_alloc(arena, count, 1, error),
                       .all_marks = cf_alloc(arena, count, 1, error)};
    if (!facts.rows || !out->of || !out->marks || !out->all_marks) return false;
    analyse(kernel, &facts);
    for (size_t i = 0; i < count; i++) {
        const cf_form *form = kernel->code[i].form;
        const uint8_t traits = out->of[i] = traits_of(&facts, &kernel->code[i]);
        out->marks[i] = plan->marks[i];
        if (traits & (CF_OVERWRITES_SOURCE | CF_MAY_WRAP | CF_TOUCHES_PRODUCT)) out->marks[i] |= CF_WATCHED_BEFORE;
        if (traits & CF_MAY_MAKE_INFINITY) out->marks[i] |= CF_WATCHED_AFTER;
        out->all_marks[i] = plan->marks[i] | CF_WATCHED_BEFORE | CF_WATCHED_AFTER;
        out->has_tensor_fence |= form->opcode == CF_OP_TCGEN05_FENCE_AFTER;
        out->has_products |= form->opcode == CF_OP_WGMMA_MMA_ASYNC;
        out->stores_bit_fields |= stores_bit_field(&facts, &kernel->code[i]);
        out->starts_dependents |= form->action == CF_M_LAUNCH_DEPENDENTS;
    }
    return cf_trace_pointers(kernel, arena, out, error);
}
