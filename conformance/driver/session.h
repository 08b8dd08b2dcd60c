// What `conform emulate` shares with the driver in each of its command's processes.
//
// The settings are JSON in the variable CONFORM_EMULATION. They name a folder with two files. `tally` is a cf_tally
// that every process maps, so that the counts outlive a crash. `journal` has a line for each finding.
#pragma once

#include "interp/targets/target.h"

#include <stdatomic.h>

#define CF_SETTINGS_VARIABLE "CONFORM_EMULATION"
#define CF_TALLY_FILE "tally"
#define CF_JOURNAL_FILE "journal"

typedef struct {
    atomic_ullong launches, faults, refused_launches;
    atomic_ullong saved, saved_bytes, unsaved;
    atomic_uint evidences; // A bit for each cf_evidence that a launch rested on.
    atomic_bool read_times;
} cf_tally;

// A line of the journal starts with one of these letters. A process writes each line once.
typedef enum { CF_FAULT = 'F', CF_REFUSAL = 'R', CF_UNCERTAIN = 'U', CF_NOTE = 'N' } cf_finding;

// Creates the file if it is absent. NULL, with errno set, if it fails.
cf_tally *cf_tally_map(const char *folder);
