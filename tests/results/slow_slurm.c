// scripts/nightly as a job array on a real Slurm.
#include "tests/results/nights.h"

#include <stdlib.h>
#include <unistd.h>

START_TEST(each_night_gets_its_story) { play_nights("--slurm"); }
END_TEST

#define ON_SLURM(runner) "h --shards 2 --sbatch --time=5 -- a.yaml --runner 'cmd:" runner "; exit 77; :'"

static const scene mishaps[] = {
    {"nightly " ON_SLURM(
         "[ $SLURM_ARRAY_TASK_ID = 1 ] || { scancel ${SLURM_ARRAY_JOB_ID}_2; sleep 99; }") "; echo $?; ls h",
     0,
     {"this one is incomplete", "\n1\n", "!latest"}},
    {"'" SOURCE_DIR "/scripts/nightly' " ON_SLURM(
         "touch started; sleep 99") " & "
                                    "until [ -e started ]; do sleep 1; done; kill $!; wait; squeue "
                                    "--states=running,pending --noheader --format=alive",
     0,
     {"nightly: stopped", "!alive"}},
    {"nightly h --sbatch --partition=none -- a.yaml", 2, {"sbatch did not take the job"}},
};

START_TEST(a_cancelled_job_is_noticed) {
    prepare_suite();
    play(&mishaps[_i]);
}
END_TEST

bool add_tests(TCase *tests) {
    // The program starts again beside a Slurm of its own, so that no job goes to the machine's cluster.
    if (!getenv("CONFORM_TEST_SLURM")) {
        char *self = realpath("/proc/self/exe", NULL);
        setenv("CONFORM_TEST_SLURM", "1", 1);
        execl(SOURCE_DIR "/tests/results/slurm-on-loopback", "slurm-on-loopback", self, NULL);
        abort();
    }
    tcase_add_test(tests, each_night_gets_its_story);
    ADD_TABLE_TEST(tests, a_cancelled_job_is_noticed, mishaps);
    return true;
}
