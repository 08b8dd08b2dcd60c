#include "interp/machine/access.h"

#include "interp/machine/addresses.h"

void cf_lane_addresses(const cf_warp *warp, const cf_register *item, uint64_t out[CF_LANES]) {
    const uint32_t *narrow = warp->rows[item->row];
    const uint64_t *wide = (const uint64_t *)narrow, offset = (uint64_t)item->offset;
    if (item->bits > 32)
        for (size_t lane = 0; lane < CF_LANES; lane++) out[lane] = wide[lane] + offset;
    else
        for (size_t lane = 0; lane < CF_LANES; lane++) out[lane] = narrow[lane] + offset;
}

bool cf_report_misaligned(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t address,
                          size_t alignment) {
    return cf_fault(warp, statement, lane, CF_PTX_MISALIGNED,
                    "the address 0x%" PRIx64 " is misaligned: it must be a multiple of %zu", address, alignment);
}

static uint32_t lane_of(const cf_access *access, uint32_t piece) {
    return access->owner == CF_EACH_ITS_OWN ? piece : cf_first_lane(access->lanes);
}

static bool check_alignment(const cf_access *access) {
    const uint32_t alignment = access->alignment ? access->alignment : access->size;
    uint64_t all = 0;
    for (size_t i = 0; i < CF_LANES; i++) all |= access->addresses[i];
    CF_EACH_LANE(piece, all & (alignment - 1) ? access->pieces : 0) {
        const uint64_t address = access->addresses[piece];
        if (address & (alignment - 1))
            return cf_report_misaligned(access->warp, access->statement, lane_of(access, piece),
                                        access->space == CF_GLOBAL ? address : (uint32_t)address, alignment);
    }
    return true;
}

static bool is_one_run(const cf_access *access) {
    uint64_t differences = 0, expected = access->addresses[0];
    if (access->pieces != CF_ALL_LANES || access->addresses[1] != expected + access->size) return false;
    for (size_t i = 0; i < CF_LANES; i++, expected += access->size) differences |= access->addresses[i] ^ expected;
    return !differences;
}

static size_t join_all(const uint64_t addresses[CF_LANES], uint32_t size, cf_run runs[CF_LANES]) {
    cf_run *run = runs;
    for (uint32_t first = 0, end; first < CF_LANES; first = end, run++) {
        for (end = first + 1; end < CF_LANES && addresses[end] == addresses[end - 1] + size;) end++;
        run->address = addresses[first];
        run->size = (end - first) * size;
        run->offset = first * size;
    }
    return (size_t)(run - runs);
}

static size_t make_runs(const cf_access *access, bool joins, cf_run runs[CF_LANES]) {
    const uint32_t size = access->size;
    if (joins && is_one_run(access)) {
        runs[0] = (cf_run){access->addresses[0], CF_LANES * size};
        return 1;
    }
    // Chunks of shared memory that are not one run are swizzled, and the few neighbours among them are not worth
    // joining.
    joins &= access->space != CF_SHARED || (size != CF_CHUNK && size != 2 * CF_CHUNK);
    if (!joins && access->pieces == CF_ALL_LANES && !access->order) {
        for (uint32_t piece = 0; piece < CF_LANES; piece++) {
            runs[piece].address = access->addresses[piece];
            runs[piece].size = size;
            runs[piece].offset = piece * size;
        }
        return CF_LANES;
    }
    if (access->pieces == CF_ALL_LANES && !access->order) return join_all(access->addresses, size, runs);
    size_t count = 0;
    uint64_t next_address = 0;
    uint32_t next_piece = CF_LANES;
    for (uint32_t turn = 0; turn < CF_LANES; turn++) {
        const uint32_t piece = turn ^ access->order;
        if (!(access->pieces >> piece & 1)) continue;
        const uint64_t address = access->addresses[piece];
        if (joins && address == next_address && piece == next_piece) {
            runs[count - 1].size += size;
        } else {
            runs[count].address = address;
            runs[count].size = size;
            runs[count++].offset = piece * size;
        }
        next_address = address + size;
        next_piece = piece + 1;
    }
    return count;
}

