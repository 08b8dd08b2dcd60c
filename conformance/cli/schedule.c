#include "conformance/cli/schedule.h"

#include "conformance/cli/terminal.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { WINDOW = 512, SLOW_CASES_PER_WORKER = 32, LARGE_CASE_ELEMENTS = 1 << 17 };

typedef struct {
    cf_outcome outcome;
    bool done;
} slot;

typedef struct {
    const cf_options *options;
    cf_schedule_hooks hooks;
    slot *slots;
    cf_progress_line line;
    atomic_size_t done;
} scheduler;

static char *uncertain_lines(const cf_program *program) {
    char *lines = NULL;
    size_t size;
    FILE *stream = open_memstream(&lines, &size);
    if (!stream) return NULL;
    for (size_t i = 0; i < program->step_count; i++)
        if (program->steps[i]->uncertain) fputs(program->steps[i]->uncertain, stream);
    fclose(stream);
    return lines;
}

static const char *op_of(const cf_program *program) {
    for (size_t i = 1; i < program->step_count; i++)
        if (program->steps[i]->op != program->steps[0]->op) return "(several ops)";
    return program->step_count ? program->steps[0]->op->name : NULL;
}

static void run_and_finish(const scheduler *run, cf_case *test, cf_outcome *outcome, const cf_progress *progress) {
    outcome->target = test->program.target;
    outcome->op = op_of(&test->program);
    const bool ran = cf_case_run(test, progress);
    outcome->evidence = cf_program_evidence(&test->program); // A launch knows its own only now.
    if (!ran && test->error.code != CF_KERNEL_FAULT) return;
    size_t size;
    FILE *report = open_memstream(&outcome->report, &size);
    if (!report) {
        cf_error_set(&test->error, outcome->entry->where, "out of memory");
        return;
    }
    if (ran) {
        outcome->uncertain = uncertain_lines(&test->program);
        run->hooks.finish(run->hooks.context, test, outcome, report);
    } else { // The case is valid, and its kernel is wrong.
        outcome->verdict.status = CF_FAIL;
        fprintf(report, "  %s\n", test->error.message);
        if (test->error.hint[0]) fprintf(report, "  hint: %s\n", test->error.hint);
    }
    fclose(report);
}

static bool is_valid_on_ieee(const cf_entry *entry, cf_isa isa) {
    cf_case test;
    const bool opened = cf_case_open(&test, entry->document, entry->sweep, cf_targets, isa);
    cf_case_close(&test);
    return opened;
}

// Without `progress` the thread is shared, and a large case is left for later.
static void run_case(const scheduler *run, slot *place, const cf_progress *progress) {
    cf_outcome *outcome = &place->outcome;
    const cf_entry *entry = outcome->entry;
    place->done = true;
    if (entry->error) {
        outcome->error = *entry->error;
        return;
    }
    const double start = omp_get_wtime();
    cf_case test;
    if (cf_case_open(&test, entry->document, entry->sweep, run->options->target, run->options->isa)) {
        place->done = progress || cf_case_elements(&test) < LARGE_CASE_ELEMENTS;
        if (place->done) run_and_finish(run, &test, outcome, progress);
    } else if (run->hooks.skips_unserved && is_valid_on_ieee(entry, run->options->isa)) {
        outcome->verdict.status = CF_SKIP;
    }
    outcome->error = test.error;
    cf_case_close(&test);
    outcome->seconds += omp_get_wtime() - start;
}

static void attempt(scheduler *run, slot *place, const cf_progress *progress) {
    run_case(run, place, progress);
    run->done += place->done;
    if (place->done && run->hooks.settle) run->hooks.settle(run->hooks.context, &place->outcome);
}

static void attempt_small(void *context, size_t begin, size_t end, size_t worker) {
    scheduler *run = context;
    for (size_t i = begin; i < end; i++) attempt(run, &run->slots[i], NULL);
    if (worker != 0) return;
    run->line.done = run->done;
    cf_progress_line_update(&run->line, 0);
}

bool cf_schedule(const cf_suite *suite, const cf_options *options, cf_schedule_hooks hooks, cf_error *error) {
    cf_arena arena = {0};
    scheduler run = {options, hooks, cf_alloc(&arena, CF_MIN(suite->count, (size_t)WINDOW), sizeof(slot), error),
                     cf_progress_line_start(suite->count)};
    if (!run.slots) return false;
    const size_t window = CF_MIN(hooks.slow ? SLOW_CASES_PER_WORKER * cf_worker_count() : WINDOW, (size_t)WINDOW);
    for (size_t first = 0; first < suite->count; first += window) {
        const size_t count = CF_MIN(suite->count - first, window);
        // Neighbours often share a kernel, which each device process compiles for itself.
        const size_t grain = hooks.slow && count == window ? 4 : 1;
        fflush(stdout);
        for (size_t i = 0; i < count; i++) run.slots[i] = (slot){{&suite->entries[first + i], {CF_ERROR}}};
        if (count > 1) cf_parallel_for(count, grain, attempt_small, &run, NULL);
        for (slot *place = run.slots; place < run.slots + count; place++) {
            run.line.done = run.done;
            run.line.name = place->outcome.entry->name;
            if (!place->done) {
                fflush(stdout);
                attempt(&run, place, &(cf_progress){cf_progress_line_update, &run.line});
            }
            run.line.name = NULL;
            cf_progress_line_clear(&run.line);
            hooks.deliver(hooks.context, &place->outcome);
            free(place->outcome.report);
            free(place->outcome.uncertain);
        }
    }
    cf_arena_release(&arena);
    return true;
}
