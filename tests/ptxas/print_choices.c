// Reads PTX, and prints what the model of ptxas makes of each float instruction: "KERNEL LINE CHOICE [DOUBT]". The
// doubt is "watched" for a product that another line doubts, and for a scale, which matters only at the ends of f32's
// range.
#include "interp/ptx/choice.h"

#include <stdlib.h>

static void print_statement(const char *kernel, const cf_statement *statement) {
    static const char *const outcomes[] = {
        [CF_AS_WRITTEN] = "other", [CF_FUSED] = "fused",   [CF_ABSORBED] = "absorbed",
        [CF_JOINED] = "joined",    [CF_SCALED] = "scaled", [CF_FOLDED] = "folded"};
    const cf_choice *choice = statement->choice;
    const cf_form *form = choice ? choice->written.form : statement->form;
    if (!choice && (!form->to || !cf_is_float(form->to->dtype))) return;
    const bool adds = form->opcode == CF_OP_ADD || form->opcode == CF_OP_SUB;
    const char *outcome = outcomes[choice ? choice->outcome : CF_AS_WRITTEN], *doubt = "";
    if (adds && !(choice && choice->outcome)) outcome = "addition";
    if (choice && choice->rival_count) doubt = adds ? "uncertain" : "watched";
    if ((choice && choice->may_be_folded) || (statement->doubt && !statement->form->doubt)) doubt = "uncertain";
    printf("%s %" PRIu32 " %s %s\n", kernel, statement->line, outcome, doubt);
    for (size_t i = 0; choice && i < choice->rival_count; i++)
        printf("%s %" PRIu32 " watched\n", kernel, choice->rivals[i].product->written.line);
}

int main(void) {
    char *text = NULL;
    cf_error error;
    const ssize_t length = getdelim(&text, &(size_t){0}, 0, stdin);
    cf_ptx_module *module = cf_ptx_module_parse(text, (size_t)CF_MAX(length, 0), "ptx", (cf_ptx_options){0}, &error);
    const cf_target *target = module ? cf_target_find(cf_format("sm_%d", module->sm).text, CF_NOWHERE, &error) : NULL;
    if (!target) cf_error_print(&error, stderr);
    for (size_t i = 0; target && i < module->function_count; i++) {
        const cf_function *entry = module->functions[i];
        if (!entry->is_kernel) continue;
        const cf_kernel *kernel = cf_compile_kernel(module, entry, target, CF_ISA_SCALAR, &error);
        if (!kernel) cf_error_print(&error, stderr);
        for (size_t j = 0; kernel && j < kernel->statement_count; j++)
            print_statement(entry->entry.name, &kernel->code[j]);
    }
    cf_ptx_module_free(module);
    free(text);
    return 0;
}
