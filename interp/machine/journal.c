#include "interp/machine/journal.h"

#include <stdlib.h>

// Further regions share the last range.
static void widen_range(cf_journal *journal, const cf_ptx_region *region, const uint8_t *start, size_t size) {
    size_t i = 0;
    while (i < journal->range_count && journal->ranges[i].region != region && i + 1 < CF_JOURNAL_RANGES) i++;
    if (i == journal->range_count) {
        journal->range_count++;
        journal->ranges[i].region = region;
        journal->ranges[i].start = journal->ranges[i].end = start;
    }
    journal->ranges[i].start = CF_MIN(journal->ranges[i].start, start);
    journal->ranges[i].end = CF_MAX(journal->ranges[i].end, start + size);
}

static bool is_latest(const cf_journal *journal, const cf_reducer *reducer) {
    const cf_reducer *latest = journal->reducers.count ? &CF_LAST(journal->reducers) : NULL;
    return latest && latest->apply == reducer->apply && latest->operation == reducer->operation &&
           latest->dtype == reducer->dtype && latest->element_size == reducer->element_size &&
           latest->flushes == reducer->flushes;
}

bool cf_journal_write(cf_journal *journal, const cf_ptx_region *region, cf_journal_entry entry, const uint8_t *from,
                      const cf_reducer *reducer) {
    if (reducer && !is_latest(journal, reducer) && !CF_PUSH(journal->reducers, *reducer)) return false;
    entry.reducer = reducer ? (uint32_t)journal->reducers.count : 0;
    entry.data = (uint32_t)journal->data.count;
    if (!CF_RESERVE(journal->data, entry.size) || !CF_PUSH(journal->entries, entry)) return false;
    memcpy(journal->data.items + entry.data, from, entry.size);
    journal->data.count += entry.size;
    widen_range(journal, region, entry.to, entry.size);
    return true;
}

static void apply_entry(const cf_journal *journal, const cf_journal_entry *entry, size_t offset, uint8_t *to,
                        size_t size) {
    const uint8_t *given = journal->data.items + entry->data + offset;
    if (entry->reducer) {
        const cf_reducer *reducer = &journal->reducers.items[entry->reducer - 1];
        reducer->apply(reducer, to, given, size);
    } else {
        memcpy(to, given, size);
    }
}

static size_t offset_in_line(const uint8_t *address) { return (uintptr_t)address % CF_LINE_BYTES; }
static uint64_t line_key(const uint8_t *address) { return (uintptr_t)address / CF_LINE_BYTES; }

static void lay_over(const cf_journal *journal, const uint8_t *from, uint8_t *copy, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = offset_in_line(from + done);
        const uint32_t number = cf_map_get(&journal->line_numbers, line_key(from + done));
        part = CF_MIN(size - done, CF_LINE_BYTES - offset);
        if (!number) continue;
        const struct cf_written_line *line = &journal->lines.items[number - 1];
        if (line->written == UINT64_MAX) memcpy(copy + done, line->bytes + offset, part);
        for (size_t i = 0; line->written != UINT64_MAX && i < part; i++)
            if (line->written >> (offset + i) & 1) copy[done + i] = line->bytes[offset + i];
    }
}

static bool write_lines(cf_journal *journal, const uint8_t *to, const uint8_t *from, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        const size_t offset = offset_in_line(to + done);
        uint32_t number = cf_map_get(&journal->line_numbers, line_key(to + done));
        if (!number) {
            number = (uint32_t)journal->lines.count + 1;
            if (!CF_PUSH(journal->lines, (struct cf_written_line){0}) ||
                !cf_map_set(&journal->line_numbers, line_key(to + done), number))
                return false;
        }
        struct cf_written_line *line = &journal->lines.items[number - 1];
        part = CF_MIN(size - done, CF_LINE_BYTES - offset);
        memcpy(line->bytes + offset, from + done, part);
        line->written |= UINT64_MAX >> (CF_LINE_BYTES - part) << offset;
    }
    return true;
}

// A piece of this size holds whole elements, wherever the host has put the memory.
static bool put_in_lines(cf_journal *journal, const cf_journal_entry *entry) {
    for (size_t done = 0, part; done < entry->size; done += part) {
        _Alignas(8) uint8_t piece[CF_LINE_BYTES];
        part = CF_MIN(entry->size - done, sizeof piece);
        if (entry->reducer) {
            memcpy(piece, entry->to + done, part);
            lay_over(journal, entry->to + done, piece, part);
        }
        apply_entry(journal, entry, done, piece, part);
        if (!write_lines(journal, entry->to + done, piece, part)) return false;
    }
    return true;
}

bool cf_journal_overlay(cf_journal *journal, const uint8_t *from, uint8_t *copy, size_t size) {
    while (journal->entries_in_lines < journal->entries.count)
        if (!put_in_lines(journal, &journal->entries.items[journal->entries_in_lines++])) return false;
    lay_over(journal, from, copy, size);
    return true;
}

FILE *cf_journal_printer(cf_journal *journal) {
    if (!journal->printer) journal->printer = open_memstream(&journal->text, &journal->text_size);
    return journal->printer;
}

void cf_journal_apply(cf_journal *journal, FILE *output) {
    for (size_t i = 0; i < journal->entries.count; i++) {
        const cf_journal_entry *entry = &journal->entries.items[i];
        apply_entry(journal, entry, 0, entry->to, entry->size);
        if (entry->allocation)
            cf_mark_written(entry->allocation, (size_t)(entry->to - (uint8_t *)entry->allocation->region.data),
                            entry->size);
    }
    if (output && journal->printer && fflush(journal->printer) == 0)
        fwrite(journal->text, 1, journal->text_size, output);
    cf_journal_clear(journal);
}

void cf_journal_clear(cf_journal *journal) {
    journal->entries.count = journal->data.count = journal->reducers.count = journal->lines.count = 0;
    journal->runs = journal->range_count = journal->entries_in_lines = journal->notes.count = 0;
    cf_map_clear(&journal->line_numbers);
    if (journal->printer) fclose(journal->printer);
    free(journal->text);
    journal->printer = NULL;
    journal->text = NULL;
}

void cf_journal_free(cf_journal *journal) {
    cf_journal_clear(journal);
    free(journal->entries.items);
    free(journal->data.items);
    free(journal->reducers.items);
    free(journal->lines.items);
    free(journal->notes.items);
    cf_map_free(&journal->line_numbers);
    *journal = (cf_journal){0};
}
