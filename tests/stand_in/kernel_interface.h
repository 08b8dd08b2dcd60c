// What a kernel that was compiled for the CPU takes from the stand-in driver. It includes nothing, to compile quickly.
#pragma once

#define STAND_IN_EXPORT __attribute__((visibility("default")))

typedef struct {
    unsigned long long value;
    void *result; // NULL for an operand that is only read.
    unsigned long size;
} stand_in_operand;

typedef void stand_in_entry(unsigned char *memory, unsigned arguments);

STAND_IN_EXPORT unsigned stand_in_block(void);
STAND_IN_EXPORT unsigned stand_in_thread(void);
STAND_IN_EXPORT void stand_in_barrier(void);
// Operands are numbered as in inline assembly.
STAND_IN_EXPORT void stand_in_ptx(const char *text, stand_in_operand *operands);
// Shared memory's own, small address for a pointer into it.
STAND_IN_EXPORT unsigned long stand_in_shared_address(void *pointer);
