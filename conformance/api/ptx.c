// Launching PTX kernels through the public interface.
#include "conform.h"
#include "conformance/api/isolation.h"
#include "conformance/case/target_file.h"
#include "conformance/files/json.h"
#include "ops/launch/ignoring.h"
#include "ops/launch/uncertain.h"
#include "ops/launch/views.h"

#include <stdlib.h>

struct conform_ptx {
    char *name;
    cf_ptx_device *device;
    bool owns_device;
    cf_ptx_module *module; // NULL if the text was refused.
    cf_error error;
    char *message, *json; // From malloc.
};

static void forget_report(conform_ptx *ptx) {
    free(ptx->message);
    free(ptx->json);
    ptx->message = ptx->json = NULL;
}

static conform_status refuse(conform_ptx *ptx) {
    free(ptx->message);
    ptx->message = NULL;
    size_t size;
    FILE *stream = open_memstream(&ptx->message, &size);
    if (stream) {
        cf_error_print(&ptx->error, stream);
        fclose(stream);
    }
    return ptx->error.code == CF_KERNEL_FAULT ? CONFORM_FAILED : CONFORM_ERROR;
}

typedef struct {
    conform_ptx *ptx;
    const char *text;
    cf_ptx_options options;
} parse_job;

static void parse(void *context) {
    const parse_job *job = context;
    conform_ptx *ptx = job->ptx;
    if (ptx->owns_device) ptx->device = cf_ptx_device_open(&ptx->error);
    if (ptx->device)
        ptx->module =
            cf_ptx_device_load(ptx->device, job->text, strlen(job->text), ptx->name, job->options, &ptx->error);
}

// Without a device, it gets one of its own.
conform_ptx *conform_ptx_open_on(conform_device *device, const char *text, const char *name, unsigned flags) {
    conform_ptx *ptx = calloc(1, sizeof *ptx);
    if (ptx) ptx->name = strdup(name ? name : "ptx");
    if (!ptx || !ptx->name) {
        free(ptx);
        return NULL;
    }
    ptx->device = (cf_ptx_device *)device;
    ptx->owns_device = !device;
    const cf_ptx_options options = {.no_fmad = flags & CONFORM_NO_FMAD,
                                    .no_optimisation = flags & CONFORM_NO_OPTIMISATION,
                                    .has_host_addresses = device};
    if (!text)
        cf_error_set(&ptx->error, CF_NOWHERE, "the PTX is NULL");
    else if (flags & ~(unsigned)(CONFORM_NO_FMAD | CONFORM_NO_OPTIMISATION))
        cf_error_set(&ptx->error, CF_NOWHERE, "the flags %#x are unknown", flags);
    else
        cf_run_isolated(parse, &(parse_job){ptx, text, options}, &ptx->error);
    if (!ptx->module) refuse(ptx);
    return ptx;
}

conform_ptx *conform_ptx_open(const char *text, const char *name, unsigned flags) {
    return conform_ptx_open_on(NULL, text, name, flags);
}

void conform_ptx_close(conform_ptx *ptx) {
    if (!ptx) return;
    if (ptx->owns_device)
        cf_ptx_device_close(ptx->device);
    else if (ptx->module)
        cf_ptx_device_unload(ptx->device, ptx->module);
    forget_report(ptx);
    free(ptx->name);
    free(ptx);
}

// An error in the text lasts. Any other is forgotten by the next function.
static bool begin(conform_ptx *ptx) {
    if (!ptx || !ptx->module) return false;
    forget_report(ptx);
    cf_error_set(&ptx->error, CF_NOWHERE, "out of memory"); // Unless something says otherwise.
    return true;
}

static bool require(conform_ptx *ptx, const void *pointer, const char *what) {
    return pointer || cf_fail(&ptx->error, CF_NOWHERE, "%s is NULL", what);
}

