// Regions: small typed expressions over elements of one dtype. A value is an element or a truth value.
#pragma once

#include "interp/attributes/node.h"
#include "interp/base/arena.h"
#include "interp/base/isa.h"

typedef enum {
    CF_CONSTANT,
    CF_VARIABLE,
    CF_NEGATE,
    CF_NOT,
    CF_ABS,
    CF_TANH,
    CF_EXP2,
    CF_IS_NAN,
    CF_ADD,
    CF_SUBTRACT,
    CF_MULTIPLY,
    CF_DIVIDE,
    CF_REMAINDER,
    CF_MINIMUM,
    CF_MAXIMUM,
    CF_SHIFT_LEFT,
    CF_SHIFT_RIGHT,
    CF_BIT_AND,
    CF_BIT_OR,
    CF_BIT_XOR,
    CF_LESS,
    CF_LESS_EQUAL,
    CF_GREATER,
    CF_GREATER_EQUAL,
    CF_EQUAL,
    CF_NOT_EQUAL,
    CF_AND,
    CF_OR,
    CF_SELECT,
} cf_operator;

enum { CF_MAX_TERMS = 512, CF_MAX_NESTING = 48, CF_MAX_VARIABLES = 12, CF_RUN_LENGTH = 256 };

typedef struct {
    cf_operator op;
    cf_dtype dtype;       // The expression's, or bool.
    uint16_t operands[3]; // Earlier terms.
    uint16_t level;       // Its place on the stack, when the terms are evaluated in order.
    uint64_t value;       // A constant's bits, or a variable's number.
} cf_term;

// A tree in postorder: the root comes last.
typedef struct {
    cf_dtype dtype;
    uint64_t nan; // What a NaN result becomes, unless the expression is a lone variable.
    const cf_term *terms;
    size_t count;
    const char *text;
    cf_location where;
} cf_expression;

typedef struct {
    const char *what;             // For messages.
    const char *const *variables; // Ends with NULL.
    cf_dtype dtype, result;
    const char *const (*presets)[2]; // NULL, or names and the text that each stands for, up to a NULL name.
} cf_region_type;

// `out_preset`, if not NULL, gets the preset's row, or -1.
bool cf_expression_parse(cf_expression *out, int *out_preset, const cf_node *node, const cf_region_type *type,
                         cf_arena *arena, cf_error *error);

static inline const cf_term *cf_expression_root(const cf_expression *expression) {
    return &expression->terms[expression->count - 1];
}

// The variables that it reads, as bits.
unsigned cf_expression_variables(const cf_expression *expression);

// The definition, one element at a time. Returns NULL, or the fault: "division by zero".
const char *cf_expression_evaluate(const cf_expression *expression, const uint64_t arguments[], uint64_t *out);
// One operator that cannot fault. `b` is ignored by those with one operand.
uint64_t cf_apply(cf_operator op, cf_dtype dtype, uint64_t a, uint64_t b);

typedef struct {
    const void *data;
    bool broadcast; // One element serves the whole run.
} cf_run_argument;

// A run of any length; `out` may be one of the arguments. Returns how many elements are done: the next one faults.
size_t cf_expression_run(cf_isa isa, const cf_expression *expression, const cf_run_argument arguments[], size_t count,
                         void *out);

// At most CF_RUN_LENGTH elements from `first` on. Returns false, with nothing written, if any term might fault.
typedef bool cf_expression_kernel(const cf_expression *expression, const cf_run_argument arguments[], size_t first,
                                  size_t count, void *out);
cf_expression_kernel CF_OF_EACH_ISA(cf_expression, );
