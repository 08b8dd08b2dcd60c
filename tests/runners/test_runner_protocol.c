// What `conform run` makes of a runner's answers, good and bad.
#include "tests/support/support.h"

#define WIDEN(values) "op: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, " values "}}\n"
#define SMALL WIDEN("data: [1, 2]")
#define LARGE WIDEN("shape: [100], iota: true")
#define EXPECTING SMALL "expect: {result: {data: [1, 2]}}\n"
// 2048 + 1 + 1 in f16 is 2048 or 2050.
#define SUM(first, rest)                                                                                               \
    "op: scatter\nattrs: {dimension_map: [0], unique_indices: false, combiner: add}\ninputs:\n"                        \
    "  {updates: {dtype: f16, data: [" first "]}, indices: {dtype: i32, data: [0, 0, 0]}, "                            \
    "original: {dtype: f16, data: [0]}}\n" rest

// o/a holds the answer to a.yaml, and o/b the answer to b.yaml.
#define PREPARE                                                                                                        \
    "conform eval a.yaml b.yaml --out o --format npy >/dev/null && for c in a b; do "                                  \
    "mv o/$c/expected.safetensors o/$c/outputs.safetensors; done; "
#define RUN "conform run a.yaml --runner "
#define GIVE(name) "cp o/" name "/outputs.safetensors"
#define ORIGIN(json) "echo '" json "' >o/a/runner.json; "
#define ALTERNATE "'cmd:f() { if mkdir seen; then " GIVE("a") " \"$1\"; else " GIVE("b") " \"$1\"; fi; }; f' --repeat 2"

static const struct {
    const char *a, *b, *command;
    int status;
    const char *output[2];
} uses[] = {
    {SMALL, SMALL, RUN "dir:o", 0, {"files of unstated origin", "1 passed, 0 failed, 0 skipped"}},
    {SMALL, WIDEN("data: [1, 3]"), GIVE("b") " o/a; " RUN "dir:o", 1, {"1 of 2 elements", "--runner dir:o\n"}},
    {SMALL, WIDEN("data: [1]"), GIVE("b") " o/a; " RUN "dir:o", 1, {"error a"}},
    {SMALL, SMALL, "rm o/a/outputs*; cp o/a/expected/result.npy o/a; " RUN "dir:o", 0},
    {SMALL, SMALL, "cp o/a/expected/result.npy o/a; " RUN "dir:o", 1, {"keep one form"}},
    {SMALL, SMALL, "conform eval a.yaml --out e; " RUN "dir:e", 1, {"'result' is missing"}},
    {SMALL, SMALL, "truncate -s -1 o/a/outputs*; " RUN "dir:o", 1, {"error a"}},
    {EXPECTING, SMALL, RUN "dir:absent", 3, {"absent is not a folder", "1 passed"}},
    {EXPECTING, SMALL, "rm -r o/a; " RUN "dir:o", 3, {"no folder for any of these cases"}},
    {SMALL,
     EXPECTING,
     "rm -r o/b; " RUN "dir:o b.yaml",
     0,
     {"no folder for this case", "2 passed, 0 failed, 1 skipped"}},
    {SMALL, WIDEN("data: [1, 3]"), "cp b.yaml a.yaml; " RUN "dir:o", 1, {"is stale"}},
    {SMALL, "about: Words change nothing.\n" SMALL, "cp b.yaml a.yaml; " RUN "dir:o", 0},
    {SMALL, SMALL, ORIGIN("{\"digest\": \"0\"}") RUN "dir:o", 1, {"is stale"}},
    {SMALL, SMALL, ORIGIN("{\"version\": 2}") RUN "dir:o", 1, {"format version 2"}},
    {SMALL, SMALL, ORIGIN("{") RUN "dir:o", 1, {"runner.json"}},
    {SMALL, SMALL, ORIGIN("{\"kind\": \"software\", \"device\": \"\\u001b\"}") RUN "dir:o", 0, {"software driver, ?"}},
    {SMALL, SMALL, ORIGIN("{\"target\": \"H100\"}") RUN "dir:o", 0, {"sm_90"}},
    {"target: sm_80\n" SMALL, SMALL, ORIGIN("{\"target\": \"H100\"}") RUN "dir:o", 3, {"the case is for sm_80"}},
    {SUM("2048, 1, 1", ""), SUM("1, 1, 2048", ""), GIVE("b") " o/a; " RUN "dir:o", 1},
    {SUM("2048, 1, 1", "compare: allowed"), SUM("1, 1, 2048", ""), GIVE("b") " o/a; " RUN "dir:o", 0},
    {SUM("2048, 1, 1", "compare: allowed"), SUM("2, 2, 2048", ""), GIVE("b") " o/a; " RUN "dir:o", 1},

    {SMALL, SMALL, "mkdir \"it's \\$x\"; TMPDIR=\"it's \\$x\" " RUN "'cmd:" GIVE("a") "' && rmdir it*", 0},
    {SMALL, SMALL, RUN "'cmd:f() { cp \"$1\"/expected.safetensors \"$1\"/outputs.safetensors; }; f'", 1},
    {SMALL, SMALL, RUN "cmd:true", 1, {"'result' is missing"}},
    {SMALL, SMALL, RUN "'cmd:echo broken; false'", 1, {"exit status 1", "broken"}},
    {SMALL, SMALL, RUN "'cmd:echo not mine; exit 77; :'", 3, {"not mine)"}},
    {SMALL, SMALL, RUN "'cmd:kill -SEGV $$; :'", 1, {"crash a", "signal 11"}},
    {SMALL, SMALL, RUN "'cmd:sleep 100; :' --timeout 0.1", 1, {"timeout a"}},
    {SMALL,
     SMALL,
     RUN "'cmd:f() { case $1 in */a) kill -KILL $$; esac; " GIVE("b") " \"$1\"; }; f' b.yaml",
     1,
     {"crash a", "pass  b"}},
    {SMALL, SMALL, RUN ALTERNATE, 0},
    {SMALL, WIDEN("data: [1, 3]"), RUN ALTERNATE, 1, {"flaky a", "differs between runs 1 and 2"}},
    {SUM("2048, 1, 1", "compare: allowed"), SUM("1, 1, 2048", ""), RUN ALTERNATE, 0},

    {LARGE,
     SMALL,
     RUN "dir:o --record recordings/mine >/dev/null && ls recordings/mine/a && conform run a.yaml | grep recording",
     0,
     {"runner.json\npass  a  (recording:mine"}},
    {LARGE,
     SMALL,
     RUN "dir:o --record r; sed -i 's/\"result\": \"./\"result\": \"x/' r/a/runner.json; " RUN "dir:r",
     1,
     {"fail  a", "digest"}},
    {LARGE,
     WIDEN("shape: [100], fill: 0"),
     GIVE("b") " o/a; " RUN "dir:o --record r >/dev/null; " RUN "dir:r",
     1,
     {"99 of 100"}},
    {SMALL, SMALL, RUN "auto --record r", 2, {"exactly one --runner"}},
    {SMALL, SMALL, RUN "opencl", 2, {"unknown runner"}},
    {EXPECTING, SMALL, "CUDA_VISIBLE_DEVICES= " RUN "cuda", 3, {"the runner cuda is unavailable: ", "1 passed"}},
    {SMALL, SMALL, RUN "vulkan:nonesuch", 3, {"no device matches 'nonesuch'"}},
    {SMALL, SMALL, "VK_DRIVER_FILES=absent VK_ICD_FILENAMES=absent " RUN "vulkan", 3, {"vulkan is unavailable: "}},
    {SMALL, SMALL, "conform list devices", 0, {"\ncuda ", "llvmpipe"}},
};

