#include "conformance/driver/cuda/modules.h"

#include "conformance/driver/cuda/report.h"
#include "conformance/driver/cuda/snapshot.h"
#include "ops/launch/ignoring.h"

#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WARP = 32, DEFAULT_SHARED = 48 << 10, SHARED_STEP = 128 };
// The most that never lowers the occupancy: 65,536 registers for 2,048 threads.
enum { REPORTED_REGISTERS = 32 };

static _Thread_local struct {
    const char *text, *name;
    unsigned flags;
} offered;

void conform_driver_offer_ptx(const char *text, const char *name, unsigned flags) {
    offered.text = text;
    offered.name = name;
    offered.flags = flags;
}

// Numbers in PTX are read with strtod, which follows the program's locale and rounding.
typedef struct {
    locale_t locale;
    fenv_t mode;
} conventions;

static conventions enter_c_conventions(void) {
    static locale_t c_locale;
    if (!c_locale) c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return (conventions){uselocale(c_locale), cf_enter_default_mode()};
}

static void leave_c_conventions(const conventions *programs) {
    uselocale(programs->locale);
    fesetenv(&programs->mode);
}

static int find_ptx(const void *image, size_t size, cf_ptx_options asked, cf_image_ptx *out) {
    if (!image) return CU_ERROR_INVALID_VALUE;
    const int status = cf_image_find_ptx(offered.text ? offered.text : image, offered.text ? SIZE_MAX : size,
                                         cf_gpu.target->sm, out, &cf_gpu.error);
    if (status) return cf_explain_error(status);
    if (offered.text) {
        out->name = cf_format("%s", offered.name);
        asked.no_fmad = offered.flags & CONFORM_NO_FMAD;
        asked.no_optimisation = offered.flags & CONFORM_NO_OPTIMISATION;
    }
    offered.text = NULL;
    return cf_image_add_options(asked, out) ? CU_SUCCESS : CU_ERROR_OUT_OF_MEMORY;
}

static void unload(cf_loaded_module *module) {
    for (cf_loaded_function *function = module->functions, *next; function; function = next) {
        next = function->next;
        cf_handle_free(CF_FUNCTION, function);
    }
    if (module->parsed) cf_ptx_device_unload(cf_gpu.device, module->parsed);
    free(module->ptx.text);
    free(module->first_digests);
    cf_handle_free(CF_MODULE, module);
}

static int parse(cf_loaded_module *module) {
    cf_image_ptx *ptx = &module->ptx;
    ptx->name = cf_format("the PTX of %s", ptx->name.text);
    const cf_ptx_options options = {.has_host_addresses = true};
    const conventions programs = enter_c_conventions();
    module->parsed =
        cf_ptx_device_load(cf_gpu.device, ptx->text, strlen(ptx->text), ptx->name.text, options, &cf_gpu.error);
    leave_c_conventions(&programs);
    if (!module->parsed) return cf_explain_error(CU_ERROR_INVALID_PTX);
    return cf_gpu.save ? cf_remember_variables(module) : CU_SUCCESS;
}

static int load(void **out, const void *image, size_t size, cf_ptx_options asked) {
    CF_ENTER();
    if (!out) return CU_ERROR_INVALID_VALUE;
    cf_loaded_module *module = cf_handle_new(CF_MODULE, sizeof *module);
    if (!module) return CU_ERROR_OUT_OF_MEMORY;
    int status = find_ptx(image, size, asked, &module->ptx);
    if (!status) status = parse(module);
    if (status)
        unload(module);
    else
        *out = module;
    return status;
}

typedef int image_user(void **handle, const void *image, size_t size, cf_ptx_options asked);

static int with_file(const char *path, void **handle, cf_ptx_options asked, image_user *use) {
    if (!path) return CU_ERROR_INVALID_VALUE;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return CU_ERROR_FILE_NOT_FOUND;
    struct stat facts;
    void *image = fstat(file, &facts) ? MAP_FAILED : mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED) return CU_ERROR_INVALID_IMAGE;
    const int status = use(handle, image, (size_t)facts.st_size, asked);
    munmap(image, (size_t)facts.st_size);
    return status;
}

