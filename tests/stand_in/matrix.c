// mma.sync, wmma and wgmma, between the registers of a warp or warpgroup and whole matrices.
#include "interp/numbers/real.h"
#include "ops/mma/dot.h"
#include "ops/mma/layout.h"
#include "tests/stand_in/stand_in.h"

#include <stdlib.h>

enum { MAX_ELEMENTS = 64 * 256, WMMA_ALIGNMENT = 32, WMMA_STRIDE_ALIGNMENT = 16 };

static unsigned char *shared_window;

unsigned long stand_in_shared_address(void *pointer) {
    shared_window = pointer;
    return SHARED_WINDOW;
}

// One lane's share of a matrix.
typedef struct {
    const stand_in_operand *registers;
    size_t element_size, slots;
} fragment;

static fragment fragment_of(const argument *vector, const stand_in_operand *operands, size_t element_size) {
    const stand_in_operand *registers = operands + vector->first;
    return (fragment){registers, element_size, vector->count * registers->size / element_size};
}

static uint64_t get_slot(fragment share, size_t slot) {
    const size_t per_register = share.registers->size / share.element_size;
    return cf_load(share.element_size, &share.registers[slot / per_register].value, slot % per_register);
}

static void set_slot(fragment share, size_t slot, uint64_t bits) {
    const size_t per_register = share.registers->size / share.element_size;
    cf_store(share.element_size, share.registers[slot / per_register].result, slot % per_register, bits);
}

// Hardware does not tell its order for wmma. This one is unlike the interpreter's, so no kernel can rely on that.
static size_t wmma_position(size_t elements, size_t lane, size_t slot) {
    return elements - 1 - (slot * WARP + lane) % elements;
}

void move_wmma_fragment(const statement *code, stand_in_operand *const lanes[]) {
    const char *name = code->mnemonic.text;
    const bool loads = strstr(name, ".load."), by_columns = strstr(name, ".col.");
    const char operand = strstr(name, ".sync")[-1], *type = strrchr(name, '.');
    char *rest;
    const size_t m = strtoul(strstr(name, ".m") + 2, &rest, 10), n = strtoul(rest + 1, &rest, 10),
                 k = strtoul(rest + 1, NULL, 10);
    const size_t rows = operand == 'b' ? k : m, columns = operand == 'a' ? k : n;
    const size_t size = strtoul(type + strcspn(type, "0123456789"), NULL, 10) / 8;
    for (size_t lane = 0; lane < WARP; lane++) {
        unsigned char *matrix = pointer_argument(code, lanes[lane], loads);
        const size_t stride = read_argument(code, lanes[lane], 2);
        if ((uintptr_t)matrix % WMMA_ALIGNMENT || stride * size % WMMA_STRIDE_ALIGNMENT) trap("misaligned %s", name);
        const fragment share = fragment_of(&code->arguments[!loads], lanes[lane], size);
        for (size_t slot = 0; slot < share.slots; slot++) {
            const size_t position = wmma_position(rows * columns, lane, slot);
            const size_t row = position / columns, column = position % columns;
            const size_t place = by_columns ? column * stride + row : row * stride + column;
            if (loads)
                set_slot(share, slot, cf_load(size, matrix, place));
            else
                cf_store(size, matrix, place, get_slot(share, slot));
        }
    }
}

typedef struct {
    const statement *code;
    cf_instruction instruction;
    stand_in_operand *lanes[CF_MAX_LANES];
} product;

// Reads a, b or c from the registers of one argument, or writes d there.
static void transfer(const product *step, size_t index, cf_operand operand, void *matrix) {
    const cf_layout layout = cf_layout_of(&step->instruction, operand);
    const size_t size = cf_size(layout.dtype), elements = cf_layout_elements(&layout);
    const bool opaque = step->instruction.flags & CF_OPAQUE;
    for (size_t lane = 0; lane < layout.lanes; lane++) {
        const fragment share = fragment_of(&step->code->arguments[index], step->lanes[lane], size);
        for (size_t slot = 0; slot < layout.slots; slot++) {
            const size_t position =
                opaque ? wmma_position(elements, lane, slot) : cf_layout_position(&layout, lane, slot);
            if (operand == CF_OPERAND_D)
                set_slot(share, slot, cf_load(size, matrix, position));
            else
                cf_store(size, matrix, position, get_slot(share, slot));
        }
    }
}

// Without swizzling, b lies in blocks of 8 columns by 16 bytes of k. The descriptor counts in units of 16 bytes.
static void read_shared_b(const product *step, void *b) {
    const cf_tile *tile = &step->instruction.tile;
    const uint64_t descriptor = read_argument(step->code, step->lanes[0], 2);
    const size_t size = cf_size(step->instruction.row->b), start = (descriptor & 0x3fff) * 16 - SHARED_WINDOW;
    const size_t along_k = (descriptor >> 16 & 0x3fff) * 16, along_n = (descriptor >> 32 & 0x3fff) * 16;
    for (size_t i = 0; i < tile->k * tile->n; i++) {
        const size_t byte = i / tile->n * size, column = i % tile->n;
        const size_t offset = start + byte / 16 * along_k + column / 8 * along_n + column % 8 * 16 + byte % 16;
        cf_store(size, b, i, cf_load(size, shared_window + offset, 0));
    }
}

static uint64_t convert(cf_dtype from, cf_dtype to, uint64_t bits) {
    if (from == to) return bits;
    return cf_is_nan(from, bits) ? cf_sign_bit(to) - 1 : cf_round(to, cf_decode(from, bits), CF_NEAREST);
}

static void multiply(const product *step) {
    static uint64_t a[MAX_ELEMENTS], b[MAX_ELEMENTS], c[MAX_ELEMENTS], d[MAX_ELEMENTS];
    const cf_tile *tile = &step->instruction.tile;
    const cf_mma_unit unit = cf_mma_unit_of(emulated_target(), &step->instruction);
    const bool wgmma = step->instruction.flags & CF_WGMMA;
    transfer(step, 1, CF_OPERAND_A, a);
    if (wgmma)
        read_shared_b(step, b);
    else
        transfer(step, 2, CF_OPERAND_B, b);
    transfer(step, wgmma ? 0 : 3, CF_OPERAND_C, c);
    for (size_t i = 0; i < tile->m * tile->n; i++) {
        const uint64_t sum = cf_dot(&unit, cf_matrix_at((cf_matrix){unit.a, a, tile->k, 1}, i / tile->n, 0),
                                    cf_matrix_at((cf_matrix){unit.b, b, tile->n, 1}, 0, i % tile->n), tile->k,
                                    convert(unit.c, unit.accumulator, cf_load(cf_size(unit.c), c, i)));
        cf_store(cf_size(unit.d), d, i, convert(unit.accumulator, unit.d, sum));
    }
    transfer(step, 0, CF_OPERAND_D, d);
}

void multiply_matrices(const statement *code, stand_in_operand *const lanes[]) {
    product step = {code};
    cf_error error;
    if (!cf_instruction_find(code->mnemonic.text, emulated_target(), true, &step.instruction, CF_NOWHERE, &error))
        trap("%s", error.message);
    // Each pair of quads that lie 16 lanes apart has a product of its own.
    const bool quad_pairs = step.instruction.flags & CF_QUAD_PAIR;
    for (size_t pair = 0; pair < (quad_pairs ? 4 : 1); pair++) {
        for (size_t lane = 0; lane < step.instruction.tile.lanes; lane++)
            step.lanes[lane] = lanes[quad_pairs ? 4 * pair + lane % 4 + lane / 4 * 16 : lane];
        multiply(&step);
    }
}
