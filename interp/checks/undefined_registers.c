// Undefined values in registers. Each register has a mask of its undefined bits. An instruction that only moves bits
// moves the masks in the same way, so its own handler is run on them. Any other spoils its whole result.
#include "interp/checks/state.h"
#include "interp/ptx/choice.h"

#define NAMED(name) (UINT64_C(1) << CF_O_##name)
_Static_assert(CF_OPERAND_NAME_COUNT <= 64, "a set of operands is a word");

typedef enum {
    STEERS,     // Every operand must be defined.
    MIXES,      // A lane's result is undefined if any of its sources is.
    MOVES_BITS, // The handler moves the data's masks. If another operand is undefined, so is the result.
    MASKS,      // And and or: a defined bit of one side can settle the result.
    PASSES,     // The handler moves the data's masks, and the other operands must be defined.
    LOADS,      // The same, once the read has given its masks.
    IS_TOLD,    // The data's masks follow a signal.
} manner;

typedef struct {
    manner manner;
    uint64_t data; // The operands that hold it.
} rule;

static bool moves_integers(const cf_form *form) {
    return !cf_is_float(form->to->dtype) && !cf_is_float(form->from->dtype) && !cf_has(form, CF_M_SAT);
}

static rule rule_for(const cf_form *form) {
    switch (form->opcode) {
    case CF_OP_MOV:
    case CF_OP_SHL:
    case CF_OP_SHR:
    case CF_OP_BFE:
    case CF_OP_BREV: return (rule){MOVES_BITS, NAMED(A)};
    case CF_OP_CVT: return (rule){moves_integers(form) ? MOVES_BITS : MIXES, NAMED(A)};
    case CF_OP_SELP:
    case CF_OP_SLCT:
    case CF_OP_PRMT:
    case CF_OP_SHF:
    case CF_OP_BFI: return (rule){MOVES_BITS, NAMED(A) | NAMED(B)};
    case CF_OP_AND:
    case CF_OP_OR:
    case CF_OP_XOR: return (rule){MASKS};
    case CF_OP_LD:
    case CF_OP_LDU:
    case CF_OP_LDMATRIX:
    case CF_OP_TCGEN05_LD:
    case CF_OP_WMMA_LOAD_A:
    case CF_OP_WMMA_LOAD_B:
    case CF_OP_WMMA_LOAD_C: return (rule){LOADS};
    case CF_OP_ST:
    case CF_OP_STMATRIX:
    case CF_OP_TCGEN05_ST:
    case CF_OP_MOVMATRIX:
    case CF_OP_WMMA_STORE_D: return (rule){PASSES, NAMED(A)};
    case CF_OP_MMA:
    case CF_OP_WMMA_MMA: return (rule){PASSES, NAMED(A) | NAMED(B) | NAMED(C)};
    case CF_OP_SHFL:
    case CF_OP_VOTE:
    case CF_OP_MATCH:
    case CF_OP_REDUX: return (rule){IS_TOLD, NAMED(A) | NAMED(B) | NAMED(C)};
    case CF_OP_WGMMA_MMA_ASYNC: return (rule){IS_TOLD, NAMED(A) | NAMED(D)};
    default: return (rule){form->is_lanewise ? MIXES : STEERS};
    }
}

static size_t first_row(const cf_warp *warp) {
    return warp->index * (warp->cluster->grid->kernel->row_count + CF_SPARE_ROWS);
}
static uint8_t *causes_of(const cf_warp *warp) { return cf_watched_of(warp)->undefined.row_causes + first_row(warp); }
static uint32_t (*masks_of(const cf_warp *warp))[CF_LANES] {
    return cf_watched_of(warp)->undefined.rows + first_row(warp);
}

static uint64_t mask_at(const cf_warp *warp, const cf_register *item, uint32_t lane) {
    const uint32_t *row = masks_of(warp)[item->row];
    return cf_extend(item->bits > 32 ? ((const uint64_t *)row)[lane] : row[lane],
                     item->type_bits ? item->type_bits : 64, false);
}

static void set_mask(const cf_warp *warp, const cf_register *item, uint32_t lane, uint64_t mask) {
    uint32_t *row = masks_of(warp)[item->row];
    if (item->bits > 32)
        ((uint64_t *)row)[lane] = mask;
    else
        row[lane] = (uint32_t)cf_extend(mask, item->bits, false);
}

