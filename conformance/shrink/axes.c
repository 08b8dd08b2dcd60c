// Shorter axes. Those that belong together are cut alike.
#include "conformance/explain/faults/fault.h"
#include "conformance/shrink/shrinker.h"

// An axis of a value is numbered as the value's number times CF_MAX_RANK, plus its own.
typedef struct {
    size_t *parents; // Axes with the same root belong together.
    cf_text *names;  // Of the inputs' axes; empty where no op gives one.
    size_t count;    // Of the inputs' axes, which come first.
    bool *members;   // Which of those are cut now.
    cf_text name;    // Theirs.
    cf_arena arena;
} axes;

static size_t root_of(const axes *all, size_t axis) {
    while (all->parents[axis] != axis) axis = all->parents[axis] = all->parents[all->parents[axis]];
    return axis;
}

static size_t extent_of(const cf_shrinker *state, size_t axis) {
    const cf_shape *shape = &state->best->program.values[axis / CF_MAX_RANK]->tensor.shape;
    return axis % CF_MAX_RANK < shape->rank ? shape->extent[axis % CF_MAX_RANK] : 0;
}

// An axis of one element broadcasts, and belongs with none.
static void join_axes_of(const cf_program *program, const cf_call *call, axes *all) {
    json_t *firsts = json_object();
    for (size_t role = 0; role < CF_ROLE_COUNT; role++) {
        const cf_tensor *tensor = cf_role_tensor(call, role);
        size_t value = 0;
        while (tensor && value < program->value_count && &program->values[value]->tensor != tensor) value++;
        for (size_t i = 0; tensor && value < program->value_count && i < tensor->shape.rank; i++) {
            const cf_text name = cf_call_axis_name(call, role, i);
            const size_t axis = value * CF_MAX_RANK + i;
            if (!name.text[0] || tensor->shape.extent[i] < 2) continue;
            if (axis < all->count) all->names[axis] = name;
            if (!json_object_get(firsts, name.text))
                json_object_set_new(firsts, name.text, json_integer((json_int_t)axis));
            all->parents[root_of(all, axis)] =
                root_of(all, (size_t)json_integer_value(json_object_get(firsts, name.text)));
        }
    }
    json_decref(firsts);
}

static bool find_axes(cf_shrinker *state, axes *all) {
    const cf_program *program = &state->best->program;
    *all = (axes){.count = state->best->input_count * CF_MAX_RANK};
    all->parents = cf_alloc(&all->arena, program->value_count * CF_MAX_RANK, sizeof *all->parents, state->error);
    all->names = cf_alloc(&all->arena, all->count, sizeof *all->names, state->error);
    all->members = cf_alloc(&all->arena, all->count, sizeof *all->members, state->error);
    state->has_failed |= !all->parents || !all->names || !all->members;
    if (state->has_failed) return false;
    for (size_t i = 0; i < program->value_count * CF_MAX_RANK; i++) all->parents[i] = i;
    for (size_t i = 0; i < program->step_count; i++) join_axes_of(program, program->steps[i], all);
    return true;
}

// The positions from `first` up to, but without, `end` go.
typedef struct {
    size_t first, end, extent;
} cut;

// Integers may be indices into the axis, or lengths of it. These are the ways to keep them within it.
typedef enum { UNTOUCHED, AS_LENGTHS, AS_INDICES, REPAIR_COUNT } repair;

static bool repair_integers(cf_draft *draft, cf_tensor *tensor, cut gone, repair how) {
    const cf_tensor old = *tensor;
    const int64_t first = (int64_t)gone.first, end = (int64_t)gone.end, left = (int64_t)gone.extent - (end - first);
    if (!cf_tensor_allocate(tensor, &draft->arena, &draft->error)) return false;
    for (size_t i = 0; i < old.count; i++) {
        int64_t x = cf_get_int(&old, i);
        if (x >= first && x <= (int64_t)gone.extent) {
            const int64_t within = how == AS_LENGTHS ? first : x % left;
            x = x >= end ? x - (end - first) : within;
        }
        cf_set(tensor, i, x == cf_get_int(&old, i) ? cf_get(&old, i) : cf_from_int64(old.dtype, x));
    }
    return true;
}

