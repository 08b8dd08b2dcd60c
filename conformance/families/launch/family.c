#include "conformance/families/family.h"

#include "conformance/runners/device/job.h"
#include "ops/launch/ops.h"

static void plan_launch(cf_job *job) { cf_job_skip(job, "the runner launches only kernels of its own"); }

static const cf_planner planners[] = {
    {&cf_op_launch, plan_launch},
    {0},
};

const cf_family cf_launch_family = {.planners = planners};
