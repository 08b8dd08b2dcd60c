// How a product's tiles are shared out. A task owns a patch of d, whose tiles, strips of A and one panel of B fit the
// second-level cache together.
#pragma once

#include "ops/mma/gemm.h"

enum { CF_MAX_STRIPS = 32, CF_MAX_PANELS = 8 };

typedef struct {
    size_t tile_bytes, strip_bytes, panel_bytes;
    // cf_choose_patches sets the rest.
    size_t strips, panels; // Of a patch.
    size_t down, across;
    size_t worker_bytes;
} cf_patches;

// Patches as large as the cache allows, but several for each thread and within the scratch budget.
void cf_choose_patches(cf_patches *patches, size_t batches, size_t m, size_t n);
// Runs the task on every patch. It finds each worker's memory at `*out_scratch`.
bool cf_run_patches(const cf_gemm *gemm, const cf_patches *patches, cf_task *task, void *job, char **out_scratch,
                    cf_call *call);

// Whether cf_run_by_method has a tuned path for the product that is better than the plain one.
bool cf_has_method(const cf_gemm *gemm, cf_isa isa);
bool cf_run_by_method(const cf_gemm *gemm, cf_call *call);
