// The table of instructions. An opcode is a row of it, and a form is one spelling of an opcode, taken apart.
#pragma once

#include "interp/base/isa.h"
#include "interp/ptx/types.h"
#include "interp/targets/target.h"
#include "interp/units/alu/instruction.h"

typedef struct cf_warp cf_warp;
typedef struct cf_statement cf_statement;
typedef struct cf_form cf_form;

// The modifiers that change what an instruction does. A row may allow others, such as cache hints.
// Both runs of roundings are in the order of cf_rounding_mode.
// clang-format off
#define CF_MODIFIERS(X)                                                                                                \
    X(RN, "rn") X(RZ, "rz") X(RP, "rp") X(RM, "rm") X(RNI, "rni") X(RZI, "rzi") X(RPI, "rpi") X(RMI, "rmi")            \
    X(ADD, "add") X(AND, "and") X(OR, "or") X(XOR, "xor") X(MIN, "min") X(MAX, "max") X(INC, "inc") X(DEC, "dec")      \
    X(CAS, "cas") X(EXCH, "exch") X(POPC, "popc")                                                                      \
    X(APPROX, "approx") X(FULL, "full") X(FTZ, "ftz") X(SAT, "sat") X(RELU, "relu") X(KEEP_NAN, "NaN") X(ABS, "abs")   \
    X(LO, "lo") X(HI, "hi") X(WIDE, "wide") X(CC, "cc") X(SHIFTAMT, "shiftamt") X(CLAMP, "clamp") X(WRAP, "wrap")      \
    X(LEFT, "l") X(F4E, "f4e") X(B4E, "b4e") X(RC8, "rc8") X(ECL, "ecl") X(ECR, "ecr") X(RC16, "rc16")                 \
    X(FINITE, "finite") X(INFINITE, "infinite") X(NUMBER, "number") X(NOT_A_NUMBER, "notanumber")                      \
    X(NORMAL, "normal") X(SUBNORMAL, "subnormal")                                                                      \
    X(UP, "up") X(DOWN, "down") X(BFLY, "bfly") X(IDX, "idx") X(ALL, "all") X(ANY, "any") X(UNI, "uni")                \
    X(BALLOT, "ballot") X(TO, "to") X(VOLATILE, "volatile") X(RELAXED, "relaxed") X(ACQUIRE, "acquire")                \
    X(RELEASE, "release") X(ACQ_REL, "acq_rel") X(ARRIVE, "arrive") X(RED, "red") X(PARITY, "parity")                  \
    X(EXPECT_TX, "expect_tx") X(NOINC, "noinc") X(TRANS, "trans") X(ROW, "row") X(COL, "col")                          \
    X(CACHE_HINT, "L2::cache_hint") X(MULTICAST, "multicast::cluster")
// clang-format on
#define CF_MODIFIER_NAME(name, text) CF_M_##name,
typedef enum { CF_MODIFIERS(CF_MODIFIER_NAME) CF_MODIFIER_COUNT } cf_modifier;

// How two numbers stand. A comparison is the set of those that make it true.
enum { CF_IS_LESS = 1, CF_IS_EQUAL = 2, CF_IS_GREATER = 4, CF_IS_UNORDERED = 8 };

typedef enum {
    CF_STRAIGHT,
    CF_BRANCH,     // To the statement's target.
    CF_JUMP,       // The handler gives each lane its next statement.
    CF_EXIT,       // The lanes end.
    CF_OF_MEMBERS, // The lanes wait for those that the last operand names.
    CF_OF_WARP,    // They wait for the whole warp.
} cf_flow;

// Runs a statement for the lanes of the mask. False stops the block, which says why.
typedef bool cf_handler(cf_warp *warp, const cf_statement *statement, uint32_t lanes);
// One lane's result from its sources, each extended to 64 bits as its type says.
typedef uint64_t cf_definition(const cf_statement *statement, const uint64_t *in);
enum { CF_MAX_SOURCES = 6 };

// What a form is prepared for.
typedef struct {
    const cf_target *target;
    cf_isa isa;
    cf_arena *arena;
    cf_error *error;
    cf_location where;
} cf_decoder;

