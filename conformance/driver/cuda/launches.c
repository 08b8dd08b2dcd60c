// Launches, and the occupancy that programs size them by.
#include "conformance/driver/cuda/modules.h"
#include "conformance/driver/cuda/report.h"
#include "conformance/driver/cuda/snapshot.h"
#include "ops/launch/ignoring.h"
#include "ops/launch/views.h"

#include <signal.h>

enum { WARP = 32, PORTABLE_CLUSTER = 8 };

static _Thread_local cf_offered_views offered;

void conform_driver_offer_views(const conform_view *views, const char *const *dtypes, size_t count) {
    offered = (cf_offered_views){views, dtypes, count};
}

// A program whose handler only notes a signal, as Python's does, would not act on it until the launch ended. So during
// a launch each handler has one of ours in front, which stops the kernel.
static struct {
    int number;
    bool is_borrowed;
    struct sigaction programs;
} stopping_signals[] = {{SIGINT}, {0}};
static int interrupt;

void conform_driver_stop_on(int signal_number) { stopping_signals[1].number = signal_number; }

static void stop_launch(int number, siginfo_t *details, void *context) {
    const struct sigaction *programs = &stopping_signals[number != SIGINT].programs;
    __atomic_store_n(&interrupt, 1, __ATOMIC_RELAXED);
    if (programs->sa_flags & SA_SIGINFO)
        programs->sa_sigaction(number, details, context);
    else
        programs->sa_handler(number);
}

static void borrow_signals(void) {
    interrupt = 0;
    for (size_t i = 0; i < CF_COUNT(stopping_signals) && stopping_signals[i].number; i++) {
        struct sigaction *programs = &stopping_signals[i].programs;
        sigaction(stopping_signals[i].number, NULL, programs);
        stopping_signals[i].is_borrowed = programs->sa_handler != SIG_DFL && programs->sa_handler != SIG_IGN;
        struct sigaction ours = *programs;
        ours.sa_sigaction = stop_launch;
        ours.sa_flags |= SA_SIGINFO;
        if (stopping_signals[i].is_borrowed) sigaction(stopping_signals[i].number, &ours, NULL);
    }
}

static void return_signals(void) {
    for (size_t i = 0; i < CF_COUNT(stopping_signals); i++)
        if (stopping_signals[i].is_borrowed) sigaction(stopping_signals[i].number, &stopping_signals[i].programs, NULL);
}

static uint64_t volume(const uint32_t extents[3]) { return (uint64_t)extents[0] * extents[1] * extents[2]; }

static cf_ptx_launch shape_of(const cf_loaded_function *function, const cu_launch_config *config) {
    cf_ptx_launch launch = {.entry = function->entry,
                            .grid = {config->grid.x, config->grid.y, config->grid.z},
                            .block = {config->block.x, config->block.y, config->block.z},
                            .shared = config->shared};
    for (size_t axis = 0; axis < 3; axis++)
        launch.cluster[axis] = (uint32_t)function->attributes[CU_FUNC_REQUIRED_CLUSTER_WIDTH + axis];
    for (const cu_launch_attribute *at = config->attributes; at && at < config->attributes + config->attribute_count;
         at++) {
        if (at->id == CU_LAUNCH_COOPERATIVE) launch.is_cooperative = at->value.flag;
        if (at->id == CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION) launch.is_dependent = at->value.flag;
        if (at->id == CU_LAUNCH_CLUSTER_DIMENSION) memcpy(launch.cluster, &at->value.cluster, sizeof launch.cluster);
    }
    return launch;
}

static uint32_t largest_cluster(const cf_loaded_function *function) {
    const uint32_t most = cf_gpu.target->limits.cluster_blocks;
    return function->attributes[CU_FUNC_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] ? most : CF_MIN(most, PORTABLE_CLUSTER);
}

static uint64_t resident_blocks(const cf_loaded_function *function, const cf_ptx_launch *launch) {
    return (uint64_t)cf_resident_blocks(function, volume(launch->block), launch->shared) *
           cf_gpu.target->limits.multiprocessors;
}

