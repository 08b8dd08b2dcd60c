// The hardware whose bits are wanted. A target is plain, immutable data.
#pragma once

#include "interp/base/error.h"
#include "interp/numbers/dtype.h"

// From the strongest to the weakest.
typedef enum {
    CF_DEFINED,           // The op's definition alone fixes the result; no hardware rule takes part.
    CF_MEASURED,          // Reproduces recordings made on the hardware.
    CF_SOFTWARE_MEASURED, // Reproduces a software driver, for a target that is one.
    CF_PUBLISHED,         // Follows the vendor's own code, or a published model that was tested on the hardware.
    CF_MODELLED,          // Rests on the model of ptxas, which has been compared with its machine code.
    CF_EXECUTED,          // A recipe that equals the real kernel's PTX, as the executor runs it.
    CF_ASSUMED,           // None of these: only results that involve no rounding can be trusted bit for bit.
} cf_evidence;

// Generations that have the same matrix instructions. A bit each, so that an intrinsic can name several.
typedef enum {
    CF_CDNA1 = 1 << 0,
    CF_CDNA2 = 1 << 1,
    CF_CDNA3 = 1 << 2,
    CF_CDNA4 = 1 << 3,
    CF_RDNA3 = 1 << 4,
    CF_RDNA4 = 1 << 5,
    CF_GFX1250 = 1 << 6,
    CF_SM70 = 1 << 7,
    CF_SM75 = 1 << 8,
    CF_SM80 = 1 << 9,
    CF_SM89 = 1 << 10,
    CF_SM90 = 1 << 11,
    CF_SM100 = 1 << 12,
    CF_SM120 = 1 << 13,
    CF_SM121 = 1 << 14,
    CF_LAVAPIPE = 1 << 15, // A software driver.
} cf_architecture;

// The shapes of arithmetic that interp/units/matrix/dot.c defines.
typedef enum {
    CF_RULE_IEEE,
    CF_RULE_FMA,
    CF_RULE_INTEGER,
    CF_RULE_NVIDIA,
    CF_RULE_NVIDIA_FP8_AS_F16,
    CF_RULE_CDNA1,
    CF_RULE_CDNA2,
    CF_RULE_CDNA3,
    CF_RULE_CDNA3_FP8,
    CF_RULE_RDNA3,
    CF_RULE_RDNA4,
    CF_RULE_C_LAST,
    CF_RULE_NVIDIA_FP4, // Only with scales: interp/units/matrix/scaled_dot.c.
    CF_RULE_SCALAR_QUAD_PAIR,
    CF_RULE_COUNT
} cf_rule_kind;

// A rule covers a form if it has the bit of the form's inputs, of its accumulator and of its instruction family.
enum {
    CF_IN_F16 = 1 << 0,
    CF_IN_BF16 = 1 << 1,
    CF_IN_TF32 = 1 << 2,
    CF_IN_FP8 = 1 << 3, // Also fp6 and fp4 where each has a byte.
    CF_TO_F32 = 1 << 4,
    CF_TO_16_BITS = 1 << 5,
    CF_BY_WGMMA = 1 << 6,
    CF_BY_OTHERS = 1 << 7,
    CF_BY_QUAD_PAIRS = 1 << 8, // Volta's m8n8k4.
    CF_BY_ANY = CF_BY_WGMMA | CF_BY_OTHERS | CF_BY_QUAD_PAIRS,
    CF_BY_TCGEN05 = 1 << 9,
    CF_IN_MXFP8 = 1 << 10, // Those of CF_IN_FP8, with block scales.
    CF_IN_FP4 = 1 << 11,   // Packed fp4 with block scales.
};

enum { CF_NO_FLOOR = -900, CF_MAX_ALIGNMENT_BITS = 40 };

typedef struct {
    unsigned covers;
    cf_rule_kind kind;
    cf_evidence evidence;
    int block; // Products that are added in one step.
    // NVIDIA only.
    int alignment_bits; // Terms are cut this far below the block's largest exponent,
    int floor_f32;      // which counts as at least this much for an f32 result,
    int floor_f16;      // or this much for an f16 one.
    int dropped_bits;   // Low fraction bits of an f32 result that are zero.
    // No built-in target has these.
    bool rounds_otherwise; // An f32 result to nearest even, or an f16 one toward zero.
    bool flushes_inputs, flushes_sums;

    int sibling_recorded; // The sm of a target that borrows the rule, and on which it is measured.
} cf_mma_rule;

static inline bool cf_rule_is_unusual(const cf_mma_rule *rule) {
    return rule->rounds_otherwise || rule->flushes_inputs || rule->flushes_sums;
}

// What a launch may ask of an NVIDIA GPU. The first four follow its compute capability, as the CUDA Programming Guide
// lists them.
typedef struct {
    uint32_t shared_per_block, shared_per_multiprocessor; // In KiB.
    uint32_t threads_per_multiprocessor, blocks_per_multiprocessor;
    uint32_t multiprocessors; // Of a common GPU of that kind.
    uint32_t cluster_blocks; // 1 where there are no clusters. Above 8, a kernel must allow sizes that are not portable.
    uint32_t memory;         // In GiB, of that common GPU.
} cf_gpu_limits;

typedef struct cf_target {
    const char *name;
    const char *aliases;
    cf_architecture architecture; // 0 for `ieee`.
    int sm;                       // NVIDIA's compute capability times ten, else 0.
    const cf_mma_rule *rules;     // Up to a zeroed row. A form that none covers is assumed to act like `ieee`.
    cf_evidence evidence_at_best; // For a target that borrows another's rules.
    cf_gpu_limits limits;         // Zeros unless it is NVIDIA's.
    const struct cf_target *like; // For a target from a file: the built-in one whose instructions it has.
} cf_target;

// What a runner knows the target as.
static inline const cf_target *cf_built_in_target(const cf_target *target) {
    return target->like ? target->like : target;
}

// Ends with a zeroed row. The first is `ieee`.
extern const cf_target cf_targets[];

const cf_target *cf_target_find(const char *name, cf_location where, cf_error *error);
const char *cf_evidence_name(cf_evidence evidence);

cf_evidence cf_native_exp2_evidence(const cf_target *target);

// The NaN that the target's arithmetic makes.
uint64_t cf_target_nan(const cf_target *target, cf_dtype dtype);
