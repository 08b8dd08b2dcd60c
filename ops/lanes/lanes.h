// What the subgroup ops share: a value whose `axis` runs over lanes, some of which may be inactive.
#pragma once

#include "interp/program/op.h"

enum { CF_LANE_VALUE, CF_ACTIVE };
enum { CF_MAX_SUBGROUP = 128 };

// The value is [outer, lanes, inner].
typedef struct {
    size_t outer, lanes, inner;
    cf_shape active_shape; // Broadcasts to the value's.
} cf_lanes;

enum { CF_MAX_REDUCE_STEPS = 16 };

typedef struct {
    cf_lanes lanes;
    cf_operator op;
    cf_dtype accumulator;
    size_t cluster;
    bool ordered, sequential;
    size_t masks[CF_MAX_REDUCE_STEPS], steps;
} cf_reduce_plan;

bool cf_read_lane_combiner(cf_call *call, cf_operator *out);

// The XOR masks 1, 2 and 3, less one.
extern const char *const cf_quad_directions[];

// Quad ops take any multiple of four lanes, the others one subgroup. Also describes the result.
bool cf_lanes_prepare(cf_call *call, bool quads, cf_lanes *lanes);
// Gives the result its undefined flags, if any element can need one.
bool cf_lanes_begin(cf_call *call);

bool cf_lane_active(const cf_call *call, const cf_lanes *lanes, size_t element);
static inline bool cf_lane_undefined(const cf_call *call, size_t element) {
    return call->in[CF_LANE_VALUE]->undefined && call->in[CF_LANE_VALUE]->undefined[element];
}

// For an op whose plan starts with its cf_lanes.
cf_place cf_lanes_locate(const cf_call *call, size_t index);
cf_text cf_lanes_name_axis(const cf_call *call, size_t role, size_t axis);
