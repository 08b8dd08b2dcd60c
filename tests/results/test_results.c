// results.json, shards, baselines and diffs.
#include "tests/results/nights.h"

#include "conformance/results/results.h"

#define DIFF "record new; conform diff old new"
#define TWO_DEVICES "cp -r d e; device '" NUDGE_NEAR "'; "

// Each starts with an all-passing run in old/.
static const scene diffs[] = {
    {"device '" REORDER_ATOMIC "'; " DIFF " --strict", 0, {"no changes\n"}},
    {"device '" NUDGE_NEAR "'; " DIFF, 0, {"near  (dir:d)  pass -> pass  cause: device", "0 regressions, 1 other"}},
    {"device '" NUDGE_NEAR "'; " DIFF " --strict", 1, {"1 regression, 0 other"}},
    {"device 's/2048, 1, 1/2048, 2, 2/'; " DIFF, 1, {"atomic  (dir:d)  pass -> fail  cause: device"}},
    {"device '" BREAK_PLAIN "'; record new; conform diff new old", 0, {"Fixed: 1\n  plain  (dir:d)  fail -> pass"}},
    {"device '" BREAK_PLAIN "'; record old; " DIFF, 0, {"no changes"}},
    {"device '" BREAK_PLAIN "'; record old; device s/0x3f800100/0/; " DIFF, 0, {"but differently: 1"}},
    {"rm d/plain/outputs*; " DIFF, 1, {"pass -> error  cause: device; the output 'result' is missing"}},
    {"rm -r d/plain; " DIFF,
     1,
     {"New skips: 1\n  plain  (dir:d)  pass -> skip  cause: device", "1 regression, 0 other"}},
    {"rm -r d/plain; record new; conform diff new old", 0, {"Added: 1", "0 regressions, 1 other"}},
    {"edit 's/name: plain/name: other/'; " DIFF,
     1,
     {"Missing: 1\n  plain  (dir:d)  pass -> absent  cause: case", "Added: 1\n  other  (dir:d)  absent -> pass"}},
    {"edit '" BREAK_PLAIN "'; " DIFF, 0, {"plain  (dir:d)  pass -> pass  cause: case"}},
    {"edit 's/ulp: 2/ulp: 9/'; " DIFF " --strict", 0, {"same outputs: 1\n  near  (dir:d)  pass -> pass  cause: case"}},
    {"edit 's/0x1.000002p0/7/'; " DIFF, 1, {"exact  (reference)  pass -> fail  cause: case", "1 regression, 0 other"}},
    {"sed -i 's/op: scatter/op: none/' a.yaml; " DIFF, 1, {"absent -> error  cause: case", "!cause: device"}},
    {"sed -i 's/op: scatter/op: none/' a.yaml; record new; conform diff new old", 0, {"Fixed: 1\n  atomic"}},
    {"echo 'about: Words.' >>a.yaml; mv a.yaml b; (echo; cat b) >a.yaml; " DIFF, 0, {"no changes"}},
    // As if an earlier interpreter had given other bits.
    {"sed -i '/plain/s/reference_digest\": \"/&0/; 1s/conform\": \"[^\"]*/&-old/' old/results.json; " DIFF,
     0,
     {"plain  (dir:d)  pass -> pass  cause: reference", "-old, and is now"}},
    {"device '" BREAK_PLAIN "'; echo 'plain * x' >b; record new --baseline b; conform diff old new",
     0,
     {"known failures: 1\n  plain  (dir:d)  pass -> xfail  cause: device"}},
    {"device '" BREAK_PLAIN "'; echo 'plain * x' >b; record old --baseline b; " DIFF,
     1,
     {"xfail -> fail  cause: baseline"}},
    {TWO_DEVICES "conform run -q a.yaml --runner dir:e --out e; record new; conform diff e new/results.json",
     0,
     {"comparing dir:e: ", "near  (dir:d)  pass -> pass  cause: device", "0 regressions, 1 other"}},
    {TWO_DEVICES "record o --runner dir:e; conform diff o o --runner dir:e --runner dir:d",
     0,
     {"0 regressions, 1 other"}},
    {TWO_DEVICES "record o --runner dir:e; conform diff o old",
     1,
     {"Missing: 4", "(dir:e)  pass -> absent  cause: device"}},
    {"conform diff old old --runner cuda", 2, {"no runner 'cuda'", "dir:d"}},
    {"conform diff old", 2, {"usage"}},

    {"python3 -m json.tool old/results.json | sed '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' >new; conform diff old new",
     0,
     {"no changes"}},
    {"head -c 900 old/results.json >new; conform diff old new", 2, {"new:", "error: the results are damaged"}},
    {"head -n 3 old/results.json >new; conform diff old new", 2, {"damaged"}},
    {"sed '3s/,$//' old/results.json >new; conform diff old new", 2, {"new:4:1: error"}},
    {"sed '3p' old/results.json >new; conform diff old new", 2, {"exact on reference is there twice"}},
    {"sed '3s/pass/fine/' old/results.json >new; conform diff old new", 2, {"in row 2, unknown status 'fine'"}},
    {"sed '3s|{|{\"kept\": \"failures/../..\", |' old/results.json >new; conform merge new --out m", 2, {"'kept'"}},
    {"sed '1s/\"version\": 1/\"version\": 2/' old/results.json >new; conform diff old new", 2, {"format version 2"}},
    {"echo [] >new; conform diff old new", 2, {"not conform's results"}},
    {"conform diff old d", 2, {"d/results.json: error: cannot read"}},
    {"sed '1s/true/false/' old/results.json | head -c -50 >new; conform diff old new",
     1,
     {"Missing: 1\n  plain  (dir:d)  pass -> absent  cause: run"}},
};

