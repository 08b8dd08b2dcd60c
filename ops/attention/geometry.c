#include "ops/attention/geometry.h"

#include <ctype.h>

size_t cf_operand_number(const cf_op *op, cf_attention_tensor input) {
    static const char *const names[CF_ATTENTION_INPUTS] = {
        "query",        "key",         "value",         "mask",    "kv_length", "init_output", "init_max",
        "init_sum",     "sinks",       "alibi_slopes",  "q_scale", "k_scale",   "v_scale",     "cu_seqlens_q",
        "cu_seqlens_k", "block_table", "last_page_len", "output",  "lse",       "grad_output"};
    size_t number = 0;
    while (op->operands[number] && strcmp(op->operands[number], names[input]) != 0) number++;
    return number;
}

static size_t stride_of(const cf_shape *shape, size_t axis) { return cf_shape_span(shape, axis + 1, shape->rank); }

static cf_axis *add_axis(cf_geometry *geometry, cf_role role, size_t extent) {
    cf_axis *axis = &geometry->roles[role].axes[geometry->roles[role].count++];
    axis->extent = extent;
    return axis;
}

// For the axis that the role has just been given.
static cf_axis_label newest_label(const cf_geometry *geometry, cf_role role) {
    return (cf_axis_label){role, geometry->roles[role].count};
}

// A letter per axis; NULL for a tensor without a map.
typedef struct {
    const char *letters[CF_ATTENTION_TENSORS];
    size_t extents[128];
    const char *first_user[128];
    cf_text statistics;
} maps;

static bool mentions(const maps *all, cf_attention_tensor tensor, char letter) {
    return all->letters[tensor] && strchr(all->letters[tensor], letter);
}

static bool read_map(cf_call *call, const cf_node *node, const char *name, const cf_tensor *tensor, maps *all) {
    if (!cf_node_expect(node, CF_SCALAR, "a map", call->error)) return false;
    const char *letters = node->text;
    const size_t rank = strlen(letters);
    if (tensor ? rank != tensor->shape.rank : rank > CF_MAX_RANK)
        return cf_fail(call->error, node->where, "the map '%.40s' has %zu axes, but '%s' has %s%zu", letters, rank,
                       name, tensor ? "" : "at most ", tensor ? tensor->shape.rank : CF_MAX_RANK);
    for (size_t axis = 0; axis < rank; axis++) {
        const int letter = (unsigned char)letters[axis];
        if (letter > 127 || !isalpha(letter) || strchr(letters + axis + 1, letter))
            return cf_fail(call->error, node->where, "the map '%.40s' of '%s' must be distinct letters", letters, name);
        if (!tensor && !all->first_user[letter])
            return cf_fail(call->error, node->where, "no input has the axis '%c' of '%s'", letter, name);
        if (!tensor) continue;
        if (all->first_user[letter] && all->extents[letter] != tensor->shape.extent[axis])
            return cf_fail(call->error, tensor->where, "the axis '%c' is %zu in '%s' but %zu in '%s'", letter,
                           all->extents[letter], all->first_user[letter], tensor->shape.extent[axis], name);
        all->extents[letter] = tensor->shape.extent[axis];
        all->first_user[letter] = name;
    }
    return true;
}

// Follows from which of query, key, value and output have the axis; CF_ROLES if they give it none.
static cf_role role_of(const maps *all, char letter) {
    const bool query = mentions(all, CF_QUERY, letter), key = mentions(all, CF_KEY, letter),
               value = mentions(all, CF_VALUE, letter);
    if (mentions(all, CF_OUTPUT, letter)) {
        if (key || (query && value)) return CF_BATCH;
        if (query) return CF_ROWS;
        return value ? CF_VALUE_HEAD : CF_ROLES;
    }
    if (!key || query == value) return CF_ROLES;
    return query ? CF_HEAD : CF_KEYS;
}

