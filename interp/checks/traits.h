// What the checks work out about a kernel once, from where its values come and go. None of it heeds the order of the
// statements, which does well on a compiler's output, where few registers are written twice.
#pragma once

#include "interp/machine/plan.h"

enum {
    CF_POLLS = 1 << 0,            // A load that waits for a flag, or that makes the first guess for an atomic.
    CF_STORES_BUTTERFLY = 1 << 1, // It stores a sum that each lane has added up in its own order.
    CF_MAY_MAKE_INFINITY = 1 << 2,
    CF_OVERWRITES_SOURCE = 1 << 3,
    CF_FEEDS_ADDRESS = 1 << 4,
    CF_MAY_WRAP = 1 << 5,           // In 32 bits, on its way to an address,
    CF_IS_TAKEN_AS_SIGNED = 1 << 6, // where it is extended with its sign.
    CF_TOUCHES_PRODUCT = 1 << 7,    // One of its registers is a wgmma's.
};

// Bytes of the kernel's parameters, from which a pointer may come.
typedef struct {
    uint32_t offset, size;
} cf_pointer_source;

// A set of sources has a bit for each, and this one for a value that may come from none of them.
enum { CF_MOST_POINTER_SOURCES = 63 };
#define CF_FROM_ELSEWHERE (UINT64_C(1) << CF_MOST_POINTER_SOURCES)

typedef struct {
    uint8_t *of;        // For each statement.
    uint8_t *marks;     // The machine's, and what the checks always watch.
    uint8_t *all_marks; // For a cluster in which they watch everything.
    uint64_t *pointers; // For each statement, the sources of its global address.
    uint64_t *stores;   // The same for those that write there.
    size_t store_count;
    cf_pointer_source sources[CF_MOST_POINTER_SOURCES];
    size_t source_count;
    bool has_products, has_tensor_fence, starts_dependents;
    bool stores_bit_fields; // By a compare and swap that replaces some bits of a word, and makes no use of the others.
} cf_traits;

bool cf_find_traits(const cf_kernel *kernel, const cf_plan *plan, cf_arena *arena, cf_traits *out, cf_error *error);
// Fills in the pointers and their sources.
bool cf_trace_pointers(const cf_kernel *kernel, cf_arena *arena, cf_traits *traits, cf_error *error);

// The operand that has the statement's address in global memory, or NULL if it has none.
const cf_register *cf_global_address_of(const cf_statement *statement);

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared.
#define CF_EACH_ITEM(item, statement)                                                                                  \
    for (const cf_register *item = (statement)->operands; item < (statement)->operands + (statement)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)
