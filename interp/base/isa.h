// The CPU's instruction sets. No result depends on which one runs.
#pragma once

#include "interp/base/error.h"

// A file named *_simd.c is compiled once per vector ISA, and exports one symbol from each build. CF_OF_EACH_ISA
// declares those, each with a suffix such as [] or none. CF_SIMD_PICK gives one's address, or NULL for the scalar ISA.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.
#if defined(__x86_64__)
typedef enum { CF_ISA_SCALAR, CF_ISA_AVX2, CF_ISA_AVX512, CF_ISA_COUNT } cf_isa;
#define CF_ISA_NAMES "scalar", "avx2", "avx512"
#define CF_OF_EACH_ISA(name, suffix) name##_avx2 suffix, name##_avx512 suffix
#define CF_SIMD_PICK(isa, name) ((isa) == CF_ISA_AVX512 ? &name##_avx512 : (isa) == CF_ISA_AVX2 ? &name##_avx2 : NULL)
#elif defined(__aarch64__)
typedef enum { CF_ISA_SCALAR, CF_ISA_NEON, CF_ISA_COUNT } cf_isa;
#define CF_ISA_NAMES "scalar", "neon"
#define CF_OF_EACH_ISA(name, suffix) name##_neon suffix
#define CF_SIMD_PICK(isa, name) ((isa) == CF_ISA_NEON ? &name##_neon : NULL)
#else
typedef enum { CF_ISA_SCALAR, CF_ISA_COUNT } cf_isa;
#define CF_ISA_NAMES "scalar"
#define CF_OF_EACH_ISA(name, suffix) name##_absent suffix
#define CF_SIMD_PICK(isa, name) ((void)(isa), NULL)
#endif
// NOLINTEND(bugprone-macro-parentheses)

const char *cf_isa_name(cf_isa isa);
cf_isa cf_isa_best(void);

// The one that CONFORM_ISA names, else the best.
bool cf_isa_choose(cf_isa *out, cf_error *error);
