// The tools find every op through its family's row.
#include "conformance/case/suite.h"
#include "conformance/explain/dimensions.h"
#include "conformance/explain/faults/fault.h"
#include "conformance/families/family.h"
#include "ops/registry.h"
#include "tests/support/support.h"

START_TEST(every_op_has_a_family_and_a_planner) {
    const cf_op *op;
    for (size_t i = 0; (op = cf_op_at(i)); i++) {
        ck_assert_msg(cf_family_of(op), "add %s to the planners of its family.c", op->name);
        ck_assert_ptr_nonnull(cf_planner_of(op)->plan);
        ck_assert_msg(op->name_axis, "%s does not name its axes", op->name);
    }
}

static void assert_own_ops(const cf_family *family, const char *names) {
    char *rest = test_format("%s", names);
    for (const char *name; (name = strsep(&rest, " "));) {
        const cf_op *op = cf_op_find(name, CF_NOWHERE, &(cf_error){0});
        ck_assert_msg(op && cf_family_of(op) == family, "'%s' is no op of the family that names it", name);
    }
}

START_TEST(a_family_names_only_its_own_ops) {
    for (const cf_family *const *family = cf_families; *family; family++) {
        for (const cf_known_fault *const *table = (*family)->faults; *table; table++)
            for (const cf_known_fault *row = *table; row->id; row++)
                if (row->ops) assert_own_ops(*family, row->ops);
        for (const cf_dimension *row = (*family)->dimensions; row && row->ops; row++) assert_own_ops(*family, row->ops);
    }
}

// Halves, in every operand, the axes of that name. Returns whether any had more than one place.
static bool halve_axes(const cf_call *call, const char *name, size_t first_role, size_t end_role, cf_tensor *out) {
    bool changed = false;
    for (size_t role = first_role; role < end_role && cf_role_name(call->op, role); role++, out++) {
        if (!cf_role_tensor(call, role)) continue;
        *out = *cf_role_tensor(call, role);
        cf_shape shape = out->shape;
        for (size_t axis = 0; axis < shape.rank; axis++) {
            if (strcmp(cf_call_axis_name(call, role, axis).text, name) != 0 || shape.extent[axis] < 2) continue;
            shape.extent[axis] /= 2;
            changed = true;
        }
        ck_assert(cf_tensor_describe(out, out->dtype, &shape, &(cf_error){0}));
    }
    return changed;
}

static bool try_halving(const cf_call *call, const char *name, const char *context) {
    cf_tensor in[CF_MAX_OPERANDS], out[CF_MAX_RESULTS] = {0}, due[CF_MAX_RESULTS] = {0};
    if (!name[0] || !halve_axes(call, name, 0, CF_FIRST_RESULT, in)) return false;
    halve_axes(call, name, CF_FIRST_RESULT, CF_ROLE_COUNT, due);
    cf_error error = {0};
    cf_call cut = {call->op, call->target, .attributes = call->attributes, .arena = call->arena, .error = &error};
    for (size_t i = 0; call->op->operands[i]; i++) cut.in[i] = call->in[i] ? &in[i] : NULL;
    for (size_t i = 0; call->op->results[i]; i++) cut.out[i] = &out[i];
    ck_assert_msg(cf_call_prepare(&cut), "%s, with half the %s: %s", context, name, error.message);
    for (size_t i = 0; call->op->results[i]; i++)
        ck_assert_msg(cf_shape_equal(&out[i].shape, &due[i].shape), "%s, with half the %s", context, name);
    return true;
}

START_TEST(axes_of_one_name_can_be_cut_alike) {
    cf_suite suite = {0};
    cf_error error;
    ck_assert(cf_suite_load(&suite, (char *[]){SOURCE_DIR "/yaml-cases"}, 1, &error));
    size_t tried = 0;
    for (const cf_entry *entry = suite.entries; entry < suite.entries + suite.count; entry++) {
        cf_case test;
        ck_assert(cf_case_open(&test, entry->document, entry->sweep, cf_targets, CF_ISA_SCALAR));
        for (cf_call **step = test.program.steps; step < test.program.steps + test.program.step_count; step++)
            for (size_t role = 0; (*step)->op->operands[role]; role++)
                for (size_t axis = 0; (*step)->in[role] && axis < (*step)->in[role]->shape.rank; axis++)
                    tried += try_halving(*step, cf_call_axis_name(*step, role, axis).text, entry->name);
        cf_case_close(&test);
    }
    ck_assert_uint_gt(tried, 1000);
    cf_arena_release(&suite.arena);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, every_op_has_a_family_and_a_planner);
    tcase_add_test(tests, a_family_names_only_its_own_ops);
    tcase_add_test(tests, axes_of_one_name_can_be_cut_alike);
    return true;
}