static bool locate_global(const cf_access *access, cf_run *run) {
    cf_cluster *cluster = access->warp->cluster;
    const bool writes = access->kind != CF_READS;
    size_t place = 0;
    for (; place < CF_RECENT_REGIONS; place++) {
        const cf_ptx_region *region = cluster->recent[place].region;
        const uint64_t offset = run->address - region->address;
        if (offset < region->size && run->size <= region->size - offset && !(writes && region->read_only)) break;
    }
    if (place == CF_RECENT_REGIONS) {
        cf_allocation *allocation;
        const cf_ptx_region *region = cf_region_at(cluster->grid, run->address, run->size, writes, &allocation);
        if (!region) return false;
        place = cluster->region_misses++ % CF_RECENT_REGIONS;
        cluster->recent[place].region = region;
        cluster->recent[place].allocation = allocation;
    }
    run->region = cluster->recent[place].region;
    run->allocation = cluster->recent[place].allocation;
    run->bytes = (uint8_t *)run->region->data + (run->address - run->region->address);
    return true;
}

static bool locate_in_one_block(uint8_t *memory, const uint32_t *ends, cf_run *runs, size_t count) {
    int64_t room = 0; // Its sign says whether any run ends past its variable.
    for (cf_run *run = runs; run < runs + count; run++) {
        run->bytes = memory + run->address;
        run->allocation = NULL;
        room |= (int64_t)(ends[run->address / CF_CHUNK] - run->address - run->size);
    }
    return room >= 0;
}

// Mostly all runs lie in the block of the first. Those in tensor memory are within bounds already.
static bool locate_all_shared(const cf_access *access, cf_run *runs, size_t count) {
    const cf_cluster *cluster = access->warp->cluster;
    const uint32_t block_bytes = cluster->grid->shared_bytes, *ends = cluster->grid->shared_ends;
    uint8_t *memory = cluster->shared;
    const bool is_in_tensor_memory = count && runs->address >= (uint64_t)cluster->grid->blocks * block_bytes;
    if (cluster->grid->blocks == 1 && !is_in_tensor_memory) return locate_in_one_block(memory, ends, runs, count);
    uint32_t block_start = 0;
    for (cf_run *run = runs; run < runs + count; run++) {
        const uint32_t address = (uint32_t)run->address;
        run->bytes = memory + address;
        run->allocation = NULL;
        if (is_in_tensor_memory) continue;
        if (address - block_start >= block_bytes) block_start = address - address % block_bytes;
        const uint32_t own = address - block_start;
        if (own + run->size > ends[own / CF_CHUNK]) return false;
    }
    return true;
}

static bool locate_all(const cf_access *access, cf_run *runs, size_t count) {
    if (access->space == CF_SHARED) return locate_all_shared(access, runs, count);
    for (cf_run *run = runs; run < runs + count; run++) {
        run->allocation = NULL;
        if (access->space == CF_LOCAL)
            run->bytes = access->warp->cluster->local + run->address;
        else if (!locate_global(access, run))
            return false;
    }
    return true;
}

cf_text cf_piece_outside_text(const cf_access *access, const cf_run *run) {
    const cf_grid *grid = access->warp->cluster->grid;
    const uint64_t address = access->space == CF_SHARED ? run->address % grid->shared_bytes : run->address;
    return cf_outside_text(grid, access->space, address, access->size, access->kind != CF_READS);
}

static bool report_outside(const cf_access *access, const cf_run *run) {
    return cf_fault(access->warp, access->statement, lane_of(access, run->offset / access->size), CF_PTX_OUT_OF_BOUNDS,
                    "%s", cf_piece_outside_text(access, run).text);
}

// A constant size lets the compiler inline the copy.
static inline void copy(void *to, const void *from, size_t size) {
    switch (size) {
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    case 16: memcpy(to, from, 16); break;
    default: memcpy(to, from, size);
    }
}

static bool read_runs(const cf_access *access) {
    cf_journal *journal = access->warp->cluster->journal;
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) {
        uint8_t *to = access->data + run->offset;
        copy(to, run->bytes, run->size);
        if (access->space == CF_GLOBAL && cf_journal_may_hold(journal, run->bytes, run->size) &&
            !cf_journal_overlay(journal, run->bytes, to, run->size))
            return cf_out_of_memory(access->warp->cluster);
    }
    if (access->is_broadcast) cf_repeat_first_piece(access->data, access->size);
    return true;
}

// Gives whether it wrote.
static bool update_piece(const cf_access *access, uint8_t *memory, uint32_t offset) {
    _Alignas(8) uint8_t old[CF_CHUNK];
    const bool writes = !access->compared || memcmp(memory, access->compared + offset, access->size) == 0;
    memcpy(old, memory, access->size);
    if (writes) access->reducer->apply(access->reducer, memory, access->data + offset, access->size);
    access->warp->cluster->changes += access->space == CF_GLOBAL && memcmp(old, memory, access->size) != 0;
    memcpy(access->data + offset, old, access->size);
    return writes;
}

