// A small suite, and a pretend device whose answers a test can alter.
#pragma once

#include "tests/support/support.h"

#define WIDEN(name, values)                                                                                            \
    "---\nname: " name "\nop: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f32, bits: [" values "]}}\n"

// The device computes device.yaml, which starts as a copy of this.
#define SUITE                                                                                                          \
    WIDEN("exact", "0x3f800001")                                                                                       \
    "expect: {result: {data: [0x1.000002p0]}}\n" WIDEN("near", "0x3f800010") "compare: {ulp: 2}\n" WIDEN(              \
        "plain",                                                                                                       \
        "0x3f800100") "---\nname: atomic\ncompare: allowed\nop: scatter\n"                                             \
                      "attrs: {dimension_map: [0], unique_indices: false, combiner: add}\ninputs:\n"                   \
                      "  updates: {dtype: f16, data: [2048, 1, 1]}\n  indices: {dtype: i32, data: [0, 0, 0]}\n"        \
                      "  original: {dtype: f16, data: [0]}\n"

// Edits for sed.
#define BREAK_EXACT "s/0x3f800001/0x3f800002/;"
#define NUDGE_NEAR "s/0x3f800010/0x3f800011/;"
#define BREAK_PLAIN "s/0x3f800100/0x3f800105/;"
#define REORDER_ATOMIC "s/2048, 1, 1/1, 1, 2048/;"

// `device EDIT [DRIVER]` fills the folder d; `edit EDIT` changes the suite and the device with it.
#define HELPERS                                                                                                        \
    "device() { rm -rf d; sed \"$1\" a.yaml >device.yaml; conform eval -q device.yaml --out d >/dev/null; "            \
    "for c in d/*; do mv $c/expected.safetensors $c/outputs.safetensors; rm $c/case.json; "                            \
    "echo \"{\\\"device\\\": \\\"Pretend 9\\\", \\\"driver\\\": \\\"${2:-1.0}\\\"}\" >$c/runner.json; done; }; "       \
    "edit() { sed -i \"$1\" a.yaml; device ''; }; "                                                                    \
    "run() { conform run a.yaml --runner dir:d \"$@\"; }; "                                                            \
    "record() { run --out \"$@\" >/dev/null 2>&1; }; "                                                                 \
    "same() { sed 's/\"seconds\": [^,]*//' $1/results.json >x; sed 's/\"seconds\": [^,]*//' $2/results.json | cmp x; " \
    "}; "                                                                                                              \
    "nightly() { '" SOURCE_DIR "/scripts/nightly' \"$@\"; }; "

typedef struct {
    const char *command;
    int status;
    const char *output[4]; // One that starts with '!' must be absent.
} scene;

static inline void prepare_suite(void) {
    write_text("a.yaml", SUITE);
    const outcome result = shell(HELPERS "device ''");
    assert_status(result, 0);
}

static inline void play(const scene *played) {
    const outcome result = shell(HELPERS "%s", played->command);
    assert_status(result, played->status);
    for (size_t i = 0; i < CF_COUNT(played->output) && played->output[i]; i++) {
        const char *part = played->output[i];
        if (*part == '!')
            ck_assert_msg(!strstr(result.output, part + 1), "'%s' in:\n%.1500s", part + 1, result.output);
        else
            assert_contains(result.output, part);
    }
}

// The first night, an equal one, one with another driver, and one with an edited case.
static inline void play_nights(const char *options) {
    static const scene nights[] = {
        {"", 0, {"5 passed, 0 failed, 0 skipped; no earlier night"}},
        {"device '" REORDER_ATOMIC "'", 0, {"since 0: no changes"}},
        {"device '" NUDGE_NEAR BREAK_PLAIN "' 2.0",
         1,
         {"was Pretend 9, 1.0 (files of unstated origin), and is now Pretend 9, 2.0",
          "New failures: 1\n  plain  (dir:d)  pass -> fail  cause: device",
          "still pass: 1\n  near  (dir:d)  pass -> pass  cause: device", "since 1: 1 regression, 1 other change"}},
        {"sed -i '" BREAK_EXACT "' a.yaml; device '" NUDGE_NEAR BREAK_PLAIN "' 2.0",
         1,
         {"New failures: 1\n  exact  (reference)  pass -> fail  cause: case",
          "exact  (dir:d)  pass -> pass  cause: case", "!cause: device", "!note:"}},
    };
    prepare_suite();
    for (size_t i = 0; i < CF_COUNT(nights); i++) {
        scene night = nights[i];
        night.command = test_format("%s\nnightly \"it's h\" --name %zu --shards 3 %s -- a.yaml --runner dir:d",
                                    night.command, i, options);
        play(&night);
    }
    play(&(scene){"\"$CONFORM\" run -q a.yaml --runner dir:d --out whole >/dev/null; "
                  "ln -s it*/latest l; same whole l && cd it* && cat history.txt && ls -A . 3 3/failures/dir*",
                  0,
                  {"\n2  4 passed, 1 failed", "diff.json\ndiff.md\ndiff.txt\nfailures\njunit.xml\nlogs\nreport.html\n",
                   ":\nplain\n", "!unfinished"}});
}
