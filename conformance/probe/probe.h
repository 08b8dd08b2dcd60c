// Finding a device's matrix rules from what it answers. docs/targets.md gives the method.
#pragma once

#include "conformance/runners/runner.h"
#include "interp/units/matrix/dot.h"

typedef struct {
    const char *name;
    cf_dtype input, accumulator;
    unsigned covers;
    const char *intrinsic; // NULL: the device's own choice.
    cf_dtype scale;        // Of a scale for every CF_PROBED_BLOCK products, if the form has them.
} cf_probed_form;

// Ends with a zeroed row.
extern const cf_probed_form cf_probed_forms[];
enum { CF_PROBED_FORMS = 9, CF_PROBED_BLOCK = 32, CF_PROBE_SIZE = 64, CF_CRAFTED_DOTS = 256 };

// Those of a and of b, for each group of products.
typedef struct {
    double of[2][CF_PROBE_SIZE / CF_SCALE_GROUP];
} cf_dot_scales;

// One dot product and the device's answer.
typedef struct {
    cf_matrix a, b;
    uint64_t c, d;
    bool extreme; // It involves subnormals or very small sums.
    cf_dot_scales scales;
} cf_probed_dot;

uint64_t cf_probed_dot_result(const cf_mma_unit *unit, const cf_probed_dot *witness);

// Writes crafted dot product `number` as CF_PROBE_SIZE factors each.
void cf_craft_dot(const cf_probed_form *form, size_t number, double *out_a, double *out_b, double *out_c,
                  cf_dot_scales *out_scales, bool *out_extreme);

bool cf_unit_gives(const cf_mma_unit *unit, cf_probed_dot *witnesses, size_t count, bool with_extremes);
// The unit of a rule or of a built-in target for the form. The second fails if the target has no such instruction.
cf_mma_unit cf_unit_by_rule(const cf_probed_form *form, const cf_mma_rule *rule);
bool cf_unit_by_target(const cf_probed_form *form, const cf_target *target, cf_mma_unit *out);
// The first rule of a known form that gives every answer. It may reorder the witnesses.
bool cf_fit_rule(const cf_probed_form *form, cf_probed_dot *witnesses, size_t count, cf_mma_rule *out);

typedef struct {
    enum { CF_FORM_FOUND, CF_FORM_UNKNOWN, CF_FORM_SKIPPED, CF_FORM_FAILED } outcome;
    cf_text reason; // Unless it was found.
    cf_mma_rule rule;
    size_t fitted, confirmed; // Dot products.
    uint64_t same_targets;    // A bit for each built-in target that gives the same answers.
} cf_finding;

// `origin` gets what the runner says of itself.
cf_finding cf_probe_form(const cf_runners *runners, const cf_probed_form *form, cf_isa isa, cf_origin *origin);
