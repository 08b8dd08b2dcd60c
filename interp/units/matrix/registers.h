// One matrix instruction on a subgroup's registers, with no tensor or call around it.
#pragma once

#include "interp/units/matrix/layout.h"
#include "interp/units/matrix/product.h"

typedef struct {
    cf_mma_unit unit;
    cf_layout layouts[CF_OPERAND_COUNT];
    uint64_t nan; // Of d's dtype.
} cf_register_product;

cf_register_product cf_register_product_of(const cf_target *target, const cf_instruction *instruction);

// The product that the instruction makes of its operands' matrices. Those that it does not take have no data.
cf_product cf_product_of_operands(const cf_register_product *product, const cf_matrix matrices[CF_OPERAND_COUNT]);

// The definition of a plain instruction. Each operand is [lanes][slots] elements, which are the bytes of each lane's
// registers in turn. One that is not in registers, as wgmma's b, is its row-major matrix. `d` may be `c`.
void cf_multiply_registers(const cf_register_product *product, const void *a, const void *b, const void *c, void *d);
