// Faults of matrix products and of fragments.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/mma/mma.h"
#include "conformance/verdict/verdict.h"
#include "ops/mma/fragment.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"

enum { A, B, C };

static const cf_gemm *given_gemm(const cf_suspect *suspect) {
    return cf_original_call(suspect->attempt, suspect->call)->plan;
}

static bool select_k(const cf_suspect *suspect, const size_t *picks, size_t count) {
    const cf_call *given = cf_original_call(suspect->attempt, suspect->call);
    for (size_t operand = A; operand <= B; operand++) {
        const bool last = cf_call_setting(given, operand ? "transpose_b" : "transpose_a")->integer == (operand == B);
        cf_tensor *tensor = cf_attempt_operand(suspect->call, operand);
        if (!tensor || !cf_tensor_select(tensor, tensor->shape.rank - (last ? 1 : 2), picks, count, 0, suspect->call))
            return false;
    }
    return true;
}

static bool drop_k_tail(cf_suspect *suspect) {
    const size_t given = given_gemm(suspect)->k;
    size_t depth, tile;
    if (!cf_tail_variant(given, suspect->variant, false, &depth, &tile)) return false;
    cf_append(&suspect->text, ": the last %zu of the %zu products are left out", given - depth, given);
    return select_k(suspect, NULL, depth);
}

static bool descend_k(cf_suspect *suspect) {
    const size_t tile = suspect->variant ? (size_t)2 << suspect->variant : 1,
                 depth = cf_round_up(given_gemm(suspect)->k, tile);
    size_t *picks = cf_alloc(suspect->call->arena, depth, sizeof *picks, suspect->call->error);
    for (size_t k = 0; picks && k < depth; k++) picks[k] = depth - tile - k / tile * tile + k % tile;
    cf_append(&suspect->text, ", in steps of %zu", tile);
    return picks && depth > tile && select_k(suspect, picks, depth);
}

static bool accumulate_narrowly(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_call *original = cf_original_call(suspect->attempt, call);
    const cf_dtype dtype = call->in[A]->dtype == CF_BF16 ? CF_BF16 : CF_F16;
    static const float nothing = 0;
    static const cf_tensor zero = {"c", .dtype = CF_F32, .count = 1, .data = (void *)&nothing};
    if (given_gemm(suspect)->unit.accumulator != CF_F32 || original->declared.partial_dtype == dtype) return false;
    if (!call->in[C]) call->in[C] = &zero;
    cf_tensor *c = cf_attempt_operand(call, C);
    return c && cf_tensor_convert(c, dtype, CF_NEAREST, call->arena, call->error) &&
           cf_attempt_set(call, "intrinsic: ~, out_dtype: %s", cf_dtype_name(original->out[0]->dtype));
}

static bool exchange_operands(cf_suspect *suspect) {
    const cf_tensor *a = suspect->call->in[A];
    suspect->call->in[A] = suspect->call->in[B];
    suspect->call->in[B] = a;
    return true;
}

static bool transpose_operand(cf_suspect *suspect) {
    const size_t which = suspect->variant;
    cf_tensor *tensor =
        which == C ? cf_attempt_output(suspect->attempt, suspect->call, 0) : cf_attempt_operand(suspect->call, which);
    suspect->text = cf_format("'%c' is transposed: its rows and columns are taken in the other order", "abd"[which]);
    return tensor && cf_tensor_reread(tensor, tensor->shape.rank - 2, suspect->call);
}

// What a load reads, or else what a store has written.
static cf_tensor *matrix_of_move(cf_suspect *suspect) {
    if (suspect->call->op == &cf_op_fragment_load) return cf_attempt_operand(suspect->call, 0);
    return cf_attempt_run(suspect->attempt, suspect->call) ? suspect->call->out[0] : NULL;
}

