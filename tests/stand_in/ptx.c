// Reads and runs the text of inline PTX. The matrix instructions are in matrix.c.
#include "ops/alu/instruction.h"
#include "tests/stand_in/stand_in.h"

#include <search.h>
#include <stdlib.h>

typedef struct {
    const char *prefix;
    size_t width; // Threads that run it together.
    collective *run;
} instruction_kind;

typedef struct {
    const char *text;
    const instruction_kind *kind;
    statement code;
    cf_ptx_instruction arithmetic;
} parsed_text;

uint64_t read_argument(const statement *code, const stand_in_operand *operands, size_t index) {
    if (index >= code->argument_count) trap("%s has too few operands", code->mnemonic.text);
    const argument *given = &code->arguments[index];
    return given->count ? operands[given->first].value : given->constant;
}

unsigned char *pointer_argument(const statement *code, const stand_in_operand *operands, size_t index) {
    return (unsigned char *)read_argument(code, operands, index); // NOLINT(performance-no-int-to-ptr)
}

static void write_result(const statement *code, const stand_in_operand *operands, uint64_t value) {
    const stand_in_operand *result = &operands[code->arguments->first];
    cf_store(result->size, result->result, 0, value);
}

static void shuffle(const statement *code, stand_in_operand *const lanes[]) {
    const bool butterfly = strstr(code->mnemonic.text, ".bfly");
    for (size_t lane = 0; lane < WARP; lane++) {
        if (read_argument(code, lanes[lane], 3) != WARP - 1 || read_argument(code, lanes[lane], 4) != UINT64_MAX)
            trap("only whole warps can shuffle");
        const size_t source = (read_argument(code, lanes[lane], 2) ^ (butterfly ? lane : 0)) % WARP;
        write_result(code, lanes[lane], read_argument(code, lanes[source], 1));
    }
}

static void compare_and_swap(const statement *code, stand_in_operand *const lanes[]) {
    let_others_run(); // So that it can fail.
    void *place = pointer_argument(code, *lanes, 1);
    const uint64_t seen = cf_load(4, place, 0);
    if (seen == read_argument(code, *lanes, 2)) cf_store(4, place, 0, read_argument(code, *lanes, 3));
    write_result(code, *lanes, seen);
}

static cf_ptx_instruction arithmetic_of(const char *mnemonic) {
    cf_ptx_instruction instruction;
    cf_error error;
    if (!cf_ptx_parse(mnemonic, &instruction, CF_NOWHERE, &error)) trap("%s", error.message);
    return instruction;
}

static void add_atomically(const statement *code, stand_in_operand *const lanes[]) {
    const char *type = strrchr(code->mnemonic.text, '.');
    const bool integer = strcmp(type, ".u32") == 0;
    void *place = pointer_argument(code, *lanes, 0);
    const uint64_t terms[3] = {cf_load(integer ? 4 : 2, place, 0), read_argument(code, *lanes, 1)};
    if (integer) {
        cf_store(4, place, 0, terms[0] + terms[1]);
        return;
    }
    const cf_ptx_instruction add = arithmetic_of(cf_format("add.rn%s", type).text);
    cf_store(2, place, 0, cf_ptx_execute(&add, terms));
}

static void do_nothing(const statement *code, stand_in_operand *const lanes[]) {}

// Anything else is arithmetic.
static const instruction_kind kinds[] = {
    {"shfl.sync.", WARP, shuffle},          {"atom.cas.b32", 1, compare_and_swap},
    {"red.add.", 1, add_atomically},        {"fence.", 1, do_nothing},
    {"mma.sync.", WARP, multiply_matrices}, {"wmma.mma.", WARP, multiply_matrices},
    {"wmma.", WARP, move_wmma_fragment},    {"wgmma.mma_async.", 4 * WARP, multiply_matrices},
};

static const char *parse_argument(const char *text, argument *out) {
    const char *end = text + strcspn(text, *text == '{' ? "}" : ",;");
    for (const char *at = text; (at = memchr(at, '%', (size_t)(end - at))); out->count++) {
        const size_t number = strtoul(++at, NULL, 10);
        if (!out->count) out->first = number;
        if (number != out->first + out->count) trap("registers out of sequence: %s", text);
    }
    if (!out->count) out->constant = (uint64_t)strtoll(text, NULL, 10);
    return end + strspn(end, "}, ");
}

// Only wgmma has several statements in one text. Those around it make it synchronous.
static void parse(parsed_text *parsed) {
    const char *at = strstr(parsed->text, "wgmma.mma_async");
    if (!at) at = parsed->text;
    statement *code = &parsed->code;
    code->mnemonic = cf_format("%.*s", (int)strcspn(at, " ;"), at);
    at += strlen(code->mnemonic.text);
    at += strspn(at, " ");
    while (*at != ';' && code->argument_count < MAX_ARGUMENTS)
        at = parse_argument(at, &code->arguments[code->argument_count++]);
    for (const instruction_kind *kind = kinds; !parsed->kind && kind < kinds + CF_COUNT(kinds); kind++)
        if (strncmp(code->mnemonic.text, kind->prefix, strlen(kind->prefix)) == 0) parsed->kind = kind;
    if (!parsed->kind) parsed->arithmetic = arithmetic_of(code->mnemonic.text);
}

static int by_address(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)((const parsed_text *)a)->text,
                    second = (uintptr_t)((const parsed_text *)b)->text;
    return (first > second) - (first < second);
}

// Kernels are never unloaded, so a text's address names it.
static const parsed_text *parse_once(const char *text) {
    static void *known;
    static parsed_text key;
    key.text = text;
    parsed_text *const *found = tfind(&key, &known, by_address);
    if (found) return *found;
    parsed_text *parsed = calloc(1, sizeof *parsed);
    if (!parsed) trap("out of memory");
    parsed->text = text;
    parse(parsed);
    tsearch(parsed, &known, by_address);
    return parsed;
}

void stand_in_ptx(const char *text, stand_in_operand *operands) {
    const parsed_text *parsed = parse_once(text);
    const statement *code = &parsed->code;
    if (!parsed->kind) {
        uint64_t registers[3] = {0};
        for (size_t i = 0; i < parsed->arithmetic.operands; i++) registers[i] = read_argument(code, operands, i + 1);
        write_result(code, operands, cf_ptx_execute(&parsed->arithmetic, registers));
    } else if (parsed->kind->width == 1) {
        parsed->kind->run(code, &operands);
    } else {
        meet(text, code, operands, parsed->kind->width, parsed->kind->run);
    }
}
