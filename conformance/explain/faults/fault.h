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
    CF_BY_CHECK = 1 << 7,   // Tried for every dump that fails, since the kernel is not to blame.
    CF_GROSS = 1 << 5,      // Worth trying only if the errors are over a tenth of the values.
    CF_DIFFUSE = 1 << 6,    // Worth trying only if they are spread over the elements.
};

typedef struct {
    const char *id;
    const char *ops; // NULL: every op.
    const char *text;
    // Changes the step, and may prepare or run it. False if this variant cannot apply, or would change nothing.
    bool (*commit)(cf_suspect *suspect);
    size_t variants;
    int parameter;
    unsigned flags;
    int vagueness; // A vaguer fault is tried only if no sharper one fits.
} cf_fault;

enum { CF_MOST_VAGUE = 2 };

// Each ends with a zeroed row.
extern const cf_fault cf_attention_faults[], cf_matrix_faults[], cf_indexing_faults[], cf_rounding_faults[],
    cf_saving_faults[];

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

// The parameter is the operand.
bool cf_ignore_operand(cf_suspect *suspect);
// Runs a scatter or a reduction with another way to combine two values.
typedef uint64_t cf_combine(int parameter, cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b);
bool cf_combine_otherwise(cf_suspect *suspect, cf_combine *combine);
bool cf_lose_updates(cf_suspect *suspect), cf_race_in_groups(cf_suspect *suspect),
    cf_lose_whole_updates(cf_suspect *suspect);
