// The rules between words that a row of slots cannot say.
#include "interp/ptx/syntax/form.h"

static bool has_any(const cf_form *form, cf_modifier first, cf_modifier last) {
    for (cf_modifier modifier = first; modifier <= last; modifier++)
        if (cf_has(form, modifier)) return true;
    return false;
}

static const char *defect_of_access(const cf_form *form) {
    const bool may_be_global = form->spaces[0] == CF_GLOBAL || form->spaces[0] == CF_GENERIC;
    const bool evicts_in_l1 = has_any(form, CF_M_L1_EVICT_NORMAL, CF_M_L1_NO_ALLOCATE);
    const bool evicts_in_l2 = has_any(form, CF_M_L2_EVICT_NORMAL, CF_M_L2_EVICT_LAST);
    const size_t bits = (size_t)form->vector * form->to->bits;
    if (!may_be_global && (evicts_in_l1 || has_any(form, CF_M_CACHE_HINT, CF_M_L2_256B)))
        return "only global memory takes hints for its caches";
    if (evicts_in_l1 && has_any(form, CF_M_CA, CF_M_WT)) return "it cannot have both a cache operator and a priority";
    if (evicts_in_l2 && bits != CF_WIDEST_ACCESS) return "only an access of 256 bits has a priority in L2";
    if (form->opcode == CF_OP_ATOM || form->opcode == CF_OP_RED) return NULL;
    if (form->vector == 8 && form->to->bits != 32 && form->opcode != CF_OP_ST)
        return "only 32-bit types load in eights";
    const bool may_be_widest =
        may_be_global && !cf_has(form, CF_M_ASYNC) && form->opcode != CF_OP_LDU && form->to->bits <= 64;
    return bits > (may_be_widest ? CF_WIDEST_ACCESS : CF_WIDEST_ACCESS / 2) ? "the vector is too wide" : NULL;
}

static bool holds_all_values(const cf_word_type *to, const cf_word_type *from) {
    if (cf_is_float(to->dtype) || cf_is_float(from->dtype)) return false;
    if (cf_is_signed(to->dtype) == cf_is_signed(from->dtype)) return to->bits >= from->bits;
    return cf_is_signed(to->dtype) && to->bits > from->bits;
}

// ptxas counts some modifiers as part of the opcode.
static bool is_in_place(const cf_form *form, cf_modifier modifier, size_t place) {
    return !modifier || !cf_has(form, modifier) || form->mnemonic.modifiers[place] == modifier;
}

const char *cf_defect_of_form(const cf_form *form) {
    if (cf_has(form, CF_M_MULTICAST) && form->space == CF_M_SHARED_CTA) return "a multicast goes to .shared::cluster";
    switch (form->opcode) {
    case CF_OP_LD:
    case CF_OP_LDU:
    case CF_OP_ST:
    case CF_OP_ATOM:
    case CF_OP_RED: return is_in_place(form, CF_M_ASYNC, 0) ? defect_of_access(form) : ".async comes first";
    case CF_OP_CVT:
        return cf_has(form, CF_M_SAT) && holds_all_values(form->to, form->from) ? "nothing can saturate" : NULL;
    case CF_OP_SET: return cf_has(form, CF_M_FTZ) && form->to->dtype == CF_BF16 ? "bf16 has no .ftz" : NULL;
    case CF_OP_MAD:
    case CF_OP_MADC:
    case CF_OP_MAD24: {
        const bool has_more = cf_has(form, CF_M_SAT) || cf_has(form, CF_M_CC);
        return has_more && !is_in_place(form, form->part, 0) ? ".hi or .lo comes first" : NULL;
    }
    case CF_OP_BAR:
    case CF_OP_BARRIER:
        return is_in_place(form, CF_M_CTA, 0) && is_in_place(form, form->action, cf_has(form, CF_M_CTA))
                   ? NULL
                   : ".cta, and then .arrive or .red, come first";
    case CF_OP_MBARRIER_ARRIVE:
    case CF_OP_MBARRIER_ARRIVE_DROP:
    case CF_OP_MBARRIER_EXPECT_TX:
    case CF_OP_MBARRIER_COMPLETE_TX:
    case CF_OP_MBARRIER_TEST_WAIT:
    case CF_OP_MBARRIER_TRY_WAIT:
        if (!is_in_place(form, CF_M_EXPECT_TX, 0) || !is_in_place(form, CF_M_PARITY, 0))
            return ".expect_tx or .parity comes first";
        return !form->semantics != !form->scope ? "it needs both its semantics and a scope, or neither" : NULL;
    default: return NULL;
    }
}
