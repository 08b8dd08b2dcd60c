#include "conform.h"
#include "conformance/case/target_file.h"
#include "conformance/cli/command.h"
#include "conformance/runners/own_files.h"
#include "interp/attributes/node.h"

#include <getopt.h>
#include <omp.h>
#include <signal.h>

typedef struct {
    const char *name;
    int (*run)(const cf_options *options);
    const char *options; // Their letters in `flags`.
    const char *usage, *summary, *example;
    bool takes_no_arguments;
    bool takes_a_command; // Options end at its first word.
} command;

static const command commands[] = {
    {"run", cf_command_run, "TFGRNLCDBUXHojq", "PATH...",
     "check cases against what they expect, and runners against the interpreter",
     "conform run cases/ --filter 'scatter-*' --runner vulkan --out results/"},
    {"eval", cf_command_eval, "TFGOojq", "PATH... --out DIR", "write each case's inputs and reference outputs",
     "conform eval my-case.yaml --target sm_90 --out golden/"},
    {"check", cf_command_check, "TAMIVHJj", "OP TENSOR...", "judge one kernel's dump, with no case file",
     "conform check attention qkv.safetensors out=o.npy --set causal=top_left"},
    {"explain", cf_command_explain, "TAMIVFGRLHJj", "OP TENSOR... | PATH... --runner R",
     "find the settings that give a kernel's bits, or its fault", "conform explain attention dump.npz"},
    {"shrink", cf_command_shrink, "TFGRNLEoJjq", "CASE --runner R --out FILE",
     "cut a failing case down to a small one that fails in the same way",
     "conform shrink my-case.yaml --runner 'cmd:python3 kernel.py' --out small.yaml"},
    {"emulate", cf_command_emulate, "TVZKIYE", "--target T -- COMMAND...",
     "run tests or a program, unchanged, on an emulated NVIDIA GPU", "conform emulate --target H100 -- pytest tests/",
     .takes_a_command = true},
    {"probe", cf_command_probe, "RLoJj", "--runner R", "find a device's matrix rule, and write it as a target file",
     "conform probe --runner cuda --out my-gpu.yaml", true},
    {"diff", cf_command_diff, "RKWHJj", "OLD NEW", "say what changed between two runs or two devices, and why",
     "conform diff last-night/ tonight/ --html changes.html"},
    {"merge", cf_command_merge, "XHoj", "DIR... --out DIR", "join the results of shards",
     "conform merge shard-*/ --out tonight/ --junit junit.xml"},
    {"layout", cf_command_layout, "TJS", "INTRINSIC", "show which lane and slot hold each matrix element",
     "conform layout mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 --svg > tile.svg"},
    {"list", cf_command_list, "TFGJ", "ops|recipes|targets|intrinsics|devices|cases [PATH...]",
     "show what conform knows", "conform list intrinsics --target gfx942"},
};

// An option with a lowercase letter has that as its short form.
static const struct {
    const char *name, *value;
    char letter;
    const char *help;
} flags[] = {
    {"target", "T", 'T', "the hardware to model where a case names none: a name (default: ieee) or a target file"},
    {"set", "ATTR=VALUE", 'A', "an attribute of the op, as in a case; may be repeated"},
    {"compare", "RULE", 'M', "allowed (default), bits, ulp=N or atol=X,rtol=Y"},
    {"ignore", "NAME", 'I', "leave this key of a dump alone; it may be a pattern, and may be repeated"},
    {"save", "PATH", 'V', "also write the dump as a case file"},
    {"filter", "GLOB", 'F', "only names that match; may be repeated"},
    {"tag", "TAG", 'G', "only cases with this tag; may be repeated"},
    {"runner", "R", 'R',
     "auto (default), none, cuda[:DEVICE], vulkan[:DEVICE], dir:PATH or cmd:COMMAND; may be repeated"},
    {"repeat", "N", 'N', "run each case N times on a device or command; varying bits are flaky"},
    {"timeout", "SECONDS", 'L', "for one case on a device or command (default: 120)"},
    {"budget", "N", 'E', "the most calls of the runner (default: 300, and more for a flaky one)"},
    {"seed", "N", 'Z', "any but 0 runs blocks, warps and lanes in another legal order"},
    {"autotune", "N|all", 'Y', "autotuners take configuration number N (default: 0), or first check them all"},
    {"record", "DIR", 'C', "keep the one runner's outputs, for dir:DIR"},
    {"shard", "I/N", 'D', "only every Nth of the sorted cases, starting with the Ith"},
    {"baseline", "FILE", 'B', "known failures, which become xfail, or xpass if they pass"},
    {"update-baseline", NULL, 'U', "rewrite the baseline to match this run"},
    {"strict", NULL, 'K', "changed bits are a regression even if the case still passes"},
    {"junit", "FILE", 'X', "write JUnit XML"},
    {"html", "FILE", 'H', "write a report as one page"},
    {"markdown", NULL, 'W', "print Markdown, for a pull request"},
    {"out", "PATH", 'o', "where to write"},
    {"format", "npy|raw", 'O', "also write a file per tensor"},
    {"jobs", "N", 'j', "threads to use (default: every core)"},
    {"quiet", NULL, 'q', "print only failures and the totals"},
    {"json", NULL, 'J', "print JSON"},
    {"svg", NULL, 'S', "print a picture of the tiles, coloured by lane"},
    {"help", NULL, 'h', "show this text"},
};

