// Memory that lasts from one launch to the next. A conform_device is the interpreter's own.
#include "interp/device/device.h"

#include "conform.h"

conform_device *conform_device_open(void) { return (conform_device *)cf_ptx_device_open(&(cf_error){0}); }
void conform_device_close(conform_device *device) { cf_ptx_device_close((cf_ptx_device *)device); }

conform_status conform_device_map(conform_device *device, const conform_memory *memory, int is_written) {
    if (!device || !memory || !memory->data) return CONFORM_ERROR;
    const uint64_t address = memory->address ? memory->address : (uintptr_t)memory->data;
    const cf_ptx_region region = {memory->name, address, memory->data, memory->bytes, memory->read_only};
    return cf_ptx_device_map((cf_ptx_device *)device, region, is_written, &(cf_error){0}) ? CONFORM_OK : CONFORM_ERROR;
}

conform_status conform_device_unmap(conform_device *device, uint64_t address) {
    return device && cf_ptx_device_unmap((cf_ptx_device *)device, address) ? CONFORM_OK : CONFORM_ERROR;
}

void conform_device_note_write(conform_device *device, uint64_t address, size_t bytes) {
    if (device) cf_ptx_device_note_write((cf_ptx_device *)device, address, bytes);
}
