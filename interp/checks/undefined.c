// Undefined values in memory. A value is undefined if nothing wrote it, if its read raced, or if it lies outside its
// view. That is a fault only once it decides a result, an address or a branch.
#include "interp/checks/state.h"
#include "interp/machine/access.h"
#include "interp/machine/cluster.h"

#include <stdlib.h>

uint8_t cf_cause_for(cf_watched *watched, uint32_t first, uint32_t second, cf_ptx_fault kind, bool *out_is_new) {
    *out_is_new = false;
    size_t of_kind = 0;
    for (size_t number = watched->causes.count; number > 0; number--) {
        const cf_cause *cause = &watched->causes.items[number - 1];
        if (cause->finding.fault != kind) continue;
        if (cause->statements[0] == first && cause->statements[1] == second) return (uint8_t)number;
        of_kind = number;
    }
    // Near the end of the numbers, a cause is told as the first of its kind.
    if (of_kind && watched->causes.count >= UINT8_MAX - CF_PTX_FAULT_COUNT) return (uint8_t)of_kind;
    *out_is_new = true;
    return CF_PUSH(watched->causes, (cf_cause){{kind}, {first, second}}) ? (uint8_t)watched->causes.count : 0;
}

void cf_free_undefined(cf_undefined *undefined) {
    free(undefined->detours.items);
    free(undefined->strays.items);
    free(undefined->rows);
    free(undefined->shared);
    free(undefined->local);
    free(undefined->scratch);
    free(undefined->row_causes);
    free(undefined->shared_causes);
    free(undefined->local_causes);
}

static bool make_zeros(void *pointer, size_t size) {
    void **bytes = pointer;
    if (*bytes) memset(*bytes, 0, size);
    if (!*bytes) *bytes = calloc(size + 1, 1);
    return *bytes;
}

bool cf_start_following(cf_cluster *cluster) {
    const cf_grid *grid = cluster->grid;
    cf_undefined *undefined = &((cf_watched *)cluster->watched)->undefined;
    if (undefined->is_following) return true;
    const size_t rows = cf_cluster_warps(grid) * (grid->kernel->row_count + CF_SPARE_ROWS);
    const size_t shared = grid->on_chip_bytes;
    const size_t local = cf_cluster_warps(grid) * CF_LANES * grid->local_bytes;
    if (!undefined->scratch) undefined->scratch = calloc(CF_SCRATCH_BYTES, 1);
    if (!undefined->scratch || !make_zeros(&undefined->rows, rows * sizeof *undefined->rows) ||
        !make_zeros(&undefined->row_causes, rows) || !make_zeros(&undefined->shared, shared) ||
        !make_zeros(&undefined->shared_causes, shared / CF_CHUNK) || !make_zeros(&undefined->local, local) ||
        !make_zeros(&undefined->local_causes, local / CF_CHUNK))
        return cf_out_of_memory(cluster);
    memset(undefined->scratch, 0, undefined->scratch_end);
    undefined->scratch_end = undefined->spoilt_lanes = 0;
    undefined->strays.count = 0;
    undefined->is_following = true;
    cf_watch_everything(cluster);
    return true;
}

// A read of unwritten memory may be one that came too early. The write that follows would give the better account, so
// the cluster goes on for a while.
bool cf_decide(cf_warp *warp, const cf_statement *statement, uint8_t cause, const char *what) {
    cf_cluster *cluster = warp->cluster;
    cf_watched *watched = cluster->watched;
    cf_finding finding = *cf_finding_of(watched, cause);
    const bool is_unwritten = finding.fault == CF_PTX_UNWRITTEN_SHARED || finding.fault == CF_PTX_UNWRITTEN_GLOBAL;
    if (is_unwritten && watched->undefined.decided.fault) return true;
    const cf_error told = finding.error;
    cf_error_hint(&finding.error, "%s%sthe value decides %s, in %s", told.hint, told.hint[0] ? "; " : "", what,
                  cf_statement_name(cluster->grid->kernel, statement).text);
    if (!is_unwritten) return cf_stop_with(cluster, &finding);
    watched->undefined.decided = finding;
    watched->undefined.decided_at = cluster->now;
    return true;
}

