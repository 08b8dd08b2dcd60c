// What is true of the wrong elements, but falls short of a cause.
#pragma once

#include "conformance/explain/inference/inference.h"

// Beside a cause, only the circumstances are worth a line.
void cf_add_clues(const cf_inference *inference, bool has_cause, json_t *lines);
// What the wrong elements have in common, and the others lack; empty if nothing.
cf_text cf_circumstances(const cf_inference *inference);
