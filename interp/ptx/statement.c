// A function's body: its scopes, declarations, labels and instructions.
#include "interp/ptx/compiler.h"

enum { MAX_DEPTH = 64 };

static bool open_scope(cf_compiler *compiler) {
    size_t count = compiler->scope_count;
    uint32_t *parent = CF_APPEND(compiler, compiler->parents, count);
    if (!parent) return false;
    *parent = compiler->scope;
    compiler->scope = compiler->scope_count++;
    return true;
}

static bool take_declarations(cf_compiler *compiler, cf_space space, bool is_external) {
    cf_lexer *lexer = &compiler->lexer;
    if ((space == CF_GLOBAL || space == CF_CONST) && !is_external)
        return cf_expected(lexer, "the start of a statement");
    cf_declaration common = {.space = space, .is_external = is_external};
    cf_next_token(lexer);
    if (!cf_take_attributes(lexer, &common)) return false;
    do {
        cf_declaration *declared = cf_alloc(lexer->arena, 1, sizeof *declared, lexer->error);
        if (!declared) return false;
        *declared = common;
        if (!cf_take_declarator(lexer, declared) || !cf_declare(compiler, declared)) return false;

    } while (cf_accept(lexer, ","));
    return cf_expect(lexer, ";");
}

typedef struct {
    uint64_t file, line, column;
} position;

static bool take_position(cf_compiler *compiler, position *out) {
    cf_lexer *lexer = &compiler->lexer;
    if (!cf_take_count(lexer, "a file's number", UINT32_MAX, &out->file)) return false;
    out->file += cf_routine_in_hand(compiler)->function->unit->first_file;
    return cf_take_count(lexer, "a line", UINT32_MAX, &out->line) &&
           cf_take_count(lexer, "a column", UINT32_MAX, &out->column);
}

// 20 bits of the file, 32 of the line and 12 of the column. Two columns that collide are still in one line.
static uint64_t key_of(position at) { return at.file << (32 + 12) | at.line << 12 | at.column % (1 << 12); }

static const cf_source *add_source(cf_compiler *compiler, position at, const cf_source *caller) {
    const cf_source *latest = cf_names_find(&compiler->sources, key_of(at), "", 0);
    if (latest && latest->caller == caller) return latest;
    cf_lexer *lexer = &compiler->lexer;
    cf_source *source = cf_alloc(lexer->arena, 1, sizeof *source, lexer->error);
    if (!source || !cf_names_add(&compiler->sources, key_of(at), "", source, lexer->arena, lexer->error)) return NULL;
    *source = (cf_source){(uint32_t)at.file, (uint32_t)at.line, caller};
    return source;
}

// `inlined_at` names the position of an earlier .loc, which may have been inlined itself.
static bool take_location(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer;
    position own, call;
    const cf_source *caller = NULL;
    if (!take_position(compiler, &own)) return false;
    if (cf_accept(lexer, ",")) {
        while (lexer->kind && !cf_accept(lexer, "inlined_at")) cf_next_token(lexer);
        if (!take_position(compiler, &call)) return false;
        caller = cf_names_find(&compiler->sources, key_of(call), "", 0);
        if (!caller) caller = add_source(compiler, call, NULL);
        if (!caller) return false;
    }
    compiler->source = add_source(compiler, own, caller);
    return compiler->source;
}

static bool skip_to_semicolon(cf_lexer *lexer) {
    while (lexer->kind && !cf_token_is(lexer, ";")) cf_next_token(lexer);
    return cf_expect(lexer, ";");
}

static bool take_directive(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer;
    if (cf_accept(lexer, ".loc")) return take_location(compiler);
    if (cf_accept(lexer, ".pragma")) {
        if (cf_token_is(lexer, "\"nounroll\"")) compiler->not_unrolled = compiler->kernel->statement_count + 1;
        return skip_to_semicolon(lexer);
    }
    const bool is_external = cf_accept(lexer, ".extern");
    const cf_space space = cf_space_directive(lexer);
    const cf_declarations *defined =
        cf_names_find(&compiler->module->variables_in_bodies, (uintptr_t)lexer->text, "", 0);
    for (size_t i = 0; defined && i < defined->count; i++)
        if (!cf_declare(compiler, &defined->items[i])) return false;
    if (defined) return skip_to_semicolon(lexer);
    return space ? take_declarations(compiler, space, is_external) : cf_expected(lexer, "a statement");
}

