// The model of ptxas: what it does to the bits of one routine. docs/ptx.md states the rules, and tests/ptxas audits
// them.
//
// The model follows the simplifications that ptxas is known to make. It also finds those that ptxas might make, which
// are called *unsure* here. A statement whose bits depend on one of them compares its choices as it runs.
#pragma once

#include "interp/ptx/choice.h"
#include "interp/ptx/compiler.h"

typedef struct cf_basic_block cf_basic_block;
typedef struct cf_step cf_step;
typedef struct cf_ssa_value cf_ssa_value;

// A member of a union of sets.
typedef struct cf_set_member {
    struct cf_set_member *parent; // NULL for the set's root.
} cf_set_member;

typedef struct cf_edge {
    cf_basic_block *from, *to;
    struct cf_edge *next_in; // Of `to`.
    bool is_jump;            // Otherwise control falls through.
    bool is_open;            // No constant rules it out.
    bool is_sure;            // No branch that ptxas might decide lies between it and the dominator of `to`.
} cf_edge;

struct cf_basic_block {
    cf_step *first, *end;
    cf_edge *out, *in;
    size_t out_count, in_count;
    uint32_t rank;             // Its place in the order, from 1. 0 if no path leads here.
    cf_basic_block *dominator; // The nearest.
    uint32_t tree_place, tree_size;
    cf_basic_block *loop;  // The header of the innermost loop that it is in, which may be itself.
    cf_basic_block *outer; // For a header: that of the loop around its own.
    cf_ssa_value *merges;
    bool is_reached; // Along open edges.

    bool has_varying_exits; // For a header: the number of trips is not known, so the loop stays a loop.
    bool has_unsure_branch;
    size_t sure_ways_in;
    cf_basic_block *unsure_branch; // The nearest dominator that ptxas may find to be dead, or NULL.
    cf_set_member *first_stretch, *last_stretch;
};

// A value, or a product's negation.
typedef struct {
    cf_ssa_value *value;
    bool is_negated;
} cf_signed_value;

// What a register holds from one write to the next.
struct cf_ssa_value {
    enum {
        CF_GIVEN,   // A literal, a special register, or what a register holds at the start.
        CF_RESULT,  // Of a step.
        CF_MIXTURE, // After a guarded step. Its inputs are the step's result and the earlier value.
        CF_MERGE,   // Where control joins. It has an input for each edge.
    } kind;
    uint32_t row, item;
    cf_step *step;
    cf_basic_block *block;
    cf_ssa_value **inputs;
    size_t input_count;
    cf_ssa_value *next; // Of its block's merges, or of all that are given.

    cf_signed_value same; // The first value that it is known to equal, which may be itself. NULL if it never arises.
    bool is_constant;     // Known to ptxas.
    uint64_t bits;        // Of a constant, or of the latest sample.

    uint64_t first_sample;
    bool varies;      // Samples have shown that no compiler can make a constant of it.
    uint8_t may_copy; // A bit for each input that it has equalled in all samples, or whose sign it has flipped.
    bool is_sampled, is_live, is_surely_live;
    bool is_read_afar;  // In another stretch.
    bool is_recurrence; // A merge of a loop that may be unrolled, and that each trip makes from the one before.
    uint32_t visit;
    cf_ssa_value *next_to_visit;
};

// What the readers of a product are.
typedef struct {
    uint32_t readers, additions; // All of them, and the additions that can take it.
    uint32_t sure_readers;
    uint32_t takers; // The statements that have taken it in.
    bool is_closed;  // No further addition may take it.
    bool is_surely_closed;
    bool is_on_unsure_route;
    bool has_dead_reader;
    cf_set_member group; // Products that meet in an addition bear on each other's fate.
    bool is_unsure;      // For a group's root, whether any member is.
} cf_product_facts;

