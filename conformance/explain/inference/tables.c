// Reads off each row a weight for each block of its terms, and so which elements of a scale or a bias it used.
#include "conformance/explain/inference/rows.h"

// A rule may move the line or the block of a factor, or its place in memory with either axis last.
typedef enum { LINE, BLOCK, BY_LINES, BY_BLOCKS, VIEWS } view;

static size_t range_of(const cf_factor_table *table, view how) {
    return how == BLOCK ? table->blocks : table->batches * table->lines * (how == LINE ? 1 : table->blocks);
}

static size_t index_in(const cf_factor_table *table, view how, size_t line, size_t block) {
    const size_t by_blocks = (line / table->lines * table->blocks + block) * table->lines + line % table->lines;
    return (const size_t[]){line, block, line * table->blocks + block, by_blocks}[how];
}

static double factor_at(const cf_factor_table *table, view how, size_t index, size_t line, size_t block) {
    if (how == BY_LINES) return table->values[index];
    if (how == LINE) return table->values[index * table->blocks + block];
    if (how == BLOCK) return table->values[line * table->blocks + index];
    const size_t batch = index / table->lines / table->blocks;
    return table
        ->values[(batch * table->lines + index % table->lines) * table->blocks + index / table->lines % table->blocks];
}

static cf_text line_text(const cf_factor_table *table, size_t line) {
    cf_text text = cf_format("%s %zu", table->line_name, line % table->lines);
    if (table->batches > 1) cf_append(&text, " of batch %zu", line / table->lines);
    return text;
}

static cf_term_set block_of(const cf_factor_table *table, size_t block, double change) {
    return (cf_term_set){table->series, {block * table->block, (block + 1) * table->block}, change};
}

static cf_position with_block(cf_position at, size_t block) {
    at.indices[CF_MAX_INDICES - 1] = (cf_index){"block", (int64_t)block};
    return at;
}

typedef struct {
    const cf_factor_table *table;
    view how;
    cf_index_rule rule;
} factor_rule;

static cf_prediction follow(const cf_inference *inference, const cf_guess *guess, const cf_witness *witness) {
    const factor_rule *found = guess->data;
    const cf_factor_table *table = found->table;
    const size_t line = table->line_of(inference->model, table, witness->index);
    const cf_position at = cf_position_of(inference->model, witness->index);
    cf_term_set sets[CF_MAX_UNKNOWNS];
    for (size_t block = 0; block < table->blocks; block++) {
        const cf_position own = with_block(at, block);
        const size_t index = cf_follow_rule(&found->rule, &own, index_in(table, found->how, line, block));
        const double due = table->values[line * table->blocks + block];
        if (index == SIZE_MAX || due == 0) return (cf_prediction){witness->theirs, .abstains = true};
        sets[block] = block_of(table, block, factor_at(table, found->how, index, line, block) / due - 1);
    }
    cf_model_list(inference->model, witness->index);
    return cf_reweighed(inference->model, sets, table->blocks, witness);
}

// Adds to each view the elements that have the factor which a block used. A view that has none loses its readouts.
static void match_factor(const cf_row_walk *walk, const cf_factor_table *table, size_t block, double factor,
                         double tolerance, cf_readouts *views) {
    const size_t line = table->line_of(walk->inference->model, table, walk->witnesses->index);
    for (view how = 0; how < VIEWS; how++) {
        cf_readout *row = cf_add_readout(walk->inference, &views[how], with_block(walk->at, block),
                                         index_in(table, how, line, block), 0);
        double least = INFINITY;
        for (size_t index = 0; row && index < views[how].range; index++) {
            const double distance = fabs(factor_at(table, how, index, line, block) - factor);
            row->fits[index] = distance <= tolerance;
            if (distance < least) row->best = index;
            least = fmin(least, distance);
        }
        views[how].count -= row && !(least <= tolerance);
    }
}

