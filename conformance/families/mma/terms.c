// An element of a product as a sum over k, with the ways in which a kernel can misread its operands.
#include "conformance/explain/terms.h"

#include "conformance/families/mma/mma.h"
#include "ops/mma/fragment.h"
#include "ops/mma/matmul.h"

enum { A, B, C };

static cf_text describe_addend(const cf_model *model, double weight, const char **id) {
    *id = weight == 0 ? "ignored_addend" : "wrong_weights";
    if (weight == 0) return cf_format("'c' is not added");
    if (weight == 2) return cf_format("'c' is added twice, as when every split adds it");
    if (weight > 2 && weight == trunc(weight))
        return cf_format("'c' is added %.0f times, as when every split adds it", weight);
    return cf_format("'c' is multiplied by %.4g", weight);
}

// Any further operand changes what the terms are.
static bool is_plain(const cf_call *call) {
    for (size_t i = C + 1; i < CF_MAX_OPERANDS; i++)
        if (call->in[i]) return false;
    return true;
}

static void add_series(cf_model *model) {
    const cf_gemm *gemm = model->call->plan;
    model->tail = "K";
    cf_model_add(model, (cf_series){"products", "k =", gemm->k});
    if (model->call->in[C]) cf_model_add(model, (cf_series){"'c'", NULL, 1, false, describe_addend});
}

// In each of these knobs, the lowest bit of the way says whether it is 'a' or 'b'.
enum { SLIP, TILE, PITCH, SIGN, PRECISION, STALE, ADDEND, BATCH_OF_A, BATCH_OF_B, BATCH_OF_C };

static cf_text describe_slip(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    if (cf_slip_of(way / 2).flips)
        return cf_format("the operands are out of step: 'a' at k is paired with 'b' at %s",
                         cf_slip_text(cf_slip_of(way / 2), "k").text);
    return cf_format("the operands are out of step: where k is due, '%c' is read at %s", "ab"[way % 2],
                     cf_slip_text(cf_slip_of(way / 2), "k").text);
}

// A way is a size of tile, and which of them along k is transposed: one of the first, the last whole one, or all.
enum {
    TILE_SIZES = 3,
    FIRST_TILES = 32,
    LAST_TILE = FIRST_TILES,
    EVERY_TILE,
    TILE_WAYS = 2 * TILE_SIZES * (EVERY_TILE + 1)
};

static size_t tile_size(size_t way) { return (size_t)8 << way / 2 % TILE_SIZES; }

static bool is_transposed(const cf_model *model, size_t way, size_t k) {
    const size_t which = way / 2 / TILE_SIZES, tile = k / tile_size(way), tiles = model->series->count / tile_size(way);
    return tile < tiles && (which == EVERY_TILE || tile == (which == LAST_TILE ? tiles - 1 : which));
}

static cf_text describe_tile(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting, size = tile_size(way);
    size_t first = 0;
    while (first < model->series->count && !is_transposed(model, way, first)) first += size;
    cf_text text = cf_format("a transposed fragment: each %zu x %zu tile of '%c'", size, size, "ab"[way % 2]);
    if (way / 2 / TILE_SIZES != EVERY_TILE) cf_append(&text, " at k = %zu to %zu", first, first + size - 1);
    cf_append(&text, " is transposed");
    return text;
}

static size_t count_batches(const cf_model *model, const cf_knob *knob, size_t element, size_t *out_due) {
    const cf_gemm *gemm = model->call->plan;
    *out_due = element / gemm->n / gemm->m;
    return model->call->in[knob->parts] ? gemm->batches : 0;
}

// The pitches that a kernel may take for that of an operand: another extent, or its own with padding.
enum { PITCHES = 11 };
static size_t pitch_of(const cf_model *model, size_t way) {
    const cf_gemm *gemm = model->call->plan;
    const cf_shape *shape = &model->call->in[way % 2]->shape;
    const size_t own = shape->extent[shape->rank - 1];
    const size_t pitches[PITCHES] = {gemm->m,
                                     gemm->n,
                                     gemm->k,
                                     own + 1,
                                     own - 1,
                                     own + 8,
                                     cf_round_up(own, 8),
                                     cf_round_up(own, 16),
                                     cf_round_up(own, 32),
                                     cf_round_up(own, 64),
                                     cf_round_up(own, 128)};
    return pitches[way / 2];
}

static cf_text describe_pitch(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    const cf_shape *shape = &model->call->in[way % 2]->shape;
    return cf_format("'%c' is read with a wrong stride: its rows are taken to lie %zu elements apart, not %zu",
                     "ab"[way % 2], pitch_of(model, way), shape -> extent[shape->rank - 1]);
}

