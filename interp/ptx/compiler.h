// What the parts of the compiler share: statement.c reads bodies, operand.c operands, and ptxas/ does what ptxas
// would.
#pragma once

#include "interp/ptx/kernel.h"

// What a name stands for inside a function.
typedef struct {
    const cf_declaration *declaration; // NULL for a label.
    uint32_t row;                      // Of a register; 0 until it is used.
    uint32_t address;                  // Of a variable in the frame or in shared memory. Of a label, its statement.
    bool is_in_frame;
    const char **labels; // Of a .branchtargets list.
    size_t label_count;
} cf_symbol;

typedef struct {
    const char *name;
    uint32_t scope, statement;
} cf_label_use;

typedef enum {
    CF_SPELLS_REGISTER,
    CF_SPELLS_INTEGER,
    CF_SPELLS_F32,
    CF_SPELLS_F64,
    CF_SPELLS_SPECIAL,
    CF_SPELLS_VARIABLE,
    CF_SPELLS_SUM, // A name plus a number, or a function's address.
    CF_SPELLS_SINK,
} cf_spelling_kind;

// How the text gave an item.
typedef struct {
    cf_spelling_kind kind;
    const cf_word_type *type; // Of a register, as it is declared, or of a special one whose width is fixed.
    cf_space space;           // Of a variable.
} cf_spelling;

typedef struct {
    cf_ptx_module *module;
    cf_kernel *kernel;
    cf_decoder decoder;
    cf_lexer lexer;
    cf_names symbols, forms, constants, routines; // The module's shared variables are the symbols of scope 0.
    uint32_t *parents;                            // Of each scope.
    uint32_t scope, scope_count;
    size_t routine;
    cf_label_use *label_uses;
    size_t label_use_count;
    const cf_source *source;
    size_t not_unrolled;    // 1 more than the number of the statement after the latest .pragma "nounroll".
    cf_names sources;       // The latest of each position, for the code that is inlined there.
    cf_register *items;     // Of the statement in hand.
    cf_spelling *spellings; // Of those.
    size_t item_count;
} cf_compiler;

static inline cf_routine *cf_routine_in_hand(const cf_compiler *compiler) {
    return &compiler->kernel->routines[compiler->routine];
}

// Makes room for one more item at the end of an array, which then has `*count` of them.
void *cf_append_item(cf_compiler *compiler, void *array, size_t *count, size_t size);
#define CF_APPEND(compiler, array, count) cf_append_item(compiler, &(array), &(count), sizeof *(array))

// These give a register of no bits on failure.
cf_register cf_new_register(cf_compiler *compiler, unsigned bits);
cf_register cf_constant(cf_compiler *compiler, uint64_t value, unsigned bits);

const cf_form *cf_form_named(cf_compiler *compiler, const char *text);
const cf_form *cf_form_of(cf_compiler *compiler, const cf_mnemonic *mnemonic);
// Appends a statement that the text does not have. It writes the first operand, and reads the others.
cf_statement *cf_emit(cf_compiler *compiler, const cf_mnemonic *mnemonic, const cf_register *operands, size_t count);
// Gives the statement another form, with one item for each of its first operands.
bool cf_rewrite(cf_compiler *compiler, cf_statement *statement, const cf_mnemonic *mnemonic,
                const cf_register *operands, size_t count);

// Adds it to the current scope, and gives a variable its place.
cf_symbol *cf_declare(cf_compiler *compiler, const cf_declaration *declaration);
cf_symbol *cf_look_up_symbol(const cf_compiler *compiler, uint32_t scope, const char *name, size_t length);
// The number of the function's routine, which is compiled later if it is new. SIZE_MAX on failure.
size_t cf_need_routine(cf_compiler *compiler, const cf_function *function);

// Reads the operands of the statement's form into the compiler's items.
bool cf_take_operands(cf_compiler *compiler, cf_statement *statement);
bool cf_take_guard(cf_compiler *compiler, cf_register *out);
// Adds the items by which a parameter or a result is passed.
bool cf_add_slots(cf_compiler *compiler, cf_symbol *symbol);

// These refuse what ptxas would. `part` begins the message. `place` is among the form's operands, whose items are those
// from `first` on. An address without a base is a number.
bool cf_check_form(const cf_compiler *compiler, const cf_form *form);
bool cf_check_sm(const cf_compiler *compiler, const cf_form *form, const char *part, int sm);
bool cf_check_operand(const cf_compiler *compiler, const cf_form *form, size_t place, size_t first, bool is_vector);
bool cf_check_address(const cf_compiler *compiler, const cf_form *form, size_t place, const cf_declaration *base);

bool cf_compile_body(cf_compiler *compiler);
// Replaces the latest statement by several, if it is an f32x2 instruction that the target lacks.
bool cf_split_pairs(cf_compiler *compiler);
// Does to the routine in hand what ptxas would do to its bits.
bool cf_optimise(cf_compiler *compiler);
