// Causes that are read off the data.
//
// Each method looks at a sample of the wrong elements and makes guesses. A guess predicts what the kernel gives for any
// element, but for rounding. It becomes a cause only if it also predicts a second sample, which no method has seen.
#pragma once

#include "conformance/explain/attempt.h"
#include "conformance/explain/inference/infer.h"
#include "conformance/explain/terms.h"

#include <math.h>

// One element of the output.
typedef struct {
    size_t index;
    double theirs;
    double due;    // By the model, or else the interpreter's.
    double spread; // The size of what is added up to give it. Rounding errors are in proportion to this.
    double size;   // Errors count relative to this.
} cf_witness;

typedef struct {
    cf_witness *items; // By ascending index.
    size_t count;
} cf_sample;

typedef struct {
    double value;
    double spread; // As a witness has it; 0 if it is as due.
    double slack;  // How far the prediction itself may be off.
    bool abstains; // The kernel may have read anything, so the value is its own.
    bool moved;    // The value is the one that is due at `source`.
    size_t source;
} cf_prediction;

typedef struct cf_inference cf_inference;
typedef struct cf_guess cf_guess;

struct cf_guess {
    const char *id;
    cf_text text;
    cf_prediction (*predict)(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness);
    size_t parameters; // How many numbers were fitted. Of two guesses that do equally well, the simpler one wins.
    double numbers[2]; // For `predict`.
    const void *data;  // Likewise.
    bool is_global;    // It makes sense only if it holds everywhere.
    bool may_abstain;  // On up to three quarters of the elements.
    json_t *evidence;  // NULL, or the rows that it was read off.
};

enum { CF_MAX_GUESSES = 32, CF_LARGEST_FIT = 128, CF_SHOWN_ROWS = 6 };
// A value within this many standard errors of an estimate is as good as the estimate.
enum { CF_SIGMAS = 4 };
// A share of a sum that f64's roundings alone can leave, after some thousand additions.
#define CF_NEGLIGIBLE 1e-12

struct cf_inference {
    const cf_region *region;
    const cf_value *value;
    const cf_tensor *own, *theirs;
    cf_model *model;           // NULL if the family has none.
    cf_sample fitted, held;    // Wrong elements: those that the methods see, and the others.
    cf_sample inside, outside; // Elements that are not wrong, in the region and out of it.
    bool is_one_group;         // The two samples of wrong elements say the same about the terms.
    cf_guess guesses[CF_MAX_GUESSES];
    size_t guess_count;
    size_t affordable; // So many elements' terms can be held at once.
    double roundoff;   // What a correct kernel's roundings move an element by, relative to its size.
    struct cf_term_fit *fit;
    json_t *evidence; // An array of what the methods have read.
    cf_arena arena;
    cf_error error;
};

// Release its arena and its evidence either way.
bool cf_inference_open(cf_inference *inference, const cf_region *region);
cf_witness cf_witness_at(const cf_inference *inference, size_t index);
bool cf_is_held(const cf_inference *inference, size_t index);
static inline bool cf_has_sums(const cf_inference *inference) {
    return inference->model && inference->model->kind <= CF_LOG;
}
// What these totals of the listed terms come to.
cf_prediction cf_result_of(const cf_model *model, cf_term_sum sum);
// One rounding to the output's dtype moves a value by at most this.
double cf_rounding_slack(const cf_inference *inference, double value);

// The square of the error, relative to the witness's size. Whatever is wrong with a NaN or an Inf counts as 1.
double cf_misfit(const cf_witness *witness, double value);
// The mean over the first `count` of a sample, or all if it has fewer. Without a guess, what is due is predicted.
double cf_mean_misfit(const cf_inference *inference, const cf_guess *guess, cf_sample sample, size_t count);

// Keeps a copy of the guess, if it accounts for most of the error in the fitted sample.
void cf_propose(cf_inference *inference, const cf_guess *guess);
// So many elements tell a hopeless guess from a promising one.
enum { CF_SCREENED = 8 };
// Keeps the guess in `best` if it fits that many elements better than `least` says the best so far does.
void cf_screen(const cf_inference *inference, const cf_guess *guess, cf_guess *best, double *least);
// A copy in the inference's arena, for a guess's data; NULL if there is no memory.
void *cf_keep(cf_inference *inference, const void *data, size_t bytes);

// Starts a list of rows that were read. A summary says what they have in common, and makes them an answer in
// themselves.
json_t *cf_add_evidence(cf_inference *inference, cf_text summary);
// The new row, or NULL if there are enough, or if it repeats one.
json_t *cf_show_row(json_t *evidence, cf_text text);

// The methods. Each proposes its guesses.
void cf_guess_constants(cf_inference *inference);   // A constant, a limit, or an operand that is left in place.
void cf_guess_factors(cf_inference *inference);     // A factor or an offset of the whole output, or a wrapped integer.
void cf_guess_lines(cf_inference *inference);       // A factor or an offset for each row or column.
void cf_guess_moves(cf_inference *inference);       // Right values in wrong places.
void cf_guess_weights(cf_inference *inference);     // Terms with wrong weights.
void cf_guess_knobs(cf_inference *inference);       // The family's parameters.
void cf_guess_spans(cf_inference *inference);       // Each row's own first and last term.
void cf_guess_sources(cf_inference *inference);     // Each row's own head, sequence or page.
void cf_guess_tables(cf_inference *inference);      // Each row's own elements of a scale.
void cf_guess_splits(cf_inference *inference);      // Each row's own weights of its splits.
void cf_read_single_terms(cf_inference *inference); // Evidence alone: each row's own few terms.
void cf_guess_narrow_sums(cf_inference *inference); // A sum that is kept in too few bits.
void cf_guess_choices(cf_inference *inference);     // Terms that cannot win, or that are ranked in another way.

// Flags the terms that are better than the one that the kernel chose, and counts them. False if it chose none.
bool cf_mark_lost_terms(const cf_model *model, const cf_witness *witness, bool *lost, size_t *out_count);

// The best of the guesses so far that is confirmed. All of them are then forgotten.
cf_cause cf_confirm(cf_inference *inference);

// These two causes predict no value, so they are tested in their own ways.
cf_cause cf_find_leak(const cf_inference *inference);
cf_cause cf_find_unordered_roundings(cf_inference *inference);

// "-Inf", or "1.175e-38 (the smallest normal f32)".
cf_text cf_constant_text(double value);
