// Sequences of different lengths: packed one after another, or in the pages of a cache.
#include "ops/attention/geometry.h"

// A tensor as [outer, heads, tokens, size], whatever its order. The outer axis runs over sequences or pages.
enum { OUTER, HEADS, TOKENS, SIZE, PARTS };

typedef struct {
    size_t extent[PARTS], stride[PARTS];
} view;

// `parts` names the shape's axes. An axis that it lacks has the extent 1 and the stride 0.
static view view_of(const cf_shape *shape, const int parts[]) {
    view out = {{1, 1, 1, 1}};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        out.extent[parts[axis]] = shape->extent[axis];
        out.stride[parts[axis]] = cf_shape_span(shape, axis + 1, shape->rank);
    }
    return out;
}

static const int batched[2][4] = {{OUTER, TOKENS, HEADS, SIZE}, {OUTER, HEADS, TOKENS, SIZE}};
static const int packed[2][4] = {{TOKENS, HEADS, SIZE}, {HEADS, TOKENS, SIZE}};
static const int one_token_each[4] = {OUTER, HEADS, SIZE};

static bool check_integers(cf_call *call, cf_attention_tensor input, size_t most_axes) {
    const cf_tensor *tensor = cf_input(call, input);
    return !tensor || (cf_is_integer(tensor->dtype) && tensor->shape.rank >= 1 && tensor->shape.rank <= most_axes) ||
           cf_fail_input(call, input, "'%s' must be integers with %s, not %s", cf_input_name(call, input),
                         most_axes == 1 ? "one axis" : "the axes [batch, pages]", cf_tensor_text(tensor).text);
}

static bool check_rank(cf_call *call, cf_attention_tensor input, size_t rank, const char *axes) {
    const cf_shape *shape = &cf_input(call, input)->shape;
    return shape->rank == rank || cf_fail_input(call, input, "'%s' is %s, but here it must be %s",
                                                cf_input_name(call, input), cf_shape_text(shape).text, axes);
}

static bool check_count(cf_call *call, cf_attention_tensor input, size_t count, size_t sequences) {
    return count == sequences ||
           cf_fail_input(call, input, "'%s' is %s, which makes %zu sequences, but the queries have %zu",
                         cf_input_name(call, input), cf_shape_text(&cf_input(call, input)->shape).text, count,
                         sequences);
}

static size_t sequences_in(const cf_tensor *offsets) { return offsets->count ? offsets->count - 1 : 0; }

// Then the table lists all sequences' pages in a row, and cu_seqlens_k counts pages.
static bool has_flat_table(const cf_call *call) {
    return cf_input(call, CF_PAGE_TABLE) && cf_input(call, CF_PAGE_TABLE)->shape.rank == 1;
}

// Keys that are packed without offsets of their own are those of the queries' tokens.
static cf_attention_tensor key_offsets_input(const cf_call *call) {
    const bool borrows = !cf_input(call, CF_KEY_OFFSETS) && call->in[CF_KEY]->shape.rank == 3;
    return borrows ? CF_QUERY_OFFSETS : CF_KEY_OFFSETS;
}

static bool check_table(cf_call *call, size_t sequences) {
    const cf_tensor *table = cf_input(call, CF_PAGE_TABLE), *last = cf_input(call, CF_LAST_PAGE_LENGTH);
    if (last && !has_flat_table(call))
        return cf_fail_input(call, CF_LAST_PAGE_LENGTH, "'last_page_len' goes with a 'block_table' of one axis");
    if (!has_flat_table(call)) return !table || check_count(call, CF_PAGE_TABLE, table->shape.extent[0], sequences);
    if (!cf_input(call, CF_KEY_OFFSETS) || !last == !cf_input(call, CF_KV_LENGTH))
        return cf_fail_input(call, CF_PAGE_TABLE,
                             "a 'block_table' of one axis needs 'cu_seqlens_k', which then counts pages, and either "
                             "'last_page_len' or 'kv_length'");
    return !last || check_count(call, CF_LAST_PAGE_LENGTH, last->count, sequences);
}

