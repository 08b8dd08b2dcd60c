// A verified launch.
#pragma once

#include "interp/device/device.h"
#include "interp/program/op.h"

// Bytes of an argument that point at an operand.
typedef struct {
    uint8_t *bytes;
    size_t operand;
    const cf_ptx_tensor_map *map; // NULL for a plain pointer.
} cf_operand_pointer;

// A module does not live in the arena, so `prepare` and `run` each parse the text for themselves.
typedef struct {
    const char *text, *entry;
    cf_ptx_options options;
    cf_ptx_launch launch; // Without its entry and regions.
    cf_operand_pointer *pointers;
    size_t pointer_count;
} cf_launch_plan;

// Where the kernel sees an operand. The addresses are the same on every run, and too far apart for a stray index to
// reach from one tensor into another.
static inline uint64_t cf_launch_address(size_t operand) { return (uint64_t)(operand + 1) << 44; }

// Turns `args` into the bytes of the entry's parameters, and notes the pointers among them in the plan.
cf_ptx_argument *cf_launch_arguments(cf_call *call, const cf_ptx_entry *entry);
