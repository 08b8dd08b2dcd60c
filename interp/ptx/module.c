#include "interp/ptx/module.h"

#include <stdlib.h>

enum { MAX_TEXT_BYTES = 256 << 20, MAX_PARAMETERS = 4096 };

static bool take_parameters(cf_lexer *lexer, cf_declarations *list) {
    *list = (cf_declarations){0};
    if (!cf_accept(lexer, "(") || cf_accept(lexer, ")")) return true;
    do {
        cf_declaration parameter = {.space = cf_token_is(lexer, ".reg") ? CF_REG : CF_PARAM};
        if (!cf_accept(lexer, ".reg") && !cf_expect(lexer, ".param")) return false;
        if (!cf_take_attributes(lexer, &parameter) || !cf_take_declarator(lexer, &parameter)) return false;
        if (parameter.range || parameter.size > CF_MAX_PARAMETER_BYTES || list->count == MAX_PARAMETERS)
            return cf_syntax_error(lexer, "the parameters are too many or too large");
        list->items = cf_grow(lexer->arena, list->items, list->count, sizeof parameter, lexer->error);
        if (!list->items) return false;
        list->items[list->count++] = parameter;
    } while (cf_accept(lexer, ","));
    return cf_expect(lexer, ")");
}

// Up to three numbers. Those that are left out are 1.
static bool take_extents(cf_lexer *lexer, uint32_t out[3]) {
    out[0] = out[1] = out[2] = 1;
    size_t axis = 0;
    do {
        uint64_t extent;
        if (!cf_take_count(lexer, "an extent", UINT16_MAX, &extent)) return false;
        out[axis++] = (uint32_t)extent;
    } while (axis < 3 && cf_accept(lexer, ","));
    return true;
}

static uint64_t product_of(const uint32_t extents[3]) { return (uint64_t)extents[0] * extents[1] * extents[2]; }

// These only guide ptxas.
static bool skip_hint(cf_lexer *lexer) {
    static const char *const hints[] = {".maxnreg", ".minnctapersm", ".maxnctapersm",        ".noreturn",
                                        ".pragma",  ".abi_preserve", ".abi_preserve_control"};
    for (size_t i = 0; i < CF_COUNT(hints); i++) {
        if (!cf_accept(lexer, hints[i])) continue;
        const cf_token_kind argument = lexer->kind;
        if (argument == CF_NUMBER || argument == CF_STRING) cf_next_token(lexer);
        if (argument == CF_STRING) cf_accept(lexer, ";");
        return true;
    }
    return false;
}

static bool take_tuning(cf_lexer *lexer, cf_function *function) {
    for (;;) {
        uint32_t most[3];
        if (cf_accept(lexer, ".reqntid")) {
            if (!take_extents(lexer, function->entry.required_block)) return false;
        } else if (cf_accept(lexer, ".reqnctapercluster")) {
            if (!take_extents(lexer, function->entry.required_cluster)) return false;
        } else if (cf_accept(lexer, ".maxclusterrank")) {
            if (!cf_take_count(lexer, "a number of blocks", UINT16_MAX, &function->most_cluster_blocks)) return false;
        } else if (cf_accept(lexer, ".explicitcluster")) {
            function->needs_cluster = true;
        } else if (cf_accept(lexer, ".blocksareclusters")) {
            function->has_grid_of_clusters = true;
        } else if (cf_accept(lexer, ".maxntid")) {
            if (!take_extents(lexer, most)) return false;
            function->most_threads = product_of(most);
        } else if (!skip_hint(lexer)) {
            return true;
        }
    }
}

