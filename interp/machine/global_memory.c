#include "interp/machine/global_memory.h"

#include <stdlib.h>
#include <xxhash.h>

static size_t offset_in_line(const uint8_t *address) { return (uintptr_t)address % CF_LINE_BYTES; }

// Fibonacci hashing: the factor is 2^64 over the golden ratio.
static uint32_t *slot_of(const cf_write_log *log, const uint8_t *start) {
    const size_t last = 2 * log->capacity - 1;
    size_t slot = ((uintptr_t)start / CF_LINE_BYTES * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & last;
    while (log->slots[slot] && log->lines[log->slots[slot] - 1].start != start) slot = (slot + 1) & last;
    return &log->slots[slot];
}

static bool grow(cf_write_log *log) {
    const size_t capacity = CF_MAX(2 * log->capacity, 32U);
    cf_logged_line *lines = realloc(log->lines, capacity * sizeof *lines);
    if (lines) log->lines = lines;
    uint32_t *slots = lines ? calloc(2 * capacity, sizeof *slots) : NULL;
    if (!slots) return false;
    free(log->slots);
    log->slots = slots;
    log->capacity = capacity;
    for (size_t i = 0; i < log->count; i++) *slot_of(log, lines[i].start) = (uint32_t)i + 1;
    return true;
}

static cf_logged_line *line_for(cf_write_log *log, uint8_t *start) {
    if (log->count && log->lines[log->latest].start == start) return &log->lines[log->latest];
    if (log->count == log->capacity && !grow(log)) return NULL;
    uint32_t *slot = slot_of(log, start);
    if (!*slot) {
        if (!log->count || start < log->lowest) log->lowest = start;
        if (!log->count || start >= log->end) log->end = start + CF_LINE_BYTES;
        log->lines[log->count] = (cf_logged_line){start};
        *slot = (uint32_t)++log->count;
    }
    log->latest = *slot - 1;
    return &log->lines[log->latest];
}

bool cf_log_write(cf_write_log *log, uint8_t *to, const void *from, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = offset_in_line(to + done);
        cf_logged_line *line = line_for(log, to + done - offset);
        if (!line) return false;
        part = CF_MIN(size - done, CF_LINE_BYTES - offset);
        memcpy(line->bytes + offset, (const uint8_t *)from + done, part);
        line->written |= UINT64_MAX >> (CF_LINE_BYTES - part) << offset;
    }
    return true;
}

void cf_log_overlay(const cf_write_log *log, const uint8_t *from, void *to, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = offset_in_line(from + done), slot = *slot_of(log, from + done - offset);
        part = CF_MIN(size - done, CF_LINE_BYTES - offset);
        for (size_t i = 0; slot && i < part; i++)
            if (log->lines[slot - 1].written >> (offset + i) & 1)
                ((uint8_t *)to)[done + i] = log->lines[slot - 1].bytes[offset + i];
    }
}

FILE *cf_log_printer(cf_write_log *log) {
    if (!log->printer) log->printer = open_memstream(&log->text, &log->text_size);
    return log->printer;
}

uint64_t cf_log_digest(cf_write_log *log) {
    uint64_t digest = log->printer && fflush(log->printer) == 0 ? XXH3_64bits(log->text, log->text_size) : 0;
    for (size_t i = 0; i < log->count; i++) digest += XXH3_64bits(&log->lines[i], sizeof *log->lines);
    return digest;
}

void cf_log_apply(cf_write_log *log, FILE *output) {
    for (size_t i = 0; i < log->count; i++) {
        const cf_logged_line *line = &log->lines[i];
        if (line->written == UINT64_MAX) memcpy(line->start, line->bytes, CF_LINE_BYTES);
        for (uint64_t left = line->written == UINT64_MAX ? 0 : line->written; left; left &= left - 1)
            line->start[__builtin_ctzll(left)] = line->bytes[__builtin_ctzll(left)];
    }
    if (output && log->printer && fflush(log->printer) == 0) fwrite(log->text, 1, log->text_size, output);
    cf_log_clear(log);
}

void cf_log_clear(cf_write_log *log) {
    if (log->count) memset(log->slots, 0, 2 * log->capacity * sizeof *log->slots);
    if (log->printer) fclose(log->printer);
    free(log->text);
    *log = (cf_write_log){log->lines, log->slots, .capacity = log->capacity};
}

void cf_log_free(cf_write_log *log) {
    cf_log_clear(log);
    free(log->lines);
    free(log->slots);
    *log = (cf_write_log){0};
}
