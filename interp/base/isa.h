// The CPU's instruction sets. No result depends on which one runs.
#pragma once

#include "interp/base/error.h"

typedef enum { CF_ISA_SCALAR, CF_ISA_AVX2, CF_ISA_AVX512, CF_ISA_COUNT } cf_isa;

const char *cf_isa_name(cf_isa isa);
cf_isa cf_isa_best(void);

// The one that CONFORM_ISA names, else the best.
bool cf_isa_choose(cf_isa *out, cf_error *error);

// A file named *_simd.c is compiled once per vector ISA, and exports one symbol from each build.
// CF_SIMD_PICK gives that symbol's address, or NULL for the scalar ISA.
#ifdef CF_HAVE_SIMD
#define CF_SIMD_PICK(isa, avx2, avx512) ((isa) == CF_ISA_AVX512 ? &(avx512) : (isa) == CF_ISA_AVX2 ? &(avx2) : NULL)
#else
#define CF_SIMD_PICK(isa, avx2, avx512) ((void)(isa), NULL)
#endif
