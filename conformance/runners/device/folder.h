// A device runner's side of an exchange folder.
#pragma once

#include "conformance/runners/device/job.h"

// Reads case.json and the inputs, runs the case, and writes the answer. The job's status and error tell the outcome.
void cf_run_folder(cf_device *device, cf_job *job, const char *folder);
