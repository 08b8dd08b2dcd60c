// What mma, wmma and wgmma share: a form's matrix unit, and products of small matrices on it.
#pragma once

#include "interp/machine/access.h"
#include "interp/units/matrix/registers.h"
#include "interp/units/matrix/tuned/fragment.h"

typedef struct {
    cf_instruction instruction;
    cf_register_product product;
    cf_mma_engine engine;
    bool has_engine;
    const cf_form
        *within_bytes; // The form itself if its factors are s4, u4 or b1. The rest then describes their bytes.
    cf_fragment_kernel *on_fragments; // NULL unless that kernel serves the form.
} cf_product_form;

// Sets the form's detail and its evidence.
bool cf_prepare_product(cf_form *form, const cf_decoder *decoder);
bool cf_bind_product(cf_form *form, cf_instruction instruction, const cf_decoder *decoder);

// A cluster's scratch memory, large enough for wgmma's 64 x 256 sums and its 32 bytes of K, or 64 if it is sparse.
typedef struct {
    _Alignas(64) uint8_t a[64 * 32], b[256 * 64], c[64 * 256 * 4], d[64 * 256 * 4];
    uint8_t a_scale[16 * 4], b_scale[4 * 8], metadata[64 * 16];
    uint8_t strips[4][CF_TILE_ROWS * 32 * 8], panel[CF_TILE_COLUMNS * 32 * 8], tile[CF_TILE_SIZE * 8];
} cf_product_room;
_Static_assert(sizeof(cf_product_room) <= CF_SCRATCH_BYTES, "it is the cluster's scratch memory");

static inline cf_product_room *cf_room_of(const cf_warp *warp) { return (cf_product_room *)warp->cluster->scratch; }

// The room's d becomes a * b plus its c. Both are dense, in the instruction's dtypes.
void cf_multiply_in_room(const cf_warp *warp, const cf_product_form *form, cf_matrix a, cf_matrix b);

// How many registers a lane needs for its share of the operand.
static inline size_t cf_register_count(const cf_layout *layout) {
    return cf_size(layout->dtype) == 8 ? layout->slots : layout->slots * layout->slot_bits / 32;
}

// Between one lane's registers and its elements of a dense matrix. `place` is the lane's number in the layout.
void cf_registers_to_matrix(const cf_warp *warp, uint32_t lane, const cf_register *items, const cf_layout *layout,
                            size_t place, void *matrix);
void cf_matrix_to_registers(cf_warp *warp, uint32_t lane, const cf_register *items, const cf_layout *layout,
                            size_t place, const void *matrix);

// Moves the warp's metadata for the stored values `a` to the room.
// `first_place` is the number of the warp's first lane in the layout.
bool cf_take_metadata(cf_warp *warp, const cf_statement *statement, size_t first_place, cf_matrix a);
// The same for the scales of A or B.
bool cf_take_scales(cf_warp *warp, const cf_statement *statement, cf_operand which);

bool cf_require_whole_warp(cf_warp *warp, const cf_statement *statement, uint32_t lanes);
