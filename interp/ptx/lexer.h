// The tokens of PTX text, and its literals.
#pragma once

#include "interp/base/arena.h"
#include "interp/ptx/syntax/types.h"

typedef enum { CF_END_OF_TEXT, CF_WORD, CF_DIRECTIVE, CF_NUMBER, CF_STRING, CF_MARK } cf_token_kind;

// Stands on one token. A copy can read on from the same place.
typedef struct {
    cf_token_kind kind;
    const char *text; // A word has its dots, as in "ld.global.u32". A directive ends before its second dot.
    size_t length;
    cf_location where;
    cf_arena *arena;
    cf_error *error;
} cf_lexer;

cf_lexer cf_lexer_open(const char *text, const char *name, cf_arena *arena, cf_error *error);
void cf_next_token(cf_lexer *lexer);
void cf_skip_line(cf_lexer *lexer);
// Goes past the brace that closes the one it stands on.
bool cf_skip_braces(cf_lexer *lexer);

bool cf_token_is(const cf_lexer *lexer, const char *text);
// These step over the token if it is that text.
bool cf_accept(cf_lexer *lexer, const char *text);
bool cf_expect(cf_lexer *lexer, const char *text);
// Fails with "expected WHAT, not TOKEN".
void cf_complain(const cf_lexer *lexer, const char *what);
#define cf_expected(lexer, what) (cf_complain(lexer, what), false)
#define cf_syntax_error(lexer, ...) cf_fail((lexer)->error, (lexer)->where, __VA_ARGS__)

// A copy in the arena, or NULL.
const char *cf_take_word(cf_lexer *lexer, const char *what);

typedef struct {
    enum { CF_INTEGER_LITERAL, CF_F32_LITERAL, CF_F64_LITERAL } kind;
    uint64_t bits;
} cf_literal;

// The literal's pattern as an operand of the type.
uint64_t cf_literal_bits(cf_literal literal, const cf_word_type *type);
// A number, or an expression of numbers.
bool cf_take_literal(cf_lexer *lexer, cf_literal *out);
bool cf_take_count(cf_lexer *lexer, const char *what, uint64_t limit, uint64_t *out);
