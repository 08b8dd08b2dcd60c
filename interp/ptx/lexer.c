#include "interp/ptx/lexer.h"

#include "interp/numbers/conversion.h"
#include "interp/numbers/number_text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { MAX_WORD = 16384, MAX_NESTING = 32 };

static bool is_letter(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$'; }

static const char *skip_blanks(const char *at, uint32_t *line) {
    for (;;) {
        if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            for (end = end ? end + 2 : at + strlen(at); at < end; at++) *line += *at == '\n';
        } else if (isspace((unsigned char)*at)) {
            *line += *at++ == '\n';
        } else {
            return at;
        }
    }
}

static const char *end_of_word(const char *at, bool takes_dots) {
    for (;;) {
        if (at[0] == ':' && at[1] == ':')
            at += 2;
        else if (is_letter(*at) || (takes_dots && *at == '.'))
            at++;
        else
            return at;
    }
}

static const char *end_of_number(const char *start) {
    const char *at = end_of_word(start, true);
    const bool is_decimal = start + strspn(start, "0123456789.") + 1 == at && tolower((unsigned char)at[-1]) == 'e';
    return is_decimal && (*at == '+' || *at == '-') ? end_of_word(at + 1, false) : at;
}

static const char *end_of_string(const char *at) {
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        if (at[0] == '\\' && at[1] == '"') at++;
    return at + (*at == '"');
}

void cf_next_token(cf_lexer *lexer) {
    const char *at = skip_blanks(lexer->text + lexer->length, &lexer->where.line), *end = at;
    if (!*at) {
        lexer->kind = CF_END_OF_TEXT;
    } else if (isdigit((unsigned char)*at) || (*at == '.' && isdigit((unsigned char)at[1]))) {
        lexer->kind = CF_NUMBER;
        end = end_of_number(at);
    } else if (*at == '.') {
        lexer->kind = CF_DIRECTIVE;
        end = end_of_word(at + 1, false);
    } else if (is_letter(*at) || (*at == '%' && is_letter(at[1]))) {
        lexer->kind = CF_WORD;
        end = end_of_word(at + 1, true);
    } else if (*at == '"') {
        lexer->kind = CF_STRING;
        end = end_of_string(at);
    } else {
        lexer->kind = CF_MARK;
        const bool is_shift = (*at == '<' || *at == '>') && at[1] == *at;
        end = at + (is_shift ? 2 : 1);
    }
    lexer->text = at;
    lexer->length = (size_t)(end - at);
}

cf_lexer cf_lexer_open(const char *text, const char *name, cf_arena *arena, cf_error *error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    cf_lexer lexer = {.text = text, .where = {name, 1}, .arena = arena, .error = error};
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0) lexer.length = strlen(byte_order_mark);
    cf_next_token(&lexer);
    return lexer;
}

void cf_skip_line(cf_lexer *lexer) {
    for (const uint32_t line = lexer->where.line; lexer->kind && lexer->where.line == line;) cf_next_token(lexer);
}

bool cf_skip_braces(cf_lexer *lexer) {
    const cf_location opening = lexer->where;
    if (!cf_expect(lexer, "{")) return false;
    for (size_t depth = 1; depth; cf_next_token(lexer)) {
        if (!lexer->kind) return cf_fail(lexer->error, opening, "this brace is never closed");
        if (lexer->kind != CF_MARK) continue;
        depth += *lexer->text == '{';
        depth -= *lexer->text == '}';
    }
    return true;
}

bool cf_token_is(const cf_lexer *lexer, const char *text) {
    return *lexer->text == *text && strncmp(lexer->text, text, lexer->length) == 0 && !text[lexer->length];
}

bool cf_accept(cf_lexer *lexer, const char *text) {
    if (!cf_token_is(lexer, text)) return false;
    cf_next_token(lexer);
    return true;
}

void cf_complain(const cf_lexer *lexer, const char *what) {
    if (lexer->kind)
        cf_error_set(lexer->error, lexer->where, "expected %s, not '%.*s'", what, (int)CF_MIN(lexer->length, 60U),
                     lexer->text);
    else
        cf_error_set(lexer->error, lexer->where, "expected %s, but the text ends", what);
}

bool cf_expect(cf_lexer *lexer, const char *text) {
    return cf_accept(lexer, text) || cf_expected(lexer, cf_format("'%s'", text).text);
}

const char *cf_take_word(cf_lexer *lexer, const char *what) {
    if (lexer->kind != CF_WORD || lexer->length > MAX_WORD) {
        cf_complain(lexer, what);
        return NULL;
    }
    char *word = cf_alloc(lexer->arena, lexer->length + 1, 1, lexer->error);
    if (word) memcpy(word, lexer->text, lexer->length);
    cf_next_token(lexer);
    return word;
}

