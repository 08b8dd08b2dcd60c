// A module's declarations. A function's body is only skipped over, until a launch needs it.
#pragma once

#include "interp/ptx/names.h"
#include "interp/ptx/ptx.h"
#include "interp/ptx/spaces.h"

typedef struct cf_function cf_function;

// A variable, a register, a range of registers such as %r<8>, or a function.
typedef struct {
    const char *name;
    cf_space space;
    const cf_word_type *type;
    uint32_t vector; // 1, 2, 4 or 8.
    uint32_t range;  // 0 unless it is one.
    uint64_t size;   // In bytes. 0 for an array whose size is left open.
    uint64_t alignment;
    uint64_t address; // In its space. A shared or local variable gets one only in a kernel.
    bool is_array, is_external;
    cf_function *function; // NULL unless it is one.
} cf_declaration;

typedef struct {
    cf_declaration *items;
    size_t count;
} cf_declarations;

// The functions that a module may call without defining them.
typedef enum { CF_NOT_BUILT_IN, CF_CALLS_PRINTF, CF_CALLS_ASSERT, CF_CALLS_MALLOC, CF_CALLS_FREE } cf_built_in;

// One of the texts that are linked into a module. Each starts with `.version`.
typedef struct {
    uint32_t number;     // The scope of its declarations, from 1. Those that other units may use are also in scope 0.
    uint64_t first_file; // What is added to the numbers of its source files.
    bool is_debug;       // Its `.target` says so, as after nvcc -G.
    bool no_fmad, no_optimisation; // As in the module's options, or in its own pragmas.
} cf_ptx_unit;

struct cf_function {
    cf_ptx_entry entry; // First, so that an entry leads to its function.
    size_t index;
    const cf_ptx_unit *unit; // That has its body.
    bool is_kernel, is_in_a_table;
    cf_declarations parameters, results;
    uint64_t most_threads, most_cluster_blocks; // 0 if not stated.
    bool needs_cluster, has_grid_of_clusters;
    cf_lexer body; // On its opening brace. Without a body, its kind is 0.
    cf_built_in built_in;
    struct cf_kernel *compiled; // As it was last launched, or NULL. It lives in the arena below.
    cf_arena compiled_arena;
};

struct cf_ptx_module {
    cf_arena arena;
    const char *name;
    cf_ptx_options options;
    bool has_options_in_pragmas;
    int version;       // 83 for `.version 8.3`. Of several units, these are the latest.
    int sm;            // From `.target`,
    char sm_suffix;    // with the 'a' of sm_90a or the 'f' of sm_100f, or 0.
    cf_ptx_unit *unit; // The last so far.
    uint64_t end_of_files;
    cf_names declarations, source_files;
    cf_names variables_in_bodies; // The cf_declarations of each .global or .const statement, by its text's address.
    cf_function **functions;
    size_t function_count;
    cf_ptx_region *variables; // The global and constant ones, by their generic addresses.
    size_t variable_count, variable_bytes, const_bytes, end_of_constants;
    size_t mapped_variables; // The first ones, which its device has mapped.
    cf_ptx_module *next;     // Of its device.
};

// Of any unit, or NULL.
const cf_declaration *cf_module_declaration(const cf_ptx_module *module, const char *name);

// Whether a driver would load the module on that GPU.
bool cf_check_module_target(const cf_ptx_module *module, const cf_target *target, cf_error *error);

// Everything between the state space and the name, as in `.align 16 .b8`.
bool cf_take_attributes(cf_lexer *lexer, cf_declaration *out);
// The name with its range or its extents.
bool cf_take_declarator(cf_lexer *lexer, cf_declaration *declaration);
// Steps over a variable's initial value, if it has one.
bool cf_skip_initial_value(cf_ptx_module *module, cf_lexer *lexer, const cf_declaration *variable);
// Gives a global or constant variable its memory, and reads its initial value if it has one.
bool cf_define_variable(cf_ptx_module *module, cf_lexer *lexer, cf_declaration *variable);

// The generic address of a global or constant variable, or a function's.
static inline uint64_t cf_generic_address(const cf_declaration *named) {
    return cf_window(named->space) + named->address;
}
