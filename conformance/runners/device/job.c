// A job's memory: blocks with guard bytes between them.
#include "conformance/runners/device/device.h"

#include <stdarg.h>
#include <stdlib.h>

enum { GUARD_BYTES = 256, HEADER_BYTES = 8 };

// Beyond this a CPU driver would need minutes.
#define SOFTWARE_WORK_LIMIT 0x1p26

void cf_job_stop(cf_job *job, cf_status status, const char *format, ...) {
    if (job->status != CF_PASS) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(job->error.message, sizeof job->error.message, format, arguments);
    va_end(arguments);
    job->status = status;
}

static void *checked(cf_job *job, void *memory) {
    if (!memory) cf_job_stop(job, CF_ERROR, "out of memory");
    return memory;
}

static bool fits(cf_job *job, size_t bytes) {
    const size_t limit = CF_MIN(job->device->memory_limit, (size_t)INT32_MAX);
    if (job->size + bytes + 3 * (size_t)GUARD_BYTES > limit)
        cf_job_skip(job, "the case needs more than the %zu MiB that this device can bind", cf_ceil_div(limit, 1 << 20));
    return job->status == CF_PASS;
}

static uint32_t add_block(cf_job *job, cf_block block, size_t bytes) {
    cf_block *blocks =
        fits(job, bytes) ? checked(job, cf_grow(&job->arena, job->blocks, job->block_count, sizeof block, &job->error))
                         : NULL;
    if (!blocks) return 0;
    block.address = (uint32_t)job->size;
    block.size = (uint32_t)bytes;
    job->blocks = blocks;
    blocks[job->block_count++] = block;
    job->size += cf_round_up(bytes, GUARD_BYTES) + GUARD_BYTES;
    return block.address;
}

void cf_job_begin(cf_job *job, const cf_device *device) {
    static const uint8_t zeros[HEADER_BYTES];
    *job = (cf_job){.device = device, .program = {&job->arena, &job->error, cf_targets}};
    job->text = open_memstream(&job->source, &job->source_size);
    if (!job->text) abort(); // Nothing could be reported either.
    add_block(job, (cf_block){"the status", .contents = zeros, .writable = true}, sizeof zeros);
}

void cf_job_end(cf_job *job) {
    fclose(job->text);
    free(job->source);
    cf_arena_release(&job->arena);
}

uint32_t cf_address_of(cf_job *job, const cf_tensor *tensor) {
    for (size_t i = 0; tensor && i < job->block_count; i++)
        if (job->blocks[i].tensor == tensor) return job->blocks[i].address;
    return tensor
               ? add_block(job, (cf_block){tensor->name, tensor, tensor->data, !tensor->data}, cf_tensor_bytes(tensor))
               : 0;
}

uint32_t cf_add_scratch(cf_job *job, size_t bytes) {
    return add_block(job, (cf_block){"scratch memory", .writable = true}, bytes);
}

static void *add_filled(cf_job *job, size_t bytes, uint32_t *out_address) {
    void *contents =
        fits(job, bytes) ? checked(job, cf_alloc_buffer(&job->arena, bytes, CF_NOWHERE, &job->error)) : NULL;
    *out_address = add_block(job, (cf_block){"a table", .contents = contents}, bytes);
    return contents;
}

uint32_t cf_add_constants(cf_job *job, const void *contents, size_t bytes) {
    uint32_t address;
    void *copy = add_filled(job, bytes, &address);
    if (copy) memcpy(copy, contents, bytes);
    return address;
}

uint32_t cf_add_table(cf_job *job, size_t count, size_t (*entry)(const void *context, size_t i), const void *context) {
    uint32_t address, *table = add_filled(job, count * sizeof *table, &address);
    for (size_t i = 0; table && i < count; i++) table[i] = (uint32_t)entry(context, i);
    return address;
}

static size_t array_entry(const void *values, size_t i) { return ((const size_t *)values)[i]; }
uint32_t cf_add_sizes(cf_job *job, const size_t *values, size_t count) {
    return cf_add_table(job, count, array_entry, values);
}

static size_t broadcast_entry(const void *context, size_t i) {
    const cf_shape *const *shapes = context;
    return cf_broadcast_index(shapes[0], i, shapes[1]);
}

uint32_t cf_add_broadcast(cf_job *job, const cf_shape *shape, const cf_shape *source) {
    const size_t count = cf_shape_span(shape, 0, shape->rank);
    if (count == cf_shape_span(source, 0, source->rank)) return 0;
    return cf_add_table(job, count, broadcast_entry, (const cf_shape *[]){shape, source});
}

// It varies, so that a guard which is copied onto another shows too.
static uint8_t guard_byte(size_t address) { return (uint8_t)(address * 0x9e3779b1 >> 24 | 1); }

static size_t end_of_guard(const cf_job *job, size_t block) {
    return block + 1 < job->block_count ? job->blocks[block + 1].address : job->size;
}

static void fill_memory(const cf_job *job) {
    for (size_t i = 0; i < job->block_count; i++) {
        const cf_block *block = &job->blocks[i];
        if (block->contents)
            memcpy(job->memory + block->address, block->contents, block->size);
        else
            memset(job->memory + block->address, CF_POISON, block->size);
        for (size_t at = block->address + block->size; at < end_of_guard(job, i); at++)
            job->memory[at] = guard_byte(at);
    }
}

static void check_memory(cf_job *job) {
    for (size_t i = 0; i < job->block_count; i++) {
        const cf_block *block = &job->blocks[i];
        const size_t end = block->address + block->size;
        if (!block->writable && memcmp(job->memory + block->address, block->contents, block->size) != 0)
            cf_job_stop(job, CF_FAIL, "a kernel wrote into '%s', which is an input", block->name);
        for (size_t at = end; at < end_of_guard(job, i); at++)
            if (job->memory[at] != guard_byte(at))
                cf_job_stop(job, CF_FAIL, "a kernel wrote out of bounds, at byte %zu past the end of '%s'", at - end,
                            block->name);
        if (block->tensor && block->writable) ((cf_tensor *)block->tensor)->data = job->memory + block->address;
    }
}

static void check_obstacles(cf_job *job) {
    const uint64_t obstacles = cf_load(4, job->memory, 0);
    if (obstacles & CF_LOOPS_CUT_SHORT)
        cf_job_skip(job,
                    "the driver cut a loop of 2 turns short: it caps an invocation's turns, and this case needs more");
    if (obstacles & CF_NEEDS_F64)
        cf_job_skip(job, "the device has no f64, which an exact FMA, quotient, exp2 or tanh needs");
    if (obstacles & CF_MET_SUBNORMAL)
        cf_job_skip(job, "the device flushes f32 subnormals (2^-149 + 2^-149 is not 2^-148), and this case meets one");
}

bool cf_job_execute(cf_job *job) {
    if (job->device->origin.kind == CF_SOFTWARE && job->work > SOFTWARE_WORK_LIMIT)
        cf_job_skip(job, "the case is too large for a software driver");
    if (job->status == CF_PASS)
        job->memory = checked(job, cf_alloc_buffer(&job->arena, job->size, CF_NOWHERE, &job->error));
    if (job->status != CF_PASS) return false;
    fill_memory(job);
    if (!job->device->backend->execute(job->device, job)) job->status = CF_ERROR;
    check_obstacles(job);
    check_memory(job);
    return job->status == CF_PASS;
}
