// tcgen05.mma: which cells and bytes it reads and writes. ptxv has observed the dense layouts and those of the scales
// on a GB300, and the others are as CUTLASS has them.
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/tcgen05/operands.h"
#include "interp/ptx/instructions/tcgen05/room.h"

enum { MOST_SHIFT_OF_SUMS = 15 };

// One block's share.
typedef struct {
    const cf_issue *issue;
    const cf_mma_work *work;
    cf_mma_room *room;
    uint32_t rank;
} share;

static uint32_t lanes_per_quarter(const share *part) { return part->work->shape.lanes / CF_QUARTERS; }

// The lanes that the product uses in one quarter, from the operand's column plus `column`.
static bool move_quarter(const share *part, cf_access_kind kind, cf_operand_name operand, uint32_t quarter,
                         uint32_t column, uint32_t columns, void *data) {
    const cf_issue *issue = part->issue;
    cf_cell corner = cf_issued_cell(issue, operand, part->rank);
    uint32_t rows = CF_ALL_LANES >> (CF_LANES - lanes_per_quarter(part));
    if (corner.lane != cf_issued_cell(issue, CF_O_TO, part->rank).lane || corner.lane >= CF_LANES ||
        corner.lane % lanes_per_quarter(part))
        return cf_refuse_issue(
            issue, "its operands in tensor memory must all start at lane 0, or with 64 rows all at lane 16");
    if (operand == CF_O_TO && cf_item_count(issue->statement, CF_O_DISABLED_LANES)) {
        const cf_register *masks =
            cf_items(issue->statement, CF_O_DISABLED_LANES) + (size_t)(part->rank - issue->first_rank) * CF_QUARTERS;
        rows &= ~((uint32_t)cf_lane_value(issue->warp, &masks[quarter], issue->lane) >> corner.lane);
    }
    corner.lane += quarter * CF_LANES;
    corner.column += column;
    return cf_move_cells(cf_issued_access(issue, kind), corner, rows, columns, data);
}

static bool move_lanes(const share *part, cf_access_kind kind, cf_operand_name operand, uint32_t column,
                       uint32_t columns, void *data) {
    const size_t quarter_bytes = (size_t)lanes_per_quarter(part) * columns * CF_CELL_BYTES;
    for (uint32_t quarter = 0; quarter < CF_QUARTERS; quarter++)
        if (!move_quarter(part, kind, operand, quarter, column, columns, (uint8_t *)data + quarter * quarter_bytes))
            return false;
    return true;
}

static bool move_sums(const share *part, cf_access_kind kind) {
    const cf_mma_shape *shape = &part->work->shape;
    for (uint32_t column = 0; column < shape->width; column += CF_TILE_COLUMNS)
        if (!move_lanes(part, kind, CF_O_TO, column, cf_panel_width(shape, column),
                        cf_sums_at(part->room, shape, 0, column)))
            return false;
    return true;
}

static bool read_a(const share *part) {
    const cf_mma_shape *shape = &part->work->shape;
    const cf_shared_matrix a = {.operand = CF_O_A,
                                .first_rank = part->rank,
                                .blocks = 1,
                                .rows = shape->rows,
                                .depth = shape->depth,
                                .bits = shape->a.bits,
                                .slot_bits = shape->a.slot_bits,
                                .is_k_major = shape->a.is_k_major};
    if (!part->work->has_a_in_tensor_memory) return cf_read_shared_matrix(part->issue, &a, part->room->packed_a);
    if (!a.is_k_major) return cf_refuse_issue(part->issue, "an A in tensor memory cannot be transposed");
    if (a.bits < a.slot_bits)
        cf_doubt(part->issue->warp, part->issue->statement,
                 "takes elements of 4 or 6 bits from bytes of tensor memory in a way that no recording shows");
    return move_lanes(part, CF_READS, CF_O_FROM, 0, a.depth * a.slot_bits / 8 / CF_CELL_BYTES, part->room->packed_a);
}

// Scales that pass the end of their cell go on in the next block of columns, which has those of 128 or 256 lines.
static bool read_scales(const share *part) {
    enum { COLUMNS_OF_128 = 4 };
    const cf_mma_shape *shape = &part->work->shape;
    const uint32_t b_columns = cf_b_scale_columns(shape), b_step = (uint32_t)cf_round_up(b_columns, COLUMNS_OF_128);
    for (uint32_t cell = 0; cell * CF_CELL_BYTES < shape->a.first_scale + shape->scales; cell++)
        for (uint32_t lane = 0; lane < CF_TENSOR_LANES; lane += CF_LANES)
            if (!move_quarter(part, CF_READS, CF_O_SCALE_OF_A, lane / CF_LANES,
                              cell * COLUMNS_OF_128 + lane % shape->rows / CF_LANES, 1,
                              &part->room->a_scale_cells[cell][lane]))
                return false;
    for (uint32_t cell = 0; cell * CF_CELL_BYTES < shape->b.first_scale + shape->scales; cell++)
        if (!move_lanes(part, CF_READS, CF_O_SCALE_OF_B, cell * b_step, b_columns, part->room->b_scale_cells[cell]))
            return false;
    return true;
}