static void mark_written(const cf_run *run) {
    if (run->allocation) cf_mark_written(run->allocation, run->address - run->region->address, run->size);
}

static bool write_runs(const cf_access *access) {
    cf_cluster *cluster = access->warp->cluster;
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) {
        const uint8_t *from = access->data + run->offset;
        if (access->space == CF_GLOBAL && !cluster->has_turn) {
            const cf_journal_entry entry = {.to = run->bytes,
                                            .allocation =
                                                run->allocation && run->allocation->written ? run->allocation : NULL,
                                            .size = run->size};
            cluster->changes++;
            if (!cf_journal_write(cluster->journal, run->region, entry, from, access->reducer))
                return cf_out_of_memory(cluster);
            continue;
        }
        if (access->space == CF_GLOBAL) {
            cluster->changes += access->reducer || memcmp(run->bytes, from, run->size) != 0;
            mark_written(run);
        }
        if (access->reducer)
            access->reducer->apply(access->reducer, run->bytes, from, run->size);
        else
            copy(run->bytes, from, run->size);
    }
    return true;
}

static bool tell(const cf_access *access) {
    const cf_watcher *watcher = access->warp->cluster->grid->watcher;
    return !watcher || !access->pieces || watcher->access(access);
}

// The watcher hears of an atomic afterwards, since a compare and swap that fails is only a read.
static bool update_and_observe(const cf_access *access) {
    uint32_t wrote = 0;
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++)
        for (uint32_t done = 0; done < run->size; done += access->size)
            wrote |= (uint32_t)update_piece(access, run->bytes + done, run->offset + done)
                     << (run->offset + done) / access->size;
    const cf_access_kind kinds[] = {CF_UPDATES, CF_READS};
    for (size_t i = 0; i < CF_COUNT(kinds); i++) {
        cf_run runs[CF_LANES];
        cf_access part = *access;
        part.kind = kinds[i];
        part.lanes = part.pieces = part.kind == CF_UPDATES ? wrote : access->pieces & ~wrote;
        if (part.pieces && part.pieces != access->pieces) {
            part.runs = runs;
            part.run_count = make_runs(&part, false, runs);
            locate_all(&part, runs, part.run_count);
        }
        if (!tell(&part)) return false;
    }
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) mark_written(run);
    return true;
}

// A swizzled tile, whose runs are single chunks of shared memory or pairs of them.
CF_INLINE bool move_chunks(const cf_access *access, size_t size) {
    uint8_t *data = access->data;
    const cf_run *runs = access->runs;
    const bool reads = access->kind == CF_READS;
    for (size_t i = 0; reads && i < CF_LANES; i++) memcpy(data + runs[i].offset, runs[i].bytes, size);
    for (size_t i = 0; !reads && i < CF_LANES; i++) memcpy(runs[i].bytes, data + runs[i].offset, size);
    return true;
}

// LLVM widens a load to an aligned one that ends past its buffer, and drops the extra bytes. It stays within a page.
static bool locate_overhang(cf_access *access, cf_run *run) {
    if (access->statement->form->opcode != CF_OP_LD) return false;
    for (cf_run start = *run; --start.size;) {
        if (!locate_all(access, &start, 1)) continue;
        memset(access->data + run->offset, 0, run->size);
        access->overhanging |= 1U << (run - access->runs);
        *run = start;
        return true;
    }
    return false;
}

// Compilers load a scalar in every lane.
static bool is_broadcast(const cf_access *access) {
    const bool is_plain_load = access->kind == CF_READS && access->owner == CF_EACH_ITS_OWN && !access->observes;
    if (!is_plain_load || access->pieces != CF_ALL_LANES || access->addresses[1] != access->addresses[0]) return false;
    uint64_t differences = 0;
    for (size_t i = 0; i < CF_LANES; i++) differences |= access->addresses[i] ^ access->addresses[0];
    return !differences;
}

void cf_repeat_first_piece(uint8_t *data, size_t size) {
    for (size_t filled = size; filled < CF_LANES * size; filled *= 2) memcpy(data + filled, data, filled);
}

