// Compiling a kernel: its rows, its symbols and its routines.
#include "interp/ptx/compiler.h"

// A gap between shared variables catches an index that runs off one of them.
enum { SHARED_GAP = 16, SWIZZLE_ALIGNMENT = 1024 };

void *cf_append_item(cf_compiler *compiler, void *array, size_t *count, size_t size) {
    char *items = cf_grow(compiler->lexer.arena, *(void **)array, *count, size, compiler->lexer.error);
    if (!items) return NULL;
    *(void **)array = items;
    return items + size * (*count)++;
}

cf_register cf_new_register(cf_compiler *compiler, unsigned bits) {
    cf_kernel *kernel = compiler->kernel;
    const cf_register made = {.row = (uint32_t)kernel->row_count, .bits = (uint8_t)bits, .type_bits = (uint8_t)bits};
    if (kernel->row_count >= CF_MAX_ROWS) {
        cf_error_set(compiler->lexer.error, compiler->lexer.where, "a kernel has at most %d registers", CF_MAX_ROWS);
        return (cf_register){0};
    }
    for (unsigned half = 0; half < cf_ceil_div(bits, 32); half++) {
        cf_register_row *row = CF_APPEND(compiler, kernel->rows, kernel->row_count);
        if (!row) return (cf_register){0};
        row->bits = half ? 0 : made.bits;
    }
    return made;
}

cf_register cf_constant(cf_compiler *compiler, uint64_t value, unsigned bits) {
    const char *width = bits > 32 ? "wide" : "";
    value &= UINT64_MAX >> (64 - bits);
    cf_register *known = cf_names_find(&compiler->constants, value, width, strlen(width));
    if (!known) {
        known = cf_alloc(compiler->lexer.arena, 1, sizeof *known, compiler->lexer.error);
        if (known) *known = cf_new_register(compiler, bits > 32 ? 64 : 32);
        if (!known || !known->bits ||
            !cf_names_add(&compiler->constants, value, width, known, compiler->lexer.arena, compiler->lexer.error))
            return (cf_register){0};
        compiler->kernel->rows[known->row] = (cf_register_row){CF_CONSTANT_ROW, known->bits, value};
    }
    return (cf_register){.row = known->row, .bits = (uint8_t)bits, .type_bits = (uint8_t)bits};
}

static bool refuse_mnemonic(const cf_decoder *decoder, const char *text, const cf_mnemonic *mnemonic) {
    cf_text syntax = {0};
    for (const cf_syntax *const *table = cf_syntax_tables; mnemonic && *table; table++)
        cf_append_syntax(&syntax, *table, mnemonic);
    cf_error_set(decoder->error, decoder->where, "the executor has no instruction %.200s", text);
    return syntax.text[0] && cf_hint(decoder->error, "it has %s", syntax.text);
}

// Each form is decoded once, and then found by its text.
static const cf_form *add_form(cf_compiler *compiler, const char *text, const cf_mnemonic *mnemonic) {
    cf_decoder *decoder = &compiler->decoder;
    decoder->where = compiler->lexer.where;
    cf_form *form = cf_alloc(decoder->arena, 1, sizeof *form, decoder->error);
    if (!form) return NULL;
    if (!mnemonic || !cf_decode_form(mnemonic, form)) {
        refuse_mnemonic(decoder, text, mnemonic);
        return NULL;
    }
    form->text = cf_arena_format(decoder->arena, decoder->error, "%s", text);
    const bool is_added = form->text && cf_check_form(compiler, form) && cf_bind_form(form, decoder) &&
                          cf_names_add(&compiler->forms, 0, form->text, form, decoder->arena, decoder->error);
    return is_added ? form : NULL;
}

const cf_form *cf_form_named(cf_compiler *compiler, const char *text) {
    const cf_form *form = cf_names_find(&compiler->forms, 0, text, strlen(text));
    if (form) return form;
    cf_mnemonic mnemonic;
    const char *unknown_word = cf_read_mnemonic(text, false, &mnemonic);
    return add_form(compiler, text, unknown_word ? NULL : &mnemonic);
}

const cf_form *cf_form_of(cf_compiler *compiler, const cf_mnemonic *mnemonic) {
    const cf_text text = cf_spell(mnemonic);
    const cf_form *form = cf_names_find(&compiler->forms, 0, text.text, strlen(text.text));
    return form ? form : add_form(compiler, text.text, mnemonic);
}

