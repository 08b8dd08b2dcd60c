// What a runner leaves in an exchange folder: its outputs, and runner.json.
#pragma once

#include "conformance/case/case.h"

#include <jansson.h>

typedef enum { CF_UNSTATED, CF_HARDWARE, CF_SOFTWARE } cf_device_kind;

// Who made an answer. Any of it may be empty.
typedef struct {
    cf_text device, driver;
    cf_device_kind kind;
    const cf_target *target;
} cf_origin;

json_t *cf_origin_json(const cf_origin *origin);
bool cf_origin_read(json_t *value, const char *source, cf_origin *out, cf_error *error);

// Reads runner.json, if there is one, and refuses a folder that was made for a case with another digest.
bool cf_answer_read_origin(const char *folder, const char *digest, cf_origin *out, cf_error *error);

typedef struct {
    cf_expectation *outputs; // Each with the case's rule. An output without data is known by a digest that differs.
    size_t count;
} cf_answer;

// The outputs that can be compared, in the case's arena. Sets the case's error if one is missing or malformed.
bool cf_answer_read(cf_case *test, const char *folder, cf_answer *out);

// Writes runner.json and outputs.safetensors. An output that `by_digest`, if not NULL, flags is stored as its digest.
bool cf_answer_write(const char *folder, const cf_origin *origin, const char *digest, const cf_tensor *outputs[],
                     const bool by_digest[], size_t count, cf_error *error);

// The name of an output whose compared bits are not the same in both answers, or NULL.
const char *cf_answer_varying_output(const cf_answer *first, const cf_answer *later);
