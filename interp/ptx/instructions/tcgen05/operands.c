#include "interp/ptx/instructions/tcgen05/operands.h"

#include "interp/ptx/instructions/mbarrier.h"

bool cf_check_pair(cf_warp *warp, const cf_statement *statement, uint32_t lane) {
    return !cf_has(statement->form, CF_M_PAIR) || warp->cluster->grid->blocks % 2 == 0 ||
           cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, CF_LACKS_PAIRS);
}

bool cf_issue_each(cf_warp *warp, const cf_statement *statement, uint32_t lanes, bool (*act)(const cf_issue *issue)) {
    const uint32_t blocks = cf_has(statement->form, CF_M_PAIR) ? 2 : 1,
                   first_rank = warp->block->rank / blocks * blocks;
    if (!cf_check_pair(warp, statement, cf_first_lane(lanes))) return false;
    if (!warp->block->tensor.units)
        return cf_fault(warp, statement, cf_first_lane(lanes), CF_PTX_OUT_OF_BOUNDS,
                        "the block has no tensor memory: it has allocated none, or has freed it");
    CF_EACH_LANE(lane, lanes) {
        if (!act(&(cf_issue){warp, statement, lane, first_rank, blocks})) return false;
    }
    return true;
}

bool cf_refuse_issue(const cf_issue *issue, const char *reason) {
    return cf_fault(issue->warp, issue->statement, issue->lane, CF_PTX_ILLEGAL, "%s", reason);
}

// NULL, or what is wrong with it.
static const char *defect_of(const cf_descriptor *place, const cf_shared_matrix *matrix, int sm) {
    if (!place->swizzle.width) return "the descriptor has a swizzle that does not exist";
    const bool transposes_words = !matrix->is_k_major && matrix->bits == 32;
    if ((place->swizzle.atom != CF_CHUNK) != transposes_words)
        return "the swizzle with atoms of 32 bytes is for transposed tf32, which takes no other";
    if (place->leading_is_address && (sm < 103 || !matrix->is_k_major || place->swizzle.width != CF_SWIZZLED_LINE))
        return "a descriptor with a leading address needs sm_103, and a K-major operand with a swizzle of 128 bytes";
    if (!matrix->is_k_major && (matrix->first_row | matrix->rows) * matrix->slot_bits % (8 * CF_CHUNK))
        return "a transposed operand must take whole chunks of 16 bytes in each block";
    return NULL;
}

static void swap_masks_back(const void *reading, const cf_masks *masks) {
    cf_swap_back(reading, masks->scratch);
    *masks->end = cf_round_up(*masks->end, (size_t)2 * CF_CHUNK);
}

bool cf_read_shared_matrix(const cf_issue *issue, const cf_shared_matrix *matrix, uint8_t *to) {
    const cf_descriptor place = cf_decode_descriptor(cf_issued_value(issue, matrix->operand));
    const char *defect = defect_of(&place, matrix, issue->warp->cluster->grid->kernel->target->sm);
    if (defect) return cf_refuse_issue(issue, defect);
    if (place.has_base_offset) cf_doubt(issue->warp, issue->statement, CF_BASE_OFFSET);
    cf_access access = cf_issued_access(issue, CF_READS);
    access.space = CF_SHARED;
    access.reaches_peers = true;
    access.size = CF_CHUNK * matrix->bits / matrix->slot_bits;
    access.alignment = CF_CHUNK;
    access.data = to;
    const uint32_t end_rank = matrix->first_rank + matrix->blocks, end_row = matrix->first_row + matrix->rows;
    cf_operand_reading reading = {{access},
                                  place,
                                  matrix->is_k_major,
                                  .first_byte = matrix->is_k_major ? 0 : matrix->first_row * matrix->slot_bits / 8,
                                  .end_byte = (matrix->is_k_major ? matrix->depth : end_row) * matrix->slot_bits / 8};
    cf_begin_reading(&reading);
    for (uint32_t rank = matrix->first_rank; matrix->is_k_major && rank < end_rank; rank++)
        if (!cf_read_lines(&reading, rank, matrix->first_row, end_row)) return false;
    for (uint32_t k = 0; !matrix->is_k_major && k < matrix->depth; k++)
        for (uint32_t rank = matrix->first_rank; rank < end_rank; rank++)
            if (!cf_read_lines(&reading, rank, k, k + 1)) return false;
    if (!cf_finish_batch(&reading.pieces)) return false;
    cf_swap_back(&reading, issue->warp->cluster->scratch);
    return cf_tell_of_rework(issue, swap_masks_back, &reading);
}

void cf_unpack(const uint8_t *from, uint32_t bits, size_t count, uint8_t *to) {
    for (size_t i = 0; bits == 4 && i < count / 2; i++) {
        to[2 * i] = from[i] & 0xf;
        to[2 * i + 1] = from[i] >> 4;
    }
    for (size_t group = 0; bits == 6 && group < count / 4; group++) {
        uint32_t packed = 0;
        memcpy(&packed, from + 3 * group, 3);
        for (size_t i = 0; i < 4; i++) to[4 * group + i] = packed >> 6 * i & 0x3f;
    }
}

// CUTLASS refills the last lane of each quarter after a shift, which shows its direction.
bool cf_shift_lanes(const cf_issue *issue, cf_operand_name operand) {
    enum { COLUMNS = 8 };
    uint8_t *cells = issue->warp->cluster->scratch;
    cf_doubt(issue->warp, issue->statement,
             "shifts lanes in a way that is known only from the words of the PTX manual");
    for (uint32_t rank = issue->first_rank; rank < issue->first_rank + issue->blocks; rank++) {
        cf_cell corner = cf_issued_cell(issue, operand, rank);
        if (corner.lane % CF_LANES)
            return cf_refuse_issue(issue, "a shift must start at a lane that is a multiple of 32");
        for (corner.lane = 0; corner.lane < CF_TENSOR_LANES; corner.lane += CF_LANES)
            if (!cf_move_cells(cf_issued_access(issue, CF_READS), corner, CF_ALL_LANES << 1, COLUMNS, cells) ||
                !cf_move_cells(cf_issued_access(issue, CF_WRITES), corner, CF_ALL_LANES >> 1, COLUMNS,
                               cells + (size_t)COLUMNS * CF_CELL_BYTES))
                return false;
    }
    return true;
}
