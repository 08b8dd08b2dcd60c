#include "interp/checks/conflicts.h"

#define USE(name) (1U << CF_USE_##name)
#define STRONG_WRITES (USE(STRONG_WRITE) | USE(VOLATILE_WRITE))

// The uses in a state's list that an access must be ordered after. Every access must also follow the state's write,
// unless it writes the same again.
static const unsigned rivals[] = {
    [CF_USE_READ] = STRONG_WRITES,
    [CF_USE_WRITE] = UINT8_MAX,
    [CF_USE_EQUAL_WRITE] = 0,
    [CF_USE_STRONG_READ] = 0,
    [CF_USE_STRONG_WRITE] = USE(READ) | USE(EQUAL_WRITE),
    [CF_USE_VOLATILE_READ] = USE(VOLATILE_WRITE),
    [CF_USE_VOLATILE_WRITE] = USE(READ) | USE(EQUAL_WRITE) | USE(VOLATILE_READ),
};

void cf_forget_steps(cf_visitor *visitor) {
    memset(visitor->steps, 0, sizeof visitor->steps);
    visitor->overlaps_itself = false;
}

bool cf_begin_visit(cf_visitor *visitor, cf_record record, const cf_pattern *pattern) {
    cf_forget_steps(visitor);
    visitor->record = cf_history_collect(visitor->history) ? cf_add_record(visitor->history, record, pattern) : 0;
    visitor->has_run_out = !visitor->record;
    return visitor->record;
}

static inline bool is_surely_ordered(const cf_visitor *visitor, uint32_t record) {
    const cf_lane_time *by = &cf_record_at(visitor->history, record)->by;
    return visitor->sure && by->time <= cf_clock_time(visitor->sure, by->agent);
}

// The question is about the conflict's lanes and bytes, or if it has no size, about all that the two accesses touch.
static bool ask_judge(const cf_visitor *visitor, uint32_t number, cf_use use, cf_conflict *question) {
    const cf_history *history = visitor->history;
    const cf_record *earlier = cf_record_at(history, number), *later = cf_record_at(history, visitor->record);
    const cf_judge *judge = visitor->judge;
    if (number == visitor->record ||
        !judge->unordered(visitor, earlier, use, earlier->by.lanes, question->lanes, false))
        return false;
    const uint32_t lanes =
        question->size ? cf_lanes_at(history, earlier, question->address, question->size) : earlier->by.lanes;
    const bool took_part = question->size ? lanes & question->lanes : cf_repeats(history, earlier, later);
    question->earlier = earlier;
    question->earlier_use = use;
    question->earlier_lanes = judge->unordered(visitor, earlier, use, lanes, question->lanes, took_part);
    return question->earlier_lanes;
}

static inline bool is_unordered(const cf_visitor *visitor, uint32_t number, cf_use use, cf_conflict *question) {
    return !is_surely_ordered(visitor, number) && ask_judge(visitor, number, use, question);
}

// Where several threads wrote one value, it is enough to follow any of them.
static bool follows_an_equal_write(const cf_visitor *visitor, const cf_state *state, cf_conflict question) {
    for (; state->uses & USE(EQUAL_WRITE); state = cf_state_at(visitor->history, state->next))
        if (state->use == CF_USE_EQUAL_WRITE && !is_unordered(visitor, state->record, CF_USE_WRITE, &question))
            return true;
    return false;
}

static bool find_conflict(const cf_visitor *visitor, const cf_state *state, cf_use use, cf_conflict *question) {
    const cf_history *history = visitor->history;
    if (use == CF_USE_EQUAL_WRITE) return false;
    if (state->write && is_unordered(visitor, state->write, CF_USE_WRITE, question) &&
        (cf_use_writes(use) || !follows_an_equal_write(visitor, state, *question)))
        return true;
    for (unsigned open = rivals[use]; state->uses & open; state = cf_state_at(history, state->next)) {
        const bool is_rival = open >> state->use & 1;
        // The writes that an access has seen come before whatever follows that access, with no fence.
        const bool has_seen = open & STRONG_WRITES && state->use != CF_USE_VOLATILE_READ &&
                              cf_record_at(history, state->record)->observes;
        if (!is_rival && !has_seen) continue;
        const bool is_ordered = !is_unordered(visitor, state->record, state->use, question);
        if (is_rival && !is_ordered) return true;
        if (has_seen && is_ordered) open &= ~STRONG_WRITES;
    }
    return false;
}

static bool is_written(const cf_state *state) {
    return state->write || state->uses & (STRONG_WRITES | USE(EQUAL_WRITE));
}

