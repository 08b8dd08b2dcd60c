// The suite must catch the faults of real kernels. Each is put into a runner's kernel file, one at a time.
#include "tests/support.h"

static const struct {
    const char *fault, *runner, *cases, *file, *right, *wrong;
} faults[] = {
    {"an unmasked tail", LAVAPIPE, "convert-random-T=f16*", "copy", "if (i >= COUNT) return;",
     "if (i > COUNT) return;"},
    {"a dropped tail", LAVAPIPE, "arg-compare-last-of-ragged-T=f16*", "arg_compare", "(LENGTH + TEAM - 1u) / TEAM",
     "LENGTH / TEAM"},
    {"exchanged quad directions", LAVAPIPE, "quad-swap-horizontal*", "vulkan", "subgroupQuadSwapHorizontal",
     "subgroupQuadSwapVertical"},
    {"a lost atomic", LAVAPIPE, "scatter-contention-exact*", "vulkan",
     "return atomicCompSwap(memory[address / 4u], old, updated);", "memory[address / 4u] = updated; return old;"},
    {"a store that clobbers its neighbour", LAVAPIPE, "scatter-random-ordered-T=f16*add*", "vulkan", "~(mask << shift)",
     "0u"},
    {"truncated bf16", LAVAPIPE, "scatter-random-ordered-T=bf16*add*", "formats",
     "bits_of(x) + 0x7fffu + (bits_of(x) >> 16 & 1u)", "bits_of(x)"},
    {"bf16 ties away from zero", LAVAPIPE, "scatter-contention-stalls-bf16", "formats",
     "0x7fffu + (bits_of(x) >> 16 & 1u)", "0x8000u"},
    {"an unwritten output", LAVAPIPE, "quad-swap-vertical*", "lanes", "if (present) put",
     "if (present && i != 0u) put"},

    {"the last tie winning", "cuda", "arg-compare-random-T=f16*", "arg_compare", "!beats(later, best)",
     "beats(best, later)"},
    {"an ignored index base", "cuda", "arg-compare-random-inits*", "arg_compare", "get(INDEX_T, BASE, 0u) + ", ""},
    {"a NaN that wins a maximum", "cuda", "scatter-specials-max*", "operators",
     "is_nan(t, b) || (!is_nan(t, a) && rank_of(t, a) > rank_of(t, b))", "rank_of(t, a) > rank_of(t, b)"},
    {"an ignored scatter mask", "cuda", "scatter-random-region*", "scatter", "if (is_masked(i)) continue;", ""},
    {"a swap that is not retried", "cuda", "scatter-random-atomic-T=f32*", "scatter", "while (seen != old)",
     "while (false)"},
    {"an ignored map mask", "cuda", "map-scatter-random-tiles*", "map_scatter", "if (KEEPS != 0u) ", ""},
    {"flushed f16 subnormals", "cuda", "scatter-subnormals*", "cuda", "add.rn.f16", "add.rn.ftz.f16"},
    {"truncated f16", "cuda", "convert-random-T=f16*", "cuda", "cvt.rn.f16.f32", "cvt.rz.f16.f32"},
    {"another reduction order", "cuda", "quad-reduce-horizontal-first", "lanes", "read_partner(x, look_up(STEPS, i))",
     "read_partner(x, look_up(STEPS, STEP_COUNT - 1u - i))"},
    {"inactive lanes taking part", "cuda", "subgroup-reduce-inactive*", "lanes", "ACTIVE != 0u", "false"},
    {"wave64 taken for wave32", "cuda", "subgroup-reduce-wave64*", "exchange", "mask < subgroup_size()", "true"},
    {"a missing barrier", "cuda", "subgroup-reduce-wave64*", "exchange", "= x;\n    synchronize();", "= x;"},
    {"a transposed fragment", "cuda", "fragments-mma-sync*", "fragment", "row * ROW_STRIDE + column * COLUMN_STRIDE",
     "row * COLUMN_STRIDE + column * ROW_STRIDE"},
    {"the vendor's slot order for IREE's", "cuda", "fragments-in-registers*", "mma", "look_up(operand##_ORDER, slot)",
     "slot"},
    {"a dropped K tail", "cuda", "mma-random-T=f16*", "product_mma", "k < depth; k += TILE_K",
     "k + TILE_K <= depth; k += TILE_K"},
    {"K in descending order", "cuda", "mma-random-T=f16*", "product_mma", "depth, first, k, c)",
     "depth, first, (depth - 1u) / TILE_K * TILE_K - k, c)"},
    {"a missing rescale", "cuda", "attention-random-T=f16*", "attention", "row_factor[row] = factor;",
     "row_factor[row] = 1.0f;"},
    {"a sum that is not rescaled", "cuda", "attention-random-T=f16*", "attention", "fma32(sum, factor, weight)",
     "add32(sum, weight)"},
    {"a causal mask that is off by one", "cuda", "attention-causal-top-left*", "attention", "<= diagonal + int(AFTER)",
     "< diagonal + int(AFTER)"},
    {"the other causal alignment", "cuda", "attention-causal-bottom-right*", "attention", "BOTTOM_RIGHT != 0u",
     "false"},
    {"an ignored kv_length", "cuda", "attention-nan-in-unused-keys*", "attention", "LENGTHS != 0u", "false"},
    {"a maximum of -Inf subtracted", "cuda", "attention-masked-tiles*", "attention",
     "FLASH2 != 0 && is_minus_infinity(high)", "false"},
    {"a merge that does not weigh", "cuda", "attention-random-merged*", "softmax", "mul32(b_weight, b)", "b"},
};

START_TEST(the_fault_fails_a_case) {
    const char *source =
        read_file(test_format(SOURCE_DIR "/conformance/runners/kernels/%s.kernel", faults[_i].file), NULL);
    const char *place = strstr(source, faults[_i].right);
    ck_assert_msg(place, "%s.kernel has no '%s'", faults[_i].file, faults[_i].right);
    write_text(
        test_format("%s.kernel", faults[_i].file),
        test_format("%.*s%s%s", (int)(place - source), source, faults[_i].wrong, place + strlen(faults[_i].right)));
    const outcome result = shell(STAND_IN "CONFORM_KERNELS=$PWD conform run -q '%s/cases/' --filter '%s' --runner %s",
                                 SOURCE_DIR, faults[_i].cases, faults[_i].runner);
    // A kernel that does not compile, or that crashes, would prove nothing about the cases.
    ck_assert_msg(result.status == 1 && strstr(result.output, "fail  "), "%s is not caught:\n%.1000s", faults[_i].fault,
                  result.output);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_fault_fails_a_case, faults);
    return true;
}
