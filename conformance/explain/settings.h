// The search for the settings of a correct kernel that give the outputs' bits.
#pragma once

#include "conformance/explain/attempt.h"

#include <jansson.h>

// The explanation, or NULL if no settings do.
json_t *cf_explain_by_settings(cf_inquiry *inquiry);
