// Runners have process groups of their own, so the terminal's signals do not reach them.
#pragma once

#include "conformance/runners/runner.h"

// Call it with NULL before the runners are closed.
void cf_stop_runners_on_signals(const cf_runners *runners);
