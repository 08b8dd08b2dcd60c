// What the tools know about each family of ops, beyond the ops' own rows. Only the files in a family's folder, here
// and under ops/, name its ops or look into their plans.
#pragma once

#include "interp/program/op.h"

struct cf_dimension;
struct cf_dump;
struct cf_known_fault;
struct cf_job;
struct cf_terms;

// Turns a step into kernels for the device runners, or skips the job with the reason.
typedef struct {
    const cf_op *op;
    void (*plan)(struct cf_job *job);
} cf_planner;

// What another library calls an argument that is no tensor. The value is text, such as "0.125", "true" or "[-1, 0]".
typedef struct cf_foreign_argument {
    const char *names;                                     // Words with spaces between.
    bool (*take)(struct cf_dump *dump, const char *value); // Sets attributes. NULL if it cannot change the result.
} cf_foreign_argument;

// How people save a call of these ops for `check`. Any part may be NULL.
typedef struct {
    // Reads the dump's tensors and attributes as they are most likely meant, before the op verifies them.
    bool (*adapt)(struct cf_dump *dump);
    // After the first run, may prepare the call anew. It then sets `out_changed`.
    bool (*reconsider)(struct cf_dump *dump, bool *out_changed);
    // The op that made some of the operands, or NULL. `check` holds those against the others, as that op's results.
    const cf_op *(*premise)(const struct cf_dump *dump);
    // Gives an open dump of that op its attributes and tensors.
    bool (*fill_premise)(const struct cf_dump *dump, struct cf_dump *premise);
    // May give the dump's error a better hint, by its code.
    void (*advise)(struct cf_dump *dump);
    // What the call took for granted beyond its settings: sets the name, and returns the value or NULL.
    const char *(*assumption)(const cf_call *call, const char **out_name);
    // `allowed` admits any value of these, so a report does not list them as assumed.
    const char *free_attributes;
    // Ends with a zeroed row. These names come before the op's own attributes.
    const cf_foreign_argument *arguments;
} cf_dump_habits;

enum { CF_MAX_FAULT_TABLES = 4 };

typedef struct {
    const cf_planner *planners;                                   // One for each op of the family, then a zeroed row.
    const struct cf_known_fault *faults[CF_MAX_FAULT_TABLES + 1]; // What `explain` tries. Ends with NULL.
    const struct cf_dimension *dimensions;                        // What `explain` searches; NULL if nothing.
    const struct cf_terms *terms;                                 // What `explain` fits; NULL if nothing.
    // Optional. Beside the matrix unit, all that the dimensions change about a prepared call's bits.
    cf_text (*arithmetic)(const cf_call *call);
    // Optional. A plural for an axis of a result that the op leaves unnamed, because it cannot be cut; or NULL.
    const char *(*axis_noun)(const cf_call *call, size_t result, size_t axis);
    cf_dump_habits dumps;
} cf_family;

// Ends with NULL.
extern const cf_family *const cf_families[];

// A test holds that every op has both.
const cf_family *cf_family_of(const cf_op *op);
const cf_planner *cf_planner_of(const cf_op *op);
