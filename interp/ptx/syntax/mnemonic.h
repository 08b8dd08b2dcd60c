// A mnemonic as a list of known words, and the patterns that describe sets of them.
#pragma once

#include "interp/base/text.h"
#include "interp/ptx/syntax/types.h"
#include "interp/ptx/syntax/words.h"

enum { CF_MAX_MODIFIERS = 12, CF_MAX_TYPES = 5 };

typedef struct {
    cf_opcode opcode;
    cf_modifier modifiers[CF_MAX_MODIFIERS]; // Zeros are passed over.
    const cf_word_type *types[CF_MAX_TYPES]; // Up to the first NULL.
    uint16_t m, n, k;                        // Of CF_M_PRODUCT_SHAPE.
} cf_mnemonic;

// NULL, or the first word of the text that is unknown or one too many. PTX itself heeds case.
const char *cf_read_mnemonic(const char *text, bool ignores_case, cf_mnemonic *out);
cf_text cf_spell(const cf_mnemonic *mnemonic);
const char *cf_opcode_name(cf_opcode opcode);
const char *cf_modifier_name(cf_modifier modifier);

// A pattern is written as in the PTX manual. In "{.rn|rz}{.ftz}.sat|relu@80", the first two slots may stay empty, the
// third takes one of two words, and .relu needs sm_80. Words may come in any order, but those of one group, such as the
// types or the state spaces, fill their slots in turn.
//
// These say whether the mnemonic's words fit, and raise `sm` to what they need.
bool cf_modifiers_fit(const cf_mnemonic *mnemonic, const char *pattern, int *sm);
bool cf_types_fit(const cf_mnemonic *mnemonic, const char *pattern, int *sm);