static uint32_t undefined_lanes(const cf_warp *warp, const cf_register *item) {
    uint32_t lanes = 0;
    for (uint32_t lane = 0; causes_of(warp)[item->row] && lane < CF_LANES; lane++)
        lanes |= (uint32_t)(mask_at(warp, item, lane) != 0) << lane;
    return lanes;
}

// A row keeps a cause only while some bit of it is undefined.
static void settle_results(const cf_warp *warp, const cf_statement *statement, uint8_t cause) {
    uint8_t *causes = causes_of(warp);
    CF_EACH_ITEM(item, statement) {
        if (!item->is_written) continue;
        const uint32_t *words = masks_of(warp)[item->row];
        uint32_t any = 0;
        for (size_t i = 0; i < (item->bits > 32 ? 2U : 1U) * CF_LANES; i++) any |= words[i];
        if (!any || cause) causes[item->row] = any ? cause : 0;
    }
}

static void set_results(const cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint64_t mask,
                        uint8_t cause) {
    bool has_changed = false;
    CF_EACH_ITEM(item, statement) {
        if (!item->is_written || (!mask && !causes_of(warp)[item->row])) continue;
        CF_EACH_LANE(lane, lanes) set_mask(warp, item, lane, mask);
        has_changed = true;
    }
    if (has_changed) settle_results(warp, statement, cause);
}

static bool is_data(const cf_statement *statement, const cf_register *item, uint64_t data) {
    const cf_form *form = statement->form;
    // A descriptor says where wgmma's data is.
    if (form->opcode == CF_OP_WGMMA_MMA_ASYNC && item->bits > 32) return false;
    for (uint64_t left = data; left; left &= left - 1) {
        const cf_operand_name name = (cf_operand_name)__builtin_ctzll(left);
        if ((size_t)(item - cf_items(statement, name)) < cf_item_count(statement, name)) return true;
    }
    return false;
}

// Of the sources that are data, or that are not, among these lanes.
typedef struct {
    uint32_t lanes;
    uint8_t cause;
    const cf_register *item;
} finding;

static finding find_undefined(const cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint64_t data,
                              bool among_data) {
    finding found = {0};
    const uint8_t *causes = causes_of(warp);
    CF_EACH_ITEM(item, statement) {
        if (!item->is_read || !causes[item->row] || is_data(statement, item, data) != among_data) continue;
        const uint32_t own = undefined_lanes(warp, item) & lanes;
        if (own) found = (finding){found.lanes | own, causes[item->row], item};
    }
    return found;
}

// The handler sees masks in place of the data, and the true values of all other sources in the spare rows.
static bool run_on_masks(cf_warp *first, size_t warps, const cf_statement *statement, uint32_t lanes, uint64_t data,
                         cf_handler *handler) {
    cf_cluster *cluster = first->cluster;
    cf_register items[CF_MAX_ITEMS];
    cf_statement copy = *statement;
    copy.operands = memcpy(items, statement->operands, statement->count * sizeof *items);
    uint32_t spare = (uint32_t)cluster->grid->kernel->row_count;
    for (size_t i = 0; i < statement->count; i++) {
        if (items[i].is_written || is_data(statement, &statement->operands[i], data)) {
            items[i].negated = false;
            continue;
        }
        const uint32_t rows = items[i].bits > 32 ? 2 : 1;
        for (cf_warp *warp = first; warp < first + warps; warp++)
            memcpy(masks_of(warp)[spare], warp->rows[items[i].row], rows * sizeof *warp->rows);
        items[i].row = spare;
        spare += rows;
    }
    uint32_t(*values[CF_WARPGROUP])[CF_LANES];
    for (size_t i = 0; i < warps; i++) {
        values[i] = first[i].rows;
        first[i].rows = masks_of(&first[i]);
    }
    cluster->on_masks =
        &(cf_masks){cf_watched_of(first)->undefined.scratch, &cf_watched_of(first)->undefined.scratch_end};
    const bool ran = handler(first, &copy, lanes);
    cluster->on_masks = NULL;
    for (size_t i = 0; i < warps; i++) first[i].rows = values[i];
    return ran;
}

