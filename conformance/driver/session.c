#include "conformance/driver/session.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

cf_tally *cf_tally_map(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" CF_TALLY_FILE, folder);
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return NULL;
    void *mapped = MAP_FAILED;
    if (ftruncate(file, sizeof(cf_tally)) == 0)
        mapped = mmap(NULL, sizeof(cf_tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}
