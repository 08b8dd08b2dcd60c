// Shared by the fuzz targets. A target aborts where the library breaks a promise; the sanitizers find the rest.
#pragma once

#include "interp/base/text.h"

#include <stdlib.h>

// Each fuzz_NAME.c defines this.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

_Noreturn void broken_promise(const char *file, int line, const char *condition);
#define require(condition) ((condition) ? (void)0 : broken_promise(__FILE__, __LINE__, #condition))

// The bytes up to the first NUL, in a block that ends where the text does. Free it.
char *input_text(const uint8_t *bytes, size_t count);
// A path in this process's own folder, which goes when the process ends.
cf_text scratch_path(const char *name);
cf_text input_file(const char *name, const uint8_t *bytes, size_t count);
// Takes any output, and keeps none.
FILE *sink(void);

// A refusal must give its cause. Printing it also reads its place.
void require_cause(const cf_error *error);
