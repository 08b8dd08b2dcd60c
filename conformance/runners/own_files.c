#include "conformance/runners/own_files.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>

// Both places are relative to the running program.
static bool find(const char *what, const char *installed, const char *built, char out_path[PATH_MAX], cf_error *error) {
    const char *const places[] = {installed, built};
    char self[PATH_MAX], guess[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return cf_fail(error, CF_NOWHERE, "cannot find this program's folder: %s", strerror(errno));
    const char *folder = dirname(self);
    for (size_t i = 0; i < CF_COUNT(places); i++) {
        snprintf(guess, sizeof guess, "%s/%s", folder, places[i]);
        if (realpath(guess, out_path)) return true;
    }
    return cf_fail(error, CF_NOWHERE, "%s is not installed: there is no %s/%s", what, folder, installed);
}

bool cf_find_own_suite(char out_path[PATH_MAX], cf_error *error) {
    return find("the suite", CF_SUITE_FROM_PROGRAMS, "suite", out_path, error);
}

bool cf_find_emulated_driver(char out_path[PATH_MAX], cf_error *error) {
    return find("the emulated driver", CF_DRIVER_FROM_PROGRAMS, "emulated", out_path, error);
}
