// A case that can be edited, and then opened or written to a file.
#pragma once

#include "conformance/case/case.h"

#include <jansson.h>
#include <limits.h>

typedef struct {
    json_t *header;    // Those of the keys about, tags, target and compare that it has.
    json_t *steps;     // As cf_json_step gives them.
    cf_tensor *inputs; // Their data is borrowed. Those that no step reads are left out.
    size_t input_count;
    const cf_target *target;        // For a header that names none.
    const cf_expectation *expected; // Written with the header's rule, but not opened.
    size_t expected_count;
    cf_arena arena; // For the edits.
    cf_error error;
} cf_draft;

// The program and the inputs of a case that has its data, with room for each of its values to become an input. Release
// the draft either way.
bool cf_draft_from(cf_draft *draft, const cf_case *test);
void cf_draft_release(cf_draft *draft);

// Opens the draft with a copy of its inputs, ready for cf_program_run. Close the case either way. Its document lives
// in the arena.
bool cf_draft_open(cf_draft *draft, cf_isa isa, cf_case *out, cf_arena *arena);

// Tensors that are too large for the YAML go to a file beside it. That is named after its contents, so that it replaces
// no other, and an earlier YAML stays whole until the new one takes its place.
typedef struct {
    char path[PATH_MAX]; // Empty if there is none.
    bool is_new;
} cf_data_file;

bool cf_draft_write(cf_draft *draft, const char *path, cf_data_file *out);
