#include "conformance/runners/process.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SHOWN_LOG_BYTES = 2000, POLL_MILLISECONDS = 20 };

static int spawn(cf_process *process, const char *const arguments[], int channel, cf_channel place) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, place == CF_SIDE_CHANNEL ? process->log : channel, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, process->log, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, (int)place);
    if (place == CF_SIDE_CHANNEL) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t pid = 0;
    const int problem = posix_spawn(&pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    process->pid = problem ? 0 : pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

// No handler runs if conform is killed outright. So a shell in the child's group waits on a pipe that only conform can
// write to, and kills the group once that closes.
static int spawn_guard(cf_process *process) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    posix_spawnattr_setpgroup(&attributes, process->pid);
    char *const arguments[] = {"/bin/sh", "-c", "read -r _; kill -s KILL 0", NULL};
    const int problem = posix_spawn(&process->guard, arguments[0], &actions, &attributes, arguments, (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    if (problem) close(ends[1]);
    if (problem) process->guard = 0;
    process->lifeline = ends[1];
    return problem;
}

bool cf_process_start(cf_process *process, const char *const arguments[], cf_channel place, cf_error *error) {
    int ends[2] = {-1, -1};
    const int log = memfd_create("log", MFD_CLOEXEC);
    const bool ready = log >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    *process = (cf_process){0, ends[0], log};
    int problem = ready ? spawn(process, arguments, ends[1], place) : errno;
    if (!problem) problem = spawn_guard(process);
    if (ends[1] >= 0) close(ends[1]);
    if (!problem) return true;
    cf_process_close(process);
    return cf_fail(error, CF_NOWHERE, "cannot start %s: %s", arguments[0], strerror(problem));
}

static bool has_ended(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

bool cf_process_ask(cf_process *process, const char *request, double deadline, char *line, size_t size) {
    if (request && send(process->channel, request, strlen(request) + 1, MSG_NOSIGNAL) < 0) return false;
    for (size_t length = 0; length + 1 < size;) {
        if (omp_get_wtime() >= deadline) return false;
        // The channel can outlive the child, in a process that the child has started.
        const bool ended = has_ended(process->pid);
        if (poll(&(struct pollfd){process->channel, POLLIN}, 1, ended ? 0 : POLL_MILLISECONDS) <= 0) {
            if (ended) return false;
            continue;
        }
        const ssize_t count = read(process->channel, line + length, size - 1 - length);
        if (count <= 0) return false;
        length += (size_t)count;
        line[length] = '\0';
        if (line[length - 1] == '\n') return true;
    }
    return false;
}

cf_text cf_process_take_log(cf_process *process, FILE *out) {
    char tail[SHOWN_LOG_BYTES + 1] = {0}, *rest;
    cf_text last = {0};
    const off_t end = lseek(process->log, 0, SEEK_END), start = CF_MAX(end - SHOWN_LOG_BYTES, 0);
    if (pread(process->log, tail, SHOWN_LOG_BYTES, start) <= 0 || ftruncate(process->log, 0) != 0) return last;
    lseek(process->log, 0, SEEK_SET); // The child shares this position.
    for (char *line = strtok_r(tail, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        cf_make_printable(line);
        if (out) fprintf(out, "  | %s\n", line);
        last = cf_format("%s", line);
    }
    return last;
}

cf_ending cf_process_wait(cf_process *process, double deadline) {
    const pid_t pid = process->pid;
    for (long pause = 100000; !has_ended(pid) && omp_get_wtime() < deadline; pause = CF_MIN(pause * 5 / 4, 10000000))
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    const bool timed_out = !has_ended(pid);
    int status = 0;
    kill(-pid, SIGKILL); // Before the child is reaped, while its number cannot belong to another group.
    process->pid = 0;
    waitpid(pid, &status, 0);
    if (process->guard) {
        close(process->lifeline);
        waitpid(process->guard, NULL, 0);
        process->guard = 0;
    }
    if (timed_out) return (cf_ending){CF_TIMED_OUT};
    return WIFSIGNALED(status) ? (cf_ending){CF_SIGNALLED, WTERMSIG(status)}
                               : (cf_ending){CF_EXITED, WEXITSTATUS(status)};
}

void cf_process_close(cf_process *process) {
    if (process->pid) cf_process_wait(process, 0);
    if (process->channel >= 0) close(process->channel);
    if (process->log >= 0) close(process->log);
    *process = (cf_process){0, -1, -1};
}
