// The plan of reduce.
#pragma once

#include "ops/judging/axis.h"

typedef struct {
    cf_rows_along rows;
    cf_operator op;
    cf_dtype accumulator;
    bool sequential;
} cf_axis_reduce_plan;