int cuModuleLoadData(void **out, const void *image) { return load(out, image, SIZE_MAX, (cf_ptx_options){0}); }
int cuModuleLoadFatBinary(void **out, const void *image) { return cuModuleLoadData(out, image); }
int cuModuleLoad(void **out, const char *path) { return with_file(path, out, (cf_ptx_options){0}, load); }

// Of CUjit_option, these change bits or need an answer. The logs stay empty.
static cf_ptx_options read_jit_options(unsigned count, const int *options, void **values) {
    enum { INFO_LOG = 3, ERROR_LOG = 5, OPTIMIZATION_LEVEL = 7, GENERATE_DEBUG_INFO = 11 };
    cf_ptx_options read = {0};
    for (unsigned i = 0; options && values && i < count; i++) {
        if ((options[i] == INFO_LOG || options[i] == ERROR_LOG) && values[i]) *(char *)values[i] = '\0';
        if (options[i] == OPTIMIZATION_LEVEL && !values[i]) read.no_optimisation = true;
        if (options[i] == GENERATE_DEBUG_INFO && values[i]) read.no_optimisation = true;
    }
    return read;
}

int cuModuleLoadDataEx(void **out, const void *image, unsigned count, int *options, void **values) {
    return load(out, image, SIZE_MAX, read_jit_options(count, options, values));
}

int cuModuleUnload(void *module) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_MODULE, module));
    unload(module);
    return CU_SUCCESS;
}

int cuModuleGetLoadingMode(int *mode) {
    enum { LAZY = 2 };
    return CF_GIVE(mode, LAZY);
}

int cuModuleGetFunction(void **out, void *handle, const char *name) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_MODULE, handle));
    if (!out || !name) return CU_ERROR_INVALID_VALUE;
    cf_loaded_module *module = handle;
    const cf_ptx_entry *entry = cf_ptx_entry_find(module->parsed, name, &cf_gpu.error);
    if (!entry) return CU_ERROR_NOT_FOUND;
    for (cf_loaded_function *known = module->functions; known; known = known->next)
        if (known->entry == entry) return CF_GIVE(out, known);
    cf_loaded_function *function = cf_handle_new(CF_FUNCTION, sizeof *function);
    if (!function) return CU_ERROR_OUT_OF_MEMORY;
    *function = (cf_loaded_function){module, entry, .next = module->functions};
    *out = module->functions = function;
    return CU_SUCCESS;
}

int cuModuleGetGlobal_v2(cu_address *address, size_t *size, void *handle, const char *name) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_MODULE, handle));
    if (!name) return CU_ERROR_INVALID_VALUE;
    const cf_ptx_region *variable = cf_module_variable(((cf_loaded_module *)handle)->parsed, name);
    if (!variable) return CU_ERROR_NOT_FOUND;
    if (address) *address = (uintptr_t)variable->data;
    if (size) *size = variable->size;
    return CU_SUCCESS;
}

int cuLibraryLoadData(void **out, const void *image, int *options, void **values, unsigned count, int *library_options,
                      void **library_values, unsigned library_count) {
    return cuModuleLoadDataEx(out, image, count, options, values);
}

int cuLibraryLoadFromFile(void **out, const char *path, int *options, void **values, unsigned count,
                          int *library_options, void **library_values, unsigned library_count) {
    return with_file(path, out, read_jit_options(count, options, values), load);
}

int cuLibraryUnload(void *library) { return cuModuleUnload(library); }
int cuLibraryGetModule(void **out, void *library) { return CF_GIVE(out, library); }
int cuLibraryGetKernel(void **out, void *library, const char *name) { return cuModuleGetFunction(out, library, name); }
int cuLibraryGetGlobal(cu_address *address, size_t *size, void *library, const char *name) {
    return cuModuleGetGlobal_v2(address, size, library, name);
}
int cuLibraryGetManaged(cu_address *address, size_t *size, void *library, const char *name) {
    return cuModuleGetGlobal_v2(address, size, library, name);
}

// The linker hands back the PTX of its inputs, one after another.
typedef struct {
    cf_image_ptx ptx;
    cf_ptx_options options; // For all of them.
} linker;

int cuLinkCreate_v2(unsigned count, int *options, void **values, void **out) {
    CF_ENTER();
    if (!out) return CU_ERROR_INVALID_VALUE;
    linker *made = cf_handle_new(CF_LINKER, sizeof *made);
    if (!made) return CU_ERROR_OUT_OF_MEMORY;
    made->options = read_jit_options(count, options, values);
    return CF_GIVE(out, made);
}