static bool may_have_role(cf_attention_tensor tensor, cf_role role) {
    if (tensor == CF_MASK) return role == CF_BATCH || role == CF_ROWS || role == CF_KEYS;
    if (tensor == CF_ROW_MAX || tensor == CF_ROW_SUM) return role == CF_BATCH || role == CF_ROWS;
    return role != CF_ROLES;
}

static cf_shape shape_of(const maps *all, cf_attention_tensor tensor) {
    cf_shape shape = {0};
    for (const char *letter = all->letters[tensor]; letter && *letter; letter++)
        cf_shape_append(&shape, all->extents[(int)*letter]);
    return shape;
}

static bool check_roles(cf_call *call, const maps *all) {
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS; tensor++) {
        for (const char *letter = all->letters[tensor]; letter && *letter; letter++) {
            if (!may_have_role(tensor, role_of(all, *letter)))
                return cf_fail_attribute(call, "maps",
                                         "the axis '%c' has no role in the map '%s'; the usual maps are "
                                         "{query: bmk, key: bjk, value: bjn, mask: bmj, output: bmn}",
                                         *letter, all->letters[tensor]);
        }
        if (tensor > CF_OUTPUT && strlen(all->letters[tensor]) != strlen(all->statistics.text))
            return cf_fail_attribute(call, "maps", "the map '%s' must have the batch and row axes '%s'",
                                     all->letters[tensor], all->statistics.text);
    }
    return true;
}

static void add_mapped_axis(const maps *all, char letter, cf_geometry *geometry) {
    cf_axis *axis = add_axis(geometry, role_of(all, letter), all->extents[(int)letter]);
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS; tensor++) {
        if (!mentions(all, tensor, letter)) continue;
        const size_t place = (size_t)(strchr(all->letters[tensor], letter) - all->letters[tensor]);
        axis->strides[tensor] = stride_of(&geometry->shapes[tensor], place);
        geometry->labels[tensor][place] = newest_label(geometry, role_of(all, letter));
    }
}

// Axes of one role keep the order in which they first appear, except that a row axis called m is the sequence.
static void add_mapped_axes(const maps *all, cf_geometry *geometry) {
    const bool names_sequence = role_of(all, 'm') == CF_ROWS;
    cf_text seen = cf_format("%s", names_sequence ? "m" : "");
    for (cf_attention_tensor source = CF_QUERY; source <= CF_VALUE; source++) {
        for (const char *letter = all->letters[source]; letter && *letter; letter++) {
            if (strchr(seen.text, *letter)) continue;
            cf_append(&seen, "%c", *letter);
            add_mapped_axis(all, *letter, geometry);
        }
    }
    if (names_sequence) add_mapped_axis(all, 'm', geometry);
}

static bool read_maps(cf_call *call, const cf_node *node, bool online, cf_geometry *geometry) {
    const char *const names[] = {
        "query", "key", "value", "mask", "scale", "output", online ? "max" : "lse", online ? "sum" : NULL, NULL};
    maps all = {0};
    if (cf_attribute(call, "layout")) return cf_fail_attribute(call, "layout", "give 'maps' or 'layout', not both");
    if (!cf_node_check_keys(node, names, "maps", call->error)) return false;
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS && names[tensor]; tensor++) {
        const cf_node *map = cf_node_get(node, names[tensor]);
        const cf_tensor *input = tensor <= CF_MASK ? cf_input(call, tensor) : NULL;
        if (tensor == CF_KV_LENGTH) { // IREE lists the scale's map here.
            if (map && (map->kind != CF_SCALAR || map->text[0]))
                return cf_fail(call->error, map->where, "the scale has no axes");
            continue;
        }
        if (!map && (input || tensor == CF_OUTPUT))
            return cf_fail(call->error, node->where, "maps has no entry for '%s'", names[tensor]);
        if (map && tensor == CF_MASK && !input)
            return cf_fail(call->error, map->where, "maps has an entry for 'mask', but there is no mask");
        if (map && !read_map(call, map, names[tensor], input, &all)) return false;
        all.letters[tensor] = map ? map->text : NULL;
    }
    for (cf_role pass = CF_BATCH; pass <= (online ? CF_BATCH : CF_ROWS); pass++) {
        for (const char *letter = all.letters[CF_OUTPUT]; *letter; letter++) {
            const cf_role role = role_of(&all, *letter);
            if (online ? role <= CF_ROWS : role == pass) cf_append(&all.statistics, "%c", *letter);
        }
    }
    for (cf_attention_tensor tensor = CF_ROW_MAX; tensor <= CF_ROW_SUM; tensor++)
        if (!all.letters[tensor]) all.letters[tensor] = all.statistics.text;
    if (!check_roles(call, &all)) return false;
    for (cf_attention_tensor tensor = CF_QUERY; tensor < CF_ATTENTION_TENSORS; tensor++)
        geometry->shapes[tensor] = shape_of(&all, tensor);
    add_mapped_axes(&all, geometry);
    return true;
}

