// time_case REPEATS < CASE
// Prints the best time of the case's program, the bytes of its tensors, and the process's peak memory.
#include "conformance/case/case.h"
#include "conformance/case/yaml_reader.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

typedef struct {
    long repeats;
    cf_isa isa;
    bool timed;
} request;

// getrusage would count the parent's memory at the fork.
static long peak_memory(void) {
    char line[256] = "";
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status) && strncmp(line, "VmHWM:", 6) != 0) continue;
    if (status) fclose(status);
    return strtol(line + 6, NULL, 10) * 1024;
}

static bool time_program(cf_case *test, long repeats) {
    double best = INFINITY;
    for (long i = 0; i < repeats; i++) {
        const double start = omp_get_wtime();
        if (!cf_program_run(&test->program, NULL)) return false;
        best = fmin(best, omp_get_wtime() - start);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < test->program.value_count; i++) bytes += cf_tensor_bytes(&test->program.values[i]->tensor);
    printf("%g %zu %ld\n", best, bytes, peak_memory());
    return true;
}

static bool time_document(void *context, const cf_node *document, const cf_error *problem) {
    request *asked = context;
    if (!document) {
        cf_error_print(problem, stderr);
        return false;
    }
    cf_case test;
    asked->timed = cf_case_open(&test, document, (cf_sweep){0}, cf_targets, asked->isa) && cf_case_run(&test, NULL) &&
                   time_program(&test, asked->repeats);
    if (!asked->timed) cf_error_print(&test.error, stderr);
    cf_case_close(&test);
    return false;
}

int main(int argc, char **argv) {
    request asked = {.repeats = argc > 1 ? strtol(argv[1], NULL, 10) : 1};
    cf_error error;
    if (!cf_isa_choose(&asked.isa, &error)) {
        cf_error_print(&error, stderr);
        return 3;
    }
    cf_arena arena = {0};
    cf_yaml_read(stdin, "stdin", &arena, time_document, &asked);
    cf_arena_release(&arena);
    return !asked.timed;
}
