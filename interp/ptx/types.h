// PTX's types and state spaces, and where each space lies among the generic addresses.
#pragma once

#include "interp/numbers/dtype.h"
#include "interp/ptx/lexer.h"

typedef struct {
    const char *name;
    uint8_t bits;
    cf_dtype dtype; // Of an element. The b types have none.
    bool is_pair;   // Two elements, the first in the low bits.
} cf_word_type;

const cf_word_type *cf_word_type_find(const char *name, size_t length);
// The literal's pattern as an operand of the type.
uint64_t cf_literal_bits(cf_literal literal, const cf_word_type *type);

typedef enum { CF_GENERIC, CF_SHARED, CF_LOCAL, CF_CONST, CF_PARAM, CF_GLOBAL, CF_REG, CF_SPACE_COUNT } cf_space;

// CF_GENERIC if the word, without its dot, names no space.
cf_space cf_space_find(const char *word, size_t length);

// The spaces from CF_SHARED to CF_PARAM have 32-bit addresses, and a window each above the caller's regions. The
// module's own global variables and its functions come next.
enum { CF_WINDOW_SHIFT = 58 };
#define CF_VARIABLES_WINDOW ((uint64_t)CF_GLOBAL << CF_WINDOW_SHIFT)
#define CF_FUNCTIONS_WINDOW ((uint64_t)CF_REG << CF_WINDOW_SHIFT)

static inline uint64_t cf_window(cf_space space) { return space < CF_GLOBAL ? (uint64_t)space << CF_WINDOW_SHIFT : 0; }
static inline cf_space cf_space_of(uint64_t generic) {
    const uint64_t window = generic >> CF_WINDOW_SHIFT;
    const bool is_in_window = generic - (window << CF_WINDOW_SHIFT) <= UINT32_MAX;
    return window >= CF_SHARED && window <= CF_PARAM && is_in_window ? (cf_space)window : CF_GLOBAL;
}

enum {
    CF_SHARED_START = 1024,   // As on sm_90, so that a null pointer is outside.
    CF_RESERVED_SHARED = 128, // From here to that start, for a kernel that asks where CUDA's own shared memory is.
    CF_MAX_SHARED = 228 << 10,
    CF_MAX_LOCAL = 512 << 10,
    // A function's parameters lie in its local frame, and a kernel's from here on.
    CF_KERNEL_PARAMETERS_START = 1 << 20,
    CF_MAX_PARAMETER_BYTES = 32764,
    CF_CONST_START = 256,
};

static inline uint64_t cf_extend(uint64_t value, unsigned bits, bool is_signed) {
    const unsigned unused = (64 - bits) & 63;
    return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}
