// A result as a function of terms that can be told apart, such as the products of a sum or the keys of a row.
//
// A family describes its ops in this form, in f64 and one element at a time. The inference then asks which terms, with
// which weights, would give the output that is to be explained.
#pragma once

#include "interp/program/op.h"

#include <math.h>

enum { CF_MAX_SERIES = 8, CF_MAX_INDICES = 8, CF_MAX_TABLES = 3 };

// A kernel may round a constant to bf16, which moves it by up to this, relatively.
#define CF_ROUNDED_CONSTANT 0x1p-9

typedef struct cf_model cf_model;

// Terms of one kind, numbered from 0.
typedef struct {
    const char *name;   // A plural such as "keys"; for a lone term its whole name, such as "'c'".
    const char *prefix; // What goes before a term's number, such as "key". NULL for a lone term.
    size_t count;
    bool hidden; // They should have no part in the result. They are numbered as the first series is.
    // Optional. The whole series has another weight than is due: says what that means, and may name an id.
    cf_text (*describe)(const cf_model *model, double weight, const char **id);
    bool is_factor; // Another weight for it is only a factor of the result, so none is fitted.
} cf_series;

// Something about the model that a kernel can get wrong, other than the weights of its terms.
typedef struct cf_knob {
    const char *id;
    size_t ways; // Its settings are the numbers below this. If it is 0, they are the positive real numbers.
    // False if the knob does not apply to the call; NULL if it always does. For real settings, gives the one that is
    // due.
    bool (*applies)(const cf_model *model, double *out_due);
    // A real setting is known to within `tolerance`, relatively.
    cf_text (*describe)(const cf_model *model, double setting, double tolerance);
    // Optional, for a real setting that is `ratio` times the due one, while the result has a factor too.
    cf_text (*with_factor)(double ratio, double factor);
    // In place of all those, for an index that each row may get wrong in its own way: how many values it has, and which
    // one is due for the element. The setting is then the index.
    size_t (*count_sources)(const cf_model *model, const struct cf_knob *knob, size_t element, size_t *out_due);
    const char *subject, *source; // Such as "the keys come" and "key head".
    int parts, axis;              // For the family.
} cf_knob;

typedef struct {
    const char *name;
    int64_t value;
} cf_index;

// What a kernel knows about an element when it works out where to read. A rule is a formula in these.
typedef struct {
    cf_index indices[CF_MAX_INDICES];
    size_t naming; // So many of them say which row it is in.
    size_t length; // Of its sequence: where the first series ends, though the row may see only a part.
} cf_position;

// A small operand, such as a scale. Each block of an element's terms is a multiple of one of its values.
typedef struct cf_factor_table {
    const char *id, *name, *line_name;
    size_t series, block; // The terms, and how many share a value.
    size_t axis;          // Of the result. Along it, elements use the same line of the table.
    size_t batches, lines, blocks;
    const double *values; // [batches, lines, blocks].
    size_t line_block;    // So many lines of the result share one of the table. `line_of` counts through all batches.
    size_t (*line_of)(const cf_model *model, const struct cf_factor_table *table, size_t element);
} cf_factor_table;

// A number that describes the element whose terms are listed. Errors may begin where it passes some limit.
typedef struct {
    const char *name;
    double (*read)(const cf_model *model);
} cf_gauge;

// The terms of one element, one series after another.
typedef struct {
    double *values;
    double *shares; // What each term adds to a mean's divisor, or how it ranks among the others. Sums have none.
} cf_term_list;

struct cf_model {
    const cf_call *call; // It has run.
    size_t result;
    cf_arena *arena;
    cf_error *error;

    // The family fills these in.
    enum {
        CF_SUM,  // The sum of the values.
        CF_MEAN, // The sum of the values, divided by that of the shares.
        CF_LOG,  // The logarithm of the sum of the shares, plus `offset`.
        CF_BEST, // The value with the largest share. A share of NaN marks a term that the element lacks.
    } kind;
    cf_series series[CF_MAX_SERIES];
    size_t series_count;
    const cf_knob *knobs;   // NULL, or rows up to a zeroed one.
    const cf_gauge *gauges; // Likewise.
    const char *edge;       // What it is called if each element has a term too many or too few at one end; or NULL.
    const char *edge_id;    // The id of that fault.
    const char *tail;       // Optional. What "a dropped tail" is a tail of.
    const char *lost_id;    // Optional. The id of the fault in which terms are left out.
    size_t page;            // If not 0, the first series lies in memory in pages of this length.
    double direction;       // Of a choice: 1 if the highest value wins, and -1 if the lowest does.
    // Optional. Elements of one group say the same about the terms, so one of them cannot confirm another.
    size_t (*group_of)(const cf_model *model, size_t element);
    // Optional. Without it, an element has only the number of its row.
    cf_position (*locate)(const cf_model *model, size_t element);
    cf_factor_table tables[CF_MAX_TABLES];
    size_t table_count;
    size_t flavours;         // Legal ways to round the operands, beside the exact one, that move the result visibly.
    double roundoff_of_step; // If the op rounds after every term: by how much, relatively.
    void *state;

