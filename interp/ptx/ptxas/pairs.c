// sm_120 has no f32x2 unit, so ptxas works on the halves, which then fuse as any f32 does.
#include "interp/ptx/compiler.h"

static cf_statement *emit_beside(cf_compiler *compiler, const cf_statement *whole, const cf_mnemonic *mnemonic,
                                 const cf_register *operands, size_t count) {
    cf_statement *part = cf_emit(compiler, mnemonic, operands, count);
    if (part) part->line = whole->line;
    return part;
}

// A mov.b64 whose three items are a pair and its halves, with so many of them as results.
static cf_statement *emit_move(cf_compiler *compiler, const cf_statement *whole, const cf_register items[3],
                               uint16_t results) {
    const cf_mnemonic mnemonic = {.opcode = CF_OP_MOV, .types = {cf_type(CF_T_B64)}};
    cf_statement *move = emit_beside(compiler, whole, &mnemonic, items, 3);
    if (!move) return NULL;
    move->operands[1].is_written = results == 2;
    move->operands[1].is_read = results == 1;
    move->starts[1] = results;
    move->starts[2] = 3;
    move->run = cf_choose_handler(move);
    return move;
}

bool cf_split_pairs(cf_compiler *compiler) {
    enum { FIRST_SM = 120 };
    cf_kernel *kernel = compiler->kernel;
    const cf_statement whole = kernel->code[kernel->statement_count - 1];
    if (whole.form->to != cf_type(CF_T_F32X2) || kernel->target->sm < FIRST_SM) return true;
    kernel->statement_count--;
    cf_register halves[2][1 + 3];
    for (size_t i = 0; i < whole.count; i++) {
        for (size_t half = 0; half < 2; half++) halves[half][i] = cf_new_register(compiler, 32);
        if (i && !emit_move(compiler, &whole, (cf_register[]){halves[0][i], halves[1][i], whole.operands[i]}, 2))
            return false;
    }
    cf_mnemonic single = whole.form->mnemonic;
    single.types[0] = cf_type(CF_T_F32);
    for (size_t half = 0; half < 2; half++) {
        cf_statement *part = emit_beside(compiler, &whole, &single, halves[half], whole.count);
        if (!part) return false;
        part->is_half_of_pair = true;
    }
    cf_statement *pack = emit_move(compiler, &whole, (cf_register[]){whole.operands[0], halves[0][0], halves[1][0]}, 1);
    if (pack) pack->guard = whole.guard;
    return pack;
}