static bool take_label(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer;
    const char *name = cf_take_word(lexer, "a label");
    cf_symbol *label = cf_alloc(lexer->arena, 1, sizeof *label, lexer->error);
    if (!name || !label) return false;
    if (cf_names_find(&compiler->symbols, compiler->scope, name, strlen(name)))
        return cf_syntax_error(lexer, "'%.200s' is defined twice", name);
    if (!cf_names_add(&compiler->symbols, compiler->scope, name, label, lexer->arena, lexer->error)) return false;
    label->address = (uint32_t)compiler->kernel->statement_count;
    cf_next_token(lexer);
    if (cf_accept(lexer, ".callprototype") || cf_accept(lexer, ".calltargets")) return skip_to_semicolon(lexer);
    if (!cf_accept(lexer, ".branchtargets")) return true;
    do {
        const char **entry = CF_APPEND(compiler, label->labels, label->label_count);
        if (!entry || !(*entry = cf_take_word(lexer, "a label"))) return false;
    } while (cf_accept(lexer, ","));
    return cf_expect(lexer, ";");
}

static bool keep_items(cf_compiler *compiler, cf_register **out) {
    *out = cf_alloc(compiler->lexer.arena, compiler->item_count, sizeof **out, compiler->lexer.error);
    if (*out) memcpy(*out, compiler->items, compiler->item_count * sizeof **out);
    return *out;
}

// A kernel's `ret` is an `exit`. A function's reads its results.
static void complete_return(cf_compiler *compiler, cf_statement *statement) {
    const cf_routine *routine = cf_routine_in_hand(compiler);
    if (!compiler->routine) statement->flow = CF_EXIT;
    statement->target = (uint32_t)compiler->routine;
    statement->operands = routine->slots;
    statement->count = routine->result_slots;
}

// ptxas lets blanks stand before a modifier.
static const cf_form *take_mnemonic(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer, next = *lexer;
    cf_text text = {0};
    do {
        cf_append(&text, "%.*s", (int)CF_MIN(next.length, sizeof text), next.text);
        cf_next_token(&next);
    } while (next.kind == CF_DIRECTIVE);
    const cf_form *form = cf_form_named(compiler, text.text);
    *lexer = next;
    return form;
}

static bool take_instruction(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer;
    const cf_location where = lexer->where;
    cf_statement read = {.line = where.line, .source = compiler->source};
    if (cf_accept(lexer, "@") && !cf_take_guard(compiler, &read.guard)) return false;
    if (lexer->kind != CF_WORD) return cf_expected(lexer, "an instruction");
    read.form = take_mnemonic(compiler);
    if (!read.form || !cf_take_operands(compiler, &read) || !cf_expect(lexer, ";") ||
        !keep_items(compiler, &read.operands))
        return false;
    read.count = (uint32_t)compiler->item_count;
    read.flow = read.form->flow;
    if (read.form->accepts && !read.form->accepts(&read))
        return cf_fail(lexer->error, where, "these operands do not fit %s", read.form->text);
    read.run = cf_choose_handler(&read);
    if (read.form->opcode == CF_OP_RET) complete_return(compiler, &read);
    if (compiler->kernel->statement_count >= CF_MAX_STATEMENTS)
        return cf_fail(lexer->error, where, "a kernel has at most %d instructions", CF_MAX_STATEMENTS);
    cf_statement *statement = CF_APPEND(compiler, compiler->kernel->code, compiler->kernel->statement_count);
    if (statement) *statement = read;
    if (!statement || !cf_split_pairs(compiler)) return false;
    if (compiler->not_unrolled) compiler->kernel->code[compiler->not_unrolled - 1].is_not_unrolled = true;
    return true;
}

static bool is_at_label(cf_lexer lexer) {
    const bool is_word = lexer.kind == CF_WORD;
    cf_next_token(&lexer);
    return is_word && cf_token_is(&lexer, ":");
}