static bool check_cache(cf_call *call, const view *query, const view *key, const view *value) {
    if (memcmp(key->extent, value->extent, SIZE * sizeof *key->extent) != 0)
        return cf_fail_operand(call, CF_VALUE, "'value' is %s and 'key' %s, but only their head sizes may differ",
                               cf_shape_text(&call->in[CF_VALUE]->shape).text,
                               cf_shape_text(&call->in[CF_KEY]->shape).text);
    if (key->extent[SIZE] != query->extent[SIZE])
        return cf_fail_operand(call, CF_KEY, "the head size is %zu in 'key' but %zu in 'query'", key->extent[SIZE],
                               query->extent[SIZE]);
    if (!key->extent[HEADS] || query->extent[HEADS] % key->extent[HEADS])
        return cf_fail_operand(call, CF_KEY,
                               "the %zu heads of 'query' are not a multiple of the %zu of 'key'; is the layout right?",
                               query->extent[HEADS], key->extent[HEADS]);
    if (cf_input(call, CF_PAGE_TABLE) && !key->extent[TOKENS])
        return cf_fail_operand(call, CF_KEY, "the page size of 'key' is 0");
    return key_offsets_input(call) == CF_KEY_OFFSETS || key->extent[TOKENS] == query->extent[TOKENS] ||
           cf_fail_operand(call, CF_KEY, "'key' has %zu tokens and 'query' %zu, so 'cu_seqlens_k' is needed",
                           key->extent[TOKENS], query->extent[TOKENS]);
}

static void add_axis(cf_geometry *geometry, cf_role role, size_t extent, const view views[], int part, size_t step) {
    cf_axis *axis = &geometry->roles[role].axes[geometry->roles[role].count++];
    axis->extent = extent;
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS; tensor++) {
        const bool of_keys = tensor == CF_KEY || tensor == CF_VALUE;
        if (role == CF_BATCH || of_keys == (role == CF_KEYS))
            axis->strides[tensor] = views[tensor].stride[part] * (of_keys ? 1 : step);
    }
}

static void add_axes(const cf_call *call, view views[], size_t sequences, cf_geometry *geometry) {
    const cf_tensor *table = cf_input(call, CF_PAGE_TABLE);
    const size_t group = views[CF_QUERY].extent[HEADS] / views[CF_KEY].extent[HEADS];
    size_t keys = views[CF_KEY].extent[TOKENS];
    for (cf_attention_tensor tensor = CF_KEY; table && tensor <= CF_VALUE; tensor++) {
        geometry->page_strides[tensor - CF_KEY] = views[tensor].stride[OUTER];
        views[tensor].stride[OUTER] = 0;
    }
    if (table) {
        geometry->page_size = keys;
        keys *= table->shape.extent[table->shape.rank - 1];
    }
    geometry->key_heads = views[CF_KEY].extent[HEADS];
    add_axis(geometry, CF_BATCH, sequences, views, OUTER, 1);
    add_axis(geometry, CF_BATCH, geometry->key_heads, views, HEADS, group);
    add_axis(geometry, CF_ROWS, group, views, HEADS, 1);
    add_axis(geometry, CF_ROWS, views[CF_QUERY].extent[TOKENS], views, TOKENS, 1);
    add_axis(geometry, CF_KEYS, keys, views, TOKENS, 1);
    geometry->roles[CF_HEAD].count = geometry->roles[CF_VALUE_HEAD].count = 1;
    geometry->roles[CF_HEAD].axes[0] = (cf_axis){views[CF_KEY].extent[SIZE], {[CF_QUERY] = 1, [CF_KEY] = 1}};
    geometry->roles[CF_VALUE_HEAD].axes[0] = (cf_axis){views[CF_VALUE].extent[SIZE], {[CF_VALUE] = 1, [CF_OUTPUT] = 1}};
}

// The output is laid out as the query is, and lse has the heads before the tokens.
static void describe_results(const int query_parts[], view views[], cf_geometry *geometry) {
    cf_shape *shapes = geometry->shapes;
    const size_t last = shapes[CF_QUERY].rank - 1, cache_last = shapes[CF_KEY].rank - 1;
    shapes[CF_OUTPUT] = shapes[CF_QUERY];
    shapes[CF_OUTPUT].extent[last] = views[CF_VALUE].extent[SIZE];
    views[CF_OUTPUT] = view_of(&shapes[CF_OUTPUT], query_parts);
    int parts[PARTS] = {0};
    for (int part = OUTER; part < SIZE; part++) {
        for (size_t axis = 0; axis < last; axis++) {
            if (query_parts[axis] != part) continue;
            parts[shapes[CF_ROW_MAX].rank] = part;
            cf_shape_append(&shapes[CF_ROW_MAX], shapes[CF_QUERY].extent[axis]);
        }
    }
    views[CF_ROW_MAX] = view_of(&shapes[CF_ROW_MAX], parts);
    geometry->labels[CF_QUERY][last] = geometry->labels[CF_KEY][cache_last] = (cf_axis_label){CF_HEAD, 1};
    geometry->labels[CF_OUTPUT][last] = geometry->labels[CF_VALUE][cache_last] = (cf_axis_label){CF_VALUE_HEAD, 1};
}

