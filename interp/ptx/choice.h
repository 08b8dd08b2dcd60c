// What the model of ptxas made of a statement, and what the statement must do as it runs because of that. ptxas/ writes
// it, and instructions/choice.c runs it.
#pragma once

#include "interp/ptx/kernel.h"

typedef enum {
    CF_AS_WRITTEN,
    CF_FUSED,    // An addition that became an fma.
    CF_ABSORBED, // A product that all its readers, which are additions, have taken in.
    CF_JOINED,   // A product whose only reader is one of the next kind.
    CF_SCALED,   // A multiplication by a power of two, which has taken in the product before it.
    CF_FOLDED,   // A function of a constant, or a division by one.
} cf_outcome;

// A product that is carried round a loop may be read some trips later. Four are kept, as ptxas unrolls by four.
enum { CF_MAX_KEPT_TRIPS = 4 };

// A product that ptxas may or may not have taken into a statement.
typedef struct {
    const struct cf_choice *product;
    size_t side; // The source that it would arrive as: 0 or 1.
} cf_rival;

typedef struct cf_choice {
    cf_outcome outcome;
    cf_statement original; // As the text has it.
    cf_statement written;  // After folding, and before fusion.
    cf_handler *run;       // What gives its result.
    float scale;           // Of CF_SCALED.

    // Before it runs, the statement copies its factors or its sources to these, for later statements. The latest are
    // first.
    cf_register kept[CF_MAX_KEPT_TRIPS][2];
    size_t kept_trips;

    // The statement is uncertain if another choice would give other bits.
    const cf_rival *rivals;
    size_t rival_count;
    const cf_form *fused_form; // The fma that an addition would be.
    bool may_be_folded;
} cf_choice;

// For a statement with kept registers or other choices. It calls the choice's own `run`.
cf_handler cf_run_with_choice;
// Two of those.
cf_handler cf_run_scaled, cf_run_folded;
