// conform merge
#include "conformance/results/merge.h"
#include "conformance/cli/results.h"
#include "conformance/files/output.h"
#include "conformance/results/kept.h"

#include <unistd.h>

typedef struct {
    const char *folder, *path;
} kept_folder;

typedef struct {
    const cf_options *options;
    cf_results whole;
    kept_folder *kept; // Copied only once the parts are known to fit together.
    size_t kept_count;
    cf_error error;
} merge_state;

static bool list_kept(merge_state *merge, const cf_results *part, const char *file) {
    cf_arena *arena = merge->options->arena;
    const char *slash = strrchr(file, '/');
    const char *folder = slash ? cf_arena_format(arena, &merge->error, "%.*s", (int)(slash - file), file) : ".";
    for (size_t i = 0; folder && i < part->count; i++) {
        if (!*part->rows[i].kept) continue;
        merge->kept = cf_grow(arena, merge->kept, merge->kept_count, sizeof(kept_folder), &merge->error);
        if (!merge->kept) return false;
        merge->kept[merge->kept_count++] = (kept_folder){folder, part->rows[i].kept};
    }
    return folder;
}

static bool add_part(merge_state *merge, const char *path) {
    cf_results part = {0};
    const char *file = cf_results_file(path, merge->options->arena, &merge->error);
    const bool read = file && cf_results_read(file, &part, &merge->error);
    if (read && !cf_results_complete(&part)) {
        fputs("conform: the run in ", stderr);
        cf_print_text(path, stderr);
        fputs(" is incomplete\n", stderr);
    }
    const bool added = read && list_kept(merge, &part, file) && cf_merge_add(&merge->whole, &part, file, &merge->error);
    cf_results_release(&part);
    return added;
}

static bool write_whole(merge_state *merge) {
    const cf_options *options = merge->options;
    for (size_t i = 0; i < merge->kept_count; i++)
        if (!cf_kept_copy(merge->kept[i].folder, options->out, merge->kept[i].path, &merge->error)) return false;
    return cf_results_write(&merge->whole, options->out, &merge->error) &&
           cf_write_reports(options, &merge->whole, NULL, &merge->error);
}

static bool merge_parts(merge_state *merge) {
    const cf_options *options = merge->options;
    for (size_t i = 0; i < options->argument_count; i++)
        if (!add_part(merge, options->arguments[i])) return false;
    cf_text missing;
    if (!cf_merge_finish(&merge->whole, &missing, &merge->error)) return false;
    if (missing.text[0]) fprintf(stderr, "conform: the results are incomplete; missing shards: %s\n", missing.text);
    const int claim = cf_claim_folder(options->out, &merge->error);
    if (claim < 0) return false;
    const bool written = write_whole(merge);
    close(claim);
    return written;
}

static int conclude(const cf_results *whole) {
    const cf_totals totals = cf_results_totals(whole);
    const bool unavailable = json_object_size(json_object_get(whole->header, "unavailable"));
    if (unavailable) fputs("conform: a runner that was asked for was unavailable\n", stderr);
    json_t *idle = cf_results_idle_runners(whole);
    const size_t idle_count = json_array_size(idle);
    for (size_t i = 0; i < idle_count; i++) cf_warn_of_idle_runner(json_string_value(json_array_get(idle, i)));
    json_decref(idle);
    puts(cf_totals_text(totals).text);
    if (!cf_results_complete(whole)) return CF_EXIT_FAILED;
    return unavailable || idle_count || !(totals.passed + totals.failed) ? CF_EXIT_UNCHECKED : CF_EXIT_OK;
}

int cf_command_merge(const cf_options *options) {
    if (!options->out) return cf_refuse_usage("merge needs --out DIR");
    merge_state merge = {options};
    const int status = merge_parts(&merge) ? conclude(&merge.whole) : cf_refuse(&merge.error);
    cf_results_release(&merge.whole);
    return status;
}
