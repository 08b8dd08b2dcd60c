// One call of a user's kernel, with no case file: an op, attributes, operands, and the results that the kernel gave.
#pragma once

#include "conformance/case/case.h"
#include "conformance/files/tensor_file.h"

#include <jansson.h>

struct cf_foreign_argument;

// Points into itself: do not copy it. Every error is `test.error`.
typedef struct cf_dump {
    cf_case test;
    const cf_op *op;
    cf_node attributes, pairs[2 * CF_MAX_ATTRIBUTES];
    cf_tensor tensors[CF_ROLE_COUNT]; // Those with a name are given. The caller keeps their data alive.
    cf_text assumed;                  // The names of the attributes that were guessed from the tensors.
    cf_text foreign;     // The names that other libraries have for arguments, of those that set an attribute.
    bool adapted;        // Its family has changed how it is read.
    json_t *notes;       // Lines on how the tensors were read.
    json_t *unused_keys; // Each with its container's path. Those that the user said to ignore are left out.
    cf_converted_file *converted;
    size_t overriding_attributes; // This many of the first were stated by the user, and so override a container's keys.
    cf_expectation outputs[CF_MAX_RESULTS];
    size_t output_count;
    // What would have been caught under a laxer reading, which an output with larger errors would have been given.
    struct {
        double usual_reach, worst_reach;
    } other_reading;
} cf_dump;

static inline bool cf_has_interpreters_bits(const cf_expectation *output) {
    return memcmp(output->tensor.data, output->value->tensor.data, cf_tensor_bytes(&output->tensor)) == 0;
}

// Close the dump whether or not this succeeds.
bool cf_dump_open(cf_dump *dump, const char *op, const cf_target *target, cf_isa isa);
void cf_dump_close(cf_dump *dump);

// The value is as in a case, but a region needs no quotes.
bool cf_dump_set_attribute(cf_dump *dump, const char *name, const char *value);
// For a value that the tensors suggest. The report lists it as assumed.
bool cf_dump_assume(cf_dump *dump, const char *name, const char *value);
// As cf_dump_set_attribute, but it also takes the names that other libraries have for arguments, and a number for
// an optional operand.
bool cf_dump_set(cf_dump *dump, const char *name, const char *value);
// NULL if the op's family knows no such name.
const struct cf_foreign_argument *cf_dump_foreign_argument(const cf_dump *dump, const char *name);
// "allowed", which is the default, "bits", "ulp=N" or "atol=X,rtol=Y".
bool cf_dump_set_rule(cf_dump *dump, const char *text);

// Takes the usual short names too, and ignores letter case.
size_t cf_dump_role(const cf_dump *dump, const char *name);
// The tensor to describe and fill in; NULL if the name is unknown or taken.
cf_tensor *cf_dump_add(cf_dump *dump, const char *name);

// An operand that is written as a number or a list: i32 if all are whole, else f32.
bool cf_dump_add_numbers(cf_dump *dump, const char *name, const char *text);

// Verifies the operands and attributes, and describes the interpreter's results.
bool cf_dump_prepare(cf_dump *dump);
static inline cf_call *cf_dump_call(const cf_dump *dump) { return dump->test.program.steps[0]; }
// Requires that the kernel gave a result, and that its results fit the op's. Fills in `outputs`.
bool cf_dump_match_outputs(cf_dump *dump);

// After the run: gives i64 outputs the op's i32. One that does not fit stays wrong.
bool cf_dump_narrow_indices(cf_dump *dump);

// Adds a line to the report, on how the tensors were read.
void cf_dump_note(cf_dump *dump, const char *format, ...) CF_PRINTF(2);

// Reads tensors as a command line names them: CONTAINER, NAME=FILE[:KEY], NAME=[SHAPEx]DTYPE=@FILE[:KEY].
// A container's keys that match one of the `ignored` patterns are left alone.
bool cf_dump_read_files(cf_dump *dump, char *const words[], size_t count, const char *const ignored[],
                        size_t ignored_count);
// For the keys of a container that name no operand or result. It takes those that are attributes, refuses those that
// look as if they change the op, and notes the rest.
bool cf_dump_read_other_keys(cf_dump *dump, const char *path, json_t *keys);

// Refuses an unused key that has as many elements as a result that is missing.
bool cf_dump_check_unused_keys(cf_dump *dump);

// For a dump whose outputs are matched. Runs the op, prints a report, and returns it as docs/checking.md describes.
json_t *cf_dump_check(cf_dump *dump, bool explains, const cf_progress *progress, FILE *report);

// Writes a prepared dump as a case file. The kernel's outputs become its expectations only if asked: wrong ones would
// keep the case failing after the kernel is mended.
bool cf_dump_save(cf_dump *dump, const char *path, bool expects_outputs);
