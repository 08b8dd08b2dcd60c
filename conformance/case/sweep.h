// `sweep: {T: [f16, bf16], N: [1, 33]}`: a case per combination, with $T and $N replaced.
#pragma once

#include "interp/attributes/node.h"
#include "interp/base/arena.h"

enum { CF_MAX_SWEEP_VARIABLES = 32, CF_MAX_SWEEP_CASES = 250000, CF_MAX_NAME = 200 };

// One combination. The last variable changes fastest.
typedef struct {
    const cf_node *variables; // NULL without a sweep.
    size_t combination;
} cf_sweep;

// Verifies a sweep, which may be NULL, and counts its combinations.
bool cf_sweep_count(const cf_node *variables, size_t *out_count, cf_error *error);

// "-T=f16-N=1".
cf_text cf_sweep_suffix(cf_sweep sweep);

// The tree with every variable replaced. Parts without one are shared. `substituted` counts the values and
// characters that this brings in, which may not pass CF_MAX_EXPANSION.
const cf_node *cf_sweep_apply(cf_sweep sweep, const cf_node *node, size_t *substituted, cf_arena *arena,
                              cf_error *error);

// Cases and tensors have names that are safe as file names and in a shell.
#define CF_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.=-"
bool cf_check_name(const char *name, const char *what, cf_location where, cf_error *error);
