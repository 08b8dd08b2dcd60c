// Runs of elements from one dtype to another.
#pragma once

#include "interp/base/isa.h"
#include "interp/numbers/real.h"

typedef struct {
    cf_dtype from, to;
    cf_rounding rounding;
    uint64_t nan; // The pattern that a NaN becomes; 0 for the dtype's quiet NaN.
} cf_conversion;

// Rounds once. Integers wrap unless the rounding saturates. Equal dtypes with default rounding copy the bits.
uint64_t cf_convert_one(const cf_conversion *conversion, uint64_t bits);
void cf_convert_run(cf_isa isa, const cf_conversion *conversion, const void *from, void *to, size_t count);

// The same under default rounding.
static inline void cf_cast_run(cf_isa isa, cf_dtype from_dtype, const void *from, cf_dtype to_dtype, void *to,
                               size_t count) {
    cf_convert_run(isa, &(cf_conversion){.from = from_dtype, .to = to_dtype}, from, to, count);
}

// For default rounding. Converts a leading part of the run, perhaps none, and returns its length.
typedef size_t cf_convert_kernel(const cf_conversion *conversion, const void *from, void *to, size_t count);
cf_convert_kernel CF_OF_EACH_ISA(cf_convert, );
