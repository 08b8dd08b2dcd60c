// A launch: what it must satisfy, the memory that it gets, and what it reports.
#include "interp/device/state.h"
#include "interp/machine/addresses.h"
#include "interp/machine/fault.h"
#include "interp/machine/grid.h"
#include "interp/machine/tensor_memory.h"

enum { STACK_BYTES = 16 << 10 }; // For recursion and alloca, beside one frame of each function.

static bool check_threads(const cf_ptx_launch *launch, const cf_function *kernel, cf_error *error) {
    static const uint32_t most_blocks[] = {INT32_MAX, UINT16_MAX, UINT16_MAX}, most_threads[] = {1024, 1024, 64};
    const uint32_t *block = launch->block, *required = kernel->entry.required_block;
    for (size_t axis = 0; axis < 3; axis++) {
        if (!launch->grid[axis] || launch->grid[axis] > most_blocks[axis])
            return cf_fail(error, CF_NOWHERE, "the grid's %c must be from 1 to %" PRIu32, "xyz"[axis],
                           most_blocks[axis]);
        if (!block[axis] || block[axis] > most_threads[axis])
            return cf_fail(error, CF_NOWHERE, "the block's %c must be from 1 to %" PRIu32, "xyz"[axis],
                           most_threads[axis]);
    }
    const uint64_t threads = (uint64_t)block[0] * block[1] * block[2];
    const uint64_t most = kernel->most_threads ? CF_MIN(kernel->most_threads, CF_MAX_THREADS) : CF_MAX_THREADS;
    if (threads > most)
        return cf_fail(error, CF_NOWHERE, "the block has %" PRIu64 " threads, but %.200s takes at most %" PRIu64,
                       threads, kernel->entry.name, most);
    if (required[0] && memcmp(required, block, sizeof launch->block) != 0)
        return cf_fail(error, CF_NOWHERE, "%.200s requires a block of (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ") threads",
                       kernel->entry.name, required[0], required[1], required[2]);
    return true;
}

// Gives the launch the cluster that its kernel requires, and a grid that counts blocks.
static bool settle_cluster(cf_ptx_launch *launch, cf_error *error) {
    const cf_function *kernel = (const cf_function *)launch->entry;
    const char *name = kernel->entry.name;
    const uint32_t *required = kernel->entry.required_cluster;
    uint32_t *cluster = launch->cluster;
    if (!cluster[0] && !cluster[1] && !cluster[2]) {
        if (!required[0])
            return !kernel->needs_cluster || cf_fail(error, CF_NOWHERE, "%.200s needs the size of its clusters", name);
        memcpy(cluster, required, sizeof launch->cluster);
    }
    if (required[0] && memcmp(required, cluster, sizeof launch->cluster) != 0)
        return cf_fail(error, CF_NOWHERE, "%.200s requires a cluster of (%" PRIu32 ", %" PRIu32 ", %" PRIu32 ") blocks",
                       name, required[0], required[1], required[2]);
    uint64_t blocks = 1, most = launch->target->limits.cluster_blocks;
    if (kernel->most_cluster_blocks) most = CF_MIN(most, kernel->most_cluster_blocks);
    for (size_t axis = 0; axis < 3; axis++) {
        blocks *= cluster[axis];
        if (!blocks || blocks > most)
            return cf_fail(error, CF_NOWHERE, "on %s, a cluster of %.200s has from 1 to %" PRIu64 " blocks",
                           launch->target->name, name, most);
        if (kernel->has_grid_of_clusters)
            launch->grid[axis] = (uint32_t)CF_MIN((uint64_t)launch->grid[axis] * cluster[axis], UINT32_MAX);
        if (launch->grid[axis] % cluster[axis])
            return cf_fail(error, CF_NOWHERE, "the grid's %c of %" PRIu32 " is no multiple of the cluster's %" PRIu32,
                           "xyz"[axis], launch -> grid[axis], cluster[axis]);
    }
    return true;
}

