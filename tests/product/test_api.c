// The public interface, through the shared library.
#include "conform.h"
#include "conformance/case/suite.h"
#include "conformance/files/json.h"
#include "tests/support/support.h"

#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHAPE(...) CF_COUNT(((size_t[]){__VA_ARGS__})), ((size_t[]){__VA_ARGS__})
#define assert_gives(call, action, wanted) ck_assert_msg((action) == (wanted), "%s", conform_message(call))

// Four products of 2^-25 are added to 1. An H100 keeps them, and an A100 cuts them off.
static const uint16_t a[] = {0x0c00, 0x0c00, 0x0c00, 0x0c00}, b[] = {0x0800, 0x0800, 0x0800, 0x0800};
static const float c = 1, on_h100 = 0x1.000002p0F;

static conform_call *open_sum(const char *target) {
    conform_call *call = conform_open("matmul", target);
    conform_set_tensor(call, "a", "f16", SHAPE(1, 4), a);
    conform_set_tensor(call, "b", "float16", SHAPE(4, 1), b);
    conform_set_tensor(call, "c", "f32", SHAPE(1, 1), &c);
    return call;
}

static float run_sum(const char *target) {
    float d = 0;
    conform_call *call = open_sum(target);
    conform_set_buffer(call, "d", &d, sizeof d);
    assert_gives(call, conform_run(call), CONFORM_OK);
    ck_assert_str_eq(conform_message(call), "");
    conform_close(call);
    return d;
}

START_TEST(the_target_decides_the_bits) {
    ck_assert(run_sum("H100") == on_h100 && run_sum("sm_80") == 1 && run_sum(NULL) == 1);
    write_text("wide.yaml", "{name: wide, like: sm_80, rules: [{inputs: f16, block: 16, alignment_bits: 26}]}");
    ck_assert(run_sum("wide.yaml") == on_h100);
}
END_TEST

START_TEST(a_call_describes_itself) {
    conform_call *call = open_sum(NULL);
    ck_assert_str_eq(conform_name(call, CONFORM_OPERAND, 2), "c");
    ck_assert_str_eq(conform_name(call, CONFORM_RESULT, 0), "d");
    ck_assert_str_eq(conform_name(call, CONFORM_ATTRIBUTE, 0), "intrinsic");
    ck_assert(!conform_name(call, CONFORM_OPERAND, 7) && !conform_name(call, CONFORM_RESULT, SIZE_MAX));
    const char *dtype;
    const size_t *shape;
    size_t rank;
    assert_gives(call, conform_describe(call, "d", &dtype, &rank, &shape), CONFORM_OK);
    ck_assert(strcmp(dtype, "f32") == 0 && rank == 2 && shape[0] == 1 && shape[1] == 1);
    conform_set_attribute(call, "out_dtype", "bf16");
    assert_gives(call, conform_describe(call, "out", &dtype, NULL, NULL), CONFORM_OK);
    ck_assert_str_eq(dtype, "bf16");
    conform_close(call);
}
END_TEST

START_TEST(a_verdict_is_the_commands) {
    float d = on_h100;
    conform_call *call = open_sum("sm_80");
    conform_set_tensor(call, "d", "f32", SHAPE(1, 1), &d);
    write_bytes("a.bin", a, sizeof a);
    write_bytes("b.bin", b, sizeof b);
    write_bytes("c.bin", &c, sizeof c);
    write_bytes("d.bin", &d, sizeof d);
    const char *words = "matmul a=1x4xf16=@a.bin b=4x1xf16=@b.bin c=1x1xf32=@c.bin d=1x1xf32=@d.bin --target sm_80";
    assert_gives(call, conform_check(call, NULL), CONFORM_OK);
    ck_assert_str_eq(conform_message(call), shell("conform check %s", words).output);
    assert_gives(call, conform_check(call, "bits"), CONFORM_FAILED);
    ck_assert_str_eq(test_format("%s\n", conform_json(call)),
                     shell("conform check %s --compare bits --json", words).output);
    assert_gives(call, conform_check(call, "ulp=1"), CONFORM_OK);
    assert_gives(call, conform_explain(call, "bits"), CONFORM_FAILED);
    ck_assert_str_eq(conform_message(call), shell("conform explain %s --compare bits", words).output);
    d = 1;
    assert_gives(call, conform_check(call, "bits"), CONFORM_OK);
    conform_close(call);
}
END_TEST

