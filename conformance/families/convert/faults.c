// Faults of conversions.
#include "conformance/explain/faults/fault.h"
#include "conformance/families/convert/convert.h"

static bool convert_wrongly(cf_suspect *suspect) {
    static const char *const changes[] = {"rounding: toward_zero", "rounding: nearest_away", "flush: true"};
    return cf_attempt_set(suspect->call, "%s", changes[suspect->parameter]);
}

const cf_known_fault cf_convert_faults[] = {
    {"truncation", "convert", CF_TRUNCATION_TEXT, convert_wrongly, 1, CF_TRUNCATES},
    {"ties_away", "convert", CF_TIES_AWAY_TEXT, convert_wrongly, 1, CF_TIES_AWAY},
    CF_NOT_CONTIGUOUS_FAULT("convert"),
    {0}};