static bool check_launch(cf_ptx_launch *launch, cf_error *error) {
    const cf_ptx_entry *entry = launch->entry;
    if (!launch->target->sm)
        return cf_fail(error, CF_NOWHERE, "PTX needs an NVIDIA target, not %s", launch->target->name);
    if (launch->budget > CF_PTX_MAX_BUDGET)
        return cf_fail(error, CF_NOWHERE, "the budget is at most %" PRIu64 " instructions", CF_PTX_MAX_BUDGET);
    if (launch->argument_count != entry->parameter_count)
        return cf_fail(error, CF_NOWHERE, "%.200s has %zu parameters, but got %zu", entry->name, entry->parameter_count,
                       launch->argument_count);
    for (size_t i = 0; i < entry->parameter_count; i++)
        if (launch->arguments[i].size != entry->parameters[i].size)
            return cf_fail(error, CF_NOWHERE, "argument %zu has %zu bytes, but the parameter %.200s has %zu", i,
                           launch->arguments[i].size, entry->parameters[i].name, entry->parameters[i].size);
    for (const cf_ptx_region *region = launch->regions; region < launch->regions + launch->region_count; region++)
        if (!cf_check_region(region, error)) return false;
    return settle_cluster(launch, error) && check_threads(launch, (const cf_function *)entry, error);
}

static bool check_resources(const cf_grid *grid, cf_error *error) {
    enum { RESERVED_SHARED = 1 << 10 }; // CUDA's own, in each block, from sm_80 on.
    const cf_ptx_launch *launch = grid->launch;
    const cf_target *target = launch->target;
    const cf_gpu_limits *limits = &target->limits;
    const size_t most = (size_t)limits->shared_per_block << 10, own = grid->kernel->static_shared_bytes;
    if (launch->shared > most || launch->shared + own > most)
        return cf_fail(
            error, CF_NOWHERE,
            "the block asks for %zu dynamic and %zu static bytes of shared memory, but %s gives it at most %zu",
            launch->shared, own, target->name, most);
    if (!launch->is_cooperative) return true;
    const size_t shared = launch->shared + own + (target->sm >= 80 ? RESERVED_SHARED : 0);
    size_t fitting =
        CF_MIN(limits->blocks_per_multiprocessor, limits->threads_per_multiprocessor / (grid->warps * CF_LANES));
    if (shared) fitting = CF_MIN(fitting, ((size_t)limits->shared_per_multiprocessor << 10) / shared);
    const uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    return blocks <= fitting * limits->multiprocessors ||
           cf_fail(error, CF_NOWHERE,
                   "a cooperative launch needs all of its %" PRIu64 " blocks at once, but %s holds %zu of them", blocks,
                   target->name, fitting * limits->multiprocessors);
}

static bool pack_parameters(cf_grid *grid, cf_arena *arena, cf_error *error) {
    const cf_ptx_argument *arguments = grid->launch->arguments;
    const cf_declarations *declared = &grid->kernel->routines->function->parameters;
    size_t size = 0;
    for (size_t i = 0; i < declared->count; i++)
        size = CF_MAX(size, declared->items[i].address - CF_KERNEL_PARAMETERS_START + declared->items[i].size);
    cf_ptx_region *region = cf_alloc(arena, 1, sizeof *region, error);
    uint8_t *bytes = cf_alloc(arena, cf_ceil_div(size, sizeof(uint64_t)), sizeof(uint64_t), error);
    if (!region || !bytes) return false;
    for (size_t i = 0; i < declared->count; i++)
        memcpy(bytes + (declared->items[i].address - CF_KERNEL_PARAMETERS_START), arguments[i].data, arguments[i].size);
    *region =
        (cf_ptx_region){"the kernel's parameters", cf_window(CF_PARAM) + CF_KERNEL_PARAMETERS_START, bytes, size, true};
    grid->parameters = region;
    return true;
}

