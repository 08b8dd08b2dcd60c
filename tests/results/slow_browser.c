// The HTML report, as Chromium shows it.
#include "tests/results/nights.h"

#include <unistd.h>

#define MARKUP "</script><b id=planted>x</b>"
// What the page shows, without its style and scripts.
#define SHOW                                                                                                           \
    "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile "          \
    "--dump-dom \"file://$PWD/h.html\" 2>/dev/null | sed -n '/<header>/,/<.main>/p'"
#define THEN(script) "sed -i 's|</body>|<script>" script "</script>&|' h.html; "
#define FILTER(id, value) THEN("byId(\"" id "\").value = \"" value "\"; byId(\"filters\").oninput();")

static const scene views[] = {
    {SHOW, 0, {"conform: 1 regression, 1 other change", "1 to 2 of 2 matching cases, out of 4", "<canvas", "4 to 7"}},
    {SHOW, 0, {"&lt;/script&gt;&lt;b id=planted&gt;", "!<b id", "--filter plain --runner dir:d"}},
    {FILTER("search", "NEA") SHOW, 0, {"1 to 1 of 1 matching", "other bits from the device", "!<canvas"}},
    {FILTER("show", "Everything (5)") SHOW, 0, {"1 to 4 of 4 matching"}},
    {FILTER("runner", "reference") SHOW, 0, {"No case matches"}},
    {"echo \"sweep: {N: [$(seq -s, 5000)]}\nop: quad_swap\nattrs: {direction: 0}\nexpect: {result: {fill: 0}}\n"
     "inputs: {value: {dtype: i32, shape: [32], fill: \\$N}}\" >b.yaml; conform run b.yaml --runner none --html h.html "
     ">log; " THEN("byId(\"next\").click();") SHOW,
     0,
     {"0 passed, 5000 failed", "201 to 400 of 5000", "Lane map: 32 lanes"}},
};

START_TEST(the_page_shows_and_filters_cases) {
    write_text("a.yaml", SUITE);
    play(&(scene){"edit '/name: plain/a about: " MARKUP "'; record old; device '" NUDGE_NEAR BREAK_PLAIN "' '" MARKUP
                  "'; "
                  "record new; conform diff old new --html h.html",
                  1});
    play(&views[_i]);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_page_shows_and_filters_cases, views);
    return access("/usr/bin/chromium", X_OK) == 0;
}
