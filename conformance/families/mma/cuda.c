// The PTX of mma.sync, wmma, wgmma and tcgen05, and the steps that use it.
#include "conformance/families/mma/product_plan.h"
#include "conformance/runners/cuda/backend.h"
#include "conformance/runners/cuda/registers.h"
#include "ops/mma/ops.h"

enum { WARP = 32, WMMA_ALIGNMENT = 32, WMMA_STRIDE_ALIGNMENT = 16 };

static size_t register_size(const cf_layout *layout) { return CF_MAX(cf_size(layout->dtype), 4U); }
static size_t register_count(const cf_layout *layout) {
    return layout->slots * layout->slot_bits / (8 * register_size(layout));
}

// "{%4, %5}"
static void print_vector(FILE *out, const cf_layout *layout, size_t *next) {
    for (size_t i = 0; i < register_count(layout); i++) fprintf(out, "%s%%%zu", i ? ", " : "{", (*next)++);
    fputc('}', out);
}

// `IN("r", a[0]), IN("r", a[1])`
static void print_bindings(FILE *out, const char *role, char name, const cf_layout *layout) {
    for (size_t i = 0; i < register_count(layout); i++)
        fprintf(out, "%s%s(\"%s\", %c[%zu])", i ? ", " : "", role, cf_register_constraint(register_size(layout)), name,
                i);
}

// An instruction as the hardware has it.
typedef struct {
    cf_instruction instruction;
    cf_layout layouts[CF_OPERAND_D + 1];
    bool by_columns[2]; // Of wmma's a and b.
} unit;

// IREE's names for mma.sync have slot orders of their own.
static const cf_intrinsic *vendor_row(const cf_target *target, const cf_intrinsic *given) {
    if (strchr(given->name, '.')) return given;
    for (const cf_intrinsic *row = cf_intrinsics; row->name; row++)
        if (strncmp(row->name, "mma.sync", 8) == 0 && cf_target_has(target, row) && row->a == given->a &&
            row->b == given->b && row->d == given->d && row->tile->m == given->tile->m &&
            row->tile->k == given->tile->k)
            return row;
    return NULL;
}

static unit unit_of(cf_job *job, cf_instruction instruction) {
    const cf_intrinsic *row = vendor_row(job->program.target, instruction.row);
    if (!row) cf_job_skip(job, "%s has no single instruction for %s", job->program.target->name, instruction.row->name);
    if (row && row != instruction.row) instruction = (cf_instruction){row, *row->tile, row->flags};
    unit result = {instruction, .by_columns = {false, true}};
    for (cf_operand operand = CF_OPERAND_A; operand <= CF_OPERAND_D; operand++)
        result.layouts[operand] = cf_layout_of(&instruction, operand);
    return result;
}

static const char *layout_word(bool by_columns) { return by_columns ? "col" : "row"; }

static void print_mnemonic(FILE *out, const unit *core) {
    const cf_instruction *instruction = &core->instruction;
    const char *name = instruction->row->name;
    if (instruction->flags & CF_WGMMA)
        fprintf(out, "wgmma.mma_async%s.sync.aligned.m64n%zu%s", instruction->flags & CF_SPARSE ? ".sp" : "",
                instruction->tile.n, strchr(name, 'k'));
    else if (instruction->flags & CF_UNORDERED_METADATA && !strstr(name, "kind::"))
        fprintf(out, "mma.sp%s", strstr(name, ".sync"));
    else if (instruction->flags & CF_OPAQUE)
        fprintf(out, "wmma.mma.sync.aligned.%s.%s%s", layout_word(core->by_columns[0]),
                layout_word(core->by_columns[1]), strstr(name, "col") + 3);
    else
        fputs(name, out);
    fputs(instruction->flags & CF_SATURATING ? ".satfinite " : " ", out);
}

// The registers `metadata`, `a_scale` and `b_scale` of form.kernel, if the instruction takes them. All selectors are 0.
static void print_extras(FILE *out, const unit *core, size_t next) {
    if (core->instruction.flags & CF_SPARSE) fprintf(out, ", %%%zu, 0", next++);
    if (core->instruction.row->scale) fprintf(out, ", %%%zu, {0, 0}, %%%zu, {0, 0}", next, next + 1);
}