bool cf_read_ragged_axes(cf_call *call, cf_geometry *geometry) {
    const cf_tensor *query_offsets = cf_input(call, CF_QUERY_OFFSETS), *table = cf_input(call, CF_PAGE_TABLE),
                    *key_offsets = cf_input(call, CF_KEY_OFFSETS);
    const size_t query_rank = call->in[CF_QUERY]->shape.rank;
    const bool keys_are_packed = !table && (key_offsets || call->in[CF_KEY]->shape.rank == 3);
    cf_attention_layout layout = keys_are_packed ? CF_SHD : CF_BSHD;
    if (cf_input(call, CF_MASK))
        return cf_fail_input(call, CF_MASK, "packed and paged sequences take the region mask_mod, not a 'mask'");
    if (!cf_read_attention_layout(call, &layout) || !check_integers(call, CF_QUERY_OFFSETS, 1) ||
        !check_integers(call, CF_KEY_OFFSETS, 1) || !check_integers(call, CF_PAGE_TABLE, 2) ||
        !check_integers(call, CF_LAST_PAGE_LENGTH, 1))
        return false;
    if (query_offsets ? !check_rank(call, CF_QUERY, 3, "[tokens, heads, head size]")
                      : query_rank != 3 && !check_rank(call, CF_QUERY, 4, "[batch, queries, heads, head size]"))
        return false;
    for (cf_attention_tensor tensor = CF_KEY; tensor <= CF_VALUE; tensor++) {
        const char *axes = table ? "[pages, page size, heads, head size]" : "[batch, keys, heads, head size]";
        if (keys_are_packed ? !check_rank(call, tensor, 3, "[tokens, heads, head size]")
                            : !check_rank(call, tensor, 4, axes))
            return false;
    }

    const bool heads_first = layout == CF_BHSD || layout == CF_HSD;
    const int *query_parts = query_offsets ? packed[false] : one_token_each;
    if (query_rank == 4) query_parts = batched[heads_first];
    view views[CF_ATTENTION_TENSORS] = {0};
    for (cf_attention_tensor tensor = CF_QUERY; tensor <= CF_VALUE; tensor++) {
        const int *cache_parts = (keys_are_packed ? packed : batched)[heads_first];
        geometry->shapes[tensor] = call->in[tensor]->shape;
        views[tensor] = view_of(&geometry->shapes[tensor], tensor == CF_QUERY ? query_parts : cache_parts);
    }
    const size_t sequences = query_offsets ? sequences_in(query_offsets) : views[CF_QUERY].extent[OUTER];
    if (!check_cache(call, &views[CF_QUERY], &views[CF_KEY], &views[CF_VALUE]) || !check_table(call, sequences) ||
        (key_offsets && !check_count(call, CF_KEY_OFFSETS, sequences_in(key_offsets), sequences)) ||
        (!table && !keys_are_packed && !check_count(call, CF_KEY, views[CF_KEY].extent[OUTER], sequences)))
        return false;
    geometry->operands[CF_KEY_OFFSETS] = geometry->operands[key_offsets_input(call)];
    describe_results(query_parts, views, geometry);
    add_axes(call, views, sequences, geometry);
    return true;
}

cf_sequence_keys cf_keys_of(const cf_call *call, size_t batch) {
    const cf_geometry *geometry = call->plan;
    const cf_tensor *offsets = cf_input(call, CF_KEY_OFFSETS), *table = cf_input(call, CF_PAGE_TABLE),
                    *lengths = cf_input(call, CF_KV_LENGTH), *last = cf_input(call, CF_LAST_PAGE_LENGTH);
    const size_t sequence = batch / geometry->key_heads, first = offsets ? cf_get(offsets, sequence) : 0;
    cf_sequence_keys keys = {offsets ? cf_get(offsets, sequence + 1) - first : geometry->size[CF_KEYS]};
    if (!table) {
        keys.first_token = first;
    } else if (table->shape.rank == 2) {
        keys.first_page = sequence * table->shape.extent[1];
    } else {
        keys.first_page = first;
        if (keys.count && last) keys.count = (keys.count - 1) * geometry->page_size + cf_get(last, sequence);
    }
    if (lengths) keys.count = cf_get(lengths, cf_offset(geometry, CF_BATCH, CF_KV_LENGTH, batch));
    return keys;
}

