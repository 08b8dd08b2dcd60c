// A stand-in for NVIDIA's driver, which runs the CUDA runner's kernels on the CPU to find faults in their indexing and
// plumbing. Its instructions use the interpreter's arithmetic, so it is no evidence for that, and is never called a
// GPU.
#pragma once

#include "conformance/runners/cuda/api.h"
#include "interp/base/text.h"
#include "interp/targets/target.h"
#include "tests/stand_in/kernel_interface.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define DECLARE(name, parameters) STAND_IN_EXPORT int name parameters;
CF_CUDA_CALLS(DECLARE)
CF_NVRTC_CALLS(DECLARE)

enum { WARP = 32, MAX_THREADS = 1024, MAX_ARGUMENTS = 8, SHARED_WINDOW = 0x400 };

// From STAND_IN_TARGET; sm_90 by default.
const cf_target *emulated_target(void);
// What hardware leaves undefined ends the process.
_Noreturn void trap(const char *format, ...) CF_PRINTF(1);

// A register, a vector of consecutive registers, an address in a register, or a constant.
typedef struct {
    size_t first, count; // No registers: a constant.
    uint64_t constant;
} argument;

typedef struct {
    cf_text mnemonic;
    argument arguments[MAX_ARGUMENTS];
    size_t argument_count;
} statement;

// Runs a statement for several threads, given each one's operands.
typedef void collective(const statement *code, stand_in_operand *const lanes[]);

void run_block(stand_in_entry *entry, unsigned char *memory, unsigned arguments, unsigned number, unsigned threads);
void let_others_run(void);
// Returns when all `width` neighbouring threads have come to this text, and `run` has been called for them.
void meet(const char *text, const statement *code, stand_in_operand *operands, size_t width, collective *run);

uint64_t read_argument(const statement *code, const stand_in_operand *operands, size_t index);
unsigned char *pointer_argument(const statement *code, const stand_in_operand *operands, size_t index);

collective multiply_matrices, move_wmma_fragment;
