// scripts/nightly, from end to end.
#include "tests/results/nights.h"

START_TEST(each_night_gets_its_story) { play_nights(""); }
END_TEST

#define NIGHT "nightly h --shards 2 --name next -- a.yaml "
// A runner that ends the conform that called it, at the last case.
#define KILLER(victim)                                                                                                 \
    "--runner dir:d -j1 --runner 'cmd:f() { case $1 in */plain) kill " victim "; esac; exit 77; }; f'"

static const scene mishaps[] = {
    {NIGHT KILLER("-KILL $PPID"), 1, {"the new run is incomplete", "plain  (dir:d)  pass -> absent  cause: run"}},
    {"echo $$ >pid; export TMPDIR=$PWD; exec '" SOURCE_DIR
     "/scripts/nightly' h -- a.yaml " KILLER("$(cat pid); sleep 9"),
     143,
     {"nightly: stopped"}},
    {"ulimit -f 2; " NIGHT "--runner dir:d", 2, {"nightly: error: "}},
    {"ulimit -f 16; " NIGHT "--runner dir:d", 2, {"cannot write", "report.html"}},
    {NIGHT "--runner dir:absent", 1, {"dir:absent was unavailable", "Missing: 4"}},
    {NIGHT "--runner dir:d --runner dir:absent", 3, {"no changes"}},
    {NIGHT "--runer cuda", 2, {"unknown option '--runer'", "no shard left results"}},
    {NIGHT "--out x", 2, {"--out cannot go to every shard"}},
    {"nightly h --name first -- a.yaml", 2, {"is there already"}},
    {"nightly h --shards 0 -- a.yaml", 2, {"--shards must be"}},
    {"flock h/.lock '" SOURCE_DIR "/scripts/nightly' h -- a.yaml", 2, {"another night is running"}},
};

START_TEST(a_mishap_leaves_the_earlier_night_as_the_yardstick) {
    prepare_suite();
    play(&(scene){"nightly h --name first -- a.yaml --runner dir:d && cp -r h/first copy", 0});
    play(&mishaps[_i]);
    play(&(scene){"diff -r copy h/first && nightly h -- a.yaml --runner dir:d", 0, {"since first: no changes"}});
}
END_TEST

static const scene uses[] = {
    {"device '" BREAK_PLAIN "'; " NIGHT "--runner dir:d", 1, {"1 failed, 0 skipped; no earlier night"}},
    {"echo '---\n{}' >>a.yaml; " NIGHT "--runner dir:d", 2, {"a.yaml:", "5 passed, 1 failed"}},
    {"nightly h --shards=6 -- a.yaml --runner dir:d; device '" NUDGE_NEAR
     "'; nightly h --strict -- a.yaml --runner dir:d",
     1,
     {"1 regression, 0 other"}},
};

START_TEST(nights_give_their_status) {
    prepare_suite();
    play(&uses[_i]);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, each_night_gets_its_story);
    ADD_TABLE_TEST(tests, a_mishap_leaves_the_earlier_night_as_the_yardstick, mishaps);
    ADD_TABLE_TEST(tests, nights_give_their_status, uses);
    return true;
}
