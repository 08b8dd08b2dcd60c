#include "interp/program/program.h"

cf_value *cf_program_find(const cf_program *program, const char *name) {
    for (size_t i = program->value_count; i-- > 0;)
        if (strcmp(program->values[i]->tensor.name, name) == 0) return program->values[i];
    return NULL;
}

cf_value *cf_program_require(const cf_program *program, const char *name, cf_location where) {
    cf_value *value = cf_program_find(program, name);
    if (value) return value;
    cf_error_set(program->error, where, "no input or earlier result is named '%.80s'", name);
    cf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < program->value_count; i++) cf_suggestion_offer(&suggestion, program->values[i]->tensor.name);
    cf_suggestion_hint(&suggestion, program->error);
    return NULL;
}

cf_value *cf_program_define(cf_program *program, const char *name, cf_location where) {
    const cf_value *earlier = cf_program_find(program, name);
    if (earlier) {
        cf_error_set(program->error, where, "'%.80s' is already defined, on line %" PRIu32, name,
                     earlier->tensor.where.line);
        cf_error_hint(program->error, "give each result a new name under 'out'");
        return NULL;
    }
    cf_value **values =
        cf_grow(program->arena, program->values, program->value_count, sizeof(cf_value *), program->error);
    cf_value *value = values ? cf_alloc(program->arena, 1, sizeof *value, program->error) : NULL;
    if (!value) return NULL;
    value->tensor = (cf_tensor){.name = name, .where = where};
    program->values = values;
    values[program->value_count++] = value;
    return value;
}

static bool bind_operands(cf_program *program, cf_call *call, const cf_node *in) {
    const cf_op *op = call->op;
    if (!cf_node_check_keys(in, op->operands, cf_format("the operands of %s", op->name).text, program->error))
        return false;
    for (size_t i = 0; op->operands[i]; i++) {
        const cf_node *name = cf_node_get(in, op->operands[i]);
        if (!cf_node_expect(name, CF_SCALAR, "a tensor's name", program->error)) return false;
        cf_value *value = in ? NULL : cf_program_find(program, op->operands[i]);
        if (name) value = cf_program_require(program, name->text, name->where);
        if (name && !value) return false;
        if (!value) continue;
        value->consumed = true;
        call->in[i] = &value->tensor;
    }
    return true;
}

static bool bind_results(cf_program *program, cf_call *call, const cf_node *out) {
    const cf_op *op = call->op;
    if (!cf_node_check_keys(out, op->results, cf_format("the results of %s", op->name).text, program->error))
        return false;
    for (size_t i = 0; op->results[i]; i++) {
        const cf_node *node = cf_node_get(out, op->results[i]);
        const char *name = op->results[i];
        const bool absent = op->updates_operands && !call->in[i];
        if (node && absent)
            return cf_fail(program->error, node->where, "the result '%s' needs the operand '%s'", name,
                           op->operands[i]);
        if (absent || (out && !node)) { // A result that `out` leaves out is computed and dropped.
            call->out[i] = cf_alloc(program->arena, 1, sizeof(cf_tensor), program->error);
            if (!call->out[i]) return false;
            *call->out[i] = (cf_tensor){.name = name, .where = call->where};
            continue;
        }
        if (!cf_node_text(node, "a tensor's name", &name, program->error)) return false;
        cf_value *value = cf_program_define(program, name, node ? node->where : call->where);
        if (!value) return false;
        value->producer = call;
        value->result = i;
        call->out[i] = &value->tensor;
    }
    return true;
}

bool cf_program_add_step(cf_program *program, const cf_op *op, cf_location where, const cf_node *attributes,
                         const cf_node *in, const cf_node *out) {
    if (program->step_count == CF_MAX_STEPS)
        return cf_fail(program->error, where, "a case may have at most %d steps", CF_MAX_STEPS);
    cf_call **steps = cf_grow(program->arena, program->steps, program->step_count, sizeof(cf_call *), program->error);
    cf_call *call = steps ? cf_alloc(program->arena, 1, sizeof *call, program->error) : NULL;
    if (!call) return false;
    *call = (cf_call){.op = op,
                      .target = program->target,
                      .where = where,
                      .attributes = attributes,
                      .isa = program->isa,
                      .arena = program->arena,
                      .error = program->error};
    program->steps = steps;
    steps[program->step_count++] = call;
    return bind_operands(program, call, in) && bind_results(program, call, out) && cf_call_prepare(call);
}

bool cf_program_run(cf_program *program, const cf_progress *progress) {
    for (size_t i = 0; i < program->step_count; i++) {
        program->steps[i]->progress = progress;
        if (!cf_call_run(program->steps[i])) return false;
    }
    return true;
}

cf_evidence cf_program_evidence(const cf_program *program) {
    cf_evidence weakest = CF_DEFINED;
    for (size_t i = 0; i < program->step_count; i++) weakest = CF_MAX(weakest, program->steps[i]->evidence);
    return weakest;
}