static bool describe_kernel(cf_lexer *lexer, cf_function *kernel) {
    cf_ptx_parameter *described = cf_alloc(lexer->arena, kernel->parameters.count, sizeof *described, lexer->error);
    if (!described) return false;
    size_t end = 0;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        cf_declaration *parameter = &kernel->parameters.items[i];
        if (parameter->space != CF_PARAM) return cf_syntax_error(lexer, "a kernel's parameter cannot be a register");
        end = cf_round_up(end, parameter->alignment);
        parameter->address = CF_KERNEL_PARAMETERS_START + end;
        end += parameter->size;
        described[i] = (cf_ptx_parameter){parameter->name, parameter->type->name, parameter->size, parameter->alignment,
                                          parameter->is_array || parameter->vector > 1};
    }
    kernel->entry.parameters = described;
    kernel->entry.parameter_count = kernel->parameters.count;
    return end <= CF_MAX_PARAMETER_BYTES ||
           cf_syntax_error(lexer, "a kernel has at most %d bytes of parameters", CF_MAX_PARAMETER_BYTES);
}

static cf_built_in built_in_named(const char *name) {
    static const char *const names[] = {[CF_CALLS_PRINTF] = "vprintf",
                                        [CF_CALLS_ASSERT] = "__assertfail",
                                        [CF_CALLS_MALLOC] = "malloc",
                                        [CF_CALLS_FREE] = "free"};
    for (cf_built_in function = CF_CALLS_PRINTF; function < CF_COUNT(names); function++)
        if (strcmp(names[function], name) == 0) return function;
    return CF_NOT_BUILT_IN;
}

typedef enum { OF_ITS_UNIT, EXTERNAL, VISIBLE, WEAK } linkage;

static linkage take_linkage(cf_lexer *lexer) {
    if (cf_accept(lexer, ".extern")) return EXTERNAL;
    if (cf_accept(lexer, ".visible")) return VISIBLE;
    return cf_accept(lexer, ".weak") || cf_accept(lexer, ".common") ? WEAK : OF_ITS_UNIT;
}

static cf_declaration *find_earlier(const cf_ptx_module *module, const char *name, linkage reach) {
    cf_declaration *own = cf_names_find(&module->declarations, module->unit->number, name, strlen(name));
    return own || reach == OF_ITS_UNIT ? own : cf_names_find(&module->declarations, 0, name, strlen(name));
}

static bool make_known(cf_ptx_module *module, cf_lexer *lexer, cf_declaration *named, linkage reach) {
    return cf_names_add(&module->declarations, module->unit->number, named->name, named, &module->arena,
                        lexer->error) &&
           (reach == OF_ITS_UNIT ||
            cf_names_add(&module->declarations, 0, named->name, named, &module->arena, lexer->error));
}

const cf_declaration *cf_module_declaration(const cf_ptx_module *module, const char *name) {
    const cf_declaration *named = NULL;
    for (uint32_t scope = 0; !named && scope <= module->unit->number; scope++)
        named = cf_names_find(&module->declarations, scope, name, strlen(name));
    return named;
}

// The function of that name, which an earlier line may have declared.
static cf_function *declare_function(cf_ptx_module *module, cf_lexer *lexer, const char *name, linkage reach) {
    cf_declaration *named = find_earlier(module, name, reach);
    if (named && named->function) return make_known(module, lexer, named, reach) ? named->function : NULL;
    named = cf_alloc(&module->arena, 1, sizeof *named, lexer->error);
    cf_function *function = cf_alloc(&module->arena, 1, sizeof *function, lexer->error);
    cf_function **all =
        cf_grow(&module->arena, module->functions, module->function_count, sizeof(void *), lexer->error);
    if (!named || !function || !all) return NULL;
    *function = (cf_function){.entry.name = name, .index = module->function_count, .built_in = built_in_named(name)};
    *named = (cf_declaration){name, CF_GLOBAL, .address = CF_FUNCTIONS_WINDOW + function->index, .function = function};
    module->functions = all;
    all[module->function_count++] = function;
    return make_known(module, lexer, named, reach) ? function : NULL;
}

static bool take_variables_in_body(cf_ptx_module *module, cf_lexer *lexer) {
    cf_declarations *list = cf_alloc(&module->arena, 1, sizeof *list, lexer->error);
    cf_declaration common = {.space = cf_space_directive(lexer)};
    if (!list ||
        !cf_names_add(&module->variables_in_bodies, (uintptr_t)lexer->text, "", list, &module->arena, lexer->error))
        return false;
    cf_next_token(lexer);
    if (!cf_take_attributes(lexer, &common)) return false;
    do {
        list->items = cf_grow(&module->arena, list->items, list->count, sizeof common, lexer->error);
        if (!list->items) return false;
        cf_declaration *variable = &list->items[list->count++];
        *variable = common;
        if (!cf_take_declarator(lexer, variable) || !cf_define_variable(module, lexer, variable)) return false;
    } while (cf_accept(lexer, ","));
    return true;
}