static conform_status keep_json(conform_ptx *ptx, json_t *value) {
    ptx->json = json_dumps(value, JSON_INDENT(2));
    json_decref(value);
    return ptx->json ? CONFORM_OK : refuse(ptx);
}

conform_status conform_ptx_describe(conform_ptx *ptx, const char *entry_name) {
    if (!begin(ptx)) return CONFORM_ERROR;
    const cf_ptx_entry *entry = cf_ptx_entry_find(ptx->module, entry_name, &ptx->error);
    if (!entry) return refuse(ptx);
    json_t *parameters = json_array();
    for (const cf_ptx_parameter *at = entry->parameters; at < entry->parameters + entry->parameter_count; at++)
        json_array_append_new(parameters, json_pack("{s:o, s:s, s:I, s:b}", "name", cf_json_text(at->name), "type",
                                                    at->type, "bytes", (json_int_t)at->size, "array", at->is_array));
    const size_t block[] = {entry->required_block[0], entry->required_block[1], entry->required_block[2]};
    return keep_json(ptx, json_pack("{s:o, s:o, s:o}", "entry", cf_json_text(entry->name), "parameters", parameters,
                                    "block", block[0] ? cf_json_integers(block, 3) : json_null()));
}

static json_t *target_json(const cf_target *target) {
    const cf_gpu_limits *limits = &target->limits;
    return json_pack("{s:o, s:i, s:i, s:i, s:i}", "target", cf_json_text(target->name), "sm", target->sm,
                     "shared_bytes", (int)limits->shared_per_block << 10, "multiprocessors",
                     (int)limits->multiprocessors, "cluster_blocks", (int)limits->cluster_blocks);
}

conform_status conform_ptx_describe_target(conform_ptx *ptx, const char *name) {
    if (!begin(ptx)) return CONFORM_ERROR;
    cf_arena arena = {0};
    const cf_target *target = require(ptx, name, "the target") ? cf_target_choose(name, &arena, &ptx->error) : NULL;
    if (target && !target->sm)
        cf_error_set(&ptx->error, CF_NOWHERE, "PTX needs an NVIDIA target, not %s", target->name);
    const conform_status status = target && target->sm ? keep_json(ptx, target_json(target)) : refuse(ptx);
    cf_arena_release(&arena);
    return status;
}

conform_status conform_ptx_encode_map(conform_ptx *ptx, const conform_tensor_map *map, void *out) {
    if (!begin(ptx)) return CONFORM_ERROR;
    if (!require(ptx, map, "the tensor map") || !require(ptx, out, "the tensor map's buffer")) return refuse(ptx);
    cf_ptx_tensor_map fields = {.type = map->type,
                                .rank = map->rank,
                                .address = map->address,
                                .swizzle = map->swizzle,
                                .fills_nan = map->fills_nan};
    memcpy(fields.sizes, map->sizes, sizeof fields.sizes);
    memcpy(fields.strides, map->strides, sizeof fields.strides);
    memcpy(fields.box, map->box, sizeof fields.box);
    memcpy(fields.element_strides, map->element_strides, sizeof fields.element_strides);
    return cf_ptx_tensor_map_encode(&fields, out, &ptx->error) ? CONFORM_OK : refuse(ptx);
}

typedef struct {
    conform_ptx *ptx;
    const conform_launch *given;
    const conform_launch_options *options;
    cf_arena arena;
    cf_ptx_launch launch;
    conform_status status;
} launch_job;

// Without a name, it is the target that the PTX was compiled for, or sm_90 if conform does not know that one.
static const cf_target *choose_target(launch_job *job) {
    cf_error *error = &job->ptx->error;
    if (job->given->target) return cf_target_choose(job->given->target, &job->arena, error);
    const int sm = cf_ptx_module_sm(job->ptx->module);
    const cf_target *own = cf_target_find(cf_format("sm_%d", sm).text, CF_NOWHERE, &(cf_error){0});
    return own ? own : cf_target_find("sm_90", CF_NOWHERE, error);
}

