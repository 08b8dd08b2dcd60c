// Faults of single instructions.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/alu/alu.h"

static bool change_mnemonic(cf_suspect *suspect) {
    const char *text = cf_attribute(suspect->call, "instr")->text, *mode = strstr(text, ".rn.");
    const int head = (int)(mode ? (size_t)(mode - text) : strcspn(text, "."));
    const char *flushing = mode ? ".rn.ftz" : ".ftz", *tail = mode ? mode + strlen(".rn") : text + head;
    return cf_attempt_set(suspect->call, "instr: '%.*s%s%s'", head, text,
                          suspect->parameter == CF_TRUNCATES ? ".rz" : flushing, tail);
}

// PTX has no 16-bit add or mul that truncates.
static bool truncate_arithmetic(cf_suspect *suspect) {
    cf_call *call = suspect->call;
    const char *text = cf_attribute(call, "instr")->text;
    const bool adds = strncmp(text, "add.", 4) == 0;
    if ((!adds && strncmp(text, "mul.", 4) != 0) || !cf_is_float(call->in[0]->dtype) ||
        !cf_attempt_run(suspect->attempt, call))
        return false;
    const cf_tensor *a = call->in[0], *b = call->in[1], *d = call->out[0];
    if (a->count != d->count || b->count != d->count) return false;
    for (size_t i = 0; i < d->count; i++)
        cf_set(d, i,
               cf_combine_wrongly(CF_TRUNCATES, adds ? CF_ADD : CF_MULTIPLY, d->dtype, cf_get(a, i), cf_get(b, i)));
    return true;
}

const cf_known_fault cf_alu_faults[] = {
    {"truncation", "alu", CF_TRUNCATION_TEXT, change_mnemonic, 1, CF_TRUNCATES},
    {"truncation", "alu", CF_TRUNCATION_TEXT, truncate_arithmetic, 1, .flags = CF_EXACT_ONLY},
    {"flushed_subnormals", "alu", CF_FLUSH_TEXT, change_mnemonic, 1, CF_FLUSHES},
    {0}};
