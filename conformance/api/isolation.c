// OpenMP keeps a pool of workers for each thread that has used it, and after a fork waits for ever on workers that the
// child does not have. A new thread has no pool, whatever the process did before, and its pool ends with it.
#include "conformance/api/isolation.h"

#include "interp/base/parallel.h"

#include <jansson.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>

enum { STACK_BYTES = 8 << 20 };

typedef struct {
    void (*task)(void *context);
    void *context;
    size_t workers;
} job;

// Jansson picks its hash seed at the first use, which must not race with another thread or a fork.
__attribute__((constructor)) static void seed_jansson(void) { json_object_seed(0); }

static void *run_job(void *context) {
    const job *given = context;
    const locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0), inherited = uselocale(c_locale);
    cf_enter_default_mode();
    omp_set_num_threads((int)given->workers);
    given->task(given->context);
    omp_pause_resource_all(omp_pause_soft); // Waits for the workers to end, in case the caller forks next.
    uselocale(inherited);
    if (c_locale) freelocale(c_locale);
    return NULL;
}

bool cf_run_isolated(void (*task)(void *context), void *context, cf_error *error) {
    pthread_attr_t attributes;
    pthread_t thread;
    job given = {task, context, cf_worker_count()};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const int problem = pthread_create(&thread, &attributes, run_job, &given);
    pthread_attr_destroy(&attributes);
    if (problem) return cf_fail(error, CF_NOWHERE, "cannot start a thread: %s", strerror(problem));
    pthread_join(thread, NULL);
    return true;
}
