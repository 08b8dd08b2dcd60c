// launch: runs a PTX kernel on copies of the operands, which become the results. docs/kernels.md is its manual.
#include "ops/launch/ignoring.h"
#include "ops/launch/ops.h"
#include "ops/launch/plan.h"
#include "ops/launch/uncertain.h"

#include <stdlib.h>

// The executor's errors point into the PTX. The user's file is the case.
static bool blame_ptx(cf_call *call) {
    const cf_error cause = *call->error;
    const bool names_line = cause.code == CF_KERNEL_FAULT;
    const cf_text place =
        cause.where.line && !names_line ? cf_format("line %" PRIu32 " of the PTX: ", cause.where.line) : (cf_text){0};
    cf_error_set(call->error, cf_attribute_location(call, "ptx"), "%s%s", place.text, cause.message);
    cf_error_classify(call->error, cause.code, NULL);
    return cf_hint(call->error, "%s", cause.hint);
}

static bool with_kernel(cf_call *call, bool (*use)(cf_call *, cf_ptx_device *, cf_ptx_module *, const cf_ptx_entry *)) {
    const cf_launch_plan *plan = call->plan;
    cf_ptx_device *device = cf_ptx_device_open(call->error);
    if (!device) return false;
    cf_ptx_module *module =
        cf_ptx_device_load(device, plan->text, strlen(plan->text), "ptx", plan->options, call->error);
    const cf_ptx_entry *entry = module ? cf_ptx_entry_find(module, plan->entry, call->error) : NULL;
    const bool used = entry ? use(call, device, module, entry) : blame_ptx(call);
    cf_ptx_device_close(device);
    return used;
}

// A number, or a list of up to three.
static bool read_extents(cf_call *call, const char *name, uint32_t extents[3]) {
    const cf_node *node = cf_attribute(call, name);
    const bool is_list = node && node->kind == CF_LIST;
    const size_t count = is_list ? node->count : 1;
    if (count < 1 || count > 3) return cf_fail_attribute(call, name, "%s takes one to three numbers", name);
    for (size_t axis = 0; axis < 3; axis++) {
        int64_t extent = 1;
        if (axis < count && !cf_node_int(is_list ? &node->items[axis] : node, name, 1, INT32_MAX, &extent, call->error))
            return false;
        extents[axis] = (uint32_t)extent;
    }
    return true;
}

// One rule, or a list of them.
static bool read_ignored(cf_call *call) {
    cf_launch_plan *plan = call->plan;
    const cf_node *node = cf_attribute(call, "ignore");
    const bool is_list = node && node->kind == CF_LIST;
    uint32_t kinds = 0;
    for (size_t i = 0; node && i < (is_list ? node->count : 1); i++) {
        const cf_node *item = is_list ? &node->items[i] : node;
        if (!cf_node_expect(item, CF_SCALAR, "a kind of fault", call->error)) return false;
        if (cf_ignore_rule(item->text, plan->entry, &kinds, call->error)) continue;
        call->error->where = item->where;
        return false;
    }
    cf_launch_ignore(&plan->launch, kinds);
    return true;
}

static bool fit_to_kernel(cf_call *call, cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_entry *entry) {
    cf_launch_plan *plan = call->plan;
    cf_ptx_launch *launch = &plan->launch;
    plan->entry = cf_arena_format(call->arena, call->error, "%s", entry->name);
    if (!plan->entry) return false;
    plan->has_default_options = cf_ptx_module_has_default_options(module);
    if (!cf_attribute(call, "block") && entry->required_block[0])
        memcpy(launch->block, entry->required_block, sizeof launch->block);
    else if (!cf_attribute_required(call, "block") || !read_extents(call, "block", launch->block))
        return false;
    if (cf_attribute(call, "cluster") && !read_extents(call, "cluster", launch->cluster)) return false;
    return cf_launch_read_buffers(call, module) && cf_launch_read_arguments(call, entry) && read_ignored(call);
}

