// An inconclusive verdict reaches everything that a run leaves behind.
#include "tests/results/nights.h"

// 6,000 ones stagnate at 2048 in f16. The device answers with what it gets for 3,000 in f32.
#define DOUBTFUL                                                                                                       \
    "echo '{name: crowded, compare: allowed, op: scatter, attrs: {dimension_map: [0], unique_indices: false, "         \
    "combiner: add}, inputs: {updates: {dtype: f16, shape: [6000], fill: 1}, original: {dtype: f16, data: [0]}, "      \
    "indices: {dtype: i32, shape: [6000], fill: 0}}}' >a.yaml; device 's/add}/add, accumulator: f32}/'; record sure; " \
    "device 's/6000/3000/g; s/add}/add, accumulator: f32}/'; "

static const scene scenes[] = {
    {DOUBTFUL "run", 3, {"by up to 50% of their scale", "to decide: ", "0 failed", ", 1 inconclusive"}},
    {DOUBTFUL "record r; cat r/results.json", 0, {"\"unchecked\"", "\"inconclusive\": \"1 of 1", "\"remedy\""}},
    {DOUBTFUL "run --junit j.xml >/dev/null; cat j.xml", 0, {"<error type=\"inconclusive\"", "errors=\"1\""}},
    {DOUBTFUL "run --html p.html >/dev/null; grep -c 'by up to 50%' p.html", 0, {"1"}},
    {DOUBTFUL "record r; conform diff sure r", 1, {"Newly inconclusive: 1"}},
    {DOUBTFUL "nightly nights -- a.yaml --runner dir:d", 3},
};

START_TEST(the_verdict_is_carried_through) { play(&scenes[_i]); }
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_verdict_is_carried_through, scenes);
    return true;
}