START_TEST(diffs_tell_what_changed) {
    prepare_suite();
    play(&(scene){"run --out old", 0});
    play(&diffs[_i]);
}
END_TEST

#define SHARDS "for i in 1 2 3; do record $i --shard $i/3; done; "
#define UPDATE " --baseline b --update-baseline"

// Each starts with a device that fails `exact` and `plain`.
static const scene uses[] = {
    {"run --shard 1/3", 1, {"atomic", "plain", "1 passed, 1 failed"}},
    {"run --shard 5/5", 0, {"0 passed, 0 failed"}},
    {"run --shard 0/3; run --shard 4/3; run --shard 1/0; run --shard 2",
     2,
     {"not '0/3'", "not '4/3'", "not '1/0'", "not '2'"}},
    {SHARDS "record all -j1; conform merge 3 1 2 --out m && same m all && diff -r m/failures all/failures",
     0,
     {"3 passed, 2 failed"}},
    {SHARDS "conform merge 1 2 3 2 --out m || ls m",
     2,
     {"2/results.json: error: the results overlap: shard 2", "cannot access"}},
    {SHARDS "conform merge 2 --out m; echo $?; head -1 m/results.json",
     0,
     {"missing shards: 1, 3", "\n1\n", "\"complete\": false"}},
    {SHARDS "record 2 --shard 2/4; conform merge 1 2 --out m", 2, {"part of 4 shards"}},
    {SHARDS "record 2 --shard 2/3 --filter '*t*'; conform merge 1 2 3 --out m", 2, {"other cases"}},
    {"record 1 --filter 'e*'; record 2 --filter '[!e]*'; conform merge 1 2 --out m", 0, {"3 passed, 2 failed"}},
    {"record 1; record 2 --filter near; conform merge 1 2 --out m", 2, {"near on dir:d is there twice"}},

    {"record o; conform run a.yaml --runner dir:$(echo o/failures/*)", 1, {"got 0x3f800105", "2 failed"}},
    {"record o; touch o/failures/mine; device ''; record o; find o", 0, {"failures/mine", "!plain", "!earlier"}},
    {"run --html a.yaml/h", 2, {"cannot write a.yaml/h", "!passed"}},
    {"mkfifo p; cat p & run -q --junit p >/dev/null; wait; test -p p", 0, {"</testsuites>"}},
    {": >real; ln -s real b; run" UPDATE " && test -L b && cat real", 0, {"\nplain  "}},
    {"record o; cp o/results.json x; (ulimit -f 2; run -q --out o | tail -1); cmp x o/results.json",
     0,
     {"cannot write"}},

    {"printf '\\357\\273\\277# note\\r\\nversion 1\\r\\n\\r\\nexact\\tdir:*  rounds up \\r\\npl* \"Pretend ?\" lost' "
     ">b; run --baseline b",
     0,
     {"xfail exact", "known failure: rounds up\n", "known failure: lost\n", "5 passed, 0 failed"}},
    {"echo '* * old bug' >b; run -q --baseline b", 1, {"xpass near", "!expectation", "3 passed, 2 failed"}},
    {"echo '* cuda old bug' >b; run --baseline b", 1, {"!xfail", "!xpass"}},
    {"echo '---\n{name: bad}' >>a.yaml; echo 'bad reference x' >b; run --baseline b", 2, {"error bad"}},
    {"echo '\nplain *' >b; run --baseline b", 2, {"b:2:8: error: this known failure has no reason", "!passed"}},
    {"echo 'plain \"a b' >b; run --baseline b", 2, {"b:1:7: error: this quotation"}},
    {"echo 'version 2' >b; run" UPDATE "; cat b", 0, {"format version 2", "\nversion 2\n"}},
    {"run --baseline b", 2, {"b: error: cannot read"}},
    {"run --update-baseline", 2, {"needs --baseline"}},
    {"run" UPDATE " && run --baseline b && cat b",
     0,
     {"version 1\n# case  device  reason\nexact  \"Pretend 9\"  1 of 1 elements differ\nplain  \"Pretend 9\"  1 of"}},
    {"echo '# mine\nnear * fixed\ngone cuda elsewhere\n*a* * too wide' >b; run -q" UPDATE " && cat b",
     0,
     {"2 added, 2 removed",
      "# mine\ngone cuda elsewhere\nexact  \"Pretend 9\"  too wide\nplain  \"Pretend 9\"  too wide\n"}},
    {"echo '*a* * wide' >b; run -q --filter near" UPDATE " && cat b", 0, {"\n*a* * wide\n"}},
    {"mv d e; device ''; run --runner dir:e" UPDATE " && run --runner dir:e --baseline b && cat b",
     0,
     {"\"dir:e@Pretend 9\""}},
    {"set -- --runner 'cmd:echo \"[*]\\\\\"; false'; run \"$@\"" UPDATE " && run \"$@\" --baseline b",
     0,
     {"error: exit status 1"}},
};

