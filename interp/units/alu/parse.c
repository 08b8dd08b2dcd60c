// The mnemonics that the op alu takes.
#include "interp/ptx/syntax/rows.h"
#include "interp/units/alu/instruction.h"

static bool is_of_alu(cf_opcode opcode) {
    for (const cf_syntax *row = cf_alu_syntax; row->types; row++)
        if (cf_row_has_opcode(row, opcode)) return true;
    return false;
}

bool cf_ptx_parse(const char *text, cf_form *out, cf_location where, cf_error *error) {
    cf_mnemonic mnemonic;
    const char *unknown = cf_read_mnemonic(text, true, &mnemonic);
    if (!mnemonic.opcode || !is_of_alu(mnemonic.opcode)) unknown = text;
    if (unknown) {
        cf_error_set(error, where, "unexpected '%.*s' in the instruction '%.80s'",
                     (int)CF_MIN(strcspn(unknown, "."), 40U), unknown, text);
        return cf_hint(
            error, "alu has add, sub, mul, fma, neg, abs, min, max, cvt, rcp, sqrt, rsqrt, ex2, lg2, sin, cos and tanh "
                   "on floats, as in fma.rn.f16x2");
    }
    if (!mnemonic.types[0]) return cf_fail(error, where, "the instruction '%.80s' names no type", text);
    if (cf_decode_form(&mnemonic, out) && out->is_of_alu) return true;
    cf_text syntax = {0};
    cf_append_syntax(&syntax, cf_alu_syntax, &mnemonic);
    cf_error_set(error, where, "'%.80s' is not a form that alu knows", text);
    return syntax.text[0] && cf_hint(error, "write %s", syntax.text);
}

size_t cf_ptx_source_count(const cf_form *instruction) {
    size_t count = 0;
    for (size_t i = 0; i < instruction->operand_count; i++)
        count += (instruction->operands[i].traits & (CF_IS_READ | CF_IS_OPTIONAL)) == CF_IS_READ;
    return count;
}
