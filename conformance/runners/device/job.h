// One case on its way through a device: a single block of memory, and the kernels to launch over it.
//
// Planning never fails by its return values. The first problem sets the status, and what follows has no effect.
#pragma once

#include "conformance/case/answer.h"
#include "conformance/verdict/verdict.h"
#include "interp/device/device.h"

typedef struct cf_device cf_device;

// Why a kernel could not give the bits, as it reports in the first word of memory. The second word is always 0.
enum { CF_MET_SUBNORMAL = 1, CF_NEEDS_F64 = 2, CF_LOOPS_CUT_SHORT = 4 };

enum { CF_USUAL_GROUP = 128, CF_MAX_ARGUMENTS = 128 };

typedef struct {
    const char *name;
    const cf_tensor *tensor; // NULL for a table or scratch memory.
    const void *contents;    // If NULL, the block starts as poison.
    bool writable;
    uint32_t address, size;
} cf_block;

// Bytes of an argument that must point at a block, plainly or as a tensor map.
typedef struct {
    uint8_t *bytes;
    uint32_t address;
    const cf_ptx_tensor_map *map;
    uint32_t stored_at; // If not 0, it stands there while the kernel runs, and `bytes` is not used.
} cf_given_pointer;

// A variable of the kernel's module, which starts with the bytes at this address and is copied back there.
typedef struct {
    const char *name;
    uint32_t address, size;
} cf_given_variable;

// A kernel that the case brings, as PTX.
typedef struct {
    const char *ptx, *entry;
    cf_ptx_launch launch; // Its extents and its arguments.
    const cf_given_pointer *pointers;
    size_t pointer_count;
    const cf_given_variable *variables;
    size_t variable_count;
} cf_given_kernel;

typedef struct {
    const char *source; // Complete, and free of shapes: it is the key to a compiled kernel.
    uint32_t groups, group_size;
    uint32_t arguments;                 // The address of the values that cf_pass collected.
    const struct cf_spirv *precompiled; // Vulkan only. If it is set, the source is just its name.
    const cf_given_kernel *given;       // CUDA only. If it is set, nothing else is.
} cf_launch;

typedef struct cf_job {
    cf_arena arena;
    cf_error error;
    cf_status status; // CF_PASS so far.
    const cf_device *device;
    cf_program program;
    bool fixed_order; // The case is compared by bits, so no kernel may reorder.

    cf_block *blocks;
    cf_launch *launches;
    size_t block_count, launch_count, size;
    double work; // In operations, roughly.
    uint8_t *memory;

    // The kernel being written.
    const cf_call *call;
    bool wide; // It has 64-bit words.
    FILE *text;
    char *source;
    size_t source_size, argument_count;
    uint32_t arguments[CF_MAX_ARGUMENTS];
} cf_job;

// A job points into itself: do not copy it.
void cf_job_begin(cf_job *job, const cf_device *device);
void cf_job_end(cf_job *job);
// Lays out the memory, has the device run the kernels, and checks the guards. Then tensors point to their results.
bool cf_job_execute(cf_job *job);

void cf_job_stop(cf_job *job, cf_status status, const char *format, ...) CF_PRINTF(3);
#define cf_job_skip(job, ...) cf_job_stop(job, CF_SKIP, __VA_ARGS__)

// Addresses in the device's memory. 0 stands for an absent tensor, or for the table 0, 1, 2...
uint32_t cf_address_of(cf_job *job, const cf_tensor *tensor);
uint32_t cf_add_scratch(cf_job *job, size_t bytes);
uint32_t cf_add_constants(cf_job *job, const void *contents, size_t bytes);
// Its entries are `entry(context, i)`.
uint32_t cf_add_table(cf_job *job, size_t count, size_t (*entry)(const void *context, size_t i), const void *context);
uint32_t cf_add_sizes(cf_job *job, const size_t *values, size_t count);
// For each element of `shape`, the element of `source` that broadcasts to it.
uint32_t cf_add_broadcast(cf_job *job, const cf_shape *shape, const cf_shape *source);

// A kernel is written as definitions, then .kernel files, and is complete when it is launched.
void cf_define(cf_job *job, const char *name, const char *format, ...) CF_PRINTF(3);
void cf_define_flag(cf_job *job, const char *name, bool value);
void cf_define_dtype(cf_job *job, const char *name, cf_dtype dtype);
// `variables` are the expressions that stand for the region's own.
void cf_define_region(cf_job *job, const char *name, const cf_expression *region, const char *const variables[]);
void cf_include(cf_job *job, const char *file);
// Defines the name as a value that the kernel reads at run time.
void cf_pass(cf_job *job, const char *name, size_t value);
static inline void cf_pass_tensor(cf_job *job, const char *name, const cf_tensor *tensor) {
    cf_pass(job, name, cf_address_of(job, tensor));
}

void cf_launch_groups(cf_job *job, const char *file, size_t groups, size_t group_size);
static inline void cf_launch_invocations(cf_job *job, const char *file, size_t count) {
    cf_launch_groups(job, file, cf_ceil_div(count, CF_USUAL_GROUP), CF_USUAL_GROUP);
}
// For a kernel that is not built on the shared files: the text so far is all of its source.
void cf_launch_text(cf_job *job, size_t groups, size_t group_size);
void cf_add_launch(cf_job *job, cf_launch launch);

// The .kernel files, as the build embeds them. Ends with a zeroed row.
extern const struct cf_kernel_file { const char *name, *text; } cf_kernel_files[];