bool cf_rewrite(cf_compiler *compiler, cf_statement *statement, const cf_mnemonic *mnemonic,
                const cf_register *operands, size_t count) {
    cf_register *copies = cf_alloc(compiler->lexer.arena, count, sizeof *copies, compiler->lexer.error);
    statement->form = cf_form_of(compiler, mnemonic);
    if (!copies || !statement->form) return false;
    for (size_t i = 0; i < count; i++) {
        if (!operands[i].bits) return false;
        copies[i] = operands[i];
        copies[i].is_written = i == 0;
        copies[i].is_read = i != 0;
    }
    for (size_t i = 0; i < CF_COUNT(statement->starts); i++) statement->starts[i] = (uint16_t)CF_MIN(i, count);
    statement->operands = copies;
    statement->count = (uint32_t)count;
    statement->flow = statement->form->flow;
    statement->run = cf_choose_handler(statement);
    return true;
}

cf_statement *cf_emit(cf_compiler *compiler, const cf_mnemonic *mnemonic, const cf_register *operands, size_t count) {
    cf_statement *statement = CF_APPEND(compiler, compiler->kernel->code, compiler->kernel->statement_count);
    if (statement) *statement = (cf_statement){.line = compiler->lexer.where.line, .source = compiler->source};
    return statement && cf_rewrite(compiler, statement, mnemonic, operands, count) ? statement : NULL;
}

static bool place_in_frame(cf_compiler *compiler, cf_symbol *symbol) {
    const cf_declaration *variable = symbol->declaration;
    cf_routine *routine = cf_routine_in_hand(compiler);
    symbol->is_in_frame = true;
    symbol->address = (uint32_t)cf_round_up(routine->frame_bytes, variable->alignment);
    routine->frame_bytes = symbol->address + (uint32_t)variable->size;
    routine->frame_alignment = CF_MAX(routine->frame_alignment, (uint32_t)variable->alignment);
    return routine->frame_bytes <= CF_MAX_LOCAL ||
           cf_syntax_error(&compiler->lexer, "a thread has at most %d bytes of local memory", CF_MAX_LOCAL);
}

static bool place_in_shared(cf_compiler *compiler, cf_symbol *symbol) {
    const cf_declaration *variable = symbol->declaration;
    cf_kernel *kernel = compiler->kernel;
    if (variable->is_external) return true;
    cf_shared_variable *placed = CF_APPEND(compiler, kernel->shared, kernel->shared_count);
    if (!placed) return false;
    symbol->address = (uint32_t)cf_round_up(kernel->dynamic_shared_start, CF_MAX(variable->alignment, SHARED_GAP));
    *placed = (cf_shared_variable){variable->name, symbol->address, (uint32_t)variable->size};
    kernel->dynamic_shared_start = placed->address + placed->size + SHARED_GAP;
    kernel->static_shared_bytes += variable->size;
    return kernel->dynamic_shared_start <= 2 * CF_MAX_SHARED ||
           cf_syntax_error(&compiler->lexer, "the shared variables need more than %d bytes", CF_MAX_SHARED);
}

cf_symbol *cf_declare(cf_compiler *compiler, const cf_declaration *declaration) {
    cf_arena *arena = compiler->lexer.arena;
    cf_error *error = compiler->lexer.error;
    cf_symbol *symbol = cf_alloc(arena, 1, sizeof *symbol, error);
    // A range goes by its stem and a '<', which no name has.
    const char *key = declaration->range ? cf_arena_format(arena, error, "%s<", declaration->name) : declaration->name;
    if (!symbol || !key || !cf_names_add(&compiler->symbols, compiler->scope, key, symbol, arena, error)) return NULL;
    symbol->declaration = declaration;
    if (declaration->space == CF_SHARED) return place_in_shared(compiler, symbol) ? symbol : NULL;
    const bool is_in_frame =
        declaration->space == CF_LOCAL || (declaration->space == CF_PARAM && !declaration->address);
    return !is_in_frame || place_in_frame(compiler, symbol) ? symbol : NULL;
}

cf_symbol *cf_look_up_symbol(const cf_compiler *compiler, uint32_t scope, const char *name, size_t length) {
    for (;; scope = compiler->parents[scope]) {
        cf_symbol *symbol = cf_names_find(&compiler->symbols, scope, name, length);
        if (symbol || !scope) return symbol;
    }
}

size_t cf_need_routine(cf_compiler *compiler, const cf_function *function) {
    cf_kernel *kernel = compiler->kernel;
    size_t *number = cf_names_find(&compiler->routines, function->index, "", 0);
    if (number) return *number;
    number = cf_alloc(compiler->lexer.arena, 1, sizeof *number, compiler->lexer.error);
    cf_routine *routine = CF_APPEND(compiler, kernel->routines, kernel->routine_count);
    if (!number || !routine ||
        !cf_names_add(&compiler->routines, function->index, "", number, compiler->lexer.arena, compiler->lexer.error))
        return SIZE_MAX;
    *routine = (cf_routine){function, .frame_alignment = 1};
    return *number = kernel->routine_count - 1;
}

