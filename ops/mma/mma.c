// mma: one matrix instruction on fragments.
#include "interp/units/matrix/registers.h"
#include "interp/units/matrix/sparsity.h"
#include "ops/mma/fragment.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"
#include "ops/mma/unit_choice.h"

enum { TILES_AT_ONCE = 256 };

typedef struct {
    cf_gemm gemm;
    cf_register_product instruction;
    cf_shape batch, operand_batch[CF_OPERAND_COUNT];
    cf_matrix matrices[CF_OPERAND_COUNT]; // The tiles in hand, each block below the last.
} mma_plan;

// NULL for D, and for one that is absent.
static const cf_tensor *input_of(const cf_call *call, cf_operand operand) {
    return operand == CF_OPERAND_D ? NULL : call->in[cf_mma_input(operand)];
}

static cf_product product_of(const void *context, size_t block) {
    const mma_plan *plan = context;
    cf_matrix at[CF_OPERAND_COUNT] = {{0}};
    for (size_t i = 0; i < CF_OPERAND_COUNT; i++)
        if (plan->matrices[i].data)
            at[i] = cf_matrix_at(plan->matrices[i], block * plan->instruction.layouts[i].rows, 0);
    return cf_product_of_operands(&plan->instruction, at);
}

static bool check_operand(cf_call *call, cf_operand operand) {
    mma_plan *plan = call->plan;
    const cf_layout *layout = &plan->instruction.layouts[operand];
    const size_t input = cf_mma_input(operand);
    const char *name = call->op->operands[input];
    if (!call->in[input])
        return !cf_layout_elements(layout) ||
               cf_fail_attribute(call, "intrinsic", "this intrinsic needs the operand '%s'", name);
    if (!cf_layout_elements(layout)) return cf_fail_operand(call, input, "this intrinsic takes no '%s'", name);
    if (!(layout->slots ? cf_check_fragment : cf_check_matrix)(call, input, layout, &plan->operand_batch[operand]))
        return false;
    return cf_shape_broadcast(&plan->batch, &plan->operand_batch[operand]) ||
           cf_fail_operand(call, input, "the leading axes %s of '%s' do not broadcast with %s",
                           cf_shape_text(&plan->operand_batch[operand]).text, name, cf_shape_text(&plan->batch).text);
}

static bool prepare(cf_call *call) {
    mma_plan *plan = call->plan;
    cf_instruction instruction;
    if (!cf_fragment_instruction(call, &instruction)) return false;
    plan->instruction = cf_register_product_of(call->target, &instruction);
    for (cf_operand i = CF_OPERAND_A; i < CF_OPERAND_COUNT; i++)
        if (i != CF_OPERAND_D && !check_operand(call, i)) return false;
    if (!cf_fragment_result(call, &instruction, &plan->instruction.layouts[CF_OPERAND_D], plan->batch)) return false;
    const cf_tile *tile = &instruction.tile;
    plan->gemm = (cf_gemm){.unit = plan->instruction.unit,
                           .m = tile->m,
                           .n = tile->n,
                           .k = cf_stored_depth(&instruction),
                           .product = product_of,
                           .context = plan};
    plan->gemm.nan = cf_gemm_nan(call->target, &plan->gemm.unit, call->out[0]);
    cf_call_rests_on(call, plan->gemm.unit.rule.evidence);
    return true;
}

static const void *tile_of(const cf_call *call, cf_operand operand, size_t tile) {
    const mma_plan *plan = call->plan;
    const cf_layout *layout = &plan->instruction.layouts[operand];
    const size_t size = layout->slots ? layout->lanes * layout->slots : cf_layout_elements(layout);
    return cf_element(input_of(call, operand),
                      cf_broadcast_index(&plan->batch, tile, &plan->operand_batch[operand]) * size);
}

static void unpack(const cf_call *call, cf_operand operand, size_t tile, size_t place) {
    const mma_plan *plan = call->plan;
    const cf_layout *layout = &plan->instruction.layouts[operand];
    const cf_matrix to = cf_matrix_at(plan->matrices[operand], place * layout->blocks * layout->rows, 0);
    if (layout->slots)
        cf_fragments_store(layout, 1, tile_of(call, operand, tile), to);
    else
        memcpy(to.data, tile_of(call, operand, tile), cf_layout_elements(layout) * cf_size(layout->dtype));
}