// Formats of one width that get mistaken for each other.
static cf_dtype twin_of(cf_dtype dtype) {
    static const cf_dtype twins[][2] = {{CF_I8, CF_U8}, {CF_E4M3FN, CF_E4M3FNUZ}, {CF_E5M2, CF_E5M2FNUZ}};
    for (size_t i = 0; i < 2 * CF_COUNT(twins); i++)
        if (twins[i / 2][i % 2] == dtype) return twins[i / 2][1 - i % 2];
    return dtype;
}

static bool has_twin(const cf_model *model, double *out_due) {
    return twin_of(model->call->in[A]->dtype) != model->call->in[A]->dtype;
}

// The way is a bit for each operand, less one.
static const char *const operand_sets[] = {"'a' is", "'b' is", "'a' and 'b' are"};

static cf_text describe_twin(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    const cf_dtype dtype = model->call->in[way == 1]->dtype;
    return cf_format("%s read as %s, not %s", operand_sets[way], cf_dtype_name(twin_of(dtype)), cf_dtype_name(dtype));
}

static const struct {
    cf_dtype dtype;
    cf_rounding rounding;
    const char *verb;
} narrowings[] = {{CF_BF16, {CF_NEAREST_EVEN}, "rounded"},
                  {CF_BF16, {CF_TOWARD_ZERO}, "truncated"},
                  {CF_F16, {CF_NEAREST_EVEN}, "rounded"},
                  {CF_F32, {CF_NEAREST_EVEN}, "rounded"},
                  {CF_E4M3FN, {CF_NEAREST_EVEN}, "rounded"}};

static bool has_floats(const cf_model *model, double *out_due) { return cf_is_float(model->call->in[A]->dtype); }

static cf_text describe_precision(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting, row = way / CF_COUNT(operand_sets);
    return cf_format("%s %s to %s before the product", operand_sets[way % CF_COUNT(operand_sets)], narrowings[row].verb,
                     cf_dtype_name(narrowings[row].dtype));
}

static cf_text describe_stale(const cf_model *model, double setting, double tolerance) {
    const size_t way = (size_t)setting;
    return cf_stale_tile_text(model, way / CF_COUNT(operand_sets), operand_sets[way % CF_COUNT(operand_sets)]);
}

static bool has_addend(const cf_model *model, double *out_due) { return model->call->in[C]; }

static const char *const addend_ways[] = {"'c' is read with its row and column exchanged, or along the other axis",
                                          "every row reads the first row of 'c'",
                                          "every column reads the first column of 'c'"};

static cf_text describe_addend_way(const cf_model *model, double setting, double tolerance) {
    return cf_format("%s", addend_ways[(size_t)setting]);
}

static const cf_knob product_knobs[] = {
    [SLIP] = {"misread_operand", (size_t)2 * CF_SLIPS, NULL, describe_slip},
    [TILE] = {"transposed_fragment", TILE_WAYS, NULL, describe_tile},

    [PITCH] = {"misread_operand", (size_t)2 * PITCHES, NULL, describe_pitch},
    [SIGN] = {"other_format", CF_COUNT(operand_sets), has_twin, describe_twin},
    [PRECISION] = {"narrow_operands", CF_COUNT(operand_sets) * CF_COUNT(narrowings), has_floats, describe_precision},
    [STALE] = {"stale_tile", CF_COUNT(operand_sets) * CF_STALE_TILES, cf_may_have_stale_tile, describe_stale},
    [ADDEND] = {"misread_operand", CF_COUNT(addend_ways), has_addend, describe_addend_way},
    [BATCH_OF_A] = {"misread_operand", .count_sources = count_batches, "'a' comes", "batch", A},
    [BATCH_OF_B] = {"misread_operand", .count_sources = count_batches, "'b' comes", "batch", B},
    [BATCH_OF_C] = {"misread_operand", .count_sources = count_batches, "'c' comes", "batch", C},
    {0}};

static cf_position locate(const cf_model *model, size_t element) {
    const cf_gemm *gemm = model->call->plan;
    const int64_t row = (int64_t)(element / gemm->n % gemm->m), batch = (int64_t)(element / gemm->n / gemm->m);
    return (cf_position){
        {{"row", row}, {"batch", batch}, {"column", (int64_t)(element % gemm->n)}}, gemm->batches > 1 ? 2 : 1, gemm->k};
}

// The lines of all batches follow one another.
static size_t line_of(const cf_model *model, const cf_factor_table *table, size_t element) {
    const cf_gemm *gemm = model->call->plan;
    const bool is_row = table->axis + 1 == model->call->out[0]->shape.rank;
    const size_t line = is_row ? element / gemm->n % gemm->m : element % gemm->n;
    return element / gemm->n / gemm->m * table->lines + line / table->line_block;
}

