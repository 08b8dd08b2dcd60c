// Small matrix products on one thread, for ops that have other steps between them.
#pragma once

#include "interp/units/matrix/tuned/tile.h"

typedef struct {
    cf_mma_engine engine;
    char *strips, *panel; // NULL on the scalar ISA, which takes the definition.
} cf_multiplier;

// For a unit that accumulates in f32 or f64.
bool cf_multiplier_init(cf_multiplier *multiplier, const cf_mma_unit *unit, cf_isa isa, cf_arena *arena,
                        cf_error *error);
// The unit that multiplies and adds in f64.
cf_mma_unit cf_f64_unit(void);

typedef struct {
    size_t m, n, k;
} cf_product_size;

// Adds a * b to c, which is [m][n] in the accumulator's dtype.
void cf_add_product(const cf_multiplier *multiplier, cf_matrix a, cf_matrix b, cf_product_size size, void *c);
// The same from zero.
void cf_set_product(const cf_multiplier *multiplier, cf_matrix a, cf_matrix b, cf_product_size size, void *c);