static bool transpose_fragment(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_setting *layout = cf_call_setting(cf_original_call(suspect->attempt, call), "layout");
    if (layout) return cf_attempt_set(call, "layout: %s", cf_spelled("row", layout->text) ? "col" : "row");
    cf_tensor *matrix = matrix_of_move(suspect);
    return matrix && cf_tensor_reread(matrix, matrix->shape.rank - 2, call);
}

// On a tile that is not square, a store with exchanged strides leaves gaps, and any of the lanes that collide may win.
static bool exchange_strides(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, call, 0);
    const bool loads = call->op == &cf_op_fragment_load;
    cf_tensor *matrix = loads || theirs ? matrix_of_move(suspect) : NULL;
    if (!matrix || matrix->shape.rank < 2) return false;
    const cf_tensor old = *matrix;
    const size_t rows = old.shape.extent[old.shape.rank - 2], columns = old.shape.extent[old.shape.rank - 1];
    if (!cf_tensor_allocate(matrix, call->arena, call->error)) return false;
    if (!loads) memset(matrix->data, CF_POISON, cf_tensor_bytes(matrix));
    for (size_t i = 0; i < old.count; i++) {
        const size_t other = i - i % (rows * columns) + i / columns % rows + i % columns * columns;
        if (other >= old.count) return false;
        if (loads)
            cf_set(matrix, i, cf_get(&old, other));
        else if (cf_get(matrix, other) != cf_get(theirs, other))
            cf_set(matrix, other, cf_get(&old, i));
    }
    return true;
}

static bool exchange_slot_bits(cf_tensor *fragment, size_t low, size_t high, cf_call *call) {
    size_t picks[128];
    const size_t axis = fragment ? fragment->shape.rank - 1 : 0, slots = fragment ? fragment->shape.extent[axis] : 0;
    if (slots >> high < 2 || slots > CF_COUNT(picks)) return false;
    for (size_t slot = 0; slot < slots; slot++)
        picks[slot] = (slot >> low ^ slot >> high) & 1 ? slot ^ (size_t)1 << low ^ (size_t)1 << high : slot;
    return cf_tensor_select(fragment, axis, picks, slots, 0, call);
}

// Operand 3 is the other implementation's d.
static cf_tensor *fragment_of(const cf_suspect *suspect, size_t operand) {
    return operand == CF_OPERAND_D ? cf_attempt_output(suspect->attempt, suspect->call, 0)
                                   : cf_attempt_operand(suspect->call, operand);
}

// The variant's digits in base 4 say, for a, b, d and c, which two bits of the slot's number change places.
static bool exchange_slots(cf_suspect *suspect) {
    static const size_t pairs[][2] = {{0, 0}, {0, 1}, {1, 2}, {0, 2}}, operands[] = {A, B, CF_OPERAND_D, C};
    const size_t variant = suspect->variant;
    if (variant % 16 && variant / 16 % 4 != variant / 64) return false;
    for (size_t digit = 0; digit < CF_COUNT(operands); digit++) {
        const size_t *pair = pairs[variant >> 2 * digit & 3];
        if (!pair[1]) continue;
        cf_append(&suspect->text, "; in '%c', bits %zu and %zu of the slot's number", "abcd"[operands[digit]], pair[0],
                  pair[1]);
        if (!exchange_slot_bits(fragment_of(suspect, operands[digit]), pair[0], pair[1], suspect->call)) return false;
    }
    return variant;
}

// The tile goes to memory in one order, and comes back in the other.
static bool transpose_in_registers(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const cf_operand operand = (cf_operand)(suspect->variant / 2);
    cf_instruction instruction;
    cf_tensor *fragment = fragment_of(suspect, operand);
    if (!fragment || !cf_fragment_instruction(call, &instruction)) return false;
    const cf_layout layout = cf_layout_of(&instruction, operand);
    const cf_tensor old = *fragment;
    void *tile = cf_alloc(call->arena, cf_layout_elements(&layout), cf_size(old.dtype), call->error);
    if (!tile || !layout.slots || layout.blocks > 1 || !cf_tensor_allocate(fragment, call->arena, call->error))
        return false;
    const cf_matrix orders[] = {{old.dtype, tile, layout.columns, 1}, {old.dtype, tile, 1, layout.rows}};
    for (size_t first = 0; first < old.count; first += layout.lanes * layout.slots) {
        cf_fragments_store(&layout, 1, cf_element(&old, first), orders[suspect->variant % 2]);
        cf_fragments_load(&layout, 1, orders[1 - suspect->variant % 2], cf_element(fragment, first));
    }
    cf_append(&suspect->text, ": the tile of '%c'", "abcd"[operand]);
    return true;
}

