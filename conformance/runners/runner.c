#include "conformance/runners/runner.h"

#include "conformance/files/json.h"
#include "conformance/files/output.h"

#include <dirent.h>
#include <errno.h>
#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SKIP_STATUS = 77, SECONDS_TO_START = 60, LINE_SIZE = 16384 };

const char *const cf_device_families[] = {"cuda", "vulkan", NULL};

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

// The device programs lie beside the running one.
static const char *find_program(const char *family, cf_arena *arena, cf_error *error) {
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self)) *self = '\0';
    const char *slash = strrchr(self, '/');
    const char *path = cf_arena_format(arena, error, "%.*s/conform-%s", slash ? (int)(slash - self) : 0, self, family);
    if (!path || access(path, X_OK) == 0) return path;
    cf_error_set(error, CF_NOWHERE, "this conform was built without conform-%s", family);
    return NULL;
}

static cf_reply reply_for(cf_ending ending, double timeout) {
    cf_reply reply = {CF_ERROR};
    if (ending.how == CF_TIMED_OUT) reply.status = CF_TIMEOUT;
    if (ending.how == CF_SIGNALLED) reply.status = CF_CRASH;
    if (ending.how == CF_TIMED_OUT)
        cf_error_set(&reply.reason, CF_NOWHERE, "no answer within %g s; --timeout sets the limit", timeout);
    else if (ending.how == CF_SIGNALLED)
        cf_error_set(&reply.reason, CF_NOWHERE, "killed by signal %d (%s)", ending.number, strsignal(ending.number));
    else
        cf_error_set(&reply.reason, CF_NOWHERE, "exit status %d", ending.number);
    return reply;
}

// Starts a device program and returns its first line, which describes the device or says why there is none.
static json_t *greet(cf_process *process, const char *const arguments[], cf_error *error) {
    char line[LINE_SIZE];
    const double deadline = omp_get_wtime() + SECONDS_TO_START;
    if (!cf_process_start(process, arguments, CF_STANDARD_CHANNEL, error)) return NULL;
    json_t *greeting = cf_process_ask(process, NULL, deadline, line, sizeof line) ? json_loads(line, 0, NULL) : NULL;
    const char *reason = json_string_value(json_object_get(greeting, "unavailable"));
    if (greeting && !reason) return greeting;
    const cf_reply reply = reply_for(cf_process_wait(process, deadline), SECONDS_TO_START);
    if (reason)
        cf_error_set(error, CF_NOWHERE, "%s", reason);
    else
        cf_error_set(error, CF_NOWHERE, "%s did not start: %s. %s", arguments[0], reply.reason.message,
                     cf_process_take_log(process, NULL).text);
    cf_process_close(process);
    json_decref(greeting);
    return NULL;
}

static json_t *start_device(const cf_runner *runner, cf_process *process, cf_error *error) {
    return greet(process, (const char *const[]){runner->program, "--serve", "--device", runner->argument, NULL}, error);
}

json_t *cf_list_devices(const char *family) {
    cf_arena arena = {0};
    cf_error error;
    cf_process process;
    const char *program = find_program(family, &arena, &error);
    json_t *rows = program ? greet(&process, (const char *const[]){program, "--list", NULL}, &error) : NULL;
    if (rows) cf_process_close(&process);
    cf_arena_release(&arena);
    return rows ? rows : json_pack("[{s:o}]", "unavailable", cf_json_text(error.message));
}

static cf_reply read_reply(const char *line) {
    cf_reply reply = {CF_ERROR};
    json_t *said = json_loads(line, 0, NULL);
    const char *status, *message;
    if (json_unpack(said, "{s:s, s:s}", "status", &status, "message", &message) == 0) {
        for (cf_status known = CF_PASS; known < CF_STATUS_COUNT; known++)
            if (strcmp(status, known == CF_PASS ? "done" : cf_status_name(known)) == 0) reply.status = known;
        cf_error_set(&reply.reason, CF_NOWHERE, "%s", message);
    } else {
        cf_error_set(&reply.reason, CF_NOWHERE, "the reply is not JSON with a status and a message: %.*s",
                     (int)CF_MIN(strcspn(line, "\n"), 80U), line);
    }
    json_decref(said);
    cf_make_printable(reply.reason.message);
    return reply;
}

static cf_reply call_device(const cf_runner *runner, cf_process *process, const char *folder, double timeout) {
    cf_reply reply = {CF_ERROR};
    if (!process->pid) json_decref(start_device(runner, process, &reply.reason));
    if (!process->pid) return reply;
    char line[LINE_SIZE];
    const double deadline = omp_get_wtime() + timeout;
    return cf_process_ask(process, folder, deadline, line, sizeof line)
               ? read_reply(line)
               : reply_for(cf_process_wait(process, deadline), timeout);
}