// A body's global and constant variables last as long as the module, so they are defined now.
static bool skip_body(cf_ptx_module *module, cf_lexer *lexer) {
    const cf_location opening = lexer->where;
    size_t depth = 0;
    bool may_declare = false;
    do {
        if (!lexer->kind) return cf_fail(lexer->error, opening, "this brace is never closed");
        const cf_space space = may_declare && lexer->kind == CF_DIRECTIVE ? cf_space_directive(lexer) : CF_GENERIC;
        if ((space == CF_GLOBAL || space == CF_CONST) && !take_variables_in_body(module, lexer)) return false;
        depth += cf_token_is(lexer, "{");
        depth -= cf_token_is(lexer, "}");
        may_declare = lexer->kind == CF_MARK || lexer->kind == CF_NUMBER; // A .loc ends with a number.
        cf_next_token(lexer);
    } while (depth);
    return true;
}

static bool take_function(cf_ptx_module *module, cf_lexer *lexer, bool is_kernel, linkage reach) {
    cf_function read = {.unit = module->unit, .is_kernel = is_kernel};
    if (!is_kernel && !take_parameters(lexer, &read.results)) return false;
    read.entry.name = cf_take_word(lexer, "a name");
    cf_function *function = read.entry.name ? declare_function(module, lexer, read.entry.name, reach) : NULL;
    if (!function || !take_parameters(lexer, &read.parameters) || !take_tuning(lexer, &read)) return false;
    if (is_kernel && !describe_kernel(lexer, &read)) return false;
    if (!cf_token_is(lexer, "{")) {
        cf_accept(lexer, ";");
        return true;
    }
    if (function->body.kind && reach == WEAK) return cf_skip_braces(lexer);
    if (function->body.kind) return cf_syntax_error(lexer, "%.200s is defined twice", read.entry.name);
    read.body = *lexer;
    read.index = function->index;
    read.is_in_a_table = function->is_in_a_table;
    *function = read;
    return skip_body(module, lexer);
}

// Of several weak definitions, the first counts.
static bool take_variable(cf_ptx_module *module, cf_lexer *lexer, cf_declaration read, linkage reach) {
    if (!cf_take_declarator(lexer, &read)) return false;
    cf_declaration *variable = find_earlier(module, read.name, reach);
    const bool needs_bytes = read.space != CF_SHARED && !read.is_external;
    if (variable && (variable->function || variable->space != read.space))
        return cf_syntax_error(lexer, "%.200s is declared as two different things", read.name);
    if (variable && (read.is_external || !variable->is_external)) {
        if (!read.is_external && (reach != WEAK || read.size > variable->size))
            return cf_syntax_error(lexer, "%.200s is defined twice", read.name);
        return make_known(module, lexer, variable, reach) &&
               (!needs_bytes || cf_skip_initial_value(module, lexer, &read));
    }
    if (!variable) variable = cf_alloc(&module->arena, 1, sizeof *variable, lexer->error);
    if (!variable) return false;
    *variable = read;
    return make_known(module, lexer, variable, reach) && (!needs_bytes || cf_define_variable(module, lexer, variable));
}

static bool take_variables(cf_ptx_module *module, cf_lexer *lexer, cf_space space, linkage reach) {
    cf_declaration common = {.space = space, .is_external = reach == EXTERNAL};
    cf_next_token(lexer);
    if (!cf_take_attributes(lexer, &common)) return false;
    do {
        if (!take_variable(module, lexer, common, reach)) return false;
    } while (cf_accept(lexer, ","));
    return cf_expect(lexer, ";");
}

