// What an op is, and what one call of it sees.
#pragma once

#include "interp/attributes/expression.h"
#include "interp/base/parallel.h"
#include "interp/targets/target.h"
#include "interp/tensors/tensor.h"

// Sets of operands or results are the bits of an `unsigned`.
enum { CF_MAX_OPERANDS = 32, CF_MAX_RESULTS = 16, CF_MAX_ATTRIBUTES = 32 };

// A role is an operand's number, or CF_FIRST_RESULT plus a result's.
enum {
    CF_FIRST_RESULT = CF_MAX_OPERANDS,
    CF_ROLE_COUNT = CF_FIRST_RESULT + CF_MAX_RESULTS,
    CF_NO_ROLE = CF_ROLE_COUNT
};

typedef struct cf_call cf_call;

// Where an element lives in a subgroup's registers.
typedef struct {
    bool in_lane;
    size_t lane, slot;
    cf_text text; // For people, such as "lane 5, slot 2: row 9, column 2". It may be empty.
} cf_place;

typedef struct {
    const char *name;
    const char *alias;
    const char *summary;
    // Each list ends with NULL.
    const char *operands[CF_MAX_OPERANDS + 1];
    const char *results[CF_MAX_RESULTS + 1];
    const char *attributes[CF_MAX_ATTRIBUTES + 1];
    // Other names that a dump may use, each as words with spaces between.
    const char *operand_aliases[CF_MAX_OPERANDS], *result_aliases[CF_MAX_RESULTS];
    unsigned optional_operands; // A bit per operand.
    unsigned bounded_results;   // A bit per result that has no exact bits, and that `allow` judges instead.
    bool spreads_undefined;     // Otherwise an undefined element in an operand is an error.
    bool takes_microscaling;    // Otherwise fp4, fp6 and e8m0 are refused, as operands and as results.
    bool may_race;              // A correct kernel may give other bits on each run.
    bool updates_operands;      // Each result is the operand of its number afterwards, and is dropped without it.
    size_t plan_size;

    // Verifies attributes, dtypes and shapes, fills in the plan and describes the results. No data exists yet.
    bool (*prepare)(cf_call *call);
    // Computes the results, which are allocated.
    bool (*run)(cf_call *call);
    // Optional. Judges another implementation's result where hardware or order is free: it clears the flag, set on
    // entry where the bits differ, of each element that some legal execution gives. `candidates` holds NULL for a
    // result that is not known.
    bool (*allow)(cf_call *call, const cf_tensor *const candidates[], size_t result, uint8_t *rejected);

    // The rest describe a prepared call to code that knows no op.

    // Optional. The matrix unit that it multiplies with.
    const struct cf_mma_unit *(*matrix_unit)(const cf_call *call);
    // Optional. Axes that get the same name belong together: they have one extent, unless one of them broadcasts, and
    // the call stays valid if all are cut alike. The name is a plural such as "rows", or empty for an axis that must
    // stay whole.
    cf_text (*name_axis)(const cf_call *call, size_t role, size_t axis);
    // Optional. Where an element of the first result lives.
    cf_place (*locate)(const cf_call *call, size_t index);
    // Optional, for an op whose rows are independent: the row of an element of the first result.
    size_t (*row_of)(const cf_call *call, size_t index);
} cf_op;

// The value that an attribute ended up with, given or not.
typedef struct {
    const char *name;
    enum { CF_SETTING_TEXT, CF_SETTING_INT, CF_SETTING_REAL, CF_SETTING_BOOL, CF_SETTING_INTS } kind;
    union {
        const char *text;
        int64_t integer;
        double real;
        struct {
            const size_t *items;
            size_t count;
        } ints;
    };
} cf_setting;

enum { CF_MAX_ALLOWANCE_TESTS = 3 };

// How much a judge should find out. TERSE seeks no hint, and takes the interpreter's own bits on trust; FULL gives even
// those their caveat.
typedef enum { CF_USUAL_DETAIL, CF_TERSE, CF_FULL_DETAIL } cf_detail;

typedef struct {
    const char *name;
    double used; // Of what the test allows: above 1, it fails.
} cf_allowance_test;

// What a judge that works by bounds says about its verdict.
typedef struct {
    cf_allowance_test tests[CF_MAX_ALLOWANCE_TESTS];
    size_t test_count;
    double misfit;  // Of two calls that allow an output, the one with less describes it better. Inf: it would allow
                    // anything.
    double error;   // The root mean square of the errors, each over its element's scale.
    size_t inexact; // Elements that are neither the interpreter's nor, to the accuracy of f32, the exact result.
    // Of a pass, else 0: the error that would have been caught, over its element's scale. The root mean square, and the
    // largest.
    double usual_reach, worst_reach;
    cf_text reference; // What the errors were measured from.
    cf_text caveat;    // Why these inputs reveal little.
    cf_text hint;      // A declaration that would make the result pass, and conclusively.
    cf_text doubt;     // If not empty, why the verdict is inconclusive: a wrong output would be allowed too.
    cf_text remedy;    // With a doubt: which inputs or declarations would decide.
    // The caller sets the rest. Each array is NULL, or gets an entry for every element that is judged.
    cf_detail detail;
    float *shares;    // Of its allowance: above 1, it fails.
    uint8_t *doubted; // Whether it makes the verdict inconclusive.
} cf_allowance;