static void print_extra_bindings(FILE *out, const unit *core) {
    if (core->instruction.flags & CF_SPARSE) fputs(", IN(\"r\", metadata)", out);
    if (core->instruction.row->scale) fputs(", IN(\"r\", a_scale), IN(\"r\", b_scale)", out);
}

// d is also c. The constants after the descriptor of b: add d, negate neither a nor b, and do not transpose b.
static void define_wgmma(FILE *out, const unit *core) {
    const cf_layout *a = &core->layouts[CF_OPERAND_A], *d = &core->layouts[CF_OPERAND_D];
    size_t next = 0;
    fputs("#define MULTIPLY(d, a, b, c) PTX(\"wgmma.fence.sync.aligned; ", out);
    print_mnemonic(out, core);
    print_vector(out, d, &next);
    fputs(", ", out);
    print_vector(out, a, &next);
    fprintf(out, ", %%%zu", next);
    print_extras(out, core, next + 1);
    fprintf(out, ", 1%s%s; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\", (",
            cf_is_float(a->dtype) ? ", 1, 1" : "", cf_is_16_bit_float(a->dtype) ? ", 0" : "");
    print_bindings(out, "BOTH", 'd', d);
    fputs("), (", out);
    print_bindings(out, "IN", 'a', a);
    fputs(", IN(\"l\", b_descriptor())", out);
    print_extra_bindings(out, core);
    fputs("))\n", out);
}

static void define_mma(FILE *out, const unit *core) {
    size_t next = 0;
    fputs("#define MULTIPLY(d, a, b, c) PTX(\"", out);
    print_mnemonic(out, core);
    print_vector(out, &core->layouts[CF_OPERAND_D], &next);
    for (size_t i = 0; i < CF_OPERAND_D; i++) {
        fputs(", ", out);
        print_vector(out, &core->layouts[i], &next);
    }
    print_extras(out, core, next);
    fputs(";\", (", out);
    print_bindings(out, "OUT", 'd', &core->layouts[CF_OPERAND_D]);
    for (size_t i = 0; i < CF_OPERAND_D; i++) {
        fputs(i ? ", " : "), (", out);
        print_bindings(out, "IN", "abc"[i], &core -> layouts[i]);
    }
    print_extra_bindings(out, core);
    fputs("))\n", out);
}

static void define_instruction(cf_job *job, const unit *core) {
    const cf_tile *tile = &core->instruction.tile;
    cf_define(job, "TILE_M", "%zuu", tile->m);
    cf_define(job, "TILE_N", "%zuu", tile->n);
    cf_define(job, "TILE_K", "%zuu", tile->k);
    cf_define(job, "FRAGMENT_LANES", "%zu", tile->lanes);
    cf_define(job, "REGISTER", "%s", cf_register_type(register_size(core->layouts)));
    cf_define_flag(job, "WGMMA", core->instruction.flags & CF_WGMMA);
    for (size_t i = 0; i <= CF_OPERAND_D; i++)
        cf_define(job, cf_format("%c_REGISTERS", "ABCD"[i]).text, "%zu", register_count(&core->layouts[i]));
    (core->instruction.flags & CF_WGMMA ? define_wgmma : define_mma)(job->text, core);
}

// Returns the number of threads that run the instruction.
static size_t define_unit(cf_job *job, const unit *core) {
    define_instruction(job, core);
    cf_include(job, "tensor_core");
    return CF_MAX(core->instruction.tile.lanes, (size_t)WARP);
}

