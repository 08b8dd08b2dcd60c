// A byte that picks the target, then the name of an alu or a matrix instruction.
#include "interp/tensors/random.h"
#include "interp/units/alu/instruction.h"
#include "interp/units/matrix/intrinsic.h"
#include "tests/fuzz/fuzz.h"

static void read_as_alu(const char *text, uint64_t seed) {
    cf_form instruction, again;
    cf_error error = {0};
    if (!cf_ptx_parse(text, &instruction, CF_NOWHERE, &error)) {
        require_cause(&error);
        return;
    }
    require(cf_ptx_parse(cf_spell(&instruction.mnemonic).text, &again, CF_NOWHERE, &error));
    const size_t width = instruction.from->bits;
    uint64_t registers[3];
    for (size_t i = 0; i < CF_COUNT(registers); i++) registers[i] = cf_random_word(seed, i, 0) >> (64 - width);
    require(cf_ptx_execute(&instruction, registers) == cf_ptx_execute(&again, registers));
}

static void read_as_matrix(const char *text, const cf_target *target, bool needs_layout) {
    cf_instruction instruction;
    cf_error error = {0};
    if (cf_instruction_find(text, target, needs_layout, &instruction, CF_NOWHERE, &error))
        require(cf_target_has(target, instruction.row) && instruction.tile.n >= 1 && instruction.tile.n <= 256);
    else
        require_cause(&error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    if (!count) return 0;
    size_t targets = 1;
    while (cf_targets[targets].name) targets++;
    char *text = input_text(bytes + 1, count - 1);
    read_as_alu(text, bytes[0]);
    read_as_matrix(text, &cf_targets[bytes[0] / 2 % targets], bytes[0] % 2);
    free(text);
    return 0;
}
