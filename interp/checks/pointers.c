// From which of the kernel's parameters each address comes.
#include "interp/checks/traits.h"

typedef struct {
    const cf_kernel *kernel;
    cf_traits *traits;
    uint64_t *rows;
} tracer;

static uint64_t source_for(cf_traits *traits, cf_pointer_source bytes) {
    size_t number = 0;
    while (number < traits->source_count &&
           (traits->sources[number].offset != bytes.offset || traits->sources[number].size != bytes.size))
        number++;
    if (number == CF_MOST_POINTER_SOURCES) return CF_FROM_ELSEWHERE;
    if (number == traits->source_count) traits->sources[traits->source_count++] = bytes;
    return UINT64_C(1) << number;
}

// The parameter whose address the item is, or NULL.
static const cf_declaration *parameter_at(const cf_kernel *kernel, const cf_register *item, uint32_t *out_offset) {
    const cf_declarations *parameters = &kernel->routines->function->parameters;
    const cf_register_row *row = &kernel->rows[item->row];
    const uint32_t address = (uint32_t)(row->value + (uint64_t)item->offset);
    *out_offset = address - CF_KERNEL_PARAMETERS_START;
    for (size_t i = 0; row->kind == CF_CONSTANT_ROW && i < parameters->count; i++)
        if (address - parameters->items[i].address < parameters->items[i].size) return &parameters->items[i];
    return NULL;
}

// A structure's address stands for every pointer in it.
static uint64_t sources_of(tracer *trace, const cf_register *item) {
    if (trace->kernel->rows[item->row].kind != CF_CONSTANT_ROW) return trace->rows[item->row];
    uint32_t offset;
    const cf_declaration *parameter = parameter_at(trace->kernel, item, &offset);
    if (!parameter || parameter->size <= sizeof(uint64_t)) return CF_FROM_ELSEWHERE;
    const uint32_t start = (uint32_t)parameter->address - CF_KERNEL_PARAMETERS_START;
    return source_for(trace->traits, (cf_pointer_source){start, (uint32_t)parameter->size});
}

static uint64_t loaded_sources(tracer *trace, const cf_statement *load) {
    const cf_register *address = cf_items(load, CF_O_ADDRESS);
    const uint32_t size = load->form->vector * load->form->to->bits / 8;
    uint32_t offset;
    if (load->form->spaces[0] != CF_PARAM || size < sizeof(uint64_t)) return CF_FROM_ELSEWHERE;
    if (parameter_at(trace->kernel, address, &offset))
        return source_for(trace->traits, (cf_pointer_source){offset, size});
    return sources_of(trace, address) ? sources_of(trace, address) : CF_FROM_ELSEWHERE;
}

static uint64_t of_operand(tracer *trace, const cf_statement *statement, cf_operand_name name) {
    uint64_t sources = 0;
    for (size_t i = 0; i < cf_item_count(statement, name); i++)
        sources |= sources_of(trace, cf_items(statement, name) + i);
    return sources;
}

static uint64_t result_sources(tracer *trace, const cf_statement *statement) {
    switch (statement->form->opcode) {
    case CF_OP_LD: return loaded_sources(trace, statement);
    case CF_OP_MOV:
    case CF_OP_CVT:
    case CF_OP_CVTA:
    case CF_OP_SUB:
    case CF_OP_SHFL: return of_operand(trace, statement, CF_O_A);
    case CF_OP_MAD: return of_operand(trace, statement, CF_O_C);
    case CF_OP_SELP:
    case CF_OP_MIN:
    case CF_OP_MAX: return of_operand(trace, statement, CF_O_A) | of_operand(trace, statement, CF_O_B);
    case CF_OP_ADD:
    case CF_OP_AND:
    case CF_OP_OR: {
        // A pointer stays what it is, wherever its offset comes from.
        const uint64_t a = of_operand(trace, statement, CF_O_A), b = of_operand(trace, statement, CF_O_B);
        return ((a | b) & ~CF_FROM_ELSEWHERE) | (a & b & CF_FROM_ELSEWHERE);
    }
    default: return CF_FROM_ELSEWHERE;
    }
}

static bool spread(tracer *trace) {
    bool has_changed = false;
    for (size_t i = 0; i < trace->kernel->statement_count; i++) {
        const cf_statement *statement = &trace->kernel->code[i];
        const uint64_t sources = result_sources(trace, statement);
        CF_EACH_ITEM(item, statement) {
            if (!item->is_written) continue;
            has_changed |= (sources & ~trace->rows[item->row]) != 0;
            trace->rows[item->row] |= sources;
        }
    }
    return has_changed;
}

static bool stores(const cf_statement *statement, const cf_register *address) {
    const cf_opcode opcode = statement->form->opcode;
    if (cf_item_count(statement, CF_O_FROM)) return address != cf_items(statement, CF_O_FROM);
    return opcode == CF_OP_ATOM || (!cf_item_count(statement, CF_O_D) && !cf_item_count(statement, CF_O_TO));
}

// A store through a tensor map is known only if the map is a parameter.
static bool hides_its_target(const cf_traits *traits, const cf_statement *statement, uint64_t sources) {
    for (size_t i = 0; cf_item_count(statement, CF_O_COORDINATES) && i < traits->source_count; i++)
        if (sources >> i & 1 && traits->sources[i].size <= 2 * sizeof(uint64_t)) return true;
    return !sources;
}

bool cf_trace_pointers(const cf_kernel *kernel, cf_arena *arena, cf_traits *traits, cf_error *error) {
    enum { MOST_PASSES = 32 }; // Only loops need more than one.
    tracer trace = {kernel, traits, cf_alloc(arena, kernel->row_count, sizeof *trace.rows, error)};
    traits->pointers = cf_alloc(arena, kernel->statement_count, sizeof *traits->pointers, error);
    traits->stores = cf_alloc(arena, kernel->statement_count, sizeof *traits->stores, error);
    if (!trace.rows || !traits->pointers || !traits->stores) return false;
    for (size_t row = 0; row < kernel->row_count; row++)
        if (kernel->rows[row].kind != CF_VARIABLE_ROW) trace.rows[row] = CF_FROM_ELSEWHERE;
    size_t passes = 0;
    while (passes < MOST_PASSES && spread(&trace)) passes++;
    for (size_t i = 0; i < kernel->statement_count; i++) {
        const cf_statement *statement = &kernel->code[i];
        const cf_register *address = cf_global_address_of(statement);
        uint64_t sources = address && passes < MOST_PASSES ? sources_of(&trace, address) : CF_FROM_ELSEWHERE;
        if (hides_its_target(traits, statement, sources)) sources |= CF_FROM_ELSEWHERE;
        traits->pointers[i] = sources;
        const bool repeats = traits->store_count && traits->stores[traits->store_count - 1] == sources;
        if (address && stores(statement, address) && !repeats) traits->stores[traits->store_count++] = sources;
    }
    return true;
}