static bool gather_regions(cf_grid *grid, cf_arena *arena, cf_error *error) {
    enum { WORKSPACE_BYTES = 8 };
    const cf_ptx_launch *launch = grid->launch;
    const cf_ptx_module *module = grid->kernel->module;
    const size_t most = launch->region_count + module->variable_count + 2;
    void *workspace = cf_alloc(arena, 1, WORKSPACE_BYTES, error);
    grid->regions = cf_alloc(arena, most, sizeof *grid->regions, error);
    grid->reach = cf_alloc(arena, most, sizeof *grid->reach, error);
    if (!workspace || !grid->regions || !grid->reach || !pack_parameters(grid, arena, error)) return false;
    grid->regions[grid->region_count++] = *grid->parameters;
    if (launch->is_cooperative)
        grid->regions[grid->region_count++] =
            (cf_ptx_region){"the grid's barrier", CF_GRID_WORKSPACE, workspace, WORKSPACE_BYTES};
    for (size_t i = 0; i < launch->region_count; i++) grid->regions[grid->region_count++] = launch->regions[i];
    // Each module has the window of constants to itself.
    for (size_t i = 0; module->options.has_host_addresses && i < module->variable_count; i++)
        if (module->variables[i].read_only) grid->regions[grid->region_count++] = module->variables[i];
    cf_order_regions(grid);
    return true;
}

static void mark_shared(const cf_grid *grid, uint32_t address, size_t size) {
    for (size_t done = 0; done < size; done += CF_CHUNK)
        grid->shared_ends[(address + done) / CF_CHUNK] = address + (uint32_t)size;
}

static bool lay_out_shared(cf_grid *grid, cf_arena *arena, cf_error *error) {
    const cf_kernel *kernel = grid->kernel;
    grid->shared_bytes = (uint32_t)cf_round_up(kernel->dynamic_shared_start + grid->launch->shared, CF_LINE_BYTES);
    grid->on_chip_bytes = grid->blocks * (grid->shared_bytes + (grid->plan->has_tensor_memory ? CF_TENSOR_BYTES : 0));
    grid->shared_ends = cf_alloc(arena, grid->shared_bytes / CF_CHUNK, sizeof *grid->shared_ends, error);
    if (!grid->shared_ends) return false;
    for (size_t i = 0; i < kernel->shared_count; i++)
        mark_shared(grid, kernel->shared[i].address, kernel->shared[i].size);
    if (kernel->has_reserved_shared) mark_shared(grid, CF_RESERVED_SHARED, CF_SHARED_START - CF_RESERVED_SHARED);
    mark_shared(grid, kernel->dynamic_shared_start, grid->launch->shared);
    return true;
}

static void lay_out_clusters(cf_grid *grid) {
    const cf_ptx_launch *launch = grid->launch;
    grid->clusters = grid->blocks = 1;
    for (size_t axis = 0; axis < 3; axis++) {
        grid->cluster_extents[axis] = CF_MAX(launch->cluster[axis], 1U);
        grid->blocks *= grid->cluster_extents[axis];
        grid->clusters *= launch->grid[axis] / grid->cluster_extents[axis];
    }
    // Kernels that take over other clusters' work are made to fill a multiprocessor with one block.
    const uint64_t on_gpu = CF_MAX(launch->target->limits.multiprocessors / grid->blocks, 1U);
    grid->starting_clusters = grid->plan->cancels_clusters ? CF_MIN(grid->clusters, on_gpu) : grid->clusters;
}

static bool lay_out(cf_grid *grid, cf_arena *arena, cf_error *error) {
    const cf_kernel *kernel = grid->kernel;
    const cf_ptx_launch *launch = grid->launch;
    size_t local_bytes = kernel->needs_stack ? STACK_BYTES : 0;
    for (size_t i = 0; i < kernel->routine_count; i++)
        local_bytes += kernel->routines[i].frame_bytes + (i ? kernel->routines[i].frame_alignment : 0);
    grid->local_bytes = (uint32_t)cf_round_up(CF_MIN(local_bytes, (size_t)CF_MAX_LOCAL), CF_CHUNK);
    lay_out_clusters(grid);
    grid->threads = launch->block[0] * launch->block[1] * launch->block[2];
    grid->warps = (uint32_t)cf_ceil_div(grid->threads, CF_LANES);
    grid->budget = launch->budget ? launch->budget : CF_PTX_DEFAULT_BUDGET;
    grid->doubts = cf_alloc(arena, kernel->statement_count, sizeof *grid->doubts, error);
    grid->ran = cf_alloc(arena, kernel->statement_count, sizeof *grid->ran, error);
    return grid->doubts && grid->ran && check_resources(grid, error) && gather_regions(grid, arena, error) &&
           lay_out_shared(grid, arena, error);
}