// NAME(r, pointer, stride) loads a, b or c, or stores d.
static void define_wmma_move(cf_job *job, const char *name, const unit *core, cf_operand operand, bool by_columns) {
    const cf_layout *layout = &core->layouts[operand];
    const cf_tile *tile = &core->instruction.tile;
    const bool stores = operand == CF_OPERAND_D, tf32 = core->instruction.flags & CF_TF32 && operand <= CF_OPERAND_B;
    cf_text type = cf_format("%s", tf32 ? "tf32" : cf_dtype_name(layout->dtype));
    if (cf_is_signed(layout->dtype)) type = cf_format("s%d", cf_bit_width(layout->dtype));
    const size_t count = register_count(layout);
    FILE *out = job->text;
    size_t next = 0;
    fprintf(out, "#define %s(r, pointer, stride) PTX(\"wmma.%s.%c.sync.aligned.%s.m%zun%zuk%zu.%s ", name,
            stores ? "store" : "load", "abcd"[operand], layout_word(by_columns), tile -> m, tile -> n, tile -> k,
            type.text);
    if (stores) fprintf(out, "[%%%zu], ", count);
    print_vector(out, layout, &next);
    if (!stores) fprintf(out, ", [%%%zu]", count);
    fprintf(out, ", %%%zu;\", (%s", count + 1, stores ? "), (" : "");
    print_bindings(out, stores ? "IN" : "OUT", 'r', layout);
    fprintf(out, "%sIN(\"l\", (u64)(pointer)), IN(\"r\", stride)))\n", stores ? ", " : "), (");
}

enum { TCGEN05_ROWS = 128, TCGEN05_COLUMNS = 16 };

// The codes and the fields are those of the PTX ISA's "Instruction descriptor".
static uint32_t factor_code(cf_dtype dtype, unsigned flags) {
    static const uint8_t codes[CF_DTYPE_COUNT] = {
        [CF_F16] = 0,  [CF_BF16] = 1, [CF_F32] = 2,  [CF_E4M3FN] = 0, [CF_E5M2] = 1,
        [CF_E2M3] = 3, [CF_E3M2] = 4, [CF_E2M1] = 5, [CF_U8] = 0,     [CF_I8] = 1};
    return flags & CF_PACKED_FP4 ? 1 : codes[dtype];
}

static uint32_t instruction_descriptor(const cf_tiling *tiling) {
    enum { SPARSE = 2, SATURATES = 3, D_TYPE = 4, A_TYPE = 7, B_TYPE = 10, N = 17, SCALE_TYPE = 23, M = 24 };
    static const uint8_t sum_codes[CF_DTYPE_COUNT] = {[CF_F16] = 0, [CF_F32] = 1, [CF_I32] = 2};
    const unsigned flags = tiling->instruction.flags;
    uint32_t descriptor = factor_code(tiling->a, flags) << A_TYPE | factor_code(tiling->b, flags) << B_TYPE |
                          TCGEN05_COLUMNS / 8 << N | TCGEN05_ROWS / 16 << M;
    if (flags & CF_SPARSE) descriptor |= 1U << SPARSE;
    if (flags & CF_SATURATING) descriptor |= 1U << SATURATES;
    if (tiling->scale == CF_E8M0) descriptor |= 1U << SCALE_TYPE;
    return tiling->scale ? descriptor : descriptor | (uint32_t)sum_codes[tiling->d] << D_TYPE;
}

// Only sm_100a has `.scale_vec`, and only PTX 8.8 the other spelling.
static cf_text tcgen05_mnemonic(const cf_job *job, const cf_tiling *tiling) {
    const char *name = tiling->instruction.row->name, *scale_size = strstr(name, ".scale_vec");
    if (!scale_size || job->device->sm == 100) return cf_format("%s", name);
    return cf_format("%.*s.block%zu", (int)(scale_size - name), name, tiling->scale_block);
}

// MULTIPLY's operands are numbered as product_tcgen05.kernel binds them.
static void define_tcgen05(cf_job *job, cf_tiling *tiling) {
    tiling->rows = tiling->group_size = TCGEN05_ROWS;
    tiling->columns = TCGEN05_COLUMNS;
    cf_define(job, "TILE_M", "%du", TCGEN05_ROWS);
    cf_define(job, "TILE_N", "%du", TCGEN05_COLUMNS);
    cf_define(job, "STEP", "%zuu", cf_stored_depth(&tiling->instruction));
    cf_define(job, "A_WIDTH", "%du", cf_bit_width(tiling->a));
    cf_define(job, "B_WIDTH", "%du", cf_bit_width(tiling->b));
    cf_define(job, "INSTRUCTION_DESCRIPTOR", "%#xu", instruction_descriptor(tiling));
    cf_define(job, "MULTIPLY", "\"%s [%%0], %%1, %%2, %s%%3%s\"", tcgen05_mnemonic(job, tiling).text,
              tiling->kept ? "[%4], " : "", tiling->scale ? ", [%5], [%6]" : "");
    cf_include(job, "product_tcgen05");
}

