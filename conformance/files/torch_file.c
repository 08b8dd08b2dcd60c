// Files of torch.save. They are pickles, so only torch's own weights-only loader reads them, in another process.
#include "conformance/files/tensor_file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// The working folder is taken off Python's path, since a module beside someone else's dump must not run either. A
// program that was built in the source tree finds the package there.
static const char script[] =
    "import sys\n"
    "sys.path = [folder for folder in sys.path if folder]\n"
    "import importlib.util, os\n"
    "sys.path.append(os.path.join(os.path.dirname(os.path.realpath(f'/proc/{os.getppid()}/exe')), '..', 'python'))\n"
    "missing = [name for name in ('torch', 'numpy', 'conform') if not importlib.util.find_spec(name)]\n"
    "if missing: sys.exit(f'{sys.executable} lacks the package {missing[0]}; install it, or name another Python in '\n"
    "                     'CONFORM_PYTHON')\n"
    "importlib.import_module('conform._torch_file').main(sys.argv[1])\n";

// torch.save writes a zip archive that begins with data.pkl, or once did a pickle that begins with this number.
bool cf_is_torch_file(const char *path) {
    char head[512];
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t size = file < 0 ? 0 : pread(file, head, sizeof head, 0);
    if (file >= 0) close(file);
    if (size < 8) return false;
    const bool is_archive = memcmp(head, "PK\3\4", 4) == 0 && memmem(head, (size_t)size, "/data.pkl", 9);
    return is_archive || memcmp(head, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", 8) == 0;
}

static bool refuse_with_last_line(const char *path, int log, cf_error *error) {
    char text[400] = {0};
    const off_t size = lseek(log, 0, SEEK_END), start = CF_MAX(size - (off_t)sizeof text + 1, 0);
    const ssize_t length = pread(log, text, sizeof text - 1, start);
    if (length > 0 && text[length - 1] == '\n') text[length - 1] = '\0';
    const char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    return cf_fail(error, CF_NOWHERE, "cannot read %s, a file of torch.save: %s", path, *line ? line : "Python failed");
}

static bool run_python(const char *path, int out, int log, cf_error *error) {
    const char *chosen = getenv("CONFORM_PYTHON"), *python = chosen && *chosen ? chosen : "python3";

    const char *const arguments[] = {python, "-c", script, path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO);
    pid_t child;
    const int problem = posix_spawnp(&child, python, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem) {
        cf_error_set(error, CF_NOWHERE, "cannot read %s, a file of torch.save, without %.100s: %s", path, python,
                     strerror(problem));
        return cf_hint(error, "name a Python that has torch and conform in CONFORM_PYTHON");
    }
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return status == 0 || refuse_with_last_line(path, log, error);
}

int cf_convert_torch_file(const char *path, cf_error *error) {
    const int out = memfd_create("converted", MFD_CLOEXEC), log = memfd_create("log", MFD_CLOEXEC);
    const bool converted = out >= 0 && log >= 0
                               ? run_python(path, out, log, error)
                               : cf_fail(error, CF_NOWHERE, "cannot convert %s: %s", path, strerror(errno));
    if (log >= 0) close(log);
    if (!converted && out >= 0) close(out);
    return converted ? out : -1;
}
