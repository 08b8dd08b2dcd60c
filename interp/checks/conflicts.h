// Holding one access against a history, and adding it to that.
#pragma once

#include "interp/checks/history.h"

typedef struct {
    const cf_record *earlier;
    cf_use earlier_use;
    uint32_t earlier_lanes, lanes; // Those of the two accesses that are not ordered.
    uint64_t address;
    uint32_t size;
} cf_conflict;

typedef struct cf_visitor cf_visitor;

// A function that returns false ends the visit.
typedef struct {
    // Which of those lanes of an earlier access are not ordered before all of these. `took_part` says that each of
    // these lanes made that access to the same bytes itself.
    uint32_t (*unordered)(const cf_visitor *visitor, const cf_record *earlier, cf_use earlier_use,
                          uint32_t earlier_lanes, uint32_t lanes, bool took_part);
    // Whether the access makes an earlier one of the same use needless to keep.
    bool (*supersedes)(const cf_visitor *visitor, const cf_record *earlier, bool repeats);
    bool (*conflict)(cf_visitor *visitor, const cf_conflict *conflict);
    bool (*reads_unwritten)(cf_visitor *visitor, uint64_t address, uint32_t size); // May be NULL.
} cf_judge;

enum { CF_REMEMBERED_STEPS = 32 };

struct cf_visitor {
    const cf_judge *judge;
    cf_history *history;
    uint32_t record; // In the history.
    cf_use use;
    uint32_t piece_size;   // One lane's share is no narrower than this.
    const cf_clock *sure;  // May be NULL. What it covers as a whole is ordered, with no need to ask the judge.
    bool leaves_no_record; // Then the visit changes no state.
    bool has_run_out;      // Of memory.
    bool overlaps_itself;  // Two of its pieces have the same bytes.

    // What became of the latest states.
    struct cf_step {
        uint32_t key, to;
        bool needs_look; // Whether it conflicts depends on the address.
    } steps[CF_REMEMBERED_STEPS];
};

// Bytes of one access that lie side by side.
typedef struct {
    uint64_t address;
    uint32_t size;
    const uint8_t *before, *after; // For a store, or else NULL.
    bool starts_unwritten;         // What the history has no write for holds nothing.
} cf_span;

// The caller sets the first fields, and this the rest. It may renumber the history.
bool cf_begin_visit(cf_visitor *visitor, cf_record record, const cf_pattern *pattern);
// Begins another with the same record.
void cf_forget_steps(cf_visitor *visitor);
bool cf_visit(cf_visitor *visitor, const cf_span *span);

// How a span's bytes stand, as far as that bears on a step.
enum { CF_BYTES_ARE_EQUAL = 1, CF_BYTES_START_UNWRITTEN = 2, CF_CIRCUMSTANCES = 4 };

// A state's number is below 2^29, so the key has room for the circumstances. It is never 0.
static inline uint32_t cf_step_key(uint32_t from, unsigned circumstances) {
    return from * CF_CIRCUMSTANCES + circumstances + 1;
}
void cf_remember_step(cf_visitor *visitor, uint32_t from, unsigned circumstances, struct cf_step *place);

// It is valid until the next.
static inline const struct cf_step *cf_step_from(cf_visitor *visitor, uint32_t from, unsigned circumstances) {
    // The factor is 2^32 over the golden ratio.
    struct cf_step *step = &visitor->steps[from * UINT32_C(0x9e3779b9) / (UINT32_MAX / CF_REMEMBERED_STEPS + 1)];
    if (step->key != cf_step_key(from, circumstances)) cf_remember_step(visitor, from, circumstances, step);
    return step;
}

// The commonest visit: one whole line that is one cell. False leaves it to cf_visit.
static inline bool cf_visit_line(cf_visitor *visitor, uint32_t *line, unsigned circumstances) {
    if (*line & CF_SPLIT) return false;
    const struct cf_step *step = cf_step_from(visitor, *line, circumstances);
    if (!step->needs_look) *line = step->to;
    return !step->needs_look;
}

static inline bool cf_use_writes(cf_use use) {
    return use != CF_USE_READ && use != CF_USE_STRONG_READ && use != CF_USE_VOLATILE_READ;
}

// Whether the history has a write for any of the bytes.
bool cf_has_been_written(cf_history *history, uint64_t address, uint32_t size);
