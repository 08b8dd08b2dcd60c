// What the commands share: their options and exit statuses.
#pragma once

#include "conformance/case/suite.h"
#include "interp/base/isa.h"
#include "interp/targets/target.h"

enum { CF_EXIT_OK, CF_EXIT_FAILED, CF_EXIT_BAD_INPUT, CF_EXIT_UNCHECKED };

typedef struct {
    const char **items;
    size_t count;
} cf_words;

typedef struct {
    const char *program; // As the user called it.
    cf_arena *arena;     // Lasts as long as the command.
    char **arguments;
    size_t argument_count;
    cf_isa isa;
    const cf_target *target; // `ieee` unless given.
    bool has_target;
    const char *out, *format, *record, *compare, *save;
    size_t repeats, budget, autotune_choice;
    uint64_t seed;
    double timeout;
    cf_words filters, tags, runners, settings, ignored;
    bool json, svg, quiet;
    const char *target_option, *baseline, *junit, *html;
    size_t shard, shard_count; // From 1; both 0 without --shard.
    bool update_baseline, strict, markdown, tunes_all;
} cf_options;

// Each returns the exit status.
int cf_command_run(const cf_options *options);
int cf_command_eval(const cf_options *options);
int cf_command_check(const cf_options *options);
int cf_command_explain(const cf_options *options);
int cf_command_shrink(const cf_options *options);
int cf_command_emulate(const cf_options *options);
int cf_command_probe(const cf_options *options);
int cf_command_diff(const cf_options *options);
int cf_command_merge(const cf_options *options);
int cf_command_layout(const cf_options *options);
int cf_command_list(const cf_options *options);

// `check` and `run`, with or without explanations.
int cf_judge_dump(const cf_options *options, bool explains);
int cf_run_suite(const cf_options *options, bool explains);

// Print the error, and return CF_EXIT_BAD_INPUT.
int cf_refuse(const cf_error *error);
int cf_refuse_usage(const char *format, ...) CF_PRINTF(1);

// Loads the paths and applies --filter and --tag. Prints why if it fails. Release the suite's arena either way.
bool cf_select_cases(const cf_options *options, char *const paths[], size_t path_count, cf_suite *suite);
