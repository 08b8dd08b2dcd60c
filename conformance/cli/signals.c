#include "conformance/cli/signals.h"

#include <signal.h>
#include <unistd.h>

static const cf_runners *volatile live_runners;

static void stop_runners(int number) {
    const cf_runners *runners = live_runners;
    for (size_t i = 0; runners && i < runners->count; i++) {
        for (size_t slot = 0; slot < runners->items[i].slot_count; slot++) {
            const pid_t pid = runners->items[i].slots[slot].process.pid;
            if (pid) kill(-pid, SIGKILL);
        }
    }
    if (runners && runners->scratch && fork() == 0) {
        execve("/bin/rm", (char *const[]){"rm", "-rf", "--", (char *)runners->scratch, NULL}, environ);
        _exit(1);
    }
    raise(number);
}

void cf_stop_runners_on_signals(const cf_runners *runners) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    live_runners = runners;
    for (size_t i = 0; runners && i < CF_COUNT(numbers); i++) {
        struct sigaction current;
        if (sigaction(numbers[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = stop_runners, .sa_flags = (int)SA_RESETHAND}, NULL);
    }
}
