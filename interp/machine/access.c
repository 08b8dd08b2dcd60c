#include "interp/machine/access.h"

static void report_outside(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, bool writes) {
    const cf_grid *grid = by->warp->block->grid;
    const cf_ptx_region *nearest = grid->regions;
    for (size_t i = 1; i < grid->region_count; i++)
        if (cf_distance_to(&grid->regions[i], address) < cf_distance_to(nearest, address)) nearest = &grid->regions[i];
    const cf_ptx_region *mapped = cf_memory_nearest(grid->memory, address);
    if (mapped && cf_distance_to(mapped, address) < cf_distance_to(nearest, address)) nearest = mapped;
    const char *name = nearest->name ? nearest->name : "the nearest memory";
    const uint64_t offset = address - nearest->address;
    cf_text where = cf_format("is out of bounds: it is in no tensor");
    if (offset < nearest->size && size <= nearest->size - offset)
        where = cf_format("is in %.100s, which is read-only", name);
    else if (cf_distance_to(nearest, address) >> 40 == 0)
        where = cf_format("is out of bounds: it is at offset %" PRId64 " of %.100s, which has %zu bytes",
                          (int64_t)offset, name, nearest->size);
    cf_fault(by->warp, by->statement, lane, CF_PTX_OUT_OF_BOUNDS, "a %s of %zu bytes at 0x%" PRIx64 " %s",
             writes ? "write" : "read", size, address, where.text);
}

static bool holds(const cf_ptx_region *region, uint64_t address, size_t size, bool writes) {
    const uint64_t offset = address - region->address;
    return offset < region->size && size <= region->size - offset && !(writes && region->read_only);
}

uint8_t *cf_find_global_slowly(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, bool writes) {
    cf_thread_block *block = by->warp->block;
    const cf_ptx_region *region = block->last_region;
    const cf_allocation *mapped = cf_memory_find(block->grid->memory, address, 1);
    if (mapped) region = &mapped->region;
    for (size_t i = 0; !holds(region, address, size, writes); region = &block->grid->regions[i++]) {
        if (i < block->grid->region_count) continue;
        report_outside(by, lane, address, size, writes);
        return NULL;
    }
    block->last_region = region;
    return (uint8_t *)region->data + (address - region->address);
}

bool cf_write_global(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, const void *from) {
    cf_thread_block *block = by->warp->block;
    uint8_t *to = cf_find_global(by, lane, address, size, true);
    if (!to) return false;
    if (!block->has_turn) {
        block->changes++;
        return cf_log_write(block->log, to, from, size) || cf_out_of_memory(block);
    }
    block->changes += memcmp(to, from, size) != 0;
    memcpy(to, from, size);
    return true;
}

bool cf_report_misaligned(const cf_accessor *by, uint32_t lane, uint64_t address, size_t alignment) {
    return cf_fault(by->warp, by->statement, lane, CF_PTX_MISALIGNED,
                    "the address 0x%" PRIx64 " is misaligned: it must be a multiple of %zu", address, alignment);
}

static bool is_local(uint64_t address) {
    const cf_space space = cf_space_of(address);
    return space == CF_LOCAL || (space == CF_PARAM && (uint32_t)address < CF_KERNEL_PARAMETERS_START);
}

static uint8_t *find_local(const cf_accessor *by, uint32_t lane, uint32_t address, size_t size) {
    const cf_warp *warp = by->warp;
    if (address + size <= warp->stack_top[lane])
        return warp->block->local + (size_t)(warp->number * CF_LANES + lane) * warp->block->grid->local_bytes + address;
    cf_fault(by->warp, by->statement, lane, CF_PTX_OUT_OF_BOUNDS,
             "%zu bytes at the local address %#" PRIx32 " are out of bounds: the thread has %" PRIu32, size, address,
             warp->stack_top[lane]);
    return NULL;
}

bool cf_read_memory(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, void *to) {
    const bool is_shared = cf_space_of(address) == CF_SHARED;
    if (!cf_check_alignment(by, lane, is_shared ? (uint32_t)address : address, size)) return false;
    if (!is_shared && !is_local(address)) return cf_read_global(by, lane, address, size, to);
    for (size_t done = 0, part = CF_MIN(size, (size_t)CF_CHUNK); done < size; done += part) {
        const uint32_t at = (uint32_t)(address + done);
        const uint8_t *from = is_shared ? cf_read_shared(by, lane, at, (uint32_t)part) : find_local(by, lane, at, part);
        if (!from) return false;
        memcpy((uint8_t *)to + done, from, part);
    }
    return true;
}

bool cf_write_memory(const cf_accessor *by, uint32_t lane, uint64_t address, size_t size, const void *from) {
    const bool is_shared = cf_space_of(address) == CF_SHARED;
    if (!cf_check_alignment(by, lane, is_shared ? (uint32_t)address : address, size)) return false;
    if (is_local(address)) {
        uint8_t *to = find_local(by, lane, (uint32_t)address, size);
        if (to) memcpy(to, from, size);
        return to;
    }
    if (!is_shared) return cf_write_global(by, lane, address, size, from);
    for (size_t done = 0, part = CF_MIN(size, (size_t)CF_CHUNK); done < size; done += part)
        if (!cf_write_shared(by, lane, (uint32_t)(address + done), (uint32_t)part, (const uint8_t *)from + done))
            return false;
    return true;
}

bool cf_shared_address(const cf_accessor *by, uint32_t lane, const cf_register *item, uint32_t *out) {
    const uint64_t address = cf_address(by->warp, item, lane);
    *out = (uint32_t)address;
    return by->statement->form->spaces[0] || cf_space_of(address) == CF_SHARED ||
           cf_fault(by->warp, by->statement, lane, CF_PTX_OUT_OF_BOUNDS,
                    "the address 0x%" PRIx64 " is not in shared memory", address);
}

// All such accesses of a block go through one clock. That orders more than a GPU does, but never less.
bool cf_begin_strong(cf_accessor *by, const cf_register *address, uint32_t lanes, bool reads, bool synchronises) {
    cf_warp *warp = by->warp;
    const cf_form *form = by->statement->form;
    CF_EACH_LANE(lane, reads ? lanes : 0) {
        const uint64_t generic = cf_to_generic(form->spaces[0], cf_address(warp, address, lane));
        if (cf_space_of(generic) == CF_GLOBAL && !cf_take_turn(warp)) return false;
    }
    by->stamp.who |= CF_STRONG;
    warp->has_polled |= reads && (synchronises || form->opcode != CF_OP_RED);
    if (synchronises || warp->block->grid->kernel->has_fence || cf_has(form, CF_M_ACQUIRE) ||
        cf_has(form, CF_M_RELEASE) || cf_has(form, CF_M_ACQ_REL)) {
        uint32_t *clock = cf_clock(warp->block, CF_ATOMIC_CLOCK);
        if (form->opcode != CF_OP_LD) cf_release(warp, clock);
        if (reads) cf_acquire(warp, clock);
    }
    return true;
}