static void report_doubts(const cf_grid *grid, cf_ptx_report *report) {
    for (size_t i = 0; i < grid->kernel->statement_count; i++) {
        const cf_statement *statement = &grid->kernel->code[i];
        const char *reason = grid->ran[i] && statement->doubt ? statement->doubt : grid->doubts[i];
        const cf_evidence evidence = reason ? CF_ASSUMED : statement->form->evidence;
        if ((reason || grid->ran[i]) && evidence > report->evidence) {
            report->evidence = evidence;
            report->weakest = cf_statement_name(grid->kernel, statement);
        }
        if (!reason) continue;
        if (report->doubt_count == CF_PTX_MAX_DOUBTS)
            report->omitted_doubts++;
        else
            report->doubts[report->doubt_count++] =
                (cf_ptx_doubt){statement->line, cf_source_of(grid->kernel, statement),
                               cf_format("%.100s %s", statement->form->text, reason)};
    }
}

bool cf_ptx_device_describe(cf_ptx_module *module, const cf_ptx_launch *launch, cf_kernel_needs *out, cf_error *error) {
    const cf_function *function = (const cf_function *)launch->entry;
    const cf_kernel *kernel = cf_compile_kernel(module, function, launch->target, launch->isa, error);
    if (!kernel) return false;
    *out = (cf_kernel_needs){kernel->static_shared_bytes, kernel->routines->frame_bytes, module->const_bytes,
                             function->most_threads ? (uint32_t)CF_MIN(function->most_threads, CF_MAX_THREADS)
                                                    : CF_MAX_THREADS};
    return true;
}

struct cf_preparation {
    cf_plan plan;
    cf_traits traits;
};

// It is kept with the decoded kernel.
static const struct cf_preparation *prepare(cf_function *function, cf_error *error) {
    cf_kernel *kernel = function->compiled;
    cf_arena *arena = &function->compiled_arena;
    if (kernel->preparation) return kernel->preparation;
    struct cf_preparation *made = cf_alloc(arena, 1, sizeof *made, error);
    if (made && cf_make_plan(kernel, arena, &made->plan, error) &&
        cf_find_traits(kernel, &made->plan, arena, &made->traits, error))
        kernel->preparation = made;
    return kernel->preparation;
}

static bool run_kernel(cf_ptx_device *device, cf_function *function, const cf_ptx_launch *launch, cf_arena *arena,
                       cf_ptx_report *report, cf_error *error) {
    const struct cf_preparation *prepared = prepare(function, error);
    if (!prepared) return false;
    cf_grid grid = {.kernel = function->compiled,
                    .plan = &prepared->plan,
                    .launch = launch,
                    .report = report,
                    .memory = &device->memory};
    if (!lay_out(&grid, arena, error)) return false;
    if ((launch->ignored & CF_PTX_HAZARDS) == CF_PTX_HAZARDS) {
        cf_forget_launch(&device->past);
    } else {
        grid.watcher = cf_checks_begin(&grid, &prepared->traits, &device->past);
        if (!grid.watcher) return cf_fail(error, CF_NOWHERE, "out of memory");
    }
    const bool ran = cf_run_grid(&grid, arena, report, error);
    if (grid.watcher) cf_checks_end(grid.watcher);
    if (ran) report_doubts(&grid, report);
    return ran;
}

bool cf_ptx_device_launch(cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_launch *given,
                          cf_ptx_report *report, cf_error *error) {
    cf_ptx_launch settled = *given, *launch = &settled;
    memset(report, 0, sizeof *report);
    if (!check_launch(launch, error) || !cf_check_module_target(module, launch->target, error)) return false;
    // For another target, the previous launch's kernel may be decoded anew.
    const cf_kernel *previous = device->past.kernel;
    if (!launch->is_dependent || !previous || previous->target != launch->target || previous->isa != launch->isa ||
        launch->target->like)
        cf_forget_launch(&device->past);
    cf_function *function = module->functions[((const cf_function *)launch->entry)->index];
    const fenv_t callers = cf_enter_default_mode();
    cf_arena arena = {0};
    const bool ran = cf_compile_kernel(module, function, launch->target, launch->isa, error) &&
                     run_kernel(device, function, launch, &arena, report, error);
    cf_arena_release(&arena);
    fesetenv(&callers);
    return ran;
}
