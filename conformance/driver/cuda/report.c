#include "conformance/driver/cuda/report.h"

#include "interp/ptx/readable.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_TEXT = 4096, MOST_NOTE_BYTES = 16 << 10 };

typedef struct {
    char text[LONGEST_TEXT];
} message;

static int unreported_status;
static message last_explanation, failure;
static char notes[MOST_NOTE_BYTES];
static void *journal; // A search tree of this process's lines.

static int compare_lines(const void *a, const void *b) { return strcmp(a, b); }

// False if it has been written before. Appending a line is atomic, so processes need no lock.
static bool add_to_journal(cf_finding finding, const char *text) {
    char *line, path[PATH_MAX];
    const int length = asprintf(&line, "%c%.*s\n", finding, (int)strcspn(text, "\n"), text);
    if (length < 0) return true;
    if (tfind(line, &journal, compare_lines) || !tsearch(line, &journal, compare_lines)) {
        free(line);
        return false;
    }
    if (!cf_gpu.folder) return true;
    snprintf(path, sizeof path, "%s/" CF_JOURNAL_FILE, cf_gpu.folder);
    const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return true;
    dprintf(file, "%s", line);
    close(file);
    return true;
}

// A program may ask to hear why calls fail. PyTorch puts that into its exceptions.
typedef struct listener {
    cu_log_callback *callback;
    void *data;
    struct listener *next;
} listener;

static listener *listeners;

int cuLogsRegisterCallback(cu_log_callback *callback, void *data, void **out) {
    CF_HOLD_LOCK();
    listener *added = callback ? malloc(sizeof *added) : NULL;
    if (!added) return callback ? CU_ERROR_OUT_OF_MEMORY : CU_ERROR_INVALID_VALUE;
    *added = (listener){callback, data, listeners};
    listeners = added;
    if (out) *out = added;
    return CU_SUCCESS;
}

int cuLogsUnregisterCallback(void *handle) {
    CF_HOLD_LOCK();
    listener **link = &listeners;
    while (*link && *link != handle) link = &(*link)->next;
    if (!*link) return CU_ERROR_INVALID_VALUE;
    *link = (*link)->next;
    free(handle);
    return CU_SUCCESS;
}

static void log_error(char *text) {
    enum { ERROR_LEVEL = 0 };
    for (const listener *at = listeners; at; at = at->next) at->callback(at->data, ERROR_LEVEL, text, strlen(text));
}

static void say(const char *text) {
    if (!cf_gpu.is_quiet) fprintf(stderr, "conform: %s\n", text);
}

static message error_text(const cf_error *error) {
    const bool has_place = error->where.line && error->code != CF_KERNEL_FAULT; // A fault names its own lines.
    const cf_text place =
        has_place ? cf_format("%s:%" PRIu32 ": ", error->where.file, error->where.line) : (cf_text){0};
    message out;
    snprintf(out.text, sizeof out.text, "%s%s%s%s", place.text, error->message, error->hint[0] ? "\n  hint: " : "",
             error->hint);
    return out;
}

static void keep_failure(const char *kind, const char *text) {
    if (!failure.text[0]) snprintf(failure.text, sizeof failure.text, "%s %.4000s", kind, text);
}

int cf_explain(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_explanation.text, sizeof last_explanation.text, format, arguments);
    va_end(arguments);
    if (add_to_journal(CF_REFUSAL, last_explanation.text)) say(last_explanation.text);
    log_error(last_explanation.text);
    if (cf_gpu.is_quiet) keep_failure("refused", last_explanation.text);
    return status;
}

int cf_explain_error(int status) { return cf_explain(status, "%s", error_text(&cf_gpu.error).text); }

int conform_driver_lacks(const char *what) {
    CF_HOLD_LOCK();
    return cf_explain(CU_ERROR_NOT_SUPPORTED, "the emulated GPU does not implement %s", what);
}

int conform_driver_refuse_private_tables(const char *caller) {
    static const char *const probers[] = {"libnvrtc", "libnvJitLink", "libcupti", "libnvvm"};
    static const char *const libraries[] = {"libcublas", "libcudnn",    "libcufft",   "libcurand",
                                            "libnccl",   "libcusolver", "libcusparse"};
    CF_HOLD_LOCK();
    for (size_t i = 0; i < CF_COUNT(probers); i++)
        if (strstr(caller, probers[i])) return CU_ERROR_NOT_SUPPORTED;
    cuInit(0); // For the journal.
    for (size_t i = 0; i < CF_COUNT(libraries); i++)
        if (strstr(caller, libraries[i]))
            return cf_explain(CU_ERROR_NOT_SUPPORTED,
                              "%s cannot run on the emulated GPU, since the kernels of cuBLAS and its kin are machine "
                              "code; compute that result on the host, or skip the test",
                              caller);
    return cf_explain(CU_ERROR_NOT_SUPPORTED,
                      "%s has a static CUDA runtime, or one older than 12, which cannot use the emulated GPU; build it "
                      "under 'conform emulate', or with 'nvcc -cudart shared'",
                      caller);
}