static bool check_extent(cf_call *call, const char *what, size_t tensor, size_t other, size_t axis) {
    const cf_shape *shape = &call->in[tensor]->shape, *other_shape = &call->in[other]->shape;
    return shape->extent[axis] == other_shape->extent[axis] ||
           cf_fail_operand(call, tensor, "%s is %zu in '%s' %s but %zu in '%s' %s", what, shape->extent[axis],
                           call->op->operands[tensor], cf_shape_text(shape).text, other_shape->extent[axis],
                           call->op->operands[other], cf_shape_text(other_shape).text);
}

// `order` gives the operands' axis for each of [batch..., head, sequence, size].
static bool check_layout(cf_call *call, size_t rank, const size_t *order) {
    for (size_t tensor = CF_KEY; tensor <= CF_VALUE; tensor++)
        if (call->in[tensor]->shape.rank != rank)
            return cf_fail_operand(call, tensor, "'%s' has %zu axes, but 'query' has %zu", call->op->operands[tensor],
                                   call->in[tensor]->shape.rank, rank);
    for (size_t i = 0; i + 1 < rank; i++) {
        static const char *const from_the_end[] = {"the number of keys", "the number of heads", "a batch axis"};
        const char *what = from_the_end[CF_MIN(rank - 2 - i, 2U)];
        if (!check_extent(call, what, CF_VALUE, CF_KEY, order[i]) ||
            (i + 3 < rank && !check_extent(call, what, CF_KEY, CF_QUERY, i)))
            return false;
    }
    if (!check_extent(call, "the head size", CF_KEY, CF_QUERY, rank - 1)) return false;
    const size_t heads = rank > 2 ? call->in[CF_QUERY]->shape.extent[order[rank - 3]] : 1;
    const size_t key_heads = rank > 2 ? call->in[CF_KEY]->shape.extent[order[rank - 3]] : 1;
    return heads == key_heads || (key_heads && heads % key_heads == 0) ||
           cf_fail_operand(call, CF_KEY,
                           "the %zu heads of 'query' are not a multiple of the %zu of 'key'; is the layout right?",
                           heads, key_heads);
}

// Of the mask, for one of the scores' axes.
static size_t mask_stride(const cf_tensor *mask, size_t from_end) {
    if (!mask || from_end > mask->shape.rank || mask->shape.extent[mask->shape.rank - from_end] == 1) return 0;
    return stride_of(&mask->shape, mask->shape.rank - from_end);
}

