// matmul on cooperative matrices.
#include "conformance/families/mma/product_plan.h"
#include "conformance/runners/vulkan/backend.h"
#include "conformance/runners/vulkan/driver.h"
#include "ops/mma/gemm.h"
#include "ops/mma/ops.h"

// scripts/compile-cooperative makes these from cooperative.comp: Debian 12's compiler predates the extension.
static const uint32_t into_f32[] = {
#include "conformance/families/mma/cooperative_f32.spirv"
};
static const uint32_t into_f16[] = {
#include "conformance/families/mma/cooperative_f16.spirv"
};

static cf_spirv cooperative_shader(cf_dtype sum, struct cf_cooperative_tile tile, uint32_t group_size) {
    if (sum == CF_F16)
        return (cf_spirv){"cooperative f16", into_f16, sizeof into_f16, {tile.m, tile.n, tile.k, group_size}};
    return (cf_spirv){"cooperative f32", into_f32, sizeof into_f32, {tile.m, tile.n, tile.k, group_size}};
}

// cf_vulkan_plan has taken every step whose target has a matrix unit.
void cf_vulkan_define_product(cf_job *job, cf_tiling *tiling) {}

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
    if (types->a != CF_F16 || types->c != types->d || types->instruction.flags & (CF_WGMMA | CF_SPARSE | CF_TCGEN05) ||
        types->instruction.tile.k != tile.k) {
        cf_job_skip(job, "the runner has no cooperative matrix like this instruction");
        return;
    }
    if (((const cf_gemm *)job->call->plan)->stages.any || matmul.a.dtype != matmul.b.dtype) {
        cf_job_skip(job, "the runner's cooperative product has no splits, promotion, scales or widened operand");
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
    cf_vulkan_launch_precompiled(job, cooperative_shader(types->d, tile, driver->subgroup_size),
                                 padded_count(&sums) / tile.m / tile.n, driver->subgroup_size);
    const size_t count = job->call->out[0]->count;
    cf_plan_copy(job, (cf_copy){types->d, matmul.d.dtype, c, matmul.d.address, count,
                                cf_add_table(job, count, place_in_padded, &sums)});
}

// A device's own target says what its cooperative matrices do, and nothing else.
bool cf_vulkan_plan(cf_job *job) {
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
