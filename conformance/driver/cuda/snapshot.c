#include "conformance/driver/cuda/snapshot.h"

#include "conformance/driver/cuda/memory.h"
#include "conformance/driver/cuda/report.h"
#include "interp/ptx/module.h"
#include "ops/launch/plan.h"

#include <stdlib.h>
#include <xxhash.h>

// Each launch pays for this copy, since only afterwards is it known to have a fault.
#define MOST_COPIED ((size_t)256 << 20)
// The host's own addresses are above this too, unless they are in the heap of a program at a fixed address.
#define LOWEST_POINTER (UINT64_C(1) << 40)
enum { WORD = sizeof(uint64_t), MAP_ALIGNMENT = 64 };

static uint64_t digest_of(const cf_ptx_region *variable) { return XXH3_64bits(variable->data, variable->size); }

int cf_remember_variables(cf_loaded_module *module) {
    const cf_ptx_module *parsed = module->parsed;
    module->first_digests = calloc(parsed->variable_count + 1, sizeof *module->first_digests);
    if (!module->first_digests) return CU_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < parsed->variable_count; i++) module->first_digests[i] = digest_of(&parsed->variables[i]);
    return CU_SUCCESS;
}

static uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

// A pointer may be just past the end.
static const cf_ptx_region *target_of(uint64_t word, uint64_t lowest) {
    if (word < lowest || word >= CF_PTX_ADDRESS_LIMIT) return NULL;
    const cf_ptx_region *region = cf_ptx_device_find(cf_gpu.device, word);
    return region ? region : cf_ptx_device_find(cf_gpu.device, word - 1);
}

static bool holds_pointer(const uint8_t *bytes) { return target_of(word_at(bytes), LOWEST_POINTER); }

static bool add_buffer(cf_snapshot *snapshot, cf_snapshot_buffer buffer, size_t *out) {
    for (*out = 0; *out < snapshot->buffer_count; ++*out)
        if (snapshot->buffers[*out].region.data == buffer.region.data) return true;
    if (snapshot->buffer_count == CF_MAX_LAUNCH_BUFFERS - CF_MAX_RESULTS) return false;
    snapshot->buffers =
        cf_grow(snapshot->arena, snapshot->buffers, snapshot->buffer_count, sizeof buffer, &snapshot->error);
    if (!snapshot->buffers) return false;
    snapshot->buffers[snapshot->buffer_count++] = buffer;
    snapshot->bytes += buffer.region.size;
    return true;
}

// A case has words only for these. Any other map is saved as bytes that begin with a pointer.
static bool is_plain_map(const cf_ptx_tensor_map *map) {
    enum { FIRST_SMALL_TYPE = 13, LAST_PLAIN_SWIZZLE = 3 };
    return map->mode == CF_MAP_OF_TILES && map->type < FIRST_SMALL_TYPE && map->swizzle <= LAST_PLAIN_SWIZZLE;
}

static bool find_pointers(cf_snapshot *snapshot, const uint8_t *bytes, size_t size, uint64_t lowest,
                          cf_found_pointers *out) {
    for (size_t at = 0; at + WORD <= size; at += WORD) {
        const cf_ptx_region *target = target_of(word_at(bytes + at), lowest);
        if (!target) continue;
        cf_found_pointer pointer = {.at = at, .offset = word_at(bytes + at) - target->address};
        pointer.is_map = at % MAP_ALIGNMENT == 0 && at + CF_PTX_TENSOR_MAP_SIZE <= size &&
                         cf_ptx_tensor_map_decode(bytes + at, &pointer.map) && is_plain_map(&pointer.map);
        out->items = cf_grow(snapshot->arena, out->items, out->count, sizeof pointer, &snapshot->error);
        if (!out->items || !add_buffer(snapshot, (cf_snapshot_buffer){*target}, &pointer.buffer)) return false;
        out->items[out->count++] = pointer;
        if (pointer.is_map) at += CF_PTX_TENSOR_MAP_SIZE - WORD;
    }
    return true;
}