START_TEST(undefined_elements_are_counted_and_never_pass) {
    const int32_t value[4] = {1, 2, 3, 4};
    const uint8_t active[4] = {1, 0, 0, 0};
    conform_call *call = conform_open("quad_swap", NULL);
    conform_set_attribute(call, "direction", "vertical");
    conform_set_tensor(call, "value", "i32", SHAPE(4), value);
    conform_set_tensor(call, "active", "bool", SHAPE(4), active);
    assert_gives(call, conform_run(call), CONFORM_OK);
    assert_contains(conform_message(call), "result: 4 of 4 elements are undefined");
    conform_set_tensor(call, "result", "i32", SHAPE(4), value);
    assert_gives(call, conform_check(call, NULL), CONFORM_UNCHECKED);
    conform_close(call);
}
END_TEST

static void assert_error(conform_call *call, const char *text) {
    assert_gives(call, conform_run(call), CONFORM_ERROR);
    assert_contains(conform_message(call), text);
    ck_assert(conform_set_attribute(call, "x", "1") == CONFORM_ERROR && conform_check(call, "x") == CONFORM_ERROR);
    assert_contains(conform_message(call), text);
    ck_assert(!conform_json(call));
    conform_close(call);
}

// After this, a call that would have run gives that error.
#define assert_spoils(statement, text)                                                                                 \
    do {                                                                                                               \
        conform_call *call = open_sum(NULL);                                                                           \
        statement;                                                                                                     \
        assert_error(call, text);                                                                                      \
    } while (0)

START_TEST(the_first_error_sticks) {
    float room[2];
    assert_error(NULL, "out of memory");
    assert_error(conform_open(NULL, NULL), "the op's name is NULL");
    assert_error(conform_open("matmull", NULL), "'matmul'");
    assert_error(open_sum("sm_91"), "sm_91");
    assert_error(open_sum("absent.yaml"), "absent.yaml");
    assert_error(conform_open("matmul", NULL), "needs the operand 'a'");
    assert_spoils(conform_set_attribute(call, "transpose", "true"), "transpose_a");
    assert_spoils(conform_set_attribute(call, "transpose_a", NULL), "the value of transpose_a is NULL");
    assert_spoils(conform_set_attribute(call, "transpose_a", "[1"), "in the value of transpose_a");
    assert_spoils(conform_set_tensor(call, "a", "f16", SHAPE(1, 4), a), "'a' is given twice");
    assert_spoils(conform_set_tensor(call, "e", "f16", SHAPE(1, 4), a), "no operand or result 'e'");
    assert_spoils(conform_set_tensor(call, "d", "f17", SHAPE(1, 1), a), "f17");
    assert_spoils(conform_set_tensor(call, "d", "f32", 2, NULL, room), "the shape of 'd' is NULL");
    assert_spoils(conform_set_tensor(call, "d", "f32", SHAPE(1, 1), NULL), "the data of 'd' is NULL");
    assert_spoils(conform_set_tensor(call, "d", "f32", 13, (size_t[13]){0}, room), "the limit is 12");
    assert_spoils(conform_set_tensor(call, "d", "f32", SHAPE(SIZE_MAX, 2), room), "2^40");
    assert_spoils(conform_set_tensor(call, "d", "f32", SHAPE(1, 1), (char *)room + 1), "not aligned to 4 bytes");
    assert_spoils(conform_set_tensor(call, "d", "f32", SHAPE(1, 1), &c), "not filled in");
    assert_spoils(conform_set_tensor(call, "d", "bool", SHAPE(2), "\1\2"), "d[1] is 2, which is not a bool");
    assert_spoils(conform_set_buffer(call, "a", room, 4), "matmul has no result 'a'");
    assert_spoils(conform_set_buffer(call, "d", NULL, 4), "the buffer for 'd' is NULL");
    assert_spoils(conform_set_buffer(call, "d", room, 8), "has 8 bytes, but f32 [1, 1] needs 4");
    assert_spoils(conform_set_buffer(call, "d", (char *)room + 2, 4), "not aligned to 4 bytes");
    assert_spoils(conform_set_buffer(call, "d", (void *)&c, 4), "the buffer for 'd' overlaps 'c'");
    assert_spoils(conform_describe(call, NULL, NULL, NULL, NULL), "the result's name is NULL");
    assert_spoils(conform_check(call, "close"), "the rules are");
    assert_spoils(conform_explain(call, NULL), "the kernel's 'd' is missing");
}
END_TEST

