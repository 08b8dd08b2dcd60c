// The cases under some paths, named and in a stable order, but not yet opened.
#pragma once

#include "conformance/case/sweep.h"

enum { CF_MAX_CASES = 1000000 };

typedef struct {
    const char *name;      // Unique in the suite.
    const char *solo_name; // What it is called when its file runs alone.
    cf_location where;
    const cf_node *document;
    cf_sweep sweep;
    const cf_node *tags;   // NULL, or a list.
    const cf_error *error; // Set instead of the document if the case could not be read.
} cf_entry;

typedef struct {
    cf_arena arena;
    cf_entry *entries;
    size_t count;
} cf_suite;

// A path is a case file, or a folder to search for *.yaml and *.yml. A bad file or case becomes an entry with an
// error; only running out of memory or past CF_MAX_CASES fails the whole. Release the arena either way.
bool cf_suite_load(cf_suite *suite, char *const paths[], size_t path_count, cf_error *error);

// Keeps the entries that match any of the globs and any of the tags; an empty list matches all. Entries with an error
// stay, since their names and tags are not known.
void cf_suite_select(cf_suite *suite, const char *const globs[], size_t glob_count, const char *const tags[],
                     size_t tag_count);

// Deals the sorted names out in turn, and keeps hand `index` of `count`, from 1. Gives a digest of all the names, by
// which shards of one run know each other.
bool cf_suite_shard(cf_suite *suite, size_t index, size_t count, cf_text *out_digest, cf_error *error);
