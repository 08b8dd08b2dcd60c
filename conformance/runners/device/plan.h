// From a verified step to kernels. Planners use the ops' shapes, layouts and parsed regions, but none of their
// arithmetic.
#pragma once

#include "conformance/runners/device/job.h"
#include "ops/alu/instruction.h"
#include "ops/mma/layout.h"

// Plans every step of the job's program.
void cf_plan(cf_job *job);

// Each plans `job->call`.
void cf_plan_matmul(cf_job *job);
void cf_plan_mma(cf_job *job);
void cf_plan_fragment(cf_job *job);
void cf_plan_attention(cf_job *job);
void cf_plan_attention_state(cf_job *job);
void cf_plan_scatter(cf_job *job);
void cf_plan_map_scatter(cf_job *job);
void cf_plan_arg_compare(cf_job *job);
void cf_plan_lanes(cf_job *job);

// An attribute as the verifier resolved it; all zero if there is none.
cf_setting cf_setting_of(const cf_call *call, const char *name);
static inline bool cf_setting_is(const cf_call *call, const char *name, const char *text) {
    const char *own = cf_setting_of(call, name).text;
    return own && strcmp(own, text) == 0;
}
cf_text cf_upper_case(const char *text);

// Passes each of the step's operands under its own name in capitals.
void cf_pass_operands(cf_job *job);
// Passes an integer tensor's element size, for `get`.
void cf_pass_size(cf_job *job, const char *name, const cf_tensor *tensor);

#define CF_ZERO_ELEMENT UINT32_MAX

typedef struct {
    cf_dtype from_dtype, to_dtype;
    uint32_t from, to;
    size_t count;
    uint32_t sources; // A table: where each element comes from, or CF_ZERO_ELEMENT.
} cf_copy;

void cf_plan_copy(cf_job *job, cf_copy copy);
// Makes `to` a copy of `from`, or all zeros if that is NULL.
void cf_plan_fill(cf_job *job, const cf_tensor *to, const cf_tensor *from);

// How a group multiplies matrices.
typedef struct {
    cf_instruction instruction; // No row: plain arithmetic.
    cf_dtype a, b, c, d;
    size_t depth;                     // The longest product, as far as it is known.
    size_t rows, columns, group_size; // Of a group's tile; cf_define_product sets them.
} cf_tiling;

// For the step's `intrinsic`, else for these dtypes.
cf_tiling cf_tiling_of(cf_job *job, cf_dtype a, cf_dtype b, cf_dtype c);
// Defines `product` of kernels/product.kernel.
void cf_define_product(cf_job *job, cf_tiling *tiling);
// Passes the tables PREFIXLANE_PARTS and PREFIXSLOT_PARTS.
void cf_pass_layout(cf_job *job, const char *prefix, const cf_layout *layout);

// Batches of matrices in the device's memory. Strides count elements.
typedef struct {
    uint32_t address;
    cf_shape batch;
    size_t elements, row_stride, column_stride;
} cf_matrices;

typedef struct {
    cf_tiling tiling;
    cf_matrices a, b, c, d; // c may have no address.
    cf_dtype out_dtype;
    size_t m, n, k;
} cf_matmul;

// Of a matmul step.
cf_matmul cf_matmul_of(cf_job *job);

// Where a step of fragment_load or fragment_store has its tiles.
typedef struct {
    cf_instruction instruction;
    cf_operand operand;
    cf_layout layout;
    bool loads;
    uint32_t fragment, matrix;
    size_t tiles, offset, row_stride, column_stride;
} cf_fragment_move;

// For a store, also plans what the matrix holds beforehand.
cf_fragment_move cf_fragment_move_of(cf_job *job);