static void add_layout_axes(const cf_call *call, size_t rank, const size_t *order, bool online, cf_geometry *geometry) {
    const cf_shape *shapes = geometry->shapes;
    for (size_t i = 0; i < rank; i++) {
        const size_t axis = order[i], statistics = i + 1 < rank ? stride_of(&shapes[CF_ROW_MAX], online ? axis : i) : 0;
        const size_t key = stride_of(&shapes[CF_KEY], axis), value = stride_of(&shapes[CF_VALUE], axis),
                     key_extent = shapes[CF_KEY].extent[axis];
        const cf_axis of_query = {shapes[CF_QUERY].extent[axis],
                                  {[CF_QUERY] = stride_of(&shapes[CF_QUERY], axis),
                                   [CF_MASK] = mask_stride(cf_input(call, CF_MASK), rank - i),
                                   [CF_OUTPUT] = stride_of(&shapes[CF_OUTPUT], axis),
                                   statistics,
                                   statistics}};
        if (i + 1 == rank) {
            *add_axis(geometry, CF_HEAD, 0) = (cf_axis){key_extent, {[CF_QUERY] = 1, [CF_KEY] = 1}};
            *add_axis(geometry, CF_VALUE_HEAD, 0) =
                (cf_axis){shapes[CF_VALUE].extent[axis], {[CF_VALUE] = 1, [CF_OUTPUT] = 1}};
        } else if (i + 2 == rank) {
            *add_axis(geometry, CF_ROWS, 0) = of_query;
            *add_axis(geometry, CF_KEYS, 0) = (cf_axis){
                key_extent, {[CF_KEY] = key, [CF_VALUE] = value, [CF_MASK] = mask_stride(cf_input(call, CF_MASK), 1)}};
        } else {
            const size_t group = key_extent ? of_query.extent / key_extent : 1;
            cf_axis *batch = add_axis(geometry, CF_BATCH, key_extent);
            for (size_t tensor = 0; tensor < CF_ATTENTION_TENSORS; tensor++)
                batch->strides[tensor] = of_query.strides[tensor] * group;
            batch->strides[CF_KEY] = key;
            batch->strides[CF_VALUE] = value;
            if (group != 1)
                memcpy(add_axis(geometry, CF_ROWS, group)->strides, of_query.strides, sizeof of_query.strides);
        }
    }
}

static void label_layout_axes(const cf_call *call, size_t rank, const size_t *order, bool online,
                              cf_geometry *geometry) {
    const size_t mask_rank = cf_input(call, CF_MASK) ? cf_input(call, CF_MASK)->shape.rank : 0;
    cf_axis_label(*labels)[CF_MAX_RANK] = geometry->labels;
    for (size_t i = 0; i + 1 < rank; i++) {
        const size_t axis = order[i];
        const bool grouped = geometry->shapes[CF_QUERY].extent[axis] != geometry->shapes[CF_KEY].extent[axis];
        cf_axis_label of_query = {CF_BATCH, grouped ? 0 : i + 1}, of_key = of_query;
        if (i + 2 == rank) {
            of_query = newest_label(geometry, CF_ROWS);
            of_key = newest_label(geometry, CF_KEYS);
        }
        labels[CF_QUERY][axis] = labels[CF_OUTPUT][axis] = of_query;
        labels[CF_KEY][axis] = labels[CF_VALUE][axis] = of_key;
        labels[CF_ROW_MAX][online ? axis : i] = labels[CF_ROW_SUM][online ? axis : i] = of_query;
        if (rank - i <= mask_rank) labels[CF_MASK][mask_rank - (rank - i)] = of_query;
    }
    if (mask_rank) labels[CF_MASK][mask_rank - 1] = newest_label(geometry, CF_KEYS);
    labels[CF_QUERY][rank - 1] = labels[CF_KEY][rank - 1] = newest_label(geometry, CF_HEAD);
    labels[CF_VALUE][rank - 1] = labels[CF_OUTPUT][rank - 1] = newest_label(geometry, CF_VALUE_HEAD);
}

// It is false.
static bool hint_at_layout(cf_call *call) {
    const size_t rank = call->in[CF_QUERY]->shape.rank;
    if (rank == 3) return cf_hint(call->error, "if the axes are [tokens, heads, size], set layout=shd");
    return rank == 4 && cf_hint(call->error, "if the axes are [batch, tokens, heads, size], set layout=bshd");
}

