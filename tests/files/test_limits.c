// The limits of docs/cases.md: what reaches one is read, and what passes it is refused within little memory.
#include "tests/support/support.h"

// `each N TEXT` repeats the text, in which & counts from 1. `fill N CHARACTER` is quicker.
#define HELPERS                                                                                                        \
    "each() { seq $1 | sed \"s/.*/$2/\" | tr -d '\\n'; }; "                                                            \
    "fill() { head -c $1 /dev/zero | tr '\\0' \"$2\"; }; "                                                             \
    "value() { echo \"op: bitcast\nattrs: {to: u8}\ninputs: {value: $1}\"; }; "                                        \
    "one() { value '{dtype: u8, data: [1]}'; }; "                                                                      \
    "sweep() { one; echo \"sweep: {A: [$(each $1 '&,')], B: [$(each $2 '&,')]}\"; }; "                                 \
    "region() { echo \"op: map_scatter\nattrs: {mapping: ['$1']}\n"                                                    \
    "inputs: {input: {dtype: u8, data: [1]}, output: {dtype: u8, data: [1]}}\"; }; "
#define RUN "conform run a.yaml --runner none -j 1"
#define READ "unchecked a"

// The sanitizers' shadow memory fits under no cap.
static outcome run_capped(const char *make_file, long long n, int mebibytes) {
    return shell(HELPERS "n=%lld; { %s; } >a.yaml; ulimit -v %s; " RUN, n, make_file,
                 SANITIZED ? "unlimited" : test_format("%d", 1024 * mebibytes));
}

static const struct {
    const char *make_file; // Prints a case of size $n.
    long long limit;
    const char *at_limit, *past_limit;
} limits[] = {
    {"printf ']'; fill $((n - 1)) 1", 64 << 20, "invalid YAML", "at most 64 MiB"},
    {"fill $n [; printf 1; fill $n ]", 64, "must be a mapping", "deeper than 64 levels"},
    {"echo \"[&a [$(each 4095 1,)], &b 1, $(each $((n / 4096)) '*a,') $(each $((n % 4096)) '*b,')]\"", 1 << 24,
     "must be a mapping", "aliases expand to over 2^24"},
    {"echo \"inputs: {value: {dtype: u8, data: [1]}}\n"
     "steps: [$(each $n '{op: bitcast, attrs: {to: u8}, out: {result: r&}},')]\"",
     4096, READ, "at most 4096 steps"},
    {"one; echo \"tags: [$(each $n '\\&a& t,')]\"", 4096, READ, "at most 4096 anchors"},
    {"echo \"steps: [{op: bitcast, attrs: {to: u8}, in: {value: x1}}]\n"
     "inputs: {$(each $n 'x&: {dtype: u8, data: [1]},')}\"",
     4096, READ, "at most 4096 keys"},
    {"one; printf 'name: '; fill $n a", 200, READ, "at most 200 characters"},
    {"one; echo \"sweep: {$(each $n '&: [0],')}\"", 32, READ, "at most 32 variables"},
    {"one; echo \"sweep: {B: [$(fill 128 b)]}\nabout: $(each $((n / 128)) '$B')$(fill $((n % 128)) c)\"", 1 << 20, READ,
     "more than 1 MiB"},
    {"value \"{dtype: u8, shape: [$(each $n 1,)], fill: 0}\"", 12, READ, "the limit is 12"},
    {"value \"{dtype: u8, shape: [$n], fill: 0}\"", 1LL << 40, "this machine has", "limit of 2^40 elements"},
    {"value '{file: x.safetensors}'; "
     "{ printf \"\\\\$((n % 2))\\0\\0\\1\\0\\0\\0\\0{}\"; fill $((n - 2)) ' '; } >x.safetensors",
     16 << 20, "has no tensor", "limit of 16 MiB"},
    {"region \"$(fill $((n - 1)) '(')0$(fill $((n - 1)) ')')\"", 48, READ, "deeper than 48 levels"},
    {"region \"$(fill $((1 - n % 2)) -)i0$(each $(((n - 1) / 2)) +0)\"", 512, READ, "512 terms"},
};

START_TEST(each_limit_is_where_the_manual_puts_it) {
    const outcome reached = run_capped(limits[_i].make_file, limits[_i].limit, 128);
    assert_contains(reached.output, limits[_i].at_limit);
    const outcome passed = run_capped(limits[_i].make_file, limits[_i].limit + 1, 128);
    assert_status(passed, 2);
    assert_contains(passed.output, limits[_i].past_limit);
    assert_contains(passed.output, "\na.yaml:");
}
END_TEST

static const char *const excesses[][2] = {
    {"printf 'about: ['; yes 1, | head -c 70000000", "a.yaml:1:1: error: a case file may have at most 64 MiB"},
    {"sweep 500 501", "more than 250000 cases"},
    // A zip archive whose one entry claims to unpack to 2^50 bytes.
    {"value '{file: x.npz}'; python3 -c \"import zipfile; z = zipfile.ZipFile('x.npz', 'w', zipfile.ZIP_DEFLATED); "
     "z.writestr('x.npy', 'x'); z.filelist[0].file_size = 2**50; z.close()\"",
     "over half this machine's memory"},
};

START_TEST(excess_is_refused_before_it_takes_memory) {
    const outcome result = run_capped(excesses[_i][0], 0, 128);
    assert_status(result, 2);
    assert_contains(result.output, excesses[_i][1]);
}
END_TEST

// The four sweeps before the last case are at their limit, and fill the run.
START_TEST(a_run_holds_a_million_cases) {
    const outcome result = run_capped("for i in 1 2 3 4; do sweep 500 500; echo ---; done; one", 0, 512);
    assert_status(result, 2);
    assert_contains(result.output, "a.yaml:21:1: error: a run may have at most 1000000 cases");
}
END_TEST

START_TEST(a_tensor_that_the_cap_leaves_no_room_for_is_blamed) {
    const outcome result = run_capped("value '{dtype: u8, shape: [300000000], fill: 1}'", 0, 128);
    assert_status(result, 2);
    assert_contains(result.output, "a.yaml:3:10: error: out of memory");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, each_limit_is_where_the_manual_puts_it, limits);
    ADD_TABLE_TEST(tests, excess_is_refused_before_it_takes_memory, excesses);
    if (SANITIZED) return true;
    tcase_add_test(tests, a_run_holds_a_million_cases);
    tcase_add_test(tests, a_tensor_that_the_cap_leaves_no_room_for_is_blamed);
    return true;
}
