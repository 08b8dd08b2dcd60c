#include "conformance/results/journal.h"

#include "conformance/files/output.h"
#include "conformance/results/observation.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static bool cannot_write(const cf_journal *journal, cf_error *error) {
    return cf_fail(error, CF_NOWHERE, "cannot write %s: %s", journal->path, strerror(errno));
}

static bool start_file(cf_journal *journal, cf_error *error) {
    cf_output file;
    if (!cf_output_open(&file, error, "%s", journal->path)) return false;
    cf_results_print_header(journal->results.header, file.stream);
    journal->end = ftello(file.stream);
    fputs(CF_RESULTS_ENDING, file.stream);
    if (!cf_output_commit(&file, error)) return false;
    journal->file = open(journal->path, O_WRONLY | O_CLOEXEC);
    return journal->file >= 0 || cannot_write(journal, error);
}

bool cf_journal_open(cf_journal *journal, json_t *header, const char *folder, cf_error *error) {
    *journal = (cf_journal){{header}, folder, .file = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    json_object_set_new(header, "complete", json_false());
    if (!folder) return true;
    snprintf(journal->path, sizeof journal->path, "%s/results.json", folder);
    if ((size_t)snprintf(journal->earlier, sizeof journal->earlier, "%s/results.earlier.json", folder) >= PATH_MAX)
        return cf_fail(error, CF_NOWHERE, "the path %.80s... is too long", folder);
    journal->claim = cf_claim_folder(folder, error);
    if (journal->claim < 0) return false;
    // If both are there, a run was killed, and the older file is the complete one.
    if (access(journal->earlier, F_OK) != 0) rename(journal->path, journal->earlier);
    if (start_file(journal, error)) return true;
    rename(journal->earlier, journal->path);
    close(journal->claim);
    return false;
}

static bool write_at(int file, const char *bytes, size_t count, off_t place) {
    for (size_t done = 0; done < count;) {
        const ssize_t written = pwrite(file, bytes + done, count - done, place + (off_t)done);
        if (written <= 0) return false;
        done += (size_t)written;
    }
    return true;
}

// One write replaces the ending with the row and a new ending.
static bool write_row(cf_journal *journal, const cf_row *row, cf_error *error) {
    const size_t ending = strlen(CF_RESULTS_ENDING);
    char *text;
    const int size = asprintf(&text, "%s\n%s" CF_RESULTS_ENDING, journal->results.count > 1 ? "," : "", row->text);
    if (size < 0) return cf_fail(error, CF_NOWHERE, "out of memory");
    const bool written = write_at(journal->file, text, (size_t)size, journal->end) || cannot_write(journal, error);
    free(text);
    if (written)
        journal->end += size - (off_t)ending;
    else if (ftruncate(journal->file, journal->end + (off_t)ending) == 0)
        write_at(journal->file, CF_RESULTS_ENDING, ending, journal->end);
    return written;
}

void cf_journal_fail(cf_journal *journal, const cf_error *error) {
    pthread_mutex_lock(&journal->lock);
    if (!journal->failed) journal->error = *error;
    journal->failed = true;
    pthread_mutex_unlock(&journal->lock);
}

void cf_journal_add(cf_journal *journal, json_t *value) {
    cf_row row;
    cf_error error;
    bool added = cf_row_make(value, NULL, 0, &row, &error);
    json_decref(value);
    pthread_mutex_lock(&journal->lock);
    added = added && cf_results_append(&journal->results, &row, 1, &error);
    const bool written = added && (journal->file < 0 || journal->failed || write_row(journal, &row, &error));
    pthread_mutex_unlock(&journal->lock);
    if (!added) free(row.text);
    if (!written) cf_journal_fail(journal, &error);
}

void cf_journal_note_failure(cf_journal *journal, json_t *row, const cf_failure *failure) {
    cf_error error;
    cf_observe_differences(row, failure->outputs, failure->count);
    if (!journal->folder) return;
    if (cf_kept_write(journal->folder, failure, &error))
        json_object_set_new(row, "kept", json_string(cf_kept_path_for(failure).text));
    else
        cf_journal_fail(journal, &error);
}

bool cf_journal_close(cf_journal *journal, cf_error *error) {
    json_object_set_new(journal->results.header, "complete", json_true());
    cf_results_arrange(&journal->results);
    if (journal->failed) *error = journal->error;
    if (!journal->folder) return !journal->failed;
    close(journal->file);
    const bool written = !journal->failed && cf_results_write(&journal->results, journal->folder, error);
    if (written) {
        cf_kept_remove_stale(journal->folder, journal->earlier, &journal->results);
        unlink(journal->earlier);
    } else {
        rename(journal->earlier, journal->path);
    }
    close(journal->claim);
    return written;
}