static bool multiply_share(const share *part) {
    const cf_issue *issue = part->issue;
    const cf_mma_shape *shape = &part->work->shape;
    if (!read_a(part) || (shape->scales && !read_scales(part)) ||
        (part->work->keeps_sums && !move_sums(part, CF_READS)))
        return false;
    if (shape->unit.flags & CF_SPARSE && !move_lanes(part, CF_READS, CF_O_METADATA, shape->selector,
                                                     cf_metadata_columns(shape), part->room->metadata_cells))
        return false;
    uint32_t lane;
    if (!cf_multiply_room(part->work, part->room, issue->warp->cluster->grid->kernel->isa, &lane))
        return cf_fault(issue->warp, issue->statement, issue->lane, CF_PTX_ILLEGAL,
                        "the metadata of the block's row %" PRIu32 " is not valid", lane % shape->rows);
    return cf_tell_of_rework(issue, cf_spread_masks_in_room, part->work) && move_sums(part, CF_WRITES);
}

// The operand of .ws. Each part of the columns has runs that are used and runs that count as zeros, in turn.
typedef union {
    uint64_t bits;
    struct {
        uint8_t skipped[4]; // Of each part's first run.
        uint8_t starts_with_zeros : 4, : 3, has_zeros : 1;
        uint8_t zeros_less_one, used_less_one;
        uint8_t first_column : 6;
    };
} zero_columns;

static void mark_zero_columns(zero_columns given, cf_mma_work *work) {
    const uint32_t zeros = given.zeros_less_one + 1U, used = given.used_less_one + 1U;
    work->has_zero_columns = given.has_zeros;
    for (uint32_t column = 0; given.has_zeros && column < work->shape.n; column++) {
        const uint32_t part = column / work->shape.width;
        const uint32_t start = given.skipped[part] + (given.starts_with_zeros >> part & 1 ? used : 0);
        work->is_zero_column[column] = (start + column % work->shape.width) % (used + zeros) >= used;
    }
}

static void note_doubts(const cf_issue *issue, const cf_mma_work *work, zero_columns given) {
    if (work->shape.unit.rule.evidence == CF_ASSUMED || work->shape.depth != work->shape.unit.k)
        cf_doubt(issue->warp, issue->statement, "adds its products in a way that no recording shows");
    if (work->shift_of_sums || given.has_zeros || given.first_column)
        cf_doubt(issue->warp, issue->statement,
                 "has an operand whose effect is known only from the words of the PTX manual");
}

static bool multiply(const cf_issue *issue) {
    const cf_statement *statement = issue->statement;
    cf_cluster *cluster = issue->warp->cluster;
    const uint32_t descriptor = (uint32_t)cf_issued_value(issue, CF_O_DESCRIPTOR);
    const zero_columns zeros = {cf_issued_value(issue, CF_O_ZERO_COLUMNS)};
    cf_mma_work work = {.has_a_in_tensor_memory = cf_item_count(statement, CF_O_FROM),
                        .keeps_sums = cf_issued_value(issue, CF_O_KEEPS_SUMS),
                        .shift_of_sums = (uint32_t)cf_issued_value(issue, CF_O_SHIFT_OF_SUMS)};
    const cf_mma_shape *shape = &work.shape;
    const char *defect = cf_decode_mma(statement->form, cluster->grid->kernel->target, descriptor, &work.shape);
    if (defect)
        return cf_fault(issue->warp, statement, issue->lane, CF_PTX_ILLEGAL,
                        "the instruction descriptor %#" PRIx32 " %s", descriptor, defect);
    if (work.shift_of_sums > MOST_SHIFT_OF_SUMS) return cf_refuse_issue(issue, "scale-input-d is at most 15");
    mark_zero_columns(zeros, &work);
    note_doubts(issue, &work, zeros);

    share part = {issue, &work, (cf_mma_room *)cluster->scratch, issue->first_rank};
    const cf_shared_matrix b = {.operand = CF_O_B,
                                .first_rank = issue->first_rank,
                                .blocks = issue->blocks,
                                .first_row = zeros.first_column,
                                .rows = shape->n / issue->blocks,
                                .depth = shape->depth * (uint32_t)cf_spread(&shape->unit),
                                .bits = shape->b.bits,
                                .slot_bits = shape->b.slot_bits,
                                .is_k_major = shape->b.is_k_major};
    if (!cf_read_shared_matrix(issue, &b, part.room->packed_b)) return false;
    for (; part.rank < issue->first_rank + issue->blocks; part.rank++)
        if (!multiply_share(&part)) return false;
    return !cf_has(statement->form, CF_M_ASHIFT) || cf_shift_lanes(issue, CF_O_FROM);
}

static bool run_product(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_issue_each(warp, statement, lanes, multiply);
}

static bool prepare_product(cf_form *form, const cf_decoder *decoder) {
    form->evidence = CF_MAX(CF_PUBLISHED, decoder->target->evidence_at_best);
    return form->kind != CF_M_KIND_I8 || decoder->target->sm == 100 ||
           cf_fail(decoder->error, decoder->where, "the target %s has no %.200s", decoder->target->name, form->text);
}

static bool accepts_product(const cf_statement *statement) {
    const size_t masks = cf_item_count(statement, CF_O_DISABLED_LANES);
    return (!masks || masks == (size_t)CF_QUARTERS << cf_has(statement->form, CF_M_PAIR)) &&
           (!cf_has(statement->form, CF_M_ASHIFT) || cf_item_count(statement, CF_O_FROM));
}

const cf_binding cf_tensor_product_bindings[] = {
    {CF_OP_TCGEN05_MMA, .run = run_product, .prepare = prepare_product, .accepts = accepts_product},
    {0},
};