static bool apply(const axes *all, cut gone, repair how, cf_draft *draft) {
    const size_t left = gone.extent - (gone.end - gone.first);
    size_t *picks = cf_alloc(&draft->arena, left, sizeof *picks, &draft->error);
    if (!picks) return false;
    for (size_t i = 0; i < left; i++) picks[i] = i < gone.first ? i : i + gone.end - gone.first;
    cf_call memory = {.arena = &draft->arena, .error = &draft->error};
    for (size_t axis = 0; axis < all->count; axis++)
        if (all->members[axis] &&
            !cf_tensor_select(&draft->inputs[axis / CF_MAX_RANK], axis % CF_MAX_RANK, picks, left, 0, &memory))
            return false;
    for (cf_tensor *input = draft->inputs; how && input < draft->inputs + draft->input_count; input++)
        if (cf_is_integer(input->dtype) && !repair_integers(draft, input, gone, how)) return false;
    return true;
}

static bool try_cut(cf_shrinker *state, const axes *all, cut gone) {
    cf_offer_outcome outcome = CF_NOT_A_CASE;
    for (repair how = UNTOUCHED; how < REPAIR_COUNT && outcome == CF_NOT_A_CASE && cf_shrinker_goes_on(state); how++) {
        cf_draft draft;
        if (!cf_shrinker_draft(state, &draft)) return false;
        if (!apply(all, gone, how, &draft)) {
            cf_draft_release(&draft);
            return false;
        }
        outcome = cf_shrinker_offer(state, &draft,
                                    cf_format("cut %s to %zu", all->name.text, gone.extent - (gone.end - gone.first)));
    }
    return outcome == CF_KEPT;
}

// Chunks are powers of two, so that what is left keeps its place within a kernel's tiles. The ends go first. Once both
// are needed, what lies between them may not be.
static void cut_members(cf_shrinker *state, const axes *all, size_t extent) {
    enum { MOST_INNER_CHUNKS = 4 };
    for (size_t chunk = cf_first_chunk(extent); chunk && cf_shrinker_goes_on(state); chunk /= 2)
        while (chunk < extent && (try_cut(state, all, (cut){extent - chunk, extent, extent}) ||
                                  try_cut(state, all, (cut){0, chunk, extent})))
            extent -= chunk;
    for (size_t chunk = extent > 2 ? cf_first_chunk(extent - 1) : 0; chunk && cf_shrinker_goes_on(state); chunk /= 2) {
        for (size_t first = 1, misses = 0; first + chunk < extent && misses < MOST_INNER_CHUNKS;) {
            if (try_cut(state, all, (cut){first, first + chunk, extent})) {
                extent -= chunk;
            } else {
                first += chunk;
                misses++;
            }
        }
    }
}

// Where no op says which axes belong together, those of one extent may, or those at one place too, or none.
typedef enum { BY_NAME, BY_EXTENT, BY_EXTENT_AND_PLACE, ALONE, GROUPING_COUNT } grouping;

static bool goes_with(const cf_shrinker *state, const axes *all, grouping how, size_t leader, size_t axis) {
    if (extent_of(state, axis) != extent_of(state, leader)) return false;
    if (how == BY_NAME) return root_of(all, axis) == root_of(all, leader);
    if (how == ALONE) return axis == leader;
    return !all->names[axis].text[0] && (how == BY_EXTENT || axis % CF_MAX_RANK == leader % CF_MAX_RANK);
}

// False if an earlier axis leads the group.
static bool choose_members(const cf_shrinker *state, axes *all, grouping how, size_t leader) {
    const bool has_name = all->names[leader].text[0];
    if (extent_of(state, leader) < 2 || has_name != (how == BY_NAME)) return false;
    for (size_t axis = 0; axis < all->count; axis++) all->members[axis] = goes_with(state, all, how, leader, axis);
    all->name = has_name ? cf_format("the %s", all->names[leader].text)
                         : cf_format("axis %zu of '%s'", leader % CF_MAX_RANK,
                                     state->best->program.values[leader / CF_MAX_RANK]->tensor.name);
    return !memchr(all->members, true, leader);
}

void cf_cut_axes(cf_shrinker *state) {
    axes all;
    if (find_axes(state, &all))
        for (grouping how = BY_NAME; how < GROUPING_COUNT; how++)
            for (size_t leader = 0; leader < all.count && cf_shrinker_goes_on(state); leader++)
                if (choose_members(state, &all, how, leader)) cut_members(state, &all, extent_of(state, leader));
    cf_arena_release(&all.arena);
}