static bool prepare(cf_call *call) {
    cf_launch_plan *plan = call->plan;
    if (!call->target->sm) {
        cf_error_set(call->error, call->where, "launch needs an NVIDIA target, not %s", call->target->name);
        return cf_hint(call->error, "give the case a target, such as 'target: sm_90'");
    }
    int64_t shared = 0, seed = 0, budget = CF_PTX_DEFAULT_BUDGET;
    bool fmad = true, hazards = true, optimise = true;
    if (!cf_attribute_required(call, "ptx") ||
        !cf_node_text(cf_attribute(call, "ptx"), "ptx", &plan->text, call->error) ||
        !cf_attribute_text(call, "entry", &plan->entry) || !read_extents(call, "grid", plan->launch.grid) ||
        !cf_attribute_int(call, "shared", 0, INT32_MAX, &shared) || !cf_attribute_bool(call, "fmad", &fmad) ||
        !cf_attribute_int(call, "seed", 0, INT64_MAX, &seed) ||
        !cf_attribute_int(call, "budget", 1, CF_PTX_MAX_BUDGET, &budget) ||
        !cf_attribute_bool(call, "check_hazards", &hazards) || !cf_attribute_bool(call, "optimise", &optimise) ||
        !cf_attribute_bool(call, "strict", &plan->launch.is_strict) ||
        !cf_attribute_bool(call, "cooperative", &plan->launch.is_cooperative))
        return false;
    plan->options.no_fmad = !fmad;
    plan->options.no_optimisation = !optimise;
    plan->launch.shared = (size_t)shared;
    plan->launch.seed = (uint64_t)seed;
    plan->launch.budget = (uint64_t)budget;
    plan->launch.ignored = hazards ? 0 : CF_PTX_HAZARDS;
    for (size_t i = 0; call->op->results[i]; i++) {
        const cf_tensor absent = {.dtype = CF_U8, .shape = {.rank = 1}}, *operand = call->in[i] ? call->in[i] : &absent;
        if (!cf_call_result(call, i, operand->dtype, &operand->shape)) return false;
    }
    return with_kernel(call, fit_to_kernel);
}

static bool note_uncertain(cf_call *call, const cf_ptx_report *report) {
    if (report->evidence != CF_ASSUMED) return true;
    char *lines = NULL;
    size_t size;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream) return cf_fail(call->error, call->where, "out of memory");
    cf_launch_print_uncertain(report, "  ", stream);
    fclose(stream);
    call->uncertain = cf_arena_format(call->arena, call->error, "%s", lines);
    free(lines);
    return call->uncertain;
}

static bool run_kernel(cf_call *call, cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_entry *entry) {
    cf_ptx_launch launch = ((const cf_launch_plan *)call->plan)->launch;
    launch.entry = entry;
    launch.target = call->target;
    launch.isa = call->isa;
    launch.progress = call->progress;
    if (!cf_launch_place_buffers(call, device, module)) return false;
    cf_ptx_report report;
    if (!cf_ptx_device_launch(device, module, &launch, &report, call->error)) return blame_ptx(call);
    cf_launch_collect_buffers(call, module);
    cf_call_rests_on(call, report.evidence);
    return note_uncertain(call, &report);
}

// A kernel may store any byte, and the rest of the program takes a bool for 0 or 1.
static bool check_bools(cf_call *call, const cf_tensor *result) {
    for (size_t i = 0; result->dtype == CF_BOOL && i < result->count; i++)
        if (cf_get(result, i) > 1)
            return cf_fail(call->error, call->where, "the kernel left %" PRIu64 " in %s%s, which is a bool",
                           cf_get(result, i), result->name, cf_coordinates_text(&result->shape, i).text);
    return true;
}

static bool run(cf_call *call) {
    if (!with_kernel(call, run_kernel)) return false;
    for (size_t i = 0; call->op->results[i]; i++)
        if (!check_bools(call, call->out[i])) return false;
    return true;
}

// Only the kernel knows what its extents mean.
static cf_text name_axis(const cf_call *call, size_t role, size_t axis) { return (cf_text){0}; }

const cf_op cf_op_launch = {
    .name = "launch",
    .summary = "runs a PTX kernel; each result is its operand afterwards",
    .operands = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"},
    .results = {"a_out", "b_out", "c_out", "d_out", "e_out", "f_out", "g_out", "h_out", "i_out", "j_out", "k_out",
                "l_out", "m_out", "n_out", "o_out", "p_out"},
    .attributes = {"ptx", "entry", "grid", "block", "shared", "args", "fmad", "seed", "budget", "check_hazards",
                   "optimise", "strict", "ignore", "cluster", "cooperative", "parts", "stored", "variables",
                   "unwritten"},
    .optional_operands = 0xffff,
    .updates_operands = true,
    .takes_microscaling = true,
    .plan_size = sizeof(cf_launch_plan),
    .prepare = prepare,
    .run = run,
    .name_axis = name_axis,
};
