// Static single assignment: each item that is read is tied to the one value that it sees.
#include "interp/ptx/ptxas/model.h"

// A merge costs memory as well as time, so it counts for this much work. A routine can then have a million.
enum { WORK_OF_MERGE = 200 };

typedef struct {
    cf_ptxas_model *model;
    cf_ssa_value **latest, **given; // For each row.
    cf_names at_start, at_end;      // By block and row.
    cf_ssa_value *unresolved;       // The merges that have no inputs yet.
} builder;

static uint64_t key_of(const cf_basic_block *block, uint32_t row) { return (uint64_t)block->rank << 32 | row; }

static bool remember(builder *work, cf_names *map, cf_ssa_value *value) {
    return cf_names_add(map, key_of(value->block, value->row), "", value, &work->model->arena,
                        work->model->compiler->lexer.error);
}

static cf_ssa_value *new_value(cf_ptxas_model *model, cf_ssa_value fields) {
    cf_ssa_value *value = cf_model_alloc(model, 1, sizeof *value);
    if (!value) return NULL;
    *value = fields;
    if (!value->input_count) return value;
    value->inputs = cf_model_alloc(model, value->input_count, sizeof(cf_ssa_value *));
    return value->inputs ? value : NULL;
}

cf_ssa_value *cf_new_constant(cf_ptxas_model *model, uint64_t bits) {
    cf_ssa_value *value = new_value(model, (cf_ssa_value){.kind = CF_GIVEN, .is_constant = true, .bits = bits});
    if (value) value->same.value = value;
    return value;
}

static cf_ssa_value *given_value(builder *work, uint32_t row) {
    if (work->given[row]) return work->given[row];
    const cf_register_row *about = &work->model->compiler->kernel->rows[row];
    cf_ssa_value *value = cf_new_constant(work->model, about->value);
    if (!value) return NULL;
    value->is_constant = about->kind == CF_CONSTANT_ROW;
    value->row = row;
    value->next = work->model->given;
    return work->given[row] = work->model->given = value;
}

static cf_ssa_value *value_at_start(builder *work, cf_basic_block *block, uint32_t row) {
    if (!block->in || !work->model->write_counts[row]) return given_value(work, row);
    cf_ssa_value *merge = cf_names_find(&work->at_start, key_of(block, row), "", 0);
    if (merge) return merge;
    if (!cf_spend(work->model, WORK_OF_MERGE * block->in_count)) return NULL;
    merge = new_value(work->model, (cf_ssa_value){.kind = CF_MERGE,
                                                  .row = row,
                                                  .block = block,
                                                  .input_count = block->in_count,
                                                  .next = block->merges,
                                                  .next_to_visit = work->unresolved});
    if (!merge || !remember(work, &work->at_start, merge)) return NULL;
    return block->merges = work->unresolved = merge;
}

// Most registers are written once, before all that read them. They need no merges.
static cf_ssa_value *only_value(const builder *work, const cf_basic_block *block, uint32_t row) {
    cf_ssa_value *latest = work->latest[row];
    return latest && work->model->write_counts[row] == 1 && cf_dominates(latest->block, block) ? latest : NULL;
}

static cf_ssa_value *current_value(builder *work, cf_basic_block *block, uint32_t row) {
    if (work->latest[row] && work->latest[row]->block == block) return work->latest[row];
    cf_ssa_value *only = only_value(work, block, row);
    return only ? only : value_at_start(work, block, row);
}

static cf_ssa_value *value_at_end(builder *work, cf_basic_block *block, uint32_t row) {
    cf_ssa_value *value = only_value(work, block, row);
    if (!value) value = cf_names_find(&work->at_end, key_of(block, row), "", 0);
    return value ? value : value_at_start(work, block, row);
}

// A call's item for a .param variable is an address, which stays as it is. Row 0 is the sink.
static bool writes_register(const cf_register *item) { return item->is_written && !item->frame_bytes && item->row; }

static bool add_result(builder *work, cf_step *step, uint32_t item) {
    const uint32_t row = step->statement->operands[item].row;
    cf_ssa_value fields = {.kind = CF_RESULT, .row = row, .item = item, .step = step, .block = step->block};
    cf_ssa_value *value = new_value(work->model, fields);
    if (value && step->guard) {
        cf_ssa_value *result = value;
        fields.kind = CF_MIXTURE;
        fields.input_count = 2;
        if (!(value = new_value(work->model, fields))) return false;
        value->inputs[0] = result;
        if (!(value->inputs[1] = current_value(work, step->block, row))) return false;
    }
    step->writes[item] = work->latest[row] = value;
    return value && (work->model->write_counts[row] == 1 || remember(work, &work->at_end, value));
}

static bool tie_items(builder *work, cf_step *step) {
    const cf_statement *statement = step->statement;
    // Folding may give a function of one source a second.
    step->reads = cf_model_alloc(work->model, statement->count + 1, sizeof(cf_ssa_value *));
    step->writes = cf_model_alloc(work->model, statement->count + 1, sizeof(cf_ssa_value *));
    if (!step->reads || !step->writes) return false;
    if (statement->guard.bits && !(step->guard = current_value(work, step->block, statement->guard.row))) return false;
    for (uint32_t i = 0; i < statement->count; i++) {
        const cf_register *item = &statement->operands[i];
        if (item->is_read && !(step->reads[i] = current_value(work, step->block, item->row))) return false;
    }
    for (uint32_t i = 0; i < statement->count; i++)
        if (writes_register(&statement->operands[i]) && !add_result(work, step, i)) return false;
    return true;
}

static bool build(builder *work) {
    cf_ptxas_model *model = work->model;
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            for (size_t i = 0; i < step->statement->count; i++)
                model->write_counts[step->statement->operands[i].row] += writes_register(&step->statement->operands[i]);
    CF_EACH_BLOCK(block, model)
        CF_EACH_STEP(step, block)
            if (!tie_items(work, step)) return false;
    while (work->unresolved) {
        cf_ssa_value *merge = work->unresolved, **input = merge->inputs;
        work->unresolved = merge->next_to_visit;
        CF_EACH_WAY_IN(edge, merge->block)
            if (!(*input++ = value_at_end(work, edge->from, merge->row))) return false;
    }
    return true;
}

bool cf_find_values(cf_ptxas_model *model) {
    const size_t rows = model->compiler->kernel->row_count;
    builder work = {.model = model,
                    .latest = cf_model_alloc(model, rows, sizeof(cf_ssa_value *)),
                    .given = cf_model_alloc(model, rows, sizeof(cf_ssa_value *))};
    model->write_counts = cf_model_alloc(model, rows, sizeof *model->write_counts);
    const bool is_built = work.latest && work.given && model->write_counts && build(&work);
    cf_names_release(&work.at_start);
    cf_names_release(&work.at_end);
    return is_built;
}
