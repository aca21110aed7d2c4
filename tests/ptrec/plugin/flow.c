/* Follows a thread from block to block, and tells the encoder and the ground truth.
 *
 * QEMU delivers a signal between two blocks and does not say where the first one led. So the
 * signal is shown before that block's last instruction, which runs after sigreturn instead. */
#include "qemu.h"
#include "recorder.h"

#include <string.h>

enum { SIGNALS = 65, KERNEL_TICKS = 300, SYSCALLS_PER_SLICE = 16 };

static uint64_t handlers[SIGNALS];
static unsigned last_handler;

static const struct encoder *encoder(void)
{
    return settings.architecture->encoder;
}

static bool is_handler(uint64_t address)
{
    for (unsigned signal = 1; signal <= last_handler; signal++)
        if (handlers[signal] == address)
            return true;
    return false;
}

static bool leads_to(const struct block *b, uint64_t to)
{
    if (is_indirect(b))
        return !is_handler(to);
    bool falls = b->kind == PLAIN || b->kind == REPEAT || b->kind == CONDITIONAL;
    bool jumps = b->kind == CONDITIONAL || b->kind == JUMP || b->kind == CALL;
    return (falls && to == b->end) || (jumps && to == b->target);
}

static bool contains(const struct block *b, uint64_t address)
{
    return address >= b->start && address < b->end;
}

static void spend(struct thread *t, uint64_t ticks)
{
    t->tsc += ticks;
    if (is_traced(t))
        encoder()->advance(t->cpu, t->tsc);
}

/* Three instructions a tick, with a mispredicted branch or a cache miss now and then. */
static void retire(struct thread *t, const struct block *b, uint32_t count)
{
    if (is_traced(t))
        truth_retire(t, b, count);
    t->random = t->random * 6364136223846793005 + 1442695040888963407;
    uint64_t dice = t->random >> 56;
    spend(t, 1 + count / 3 + (dice < 8 ? 16 : 0) + (dice == 0 ? 150 : 0));
}

static void enter_user(struct thread *t, uint64_t ip)
{
    if (!is_traced(t))
        return;
    if (!t->cpu)
        switch_in(t);
    encoder()->enter_user(t->cpu, ip);
}

static void begin_gap(struct thread *t, uint64_t ip)
{
    t->tracing = IN_GAP;
    if (settings.overflow)
        return;
    encoder()->stop(t->cpu, ip);
    log_cpu_event("lost", t);
    switch_out(t);
}

/* Starts or resumes tracing, or prepares a gap, if this block is where the options want it. */
static void check_triggers(struct thread *t, const struct block *b)
{
    bool starts = t->tracing == BEFORE_START && contains(b, settings.start);
    bool resumes = t->tracing == IN_GAP && contains(b, settings.gap_to);
    if (starts || resumes) {
        t->tracing = TRACED;
        if (t->cpu)
            encoder()->overflow(t->cpu, b->start, t->tsc);
        else
            enter_user(t, b->start);
    } else if (t->tracing == TRACED && contains(b, settings.gap_from)) {
        t->tracing = GAP_DUE;
    }
}

/* Sync points, cuts and gaps follow a branch that is in the trace: decoders agree on that place. */
static void after_marked_branch(struct thread *t, uint64_t to)
{
    struct cpu *c = t->cpu;
    if (t->tracing == GAP_DUE) {
        begin_gap(t, to);
        return;
    }
    if (c->bytes - c->synced_at >= encoder()->sync_bytes)
        encoder()->sync(c, to);
    if (c->bytes - c->cut_at >= encoder()->record_bytes) {
        c->cut_at = c->bytes;
        log_cpu_event("cut", t);
    }
}

static void leave(struct thread *t, const struct block *b, struct block *next)
{
    retire(t, b, b->count);
    if (is_call(b))
        truth_call(t, b, next);
    else if (b->kind == RETURN)
        truth_return(t, next->start);
    if (is_traced(t) && encoder()->branch(t->cpu, b, next->start))
        after_marked_branch(t, next->start);
}

static void interrupt(struct thread *t, const struct block *b)
{
    retire(t, b, b->count - 1);
    if (is_traced(t))
        encoder()->interrupt(t->cpu, b->last);
    spend(t, KERNEL_TICKS);
    t->resumed = b;
}

