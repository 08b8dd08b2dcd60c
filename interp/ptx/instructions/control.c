// Branches, calls and the stack, and the instructions that do nothing on a CPU.
#include "interp/machine/access.h"
#include "interp/machine/cluster.h"
#include "interp/ptx/instructions/handlers.h"
#include "interp/ptx/instructions/printing.h"

static bool run_indexed_branch(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const uint64_t index = cf_lane_value(warp, statement->operands, lane);
        if (index >= statement->target)
            return cf_fault(warp, statement, lane, CF_PTX_ILLEGAL, "the index %" PRIu64 " is past the list of targets",
                            index);
        warp->next[lane] = statement->targets[index];
    }
    return true;
}

static uint8_t *stack_of(const cf_warp *warp, uint32_t lane) {
    return warp->cluster->local + cf_local_start(warp, lane);
}

// Gives the address of that many zeroed bytes on the lane's stack.
static bool push(cf_warp *warp, const cf_statement *statement, uint32_t lane, uint64_t size, uint32_t alignment,
                 uint32_t *out) {
    const uint32_t top = warp->stack_top[lane], room = warp->cluster->grid->local_bytes;
    *out = (uint32_t)cf_round_up(top, alignment);
    if (*out > room || size > room - *out)
        return cf_fault(warp, statement, lane, CF_PTX_OUT_OF_BOUNDS,
                        "the thread's stack of %" PRIu32 " bytes overflows", room);
    warp->stack_top[lane] = *out + (uint32_t)size;
    memset(stack_of(warp, lane) + top, 0, warp->stack_top[lane] - top);
    return true;
}

static size_t slot_bytes(const cf_register *slot) {
    return slot->frame_bytes ? slot->frame_bytes : cf_ceil_div(slot->bits, 8);
}

typedef struct {
    cf_warp *warp;
    const cf_statement *statement;
} caller;

// Arguments and results pass through the cluster's scratch memory, each as large as its receiver.
static bool gather(const caller *by, uint32_t lane, const cf_register *from, const cf_register *to, size_t count) {
    uint8_t *bytes = by->warp->cluster->scratch, *end = bytes + CF_SMALL_SCRATCH_BYTES;
    for (size_t i = 0; i < count; bytes += slot_bytes(&to[i++])) {
        const size_t size = CF_MIN(slot_bytes(&from[i]), slot_bytes(&to[i]));
        const uint64_t value = cf_address(by->warp, &from[i], lane);
        if (slot_bytes(&to[i]) > (size_t)(end - bytes) ||
            (from[i].frame_bytes && value + size > by->warp->stack_top[lane]))
            return cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL, "the arguments do not fit on the stack");
        memset(bytes, 0, slot_bytes(&to[i]));
        memcpy(bytes, from[i].frame_bytes ? stack_of(by->warp, lane) + value : (const void *)&value, size);
    }
    return true;
}

static bool deliver(const caller *by, uint32_t lane, const cf_register *to, size_t count) {
    const uint8_t *bytes = by->warp->cluster->scratch;
    for (size_t i = 0; i < count; bytes += slot_bytes(&to[i++])) {
        uint64_t value = 0;
        if (!to[i].frame_bytes) {
            memcpy(&value, bytes, slot_bytes(&to[i]));
            cf_assign(by->warp, &to[i], lane, value);
            continue;
        }
        value = cf_address(by->warp, &to[i], lane);
        if (value + to[i].frame_bytes > by->warp->stack_top[lane])
            return cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL, "the arguments do not fit on the stack");
        memcpy(stack_of(by->warp, lane) + value, bytes, to[i].frame_bytes);
    }
    return true;
}

// Copies a lane's share of the routine's variables to or from memory, and returns how many bytes that is.
static size_t move_registers(cf_warp *warp, uint32_t lane, const cf_routine *routine, uint8_t *memory, bool saves) {
    size_t size = 0;
    for (uint32_t number = routine->first_row; number < routine->end_row; number++) {
        const cf_register_row *row = &warp->cluster->grid->kernel->rows[number];
        if (!row->bits || row->kind == CF_CONSTANT_ROW || row->kind == CF_SPECIAL_ROW) continue;
        const size_t bytes = row->bits > 32 ? 8 : 4;
        uint8_t *own = (uint8_t *)warp->rows[number] + lane * bytes;
        if (memory) memcpy(saves ? memory + size : own, saves ? own : memory + size, bytes);
        size += bytes;
    }
    return size;
}

static const cf_routine *callee_of(const cf_warp *warp, const cf_statement *call, uint32_t lane) {
    const cf_kernel *kernel = warp->cluster->grid->kernel;
    const uint64_t address = cf_lane_value(warp, cf_items(call, CF_O_CALLEE), lane);
    for (const cf_routine *routine = kernel->routines; routine < kernel->routines + kernel->routine_count; routine++)
        if (address == CF_FUNCTIONS_WINDOW + routine->function->index && !routine->function->is_kernel) return routine;
    return NULL;
}

