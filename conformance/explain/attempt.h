// A case's program run once more, with changes, and held against the outputs that are to be explained.
#pragma once

#include "conformance/case/case.h"
#include "conformance/verdict/compare.h"

// What all attempts share.
typedef struct {
    cf_case *test;
    const cf_expectation *outputs; // Each has its data.
    size_t count;
    size_t rows, focus; // If rows can be sampled: how many there are, and the one that every sample has.
    bool is_large;      // A search that is unlikely to succeed is not worth its time.
    bool has_long_rows; // As in a decode: even a sample is much of the work.
    void **copies;      // [workers, outputs]. A sampled attempt writes into these, so that its other rows agree.
    cf_arena arena;
    cf_error error;
} cf_inquiry;

// Release its arena either way.
bool cf_inquiry_open(cf_inquiry *inquiry, cf_case *test, const cf_expectation *outputs, size_t count);
// For so many workers to make sampled attempts at once.
bool cf_inquiry_copy_outputs(cf_inquiry *inquiry, size_t workers);

// Points into itself: do not copy it.
typedef struct {
    cf_inquiry *inquiry;
    const cf_target *target;
    size_t sample_step; // As in a call.
    size_t worker;      // Whose copies it uses.
    cf_call *calls;
    cf_tensor *values;  // As the program's.
    cf_tensor *outputs; // As the inquiry's, but they may be read in another way.
    cf_arena arena;
    cf_error error;
} cf_attempt;

// Close it either way.
bool cf_attempt_open(cf_attempt *attempt, cf_inquiry *inquiry, const cf_target *target, size_t sample_step);
void cf_attempt_close(cf_attempt *attempt);

// A step as the case gives it, not yet prepared. Earlier changes to it are undone.
cf_call *cf_attempt_step(cf_attempt *attempt, size_t step);
// The case's own call, which has run.
static inline const cf_call *cf_original_call(const cf_attempt *attempt, const cf_call *call) {
    return attempt->inquiry->test->program.steps[call - attempt->calls];
}
// Each does nothing the second time.
bool cf_attempt_prepare(cf_call *call);
bool cf_attempt_run(cf_attempt *attempt, cf_call *call);

// Takes pairs in YAML's flow style. The value ~ removes an attribute.
bool cf_attempt_set(cf_call *call, const char *format, ...) CF_PRINTF(2);
// A description of the operand that is this call's alone; its data is still shared. NULL if it is absent.
cf_tensor *cf_attempt_operand(cf_call *call, size_t operand);
// What the other implementation gave for a result; NULL if that is not known.
cf_tensor *cf_attempt_output(cf_attempt *attempt, const cf_call *call, size_t result);

// The attempt's own result for one of the inquiry's outputs.
const cf_tensor *cf_attempt_result(const cf_attempt *attempt, size_t output);

#define CF_FAR UINT64_MAX
// 0 if the bits are the outputs'. Otherwise the bits of each distance in ULP, added up.
uint64_t cf_attempt_distance(const cf_attempt *attempt);
// Adds up the misfit, as in an allowance.
bool cf_attempt_is_allowed(const cf_attempt *attempt, double *misfit);

// Of two tensors of one dtype and size, over the elements where both are finite.
typedef struct {
    double squares, largest;                // Of the differences.
    double sum, size_squares, largest_size; // Of the first tensor.
    size_t unpaired;                        // Elements that are finite in only one.
} cf_residual;

cf_residual cf_residual_of(const cf_tensor *own, const cf_tensor *theirs);
