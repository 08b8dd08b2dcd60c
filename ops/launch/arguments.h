// A launch's `args`, turned into the bytes of the kernel's parameters.
#pragma once

#include "interp/program/op.h"
#include "ops/ptx/ptx.h"

// Where the kernel sees an operand. The addresses are the same on every run, and too far apart for a stray index to
// reach from one tensor into another.
static inline uint64_t cf_launch_address(size_t operand) { return (uint64_t)(operand + 1) << 44; }

// One for each of the entry's parameters, in the call's arena.
cf_ptx_argument *cf_launch_arguments(cf_call *call, const cf_ptx_entry *entry);