static void return_from_kernel(struct thread *t, struct block *next)
{
    const struct block *b = t->resumed;
    t->resumed = NULL;
    if (is_handler(next->start)) {
        truth_signal(t, b);
    } else if (b && leads_to(b, next->start)) {
        struct block rest = *b;
        rest.start = b->last;
        rest.addresses += b->count - 1;
        rest.count = 1;
        enter_user(t, rest.start);
        leave(t, &rest, next);
        return;
    }
    enter_user(t, next->start);
}

/* Loses time before the block, or in the next system call, as --delay asks. */
static void delay(struct thread *t, const struct block *b)
{
    if (settings.delay_kind == DELAY_SYSCALL) {
        t->syscall_delay = settings.delay_ticks;
    } else if (settings.delay_kind == DELAY_STALL) {
        spend(t, settings.delay_ticks);
    } else if (settings.delay_kind == DELAY_INTERRUPT) {
        encoder()->interrupt(t->cpu, b->start);
        spend(t, settings.delay_ticks);
        enter_user(t, b->start);
    } else {
        encoder()->interrupt(t->cpu, b->start);
        switch_out(t);
        stay_out(settings.delay_ticks);
        enter_user(t, b->start);
    }
}

void flow_block(struct thread *t, struct block *b)
{
    const struct block *open = t->open;
    if (open && open->kind == REPEAT && b->start == open->last)
        return; /* QEMU loops over a REP instruction; it retires once */
    if (open && leads_to(open, b->start)) {
        leave(t, open, b);
    } else {
        if (open)
            interrupt(t, open);
        else if (t->cpu && is_traced(t) && is_behind(t))
            switch_out(t); /* its system call may have waited for the other's */
        return_from_kernel(t, b);
    }
    /* Each thread has its own clock, but none may see another's write before it was made. */
    uint64_t latest = b->has_atomic || (open && open->has_atomic) ? share_time(t->tsc) : 0;
    if (latest > t->tsc)
        spend(t, latest - t->tsc);
    t->open = b;
    b->started = 0;
    check_triggers(t, b);
    if (contains(b, settings.delay_at) && ++t->delay_runs == settings.delay_run && is_traced(t))
        delay(t, b);
}

static bool gives_up_cpu(struct thread *t, int64_t number)
{
    const struct architecture *a = settings.architecture;
    for (size_t i = 0; i < sizeof a->blocking / sizeof *a->blocking; i++)
        if (number == a->blocking[i])
            return true;
    return ++t->syscalls % SYSCALLS_PER_SLICE == 0;
}

static void note_handler(uint64_t signal, uint64_t action)
{
    if (!action || signal >= SIGNALS)
        return;
    memcpy(&handlers[signal], guest_memory(action), sizeof *handlers);
    if (signal > last_handler)
        last_handler = (unsigned)signal;
}

void flow_syscall(struct thread *t, int64_t number, uint64_t first, uint64_t second)
{
    retire(t, t->open, t->open->count);
    if (is_traced(t))
        encoder()->syscall(t->cpu, t->open->end);
    t->open = NULL;
    spend(t, KERNEL_TICKS + t->syscall_delay);
    t->syscall_delay = 0;
    note_syscall(t);
    if (number == settings.architecture->sigaction)
        note_handler(first, second);
    else if (number == settings.architecture->sigreturn)
        t->resumed = truth_sigreturn(t);
    if (is_traced(t) && gives_up_cpu(t, number))
        switch_out(t);
}

uint64_t flow_crash(struct thread *t)
{
    const struct block *b = t->open;
    if (!b)
        return 0;
    uint32_t retired = b->started - 1 < b->count ? (uint32_t)b->started - 1 : b->count - 1;
    retire(t, b, retired);
    if (is_traced(t))
        encoder()->interrupt(t->cpu, b->addresses[retired]);
    t->open = NULL;
    return b->addresses[retired];
}

void flow_exit(struct thread *t)
{
    if (t->open && is_traced(t)) /* killed while it ran */
        encoder()->stop(t->cpu, t->open->start);
    if (t->cpu)
        switch_out(t);
}
