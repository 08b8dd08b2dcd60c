// What a launch's arguments point to: which memory the kernel may write, and whether it keeps to each view.
#include "interp/checks/state.h"
#include "interp/machine/access.h"
#include "interp/machine/addresses.h"

static const cf_ptx_view *view_of(const cf_grid *grid, cf_pointer_source source) {
    const cf_ptx_launch *launch = grid->launch;
    const cf_declarations *parameters = &grid->kernel->routines->function->parameters;
    for (const cf_ptx_view *view = launch->views; view < launch->views + launch->view_count; view++) {
        if (view->parameter >= parameters->count || source.size != sizeof view->address) continue;
        const cf_declaration *parameter = &parameters->items[view->parameter];
        if (parameter->address == CF_KERNEL_PARAMETERS_START + source.offset && parameter->size == source.size)
            return view;
    }
    return NULL;
}

// Whether its elements fill its span.
static bool is_dense(const cf_ptx_view *view) {
    uint64_t filled = 1;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t axis = 0; axis < view->rank; axis++) {
            if (view->strides[axis] != filled || view->extents[axis] < 2) continue;
            filled *= view->extents[axis];
            has_grown = true;
        }
    }
    return filled * view->element_size == cf_view_span(view);
}

// Gives whether any word of the source points into a region, and adds those regions if they are `written`.
static bool resolve(cf_checker *checker, cf_pointer_source source, bool written, bool *has_room) {
    const cf_grid *grid = checker->grid;
    const size_t end = CF_MIN((size_t)source.offset + source.size, grid->parameters->size);
    bool points = false;
    for (size_t at = cf_round_up(source.offset, sizeof(uint64_t)); at + sizeof(uint64_t) <= end;
         at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)grid->parameters->data + at, sizeof word);
        const cf_ptx_region *region = cf_region_at(grid, word, 1, false, &(cf_allocation *){0});
        points |= region != NULL;
        if (region && written && !cf_may_be_written(checker, word))
            *has_room &=
                CF_PUSH(checker->writable, (cf_address_range){region->address, region->address + region->size});
    }
    return points;
}

bool cf_find_arguments(cf_checker *checker) {
    // A longer list would be slower to search than the histories that it saves.
    enum { MOST_RANGES = 16 };
    const cf_traits *traits = checker->traits;
    uint64_t written = 0, pointing = 0;
    bool has_room = true;
    for (size_t i = 0; i < traits->store_count; i++) written |= traits->stores[i];
    for (size_t i = 0; i < traits->source_count; i++) {
        const cf_ptx_view *view = checker->views[i] = view_of(checker->grid, traits->sources[i]);
        const uint64_t bit = resolve(checker, traits->sources[i], written >> i & 1, &has_room) ? UINT64_C(1) << i : 0;
        pointing |= bit;
        if (view) checker->spans[i] = cf_view_span(view);
        if (view && is_dense(view)) checker->dense_views |= UINT64_C(1) << i;
        if (view) checker->viewed_sources |= UINT64_C(1) << i;
    }
    checker->viewless_sources = (pointing & ~checker->viewed_sources) | CF_FROM_ELSEWHERE;
    // A dependent launch is held against all reads of the one before, and the other way round.
    checker->may_write_anywhere = written & CF_FROM_ELSEWHERE || checker->writable.count > MOST_RANGES ||
                                  traits->starts_dependents || checker->past->kernel;
    // Where no source is a pointer, they are offsets to one that was loaded.
    for (size_t i = 0; i < traits->store_count; i++) checker->may_write_anywhere |= !(traits->stores[i] & pointing);
    return has_room;
}

bool cf_may_be_written(const cf_checker *checker, uint64_t address) {
    for (size_t i = 0; i < checker->writable.count; i++)
        if (address >= checker->writable.items[i].start && address < checker->writable.items[i].end) return true;
    return checker->may_write_anywhere;
}

// How many of the bytes, from the first on, are the view's.
static uint64_t bytes_inside(const cf_checker *checker, size_t source, uint64_t address) {
    const cf_ptx_view *view = checker->views[source];
    const uint64_t offset = address - view->address;
    uint64_t index[CF_MAX_VIEW_RANK], elements = 1;
    if (offset >= checker->spans[source]) return 0;
    if (checker->dense_views >> source & 1) return checker->spans[source] - offset;
    if (!cf_index_in_view(view, address, index)) return 0;
    for (size_t axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 1) elements = CF_MAX(elements, view->extents[axis] - index[axis]);
    return elements * view->element_size - offset % view->element_size;
}