static bool free_for(const caller *by, uint32_t lane, uint64_t address) {
    cf_cluster *cluster = by->warp->cluster;
    const cf_allocation *allocation = cf_memory_find(cluster->grid->memory, address, 1);
    if (!address) return true;
    if (!allocation || !allocation->is_of_heap || allocation->region.address != address)
        return cf_fault(by->warp, by->statement, lane, CF_PTX_ILLEGAL,
                        "the address %#" PRIx64 " is freed, but is none that malloc gave and that is still in use",
                        address);
    cf_forget_regions(cluster);
    return cf_memory_unmap(cluster->grid->memory, address);
}

static bool call_built_in(const caller *by, uint32_t lane, const cf_function *function) {
    enum { MOST_ARGUMENTS = 5 };
    static const cf_register words[MOST_ARGUMENTS] = {
        {.bits = 64}, {.bits = 64}, {.bits = 64}, {.bits = 64}, {.bits = 64}};
    cf_warp *warp = by->warp;
    const cf_statement *call = by->statement;
    const cf_grid *grid = warp->cluster->grid;
    const size_t count = CF_MIN(cf_item_count(call, CF_O_ARGUMENTS), (size_t)MOST_ARGUMENTS);
    uint64_t arguments[MOST_ARGUMENTS] = {0}, result = 0;
    if (!gather(by, lane, cf_items(call, CF_O_ARGUMENTS), words, count)) return false;
    memcpy(arguments, warp->cluster->scratch, count * sizeof *arguments);
    switch (function->built_in) {
    case CF_CALLS_ASSERT:
        return cf_fail_assertion(warp, call, lane, arguments[0], arguments[1], (uint32_t)arguments[2]);
    case CF_CALLS_PRINTF:
        if (!cf_print(warp, call, lane, arguments[0], arguments[1])) return false;
        break;
    case CF_CALLS_MALLOC:
        result = cf_heap_allocate(grid->memory, arguments[0],
                                  grid->launch->heap_bytes ? grid->launch->heap_bytes : CF_PTX_DEFAULT_HEAP);
        break;
    case CF_CALLS_FREE:
        if (!free_for(by, lane, arguments[0])) return false;
        break;
    default:
        return cf_fault(warp, call, lane, CF_PTX_ILLEGAL, "the executor has no function %.200s", function->entry.name);
    }
    warp->next[lane]++;
    const size_t results = CF_MIN(cf_item_count(call, CF_O_D), 1U);
    memset(warp->cluster->scratch, 0, results ? slot_bytes(cf_items(call, CF_O_D)) : 0);
    memcpy(warp->cluster->scratch, &result, sizeof result);
    return deliver(by, lane, cf_items(call, CF_O_D), results);
}

// All clusters share the heap.
static bool uses_heap(const cf_warp *warp, const cf_statement *call, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const cf_routine *callee = callee_of(warp, call, lane);
        if (callee && (callee->function->built_in == CF_CALLS_MALLOC || callee->function->built_in == CF_CALLS_FREE))
            return true;
    }
    return false;
}

static bool call_lane(const caller *by, uint32_t lane) {
    cf_warp *warp = by->warp;
    const cf_statement *call = by->statement;
    const cf_routine *callee = callee_of(warp, call, lane);
    if (!callee) return cf_fault(warp, call, lane, CF_PTX_ILLEGAL, "the address that is called is no function's");
    if (!callee->function->body.kind) return call_built_in(by, lane, callee->function);
    const cf_register *parameters = callee->slots + callee->result_slots;
    const size_t count = callee->slot_count - callee->result_slots;
    if (cf_item_count(call, CF_O_ARGUMENTS) != count ||
        (cf_item_count(call, CF_O_D) && cf_item_count(call, CF_O_D) != callee->result_slots))
        return cf_fault(warp, call, lane, CF_PTX_ILLEGAL, "the arguments or results do not match those of %.200s",
                        callee->function->entry.name);
    const bool is_running = cf_lane_value(warp, &callee->link, lane);
    const uint32_t base = warp->stack_top[lane];
    uint32_t saved = 0, frame = 0;
    if (!gather(by, lane, cf_items(call, CF_O_ARGUMENTS), parameters, count) ||
        !push(warp, call, lane, is_running ? move_registers(warp, lane, callee, NULL, true) : 0, 1, &saved) ||
        !push(warp, call, lane, callee->frame_bytes, callee->frame_alignment, &frame))
        return false;
    if (is_running) move_registers(warp, lane, callee, stack_of(warp, lane) + saved, true);
    cf_assign(warp, &callee->frame, lane, frame);
    const uint64_t reenters = is_running ? (uint64_t)1 << 63 : 0;
    cf_assign(warp, &callee->link, lane, reenters | (uint64_t)base << 32 | (warp->next[lane] + 1));
    warp->next[lane] = callee->first_statement;
    return deliver(by, lane, parameters, count);
}