static void fail_launch(int status, const char *kind, const char *text) {
    if (!unreported_status) unreported_status = status;
    keep_failure(kind, text);
}

int conform_driver_refuse_launch(int status) {
    CF_ENTER();
    cf_gpu.tally->refused_launches++;
    fail_launch(status, "refused", last_explanation.text);
    return status;
}

static void add_note(const char *kernel, const cf_ptx_note *note) {
    message line;
    snprintf(line.text, sizeof line.text, "%s in %s: %s", cf_ptx_fault_name(note->kind), cf_readable_name(kernel).text,
             note->text);
    add_to_journal(CF_NOTE, line.text);
    const size_t used = strlen(notes);
    if (!strstr(notes, line.text) && used + strlen(line.text) + 1 < sizeof notes)
        stpcpy(stpcpy(notes + used, line.text), "\n");
}

void cf_report_launch(const char *kernel, const cf_ptx_report *report) {
    cf_gpu.tally->launches++;
    cf_gpu.tally->evidences |= 1U << report->evidence;
    for (size_t i = 0; i < report->note_count; i++) add_note(kernel, &report->notes[i]);
    message line;
    for (const cf_ptx_doubt *doubt = report->doubts; doubt < report->doubts + report->doubt_count; doubt++) {
        const cf_text place = doubt->source.text[0] ? doubt->source : cf_format("line %" PRIu32, doubt->line);
        snprintf(line.text, sizeof line.text, "%.60s, %s: %s", cf_readable_name(kernel).text, place.text,
                 doubt->reason.text);
        add_to_journal(CF_UNCERTAIN, line.text);
    }
    if (report->evidence != CF_ASSUMED || report->doubt_count) return;
    snprintf(line.text, sizeof line.text, "%.60s: the rule of %s is assumed", cf_readable_name(kernel).text,
             report->weakest.text);
    add_to_journal(CF_UNCERTAIN, line.text);
}

// A GPU has no status for what it would not notice.
static int status_of(cf_ptx_fault fault) {
    switch (fault) {
    case CF_PTX_OUT_OF_BOUNDS: return CU_ERROR_ILLEGAL_ADDRESS;
    case CF_PTX_MISALIGNED: return CU_ERROR_MISALIGNED_ADDRESS;
    case CF_PTX_ILLEGAL: return CU_ERROR_ILLEGAL_INSTRUCTION;
    case CF_PTX_DEADLOCK:
    case CF_PTX_OVER_BUDGET: return CU_ERROR_LAUNCH_TIMEOUT;
    case CF_PTX_TRAP: return strcasestr(cf_gpu.error.message, "assert") ? CU_ERROR_ASSERT : CU_ERROR_LAUNCH_FAILED;
    default: return CU_ERROR_LAUNCH_FAILED;
    }
}

void conform_driver_add_fault(const char *text) {
    CF_HOLD_LOCK();
    cf_gpu.tally->faults++;
    add_to_journal(CF_FAULT, text);
}

void cf_report_fault(const char *kernel, cf_ptx_fault fault, bool is_ignored, const char *saved_case) {
    message line;
    snprintf(line.text, sizeof line.text, "%s in %s: %.2400s%s%.1000s", cf_ptx_fault_name(fault),
             cf_readable_name(kernel).text, error_text(&cf_gpu.error).text,
             saved_case ? "\n  replay: conform run " : "", saved_case ? saved_case : "");
    say(line.text);
    log_error(line.text);
    if (!is_ignored) conform_driver_add_fault(line.text);
    fail_launch(status_of(fault), cf_ptx_fault_name(fault), line.text);
}

void cf_report_interruption(const char *kernel) {
    fail_launch(CU_ERROR_LAUNCH_FAILED, "interrupted",
                cf_format("a signal stopped %s", cf_readable_name(kernel).text).text);
}

int cf_wait(void) {
    cf_gpu.launched_last = false;
    const int status = unreported_status;
    unreported_status = CU_SUCCESS;
    return status;
}

bool cf_has_unreported_failure(void) { return unreported_status; }

const char *conform_driver_take_failure(void) {
    static message taken;
    CF_HOLD_LOCK();
    if (!failure.text[0]) return NULL;
    taken = failure;
    failure.text[0] = '\0';
    unreported_status = CU_SUCCESS;
    return taken.text;
}

const char *conform_driver_take_notes(void) {
    static char taken[sizeof notes];
    CF_HOLD_LOCK();
    if (!notes[0]) return NULL;
    memcpy(taken, notes, sizeof taken);
    notes[0] = '\0';
    return taken;
}