static void follow_masking(const cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_register *a = cf_items(statement, CF_O_A), *b = cf_items(statement, CF_O_B);
    const cf_opcode opcode = statement->form->opcode;
    CF_EACH_LANE(lane, lanes) {
        const uint64_t a_mask = mask_at(warp, a, lane), b_mask = mask_at(warp, b, lane);
        // A defined 0 settles an and, and a defined 1 an or.
        const uint64_t flip = opcode == CF_OP_AND ? UINT64_MAX : 0;
        const uint64_t settled =
            (~a_mask & (cf_lane_value(warp, a, lane) ^ flip)) | (~b_mask & (cf_lane_value(warp, b, lane) ^ flip));
        set_mask(warp, statement->operands, lane, (a_mask | b_mask) & (opcode == CF_OP_XOR ? UINT64_MAX : ~settled));
    }
}

// The halves of a packed result have their own sources.
static void follow_mixing(const cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const cf_form *form = statement->form;
    const unsigned half =
        form->to && form->to->lanes == 2 && form->to->bits == statement->operands->bits ? form->to->bits / 2U : 0;
    CF_EACH_LANE(lane, lanes) {
        bool low = false, high = false;
        CF_EACH_ITEM(item, statement) {
            const uint64_t mask = item->is_read ? mask_at(warp, item, lane) : 0;
            if (half && form->opcode == CF_OP_CVT && form->from->lanes == 1) {
                *(item == cf_items(statement, CF_O_A) ? &high : &low) |= mask != 0;
            } else if (half && form->from->lanes == 2) {
                low |= cf_extend(mask, item->type_bits / 2U, false) != 0;
                high |= mask >> item->type_bits / 2 != 0;
            } else {
                low = high = low || high || mask;
            }
        }
        const uint64_t low_bits = half ? cf_extend(UINT64_MAX, half, false) : UINT64_MAX;
        CF_EACH_ITEM(item, statement) {
            if (item->is_written) set_mask(warp, item, lane, (low ? low_bits : 0) | (high ? ~low_bits : 0));
        }
    }
}

static bool follow_lanewise(cf_warp *warp, const cf_statement *statement, uint32_t active, rule how) {
    const uint64_t data = how.manner == MOVES_BITS ? how.data : 0;
    const finding in_data = find_undefined(warp, statement, active, data, true),
                  in_others = find_undefined(warp, statement, active, data, false);
    if (!in_data.lanes && !in_others.lanes) {
        set_results(warp, statement, active, 0, 0);
        return true;
    }
    if (how.manner == MASKS) follow_masking(warp, statement, active);
    if (how.manner == MIXES) follow_mixing(warp, statement, active);
    if (how.manner == MOVES_BITS) {
        if (!run_on_masks(warp, 1, statement, active, data, statement->form->run)) return false;
        set_results(warp, statement, in_others.lanes, UINT64_MAX, in_others.cause);
    }
    settle_results(warp, statement, in_others.lanes ? in_others.cause : in_data.cause);
    return true;
}

static const char *what_it_decides(const cf_statement *statement, const cf_register *item) {
    if (item == cf_items(statement, CF_O_ADDRESS) || item == cf_items(statement, CF_O_TO) ||
        item == cf_items(statement, CF_O_FROM))
        return "an address";
    return statement->flow == CF_JUMP ? "a jump or its argument" : "what the instruction does";
}

static bool follow_branch(cf_warp *warp, const cf_statement *branch, uint32_t lanes, uint8_t cause) {
    cf_undefined *undefined = &cf_watched_of(warp)->undefined;
    const uint32_t number = (uint32_t)cf_statement_number(warp, branch);
    uint32_t place = 0;
    while (place < undefined->detours.count && undefined->detours.items[place].branch != number) place++;
    if (place == undefined->detours.count) {
        if (!CF_RESERVE(undefined->detours, 1)) return cf_out_of_memory(warp->cluster);
        cf_find_detour(warp->cluster->grid->kernel, number, &undefined->detours.items[undefined->detours.count++]);
    }
    if (!undefined->detours.items[place].end) return cf_decide(warp, branch, cause, "a branch");
    for (size_t i = 0; i < undefined->strays.count; i++) {
        const cf_stray_lanes *strays = &undefined->strays.items[i];
        if (strays->warp == warp->index && strays->detour == place) lanes &= ~strays->lanes;
    }
    return !lanes || CF_PUSH(undefined->strays, (cf_stray_lanes){warp->index, lanes, place, cause}) ||
           cf_out_of_memory(warp->cluster);
}