static bool is_needless(const cf_visitor *visitor, const cf_state *state, cf_use use) {
    const cf_record *earlier = cf_record_at(visitor->history, state->record),
                    *later = cf_record_at(visitor->history, visitor->record);
    if (!state->record || state->use != use || earlier->observes > later->observes) return false;
    if (is_surely_ordered(visitor, state->record)) return true;
    const bool is_of_same_agent = earlier->cluster == later->cluster && earlier->by.agent == later->by.agent;
    // A warp that reads a table all day would otherwise lengthen its lists without end.
    if (is_of_same_agent && state->length == UINT8_MAX) return true;
    return visitor->judge->supersedes(visitor, earlier,
                                      is_of_same_agent && cf_repeats(visitor->history, earlier, later));
}

static uint32_t state_after(cf_visitor *visitor, uint32_t from, cf_use use) {
    cf_history *history = visitor->history;
    const cf_state *state = cf_state_at(history, from);
    const bool is_hidden = cf_record_at(history, visitor->record)->is_hidden;
    if (visitor->leaves_no_record) return from;
    if (state->write == visitor->record || state->record == visitor->record) {
        visitor->overlaps_itself = true;
        if (use != CF_USE_WRITE || state->write == visitor->record) return from;
    }
    // Whatever would conflict with this access conflicts with the hidden one already.
    if (use != CF_USE_WRITE && use != CF_USE_EQUAL_WRITE && state->hidden_uses >> use & 1) return from;
    while (use != CF_USE_WRITE && is_needless(visitor, state, use)) state = cf_state_at(history, from = state->next);
    const uint32_t to = cf_add_state(history);
    visitor->has_run_out |= !to;
    if (!to) return from;
    cf_state *added = &history->states.items[to];
    state = cf_state_at(history, from);
    if (use == CF_USE_WRITE) {
        *added = (cf_state){.write = visitor->record};
        return to;
    }
    added->write = state->write;
    added->record = visitor->record;
    added->next = from;
    added->use = use;
    added->uses = state->uses | 1U << use;
    added->hidden_uses = state->hidden_uses | (unsigned)is_hidden << use;
    added->length = state->length + (state->length < UINT8_MAX);
    return to;
}

static cf_use use_in(const cf_visitor *visitor, const cf_state *state, unsigned circumstances) {
    const bool holds_a_value = is_written(state) || !(circumstances & CF_BYTES_START_UNWRITTEN);
    return circumstances & CF_BYTES_ARE_EQUAL && holds_a_value && !(state->uses & STRONG_WRITES) ? CF_USE_EQUAL_WRITE
                                                                                                 : visitor->use;
}

static bool reads_nothing(const cf_visitor *visitor, const cf_state *state, unsigned circumstances) {
    return circumstances & CF_BYTES_START_UNWRITTEN && !is_written(state) && visitor->use != CF_USE_WRITE &&
           visitor->judge->reads_unwritten;
}

void cf_remember_step(cf_visitor *visitor, uint32_t from, unsigned circumstances, struct cf_step *place) {
    // A tile's states lie evenly apart, so two that share a place would evict each other all the time.
    struct cf_step *neighbour = &visitor->steps[(size_t)(place - visitor->steps) ^ 1];
    const struct cf_step evicted = *place;
    *place = *neighbour;
    if (evicted.key) *neighbour = evicted;
    if (place->key == cf_step_key(from, circumstances)) return;
    const cf_state *state = cf_state_at(visitor->history, from);
    const cf_use use = use_in(visitor, state, circumstances);
    cf_conflict question = {.lanes = cf_record_at(visitor->history, visitor->record)->by.lanes};
    place->key = cf_step_key(from, circumstances);
    place->needs_look = reads_nothing(visitor, state, circumstances) || find_conflict(visitor, state, use, &question);
    place->to = state_after(visitor, from, use);
}

static bool look_at_cell(cf_visitor *visitor, uint32_t from, unsigned circumstances, uint64_t address, uint32_t size) {
    const cf_history *history = visitor->history;
    const cf_state state = *cf_state_at(history, from);
    const cf_record *record = cf_record_at(history, visitor->record);
    if (reads_nothing(visitor, &state, circumstances) && !visitor->judge->reads_unwritten(visitor, address, size))
        return false;
    if (!from) return true;
    for (uint32_t left = cf_lanes_at(history, record, address, size); left;) {
        cf_conflict question = {.lanes = record->size ? left & -left : left, .address = address, .size = size};
        left &= ~question.lanes;
        if (find_conflict(visitor, &state, use_in(visitor, &state, circumstances), &question))
            return visitor->judge->conflict(visitor, &question);
    }
    return true;
}

static bool leaves_equal(const cf_span *span, uint64_t address, uint32_t size) {
    const size_t offset = address - span->address;
    return span->before && span->before[offset] == span->after[offset] &&
           memcmp(span->before + offset, span->after + offset, size) == 0;
}