// `operands` has a letter for each operand. The first type is the mnemonic's first, and so on.
//   written: d of the first type, D of twice its width under .wide, p a predicate, n a u32, X as the register is
//   read:    a, b, c of the first, second or third type, w as D, q a predicate, u a u32, s an s32, U a u64, x as X
//   others:  m an address, l a label, Y read and written
// After a letter, # asks for the form's vector, * takes a vector of any length, | an extra predicate that is written,
// and ? makes the operand optional.
typedef struct {
    const char *name;
    const char *types;     // A list of words, which each of its types must be among. NULL if it has none.
    const char *modifiers; // The same for its other words. NULL leaves all words to `prepare`.
    const char *operands;
    cf_definition *define; // For an instruction that works lane by lane on registers,
    cf_handler *run;       // or else this.
    cf_flow flow;
    int min_sm;
    bool (*prepare)(cf_form *form, const cf_decoder *decoder); // Optional. False with no message refuses the form.
    bool (*accepts)(const cf_statement *statement);            // Optional. Judges what `operands` cannot say.
} cf_opcode;

enum { CF_MAX_TYPES = 4 };

struct cf_form {
    cf_u128 modifiers;
    const char *text;
    const cf_opcode *opcode;
    const cf_word_type *types[CF_MAX_TYPES];
    size_t type_count;
    cf_space spaces[2];  // In the order of the mnemonic.
    uint32_t vector;     // From .v4 or .x4; else 1.
    unsigned comparison; // Of CF_IS_*.
    bool compares_unsigned;
    cf_modifier operation; // From CF_M_ADD to CF_M_POPC, else CF_MODIFIER_COUNT.
    cf_rounding_mode rounding;

    // These start as the opcode's.
    const char *operands;
    cf_definition *define;
    cf_handler *run;

    cf_ptx_instruction alu; // If `alu.to` is set, the op alu defines this form.
    const void *detail;     // The family's own.
    const struct cf_fast_path *fast;
    cf_evidence evidence;
    const char *doubt; // NULL, or why its bits are not certain.
};

static inline bool cf_has(const cf_form *form, cf_modifier modifier) { return form->modifiers >> modifier & 1; }
static inline bool cf_is_opcode(const cf_form *form, const char *names) {
    return cf_spelled(names, form->opcode->name);
}
// Whether the mnemonic has this word.
bool cf_has_word(const cf_form *form, const char *word);

// The text must outlive the form.
const cf_form *cf_decode_form(const char *text, const cf_decoder *decoder);

// Each ends with a zeroed row. Of the rows whose name begins a mnemonic, the first that allows its words is taken.
extern const cf_opcode cf_integer_opcodes[], cf_bit_opcodes[], cf_float_opcodes[], cf_conversion_opcodes[],
    cf_selection_opcodes[], cf_control_opcodes[], cf_memory_opcodes[], cf_atomic_opcodes[], cf_exchange_opcodes[],
    cf_barrier_opcodes[], cf_mbarrier_opcodes[], cf_copy_opcodes[], cf_tensor_opcodes[], cf_matrix_opcodes[],
    cf_warpgroup_opcodes[];

#define CF_SCOPES "cta cluster gpu sys"
#define CF_SHARED_SPACES "shared shared::cta shared::cluster"
#define CF_CACHE_HINTS                                                                                                 \
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate L2::evict_normal "            \
    "L2::evict_first L2::evict_last L2::cache_hint L2::64B L2::128B L2::256B"

// A handler for a whole warp at once, which gives the bits of the form's definition.
typedef struct cf_fast_path {
    const char *patterns; // Of mnemonics, as a list of shell patterns. Neighbouring rows may have the same list.
    const char *widths;   // Of the registers: n for 32 bits or fewer, w for 64; h and v for a vector's 16 and 32.
    cf_handler *run;
} cf_fast_path;
extern const cf_fast_path CF_OF_EACH_ISA(cf_fast_paths, []);

// The form's fast path if the statement's registers suit it, else its own handler.
cf_handler *cf_choose_handler(const cf_statement *statement);

cf_handler cf_run_lanewise, cf_run_nothing;
