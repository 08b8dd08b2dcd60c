// Files as people and their editors save them give the same result as clean ones.
#include "tests/support/support.h"

#define BOM "printf '\\357\\273\\277'; cat"
#define CRLF "sed 's/$/\\r/'"
#define TRAILING_BLANKS "sed 's/$/  /'"
#define NO_LAST_NEWLINE "head -c -1"
#define NAMED_VALUES                                                                                                   \
    "dtype|target|op|to|out_dtype|rounding|compare|combiner|comparator|direction|order|recipe|causal|layout|exp2|"     \
    "empty_row|instr|intrinsic|dist|iota|unique_indices"
#define RUN "conform run --runner none "

// Filters from a clean file to a saved one.
static const char *const case_edits[] = {
    CRLF,
    BOM,
    TRAILING_BLANKS,
    NO_LAST_NEWLINE,
    "iconv -f UTF-8 -t UTF-16",
    "sed -E 's/^about: ([A-Z])/about: Größe, 大きさ, 🙂. \\1/'",
    "sed -E 's/^(tags|attrs|inputs): ?/\\1: \\&\\1 /'",
    ("sed -E 's/\\b(" NAMED_VALUES "): ([a-z0-9_.]+)([,}]|$)/\\1: \\U\\2\\E\\3/g'"),
    "sed -E 's/\\b(data|bits): (\\[[^$:#]*\\])/\\1: \\U\\2/g'",
};

START_TEST(the_suite_gives_the_same_verdicts) {
    const outcome clean = shell("cp -r '%s'/yaml-cases clean && grep -L '^expect' clean/*/*.yaml | xargs rm && "
                                "rm clean/*/shapes.yaml && cp -r clean saved && " RUN "clean",
                                SOURCE_DIR);
    assert_status(clean, 0);
    const outcome saved = shell("for f in clean/*/*.yaml; do { %s; } <$f >saved/${f#*/}; done; "
                                "! diff -r clean saved >/dev/null && " RUN "saved",
                                case_edits[_i]);
    assert_status(saved, 0);
    ck_assert_msg(strcmp(saved.output, clean.output) == 0, "other verdicts after: %s", case_edits[_i]);
}
END_TEST

#define PRODUCT                                                                                                        \
    "name: product\nop: matmul\ninputs:\n  a: {dtype: f16, shape: [4, 4], random: {dist: normal, seed: 1}}\n"          \
    "  b: {dtype: f16, shape: [4, 4], random: {dist: normal, seed: 2}}\nexpect: {d: {fill: 0}}\n"

static const char *const text_edits[] = {CRLF, BOM, TRAILING_BLANKS, NO_LAST_NEWLINE};

START_TEST(targets_baselines_and_results_read_the_same) {
    write_text("a.yaml", PRODUCT);
    write_text("clean/target", "name: coarse\nlike: sm_90\nrules:\n  - {inputs: f16, block: 4, alignment_bits: 9}\n");
    write_text("clean/baseline", "version 1\n# Größe\nproduct  reference  not zero\n");
    const outcome result =
        shell(RUN "a.yaml --target clean/target --baseline clean/baseline --out clean && mkdir saved && "
                  "for f in target baseline results.json; do { %s; } <clean/$f >saved/$f; done && " RUN
                  "a.yaml --target saved/target --baseline saved/baseline --out again && "
                  "conform diff --strict saved again && grep -c '\"reason\": \"not zero\"' again/results.json",
              text_edits[_i]);
    assert_status(result, 0);
    assert_contains(result.output, "no changes");
}
END_TEST

START_TEST(anchors_and_merges_stand_for_their_text) {
    const cf_case *written = run_case(PRODUCT, CF_ISA_SCALAR);
    const cf_case *merged = run_case("op: matmul\ninputs:\n"
                                     "  a: &a {dtype: f16, shape: [&n 4, *n], random: &r {dist: normal, seed: 1}}\n"
                                     "  b: {random: {<<: [*r], seed: 2}, <<: *a}\n",
                                     CF_ISA_SCALAR);
    assert_same_bits(tensor_of(written, "d"), tensor_of(merged, "d"), "merged");
}
END_TEST

START_TEST(paths_and_descriptions_may_be_in_any_script) {
    write_text("a.yaml", PRODUCT);
    write_text("Prüfung 試験/größe.yaml", "about: Größe, 大きさ\nop: convert\nattrs: {to: f16}\n"
                                          "inputs: {value: {file: данные/inputs.safetensors, key: a}}\n"
                                          "expect: {result: {file: данные/inputs.safetensors, key: b}}\n");
    const outcome result =
        shell("conform eval a.yaml --out . && mv product Pr*/ && (cd Pr* && mv product данные) && " RUN
              "Pr* --out 結果 | sed -n 's/  replay: .*/& --runner none/; s/  replay: //p' | sh; cat 結果/results.json");
    assert_contains(result.output, "result: 16 of 16 elements differ");
    assert_contains(result.output, "\nfail  gr");
    assert_contains(result.output, "\"file\": \"Prüfung 試験/größe.yaml\"");
    assert_contains(result.output, "\"about\": \"Größe, 大きさ\"");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_suite_gives_the_same_verdicts, case_edits);
    ADD_TABLE_TEST(tests, targets_baselines_and_results_read_the_same, text_edits);
    tcase_add_test(tests, anchors_and_merges_stand_for_their_text);
    tcase_add_test(tests, paths_and_descriptions_may_be_in_any_script);
    return true;
}
