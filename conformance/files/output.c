#include "conformance/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(const char *path, cf_error *error) {
    cf_error_set(error, CF_NOWHERE, "cannot write %s: %s", path, strerror(errno));
    cf_error_classify(error, CF_CANNOT_WRITE, NULL);
    return false;
}

static bool make_folders(char *path, cf_error *error) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST) return cannot_write(path, error);
        *slash = '/';
    }
    return true;
}

bool cf_output_open(cf_output *output, cf_error *error, const char *path_format, ...) {
    va_list arguments;
    va_start(arguments, path_format);
    const int length = vsnprintf(output->path, sizeof output->path, path_format, arguments);
    va_end(arguments);
    if ((size_t)length >= sizeof output->path)
        return cf_fail(error, CF_NOWHERE, "the path %.80s... is too long", output->path);
    if (!make_folders(output->path, error)) return false;
    // A rename would put a plain file in the place of a link, a pipe or /dev/null.
    struct stat status;
    const bool exists = stat(output->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        output->temporary[0] = '\0';
        output->stream = fopen(output->path, "wb");
        return output->stream || cannot_write(output->path, error);
    }
    char target[PATH_MAX];
    if (exists && lstat(output->path, &status) == 0 && S_ISLNK(status.st_mode) && realpath(output->path, target))
        memcpy(output->path, target, strlen(target) + 1);
    snprintf(output->temporary, sizeof output->temporary, "%s.%ld.part", output->path, (long)getpid());
    output->stream = fopen(output->temporary, "wb");
    return output->stream || cannot_write(output->path, error);
}

bool cf_output_commit(cf_output *output, cf_error *error) {
    const bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (fclose(output->stream) == 0 && written &&
        (!output->temporary[0] || rename(output->temporary, output->path) == 0))
        return true;
    cannot_write(output->path, error);
    unlink(output->temporary);
    return false;
}

void cf_output_discard(cf_output *output) {
    fclose(output->stream);
    unlink(output->temporary);
}

bool cf_check_room(const char *folder, size_t bytes, cf_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.room", folder);
    const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const int problem = file < 0 ? errno : posix_fallocate(file, 0, (off_t)bytes);
    if (file >= 0) close(file);
    unlink(path);
    errno = problem;
    return (problem != ENOSPC && problem != EDQUOT && problem != EFBIG) || cannot_write(folder, error);
}

int cf_claim_folder(const char *folder, cf_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder);
    if (!make_folders(path, error)) return -1;
    const int claim = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (claim < 0) cannot_write(folder, error);
    // A file system that has no locks refuses in another way, and goes unguarded.
    if (claim < 0 || flock(claim, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return claim;
    close(claim);
    cf_error_set(error, CF_NOWHERE, "another conform is writing its results to %s", folder);
    cf_error_hint(error, "give each run its own --out; 'conform merge' joins them");
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    remove(path);
    return 0;
}

void cf_remove_tree(const char *path) { nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

bool cf_is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}
