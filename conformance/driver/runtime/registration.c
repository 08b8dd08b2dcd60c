// The calls that nvcc puts into a program, by which it registers its modules as it starts. PyTorch registers tens of
// thousands of kernels, so nothing is looked at until it is used.
#include "conformance/driver/runtime/runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

typedef struct symbol symbol;

typedef struct binary {
    const void *image;
    void *module; // NULL until it is loaded.
    symbol *symbols;
    struct binary *next_loaded;
} binary;

struct symbol {
    const void *stand_in;
    const char *name;
    binary *owner;
    bool is_kernel;
    cu_address *managed_pointer; // Where the program looks for a managed variable's address.
    void *kernel;                // NULL until it is found.
    symbol *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *symbols; // A search tree, by stand-in.
static binary *loaded;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void release_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(take_lock, release_lock, release_lock);
}

static int compare_symbols(const void *first, const void *second) {
    const uintptr_t a = (uintptr_t)((const symbol *)first)->stand_in, b = (uintptr_t)((const symbol *)second)->stand_in;
    return (a > b) - (a < b);
}

static symbol *find(const void *stand_in) {
    symbol **found = tfind(&(symbol){stand_in}, &symbols, compare_symbols);
    return found ? *found : NULL;
}

// Of several modules that have one template's instance, the first is used. Without memory, a symbol stays unknown.
static void add(symbol fields) {
    symbol *added = fields.owner ? malloc(sizeof *added) : NULL;
    if (!added) return;
    *added = fields;
    take_lock();
    added->next = fields.owner->symbols;
    fields.owner->symbols = added;
    tsearch(added, &symbols, compare_symbols);
    release_lock();
}

static int load(binary *owner) {
    if (owner->module) return CU_SUCCESS;
    const int status = cuModuleLoadData(&owner->module, owner->image);
    if (status) return status;
    owner->next_loaded = loaded;
    loaded = owner;
    return CU_SUCCESS;
}

static void unload(binary *owner) {
    if (!owner->module) return;
    binary **link = &loaded;
    while (*link != owner) link = &(*link)->next_loaded;
    *link = owner->next_loaded;
    for (symbol *each = owner->symbols; each; each = each->next) each->kernel = NULL;
    cuModuleUnload(owner->module);
    owner->module = NULL;
}

static bool has_managed_variable(const binary *owner) {
    for (const symbol *each = owner->symbols; each; each = each->next)
        if (each->managed_pointer) return true;
    return false;
}

// The program keeps the addresses of managed variables, so their modules stay.
void cf_runtime_unload_modules(void) {
    take_lock();
    for (binary *owner = loaded, *next; owner; owner = next) {
        next = owner->next_loaded;
        if (!has_managed_variable(owner)) unload(owner);
    }
    release_lock();
}

static int find_kernel(symbol *kernel) {
    if (!kernel || !kernel->is_kernel) return CU_ERROR_INVALID_FUNCTION;
    if (kernel->kernel) return CU_SUCCESS;
    const int status = load(kernel->owner);
    if (status) return conform_driver_refuse_launch(status);
    return cuModuleGetFunction(&kernel->kernel, kernel->owner->module, kernel->name) ? CU_ERROR_INVALID_FUNCTION
                                                                                     : CU_SUCCESS;
}

// A cudaKernel_t may stand where the host's function does.
int cf_runtime_kernel(const void *stand_in, void **out) {
    int status = cf_runtime_start();
    *out = (void *)stand_in;
    if (status || conform_driver_is_kernel(stand_in)) return status;
    take_lock();
    symbol *kernel = find(stand_in);
    status = find_kernel(kernel);
    if (!status) *out = kernel->kernel;
    release_lock();
    return status;
}

// A managed variable stands for itself.
static int find_variable(const void *stand_in, cu_address *out_address, size_t *out_size) {
    const symbol *variable = find(stand_in);
    if (!variable)
        return cuMemGetAddressRange_v2(out_address, out_size, (uintptr_t)stand_in) ||
                       *out_address != (uintptr_t)stand_in
                   ? CU_ERROR_INVALID_SYMBOL
                   : CU_SUCCESS;
    const int status = load(variable->owner);
    if (status) return status;
    return cuModuleGetGlobal_v2(out_address, out_size, variable->owner->module, variable->name)
               ? CU_ERROR_INVALID_SYMBOL
               : CU_SUCCESS;
}

int cf_runtime_variable(const void *stand_in, cu_address *out_address, size_t *out_size) {
    int status = cf_runtime_start();
    take_lock();
    if (!status) status = find_variable(stand_in, out_address, out_size);
    release_lock();
    return status;
}

// Their prototypes are in the toolkit's crt/host_runtime.h, and only nvcc's own code calls them.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
// NOLINTBEGIN(bugprone-reserved-identifier)

CF_EXPORTED binary *__cudaRegisterFatBinary(const void *image) {
    binary *owner = calloc(1, sizeof *owner);
    if (owner) owner->image = image;
    return owner;
}

CF_EXPORTED void __cudaRegisterFatBinaryEnd(binary *owner) {}

CF_EXPORTED void __cudaUnregisterFatBinary(binary *owner) {
    if (!owner) return;
    take_lock();
    unload(owner);
    for (symbol *each = owner->symbols, *next; each; each = next) {
        next = each->next;
        if (find(each->stand_in) == each) tdelete(each, &symbols, compare_symbols);
        free(each);
    }
    release_lock();
    free(owner);
}

// Each has further parameters, which say nothing that the PTX does not.
CF_EXPORTED void __cudaRegisterFunction(binary *owner, const void *stand_in, const char *device_name,
                                        const char *name) {
    add((symbol){stand_in, name, owner, .is_kernel = true});
}

CF_EXPORTED void __cudaRegisterVar(binary *owner, const void *stand_in, const char *device_name, const char *name) {
    add((symbol){stand_in, name, owner});
}

CF_EXPORTED void __cudaRegisterManagedVar(binary *owner, cu_address *pointer, const char *device_name,
                                          const char *name) {
    add((symbol){pointer, name, owner, .managed_pointer = pointer});
}

// The program calls it before it first touches a managed variable.
CF_EXPORTED char __cudaInitModule(binary *owner) {
    if (!owner || cf_runtime_start()) return false;
    take_lock();
    int status = load(owner);
    for (const symbol *each = owner->symbols; each && !status; each = each->next)
        if (each->managed_pointer)
            status = cuModuleGetGlobal_v2(each->managed_pointer, NULL, owner->module, each->name);
    release_lock();
    return (char)!status;
}
// NOLINTEND(bugprone-reserved-identifier)
