// What tcgen05's mma, cp and shift share. One thread issues them for its block, or for its pair of blocks. A function
// that returns false has stopped the cluster.
#pragma once

#include "interp/machine/tensor_memory.h"
#include "interp/ptx/instructions/descriptor.h"

// One lane's instruction.
typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
    uint32_t lane;
    uint32_t first_rank, blocks;
} cf_issue;

bool cf_check_pair(cf_warp *warp, const cf_statement *statement, uint32_t lane);
// Has each of the lanes issue the statement.
bool cf_issue_each(cf_warp *warp, const cf_statement *statement, uint32_t lanes, bool (*act)(const cf_issue *issue));
bool cf_refuse_issue(const cf_issue *issue, const char *reason);

// 0 if the statement lacks it.
static inline uint64_t cf_issued_value(const cf_issue *issue, cf_operand_name operand) {
    return cf_item_count(issue->statement, operand)
               ? cf_lane_value(issue->warp, cf_items(issue->statement, operand), issue->lane)
               : 0;
}
static inline cf_cell cf_issued_cell(const cf_issue *issue, cf_operand_name operand, uint32_t rank) {
    return cf_cell_at(rank, cf_address(issue->warp, cf_items(issue->statement, operand), issue->lane));
}
static inline cf_access cf_issued_access(const cf_issue *issue, cf_access_kind kind) {
    return cf_tensor_access(issue->warp, issue->statement, 1U << issue->lane, kind, CF_VIA_TENSOR_CORE);
}
static inline bool cf_tell_of_rework(const cf_issue *issue, void (*rework)(const void *, const cf_masks *),
                                     const void *work) {
    return cf_tell(
        (cf_signal){issue->warp, issue->statement, 1U << issue->lane, CF_REWORKS, .rework = rework, .work = work});
}

// A matrix in shared memory, of which each of some blocks has an equal share of the rows.
typedef struct {
    cf_operand_name operand; // Its descriptor.
    uint32_t first_rank, blocks;
    uint32_t first_row, rows; // In each block.
    uint32_t depth;
    uint32_t bits, slot_bits; // Of an element, and of the room that it takes. The padding comes last in each chunk.
    bool is_k_major;
} cf_shared_matrix;

// Gives its elements with no padding, as [all rows][depth], or if it is not K-major as [depth][all rows].
bool cf_read_shared_matrix(const cf_issue *issue, const cf_shared_matrix *matrix, uint8_t *to);
// Gives each of the elements, of which there is a multiple of 4, the low bits of a byte.
void cf_unpack(const uint8_t *from, uint32_t bits, size_t count, uint8_t *to);
// Where a byte of tensor memory holds an element of so many bits.
static inline uint32_t cf_shift_in_byte(uint32_t bits) { return bits == 4 ? 2 : 0; }

// In each quarter, every lane but the last takes the 32 bytes of the next.
bool cf_shift_lanes(const cf_issue *issue, cf_operand_name operand);