static int print_help(FILE *out) {
    fputs("conform gives, on a CPU, the exact bits that GPU kernels produce.\n\nUsage:\n", out);
    for (size_t i = 0; i < CF_COUNT(commands); i++)
        fprintf(out, "  conform %s %s\n      %s\n", commands[i].name, commands[i].usage, commands[i].summary);
    fputs("  conform COMMAND --help\n      list a command's options\n"
          "  conform --suite\n      print the folder of the cases that came with this program\n"
          "  conform --version\n      print the version\n\nExamples:\n",
          out);
    for (size_t i = 0; i < CF_COUNT(commands); i++) fprintf(out, "  %s\n", commands[i].example);
    fputs("\nExit status: 0 all well; 1 a failure or regression; 2 bad input or usage; 3 inconclusive, nothing "
          "was checked, or a runner is missing or skipped every case.\n"
          "Environment: CONFORM_ISA=scalar|avx2|avx512|neon forces an instruction set; NO_COLOR turns colour off.\n",
          out);
    return CF_EXIT_OK;
}

// Options that mean something else to one command.
static const struct {
    const char *command;
    char letter;
    const char *help;
} own_meanings[] = {
    {"diff", 'R', "compare only this runner; given twice, the first in OLD with the second in NEW"},
    {"emulate", 'T', "the GPU, such as H100, or a target file"},
    {"emulate", 'V', "write each distinct launch, and each faulting one, as a case in this folder"},
    {"emulate", 'K', "make a fault of each note"},
    {"emulate", 'I', "do not look for this KIND of fault, or KIND:KERNEL; may be repeated"},
    {"emulate", 'E', "the instructions that one block may run (default: 100000000)"},
    {"shrink", 'R', "cuda[:DEVICE], vulkan[:DEVICE] or cmd:COMMAND"},
    {"shrink", 'N', "a case counts as passing after N runs (default: as the runner's flakiness demands)"},
    {"shrink", 'q', "show no progress"},
};

static const char *help_for(const command *chosen, size_t flag) {
    for (size_t i = 0; i < CF_COUNT(own_meanings); i++)
        if (own_meanings[i].letter == flags[flag].letter && strcmp(own_meanings[i].command, chosen->name) == 0)
            return own_meanings[i].help;
    return flags[flag].help;
}

static int print_command_help(const command *chosen) {
    printf("Usage: conform %s %s [OPTION]...\n  %s\n\nOptions:\n", chosen->name, chosen->usage, chosen->summary);
    for (size_t i = 0; i < CF_COUNT(flags); i++) {
        if (!strchr(chosen->options, flags[i].letter)) continue;
        const cf_text long_form = cf_format("--%s %s", flags[i].name, flags[i].value ? flags[i].value : "");
        printf("  %-4s%-19s%s\n", flags[i].letter >= 'a' ? cf_format("-%c,", flags[i].letter).text : "", long_form.text,
               help_for(chosen, i));
    }
    printf("\nExample:\n  %s\n", chosen->example);
    return CF_EXIT_OK;
}

static bool read_shard(const char *value, cf_options *options, cf_error *error) {
    const char *slash = strchr(value, '/');
    const cf_text first = cf_format("%.*s", slash ? (int)(slash - value) : 0, value);
    int64_t index = 0, count = 0;
    if (!slash || !cf_node_int(&(cf_node){.text = slash + 1}, "N", 1, CF_MAX_CASES, &count, error) ||
        !cf_node_int(&(cf_node){.text = first.text}, "I", 1, count, &index, error))
        return cf_fail(error, CF_NOWHERE, "--shard must be I/N with I from 1 to N, such as 2/8, not '%.80s'", value);
    options->shard = (size_t)index;
    options->shard_count = (size_t)count;
    return true;
}

