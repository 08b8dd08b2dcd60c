// Simpler values.
#include "conformance/shrink/shrinker.h"

#include <math.h>

static double zero(double x) { return 0; }
static double one(double x) { return 1; }
static double sign_of(double x) { return isfinite(x) && x != 0 ? copysign(1, x) : x; }
static double whole(double x) { return x == 0 ? x : round(x) + 0; }

static double shortened(double x) {
    enum { BITS = 3 };
    int exponent = 0;
    const double fraction = frexp(x, &exponent);
    return isfinite(x) ? ldexp(trunc(ldexp(fraction, BITS)), exponent - BITS) : x;
}

// The simplest come first.
static const struct {
    double (*simplify)(double x);
    const char *text;
    bool for_integers;
} forms[] = {{zero, "zeros", true},
             {one, "ones", true},
             {sign_of, "signs"},
             {whole, "whole numbers"},
             {shortened, "short numbers"}};

typedef enum { SIMPLIFIED, ALREADY_SO, NEEDED } outcome;

static outcome try_form(cf_shrinker *state, size_t input, size_t form, size_t first, size_t end) {
    cf_draft draft;
    if (!cf_shrinker_goes_on(state) || !cf_shrinker_draft(state, &draft)) return NEEDED;
    cf_tensor *tensor = &draft.inputs[input];
    const cf_tensor old = *tensor;
    const bool has_room = cf_tensor_allocate(tensor, &draft.arena, &draft.error);
    for (size_t i = 0; has_room && i < old.count; i++) {
        const double x = cf_to_double(old.dtype, cf_get(&old, i)), y = forms[form].simplify(x);
        const uint64_t bits = cf_is_float(old.dtype) ? cf_from_double(old.dtype, y) : (uint64_t)(y != 0);
        cf_set(tensor, i, i >= first && i < end && !isnan(y) ? bits : cf_get(&old, i));
    }
    if (!has_room || memcmp(tensor->data, old.data, cf_tensor_bytes(&old)) == 0) {
        cf_draft_release(&draft);
        return ALREADY_SO;
    }
    const cf_text change =
        cf_format("put %s in %s'%s'", forms[form].text, end - first < old.count ? "part of " : "", old.name);
    return cf_shrinker_offer(state, &draft, change) == CF_KEPT ? SIMPLIFIED : NEEDED;
}

// Zeros go into ever smaller parts, for as long as that mostly works. What stays is what the failure needs.
static void clear_parts(cf_shrinker *state, size_t input, size_t count) {
    enum { MOST_MISSES = 4 };
    for (size_t chunk = cf_first_chunk(count), misses = 0; chunk && misses <= MOST_MISSES; chunk /= 2) {
        misses = 0;
        for (size_t first = 0; first < count && misses <= MOST_MISSES; first += chunk)
            misses += try_form(state, input, 0, first, CF_MIN(first + chunk, count)) == NEEDED;
    }
}

void cf_simplify_values(cf_shrinker *state) {
    for (size_t input = 0; input < state->best->input_count; input++) {
        const cf_tensor *tensor = &state->best->program.values[input]->tensor;
        const size_t count = tensor->count;
        const bool is_float = cf_is_float(tensor->dtype);
        size_t form = 0;
        while (count && form < CF_COUNT(forms) && (is_float || forms[form].for_integers) &&
               try_form(state, input, form, 0, count) == NEEDED)
            form++;
        // One value throughout is simpler than any mix.
        if (count > 1 && form > 1) clear_parts(state, input, count);
    }
}
