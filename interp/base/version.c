#include "conform.h"

const char *conform_version(void) { return CF_VERSION; }