void cf_cuda_define_product(cf_job *job, cf_tiling *tiling) {
    if (!tiling->instruction.row) return; // f32 and f64 by FMA.
    if (tiling->instruction.flags & CF_TCGEN05) {
        define_tcgen05(job, tiling);
        return;
    }
    const unit core = unit_of(job, tiling->instruction);
    const cf_tile *tile = &core.instruction.tile;
    if (tiling->c != tiling->d && (!tiling->depth || tiling->depth > tile->k))
        cf_job_skip(job, "a wmma whose C and D differ cannot be chained over K");
    tiling->rows = tile->m;
    tiling->columns = tile->n;
    tiling->group_size = define_unit(job, &core);
    if (core.instruction.flags & CF_OPAQUE) {
        static const char *const moves[] = {"LOAD_A", "LOAD_B", "LOAD_C", "STORE_D"};
        for (cf_operand operand = CF_OPERAND_A; operand <= CF_OPERAND_D; operand++)
            define_wmma_move(job, moves[operand], &core, operand, operand == CF_OPERAND_B);
        cf_include(job, "product_wmma");
        return;
    }
    for (size_t i = 0; i < CF_OPERAND_D; i++) cf_pass_layout(job, cf_format("%c_", "ABC"[i]).text, &core.layouts[i]);
    cf_include(job, "product_mma");
}

// The step that left a wmma fragment in the hardware's own order.
static const cf_call *maker_of(cf_job *job, const cf_tensor *fragment) {
    const cf_value *value = cf_program_find(&job->program, fragment->name);
    const cf_call *maker = value && fragment->opaque ? value->producer : NULL;
    if (!maker)
        cf_job_skip(job, "'%s' is in conform's order of wmma fragments, which is not the hardware's", fragment->name);
    return maker;
}

static size_t slot_in_other(const void *context, size_t slot) {
    const cf_layout *const *layouts = context;
    if (layouts[0]->slot_part[slot] == layouts[1]->slot_part[slot]) return slot;
    size_t other = 0;
    while (other + 1 < layouts[1]->slots && layouts[1]->slot_part[other] != layouts[0]->slot_part[slot]) other++;
    return other;
}

static void plan_mma(cf_job *job, const cf_instruction *given) {
    const cf_call *call = job->call;
    const cf_shape batch = cf_shape_slice(&call->out[0]->shape, 0, call->out[0]->shape.rank - 2);
    unit core = unit_of(job, *given);
    for (cf_operand operand = CF_OPERAND_A; operand <= CF_OPERAND_D; operand++) {
        const cf_tensor *tensor = operand == CF_OPERAND_D ? call->out[0] : call->in[operand];
        const cf_layout own = cf_layout_of(given, operand), *hardware = &core.layouts[operand];
        const cf_shape own_batch = cf_shape_slice(&tensor->shape, 0, tensor->shape.rank - 2);
        const cf_call *maker = given->flags & CF_OPAQUE ? maker_of(job, tensor) : NULL;
        const char letter = "ABCD"[operand];
        if (maker && operand <= CF_OPERAND_B) core.by_columns[operand] = cf_setting_is(maker, "layout", "col");
        cf_define_dtype(job, cf_format("%c_T", letter).text, own.dtype);
        cf_pass_tensor(job, cf_format("%c_FRAGMENT", letter).text, tensor);
        cf_pass(job, cf_format("%c_TILES", letter).text, cf_add_broadcast(job, &batch, &own_batch));
        cf_pass(job, cf_format("%c_ORDER", letter).text,
                cf_add_table(job, own.slots, slot_in_other, (const cf_layout *[]){hardware, &own}));
    }
    const size_t group_size = define_unit(job, &core);
    cf_launch_groups(job, "mma", cf_shape_span(&batch, 0, batch.rank), group_size);
}

