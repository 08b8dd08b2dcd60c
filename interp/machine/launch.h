// What a launch is given, and what it reports.
#pragma once

#include "interp/base/isa.h"
#include "interp/base/parallel.h"
#include "interp/ptx/ptx.h"

// The bytes of one parameter. A pointer is the 8 bytes of a region's address, or of an address inside it.
typedef struct {
    const void *data;
    size_t size;
} cf_ptx_argument;

// A strided tensor that a kernel is given. It tells the checks which bytes of its memory are the argument's own, and
// lets messages name an element.
enum { CF_MAX_VIEW_RANK = 8 };
typedef struct {
    const char *name;
    size_t parameter; // The one that holds `address`.
    uint64_t address;
    uint32_t element_size, rank;
    uint64_t extents[CF_MAX_VIEW_RANK], strides[CF_MAX_VIEW_RANK]; // In elements.
} cf_ptx_view;

// A fault stops the launch. The kinds from CF_PTX_NON_FINITE on are only notes, and a race can be either.
typedef enum {
    CF_PTX_NO_FAULT,
    CF_PTX_OUT_OF_BOUNDS, // Also a store to read-only memory, and a use of freed memory.
    CF_PTX_MISALIGNED,
    CF_PTX_UNWRITTEN_SHARED,
    CF_PTX_UNWRITTEN_GLOBAL,
    CF_PTX_RACE,
    CF_PTX_MISSING_WAIT,
    CF_PTX_MISSING_FENCE,
    CF_PTX_DIVERGENT,
    CF_PTX_DEADLOCK,
    CF_PTX_OVER_BUDGET,
    CF_PTX_TRAP,    // Also a failed assert.
    CF_PTX_ILLEGAL, // Any other use of an instruction that PTX leaves undefined.
    CF_PTX_NON_FINITE,
    CF_PTX_OVERFLOW,
    CF_PTX_CONTRACT,
    CF_PTX_FAULT_COUNT,
} cf_ptx_fault;

// A word or two, such as "race" or "out_of_bounds".
const char *cf_ptx_fault_name(cf_ptx_fault fault);

// A set of kinds has the bit 1 << kind of each. After a fault of another kind than these, a kernel cannot go on.
enum {
    CF_PTX_HAZARDS = 1 << CF_PTX_UNWRITTEN_SHARED | 1 << CF_PTX_UNWRITTEN_GLOBAL | 1 << CF_PTX_RACE |
                     1 << CF_PTX_MISSING_WAIT | 1 << CF_PTX_MISSING_FENCE | 1 << CF_PTX_DIVERGENT |
                     1 << CF_PTX_NON_FINITE | 1 << CF_PTX_OVERFLOW | 1 << CF_PTX_CONTRACT
};

// Instructions that one block may execute, each counted once for a warp.
#define CF_PTX_DEFAULT_BUDGET UINT64_C(100000000)
#define CF_PTX_MAX_BUDGET UINT64_C(4000000000) // The checks keep time in 32 bits.
#define CF_PTX_DEFAULT_HEAP ((size_t)8 << 20)  // As CUDA's.

typedef struct {
    const cf_ptx_entry *entry;
    const cf_target *target; // An NVIDIA one.
    cf_isa isa;
    uint32_t grid[3], block[3]; // All at least 1.
    uint32_t cluster[3];        // Zeros: what the kernel requires, or else one block.
    size_t shared;              // Dynamic shared memory, in bytes.
    bool is_cooperative;        // All blocks are resident at once.
    bool is_dependent;          // It may start before the previous launch has ended, until griddepcontrol.wait.
    const cf_ptx_argument *arguments;
    size_t argument_count;
    const cf_ptx_region *regions; // Lent for this launch, beside the device's own memory.
    size_t region_count;
    const cf_ptx_view *views; // Optional.
    size_t view_count;

    uint64_t seed;    // 0: blocks, warps and lanes take turns in ascending order. Others choose another legal schedule.
    uint64_t budget;  // 0: CF_PTX_DEFAULT_BUDGET.
    uint32_t ignored; // Kinds among CF_PTX_HAZARDS. With all of them, no check runs.
    bool is_strict;   // A note is a fault.
    size_t heap_bytes;           // For the kernel's malloc. 0: CF_PTX_DEFAULT_HEAP.
    FILE *output;                // For the kernel's printf. NULL discards it.
    const cf_progress *progress; // May be NULL.
    const int *interrupt;        // May be NULL. Any thread, or a signal's handler, stops the launch by setting it.
} cf_ptx_launch;

// A line that ran, and whose bits are not certain.
typedef struct {
    uint32_t line;
    cf_text source; // Such as "kernels.py:12", or empty.
    cf_text reason; // A sentence without its full stop, which starts with the instruction.
} cf_ptx_doubt;

typedef struct {
    cf_ptx_fault kind;
    uint32_t line;
    char text[sizeof((cf_error){0}).message]; // It names the line.
} cf_ptx_note;

enum { CF_PTX_MAX_DOUBTS = 32, CF_PTX_MAX_NOTES = 8 };

typedef struct {
    cf_evidence evidence;                   // The weakest of the instructions that ran.
    cf_text weakest;                        // The first instruction with that evidence, and its line.
    cf_ptx_doubt doubts[CF_PTX_MAX_DOUBTS]; // The first ones in the text.
    size_t doubt_count, omitted_doubts;
    cf_ptx_note notes[CF_PTX_MAX_NOTES]; // The first ones to arise, one for each line and kind.
    size_t note_count;
    uint64_t instructions; // Each counted once for a warp.
    cf_ptx_fault fault;    // With CF_KERNEL_FAULT. The error's message names the threads and the address.
    bool was_interrupted;
} cf_ptx_report;
