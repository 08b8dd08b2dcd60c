// A byte that picks the types, then a region. The tuned paths must agree with the definition on what is accepted.
#include "interp/attributes/expression.h"
#include "interp/numbers/real.h"
#include "interp/tensors/random.h"
#include "tests/fuzz/fuzz.h"

enum { ELEMENTS = 19 };
static const char *const variables[] = {"update", "current", "candidate", "best", "s", "i0", "i1", "i2", NULL};
enum { VARIABLES = CF_COUNT(variables) - 1 };

// Any bits, small numbers, or the neighbours of the sign bit.
static uint64_t argument(cf_dtype dtype, uint64_t word) {
    const uint64_t top = (cf_all_bits(dtype) >> 1) + 1, near = word / 3 % 5 - 2;
    const uint64_t bits = word % 3 == 0 ? word : word % 3 == 1 ? near : top + near;
    return bits & (dtype == CF_BOOL ? 1 : cf_all_bits(dtype));
}

static void require_isas_agree(const cf_expression *expression, cf_dtype result, uint64_t seed) {
    uint64_t data[VARIABLES][ELEMENTS], want[ELEMENTS], got[ELEMENTS];
    cf_run_argument arguments[VARIABLES];
    for (size_t variable = 0; variable < VARIABLES; variable++) {
        arguments[variable] = (cf_run_argument){data[variable], variable == seed % VARIABLES};
        for (size_t i = 0; i < ELEMENTS; i++)
            cf_store(cf_size(expression->dtype), data[variable], i,
                     argument(expression->dtype, cf_random_word(seed, i, variable)));
    }
    const size_t done = cf_expression_run(CF_ISA_SCALAR, expression, arguments, ELEMENTS, want);
    for (cf_isa isa = CF_ISA_SCALAR + 1; isa <= cf_isa_best(); isa++) {
        require(cf_expression_run(isa, expression, arguments, ELEMENTS, got) == done);
        require(memcmp(got, want, done * cf_size(result)) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (!count) return 0;
    const cf_dtype dtype = (cf_dtype)(1 + bytes[0] / 2 % CF_BOOL);
    const cf_region_type type = {"region", variables, dtype, bytes[0] % 2 ? CF_BOOL : dtype};
    char *text = input_text(bytes + 1, count - 1);
    cf_arena arena = {0};
    cf_error error = {0};
    cf_expression expression = {0};
    if (cf_expression_parse(&expression, NULL, &(cf_node){{"case.yaml", 1, 1}, .text = text}, &type, &arena, &error)) {
        require(expression.count <= CF_MAX_TERMS);
        require_isas_agree(&expression, type.result, count);
    } else {
        require_cause(&error);
        require(error.where.column >= 1 && error.where.column <= strlen(text) + 1);
    }
    cf_arena_release(&arena);
    free(text);
    return 0;
}
