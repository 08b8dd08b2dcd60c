#include "interp/base/parallel.h"

#include <omp.h>

size_t cf_worker_count(void) { return omp_in_parallel() ? 1 : (size_t)omp_get_max_threads(); }

fenv_t cf_enter_default_mode(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

void cf_parallel_for(size_t count, size_t grain, cf_task *task, void *context, const cf_progress *progress) {
    const size_t pieces = cf_ceil_div(count, grain), workers = CF_MIN(pieces, cf_worker_count());
    if (!pieces) return;
#pragma omp parallel num_threads((int)workers) if (workers > 1)
    {
        const fenv_t callers = cf_enter_default_mode();
        const size_t worker = (size_t)omp_get_thread_num();
#pragma omp for schedule(dynamic) nowait
        for (size_t piece = 0; piece < pieces; piece++) {
            task(context, piece * grain, CF_MIN(count, (piece + 1) * grain), worker);
            if (progress && worker == 0) progress->report(progress->context, (double)(piece + 1) / (double)pieces);
        }
        fesetenv(&callers);
    }
}

static void copy_bytes(void *context, size_t begin, size_t end, size_t worker) {
    char *const *ends = context;
    memcpy(ends[0] + begin, ends[1] + begin, end - begin);
}

// In as few pieces as there are threads: memcpy is fastest on large ones.
void cf_parallel_copy(void *to, const void *from, size_t bytes) {
    const size_t share = cf_ceil_div(bytes, cf_worker_count());
    cf_parallel_for(bytes, CF_MAX(share, (size_t)1 << 18), copy_bytes, (const void *[]){to, from}, NULL);
}
