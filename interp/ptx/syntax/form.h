// A form is one valid mnemonic, decoded: its opcode, its modifiers by group, and the operands that it takes.
#pragma once

#include "interp/numbers/real.h"
#include "interp/ptx/syntax/mnemonic.h"
#include "interp/targets/target.h"

// clang-format off
typedef enum {
    CF_NO_OPERAND,
    CF_O_D, CF_O_P,                 // The result, and the predicate after its bar.
    CF_O_A, CF_O_B, CF_O_C, CF_O_E, // The sources, in the manual's order.
    CF_O_CARRY_IN, CF_O_CARRY_OUT,
    CF_O_ADDRESS,                   // Of an instruction that has one.
    CF_O_TO, CF_O_FROM, CF_O_SIZE, CF_O_SOURCE_SIZE, CF_O_STRIDE, CF_O_ALIGNMENT, CF_O_CACHE_POLICY,
    CF_O_MAP, CF_O_COORDINATES, CF_O_AXIS, CF_O_MBARRIER, CF_O_BLOCKS,
    CF_O_BARRIER, CF_O_COUNT, CF_O_PHASE, CF_O_TIME, CF_O_MEMBERS,
    CF_O_LABEL, CF_O_CALLEE, CF_O_ARGUMENTS,
    CF_O_METADATA, CF_O_SELECTOR, CF_O_SCALE_OF_A, CF_O_SELECTORS_OF_A, CF_O_SCALE_OF_B, CF_O_SELECTORS_OF_B,
    CF_O_KEEPS_SUMS, CF_O_SIGN_OF_A, CF_O_SIGN_OF_B, CF_O_TRANSPOSE_A, CF_O_TRANSPOSE_B,
    CF_O_OFFSETS, CF_O_DESCRIPTOR, CF_O_DISABLED_LANES, CF_O_SHIFT_OF_SUMS, CF_O_ZERO_COLUMNS,
    CF_OPERAND_NAME_COUNT
} cf_operand_name;
// clang-format on

// How an operand is spelled and used.
enum {
    CF_IS_READ = 1 << 0,
    CF_IS_WRITTEN = 1 << 1,
    CF_IS_OPTIONAL = 1 << 2,
    CF_IS_VECTOR = 1 << 3, // It has as many items as .v4 or .x4 says.
    CF_IS_LIST = 1 << 4,   // It has any number, which the handler's `accepts` judges.
    CF_IS_ADDRESS = 1 << 5,
    CF_IS_LABEL = 1 << 6,
    CF_IS_LITERAL = 1 << 7,
    CF_IS_CARRY = 1 << 8,            // The text does not name it.
    CF_FOLLOWS_BAR = 1 << 9,         // As p in "d|p".
    CF_IS_IN_BRACKETS = 1 << 10,     // Those of the address before it.
    CF_MAY_BE_WIDER = 1 << 11,       // Its register may have more bits than its type.
    CF_MAY_BE_DISCARDED = 1 << 12,   // It may be the sink, `_`, as any item of a written vector may.
    CF_IS_GIVEN_IF_MARKED = 1 << 13, // It is there only if a bracket follows, or for a list, a brace.
    CF_IS_ALTERNATIVE = 1 << 14,     // It is there only if the one before is not.
};

// An operand's type is a cf_type_id, or one of these.
enum { CF_FIRST_TYPE = CF_TYPE_COUNT, CF_SECOND_TYPE, CF_THIRD_TYPE, CF_TWICE_FIRST_TYPE, CF_ANY_TYPE };

typedef struct {
    uint8_t name; // A cf_operand_name.
    uint8_t type;
    uint16_t traits;
    uint16_t with;  // If set, only forms with this modifier have the operand.
    uint8_t min_sm; // Of a statement that gives it.
} cf_operand_rule;

enum { CF_MAX_RULES = 12, CF_MAX_OPCODES_IN_ROW = 5 };

// A row of syntax. No two rows admit the same mnemonic.
typedef struct {
    cf_opcode opcodes[CF_MAX_OPCODES_IN_ROW];
    const char *modifiers, *types; // Patterns, as mnemonic.h describes them.
    cf_operand_rule operands[CF_MAX_RULES];
    int min_sm;
    unsigned only_on; // If set, the cf_architecture bits of the targets that have it, and then only as sm_90a does.
    struct {
        int version, sm;
    } removed; // If set, PTX from this version on, such as 64 for 6.4, lacks it from this sm on.
    int since; // The version of PTX from which ptxas takes it. Only the rows that the manual added after 9.0 have one.
} cf_syntax;