static void plan_wmma_move(cf_job *job) {
    const cf_fragment_move move = cf_fragment_move_of(job);
    const unit core = unit_of(job, move.instruction);
    const size_t size = cf_size(move.layout.dtype), stride = CF_MAX(move.row_stride, move.column_stride);
    const bool accumulator = move.operand >= CF_OPERAND_C;
    cf_operand operand = move.operand;
    if (accumulator) operand = move.loads ? CF_OPERAND_C : CF_OPERAND_D;
    if (!move.loads) maker_of(job, job->call->in[0]);
    if ((!move.loads && !accumulator) || core.layouts[operand].dtype != move.layout.dtype)
        cf_job_skip(job, "wmma loads only a, b and c, and stores only d");
    if (move.offset * size % WMMA_ALIGNMENT || stride * size % WMMA_STRIDE_ALIGNMENT)
        cf_job_skip(job, "wmma needs an offset that is a multiple of %d bytes, and a stride of %d", WMMA_ALIGNMENT,
                    WMMA_STRIDE_ALIGNMENT);
    define_wmma_move(job, "MOVE", &core, operand, move.column_stride != 1);
    cf_define_dtype(job, "T", move.layout.dtype);
    cf_define(job, "REGISTER", "%s", cf_register_type(register_size(&move.layout)));
    cf_define(job, "REGISTER_COUNT", "%zu", register_count(&move.layout));
    cf_define_flag(job, "LOADS", move.loads);
    cf_pass(job, "FRAGMENT", move.fragment);
    cf_pass(job, "MATRIX", move.matrix);
    cf_pass(job, "OFFSET", move.offset);
    cf_pass(job, "STRIDE", stride);
    cf_pass(job, "TILE_STRIDE", cf_layout_elements(&move.layout));
    cf_launch_groups(job, "wmma_memory", move.tiles, WARP);
}

// An instruction on registers with scales, sparsity or elements of less than a byte.
static bool needs_form_kernel(const cf_intrinsic *row) {
    return row && !(row->flags & CF_TCGEN05) &&
           (row->scale || row->flags & CF_SPARSE || cf_is_microscaling(row->a) || cf_is_microscaling(row->b));
}

static bool define_form_instruction(cf_job *job, const cf_tiling *tiling) {
    const unit core = unit_of(job, tiling->instruction);
    if (job->status == CF_PASS) define_instruction(job, &core);
    return job->status == CF_PASS;
}

static void launch_form_matmul(cf_job *job, cf_matmul matmul) {
    if (define_form_instruction(job, &matmul.tiling)) cf_launch_form_matmul(job, matmul);
}

static bool plan_form(cf_job *job, const cf_tiling *tiling) {
    const cf_op *op = job->call->op;
    if ((op != &cf_op_matmul && op != &cf_op_mma) || !needs_form_kernel(tiling->instruction.row)) return false;
    if (op == &cf_op_matmul)
        cf_plan_matmul_by(job, launch_form_matmul);
    else if (define_form_instruction(job, tiling))
        cf_launch_form_mma(job, tiling);
    return true;
}

bool cf_cuda_plan(cf_job *job) {
    const cf_call *call = job->call;
    if (job->program.target == cf_targets) return false;
    const cf_tiling tiling = cf_tiling_of(job, CF_NO_DTYPE, CF_NO_DTYPE, CF_NO_DTYPE);
    const cf_instruction instruction = tiling.instruction;
    if (plan_form(job, &tiling)) return true;
    const bool moves = call->op == &cf_op_fragment_load || call->op == &cf_op_fragment_store;
    const bool takes_opaque =
        instruction.flags & CF_OPAQUE && (call->op == &cf_op_mma || call->op == &cf_op_fragment_store);
    for (size_t i = 0; call->op->operands[i] && !takes_opaque; i++)
        if (call->in[i] && call->in[i]->opaque)
            cf_job_skip(job, "%s reads the wmma fragment '%s', whose order is the hardware's own", call->op->name,
                        call->in[i]->name);
    if (call->op == &cf_op_mma) plan_mma(job, &instruction);
    if (moves && instruction.flags & CF_OPAQUE) plan_wmma_move(job);
    return call->op == &cf_op_mma || (moves && instruction.flags & CF_OPAQUE);
}
