// What ptxas does to the bits: it folds constants, and fuses products into additions. docs/ptx.md states the rules.
//
// A trace is a basic block, with the blocks that only an unconditional jump from it leads to.
#include "interp/ptx/compiler.h"
#include "interp/ptx/float_forms.h"

#include <math.h>

#define NONE UINT32_MAX
enum { SEARCH_BUDGET = 200000000 };

// What the analysis knows of one statement.
typedef struct {
    uint32_t entries;  // The ways in which control reaches it.
    uint32_t trace;    // The first statement of its trace.
    uint32_t position; // In the order in which the traces are read.
    uint32_t visit;    // The last search that came by.
    uint32_t product;  // For a product, or a mov or neg of one: that product. Else NONE.
    bool negated;      // Its result is minus that product.
    bool is_dead, is_closed;
    uint32_t uses;       // Of a product, by additions.
    uint32_t sources[2]; // For an addition: the statements of its trace that made its operands, or NONE.
} facts;

typedef struct {
    uint32_t reads, writes;
    uint32_t writer; // The latest statement that wrote it.
} register_facts;

typedef struct {
    cf_compiler *compiler;
    cf_statement *code;
    uint32_t first, count, rows;
    facts *of;
    register_facts *registers;
    uint32_t *order, *stack;
    uint32_t visit;
    uint64_t work;
} analysis;

static bool is_pure(const cf_statement *statement) {
    return statement->form->define && statement->count && !statement->form->flow;
}

static bool is_plain(const cf_statement *statement, cf_opcode opcode) {
    return statement->form->is_of_alu && statement->form->opcode == opcode && !statement->form->rounding;
}

static bool is_product(const cf_statement *statement) {
    return !statement->guard.bits && ((is_plain(statement, CF_OP_MUL) && !cf_has(statement->form, CF_M_SAT)) ||
                                      cf_ends_in_product(statement->form));
}

static bool is_copy(const cf_statement *statement) {
    return statement->count == 2 && !statement->guard.bits && statement->form->vector == 1 &&
           (statement->form->opcode == CF_OP_MOV || is_plain(statement, CF_OP_NEG));
}

static bool falls_through(const cf_statement *statement) {
    const bool leaves = statement->flow == CF_BRANCH || statement->targets || statement->form->opcode == CF_OP_RET ||
                        statement->form->opcode == CF_OP_EXIT;
    return !leaves || statement->guard.bits;
}

static size_t target_count(const cf_statement *statement) {
    return statement->targets ? statement->target : statement->flow == CF_BRANCH;
}
static uint32_t target_of(const analysis *work, const cf_statement *statement, size_t i) {
    return (statement->targets ? statement->targets[i] : statement->target) - work->first;
}

static void count_mentions(analysis *work, const cf_statement *statement, uint32_t change) {
    for (size_t i = 0; i < statement->count; i++) {
        register_facts *mentioned = &work->registers[statement->operands[i].row];
        mentioned->reads += change * statement->operands[i].is_read;
        mentioned->writes += change * statement->operands[i].is_written;
    }
    work->registers[statement->guard.row].reads += change * (statement->guard.bits != 0);
}

// Backwards, so that a chain dies in one pass.
static void find_dead_code(analysis *work) {
    for (uint32_t i = work->count; i-- > 0;) {
        const cf_statement *statement = &work->code[i];
        bool is_needed = !is_pure(statement) || work->of[i].is_dead;
        for (size_t j = 0; j < statement->count; j++)
            is_needed |= statement->operands[j].is_written && work->registers[statement->operands[j].row].reads;
        if (is_needed) continue;
        work->of[i].is_dead = true;
        count_mentions(work, statement, (uint32_t)-1);
    }
}

static void count_entries(analysis *work) {
    work->of->entries = 2;
    for (uint32_t i = 0; i < work->count; i++) {
        const cf_statement *statement = &work->code[i];
        // A branch that may go two ways ends a trace, so it counts twice.
        const uint32_t weight = statement->flow == CF_BRANCH && !statement->guard.bits ? 1 : 2;
        const bool goes_on = statement->flow == CF_STRAIGHT || statement->flow >= CF_OF_MEMBERS;
        for (size_t j = 0; j < target_count(statement); j++) work->of[target_of(work, statement, j)].entries += weight;
        if (falls_through(statement) && i + 1 < work->count) work->of[i + 1].entries += goes_on ? 1 : 2;
    }
}

