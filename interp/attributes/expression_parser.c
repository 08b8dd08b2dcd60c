#include "interp/attributes/expression.h"
#include "interp/numbers/number_text.h"

#include <ctype.h>
#include <strings.h>

// What an operator takes.
enum { FLOATS = 1, INTEGERS = 2, TRUTHS = 4, NUMBERS = FLOATS | INTEGERS, ANY = NUMBERS | TRUTHS };

typedef struct {
    const char *spelling;
    cf_operator op;
    unsigned takes;
    int operands;
    int precedence; // Of an infix operator, as in C; otherwise 0.
    bool gives_truth;
} operator_row;

// A spelling comes before any that it starts with.
static const operator_row operators[] = {
    {"||", CF_OR, TRUTHS, 2, 1},
    {"&&", CF_AND, TRUTHS, 2, 2},
    {"|", CF_BIT_OR, INTEGERS | TRUTHS, 2, 3},
    {"^", CF_BIT_XOR, INTEGERS | TRUTHS, 2, 4},
    {"&", CF_BIT_AND, INTEGERS | TRUTHS, 2, 5},
    {"==", CF_EQUAL, ANY, 2, 6, true},
    {"!=", CF_NOT_EQUAL, ANY, 2, 6, true},
    {"<<", CF_SHIFT_LEFT, INTEGERS, 2, 8},
    {">>", CF_SHIFT_RIGHT, INTEGERS, 2, 8},
    {"<=", CF_LESS_EQUAL, NUMBERS, 2, 7, true},
    {">=", CF_GREATER_EQUAL, NUMBERS, 2, 7, true},
    {"<", CF_LESS, NUMBERS, 2, 7, true},
    {">", CF_GREATER, NUMBERS, 2, 7, true},
    {"+", CF_ADD, NUMBERS, 2, 9},
    {"-", CF_SUBTRACT, NUMBERS, 2, 9},
    {"*", CF_MULTIPLY, NUMBERS, 2, 10},
    {"/", CF_DIVIDE, NUMBERS, 2, 10},
    {"%", CF_REMAINDER, INTEGERS, 2, 10},
    {"-", CF_NEGATE, NUMBERS, 1},
    {"!", CF_NOT, TRUTHS, 1},
    {"~", CF_NOT, INTEGERS, 1},
    {"min", CF_MINIMUM, NUMBERS, 2},
    {"max", CF_MAXIMUM, NUMBERS, 2},
    {"abs", CF_ABS, NUMBERS, 1},
    {"tanh", CF_TANH, FLOATS, 1},
    {"exp2", CF_EXP2, FLOATS, 1},
    {"isnan", CF_IS_NAN, NUMBERS, 1, 0, true},
};
#define OPERATORS_END (operators + CF_COUNT(operators))

typedef struct {
    const cf_region_type *type;
    const cf_node *node;
    const char *text, *at;
    cf_error *error;
    cf_term terms[CF_MAX_TERMS];
    uint16_t count, height, depth;
    uint16_t stack[CF_MAX_NESTING];
} parser;

static cf_location place(const parser *in, const char *at) {
    cf_location where = in->node->where;
    if (in->text == in->node->text) where.column += in->node->quotes + (uint32_t)(at - in->text);
    return where;
}

#define fail_at(in, at, format, ...) cf_fail((in)->error, place(in, at), "%s: " format, (in)->type->what, __VA_ARGS__)

static bool looking_at(parser *in, const char *token) {
    while (isspace((unsigned char)*in->at)) in->at++;
    return strncmp(in->at, token, strlen(token)) == 0;
}

static bool accept(parser *in, const char *token) {
    if (!looking_at(in, token)) return false;
    in->at += strlen(token);
    return true;
}

static bool unexpected(parser *in, const char *wanted) {
    if (!*in->at) return fail_at(in, in->at, "expected %s, but '%.80s' ends here", wanted, in->text);
    return fail_at(in, in->at, "expected %s before '%.40s'", wanted, in->at);
}

static bool require(parser *in, const char *token) {
    return accept(in, token) || unexpected(in, cf_format("'%s'", token).text);
}

