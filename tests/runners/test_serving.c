// Commands that serve many cases from one process, and the Python decorator that makes them.
#include "tests/support/support.h"

#define CONVERT(name, values)                                                                                          \
    "---\nname: " name "\nop: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, data: [" values "]}}\n"
#define CASES CONVERT("a", "1, 2") CONVERT("b", "2, 2") CONVERT("c", "3, 2")
#define PYTHON "export PYTHONPATH='" SOURCE_DIR "/python' PYTHONDONTWRITEBYTECODE=1; "
#define KERNEL " --runner 'cmd:python3 kernel.py'"
#define RUN "conform run cases.yaml -j 1"

// Each start leaves a mark in `starts`.
static void write_kernel(const char *decorator, const char *body) {
    write_text("kernel.py", test_format("import os, sys, time\nimport numpy as np\nfrom conform.serving import *\n"
                                        "open('starts', 'a').write('x')\n%s\ndef kernel(step):\n%s\nkernel.main()\n",
                                        decorator, body));
}

static const struct {
    const char *in_case_b, *command;
    int status;
    const char *starts, *output[2];
} uses[] = {
    {"pass", RUN KERNEL, 0, "x", {"command on software", "3 passed"}},
    {"print('{\"status\": \"skip\"}'); os.write(1, b'\\0\\n'); sys.stdin.read()", RUN KERNEL, 0, "x", {"3 passed"}},
    {"print('a clue'); value += 1", RUN KERNEL, 1, "x", {"fail  b", "| a clue"}},
    {"raise Skip('not\\nmine \\0\\ud800\\x1b' + 'é' * 9999)", RUN KERNEL, 0, "x", {": not mine", "2 passed, 0 failed"}},
    {"raise ValueError('no luck')", RUN KERNEL, 1, "xx", {"\n  ValueError: no luck\n", "2 passed, 1 failed"}},
    {"return value.view(np.int16).astype(np.int32)", RUN KERNEL, 1, "xx", {"must be f32, but the kernel gave i32"}},
    {"return value.astype(np.float32)[:1]", RUN KERNEL, 1, "x", {"error b", "2 passed, 1 failed"}},
    {"return None", RUN KERNEL, 1, "xx", {"returned nothing"}},
    {"return {'other': value}", RUN KERNEL, 1, "x", {"'result' is missing"}},
    {"sys.exit(0)", RUN KERNEL, 1, "xx", {"'result' is missing", "2 passed, 1 failed"}},
    // The child keeps the channel open.
    {"os.fork() or time.sleep(999); os.abort()", RUN KERNEL, 1, "xx", {"crash b", "2 passed, 1 failed"}},
    {"pass", RUN " --runner 'cmd:CONFORM_CHANNEL= python3 kernel.py'", 0, "xxx", {"3 passed"}},
    {"raise Skip('not mine')", RUN " --runner 'cmd:python3 kernel.py 9>&-'", 0, "xxx", {"not mine)", "2 passed"}},
    {"pass",
     "conform eval cases.yaml --out o && python3 kernel.py o/* && " RUN " --runner dir:o",
     0,
     "x",
     {"3 passed"}},
    {"value = value.astype(np.float32); value[1] = 0",
     "conform explain cases.yaml --filter b" KERNEL,
     1,
     "x",
     {"1 of 2 elements"}},
};

START_TEST(a_decorated_function_serves_cases) {
    write_text("cases.yaml", CASES);
    write_kernel("@runner", test_format(" value = step.inputs['value']\n if value[0] == 2:\n  %s\n"
                                        " return value.astype(np.float32)",
                                        uses[_i].in_case_b));
    const outcome result = shell(PYTHON "%s", uses[_i].command);
    assert_status(result, uses[_i].status);
    for (size_t i = 0; i < 2 && uses[_i].output[i]; i++) assert_contains(result.output, uses[_i].output[i]);
    ck_assert_str_eq(read_file("starts", NULL), uses[_i].starts);
}
END_TEST

#define REPLY(status) "echo '{\"status\": \"" status "\", \"message\": \"served\"}' >&9"

static const struct {
    const char *script, *output[2];
} servers[] = {
    {REPLY("skip") "; while read -rd '' -u 9 next; do " REPLY("fail") "; done", {"skip  a", "0 passed, 2 failed"}},
    // A hang costs one case, and a new process takes the next.
    {REPLY("skip") "; sleep 999", {"timeout b", "0 passed, 1 failed"}},
    {"echo nonsense >&9; sleep 999", {"the reply is not JSON with a status and a message: nonsense\n", "3 failed"}},
    {"sleep 999 & exit 77", {"skip  a", "0 failed"}},
};

START_TEST(any_command_may_reply_on_the_channel) {
    write_text("cases.yaml", CASES);
    write_text("server", servers[_i].script);
    const outcome result = shell(RUN " --runner 'cmd:bash server' --timeout 2");
    for (size_t i = 0; i < 2; i++) assert_contains(result.output, servers[_i].output[i]);
}
END_TEST

START_TEST(steps_are_chained_and_keep_their_inputs) {
    write_text("cases.yaml", "inputs: {x: {dtype: f16, data: [[1, 5], [7, 2]]}}\nsteps:\n"
                             "- {op: arg_compare, in: {values: x}, out: {value: rows, index: where}}\n"
                             "- {op: arg_compare, in: {values: x}, attrs: {dimension: 0}, out: {value: v, index: i}}\n"
                             "- {op: arg_compare, in: {values: rows}}\n");
    write_kernel("@runner(origin=Origin('Mine', target='sm_90'))",
                 " x, axis = step.inputs['values'], step.attrs['dimension']\n"
                 " results = x.max(axis), x.argmax(axis).astype(np.int32)\n x[:] = 0\n return results");
    const outcome result = shell(PYTHON RUN KERNEL);
    assert_status(result, 0);
    assert_contains(result.output, "command on software, Mine; sm_90");
}
END_TEST

START_TEST(probe_finds_the_rule_of_a_function) {
    write_kernel("@runner", " a, b, d = (step.inputs[name] for name in 'abc')\n"
                            " if a.dtype != np.float16 or d.dtype != np.float32: raise Skip('only f16 into f32')\n"
                            " for k in range(len(b)): d += a[:, k, None].astype(np.float32) * b[k]\n return d");
    const outcome result = shell(PYTHON "conform probe" KERNEL);
    assert_contains(result.output, "f16 -> f32   fitted to");
    assert_contains(result.output, "skipped: only f16 into f32");
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, a_decorated_function_serves_cases, uses);
    ADD_TABLE_TEST(tests, any_command_may_reply_on_the_channel, servers);
    tcase_add_test(tests, steps_are_chained_and_keep_their_inputs);
    tcase_add_test(tests, probe_finds_the_rule_of_a_function);
    return true;
}