// The scales of a or b, or a c that has one value for each row or each column.
static void add_table(cf_model *model, size_t operand, cf_scales scales, bool is_by_row) {
    enum { MOST_VALUES = 1 << 17 };
    static const char *const names[] = {"a_scale", "b_scale", "c"};
    static const char *const line_names[2][2] = {{"column", "row"}, {"column group", "row group"}};
    const cf_gemm *gemm = model->call->plan;
    const size_t count = gemm->batches * scales.lines * scales.blocks;
    double *values =
        count > 1 && count <= MOST_VALUES ? cf_alloc(model->arena, count, sizeof *values, model->error) : NULL;
    for (size_t i = 0; values && i < count; i++) {
        const cf_product own = gemm->product(gemm->context, i / scales.blocks / scales.lines);
        const size_t line = i / scales.blocks % scales.lines;
        values[i] = operand == C ? cf_number(own.c.dtype, cf_matrix_get(own.c, line, line))
                                 : cf_scale_at(operand == A ? &own.a_scale : &own.b_scale, line * scales.line_block,
                                               i % scales.blocks * scales.k_block);
    }
    if (!values) return;
    model->tables[model->table_count++] =
        (cf_factor_table){.id = operand == C ? "misread_operand" : "misplaced_scale",
                          .name = names[operand],
                          .line_name = line_names[scales.line_block > 1][is_by_row],
                          .series = operand == C,
                          .block = scales.k_block,
                          .axis = model->call->out[0]->shape.rank - (is_by_row ? 1 : 2),
                          .batches = gemm->batches,
                          .lines = scales.lines,
                          .blocks = scales.blocks,
                          .values = values,
                          .line_block = scales.line_block,
                          .line_of = line_of};
}

// The latest lines of a and b, as they are due. A column is slow to fetch, and most knobs change little of it.
enum { KEPT_LINES = 16 };
typedef struct {
    const void *starts[2][KEPT_LINES];
    size_t next[2];
    double *values;
} kept_lines;

static bool open_product(cf_model *model) {
    const cf_gemm *gemm = model->call->plan;
    if (model->call->in[CF_MATMUL_METADATA] || !model->call->out[0]->count) return false;
    const cf_product first = gemm->product(gemm->context, 0);
    const bool is_by_row = first.c.row_stride;
    kept_lines *kept = model->state = cf_alloc(model->arena, 1, sizeof *kept, model->error);
    if (kept) kept->values = cf_alloc(model->arena, (size_t)2 * KEPT_LINES * gemm->k, sizeof(double), model->error);
    if (!kept || !kept->values) return false;
    model->knobs = product_knobs;
    model->locate = locate;
    add_series(model);
    if (first.a_scale.values.data) add_table(model, A, first.a_scale, true);
    if (first.b_scale.values.data) add_table(model, B, first.b_scale, false);
    if (first.c.data && is_by_row != (first.c.column_stride != 0))
        add_table(model, C,
                  (cf_scales){.lines = is_by_row ? gemm->m : gemm->n, .blocks = 1, .line_block = 1, .k_block = 1},
                  is_by_row);
    return true;
}

static bool is_turned(const cf_model *model, size_t knob) { return model->knob == &product_knobs[knob]; }

static const double *due_line(const cf_model *model, size_t operand, cf_matrix matrix, size_t line) {
    kept_lines *kept = model->state;
    const void *start = cf_matrix_at(matrix, line, 0).data;
    const size_t depth = model->series->count;
    size_t place = 0;
    while (place < KEPT_LINES && kept->starts[operand][place] != start) place++;
    const bool is_kept = place < KEPT_LINES;
    if (!is_kept) place = kept->next[operand]++ % KEPT_LINES;
    double *values = kept->values + (operand * KEPT_LINES + place) * depth;
    for (size_t k = 0; !is_kept && k < depth; k++) values[k] = cf_number(matrix.dtype, cf_matrix_get(matrix, line, k));
    kept->starts[operand][place] = start;
    return values;
}