// Each table ends with a zeroed row, and the list with NULL. The first table has the forms of the op alu.
extern const cf_syntax *const cf_syntax_tables[];

// How two numbers stand. A comparison is the set of those that make it true.
enum { CF_IS_LESS = 1, CF_IS_EQUAL = 2, CF_IS_GREATER = 4, CF_IS_UNORDERED = 8 };

typedef enum {
    CF_STRAIGHT,
    CF_BRANCH,     // To the statement's target.
    CF_JUMP,       // The handler gives each lane its next statement.
    CF_EXIT,       // The lanes end.
    CF_OF_MEMBERS, // The lanes wait for those that CF_O_MEMBERS names.
    CF_OF_WARP,    // They wait for the whole warp.
} cf_flow;

typedef struct cf_warp cf_warp;
typedef struct cf_statement cf_statement;

// Runs a statement for the lanes of the mask. False stops the block, which says why.
typedef bool cf_handler(cf_warp *warp, const cf_statement *statement, uint32_t lanes);
// One lane's result from its sources, each extended to 64 bits as its type says.
typedef uint64_t cf_definition(const cf_statement *statement, const uint64_t *in);
enum { CF_MAX_SOURCES = 6 };

typedef struct cf_form {
    cf_opcode opcode;
    const cf_word_type *types[CF_MAX_TYPES], *to, *from; // `to` is the first, and `from` the last.
    size_t type_count;

    // Its modifier of each group in words.h, or 0. Where there are two, the field has the first.
    cf_modifier rounding, accuracy, part, test, operation, semantics, scope, space, proxy, completion, action, pattern,
        width, rank, field, shape, layout, sparsity, kind, scale_vector;
    cf_modifier second_space, second_layout;
    bool has[CF_MODIFIER_COUNT];

    // What some of those mean.
    cf_rounding_mode mode;
    cf_space spaces[2];  // In the order of the mnemonic.
    uint32_t vector;     // From .v4 or .x4; else 1.
    unsigned comparison; // Of CF_IS_LESS and its kin.
    bool compares_unsigned;

    cf_mnemonic mnemonic;
    const cf_syntax *syntax;
    int min_sm;
    bool is_of_alu;
    cf_operand_rule operands[CF_MAX_RULES]; // Their types are a cf_type_id or CF_ANY_TYPE.
    size_t operand_count;
    uint8_t place_of[CF_OPERAND_NAME_COUNT]; // Among the operands. CF_MAX_RULES if it has none of that name.

    // The rest is set for a kernel, by binding.h.
    const char *text;
    cf_flow flow;
    bool is_lanewise; // A lane's results depend on nothing but its own items that are read.
    cf_definition *define;
    cf_handler *run;
    bool (*accepts)(const cf_statement *statement); // Optional. Judges what the syntax cannot say.
    const void *detail;                             // The handler's own.
    const struct cf_fast_path *fast;
    cf_evidence evidence;
    const char *doubt; // NULL, or why its bits are not certain.
} cf_form;

static inline bool cf_has(const cf_form *form, cf_modifier modifier) { return form->has[modifier]; }
// The modifier if the form has it, else 0. For making one mnemonic from another.
static inline cf_modifier cf_kept(const cf_form *form, cf_modifier modifier) {
    return form->has[modifier] ? modifier : CF_NO_MODIFIER;
}

bool cf_are_of_one_group(cf_modifier a, cf_modifier b);

bool cf_row_has_opcode(const cf_syntax *row, cf_opcode opcode);
// Whether the row admits the mnemonic, and from which sm.
bool cf_row_admits(const cf_syntax *row, const cf_mnemonic *mnemonic, int *out_sm);
// False if no row admits it.
bool cf_decode_form(const cf_mnemonic *mnemonic, cf_form *out);
// NULL, or why ptxas rejects a form whose words fit its row.
const char *cf_defect_of_form(const cf_form *form);
enum { CF_WIDEST_ACCESS = 256 }; // In bits, from sm_100 on. Earlier GPUs have half of that.
// The table's rows for this opcode and these types, as in "add{.rn}{.ftz}.f16 or ...". It appends them to the text.
void cf_append_syntax(cf_text *text, const cf_syntax *table, const cf_mnemonic *mnemonic);