static void describe_stray(cf_finding *out, const cf_access *access, const cf_run *run, uint64_t address,
                           size_t source) {
    const cf_checker *checker = cf_watched_of(access->warp)->checker;
    const cf_ptx_view *view = checker->views[source];
    const char *name = view->name ? view->name : "its argument", *verb = access->kind == CF_READS ? "read" : "write";
    const uint32_t piece = (uint32_t)(run->offset + (address - run->address)) / access->size;
    const cf_site site =
        cf_site_of(access->warp, access->statement, access->owner == CF_EACH_ITS_OWN ? piece : CF_LANES);
    const uint64_t offset = address - view->address;
    if (offset >= checker->spans[source]) {
        cf_describe(out, checker->grid, site, CF_PTX_OUT_OF_BOUNDS,
                    "a %s is out of bounds: it is at offset %" PRId64 " of %.100s, which has %" PRIu64
                    " bytes, and lands on %s",
                    verb, (int64_t)offset, name, checker->spans[source],
                    cf_address_name(checker->grid, CF_GLOBAL, address).text);
        return;
    }
    cf_text strides = {0};
    for (size_t axis = 0; axis < view->rank; axis++)
        cf_append(&strides, "%s%" PRIu64, axis ? ", " : "", view->strides[axis]);
    cf_describe(out, checker->grid, site, CF_PTX_OUT_OF_BOUNDS,
                "a %s is out of bounds: it is at offset %" PRIu64
                " of %.100s, between the elements of that view, whose strides are (%s)",
                verb, offset, name, strides.text);
    cf_error_hint(&out->error, "pass all of its strides to the kernel, or make it contiguous");
}

// What a read finds outside its view is undefined, which a mask may still hide.
static bool handle_stray(const cf_access *access, const cf_run *run, uint64_t address, uint32_t size, size_t source) {
    cf_cluster *cluster = access->warp->cluster;
    const uint32_t number = (uint32_t)cf_statement_number(access->warp, access->statement);
    bool is_new;
    const uint8_t cause = cf_cause_for(cluster->watched, number, number, CF_PTX_OUT_OF_BOUNDS, &is_new);
    if (!cause) return cf_out_of_memory(cluster);
    if (is_new) describe_stray(cf_finding_of(cluster->watched, cause), access, run, address, source);
    if (access->kind == CF_READS) return cf_spoil(access, run, address, size, cause);
    return cf_stop_with(cluster, cf_finding_of(cluster->watched, cause));
}

bool cf_check_views(const cf_access *access) {
    const cf_checker *checker = cf_watched_of(access->warp)->checker;
    uint64_t sources = checker->traits->pointers[cf_statement_number(access->warp, access->statement)];
    if (!(sources & checker->viewed_sources) || sources & checker->viewless_sources) return true;
    // A generic address may be that of a parameter, whose region is no tensor.
    if (access->runs->address >= CF_PTX_ADDRESS_LIMIT || cf_item_count(access->statement, CF_O_MAP)) return true;
    sources &= checker->viewed_sources;
    const size_t first = (size_t)__builtin_ctzll(sources);
    for (const cf_run *run = access->runs; run < access->runs + access->run_count; run++) {
        for (uint64_t at = run->address, inside; at < run->address + run->size; at += inside) {
            inside = 0;
            for (uint64_t left = sources; left && !inside; left &= left - 1)
                inside = bytes_inside(checker, (size_t)__builtin_ctzll(left), at);
            if (inside) continue;
            inside = CF_MIN(checker->views[first]->element_size, run->address + run->size - at);
            if (!handle_stray(access, run, at, (uint32_t)inside, first)) return false;
        }
    }
    return true;
}

bool cf_check_overhangs(const cf_access *access) {
    cf_warp *warp = access->warp;
    cf_cluster *cluster = warp->cluster;
    const uint32_t number = cf_statement_number(warp, access->statement);
    CF_EACH_LANE(i, access->overhanging) {
        const cf_run *run = &access->runs[i];
        const uint32_t lane = run->offset / access->size;
        bool is_new;
        const uint8_t cause = cf_cause_for(cluster->watched, number, number, CF_PTX_OUT_OF_BOUNDS, &is_new);
        if (!cause) return cf_out_of_memory(cluster);
        if (is_new || cf_wants_note(cluster->grid, cluster->journal, CF_PTX_CONTRACT, access->statement->line)) {
            const cf_text text = cf_piece_outside_text(access, run);
            cf_describe(cf_finding_of(cluster->watched, cause), cluster->grid,
                        cf_site_of(warp, access->statement, lane), CF_PTX_OUT_OF_BOUNDS, "%s", text.text);
            if (!cf_note(warp, access->statement, lane, CF_PTX_CONTRACT, "%s", text.text)) return false;
        }
        if (!cf_spoil(access, run, run->address + run->size, access->size - run->size, cause)) return false;
    }
    return true;
}
