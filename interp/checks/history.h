// Who has touched each byte of a memory.
//
// A record is one access by a warp's instruction. A cell of memory holds a state: its last write, and a list of the
// accesses since then. States never change, so all the cells that have met the same accesses share one, and an access
// is judged once for each state that it finds.
#pragma once

#include "interp/checks/clock.h"

typedef enum {
    CF_USE_READ,
    CF_USE_WRITE,
    CF_USE_EQUAL_WRITE, // It wrote what was there already.
    CF_USE_STRONG_READ,
    CF_USE_STRONG_WRITE, // Also an atomic.
    CF_USE_VOLATILE_READ,
    CF_USE_VOLATILE_WRITE,
} cf_use;

typedef struct {
    uint64_t cluster;
    cf_lane_time by;
    uint32_t statement;
    // Each lane touched `size` bytes: at its own place in the pattern, or else one after another from `start`. If the
    // size is 0, the lanes touched everything together. Addresses are cut to 32 bits.
    uint32_t size, start, pattern;
    bool observes;  // Its thread learns what it read.
    bool is_hidden; // No other cluster can ever be ordered after it.
} cf_record;

typedef struct {
    uint32_t addresses[32];
} cf_pattern;

// Records, patterns and states are numbered from 1. The state 0 is that of untouched memory.
typedef struct {
    uint32_t write;        // A record.
    uint32_t record, next; // The latest other access, and the state before it.
    uint8_t use;           // Of that access.
    uint8_t uses;          // A bit for each use in the list,
    uint8_t hidden_uses;   // and for each that a hidden record has.
    uint8_t length;        // Of the list, up to UINT8_MAX.
} cf_state;

// A line is one cell until a narrower access comes. It then holds CF_SPLIT, the shift of its cells' size, and where
// the cells are.
enum { CF_PAGE_SHIFT = 12, CF_CELL_SHIFT_AT = 28, CF_FIRST_CELL_MASK = (1 << CF_CELL_SHIFT_AT) - 1 };
#define CF_SPLIT (UINT32_C(1) << 31)
enum { CF_MOST_STATES = 1 << 29 };

// A zeroed one with a `line_shift` is empty. A function that returns false, NULL or 0 has run out of memory.
typedef struct {
    unsigned line_shift;
    bool is_dense; // Its lines cover all addresses from 0. Otherwise they come a page at a time.
    CF_LIST_OF(uint32_t) lines;
    CF_LIST_OF(uint32_t) cells; // In pairs, which doubles what a line can point to.
    cf_map pages;
    uint64_t latest_page; // Plus one.
    uint32_t latest_lines;

    CF_LIST_OF(cf_record) records;
    CF_LIST_OF(cf_pattern) patterns;
    CF_LIST_OF(cf_state) states;
    size_t survivors; // Of the last collection.
} cf_history;

// Forgets everything. A dense history gets lines for that many bytes.
bool cf_history_reset(cf_history *history, size_t dense_bytes);
void cf_history_free(cf_history *history);

// Drops what no cell holds any more, if much has been added since the last time. That changes all numbers.
bool cf_history_collect(cf_history *history);

uint32_t cf_add_record(cf_history *history, cf_record record, const cf_pattern *pattern);
// The caller fills it in.
static inline uint32_t cf_add_state(cf_history *history) {
    return history->states.count < CF_MOST_STATES && CF_RESERVE(history->states, 1) ? (uint32_t)history->states.count++
                                                                                    : 0;
}

static inline const cf_record *cf_record_at(const cf_history *history, uint32_t number) {
    return &history->records.items[number];
}
static inline const cf_state *cf_state_at(const cf_history *history, uint32_t number) {
    return &history->states.items[number];
}

// The record's lanes that touched any of the bytes.
uint32_t cf_lanes_at(const cf_history *history, const cf_record *record, uint64_t address, uint32_t size);
// Whether each lane of `later` touches just what it touched in `earlier`.
bool cf_repeats(const cf_history *history, const cf_record *earlier, const cf_record *later);

uint32_t *cf_find_page(cf_history *history, uint64_t address);
// The lines of one page lie side by side. They move when a page is added.
static inline uint32_t *cf_line_at(cf_history *history, uint64_t address) {
    if (history->is_dense) return &history->lines.items[address >> history->line_shift];
    uint32_t *page = (address >> CF_PAGE_SHIFT) + 1 == history->latest_page
                         ? &history->lines.items[history->latest_lines]
                         : cf_find_page(history, address);
    return page ? page + (address % (1U << CF_PAGE_SHIFT) >> history->line_shift) : NULL;
}

static inline unsigned cf_cell_shift(const cf_history *history, uint32_t line) {
    return line & CF_SPLIT ? (line & ~CF_SPLIT) >> CF_CELL_SHIFT_AT : history->line_shift;
}
static inline uint32_t *cf_cells_of(const cf_history *history, uint32_t *line) {
    return *line & CF_SPLIT ? &history->cells.items[2 * (size_t)(*line & CF_FIRST_CELL_MASK)] : line;
}
// Gives the line cells of 2^shift bytes, which must be narrower than those that it has.
bool cf_split_line(cf_history *history, uint32_t *line, unsigned shift);
