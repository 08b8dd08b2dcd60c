// Rows: lines of the output, whose elements all give their terms the same weights. Each element is one equation, so a
// row alone can show what it used. A method reads some rows, and then looks for a rule across them.
#pragma once

#include "conformance/explain/inference/rule.h"
#include "conformance/explain/inference/weights.h"

enum { CF_WRONG_ROWS = 24, CF_RIGHT_ROWS = 8, CF_SHORTEST_ROW = 6 };

// Goes through some wrong rows and then some right ones. Set the first two fields, and zero the rest.
typedef struct {
    cf_inference *inference;
    size_t axis; // That the rows run along.
    size_t next, wrong_count, right_count;
    size_t starts[CF_WRONG_ROWS + CF_RIGHT_ROWS]; // Of the rows so far.
    // The row in hand, without the elements that are held back.
    cf_witness witnesses[CF_LARGEST_FIT];
    cf_sample sample;
    cf_position at;
    bool is_wrong;
    double misfit; // The mean, if all were as due.
    double limit;  // A reading must leave less than this: far less than `misfit`, and about what rounding leaves.
} cf_row_walk;

bool cf_next_row(cf_row_walk *walk);
// Adds the elements of the line through this element to the row in hand.
void cf_extend_row(cf_row_walk *walk, size_t element);
// The largest misfit that the row cannot tell from this one.
double cf_row_tolerance(const cf_row_walk *walk, double least);
// A method gives up once it has failed on so many more wrong rows than it has read.
static inline bool cf_is_unreadable(size_t read, size_t tried) { return tried - read >= read + 3; }
// "query 40 of head 2".
cf_text cf_row_name(const cf_position *at);
// "1, 0.5, 2, ...".
cf_text cf_list_text(const double *values, size_t count);
// Each unknown needs two equations, so that as many are left to test the fit.
static inline bool cf_can_solve(size_t elements, size_t unknowns) {
    return unknowns && unknowns <= CF_MAX_UNKNOWNS && elements >= CF_MAX(2 * unknowns + 2, (size_t)CF_SHORTEST_ROW);
}