static void end_detours(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    cf_undefined *undefined = &cf_watched_of(warp)->undefined;
    const cf_statement *code = warp->cluster->grid->kernel->code;
    for (size_t i = undefined->strays.count; i > 0; i--) {
        cf_stray_lanes *strays = &undefined->strays.items[i - 1];
        const cf_detour *detour = &undefined->detours.items[strays->detour];
        if (strays->warp != warp->index || &code[detour->end] != statement) continue;
        for (size_t j = 0; j < detour->count; j++)
            set_results(warp, &code[detour->statements[j]], strays->lanes & lanes, UINT64_MAX, strays->cause);
        strays->lanes &= ~lanes;
        if (!strays->lanes) *strays = undefined->strays.items[--undefined->strays.count];
    }
}

bool cf_follow_before(cf_warp *warp, const cf_statement *statement, uint32_t lanes, uint32_t active) {
    end_detours(warp, statement, lanes);
    // A fused addition reads copies of the factors, which have no masks.
    if (statement->choice) statement = &statement->choice->original;
    const rule how = rule_for(statement->form);
    const uint32_t unsure = statement->guard.bits ? undefined_lanes(warp, &statement->guard) & lanes : 0;
    const uint8_t guards_cause = unsure ? causes_of(warp)[statement->guard.row] : 0;
    if (how.manner == MIXES || how.manner == MOVES_BITS || how.manner == MASKS) {
        if (active && !follow_lanewise(warp, statement, active, how)) return false;
        if (unsure) set_results(warp, statement, unsure, UINT64_MAX, guards_cause);
        return true;
    }
    if (unsure && statement->flow == CF_BRANCH) return follow_branch(warp, statement, unsure, guards_cause);
    if (unsure && !cf_decide(warp, statement, guards_cause, "a branch")) return false;
    const finding steering = find_undefined(warp, statement, active, how.data, false);
    if (steering.lanes && !cf_decide(warp, statement, steering.cause, what_it_decides(statement, steering.item)))
        return false;
    if (how.manner != PASSES || !active) return true;
    const finding in_data = find_undefined(warp, statement, active, how.data, true);
    if (!in_data.lanes) {
        set_results(warp, statement, active, 0, 0);
        return true;
    }
    // Such an instruction needs the whole warp at once, and is a fault if it runs for less.
    if (statement->flow == CF_OF_WARP && active != CF_ALL_LANES) return true;
    cf_watched_of(warp)->undefined.scratch_cause = in_data.cause;
    if (!run_on_masks(warp, 1, statement, active, how.data, statement->form->run)) return false;
    settle_results(warp, statement, in_data.cause);
    return true;
}

bool cf_follow_after(cf_warp *warp, const cf_statement *statement, uint32_t active) {
    cf_undefined *undefined = &cf_watched_of(warp)->undefined;
    const rule how = rule_for(statement->form);
    bool ran = true;
    if (how.manner == LOADS && undefined->scratch_end) {
        ran = run_on_masks(warp, 1, statement, active, 0, statement->form->run);
        settle_results(warp, statement, undefined->scratch_cause);
    } else if (how.manner == LOADS || how.manner == STEERS) {
        set_results(warp, statement, active, 0, 0);
    }
    if ((how.manner == LOADS || how.manner == STEERS) && undefined->spoilt_lanes)
        set_results(warp, statement, active & undefined->spoilt_lanes, UINT64_MAX, undefined->scratch_cause);
    if (undefined->scratch_end) memset(undefined->scratch, 0, undefined->scratch_end);
    undefined->scratch_end = undefined->spoilt_lanes = 0;
    return ran;
}

