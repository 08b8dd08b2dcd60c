#include "interp/base/isa.h"

#include "interp/base/text.h"

#include <stdlib.h>

const char *cf_isa_name(cf_isa isa) {
    static const char *const names[CF_ISA_COUNT] = {CF_ISA_NAMES};
    return names[isa];
}

cf_isa cf_isa_best(void) {
#ifdef __x86_64__
    // Every CPU with AVX2 and FMA has F16C.
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return CF_ISA_SCALAR;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return CF_ISA_AVX512;
    return CF_ISA_AVX2;
#else
    return CF_ISA_COUNT - 1; // Every aarch64 CPU has NEON.
#endif
}

bool cf_isa_choose(cf_isa *out, cf_error *error) {
    const char *forced = getenv("CONFORM_ISA");
    const cf_isa best = cf_isa_best();
    *out = best;
    if (!forced || !*forced) return true;
    for (cf_isa isa = CF_ISA_SCALAR; isa < CF_ISA_COUNT; isa++) {
        if (!cf_spelled(cf_isa_name(isa), forced)) continue;
        *out = isa;
        return isa <= best ||
               cf_fail(error, CF_NOWHERE, "CONFORM_ISA is %s, but this CPU's best is %s", forced, cf_isa_name(best));
    }
    cf_text names = cf_format("scalar");
    for (cf_isa isa = CF_ISA_SCALAR + 1; isa < CF_ISA_COUNT; isa++)
        cf_append(&names, "%s%s", isa + 1 < CF_ISA_COUNT ? ", " : " or ", cf_isa_name(isa));
    return cf_fail(error, CF_NOWHERE, "CONFORM_ISA must be %s, not '%.80s'", names.text, forced);
}