START_TEST(runs_shard_keep_failures_and_know_them) {
    prepare_suite();
    play(&(scene){"device '" BREAK_EXACT BREAK_PLAIN "'", 0});
    play(&uses[_i]);
}
END_TEST

// The first case never ends, and the last kills the run.
START_TEST(a_killed_run_keeps_what_it_finished) {
    prepare_suite();
    play(
        &(scene){"record o; cp o/results.json x; mkfifo hang; TMPDIR=$PWD run --out o -j2 --runner "
                 "'cmd:f() { case $1 in */exact) cat hang;; */atomic) kill -KILL $PPID; : >hang; esac; exit 77; }; f'; "
                 "cmp x o/results.earlier.json",
                 0});
    int complete;
    json_t *rows;
    ck_assert(
        !json_unpack(json_load_file("o/results.json", 0, NULL), "{s:b, s:o}", "complete", &complete, "results", &rows));
    ck_assert(!complete);
    ck_assert_uint_eq(json_array_size(rows), 4);
    play(&(scene){"conform merge o --out m --junit j; echo $?; cat j", 0, {"\n1\n", "<error type=\"incomplete\""}});
}
END_TEST

// Lane 1 is inactive, so lane 0 of the result is undefined, and the target does not fix a product's NaN.
START_TEST(bits_that_nothing_fixes_raise_no_alarm) {
    write_text("a.yaml",
               "name: lanes\nop: quad_swap\nattrs: {direction: horizontal}\ninputs:\n"
               "  value: {dtype: f16, data: [1, 2, 3, 4]}\n  active: {dtype: bool, data: [1, 0, 1, 1]}\n---\n"
               "name: nan\nop: matmul\ninputs: {a: {dtype: f16, data: [[inf]]}, b: {dtype: f16, data: [[0]]}}\n");
    play(&(scene){"device ''; record old; poke() { f=d/$1/outputs.safetensors; "
                  "printf x | dd of=$f bs=1 seek=$(($(wc -c <$f) - $2)) conv=notrunc status=none; }; "
                  "poke lanes 8; poke nan 4; " DIFF " --strict && poke lanes 2 && " DIFF,
                  1,
                  {"no changes\nNew failures: 1\n  lanes"}});
}
END_TEST

// Users keep results for years. These are snapshots of the first release that wrote them, and may never be edited.
START_TEST(stored_results_still_open_and_match) {
    prepare_suite();
    play(&(scene){"device '" BREAK_PLAIN "'; record new; conform diff --strict '" SOURCE_DIR
                  "/tests/stored/results-1.json' new",
                  0,
                  {"no changes"}});
    cf_results stored;
    ck_assert(cf_results_read(SOURCE_DIR "/tests/stored/results-1.json", &stored, &(cf_error){0}));
    const cf_row *last = &stored.rows[stored.count - 1];
    ck_assert(*last->case_digest && *last->reference_digest && *last->output_digest && *last->kept &&
              stored.rows->may_vary);
    write_text("bare",
               "{\"version\": 1, \"results\": [{\"case\": \"plain\", \"runner\": \"dir:d\", \"status\": \"pass\"}]}");
    play(&(scene){"conform diff bare new", 1, {"plain  (dir:d)  pass -> fail"}});
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, diffs_tell_what_changed, diffs);
    ADD_TABLE_TEST(tests, runs_shard_keep_failures_and_know_them, uses);
    tcase_add_test(tests, a_killed_run_keeps_what_it_finished);
    tcase_add_test(tests, bits_that_nothing_fixes_raise_no_alarm);
    tcase_add_test(tests, stored_results_still_open_and_match);
    return true;
}
