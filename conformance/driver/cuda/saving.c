#include "conformance/driver/cuda/saving.h"

int cf_remember_variables(cf_loaded_module *module) { return CU_SUCCESS; }
cf_snapshot *cf_snapshot_take(const cf_loaded_function *function, const cf_ptx_launch *launch, cf_arena *arena) {
    return NULL;
}
const char *cf_snapshot_save(cf_snapshot *snapshot, cf_ptx_fault fault) { return NULL; }
