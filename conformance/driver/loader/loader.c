// `conform emulate` puts this library in LD_AUDIT, so the dynamic loader consults it in each process of the command.
// It answers every request for NVIDIA's driver or runtime with conform's, even one by a full path or through a
// program's own search path. That is also what keeps a real GPU untouched.
#include "conformance/driver/loader/loader.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static char folder[PATH_MAX];

EXPORTED unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

// NOLINTNEXTLINE(readability-non-const-parameter): link.h declares it.
EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    static const char *const replaced[][2] = {
        {"libcuda.so", "libcuda.so.1"}, {"libcudart.so.12", "libcudart.so.12"}, {"libcudart.so.13", "libcudart.so.13"}};
    static char path[PATH_MAX + NAME_MAX]; // The loader holds its lock.
    const char *file = file_name(name);
    if (flag != LA_SER_ORIG) return (char *)name;
    if (starts_with(file, "libnvidia-ml.so")) return NULL; // It would describe the machine's real GPUs.
    for (size_t i = 0; i < sizeof replaced / sizeof *replaced; i++) {
        if (!starts_with(file, replaced[i][0])) continue;
        snprintf(path, sizeof path, "%s/%s", folder, replaced[i][1]);
        return path;
    }
    return (char *)name;
}

// The program has not started, and will take this same array as its environment.
static char **find_variable(char **environment, const char *name_and_sign) {
    for (char **entry = environment; *entry; entry++)
        if (starts_with(*entry, name_and_sign)) return entry;
    return NULL;
}

// A script's `PYTHONPATH=src pytest` would lose the hooks for PyTorch and Triton.
static void keep_python_hooks(char **environment) {
    char **entry = find_variable(environment, "PYTHONPATH="), *amended;
    if (!entry || strstr(*entry, folder)) return;
    const char *others = strchr(*entry, '=') + 1;
    if (asprintf(&amended, "PYTHONPATH=%s/python%s%s", folder, *others ? ":" : "", others) > 0) *entry = amended;
}

// `-gencode arch=compute_90,code=sm_90` leaves the PTX out. A cubin has a copy, but without the source's lines.
static void ask_for_ptx(char **arguments, FILE *flags) {
    static const char *const single_outputs[] = {"-cubin", "--cubin", "-ptx", "--ptx", "-optix-ir", "-ltoir", NULL};
    if (has_any(arguments, single_outputs)) return;
    for (char **argument = arguments; *argument; argument++) {
        const char *architecture = strstr(*argument, "arch=compute_"), *code = strstr(*argument, ",code=");
        if (!architecture || !code || code < architecture || strstr(code, "compute_") || !strstr(code, "sm_")) continue;
        const char *name = strchr(architecture, '=') + 1;
        fprintf(flags, " -gencode=arch=%.*s,code=%.*s", (int)(code - name), name, (int)(code - name), name);
    }
}

// What to add depends on nvcc's own arguments, and builds start it by its full path, so no wrapper would see them.
static void amend_nvcc(char **arguments, char **environment) {
    static const char *const debugging[] = {"-G", "--device-debug", NULL};
    char **entry = find_variable(environment, "NVCC_APPEND_FLAGS="), *amended;
    size_t size;
    FILE *flags = entry ? open_memstream(&amended, &size) : NULL;
    if (!flags) return;
    fputs(*entry, flags);
    if (!has_any(arguments, debugging)) fputs(" -lineinfo", flags);
    ask_for_ptx(arguments, flags);
    if (fclose(flags) == 0) *entry = amended;
}

// glibc gives a constructor the arguments of main.
__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    Dl_info self;
    if (!dladdr(folder, &self)) return;
    snprintf(folder, sizeof folder, "%s", self.dli_fname);
    dirname(folder);
    keep_python_hooks(environment);
    if (count && strcmp(file_name(arguments[0]), "nvcc") == 0) amend_nvcc(arguments, environment);
}
