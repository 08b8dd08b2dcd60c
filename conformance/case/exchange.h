// A case's exchange folder: all that another program needs in order to run it.
#pragma once

#include "conformance/case/case.h"

// Besides the safetensors files, a file per tensor under inputs/ and expected/.
typedef enum { CF_SAFETENSORS_ONLY, CF_ALSO_NPY, CF_ALSO_RAW } cf_exchange_format;

// Writes ROOT/NAME/{inputs.safetensors, expected.safetensors, case.json} for a case that has run.
bool cf_exchange_write(cf_case *test, const char *root, const char *name, cf_exchange_format format);
// The same for a runner, in the folder itself and without the expected outputs.
bool cf_exchange_write_request(cf_case *test, const char *folder, const char *name);