static conform_call *open_step(const cf_call *step) {
    conform_call *call = conform_open(step->op->name, step->target->name);
    for (size_t i = 0; step->attributes && i < step->attributes->count; i++) {
        const cf_node *value = cf_node_value(step->attributes, i);
        conform_set_attribute(call, cf_node_key(step->attributes, i)->text,
                              json_dumps(cf_json_node(value), JSON_ENCODE_ANY));
    }
    for (size_t i = 0; i < CF_MAX_OPERANDS; i++) {
        const cf_tensor *in = step->in[i];
        if (!in) continue;
        conform_set_tensor(call, step->op->operands[i], cf_dtype_name(in->dtype), in->shape.rank, in->shape.extent,
                           in->data);
    }
    return call;
}

// Unlike the interpreter's own, a caller's buffer is neither zeroed nor aligned for vectors.
static void assert_fills_dirty_buffers(const cf_call *step, const char *name) {
    conform_call *call = open_step(step);
    cf_tensor got[CF_MAX_RESULTS];
    for (size_t i = 0; step->op->results[i]; i++) {
        got[i] = *step->out[i];
        const size_t bytes = cf_tensor_bytes(&got[i]), offset = cf_size(got[i].dtype);
        got[i].data =
            memset((char *)cf_alloc_buffer(step->arena, offset + bytes, CF_NOWHERE, step->error) + offset, 0xa5, bytes);
        conform_set_buffer(call, step->op->results[i], got[i].data, bytes);
    }
    ck_assert_msg(conform_run(call) == CONFORM_OK, "%s: %s", name, conform_message(call));
    for (size_t i = 0; step->op->results[i]; i++) assert_same_bits(step->out[i], &got[i], name);
    conform_close(call);
}

START_TEST(the_suite_gives_the_same_bits_in_a_callers_buffers) {
    const cf_isa isa = _i ? cf_isa_best() : CF_ISA_SCALAR;
    setenv("CONFORM_ISA", cf_isa_name(isa), 1);
    write_text(
        "empty-sums.yaml",
        "{op: matmul, inputs: {a: {dtype: f16, shape: [2, 0], fill: 0}, b: {dtype: f16, shape: [0, 3], fill: 0}}}"
        "\n---\n{op: attention, inputs: {query: {dtype: f16, shape: [2, 8], fill: 1},"
        "key: {dtype: f16, shape: [4, 8], fill: 1}, value: {dtype: f16, shape: [4, 8], fill: 1},"
        "mask: {dtype: bool, shape: [2, 4], fill: false}}}");
    cf_suite suite;
    ck_assert(cf_suite_load(&suite, (char *[]){SOURCE_DIR "/yaml-cases", "empty-sums.yaml"}, 2, &(cf_error){0}));
    size_t tried = 0;
    for (const cf_entry *entry = suite.entries; entry < suite.entries + suite.count; entry++) {
        cf_case test;
        ck_assert_msg(cf_case_open(&test, entry->document, entry->sweep, cf_targets, isa), "%s", test.error.message);
        if (test.program.step_count == 1 && cf_case_elements(&test) < (isa ? 200000 : 5000)) {
            ck_assert(cf_case_run(&test, NULL));
            assert_fills_dirty_buffers(test.program.steps[0], entry->name);
            tried++;
        }
        cf_case_close(&test);
    }
    ck_assert_uint_gt(tried, suite.count / 2);
}
END_TEST

