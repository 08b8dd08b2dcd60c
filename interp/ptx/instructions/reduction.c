#include "interp/ptx/instructions/reduction.h"

#include "interp/attributes/expression.h"
#include "interp/units/alu/instruction.h"

static uint64_t reduce_floats(const cf_reducer *reducer, uint64_t old, uint64_t given) {
    const cf_dtype dtype = reducer->dtype;
    if (reducer->flushes) {
        old = cf_flush_subnormal(dtype, old);
        given = cf_flush_subnormal(dtype, given);
    }
    const uint64_t result = reducer->operation == CF_M_ADD
                                ? cf_apply(CF_ADD, dtype, old, given)
                                : cf_apply(reducer->operation == CF_M_MIN ? CF_MINIMUM : CF_MAXIMUM, dtype, old, given);
    if (dtype == CF_F64 && (cf_is_nan(dtype, old) || cf_is_nan(dtype, given)))
        return cf_quieted_f64(cf_is_nan(dtype, old) ? old : given);
    if (cf_is_nan(dtype, result)) return cf_ptx_nan(dtype);
    return reducer->flushes ? cf_flush_subnormal(dtype, result) : result;
}

uint64_t cf_reduce_element(const cf_reducer *reducer, uint64_t old, uint64_t given) {
    const cf_dtype dtype = reducer->dtype;
    if (cf_is_float(dtype)) return reduce_floats(reducer, old, given);
    const bool is_less = dtype ? cf_rank(dtype, given) < cf_rank(dtype, old) : given < old;
    switch (reducer->operation) {
    case CF_M_ADD: return old + given;
    case CF_M_AND: return old & given;
    case CF_M_OR: return old | given;
    case CF_M_XOR: return old ^ given;
    case CF_M_MIN: return is_less ? given : old;
    case CF_M_MAX: return is_less ? old : given;
    case CF_M_INC: return old >= given ? 0 : old + 1;
    case CF_M_DEC: return old == 0 || old > given ? given : old - 1;
    default: return given;
    }
}

// As min and max do, it takes -0 for less than +0, and passes over a NaN unless the form keeps it.
uint32_t cf_extreme_of(const cf_form *form, const uint32_t *values, size_t count) {
    const cf_dtype dtype = form->to->dtype;
    uint64_t best = cf_is_float(dtype) ? cf_ptx_nan(dtype) : values[0];
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = cf_has(form, CF_M_ABS) ? cf_magnitude(dtype, values[i]) : values[i];
        const bool is_nan = cf_is_float(dtype) && cf_is_nan(dtype, value),
                   has_none = cf_is_float(dtype) && cf_is_nan(dtype, best);
        if (is_nan && cf_has(form, CF_M_KEEP_NAN)) return (uint32_t)cf_ptx_nan(dtype);
        const bool is_less = cf_rank(dtype, value) < cf_rank(dtype, best);
        if (!is_nan && (has_none || is_less == (form->operation == CF_M_MIN))) best = value;
    }
    return (uint32_t)best;
}

// The host's memory may have any alignment.
static void reduce_each(const cf_reducer *reducer, uint8_t *memory, const uint8_t *given, size_t size) {
    const size_t width = reducer->element_size;
    for (size_t done = 0; done < size; done += width) {
        uint64_t old = 0, other = 0;
        memcpy(&old, memory + done, width);
        memcpy(&other, given + done, width);
        const uint64_t result = cf_reduce_element(reducer, old, other);
        memcpy(memory + done, &result, width);
    }
}

cf_reducer cf_reducer_for(cf_modifier operation, cf_dtype dtype, size_t element_size, cf_isa isa) {
    const bool adds_floats = operation == CF_M_ADD && cf_is_float(dtype) && dtype != CF_F64;
    cf_reduction *in_vectors = adds_floats ? CF_SIMD_PICK(isa, cf_add_floats) : NULL;
    return (cf_reducer){.apply = in_vectors ? in_vectors : reduce_each,
                        .operation = operation,
                        .dtype = dtype,
                        .element_size = (uint8_t)element_size};
}
