// results.json while its run goes on: valid JSON that is marked incomplete, and grows with each case that ends.
#pragma once

#include "conformance/results/kept.h"

#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

typedef struct {
    cf_results results;
    const char *folder; // NULL: the rows stay in memory.
    char path[PATH_MAX], earlier[PATH_MAX];
    int file, claim;
    off_t end; // Of the last row.
    pthread_mutex_t lock;
    bool failed;
    cf_error error; // The first.
} cf_journal;

// Takes the header over. Results that are in the folder already become results.earlier.json until the run has ended.
// A folder that another run is writing to is refused.
bool cf_journal_open(cf_journal *journal, json_t *header, const char *folder, cf_error *error);

// These two work on any thread, and leave it to cf_journal_close to say what went wrong. The first takes a row over.
// The second describes the differences in a row that is yet to be added, and keeps the outputs.
void cf_journal_add(cf_journal *journal, json_t *value);
void cf_journal_note_failure(cf_journal *journal, json_t *row, const cf_failure *failure);
// For a write elsewhere that has failed, and so leaves the results short.
void cf_journal_fail(cf_journal *journal, const cf_error *error);

// Arranges the results and writes them whole. If any write has failed, the earlier results come back instead. The
// caller releases `results`.
bool cf_journal_close(cf_journal *journal, cf_error *error);