// A product is its accumulator's value, whatever it is stored as.
static bool declare_narrow_accumulator(cf_suspect *suspect) {
    const cf_tensor *theirs = cf_attempt_output(suspect->attempt, suspect->call, 0);
    return cf_declare_narrow_accumulator(suspect) &&
           (cf_is_narrow_float(theirs->dtype) || cf_tensor_fits(theirs, suspect->call->declared.accumulator));
}

// Nothing in a dump tells this from a result that was widened to be saved.
static bool narrow_before_storing(cf_suspect *suspect) {
    const cf_text text = suspect->text;
    const bool applies = cf_widen_to_save(suspect);
    suspect->text = text;
    return applies;
}

const cf_known_fault cf_mma_faults[] = {
    {"dropped_tail", "matmul", "a dropped tail of K", drop_k_tail, CF_TAIL_VARIANTS, .flags = CF_INFERRED | CF_COSTLY},
    {"descending_k", "matmul", "K runs in descending order", descend_k, 6,
     .flags = CF_EXACT_ONLY | CF_LEGAL | CF_SLIGHT},
    {"16_bit_accumulator", "matmul", "a 16-bit accumulator", accumulate_narrowly, 1,
     .flags = CF_EXACT_ONLY | CF_SUBTLE},
    {"exchanged_fragment", "matmul mma", "'a' and 'b' are exchanged", exchange_operands, 1},
    {"transposed_fragment", "matmul", "", transpose_operand, 3},
    {"transposed_fragment", "fragment_load fragment_store", "a transposed fragment", transpose_fragment, 1},
    {"transposed_fragment", "fragment_load fragment_store", "a transposed fragment: the two strides are exchanged",
     exchange_strides, 1, .flags = CF_EXACT_ONLY},
    {"exchanged_fragment", "mma", "the slots of a fragment are exchanged", exchange_slots, 256},
    {"transposed_fragment", "mma", "a transposed fragment", transpose_in_registers, 8},
    {"truncation", "matmul", CF_TRUNCATION_TEXT, cf_round_result, 1, CF_TRUNCATES, CF_EXACT_ONLY | CF_SUBTLE},
    {"truncation", "matmul", CF_TRUNCATION_TEXT, cf_declare_truncation, 1, .flags = CF_SLIGHT},
    {"ties_away", "matmul", CF_TIES_AWAY_TEXT, cf_round_result, 1, CF_TIES_AWAY, CF_EXACT_ONLY},
    {"16_bit_accumulator", "matmul", CF_NARROW_PARTIALS_TEXT, cf_declare_narrow_partials, 1, .flags = CF_DIFFUSE,
     .vagueness = CF_MOST_VAGUE},
    {"16_bit_accumulator", "matmul", "a 16-bit accumulator", declare_narrow_accumulator, 1, .flags = CF_DIFFUSE,
     .vagueness = CF_MOST_VAGUE},
    {"tf32", "matmul", CF_TF32_TEXT, cf_cut_to_tf32, 1, .flags = CF_DIFFUSE, .vagueness = CF_MOST_VAGUE},
    CF_NOT_CONTIGUOUS_FAULT("matmul"),
    CF_WIDENED_FAULT("matmul", 2),
    {"16_bit_accumulator", "matmul", "a 16-bit accumulator or result, which is stored as f32", narrow_before_storing, 2,
     2, .vagueness = 1},
    {0}};