// Where a line has too few elements, its neighbours that have the same factors join it.
static bool read_factors(cf_row_walk *walk, const cf_factor_table *table, cf_readouts *views, json_t **evidence) {
    enum { NEIGHBOURS = 64, BLOCKS_OF_ROW = CF_MAX_READOUTS / (CF_WRONG_ROWS + CF_RIGHT_ROWS) };
    cf_inference *inference = walk->inference;
    const size_t element = walk->witnesses->index, line = table->line_of(inference->model, table, element);
    const size_t stride = table->axis + 1 == inference->own->shape.rank ? inference->own->shape.extent[table->axis] : 1;
    for (size_t i = 1, next = element + stride; i < NEIGHBOURS && !cf_can_solve(walk->sample.count / 2, table->blocks);
         i++, next += stride)
        if (next < inference->own->count && table->line_of(inference->model, table, next) == line)
            cf_extend_row(walk, next);
    const cf_term_fit *fit = cf_fit_terms(inference, walk->sample);
    if (!fit || !cf_can_solve(fit->elements, table->blocks)) return false;
    cf_term_set sets[CF_MAX_UNKNOWNS];
    double used[CF_MAX_UNKNOWNS];
    const size_t matched = views[BY_LINES].count;
    const double *due = table->values + line * table->blocks;
    for (size_t block = 0; block < table->blocks; block++) sets[block] = block_of(table, block, 0);
    const cf_solution solved = cf_solve_weights(fit, sets, table->blocks);
    if (walk->is_wrong && !(solved.misfit < walk->limit)) return false;
    for (size_t block = 0; block < table->blocks; block++) {
        sets[block].change = solved.changes[block];
        used[block] = due[block] * (1 + solved.changes[block]);
        // The rows take turns at the blocks. The errors are themselves estimates, so twice the usual margin is given.
        const double tolerance =
            2 * CF_SIGMAS * solved.errors[block] * fabs(due[block]) + inference->roundoff * fabs(used[block]);
        if ((block + walk->wrong_count) % cf_ceil_div(table->blocks, BLOCKS_OF_ROW) == 0)
            match_factor(walk, table, block, used[block], tolerance, views);
    }
    if (!walk->is_wrong) return false;
    if (!*evidence)
        *evidence =
            cf_add_evidence(inference, cf_format("the wrong elements are right for other values of '%s'", table->name));
    cf_text text = cf_format("%s used %s, and should use %s", line_text(table, line).text,
                             cf_list_text(used, table->blocks).text, cf_list_text(due, table->blocks).text);
    const cf_readout *row = views[BY_LINES].items + matched, *end = views[BY_LINES].items + views[BY_LINES].count;
    while (row < end && row->fits[row->due]) row++;
    if (row < end)
        cf_append(&text, "; block %zu may have that of block %zu in %s", row->due % table->blocks,
                  row->best % table->blocks, line_text(table, row->best / table->blocks).text);
    cf_show_weights(*evidence, text, fit, sets, table->blocks);
    return true;
}

static cf_text rule_text(const factor_rule *found, const cf_position *at) {
    const cf_factor_table *table = found->table;
    const char *line = table->line_name;
    const cf_text formula = cf_formula_of(&found->rule, at, found->how == BLOCK ? "block" : "the due one");
    if (found->how <= BLOCK)
        return cf_format("'%s' comes from the wrong %s: the kernel takes number %s", table->name,
                         found->how == LINE ? line : "block along K", formula.text);
    const bool is_by_lines = found->how == BY_LINES;
    cf_text due = is_by_lines ? cf_format("%s * %zu + block", line, table->blocks)
                              : cf_format("%s + block * %zu", line, table->lines);
    if (table->batches > 1) cf_append(&due, " + batch * %zu", table->lines * table->blocks);
    return cf_format("'%s' is read with a wrong stride or offset: with the %ss adjacent in memory, the kernel takes "
                     "element %s, where %s is due",
                     table->name, is_by_lines ? "block" : line, formula.text, due.text);
}

static bool has_wrong_row(const cf_readouts *all) {
    for (size_t i = 0; i < all->count; i++)
        if (!all->items[i].fits[all->items[i].due]) return true;
    return false;
}

static void guess_table(cf_inference *inference, const cf_factor_table *table) {
    cf_row_walk walk = {inference, table->axis};
    cf_readouts *views = cf_alloc(&inference->arena, VIEWS, sizeof *views, &inference->error);
    json_t *evidence = NULL;
    size_t read = 0;
    for (view how = 0; views && how < VIEWS; how++) views[how].range = range_of(table, how);
    while (views && !cf_is_unreadable(read, walk.wrong_count) && cf_next_row(&walk))
        read += read_factors(&walk, table, views, &evidence);
    factor_rule *found = cf_alloc(&inference->arena, VIEWS, sizeof *found, &inference->error);
    for (view how = 0; found && read && how < (table->blocks > 1 ? VIEWS : BLOCK); how++) {
        found[how] = (factor_rule){table, how};
        if (!has_wrong_row(&views[how]) || !cf_find_rule(&views[how], &found[how].rule)) continue;
        // One axis says more than the place in memory, and there the plainer rule tells the order of the axes.
        size_t parameters = how < BY_LINES && found[how].rule.overrun != CF_STRAYS ? 2 : 4 + (how < BY_LINES);
        if (how == BY_BLOCKS && found[how].rule.profit > found[BY_LINES].rule.profit) parameters--;
        cf_propose(inference, &(cf_guess){table->id, rule_text(&found[how], &views[how].items->at), follow, parameters,
                                          .data = &found[how], .may_abstain = true, .evidence = evidence});
    }
}

void cf_guess_tables(cf_inference *inference) {
    for (size_t i = 0; inference->model && i < inference->model->table_count; i++)
        guess_table(inference, &inference->model->tables[i]);
}