START_TEST(answers_get_their_verdict) {
    write_text("a.yaml", uses[_i].a);
    write_text("b.yaml", uses[_i].b);
    const outcome result = shell(PREPARE "%s", uses[_i].command);
    assert_status(result, uses[_i].status);
    for (size_t i = 0; i < 2 && uses[_i].output[i]; i++) assert_contains(result.output, uses[_i].output[i]);
}
END_TEST

// Stored recordings hold these digests, so they may never change. They are snapshots.
START_TEST(digests_stay_as_released) {
    write_text("a.yaml", LARGE);
    write_text("b.yaml", SMALL);
    const outcome result = shell(PREPARE RUN "dir:o --record r; cat r/a/runner.json");
    assert_contains(result.output, "\"digest\": \"0348f39a00942c12ee3a99c7ab1ddac6\"");
    assert_contains(result.output, "\"result\": \"88fb273b3696347a468fa1de1f357cc8\"");
}
END_TEST

static const char *manual_block(const char *language) {
    const char *fence = test_format("```%s\n", language);
    char *block = strstr(read_file(SOURCE_DIR "/docs/runners.md", NULL), fence);
    ck_assert_ptr_nonnull(block);
    block += strlen(fence);
    *strstr(block, "```") = '\0';
    return block;
}

START_TEST(the_manuals_python_runner_can_fail) {
    write_text("add.yaml", manual_block("yaml"));
    write_text("kernel.py", manual_block("python"));
    const char *session = manual_block("console"), *printed = strchr(session, '\n') + 1;
    const char *command = test_format("%.*s", (int)(printed - session - 2), session + 2);
    const outcome lossy =
        shell("sed -i 's/^np.add.at.*/result[inputs[\"indices\"]] += inputs[\"updates\"]/' kernel.py; %s", command);
    assert_contains(lossy.output, "fail  add");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, answers_get_their_verdict, uses);
    tcase_add_test(tests, digests_stay_as_released);
    tcase_add_test(tests, the_manuals_python_runner_can_fail);
    return true;
}