// What depends on the function's attributes, or has a status of its own. The device checks the rest.
static int check_shape(const cf_loaded_function *function, const cf_ptx_launch *launch) {
    const char *name = function->entry->name;
    const int most_shared = function->attributes[CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES];
    if (launch->shared > (size_t)most_shared)
        return cf_explain(CU_ERROR_INVALID_VALUE,
                          "%.200s was launched with %zu bytes of dynamic shared memory, but its attribute "
                          "MaxDynamicSharedMemorySize allows %d",
                          name, launch->shared, most_shared);
    if (volume(launch->cluster) > largest_cluster(function))
        return cf_explain(CU_ERROR_INVALID_CLUSTER_SIZE, "a cluster of %.200s may have at most %" PRIu32 " blocks",
                          name, largest_cluster(function));
    for (size_t axis = 0; axis < 3; axis++)
        if (launch->cluster[axis] && launch->grid[axis] % launch->cluster[axis])
            return cf_explain(CU_ERROR_INVALID_CLUSTER_SIZE, "the grid of %.200s is not made of whole clusters", name);
    if (launch->is_cooperative && volume(launch->grid) > resident_blocks(function, launch))
        return cf_explain(CU_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                          "a cooperative launch of %.200s may have at most %" PRIu64 " blocks", name,
                          resident_blocks(function, launch));
    return CU_SUCCESS;
}

// `extra` is a list of keys and values, which gives all the arguments in one buffer.
static int unpack(const cf_ptx_entry *entry, void **extra, cf_ptx_argument *arguments) {
    enum { END, BUFFER, BUFFER_SIZE };
    const uint8_t *buffer = NULL;
    size_t size = 0, end = 0;
    for (; extra && (uintptr_t)extra[0] != END; extra += 2) {
        if ((uintptr_t)extra[0] == BUFFER) buffer = extra[1];
        if ((uintptr_t)extra[0] == BUFFER_SIZE) size = *(const size_t *)extra[1];
    }
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const size_t start = cf_round_up(end, entry->parameters[i].alignment);
        end = start + entry->parameters[i].size;
        if (!buffer || end > size)
            return cf_explain(CU_ERROR_INVALID_VALUE, "%.200s got too few arguments", entry->name);
        arguments[i] = (cf_ptx_argument){buffer + start, entry->parameters[i].size};
    }
    return CU_SUCCESS;
}

static int take_arguments(cf_ptx_launch *launch, void **parameters, void **extra, cf_arena *arena) {
    const cf_ptx_entry *entry = launch->entry;
    cf_ptx_argument *arguments = cf_alloc(arena, entry->parameter_count + 1, sizeof *arguments, &cf_gpu.error);
    if (!arguments) return CU_ERROR_OUT_OF_MEMORY;
    launch->arguments = arguments;
    launch->argument_count = entry->parameter_count;
    if (!parameters) return unpack(entry, extra, arguments);
    for (size_t i = 0; i < entry->parameter_count; i++) {
        if (!parameters[i]) return CU_ERROR_INVALID_VALUE;
        arguments[i] = (cf_ptx_argument){parameters[i], entry->parameters[i].size};
    }
    return CU_SUCCESS;
}

static int run(const cf_loaded_function *function, cf_ptx_launch *launch, cf_arena *arena) {
    static cf_ptx_report report; // It is large for a thread's stack.
    const char *name = function->entry->name;
    if (!cf_launch_take_views(launch, offered.views, offered.count, arena, &cf_gpu.error))
        return cf_explain_error(CU_ERROR_INVALID_VALUE);
    launch->target = cf_gpu.target;
    launch->isa = cf_gpu.isa;
    launch->seed = cf_gpu.seed;
    launch->budget = cf_gpu.budget;
    launch->is_strict = cf_gpu.is_strict;
    launch->is_dependent &= cf_gpu.launched_last;
    launch->heap_bytes = cf_heap_bytes();
    launch->output = stdout;
    launch->interrupt = &interrupt;
    cf_launch_ignore(launch, function->ignored);
    cf_snapshot *before = cf_gpu.save ? cf_snapshot_take(function, launch, offered, arena) : NULL;
    borrow_signals();
    const bool ran = cf_ptx_device_launch(cf_gpu.device, function->module->parsed, launch, &report, &cf_gpu.error);
    return_signals();
    fflush(stdout);
    cf_gpu.launched_last = true;
    if (report.was_interrupted) {
        cf_report_interruption(name);
        return CU_SUCCESS;
    }
    if (!ran && !report.fault) {
        cf_gpu.error.where.file = function->module->ptx.name.text;
        return cf_explain_error(CU_ERROR_INVALID_VALUE);
    }
    cf_report_launch(name, &report);
    const char *saved = before ? cf_snapshot_save(before, report.fault) : NULL;
    if (!ran) cf_report_fault(name, report.fault, function->ignored >> report.fault & 1, saved);
    return CU_SUCCESS;
}