// A statement.
struct cf_step {
    cf_statement *statement;
    cf_basic_block *block;
    cf_ssa_value *guard;   // Or NULL.
    cf_ssa_value **reads;  // For each item, or NULL.
    cf_ssa_value **writes; // The same. Under a guard, these are mixtures.
    bool is_live, is_surely_live;
    bool is_invariant; // ptxas may move it out of its loop.
    bool rests_on_model;
    // What ptxas takes for a basic block. The stretches that it may join are in one set.
    cf_set_member *stretch;
    cf_product_facts product;
    struct cf_arrival *arrivals; // The products that may reach its sources.
    cf_step *next_local_store;
};

typedef struct {
    cf_compiler *compiler;
    cf_arena arena;
    cf_step *steps;
    size_t step_count;
    cf_basic_block **order; // Each block comes before those that it leads to, but for loops. The first is empty.
    size_t block_count;
    cf_ssa_value *given;
    uint32_t *write_counts; // Of each row.
    cf_step *local_stores;
    uint32_t visit;
    uint64_t work;
} cf_ptxas_model;

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared.
#define CF_EACH_BLOCK(block, model)                                                                                    \
    for (cf_basic_block **block##_at = (model)->order, *block; (block = *block##_at); block##_at++)
#define CF_EACH_STEP(step, block) for (cf_step *step = (block)->first; step < (block)->end; step++)
#define CF_EACH_WAY_IN(edge, block) for (cf_edge *edge = (block)->in; edge; edge = edge->next_in)
#define CF_EACH_WAY_OUT(edge, block)                                                                                   \
    for (cf_edge *edge = (block)->out; edge < (block)->out + (block)->out_count; edge++)
// NOLINTEND(bugprone-macro-parentheses)

// The passes, in their order. Each is false if memory ran out, or the allowance of work.
bool cf_find_blocks(cf_ptxas_model *model);
bool cf_find_values(cf_ptxas_model *model);
bool cf_simplify(cf_ptxas_model *model);
bool cf_fold(cf_ptxas_model *model);
bool cf_sample(cf_ptxas_model *model);
bool cf_find_stretches(cf_ptxas_model *model);
bool cf_find_routes(cf_ptxas_model *model);
void cf_count_readers(cf_ptxas_model *model);
bool cf_find_doubts(cf_ptxas_model *model);
bool cf_fuse(cf_ptxas_model *model);

// model.c
void *cf_model_alloc(cf_ptxas_model *model, size_t count, size_t size);
bool cf_spend(cf_ptxas_model *model, uint64_t work);
cf_set_member *cf_set_of(cf_set_member *member);
void cf_unite(cf_set_member *a, cf_set_member *b);
bool cf_for_each_live_step(cf_ptxas_model *model, bool (*act)(cf_ptxas_model *model, cf_step *step));
// Made when it is first asked for. NULL on failure.
cf_choice *cf_choice_of(cf_ptxas_model *model, cf_step *step);
bool cf_keep_trips(cf_ptxas_model *model, cf_step *step, size_t trips);
// A register in which later statements find the step's factor, or its source. It has no bits on failure.
cf_register cf_lasting_source(cf_ptxas_model *model, cf_step *step, size_t side);
bool cf_mark_modelled(cf_ptxas_model *model, cf_step *step);

// blocks.c
bool cf_dominates(const cf_basic_block *a, const cf_basic_block *b);
bool cf_is_in_loop(const cf_basic_block *block, const cf_basic_block *header);
static inline bool cf_goes_back(const cf_edge *edge) { return edge->to->rank <= edge->from->rank; }
static inline bool cf_may_unroll(const cf_basic_block *header) { return !header->first->statement->is_not_unrolled; }
static inline bool cf_may_unroll_fully(const cf_basic_block *header) {
    return cf_may_unroll(header) && !header->has_varying_exits;
}
// Whether unrolling may give a value copies that its reader does not read.
bool cf_escapes_unrolled_loop(const cf_basic_block *writer, const cf_basic_block *reader);
// Whether ptxas may join the edge's ends: by unrolling, or by finding that there is no other way in.
bool cf_merge_may_vanish(const cf_edge *edge);
// The predicate that decides where the block leads, or NULL.
cf_ssa_value *cf_branch_condition(const cf_basic_block *block);

// values.c
cf_ssa_value *cf_new_constant(cf_ptxas_model *model, uint64_t bits);
// What the step itself gives for an item, even under a guard.
static inline cf_ssa_value *cf_result_of(const cf_step *step, size_t item) {
    cf_ssa_value *written = step->writes[item];
    return written && written->kind == CF_MIXTURE ? written->inputs[0] : written;
}
// Of a step with one result and then its sources.
static inline cf_ssa_value *cf_source_value(const cf_step *step, size_t side) {
    return step->reads[1 + side]->same.value;
}

static inline cf_ssa_value *cf_read_value(const cf_step *step, cf_operand_name name) {
    return step->reads[cf_items(step->statement, name) - step->statement->operands]->same.value;
}

// simplify.c
// Whether the step has a guard that is constant, and is then true or false.
bool cf_guard_is(const cf_step *step, bool truth);
static inline bool cf_always_runs(const cf_step *step) { return !step->guard || cf_guard_is(step, true); }
bool cf_can_evaluate(const cf_statement *statement);
// An item's result from the `bits` of the sources.
uint64_t cf_evaluate(const cf_step *step, size_t item);
// In each element.
bool cf_is_number(const cf_ssa_value *value, const cf_word_type *type, double number);
// The unguarded step with that opcode and type whose result the value is, or NULL.
cf_step *cf_made_by(const cf_ssa_value *value, cf_opcode opcode, const cf_word_type *type);
// The value whose two halves a mov packs again, in their order, or NULL.
const cf_ssa_value *cf_rejoined_value(const cf_step *move);
// For a float instruction that ptxas drops: the step whose source on `out_side` is its result. Else NULL.
cf_step *cf_find_copied_source(const cf_ptxas_model *model, cf_step *step, size_t *out_side);

// sample.c
bool cf_has_varying_source(const cf_step *step);

// stretches.c
// Whether ptxas makes branches of the computation.
bool cf_is_expanded(const cf_form *form);

// liveness.c
void cf_find_live(cf_ptxas_model *model);
// The same without what ptxas may yet find to be dead.
void cf_find_surely_live(cf_ptxas_model *model);

// products.c
bool cf_is_plain(const cf_ptxas_model *model, const cf_statement *statement);
bool cf_is_addition(const cf_statement *statement);
// The step whose result the value is, if some ptxas may fuse that into an addition. Else NULL.
cf_step *cf_product_of(const cf_ptxas_model *model, const cf_ssa_value *value);
// The same for any ptxas.
bool cf_may_take(const cf_ptxas_model *model, const cf_step *reader, const cf_step *product);
// The power of two by which an f32 mul scales the source on that side, if the unit can apply it for free. Else 0.
float cf_scale_of(const cf_step *step, size_t side);
// Whether a factor is a constant or a kernel's parameter. Such a product also fuses into other blocks.
bool cf_travels(const cf_step *product);
bool cf_may_travel(const cf_step *product);
// To save registers, ptxas may compute a sum and its product again in a later stretch, where nothing closes the copy.
// It has been seen to do so only if they need no more than two registers.
bool cf_is_cheap_to_repeat(const cf_step *addition, size_t side, const cf_step *product);
// ptxas moves 16-bit instructions about, to make pairs of them.
bool cf_may_be_paired(const cf_step *product);

// routes.c
typedef struct cf_arrival {
    cf_step *product;
    size_t side, trips;
    struct cf_arrival *next;
} cf_arrival;
// Whether ptxas may find that the reader only passes the value of that item on.
bool cf_may_pass_on(const cf_step *reader, size_t item);
// For an item that is loaded from or stored to a fixed address of local memory, which ptxas may make a register of.
bool cf_local_slot(const cf_step *step, size_t item, uint64_t *out);
bool cf_is_packing(const cf_statement *statement);

// readers.c
cf_step *cf_product_at(const cf_ptxas_model *model, const cf_step *reader, size_t side);

// fusion.c
cf_mnemonic cf_fused_mnemonic(const cf_form *addition);