static bool take_statements(cf_compiler *compiler) {
    cf_lexer *lexer = &compiler->lexer;
    size_t depth = 0;
    bool fine = true;
    do {
        if (cf_accept(lexer, "{")) {
            fine = ++depth <= MAX_DEPTH ? open_scope(compiler) : cf_syntax_error(lexer, "braces are nested too deeply");
        } else if (cf_token_is(lexer, "}")) {
            compiler->scope = compiler->parents[compiler->scope];
            if (--depth) cf_next_token(lexer);
        } else if (lexer->kind == CF_DIRECTIVE) {
            fine = take_directive(compiler);
        } else if (!cf_accept(lexer, ";")) {
            fine = is_at_label(*lexer) ? take_label(compiler) : take_instruction(compiler);
        }
    } while (fine && depth);
    return fine;
}

static const cf_symbol *find_label(cf_compiler *compiler, const cf_label_use *use, const char *name) {
    const cf_symbol *label = cf_look_up_symbol(compiler, use->scope, name, strlen(name));
    if (label && !label->declaration) return label;
    cf_error_set(compiler->lexer.error,
                 (cf_location){compiler->module->name, compiler->kernel->code[use->statement].line},
                 "there is no label '%.200s'", name);
    return NULL;
}

static bool resolve_label(cf_compiler *compiler, const cf_label_use *use) {
    cf_statement *branch = &compiler->kernel->code[use->statement];
    const cf_symbol *label = find_label(compiler, use, use->name);
    if (!label) return false;
    branch->target = label->address;
    if (branch->flow == CF_BRANCH) return true;
    uint32_t *targets = cf_alloc(compiler->lexer.arena, label->label_count, sizeof *targets, compiler->lexer.error);
    for (size_t i = 0; targets && i < label->label_count; i++) {
        const cf_symbol *listed = find_label(compiler, use, label->labels[i]);
        if (!listed) return false;
        targets[i] = listed->address;
    }
    branch->target = (uint32_t)label->label_count;
    branch->targets = targets;
    return targets;
}

static bool declare_signature(cf_compiler *compiler) {
    cf_routine *routine = cf_routine_in_hand(compiler);
    const cf_declarations *const lists[] = {&routine->function->results, &routine->function->parameters};
    compiler->item_count = 0;
    for (size_t list = 0; list < CF_COUNT(lists); list++) {
        routine->result_slots = (uint32_t)compiler->item_count;
        for (size_t i = 0; i < lists[list]->count; i++) {
            cf_symbol *symbol = cf_declare(compiler, &lists[list]->items[i]);
            if (!symbol || (compiler->routine && !cf_add_slots(compiler, symbol))) return false;
        }
    }
    for (size_t i = 0; i < compiler->item_count; i++) {
        compiler->items[i].is_read = true;
        if (!compiler->items[i].frame_bytes) compiler->kernel->rows[compiler->items[i].row].kind = CF_PARAMETER_ROW;
    }
    routine->slot_count = (uint32_t)compiler->item_count;
    return keep_items(compiler, &routine->slots);
}

bool cf_compile_body(cf_compiler *compiler) {
    cf_kernel *kernel = compiler->kernel;
    cf_routine *routine = cf_routine_in_hand(compiler);
    const cf_lexer earlier = compiler->lexer;
    compiler->lexer = routine->function->body;
    compiler->lexer.arena = earlier.arena;
    compiler->lexer.error = earlier.error;
    compiler->scope = 0;
    compiler->source = NULL;
    compiler->label_use_count = 0;
    routine->first_statement = (uint32_t)kernel->statement_count;
    routine->first_row = (uint32_t)kernel->row_count;
    routine->frame = cf_new_register(compiler, 64);
    routine->link = cf_new_register(compiler, 64);
    if (!routine->frame.bits || !routine->link.bits || !open_scope(compiler) || !declare_signature(compiler) ||
        !take_statements(compiler))
        return false;
    cf_statement *last = cf_emit(compiler, &(cf_mnemonic){CF_OP_RET}, NULL, 0);
    if (!last) return false;
    complete_return(compiler, last);
    for (size_t i = 0; i < compiler->label_use_count; i++)
        if (!resolve_label(compiler, &compiler->label_uses[i])) return false;
    cf_routine_in_hand(compiler)->end_statement = (uint32_t)kernel->statement_count;
    return true;
}
