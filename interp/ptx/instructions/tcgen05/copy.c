// tcgen05.cp, from shared memory into tensor memory, and tcgen05.shift. The shapes are as CUTLASS has them.
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/tcgen05/operands.h"

typedef struct {
    cf_modifier shape, pattern;
    uint32_t rows, row_bytes;
    uint32_t lanes, first_rows[CF_QUARTERS]; // Each quarter gets so many rows, from this one on.
} copy_shape;

// clang-format off
static const copy_shape shapes[] = {
    {CF_M_128X256B, CF_NO_MODIFIER,      128, 32, 32, {0, 32, 64, 96}},
    {CF_M_128X128B, CF_NO_MODIFIER,      128, 16, 32, {0, 32, 64, 96}},
    {CF_M_64X128B,  CF_M_WARPS_02_13,    64,  16, 32, {0, 32, 0, 32}},
    {CF_M_64X128B,  CF_M_WARPS_01_23,    64,  16, 32, {0, 0, 32, 32}},
    {CF_M_32X128B,  CF_M_ALL_FOUR_WARPS, 32,  16, 32, {0, 0, 0, 0}},
    {CF_M_4X256B,   CF_NO_MODIFIER,      4,   32, 1,  {0, 1, 2, 3}},
};
// clang-format on

enum { MOST_BYTES = CF_TENSOR_LANES * 32 };

// The packed elements lie in the scratch memory after the room for their bytes.
static void widen(const cf_shared_matrix *matrix, uint8_t *scratch) {
    const size_t count = (size_t)matrix->rows * matrix->depth;
    cf_unpack(scratch + MOST_BYTES, matrix->bits, count, scratch);
    for (size_t i = 0; i < count; i++) scratch[i] <<= cf_shift_in_byte(matrix->bits);
}
static void widen_masks(const void *matrix, const cf_masks *masks) { widen(matrix, masks->scratch); }

static bool copy_in_block(const cf_issue *issue, uint32_t rank) {
    const cf_form *form = issue->statement->form;
    const copy_shape *shape = form->detail;
    uint8_t *scratch = issue->warp->cluster->scratch;
    cf_shared_matrix source = {
        CF_O_A, rank, 1, .rows = shape->rows, .depth = shape->row_bytes, .bits = 8, .slot_bits = 8, .is_k_major = true};
    const bool widens = form->type_count;
    if (widens) source.bits = form->from == cf_type(CF_T_B4X16_P64) ? 4 : 6;
    cf_cell corner = cf_issued_cell(issue, CF_O_TO, rank);
    if (corner.lane + shape->lanes > CF_LANES)
        return cf_refuse_issue(issue, "the copy would pass the last lane of tensor memory");
    if (!cf_read_shared_matrix(issue, &source, widens ? scratch + MOST_BYTES : scratch)) return false;
    if (widens) widen(&source, scratch);
    if (widens && !cf_tell_of_rework(issue, widen_masks, &source)) return false;
    for (size_t quarter = 0; quarter < CF_QUARTERS; quarter++, corner.lane += CF_LANES)
        if (!cf_move_cells(cf_issued_access(issue, CF_WRITES), corner, CF_ALL_LANES >> (CF_LANES - shape->lanes),
                           shape->row_bytes / CF_CELL_BYTES,
                           scratch + (size_t)shape->first_rows[quarter] * shape->row_bytes))
            return false;
    return true;
}

static bool copy(const cf_issue *issue) {
    return copy_in_block(issue, issue->first_rank) &&
           (issue->blocks == 1 || copy_in_block(issue, issue->first_rank + 1));
}
static bool run_copy(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_issue_each(warp, statement, lanes, copy);
}

static bool shift(const cf_issue *issue) { return cf_shift_lanes(issue, CF_O_TO); }
static bool run_shift(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_issue_each(warp, statement, lanes, shift);
}

static bool prepare_copy(cf_form *form, const cf_decoder *decoder) {
    for (const copy_shape *shape = shapes; shape < shapes + CF_COUNT(shapes); shape++)
        if (shape->shape == form->shape && shape->pattern == form->pattern) form->detail = shape;
    form->evidence = CF_PUBLISHED;
    if (form->type_count) form->doubt = "widens its elements in a way that no recording shows";
    return form->type_count != 1;
}

// clang-format off
const cf_binding cf_tensor_move_bindings[] = {
    {CF_OP_TCGEN05_CP, .run = run_copy, .prepare = prepare_copy},
    {CF_OP_TCGEN05_SHIFT, .run = run_shift},
    {0},
};
// clang-format on