static bool find_unwritten(cf_snapshot *snapshot, cf_snapshot_buffer *buffer) {
    const cf_ptx_region *region = &buffer->region;
    for (size_t at = 0, length; at < region->size && cf_is_device_address(region->address); at += length) {
        bool is_written;
        length = cf_ptx_device_written_run(cf_gpu.device, region->address + at, region->size - at, &is_written);
        if (is_written) continue;
        buffer->unwritten = cf_grow(snapshot->arena, buffer->unwritten, buffer->unwritten_count,
                                    sizeof *buffer->unwritten, &snapshot->error);
        if (!buffer->unwritten) return false;
        buffer->unwritten[buffer->unwritten_count][0] = at;
        buffer->unwritten[buffer->unwritten_count++][1] = length;
    }
    return true;
}

// One with a value in the PTX is a table or a text, and may hold addresses of functions, which a GPU has elsewhere.
static bool may_be_a_result(const cf_ptx_region *variable) {
    const uint8_t *bytes = variable->data;
    return variable->size && !variable->read_only && !bytes[0] && memcmp(bytes, bytes + 1, variable->size - 1) == 0;
}

static bool find_buffers(cf_snapshot *snapshot, const cf_loaded_module *module) {
    const cf_ptx_launch *launch = snapshot->launch;
    snapshot->in_arguments =
        cf_alloc(snapshot->arena, launch->argument_count + 1, sizeof *snapshot->in_arguments, &snapshot->error);
    if (!snapshot->in_arguments) return false;
    for (size_t i = 0; i < launch->argument_count; i++)
        if (!find_pointers(snapshot, launch->arguments[i].data, launch->arguments[i].size, 1,
                           &snapshot->in_arguments[i]))
            return false;
    for (size_t i = 0; i < module->parsed->variable_count; i++) {
        const cf_ptx_region *variable = &module->parsed->variables[i];
        size_t buffer;
        if (digest_of(variable) == module->first_digests[i] && !may_be_a_result(variable)) continue;
        if (!add_buffer(snapshot, (cf_snapshot_buffer){*variable}, &buffer)) return false;
        snapshot->buffers[buffer].is_variable = true;
    }
    // The list grows, and moves, as pointers are followed.
    for (size_t i = 0; i < snapshot->buffer_count; i++) {
        const cf_ptx_region region = snapshot->buffers[i].region;
        cf_found_pointers found = {0};
        if (region.size <= MOST_COPIED && !find_pointers(snapshot, region.data, region.size, LOWEST_POINTER, &found))
            return false;
        snapshot->buffers[i].pointers = found;
        if (!find_unwritten(snapshot, &snapshot->buffers[i])) return false;
    }
    return true;
}

static bool copy_buffers(cf_snapshot *snapshot) {
    for (cf_snapshot_buffer *buffer = snapshot->buffers; buffer < snapshot->buffers + snapshot->buffer_count;
         buffer++) {
        buffer->before = cf_alloc_buffer(snapshot->arena, buffer->region.size, CF_NOWHERE, &snapshot->error);
        if (!buffer->before) return false;
        memcpy(buffer->before, buffer->region.data, buffer->region.size);
    }
    return true;
}

cf_snapshot *cf_snapshot_take(const cf_loaded_function *function, const cf_ptx_launch *launch, cf_offered_views offered,
                              cf_arena *arena) {
    const cf_loaded_module *module = function->module;
    cf_snapshot *snapshot = cf_alloc(arena, 1, sizeof *snapshot, &cf_gpu.error);
    if (snapshot) *snapshot = (cf_snapshot){module->ptx.text, launch, offered, arena, holds_pointer};
    if (snapshot && find_buffers(snapshot, module) && (snapshot->bytes > MOST_COPIED || copy_buffers(snapshot)))
        return snapshot;
    cf_gpu.tally->unsaved++;
    return NULL;
}

const char *cf_snapshot_save(cf_snapshot *snapshot, cf_ptx_fault fault) {
    const size_t bytes = cf_gpu.tally->saved_bytes;
    cf_save_place place = {cf_gpu.save, json_string_value(json_object_get(cf_gpu.settings, "target")), bytes};
    const cf_save_outcome outcome = cf_save_launch(snapshot, fault, &place);
    cf_gpu.tally->saved_bytes += place.bytes - bytes;
    if (outcome == CF_SAVED) cf_gpu.tally->saved++;
    if (!place.path) cf_gpu.tally->unsaved++;
    if (outcome == CF_NOT_WRITTEN) cf_explain(CU_SUCCESS, "a launch was not saved: %s", snapshot->error.message);
    return place.path;
}