static cf_dtype dtype_below_top(const parser *in, int depth) {
    return in->terms[in->stack[in->height - 1 - depth]].dtype;
}

static bool emit(parser *in, cf_term term, int operands) {
    in->height = (uint16_t)(in->height - operands);
    if (in->count == CF_MAX_TERMS || in->height == CF_MAX_NESTING)
        return fail_at(in, in->at, "too long or too deeply nested: the limits are %d terms and %d levels", CF_MAX_TERMS,
                       CF_MAX_NESTING);
    for (int i = 0; i < operands; i++) term.operands[i] = in->stack[in->height + i];
    term.level = in->height;
    in->stack[in->height++] = in->count;
    in->terms[in->count++] = term;
    return true;
}

static bool apply(parser *in, const operator_row *row, const char *at) {
    const cf_dtype dtype = dtype_below_top(in, 0), other = dtype_below_top(in, row->operands - 1);
    unsigned kind = cf_is_float(dtype) ? FLOATS : INTEGERS;
    // Bool elements count as one-bit numbers.
    if (dtype == CF_BOOL) kind = in->type->dtype == CF_BOOL ? TRUTHS | INTEGERS : TRUTHS;
    if (dtype != other)
        return fail_at(in, at, "'%s' cannot combine %s with %s", row->spelling, cf_dtype_name(other),
                       cf_dtype_name(dtype));
    if (!(row->takes & kind)) return fail_at(in, at, "'%s' does not take %s", row->spelling, cf_dtype_name(dtype));
    return emit(in, (cf_term){row->op, row->gives_truth ? CF_BOOL : dtype}, row->operands);
}

static bool parse_conditional(parser *in);

static bool parse_constant(parser *in, const char *start, size_t length, cf_dtype dtype) {
    cf_term term = {CF_CONSTANT, dtype};
    if (length > 200) return fail_at(in, start, "%s", "this number is too long");
    in->at = start + length;
    const cf_text text = cf_format("%.*s", (int)length, start);
    return cf_node_number(&(cf_node){.where = place(in, start), .text = text.text}, in->type->what, dtype, &term.value,
                          in->error) &&
           emit(in, term, 0);
}

static bool starts_number(const char *text) { return isdigit((unsigned char)text[text[0] == '.']); }

// A minus sign belongs to the number, so that the lowest integer can be written.
static bool parse_number(parser *in) {
    const char *start = in->at, *end = start + 1;
    const char exponent = strncasecmp(start + (*start == '-'), "0x", 2) == 0 ? 'p' : 'e';
    while (isalnum((unsigned char)*end) || *end == '.' || ((*end == '-' || *end == '+') && (end[-1] | ' ') == exponent))
        end++;
    return parse_constant(in, start, (size_t)(end - start), in->type->dtype);
}

static bool refuse_name(parser *in, const char *start, const char *name) {
    cf_error_set(in->error, place(in, start), "%s: unknown name '%.80s'", in->type->what, name);
    cf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; in->type->variables[i]; i++) cf_suggestion_offer(&suggestion, in->type->variables[i]);
    for (size_t i = 0; in->type->presets && in->type->presets[i][0] && start == in->text && !*in->at; i++)
        cf_suggestion_offer(&suggestion, in->type->presets[i][0]);
    for (const operator_row *row = operators; row < OPERATORS_END && looking_at(in, "("); row++)
        if (isalpha((unsigned char)*row->spelling)) cf_suggestion_offer(&suggestion, row->spelling);
    cf_suggestion_hint(&suggestion, in->error);
    return false;
}

static bool parse_name(parser *in) {
    const char *start = in->at;
    while (isalnum((unsigned char)*in->at) || *in->at == '_') in->at++;
    if (in->at == start) return unexpected(in, "a value");
    const size_t length = (size_t)(in->at - start);
    const cf_text name = cf_format("%.*s", (int)length, start);
    if (cf_spelled("true false", name.text)) return parse_constant(in, start, length, CF_BOOL);
    if (cf_spelled("inf nan", name.text)) return parse_constant(in, start, length, in->type->dtype);
    for (size_t i = 0; in->type->variables[i]; i++)
        if (strcmp(in->type->variables[i], name.text) == 0)
            return emit(in, (cf_term){CF_VARIABLE, in->type->dtype, .value = i}, 0);
    for (const operator_row *row = operators; row < OPERATORS_END; row++)
        if (strcmp(row->spelling, name.text) == 0)
            return require(in, "(") && parse_conditional(in) &&
                   (row->operands == 1 || (require(in, ",") && parse_conditional(in))) && require(in, ")") &&
                   apply(in, row, start);
    return refuse_name(in, start, name.text);
}

