#include "interp/device/state.h"

#include <stdlib.h>

cf_ptx_device *cf_ptx_device_open(cf_error *error) {
    cf_ptx_device *device = calloc(1, sizeof *device);
    if (!device) cf_error_set(error, CF_NOWHERE, "out of memory");
    return device;
}

void cf_ptx_device_close(cf_ptx_device *device) {
    if (!device) return;
    while (device->modules) cf_ptx_device_unload(device, device->modules);
    cf_forget_launch(&device->past);
    cf_memory_release(&device->memory);
    free(device);
}

bool cf_check_region(const cf_ptx_region *region, cf_error *error) {
    return (region->address < CF_PTX_ADDRESS_LIMIT && region->size <= CF_PTX_ADDRESS_LIMIT - region->address) ||
           cf_fail(error, CF_NOWHERE, "memory at %#" PRIx64 " reaches past 2^57", region->address);
}

bool cf_ptx_device_map(cf_ptx_device *device, cf_ptx_region region, bool is_written, cf_error *error) {
    return cf_check_region(&region, error) && cf_memory_map(&device->memory, region, is_written, error);
}

bool cf_ptx_device_unmap(cf_ptx_device *device, uint64_t address) { return cf_memory_unmap(&device->memory, address); }

const cf_ptx_region *cf_ptx_device_find(const cf_ptx_device *device, uint64_t address) {
    const cf_allocation *allocation = cf_memory_find(&device->memory, address, 1);
    return allocation ? &allocation->region : NULL;
}

// Calls `mark` for each allocation's share of the bytes.
static void for_allocations(cf_ptx_device *device, uint64_t address, size_t size,
                            void (*mark)(cf_allocation *, size_t, size_t)) {
    cf_allocation *allocation = size ? cf_memory_find(&device->memory, address, size) : NULL;
    if (!allocation) return;
    const cf_ptx_region *region = &allocation->region;
    const uint64_t start = CF_MAX(address, region->address),
                   end = CF_MIN(address + size, region->address + CF_MAX(region->size, 1U));
    if (region->size) mark(allocation, start - region->address, end - start);
    for_allocations(device, address, start - address, mark);
    for_allocations(device, end, address + size - end, mark);
}

// The host acts only once the previous launch has ended.
void cf_ptx_device_note_write(cf_ptx_device *device, uint64_t address, size_t size) {
    cf_forget_launch(&device->past);
    for_allocations(device, address, size, cf_mark_written);
}

size_t cf_ptx_device_written_run(const cf_ptx_device *device, uint64_t address, size_t size, bool *out_is_written) {
    const cf_allocation *allocation = cf_memory_find(&device->memory, address, 1);
    *out_is_written = true;
    if (!allocation || !allocation->region.size) return size;
    const size_t offset = address - allocation->region.address;
    *out_is_written = cf_is_written(allocation, offset);
    return cf_bytes_alike(allocation, offset, CF_MIN(size, allocation->region.size - offset));
}

// Where the two overlap, all is taken as written.
void cf_ptx_device_note_copy(cf_ptx_device *device, uint64_t to, uint64_t from, size_t size) {
    cf_ptx_device_note_write(device, to, size);
    for (size_t done = 0, part; done < size; done += part) {
        bool is_written;
        part = cf_ptx_device_written_run(device, from + done, size - done, &is_written);
        if (!is_written && (to + size <= from || from + size <= to))
            for_allocations(device, to + done, part, cf_mark_unwritten);
    }
}

// Constant variables are also in their module's own window, which a launch adds.
static cf_ptx_region as_mapped(const cf_ptx_module *module, cf_ptx_region variable) {
    if (module->options.has_host_addresses) variable.address = (uintptr_t)variable.data;
    return variable;
}

static void free_module(cf_ptx_device *device, cf_ptx_module *module, size_t mapped_variables) {
    for (size_t i = 0; i < mapped_variables; i++)
        cf_memory_unmap(&device->memory, as_mapped(module, module->variables[i]).address);
    cf_ptx_module_free(module);
}

cf_ptx_module *cf_ptx_device_load(cf_ptx_device *device, const char *text, size_t length, const char *name,
                                  cf_ptx_options options, cf_error *error) {
    cf_ptx_module *module = cf_ptx_module_parse(text, length, name, options, error);
    if (!module) return NULL;
    for (size_t i = 0; i < module->variable_count; i++) {
        if (cf_memory_map(&device->memory, as_mapped(module, module->variables[i]), true, error)) continue;
        free_module(device, module, i);
        return NULL;
    }
    module->mapped_variables = module->variable_count;
    module->next = device->modules;
    return device->modules = module;
}

void cf_ptx_device_unload(cf_ptx_device *device, cf_ptx_module *module) {
    cf_forget_launch(&device->past);
    cf_ptx_module **link = &device->modules;
    while (*link != module) link = &(*link)->next;
    *link = module->next;
    free_module(device, module, module->mapped_variables);
}

const cf_ptx_region *cf_module_variable(const cf_ptx_module *module, const char *name) {
    const cf_declaration *named = cf_module_declaration(module, name);
    for (size_t i = 0; named && !named->function && i < module->variable_count; i++)
        if (module->variables[i].address == cf_generic_address(named)) return &module->variables[i];
    return NULL;
}
