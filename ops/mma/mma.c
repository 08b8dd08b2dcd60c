// mma: one matrix instruction on fragments.
#include "ops/mma/fragment.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"

enum { OPERANDS = 3, TILES_AT_ONCE = 256 };

typedef struct {
    cf_gemm gemm;
    cf_layout layouts[OPERANDS + 1]; // By cf_operand.
    cf_shape batch, operand_batch[OPERANDS];
    cf_matrix matrices[OPERANDS + 1]; // The tiles in hand, each block below the last.
} mma_plan;

static cf_product product_of(const void *context, size_t block) {
    const mma_plan *plan = context;
    cf_matrix at[OPERANDS + 1];
    for (size_t i = 0; i <= OPERANDS; i++) at[i] = cf_matrix_at(plan->matrices[i], block * plan->layouts[i].rows, 0);
    return (cf_product){at[0], at[1], at[2], at[3]};
}

static bool prepare(cf_call *call) {
    mma_plan *plan = call->plan;
    cf_instruction instruction;
    if (!cf_fragment_instruction(call, &instruction)) return false;
    for (size_t i = 0; i <= OPERANDS; i++) plan->layouts[i] = cf_layout_of(&instruction, (cf_operand)i);
    for (size_t i = 0; i < OPERANDS; i++) {
        const cf_layout *layout = &plan->layouts[i];
        if (!(layout->slots ? cf_check_fragment : cf_check_matrix)(call, i, layout, &plan->operand_batch[i]))
            return false;
        if (!cf_shape_broadcast(&plan->batch, &plan->operand_batch[i]))
            return cf_fail_operand(call, i, "the leading axes %s of '%s' do not broadcast with %s",
                                   cf_shape_text(&plan->operand_batch[i]).text, call->op->operands[i],
                                   cf_shape_text(&plan->batch).text);
    }
    if (!cf_fragment_result(call, &instruction, &plan->layouts[CF_OPERAND_D], plan->batch)) return false;
    const cf_tile *tile = &instruction.tile;
    plan->gemm = (cf_gemm){.unit = cf_mma_unit_of(call->target, &instruction),
                           .m = tile->m,
                           .n = tile->n,
                           .k = tile->k,
                           .product = product_of,
                           .context = plan};
    plan->gemm.nan = cf_gemm_nan(call->target, &plan->gemm.unit, call->out[0]);
    cf_call_rests_on(call, plan->gemm.unit.rule.evidence);
    return true;
}

static void unpack(const cf_call *call, size_t operand, size_t tile, size_t place) {
    const mma_plan *plan = call->plan;
    const cf_layout *layout = &plan->layouts[operand];
    const size_t index = cf_broadcast_index(&plan->batch, tile, &plan->operand_batch[operand]);
    const size_t elements = cf_layout_elements(layout);
    const cf_matrix to = cf_matrix_at(plan->matrices[operand], place * layout->blocks * layout->rows, 0);
    if (layout->slots)
        cf_fragments_store(layout, 1, cf_element(call->in[operand], index * layout->lanes * layout->slots), to);
    else
        memcpy(to.data, cf_element(call->in[operand], index * elements), elements * cf_size(layout->dtype));
}

static bool make_room(cf_call *call, size_t tiles) {
    mma_plan *plan = call->plan;
    for (size_t i = 0; i <= OPERANDS; i++) {
        const cf_layout *layout = &plan->layouts[i];
        void *data = cf_alloc(call->arena, tiles * cf_layout_elements(layout), cf_size(layout->dtype), call->error);
        if (!data) return false;
        plan->matrices[i] = (cf_matrix){layout->dtype, data, layout->columns, 1};
    }
    return true;
}

static void unpack_tiles(cf_call *call, size_t first, size_t count) {
    mma_plan *plan = call->plan;
    for (size_t place = 0; place < count; place++)
        for (size_t i = 0; i < OPERANDS; i++) unpack(call, i, first + place, place);
    plan->gemm.batches = count * plan->layouts[CF_OPERAND_D].blocks;
}

static bool run(cf_call *call) {
    mma_plan *plan = call->plan;
    const cf_layout *d = &plan->layouts[CF_OPERAND_D];
    const size_t tiles = cf_shape_span(&plan->batch, 0, plan->batch.rank), room = CF_MIN(tiles, (size_t)TILES_AT_ONCE);
    for (size_t i = 0; i < OPERANDS; i++)
        if (!cf_check_copies(call, i, &plan->layouts[i])) return false;
    if (!make_room(call, room)) return false;
    for (size_t first = 0; first < tiles; first += room) {
        const size_t count = CF_MIN(tiles - first, room);
        unpack_tiles(call, first, count);
        if (!cf_gemm_run(&plan->gemm, call)) return false;
        cf_fragments_load(d, count, plan->matrices[CF_OPERAND_D],
                          cf_element(call->out[0], first * d->lanes * d->slots));
    }
    return true;
}

static size_t matrix_index(const cf_layout *d, size_t index) {
    return index / d->slots / d->lanes * cf_layout_elements(d) +
           cf_layout_position(d, index / d->slots % d->lanes, index % d->slots);
}

static bool allow(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected) {
    const mma_plan *plan = call->plan;
    const cf_layout *d = &plan->layouts[CF_OPERAND_D];
    const cf_tensor *fragments = candidates[0];
    if (!memchr(rejected, 1, fragments->count)) return true;
    const size_t tiles = cf_shape_span(&plan->batch, 0, plan->batch.rank), count = tiles * cf_layout_elements(d);
    const size_t size = cf_size(d->dtype);
    void *theirs = cf_alloc(call->arena, count, size, call->error);
    uint8_t *flags = cf_alloc(call->arena, count, 1, call->error);
    if (!theirs || !flags || !make_room(call, tiles)) return false;
    unpack_tiles(call, 0, tiles);
    for (size_t i = 0; i < fragments->count; i++) {
        cf_store(size, theirs, matrix_index(d, i), cf_get(fragments, i));
        flags[matrix_index(d, i)] = rejected[i];
    }
    const cf_product_answer answer = {d->dtype, plan->matrices[CF_OPERAND_D].data, theirs, flags, count};
    if (!cf_gemm_allow(&plan->gemm, call, &answer)) return false;
    // Of several copies of an element, only the last was judged.
    for (size_t i = 0; i < fragments->count; i++)
        if (cf_get(fragments, i) == cf_load(size, theirs, matrix_index(d, i))) rejected[i] = flags[matrix_index(d, i)];
    return true;
}

static cf_place locate(const cf_call *call, size_t index) {
    return cf_fragment_place(&((const mma_plan *)call->plan)->layouts[CF_OPERAND_D], index);
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_tile_axis_name(cf_role_tensor(call, role), axis, 2);
}

const cf_op cf_op_mma = {
    .name = "mma",
    .summary = "one matrix instruction on fragments",
    .operands = {"a", "b", "c"},
    .results = {"d"},
    .operand_aliases = {"lhs", "rhs", "acc bias"},
    .attributes = {"intrinsic"},
    .plan_size = sizeof(mma_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .matrix_unit = cf_gemm_unit,
    .name_axis = name_axis,
    .locate = locate,
};