static bool nested(parser *in, bool (*parse)(parser *)) {
    if (++in->depth > CF_MAX_NESTING) return fail_at(in, in->at, "nested deeper than %d levels", CF_MAX_NESTING);
    const bool parsed = parse(in);
    in->depth--;
    return parsed;
}

static bool parse_unary(parser *in) {
    if (accept(in, "(")) return parse_conditional(in) && require(in, ")");
    if (accept(in, "+")) return nested(in, parse_unary);
    if (starts_number(in->at + (*in->at == '-'))) return parse_number(in);
    const char *at = in->at;
    for (const operator_row *row = operators; row < OPERATORS_END; row++)
        if (row->operands == 1 && !row->spelling[1] && accept(in, row->spelling))
            return nested(in, parse_unary) && apply(in, row, at);
    return parse_name(in);
}

static bool parse_infix(parser *in, int lowest) {
    if (!parse_unary(in)) return false;
    for (;;) {
        const operator_row *row = operators;
        while (row->precedence && !looking_at(in, row->spelling)) row++;
        if (row->precedence < lowest) return true;
        const char *at = in->at;
        in->at += strlen(row->spelling);
        if (!parse_infix(in, row->precedence + 1) || !apply(in, row, at)) return false;
    }
}

static bool parse_choice(parser *in) {
    if (!parse_infix(in, 1)) return false;
    const char *at = in->at;
    if (!accept(in, "?")) return true;
    if (dtype_below_top(in, 0) != CF_BOOL)
        return fail_at(in, at, "'?' needs a truth value such as x != 0, not %s", cf_dtype_name(dtype_below_top(in, 0)));
    if (!parse_conditional(in) || !require(in, ":") || !parse_conditional(in)) return false;
    if (dtype_below_top(in, 0) != dtype_below_top(in, 1))
        return fail_at(in, at, "the two sides of ':' are %s and %s", cf_dtype_name(dtype_below_top(in, 1)),
                       cf_dtype_name(dtype_below_top(in, 0)));
    return emit(in, (cf_term){CF_SELECT, dtype_below_top(in, 0)}, 3);
}

static bool parse_conditional(parser *in) { return nested(in, parse_choice); }

bool cf_expression_parse(cf_expression *out, int *out_preset, const cf_node *node, const cf_region_type *type,
                         cf_arena *arena, cf_error *error) {
    if (!cf_node_expect(node, CF_SCALAR, type->what, error))
        return cf_hint(error, "put the expression in quotes if it holds a comma or a colon");
    parser in = {.type = type, .node = node, .text = node->text, .error = error};
    int preset = -1;
    for (int i = 0; type->presets && type->presets[i][0]; i++)
        if (cf_spelled(type->presets[i][0], node->text)) in.text = type->presets[preset = i][1];
    if (out_preset) *out_preset = preset;
    in.at = in.text;
    if (!parse_conditional(&in) || (*in.at && !unexpected(&in, "an operator"))) return false;
    if (dtype_below_top(&in, 0) != type->result)
        return cf_fail(error, node->where, "%s must give %s, but '%.80s' gives %s", type->what,
                       cf_dtype_name(type->result), in.text, cf_dtype_name(dtype_below_top(&in, 0)));
    cf_term *terms = cf_alloc(arena, in.count, sizeof *terms, error);
    if (!terms) return false;
    memcpy(terms, in.terms, in.count * sizeof *terms);
    *out = (cf_expression){type->dtype, cf_dtypes[type->dtype].quiet_nan, terms, in.count, in.text, node->where};
    return true;
}
