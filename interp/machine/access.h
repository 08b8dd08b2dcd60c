// A warp's accesses to any state space. Each function returns false with the cluster stopped.
#pragma once

#include "interp/machine/fault.h"

// The generic address of one in the space. Narrow spaces see only the low 32 bits, as on a GPU.
static inline uint64_t cf_to_generic(cf_space space, uint64_t address) {
    return cf_window(space) ? cf_window(space) + (uint32_t)address : address;
}

// An access by each lane, in the first state space that the statement names. The caller adds the rest.
static inline cf_access cf_access_by(cf_warp *warp, const cf_statement *statement, uint32_t lanes,
                                     cf_access_kind kind) {
    return (cf_access){.warp = warp,
                       .statement = statement,
                       .lanes = lanes,
                       .pieces = lanes,
                       .kind = kind,
                       .space = statement->form->spaces[0],
                       .reaches_peers = statement->form->space == CF_M_SHARED_CLUSTER};
}

// Each lane's value of an address operand.
void cf_lane_addresses(const cf_warp *warp, const cf_register *item, uint64_t out[CF_LANES]);

// Checks the alignment and the bounds, tells the watcher, and moves the bytes. A watcher sees global addresses as the
// kernel does, and shared and local ones as places in the cluster's `shared` and `local`.
//
// An access that other clusters may observe first takes the turn, so its handler must have changed nothing yet.
bool cf_transfer(const cf_access *access);

// Any number of pieces that lanes access together, and whose data lie one after another. Set the access, add each
// piece's address, and finish.
typedef struct {
    cf_access access;
    uint64_t addresses[CF_LANES];
    uint32_t count;
} cf_batch;

bool cf_finish_batch(cf_batch *batch);
static inline bool cf_add_to_batch(cf_batch *batch, uint64_t address) {
    batch->addresses[batch->count++] = address;
    return batch->count < CF_LANES || cf_finish_batch(batch);
}

// One piece, for one lane, at a generic address. It must be defined.
bool cf_read_one(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t address, uint32_t size,
                 void *to);

// The place in the cluster's shared memory of an address in the statement's space, which may be the generic one.
bool cf_shared_place(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_space space, uint64_t address,
                     uint32_t size, uint32_t *out);

// For a handler that makes several transfers, of which a later one would have to wait for the turn.
static inline bool cf_prepare_to_reduce(cf_warp *warp) {
    return !warp->cluster->grid->plan->observes_global || cf_take_turn(warp);
}

// Gives each lane a copy.
void cf_repeat_first_piece(uint8_t *data, size_t size);

// Why the piece that starts a run is out of bounds.
cf_text cf_piece_outside_text(const cf_access *access, const cf_run *run);
bool cf_report_misaligned(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t address,
                          size_t alignment);
