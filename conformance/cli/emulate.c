// emulate: runs a command with the emulated driver in the place of NVIDIA's. docs/emulate.md is its manual.
#include "conformance/cli/command.h"
#include "conformance/driver/session.h"
#include "conformance/files/input.h"
#include "conformance/files/json.h"
#include "conformance/files/output.h"
#include "conformance/runners/own_files.h"
#include "ops/launch/ignoring.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_LISTED = 5 };
enum { CANNOT_RUN = 126, NOT_FOUND = 127, BY_SIGNAL = 128 }; // The shell's statuses.

// The command may change its folder.
static json_t *full_path(const char *path, cf_error *error) {
    char full[PATH_MAX];
    if (realpath(path, full)) return cf_json_text(full);
    cf_error_set(error, CF_NOWHERE, "cannot find %.400s: %s", path, strerror(errno));
    return NULL;
}

static bool add_save_folder(json_t *settings, const char *folder, cf_error *error) {
    cf_output trial; // Makes the folder, and shows that it can be written.
    if (!cf_output_open(&trial, error, "%s/trial", folder)) return false;
    cf_output_discard(&trial);
    json_t *path = full_path(folder, error);
    return path && json_object_set_new(settings, "save", path) == 0;
}

static bool make_settings(const cf_options *options, json_t *settings, cf_error *error) {
    const cf_target *target = options->target;
    if (!target->sm) {
        cf_error_set(error, CF_NOWHERE, "emulate needs an NVIDIA target%s%s", options->has_target ? ", not " : "",
                     options->has_target ? target->name : "");
        return cf_hint(error, "give one, as in 'conform emulate --target H100 -- pytest'");
    }
    json_t *ignored = json_array();
    json_object_set_new(settings, "ignore", ignored);
    for (size_t i = 0; i < options->ignored.count; i++) {
        if (!cf_ignore_rule(options->ignored.items[i], "", &(uint32_t){0}, error)) return false;
        json_array_append_new(ignored, cf_json_text(options->ignored.items[i]));
    }
    json_t *name = target->like ? full_path(options->target_option, error) : json_string(target->name);
    if (!name) return false;
    json_t *choice = options->tunes_all ? json_string("all") : json_integer((json_int_t)options->autotune_choice);
    json_object_update_new(settings, json_pack("{s:o, s:I, s:I, s:b, s:o}", "target", name, "seed",
                                               (json_int_t)options->seed, "budget", (json_int_t)options->budget,
                                               "strict", options->strict, "autotune", choice));
    return !options->save || add_save_folder(settings, options->save, error);
}

// Puts `ours` before what the variable holds.
static bool extend(const char *name, const char *ours, char separator, cf_arena *arena, cf_error *error) {
    const char *theirs = getenv(name);
    const char *all = theirs && *theirs ? cf_arena_format(arena, error, "%s%c%s", ours, separator, theirs) : ours;
    return all && (setenv(name, all, true) == 0 || cf_fail(error, CF_NOWHERE, "out of memory"));
}

