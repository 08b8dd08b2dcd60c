#include "conformance/cli/own_suite.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>

bool cf_find_own_suite(char out_path[PATH_MAX], cf_error *error) {
    static const char *const places[] = {CF_SUITE_FROM_PROGRAMS, "suite"}; // Installed, and in a build folder.
    char self[PATH_MAX], guess[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        return cf_fail(error, CF_NOWHERE, "cannot find this program's folder: %s", strerror(errno));
    const char *folder = dirname(self);
    for (size_t i = 0; i < CF_COUNT(places); i++) {
        snprintf(guess, sizeof guess, "%s/%s", folder, places[i]);
        if (realpath(guess, out_path)) return true;
    }
    return cf_fail(error, CF_NOWHERE, "the suite is not installed: there is no %s/%s", folder, places[0]);
}
