// Trying a judge on outputs that are plainly wrong.
#pragma once

#include "tests/support/support.h"

// For a case that has run. The interpreter's own value of this result must pass `allowed`. Zeros, its negation, its
// half, its elements in another order, NaN and Inf must each fail or be inconclusive. `context` names the case.
void assert_nonsense_never_passes(const cf_case *test, const char *result, const char *context);

// Runs each row of a commands.tsv in a folder of ../shared/acceptance whose arguments contain `selection`, and requires
// one of the row's exit statuses.
void assert_commands_hold(const char *folder, const char *selection);