static cf_reply reply_for_command(cf_process *process, cf_ending ending, double timeout) {
    // This is how sh reports a child's death by a signal.
    if (ending.how == CF_EXITED && ending.number > 128 && ending.number <= 128 + SIGSYS)
        ending = (cf_ending){CF_SIGNALLED, ending.number - 128};
    cf_reply reply = reply_for(ending, timeout);
    if (ending.how == CF_EXITED && ending.number == 0) {
        reply.status = CF_PASS;
    } else if (ending.how == CF_EXITED && ending.number == SKIP_STATUS) {
        const cf_text said = cf_process_take_log(process, NULL);
        reply.status = CF_SKIP;
        cf_error_set(&reply.reason, CF_NOWHERE, "%s", said.text[0] ? said.text : "the command's exit status was 77");
    }
    return reply;
}

// A command gets its first folder as an argument. If it replies instead of ending, it gets the next on the channel.
static cf_reply call_command(const cf_runner *runner, cf_process *process, const char *folder, double timeout) {
    cf_reply reply = {CF_ERROR};
    const char *const arguments[] = {"/bin/sh", "-c", runner->argument, "sh", folder, NULL};
    const bool serving = process->pid;
    if (!serving && !cf_process_start(process, arguments, CF_SIDE_CHANNEL, &reply.reason)) return reply;
    char line[LINE_SIZE];
    const double deadline = omp_get_wtime() + timeout;
    return cf_process_ask(process, serving ? folder : NULL, deadline, line, sizeof line)
               ? read_reply(line)
               : reply_for_command(process, cf_process_wait(process, deadline), timeout);
}

cf_reply cf_runner_call(const cf_runner *runner, const char *folder, double timeout, FILE *log) {
    cf_process_slot *slot = &runner->slots[(size_t)omp_get_thread_num() % runner->slot_count];
    cf_process *process = &slot->process;
    pthread_mutex_lock(&slot->lock);
    const cf_reply reply =
        (runner->kind == CF_DEVICE_RUNNER ? call_device : call_command)(runner, process, folder, timeout);
    if (process->log >= 0) cf_process_take_log(process, log);
    // A driver may stay broken after an error, so the next case gets a new process.
    if (!process->pid || reply.status == CF_ERROR) cf_process_close(process);
    pthread_mutex_unlock(&slot->lock);
    return reply;
}

static bool make_scratch(cf_runners *runners, cf_error *error) {
    const char *base = getenv("TMPDIR");
    if (runners->scratch) return true;
    char *path = cf_arena_format(&runners->arena, error, "%s/conform-XXXXXX", base && *base ? base : "/tmp");
    if (!path) return false;
    runners->scratch = mkdtemp(path);
    return runners->scratch || cf_fail(error, CF_NOWHERE, "cannot make the folder %s: %s", path, strerror(errno));
}

static bool make_slots(cf_runners *runners, cf_runner *runner, size_t count, cf_error *error) {
    runner->slots = cf_alloc(&runners->arena, count, sizeof *runner->slots, error);
    runner->slot_count = count;
    for (size_t i = 0; runner->slots && i < count; i++)
        runner->slots[i] = (cf_process_slot){PTHREAD_MUTEX_INITIALIZER, {0, -1, -1}};
    return runner->slots;
}

static cf_runner *find_runner(const cf_runners *runners, const char *name) {
    for (size_t i = 0; i < runners->count; i++)
        if (strcmp(runners->items[i].name, name) == 0) return &runners->items[i];
    return NULL;
}

static cf_runner_state append(cf_runners *runners, cf_runner runner, cf_error *error) {
    cf_runner *items = runner.name && runner.option && runner.argument
                           ? cf_grow(&runners->arena, runners->items, runners->count, sizeof runner, error)
                           : NULL;
    if (!items) return CF_RUNNER_INVALID;
    runners->items = items;
    items[runners->count++] = runner;
    return runner.kind == CF_FOLDER_RUNNER || make_scratch(runners, error) ? CF_RUNNER_READY : CF_RUNNER_INVALID;
}

static cf_runner_state add_device(cf_runners *runners, const char *family, const char *choice, bool automatic,
                                  cf_error *error) {
    const char *name = cf_arena_format(&runners->arena, error, "%s%s%s", family, *choice ? ":" : "", choice);
    cf_runner runner = {CF_DEVICE_RUNNER, name, name, choice, automatic, find_program(family, &runners->arena, error)};
    if (!name || !make_slots(runners, &runner, CF_MIN(cf_worker_count(), (size_t)CF_MAX_DEVICE_PROCESSES), error))
        return CF_RUNNER_INVALID;
    cf_runner *earlier = find_runner(runners, name);
    if (earlier) {
        earlier->automatic &= automatic;
        return CF_RUNNER_READY;
    }
    json_t *greeting = runner.program ? start_device(&runner, &runner.slots->process, error) : NULL;
    if (!greeting) return CF_RUNNER_UNAVAILABLE;
    const bool understood = cf_origin_read(greeting, runner.program, &runner.origin, error);
    if (!runner.origin.target) runner.origin.target = cf_targets;
    runner.follows_nvidia_targets = json_is_true(json_object_get(greeting, "follows_nvidia_targets"));
    const json_int_t devices = json_integer_value(json_object_get(greeting, "devices"));
    const json_int_t own = json_integer_value(json_object_get(greeting, "index"));
    json_decref(greeting);
    if (!understood) cf_process_close(&runner.slots->process);
    const cf_runner_state state = understood ? append(runners, runner, error) : CF_RUNNER_INVALID;
    for (json_int_t i = 0; state == CF_RUNNER_READY && automatic && !*choice && i < devices; i++) {
        const char *other = cf_arena_format(&runners->arena, error, "%lld", i);
        if (other && i != own) add_device(runners, family, other, true, error);
    }
    return state;
}