// Where the masks of the access's data are, or NULL if it has none.
static uint8_t *masks_of_data(const cf_access *access) {
    const cf_cluster *cluster = access->warp->cluster;
    const size_t offset = (uintptr_t)access->data - (uintptr_t)cluster->scratch;
    const size_t size = cluster->grid->plan->moves_tiles ? CF_SCRATCH_BYTES : CF_SMALL_SCRATCH_BYTES;
    return offset < size ? cf_watched_of(access->warp)->undefined.scratch + offset : NULL;
}

static void note_masks(cf_undefined *undefined, const uint8_t *end, uint8_t cause) {
    undefined->scratch_end = CF_MAX(undefined->scratch_end, (size_t)(end - undefined->scratch));
    undefined->scratch_cause = cause;
}

bool cf_spoil_shared(cf_cluster *cluster, uint64_t address, uint32_t size, uint8_t cause) {
    if (!cf_start_following(cluster)) return false;
    cf_undefined *undefined = &((cf_watched *)cluster->watched)->undefined;
    const size_t first = address / CF_CHUNK, last = (address + size - 1) / CF_CHUNK;
    memset(undefined->shared + address, UINT8_MAX, size);
    memset(undefined->shared_causes + first, cause, last - first + 1);
    return true;
}

bool cf_spoil_lanes(cf_warp *warp, uint32_t lanes, uint8_t cause) {
    if (!cf_start_following(warp->cluster)) return false;
    cf_watched_of(warp)->undefined.spoilt_lanes |= lanes;
    cf_watched_of(warp)->undefined.scratch_cause = cause;
    return true;
}

static bool spoil_update(const cf_access *access, uint64_t address, uint32_t size, uint32_t piece, uint8_t cause) {
    if (!cf_spoil_lanes(access->warp, 1U << piece, cause)) return false;
    if (access->reducer->operation == CF_M_EXCH) return true;
    if (access->space == CF_GLOBAL) return cf_decide(access->warp, access->statement, cause, "a result");
    return cf_spoil_shared(access->warp->cluster, address, size, cause);
}

bool cf_spoil(const cf_access *access, const cf_run *run, uint64_t address, uint32_t size, uint8_t cause) {
    if (!cf_start_following(access->warp->cluster)) return false;
    const uint32_t offset = (uint32_t)(run->offset + (address - run->address));
    if (access->reducer) return spoil_update(access, address, size, offset / access->size, cause);
    uint8_t *masks = masks_of_data(access);
    if (!masks) return cf_decide(access->warp, access->statement, cause, "what the instruction does");
    memset(masks + offset, UINT8_MAX, size);
    note_masks(&cf_watched_of(access->warp)->undefined, masks + offset + size, cause);
    return true;
}

// An instruction may read into the same scratch memory more than once.
void cf_begin_following_access(const cf_access *access) {
    const cf_undefined *undefined = &cf_watched_of(access->warp)->undefined;
    uint8_t *masks = access->kind == CF_READS && undefined->scratch_end ? masks_of_data(access) : NULL;
    for (size_t i = 0; masks && i < access->run_count; i++)
        memset(masks + access->runs[i].offset, 0, access->runs[i].size);
}

// The size, if no byte is set.
static size_t first_set(const uint8_t *masks, size_t size) {
    uint8_t any = 0;
    for (size_t i = 0; i < size; i++) any |= masks[i];
    size_t first = 0;
    while (any && !masks[first]) first++;
    return any ? first : size;
}