// It is false.
static bool refuse_entry(cf_call *call, cf_attention_tensor input, size_t index, const char *before, size_t number,
                         const char *after) {
    const cf_tensor *tensor = cf_input(call, input);
    return cf_fail_input(call, input, "%s%s is %" PRId64 ", %s %zu%s", cf_input_name(call, input),
                         cf_coordinates_text(&tensor->shape, index).text, cf_get_int(tensor, index), before, number,
                         after);
}

static bool check_offsets(cf_call *call, cf_attention_tensor input, size_t limit, const char *things) {
    const cf_tensor *offsets = cf_input(call, input);
    for (size_t i = 0, previous = 0; offsets && i < offsets->count; previous = cf_get(offsets, i++)) {
        if (cf_get_int(offsets, i) < (int64_t)previous)
            return refuse_entry(call, input, i, "but offsets never fall, so it must be at least", previous, "");
        if (cf_get(offsets, i) > limit) return refuse_entry(call, input, i, "out of range: there are", limit, things);
    }
    return true;
}

// How many keys the sequence's own memory holds.
static size_t room_of(const cf_call *call, size_t sequence) {
    const cf_geometry *geometry = call->plan;
    const cf_tensor *offsets = cf_input(call, CF_KEY_OFFSETS);
    if (!offsets || (geometry->page_size && !has_flat_table(call))) return geometry->size[CF_KEYS];
    return (cf_get(offsets, sequence + 1) - cf_get(offsets, sequence)) * CF_MAX(geometry->page_size, 1U);
}

static bool check_length(cf_call *call, size_t batch) {
    const cf_geometry *geometry = call->plan;
    const cf_tensor *lengths = cf_input(call, CF_KV_LENGTH), *last = cf_input(call, CF_LAST_PAGE_LENGTH);
    const size_t sequence = batch / geometry->key_heads, room = room_of(call, sequence);
    const size_t at = cf_offset(geometry, CF_BATCH, CF_KV_LENGTH, batch);
    if (lengths && (size_t)cf_get_int(lengths, at) > room)
        return refuse_entry(call, CF_KV_LENGTH, at, "out of range: there are", room, " keys");
    if (last && (size_t)cf_get_int(last, sequence) > geometry->page_size)
        return refuse_entry(call, CF_LAST_PAGE_LENGTH, sequence, "out of range: a page has", geometry->page_size,
                            " keys");
    return cf_keys_of(call, batch).count <= room ||
           refuse_entry(call, CF_KEY_OFFSETS, sequence + 1, "but the sequence's pages hold only", room, " keys");
}

static bool check_pages(cf_call *call, cf_sequence_keys keys) {
    const size_t page_size = ((const cf_geometry *)call->plan)->page_size, pages = call->in[CF_KEY]->shape.extent[0];
    for (size_t i = keys.first_page; page_size && i < keys.first_page + cf_ceil_div(keys.count, page_size); i++)
        if ((size_t)cf_get_int(cf_input(call, CF_PAGE_TABLE), i) >= pages)
            return refuse_entry(call, CF_PAGE_TABLE, i, "but that entry is in use, and the cache has", pages, " pages");
    return true;
}

bool cf_check_lengths(cf_call *call, size_t *out_most_keys) {
    const cf_geometry *geometry = call->plan;
    const bool counts_pages = has_flat_table(call);
    size_t key_limit = geometry->page_size ? CF_MAX_ELEMENTS : geometry->size[CF_KEYS];
    if (counts_pages) key_limit = cf_input(call, CF_PAGE_TABLE)->count;
    if (!check_offsets(call, CF_QUERY_OFFSETS, geometry->queries, " tokens") ||
        !check_offsets(call, CF_KEY_OFFSETS, key_limit, counts_pages ? " entries in the table" : " tokens"))
        return false;
    *out_most_keys = 0;
    for (size_t batch = 0; batch < geometry->size[CF_BATCH]; batch++) {
        if (!check_length(call, batch)) return false;
        const cf_sequence_keys keys = cf_keys_of(call, batch);
        if (!check_pages(call, keys)) return false;
        *out_most_keys = CF_MAX(*out_most_keys, keys.count);
    }
    return true;
}
