#include "interp/ptx/instructions/handlers.h"

static const cf_binding *const families[] = {
    cf_integer_bindings,         cf_bit_bindings,         cf_conversion_bindings,     cf_selection_bindings,
    cf_control_bindings,         cf_memory_bindings,      cf_exchange_bindings,       cf_barrier_bindings,
    cf_mbarrier_bindings,        cf_copy_bindings,        cf_tensor_bindings,         cf_matrix_bindings,
    cf_warpgroup_bindings,       cf_cluster_bindings,     cf_tensor_map_bindings,     cf_allocation_bindings,
    cf_tensor_register_bindings, cf_tensor_move_bindings, cf_tensor_product_bindings,
};

static const cf_binding *find_in(const cf_binding *family, cf_opcode opcode) {
    for (const cf_binding *binding = family; binding->opcode; binding++)
        if (binding->opcode == opcode) return binding;
    return NULL;
}

static const cf_binding *find_binding(const cf_form *form) {
    const bool is_of_floats = form->to && cf_is_float(form->to->dtype);
    const cf_binding *binding = is_of_floats ? find_in(cf_float_bindings, form->opcode) : NULL;
    for (size_t i = 0; !binding && i < CF_COUNT(families); i++) binding = find_in(families[i], form->opcode);
    return binding;
}

bool cf_fast_path_fits(const cf_fast_path *path, const cf_mnemonic *mnemonic) {
    int sm = 0;
    return path->opcode == mnemonic->opcode && cf_types_fit(mnemonic, path->types, &sm) &&
           cf_modifiers_fit(mnemonic, path->modifiers, &sm);
}

static const cf_fast_path *find_fast_path(const cf_form *form, cf_isa isa) {
    const cf_fast_path *paths = (const cf_fast_path *)CF_SIMD_PICK(isa, cf_fast_paths);
    for (; paths && paths->opcode; paths++)
        if (cf_fast_path_fits(paths, &form->mnemonic)) return paths;
    return NULL;
}

bool cf_bind_form(cf_form *form, const cf_decoder *decoder) {
    const cf_binding *binding = find_binding(form);
    cf_error_set(decoder->error, decoder->where, "the executor has no instruction %.200s", form->text);
    if (!binding) return false;
    form->define = binding->define;
    form->run = binding->run ? binding->run : cf_run_lanewise;
    form->flow = binding->flow;
    form->accepts = binding->accepts;
    form->fast = find_fast_path(form, decoder->isa);
    if (binding->prepare && !binding->prepare(form, decoder)) return false;
    form->is_lanewise |= form->define != NULL;
    return true;
}

static bool has_width(const cf_register *operand, char width) {
    if (width == 'h' || width == 'v') return operand->bits == (width == 'h' ? 16 : 32);
    return operand->bits == operand->type_bits && (operand->bits > 32) == (width == 'w');
}

static bool suits(const cf_fast_path *path, const cf_statement *statement) {
    if (statement->count != strlen(path->widths)) return false;
    for (size_t i = 0; i < statement->count; i++)
        if (statement->operands[i].negated || !has_width(&statement->operands[i], path->widths[i])) return false;
    const size_t results = CF_MAX(strspn(path->widths, "hv"), 1U);
    return cf_item_count(statement, CF_O_D) == results && !cf_item_count(statement, CF_O_P);
}

cf_handler *cf_choose_handler(const cf_statement *statement) {
    const cf_form *form = statement->form;
    for (const cf_fast_path *path = form->fast; path && path->opcode == form->opcode; path++)
        if (suits(path, statement) && (path == form->fast || cf_fast_path_fits(path, &form->mnemonic)))
            return path->run;
    return form->run;
}
