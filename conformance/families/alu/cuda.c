// alu in PTX.
#include "conformance/runners/cuda/backend.h"
#include "conformance/runners/cuda/registers.h"
#include "ops/alu/instruction.h"

void cf_cuda_define_instruction(cf_job *job, const cf_ptx_instruction *instruction) {
    const size_t from = cf_size(job->call->in[0]->dtype), to = cf_size(job->call->out[0]->dtype);
    const cf_text mnemonic = cf_ptx_text(instruction);
    if (instruction->min_sm > job->device->sm) cf_job_skip(job, "%s needs sm_%d", mnemonic.text, instruction->min_sm);
    fprintf(job->text, "word execute(word a, word b, word c) {\n    %s d;\n    PTX(\"%s %%0", cf_register_type(to),
            mnemonic.text);
    for (size_t i = 1; i <= instruction->operands; i++) fprintf(job->text, ", %%%zu", i);
    fprintf(job->text, ";\", (OUT(\"%s\", d)), (", cf_register_constraint(to));
    for (size_t i = 0; i < instruction->operands; i++)
        fprintf(job->text, "%sIN(\"%s\", (%s)%c)", i ? ", " : "", cf_register_constraint(from), cf_register_type(from),
                "abc"[i]);
    fputs("));\n    return d;\n}\n", job->text);
}
