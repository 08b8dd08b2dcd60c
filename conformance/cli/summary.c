#include "conformance/cli/summary.h"

#include "conformance/cli/terminal.h"
#include "ops/registry.h"

enum { GAP = 3 };

static size_t column_count(const cf_summary *summary) { return 1 + summary->runners->count; }

static cf_totals *cell_at(const cf_summary *summary, size_t row, size_t column) {
    return &summary->cells[row * column_count(summary) + column];
}

bool cf_summary_open(cf_summary *summary, const cf_runners *runners, cf_arena *arena, cf_error *error) {
    size_t ops = 0;
    while (cf_op_at(ops)) ops++;
    const size_t rows = ops + 2; // A case may have several ops, or not open.
    *summary = (cf_summary){runners, cf_alloc(arena, rows, sizeof *summary->ops, error)};
    summary->cells = cf_alloc(arena, rows * column_count(summary), sizeof *summary->cells, error);
    summary->origins = cf_alloc(arena, runners->count, sizeof *summary->origins, error);
    return summary->ops && summary->cells && summary->origins;
}

static size_t row_of(cf_summary *summary, const char *op) {
    for (size_t row = 0; row < summary->op_count; row++)
        if (strcmp(summary->ops[row], op) == 0) return row;
    summary->ops[summary->op_count] = op;
    return summary->op_count++;
}

static void note_origin(cf_text *noted, const cf_runner *runner, const cf_trial *trial) {
    const char *device = trial->origin.device.text;
    *noted = cf_format("%s%s%s", cf_trial_basis(runner, trial), *device ? ", " : "", device);
}

void cf_summary_count(cf_summary *summary, const cf_outcome *outcome, const cf_trial *trial, cf_status status) {
    const size_t row = row_of(summary, outcome->op ? outcome->op : "(not opened)");
    if (!trial) {
        cf_totals_count(cell_at(summary, row, 0), status, cf_verdict_is_inconclusive(&outcome->verdict));
        return;
    }
    const size_t runner = (size_t)(trial - outcome->trials);
    cf_totals_count(cell_at(summary, row, 1 + runner), status, cf_verdict_is_inconclusive(&trial->verdict));
    if (trial->verdict.status == CF_PASS || trial->verdict.status == CF_FAIL)
        note_origin(&summary->origins[runner], &summary->runners->items[runner], trial);
}

static cf_text heading_of(const cf_summary *summary, size_t column) {
    cf_text heading = cf_format("%s", column ? summary->runners->items[column - 1].name : "expectation");
    cf_make_printable(heading.text);
    return heading;
}

static cf_text cell_text(cf_totals totals) {
    const struct {
        size_t count;
        const char *word;
    } parts[] = {{totals.passed, "passed"},
                 {totals.failed, "failed"},
                 {totals.skipped, "skipped"},
                 {totals.inconclusive, "inconclusive"}};
    cf_text text = {0};
    for (size_t i = 0; i < CF_COUNT(parts); i++)
        if (parts[i].count) cf_append(&text, "%s%zu %s", text.text[0] ? ", " : "", parts[i].count, parts[i].word);
    return text.text[0] ? text : cf_format("-");
}

// A heading may be a whole command, and is cut to fit.
static size_t width_of(const cf_summary *summary, size_t column) {
    enum { LONGEST_HEADING = 32 };
    size_t width = CF_MIN(strlen(heading_of(summary, column).text), (size_t)LONGEST_HEADING);
    for (size_t row = 0; row < summary->op_count; row++)
        width = CF_MAX(width, strlen(cell_text(*cell_at(summary, row, column)).text));
    return width;
}

static void print_cell(cf_totals totals, size_t width, bool is_last) {
    const cf_text text = cf_format("%-*s", is_last ? 0 : (int)width, cell_text(totals).text);
    cf_colour colour = totals.passed && !totals.inconclusive ? CF_GREEN : CF_YELLOW;
    if (totals.failed) colour = CF_RED;
    printf("%*s%s", GAP, "", cf_coloured(colour, text.text).text);
}

static void print_columns(const cf_summary *summary, size_t op_width, size_t first, size_t end) {
    printf("\n%-*s", (int)op_width, "op");
    for (size_t column = first; column < end; column++) {
        const int width = (int)width_of(summary, column);
        printf("%*s%-*.*s", GAP, "", column + 1 == end ? 0 : width, width, heading_of(summary, column).text);
    }
    for (size_t row = 0; row < summary->op_count; row++) {
        printf("\n%-*s", (int)op_width, summary->ops[row]);
        for (size_t column = first; column < end; column++)
            print_cell(*cell_at(summary, row, column), width_of(summary, column), column + 1 == end);
    }
    putchar('\n');
}

// Columns that the terminal has no room for go into further tables.
void cf_summary_print(const cf_summary *summary) {
    size_t op_width = strlen("op");
    for (size_t row = 0; row < summary->op_count; row++) op_width = CF_MAX(op_width, strlen(summary->ops[row]));
    for (size_t first = 0, end; first < column_count(summary); first = end) {
        size_t width = op_width + GAP + width_of(summary, first);
        for (end = first + 1; end < column_count(summary); end++) {
            width += GAP + width_of(summary, end);
            if (width > cf_terminal_width()) break;
        }
        print_columns(summary, op_width, first, end);
    }
    putchar('\n');
    for (size_t runner = 0; runner < summary->runners->count; runner++)
        if (summary->origins[runner].text[0])
            printf("%s: %s\n", heading_of(summary, 1 + runner).text, summary->origins[runner].text);
    puts("Piped output has every row, with its evidence or the reason for its skip.");
}
