// Stored results hold these digests, so what goes into one must never change.
#include "conformance/results/observation.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

static void add_text(XXH3_state_t *hash, const char *text) { XXH3_128bits_update(hash, text, strlen(text) + 1); }

static void add_rule(XXH3_state_t *hash, const cf_compare_rule *rule) {
    static const char *const kinds[] = {
        [CF_BY_BITS] = "bits", [CF_BY_ALLOWED] = "allowed", [CF_BY_ULP] = "ulp", [CF_BY_TOLERANCE] = "tolerance"};
    const uint64_t limits[] = {(uint64_t)rule->ulp, cf_f64_bits(rule->atol), cf_f64_bits(rule->rtol)};
    add_text(hash, kinds[rule->kind]);
    XXH3_128bits_update(hash, limits, sizeof limits);
}

// `result` is the interpreter's, which says what is fixed.
static void add_tensor(XXH3_state_t *hash, const cf_tensor *tensor, const cf_tensor *result) {
    enum { BLOCK = 512 };
    const cf_dtype dtype = result->dtype;
    add_text(hash, result->name);
    if (!tensor->data) return;
    if (!result->undefined && !result->loose_nans) {
        XXH3_128bits_update(hash, tensor->data, cf_tensor_bytes(result));
        return;
    }
    for (size_t first = 0; first < result->count; first += BLOCK) {
        uint64_t block[BLOCK];
        const size_t count = CF_MIN(result->count - first, (size_t)BLOCK);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = result->undefined && result->undefined[first + i] ? 0 : cf_get(tensor, first + i);
            if (result->loose_nans && cf_is_nan(dtype, bits)) bits = cf_dtypes[dtype].quiet_nan;
            cf_store(cf_size(dtype), block, i, bits);
        }
        XXH3_128bits_update(hash, block, count * cf_size(dtype));
    }
}

static void begin(XXH3_state_t *hash) {
    XXH3_INITSTATE(hash);
    XXH3_128bits_reset(hash);
}

static void finish(const XXH3_state_t *hash, json_t *row, const char *key) {
    const XXH128_hash_t digest = XXH3_128bits_digest(hash);
    json_object_set_new(row, key,
                        json_string(cf_format("%016" PRIx64 "%016" PRIx64, digest.high64, digest.low64).text));
}

void cf_observe_case(json_t *row, const cf_case *test, const char *digest, bool for_runner) {
    XXH3_state_t hash;
    begin(&hash);
    add_text(&hash, digest);
    add_text(&hash, cf_case_part(test->document, "target") ? test->program.target->name : "");
    if (for_runner) add_rule(&hash, &test->rule);
    for (size_t i = 0; !for_runner && i < test->expectation_count; i++) {
        const cf_expectation *expectation = &test->expectations[i];
        add_rule(&hash, &expectation->rule);
        add_text(&hash, expectation->tensor.name);
        XXH3_128bits_update(&hash, expectation->tensor.data, cf_tensor_bytes(&expectation->tensor));
    }
    finish(&hash, row, "case_digest");
}

void cf_observe_reference(json_t *row, const cf_case *test) {
    XXH3_state_t hash;
    begin(&hash);
    for (size_t i = 0; i < test->program.value_count; i++) {
        const cf_value *value = test->program.values[i];
        if (cf_case_is_output(test, value) && !value->tensor.opaque) add_tensor(&hash, &value->tensor, &value->tensor);
    }
    finish(&hash, row, "reference_digest");
}

void cf_observe_outputs(json_t *row, const cf_expectation *outputs, size_t count) {
    XXH3_state_t hash;
    begin(&hash);
    size_t steady = 0;
    for (const cf_expectation *output = outputs; output < outputs + count; output++) {
        if (output->rule.kind == CF_BY_ALLOWED && output->value->producer->op->may_race) continue;
        add_tensor(&hash, &output->tensor, &output->value->tensor);
        steady++;
    }
    if (steady) finish(&hash, row, "output_digest");
    if (steady < count) json_object_set_new(row, "may_vary", json_true());
}
