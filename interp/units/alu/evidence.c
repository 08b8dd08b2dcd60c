// How sure the bits of an instruction are. docs/alu.md names the recordings.
#include "interp/units/alu/instruction.h"

static cf_evidence evidence_of_approximation(const cf_target *target, const cf_form *instruction) {
    const bool is_bare_unit = cf_has(instruction, CF_M_FTZ) || instruction->opcode == CF_OP_TANH;
    if (instruction->to->dtype != CF_F32 || !is_bare_unit || target->like) return CF_PUBLISHED;
    switch (instruction->opcode) {
    case CF_OP_EX2: return cf_native_exp2_evidence(target) == CF_MEASURED ? CF_MEASURED : CF_PUBLISHED;
    case CF_OP_RCP:
    case CF_OP_RSQRT:
    case CF_OP_SQRT:
    case CF_OP_TANH: return target->sm == 89 ? CF_MEASURED : CF_PUBLISHED;
    case CF_OP_DIV: return target->sm == 100 && instruction->accuracy == CF_M_APPROX ? CF_MEASURED : CF_PUBLISHED;
    default: return CF_PUBLISHED;
    }
}

// A sum that is below the smallest normal is exact, so it does not matter when it is judged.
static bool may_round_to_smallest_normal(const cf_form *instruction) {
    switch (instruction->opcode) {
    case CF_OP_MUL:
    case CF_OP_FMA:
    case CF_OP_MAD:
    case CF_OP_DIV:
    case CF_OP_RCP: return true;
    default: return instruction->opcode == CF_OP_CVT && instruction->from->dtype == CF_F64;
    }
}

cf_evidence cf_ptx_evidence(const cf_target *target, const cf_form *instruction) {
    if (instruction->accuracy) return evidence_of_approximation(target, instruction);
    if (instruction->syntax->since) return CF_PUBLISHED; // No recording has these.
    const bool has_relu = cf_has(instruction, CF_M_RELU);
    const bool has_narrow_pairs = cf_size(instruction->to->dtype) == 1 || cf_size(instruction->from->dtype) == 1;
    if (instruction->to->dtype == CF_E8M0 || instruction->rounding == CF_M_RS || (has_relu && has_narrow_pairs))
        return target->sm == 100 && !target->like ? CF_MEASURED : CF_PUBLISHED;
    return has_relu || (cf_has(instruction, CF_M_FTZ) && may_round_to_smallest_normal(instruction)) ? CF_PUBLISHED
                                                                                                    : CF_DEFINED;
}

static bool may_meet_two_nans(const cf_form *instruction) {
    return instruction->from->dtype == CF_F64 && cf_ptx_source_count(instruction) > 1;
}

static bool flushes_f16_products(const cf_form *instruction) {
    return instruction->from->dtype == CF_F16 && cf_has(instruction, CF_M_FTZ) &&
           may_round_to_smallest_normal(instruction);
}

bool cf_ptx_has_open_cases(const cf_form *instruction) {
    return may_meet_two_nans(instruction) || flushes_f16_products(instruction);
}

static bool has_two_nans(const cf_form *instruction, const uint64_t registers[3], uint64_t result) {
    for (size_t i = 0; cf_is_nan(CF_F64, result) && i < cf_ptx_source_count(instruction); i++)
        if (cf_is_nan(CF_F64, registers[i]) && cf_quieted_f64(registers[i]) != result) return true;
    return false;
}

// Whether a result would be subnormal if it were cut toward zero, but is normal if it is rounded to nearest.
static bool rounds_up_to_normal(const cf_form *instruction, const uint64_t registers[3]) {
    for (unsigned shift = 0; shift < instruction->to->bits; shift += 16) {
        cf_real terms[3];
        for (size_t i = 0; i < 3; i++)
            terms[i] = cf_decode(CF_F16, cf_flush_subnormal(CF_F16, registers[i] >> shift & 0xffff));
        cf_real exact = cf_real_multiply(terms[0], terms[1]);
        if (instruction->opcode == CF_OP_FMA) exact = cf_real_add(exact, terms[2], CF_NEAREST_EVEN);
        if (cf_round(CF_F16, exact, (cf_rounding){.flush = CF_FLUSH_BEFORE_ROUNDING}) !=
            cf_round(CF_F16, exact, (cf_rounding){.flush = CF_FLUSH_AFTER_ROUNDING}))
            return true;
    }
    return false;
}

const char *cf_ptx_open_case(const cf_form *instruction, const uint64_t registers[3], uint64_t result) {
    if (may_meet_two_nans(instruction) && has_two_nans(instruction, registers, result))
        return "met two different NaNs, and no recording shows which one it keeps";
    if (flushes_f16_products(instruction) && rounds_up_to_normal(instruction, registers))
        return "rounded up to the smallest normal f16, and no recording shows whether it flushes that";
    return NULL;
}
