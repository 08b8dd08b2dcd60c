// Right and wrong outputs that were made with numpy and torch, each with the exit statuses that are right for it.
#include "tests/support/nonsense.h"

static const char *const folders[] = {"verdicts", "attention-forms", "scaled-products"};

START_TEST(each_command_gets_its_status) { assert_commands_hold(folders[_i], ""); }
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, each_command_gets_its_status, folders);
    return have_shared_data();
}