static bool take_source_file(cf_ptx_module *module, cf_lexer *lexer) {
    uint64_t number;
    if (!cf_take_count(lexer, "a file's number", UINT32_MAX, &number)) return false;
    if (lexer->kind != CF_STRING || lexer->length < 2) return cf_expected(lexer, "a file's name");
    const char *end = lexer->text + lexer->length - 1, *start = end;
    while (start > lexer->text + 1 && start[-1] != '/' && start[-1] != '\\') start--;
    char *name = cf_arena_format(&module->arena, lexer->error, "%.*s", (int)CF_MIN(end - start, 100), start);
    cf_skip_line(lexer);
    number += module->unit->first_file;
    module->end_of_files = CF_MAX(module->end_of_files, number + 1);
    return name && cf_names_add(&module->source_files, number, "", name, &module->arena, lexer->error);
}

static bool begin_unit(cf_ptx_module *module, uint32_t number, cf_error *error) {
    module->unit = cf_alloc(&module->arena, 1, sizeof *module->unit, error);
    if (!module->unit) return false;
    *module->unit = (cf_ptx_unit){.number = number,
                                  .first_file = module->end_of_files,
                                  .no_fmad = module->options.no_fmad,
                                  .no_optimisation = module->options.no_optimisation};
    return true;
}

static void take_pragma(cf_ptx_module *module, const cf_lexer *lexer) {
    cf_lexer argument = *lexer;
    cf_next_token(&argument);
    cf_ptx_unit *unit = module->unit;
    unit->no_fmad |= cf_token_is(&argument, CF_NO_FMAD_PRAGMA);
    unit->no_optimisation |= cf_token_is(&argument, CF_NO_OPTIMISATION_PRAGMA);
    module->has_options_in_pragmas |= unit->no_fmad || unit->no_optimisation;
}

static bool take_version(cf_ptx_module *module, cf_lexer *lexer) {
    if (lexer->kind != CF_NUMBER) return cf_expected(lexer, "a version");
    char *dot;
    const unsigned long major = strtoul(lexer->text, &dot, 10), minor = *dot == '.' ? strtoul(dot + 1, NULL, 10) : 0;
    if (module->version && !begin_unit(module, module->unit->number + 1, lexer->error)) return false;
    module->version = CF_MAX(module->version, (int)(10 * CF_MIN(major, 99U) + CF_MIN(minor, 9U)));
    cf_next_token(lexer);
    return true;
}

static bool take_target(cf_ptx_module *module, cf_lexer *lexer) {
    do {
        const char *word = cf_take_word(lexer, "a target");
        if (!word) return false;
        module->unit->is_debug |= strcmp(word, "debug") == 0;
        if (strncmp(word, "sm_", strlen("sm_")) != 0) continue;
        char *suffix;
        const int sm = (int)(strtoul(word + strlen("sm_"), &suffix, 10) % 1000);
        if (sm > module->sm || (sm == module->sm && *suffix)) module->sm_suffix = *suffix;
        module->sm = CF_MAX(module->sm, sm);
        if (*suffix && strcmp(suffix, "a") != 0 && strcmp(suffix, "f") != 0)
            return cf_syntax_error(lexer, "there is no target '%.40s'", word);
    } while (cf_accept(lexer, ","));
    return true;
}

static bool take_directive(cf_ptx_module *module, cf_lexer *lexer) {
    if (cf_accept(lexer, ".version")) return take_version(module, lexer);
    if (cf_accept(lexer, ".target")) return take_target(module, lexer);
    if (cf_accept(lexer, ".address_size"))
        return cf_accept(lexer, "64") || cf_syntax_error(lexer, "the executor has only .address_size 64");
    if (cf_accept(lexer, ".file")) return take_source_file(module, lexer);
    if (cf_accept(lexer, ".section")) {
        while (lexer->kind == CF_DIRECTIVE) cf_next_token(lexer);
        return cf_skip_braces(lexer);
    }
    if (cf_token_is(lexer, ".pragma")) take_pragma(module, lexer);
    if (cf_token_is(lexer, ".pragma") || cf_token_is(lexer, ".loc")) {
        cf_skip_line(lexer);
        return true;
    }
    const linkage reach = take_linkage(lexer);
    if (cf_accept(lexer, ".entry")) return take_function(module, lexer, true, reach);
    if (cf_accept(lexer, ".func")) return take_function(module, lexer, false, reach);
    const cf_space space = cf_space_directive(lexer);
    if (space == CF_GLOBAL || space == CF_CONST || space == CF_SHARED)
        return take_variables(module, lexer, space, reach);
    return cf_expected(lexer, "a kernel, a function or a variable");
}