// Each cell is made no wider than a lane's share, and is judged by its own lanes and its own bytes.
static bool look_closely(cf_visitor *visitor, const cf_span *span, uint32_t *line, uint64_t address, uint32_t size,
                         unsigned circumstances) {
    cf_history *history = visitor->history;
    const unsigned lane_shift = (unsigned)__builtin_ctz(visitor->piece_size);
    if (cf_cell_shift(history, *line) > lane_shift && !cf_split_line(history, line, lane_shift)) {
        visitor->has_run_out = true;
        return false;
    }
    const unsigned shift = cf_cell_shift(history, *line);
    for (uint64_t at = address; at < address + size; at += 1U << shift) {
        uint32_t *cell = cf_cells_of(history, line) + (at % (1U << history->line_shift) >> shift);
        const unsigned own = circumstances | (leaves_equal(span, at, 1U << shift) ? CF_BYTES_ARE_EQUAL : 0);
        const struct cf_step *step = cf_step_from(visitor, *cell, own);
        if (step->needs_look && !look_at_cell(visitor, *cell, own, at, 1U << shift)) return false;
        *cell = step->to;
    }
    return true;
}

static bool visit_part_of_line(cf_visitor *visitor, const cf_span *span, uint32_t *line, uint64_t address,
                               uint32_t size, unsigned circumstances) {
    cf_history *history = visitor->history;
    const unsigned needed = (unsigned)__builtin_ctzll(address | size);
    if (cf_cell_shift(history, *line) > needed && !cf_split_line(history, line, needed)) {
        visitor->has_run_out = true;
        return false;
    }
    const unsigned shift = cf_cell_shift(history, *line);
    uint32_t *cells = cf_cells_of(history, line) + (address % (1U << history->line_shift) >> shift);
    for (uint32_t i = 0; i < size >> shift; i++) {
        const struct cf_step *step = cf_step_from(visitor, cells[i], circumstances);
        if (step->needs_look)
            return look_closely(visitor, span, line, address + (i << shift), size - (i << shift), circumstances);
        cells[i] = step->to;
    }
    return true;
}

enum { STRETCH = 16 };

// A tile's lines mostly share their state, and then take one step together.
static bool visit_stretch(cf_visitor *visitor, uint32_t lines[STRETCH], unsigned circumstances) {
    uint32_t line = lines[0], differences = 0;
    for (size_t i = 0; i < STRETCH; i++) differences |= lines[i] ^ line;
    if (differences || !cf_visit_line(visitor, &line, circumstances)) return false;
    for (size_t i = 0; i < STRETCH; i++) lines[i] = line;
    return true;
}

bool cf_visit(cf_visitor *visitor, const cf_span *span) {
    cf_history *history = visitor->history;
    const uint32_t line_bytes = 1U << history->line_shift;
    const unsigned circumstances = (leaves_equal(span, span->address, span->size) ? CF_BYTES_ARE_EQUAL : 0) |
                                   (span->starts_unwritten ? CF_BYTES_START_UNWRITTEN : 0);
    const uint64_t end = span->address + span->size;
    for (uint64_t at = span->address, next; at < end; at = next) {
        uint32_t *line = cf_line_at(history, at);
        next = CF_MIN(end, (at | (line_bytes - 1)) + 1);
        visitor->has_run_out |= !line;
        if (!line) return false;
        const uint32_t stretch_bytes = STRETCH * line_bytes;
        if (history->is_dense && next - at == line_bytes && end - at >= stretch_bytes &&
            !((at - span->address) & (stretch_bytes - 1)) && visit_stretch(visitor, line, circumstances)) {
            next = at + stretch_bytes;
            continue;
        }
        if (next - at == line_bytes && cf_visit_line(visitor, line, circumstances)) continue;
        if (!visit_part_of_line(visitor, span, line, at, (uint32_t)(next - at), circumstances)) return false;
    }
    return !visitor->has_run_out;
}

bool cf_has_been_written(cf_history *history, uint64_t address, uint32_t size) {
    const uint32_t line_bytes = 1U << history->line_shift;
    for (uint64_t at = address - address % line_bytes; at < address + size; at += line_bytes) {
        uint32_t *line = cf_line_at(history, at);
        if (!line || !*line) continue;
        const unsigned shift = cf_cell_shift(history, *line);
        const uint64_t first = CF_MAX(at, address) - at, last = CF_MIN(at + line_bytes, address + size) - 1 - at;
        for (uint64_t i = first >> shift; i <= last >> shift; i++)
            if (is_written(cf_state_at(history, cf_cells_of(history, line)[i]))) return true;
    }
    return false;
}