// The access is in one of the three spaces that a watcher knows.
static bool transfer_located(const cf_access *asked, const uint64_t *places) {
    cf_cluster *cluster = asked->warp->cluster;
    cf_run runs[CF_LANES];
    cf_access located = *asked, *access = &located;
    access->addresses = places;
    access->runs = runs;
    access->is_broadcast = is_broadcast(access);
    if (access->is_broadcast) runs[0] = (cf_run){places[0], access->size};
    access->run_count = access->is_broadcast ? 1 : make_runs(access, true, runs);
    if (!locate_all(access, runs, access->run_count)) {
        access->is_broadcast = false;
        // Pieces that lie side by side may still be in different regions.
        access->run_count = make_runs(access, false, runs);
        for (cf_run *run = runs; run < runs + access->run_count; run++)
            if (!locate_all(access, run, 1) && !locate_overhang(access, run)) return report_outside(access, run);
    }
    if (access->space == CF_GLOBAL) cluster->journal->runs += access->run_count;
    if (access->kind == CF_UPDATES && access->observes) return update_and_observe(access);
    if (!tell(access)) return false;
    const bool is_scattered = access->space == CF_SHARED && access->run_count == CF_LANES && !access->reducer;
    if (is_scattered && access->size == CF_CHUNK) return move_chunks(access, CF_CHUNK);
    if (is_scattered && access->size == 2 * CF_CHUNK) return move_chunks(access, (size_t)2 * CF_CHUNK);
    return access->kind == CF_READS || access->kind == CF_PEEKS ? read_runs(access) : write_runs(access);
}

static bool place_in_shared(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint32_t address,
                            bool reaches_peers, uint32_t size, uint64_t *out) {
    const cf_grid *grid = warp->cluster->grid;
    const uint32_t rank = address >> CF_RANK_SHIFT, own = address % (1U << CF_RANK_SHIFT);
    const bool is_reachable = reaches_peers ? rank < grid->blocks : rank == 0 || rank == warp->block->rank;
    *out = (uint64_t)(reaches_peers ? rank : warp->block->rank) * grid->shared_bytes + own;
    return (is_reachable && own < grid->shared_bytes) ||
           cf_fault(warp, statement, lane, CF_PTX_OUT_OF_BOUNDS, "%s",
                    cf_outside_text(grid, CF_SHARED, address, size, false).text);
}

// Mostly all pieces lie in the block of the first.
static bool transfer_shared(const cf_access *access) {
    const cf_grid *grid = access->warp->cluster->grid;
    const uint32_t own_rank = access->warp->block->rank, block_bytes = grid->shared_bytes;
    const uint32_t named = (uint32_t)access->addresses[cf_first_lane(access->pieces)] >> CF_RANK_SHIFT;
    const uint32_t rank = access->reaches_peers ? named : own_rank, start = rank * block_bytes;
    uint64_t places[CF_LANES];
    uint32_t beyond = rank >= grid->blocks || (named && named != rank);
    for (size_t i = 0; i < CF_LANES; i++) {
        const uint32_t own = (uint32_t)access->addresses[i] - (named << CF_RANK_SHIFT);
        places[i] = start + own;
        beyond |= own >= block_bytes;
    }
    CF_EACH_LANE(piece, beyond ? access->pieces : 0) {
        if (!place_in_shared(access->warp, access->statement, lane_of(access, piece),
                             (uint32_t)access->addresses[piece], access->reaches_peers, access->size, &places[piece]))
            return false;
    }
    return transfer_located(access, places);
}

static bool transfer_local(const cf_access *access) {
    const cf_warp *warp = access->warp;
    uint64_t places[CF_LANES] = {0};
    CF_EACH_LANE(piece, access->pieces) {
        const uint32_t lane = lane_of(access, piece), address = (uint32_t)access->addresses[piece];
        if ((uint64_t)address + access->size > warp->stack_top[lane])
            return cf_fault(access->warp, access->statement, lane, CF_PTX_OUT_OF_BOUNDS,
                            "%" PRIu32 " bytes at the local address %#" PRIx32
                            " are out of bounds: the thread has %" PRIu32,
                            access->size, address, warp->stack_top[lane]);
        places[piece] = cf_local_start(warp, lane) + address;
    }
    return transfer_located(access, places);
}

static bool must_take_turn(const cf_access *access) {
    const bool is_strong = access->kind == CF_UPDATES || cf_is_strong(access->statement->form);
    return access->observes || (is_strong && access->warp->cluster->grid->plan->observes_global);
}

