#include "interp/checks/history.h"

#include <stdlib.h>

bool cf_history_reset(cf_history *history, size_t dense_bytes) {
    history->lines.count = history->cells.count = 0;
    history->records.count = history->patterns.count = history->states.count = 0;
    history->latest_page = history->survivors = 0;
    cf_map_clear(&history->pages);
    const size_t lines = cf_ceil_div(dense_bytes, (size_t)1 << history->line_shift);
    return CF_LENGTHEN(history->lines, lines) && CF_PUSH(history->records, (cf_record){0}) &&
           CF_PUSH(history->patterns, (cf_pattern){0}) && CF_PUSH(history->states, (cf_state){0});
}

void cf_history_free(cf_history *history) {
    free(history->lines.items);
    free(history->cells.items);
    free(history->records.items);
    free(history->patterns.items);
    free(history->states.items);
    cf_map_free(&history->pages);
    *history = (cf_history){history->line_shift, history->is_dense};
}

uint32_t cf_add_record(cf_history *history, cf_record record, const cf_pattern *pattern) {
    record.pattern = pattern ? (uint32_t)history->patterns.count : 0;
    if (pattern && !CF_PUSH(history->patterns, *pattern)) return 0;
    return history->records.count < CF_MOST_STATES && CF_PUSH(history->records, record)
               ? (uint32_t)history->records.count - 1
               : 0;
}

static uint32_t address_of_lane(const cf_history *history, const cf_record *record, uint32_t lane) {
    return record->pattern ? history->patterns.items[record->pattern].addresses[lane]
                           : record->start + lane * record->size;
}

uint32_t cf_lanes_at(const cf_history *history, const cf_record *record, uint64_t address, uint32_t size) {
    if (!record->size) return record->by.lanes;
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < 32; lane++) {
        const uint32_t last_byte = address_of_lane(history, record, lane) + record->size - 1;
        lanes |= (uint32_t)(last_byte - (uint32_t)address < size + record->size - 1) << lane;
    }
    return lanes & record->by.lanes;
}

bool cf_repeats(const cf_history *history, const cf_record *earlier, const cf_record *later) {
    if (earlier->size != later->size || later->by.lanes & ~earlier->by.lanes) return false;
    if (!earlier->pattern && !later->pattern) return earlier->start == later->start;
    for (uint32_t left = later->by.lanes; left; left &= left - 1) {
        const uint32_t lane = (uint32_t)__builtin_ctz(left);
        if (address_of_lane(history, earlier, lane) != address_of_lane(history, later, lane)) return false;
    }
    return true;
}

uint32_t *cf_find_page(cf_history *history, uint64_t address) {
    const uint64_t page = address >> CF_PAGE_SHIFT;
    const size_t page_lines = (size_t)1 << (CF_PAGE_SHIFT - history->line_shift);
    size_t number = cf_map_get(&history->pages, page);
    if (!number) {
        number = history->pages.count + 1;
        if (number * page_lines > UINT32_MAX || !CF_LENGTHEN(history->lines, number * page_lines) ||
            !cf_map_set(&history->pages, page, (uint32_t)number))
            return NULL;
    }
    history->latest_page = page + 1;
    history->latest_lines = (uint32_t)((number - 1) * page_lines);
    return &history->lines.items[history->latest_lines];
}

bool cf_split_line(cf_history *history, uint32_t *line, unsigned shift) {
    const size_t count = (size_t)1 << (history->line_shift - shift), first = history->cells.count;
    if (first / 2 > CF_FIRST_CELL_MASK || !CF_RESERVE(history->cells, count)) return false;
    const uint32_t *wide = cf_cells_of(history, line);
    const unsigned narrowing = cf_cell_shift(history, *line) - shift;
    for (size_t i = 0; i < count; i++) history->cells.items[first + i] = wide[i >> narrowing];
    history->cells.count += count;
    *line = CF_SPLIT | shift << CF_CELL_SHIFT_AT | (uint32_t)(first / 2);
    return true;
}

// Each of these first marks what is in use, and then holds its new number.
typedef struct {
    uint32_t *states, *records;
} renumbering;

static void mark(const cf_history *history, renumbering numbers) {
    for (size_t i = 0; i < history->lines.count; i++) {
        uint32_t *line = &history->lines.items[i];
        const uint32_t *cells = cf_cells_of(history, line);
        for (size_t j = 0; j < 1U << (history->line_shift - cf_cell_shift(history, *line)); j++)
            numbers.states[cells[j]] = 1;
    }
    for (size_t i = history->states.count - 1; i > 0; i--) {
        const cf_state *state = &history->states.items[i];
        if (numbers.states[i])
            numbers.states[state->next] = numbers.records[state->write] = numbers.records[state->record] = 1;
    }
    numbers.states[0] = numbers.records[0] = 0;
}

// Everything points only to older things, so one pass in order moves and renumbers.
static void compact(cf_history *history, renumbering numbers) {
    size_t records = 1, patterns = 1, states = 1;
    for (size_t i = 1; i < history->records.count; i++) {
        if (!numbers.records[i]) continue;
        cf_record record = history->records.items[i];
        if (record.pattern) {
            history->patterns.items[patterns] = history->patterns.items[record.pattern];
            record.pattern = (uint32_t)patterns++;
        }
        numbers.records[i] = (uint32_t)records;
        history->records.items[records++] = record;
    }
    for (size_t i = 1; i < history->states.count; i++) {
        if (!numbers.states[i]) continue;
        cf_state state = history->states.items[i];
        state.write = numbers.records[state.write];
        state.record = numbers.records[state.record];
        state.next = numbers.states[state.next];
        numbers.states[i] = (uint32_t)states;
        history->states.items[states++] = state;
    }
    history->records.count = records;
    history->patterns.count = patterns;
    history->states.count = states;
    for (size_t i = 0; i < history->lines.count; i++) {
        uint32_t *line = &history->lines.items[i], *cells = cf_cells_of(history, line);
        const size_t count = (size_t)1 << (history->line_shift - cf_cell_shift(history, *line));
        for (size_t j = 0; j < count; j++) cells[j] = numbers.states[cells[j]];
    }
}

bool cf_history_collect(cf_history *history) {
    // A collection looks at every cell, so it waits until at least as much has been added.
    enum { FEWEST_ADDED = 8192 };
    const size_t size = history->states.count + history->records.count;
    if (size < 2 * history->survivors + history->lines.count + history->cells.count + FEWEST_ADDED) return true;
    uint32_t *numbers = calloc(size, sizeof *numbers);
    if (!numbers) return false;
    const renumbering both = {numbers, numbers + history->states.count};
    mark(history, both);
    compact(history, both);
    free(numbers);
    history->survivors = history->states.count + history->records.count;
    return true;
}
