// What the first release wrote must open whole in this one. tests/stored/release-1/ is a snapshot of its output.
#include "tests/results/nights.h"

#define ENTER "cp -r '" SOURCE_DIR "/tests/stored/release-1/.' .; "
#define REPLAY "conform run cases.yaml --runner dir:recording "

static const scene uses[] = {
    {ENTER REPLAY, 1, {"recording of a software driver", "7 passed, 1 failed, 0 skipped"}},
    {ENTER REPLAY "--baseline baseline.txt", 0, {"xfail wrong-expectation", "8 passed, 0 failed, 0 skipped"}},
    {ENTER "cp baseline.txt b; " REPLAY "--baseline b --update-baseline && cmp b baseline.txt",
     0,
     {"0 added, 0 removed"}},
    {ENTER REPLAY "--baseline baseline.txt --out new >/dev/null; conform diff --strict results new", 0, {"no changes"}},
    {ENTER "conform merge results --out m --junit j --html h && ls m/failures/*/*",
     0,
     {"8 passed", "outputs.safetensors"}},
    {ENTER "conform eval cases.yaml --filter product --target target.yaml --out e && cd e/product && "
           "cmp inputs.safetensors ../../evaluated/product/inputs.safetensors && "
           "cmp expected.safetensors ../../evaluated/product/outputs.safetensors",
     0},
    // The target file matters to those bits.
    {ENTER "conform run cases.yaml --filter product --runner dir:evaluated --target target.yaml", 0, {"1 passed"}},
    {ENTER "conform run cases.yaml --filter product --runner dir:evaluated --target sm_80", 1, {"elements differ"}},
};

START_TEST(files_of_the_first_release_still_serve) { play(&uses[_i]); }
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, files_of_the_first_release_still_serve, uses);
    return true;
}