static bool transfer_in(cf_access access, cf_space space, uint32_t pieces) {
    if (!pieces) return true;
    access.space = space;
    access.pieces = pieces;
    if (access.owner == CF_EACH_ITS_OWN) access.lanes = pieces;
    if (space == CF_GLOBAL && must_take_turn(&access) && !cf_take_turn(access.warp)) return false;
    if (!check_alignment(&access)) return false;
    if (space == CF_SHARED) return transfer_shared(&access);
    if (space == CF_LOCAL) return transfer_local(&access);
    cf_reducer reducer;
    if (access.reducer) {
        // In global memory an atomic f32 addition flushes subnormals. In shared memory it is a loop around a plain one.
        reducer = *access.reducer;
        reducer.flushes = reducer.dtype == CF_F32;
        access.reducer = &reducer;
    }
    return transfer_located(&access, access.addresses);
}

// A function's parameters lie in its local frame. The kernel's, and the constants, are regions like any other.
static bool transfer_generic(cf_access access) {
    uint64_t generic[CF_LANES] = {0};
    uint32_t shared = 0, local = 0;
    CF_EACH_LANE(piece, access.pieces) {
        generic[piece] = cf_to_generic(access.space, access.addresses[piece]);
        const cf_space space = cf_space_of(generic[piece]);
        const bool is_in_frame = space == CF_PARAM && (uint32_t)generic[piece] < CF_KERNEL_PARAMETERS_START;
        shared |= (uint32_t)(space == CF_SHARED) << piece;
        local |= (uint32_t)(space == CF_LOCAL || is_in_frame) << piece;
    }
    access.addresses = generic;
    access.reaches_peers = true;
    return transfer_in(access, CF_GLOBAL, access.pieces & ~shared & ~local) && transfer_in(access, CF_SHARED, shared) &&
           transfer_in(access, CF_LOCAL, local);
}

static void transfer_masks(const cf_access *access) {
    const cf_cluster *cluster = access->warp->cluster;
    const size_t start = (size_t)(access->data - cluster->scratch);
    uint8_t *masks = cluster->on_masks->scratch + start;
    size_t *end = cluster->on_masks->end;
    CF_EACH_LANE(piece, access->pieces) {
        const size_t offset = (size_t)piece * access->size;
        *end = CF_MAX(*end, start + offset + access->size);
        if (access->kind == CF_READS)
            memcpy(access->data + offset, masks + offset, access->size);
        else
            memcpy(masks + offset, access->data + offset, access->size);
    }
}

bool cf_transfer(const cf_access *access) {
    if (access->warp->cluster->on_masks) {
        transfer_masks(access);
        return true;
    }
    if (access->space == CF_TENSOR) { // Its addresses are places already, and within bounds.
        cf_access on_chip = *access;
        on_chip.space = CF_SHARED;
        return !access->pieces || transfer_located(&on_chip, on_chip.addresses);
    }
    const bool is_plain = access->space == CF_GLOBAL || access->space == CF_SHARED || access->space == CF_LOCAL;
    return is_plain ? transfer_in(*access, access->space, access->pieces) : transfer_generic(*access);
}

bool cf_finish_batch(cf_batch *batch) {
    cf_access *access = &batch->access;
    if (!batch->count) return true;
    access->addresses = batch->addresses;
    access->pieces = CF_ALL_LANES >> (CF_LANES - batch->count);
    if (!cf_transfer(access)) return false;
    access->data += (size_t)batch->count * access->size;
    batch->count = 0;
    return true;
}

bool cf_read_one(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t address, uint32_t size,
                 void *to) {
    const uint64_t addresses[CF_LANES] = {address};
    return cf_transfer(&(cf_access){.warp = warp,
                                    .statement = statement,
                                    .lanes = 1U << lane,
                                    .kind = CF_READS,
                                    .owner = CF_ALL_TOGETHER,
                                    .pieces = 1,
                                    .size = size,
                                    .addresses = addresses,
                                    .data = to});
}

bool cf_shared_place(cf_warp *warp, const cf_statement *statement, uint32_t lane, cf_space space, uint64_t address,
                     uint32_t size, uint32_t *out) {
    if (space == CF_GENERIC && cf_space_of(address) != CF_SHARED)
        return cf_fault(warp, statement, lane, CF_PTX_OUT_OF_BOUNDS,
                        "the address 0x%" PRIx64 " is not in shared memory", address);
    const bool reaches_peers = space == CF_GENERIC || statement->form->space == CF_M_SHARED_CLUSTER;
    uint64_t place;
    const bool found = place_in_shared(warp, statement, lane, (uint32_t)address, reaches_peers, size, &place);
    *out = (uint32_t)place;
    return found;
}
