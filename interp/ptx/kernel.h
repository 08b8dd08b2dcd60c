// A kernel and the functions that it calls, compiled for one target.
//
// A warp keeps its registers in rows of 32 words, one for each lane. A 64-bit register takes two rows. Literals and
// special registers have rows too, so that every operand is read in one way.
#pragma once

#include "interp/ptx/binding.h"
#include "interp/ptx/module.h"

enum { CF_LANES = 32, CF_MAX_ROWS = 1 << 18, CF_MAX_STATEMENTS = 1 << 20, CF_MAX_ITEMS = 1024 };

// One item of an operand. An address is a register plus an offset.
typedef struct {
    int64_t offset;
    uint32_t row;
    uint16_t frame_bytes; // For a call's argument that is a .param variable: its size. The item is then its address.
    uint8_t bits;         // Of the register. 0 where there is none.
    uint8_t type_bits;    // Of the type that the instruction takes it for.
    bool is_signed, is_read, is_written, negated;
} cf_register;

// A line of the source that the PTX was compiled from.
typedef struct cf_source {
    uint32_t file, line;
    const struct cf_source *caller; // Where its function was inlined, or NULL.
} cf_source;

struct cf_statement {
    cf_handler *run;
    const cf_form *form;
    cf_register *operands; // The items of all operands in turn.
    uint32_t count;
    uint32_t target; // Of a branch, a statement. Of a call or a return, a routine.
    cf_register guard;
    cf_flow flow;
    bool negates_product, negates_sum; // For an fma that fusion made. The second negates the addend.
    bool is_not_unrolled;              // It follows .pragma "nounroll".
    bool is_half_of_pair;              // Of an f32x2 instruction that was split.
    // Where each of the form's operands begins among the items. The last two are for an operand that it lacks.
    uint16_t starts[CF_MAX_RULES + 2];
    uint32_t line;
    const cf_source *source; // NULL if the PTX does not say.
    const char *doubt;
    struct cf_choice *choice; // NULL unless the model of ptxas has something to say of it.
    const uint32_t *targets;  // Of brx.idx. `target` is then their number.
};

// The items of an operand. There are none if the form lacks it, or the statement leaves it out.
static inline const cf_register *cf_items(const cf_statement *statement, cf_operand_name name) {
    return statement->operands + statement->starts[statement->form->place_of[name]];
}
static inline size_t cf_item_count(const cf_statement *statement, cf_operand_name name) {
    const uint16_t *start = &statement->starts[statement->form->place_of[name]];
    return (size_t)(start[1] - start[0]);
}

typedef struct {
    enum { CF_VARIABLE_ROW, CF_CONSTANT_ROW, CF_SPECIAL_ROW, CF_PARAMETER_ROW } kind;
    uint8_t bits;
    uint64_t value; // Of a constant; or the number of a special register.
} cf_register_row;

// A function as compiled. No two share registers, so only a call into one that is already running must save any.
typedef struct {
    const cf_function *function;
    uint32_t first_statement, end_statement, first_row, end_row;
    uint32_t frame_bytes, frame_alignment;
    cf_register frame,
        link;           // Its frame's local address, and how it was called: the statement to return to in the low
                        // word, then the caller's stack top, and in the top bit whether registers were saved there.
    cf_register *slots; // Its results, and then its parameters.
    uint32_t result_slots, slot_count;
} cf_routine;

typedef struct {
    const char *name;
    uint32_t address, size;
} cf_shared_variable;

typedef struct cf_kernel {
    const cf_ptx_module *module;
    const cf_target *target;
    cf_isa isa;
    cf_statement *code;
    size_t statement_count;
    cf_register_row *rows;
    size_t row_count;
    cf_routine *routines; // The first is the kernel's own.
    size_t routine_count;
    cf_shared_variable *shared;
    size_t shared_count, static_shared_bytes;
    uint32_t dynamic_shared_start;
    cf_register carry;
    bool needs_stack, has_reserved_shared;
    struct cf_preparation *preparation; // Its device's own, made for its first launch.
} cf_kernel;

// The module keeps the kernel. It stays valid until the same entry is compiled for another target or ISA.
const cf_kernel *cf_compile_kernel(cf_ptx_module *module, const cf_function *entry, const cf_target *target, cf_isa isa,
                                   cf_error *error);

// Such as "kernels.py:12", "inner.cuh:3, called from kernel.cu:12", or empty.
cf_text cf_source_of(const cf_kernel *kernel, const cf_statement *statement);
