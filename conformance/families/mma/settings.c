// The ways in which correct products differ.
#include "conformance/explain/dimensions.h"
#include "conformance/families/mma/mma.h"
#include "ops/mma/unit.h"

static bool intrinsic(const cf_call *given, const cf_target *target, size_t number, cf_text *out) {
    const cf_intrinsic *row = &cf_intrinsics[number];
    const cf_mma_unit *unit = cf_call_unit(given);
    const bool fits = row->a == unit->a && row->b == unit->b && row->c == unit->c && row->d == unit->d;
    if (row->name && fits && row->architectures & target->architecture) *out = cf_format("intrinsic: '%s'", row->name);
    return row->name;
}

// The instruction of `mma` is part of the question; that of `matmul` goes with the target.
static const char *const own_instruction[] = {"intrinsic: ~"}, *const same_instruction[] = {" "};
const cf_dimension cf_mma_dimensions[] = {{NULL, "matmul", own_instruction},
                                          {NULL, "mma", same_instruction},
                                          {"intrinsic", "matmul", .value = intrinsic, .only_distinct = true},
                                          {0}};
