// JUnit, HTML, Markdown and JSON reports, read back by parsers that are not conform's.
#include "tests/results/nights.h"

#include <jansson.h>

#define MARKUP "</script><!-- <b a=\"&amp;\">]]> | `x` *y* [z](http://w) @you caf\xc3\xa9"

static json_t *page_data(const char *path) {
    static const char opening[] = "id=\"data\">";
    const char *start = strstr(read_file(path, NULL), opening) + strlen(opening);
    json_t *data = json_loadb(start, strcspn(start, "<"), 0, NULL);
    ck_assert_ptr_nonnull(data);
    return data;
}

static const char *text_at(const json_t *row, const char *key) { return json_string_value(json_object_get(row, key)); }

START_TEST(what_users_and_runners_write_stays_text) {
    write_text("a.yaml", WIDEN("a", "1") "about: |-\n  " MARKUP "\n" WIDEN("b", "1") "about: \"\\x01\\uffff\"\n");
    write_text("markup", MARKUP);
    write_text("read.py", "import sys, xml.etree.ElementTree as tree\n"
                          "for node in tree.parse('j').iter(): print(node.tag, *node.attrib.values(), node.text)\n");
    write_text("k", "case $1 in */a) cat markup; exit $STATUS;; *) printf '\\377\\033'; exit 1; esac");
    play(&(scene){
        "run() { conform run -q a.yaml --runner \"cmd:sh k \\$1 # $(cat markup)\" \"$@\" >/dev/null; }; "
        "STATUS=77 run --out skip; STATUS=1 run --out o --junit j --html h; python3 read.py",
        0,
        {"testsuite cmd:sh k $1 # " MARKUP " 2 0 2 0", "about: " MARKUP "\n", "  | " MARKUP "\n", "about: ??\n"}});
    const json_t *row = json_array_get(json_object_get(page_data("h"), "rows"), 0);
    ck_assert_str_eq(text_at(row, "about"), MARKUP);
    assert_contains(text_at(row, "report"), MARKUP);

    play(
        &(scene){"conform diff o skip --html h --markdown >m; sed 's/<.\\?code>//g' m | grep '^| a'",
                 0,
                 {"&#60;/script&#62;",
                  "&#124; &#96;x&#96; &#42;y&#42; &#91;z&#93;(http&#58;//w) &#64;you caf\xc3\xa9 |\n", "!<", "!&amp"}});
    ck_assert_str_eq(text_at(json_array_get(json_object_get(page_data("h"), "changes"), 0), "detail"), MARKUP);
}
END_TEST

START_TEST(junit_counts_as_the_totals_do) {
    prepare_suite();
    play(&(scene){"device '" BREAK_EXACT BREAK_PLAIN "'; rm -r d/atomic; echo 'plain * known\nnear * gone' >b; "
                  "run -q --baseline b --junit j; cat j",
                  0,
                  {"2 passed, 2 failed, 2 skipped", "\"conform\" tests=\"6\" failures=\"2\" errors=\"0\"",
                   "\"dir:d\" tests=\"4\" failures=\"2\" errors=\"0\" skipped=\"1\"",
                   "<system-out>known failure: known"}});
}
END_TEST

START_TEST(a_diff_in_json_has_each_change) {
    prepare_suite();
    const outcome result =
        shell(HELPERS "record old; device '" BREAK_PLAIN "'; record new; conform diff old new --json");
    const char *name, *kind, *cause;
    int version, regressions;
    ck_assert(!json_unpack(json_loads(result.output, 0, NULL), "{s:i, s:i, s:[{s:s, s:s, s:s}!]}", "version", &version,
                           "regressions", &regressions, "changes", "case", &name, "kind", &kind, "cause", &cause));
    ck_assert_str_eq(test_format("%d %d %s %s %s", version, regressions, name, kind, cause),
                     "1 1 plain new_failure device");
}
END_TEST

static const struct {
    const char *file, *difference[3];
} failures[] = {
    {"op: bitcast\nattrs: {to: f16}\ninputs: {value: {dtype: u16, bits: [[0, 1, 2], [3, 4, 5]]}}\n"
     "expect: {result: {bits: [[0x8000, 2, 2], [6, 0x7e00, 5]]}}",
     {"\"equal\":2,\"histogram\":[1,1,1],\"nans\":1,\"cell\":[1,1],\"map\":[\"01.\",\"2N.\"]}"}},
    // Element i is i away, so a cell of 4 by 2 is as bad as its last: 385 in the first, and 16,383 in the last.
    {"op: convert\nattrs: {to: i32}\ninputs: {value: {dtype: i32, shape: [128, 128], iota: true}}\nexpect: {result: "
     "{fill: 0}}",
     {"\"equal\":1,\"histogram\":[0,1,2,4,8,", "\"cell\":[4,2],\"map\":[\"999", "eee\"]}"}},
    // In this accumulator, row 1 and column 2 are in slot 0 of lane 5.
    {"op: fragment_store\nattrs: {intrinsic: NV_MMA_SYNC_F32_16x8x16_F16, operand: c}\n"
     "inputs: {fragment: {dtype: f32, shape: [32, 4], fill: 0}}\n"
     "expect: {matrix: {bits: [&z [0, 0, 0, 0, 0, 0, 0, 0], [0, 0, 4, 0, 0, 0, 0, 0], *z, *z, *z, *z, *z, *z, *z, *z, "
     "*z, *z, *z, *z, *z, *z]}}",
     {"\"map\":[\"........\",\"..3.....\",", "\"lanes\":[\".....3..........................\",\"......"}},
};

START_TEST(the_page_has_the_maps_of_a_failure) {
    write_text("a.yaml", failures[_i].file);
    play(&(scene){"conform run a.yaml --runner none --html h", 1});
    const json_t *row = json_array_get(json_object_get(page_data("h"), "rows"), 0);
    const char *differences = json_dumps(json_object_get(row, "differences"), JSON_COMPACT);
    for (size_t i = 0; i < 3 && failures[_i].difference[i]; i++)
        assert_contains(differences, failures[_i].difference[i]);
    ck_assert_str_eq(text_at(row, "replay"), "conform run a.yaml --filter a");
    ck_assert_ptr_nonnull(text_at(json_object_get(row, "explanation"), "summary"));
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, what_users_and_runners_write_stays_text);
    tcase_add_test(tests, junit_counts_as_the_totals_do);
    tcase_add_test(tests, a_diff_in_json_has_each_change);
    ADD_TABLE_TEST(tests, the_page_has_the_maps_of_a_failure, failures);
    return true;
}
