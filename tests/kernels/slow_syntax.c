// The decoder against ptxas, on lines that are made from the syntax tables and then mutated.
#include "tests/kernels/lines.h"

#include <stdlib.h>

enum { LINES_FOR_A_ROW = 6, BATCH = 250, MOST_LINES = 1 << 16 };
#define VERSION "8.8"

static const char *const targets[] = {"sm_75", "sm_80", "sm_90", "sm_90a", "sm_100a", "sm_120a"};

// ptxas crashes on a few lines, such as a wgmma.commit_group with no product before it.
static const char no_verdict[] = "";

// NULL, or why the decoder refuses the line.
static const char *refusal_of(const char *line, const char *target_name) {
    char text[4096];
    snprintf(text, sizeof text, LINES_HEAD "%s\n" LINES_TAIL, VERSION, target_name, line);
    cf_error error;
    cf_ptx_module *module = cf_ptx_module_parse(text, strlen(text), "ptx", (cf_ptx_options){0}, &error);
    if (!module) return test_format("%s", error.message);
    const cf_function *entry = (const cf_function *)cf_ptx_entry_find(module, "k", &error);
    const bool is_taken =
        cf_compile_kernel(module, entry, cf_target_find(target_name, CF_NOWHERE, &error), CF_ISA_SCALAR, &error);
    cf_ptx_module_free(module);
    return is_taken ? NULL : test_format("%s", error.message);
}

// ptxas names every wrong line, but stops at one that it cannot parse. So it runs until the lines that are left pass.
static void ask_ptxas(const char *const *lines, size_t count, const char *target, const char **complaints) {
    for (;;) {
        FILE *file = fopen("lines.ptx", "w");
        fprintf(file, LINES_HEAD "ret; ", VERSION, target);
        for (size_t i = 0; i < count; i++) fprintf(file, "%s\n", complaints[i] ? "" : lines[i]);
        fputs(LINES_TAIL, file);
        fclose(file);
        const outcome result = shell("ptxas -O0 -arch=%s lines.ptx -o cubin", target);
        if (!result.status) return;
        size_t named = 0;
        char *rest = test_format("%s", result.output);
        for (char *message; (message = strsep(&rest, "\n"));) {
            const char *number = strstr(message, ", line ");
            const size_t i = number ? strtoul(number + strlen(", line "), NULL, 10) - LINES_IN_HEAD - 1 : count;
            if (i >= count || complaints[i] || !(strstr(message, "; error") || strstr(message, "; fatal"))) continue;
            complaints[i] = strstr(message, "Internal compiler error") ? no_verdict : strchr(message, ':') + 2;
            named++;
        }
        if (named) continue;
        if (count == 1) complaints[0] = no_verdict;
        if (count > 1) ask_ptxas(lines, count / 2, target, complaints);
        if (count > 1) ask_ptxas(lines + count / 2, count - count / 2, target, complaints + count / 2);
        return;
    }
}

static const char *replaced(const char *line, const char *from, size_t length, const char *by) {
    return test_format("%.*s%s%s", (int)(from - line), line, by, from + length);
}

// A random place of the character before `end`, or NULL.
static const char *random_place(const char *line, const char *end, char wanted, stream *random) {
    const char *chosen = NULL;
    size_t seen = 0;
    for (const char *at = line; at < end; at++)
        if (*at == wanted && !next_below(random, ++seen)) chosen = at;
    return chosen;
}

// Drops a word of the mnemonic, or adds one of the donor's, or replaces one by that.
static const char *mutate_mnemonic(const char *line, const char *donor, stream *random) {
    const char *end = line + strcspn(line, " ;");
    const char *own = random_place(line, end, '.', random),
               *other = random_place(donor, donor + strcspn(donor, " ;"), '.', random);
    const size_t way = next_below(random, 3);
    const char *word = other && way ? test_format(".%.*s", (int)strcspn(other + 1, ". ;"), other + 1) : "";
    if (!own) return replaced(line, end, 0, word);
    return replaced(line, own, way == 2 ? 0 : 1 + strcspn(own + 1, ". ;"), word);
}