// Code that nothing reaches is left out. Returns how many statements there are.
static uint32_t order_by_traces(analysis *work) {
    uint32_t count = 0;
    for (uint32_t start = 0; start < work->count; start++) {
        if (work->of[start].entries < 2) continue;
        for (uint32_t at = start; at < work->count && (at == start || work->of[at].entries == 1);) {
            const cf_statement *statement = &work->code[at];
            work->of[at].trace = start;
            work->of[at].position = count;
            work->order[count++] = at;
            if (statement->flow != CF_BRANCH && !falls_through(statement)) break;
            at = statement->flow == CF_BRANCH ? target_of(work, statement, 0) : at + 1;
            if (at == start) break;
        }
    }
    return count;
}

// The statement of the reader's own trace that last wrote the register, or NONE.
static uint32_t writer_in_trace(const analysis *work, uint32_t reader, const cf_register *item) {
    const uint32_t writer = work->registers[item->row].writer;
    return writer != NONE && work->of[writer].trace == work->of[reader].trace ? writer : NONE;
}

static bool constant_of(const analysis *work, uint32_t reader, const cf_register *item, uint64_t *out) {
    const cf_register_row *rows = work->compiler->kernel->rows;
    uint32_t row = item->row;
    if (rows[row].kind == CF_VARIABLE_ROW) {
        const uint32_t writer =
            work->registers[row].writes == 1 ? work->registers[row].writer : writer_in_trace(work, reader, item);
        if (writer == NONE || !is_copy(&work->code[writer]) || work->code[writer].form->opcode != CF_OP_MOV)
            return false;
        row = work->code[writer].operands[1].row;
    }
    *out = cf_extend(rows[row].value ^ item->negated, item->type_bits, item->is_signed);
    return rows[row].kind == CF_CONSTANT_ROW;
}

static bool replace(analysis *work, uint32_t at, const cf_mnemonic *mnemonic, const cf_register *operands,
                    size_t count) {
    count_mentions(work, &work->code[at], (uint32_t)-1);
    if (!cf_rewrite(work->compiler, &work->code[at], mnemonic, operands, count)) return false;
    count_mentions(work, &work->code[at], 1);
    return true;
}

static bool replace_by_move(analysis *work, uint32_t at, cf_register source) {
    cf_register result = work->code[at].operands[0];
    const cf_mnemonic mnemonic = {CF_OP_MOV, .types = {cf_type_of_bits(result.bits)}};
    result.type_bits = source.type_bits = result.bits;
    result.is_signed = source.is_signed = false;
    return replace(work, at, &mnemonic, (cf_register[]){result, source}, 2);
}

static bool fold(analysis *work, uint32_t at) {
    const cf_statement *statement = &work->code[at];
    const cf_form *form = statement->form;
    const cf_register *operands = statement->operands;
    const bool is_lanewise = form->run == cf_run_lanewise ||
                             (form->define && cf_item_count(statement, CF_O_D) == 1 &&
                              !cf_item_count(statement, CF_O_P) && statement->count <= 3 + (form->comparison != 0));
    if (!is_pure(statement) || !is_lanewise || operands->bits < operands->type_bits || operands->bits == 8 ||
        !operands->row)
        return true;
    if (form->opcode == CF_OP_MOV &&
        (statement->count > 2 || work->compiler->kernel->rows[operands[1].row].kind == CF_CONSTANT_ROW))
        return true;
    uint64_t in[CF_MAX_SOURCES] = {0}, value;
    unsigned known = 0;
    for (size_t i = 1; i < statement->count; i++)
        known |= (unsigned)constant_of(work, at, &operands[i], &in[i - 1]) << i;
    if (form->opcode == CF_OP_SELP && known >> 3 & 1) return replace_by_move(work, at, operands[in[2] ? 1 : 2]);
    if (cf_ends_in_product(form) && statement->count == 3 && known >> 2 & 1) {
        const float divisor = cf_f32_from_bits((uint32_t)in[1]);
        const cf_register reciprocal = cf_constant(work->compiler, cf_f32_bits(1 / divisor), 32);
        if (!isnormal(divisor) || !isnormal(1 / divisor)) return true;
        return replace(work, at, &(cf_mnemonic){CF_OP_MUL, {cf_kept(form, CF_M_FTZ)}, {form->to}},
                       (cf_register[]){operands[0], operands[1], reciprocal}, 3) &&
               fold(work, at);
    }
    if (known != (1U << statement->count) - 2) return true;
    if (!cf_fold_function(form, in[0], &value)) {
        if (form->doubt || cf_has(form, CF_M_APPROX)) return true;
        value = form->define(statement, in);
    }
    return replace_by_move(
        work, at,
        cf_constant(work->compiler, cf_extend(value, operands->type_bits, operands->is_signed), operands->bits));
}

static void note_writes(analysis *work, uint32_t at) {
    const cf_statement *statement = &work->code[at];
    for (size_t i = 0; i < statement->count; i++)
        if (statement->operands[i].is_written) work->registers[statement->operands[i].row].writer = at;
}

