// A child in a process group of its own, so that a timeout ends whatever it has started. The group dies with
// conform.
#pragma once

#include "interp/base/text.h"

#include <sys/types.h>

typedef struct {
    volatile pid_t pid; // 0: not running. A signal handler may read it.
    int channel;        // For requests and replies.
    int log;            // All else that it prints.
    pid_t guard;        // 0: none. It ends the group when `lifeline` closes.
    int lifeline;
} cf_process;

typedef struct {
    enum { CF_EXITED, CF_SIGNALLED, CF_TIMED_OUT } how;
    int number; // The exit status, or the signal.
} cf_ending;

// Where the child finds the channel: on its standard input and output, or on a descriptor that it is free to ignore.
typedef enum { CF_STANDARD_CHANNEL = 0, CF_SIDE_CHANNEL = 9 } cf_channel;

bool cf_process_start(cf_process *process, const char *const arguments[], cf_channel place, cf_error *error);

// Sends the request, if any, with its closing NUL, and reads one line. False if the child ends or the deadline, a
// time of omp_get_wtime, passes.
bool cf_process_ask(cf_process *process, const char *request, double deadline, char *line, size_t size);

// Prints the end of what the child has logged since the last call, indented, and returns its last line.
cf_text cf_process_take_log(cf_process *process, FILE *out);

// Waits until the deadline at most. The log stays open.
cf_ending cf_process_wait(cf_process *process, double deadline);
// Kills the child if it still runs, and releases all.
void cf_process_close(cf_process *process);
