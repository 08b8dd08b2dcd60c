// One PTX arithmetic or conversion instruction.
#pragma once

#include "interp/base/text.h"
#include "interp/numbers/real.h"
#include "interp/targets/target.h"

typedef enum {
    CF_PTX_ADD,
    CF_PTX_SUB,
    CF_PTX_MUL,
    CF_PTX_FMA,
    CF_PTX_NEG,
    CF_PTX_ABS,
    CF_PTX_MIN,
    CF_PTX_MAX,
    CF_PTX_EX2,
    CF_PTX_RCP,
    CF_PTX_CVT,
} cf_ptx_opcode;

// The rounding modifiers are 1 << cf_rounding_mode.
enum {
    CF_RN = 1 << 0,
    CF_RZ = 1 << 1,
    CF_RP = 1 << 2,
    CF_RM = 1 << 3,
    CF_RNA = 1 << 4,
    CF_APPROX = 1 << 5,
    CF_FTZ = 1 << 6,
    CF_SAT = 1 << 7,
    CF_RELU = 1 << 8,
    CF_SATFINITE = 1 << 9,
    CF_KEEP_NAN = 1 << 10,
    CF_XORSIGN = 1 << 11,
    CF_MAGNITUDES = 1 << 12,
};

typedef struct {
    const char *name;
    size_t lanes; // Elements in a register, the first in the low bits.
    cf_dtype dtype;
    int dropped_bits;
} cf_ptx_type;

// How far apart the elements lie. A pair of fp4 shares a byte, but each fp6 has its own.
static inline size_t cf_ptx_lane_bits(const cf_ptx_type *type) {
    return type->dtype == CF_E2M1 ? 4 : 8 * cf_size(type->dtype);
}

typedef struct cf_ptx_instruction {
    cf_ptx_opcode opcode;
    unsigned modifiers;
    cf_rounding_mode mode;
    const cf_ptx_type *to, *from;
    size_t operands;
    int min_sm;
} cf_ptx_instruction;

bool cf_ptx_parse(const char *mnemonic, cf_ptx_instruction *out, cf_location where, cf_error *error);

// As PTX spells it.
cf_text cf_ptx_text(const cf_ptx_instruction *instruction);

// The definition, on whole registers.
uint64_t cf_ptx_execute(const cf_ptx_instruction *instruction, const uint64_t registers[3]);

cf_evidence cf_ptx_evidence(const cf_target *target, const cf_ptx_instruction *instruction);

// PTX's canonical NaN.
static inline uint64_t cf_ptx_nan(cf_dtype dtype) {
    return dtype == CF_F64 ? 0xfff8000000000000 : cf_sign_bit(dtype) - 1;
}