static uint8_t cause_of_absence(const cf_signal *signal, uint32_t lane, uint32_t source) {
    cf_warp *warp = signal->warp;
    const cf_statement *own = cf_own_statement(warp, signal->statement, lane);
    const uint32_t number = (uint32_t)cf_statement_number(warp, own);
    const char *why = warp->live >> source & 1 ? "is outside the member mask" : "has ended";
    if (warp->number * CF_LANES + source >= warp->cluster->grid->threads) why = "lies outside the block";
    bool is_new;
    const uint8_t cause = cf_cause_for(cf_watched_of(warp), number, number, CF_PTX_DIVERGENT, &is_new);
    if (!cause || !is_new) return cause;
    cf_finding *made = cf_finding_of(cf_watched_of(warp), cause);
    cf_describe(made, warp->cluster->grid, cf_site_of(warp, own, lane), CF_PTX_DIVERGENT,
                "the shuffle reads lane %" PRIu32 ", which %s, so its value is undefined", source, why);
    cf_error_hint(&made->error, "let only the lanes that take part be read, or keep the whole warp running");
    return cause;
}

// A shuffle's signal names the one lane that each reads, which may be absent. The others name the members.
bool cf_follow_exchange(const cf_signal *signal) {
    cf_warp *warp = signal->warp;
    const cf_statement *statement = signal->statement;
    const bool is_checked = !cf_is_ignored(warp->cluster->grid, CF_PTX_DIVERGENT);
    if (signal->absent && is_checked && !cf_start_following(warp->cluster)) return false;
    if (!cf_watched_of(warp)->undefined.is_following) return true;
    uint64_t given[CF_LANES] = {0}, masks[CF_LANES] = {0};
    uint8_t cause = 0;
    uint32_t undefined = 0;
    CF_EACH_LANE(lane, signal->lanes) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        CF_EACH_ITEM(item, own) {
            const uint64_t mask = item->is_read && causes_of(warp)[item->row] ? mask_at(warp, item, lane) : 0;
            if (!mask) continue;
            cause = causes_of(warp)[item->row];
            if (item == cf_items(own, CF_O_A)) given[lane] = mask;
            if (item != cf_items(own, CF_O_A)) masks[lane] = UINT64_MAX;
        }
        undefined |= (uint32_t)(given[lane] != 0) << lane;
    }
    CF_EACH_LANE(lane, signal->lanes) {
        const uint32_t sources = signal->sources[lane];
        if (signal->absent >> lane & 1 && is_checked) {
            cause = cause_of_absence(signal, lane, cf_first_lane(sources));
            if (!cause) return cf_out_of_memory(warp->cluster);
            masks[lane] = UINT64_MAX;
        } else if (statement->form->opcode == CF_OP_SHFL) {
            masks[lane] |= given[cf_first_lane(sources)];
        } else if (statement->form->pattern == CF_M_BALLOT) {
            masks[lane] |= sources & undefined;
        } else if (sources & undefined) {
            masks[lane] = UINT64_MAX;
        }
    }
    CF_EACH_LANE(lane, signal->lanes) {
        const cf_statement *own = cf_own_statement(warp, statement, lane);
        set_mask(warp, cf_items(own, CF_O_D), lane, masks[lane]);
        if (cf_item_count(own, CF_O_P))
            set_mask(warp, cf_items(own, CF_O_P), lane, statement->form->opcode == CF_OP_MATCH ? masks[lane] : 0);
    }
    CF_EACH_LANE(lane, warp->is_mixed ? signal->lanes : signal->lanes & -signal->lanes)
    settle_results(warp, cf_own_statement(warp, statement, lane), cause);
    return true;
}

bool cf_follow_product(const cf_signal *signal) {
    cf_undefined *undefined = &cf_watched_of(signal->warp)->undefined;
    const uint64_t data = rule_for(signal->statement->form).data;
    uint8_t cause = undefined->scratch_end ? undefined->scratch_cause : 0;
    for (size_t i = 0; i < CF_WARPGROUP && !cause; i++)
        cause = find_undefined(signal->warp + i, signal->statement, CF_ALL_LANES, data, true).cause;
    if (!cause) return true;
    if (!run_on_masks(signal->warp, CF_WARPGROUP, signal->statement, CF_ALL_LANES, data, signal->repeat)) return false;
    for (size_t i = 0; i < CF_WARPGROUP; i++) settle_results(signal->warp + i, signal->statement, cause);
    return true;
}