static int record_events(const cu_launch_config *config) {
    for (const cu_launch_attribute *at = config->attributes; at && at < config->attributes + config->attribute_count;
         at++)
        if (at->id == CU_LAUNCH_PROGRAMMATIC_EVENT || at->id == CU_LAUNCH_LAUNCH_COMPLETION_EVENT)
            CF_TRY(cuEventRecord(at->value.event, config->stream));
    return CU_SUCCESS;
}

int cuLaunchKernelEx(const cu_launch_config *config, void *function, void **parameters, void **extra) {
    CF_ENTER();
    if (!config || (parameters && extra)) return CU_ERROR_INVALID_VALUE;
    CF_TRY(cf_check_stream(config->stream));
    CF_TRY(cf_function_prepare(function));
    cf_ptx_launch launch = shape_of(function, config);
    CF_TRY(check_shape(function, &launch));
    cf_arena arena = {0};
    int status = take_arguments(&launch, parameters, extra, &arena);
    if (!status) status = run(function, &launch, &arena);
    cf_arena_release(&arena);
    offered.count = 0;
    return status ? status : record_events(config);
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **parameters, void **extra) {
    const cu_launch_config config = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream};
    return cuLaunchKernelEx(&config, function, parameters, extra);
}

int cuLaunchCooperativeKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                              unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **parameters) {
    const cu_launch_attribute cooperative = {CU_LAUNCH_COOPERATIVE, {.flag = 1}};
    const cu_launch_config config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream, &cooperative, 1};
    return cuLaunchKernelEx(&config, function, parameters, NULL);
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads, size_t shared) {
    CF_TRY(cuFuncLoad(function));
    return threads > 0 ? CF_GIVE(blocks, cf_resident_blocks(function, (size_t)threads, shared))
                       : CU_ERROR_INVALID_VALUE;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, void *function, int threads, size_t shared,
                                                         unsigned flags) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared);
}

// The largest of the blocks that keep the most threads resident.
int cuOccupancyMaxPotentialBlockSize(int *grid, int *block, void *function, cu_shared_for_block *shared_for,
                                     size_t shared, int limit) {
    int most, best_threads = 0, best_blocks = 0;
    CF_TRY(cuFuncGetAttribute(&most, CU_FUNC_MAX_THREADS_PER_BLOCK, function));
    if (limit > 0) most = CF_MIN(most, limit);
    for (int threads = most; threads > 0; threads = (threads - 1) / WARP * WARP) {
        const int blocks = cf_resident_blocks(function, (size_t)threads, shared_for ? shared_for(threads) : shared);
        if (blocks * threads <= best_blocks * best_threads) continue;
        best_threads = threads;
        best_blocks = blocks;
    }
    CF_TRY(CF_GIVE(block, best_threads));
    return CF_GIVE(grid, best_blocks * (int)cf_gpu.target->limits.multiprocessors);
}

int cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, void *function, cu_shared_for_block *shared_for,
                                              size_t shared, int limit, unsigned flags) {
    return cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_for, shared, limit);
}

int cuOccupancyAvailableDynamicSMemPerBlock(size_t *shared, void *function, int blocks, int threads) {
    int most;
    CF_TRY(cuFuncGetAttribute(&most, CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
    if (blocks < 1 || threads < 1 || cf_resident_blocks(function, (size_t)threads, 0) < blocks)
        return CU_ERROR_INVALID_VALUE;
    size_t fits = 0, too_much = (size_t)most + 1;
    while (too_much - fits > 1) {
        const size_t middle = (fits + too_much) / 2;
        if (cf_resident_blocks(function, (size_t)threads, middle) >= blocks)
            fits = middle;
        else
            too_much = middle;
    }
    return CF_GIVE(shared, fits);
}

int cuOccupancyMaxPotentialClusterSize(int *size, void *function, const cu_launch_config *config) {
    CF_TRY(cuFuncLoad(function));
    return CF_GIVE(size, (int)largest_cluster(function));
}

// A GPU may hold a few less, since a cluster must lie within one group of multiprocessors.
int cuOccupancyMaxActiveClusters(int *clusters, void *function, const cu_launch_config *config) {
    CF_TRY(cuFuncLoad(function));
    if (!config) return CU_ERROR_INVALID_VALUE;
    const cf_ptx_launch launch = shape_of(function, config);
    if (volume(launch.cluster) > largest_cluster(function)) return CU_ERROR_INVALID_CLUSTER_SIZE;
    return CF_GIVE(clusters, (int)(resident_blocks(function, &launch) / CF_MAX(volume(launch.cluster), 1U)));
}
