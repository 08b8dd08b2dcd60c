// What the decoder asks of instructions/, where the handlers are.
#pragma once

#include "interp/base/arena.h"
#include "interp/base/isa.h"
#include "interp/ptx/syntax/form.h"

// What a form is prepared for.
typedef struct {
    const cf_target *target;
    cf_isa isa;
    cf_arena *arena;
    cf_error *error;
    cf_location where;
} cf_decoder;

// Gives the form its handler, its flow and its evidence.
bool cf_bind_form(cf_form *form, const cf_decoder *decoder);
// The form's fast path if the statement's registers suit it, else its own handler.
cf_handler *cf_choose_handler(const cf_statement *statement);

cf_handler cf_run_lanewise, cf_run_nothing;
