// The additions that the executor fuses must be those that ptxas does. A .loc before each line lets nvdisasm say which
// line an FFMA came from.
#include "interp/ptx/kernel.h"
#include "tests/support/support.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>

enum { GRAPHS = 300, INPUTS = 6, NODES = 24 };

typedef struct {
    size_t additions, fusions;
} tally;

static bool is_plain_addition(const char *line) {
    return fnmatch("*[as][du][db].f32*", line, 0) == 0 || fnmatch("*[as][du][db].ftz.f32*", line, 0) == 0;
}

// The copy has the same instructions, and none of the original's positions.
static void write_tagged(const char *text) {
    FILE *tagged = fopen("tagged.ptx", "w");
    char *rest = test_format("%s", text);
    size_t number = 1;
    for (const char *line; (line = strsep(&rest, "\n")) && !strstr(line, ".section"); number++) {
        if (strstr(line, ".loc") && !strstr(line, ".local")) continue;
        if (is_plain_addition(line)) fprintf(tagged, ".loc 1 %zu 0\n%s\n.loc 1 1 0\n", number, line);
        if (!is_plain_addition(line) && !strstr(line, ".file")) fprintf(tagged, "%s\n", line);
        if (strcmp(line, "{") == 0) fputs(".loc 1 1 0\n", tagged);
    }
    fputs(".file 1 \"lines\"\n", tagged);
    fclose(tagged);
}

// Words such as " 12:FADD " for the lines and the instructions that they became.
static const char *machine_code(int sm, const char *entry) {
    const outcome result = shell("ptxas -arch=sm_%d%s -lineinfo -e %s tagged.ptx -o cubin && nvdisasm -g cubin | awk "
                                 "'/\"lines\", line/ { line = $NF } match($0, /FADD|FFMA/) "
                                 "{ printf \" %%s:%%s \", line, substr($0, RSTART, 4) }'",
                                 sm, sm == 90 ? "a" : "", entry);
    assert_status(result, 0);
    return result.output;
}

static void audit_kernel(cf_ptx_module *module, const cf_function *entry, const char *name, tally *counts) {
    cf_error error;
    const cf_target *target = cf_target_find(cf_format("sm_%d", module->sm).text, CF_NOWHERE, &error);
    const cf_kernel *kernel = cf_compile_kernel(module, entry, target, CF_ISA_SCALAR, &error);
    ck_assert_msg(kernel, "%s: %s", name, error.message);
    const char *code = machine_code(module->sm, entry->entry.name);
    for (const cf_statement *at = kernel->code; at < kernel->code + kernel->statement_count; at++) {
        const bool fuses = strstr(code, cf_format(" %u:FFMA ", at->line).text);
        if (at->doubt || (!fuses && !strstr(code, cf_format(" %u:FADD ", at->line).text))) continue;
        ck_assert_msg(fuses == at->form->opcode == CF_OP_FMA, "%s: ptxas %s line %u", name,
                      fuses ? "fuses" : "does not fuse", at->line);
        counts->additions++;
        counts->fusions += fuses;
    }
}

static void audit(const char *text, const char *name, tally *counts) {
    cf_error error;
    cf_ptx_module *module = cf_ptx_module_parse(text, strlen(text), name, (cf_ptx_options){0}, &error);
    ck_assert_msg(module, "%s: %s", name, error.message);
    write_tagged(text);
    for (size_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->is_kernel) audit_kernel(module, module->functions[i], name, counts);
    cf_ptx_module_free(module);
}

// Each node takes earlier ones, and one that none takes is stored.
static const char *random_graph(stream *random) {
    static const char *const operations[] = {"mul", "mul", "mul",    "add",    "add",
                                             "sub", "sub", "add.rn", "mul.rn", "max"};
    const char *text = ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 p)\n{\n"
                       ".reg .b64 at; .reg .f32 x<99>; ld.param.u64 at, [p];\n";
    bool is_taken[NODES] = {0};
    for (size_t node = 0; node < INPUTS; node++)
        text = test_format("%sld.global.f32 x%zu, [at+%zu];\n", text, node, 4 * node);
    for (size_t node = INPUTS; node < NODES; node++) {
        const size_t left = next_below(random, node), right = (left + 1 + next_below(random, node - 1)) % node;
        is_taken[left] = is_taken[right] = true;
        text = test_format("%s%s.f32 x%zu, x%zu, x%zu;\n", text, operations[next_below(random, CF_COUNT(operations))],
                           node, left, right);
    }
    for (size_t node = INPUTS; node < NODES; node++)
        if (!is_taken[node]) text = test_format("%sst.global.f32 [at+%zu], x%zu;\n", text, 4 * node, node);
    return test_format("%s}\n", text);
}

START_TEST(random_graphs_fuse_alike) {
    stream random = {1};
    tally counts = {0};
    for (size_t i = 0; i < GRAPHS; i++) {
        const char *text = random_graph(&random);
        audit(text, text + strlen(text) - CF_MIN(strlen(text), 900U), &counts);
    }
    printf("random graphs: %zu additions, %zu fused\n", counts.additions, counts.fusions);
    ck_assert_uint_gt(counts.fusions, GRAPHS / 2);
}
END_TEST

// The Triton kernels, and FlashAttention-2 if test_flash2.py has compiled it.
START_TEST(compiled_kernels_fuse_alike) {
    const char *compiled = getenv("CONFORM_COMPILED");
    glob_t files;
    tally counts = {0};
    ck_assert_int_eq(glob(SOURCE_DIR "/tests/hardware/ptx/*.ptx", 0, NULL, &files), 0);
    glob(SHARED_DIR "/ptx/*.sm80.ptx", GLOB_APPEND, NULL, &files);
    glob(test_format("%s/flash2-f16-*.ptx", compiled ? compiled : SOURCE_DIR "/build/compiled"), GLOB_APPEND, NULL,
         &files);
    for (char **file = files.gl_pathv; *file; file++) audit(read_file(*file, NULL), *file, &counts);
    printf("%zu compiled files: %zu additions, %zu fused\n", files.gl_pathc, counts.additions, counts.fusions);
    ck_assert_uint_gt(counts.additions, 100);
    globfree(&files);
}
END_TEST

bool add_tests(TCase *tests) {
    tcase_add_test(tests, random_graphs_fuse_alike);
    tcase_add_test(tests, compiled_kernels_fuse_alike);
    // NOLINTNEXTLINE(cert-env33-c): the command is a constant.
    if (system("command -v ptxas >/dev/null && command -v nvdisasm >/dev/null") == 0) return true;
    puts("skipped: ptxas or nvdisasm is absent");
    return false;
}
