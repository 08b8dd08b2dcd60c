#include "interp/ptx/spaces.h"

cf_space cf_space_directive(const cf_lexer *lexer) {
    static const char *const names[CF_SPACE_COUNT] = {
        [CF_GLOBAL] = ".global", [CF_SHARED] = ".shared", [CF_LOCAL] = ".local",
        [CF_CONST] = ".const",   [CF_PARAM] = ".param",   [CF_REG] = ".reg"};
    for (cf_space space = CF_GENERIC + 1; space < CF_SPACE_COUNT; space++)
        if (cf_token_is(lexer, names[space])) return space;
    return cf_token_is(lexer, ".shared::cta") ? CF_SHARED : CF_GENERIC;
}