// Replaces an operand that is one register, or adds an operand, or drops the last.
static const char *mutate_operands(const char *line, stream *random) {
    static const char *const others[] = {"%pred_90", "%b8_90",  "%b16_90", "%b32_90", "%b64_90", "%u16_90",   "%s32_90",
                                         "%u64_90",  "%f16_90", "%f32_90", "%f64_90", "1",       "0f3f800000"};
    const char *other = others[next_below(random, CF_COUNT(others))], *end = strchr(line, ';'),
               *comma = strrchr(line, ',');
    const char *own = random_place(line, end, '%', random);
    const size_t way = next_below(random, 8);
    if (way == 0 && comma && !strchr(comma, '}')) return replaced(line, comma, (size_t)(end - comma), "");
    if (way == 1 || !own || own[-1] == '[' || strchr(line, '{'))
        return replaced(line, end, 0, test_format("%s %s", strchr(line, ' ') ? "," : "", other));
    // What ptxas says of a number in a video instruction follows no rule that we found.
    const bool is_video = line[0] == 'v' && line[1] != 'o';
    return is_video && *other != '%' ? line : replaced(line, own, strcspn(own, ",|;"), other);
}

static size_t make_lines(const char **lines, stream *random) {
    size_t count = 0;
    EACH_ROW(row) {
        for (size_t i = 0; i < LINES_FOR_A_ROW; i++) {
            const cf_text mnemonic = random_mnemonic(row, random);
            cf_form form;
            if (decodes(mnemonic.text, &form) && !needs_example(&form))
                lines[count++] = line_of(test_format("%s", mnemonic.text), &form, random);
        }
    }
    for (size_t i = 0; i < LINES_FOR_A_ROW * CF_COUNT(examples); i++)
        lines[count++] = expanded(examples[i / LINES_FOR_A_ROW]);
    return count;
}

// A word mostly comes from a row nearby, where it is likelier to be almost right.
static size_t add_mutants(const char **lines, size_t count, stream *random) {
    enum { NEARBY = 5 * LINES_FOR_A_ROW };
    for (size_t i = 0; i < count; i++) {
        const size_t donor = next_below(random, 4)
                                 ? (i + count + next_below(random, 2 * (size_t)NEARBY) - NEARBY) % count
                                 : next_below(random, count);
        lines[count + i] = mutate_mnemonic(lines[i], lines[donor], random);
        lines[2 * count + i] = mutate_operands(lines[i], random);
    }
    return 3 * count;
}

START_TEST(the_decoder_refuses_what_ptxas_rejects) {
    static const char *lines[MOST_LINES], *complaints[MOST_LINES];
    stream random = {(uint64_t)_i};
    const size_t count = add_mutants(lines, make_lines(lines, &random), &random);
    for (size_t i = 0; i < count; i += BATCH)
        ask_ptxas(lines + i, CF_MIN(count - i, (size_t)BATCH), targets[_i], complaints + i);
    size_t rejected = 0, too_lax = 0, too_strict = 0, refused_originals = 0;
    for (size_t i = 0; i < count; i++) {
        if (complaints[i] == no_verdict) continue;
        const char *refusal = refusal_of(lines[i], targets[_i]);
        rejected += complaints[i] != NULL;
        too_lax += complaints[i] && !refusal;
        too_strict += !complaints[i] && refusal;
        refused_originals += !complaints[i] && refusal && i < count / 3;
        if (complaints[i] && !refusal) printf("only ptxas rejects %s  %s\n", lines[i], complaints[i]);
        if (!complaints[i] && refusal) printf("only ptxas takes %s  %s\n", lines[i], refusal);
    }
    printf("%s: %zu lines, of which ptxas rejects %zu. The decoder takes %zu of those, and refuses %zu others.\n",
           targets[_i], count, rejected, too_lax, too_strict);
    fflush(stdout);
    ck_assert(rejected > count / 4 && rejected < count - count / 8);
    ck_assert_uint_eq(too_lax, 0);
    ck_assert_uint_eq(refused_originals, 0);
    // ptxas overlooks some stray words and operands, as in abs.pred.f64.
    ck_assert_uint_lt(too_strict, count / 200);
}
END_TEST

bool add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, the_decoder_refuses_what_ptxas_rejects, targets);
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant.
    if (system("command -v ptxas >/dev/null") == 0) return true;
    puts("skipped: ptxas is absent");
    return false;
}
