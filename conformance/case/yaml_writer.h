// JSON values as YAML that reads back as the same text.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

// The value holds objects, arrays, strings and integers. False if memory runs out or the stream fails.
bool cf_yaml_write(json_t *value, FILE *out);
