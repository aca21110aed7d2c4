/* Which thread a CPU's trace belongs to. PT does not say, so switch records are merged in by time,
 * and only at places where a switch can happen, since decoded time is approximate. */
#include "indexer/decode/pt/context.h"

/* How far decoded time may lag behind a record: some tens of microseconds. */
enum { SLACK_TICKS = 100000, TASK_SWITCH_SLACK_TICKS = 20000 };

static uint64_t cpu_of(const struct pt_context *context)
{
    int32_t cpu = context->piece->buffer->cpu;
    return cpu < 0 ? UNKNOWN : (uint64_t)cpu;
}

static void report_switch(struct pt_context *context, enum event_kind kind)
{
    if (context->walker->thread.tid >= 0)
        walker_event(context->walker, kind, UNKNOWN, cpu_of(context));
}

static void move_time_to(struct walker *walker, uint64_t tsc)
{
    if (tsc && (walker->tsc == UNKNOWN || tsc > walker->tsc))
        walker_set_time(walker, tsc);
}

static void apply_switch(struct pt_context *context, const struct thread_switch *record)
{
    struct walker *walker = context->walker;
    if (record->records_lost) {
        move_time_to(walker, record->tsc);
        walker_gap(walker, EVENT_LOST_RECORDS, UNKNOWN, UNKNOWN,
                   "perf lost records here, so mappings and threads may be wrong");
        return;
    }
    if (record->next.tid == walker->thread.tid)
        return;
    walker_stop(walker);
    move_time_to(walker, record->tsc);
    walker->incidental = true;
    report_switch(context, EVENT_SWITCH_OUT);
    walker_set_thread(walker, record->next);
    report_switch(context, EVENT_SWITCH_IN);
    if (context->loss && record->next.tid >= 0)
        walker_gap(walker, context->loss_kind, UNKNOWN, UNKNOWN, "%s", context->loss);
    walker->incidental = false;
}

void pt_schedule_advance(struct pt_context *context, uint64_t tsc)
{
    while (tsc != UNKNOWN && context->next_switch < context->switches_end &&
           context->next_switch->tsc <= tsc)
        apply_switch(context, context->next_switch++);
}

/* The buffer must have switches. */
static const struct thread_switch *first_after(const struct trace_buffer *buffer, uint64_t tsc)
{
    return buffer->switches.data + buffer_switches_up_to(buffer, tsc);
}

bool pt_switch_is_near(const struct trace_buffer *buffer, uint64_t tsc)
{
    return buffer->pt.kernel && buffer->switches.count && tsc != UNKNOWN &&
           first_after(buffer, tsc - MIN_OF(tsc, TASK_SWITCH_SLACK_TICKS)) !=
               first_after(buffer, tsc + TASK_SWITCH_SLACK_TICKS);
}

/* A buffer that has wrapped starts late, and threads known from other CPUs have run here unseen. */
static void begin_buffer(struct pt_context *context, uint64_t tsc)
{
    struct walker *walker = context->walker;
    const struct thread_switch *first = first_after(context->piece->buffer, tsc);
    if (first == context->next_switch)
        return;
    walker_set_thread(walker, (struct thread_ref){-1, -1});
    context->loss_kind = EVENT_LOST_DATA;
    context->loss = "the thread ran on a CPU whose trace starts later";
    pt_schedule_advance(context, tsc - MIN_OF(tsc, SLACK_TICKS));
    context->loss = NULL;
    walker_end(walker);
    pt_schedule_advance(context, tsc);
}

void pt_schedule_begin(struct pt_context *context, uint64_t tsc)
{
    const struct piece *piece = context->piece;
    const struct thread_switch *switches = piece->buffer->switches.data;
    if (!piece->buffer->switches.count)
        return;
    context->next_switch = switches;
    context->switches_end = switches + piece->buffer->switches.count;
    tsc = tsc == UNKNOWN ? piece->tsc : tsc;
    if (!piece->start && piece->stretch == piece->buffer->stretches.data) {
        begin_buffer(context, tsc);
        return;
    }
    context->next_switch = first_after(context->piece->buffer, tsc);
    for (const struct thread_switch *last = context->next_switch; last-- > switches;)
        if (!last->records_lost) {
            walker_set_thread(context->walker, last->next);
            return;
        }
}

static void take_next_switch_within(struct pt_context *context, uint64_t ticks)
{
    uint64_t now = context->walker->tsc;
    if (now != UNKNOWN && context->next_switch < context->switches_end &&
        context->next_switch->tsc <= now + ticks)
        apply_switch(context, context->next_switch++);
}

void pt_schedule_enable(struct pt_context *context)
{
    if (context->walker->thread.tid < 0)
        take_next_switch_within(context, SLACK_TICKS);
}

void pt_schedule_kernel(struct pt_context *context, const struct node *to)
{
    const struct walker *walker = context->walker;
    const struct thread_switch *next = context->next_switch;
    if (to && to->counter->role == ROLE_TASK_SWITCH && node_is_entry(to)) {
        pt_schedule_advance(context, walker->tsc);
        if (next == context->next_switch)
            take_next_switch_within(context, TASK_SWITCH_SLACK_TICKS);
    } else if (walker->node && node_block(walker->node)->effect == EFFECT_TRAP_RETURN) {
        pt_schedule_advance(context, walker->tsc); /* a kernel without symbols */
    }
}

/* After the buffer's last trace. */
void pt_schedule_finish(struct pt_context *context)
{
    struct walker *walker = context->walker;
    const struct thread_switch *next = context->next_switch;
    if (next < context->switches_end && !next->records_lost &&
        next->next.tid != walker->thread.tid) {
        move_time_to(walker, next->tsc);
        walker->incidental = true;
        report_switch(context, EVENT_SWITCH_OUT);
        walker->incidental = false;
    }
    for (; next < context->switches_end; next++)
        if (next->records_lost)
            apply_switch(context, next);
}
