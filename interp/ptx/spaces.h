// Where each state space lies among the generic addresses.
#pragma once

#include "interp/ptx/lexer.h"

// The space that the token declares, or CF_GENERIC.
cf_space cf_space_directive(const cf_lexer *lexer);

// The spaces from CF_SHARED to CF_PARAM have 32-bit addresses, and a window each above the caller's regions. The
// module's own global variables and its functions come next.
enum { CF_WINDOW_SHIFT = 58 };
#define CF_VARIABLES_WINDOW ((uint64_t)CF_GLOBAL << CF_WINDOW_SHIFT)
#define CF_FUNCTIONS_WINDOW ((uint64_t)CF_REG << CF_WINDOW_SHIFT)
// The words on which a cooperative launch's blocks meet. No variable lies so low in that window.
#define CF_GRID_WORKSPACE CF_VARIABLES_WINDOW

static inline uint64_t cf_window(cf_space space) { return space < CF_GLOBAL ? (uint64_t)space << CF_WINDOW_SHIFT : 0; }
static inline cf_space cf_space_of(uint64_t generic) {
    const uint64_t window = generic >> CF_WINDOW_SHIFT;
    const bool is_in_window = generic - (window << CF_WINDOW_SHIFT) <= UINT32_MAX;
    return window >= CF_SHARED && window <= CF_PARAM && is_in_window ? (cf_space)window : CF_GLOBAL;
}

// A shared address has its block's rank in the cluster from this bit on.
enum { CF_RANK_SHIFT = 24 };
// The same place in that block's shared memory.
static inline uint32_t cf_shared_address_in(uint32_t rank, uint32_t address) {
    return rank << CF_RANK_SHIFT | address % (1U << CF_RANK_SHIFT);
}

enum {
    CF_SHARED_START = 1024,   // As on sm_90, so that a null pointer is outside.
    CF_RESERVED_SHARED = 128, // From here to that start, for a kernel that asks where CUDA's own shared memory is.
    CF_MAX_SHARED = 228 << 10,
    CF_MAX_LOCAL = 512 << 10,
    // A function's parameters lie in its local frame, and a kernel's from here on.
    CF_KERNEL_PARAMETERS_START = 1 << 20,
    CF_MAX_PARAMETER_BYTES = 32764,
};
