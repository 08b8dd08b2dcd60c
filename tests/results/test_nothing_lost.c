// Mishaps around a run: none may lose results, blame a runner unfairly, or look like a pass.
#include "tests/results/nights.h"

#define SKIPPER "--runner 'cmd:exit 77; :' "
// A runner that tells when it has started, and then waits.
#define WAITER "--runner 'cmd:sleep 60 & echo $! >pid; wait; :' -j1 "
#define AWAIT(condition) "for i in $(seq 500); do " condition " && break; sleep 0.02; done; "
#define LARGE_CASE                                                                                                     \
    "echo 'op: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, shape: [40000], fill: 1}}' >l.yaml; "
#define COPIER                                                                                                         \
    "--runner 'cmd:f() { conform eval l.yaml --out $1 && mv $1/l/expected.safetensors $1/outputs.safetensors; }; f' "

static const scene mishaps[] = {
    {"run " SKIPPER, 3, {"cmd:exit 77; : was asked for, but skipped every case", "5 passed, 0 failed, 4 skipped"}},
    {"for i in 1 2; do record s$i --shard $i/2 " SKIPPER
     "; done; conform merge s1 s2 --out m --junit j; s=$?; cat j; exit $s",
     3,
     {"skipped every case\n", "<error type=\"incomplete\" message=\"a runner skipped every case"}},
    // One shard's runner has nothing to do, but the whole run's has.
    {"rm -r d/atomic d/near; for i in 1 2; do record s$i --shard $i/2; echo $?; done; conform merge s1 s2 --out m",
     0,
     {"3\n0\n"}},

    {"device '" BREAK_PLAIN "'; conform run a.yaml --runner dir:d " WAITER "--out o >/dev/null & " AWAIT(
         "test -s pid") "cp o/results.json before; run --out o; s=$?; conform merge before --out o; "
                        "cmp before o/results.json || s=9; kill $!; exit $s",
     2,
     {"another conform is writing its results to o\n", "join"}},
    {"TMPDIR=$PWD conform run a.yaml " WAITER "& " AWAIT("test -s pid") "kill -KILL $!; " AWAIT(
         "! grep -qs ') [RS] ' /proc/$(cat pid)/stat") "! grep -s ') [RS] ' /proc/$(cat pid)/stat",
     0},

    // The limit, in blocks of 512 bytes, is below the request's 80,000 bytes, and then between that and the answer's
    // 160,000.
    {LARGE_CASE "conform run l.yaml " COPIER, 0},
    {LARGE_CASE "ulimit -f 100; conform run l.yaml --baseline b --update-baseline " COPIER
                "; s=$?; test ! -e b && exit $s",
     2,
     {"cannot write", " 0 failed"}},
    {LARGE_CASE "ulimit -f 200; conform run l.yaml --baseline b --update-baseline " COPIER
                "; s=$?; test ! -e b && exit $s",
     2,
     {"cannot write", " 0 failed"}},
    {"touch file; run --record file/r", 2, {"cannot write file/r", " 0 failed"}},

    {"device '" BREAK_PLAIN
     "'; record new; device ''; record old; sed -i 's/\"finding\": \"[a-z]*\", \"summary\": \"[^\"]*/"
     "\"finding\": \"fault\", \"summary\": \"lost/' new/results.json; conform diff old new",
     1,
     {"from the device\n    explain: lost\n"}},
    {"device 's/2048, 1, 1/2048, 2, 2/'; run --out o; conform merge o --out m --junit j; grep -c 'message=\"1 of 1 "
     "elements are outside the allowance' j",
     0,
     {"result: 1 of 1 elements are outside the allowance"}},
};

START_TEST(a_mishap_is_told_as_what_it_is) {
    prepare_suite();
    play(&mishaps[_i]);
}
END_TEST

// 1 + 2^-24 + 2^-24 depends on the rule.
#define ASSUMED_CASE(c)                                                                                                \
    "name: a\ntarget: gfx950\nop: matmul\ninputs:\n  a: {dtype: f16, data: [[0x1p-12, 0x1p-12]]}\n  b: {dtype: f16, "  \
    "data: "                                                                                                           \
    "[[0x1p-12], [0x1p-12]]}\n  c: {dtype: f32, data: [[" c "]]}\n"

START_TEST(an_assumed_rule_doubts_itself) {
    write_text("a.yaml", ASSUMED_CASE("1"));
    play(&(scene){"device 's/\\[\\[1\\]\\]/[[0x1.000002p0]]/'; run --junit j; grep -c 'may be the one at fault' j",
                  0,
                  {"fail  a", "gfx950 is assumed, so the reference may be the one at fault; compare: allowed passes"}});
    play(&(scene){"device 's/\\[\\[1\\]\\]/[[2]]/'; run", 1, {"compare: allowed fails too"}});
    play(&(scene){"sed -i s/gfx950/sm_90/ a.yaml; device 's/\\[\\[1\\]\\]/[[2]]/'; run", 1, {"!at fault"}});
}
END_TEST

// 4096 aliases of a text that a variable makes 1 MiB long.
START_TEST(substituted_text_counts_towards_the_limit_of_aliases) {
    play(&(scene){"many() { yes \"$1\" | head -n $2 | tr -d '\\n'; }; "
                  "echo \"{sweep: {X: ['$(many 'x ' 500)']}, op: convert, about: &a '$(many '$X' 1000)', "
                  "attrs: [$(many '*a, ' 4096) *a]}\" >a.yaml; conform run a.yaml",
                  2,
                  {"a.yaml:1:", "expand to over 2^24"}});
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_mishap_is_told_as_what_it_is, mishaps);
    tcase_add_test(tests, an_assumed_rule_doubts_itself);
    tcase_add_test(tests, substituted_text_counts_towards_the_limit_of_aliases);
    return true;
}
