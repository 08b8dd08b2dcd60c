// time_peer REPEATS sgemm M N K | time_peer REPEATS memcpy BYTES
// Prints the best time on all cores, and the name of what ran.
#include "interp/base/arena.h"
#include "interp/base/parallel.h"

#include <cblas.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>

typedef struct {
    size_t m, n, k;
    float *a, *b, *c;
} operands;

static void sgemm(operands *x) {
    const int m = (int)x->m, n = (int)x->n, k = (int)x->k;
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, x->a, k, x->b, n, 0, x->c, n);
}

static void copy(operands *x) { cf_parallel_copy(x->c, x->a, x->m * sizeof(float)); }

static float *filled(cf_arena *arena, size_t count) {
    cf_error error;
    float *values = cf_alloc(arena, count, sizeof(float), &error);
    for (size_t i = 0; values && i < count; i++) values[i] = (float)(i * 7919 % 2003) / 1001 - 1;
    return values;
}

int main(int argc, char **argv) {
    const bool multiplies = argc == 6 && strcmp(argv[2], "sgemm") == 0;
    if (!multiplies && argc != 4) return 2;
    operands x = {strtoul(argv[3], NULL, 10) / (multiplies ? 1 : sizeof(float)),
                  multiplies ? strtoul(argv[4], NULL, 10) : 1, multiplies ? strtoul(argv[5], NULL, 10) : 1};
    cf_arena arena = {0};
    x.a = filled(&arena, x.m * x.k);
    x.b = filled(&arena, x.k * x.n);
    x.c = filled(&arena, x.m * x.n);
    if (!x.a || !x.b || !x.c) return 1;
    double best = INFINITY;
    for (long repeats = strtol(argv[1], NULL, 10); repeats >= 0; repeats--) {
        const double start = omp_get_wtime();
        (multiplies ? sgemm : copy)(&x);
        best = fmin(best, omp_get_wtime() - start);
    }
    printf("%g %s\n", best, multiplies ? openblas_get_corename() : "memcpy");
    cf_arena_release(&arena);
    return 0;
}