static bool take_number(cf_lexer *lexer, cf_literal *out) {
    if (lexer->kind != CF_NUMBER) return cf_expected(lexer, "a number");
    const char *text = lexer->text, *last = text + lexer->length;
    const int prefix = text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
    char *end = (char *)last;
    errno = 0;
    *out = (cf_literal){CF_INTEGER_LITERAL};
    if (prefix == 'f' || prefix == 'd') {
        *out = (cf_literal){prefix == 'f' ? CF_F32_LITERAL : CF_F64_LITERAL, strtoull(text + 2, &end, 16)};
        if (lexer->length != (prefix == 'f' ? 2 + 8 : 2 + 16)) errno = EINVAL;
    } else if (prefix == 'b') {
        out->bits = strtoull(text + 2, &end, 2);
    } else if (prefix != 'x' && text + strspn(text, "0123456789") < last && last[-1] != 'U') {
        cf_error ignored;
        out->kind = CF_F64_LITERAL;
        const cf_text digits = cf_format("%.*s", (int)CF_MIN(lexer->length, sizeof digits), text);
        if (lexer->length >= sizeof digits || !cf_parse_number(CF_F64, digits.text, &out->bits, CF_NOWHERE, &ignored))
            errno = EINVAL;
    } else {
        out->bits = strtoull(text, &end, 0);
    }
    if (errno || end + (*end == 'U') != last) return cf_expected(lexer, "a number");
    cf_next_token(lexer);
    return true;
}

static bool take_expression(cf_lexer *lexer, size_t level, size_t depth, cf_literal *out);

static bool take_factor(cf_lexer *lexer, size_t depth, cf_literal *out) {
    if (depth > MAX_NESTING) return cf_syntax_error(lexer, "this expression is nested too deeply");
    if (cf_accept(lexer, "(")) return take_expression(lexer, 0, depth + 1, out) && cf_expect(lexer, ")");
    if (cf_accept(lexer, "WARP_SZ")) {
        *out = (cf_literal){CF_INTEGER_LITERAL, 32};
        return true;
    }
    const char sign = *lexer->text;
    if (lexer->kind != CF_MARK || !strchr("+-~!", sign)) return take_number(lexer, out);
    cf_next_token(lexer);
    if (!take_factor(lexer, depth + 1, out)) return false;
    if (sign == '-' && out->kind) out->bits ^= UINT64_C(1) << (out->kind == CF_F32_LITERAL ? 31 : 63);
    if (sign == '-' && !out->kind) out->bits = -out->bits;
    if (sign == '~') out->bits = ~out->bits;
    if (sign == '!') out->bits = !out->bits;
    return true;
}

static uint64_t combine(char sign, uint64_t a, uint64_t b) {
    switch (sign) {
    case '|': return a | b;
    case '^': return a ^ b;
    case '&': return a & b;
    case '<': return a << (b & 63);
    case '>': return (uint64_t)((int64_t)a >> (b & 63));
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    default: return (uint64_t)((__int128)(int64_t)a / (int64_t)b);
    }
}

static bool take_expression(cf_lexer *lexer, size_t level, size_t depth, cf_literal *out) {
    static const char *const loosest_first[] = {"|", "^", "&", "<>", "+-", "*/"};
    if (level == CF_COUNT(loosest_first)) return take_factor(lexer, depth, out);
    if (!take_expression(lexer, level + 1, depth, out)) return false;
    while (lexer->kind == CF_MARK && strchr(loosest_first[level], *lexer->text)) {
        const char sign = *lexer->text;
        if (strchr("<>", sign) && lexer->length == 1) break; // That closes %r<8>.
        cf_literal right;
        cf_next_token(lexer);
        if (!take_expression(lexer, level + 1, depth, &right)) return false;
        if (out->kind || right.kind) return cf_syntax_error(lexer, "the executor has no expressions of floats");
        if (sign == '/' && !right.bits) return cf_syntax_error(lexer, "this expression divides by zero");
        out->bits = combine(sign, out->bits, right.bits);
    }
    return true;
}

bool cf_take_literal(cf_lexer *lexer, cf_literal *out) { return take_expression(lexer, 0, 0, out); }

bool cf_take_count(cf_lexer *lexer, const char *what, uint64_t limit, uint64_t *out) {
    cf_literal literal;
    if (!cf_take_literal(lexer, &literal)) return false;
    *out = literal.bits;
    return (!literal.kind && *out <= limit) ||
           cf_syntax_error(lexer, "%s must be a whole number up to %" PRIu64, what, limit);
}

uint64_t cf_literal_bits(cf_literal literal, const cf_word_type *type) {
    if (type->dtype == CF_BOOL) return literal.bits != 0;
    cf_conversion conversion = {literal.kind == CF_F32_LITERAL ? CF_F32 : CF_F64, type->bits == 64 ? CF_F64 : CF_F32};
    if (cf_is_float(type->dtype) && type->lanes == 1)
        conversion.to = type->dtype;
    else if (literal.kind == CF_F32_LITERAL)
        return literal.bits;
    if (literal.kind == CF_INTEGER_LITERAL) {
        if (type->dtype != conversion.to || type->bits < 32) return literal.bits;
        conversion.from = CF_I64;
    }
    return cf_convert_one(&conversion, literal.bits);
}