// Adds each folder under FOLDER/recordings.
static cf_runner_state add_recordings(cf_runners *runners, const char *folder, cf_error *error) {
    cf_arena *arena = &runners->arena;
    struct dirent **names;
    const char *root = cf_arena_format(arena, error, "%srecordings", folder);
    const int count = root ? scandir(root, &names, NULL, alphasort) : -1;
    cf_runner_state state = CF_RUNNER_READY;
    for (int i = 0; i < count; i++) {
        const char *option = cf_arena_format(arena, error, "dir:%s/%s", root, names[i]->d_name);
        const char *name = cf_arena_format(arena, error, "recording:%s", names[i]->d_name);
        if (!option || !name) state = CF_RUNNER_INVALID;
        if (state == CF_RUNNER_READY && names[i]->d_name[0] != '.' && is_folder(option + 4) &&
            !find_runner(runners, name))
            state = append(runners, (cf_runner){CF_FOLDER_RUNNER, name, option, option + 4, true}, error);
        free(names[i]);
    }
    if (count >= 0) free(names);
    return state;
}

// Recordings lie beside a case file, or beside its folder.
static cf_runner_state add_automatic(cf_runners *runners, const cf_suite *suite, cf_error *error) {
    const char *previous = NULL;
    for (const cf_entry *entry = suite->entries; entry < suite->entries + suite->count; entry++) {
        const char *file = entry->where.file;
        if (!file || file == previous) continue;
        previous = file;
        const char *slash = strrchr(file, '/');
        const int length = slash ? (int)(slash + 1 - file) : 0;
        for (int up = 0; up < 2; up++) {
            const char *folder = cf_arena_format(&runners->arena, error, "%.*s%s", length, file, up ? "../" : "");
            if (!folder || add_recordings(runners, folder, error) != CF_RUNNER_READY) return CF_RUNNER_INVALID;
        }
    }
    for (const char *const *family = cf_device_families; *family && suite->count; family++)
        if (add_device(runners, *family, "", true, error) == CF_RUNNER_INVALID) return CF_RUNNER_INVALID;
    return CF_RUNNER_READY;
}

static cf_runner_state add_folder(cf_runners *runners, const char *option, const char *folder, const cf_suite *suite,
                                  cf_error *error) {
    bool serves = is_folder(folder) && !suite->count;
    for (size_t i = 0; !serves && i < suite->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, suite->entries[i].name);
        serves = is_folder(path);
    }
    if (serves) return append(runners, (cf_runner){CF_FOLDER_RUNNER, option, option, folder}, error);
    cf_error_set(error, CF_NOWHERE, "%s %s", folder,
                 is_folder(folder) ? "has no folder for any of these cases" : "is not a folder");
    return CF_RUNNER_UNAVAILABLE;
}

cf_runner_state cf_runners_add(cf_runners *runners, const char *option, const cf_suite *suite, cf_error *error) {
    const size_t length = strcspn(option, ":");
    const cf_text kind = cf_format("%.*s", (int)length, option);
    const char *argument = option + length + (option[length] == ':');
    if (cf_spelled("none", option)) return CF_RUNNER_READY;
    if (cf_spelled("auto", option)) return add_automatic(runners, suite, error);
    for (const char *const *family = cf_device_families; *family; family++)
        if (cf_spelled(*family, kind.text)) return add_device(runners, *family, argument, false, error);
    if (!cf_spelled("dir cmd", kind.text) || !argument[strspn(argument, " \t")]) {
        cf_error_set(error, CF_NOWHERE, "unknown runner '%.80s'", option);
        cf_error_hint(
            error,
            "the runners are auto, none, cuda[:DEVICE], cuda:emulated, vulkan[:DEVICE], dir:PATH and cmd:COMMAND");
        return CF_RUNNER_INVALID;
    }
    if (find_runner(runners, option)) return CF_RUNNER_READY;
    if (cf_spelled("cmd", kind.text)) {
        cf_runner runner = {
            CF_COMMAND_RUNNER, option, option,
            cf_arena_format(&runners->arena, error, "export CONFORM_CHANNEL=%d; %s \"$1\"", CF_SIDE_CHANNEL, argument)};
        return make_slots(runners, &runner, cf_worker_count(), error) ? append(runners, runner, error)
                                                                      : CF_RUNNER_INVALID;
    }
    return add_folder(runners, option, argument, suite, error);
}

void cf_runners_close(cf_runners *runners) {
    for (size_t n = 0; n < runners->count; n++)
        for (size_t i = 0; i < runners->items[n].slot_count; i++) cf_process_close(&runners->items[n].slots[i].process);
    if (runners->scratch) cf_remove_tree(runners->scratch);
    cf_arena_release(&runners->arena);
}