static bool follow_read(const cf_access *access, const cf_run *run, const uint8_t *held, const uint8_t *causes) {
    cf_undefined *undefined = &cf_watched_of(access->warp)->undefined;
    const size_t first = first_set(held, run->size);
    if (first == run->size) return true;
    const uint8_t cause = causes[(run->address + first) / CF_CHUNK];
    uint8_t *masks = masks_of_data(access);
    if (access->reducer) {
        for (size_t i = first; i < run->size; i++)
            undefined->spoilt_lanes |= (uint32_t)(held[i] != 0) << (run->offset + i) / access->size;
        undefined->scratch_cause = cause;
        return true;
    }
    if (!masks) return cf_decide(access->warp, access->statement, cause, "what the instruction does");
    for (size_t i = first; i < run->size; i++) masks[run->offset + i] |= held[i];
    note_masks(undefined, masks + run->offset + run->size, cause);
    return true;
}

// A store of a bit field puts the byte's other bits back as it read them. Global memory has no record of single bits,
// so the byte then counts as written.
static bool stores_bit_field(const cf_access *access, const uint8_t *masks, size_t size) {
    const cf_watched *watched = cf_watched_of(access->warp);
    const cf_cause *cause = &watched->causes.items[watched->undefined.scratch_cause - 1];
    const cf_statement *store = access->statement, *load = &watched->checker->grid->kernel->code[cause->statements[0]];
    if (cause->finding.fault != CF_PTX_UNWRITTEN_GLOBAL || store->form->opcode != CF_OP_ST ||
        load->form->opcode != CF_OP_LD)
        return false;
    const cf_register *to = cf_items(store, CF_O_ADDRESS), *from = cf_items(load, CF_O_ADDRESS);
    return to->row == from->row && to->offset == from->offset && !memchr(masks, UINT8_MAX, size);
}

static bool follow_write(const cf_access *access, const cf_run *run, uint8_t *held, uint8_t *causes) {
    const cf_undefined *undefined = &cf_watched_of(access->warp)->undefined;
    const uint8_t *masks = undefined->scratch_end ? masks_of_data(access) : NULL;
    const bool is_defined = !masks || first_set(masks + run->offset, run->size) == run->size;
    if (!is_defined && access->space == CF_GLOBAL && stores_bit_field(access, masks + run->offset, run->size))
        return true;
    // A call passes its arguments on without their masks.
    const bool leaves = !held || access->reducer || access->statement->form->spaces[0] == CF_PARAM;
    if (!is_defined && leaves)
        return cf_decide(access->warp, access->statement, undefined->scratch_cause,
                         held && !access->reducer ? "an argument" : "a result");
    if (!held || (access->reducer && access->reducer->operation != CF_M_EXCH)) return true;
    if (is_defined) {
        memset(held, 0, run->size);
        return true;
    }
    memcpy(held, masks + run->offset, run->size);
    const size_t first = run->address / CF_CHUNK, last = (run->address + run->size - 1) / CF_CHUNK;
    memset(causes + first, undefined->scratch_cause, last - first + 1);
    return true;
}

bool cf_follow_access(const cf_access *access) {
    cf_undefined *undefined = &cf_watched_of(access->warp)->undefined;
    uint8_t *all = access->space == CF_SHARED ? undefined->shared : undefined->local;
    uint8_t *causes = access->space == CF_SHARED ? undefined->shared_causes : undefined->local_causes;
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) {
        uint8_t *held = access->space == CF_GLOBAL ? NULL : all + run->address;
        if (held && access->kind != CF_WRITES && !follow_read(access, run, held, causes)) return false;
        if ((access->kind == CF_WRITES || access->kind == CF_UPDATES) && !follow_write(access, run, held, causes))
            return false;
    }
    uint8_t *masks = access->is_broadcast && undefined->scratch_end ? masks_of_data(access) : NULL;
    if (masks) {
        cf_repeat_first_piece(masks, access->size);
        note_masks(undefined, masks + (size_t)CF_LANES * access->size, undefined->scratch_cause);
    }
    return true;
}