static bool can_take(const cf_statement *addition, const cf_statement *product) {
    return (is_plain(addition, CF_OP_ADD) || is_plain(addition, CF_OP_SUB)) &&
           addition->form->types[0] == product->form->types[0] &&
           cf_has(addition->form, CF_M_FTZ) == cf_has(product->form, CF_M_FTZ);
}

// Follows products through mov and neg, and closes those that anything but a fitting addition reads.
static void follow_products(analysis *work, uint32_t at) {
    const cf_statement *statement = &work->code[at];
    facts *own = &work->of[at];
    if (is_product(statement)) own->product = at;
    for (size_t i = 0; i < statement->count; i++) {
        const cf_register *item = &statement->operands[i];
        const uint32_t writer = writer_in_trace(work, at, item),
                       product = writer == NONE ? NONE : work->of[writer].product;
        // A guarded write leaves a mixture of the product and something else.
        if (product == NONE || !(item->is_read || statement->guard.bits)) continue;
        if (item->is_read && is_copy(statement) &&
            (!statement->form->is_of_alu || statement->form->types[0] == work->code[product].form->types[0])) {
            own->product = product;
            own->negated = work->of[writer].negated != (statement->form->opcode == CF_OP_NEG);
        } else if (item->is_read && can_take(statement, &work->code[product]) &&
                   (i == 1 || own->sources[0] == NONE || work->of[own->sources[0]].product != product)) {
            own->sources[i - 1] = writer;
            work->of[product].uses++;
        } else {
            work->of[product].is_closed = true;
        }
    }
}

// The first statement that reads the register's value on some path from `from`, outside that stretch of the trace. NONE
// if there is none.
static uint32_t find_later_reader(analysis *work, uint32_t from, uint32_t row) {
    size_t depth = 0;
    work->visit++;
    work->stack[depth++] = from;
    for (bool is_start = true; depth; is_start = false) {
        const uint32_t at = work->stack[--depth];
        const cf_statement *statement = &work->code[at];
        bool ends = false;
        for (size_t i = 0; !is_start && !work->of[at].is_dead && i < statement->count; i++) {
            if (statement->operands[i].row != row) continue;
            if (statement->operands[i].is_read) return at;
            ends |= !statement->guard.bits;
        }
        if ((work->work += 1 + statement->count + target_count(statement)) > SEARCH_BUDGET) return from;
        for (size_t i = 0; !ends && i < target_count(statement) + falls_through(statement); i++) {
            const uint32_t next = i < target_count(statement) ? target_of(work, statement, i) : at + 1;
            if (next >= work->count || work->of[next].visit == work->visit) continue;
            work->of[next].visit = work->visit;
            work->stack[depth++] = next;
        }
    }
    return NONE;
}

// Closes the products whose values outlive the trace, which ends with `last`.
static void close_escaping(analysis *work, const uint32_t *trace, const uint32_t *last) {
    for (const uint32_t *at = trace; at <= last; at++) {
        const uint32_t product = work->of[*at].product;
        if (product == NONE || work->of[product].is_closed) continue;
        const uint32_t row = work->code[*at].operands->row;
        const uint32_t reader = work->registers[row].writer == *at ? find_later_reader(work, *last, row) : NONE;
        if (reader == NONE) continue;
        work->of[product].is_closed = true;
        if (work->work > SEARCH_BUDGET)
            work->code[product].doubt = "may fuse, but the kernel is too large to tell";
        else if (work->of[reader].trace == *trace && can_take(&work->code[reader], &work->code[product]))
            work->code[reader].doubt =
                "adds a product from the loop's previous trip, which ptxas may fuse when it unrolls";
    }
}

// Whether a statement after the product and before the addition writes one of the product's sources.
static bool loses_factors(const analysis *work, uint32_t product, uint32_t addition) {
    const cf_register *operands = work->code[product].operands;
    for (size_t i = 1; i < 3; i++) {
        if (!work->registers[operands[i].row].writes) continue;
        if (work->registers[operands[i].row].writes > 1) return true;
        const facts *writer = &work->of[work->registers[operands[i].row].writer];
        if (writer->position >= work->of[product].position && writer->position < work->of[addition].position)
            return true;
    }
    return false;
}

// Gives the product two more operands, to which it writes its factors.
static bool keep_factors(analysis *work, cf_statement *product) {
    cf_compiler *compiler = work->compiler;
    cf_register *operands =
        cf_alloc(compiler->lexer.arena, product->count + 2, sizeof *operands, compiler->lexer.error);
    if (!operands) return false;
    product->operands = memcpy(operands, product->operands, product->count * sizeof *operands);
    product->run = cf_run_keeping_factors;
    for (size_t i = 0; i < 2; i++) {
        operands[product->count] = cf_new_register(compiler, product->form->types[0]->bits);
        operands[product->count++].is_written = true;
    }
    return operands[product->count - 2].bits && operands[product->count - 1].bits;
}

