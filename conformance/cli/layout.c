// conform layout
#include "interp/units/matrix/layout.h"
#include "conformance/cli/command.h"
#include "conformance/files/json.h"

enum { OPERANDS = CF_OPERAND_COUNT };
static const char *const titles[OPERANDS] = {"A", "B", "C and D", NULL, "Scales of A", "Scales of B", "Metadata"};

typedef struct {
    cf_instruction instruction;
    cf_text name;
    const char *architecture;
    cf_layout layouts[OPERANDS];
} view;

// [row, column], or [block, row, column].
static cf_shape coordinates(const cf_layout *layout, size_t lane, size_t slot) {
    const size_t position = cf_layout_position(layout, lane, slot), row = position / layout->columns;
    const cf_shape all = {3, {row / layout->rows, row % layout->rows, position % layout->columns}};
    return cf_shape_slice(&all, layout->blocks == 1, 3);
}

static cf_text heading(const view *shown, size_t operand) {
    const cf_layout *layout = &shown->layouts[operand];
    cf_text text = cf_format("%s: ", titles[operand]);
    if (layout->blocks > 1) cf_append(&text, "%zu blocks of ", layout->blocks);
    cf_append(&text, "%zu x %zu %s, ", layout->rows, layout->columns, cf_dtype_name(layout->dtype));
    if (!layout->slots)
        cf_append(&text, "%s", shown->instruction.tile.c ? "in shared memory" : "with no fragment in conform");
    else
        cf_append(&text, "%s per lane", cf_layout_registers(layout).text);
    return text;
}

static void print_table(const view *shown) {
    printf("%s (%s, %zu lanes)\n", shown->name.text, shown->architecture, shown->instruction.tile.lanes);
    if (shown->instruction.flags & CF_OPAQUE) puts("The order on hardware is opaque. This one is conform's own.");
    for (size_t operand = 0; operand < OPERANDS; operand++) {
        const cf_layout *layout = &shown->layouts[operand];
        if (!cf_layout_elements(layout)) continue;
        const int width = layout->blocks > 1 ? 10 : 8;
        printf("\n%s\n", heading(shown, operand).text);
        if (!layout->slots) continue;
        printf("Each slot holds %srow,column.\nlane \\ slot", layout->blocks > 1 ? "block," : "");
        for (size_t slot = 0; slot < layout->slots; slot++) printf("%*zu", width, slot);
        for (size_t lane = 0; lane < layout->lanes; lane++) {
            printf("\n%4zu       ", lane);
            for (size_t slot = 0; slot < layout->slots; slot++) {
                const cf_shape at = coordinates(layout, lane, slot);
                cf_text cell = {0};
                for (size_t axis = 0; axis < at.rank; axis++)
                    cf_append(&cell, "%s%zu", axis ? "," : "", at.extent[axis]);
                printf("%*s", width, cell.text);
            }
        }
        putchar('\n');
    }
}

static json_t *layout_json(const cf_layout *layout) {
    if (!layout->slots) return json_null();
    json_t *lanes = json_array();
    for (size_t lane = 0; lane < layout->lanes; lane++) {
        json_t *slots = json_array();
        for (size_t slot = 0; slot < layout->slots; slot++) {
            const cf_shape at = coordinates(layout, lane, slot);
            json_array_append_new(slots, cf_json_shape(&at));
        }
        json_array_append_new(lanes, slots);
    }
    return lanes;
}

static void print_json(const view *shown) {
    const cf_tile *tile = &shown->instruction.tile;
    json_t *root = json_pack("{s:s, s:s, s:i, s:i, s:i, s:i, s:o, s:o, s:o}", "instruction", shown->name.text, "arch",
                             shown->architecture, "m", (int)tile->m, "n", (int)tile->n, "k", (int)tile->k, "lanes",
                             (int)tile->lanes, "a", layout_json(&shown->layouts[0]), "b",
                             layout_json(&shown->layouts[1]), "c", layout_json(&shown->layouts[2]));
    for (size_t i = CF_OPERAND_A_SCALE; i < OPERANDS; i++)
        if (cf_layout_elements(&shown->layouts[i]))
            json_object_set_new(root, cf_operand_names[i], layout_json(&shown->layouts[i]));
    if (tile->blocks > 1) json_object_set_new(root, "blocks", json_integer((json_int_t)tile->blocks));
    if (shown->instruction.flags & CF_OPAQUE) json_object_set_new(root, "opaque", json_true());
    cf_json_print(root, JSON_COMPACT, stdout);
}

