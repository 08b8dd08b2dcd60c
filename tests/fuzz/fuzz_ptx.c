// PTX text. Its first kernel is launched on two blocks, with every pointer into one buffer, which it must not leave.
#include "interp/device/device.h"
#include "interp/ptx/module.h"
#include "tests/fuzz/fuzz.h"

enum { BUFFER_BYTES = 16384, SHARED_BYTES = 4096, THREADS = 128, BUDGET = 3000, MOST_VARIABLE_BYTES = 1 << 20 };

static void launch(cf_ptx_device *device, cf_ptx_module *module, const cf_ptx_entry *entry, uint64_t seed) {
    cf_arena arena = {0};
    cf_error error = {0};
    const cf_ptx_region region = {"the buffer", 1 << 20, calloc(BUFFER_BYTES, 1), BUFFER_BYTES};
    cf_ptx_argument *arguments = cf_alloc(&arena, entry->parameter_count + 1, sizeof *arguments, &error);
    require(region.data && arguments);
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const size_t size = entry->parameters[i].size;
        uint64_t *value = cf_alloc(&arena, size + sizeof *value, 1, &error);
        require(value);
        *value = size == sizeof *value ? region.address : THREADS;
        arguments[i] = (cf_ptx_argument){value, size};
    }
    const cf_ptx_launch launch = {.entry = entry,
                                  .grid = {2, 1, 1},
                                  .block = {THREADS, 1, 1},
                                  .shared = SHARED_BYTES,
                                  .arguments = arguments,
                                  .argument_count = entry->parameter_count,
                                  .regions = &region,
                                  .region_count = 1,
                                  .target = cf_target_find(seed % 4 ? "sm_90" : "sm_120", CF_NOWHERE, &error),
                                  .isa = seed % 2 ? cf_isa_best() : CF_ISA_SCALAR,
                                  .seed = seed % 3,
                                  .budget = BUDGET,
                                  .output = sink()};
    cf_ptx_report report;
    if (!cf_ptx_device_launch(device, module, &launch, &report, &error)) require_cause(&error);
    free(region.data);
    cf_arena_release(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    cf_error error = {0};
    cf_ptx_device *device = cf_ptx_device_open(&error);
    require(device);
    cf_ptx_module *module = cf_ptx_device_load(device, (const char *)bytes, count, "ptx", (cf_ptx_options){0}, &error);
    if (!module) {
        require_cause(&error);
        cf_ptx_device_close(device);
        return 0;
    }
    size_t first = 0;
    while (first < module->function_count && !module->functions[first]->is_kernel) first++;
    if (first < module->function_count && module->variable_bytes <= MOST_VARIABLE_BYTES)
        launch(device, module, &module->functions[first]->entry, count);
    cf_ptx_device_close(device);
    return 0;
}
