// How each opcode runs. What is valid is in syntax/, so a handler sees only forms that ptxas accepts.
#pragma once

#include "interp/ptx/kernel.h"

typedef struct {
    cf_opcode opcode;
    cf_definition *define; // For an instruction that works lane by lane on registers,
    cf_handler *run;       // or else this.
    cf_flow flow;
    // Optional. It may change what this row gives the form. False refuses the form, and may say why.
    bool (*prepare)(cf_form *form, const cf_decoder *decoder);
    bool (*accepts)(const cf_statement *statement); // Optional. Judges what the syntax cannot say.
} cf_binding;

// Each ends with a zeroed row. An opcode has one row, or one for integers and another in cf_float_bindings.
extern const cf_binding cf_integer_bindings[], cf_bit_bindings[], cf_float_bindings[], cf_conversion_bindings[],
    cf_selection_bindings[], cf_control_bindings[], cf_memory_bindings[], cf_exchange_bindings[], cf_barrier_bindings[],
    cf_mbarrier_bindings[], cf_copy_bindings[], cf_tensor_bindings[], cf_matrix_bindings[], cf_warpgroup_bindings[],
    cf_cluster_bindings[], cf_tensor_map_bindings[], cf_allocation_bindings[], cf_tensor_register_bindings[],
    cf_tensor_move_bindings[], cf_tensor_product_bindings[];

// A handler for a whole warp at once, which gives the bits of the form's definition.
typedef struct cf_fast_path {
    cf_opcode opcode;
    const char *modifiers, *types; // As in a row of syntax. Rows that one form can fit are neighbours.
    const char *widths; // Of the registers: n for 32 bits or fewer, w for 64; h and v for a vector's 16 and 32.
    cf_handler *run;
} cf_fast_path;
extern const cf_fast_path CF_OF_EACH_ISA(cf_fast_paths, []);

bool cf_fast_path_fits(const cf_fast_path *path, const cf_mnemonic *mnemonic);
