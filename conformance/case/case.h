// One case: its program, where its inputs come from, and what it expects.
#pragma once

#include "conformance/case/rule.h"
#include "conformance/case/sweep.h"
#include "conformance/case/tensor_source.h"
#include "interp/program/program.h"

typedef struct {
    const cf_value *value;
    cf_tensor tensor;
    cf_tensor_source source;
    cf_compare_rule rule;
} cf_expectation;

// Points into itself: do not copy it.
typedef struct {
    cf_arena arena;
    cf_error error;
    const cf_node *document; // After the sweep.
    const char *about;
    cf_compare_rule rule; // For a runner's output.
    cf_program program;
    cf_tensor_source *inputs;
    cf_expectation *expectations;
    size_t input_count, expectation_count;
} cf_case;

// Verifies all that can be known without data. Close the case whether or not this succeeds.
bool cf_case_open(cf_case *test, const cf_node *document, cf_sweep sweep, const cf_target *default_target, cf_isa isa);
// Makes the inputs and expectations, and runs the program.
bool cf_case_run(cf_case *test, const cf_progress *progress);
void cf_case_close(cf_case *test);

size_t cf_case_elements(const cf_case *test);
// A result that no later step reads, or that the case expects.
bool cf_case_is_output(const cf_case *test, const cf_value *value);

// An optional part of a document; NULL if it is absent or left empty.
const cf_node *cf_case_part(const cf_node *document, const char *key);
