// Where an output differs and by how much, small enough to keep in a row whatever the tensor's size.
#include "conformance/results/observation.h"

#include "conformance/files/json.h"
#include "conformance/verdict/compare.h"
#include "interp/units/matrix/layout.h"

// A distance's level is its length in bits. Other bits for the same value are at level 0.
enum { EQUAL = -1, UNDEFINED = -2, TOP_LEVEL = 33, NAN_LEVEL, LEVELS };
enum { MAP_ROWS = 32, MAP_COLUMNS = 64, TILE = CF_MAX_LANES * CF_MAX_SLOTS };

typedef struct {
    size_t rows, columns;
    int8_t cells[CF_MAX_SLOTS][CF_MAX_LANES]; // The worst level in each.
} level_map;

static int level_at(const cf_expectation *output, size_t index) {
    const cf_tensor *result = &output->value->tensor;
    if (result->undefined && result->undefined[index]) return UNDEFINED;
    const uint64_t ours = cf_get(result, index), theirs = cf_get(&output->tensor, index);
    if (ours == theirs) return EQUAL;
    const uint64_t distance = cf_ulp_distance(result->dtype, ours, theirs);
    if (cf_is_nan(result->dtype, ours) != cf_is_nan(result->dtype, theirs)) return NAN_LEVEL;
    if (distance) return CF_MIN(64 - __builtin_clzll(distance), TOP_LEVEL);
    return cf_is_nan(result->dtype, ours) && (result->loose_nans || output->tensor.loose_nans) ? EQUAL : 0;
}

static void clear(level_map *map) {
    map->rows = map->columns = 0;
    memset(map->cells, UNDEFINED, sizeof map->cells);
}

static void mark(level_map *map, size_t row, size_t column, int level) {
    map->rows = CF_MAX(map->rows, row + 1);
    map->columns = CF_MAX(map->columns, column + 1);
    if (level > map->cells[row][column]) map->cells[row][column] = (int8_t)level;
}

static json_t *map_json(const level_map *map) {
    static const char symbols[] = " .0123456789abcdefghijklmnopqrstuvwxN";
    json_t *rows = json_array();
    for (size_t row = 0; row < map->rows; row++) {
        char line[CF_MAX_LANES];
        for (size_t i = 0; i < map->columns; i++) line[i] = symbols[map->cells[row][i] - UNDEFINED];
        json_array_append_new(rows, json_stringn(line, map->columns));
    }
    return rows;
}

static void mark_lane(level_map *map, const cf_call *call, size_t index, int level) {
    const cf_place place = call->op->locate(call, index);
    if (place.in_lane && place.lane < CF_MAX_LANES && place.slot < CF_MAX_SLOTS)
        mark(map, place.slot, place.lane, level);
}

// Locating is slow. It is done for as many elements as the largest tile has, and for as many more that differ.
static void add_lanes(json_t *difference, const cf_expectation *output, level_map *map) {
    const cf_value *value = output->value;
    if (!value->producer->op->locate || value->result != 0) return;
    clear(map);
    size_t further = 0;
    for (size_t i = 0; i < value->tensor.count && further <= TILE; i++) {
        const int level = level_at(output, i);
        if (i < TILE || (level > EQUAL && ++further <= TILE)) mark_lane(map, value->producer, i, level);
    }
    if (map->rows) json_object_set_new(difference, "lanes", map_json(map));
    if (map->rows && further > TILE) json_object_set_new(difference, "lanes_partial", json_true());
}

static json_t *describe(const cf_expectation *output) {
    const cf_tensor *result = &output->value->tensor;
    if (!output->tensor.data || !result->count) return NULL;
    const cf_shape *shape = &result->shape;
    const size_t columns =
        shape->rank > 1 ? shape->extent[shape->rank - 1] : CF_MIN(result->count, (size_t)MAP_COLUMNS);
    const size_t rows = cf_ceil_div(result->count, columns);
    const size_t cell[] = {cf_ceil_div(rows, MAP_ROWS), cf_ceil_div(columns, MAP_COLUMNS)};
    size_t counts[LEVELS] = {0}, equal = 0, levels = 0;
    level_map map;
    clear(&map);
    for (size_t i = 0; i < result->count; i++) {
        const int level = level_at(output, i);
        mark(&map, i / columns / cell[0], i % columns / cell[1], level);
        equal += level == EQUAL;
        if (level > EQUAL) counts[level]++;
        if (level > EQUAL && level < NAN_LEVEL) levels = CF_MAX(levels, (size_t)level + 1);
    }
    if (!levels && !counts[NAN_LEVEL]) return NULL;
    json_t *difference = json_pack(
        "{s:s, s:s, s:o, s:I, s:o, s:I, s:o, s:o}", "name", result->name, "dtype", cf_dtype_name(result->dtype),
        "shape", cf_json_shape(shape), "equal", (json_int_t)equal, "histogram", cf_json_integers(counts, levels),
        "nans", (json_int_t)counts[NAN_LEVEL], "cell", cf_json_integers(cell, 2), "map", map_json(&map));
    add_lanes(difference, output, &map);
    return difference;
}

void cf_observe_differences(json_t *row, const cf_expectation *outputs, size_t count) {
    json_t *differences = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *difference = describe(&outputs[i]);
        if (difference) json_array_append_new(differences, difference);
    }
    if (json_array_size(differences)) json_object_set(row, "differences", differences);
    json_decref(differences);
}