static const char large_product[] = "{op: matmul, target: sm_90, inputs: {"
                                    "a: {dtype: f16, shape: [8, 40, 32], random: {dist: normal, seed: 1}},"
                                    "b: {dtype: f16, shape: [8, 32, 40], random: {dist: normal, seed: 2}}}}";

// Returns its argument if the step's own result passes, as the library computes it on several threads.
static void *check_own_result(void *context) {
    const cf_call *step = context;
    const cf_tensor *d = step->out[0];
    omp_set_num_threads(3);
    conform_call *call = open_step(step);
    conform_set_tensor(call, "d", "f32", d->shape.rank, d->shape.extent, d->data);
    const bool passes = conform_check(call, "bits") == CONFORM_OK && conform_explain(call, NULL) == CONFORM_OK;
    conform_close(call);
    return passes ? context : NULL;
}

START_TEST(threads_make_calls_at_once) {
    cf_call *step = run_case(large_product, cf_isa_best())->program.steps[0];
    pthread_t threads[8];
    for (size_t i = 0; i < CF_COUNT(threads); i++)
        ck_assert(!pthread_create(&threads[i], NULL, check_own_result, step));
    for (size_t i = 0; i < CF_COUNT(threads); i++) {
        void *answer;
        ck_assert(!pthread_join(threads[i], &answer) && answer);
    }
}
END_TEST

START_TEST(a_child_makes_calls_after_its_parent_used_openmp) {
    omp_set_num_threads(3);
    cf_call *step = run_case(large_product, cf_isa_best())->program.steps[0];
    ck_assert(check_own_result(step));
    const pid_t child = fork();
    if (!child) {
        alarm(300); // What goes wrong is a hang.
        _exit(!check_own_result(step));
    }
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

START_TEST(the_callers_rounding_mode_and_locale_are_left_alone) {
    write_text("comma", "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
    shell("localedef --force -i ./comma ./with-comma");
    setenv("LOCPATH", ".", 1);
    const bool has_comma = setlocale(LC_NUMERIC, "with-comma");
    if (!has_comma) puts("skipped: a locale with a decimal comma, which localedef could not make");
    fesetround(FE_UPWARD);
    ck_assert(run_sum(NULL) == 1);
    conform_call *call = open_sum(NULL);
    conform_set_tensor(call, "d", "f32", SHAPE(1, 1), &on_h100);
    assert_gives(call, conform_check(call, "atol=0.5"), CONFORM_OK);
    assert_contains(conform_message(call), "atol 0.5");
    ck_assert_int_eq(fegetround(), FE_UPWARD);
    ck_assert_str_eq(cf_format("%g", 0.5).text, has_comma ? "0,5" : "0.5");
    conform_close(call);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, the_target_decides_the_bits);
    tcase_add_test(tests, a_call_describes_itself);
    tcase_add_test(tests, a_verdict_is_the_commands);
    tcase_add_test(tests, undefined_elements_are_counted_and_never_pass);
    tcase_add_test(tests, the_first_error_sticks);
    tcase_add_loop_test(tests, the_suite_gives_the_same_bits_in_a_callers_buffers, 0, 2);
    tcase_add_test(tests, threads_make_calls_at_once);
    tcase_add_test(tests, a_child_makes_calls_after_its_parent_used_openmp);
    tcase_add_test(tests, the_callers_rounding_mode_and_locale_are_left_alone);
    return true;
}
