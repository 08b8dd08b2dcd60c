// The operations of atomics, bulk reductions and redux.
#pragma once

#include "interp/machine/journal.h"

// `dtype` is none for plain bits.
cf_reducer cf_reducer_for(cf_modifier operation, cf_dtype dtype, size_t element_size, cf_isa isa);
// On one element.
uint64_t cf_reduce_element(const cf_reducer *reducer, uint64_t old, uint64_t given);

typedef void cf_reduction(const cf_reducer *reducer, uint8_t *memory, const uint8_t *given, size_t size);
cf_reduction CF_OF_EACH_ISA(cf_add_floats, );
// The least or the greatest of some words of the form's type, as its .abs and .NaN say.
uint32_t cf_extreme_of(const cf_form *form, const uint32_t *values, size_t count);

#define CF_ORDER_OF_FLOATS "adds floats in an order that a GPU does not fix; a seed chooses another"
