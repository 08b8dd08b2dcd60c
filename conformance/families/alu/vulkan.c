// alu in GLSL.
#include "conformance/runners/vulkan/backend.h"
#include "interp/units/alu/instruction.h"

void cf_vulkan_define_instruction(cf_job *job, const cf_form *instruction) {
    static const char *const operations[CF_OPCODE_COUNT] = {
        [CF_OP_ADD] = "op_add(TO_T, a, b)",
        [CF_OP_SUB] = "op_subtract(TO_T, a, b)",
        [CF_OP_MUL] = "op_multiply(TO_T, a, b)",
        [CF_OP_FMA] = "fused(TO_T, widen(TO_T, a), widen(TO_T, b), widen(TO_T, c))",
        [CF_OP_NEG] = "op_negate(TO_T, a)",
        [CF_OP_ABS] = "op_abs(TO_T, a)",
        [CF_OP_MIN] = "op_minimum(TO_T, a, b)",
        [CF_OP_MAX] = "op_maximum(TO_T, a, b)",
        [CF_OP_RCP] = "quotient(F32, word(0x3f800000u), a)",
        [CF_OP_CVT] = "recast(FROM_T, TO_T, a)",
    };
    const bool is_expressible =
        cf_modifiers_fit(&instruction->mnemonic, "{.rn}{.sat}{.relu}{.NaN}{.xorsign}{.abs}", &(int){0});
    const cf_word_type *from = instruction->from, *to = instruction->to;
    const bool needs_wider =
        to->dtype == CF_F64 && (instruction->opcode == CF_OP_FMA || instruction->opcode == CF_OP_RCP);
    if (!is_expressible || !operations[instruction->opcode] || to->dropped_bits || needs_wider) {
        cf_job_skip(job, "GLSL cannot express %s", cf_spell(&instruction->mnemonic).text);
        return;
    }
    cf_define_dtype(job, "FROM_T", from->dtype);
    cf_define_dtype(job, "TO_T", to->dtype);
    cf_define(job, "OPERATION", "%s", operations[instruction->opcode]);
    cf_define(job, "ELEMENTS", "%d", to->lanes);
    cf_define_flag(job, "PACKS", from->lanes < to->lanes);
    cf_define_flag(job, "SATURATES", cf_has(instruction, CF_M_SAT));
    cf_define_flag(job, "RELU", cf_has(instruction, CF_M_RELU));
    cf_define_flag(job, "KEEPS_NAN", cf_has(instruction, CF_M_KEEP_NAN));
    cf_define_flag(job, "XORSIGN", cf_has(instruction, CF_M_XORSIGN));
    cf_include(job, "alu_in_glsl");
}
