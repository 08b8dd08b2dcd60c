#include "conformance/runners/cuda/compiler.h"

#include "conformance/files/input.h"
#include "conformance/files/output.h"
#include "interp/base/text.h"

#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

static char *fetch(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *), cf_arena *arena,
                   cf_error *error) {
    size_t size = 0;
    get_size(program, &size);
    char *bytes = cf_alloc(arena, size + 1, 1, error);
    if (bytes) get(program, bytes);
    return bytes;
}

// NULL with `out_log` set if the compiler refuses.
static const char *compile(const cf_nvrtc *nvrtc, const char *source, const char **out_ptx, const char **out_log,
                           cf_arena *arena, cf_error *error) {
    const char *suffix = nvrtc->sm >= 90 ? "a" : ""; // Only these have wgmma, fp4 and block scales.
    const cf_text architecture =
        cf_format("--gpu-architecture=%s_%d%s", nvrtc->stops_at_ptx ? "compute" : "sm", nvrtc->sm, suffix);
    const char *const options[] = {architecture.text, "--fmad=false", "--device-as-default-execution-space",
                                   "--disable-warnings"};
    void *program = NULL;
    const char *code = NULL;
    if (nvrtc->nvrtcCreateProgram(&program, source, "kernel", 0, NULL, NULL) != 0 ||
        nvrtc->nvrtcCompileProgram(program, CF_COUNT(options), options) != 0)
        *out_log = fetch(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, arena, error);
    else if (nvrtc->stops_at_ptx)
        code = fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, arena, error);
    else if (!out_ptx || (*out_ptx = fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, arena, error)))
        code = fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, arena, error);
    nvrtc->nvrtcDestroyProgram(&program);
    return code;
}

// Empty if nothing is to be kept. The name covers all that the PTX depends on.
static cf_text kept_name(const cf_nvrtc *nvrtc, const char *source) {
    const char *folder = getenv("CONFORM_PTX_CACHE");
    if (!folder || !*folder || !nvrtc->stops_at_ptx) return (cf_text){0};
    const XXH128_hash_t hash = XXH3_128bits(source, strlen(source));
    return cf_format("%016" PRIx64 "%016" PRIx64 "-sm_%d-%d.%d.ptx", hash.high64, hash.low64, nvrtc->sm, nvrtc->major,
                     nvrtc->minor);
}

static const char *read_kept(const char *name, cf_arena *arena, cf_error *error) {
    const char *path = cf_arena_format(arena, error, "%s/%s", getenv("CONFORM_PTX_CACHE"), name);
    size_t size;
    char *text = path ? cf_read_text(path, &size, &(cf_error){0}) : NULL;
    const char *code = text ? cf_arena_format(arena, error, "%s", text) : NULL;
    free(text);
    return code;
}

static bool keep(const char *name, const char *ptx, cf_error *error) {
    cf_output file;
    if (!cf_output_open(&file, error, "%s/%s", getenv("CONFORM_PTX_CACHE"), name)) return false;
    fputs(ptx, file.stream);
    return cf_output_commit(&file, error);
}

const char *cf_nvrtc_compile(const cf_nvrtc *nvrtc, const char *source, const char **out_ptx, cf_arena *arena,
                             cf_error *error) {
    const cf_text name = kept_name(nvrtc, source);
    const char *log = NULL, *code = name.text[0] ? read_kept(name.text, arena, error) : NULL;
    if (code) return code;
    code = compile(nvrtc, source, out_ptx, &log, arena, error);
    if (log) cf_error_set(error, CF_NOWHERE, "a kernel does not compile: %s", log);
    return code && name.text[0] && !keep(name.text, code, error) ? NULL : code;
}

enum { MAX_CANDIDATES = 64 };

typedef struct {
    cf_nvrtc *nvrtc;
    int driver_major;
    void *refused[MAX_CANDIDATES]; // They stay loaded, so that a library keeps one handle under all of its names.
    size_t refused_count;
    cf_error reasons;
} search;

// NVRTC opens its builtins by bare name when it first compiles, which fails unless their folder is on the library
// path. A library that is loaded already answers to that name wherever it lies.
static void load_builtins(const cf_nvrtc *nvrtc, const char *folder) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", folder, nvrtc->major, nvrtc->minor);
    dlopen(path, RTLD_LAZY);
}

#define LOOK_UP(name, parameters) cf_look_up(library, #name, (void **)&nvrtc->name, &missing);

