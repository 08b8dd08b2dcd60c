// A launch: what it must satisfy, the memory that it gets, and what it reports.
#include "interp/device/state.h"
#include "interp/machine/grid.h"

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
    return kernel->cluster_blocks <= 1 ||
           cf_fail(error, kernel->body.where, "the executor has no clusters of several blocks (.reqnctapercluster)");
}

static bool check_launch(const cf_ptx_launch *launch, cf_error *error) {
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
    return check_threads(launch, (const cf_function *)entry, error);
}

static bool gather_regions(cf_grid *grid, cf_arena *arena, cf_error *error) {
    const cf_ptx_launch *launch = grid->launch;
    const cf_ptx_module *module = grid->kernel->module;
    const cf_declarations *parameters = &grid->kernel->routines->function->parameters;
    uint8_t *bytes = cf_alloc(arena, CF_MAX_PARAMETER_BYTES, 1, error);
    grid->regions = cf_alloc(arena, 1 + launch->region_count + module->variable_count, sizeof *grid->regions, error);
    if (!bytes || !grid->regions) return false;
    size_t end = 0;
    for (size_t i = 0; i < parameters->count; i++) {
        end = parameters->items[i].address - CF_KERNEL_PARAMETERS_START;
        memcpy(bytes + end, launch->arguments[i].data, launch->arguments[i].size);
        end += launch->arguments[i].size;
    }
    grid->regions[grid->region_count++] =
        (cf_ptx_region){"the kernel's parameters", cf_window(CF_PARAM) + CF_KERNEL_PARAMETERS_START, bytes, end, true};
    for (size_t i = 0; i < launch->region_count; i++) grid->regions[grid->region_count++] = launch->regions[i];
    for (size_t i = 0; i < module->variable_count; i++) grid->regions[grid->region_count++] = module->variables[i];
    return true;
}

static bool lay_out(cf_grid *grid, cf_arena *arena, cf_error *error) {
    const cf_kernel *kernel = grid->kernel;
    const cf_ptx_launch *launch = grid->launch;
    if (launch->shared > CF_MAX_SHARED || launch->shared + kernel->static_shared_bytes > CF_MAX_SHARED)
        return cf_fail(error, CF_NOWHERE, "a block has at most %d bytes of shared memory", CF_MAX_SHARED);
    size_t local_bytes = kernel->needs_stack ? STACK_BYTES : 0;
    for (size_t i = 0; i < kernel->routine_count; i++)
        local_bytes += kernel->routines[i].frame_bytes + (i ? kernel->routines[i].frame_alignment : 0);
    grid->local_bytes = (uint32_t)CF_MIN(local_bytes, (size_t)CF_MAX_LOCAL);
    grid->threads = launch->block[0] * launch->block[1] * launch->block[2];
    grid->warps = (uint32_t)cf_ceil_div(grid->threads, CF_LANES);
    grid->agents = CF_AGENT_KINDS * grid->warps + (kernel->has_mbarriers ? CF_MBARRIER_AGENTS : 0);
    grid->budget = launch->budget ? launch->budget : CF_PTX_DEFAULT_BUDGET;
    grid->doubts = cf_alloc(arena, kernel->statement_count, sizeof *grid->doubts, error);
    grid->ran = cf_alloc(arena, kernel->statement_count, sizeof *grid->ran, error);
    return grid->doubts && grid->ran && gather_regions(grid, arena, error) &&
           cf_shared_layout_make(kernel, launch->shared, arena, &grid->shared, error);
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

bool cf_ptx_device_launch(cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_launch *launch,
                          cf_ptx_report *report, cf_error *error) {
    *report = (cf_ptx_report){0};
    if (!check_launch(launch, error)) return false;
    const fenv_t callers = cf_enter_default_mode();
    cf_arena arena = {0};
    cf_grid grid = {cf_compile_kernel(module, (const cf_function *)launch->entry, launch->target, launch->isa, error),
                    launch, &device->memory};
    const bool ran = grid.kernel && lay_out(&grid, &arena, error) && cf_run_grid(&grid, &arena, report, error);
    if (ran) report_doubts(&grid, report);
    cf_arena_release(&arena);
    fesetenv(&callers);
    return ran;
}