static bool take_arguments(launch_job *job) {
    const conform_launch *given = job->given;
    cf_ptx_argument *arguments = cf_alloc(&job->arena, given->argument_count, sizeof *arguments, &job->ptx->error);
    if (given->argument_count && (!arguments || !require(job->ptx, given->arguments, "the list of arguments")))
        return false;
    for (size_t i = 0; i < given->argument_count; i++) {
        arguments[i] = (cf_ptx_argument){given->arguments[i].data, given->arguments[i].bytes};
        if (!require(job->ptx, arguments[i].data, cf_format("the data of argument %zu", i).text)) return false;
    }
    job->launch.arguments = arguments;
    job->launch.argument_count = given->argument_count;
    return true;
}

static bool take_memory(launch_job *job) {
    const conform_launch *given = job->given;
    cf_ptx_region *regions = cf_alloc(&job->arena, given->memory_count, sizeof *regions, &job->ptx->error);
    if (given->memory_count && (!regions || !require(job->ptx, given->memory, "the list of memory"))) return false;
    for (size_t i = 0; i < given->memory_count; i++) {
        const conform_memory *memory = &given->memory[i];
        const uint64_t address = memory->address ? memory->address : (uintptr_t)memory->data;
        if (memory->bytes && !require(job->ptx, memory->data, cf_format("the data of memory %zu", i).text))
            return false;
        if (address)
            regions[job->launch.region_count++] =
                (cf_ptx_region){memory->name, address, memory->data, memory->bytes, memory->read_only};
    }
    job->launch.regions = regions;
    return true;
}

static bool take_options(launch_job *job) {
    const conform_launch_options *options = job->options;
    cf_ptx_launch *launch = &job->launch;
    conform_ptx *ptx = job->ptx;
    for (size_t axis = 0; options->cluster[0] && axis < 3; axis++)
        launch->cluster[axis] = CF_MAX(options->cluster[axis], 1U);
    launch->is_cooperative = options->cooperative;
    launch->is_dependent = options->dependent;
    launch->is_strict = options->strict;
    launch->interrupt = options->interrupt;
    if ((options->view_count && !require(ptx, options->views, "the list of views")) ||
        (options->ignored_count && !require(ptx, options->ignored, "the list of ignored kinds")) ||
        !cf_launch_take_views(launch, options->views, options->view_count, &job->arena, &ptx->error))
        return false;
    uint32_t kinds = 0;
    for (size_t i = 0; i < options->ignored_count; i++)
        if (!require(ptx, options->ignored[i], "an ignored kind") ||
            !cf_ignore_rule(options->ignored[i], launch->entry->name, &kinds, &ptx->error))
            return false;
    cf_launch_ignore(launch, kinds);
    return true;
}

static bool translate(launch_job *job) {
    const conform_launch *given = job->given;
    cf_ptx_launch *launch = &job->launch;
    cf_error *error = &job->ptx->error;
    *launch = (cf_ptx_launch){.shared = given->shared,
                              .seed = given->seed,
                              .budget = given->budget,
                              .ignored = given->ignores_hazards ? CF_PTX_HAZARDS : 0};
    for (size_t axis = 0; axis < 3; axis++) {
        // An initializer such as {8} leaves the later axes zero.
        launch->grid[axis] = axis ? CF_MAX(given->grid[axis], 1U) : given->grid[axis];
        launch->block[axis] = axis ? CF_MAX(given->block[axis], 1U) : given->block[axis];
    }
    launch->entry = cf_ptx_entry_find(job->ptx->module, given->entry, error);
    launch->target = launch->entry ? choose_target(job) : NULL;
    return launch->target && cf_isa_choose(&launch->isa, error) && take_arguments(job) && take_memory(job) &&
           take_options(job);
}