    // The inference sets these before it asks for terms.
    const cf_knob *knob; // NULL, or the one that is turned.
    double setting;
    size_t flavour;
    bool wants_hidden; // Otherwise the hidden series need not be filled in.

    void (*list)(const cf_model *model, size_t element, cf_term_list terms);
    const double *offset; // For CF_LOG: of the element that was listed last.
    cf_term_list terms;   // Room for one element's.
    size_t term_count;
};

// A row of a family's table, which a zeroed row ends.
typedef struct cf_terms {
    const char *ops;
    // False if this result of this call cannot be taken apart.
    bool (*open)(cf_model *model);
    void (*list)(const cf_model *model, size_t element, cf_term_list terms);
} cf_terms;

bool cf_has_terms(const cf_op *op);
// NULL if the family has no terms for the result.
cf_model *cf_model_open(const cf_call *call, size_t result, cf_arena *arena, cf_error *error);
// Fills in `terms`.
static inline void cf_model_list(const cf_model *model, size_t element) { model->list(model, element, model->terms); }
static inline void cf_model_add(cf_model *model, cf_series series) { model->series[model->series_count++] = series; }
// Sets the kind for terms that are combined in this dtype. False for an operator that has no kind.
bool cf_model_combines(cf_model *model, cf_operator op, cf_dtype accumulator);
// For such a model.
static inline void cf_put_term(const cf_model *model, size_t place, double value, bool is_present) {
    model->terms.values[place] = is_present ? value : 0;
    if (model->kind != CF_BEST) return;
    model->terms.shares[place] = model->direction != 0 ? model->direction * value : 0;
    if (!is_present) model->terms.shares[place] = NAN;
}
cf_position cf_position_of(const cf_model *model, size_t element);
// The hidden series that is numbered as the first; 0 if there is none.
size_t cf_hidden_series(const cf_model *model);
// Where a series begins in a list of terms.
size_t cf_series_start(const cf_model *model, size_t series);

// Some of the listed terms, added up.
typedef struct {
    double values, shares;
    double squares; // Of the values.

} cf_term_sum;

cf_term_sum cf_sum_terms(const cf_model *model, size_t first, size_t end);
// Those that are not hidden. The shares of a sum count as 1 in all.
cf_term_sum cf_sum_due_terms(const cf_model *model);

// The ways in which the index of a term can slip: by a power of two in either direction, by a flipped bit, or by losing
// its high or its low bits.
typedef struct {
    size_t shift, flips, cleared; // The shift wraps round if it is negative.
    size_t first, length;         // Unless the length is 0, only these indices slip.
} cf_slip;

enum { CF_SLIPPED_BITS = 8, CF_SLIPS = 5 * CF_SLIPPED_BITS };
cf_slip cf_slip_of(size_t way);
static inline size_t cf_slipped(cf_slip slip, size_t index) {
    if (slip.length && index - slip.first >= slip.length) return index;
    return ((index + slip.shift) ^ slip.flips) & ~slip.cleared;
}
// "k + 8", or "k xor 1".
cf_text cf_slip_text(cf_slip slip, const char *index);

// A pipeline that fails to wait uses what its buffer held some tiles before. A way is a size of tile, that lag, and
// which tile is stale: one of the first, or the last. Each way costs a whole sum, which long ones cannot afford.
enum { CF_STALE_SIZES = 4, CF_STALE_LAGS = 4, CF_STALE_PLACES = 32, CF_MOST_TERMS_FOR_STALE_TILES = 2048 };
enum { CF_STALE_TILES = CF_STALE_SIZES * CF_STALE_LAGS * CF_STALE_PLACES };
bool cf_may_have_stale_tile(const cf_model *model, double *out_due);
cf_slip cf_stale_tile_of(const cf_model *model, size_t way);
cf_text cf_stale_tile_text(const cf_model *model, size_t way, const char *subject);

// For a choice, whose terms are listed: the place of the last of the best, or SIZE_MAX if there is none.
size_t cf_best_term(const cf_model *model);
// Whether one of the element's best terms has this value.
bool cf_may_choose(const cf_model *model, size_t element, double value);

// cf_to_double, with a short cut for the dtypes that long sums mostly have.
static inline double cf_number(cf_dtype dtype, uint64_t bits) {
    if (dtype == CF_F32) return cf_f32_from_bits((uint32_t)bits);
    if (dtype == CF_BF16) return cf_f32_from_bits((uint32_t)bits << 16);
    if (dtype != CF_F16 || (bits & 0x7c00) == 0x7c00) return cf_to_double(dtype, bits);
    // The fields move to their places in an f64, and the factor makes up for the other bias: 1023 - 15.
    return cf_f64_from_bits((bits & 0x8000) << 48 | (bits & 0x7fff) << 42) * 0x1p1008;
}
static inline double cf_number_at(const cf_tensor *tensor, size_t index) {
    return cf_number(tensor->dtype, cf_get(tensor, index));
}