static bool take_module(cf_ptx_module *module, const char *text, size_t length, cf_error *error) {
    const cf_location whole = {module->name};
    while (length && !text[length - 1]) length--; // NVRTC's output is often kept with its terminator.
    if (length > MAX_TEXT_BYTES) return cf_fail(error, whole, "the PTX is longer than 256 MiB");
    if (memchr(text, 0, length)) return cf_fail(error, whole, "this is not PTX text; the executor cannot run a cubin");
    char *copy = cf_alloc(&module->arena, length + 1, 1, error);
    if (!copy || !begin_unit(module, 1, error)) return false;
    cf_lexer lexer = cf_lexer_open(memcpy(copy, text, length), module->name, &module->arena, error);
    while (lexer.kind)
        if (!take_directive(module, &lexer)) return false;
    return true;
}

cf_ptx_module *cf_ptx_module_parse(const char *text, size_t length, const char *name, cf_ptx_options options,
                                   cf_error *error) {
    cf_ptx_module *module = calloc(1, sizeof *module);
    if (!module) {
        cf_error_set(error, CF_NOWHERE, "out of memory");
        return NULL;
    }
    module->name = name;
    module->options = options;
    if (take_module(module, text, length, error)) return module;
    cf_ptx_module_free(module);
    return NULL;
}

void cf_ptx_module_free(cf_ptx_module *module) {
    cf_names_release(&module->declarations);
    cf_names_release(&module->source_files);
    cf_names_release(&module->variables_in_bodies);
    for (size_t i = 0; i < module->function_count; i++) cf_arena_release(&module->functions[i]->compiled_arena);
    cf_arena_release(&module->arena);
    free(module);
}

int cf_ptx_module_sm(const cf_ptx_module *module) { return module->sm; }

bool cf_ptx_module_has_default_options(const cf_ptx_module *module) {
    return !module->options.no_fmad && !module->options.no_optimisation && !module->has_options_in_pragmas;
}

// A plain target runs on all later GPUs, one with 'f' on the later ones of its generation, and one with 'a' on no
// other.
bool cf_check_module_target(const cf_ptx_module *module, const cf_target *target, cf_error *error) {
    bool loads = target->sm >= module->sm;
    if (module->sm_suffix == 'f') loads &= target->sm / 10 == module->sm / 10;
    if (module->sm_suffix == 'a') loads = target->sm == module->sm;
    if (loads) return true;
    cf_error_set(error, (cf_location){module->name}, "the PTX is for sm_%d%.1s, which the target %s cannot load",
                 module->sm, &module->sm_suffix, target->name);
    return cf_hint(error, "compile it for sm_%d, or choose the target sm_%d", target->sm, module->sm);
}

const cf_ptx_entry *cf_ptx_entry_find(const cf_ptx_module *module, const char *name, cf_error *error) {
    const cf_ptx_entry *found = NULL;
    cf_text names = {0};
    size_t kernels = 0;
    for (size_t i = 0; i < module->function_count; i++) {
        const cf_function *function = module->functions[i];
        if (!function->is_kernel) continue;
        cf_append(&names, "%s%s", kernels++ ? ", " : "", function->entry.name);
        if (!name || strcmp(function->entry.name, name) == 0) found = &function->entry;
    }
    if (found && (name || kernels == 1)) return found;
    const cf_location whole = {module->name};
    if (!kernels)
        cf_error_set(error, whole, "the PTX has no kernel");
    else if (name)
        cf_error_set(error, whole, "the PTX has no kernel '%.200s'", name);
    else
        cf_error_set(error, whole, "the PTX has %zu kernels, so name one", kernels);
    if (kernels) cf_error_hint(error, "it has %s", names.text);
    return NULL;
}
