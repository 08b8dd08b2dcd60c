// How kernels multiply matrices: shared by the planners of products and of attention, and by the devices.
#pragma once

#include "conformance/runners/device/device.h"
#include "interp/units/matrix/layout.h"

// How a group multiplies matrices.
typedef struct cf_tiling {
    cf_instruction instruction; // No row: plain arithmetic.
    cf_dtype a, b, c, d;
    cf_dtype scale;                   // Of the block scales that the product applies, if it does,
    size_t scale_block;               // and how many stored values share one.
    size_t kept;                      // The stored values of a sparse group; 0 for a dense product.
    size_t depth;                     // The longest product, as far as it is known.
    size_t rows, columns, group_size; // Of a group's tile; cf_define_product sets them.
} cf_tiling;

// For the step's `intrinsic`, else for these dtypes.
cf_tiling cf_tiling_of(cf_job *job, cf_dtype a, cf_dtype b, cf_dtype c);
// Defines `product` of product.kernel.
void cf_define_product(cf_job *job, cf_tiling *tiling);
// Defines whether and how the product is sparse and scaled.
void cf_define_form(cf_job *job, const cf_tiling *tiling);
// As cf_define_dtype, for what a kernel reads by `value_of`, which also knows the microscaling formats.
void cf_define_readable(cf_job *job, const char *name, cf_dtype dtype);
// Passes the tables PREFIXLANE_PARTS and PREFIXSLOT_PARTS.
void cf_pass_layout(cf_job *job, const char *prefix, const cf_layout *layout);

// Batches of matrices in the device's memory. Strides count elements.
typedef struct {
    uint32_t address;
    cf_dtype dtype;
    cf_shape batch;
    size_t elements, row_stride, column_stride;
} cf_matrices;

// An operand's scales, and a table of where each lies among them: [batch][line][block]. Absent ones have no address.
typedef struct {
    uint32_t address, places;
} cf_scale_places;

typedef struct {
    cf_tiling tiling;
    cf_matrices a, b, c, d; // c may have no address.
    size_t m, n, k;
    cf_matrices metadata;
    cf_scale_places scales[2]; // Those that the instruction applies.
    // If K is cut: a table of where each piece begins, and then K. Each piece has its own d, one after the other.
    uint32_t cuts;
    size_t pieces;
} cf_matmul;

// Of a matmul step.
cf_matmul cf_matmul_of(cf_job *job);
// Plans a matmul step. `launch` runs the instruction, over all of K or over its pieces.
void cf_plan_matmul_by(cf_job *job, void (*launch)(cf_job *job, cf_matmul matmul));
// By `product`.
void cf_launch_matmul(cf_job *job, cf_matmul matmul);
// Passes what matmul_operands.kernel reads, and launches a group for each tile and piece.
void cf_launch_tiles(cf_job *job, const char *file, const cf_matmul *matmul);

// For the kernels of form_*.kernel, which take any instruction that has layouts. Each passes its operands, and
// launches.
void cf_launch_form_matmul(cf_job *job, cf_matmul matmul);
void cf_launch_form_mma(cf_job *job, const cf_tiling *tiling);

// What a kernel that only moves elements takes them for.
static inline cf_dtype cf_moved_dtype(cf_dtype dtype) { return cf_is_microscaling(dtype) ? CF_U8 : dtype; }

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
