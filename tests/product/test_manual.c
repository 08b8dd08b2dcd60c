// Runs the examples of README.md and docs/*.md. A page is one shell session, in an empty folder with a link to `cases`.
// - Python finds the checkout's package and the build's library.
// - A block is saved as a file if the paragraph before it ends in a colon and names one of its kind, like `sum.yaml`.
// - The `$ ` lines of a console block must print the rest of it, in which `...` stands for any text.
// - A yaml block that is a whole case or target must be valid, and must not fail unless it has a name.
// - `<!-- needs: COMMAND -->` before a block skips it where the command fails.
// - tests/manual/PAGE.sh, if there is one, prepares what the page takes for granted.
#include "tests/support/support.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_BLOCKS = 100 };

typedef struct {
    const char *paragraph, *language, *text;
    size_t line;
    const char *wanted; // What its commands must print; NULL if it has none.
} block;

static const char *part(const char *start, const char *end) { return test_format("%.*s", (int)(end - start), start); }
static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }
static const char *next_line(const char *line) {
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

static size_t find_blocks(const char *page, block blocks[MAX_BLOCKS]) {
    size_t count = 0, number = 1;
    const char *paragraph = page, *opening = NULL;
    bool blank = false;
    for (const char *line = page; *line; line = next_line(line), number++) {
        const bool fence = starts_with(line, "```");
        if (fence && !opening) {
            ck_assert_uint_lt(count, MAX_BLOCKS);
            opening = line;
            blocks[count] = (block){part(paragraph, line), part(line + 3, strchrnul(line, '\n')), .line = number};
        } else if (fence) {
            blocks[count++].text = part(next_line(opening), line);
            opening = NULL;
            paragraph = next_line(line);
        } else if (blank && *line != '\n' && !starts_with(line, "<!--")) {
            paragraph = line;
        }
        blank = *line == '\n';
    }
    ck_assert_msg(!opening, "a block is never closed");
    return count;
}

static const char *file_name(const block *example) {
    static const char *const kinds[] = {"yaml.yaml", "yaml.yml",  "python.py", "c.c",
                                        "sh.sh",     "json.json", "text.txt",  "cmake.txt"};
    const char *name = NULL;
    if (!strstr(example->paragraph, ":\n\n")) return NULL;
    for (const char *open = example->paragraph, *close; (open = strchr(open, '`')) && (close = strchr(open + 1, '`'));
         open = close + 1) {
        const char *word = part(open + 1, close), *extension = strrchr(word, '.');
        if (!extension || extension == word || word[strspn(word, CF_NAME_CHARACTERS)]) continue;
        for (size_t i = 0; i < CF_COUNT(kinds); i++)
            if (strcmp(kinds[i], test_format("%s%s", example->language, extension)) == 0) name = word;
    }
    return name;
}

static bool has_key(const block *example, const char *key) {
    return strcmp(example->language, "yaml") == 0 &&
           strstr(test_format("\n%s", example->text), test_format("\n%s:", key));
}

static void print_with_input(const char *command, const char *text, FILE *script) {
    fprintf(script, "%s <<'END OF BLOCK'\n%sEND OF BLOCK\n", command, text);
}

// Each command is echoed and then run, and still sees the status of the one before.
static void print_session(const char *text, FILE *script) {
    for (const char *line = text, *end; *line; line = end) {
        end = next_line(line);
        if (!starts_with(line, "$ ")) continue;
        while (*end && end[-2] == '\\') end = next_line(end);
        print_with_input("last_status=$?; cat", part(line, end), script);
        fprintf(script, "(exit $last_status); %s", part(line + 2, end));
    }
}

// Returns what the commands must print.
static const char *print_commands(const block *example, FILE *script) {
    const char *name = file_name(example), *path = name ? name : "\"$page/.example.yaml\"";
    const bool is_case = has_key(example, "inputs") && (has_key(example, "op") || has_key(example, "steps"));
    const bool is_target = has_key(example, "like");
    if (name || is_case || is_target) print_with_input(test_format("cat >%s", path), example->text, script);
    if (is_case || is_target)
        fprintf(script, "said=$(conform %s %s 2>&1); case $? in 0 | 3%s) ;; *) echo \"$said\" ;; esac\n",
                is_case ? "run --runner none" : "list targets --target", path, name ? " | 1" : "");
    if (strcmp(example->language, "console") != 0) return is_case || is_target ? "" : NULL;
    print_session(example->text, script);
    return example->text;
}

static void write_script(block blocks[], size_t count, const char *preparation) {
    FILE *script = fopen(".page.sh", "w");
    ck_assert_ptr_nonnull(script);
    fprintf(script, "page=$PWD checkout='%s'\nln -s \"$checkout/cases\" cases\n", SOURCE_DIR);
    fputs("export PYTHONPATH=\"$checkout/python\" PYTHONDONTWRITEBYTECODE=1\n"
          "export CONFORM_LIBRARY=\"$(dirname \"$(command -v conform)\")/libconform.so\"\n",
          script);
    if (access(preparation, R_OK) == 0) fprintf(script, "set -e\n. '%s'\nset +e\n", preparation);
    for (size_t i = 0; i < count; i++) {
        const char *need = strstr(blocks[i].paragraph, "<!-- needs: "), *end = need ? strstr(need, "-->") : NULL;
        fprintf(script, "if { %s; } >/dev/null 2>&1; then { :\n", end ? part(strchr(need, ':') + 1, end) : "true");
        blocks[i].wanted = print_commands(&blocks[i], script);
        fprintf(script, "} >\"$page/.printed-%zu\" 2>&1; else : >\"$page/.skipped-%zu\"; fi\n", i, i);
    }
    fputs("true\n", script);
    ck_assert_int_eq(fclose(script), 0);
}

static bool matches(const char *wanted, const char *text) {
    for (; !starts_with(wanted, "..."); wanted++, text++)
        if (*wanted != *text || !*text) return *wanted == *text;
    for (; *text; text++)
        if (matches(wanted + 3, text)) return true;
    return !wanted[3];
}

// Returns the first problem, or the empty text.
static const char *check_page(const char *path) {
    block blocks[MAX_BLOCKS];
    const size_t count = find_blocks(read_file(path, NULL), blocks);
    const char *name = basename(path);
    write_script(blocks, count, test_format("%s/tests/manual/%s.sh", SOURCE_DIR, part(name, strrchr(name, '.'))));
    const outcome session = shell("sh .page.sh");
    assert_status(session, 0);
    for (size_t i = 0; i < count; i++) {
        if (access(test_format(".skipped-%zu", i), F_OK) == 0) {
            fprintf(stderr, "skipped: %s:%zu lacks what it needs\n", name, blocks[i].line);
        } else if (blocks[i].wanted) {
            const char *printed = read_file(test_format(".printed-%zu", i), NULL);
            if (!matches(blocks[i].wanted, printed))
                return test_format("%s:%zu: this example prints:\n%.1800s", name, blocks[i].line, printed);
        }
    }
    return "";
}

static glob_t pages;

START_TEST(the_examples_of_each_page_hold) {
    const char *problem = check_page(pages.gl_pathv[_i]);
    ck_assert_msg(!*problem, "%s", problem);
}
END_TEST

#define CASE(expected)                                                                                                 \
    "```yaml\nop: convert\nattrs: {to: f32}\ninputs: {value: {dtype: f16, data: [1]}}\n"                               \
    "expect: {result: {data: [" expected "]}}\n```\n"

// A page, and what is wrong with it.
static const char *const samples[][2] = {
    {"Here is `a.txt`:\n\n```text\none\ntwo\n```\n```console\n$ cat \\\n  a.txt; false\no...\n$ echo $?\n1\n```\n",
     NULL},
    {"\n```console\n$ echo one; echo two\none\n```\n", "page.md:2: this example prints"},
    {"```console\n$ echo one\n...two\n```\n", "page.md:1"},
    {"<!-- needs: true -->\n```console\n$ echo one\n```\n", "page.md:2"},
    {"<!-- needs: false -->\n```console\n$ echo one\n```\n", NULL},
    {CASE("2"), "1 of 1 elements differ"},
    {"`a.yaml` fails:\n\n" CASE("2"), NULL},
    {"`a.yaml` is invalid:\n\n" CASE("1, 1"), "has 2 values"},
    {"```yaml\nname: x\nlike: sm_91\nrules: []\n```\n", "unknown target"},
};

START_TEST(a_wrong_example_is_found) {
    write_text("page.md", samples[_i][0]);
    const char *problem = check_page("page.md");
    if (samples[_i][1])
        assert_contains(problem, samples[_i][1]);
    else
        ck_assert_str_eq(problem, "");
}
END_TEST

bool add_tests(TCase *tests) {
    if (glob(SOURCE_DIR "/README.md", 0, NULL, &pages) != 0 ||
        glob(SOURCE_DIR "/docs/*.md", GLOB_APPEND, NULL, &pages) != 0)
        abort();
    tcase_add_loop_test(tests, the_examples_of_each_page_hold, 0, (int)pages.gl_pathc);
    ADD_TABLE_TEST(tests, a_wrong_example_is_found, samples);
    return true;
}