bool cf_read_attention_layout(cf_call *call, cf_attention_layout *out) {
    static const char *const layouts[] = {"bhsd", "bshd", "hsd hnd", "shd thd nhd", NULL};
    int choice = *out;
    if (!cf_attribute_choice(call, "layout", layouts, &choice)) return false;
    *out = choice;
    return true;
}

static bool read_layout(cf_call *call, bool online, cf_geometry *geometry) {
    const cf_tensor *query = call->in[CF_QUERY], *mask = cf_input(call, CF_MASK);
    const size_t rank = query->shape.rank;
    cf_attention_layout layout = CF_NO_LAYOUT;
    if (!cf_read_attention_layout(call, &layout)) return false;
    if (layout == CF_NO_LAYOUT && rank < 2)
        return cf_fail_operand(call, CF_QUERY, "'query' is %s, but it needs a sequence axis and a head size",
                               cf_shape_text(&query->shape).text);
    if (layout != CF_NO_LAYOUT && rank != (layout < CF_HSD ? 4 : 3)) {
        cf_error_set(call->error, query->where, "'query' is %s, but it needs the %s axes of its layout",
                     cf_shape_text(&query->shape).text, layout < CF_HSD ? "four" : "three");
        return rank == 3 && hint_at_layout(call);
    }
    size_t order[CF_MAX_RANK] = {0};
    for (size_t i = 0; i < rank; i++) order[i] = i;
    if (layout == CF_BSHD || layout == CF_SHD) {
        order[rank - 3] = rank - 2;
        order[rank - 2] = rank - 3;
    }
    if (!check_layout(call, rank, order)) return layout == CF_NO_LAYOUT && hint_at_layout(call);
    if (rank > 2) geometry->key_heads = call->in[CF_KEY]->shape.extent[order[rank - 3]];

    cf_shape *shapes = geometry->shapes, scores = {0};
    for (size_t tensor = CF_QUERY; tensor <= CF_VALUE; tensor++) shapes[tensor] = call->in[tensor]->shape;
    for (size_t i = 0; i + 1 < rank; i++) cf_shape_append(&scores, query->shape.extent[order[i]]);
    shapes[CF_ROW_MAX] = shapes[CF_ROW_SUM] = online ? cf_shape_slice(&query->shape, 0, rank - 1) : scores;
    shapes[CF_OUTPUT] = query->shape;
    shapes[CF_OUTPUT].extent[rank - 1] = shapes[CF_VALUE].extent[rank - 1];
    cf_shape_append(&scores, shapes[CF_KEY].extent[order[rank - 2]]);
    cf_shape both = scores;
    if (mask && !(cf_shape_broadcast(&both, &mask->shape) && cf_shape_equal(&both, &scores)))
        return cf_fail_input(call, CF_MASK, "'mask' is %s, which does not broadcast to the scores %s",
                             cf_shape_text(&mask->shape).text, cf_shape_text(&scores).text);
    add_layout_axes(call, rank, order, online, geometry);
    label_layout_axes(call, rank, order, online, geometry);
    return true;
}

static bool read_lengths(cf_call *call, cf_geometry *geometry) {
    const cf_tensor *lengths = cf_input(call, CF_KV_LENGTH);
    if (!cf_is_integer(lengths->dtype))
        return cf_fail_input(call, CF_KV_LENGTH, "'kv_length' must be integers, not %s", cf_dtype_name(lengths->dtype));
    for (size_t i = 0; lengths->count != 1 && i < lengths->shape.rank; i++) {
        cf_axis *axis = &geometry->roles[CF_BATCH].axes[i];
        if (i >= geometry->roles[CF_BATCH].count || axis->extent != lengths->shape.extent[i])
            return cf_fail_input(
                call, CF_KV_LENGTH, "'kv_length' is %s, but it must be one number, or one for each of the %zu batches",
                cf_shape_text(&lengths->shape).text, CF_MAX(geometry->roles[CF_BATCH].axes[0].extent, 1U));
        axis->strides[CF_KV_LENGTH] = stride_of(&lengths->shape, i);
        for (size_t place = 0; place < call->in[CF_KEY]->shape.rank; place++) {
            const cf_axis_label label = geometry->labels[CF_KEY][place];
            if (label.role == CF_BATCH && label.number == i + 1) geometry->labels[CF_KV_LENGTH][i] = label;
        }
    }
    return true;
}

