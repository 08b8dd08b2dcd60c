// Global memory while blocks run side by side. Each block reads the memory as it was, under a log of its own writes.
// The logs are applied in the blocks' order, so that even a kernel that races gives the same bits on any number of
// threads.
#pragma once

#include "interp/base/base.h"

#include <stdio.h>

enum { CF_LINE_BYTES = 64 };

typedef struct {
    uint8_t *start;   // In the host's memory.
    uint64_t written; // A bit for each byte.
    uint8_t bytes[CF_LINE_BYTES];
} cf_logged_line;

// A zeroed one is empty.
typedef struct {
    cf_logged_line *lines;
    uint32_t *slots; // A hash table, twice as large, of one more than a line's number.
    size_t count, capacity, latest;
    const uint8_t *lowest, *end;
    char *text; // What the block printed.
    size_t text_size;
    FILE *printer;
} cf_write_log;

// False if memory ran out.
bool cf_log_write(cf_write_log *log, uint8_t *to, const void *from, size_t size);
void cf_log_overlay(const cf_write_log *log, const uint8_t *from, void *to, size_t size);

static inline void cf_log_read(const cf_write_log *log, const uint8_t *from, void *to, size_t size) {
    memcpy(to, from, size);
    if (log->count && from < log->end && from + size > log->lowest) cf_log_overlay(log, from, to, size);
}

// NULL if memory ran out.
FILE *cf_log_printer(cf_write_log *log);
// Of the writes, in whatever order they came, and of the text.
uint64_t cf_log_digest(cf_write_log *log);
// Writes to the memory and to `output`, which may be NULL, and leaves the log empty.
void cf_log_apply(cf_write_log *log, FILE *output);
void cf_log_clear(cf_write_log *log);
void cf_log_free(cf_write_log *log);