// Reads the factors that an operand gives to one element: those of the matrix's row `line`.
static void read_factors(const cf_model *model, size_t operand, cf_matrix matrix, size_t line, double *out) {
    const size_t way = model->knob ? (size_t)model->setting : 0, depth = model->series->count;
    const cf_tensor *tensor = model->call->in[operand];
    const bool is_in_set = (way % CF_COUNT(operand_sets) + 1) >> operand & 1;
    cf_slip slip = is_turned(model, SLIP) && way % 2 == operand ? cf_slip_of(way / 2) : (cf_slip){0};
    if (is_turned(model, STALE) && is_in_set) slip = cf_stale_tile_of(model, way / CF_COUNT(operand_sets));
    const size_t tile = is_turned(model, TILE) && way % 2 == operand ? tile_size(way) : 0;
    const size_t start = (size_t)((char *)matrix.data - (char *)tensor->data) / cf_size(matrix.dtype);
    const double *due = due_line(model, operand, matrix, line);
    const bool has_pitch = is_turned(model, PITCH) && way % 2 == operand;
    if (has_pitch) *(matrix.column_stride == 1 ? &matrix.row_stride : &matrix.column_stride) = pitch_of(model, way);
    const cf_dtype dtype = is_turned(model, SIGN) && is_in_set ? twin_of(matrix.dtype) : matrix.dtype;
    for (size_t k = 0; k < depth; k++) out[k] = cf_slipped(slip, k) < depth ? due[cf_slipped(slip, k)] : 0;
    const size_t step = tile ? tile : depth;
    for (size_t first = 0; first < depth; first += step) {
        if (tile ? !is_transposed(model, way, first) : !has_pitch && dtype == matrix.dtype) continue;
        for (size_t k = first; k < first + step; k++) {
            const size_t across = tile ? k % tile - line % tile : 0;
            const size_t index = start + (line + across) * matrix.row_stride + (k - across) * matrix.column_stride;
            out[k] = index < tensor->count ? cf_number(dtype, cf_get(tensor, index)) : 0;
        }
    }
    for (size_t k = 0, row = way / CF_COUNT(operand_sets); is_turned(model, PRECISION) && is_in_set && k < depth; k++)
        out[k] =
            cf_number(narrowings[row].dtype, cf_round(narrowings[row].dtype, cf_decode(CF_F64, cf_f64_bits(out[k])),
                                                      narrowings[row].rounding));
}

static double read_addend(const cf_model *model, cf_matrix c, size_t row, size_t column) {
    const cf_gemm *gemm = model->call->plan;
    const size_t places[][2] = {{column, row}, {0, column}, {row, 0}};
    _Static_assert(CF_COUNT(places) == CF_COUNT(addend_ways), "a place for each way");
    const size_t *place = is_turned(model, ADDEND) ? places[(size_t)model->setting] : (const size_t[]){row, column};
    if ((c.row_stride && place[0] >= gemm->m) || (c.column_stride && place[1] >= gemm->n)) return 0;
    return cf_number(c.dtype, cf_matrix_get(c, place[0], place[1]));
}

static void list_product(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_gemm *gemm = model->call->plan;
    const size_t row = element / gemm->n % gemm->m, column = element % gemm->n;
    const cf_product own = gemm->product(gemm->context, element / gemm->n / gemm->m);
    cf_matrix in[] = {own.a, own.b, own.c};
    if (model->knob && model->knob->count_sources) {
        const cf_product other = gemm->product(gemm->context, (size_t)model->setting);
        in[model->knob->parts] = (const cf_matrix[]){other.a, other.b, other.c}[model->knob->parts];
    }
    read_factors(model, A, in[A], row, terms.values);
    read_factors(model, B, cf_transposed(in[B]), column, terms.shares);
    for (size_t k = 0; k < gemm->k; k++) terms.values[k] *= terms.shares[k];
    for (size_t k = 0; (own.a_scale.values.data || own.b_scale.values.data || own.alpha.data) && k < gemm->k; k++)
        terms.values[k] *= cf_scale_at(&own.a_scale, row, k) * cf_scale_at(&own.b_scale, column, k) * cf_alpha_of(&own);
    memset(terms.shares, 0, gemm->k * sizeof *terms.shares);
    if (model->call->in[C]) terms.values[gemm->k] = read_addend(model, in[C], row, column);
}

// One instruction. Only operands in registers can be misread by slot.

typedef struct {
    cf_layout layouts[CF_OPERAND_D + 1];
    uint16_t *owners[CF_OPERAND_D];
} fragments;

// A kernel gives the instruction the slots from `source` on in place of those from `slot` on.
typedef struct {
    size_t operand, width, slot, source;
    bool exchanges;
} mix_up;

enum { MIXED_SLOTS = 16, MIX_UPS = MIXED_SLOTS * MIXED_SLOTS * 2 * 2 * CF_OPERAND_D };

