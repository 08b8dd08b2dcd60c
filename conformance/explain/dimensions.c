#include "conformance/explain/dimensions.h"

#include "conformance/families/family.h"
#include "interp/units/matrix/unit.h"

const cf_dimension *cf_dimension_for(const cf_dimension *dimension, const cf_call *call) {
    for (const cf_dimension *row = cf_family_of(call->op)->dimensions; row && row->ops; row++) {
        const bool same = row == dimension || (!row->attribute && !dimension->attribute);
        if (same && cf_spelled(row->ops, call->op->name)) return row;
    }
    return NULL;
}

static void add_if_used(cf_dimensions *all, const cf_dimension *row, const cf_program *program) {
    bool used = false;
    for (size_t i = 0; i < program->step_count; i++) used |= cf_dimension_for(row, program->steps[i]) != NULL;
    if (!used || all->count == CF_MAX_DIMENSIONS) return;
    if (!row->attribute) all->target = all->count;
    all->rows[all->count++] = row;
}

// Every family's rows that come before its target's, then the target, then the other rows.
cf_dimensions cf_dimensions_of(const cf_program *program) {
    cf_dimensions all = {.target = CF_MAX_DIMENSIONS};
    for (const cf_family *const *family = cf_families; *family; family++)
        for (const cf_dimension *row = (*family)->dimensions; row && row->attribute; row++)
            add_if_used(&all, row, program);
    for (const cf_family *const *family = cf_families; *family; family++) {
        const cf_dimension *row = (*family)->dimensions;
        while (row && row->attribute) row++;
        for (; row && row->ops; row++)
            if (row->attribute || all.target == CF_MAX_DIMENSIONS) add_if_used(&all, row, program);
    }
    return all;
}

bool cf_has_own_rule(const cf_call *call) {
    const cf_mma_unit *unit = cf_call_unit(call);
    return call->target->evidence_at_best != CF_ASSUMED &&
           !(unit && call->target->architecture && unit->rule.kind == CF_RULE_IEEE);
}

cf_text cf_arithmetic_of(const cf_call *call) {
    const cf_family *family = cf_family_of(call->op);
    const cf_mma_unit *unit = cf_call_unit(call);
    cf_text text = unit ? cf_mma_unit_key(unit) : (cf_text){0};
    if (family->arithmetic) cf_append(&text, " %s", family->arithmetic(call).text);
    return text;
}
