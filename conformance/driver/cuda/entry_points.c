// Finding calls by name, the calls that are not implemented, and the names of statuses.
#include "conformance/driver/cuda/report.h"

#include <dlfcn.h>

#define MISSING CF_DEFINE_MISSING
#define CALL CF_DEFINE_PER_THREAD_NAMES
#define CF_LACKS conform_driver_lacks
#include "conformance/driver/driver_calls.def"

// A name stands for its latest form, which is NAME_v2 or later if there is one. These forms came late enough that a
// program may ask for an earlier one.
static const struct {
    const char *name;
    int since;
} late_forms[] = {
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},
    {"cuCtxSynchronize_v2", 13000},
    {"cuGetProcAddress_v2", 12000},
    {"cuMemAdvise_v2", 12020},
    {"cuMemcpyBatchAsync_v2", 13000},
    {"cuMemPrefetchAsync_v2", 12020},
    {"cuStreamGetCaptureInfo_v2", 11030},
    {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuStreamGetCtx_v2", 12050},
};

static void *find_form(const char *name, int version) {
    for (size_t i = 0; i < CF_COUNT(late_forms); i++)
        if (strcmp(late_forms[i].name, name) == 0 && version < late_forms[i].since) return NULL;
    Dl_info self;
    void *library = dladdr(late_forms, &self) ? dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library) return NULL;
    void *function = dlsym(library, name);
    dlclose(library);
    return function;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *outcome) {
    enum { LATEST_FORM = 4, NOT_FOUND = 1 };
    if (!name || !function) return CU_ERROR_INVALID_VALUE;
    *function = NULL;
    for (int form = LATEST_FORM; form && !*function && strncmp(name, "cu", 2) == 0; form--)
        *function = find_form(form > 1 ? cf_format("%s_v%d", name, form).text : name, version);
    if (outcome) *outcome = *function ? CU_SUCCESS : NOT_FOUND;
    return CU_SUCCESS;
}

int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    CF_TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CU_SUCCESS : CU_ERROR_NOT_FOUND;
}

// NVIDIA's own runtime, which cuBLAS and its kin have inside, works through tables that are not documented.
int cuGetExportTable(const void **table, const void *id) {
    Dl_info caller;
    if (table) *table = NULL;
    const bool is_known = dladdr(__builtin_return_address(0), &caller) && caller.dli_fname[0];
    return conform_driver_refuse_private_tables(is_known ? basename(caller.dli_fname) : "the program");
}

#define STATUS_ROW(number, name, runtime_name, text) {(number), "CUDA_" #name, (text)},
static const struct {
    int number;
    const char *name, *text;
} statuses[] = {CF_STATUSES(STATUS_ROW)};

static int describe_status(int number, bool by_name, const char **out) {
    for (size_t i = 0; i < CF_COUNT(statuses); i++)
        if (statuses[i].number == number) return CF_GIVE(out, by_name ? statuses[i].name : statuses[i].text);
    if (out) *out = NULL;
    return CU_ERROR_INVALID_VALUE;
}

int cuGetErrorName(int status, const char **name) { return describe_status(status, true, name); }
int cuGetErrorString(int status, const char **text) { return describe_status(status, false, text); }
