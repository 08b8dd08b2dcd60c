// Loads, stores, atomics and fences, and the instructions that steer caches.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define TYPES      INTEGERS "|b8|b16|b32|b64|b128|u8|s8|f32|f64"
#define VECTOR     "{.v2|v4|v8}"
#define EVICTION   "{.L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate}" \
                   "{.L2::evict_normal@100|L2::evict_first@100|L2::evict_last@100}"
#define PREFETCH   "{.L2::64B@75|L2::128B@75|L2::256B@80}"
#define COHERENT   "{.global|" ANY_SHARED "}"
#define WRITABLE   "global|local|param|param::func|" ANY_SHARED
#define LOADS      {OUT_AS(D, CF_FIRST_TYPE, CF_IS_VECTOR | CF_MAY_BE_WIDER), AT(ADDRESS), CACHE_POLICY}
#define STORES     {AT(ADDRESS), IN_AS(A, CF_FIRST_TYPE, CF_IS_VECTOR | CF_MAY_BE_WIDER), CACHE_POLICY}

#define OLD        OUT_AS(D, CF_FIRST_TYPE, CF_IS_VECTOR | CF_MAY_BE_DISCARDED)
#define GIVEN      IN_AS(B, CF_FIRST_TYPE, CF_IS_VECTOR)
#define ATOM       "{.relaxed|acquire|release|acq_rel}" MAYBE(SCOPE)
#define RED        "{.relaxed|release}" MAYBE(SCOPE)
#define ATOM_AND_RED(modifiers, types, sm)                                                                             \
    {{CF_OP_ATOM}, ATOM modifiers CACHE_HINT, types, {OLD, AT(ADDRESS), GIVEN, CACHE_POLICY}, sm},                     \
    {{CF_OP_RED},  RED modifiers CACHE_HINT,  types, {AT(ADDRESS), GIVEN, CACHE_POLICY},      sm}

const cf_syntax cf_memory_syntax[] = {
    {{CF_OP_LD},  "{.weak}{.const|param::entry|" WRITABLE "}{.ca|cg|cs|lu|cv}" EVICTION CACHE_HINT PREFETCH VECTOR, TYPES, LOADS},
    {{CF_OP_LD},  ".global.nc{.ca|cg|cs}" EVICTION CACHE_HINT PREFETCH VECTOR,               TYPES, LOADS},
    {{CF_OP_LD},  ".volatile" COHERENT PREFETCH VECTOR,                 TYPES, LOADS},
    {{CF_OP_LD},  ".volatile.local" VECTOR,                                                  TYPES, LOADS, .since = 91},
    {{CF_OP_LD},  ".relaxed|acquire" SCOPE COHERENT EVICTION CACHE_HINT PREFETCH VECTOR,     TYPES, LOADS},
    {{CF_OP_LD},  ".mmio.relaxed.sys{.global}",                                              TYPES, LOADS},
    {{CF_OP_LDU}, "{.global}{.v2|v4}",                                                       TYPES, LOADS},
    {{CF_OP_ST},  "{.weak}{." WRITABLE "}{.wb|cg|cs|wt}" EVICTION CACHE_HINT VECTOR,         TYPES, STORES},
    {{CF_OP_ST},  ".volatile" COHERENT VECTOR,                          TYPES, STORES},
    {{CF_OP_ST},  ".volatile.local" VECTOR,                                                  TYPES, STORES, .since = 91},
    {{CF_OP_ST},  ".relaxed|release" SCOPE COHERENT EVICTION CACHE_HINT VECTOR,              TYPES, STORES},
    {{CF_OP_ST},  ".mmio.relaxed.sys{.global}",                                              TYPES, STORES},

    ATOM_AND_RED(COHERENT ".and|or|xor",              ".b32|b64",                     0),
    ATOM_AND_RED(COHERENT ".add",                     ".u32|s32|u64|f32|f64",         0),
    ATOM_AND_RED(COHERENT ".inc|dec",                 ".u32",                         0),
    ATOM_AND_RED(COHERENT ".min|max",                 ".u32|s32|u64|s64",             0),
    ATOM_AND_RED(COHERENT ".add.noftz",               HALVES "|bf16@90|bf16x2@90",    0),
    ATOM_AND_RED("{.global}.add.v2|v4",               ".f32",                         90),
    ATOM_AND_RED("{.global}.add|min|max.noftz.v2|v4|v8", ".f16|bf16",                 90),
    ATOM_AND_RED("{.global}.add|min|max.noftz.v2|v4", ".f16x2|bf16x2",                90),
    {{CF_OP_ATOM}, ATOM COHERENT ".exch" CACHE_HINT, ".b32|b64|b128@90", {OLD, AT(ADDRESS), GIVEN, CACHE_POLICY}},
    {{CF_OP_ATOM}, ATOM COHERENT ".cas",             BITS "|b128@90",    {OLD, AT(ADDRESS), GIVEN, C}},

    {{CF_OP_FENCE},               "{.sc|acq_rel|acquire|release}" SCOPE, ""},
    {{CF_OP_FENCE},               ".acquire.sync_restrict::shared::cluster.cluster", "", {0}, 90},
    {{CF_OP_FENCE},               ".release.sync_restrict::shared::cta.cluster", "", {0}, 90},
    {{CF_OP_FENCE_MBARRIER_INIT}, ".release.cluster", "", {0}, 90},
    {{CF_OP_FENCE_PROXY, CF_OP_MEMBAR_PROXY}, ".alias", ""},
    {{CF_OP_FENCE_PROXY},         ".async{.global|shared::cta|shared::cluster}", "", {0}, 90},
    {{CF_OP_FENCE_PROXY},         ".tensormap::generic.release" SCOPE, "", {0}, 90},
    {{CF_OP_FENCE_PROXY},         ".tensormap::generic.acquire" SCOPE, "", {AT(ADDRESS), LITERAL(SIZE)}, 90},
    {{CF_OP_FENCE_PROXY},         ".async::generic.acquire.sync_restrict::shared::cluster.cluster", "", {0}, 90},
    {{CF_OP_FENCE_PROXY},         ".async::generic.release.sync_restrict::shared::cta.cluster", "", {0}, 90},
    {{CF_OP_MEMBAR},              ".cta|gl|sys", ""},

    {{CF_OP_PREFETCH},      "{.global|local}.L1|L2",                    "", {AT(ADDRESS)}},
    {{CF_OP_PREFETCH},      "{.global}.L2::evict_last|L2::evict_normal", "", {AT(ADDRESS)}, 80},
    {{CF_OP_PREFETCH},      "{.const|param}.tensormap",                 "", {AT(ADDRESS)}, 90},
    {{CF_OP_PREFETCHU},     ".L1",                                      "", {AT(ADDRESS)}},
    {{CF_OP_APPLYPRIORITY}, "{.global}.L2::evict_normal",               "", {AT(ADDRESS), LITERAL(SIZE)}, 80},
    {{CF_OP_DISCARD},       "{.global}.L2",                             "", {AT(ADDRESS), LITERAL(SIZE)}, 80},
    {0},
};
// clang-format on