enum { CELL_WIDTH = 44, CELL_HEIGHT = 20, MARGIN = 36, HEADING_HEIGHT = 56 };

static size_t drawn_height(const cf_layout *layout) {
    if (!cf_layout_elements(layout)) return 0;
    return HEADING_HEIGHT + (layout->slots ? layout->blocks * layout->rows * CELL_HEIGHT : 0);
}

static void draw_tile(const cf_layout *layout, size_t top) {
    uint16_t owners[CF_MAX_LANES * CF_MAX_SLOTS];
    cf_layout_owners(layout, owners);
    for (size_t i = 0; i < cf_layout_elements(layout); i++) {
        const size_t row = i / layout->columns, column = i % layout->columns, lane = owners[i] / layout->slots;
        const size_t x = MARGIN + column * CELL_WIDTH, y = top + row * CELL_HEIGHT;
        if (!row) printf("<text x='%zu' y='%zu'>%zu</text>\n", x + CELL_WIDTH / 2, y - 5, column);
        if (!column) printf("<text x='%d' y='%zu'>%zu</text>\n", MARGIN / 2, y + 14, row % layout->rows);
        // The golden angle keeps neighbouring lanes far apart in hue.
        printf("<rect x='%zu' y='%zu' width='%d' height='%d' fill='hsl(%.0f,70%%,%d%%)' stroke='white'/>", x, y,
               CELL_WIDTH, CELL_HEIGHT, (double)(lane * 1375 % 3600) / 10, lane / 8 % 2 ? 72 : 84);
        printf("<text x='%zu' y='%zu'>%zu:%zu</text>\n", x + CELL_WIDTH / 2, y + 14, lane, owners[i] % layout->slots);
    }
}

static void print_svg(const view *shown) {
    size_t width = 800, height = MARGIN + CELL_HEIGHT, top = MARGIN;
    for (const cf_layout *layout = shown->layouts; layout < shown->layouts + OPERANDS; layout++) {
        width = CF_MAX(width, (size_t)2 * MARGIN + layout->columns * CELL_WIDTH);
        height += drawn_height(layout);
    }
    printf("<svg xmlns='http://www.w3.org/2000/svg' width='%zu' height='%zu' font-family='sans-serif' font-size='11' "
           "text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
           width, height);
    printf("<text x='%d' y='24' font-size='15' text-anchor='start'>%s (%s), as lane:slot%s</text>\n", MARGIN,
           shown->name.text, shown->architecture,
           shown->instruction.flags & CF_OPAQUE ? ", in conform's own order" : "");
    for (size_t operand = 0; operand < OPERANDS; operand++) {
        const cf_layout *layout = &shown->layouts[operand];
        if (!cf_layout_elements(layout)) continue;
        printf("<text x='%d' y='%zu' font-size='13' text-anchor='start'>%s</text>\n", MARGIN, top + 28,
               heading(shown, operand).text);
        if (layout->slots) draw_tile(layout, top + HEADING_HEIGHT);
        top += drawn_height(layout);
    }
    puts("</svg>");
}

int cf_command_layout(const cf_options *options) {
    if (options->argument_count > 1) return cf_refuse_usage("layout takes one intrinsic");
    if (options->json && options->svg) return cf_refuse_usage("choose --json or --svg, not both");
    view shown;
    cf_error error;
    if (!cf_instruction_find(options->arguments[0], options->target, true, &shown.instruction, CF_NOWHERE, &error))
        return cf_refuse(&error);
    // A name that was found is made of known words, so it is safe in XML.
    shown.name = cf_format("%s", options->arguments[0]);
    shown.architecture = cf_intrinsic_architecture(shown.instruction.row, options->target);
    for (size_t i = 0; i < OPERANDS; i++)
        shown.layouts[i] = titles[i] ? cf_layout_of(&shown.instruction, (cf_operand)i) : (cf_layout){0};
    if (options->json)
        print_json(&shown);
    else if (options->svg)
        print_svg(&shown);
    else
        print_table(&shown);
    return CF_EXIT_OK;
}
