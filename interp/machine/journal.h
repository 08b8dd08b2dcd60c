// What a cluster has done to the outside while clusters run side by side. Each reads global memory as it was, under a
// journal of its own writes. The journals are applied in the clusters' order, so that even a kernel that races gives
// the same bits on any number of threads.
#pragma once

#include "interp/base/list.h"
#include "interp/machine/launch.h"
#include "interp/machine/memory.h"
#include "interp/ptx/syntax/form.h"

// An atomic operation, applied to each element of a range.
typedef struct cf_reducer {
    void (*apply)(const struct cf_reducer *self, uint8_t *memory, const uint8_t *given, size_t size);
    cf_modifier operation;
    cf_dtype dtype; // None for plain bits.
    uint8_t element_size;
    bool flushes;
} cf_reducer;

typedef struct {
    uint8_t *to;
    cf_allocation *allocation; // If that has unwritten bytes.
    uint32_t size, data;       // Where its bytes start among the journal's.
    uint32_t reducer;          // From 1. 0 for a store.
} cf_journal_entry;

enum { CF_LINE_BYTES = 64, CF_JOURNAL_RANGES = 8 };

// A zeroed one is empty. A function that returns false or NULL has run out of memory.
typedef struct {
    CF_LIST_OF(cf_journal_entry) entries;
    CF_LIST_OF(uint8_t) data;
    CF_LIST_OF(cf_reducer) reducers;
    size_t runs; // Of bytes that were read or written, as a measure of what the watcher keeps.

    // Most clusters never read what they wrote. The lines are made for one that reads inside these ranges.
    struct {
        const cf_ptx_region *region;
        const uint8_t *start, *end;
    } ranges[CF_JOURNAL_RANGES];
    size_t range_count;
    CF_LIST_OF(struct cf_written_line {
        uint64_t written; // A bit for each byte.
        uint8_t bytes[CF_LINE_BYTES];
    })
    lines;
    cf_map line_numbers;
    size_t entries_in_lines;

    CF_LIST_OF(cf_ptx_note) notes;
    char *text; // What it printed.
    size_t text_size;
    FILE *printer;
    void *watched; // The watcher's own.
} cf_journal;

// `reducer` may be NULL.
bool cf_journal_write(cf_journal *journal, const cf_ptx_region *region, cf_journal_entry entry, const uint8_t *from,
                      const cf_reducer *reducer);

static inline bool cf_journal_may_hold(const cf_journal *journal, const uint8_t *from, size_t size) {
    for (size_t i = 0; i < journal->range_count; i++)
        if (from < journal->ranges[i].end && from + size > journal->ranges[i].start) return true;
    return false;
}
// Lays the journal's writes over a copy of the memory at `from`.
bool cf_journal_overlay(cf_journal *journal, const uint8_t *from, uint8_t *copy, size_t size);

FILE *cf_journal_printer(cf_journal *journal);
// Writes to the memory and to `output`, which may be NULL, and leaves the journal empty.
void cf_journal_apply(cf_journal *journal, FILE *output);
void cf_journal_clear(cf_journal *journal);
void cf_journal_free(cf_journal *journal);
