#include "conformance/case/retarget.h"

cf_case *cf_case_under(cf_retargeted *cases, const cf_target *target) {
    cf_case *given = cases->given, *other = &cases->other;
    if (target == given->program.target) return given;
    if (other->document && other->program.target == target) return other;
    cf_case_close(other);
    if (cf_case_open(other, cases->entry->document, cases->entry->sweep, target, given->program.isa)) {
        for (size_t i = 0; i < given->input_count; i++)
            other->program.values[i]->tensor.data = given->program.values[i]->tensor.data;
        if (cf_program_run(&other->program, NULL)) return other;
    }
    other->document = NULL;
    return NULL;
}

void cf_retargeted_close(cf_retargeted *cases) { cf_case_close(&cases->other); }