// A way moves one slot, or as many as fill a 32-bit register.
static mix_up mix_up_of(const cf_model *model, size_t way) {
    const size_t kind = way / MIXED_SLOTS / MIXED_SLOTS, operand = kind / 4;
    const size_t width = kind & 2 ? CF_MAX(sizeof(uint32_t) / cf_size(model->call->in[operand]->dtype), 1U) : 1;
    return (mix_up){operand, width, way % MIXED_SLOTS * width, way / MIXED_SLOTS % MIXED_SLOTS * width, kind & 1};
}

static cf_text describe_mix_up(const cf_model *model, double setting, double tolerance) {
    const mix_up mix = mix_up_of(model, (size_t)setting);
    const char *unit = mix.width > 1 ? "register" : "slot";
    if (mix.exchanges)
        return cf_format("in every lane, %ss %zu and %zu of '%c' are exchanged", unit, mix.slot / mix.width,
                         mix.source / mix.width, "abc"[mix.operand]);
    return cf_format("a repeated register: in every lane, %s %zu of '%c' is given in place of %s %zu too", unit,
                     mix.source / mix.width, "abc"[mix.operand], unit, mix.slot / mix.width);
}

static const cf_knob instruction_knobs[] = {{"exchanged_fragment", MIX_UPS, NULL, describe_mix_up}, {0}};

static bool open_instruction(cf_model *model) {
    fragments *state = model->state = cf_alloc(model->arena, 1, sizeof *state, model->error);
    cf_call call = *model->call;
    cf_instruction instruction;
    if (!state || !is_plain(&call) || !cf_fragment_instruction(&call, &instruction)) return false;
    for (cf_operand i = CF_OPERAND_A; i <= CF_OPERAND_D; i++) state->layouts[i] = cf_layout_of(&instruction, i);
    for (cf_operand i = CF_OPERAND_A; i < CF_OPERAND_D; i++) {
        state->owners[i] =
            cf_alloc(model->arena, cf_layout_elements(&state->layouts[i]), sizeof(uint16_t), model->error);
        if (!state->owners[i]) return false;
        if (state->layouts[i].slots) cf_layout_owners(&state->layouts[i], state->owners[i]);
    }
    model->knobs = instruction_knobs;
    add_series(model);
    return state->layouts[A].columns == model->series->count;
}

static double read_fragment(const cf_model *model, size_t operand, size_t tile, size_t position) {
    const fragments *state = model->state;
    const cf_layout *layout = &state->layouts[operand];
    const cf_tensor *tensor = model->call->in[operand];
    if (!layout->slots) return cf_number_at(tensor, tile * cf_layout_elements(layout) + position);
    const size_t place = state->owners[operand][position], own = place % layout->slots;
    const mix_up mix = model->knob ? mix_up_of(model, (size_t)model->setting) : (mix_up){0};
    size_t slot = own;
    if (mix.operand == operand && CF_MAX(mix.slot, mix.source) + mix.width <= layout->slots) {
        if (own - mix.slot < mix.width) slot = own - mix.slot + mix.source;
        if (mix.exchanges && own - mix.source < mix.width) slot = own - mix.source + mix.slot;
    }
    return cf_number_at(tensor, tile * layout->lanes * layout->slots + place - own + slot);
}

static size_t tile_of(const cf_model *model, size_t operand, size_t tile) {
    const cf_layout *layout = &((const fragments *)model->state)->layouts[operand];
    const cf_shape *whole = &model->call->out[0]->shape, *own = &model->call->in[operand]->shape;
    const cf_shape batch = cf_shape_slice(whole, 0, whole->rank - 2);
    const cf_shape operand_batch = cf_shape_slice(own, 0, own->rank - 2 - (!layout->slots && layout->blocks > 1));
    return cf_broadcast_index(&batch, tile, &operand_batch);
}

static void list_instruction(const cf_model *model, size_t element, cf_term_list terms) {
    const cf_layout *d = &((const fragments *)model->state)->layouts[CF_OPERAND_D];
    const size_t tile = element / d->slots / d->lanes, depth = model->series->count;
    const size_t position = cf_layout_position(d, element / d->slots % d->lanes, element % d->slots);
    const size_t line = position / d->columns, block = line / d->rows, column = position % d->columns;
    const size_t tiles[] = {tile_of(model, A, tile), tile_of(model, B, tile), tile_of(model, C, tile)};
    for (size_t k = 0; k < depth; k++)
        terms.values[k] = read_fragment(model, A, tiles[A], line * depth + k) *
                          read_fragment(model, B, tiles[B], (block * depth + k) * d->columns + column);
    terms.values[depth] = read_fragment(model, C, tiles[C], position);
}

const cf_terms cf_mma_term_table[] = {
    {"matmul", open_product, list_product}, {"mma", open_instruction, list_instruction}, {0}};
