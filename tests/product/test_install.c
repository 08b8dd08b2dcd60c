// What `cmake --install` gives, after the tree has been moved.
#include "tests/support/support.h"

#define EXAMPLE SOURCE_DIR "/tests/product/example docs/api.md C "
#define INSTALLED "PATH=$PWD/moved/bin:$PATH; "

static const char *succeeds(const char *command) {
    const outcome result = shell("set -e; %s", command);
    assert_status(result, 0);
    return result.output;
}

static void install(void) { succeeds("cmake --install " BINARY_DIR " --prefix \"$PWD/first\"; mv first moved"); }

START_TEST(the_library_exports_the_header_and_nothing_else) {
    install();
    const char *exported = succeeds("nm -D --defined-only -j moved/" LIBDIR "/libconform.so | sort");
    assert_contains(exported, "conform_run\n");
    ck_assert_str_eq(exported, succeeds("grep -o 'conform_[a-z_]*(' moved/include/conform.h | tr -d '(' | sort"));
    succeeds("cc -std=c99 -pedantic -Werror -fsyntax-only moved/include/conform.h");
    succeeds("c++ -pedantic -Werror -fsyntax-only -x c++ moved/include/conform.h");
}
END_TEST

START_TEST(the_manuals_example_builds_both_ways) {
    install();
    const char *wanted = succeeds(EXAMPLE "c >example.c; " EXAMPLE "cmake >CMakeLists.txt; " EXAMPLE "text");
    succeeds("export PKG_CONFIG_PATH=moved/" LIBDIR "/pkgconfig; cc example.c $(pkg-config --cflags --libs conform)");
    ck_assert_str_eq(succeeds("LD_LIBRARY_PATH=moved/" LIBDIR " ./a.out"), wanted);
    succeeds("cmake -B made -DCMAKE_PREFIX_PATH=\"$PWD/moved\"; cmake --build made");
    ck_assert_str_eq(succeeds("made/example"), wanted);
}
END_TEST

START_TEST(the_program_finds_its_suite_and_its_runners) {
    install();
    assert_contains(succeeds(INSTALLED "conform --suite"), "/moved/share/conform/cases\n");
    succeeds(INSTALLED "diff -r \"$(conform --suite)\" " SOURCE_DIR "/yaml-cases");
    assert_contains(succeeds(INSTALLED "conform list cases --filter 'scatter-*'"), "/moved/share/conform/cases/");
    assert_contains(succeeds(INSTALLED "conform run \"$(conform --suite)/scatter\" --runner none"), " 0 failed");
    ck_assert(!strstr(succeeds(INSTALLED "conform list devices"), "built without"));
    succeeds("diff -r \"$(conform --suite)\" " SOURCE_DIR "/yaml-cases");
    const outcome lost = shell(INSTALLED "rm -r moved/share/conform; conform --suite");
    assert_status(lost, 2);
    assert_contains(lost.output, "the suite is not installed");
}
END_TEST

static const char *completions(const char *words) {
    write_text("complete", ". " SOURCE_DIR "/packaging/completion.bash\n"
                           "COMP_WORDS=(\"$@\") COMP_CWORD=$(($# - 1))\n"
                           "_conform conform \"${@: -1}\" \"${@: -2:1}\"; echo \"${COMPREPLY[*]}\"");
    return succeeds(test_format("bash complete conform %s", words));
}

START_TEST(completion_knows_commands_options_and_names) {
    ck_assert_str_eq(completions("e"), "eval explain emulate\n");
    ck_assert_str_eq(completions("--s"), "--suite\n");
    ck_assert_str_eq(completions("run --re"), "--repeat --record\n");
    ck_assert_str_eq(completions("eval x.yaml --format ''"), "npy raw\n");
    ck_assert_str_eq(completions("check quad_s"), "quad_swap\n");
    ck_assert_str_eq(completions("check matmul --target gfx94"), "gfx942\n");
    ck_assert_str_eq(completions("list i"), "intrinsics\n");
    ck_assert_str_eq(completions("run cas"), "\n"); // The shell then offers files.
}
END_TEST

START_TEST(the_man_page_and_completion_have_every_option) {
    install();
    const char *page = succeeds("sed 's/\\\\-/-/g' moved/share/man/man1/conform.1");
    assert_contains(page, "2 bad input or usage");
    assert_contains(page, "CONFORM_ISA");
    size_t options = 0;
    char *commands = test_format("%s", completions("''")), *rest;
    for (char *command = strtok_r(commands, " \n", &rest); command; command = strtok_r(NULL, " \n", &rest)) {
        if (*command == '-') continue;
        const char *section = strstr(page, test_format(".SS %s\n", command));
        ck_assert_msg(section, "the man page lacks %s", command);
        section = test_format("%.*s", (int)(strstr(section, "\n.S") - section), section);
        const char *offered = completions(test_format("%s --", command));
        char *listed = test_format(
            "%s", succeeds(test_format("conform %s --help | grep '^ *-' | grep -o -e '--[-a-z]*'", command)));
        for (char *option = strtok(listed, "\n"); option; option = strtok(NULL, "\n"), options++) {
            assert_contains(section, option);
            assert_contains(offered, option);
        }
    }
    ck_assert_uint_gt(options, 40);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, the_library_exports_the_header_and_nothing_else);
    tcase_add_test(tests, the_manuals_example_builds_both_ways);
    tcase_add_test(tests, the_program_finds_its_suite_and_its_runners);
    tcase_add_test(tests, completion_knows_commands_options_and_names);
    tcase_add_test(tests, the_man_page_and_completion_have_every_option);
    return true;
}