static int add_input(void **handle, const void *image, size_t size, cf_ptx_options asked) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_LINKER, *handle));
    linker *into = *handle;
    asked.no_optimisation |= into->options.no_optimisation;
    return find_ptx(image, size, asked, &into->ptx);
}

int cuLinkAddData_v2(void *handle, int type, void *image, size_t size, const char *name, unsigned count, int *options,
                     void **values) {
    return add_input(&handle, image, size, read_jit_options(count, options, values));
}

int cuLinkAddFile_v2(void *handle, int type, const char *path, unsigned count, int *options, void **values) {
    return with_file(path, &handle, read_jit_options(count, options, values), add_input);
}

int cuLinkComplete(void *handle, void **image, size_t *size) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_LINKER, handle));
    char *text = ((linker *)handle)->ptx.text;
    if (!text) return CU_ERROR_INVALID_VALUE;
    if (size) *size = strlen(text) + 1;
    return CF_GIVE(image, text);
}

int cuLinkDestroy(void *handle) {
    CF_ENTER();
    CF_TRY(cf_handle_check(CF_LINKER, handle));
    free(((linker *)handle)->ptx.text);
    return cf_handle_free(CF_LINKER, handle);
}

int conform_driver_is_kernel(const void *handle) {
    CF_HOLD_LOCK();
    return cf_handle_check(CF_FUNCTION, handle) == CU_SUCCESS;
}

int cf_function_prepare(cf_loaded_function *function) {
    CF_TRY(cf_handle_check(CF_FUNCTION, function));
    if (function->described_for == cf_gpu.target) return CU_SUCCESS;
    const cf_ptx_entry *entry = function->entry;
    const cf_ptx_launch launch = {.entry = entry, .target = cf_gpu.target, .isa = cf_gpu.isa};
    cf_kernel_needs needs;
    const conventions programs = enter_c_conventions();
    const bool is_decoded = cf_ptx_device_describe(function->module->parsed, &launch, &needs, &cf_gpu.error);
    leave_c_conventions(&programs);
    if (!is_decoded) return conform_driver_refuse_launch(cf_explain_error(CU_ERROR_INVALID_PTX));
    for (size_t i = 0; i < json_array_size(cf_gpu.ignored); i++)
        cf_ignore_rule(json_string_value(json_array_get(cf_gpu.ignored, i)), entry->name, &function->ignored,
                       &cf_gpu.error); // The command has checked them.
    int *attributes = function->attributes;
    attributes[CU_FUNC_MAX_THREADS_PER_BLOCK] = (int)needs.most_threads;
    attributes[CU_FUNC_SHARED_SIZE_BYTES] = (int)needs.static_shared_bytes;
    attributes[CU_FUNC_CONST_SIZE_BYTES] = (int)needs.constant_bytes;
    attributes[CU_FUNC_LOCAL_SIZE_BYTES] = (int)needs.local_bytes;
    attributes[CU_FUNC_NUM_REGS] = REPORTED_REGISTERS;
    attributes[CU_FUNC_PTX_VERSION] = cf_ptx_module_sm(function->module->parsed);
    attributes[CU_FUNC_BINARY_VERSION] = cf_gpu.target->sm;
    attributes[CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES] = CF_MAX(0, DEFAULT_SHARED - (int)needs.static_shared_bytes);
    attributes[CU_FUNC_PREFERRED_SHARED_MEMORY_CARVEOUT] = -1;
    for (size_t axis = 0; axis < 3; axis++)
        attributes[CU_FUNC_REQUIRED_CLUSTER_WIDTH + axis] = (int)entry->required_cluster[axis];
    function->described_for = cf_gpu.target;
    return CU_SUCCESS;
}

int cuFuncLoad(void *function) {
    CF_ENTER();
    return cf_function_prepare(function);
}

int cuFuncGetAttribute(int *value, int attribute, void *function) {
    CF_TRY(cuFuncLoad(function));
    if (attribute < 0 || attribute >= CF_FUNCTION_ATTRIBUTE_COUNT) return CU_ERROR_INVALID_VALUE;
    return CF_GIVE(value, ((cf_loaded_function *)function)->attributes[attribute]);
}