static bool read_axes(cf_call *call, bool online, cf_geometry *geometry) {
    const cf_node *node = cf_attribute(call, "maps");
    if (!cf_is_ragged(call))
        return node ? read_maps(call, node, online, geometry) : read_layout(call, online, geometry);
    if (node) return cf_fail_attribute(call, "maps", "packed and paged tensors take a 'layout', not 'maps'");
    return cf_read_ragged_axes(call, geometry);
}

bool cf_geometry_read(cf_call *call, bool online) {
    cf_geometry *geometry = call->plan;
    for (cf_attention_tensor input = CF_QUERY; input < CF_ATTENTION_INPUTS; input++)
        geometry->operands[input] = cf_operand_number(call->op, input);
    geometry->key_heads = 1;
    if (!read_axes(call, online, geometry)) return false;
    if (cf_input(call, CF_KV_LENGTH) && !read_lengths(call, geometry)) return false;
    for (cf_role role = CF_BATCH; role < CF_ROLES; role++) {
        if (!geometry->roles[role].count) add_axis(geometry, role, 1);
        geometry->size[role] = 1;
        for (size_t i = 0; i < geometry->roles[role].count; i++)
            geometry->size[role] *= geometry->roles[role].axes[i].extent;
    }
    geometry->queries = geometry->roles[CF_ROWS].axes[geometry->roles[CF_ROWS].count - 1].extent;
    geometry->group = 1;
    for (size_t i = 0; i + 1 < geometry->roles[CF_ROWS].count; i++)
        geometry->group *= geometry->roles[CF_ROWS].axes[i].extent;
    geometry->sequences = geometry->size[CF_BATCH] / CF_MAX(geometry->key_heads, 1U);
    return true;
}

cf_text cf_axis_label_text(const cf_geometry *geometry, cf_axis_label label) {
    static const char *const plurals[CF_ROLES] = {"batches", "queries", "keys", "features", "columns"};
    const size_t count = geometry->roles[label.role].count;
    if (!label.number) return (cf_text){0};
    if (label.role == CF_BATCH && label.number == 2 && count == 2) return cf_format("heads");
    // The sequence is the last of the row axes. In the other roles, the first axis is the usual one.
    if (label.number == (label.role == CF_ROWS ? count : 1)) return cf_format("%s", plurals[label.role]);
    return cf_format("%s on their axis %zu", plurals[label.role], label.number - 1);
}

bool cf_role_is_linear(const cf_geometry *geometry, cf_role role, cf_attention_tensor tensor) {
    const cf_axis *axes = geometry->roles[role].axes;
    for (size_t i = 0; i + 1 < geometry->roles[role].count; i++)
        if (axes[i].strides[tensor] != axes[i + 1].strides[tensor] * axes[i + 1].extent) return false;
    return true;
}

bool cf_statistics_lead_output(const cf_geometry *geometry) {
    for (cf_role role = CF_BATCH; role <= CF_ROWS; role++) {
        for (size_t i = 0; i < geometry->roles[role].count; i++) {
            const cf_axis *axis = &geometry->roles[role].axes[i];
            const size_t *strides = axis->strides;
            if (axis->extent > 1 && (strides[CF_ROW_MAX] != strides[CF_ROW_SUM] ||
                                     strides[CF_OUTPUT] != strides[CF_ROW_SUM] * geometry->size[CF_VALUE_HEAD]))
                return false;
        }
    }
    return true;
}
