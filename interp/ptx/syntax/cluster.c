// What the blocks of a cluster send each other, and the cancelling of clusters that have not started.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define TO_PEER    "{.shared::cluster}.mbarrier::complete_tx::bytes"
#define REDUCES    ".async.relaxed.cluster" TO_PEER
#define REDUCTION  {AT(ADDRESS), B, AT(MBARRIER)}
#define RELEASES   ".async{.mmio}.release.gpu|sys{.global}"
#define RESPONSE   IN(A, CF_T_B128)

const cf_syntax cf_cluster_syntax[] = {
    {{CF_OP_ST},  ".async{.weak|cluster}" TO_PEER "{.v2|v4}", ".b32|b64|u32|u64|s32|s64|f32|f64",
     {AT(ADDRESS), IN_AS(A, CF_FIRST_TYPE, CF_IS_VECTOR), AT(MBARRIER)}, 90},
    {{CF_OP_RED}, REDUCES ".and|or|xor", ".b32",         REDUCTION, 90},
    {{CF_OP_RED}, REDUCES ".add",        ".u32|s32|u64", REDUCTION, 90},
    {{CF_OP_RED}, REDUCES ".inc|dec",    ".u32",         REDUCTION, 90},
    {{CF_OP_RED}, REDUCES ".min|max",    ".u32|s32",     REDUCTION, 90},
    {{CF_OP_ST},  RELEASES,        INTEGERS "|b8|b16|b32|b64|u8|s8|f32|f64", {AT(ADDRESS), A}, 100},
    {{CF_OP_RED}, RELEASES ".add", ".u32|s32|u64|s64",                       {AT(ADDRESS), B}, 100},

    {{CF_OP_TRY_CANCEL},   ".async{.shared::cta}.mbarrier::complete_tx::bytes{.multicast::cluster::all}", ".b128", {AT(TO), AT(MBARRIER)}, 100},
    {{CF_OP_QUERY_CANCEL}, ".is_canceled",        ".pred.b128", {D, RESPONSE}, 100},
    {{CF_OP_QUERY_CANCEL}, ".get_first_ctaid.v4", ".b32.b128",  {OUT_AS(D, CF_T_B32, CF_IS_VECTOR), RESPONSE}, 100},
    {{CF_OP_QUERY_CANCEL}, ".get_first_ctaid::x|get_first_ctaid::y|get_first_ctaid::z", ".b32.b128", {D, RESPONSE}, 100},
    {0},
};
// clang-format on
