// alu in GLSL.
#include "conformance/runners/vulkan/backend.h"
#include "interp/units/alu/instruction.h"

void cf_vulkan_define_instruction(cf_job *job, const cf_ptx_instruction *instruction) {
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