struct cf_call {
    const cf_op *op;
    const cf_target *target;
    cf_location where;
    const cf_node *attributes;            // NULL, or a map.
    const cf_tensor *in[CF_MAX_OPERANDS]; // NULL where absent.
    cf_tensor *out[CF_MAX_RESULTS];

    cf_isa isa;
    const cf_progress *progress;
    cf_arena *arena;
    cf_error *error;

    void *plan;
    cf_evidence evidence; // For the weakest hardware rule that the results rest on.
    // After the run: NULL, or lines for people that say which bits are not certain. Each ends with a newline.
    const char *uncertain;
    cf_setting settings[CF_MAX_ATTRIBUTES];
    size_t setting_count;
    cf_allowance *allowance; // If not NULL, `allow` may fill it in.
    // What a kernel is known to do. These widen `allow`, and leave the results alone.
    struct {
        cf_dtype score_dtype, partial_dtype;
        cf_dtype product_dtype; // What a product is rounded to before c is added.
        cf_dtype accumulator;   // Rounded as often as every term.
        bool truncates;         // Its last rounding.
    } declared;
    // With a step, an op that has `row_of` may leave alone all but this row and those whole steps away.
    struct {
        size_t row, step;
    } sample;
};

bool cf_op_has_attribute(const cf_op *op, const char *name);
// NULL if the op has no such role.
static inline const char *cf_role_name(const cf_op *op, size_t role) {
    return role < CF_FIRST_RESULT ? op->operands[role] : op->results[role - CF_FIRST_RESULT];
}
// NULL if it is absent.
static inline const cf_tensor *cf_role_tensor(const cf_call *call, size_t role) {
    return role < CF_FIRST_RESULT ? call->in[role] : call->out[role - CF_FIRST_RESULT];
}
// These answer NULL or an empty name for an op that lacks the function.
const struct cf_mma_unit *cf_call_unit(const cf_call *call);
cf_text cf_call_axis_name(const cf_call *call, size_t role, size_t axis);

bool cf_call_prepare(cf_call *call);
// Allocates the results that have no data yet, and computes them.
bool cf_call_run(cf_call *call);

static inline void cf_call_rests_on(cf_call *call, cf_evidence evidence) {
    call->evidence = CF_MAX(call->evidence, evidence);
}
static inline bool cf_call_needs_judge(const cf_call *call, const uint8_t *rejected, size_t count) {
    return memchr(rejected, 1, count) || (count && call->allowance && call->allowance->detail != CF_TERSE);
}
// For an op that spreads undefined elements, but not from this operand.
bool cf_call_check_defined(cf_call *call, size_t operand);
bool cf_call_result(cf_call *call, size_t result, cf_dtype dtype, const cf_shape *shape);

// Whether any of these rows, counted over all batches, is to be worked on.
static inline bool cf_is_sampled(const cf_call *call, size_t first_row, size_t count) {
    const size_t step = call->sample.step;
    return !step || (call->sample.row % step + step - first_row % step) % step < count;
}

// An error at an operand's definition, or at an attribute (else the step). All are false.
#define cf_fail_operand(call, operand, ...) cf_fail((call)->error, (call)->in[operand]->where, __VA_ARGS__)
#define cf_fail_dtype(call, operand, ...)                                                                              \
    (cf_error_set((call)->error, (call)->in[operand]->where, __VA_ARGS__),                                             \
     cf_error_classify((call)->error, CF_WRONG_DTYPE, (call)->op->operands[operand]), false)
#define cf_fail_attribute(call, name, ...) cf_fail((call)->error, cf_attribute_location(call, name), __VA_ARGS__)

static inline const cf_node *cf_attribute(const cf_call *call, const char *name) {
    return cf_node_get(call->attributes, name);
}
cf_location cf_attribute_location(const cf_call *call, const char *name);
bool cf_attribute_required(cf_call *call, const char *name);

// Each takes its default in `value`, and notes the outcome as a setting. A default of NULL, CF_NO_DTYPE, NaN, a
// negative choice or an integer out of range means that there is none.
bool cf_attribute_text(cf_call *call, const char *name, const char **value);
bool cf_attribute_bool(cf_call *call, const char *name, bool *value);
bool cf_attribute_int(cf_call *call, const char *name, int64_t low, int64_t high, int64_t *value);
bool cf_attribute_dtype(cf_call *call, const char *name, cf_dtype *value);
bool cf_attribute_choice(cf_call *call, const char *name, const char *const choices[], int *value);
// A finite number, rounded once to the dtype.
bool cf_attribute_real(cf_call *call, const char *name, cf_dtype dtype, double *value);
// An axis of a tensor of this rank. A negative number counts from the end.
bool cf_attribute_axis(cf_call *call, const char *name, size_t rank, size_t *value);

// The region that `type->what` names. The default text may be a preset; without one, an absent region has no terms.
bool cf_attribute_region(cf_call *call, const cf_region_type *type, const char *default_text, cf_expression *value,
                         int *out_preset);

// An attribute as it was given, else its default; empty if it has neither.
cf_text cf_attribute_value_text(const cf_call *call, const char *name);
const cf_setting *cf_call_setting(const cf_call *call, const char *name);
// Notes a setting, or replaces it. Text must live as long as the call.
void cf_call_note(cf_call *call, cf_setting setting);
