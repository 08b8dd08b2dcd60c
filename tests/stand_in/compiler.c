// NVRTC's part. The C compiler makes a shared library of the kernel, whose path serves as the machine code.
#include "tests/stand_in/stand_in.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

typedef struct {
    const char *source;
    char library[PATH_MAX];
} compilation;

static const char log_text[] = "see the C compiler's messages";

int nvrtcVersion(int *major, int *minor) { return *major = *minor = 0; }

int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
    compilation *unit = *program = malloc(sizeof *unit);
    if (!unit) return 1;
    unit->source = source;
    snprintf(unit->library, sizeof unit->library, "%s/kernels/%016" PRIx64 ".so", BINARY_DIR,
             XXH3_64bits(source, strlen(source)));
    return 0;
}

int nvrtcCompileProgram(void *program, int option_count, const char *const *options) {
    const compilation *unit = program;
    if (access(unit->library, R_OK) == 0) return 0;
    char command[4 * PATH_MAX], draft[PATH_MAX + 16];
    snprintf(draft, sizeof draft, "%s.%d", unit->library, getpid());
    snprintf(command, sizeof command,
             "'%s' -x c -O1 -w -pipe -fwhole-program -ffp-contract=off -fno-strict-aliasing -fPIC -shared -nostdlib "
             "-include '%s/tests/stand_in/cuda_in_c.h' -o '%s' -",
             C_COMPILER, SOURCE_DIR, draft);
    FILE *compiler = popen(command, "w"); // NOLINT(cert-env33-c): the command holds only the build's own paths.
    if (!compiler) return 1;
    fputs(unit->source, compiler);
    return pclose(compiler) != 0 || rename(draft, unit->library) != 0;
}

static int give_size(const char *text, size_t *out) {
    *out = strlen(text) + 1;
    return 0;
}

static int give_text(const char *text, char *out) {
    memcpy(out, text, strlen(text) + 1);
    return 0;
}

int nvrtcGetProgramLogSize(void *program, size_t *size) { return give_size(log_text, size); }
int nvrtcGetProgramLog(void *program, char *log) { return give_text(log_text, log); }
int nvrtcGetCUBINSize(void *program, size_t *size) { return give_size(((compilation *)program)->library, size); }
int nvrtcGetCUBIN(void *program, char *cubin) { return give_text(((compilation *)program)->library, cubin); }
int nvrtcGetPTXSize(void *program, size_t *size) { trap("the stand-in makes no PTX"); }
int nvrtcGetPTX(void *program, char *ptx) { trap("the stand-in makes no PTX"); }

int nvrtcDestroyProgram(void **program) {
    free(*program);
    return 0;
}