static bool apply_option(int letter, const char *value, cf_options *options, cf_error *error) {
    int64_t number = 1;
    if (value && !*value) return cf_fail(error, CF_NOWHERE, "an option's value is empty");
    switch (letter) {
    case 'T':
        options->has_target = true;
        options->target_option = value;
        options->target = cf_target_choose(value, options->arena, error);
        return options->target;
    case 'j':
        if (!cf_node_int(&(cf_node){.text = value}, "-j", 1, 1024, &number, error)) return false;
        omp_set_num_threads((int)number);
        break;
    case 'N':
        if (!cf_node_int(&(cf_node){.text = value}, "--repeat", 1, 10000, &number, error)) return false;
        options->repeats = (size_t)number;
        break;
    case 'E':
        if (!cf_node_int(&(cf_node){.text = value}, "--budget", 1, INT32_MAX, &number, error)) return false;
        options->budget = (size_t)number;
        break;
    case 'Z':
        if (!cf_node_int(&(cf_node){.text = value}, "--seed", 0, INT64_MAX, &number, error)) return false;
        options->seed = (uint64_t)number;
        break;
    case 'Y':
        options->tunes_all = value && strcmp(value, "all") == 0;
        if (options->tunes_all) break;
        if (!cf_node_int(&(cf_node){.text = value}, "--autotune", 0, INT32_MAX, &number, error)) return false;
        options->autotune_choice = (size_t)number;
        break;
    case 'V': options->save = value; break;
    case 'L':
        return cf_node_double(&(cf_node){.text = value}, "--timeout", &options->timeout, error) &&
               (options->timeout > 0 || cf_fail(error, CF_NOWHERE, "--timeout must be above 0"));
    case 'D': return value && read_shard(value, options, error);
    case 'B': options->baseline = value; break;
    case 'U': options->update_baseline = true; break;
    case 'K': options->strict = true; break;
    case 'X': options->junit = value; break;
    case 'H': options->html = value; break;
    case 'W': options->markdown = true; break;
    case 'C': options->record = value; break;
    case 'F': options->filters.items[options->filters.count++] = value; break;
    case 'G': options->tags.items[options->tags.count++] = value; break;
    case 'R': options->runners.items[options->runners.count++] = value; break;
    case 'A': options->settings.items[options->settings.count++] = value; break;
    case 'I': options->ignored.items[options->ignored.count++] = value; break;
    case 'M': options->compare = value; break;
    case 'o': options->out = value; break;
    case 'O': options->format = value; break;
    case 'q': options->quiet = true; break;
    case 'J': options->json = true; break;
    default: options->svg = true;
    }
    return true;
}

static int run_command(const command *chosen, int argc, char **argv, cf_options *options) {
    struct option long_options[CF_COUNT(flags) + 1] = {{0}};
    for (size_t i = 0; i < CF_COUNT(flags); i++)
        long_options[i] = (struct option){flags[i].name, flags[i].value != NULL, NULL, flags[i].letter};
    cf_error error;
    const char *short_options = chosen->takes_a_command ? "+:o:j:qh" : ":o:j:qh";
    for (int letter; (letter = getopt_long(argc, argv, short_options, long_options, NULL)) != -1;) {
        if (letter == 'h') return print_command_help(chosen);
        if (letter == ':') return cf_refuse_usage("%s needs a value", argv[optind - 1]);
        if (letter == '?') return cf_refuse_usage("unknown option '%s'", argv[optind - 1]);
        for (size_t i = 0; i < CF_COUNT(flags); i++)
            if (flags[i].letter == letter && !strchr(chosen->options, letter))
                return cf_refuse_usage("%s does not take --%s", chosen->name, flags[i].name);
        if (!apply_option(letter, optarg, options, &error)) return cf_refuse(&error);
    }
    options->arguments = argv + optind;
    options->argument_count = (size_t)(argc - optind);
    if (!options->argument_count != chosen->takes_no_arguments)
        return cf_refuse_usage("usage: conform %s %s", chosen->name, chosen->usage);
    return cf_isa_choose(&options->isa, &error) ? chosen->run(options) : cf_refuse(&error);
}

static int print_suite(void) {
    char path[PATH_MAX];
    cf_error error;
    if (!cf_find_own_suite(path, &error)) return cf_refuse(&error);
    puts(path);
    return CF_EXIT_OK;
}

static int dispatch(int argc, char **argv, cf_arena *arena) {
    if (argc < 2) {
        print_help(stderr);
        return CF_EXIT_BAD_INPUT;
    }
    if (cf_spelled("--help -h help", argv[1])) return print_help(stdout);
    if (cf_spelled("--suite", argv[1])) return print_suite();
    if (cf_spelled("--version", argv[1])) {
        printf("conform %s\n", conform_version());
        return CF_EXIT_OK;
    }
    cf_error error;
    const size_t room = (size_t)argc;
    const char **words = cf_alloc(arena, 5 * room, sizeof(char *), &error);
    if (!words) return cf_refuse(&error);
    cf_options options = {.program = argv[0],
                          .arena = arena,
                          .target = cf_targets,
                          .repeats = 1,
                          .timeout = 120,
                          .filters = {words},
                          .tags = {words + room},
                          .runners = {words + 2 * room},
                          .settings = {words + 3 * room},
                          .ignored = {words + 4 * room}};
    cf_suggestion suggestion = {.typed = argv[1]};
    for (size_t i = 0; i < CF_COUNT(commands); i++) {
        if (strcmp(commands[i].name, argv[1]) == 0) return run_command(&commands[i], argc - 1, argv + 1, &options);
        cf_suggestion_offer(&suggestion, commands[i].name);
    }
    cf_error_set(&error, CF_NOWHERE, "unknown command '%.80s'", argv[1]);
    cf_suggestion_hint(&suggestion, &error);
    return cf_refuse(&error);
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); // A file size limit then shows as a failed write, which leaves nothing behind.
    cf_arena arena = {0};
    const int status = dispatch(argc, argv, &arena);
    cf_arena_release(&arena);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fputs("conform: error: cannot write the standard output\n", stderr);
    return CF_EXIT_BAD_INPUT;
}
