// The tools find every op through its family's row.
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
        for (const cf_fault *const *table = (*family)->faults; *table; table++)
            for (const cf_fault *row = *table; row->id; row++)
                if (row->ops) assert_own_ops(*family, row->ops);
        for (const cf_dimension *row = (*family)->dimensions; row && row->ops; row++) assert_own_ops(*family, row->ops);
    }
}

bool add_tests(TCase *tests) {
    tcase_add_test(tests, every_op_has_a_family_and_a_planner);
    tcase_add_test(tests, a_family_names_only_its_own_ops);
    return true;
}
