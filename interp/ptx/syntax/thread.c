// What threads do together: exchanges within a warp, barriers and mbarriers.
#include "interp/ptx/syntax/rows.h"

// clang-format off
#define MEMBERS    IN(MEMBERS, CF_T_U32)
#define UNTIL_VOLTA .removed = {64, 70}
#define BARRIER    IN(BARRIER, CF_T_U32)
#define COUNT      IN(COUNT, CF_T_U32)
#define MAY_COUNT  OPTIONAL(COUNT, CF_T_U32)
#define BARRIERS(modifiers, types, ...)                                                                                \
    {{CF_OP_BAR},     "{.cta}" modifiers,              types, {__VA_ARGS__}},                                          \
    {{CF_OP_BARRIER}, "{.cta}" modifiers "{.aligned}", types, {__VA_ARGS__}}

#define ARRIVALS   {CF_OP_MBARRIER_ARRIVE, CF_OP_MBARRIER_ARRIVE_DROP}
#define STATE      OUT_AS(D, CF_T_U64, CF_MAY_BE_DISCARDED)
#define MBARRIER   AT(MBARRIER)
#define NEAR       "{.cta|cluster@90}"
#define RELEASES   "{.release|relaxed@90}" NEAR "{." ANY_SHARED "}"
#define ACQUIRES   "{.acquire|relaxed@90}" NEAR MAYBE(OWN_SHARED)
#define COMPLETED  OUT(D, CF_T_PRED)

const cf_syntax cf_thread_syntax[] = {
    {{CF_OP_SHFL},  ".sync.up|down|bfly|idx",   ".b32",     {D, OR_PREDICATE, A, B, C, MEMBERS}},
    {{CF_OP_SHFL},  ".up|down|bfly|idx",        ".b32",     {D, OR_PREDICATE, A, B, C}, UNTIL_VOLTA},
    {{CF_OP_VOTE},  ".sync.all|any|uni",        ".pred",    {D, A, MEMBERS}},
    {{CF_OP_VOTE},  ".all|any|uni",             ".pred",    {D, A}, UNTIL_VOLTA},
    {{CF_OP_VOTE},  ".sync.ballot",             ".b32",     {D, IN(A, CF_T_PRED), MEMBERS}},
    {{CF_OP_VOTE},  ".ballot",                  ".b32",     {D, IN(A, CF_T_PRED)}, UNTIL_VOLTA},
    {{CF_OP_MATCH}, ".sync.any",                ".b32|b64", {OUT(D, CF_T_U32), A, MEMBERS}},
    {{CF_OP_MATCH}, ".sync.all",                ".b32|b64", {OUT_AS(D, CF_T_U32, CF_MAY_BE_DISCARDED), OR_PREDICATE, A, MEMBERS}},
    {{CF_OP_REDUX}, ".sync.add|min|max",        ".u32|s32", {D, A, MEMBERS}, 80},
    {{CF_OP_REDUX}, ".sync.and|or|xor",         ".b32",     {OUT(D, CF_T_U32), IN(A, CF_T_U32), MEMBERS}, 80},
    {{CF_OP_REDUX}, ".sync.min|max{.abs}{.NaN}", ".f32",    {D, A, MEMBERS}, 100, CF_SM100},
    {{CF_OP_ELECT}, ".sync",                    "",         {OUT_AS(D, CF_T_U32, CF_MAY_BE_DISCARDED), OUT_AS(P, CF_T_PRED, CF_FOLLOWS_BAR), MEMBERS}, 90},
    {{CF_OP_ACTIVEMASK},    "",                 ".b32",     {D}},
    {{CF_OP_BAR_WARP_SYNC}, "",                 "",         {IN(MEMBERS, CF_T_U32)}},

    BARRIERS(".sync",       "",      BARRIER, MAY_COUNT),
    BARRIERS(".arrive",     "",      BARRIER, COUNT),
    BARRIERS(".red.popc",   ".u32",  D, BARRIER, MAY_COUNT, IN(C, CF_T_PRED)),
    BARRIERS(".red.and|or", ".pred", D, BARRIER, MAY_COUNT, IN(C, CF_T_PRED)),
    {{CF_OP_BARRIER_CLUSTER_ARRIVE}, "{.release|relaxed}{.aligned}", "", {0}, 90},
    {{CF_OP_BARRIER_CLUSTER_WAIT},   "{.acquire}{.aligned}",         "", {0}, 90},

    {{CF_OP_MBARRIER_INIT},  MAYBE(OWN_SHARED),     ".b64", {MBARRIER, COUNT}, 80},
    {{CF_OP_MBARRIER_INVAL}, MAYBE(OWN_SHARED),     ".b64", {MBARRIER}, 80},
    {ARRIVALS,               RELEASES,              ".b64", {STATE, MBARRIER, {CF_O_COUNT, CF_T_U32, CF_IS_READ | CF_IS_OPTIONAL, .min_sm = 90}}, 80},
    {ARRIVALS,               ".expect_tx" RELEASES, ".b64", {STATE, MBARRIER, IN(SIZE, CF_T_U32)}, 90},
    {ARRIVALS,               ".noComplete{.release}{.cta}" MAYBE(OWN_SHARED), ".b64", {STATE, MBARRIER, COUNT}, 80},
    {{CF_OP_MBARRIER_EXPECT_TX, CF_OP_MBARRIER_COMPLETE_TX}, "{.relaxed}" NEAR "{." ANY_SHARED "}", ".b64", {MBARRIER, IN(SIZE, CF_T_U32)}, 90},
    {{CF_OP_MBARRIER_TEST_WAIT}, ACQUIRES,           ".b64", {COMPLETED, MBARRIER, IN(PHASE, CF_T_U64)}, 80},
    {{CF_OP_MBARRIER_TEST_WAIT}, ".parity" ACQUIRES, ".b64", {COMPLETED, MBARRIER, IN(PHASE, CF_T_U32)}, 80},
    {{CF_OP_MBARRIER_TRY_WAIT},  ACQUIRES,           ".b64", {COMPLETED, MBARRIER, IN(PHASE, CF_T_U64), OPTIONAL(TIME, CF_T_U32)}, 90},
    {{CF_OP_MBARRIER_TRY_WAIT},  ".parity" ACQUIRES, ".b64", {COMPLETED, MBARRIER, IN(PHASE, CF_T_U32), OPTIONAL(TIME, CF_T_U32)}, 90},
    {{CF_OP_MBARRIER_PENDING_COUNT},   "",           ".b64", {OUT(D, CF_T_U32), IN(A, CF_T_U64)}, 80},
    {{CF_OP_CP_ASYNC_MBARRIER_ARRIVE}, "{.noinc}" MAYBE(OWN_SHARED), ".b64", {MBARRIER}, 80},
    {0},
};
// clang-format on
