// Where an output's wrong elements lie.
#pragma once

#include "conformance/case/case.h"

// Kernels work in tiles whose sides are powers of two between these.
enum { CF_SMALLEST_TILE = 8, CF_LARGEST_TILE = 256 };

typedef struct {
    const cf_expectation *output;
    uint8_t *wrong; // A flag per element.
    size_t wrong_count, defined_count, stray_count;
    // For each axis, a flag per position that has a wrong element. The region is every element whose positions all do.
    bool *hit[CF_MAX_RANK];
    size_t hit_count[CF_MAX_RANK];
} cf_region;

// `rejected` has a flag per element; if it is NULL, the bits decide.
bool cf_region_find(cf_region *region, const cf_expectation *output, const uint8_t *rejected, cf_arena *arena,
                    cf_error *error);
// Forgets the lines whose errors are far below the others'. A judge that refuses an output may not find the
// reference that suits it, and then refuses such elements too.
bool cf_region_drop_strays(cf_region *region, cf_arena *arena, cf_error *error);
// For an output of which no element is refused: its NaNs, or else those whose error is at least half the
// usual one.
bool cf_region_of_large_errors(cf_region *region, const cf_expectation *output, cf_arena *arena, cf_error *error);
bool cf_region_holds(const cf_region *region, size_t element);
bool cf_region_is_whole(const cf_region *region);

// "rows 0-31, columns 32-63"; empty for a region that is the whole tensor.
cf_text cf_region_text(const cf_region *region);
// "rows: 16 of 80, at 64-79, which is the last tile of 16"; empty if all of the axis is hit.
cf_text cf_region_axis_text(const cf_region *region, size_t axis);

// "rows", or "positions on axis 2" where the op has no name for it.
cf_text cf_axis_name(const cf_value *value, size_t axis);
// Of such a name.
cf_text cf_singular(const char *plural);
// "0-3, 8, 10-11", or "1 of every 4".
cf_text cf_positions_text(const bool *hit, size_t extent);

static inline size_t cf_axis_stride(const cf_shape *shape, size_t axis) {
    return cf_shape_span(shape, axis + 1, shape->rank);
}