static bool set_environment(const char *libraries, json_t *settings, cf_arena *arena, cf_error *error) {
    static const char *const fixed[][2] = {
        {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},         // Each tensor then has its own bounds.
        {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0"}, // It would load cubins without their PTX.
    };
    if (strchr(libraries, ':'))
        return cf_fail(error, CF_NOWHERE, "%.400s has a colon, which no search path can hold", libraries);
    for (size_t i = 0; i < CF_COUNT(fixed); i++) setenv(fixed[i][0], fixed[i][1], true);
    char *text = json_dumps(settings, JSON_COMPACT);
    if (text) setenv(CF_SETTINGS_VARIABLE, text, true);
    free(text);
    setenv("TRITON_LIBCUDA_PATH", libraries, true);
    const char *loader = cf_arena_format(arena, error, "%s/loader.so", libraries);
    const char *python = cf_arena_format(arena, error, "%s/python", libraries);
    const char *for_linker = cf_arena_format(arena, error, "%s/link:%s", libraries, libraries);
    const char *programs = cf_arena_format(arena, error, "%s/bin", libraries);
    return loader && python && for_linker && programs && extend("PATH", programs, ':', arena, error) &&
           extend("LD_AUDIT", loader, ':', arena, error) && extend("LD_LIBRARY_PATH", libraries, ':', arena, error) &&
           extend("LIBRARY_PATH", for_linker, ':', arena, error) && extend("PYTHONPATH", python, ':', arena, error) &&
           extend("PYTEST_PLUGINS", "conform_emulation.pytest_plugin", ',', arena, error) &&
           extend("NVCC_APPEND_FLAGS", "-cudart shared", ' ', arena, error);
}

static volatile pid_t child;

// The terminal sends its signals to the command too. One from another process is passed on.
static void pass_on(int number, siginfo_t *details, void *context) {
    if (child && details->si_code != SI_KERNEL) kill(child, number);
}

// The signals are held back until there is a child to pass them to. Gives 0 or an errno.
static int start_child(char **command) {
    static const int passed[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    const struct sigaction passing = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigset_t all, usual;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    for (size_t i = 0; i < CF_COUNT(passed); i++) {
        struct sigaction current;
        if (sigaction(passed[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(passed[i], &passing, NULL);
    }
    signal(SIGXFSZ, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &usual);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t started = 0;
    const int problem = posix_spawnp(&started, command[0], NULL, &attributes, command, environ);
    child = started;
    posix_spawnattr_destroy(&attributes);
    sigprocmask(SIG_SETMASK, &usual, NULL);
    return problem;
}

static int run_child(char **command) {
    const int problem = start_child(command);
    if (problem) {
        cf_error error;
        cf_error_set(&error, CF_NOWHERE, "cannot run '%.200s': %s", command[0], strerror(problem));
        cf_refuse(&error);
        return problem == ENOENT ? NOT_FOUND : CANNOT_RUN;
    }
    int status = 0;
    waitpid(child, &status, 0);
    child = 0;
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    fprintf(stderr, "conform: the command ended by a signal: %s\n", strsignal(WTERMSIG(status)));
    return BY_SIGNAL + WTERMSIG(status);
}

// An object with a key for each distinct line of that kind, in the order in which they came.
static json_t *findings(const char *journal, cf_finding kind) {
    json_t *lines = json_object();
    for (const char *line = journal; line && *line;) {
        const size_t length = strcspn(line, "\n");
        if (length && line[0] == (char)kind) json_object_setn_nocheck(lines, line + 1, length - 1, json_null());
        line += length + (line[length] == '\n');
    }
    return lines;
}

static void list_findings(const char *journal, cf_finding kind, const char *label) {
    json_t *lines = findings(journal, kind);
    size_t listed = 0;
    for (void *at = json_object_iter(lines); at && listed < MOST_LISTED;
         at = json_object_iter_next(lines, at), listed++) {
        fprintf(stderr, "  %s: ", label);
        cf_print_text(json_object_iter_key(at), stderr);
        fputc('\n', stderr);
    }
    if (json_object_size(lines) > listed) fprintf(stderr, "  %s: %zu more\n", label, json_object_size(lines) - listed);
    json_decref(lines);
}

static cf_text counted(unsigned long long count, const char *one, const char *many) {
    return cf_format("%llu %s", count, count == 1 ? one : many);
}

static void print_totals(const cf_options *options, const cf_tally *tally, const char *journal) {
    const char *target = options->target->name;
    const cf_text refused =
        tally->refused_launches ? cf_format(", %llu refused", tally->refused_launches) : (cf_text){0};
    if (!tally->launches) {
        fprintf(stderr, "conform: no kernel was launched on the emulated %s%s\n", target, refused.text);
        return;
    }
    cf_evidence weakest = CF_DEFINED;
    while (tally->evidences >> (weakest + 1)) weakest++;
    json_t *uncertain = findings(journal, CF_UNCERTAIN);
    fprintf(stderr, "conform: %s on the emulated %s%s, %s, %s; weakest evidence: %s\n",
            counted(tally->launches, "launch", "launches").text, target, refused.text,
            counted(tally->faults, "fault", "faults").text,
            counted(json_object_size(uncertain), "uncertain line", "uncertain lines").text, cf_evidence_name(weakest));
    json_decref(uncertain);
}

static void print_summary(const cf_options *options, const cf_tally *tally, const char *folder) {
    char path[PATH_MAX + sizeof CF_JOURNAL_FILE];
    snprintf(path, sizeof path, "%s/" CF_JOURNAL_FILE, folder);
    char *journal = cf_read_text(path, &(size_t){0}, &(cf_error){0}); // There is none if nothing was found.
    print_totals(options, tally, journal);
    list_findings(journal, CF_FAULT, "fault");
    list_findings(journal, CF_REFUSAL, "refused");
    list_findings(journal, CF_NOTE, "note");
    list_findings(journal, CF_UNCERTAIN, "uncertain");
    free(journal);
    if (tally->read_times) fputs("  the times that the command read are the emulation's, not a GPU's\n", stderr);
    if (!options->save) return;
    fprintf(stderr, "  saved %s in %s", counted(tally->saved, "case", "cases").text, options->save);
    if (tally->unsaved) fprintf(stderr, "; %s did not fit", counted(tally->unsaved, "launch", "launches").text);
    fputc('\n', stderr);
}

// What earlier runs have saved counts against the folder's limit.
static unsigned long long bytes_in(const char *path) {
    unsigned long long total = 0;
    DIR *folder = opendir(path);
    if (!folder) return 0;
    struct stat facts;
    for (const struct dirent *file; (file = readdir(folder));)
        if (fstatat(dirfd(folder), file->d_name, &facts, 0) == 0 && S_ISREG(facts.st_mode))
            total += (unsigned long long)facts.st_size;
    closedir(folder);
    return total;
}

static int run_in_folder(const cf_options *options, json_t *settings, const char *libraries, const char *folder) {
    cf_error error;
    cf_tally *tally = cf_tally_map(folder);
    json_t *path = full_path(folder, &error);
    if (!tally) cf_error_set(&error, CF_NOWHERE, "cannot write in %.400s: %s", folder, strerror(errno));
    if (json_object_set_new(settings, "folder", path) != 0 || !tally ||
        !set_environment(libraries, settings, options->arena, &error))
        return cf_refuse(&error);
    if (options->save) tally->saved_bytes = bytes_in(options->save);
    const int status = run_child(options->arguments);
    print_summary(options, tally, folder);
    if (status) return status;
    return tally->faults ? CF_EXIT_FAILED : CF_EXIT_OK;
}

static bool make_folder(char folder[PATH_MAX], cf_error *error) {
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, PATH_MAX, "%s/conform-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    return mkdtemp(folder) || cf_fail(error, CF_NOWHERE, "cannot make %.400s: %s", folder, strerror(errno));
}

int cf_command_emulate(const cf_options *options) {
    cf_error error;
    char libraries[PATH_MAX], folder[PATH_MAX];
    json_t *settings = json_object();
    int status;
    if (make_settings(options, settings, &error) && cf_find_emulated_driver(libraries, &error) &&
        make_folder(folder, &error)) {
        status = run_in_folder(options, settings, libraries, folder);
        cf_remove_tree(folder);
    } else {
        status = cf_refuse(&error);
    }
    json_decref(settings);
    return status;
}
