// A list of calls over named tensors. Each name is defined once.
#pragma once

#include "interp/program/op.h"

enum { CF_MAX_STEPS = 4096 };

typedef struct {
    cf_tensor tensor;
    cf_call *producer; // NULL for an input.
    size_t result;     // Which of the producer's.
    bool consumed;     // A later step reads it.
} cf_value;

// Set the first four fields and zero the rest.
typedef struct {
    cf_arena *arena;
    cf_error *error;
    const cf_target *target;
    cf_isa isa;

    cf_value **values; // In order of definition.
    cf_call **steps;
    size_t value_count, step_count;
} cf_program;

cf_value *cf_program_define(cf_program *program, const char *name, cf_location where);
cf_value *cf_program_find(const cf_program *program, const char *name);
// As cf_program_find, but a missing name is an error.
cf_value *cf_program_require(const cf_program *program, const char *name, cf_location where);

// Adds and verifies a step. `in` maps operands to names, and `out` results to new names; without a map, the op's own
// names are used.
bool cf_program_add_step(cf_program *program, const cf_op *op, cf_location where, const cf_node *attributes,
                         const cf_node *in, const cf_node *out);

// Every input must have its data by now.
bool cf_program_run(cf_program *program, const cf_progress *progress);

// For the weakest hardware rule of any step.
cf_evidence cf_program_evidence(const cf_program *program);
