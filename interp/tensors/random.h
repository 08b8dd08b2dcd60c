// Seeded tensors. Stored cases depend on these bits: the mapping, given in docs/cases.md, must never change.
#pragma once

#include "interp/tensors/tensor.h"

typedef enum { CF_UNIFORM, CF_NORMAL, CF_INTEGERS, CF_PERMUTATION, CF_RAW_BITS, CF_EDGES, CF_BINADES } cf_distribution;

typedef struct {
    cf_distribution distribution;
    uint64_t seed;
    double low, high;         // uniform
    double mean, deviation;   // normal
    int64_t lowest, past_end; // integers; the exponents of binades
} cf_random;

// Word number `draw` of element `index`.
uint64_t cf_random_word(uint64_t seed, uint64_t index, uint64_t draw);

void cf_random_fill(const cf_random *random, cf_tensor *tensor);
