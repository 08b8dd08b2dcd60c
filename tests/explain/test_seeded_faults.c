// The suite must catch the faults of real kernels, and `explain` must name them.
// Each is put into a runner's kernel file, one at a time.
#include "tests/support/support.h"

static const struct {
    const char *fault, *runner, *cases, *file, *right, *wrong;
    const char *named; // What `explain` says of it; NULL for the one that it cannot name.
} faults[] = {
    {"an unmasked tail", LAVAPIPE, "convert-random-T=f16*", "copy", "if (i >= COUNT) return;", "if (i > COUNT) return;",
     "out of bounds"},
    {"a dropped tail", LAVAPIPE, "arg-compare-last-of-ragged-T=f16*", "arg_compare", "(LENGTH + TEAM - 1u) / TEAM",
     "LENGTH / TEAM", "a dropped tail"},
    {"exchanged quad directions", LAVAPIPE, "quad-swap-horizontal*", "vulkan", "subgroupQuadSwapHorizontal",
     "subgroupQuadSwapVertical", "another quad direction"},
    {"a lost atomic", LAVAPIPE, "scatter-contention-exact*", "vulkan",
     "return atomicCompSwap(memory[address / 4u], old, updated);", "memory[address / 4u] = updated; return old;",
     "lost updates"},
    {"a store that clobbers its neighbour", LAVAPIPE, "scatter-random-ordered-T=f16*add*", "vulkan", "~(mask << shift)",
     "0u", "wider than its element"},
    {"truncated bf16", LAVAPIPE, "scatter-random-ordered-T=bf16*add*", "formats",
     "bits_of(x) + 0x7fffu + (bits_of(x) >> 16 & 1u)", "bits_of(x)", "truncation"},
    {"bf16 ties away from zero", LAVAPIPE, "scatter-contention-stalls-bf16", "formats",
     "0x7fffu + (bits_of(x) >> 16 & 1u)", "0x8000u", "away from zero"},
    {"an unwritten output", LAVAPIPE, "quad-swap-vertical*", "lanes", "if (present) put", "if (present && i != 0u) put",
     "never written"},

    {"the last tie winning", EMULATED, "arg-compare-random-T=f16*", "arg_compare", "!beats(later, best)",
     "beats(best, later)", "other tie rule"},
    {"an ignored index base", EMULATED, "arg-compare-random-inits*", "arg_compare", "get(INDEX_T, BASE, 0u) + ", "",
     "index_base is ignored"},
    {"a NaN that wins a maximum", EMULATED, "scatter-specials-max*", "operators",
     "is_nan(t, b) || (!is_nan(t, a) && rank_of(t, a) > rank_of(t, b))", "rank_of(t, a) > rank_of(t, b)", "a NaN wins"},
    {"an ignored scatter mask", EMULATED, "scatter-random-region*", "scatter", "if (is_masked(i)) continue;", "",
     "mask is ignored"},
    {"a swap that is not retried", EMULATED, "scatter-random-atomic-T=f32*", "scatter", "while (seen != old)",
     "while (false)"},
    {"an ignored map mask", EMULATED, "map-scatter-random-tiles*", "map_scatter", "if (KEEPS != 0u) ", "",
     "mask is ignored"},
    {"flushed f16 subnormals", EMULATED, "scatter-subnormals*", "cuda", "add.rn.f16", "add.rn.ftz.f16",
     "flushed subnormals"},
    {"truncated f16", EMULATED, "convert-random-T=f16*", "cuda", "cvt.rn.f16.f32", "cvt.rz.f16.f32", "truncation"},
    {"another reduction order", EMULATED, "quad-reduce-horizontal-first", "lanes", "read_partner(x, look_up(STEPS, i))",
     "read_partner(x, look_up(STEPS, STEP_COUNT - 1u - i))", "order [vertical, horizontal]"},
    {"inactive lanes taking part", EMULATED, "subgroup-reduce-inactive*", "lanes", "ACTIVE != 0u", "false",
     "inactive lanes take part"},
    {"wave64 taken for wave32", EMULATED, "subgroup-reduce-wave64*", "exchange", "mask < subgroup_size()", "true",
     "within 32 lanes"},
    {"a missing barrier", EMULATED, "subgroup-reduce-wave64*", "exchange", "= x;\n    synchronize();", "= x;",
     "a race on shared memory"},
    {"a transposed fragment", EMULATED, "fragments-mma-sync*", "fragment", "row * ROW_STRIDE + column * COLUMN_STRIDE",
     "row * COLUMN_STRIDE + column * ROW_STRIDE", "writes another value there"},
    {"the vendor's slot order for IREE's", EMULATED, "fragments-in-registers*", "mma", "look_up(operand##_ORDER, slot)",
     "slot", "slots of a fragment are exchanged"},
    {"a dropped K tail", EMULATED, "mma-random-T=f16*", "product_mma", "k < depth; k += TILE_K",
     "k + TILE_K <= depth; k += TILE_K", "a dropped tail of K"},
    {"K in descending order", EMULATED, "mma-random-T=f16*", "product_mma", "depth, first, k, c)",
     "depth, first, (depth - 1u) / TILE_K * TILE_K - k, c)", "descending order"},
    {"a missing rescale", EMULATED, "attention-random-T=f16*", "attention", "row_factor[row] = factor;",
     "row_factor[row] = 1.0f;", "the output is not rescaled"},
    {"a sum that is not rescaled", EMULATED, "attention-random-T=f16*", "attention", "fma32(sum, factor, weight)",
     "add32(sum, weight)", "the sum is not rescaled"},
    {"a causal mask that is off by one", EMULATED, "attention-causal-top-left*", "scoring", "<= diagonal + int(AFTER)",
     "< diagonal + int(AFTER)", "off by one"},
    {"the other causal alignment", EMULATED, "attention-causal-bottom-right*", "scoring", "BOTTOM_RIGHT != 0u", "false",
     "other causal alignment"},
    {"an ignored kv_length", EMULATED, "attention-nan-in-unused-keys*", "sequences", "LENGTHS != 0u", "false",
     "kv_length is ignored"},
    {"a maximum of -Inf subtracted", EMULATED, "attention-masked-tiles*", "attention",
     "GUARDS_MAX != 0 && is_minus_infinity(high)", "false", "-Inf is subtracted"},
    {"a merge that does not weigh", EMULATED, "attention-random-merged*", "softmax", "mul32(b_weight, b)", "b",
     "does not weigh"},
};

START_TEST(the_fault_fails_a_case) {
    const char *source =
        read_file(shell("printf %%s '%s'/conformance/*/*/%s.kernel", SOURCE_DIR, faults[_i].file).output, NULL);
    const char *place = strstr(source, faults[_i].right);
    ck_assert_msg(place, "%s.kernel has no '%s'", faults[_i].file, faults[_i].right);
    write_text(
        test_format("%s.kernel", faults[_i].file),
        test_format("%.*s%s%s", (int)(place - source), source, faults[_i].wrong, place + strlen(faults[_i].right)));
    const outcome result = shell("CONFORM_KERNELS=$PWD conform explain '%s/cases/' --filter '%s' --runner %s",
                                 SOURCE_DIR, faults[_i].cases, faults[_i].runner);
    // A kernel that does not compile, or that crashes, would prove nothing about the cases.
    ck_assert_msg(result.status == 1 && strstr(result.output, "fail  "), "%s is not caught:\n%.1000s", faults[_i].fault,
                  result.output);

    if (faults[_i].named) assert_contains(strstr(result.output, "fail  "), faults[_i].named);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_fault_fails_a_case, faults);
    return have_nvrtc();
}