static bool finish(cf_compiler *compiler) {
    cf_kernel *kernel = compiler->kernel;
    kernel->dynamic_shared_start = (uint32_t)cf_round_up(kernel->dynamic_shared_start, SWIZZLE_ALIGNMENT);
    for (cf_statement *at = kernel->code; at < kernel->code + kernel->statement_count; at++) {
        kernel->needs_stack |= at->form->opcode == CF_OP_CALL || at->form->opcode == CF_OP_ALLOCA;
        if (!at->doubt) at->doubt = at->form->doubt;
    }
    return true;
}

static bool compile(cf_compiler *compiler, const cf_function *entry) {
    cf_kernel *kernel = compiler->kernel;
    size_t scopes = 0;
    compiler->items = cf_alloc(compiler->lexer.arena, CF_MAX_ITEMS, sizeof(cf_register), compiler->lexer.error);
    compiler->spellings = cf_alloc(compiler->lexer.arena, CF_MAX_ITEMS, sizeof(cf_spelling), compiler->lexer.error);
    // Row 0 is the sink, which `_` writes to.
    if (!compiler->items || !compiler->spellings || !cf_new_register(compiler, 64).bits ||
        !CF_APPEND(compiler, compiler->parents, scopes))
        return false;
    compiler->scope_count = 1;
    kernel->carry = cf_new_register(compiler, 1);
    if (!kernel->carry.bits || cf_need_routine(compiler, entry) == SIZE_MAX) return false;
    for (; compiler->routine < kernel->routine_count; compiler->routine++) {
        if (!cf_routine_in_hand(compiler)->function->body.kind) continue;
        if (!cf_compile_body(compiler) || !cf_optimise(compiler)) return false;
        cf_routine_in_hand(compiler)->end_row = (uint32_t)kernel->row_count;
    }
    return finish(compiler);
}

const cf_kernel *cf_compile_kernel(cf_ptx_module *module, const cf_function *entry, const cf_target *target, cf_isa isa,
                                   cf_error *error) {
    cf_function *keeper = module->functions[entry->index];
    cf_kernel *kernel = keeper->compiled;
    // A target from a file may be gone, and another at its address.
    if (kernel && kernel->target == target && !target->like && kernel->isa == isa) return kernel;
    cf_arena *arena = &keeper->compiled_arena;
    keeper->compiled = NULL;
    cf_arena_release(arena);
    kernel = cf_alloc(arena, 1, sizeof *kernel, error);
    if (!kernel) return NULL;
    *kernel = (cf_kernel){.module = module, .target = target, .isa = isa, .dynamic_shared_start = CF_SHARED_START};
    cf_compiler compiler = {.module = module,
                            .kernel = kernel,
                            .decoder = {.target = target, .isa = isa, .arena = arena, .error = error},
                            .lexer = {.arena = arena, .error = error}};
    if (compile(&compiler, entry)) keeper->compiled = kernel;
    cf_names *const maps[] = {&compiler.symbols, &compiler.forms, &compiler.constants, &compiler.routines,
                              &compiler.sources};
    for (size_t i = 0; i < CF_COUNT(maps); i++) cf_names_release(maps[i]);
    return keeper->compiled;
}

static cf_text source_line(const cf_ptx_module *module, const cf_source *source) {
    const char *file = cf_names_find(&module->source_files, source->file, "", 0);
    return file && source->line ? cf_format("%s:%" PRIu32, file, source->line) : (cf_text){0};
}

// The outermost line is the one that the kernel's author knows, so a long chain loses its middle.
cf_text cf_source_of(const cf_kernel *kernel, const cf_statement *statement) {
    enum { ROOM_FOR_INNER_LINES = 120 }; // The rest of a cf_text holds a last line, whose file has up to 100 letters.
    cf_text text = {0};
    bool has_gap = false;
    for (const cf_source *source = statement->source; source; source = source->caller) {
        const cf_text line = source_line(kernel->module, source);
        if (!line.text[0]) continue;
        const char *joint = text.text[0] ? ", called from " : "";
        if (source->caller && (has_gap || strlen(text.text) + strlen(joint) + strlen(line.text) > ROOM_FOR_INNER_LINES))
            has_gap = true;
        else
            cf_append(&text, "%s%s%s", has_gap ? ", ..." : "", joint, line.text);
    }
    return text;
}
