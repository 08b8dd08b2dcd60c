// alu in GLSL, and matmul on cooperative matrices.
#include "conformance/runners/vulkan/driver.h"
#include "ops/registry.h"

void cf_device_define_alu(cf_job *job, const cf_ptx_instruction *instruction) {
    static const char *const operations[] = {
        [CF_PTX_ADD] = "op_add(TO_T, a, b)",
        [CF_PTX_SUB] = "op_subtract(TO_T, a, b)",
        [CF_PTX_MUL] = "op_multiply(TO_T, a, b)",
        [CF_PTX_FMA] = "fused(TO_T, widen(TO_T, a), widen(TO_T, b), widen(TO_T, c))",
        [CF_PTX_NEG] = "op_negate(TO_T, a)",
        [CF_PTX_ABS] = "op_abs(TO_T, a)",
        [CF_PTX_MIN] = "op_minimum(TO_T, a, b)",
        [CF_PTX_MAX] = "op_maximum(TO_T, a, b)",
        [CF_PTX_EX2] = "",
        [CF_PTX_RCP] = "quotient(F32, word(0x3f800000u), a)",
        [CF_PTX_CVT] = "recast(FROM_T, TO_T, a)",
    };
    const unsigned modifiers = instruction->modifiers;
    const unsigned expressible = CF_RN | CF_SAT | CF_RELU | CF_KEEP_NAN | CF_XORSIGN | CF_MAGNITUDES;
    const cf_ptx_type *from = instruction->from, *to = instruction->to;
    if (modifiers & ~expressible || to->dropped_bits || (instruction->opcode == CF_PTX_FMA && to->dtype == CF_F64))
        cf_job_skip(job, "GLSL cannot express %s", cf_ptx_text(instruction).text);
    cf_define_dtype(job, "FROM_T", from->dtype);
    cf_define_dtype(job, "TO_T", to->dtype);
    cf_define(job, "OPERATION", "%s", operations[instruction->opcode]);
    cf_define(job, "ELEMENTS", "%zu", to->lanes);
    cf_define_flag(job, "PACKS", from->lanes < to->lanes);
    cf_define_flag(job, "SATURATES", modifiers & CF_SAT);
    cf_define_flag(job, "RELU", modifiers & CF_RELU);
    cf_define_flag(job, "KEEPS_NAN", modifiers & CF_KEEP_NAN);
    cf_define_flag(job, "XORSIGN", modifiers & CF_XORSIGN);
    cf_include(job, "alu_in_glsl");
}

// cf_device_plan has taken every step whose target has a matrix unit.
void cf_device_define_product(cf_job *job, cf_tiling *tiling) {}

// Matrices of whole tiles: [batch, padded rows, padded columns].
typedef struct {
    const cf_matrices *source;
    const cf_shape *batch;
    size_t rows, columns, padded_rows, padded_columns;
} padding;

static size_t padded_count(const padding *pad) {
    return cf_shape_span(pad->batch, 0, pad->batch->rank) * pad->padded_rows * pad->padded_columns;
}

static size_t source_of_padded(const void *context, size_t i) {
    const padding *pad = context;
    const size_t column = i % pad->padded_columns, row = i / pad->padded_columns % pad->padded_rows;
    if (!pad->source->address || row >= pad->rows || column >= pad->columns) return CF_ZERO_ELEMENT;
    const size_t batch =
        cf_broadcast_index(pad->batch, i / pad->padded_columns / pad->padded_rows, &pad->source->batch);
    return batch * pad->source->elements + row * pad->source->row_stride + column * pad->source->column_stride;
}

static size_t place_in_padded(const void *context, size_t i) {
    const padding *pad = context;
    const size_t line = i / pad->columns;
    return (line / pad->rows * pad->padded_rows + line % pad->rows) * pad->padded_columns + i % pad->columns;
}

static uint32_t plan_padding(cf_job *job, const padding *pad, cf_dtype dtype) {
    const size_t count = padded_count(pad);
    const uint32_t padded = cf_add_scratch(job, count * cf_size(dtype));
    cf_plan_copy(job, (cf_copy){dtype, dtype, pad->source->address, padded, count,
                                cf_add_table(job, count, source_of_padded, pad)});
    return padded;
}

static void plan_cooperative(cf_job *job) {
    const struct cf_driver *driver = job->device->driver;
    const cf_matmul matmul = cf_matmul_of(job);
    const cf_tiling *types = &matmul.tiling;
    const size_t variant = types->d == CF_F16;
    const struct cf_cooperative_tile tile = driver->tiles[variant];
    if (types->a != CF_F16 || types->c != types->d || types->instruction.flags & CF_WGMMA ||
        types->instruction.tile.k != tile.k) {
        cf_job_skip(job, "the runner has no cooperative matrix like this instruction");
        return;
    }
    const size_t m = cf_round_up(matmul.m, tile.m), n = cf_round_up(matmul.n, tile.n),
                 k = cf_round_up(matmul.k, tile.k);
    const cf_shape *batch = &matmul.d.batch;
    const padding sums = {&matmul.c, batch, matmul.m, matmul.n, m, n};
    const uint32_t a = plan_padding(job, &(padding){&matmul.a, batch, matmul.m, matmul.k, m, k}, CF_F16);
    const uint32_t b = plan_padding(job, &(padding){&matmul.b, batch, matmul.k, matmul.n, k, n}, CF_F16);
    const uint32_t c = plan_padding(job, &sums, types->c);
    const uint32_t arguments[] = {a, b, c, (uint32_t)m, (uint32_t)n, (uint32_t)k};
    memcpy(job->arguments, arguments, sizeof arguments);
    job->argument_count = CF_COUNT(arguments);
    job->work += (double)padded_count(&sums) * (double)k;
    fputs(cf_cooperative_sources[variant], job->text);
    cf_launch_text(job, padded_count(&sums) / tile.m / tile.n, driver->subgroup_size);
    const size_t count = job->call->out[0]->count;
    cf_plan_copy(job, (cf_copy){types->d, matmul.out_dtype, c, matmul.d.address, count,
                                cf_add_table(job, count, place_in_padded, &sums)});
}

// A device's own target says what its cooperative matrices do, and nothing else.
bool cf_device_plan(cf_job *job) {
    const cf_call *call = job->call;
    if (job->program.target == cf_targets) return false;
    if (call->op == &cf_op_matmul) {
        plan_cooperative(job);
        return true;
    }
    if (!cf_setting_of(call, "intrinsic").name && !cf_setting_of(call, "exp2").name &&
        !cf_setting_of(call, "instr").name)
        return false;
    cf_job_skip(job, "Vulkan cannot reach the instructions that %s uses on %s", call->op->name,
                job->program.target->name);
    return true;
}