static json_t *notes_json(const cf_ptx_report *report) {
    json_t *notes = json_array();
    for (const cf_ptx_note *note = report->notes; note < report->notes + report->note_count; note++)
        json_array_append_new(
            notes, json_pack("{s:s, s:o}", "kind", cf_ptx_fault_name(note->kind), "text", cf_json_text(note->text)));
    return notes;
}

static json_t *report_json(const launch_job *job, const cf_ptx_report *report, const char *output) {
    json_t *uncertain = json_array();
    for (const cf_ptx_doubt *doubt = report->doubts; doubt < report->doubts + report->doubt_count; doubt++)
        json_array_append_new(uncertain,
                              json_pack("{s:I, s:o, s:o}", "line", (json_int_t)doubt->line, "source",
                                        cf_json_text(doubt->source.text), "reason", cf_json_text(doubt->reason.text)));
    return json_pack("{s:o, s:o, s:i, s:s, s:o, s:I, s:I, s:s?, s:o, s:o}", "entry",
                     cf_json_text(job->launch.entry->name), "target", cf_json_text(job->launch.target->name), "sm",
                     job->launch.target->sm, "evidence", cf_evidence_name(report->evidence), "uncertain", uncertain,
                     "more_uncertain", (json_int_t)report->omitted_doubts, "instructions",
                     (json_int_t)report->instructions, "fault", report->fault ? cf_ptx_fault_name(report->fault) : NULL,
                     "output", cf_json_text(output), "notes", notes_json(report));
}

static conform_status print_report(const launch_job *job, const cf_ptx_report *report) {
    size_t size;
    FILE *stream = open_memstream(&job->ptx->message, &size);
    if (!stream) return refuse(job->ptx);
    fprintf(stream, "ran %s  (%s rule: %s)\n", job->launch.entry->name, job->launch.target->name,
            cf_evidence_name(report->evidence));
    cf_launch_print_uncertain(report, "  ", stream);
    for (const cf_ptx_note *note = report->notes; note < report->notes + report->note_count; note++) {
        fprintf(stream, "  note: %s: ", cf_ptx_fault_name(note->kind));
        cf_print_text(note->text, stream);
        fputc('\n', stream);
    }
    return fclose(stream) == 0 ? CONFORM_OK : refuse(job->ptx);
}

static conform_status run_and_report(launch_job *job) {
    conform_ptx *ptx = job->ptx;
    char *output = NULL;
    size_t size;
    job->launch.output = open_memstream(&output, &size);
    if (!job->launch.output) return refuse(ptx);
    cf_ptx_report report;
    const bool ran = cf_ptx_device_launch(ptx->device, ptx->module, &job->launch, &report, &ptx->error);
    fclose(job->launch.output);
    conform_status status = ran ? print_report(job, &report) : refuse(ptx);
    if (status != CONFORM_ERROR && keep_json(ptx, report_json(job, &report, output ? output : "")) != CONFORM_OK)
        status = CONFORM_ERROR;
    free(output);
    return status;
}

static void perform(void *context) {
    launch_job *job = context;
    job->status = translate(job) ? run_and_report(job) : refuse(job->ptx);
    cf_arena_release(&job->arena);
}

conform_status conform_ptx_launch_with(conform_ptx *ptx, const conform_launch *launch,
                                       const conform_launch_options *options) {
    if (!begin(ptx)) return CONFORM_ERROR;
    launch_job job = {ptx, launch, options ? options : &(conform_launch_options){0}};
    return require(ptx, launch, "the launch") && cf_run_isolated(perform, &job, &ptx->error) ? job.status : refuse(ptx);
}

conform_status conform_ptx_launch(conform_ptx *ptx, const conform_launch *launch) {
    return conform_ptx_launch_with(ptx, launch, NULL);
}

const char *conform_ptx_message(const conform_ptx *ptx) {
    if (ptx && ptx->message) return ptx->message;
    return ptx && ptx->module ? "" : "conform: error: out of memory\n";
}

const char *conform_ptx_json(const conform_ptx *ptx) { return ptx ? ptx->json : NULL; }
