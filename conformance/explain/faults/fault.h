// A known fault of kernels, as a change to one step of an attempt.
#pragma once

#include "conformance/explain/attempt.h"

typedef struct {
    cf_attempt *attempt;
    cf_call *call; // As the case gives it, not yet prepared.
    size_t variant;
    int parameter; // The row's.
    cf_text text;  // The row's, which may be made more exact.
} cf_suspect;

enum {
    CF_EXACT_ONLY = 1 << 0, // `allowed` knows nothing of this change, so only the bits count.
    CF_OR_NEAR = 1 << 1,    // The same, but the change is so large that outputs within rounding of it count too.
    CF_LEGAL = 1 << 2,      // `allowed` admits it.
    CF_SUBTLE = 1 << 3,     // It can hide within `allowed`.
    CF_OF_SAVING = 1 << 4,  // A fault of the dump, not of the kernel.
    CF_GROSS = 1 << 5,      // Worth trying only if the errors are over a tenth of the values.
    CF_DIFFUSE = 1 << 6,    // Worth trying only if they are spread over the elements.
    CF_BY_CHECK = 1 << 7,   // Tried for every dump that fails, since the kernel is not to blame.
    CF_OF_NANS = 1 << 8,    // It is about NaNs, so their places can confirm it.
    // Inference finds it, unless its errors hardly exceed rounding. The row is for those, and for ops without terms.
    CF_INFERRED = 1 << 9,
    CF_COSTLY = 1 << 10, // With that flag: large inputs are left to the inference alone.
    CF_SLIGHT = 1 << 11, // Worth trying only if the errors are of the order of roundings.
};

typedef struct cf_known_fault {
    const char *id;
    const char *ops; // Which of the family's ops; NULL for all.
    const char *text;
    // Changes the step, and may prepare or run it. False if this variant cannot apply, or would change nothing.
    bool (*commit)(cf_suspect *suspect);
    size_t variants;
    int parameter;
    unsigned flags;
    int vagueness; // A vaguer fault is tried only if no sharper one fits.
} cf_known_fault;

enum { CF_MOST_VAGUE = 2 };

// Faults that any op can have. Each table ends with a zeroed row.
extern const cf_known_fault cf_rounding_faults[], cf_saving_faults[];

// The tile sizes whose tails kernels get wrong. Variant 0 stands for a tail of one element.
enum { CF_TAIL_VARIANTS = 10 };
// The length with its tail dropped or padded, and the tile that does so; false if that is nothing new.
bool cf_tail_variant(size_t length, size_t variant, bool pads, size_t *out_length, size_t *out_tile);

// These give the tensor new data. `picks` holds, for each position on the axis, an old one, or a larger number for
// `fill`.
bool cf_tensor_select(cf_tensor *tensor, size_t axis, const size_t *picks, size_t count, uint64_t fill, cf_call *call);
bool cf_tensor_resize(cf_tensor *tensor, size_t axis, size_t extent, uint64_t fill, cf_call *call);
// Reads the memory as if the axis and the next one were stored in the other order. The shape stays.
bool cf_tensor_reread(cf_tensor *tensor, size_t axis, cf_call *call);

// The rest is for the families' own rows.

// The parameter is the operand.
bool cf_ignore_operand(cf_suspect *suspect);

// Wrong ways to round, as a row's parameter.
enum { CF_TRUNCATES, CF_TIES_AWAY, CF_FLUSHES };
#define CF_TRUNCATION_TEXT "truncation: the result is rounded toward zero, not to nearest"
#define CF_STEP_TRUNCATION_TEXT "truncation: each step is rounded toward zero"
#define CF_TIES_AWAY_TEXT "ties are rounded away from zero, not to even"
#define CF_NARROW_PARTIALS_TEXT "a 16-bit accumulator or partial results, in any order, as atomic additions leave them"
#define CF_FLUSH_TEXT "flushed subnormals"
#define CF_TF32_TEXT "the f32 inputs are cut to tf32; if that is meant, set intrinsic=tf32"
#define CF_WIDE_ACCUMULATOR_TEXT                                                                                       \
    "the kernel sums in f32 and rounds once, where the op rounds at every step; if that is meant, set accumulator=f32"

// Other ways to combine two values. The parameter is a wrong way to round, or whether a NaN's sign decides.
typedef uint64_t cf_combine(int parameter, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b);
cf_combine cf_combine_wrongly, cf_let_nan_win;

// For an op with `out_dtype`: rounds its f32 result in the parameter's wrong way.
bool cf_round_result(cf_suspect *suspect);
// Computes in f32, and rounds once.
bool cf_accumulate_widely(cf_suspect *suspect);
// These widen what `allowed` admits of a product.
bool cf_declare_truncation(cf_suspect *suspect), cf_declare_narrow_partials(cf_suspect *suspect),
    cf_declare_narrow_accumulator(cf_suspect *suspect), cf_cut_to_tf32(cf_suspect *suspect);

// Six choices of tensors, times three pairs of axes.
bool cf_store_transposed(cf_suspect *suspect);
#define CF_NOT_CONTIGUOUS_FAULT(ops)                                                                                   \
    { "not_contiguous", ops, "", cf_store_transposed, 18, .flags = CF_OF_SAVING | CF_GROSS, .vagueness = 1 }
// The output and so many of the first operands were 16-bit tensors, saved as f32.
bool cf_widen_to_save(cf_suspect *suspect);
#define CF_WIDENED_FAULT(ops, operands)                                                                                \
    { "widened", ops, "", cf_widen_to_save, 2, operands, CF_OF_SAVING, .vagueness = 1 }
