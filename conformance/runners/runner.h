// The runners of one run: folders of answers, a user's command, and the device programs. docs/runners.md gives the
// protocol.
#pragma once

#include "conformance/case/answer.h"
#include "conformance/case/suite.h"
#include "conformance/runners/process.h"
#include "conformance/verdict/verdict.h"

#include <limits.h>
#include <pthread.h>

// Each device process holds a driver context, which is costly.
enum { CF_MAX_DEVICE_PROCESSES = 8 };

typedef struct {
    pthread_mutex_t lock;
    cf_process process;
} cf_process_slot;

typedef struct {
    enum { CF_FOLDER_RUNNER, CF_COMMAND_RUNNER, CF_DEVICE_RUNNER } kind;
    const char *name;     // In results.
    const char *option;   // The value of --runner that selects it.
    const char *argument; // The folder, the command, or the choice of device.
    bool automatic;       // Not asked for by name, so it stays silent about cases that are not for it.
    // Of a device.
    const char *program;
    cf_origin origin;
    bool follows_nvidia_targets; // It is whichever GPU a case names.

    cf_process_slot *slots;
    size_t slot_count;
} cf_runner;

typedef struct {
    cf_arena arena;
    cf_runner *items;
    size_t count;
    const char *scratch; // A temporary folder, if any runner needs one.
    double timeout;
} cf_runners;

// Ends with NULL.
extern const char *const cf_device_families[];

typedef enum { CF_RUNNER_READY, CF_RUNNER_UNAVAILABLE, CF_RUNNER_INVALID } cf_runner_state;

// Adds what one value of --runner stands for.
cf_runner_state cf_runners_add(cf_runners *runners, const char *option, const cf_suite *suite, cf_error *error);
void cf_runners_close(cf_runners *runners);

// An array with a row for each device of the family, or with one that says why there is none.
json_t *cf_list_devices(const char *family);

typedef struct {
    cf_status status; // CF_PASS: the runner has left its answer.
    cf_error reason;
} cf_reply;

// Has a command or a device run the case in the folder. What it prints goes to `log`.
cf_reply cf_runner_call(const cf_runner *runner, const char *folder, double timeout, FILE *log);
