#include "conformance/driver/cuda/state.h"

#include "conformance/case/target_file.h"
#include "conformance/driver/cuda/report.h"

#include <omp.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

cf_gpu_state cf_gpu;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int cf_lock(void) { return pthread_mutex_lock(&lock); }
void cf_unlock(const int *held) { pthread_mutex_unlock(&lock); }

// A child has none of its parent's OpenMP workers, and would wait for them for ever.
static void before_fork(void) {
    cf_lock();
    omp_pause_resource_all(omp_pause_soft);
}
static void after_fork_in_parent(void) { cf_unlock(NULL); }
static void after_fork_in_child(void) { lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; }

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static bool read_settings(const char *text, cf_error *error) {
    static cf_tally unshared;
    const char *target = NULL, *folder = NULL, *save = NULL;
    json_int_t seed = 0, budget = 0;
    int is_strict = 0, is_quiet = 0;
    json_error_t problem;
    json_t *settings = json_loads(text, 0, &problem), *ignored = NULL;
    if (!settings || json_unpack_ex(settings, &problem, 0, "{s:s, s?s, s?s, s?I, s?I, s?b, s?b, s?o}", "target",
                                    &target, "folder", &folder, "save", &save, "seed", &seed, "budget", &budget,
                                    "strict", &is_strict, "quiet", &is_quiet, "ignore", &ignored) != 0) {
        json_decref(settings);
        return cf_fail(error, CF_NOWHERE, CF_SETTINGS_VARIABLE " is malformed: %s", problem.text);
    }
    json_decref(cf_gpu.settings);
    cf_gpu.settings = settings;
    cf_gpu.folder = folder;
    cf_gpu.save = save;
    cf_gpu.seed = (uint64_t)seed;
    cf_gpu.budget = (uint64_t)budget;
    cf_gpu.is_strict = is_strict;
    cf_gpu.is_quiet = is_quiet;
    cf_gpu.ignored = ignored;
    cf_gpu.tally = folder ? cf_tally_map(folder) : NULL;
    if (!cf_gpu.tally) cf_gpu.tally = &unshared; // Also for a process that has outlived the command.
    cf_gpu.target = cf_target_choose(target, &cf_gpu.arena, error);
    return cf_gpu.target && cf_isa_choose(&cf_gpu.isa, error);
}

int conform_driver_configure(const char *json) {
    CF_HOLD_LOCK();
    if (!read_settings(json, &cf_gpu.error)) return cf_explain_error(CU_ERROR_NO_DEVICE);
    if (!cf_gpu.device) cf_gpu.device = cf_ptx_device_open(&cf_gpu.error);
    return cf_gpu.device ? CU_SUCCESS : CU_ERROR_OUT_OF_MEMORY;
}

int cuInit(unsigned flags) {
    CF_HOLD_LOCK();
    if (flags) return CU_ERROR_INVALID_VALUE;
    if (cf_gpu.device) return CU_SUCCESS;
    const char *settings = getenv(CF_SETTINGS_VARIABLE), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible && (!visible[0] || visible[0] == '-')) return CU_ERROR_NO_DEVICE;
    if (!settings) return cf_explain(CU_ERROR_NO_DEVICE, "this libcuda.so.1 works only under 'conform emulate'");
    return conform_driver_configure(settings);
}

static void *handles[CF_LINKER + 1]; // A search tree for each kind.

static int compare_handles(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *cf_handle_new(cf_handle_kind kind, size_t size) {
    void *handle = calloc(1, size);
    if (handle && tsearch(handle, &handles[kind], compare_handles)) return handle;
    free(handle);
    return NULL;
}

int cf_handle_check(cf_handle_kind kind, const void *handle) {
    return tfind(handle, &handles[kind], compare_handles) ? CU_SUCCESS : CU_ERROR_INVALID_HANDLE;
}

int cf_handle_free(cf_handle_kind kind, void *handle) {
    if (!tdelete(handle, &handles[kind], compare_handles)) return CU_ERROR_INVALID_HANDLE;
    free(handle);
    return CU_SUCCESS;
}
