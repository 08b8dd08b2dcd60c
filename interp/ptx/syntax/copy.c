// Asynchronous copies, of plain memory and of tensors, and the tensors' maps.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define SIZE         IN(SIZE, CF_T_U32)
#define BLOCKS       IN_WITH(CF_M_MULTICAST, BLOCKS, CF_T_U16)
#define BOX          AT(MAP), IN_AS(COORDINATES, CF_T_S32, CF_IS_LIST | CF_IS_IN_BRACKETS)
#define TILE         ".1d|2d|3d|4d|5d{.tile}"
#define PIXELS       ".3d|4d|5d.im2col|im2col::w@100|im2col::w::128@100"
#define OFFSETS      IN_AS(OFFSETS, CF_T_U16, CF_IS_LIST)
#define PAIRS        "{.cta_group::1@100|cta_group::2@100}"
#define FROM_GLOBAL  ".global.mbarrier::complete_tx::bytes{.multicast::cluster}" CACHE_HINT
#define LOAD         ".shared::cta|shared::cluster" FROM_GLOBAL
#define GATHER(to)   ".2d.tile::gather4" to FROM_GLOBAL PAIRS
#define TO_PEER      ".shared::cluster.shared::cta.mbarrier::complete_tx::bytes"
#define PEER_COPY    {AT(TO), AT(FROM), SIZE, AT(MBARRIER)}
#define PREFETCH     ".L2.global" CACHE_HINT
#define REDUCTIONS   ".add|and|or|xor|min|max|inc|dec"
#define BOX_LOAD     {AT(TO), BOX, AT(MBARRIER), BLOCKS, CACHE_POLICY}
#define BOX_STORE    {BOX, AT(FROM), CACHE_POLICY}
#define STORE        ".global.shared::cta.bulk_group" CACHE_HINT
#define BULK_STORE   {AT(TO), AT(FROM), SIZE, CACHE_POLICY}
#define REPLACE      ".tile{.global|shared::cta}.b1024"

const cf_syntax cf_copy_syntax[] = {
    // The source's size may also be a predicate, which makes it 0.
    {{CF_OP_CP_ASYNC}, ".ca|cg" OWN_SHARED ".global" CACHE_HINT "{.L2::64B|L2::128B|L2::256B}", "",
     {AT(TO), AT(FROM), LITERAL(SIZE), OPTIONAL(SOURCE_SIZE, CF_ANY_TYPE), CACHE_POLICY}, 80},
    {{CF_OP_CP_ASYNC_COMMIT_GROUP, CF_OP_CP_ASYNC_WAIT_ALL}, "", "", {0}, 80},
    {{CF_OP_CP_ASYNC_WAIT_GROUP},        "",        "", {LITERAL(COUNT)}, 80},
    {{CF_OP_CP_ASYNC_BULK_COMMIT_GROUP}, "",        "", {0}, 90},
    {{CF_OP_CP_ASYNC_BULK_WAIT_GROUP},   "{.read}", "", {LITERAL(COUNT)}, 90},

    {{CF_OP_CP_ASYNC_BULK},          LOAD,                     "", {AT(TO), AT(FROM), SIZE, AT(MBARRIER), BLOCKS, CACHE_POLICY}, 90},
    {{CF_OP_CP_ASYNC_BULK},          STORE,                    "", BULK_STORE, 90},
    {{CF_OP_CP_ASYNC_BULK_PREFETCH}, ".L2.global" CACHE_HINT,  "", {AT(FROM), SIZE, CACHE_POLICY}, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   STORE ".and|or|xor",      ".b32|b64",                  BULK_STORE, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   STORE ".add",             ".u32|s32|u64|f32|f64",      BULK_STORE, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   STORE ".add.noftz",       ".f16|bf16",                 BULK_STORE, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   STORE ".inc|dec",         ".u32",                      BULK_STORE, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   STORE ".min|max",         ".u32|s32|u64|s64|f16|bf16", BULK_STORE, 90},
    {{CF_OP_CP_ASYNC_BULK},          TO_PEER,                  "",                          PEER_COPY, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   TO_PEER ".and|or|xor",    ".b32",                      PEER_COPY, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   TO_PEER ".add",           ".u32|s32|u64",              PEER_COPY, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   TO_PEER ".inc|dec",       ".u32",                      PEER_COPY, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK},   TO_PEER ".min|max",       ".u32|s32",                  PEER_COPY, 90},
    {{CF_OP_ST_BULK},                "{.weak}{.shared::cta}",  "", {AT(TO), IN(SIZE, CF_ANY_TYPE), LITERAL(A)}, 100},

    {{CF_OP_CP_ASYNC_BULK_TENSOR},          TILE LOAD PAIRS,                             "", BOX_LOAD, 90},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          GATHER(".shared::cta"),                      "", BOX_LOAD, 100},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          GATHER(".shared::cluster"),                  "", BOX_LOAD, 100, CF_SM100},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          PIXELS LOAD PAIRS,                           "", {AT(TO), BOX, AT(MBARRIER), OFFSETS, BLOCKS, CACHE_POLICY}, 90},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          TILE STORE,                                  "", BOX_STORE, 90},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          ".2d.tile::scatter4" STORE,                  "", BOX_STORE, 100, CF_SM100},
    {{CF_OP_CP_ASYNC_BULK_TENSOR},          ".3d|4d|5d.im2col_no_offs" STORE,            "", BOX_STORE, 90},
    {{CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR}, TILE PREFETCH,                               "", {BOX, CACHE_POLICY}, 90},
    {{CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR}, ".2d.tile::gather4" PREFETCH,                "", {BOX, CACHE_POLICY}, 100, CF_SM100},
    {{CF_OP_CP_ASYNC_BULK_PREFETCH_TENSOR}, PIXELS PREFETCH,                             "", {BOX, OFFSETS, CACHE_POLICY}, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK_TENSOR},   TILE STORE REDUCTIONS,                       "", BOX_STORE, 90},
    {{CF_OP_CP_REDUCE_ASYNC_BULK_TENSOR},   ".3d|4d|5d.im2col_no_offs" STORE REDUCTIONS, "", BOX_STORE, 90},

    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".global_address", ".b64", {AT(MAP), A}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".rank",           ".b32", {AT(MAP), A}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".global_stride",  ".b64", {AT(MAP), LITERAL(AXIS), A}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".box_dim|global_dim|element_stride", ".b32", {AT(MAP), LITERAL(AXIS), IN(A, CF_T_U32)}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".elemtype|interleave_layout|swizzle_mode|fill_mode", ".b32", {AT(MAP), LITERAL(A)}, 90, HOPPER_AND_BLACKWELL},
    {{CF_OP_TENSORMAP_REPLACE}, REPLACE ".swizzle_atomicity", ".b32", {AT(MAP), LITERAL(A)}, 100, BLACKWELL},
    {{CF_OP_TENSORMAP_CP_FENCEPROXY}, ".global.shared::cta.tensormap::generic.release" SCOPE ".sync.aligned", "",
     {AT(TO), AT(FROM), LITERAL(SIZE)}, 90},
    {0},
};
// clang-format on
