// conform-cuda and conform-vulkan. docs/runners.md gives the protocol.
#include "conformance/files/json.h"
#include "conformance/runners/device/device.h"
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
    json_t *value = cf_origin_json(&device->origin);
    json_object_update_new(value, json_pack("{s:i, s:i}", "index", (int)device->index, "devices", (int)device->count));
    return value;
}

static json_t *all_descriptions(cf_device *device) {
    json_t *rows = json_array();
    cf_error error;
    for (size_t i = 0; i < CF_MAX(device->count, 1U); i++)
        json_array_append_new(rows, cf_device_describe(device, i, &error) ? description(device) : unavailable(&error));
    return rows;
}

// By index, or by part of the name. Among several, hardware comes first.
static bool choose(cf_device *device, const char *choice, cf_error *error) {
    char *end;
    const size_t number = strtoul(choice, &end, 10);
    const bool by_index = *choice && !*end && end - choice <= 2;
    size_t best = SIZE_MAX;
    cf_text names = {0};
    for (size_t i = 0; i < CF_MAX(device->count, 1U); i++) {
        const bool usable = cf_device_describe(device, i, error);
        if (by_index && i == number) return usable;
        if (!usable) continue;
        cf_append(&names, "%s%zu: %s", names.text[0] ? "; " : "", i, device->origin.device.text);
        if (by_index || !strcasestr(device->origin.device.text, choice)) continue;
        if (device->origin.kind == CF_HARDWARE) return true;
        best = CF_MIN(best, i);
    }
    if (best != SIZE_MAX) return cf_device_describe(device, best, error);
    return names.text[0] && cf_fail(error, CF_NOWHERE, "no device matches '%.80s'; there are %s", choice, names.text);
}

static cf_status answer(session *runner, const char *folder) {
    cf_job job;
    cf_error error;
    runner->opened = runner->opened || cf_device_open(&runner->device, &error);
    cf_job_begin(&job, &runner->device);
    if (runner->opened)
        cf_run_folder(&job, folder);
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
            "Usage: %s [--device INDEX|NAME] FOLDER...   run folders that 'conform eval' wrote\n"
            "  --list             describe the devices\n"
            "  --serve            take folders from the standard input, each ending in NUL\n"
            "  --compile TARGET   print each kernel's code for the target, and run nothing\n",
            program_invocation_short_name);
    return out == stdout ? ALL_WELL : BAD_USAGE;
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
    const cf_target *target = target_name ? cf_target_find(target_name, CF_NOWHERE, &error) : NULL;
    runner.opened = target && cf_device_open_compiler(&runner.device, target, &error);
    if (target_name ? !runner.opened : !choose(&runner.device, choice, &error)) {
        reply(&runner, unavailable(&error));
        return UNAVAILABLE;
    }
    if (mode == 's') return serve(&runner);
    bool failed = false;
    for (int i = optind; i < argc; i++) failed |= cf_is_failure(answer(&runner, argv[i]));
    return failed ? SOME_FAILED : ALL_WELL;
}