static bool fuse(analysis *work, uint32_t at, size_t side) {
    cf_statement *addition = &work->code[at];
    const cf_form *form = addition->form;
    facts *own = &work->of[at];
    const facts *source = &work->of[own->sources[side]];
    cf_statement *product = &work->code[source->product];
    if (product->run != cf_run_keeping_factors &&
        (cf_ends_in_product(product->form) || loses_factors(work, source->product, at)) && !keep_factors(work, product))
        return false;
    const cf_register *factors = product->operands + product->count - 2;
    const bool subtracts = form->opcode == CF_OP_SUB;
    addition->negates_product = source->negated != (subtracts && side == 1);
    addition->negates_sum = subtracts && side == 0;
    if (own->sources[!side] != NONE) work->of[work->of[own->sources[!side]].product].is_closed = true;
    own->sources[0] = own->sources[1] = NONE;
    const cf_mnemonic mnemonic = {CF_OP_FMA, {CF_M_RN, cf_kept(form, CF_M_FTZ), cf_kept(form, CF_M_SAT)}, {form->to}};
    return cf_rewrite(work->compiler, addition, &mnemonic,
                      (cf_register[]){addition->operands[0], factors[0], factors[1], addition->operands[2 - side]}, 4);
}

// The number of uses of the open product on that side of an addition, or NONE.
static uint32_t uses_of(const analysis *work, uint32_t at, size_t side) {
    const uint32_t source = work->of[at].sources[side];
    const facts *product = source == NONE ? NULL : &work->of[work->of[source].product];
    return product && !product->is_closed ? product->uses : NONE;
}

static bool fuse_products_used_at_most(analysis *work, uint32_t count, uint32_t most_uses) {
    for (const uint32_t *at = work->order; at < work->order + count; at++) {
        const uint32_t left = uses_of(work, *at, 0), right = uses_of(work, *at, 1);
        if (CF_MIN(left, right) <= most_uses && !fuse(work, *at, right < left)) return false;
    }
    return true;
}

// Products with one use go first. The rest of the additions then take the product with the fewer uses.
static bool choose_fusions(analysis *work, uint32_t count) {
    enum { ANY_NUMBER = INT32_MAX };
    return fuse_products_used_at_most(work, count, 1) && fuse_products_used_at_most(work, count, ANY_NUMBER);
}

static void forget_writers(analysis *work) {
    for (uint32_t row = 0; row < work->rows; row++) work->registers[row].writer = NONE;
}

static bool optimise(analysis *work) {
    for (uint32_t i = 0; i < work->count; i++) {
        work->of[i] = (facts){.trace = NONE, .product = NONE, .sources = {NONE, NONE}};
        count_mentions(work, &work->code[i], 1);
    }
    count_entries(work);
    const uint32_t count = order_by_traces(work);
    forget_writers(work);
    for (uint32_t i = 0; i < count; i++) {
        if (!fold(work, work->order[i])) return false;
        note_writes(work, work->order[i]);
    }
    if (work->compiler->module->options.no_fmad) return true;
    find_dead_code(work);
    forget_writers(work);
    for (uint32_t i = 0, start = 0; i < count; i++) {
        if (!work->of[work->order[i]].is_dead) {
            follow_products(work, work->order[i]);
            note_writes(work, work->order[i]);
        }
        if (i + 1 < count && work->of[work->order[i + 1]].trace == work->order[start]) continue;
        close_escaping(work, &work->order[start], &work->order[i]);
        start = i + 1;
    }
    return choose_fusions(work, count);
}

bool cf_optimise(cf_compiler *compiler) {
    const cf_routine *routine = cf_routine_in_hand(compiler);
    cf_error *error = compiler->lexer.error;
    cf_arena arena = {0};
    analysis work = {compiler, compiler->kernel->code + routine->first_statement, routine->first_statement,
                     routine->end_statement - routine->first_statement};
    // Each statement may gain a constant of two rows, twice over.
    work.rows = (uint32_t)compiler->kernel->row_count + 4 * work.count;
    work.of = cf_alloc(&arena, work.count, sizeof *work.of, error);
    work.registers = cf_alloc(&arena, work.rows, sizeof *work.registers, error);
    work.order = cf_alloc(&arena, work.count, sizeof *work.order, error);
    work.stack = cf_alloc(&arena, work.count + 1, sizeof *work.stack, error);
    const bool done = work.of && work.registers && work.order && work.stack && optimise(&work);
    cf_arena_release(&arena);
    return done;
}
