// conform-cuda and conform-vulkan. docs/runners.md gives the protocol.
#include "conformance/files/json.h"
#include "conformance/runners/device/choice.h"
#include "conformance/runners/device/folder.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

enum { ALL_WELL, SOME_FAILED, BAD_USAGE, UNAVAILABLE };

typedef struct {
    cf_device device;
    bool opened;
    FILE *replies;
} session;

static void reply(const session *runner, json_t *value) {
    cf_json_print(value, 0, runner->replies);
    fflush(runner->replies);
}

static json_t *unavailable(const cf_error *error) {
    return json_pack("{s:o}", "unavailable", cf_json_text(error->message));
}

static json_t *description(const cf_device *device) {
    json_t *value = cf_origin_json(&device->origin), *sizes = json_array();
    for (uint32_t size = 1; size; size <<= 1)
        if (device->subgroup_sizes & size) json_array_append_new(sizes, json_integer(size));
    json_object_update_new(value, json_pack("{s:i, s:i, s:o}", "index", (int)device->index, "devices",
                                            (int)device->count, "subgroup_sizes", sizes));
    if (device->follows_nvidia_targets) json_object_set_new(value, "follows_nvidia_targets", json_true());
    return value;
}

static json_t *all_descriptions(cf_device *device) {
    json_t *rows = json_array();
    cf_error error;
    for (size_t i = 0; i < CF_MAX(device->count, 1U); i++)
        json_array_append_new(rows, cf_device_describe(device, i, &error) ? description(device) : unavailable(&error));
    return rows;
}

static cf_status answer(session *runner, const char *folder) {
    cf_job job;
    cf_error error;
    runner->opened = runner->opened || cf_device_open(&runner->device, &error);
    cf_job_begin(&job, &runner->device);
    if (runner->opened)
        cf_run_folder(&runner->device, &job, folder);
    else
        cf_job_stop(&job, CF_ERROR, "%s", error.message);
    const cf_status status = job.status;
    fflush(stdout);
    reply(runner, json_pack("{s:s, s:o}", "status", status == CF_PASS ? "done" : cf_status_name(status), "message",
                            cf_json_text(status == CF_PASS ? "" : job.error.message)));
    cf_job_end(&job);
    return status;
}

static int serve(session *runner) {
    char *folder = NULL;
    size_t size = 0;
    reply(runner, description(&runner->device));
    while (getdelim(&folder, &size, '\0', stdin) > 0) answer(runner, folder);
    free(folder);
    return ALL_WELL;
}

static int usage(FILE *out) {
    fprintf(out,
            "Usage: %s [--device CHOICE] FOLDER...   run folders that 'conform eval' wrote\n"
            "  --device CHOICE    an index or part of a name, then perhaps ',subgroup=SIZE'; or 'emulated'\n"
            "  --list             describe the devices\n"
            "  --serve            take folders from the standard input, each ending in NUL\n"
            "  --compile TARGET   print each kernel's code for the target, and run nothing\n",
            program_invocation_short_name);
    return out == stdout ? ALL_WELL : BAD_USAGE;
}

// Opens the compiler alone if a target is named, and else finds the device.
static bool start(session *runner, const char *target_name, const char *choice, cf_error *error) {
    if (!target_name) return cf_choose_device(&runner->device, choice, error);
    const cf_target *target = cf_target_find(target_name, CF_NOWHERE, error);
    runner->opened = target && cf_device_open_compiler(&runner->device, target, error);
    return runner->opened;
}

int main(int argc, char **argv) {
    static const struct option flags[] = {{"device", 1, NULL, 'd'}, {"compile", 1, NULL, 'c'}, {"list", 0, NULL, 'l'},
                                          {"serve", 0, NULL, 's'},  {"help", 0, NULL, 'h'},    {0}};
    static session runner; // Drivers hold on to parts of it until the process ends.
    const char *choice = "", *target_name = NULL;
    int mode = 0;
    for (int letter; (letter = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (letter == 'h' || letter == '?') return usage(letter == 'h' ? stdout : stderr);
        if (letter == 'd' && optarg) choice = optarg;
        if (letter == 'c') target_name = optarg;
        if (letter == 'l' || letter == 's') mode = letter;
    }
    if (!mode && optind == argc) return usage(stderr);
    // Drivers and layers print to the standard output, which must hold only replies.
    runner.replies = fdopen(dup(STDOUT_FILENO), "w");
    if (!runner.replies || (!target_name && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)) return BAD_USAGE;
    if (mode == 'l') {
        reply(&runner, all_descriptions(&runner.device));
        return ALL_WELL;
    }
    cf_error error;
    if (!start(&runner, target_name, choice, &error)) {
        reply(&runner, unavailable(&error));
        return UNAVAILABLE;
    }
    if (mode == 's') return serve(&runner);
    bool failed = false;
    for (int i = optind; i < argc; i++) failed |= cf_is_failure(answer(&runner, argv[i]));
    return failed ? SOME_FAILED : ALL_WELL;
}