int cuFuncSetAttribute(void *function, int attribute, int value) {
    CF_ENTER();
    CF_TRY(cf_function_prepare(function));
    int *attributes = ((cf_loaded_function *)function)->attributes;
    const int most_shared = (int)cf_gpu.target->limits.shared_per_block << 10;
    if (attribute < CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES || attribute >= CF_FUNCTION_ATTRIBUTE_COUNT)
        return CU_ERROR_INVALID_VALUE;
    if (attribute == CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
        (value < 0 || value > most_shared - attributes[CU_FUNC_SHARED_SIZE_BYTES]))
        return CU_ERROR_INVALID_VALUE;
    attributes[attribute] = value;
    return CU_SUCCESS;
}

int cuFuncSetCacheConfig(void *function, int preference) { return cuFuncLoad(function); }
int cuFuncSetSharedMemConfig(void *function, int bank_size) { return cuFuncLoad(function); }

// PyCUDA sets it before each cuLaunchKernel, which overrides it. Only cuLaunchGrid would read it.
int cuFuncSetBlockShape(void *function, int x, int y, int z) {
    return x > 0 && y > 0 && z > 0 ? cuFuncLoad(function) : CU_ERROR_INVALID_VALUE;
}

int cuFuncGetName(const char **name, void *function) {
    if (!conform_driver_is_kernel(function)) return CU_ERROR_INVALID_HANDLE;
    return CF_GIVE(name, ((cf_loaded_function *)function)->entry->name);
}

int cuFuncGetModule(void **module, void *function) {
    if (!conform_driver_is_kernel(function)) return CU_ERROR_INVALID_HANDLE;
    return CF_GIVE(module, ((cf_loaded_function *)function)->module);
}

int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) {
    if (!conform_driver_is_kernel(function)) return CU_ERROR_INVALID_HANDLE;
    const cf_ptx_entry *entry = ((cf_loaded_function *)function)->entry;
    if (index >= entry->parameter_count) return CU_ERROR_INVALID_VALUE;
    size_t start = 0;
    for (size_t i = 1; i <= index; i++)
        start = cf_round_up(start + entry->parameters[i - 1].size, entry->parameters[i].alignment);
    if (size) *size = entry->parameters[index].size;
    return CF_GIVE(offset, start);
}

int cuKernelGetFunction(void **out, void *kernel) { return CF_GIVE(out, kernel); }
int cuKernelGetLibrary(void **out, void *kernel) { return cuFuncGetModule(out, kernel); }
int cuKernelGetName(const char **name, void *kernel) { return cuFuncGetName(name, kernel); }
int cuKernelGetParamInfo(void *kernel, size_t index, size_t *offset, size_t *size) {
    return cuFuncGetParamInfo(kernel, index, offset, size);
}
int cuKernelGetAttribute(int *value, int attribute, void *kernel, int device) {
    return cuFuncGetAttribute(value, attribute, kernel);
}
int cuKernelSetAttribute(int attribute, int value, void *kernel, int device) {
    return cuFuncSetAttribute(kernel, attribute, value);
}
int cuKernelSetCacheConfig(void *kernel, int preference, int device) { return cuFuncLoad(kernel); }

int cf_resident_blocks(const cf_loaded_function *function, size_t threads, size_t dynamic_shared) {
    const cf_gpu_limits *limits = &cf_gpu.target->limits;
    if (!threads || threads > (size_t)function->attributes[CU_FUNC_MAX_THREADS_PER_BLOCK] ||
        dynamic_shared > (size_t)function->attributes[CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES])
        return 0;
    const size_t reserved = (size_t)(limits->shared_per_multiprocessor - limits->shared_per_block) << 10;
    const size_t shared = (size_t)function->attributes[CU_FUNC_SHARED_SIZE_BYTES] + dynamic_shared + reserved;
    const size_t by_threads = limits->threads_per_multiprocessor / cf_round_up(threads, WARP);
    const size_t by_shared =
        ((size_t)limits->shared_per_multiprocessor << 10) / cf_round_up(CF_MAX(shared, 1U), SHARED_STEP);
    return (int)CF_MIN(limits->blocks_per_multiprocessor, CF_MIN(by_threads, by_shared));
}