static bool make_room(cf_call *call, size_t tiles) {
    mma_plan *plan = call->plan;
    for (size_t i = 0; i < CF_OPERAND_COUNT; i++) {
        const cf_layout *layout = &plan->instruction.layouts[i];
        if (!cf_layout_elements(layout)) continue;
        void *data = cf_alloc(call->arena, tiles * cf_layout_elements(layout), cf_size(layout->dtype), call->error);
        if (!data) return false;
        plan->matrices[i] = (cf_matrix){layout->dtype, data, layout->columns, 1};
    }
    return true;
}

static void unpack_tiles(cf_call *call, size_t first, size_t count) {
    mma_plan *plan = call->plan;
    for (size_t place = 0; place < count; place++)
        for (cf_operand i = CF_OPERAND_A; i < CF_OPERAND_COUNT; i++)
            if (input_of(call, i)) unpack(call, i, first + place, place);
    plan->gemm.batches = count * plan->instruction.layouts[CF_OPERAND_D].blocks;
}

static void define_tiles(void *context, size_t begin, size_t end, size_t worker) {
    const cf_call *call = context;
    const cf_register_product *instruction = &((const mma_plan *)call->plan)->instruction;
    const cf_layout *d = &instruction->layouts[CF_OPERAND_D];
    for (size_t tile = begin; tile < end; tile++)
        cf_multiply_registers(instruction, tile_of(call, CF_OPERAND_A, tile), tile_of(call, CF_OPERAND_B, tile),
                              tile_of(call, CF_OPERAND_C, tile), cf_element(call->out[0], tile * d->lanes * d->slots));
}

static bool run(cf_call *call) {
    mma_plan *plan = call->plan;
    const cf_layout *d = &plan->instruction.layouts[CF_OPERAND_D];
    const size_t tiles = cf_shape_span(&plan->batch, 0, plan->batch.rank), room = CF_MIN(tiles, (size_t)TILES_AT_ONCE);
    for (cf_operand i = CF_OPERAND_A; i < CF_OPERAND_COUNT; i++)
        if (input_of(call, i) && !cf_check_copies(call, cf_mma_input(i), &plan->instruction.layouts[i])) return false;
    if (!cf_check_metadata(call, cf_mma_input(CF_OPERAND_METADATA), &plan->gemm.unit)) return false;
    if (call->isa == CF_ISA_SCALAR && cf_is_plain_unit(&plan->gemm.unit)) {
        cf_parallel_for(tiles, 1, define_tiles, call, call->progress);
        return true;
    }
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
    const cf_layout *d = &plan->instruction.layouts[CF_OPERAND_D];
    const cf_tensor *fragments = candidates[0];
    if (!memchr(rejected, 1, fragments->count)) return true;
    const size_t tiles = cf_shape_span(&plan->batch, 0, plan->batch.rank), count = tiles * cf_layout_elements(d);
    const size_t size = cf_size(d->dtype);
    void *theirs = cf_alloc(call->arena, count, size, call->error);
    uint8_t *flags = cf_alloc(call->arena, count, 1, call->error);
    if (!theirs || !flags || !make_room(call, tiles)) return false;
    unpack_tiles(call, 0, tiles);
    for (size_t i = 0; i < fragments->count; i++) {
        cf_store(size, plan->matrices[CF_OPERAND_D].data, matrix_index(d, i), cf_get(call->out[0], i));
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
    return cf_fragment_place(&((const mma_plan *)call->plan)->instruction.layouts[CF_OPERAND_D], index);
}

static cf_text name_axis(const cf_call *call, size_t role, size_t axis) {
    return cf_tile_axis_name(cf_role_tensor(call, role), axis, 2);
}

const cf_op cf_op_mma = {
    .name = "mma",
    .summary = "one matrix instruction on fragments",
    .operands = {"a", "b", "c", "a_scale", "b_scale", "metadata"},
    .optional_operands = (1 << (CF_OPERAND_COUNT - 1)) - (1 << CF_OPERAND_D),
    .takes_microscaling = true,
    .results = {"d"},
    .operand_aliases = {"lhs", "rhs", "acc bias", "scale_a", "scale_b", "meta"},
    .attributes = {"intrinsic"},
    .plan_size = sizeof(mma_plan),
    .prepare = prepare,
    .run = run,
    .allow = allow,
    .matrix_unit = cf_gemm_unit,
    .name_axis = name_axis,
    .locate = locate,
};
