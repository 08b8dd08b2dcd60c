#include "interp/checks/detours.h"

#include "interp/machine/plan.h"

static bool only_computes(const cf_statement *statement) {
    const cf_form *form = statement->form;
    return form->is_lanewise || statement->flow == CF_BRANCH || (form->opcode == CF_OP_LD && !cf_is_strong(form));
}

// False if there is no room.
static bool reach(cf_detour *detour, uint32_t statement) {
    for (size_t i = 0; i < detour->count; i++)
        if (detour->statements[i] == statement) return true;
    if (statement == detour->end) return true;
    if (detour->count == CF_LONGEST_DETOUR) return false;
    detour->statements[detour->count++] = statement;
    return true;
}

// Lists the statements that the branch leads to before the end, the nearest first. False if one of them does more than
// compute.
static bool explore(const cf_kernel *kernel, cf_detour *detour) {
    detour->count = 0;
    reach(detour, detour->branch);
    for (size_t i = 0; i < detour->count; i++) {
        const uint32_t number = detour->statements[i];
        const cf_statement *statement = &kernel->code[number];
        const bool branches = statement->flow == CF_BRANCH, falls_through = !branches || statement->guard.bits;
        if (!only_computes(statement) || (branches && !reach(detour, statement->target)) ||
            (falls_through && !reach(detour, number + 1)))
            return false;
    }
    return true;
}

void cf_find_detour(const cf_kernel *kernel, uint32_t branch, cf_detour *out) {
    cf_detour candidates = {.branch = branch, .end = UINT32_MAX};
    explore(kernel, &candidates);
    out->branch = branch;
    for (size_t i = 1; i < candidates.count; i++) {
        out->end = candidates.statements[i];
        if (explore(kernel, out)) return;
    }
    out->end = 0;
}