static bool return_lane(const caller *by, uint32_t lane) {
    cf_warp *warp = by->warp;
    const cf_kernel *kernel = warp->cluster->grid->kernel;
    const cf_routine *routine = &kernel->routines[by->statement->target];
    const uint64_t link = cf_lane_value(warp, &routine->link, lane);
    const uint32_t next = (uint32_t)link, base = (uint32_t)(link >> 32) & INT32_MAX;
    const size_t saved = link >> 63 ? move_registers(warp, lane, routine, NULL, false) : 0;
    // The link of an outer call was saved on the stack, which the kernel can overwrite.
    if (next - 1 >= kernel->statement_count || kernel->code[next - 1].form->opcode != CF_OP_CALL ||
        cf_item_count(&kernel->code[next - 1], CF_O_D) > routine->result_slots || base + saved > warp->stack_top[lane])
        return cf_fault(warp, by->statement, lane, CF_PTX_ILLEGAL, "the stack was overwritten");
    const cf_statement *call = &kernel->code[next - 1];
    if (!gather(by, lane, routine->slots, call->operands, cf_item_count(call, CF_O_D))) return false;
    cf_assign(warp, &routine->link, lane, 0);
    if (saved) move_registers(warp, lane, routine, stack_of(warp, lane) + base, false);
    warp->stack_top[lane] = base;
    warp->next[lane] = next;
    return deliver(by, lane, call->operands, cf_item_count(call, CF_O_D));
}

static bool run_call_or_return(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    const caller by = {warp, statement};
    const bool calls = statement->form->opcode == CF_OP_CALL;
    if (calls && uses_heap(warp, statement, lanes) && !cf_take_turn(warp)) return false;
    CF_EACH_LANE(lane, lanes)
    if (!(calls ? call_lane : return_lane)(&by, lane)) return false;
    return true;
}

static bool run_allocate(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) {
        const uint64_t alignment = cf_item_count(statement, CF_O_ALIGNMENT)
                                       ? cf_lane_value(warp, cf_items(statement, CF_O_ALIGNMENT), lane)
                                       : 8;
        uint32_t address;
        if (!push(warp, statement, lane, cf_lane_value(warp, cf_items(statement, CF_O_SIZE), lane),
                  (uint32_t)CF_MAX(CF_MIN(alignment, CF_MAX_LOCAL), 1U), &address))
            return false;
        cf_assign(warp, statement->operands, lane, address);
    }
    return true;
}

static bool run_save_stack(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes) cf_assign(warp, statement->operands, lane, warp->stack_top[lane]);
    return true;
}

static bool run_restore_stack(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    CF_EACH_LANE(lane, lanes)
    warp->stack_top[lane] = (uint32_t)CF_MIN(warp->stack_top[lane], cf_lane_value(warp, statement->operands, lane));
    return true;
}

static bool run_trap(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return cf_fault(warp, statement, (uint32_t)__builtin_ctz(lanes), CF_PTX_TRAP, "the kernel trapped");
}

static bool run_sleep(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    warp->has_polled = true;
    return true;
}

// A launch starts only once the one before has ended, so this matters only to the checks.
static bool run_grid_control(cf_warp *warp, const cf_statement *statement, uint32_t lanes) {
    return statement->form->action != CF_M_WAIT || cf_tell((cf_signal){warp, statement, lanes, CF_AWAITS_PREDECESSOR});
}

// There is no cache to steer, so many instructions do nothing.
// clang-format off
const cf_binding cf_control_bindings[] = {
    {CF_OP_BRA, .flow = CF_BRANCH},
    {CF_OP_BRX_IDX, .run = run_indexed_branch, .flow = CF_JUMP},
    {CF_OP_CALL, .run = run_call_or_return, .flow = CF_JUMP},
    {CF_OP_RET, .run = run_call_or_return, .flow = CF_JUMP},
    {CF_OP_EXIT, .flow = CF_EXIT},
    {CF_OP_TRAP, .run = run_trap},
    {CF_OP_BRKPT, .run = run_trap},
    {CF_OP_ALLOCA, .run = run_allocate},
    {CF_OP_STACKSAVE, .run = run_save_stack},
    {CF_OP_STACKRESTORE, .run = run_restore_stack},
    {CF_OP_NANOSLEEP, .run = run_sleep},
    {CF_OP_PREFETCH, .run = cf_run_nothing},
    {CF_OP_PREFETCHU, .run = cf_run_nothing},
    {CF_OP_APPLYPRIORITY, .run = cf_run_nothing},
    {CF_OP_DISCARD, .run = cf_run_nothing},
    {CF_OP_GRIDDEPCONTROL, .run = run_grid_control},
    {CF_OP_SETMAXNREG, .run = cf_run_nothing},
    {CF_OP_PMEVENT, .run = cf_run_nothing},
    {0},
};
// clang-format on