// Why the library cannot serve; empty if it can.
static cf_text objection_to(void *library, const search *at) {
    cf_nvrtc *nvrtc = at->nvrtc;
    char folder[PATH_MAX] = "";
    const char *missing = NULL, *log = NULL;
    dlinfo(library, RTLD_DI_ORIGIN, folder);
    CF_NVRTC_CALLS(LOOK_UP)
    if (missing) return cf_format("the one in %s is too old to have %s", folder, missing);
    nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor);
    const cf_text name = cf_format("%d.%d in %s", nvrtc->major, nvrtc->minor, folder);
    // A driver loads machine code from every compiler of its own major version, and from none of a later one.
    if (nvrtc->major > at->driver_major)
        return cf_format("%s is newer than the driver's CUDA %d", name.text, at->driver_major);
    load_builtins(nvrtc, folder);
    cf_arena arena = {0};
    cf_text objection = {0};
    if (!compile(nvrtc, "", NULL, &log, &arena, &(cf_error){0})) {
        if (!log) log = "out of memory";
        objection = cf_format("%s cannot compile for sm_%d (%.*s)", name.text, nvrtc->sm, (int)strcspn(log, "\n"), log);
    }
    cf_arena_release(&arena);
    return objection;
}

static bool try_library(search *at, const char *path) {
    void *library = at->refused_count < MAX_CANDIDATES ? dlopen(path, RTLD_LAZY) : NULL;
    if (!library) return false;
    for (size_t i = 0; i < at->refused_count; i++)
        if (at->refused[i] == library) return false;
    const cf_text objection = objection_to(library, at);
    if (!objection.text[0]) return true;
    char *reasons = at->reasons.message;
    const size_t used = strlen(reasons);
    snprintf(reasons + used, sizeof at->reasons.message - used, "%s; ", objection.text);
    at->refused[at->refused_count++] = library;
    return false;
}

// `folders` is a pattern for glob, below `root`, which is taken literally.
static bool try_folders(search *at, const char *root, const char *folders) {
    char pattern[3 * PATH_MAX];
    size_t length = 0;
    if (!root || !*root || strlen(root) >= PATH_MAX) return false;
    for (const char *c = root; *c; c++) {
        if (strchr("\\*?[]{},", *c)) pattern[length++] = '\\';
        pattern[length++] = *c;
    }
    snprintf(pattern + length, sizeof pattern - length, "/%s/libnvrtc.so*", folders);
    glob_t paths = {0};
    bool found = false;
    glob(pattern, GLOB_BRACE, NULL, &paths);
    for (size_t i = 0; !found && i < paths.gl_pathc; i++) found = try_library(at, paths.gl_pathv[i]);
    globfree(&paths);
    return found;
}

// pip puts NVRTC 13 in nvidia/cu13, and 12 in nvidia/cuda_nvrtc.
#define IN_PACKAGES "nvidia/cu*/lib"
// The toolkit uses lib64, conda lib or targets, and a Python environment its packages.
#define IN_PREFIX "{lib64,lib,targets/*/lib,lib/python3*/*-packages/" IN_PACKAGES "}"

// Each PREFIX/bin on the PATH.
static bool try_prefixes_on_path(search *at) {
    const char *path = getenv("PATH");
    char *folders = strdup(path ? path : ""), *rest = folders;
    bool found = false;
    for (char *folder; !found && (folder = strsep(&rest, ":"));)
        found = fnmatch("/*/bin", folder, 0) == 0 && try_folders(at, dirname(folder), IN_PREFIX);
    free(folders);
    return found;
}

// The packages that were installed with conform's wheel.
static bool try_beside_wheel(search *at) {
    char program[PATH_MAX];
    char *inside = realpath("/proc/self/exe", program) ? strstr(program, "/conform/_prefix/bin/") : NULL;
    if (!inside) return false;
    *inside = '\0';
    return try_folders(at, program, IN_PACKAGES);
}

static bool find_library(search *at) {
    static const char *const names[] = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"};
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"};
    for (size_t i = 0; i < CF_COUNT(names); i++)
        if (try_library(at, names[i])) return true;
    for (size_t i = 0; i < CF_COUNT(variables); i++)
        if (try_folders(at, getenv(variables[i]), IN_PREFIX)) return true;
    return try_folders(at, "/usr/local", "cuda*/" IN_PREFIX) || try_folders(at, "/opt/cuda", IN_PREFIX) ||
           try_beside_wheel(at) || try_prefixes_on_path(at) || try_folders(at, getenv("HOME"), ".local/" IN_PREFIX);
}

bool cf_nvrtc_open(cf_nvrtc *nvrtc, int sm, int driver_major, cf_error *error) {
    search at = {nvrtc, driver_major};
    nvrtc->sm = sm;
    if (find_library(&at)) return true;
    if (!at.refused_count)
        return cf_fail(error, CF_NOWHERE,
                       "NVRTC was not found; install the CUDA toolkit or pip's nvidia-cuda-nvrtc, or set CUDA_HOME");
    return cf_fail(error, CF_NOWHERE, "no NVRTC here suits sm_%d: %.500sset CUDA_HOME to a toolkit that does", sm,
                   at.reasons.message);
}
