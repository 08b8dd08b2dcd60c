// The threads of a block, as coroutines. Each runs alone until it must wait, so a missing barrier shows.
#include "tests/stand_in/stand_in.h"

#include <ucontext.h>

enum { STACK_BYTES = 64 << 10 };

typedef enum { READY, AT_BARRIER, MEETING, ENDED } thread_state;

typedef struct {
    thread_state state;
    ucontext_t context;
    // Of a meeting.
    const char *text;
    const statement *code;
    size_t width;
    collective *run;
} thread;

static struct {
    stand_in_entry *entry;
    unsigned char *memory;
    unsigned arguments, number, size, current;
    ucontext_t scheduler;
    thread threads[MAX_THREADS];
    stand_in_operand *operands[MAX_THREADS];
    char stacks[MAX_THREADS][STACK_BYTES];
} block;

unsigned stand_in_block(void) { return block.number; }
unsigned stand_in_thread(void) { return block.current; }

static void pause_thread(thread_state state) {
    block.threads[block.current].state = state;
    swapcontext(&block.threads[block.current].context, &block.scheduler);
}

void stand_in_barrier(void) { pause_thread(AT_BARRIER); }
void let_others_run(void) { pause_thread(READY); }

void meet(const char *text, const statement *code, stand_in_operand *operands, size_t width, collective *run) {
    thread *self = &block.threads[block.current];
    self->text = text;
    self->code = code;
    self->width = width;
    self->run = run;
    block.operands[block.current] = operands;
    pause_thread(MEETING);
}

static void thread_main(void) {
    block.entry(block.memory, block.arguments);
    block.threads[block.current].state = ENDED;
}

static size_t count_threads(thread_state state) {
    size_t count = 0;
    for (size_t i = 0; i < block.size; i++) count += block.threads[i].state == state;
    return count;
}

static void hold_meeting(size_t first) {
    thread *lanes = &block.threads[first];
    if (lanes->state != MEETING || first % lanes->width || first + lanes->width > block.size) return;
    for (size_t i = 0; i < lanes->width; i++)
        if (lanes[i].state != MEETING || lanes[i].text != lanes->text) return;
    lanes->run(lanes->code, &block.operands[first]);
    for (size_t i = 0; i < lanes->width; i++) lanes[i].state = READY;
}

static void open_barrier(void) {
    if (count_threads(AT_BARRIER) + count_threads(ENDED) < block.size) return;
    for (thread *each = block.threads; each < block.threads + block.size; each++)
        if (each->state == AT_BARRIER) each->state = READY;
}

static void start_thread(size_t i) {
    ucontext_t *context = &block.threads[i].context;
    block.threads[i].state = READY;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = block.stacks[i], .ss_size = STACK_BYTES};
    context->uc_link = &block.scheduler;
    makecontext(context, thread_main, 0);
}

void run_block(stand_in_entry *entry, unsigned char *memory, unsigned arguments, unsigned number, unsigned threads) {
    block.entry = entry;
    block.memory = memory;
    block.arguments = arguments;
    block.number = number;
    block.size = threads;
    for (size_t i = 0; i < threads; i++) start_thread(i);
    while (count_threads(READY)) {
        for (block.current = 0; block.current < block.size; block.current++)
            if (block.threads[block.current].state == READY)
                swapcontext(&block.scheduler, &block.threads[block.current].context);
        for (size_t first = 0; first < block.size; first += WARP) hold_meeting(first);
        open_barrier();
    }
    if (count_threads(ENDED) < block.size) trap("threads of block %u wait for others that do not come", number);
}
