// What the driver tells people, the command's summary and the hooks. The caller holds the lock.
#pragma once

#include "conformance/driver/cuda/state.h"

// Both say why a call fails, once for each text, and give the status back. The second says cf_gpu.error.
int cf_explain(int status, const char *format, ...) CF_PRINTF(2);
int cf_explain_error(int status);

void cf_report_launch(const char *kernel, const cf_ptx_report *report);
// cf_gpu.error describes the fault. One that the user ignores still fails the launch, but is not counted.
void cf_report_fault(const char *kernel, cf_ptx_fault fault, bool is_ignored, const char *saved_case);
void cf_report_interruption(const char *kernel);

// As on a GPU, a launch's failure comes from the next call that waits. Unlike there, it comes only once, so that a
// program's later tests run.
int cf_wait(void);
bool cf_has_unreported_failure(void);
