// alu in PTX.
#include "conformance/runners/cuda/backend.h"
#include "conformance/runners/cuda/registers.h"
#include "interp/units/alu/instruction.h"

void cf_cuda_define_instruction(cf_job *job, const cf_form *instruction) {
    const size_t from = cf_size(job->call->in[0]->dtype), to = cf_size(job->call->out[0]->dtype);
    const cf_text mnemonic = cf_spell(&instruction->mnemonic);
    if (instruction->min_sm > job->device->sm) cf_job_skip(job, "%s needs sm_%d", mnemonic.text, instruction->min_sm);
    // A pair of fp4 has a register of 8 bits, which inline PTX cannot bind.
    const char *opening = to == 1 ? "{.reg .b8 t; " : "";
    if (from == 1) opening = "{.reg .b8 t; cvt.u8.u16 t, %1; ";
    fprintf(job->text, "word execute(word a, word b, word c) {\n    %s d;\n    PTX(\"%s%s %s", cf_register_type(to),
            opening, mnemonic.text, to == 1 ? "t" : "%0");
    for (size_t i = 1; i <= cf_ptx_source_count(instruction); i++) fprintf(job->text, from == 1 ? ", t" : ", %%%zu", i);
    fprintf(job->text, ";%s%s\", (OUT(\"%s\", d)), (", to == 1 ? " cvt.u16.u8 %0, t;" : "",
            to == 1 || from == 1 ? "}" : "", cf_register_constraint(to));
    for (size_t i = 0; i < cf_ptx_source_count(instruction); i++)
        fprintf(job->text, "%sIN(\"%s\", (%s)%c)", i ? ", " : "", cf_register_constraint(from), cf_register_type(from),
                "abc"[i]);
    fputs("));\n    return d;\n}\n", job->text);
}
