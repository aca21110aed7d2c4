#include "indexer/decode/etm/flow.h"

#include "indexer/decode/etm/code.h"
#include "indexer/decode/etm/switches.h"

enum { ASID_BITS = 8 };

static bool reporting(const struct etm_flow *flow)
{
    return flow->phase == ETM_REPORTING;
}

static void deliver(struct etm_flow *flow, const struct etm_notice *notice)
{
    if (!reporting(flow))
        return;
    if (flow->awaits_thread)
        vec_push(&flow->waiting, *notice);
    else if (notice->message)
        walker_gap(flow->walker, notice->kind, notice->ip, notice->value, "%s", notice->message);
    else
        walker_event(flow->walker, notice->kind, notice->ip, notice->value);
}

static void settle_thread(struct etm_flow *flow)
{
    flow->awaits_thread = false;
    vec_each (notice, &flow->waiting)
        deliver(flow, notice);
    vec_free(&flow->waiting);
}

static void add_event(struct etm_flow *flow, enum event_kind kind, uint64_t ip, uint64_t value)
{
    deliver(flow, &(struct etm_notice){kind, ip, value, NULL});
}

static void add_gap(struct etm_flow *flow, enum event_kind kind, uint64_t ip, uint64_t value,
                    const char *message)
{
    flow->last_gap = (struct etm_notice){kind, ip, value, message};
    flow->place = ETM_AFTER_GAP;
    deliver(flow, &flow->last_gap);
}

static void set_time(struct etm_flow *flow, uint64_t tsc)
{
    flow->tsc = tsc;
    walker_set_time(flow->walker, tsc);
}

/* Reports it if the thread, having stopped at an exception, left the CPU before `until`. */
static void report_switch_out(struct etm_flow *flow, uint64_t until)
{
    if (flow->place != ETM_AFTER_EXCEPTION || flow->switched_out)
        return;
    uint64_t tsc = etm_switch_out_time(flow->recording, flow->piece, flow->thread.tid, flow->tsc);
    if (tsc >= until)
        return;
    set_time(flow, tsc);
    add_event(flow, EVENT_SWITCH_OUT, UNKNOWN, (uint64_t)flow->piece->buffer->cpu);
    flow->switched_out = true;
}

static void report_switch_in(struct etm_flow *flow)
{
    if (flow->switched_out ||
        (flow->place == ETM_AT_START && flow->tsc != UNKNOWN &&
         etm_starts_with_switch(flow->recording, flow->piece, flow->thread.tid, flow->tsc)))
        add_event(flow, EVENT_SWITCH_IN, UNKNOWN, (uint64_t)flow->piece->buffer->cpu);
    flow->switched_out = false;
}

static bool trace_on_loses_nothing(const struct etm_flow *flow, uint64_t ip)
{
    bool user_threads = flow->settings->scope == ETM_USER_THREADS;
    if (flow->on_reason == ETM_ON_AFTER_OVERFLOW)
        return false;
    if (flow->place == ETM_AT_START)
        return user_threads || !flow->follows_trace;
    return flow->place == ETM_AFTER_EXCEPTION &&
           (user_threads || (ip != UNKNOWN && ip == flow->return_address));
}

/* `ip` is where the trace goes on, if that is known. */
static void settle_trace_on(struct etm_flow *flow, uint64_t ip)
{
    static const char *const causes[] = {
        [ETM_ON_NORMALLY] = "tracing was off or filtered out before this point",
        [ETM_ON_AFTER_OVERFLOW] = "tracing restarted after an overflow",
        [ETM_ON_AFTER_HALT] = "tracing restarted after a debug halt",
    };
    if (!flow->turned_on)
        return;
    flow->turned_on = false;
    if (trace_on_loses_nothing(flow, ip))
        add_event(flow, EVENT_ENABLED, ip, flow->on_reason);
    else
        add_gap(flow, EVENT_TRACE_ON, ip, flow->on_reason, causes[flow->on_reason]);
}

/* Reports what is left to say before execution goes on at `ip`. */
static void resume(struct etm_flow *flow, uint64_t ip)
{
    settle_thread(flow);
    report_switch_in(flow);
    if (flow->place == ETM_AT_START && flow->follows_trace && !flow->turned_on)
        add_gap(flow, EVENT_NO_SYNC, ip, UNKNOWN, "this part of the trace starts in mid-run");
    settle_trace_on(flow, ip);
}

/* Whether the code from the walker's place can lead there. */
static bool can_lead_to(const struct walker *walker, uint64_t ip, bool taken)
{
    const struct node *node = walker->node;
    if (!node)
        return true;
    const struct block *block = node_block(node);
    if (walker->done < block->count || block->flow == FLOW_NEXT || !taken)
        return ip == walker_ip(walker);
    return block->flow != FLOW_DIRECT || ip == block_target(block, node_place(node)->ip);
}

static bool arrive(struct etm_flow *flow, uint64_t ip, enum isa isa)
{
    /* A Q element does not say whether its last branch was taken. */
    const struct etm_range *last = &flow->last;
    bool taken = last->taken && !(last->conditional && ip == last->end);
    if (unlikely(!can_lead_to(flow->walker, ip, taken)))
        walker_gap(flow->walker, EVENT_MISMATCH, ip, UNKNOWN,
                   "the trace names a place that the code does not lead to; is the binary right?");
    return walker_arrive(flow->walker, ip, isa, taken);
}

void etm_flow_next_phase(struct etm_flow *flow)
{
    settle_thread(flow);
    if (reporting(flow))
        walker_stop(flow->walker);
    flow->near_border = false;
    flow->phase++;
}

bool etm_flow_arrive_plainly(struct etm_flow *flow, uint64_t ip, enum isa isa)
{
    return reporting(flow) && flow->place == ETM_AFTER_RANGE && !flow->turned_on &&
           !flow->near_border && arrive(flow, ip, isa);
}

void etm_flow_range(struct etm_flow *flow, const struct etm_range *range)
{
    if (unlikely(flow->place != ETM_AFTER_RANGE || flow->turned_on)) {
        resume(flow, range->start);
    } else if (unlikely(flow->near_border)) {
        if (reporting(flow))
            arrive(flow, range->start, range->isa);
        etm_flow_next_phase(flow);
    }
    if (reporting(flow) && arrive(flow, range->start, range->isa))
        walker_execute(flow->walker, range->count);
    flow->place = ETM_AFTER_RANGE;
    flow->last = *range;
    if (unlikely(range->contradicts_code))
        add_gap(flow, EVENT_MISMATCH, range->end - range->last_size, UNKNOWN,
                "the trace does not take an unconditional branch: the code is not what ran");
}

void etm_flow_stray_code(struct etm_flow *flow, uint64_t ip)
{
    resume(flow, ip);
    add_gap(flow, EVENT_MISMATCH, ip, UNKNOWN,
            "the code does not lead to the next address in the trace");
}

void etm_flow_stray_branch(struct etm_flow *flow, bool lost_returns)
{
    if (flow->place == ETM_AT_START || flow->place == ETM_AFTER_GAP)
        return;
    resume(flow, UNKNOWN);
    if (lost_returns)
        add_gap(flow, EVENT_MISSING_CODE, UNKNOWN, UNKNOWN,
                "a return goes back to a call made during a gap");
    else
        add_gap(flow, EVENT_MISMATCH, UNKNOWN, UNKNOWN,
                "the trace has an outcome where the code needs an address; is the binary right?");
}

void etm_flow_unreadable(struct etm_flow *flow, uint64_t ip, enum isa isa)
{
    resume(flow, ip);
    /* The walker knows why there is no code. */
    if (reporting(flow) && arrive(flow, ip, isa))
        add_gap(flow, EVENT_MISMATCH, ip, UNKNOWN, "no branch follows in the readable code");
    flow->place = ETM_AFTER_GAP;
    flow->last_gap.message = NULL;
}

static bool is_readable(const struct etm_flow *flow, uint64_t ip)
{
    uint8_t code[2];
    return ip != UNKNOWN && walker_read(flow->walker, ip, code, sizeof code) == sizeof code;
}

static enum exception_numbering numbering_of(const struct etm_unit *unit)
{
    if (unit->profile == ETM_APPLICATION)
        return etm_is_v4(unit) ? EXCEPTIONS_ETM4 : EXCEPTIONS_ETM3;
    return etm_is_v4(unit) ? EXCEPTIONS_ETM4_M : EXCEPTIONS_ETM3_M;
}

void etm_flow_exception(struct etm_flow *flow, uint64_t ip, enum isa isa, uint64_t number)
{
    const struct etm_range *last = &flow->last;
    uint64_t code = exception_code(numbering_of(&flow->settings->unit), number);
    resume(flow, ip);
    if (flow->place == ETM_AFTER_RANGE && last->taken && (ip == UNKNOWN || ip == last->end) &&
        etm_is_system_call(flow->walker, last->isa, last->end - last->last_size)) {
        /* The instruction itself enters the handler. */
        ip = last->end;
        add_event(flow, EVENT_INTERRUPT, ip, code);
        flow->last.conditional = false;
    } else if (reporting(flow)) {
        if (is_readable(flow, ip))
            arrive(flow, ip, isa);
        walker_interrupt(flow->walker, ip, code);
    }
    if (flow->settings->scope == ETM_USER_THREADS)
        add_event(flow, EVENT_DISABLED, UNKNOWN, UNKNOWN);
    flow->place = ETM_AFTER_EXCEPTION;
    flow->return_address = ip;
}

static struct thread_ref thread_with_id(const struct etm_flow *flow, uint32_t id)
{
    const struct etm_stretch *settings = flow->settings;
    struct thread_ref ref = {-1, (int32_t)(id & INT32_MAX)};
    /* No user code runs as the idle task: the kernel does not fill in the register. */
    if (id == 0 && settings->scope == ETM_USER_THREADS)
        return settings->thread;
    const struct recording_thread *thread = recording_thread(flow->recording, ref);
    if (!thread && !etm_is_v4(&settings->unit)) /* 32-bit Linux shares it with the ASID */
        thread =
            recording_thread(flow->recording, (struct thread_ref){-1, (int32_t)(id >> ASID_BITS)});
    return thread ? thread->ref : ref;
}

static void switch_thread(struct etm_flow *flow, uint32_t id)
{
    struct thread_ref thread = thread_with_id(flow, id);
    if (thread.tid != flow->thread.tid || thread.pid != flow->thread.pid) {
        report_switch_out(flow, UNKNOWN);
        /* What is lost between two threads may belong to either. */
        if (flow->turned_on && !flow->awaits_thread && !trace_on_loses_nothing(flow, UNKNOWN))
            settle_trace_on(flow, UNKNOWN);
        flow->thread = thread;
        walker_set_thread(flow->walker, thread);
        if (flow->place == ETM_AFTER_GAP && flow->last_gap.message && !flow->awaits_thread)
            deliver(flow, &flow->last_gap);
    }
    settle_thread(flow);
}

static void note_change(struct etm_flow *flow, enum event_kind kind, uint64_t *state,
                        uint64_t value)
{
    if (value == UNKNOWN || value == *state)
        return;
    add_event(flow, kind, UNKNOWN, value);
    *state = value;
}

void etm_flow_context(struct etm_flow *flow, const struct etm_context *context)
{
    enum etm_tid_field field = etm_tid_field(&flow->settings->unit);
    uint64_t id = field == ETM_TID_IN_VMID ? context->vmid : context->context_id;
    if (flow->settings->scope != ETM_CORE && field != ETM_NO_TID && id != UNKNOWN)
        switch_thread(flow, (uint32_t)id);
    note_change(flow, EVENT_CONTEXT, &flow->context.context_id, context->context_id);
    note_change(flow, EVENT_VMID, &flow->context.vmid, context->vmid);
    note_change(flow, EVENT_EXCEPTION_LEVEL, &flow->context.level, context->level);
}

void etm_flow_trace_on(struct etm_flow *flow, enum etm_on_reason reason)
{
    settle_trace_on(flow, UNKNOWN);
    /* Only now is it clear that the handler was not traced. */
    if (flow->place == ETM_AFTER_EXCEPTION && flow->settings->scope != ETM_USER_THREADS)
        add_event(flow, EVENT_DISABLED, UNKNOWN, UNKNOWN);
    if (reporting(flow))
        walker_stop(flow->walker);
    flow->turned_on = true;
    flow->on_reason = flow->overflowed ? ETM_ON_AFTER_OVERFLOW : reason;
    flow->overflowed = false;
}

void etm_flow_timestamp(struct etm_flow *flow, uint64_t timestamp)
{
    if (timestamp) { /* 0: the counter is off */
        report_switch_out(flow, timestamp);
        set_time(flow, timestamp);
    }
    add_event(flow, EVENT_TIMESTAMP, UNKNOWN, timestamp);
}

void etm_flow_event(struct etm_flow *flow, enum event_kind kind, uint64_t value)
{
    add_event(flow, kind, UNKNOWN, value);
}

void etm_flow_unknown_path(struct etm_flow *flow, uint64_t ip, enum isa isa, uint64_t instructions)
{
    resume(flow, ip);
    if (reporting(flow) && flow->place == ETM_AFTER_RANGE && is_readable(flow, ip))
        arrive(flow, ip, isa);
    add_gap(flow, EVENT_UNKNOWN_PATH, ip, instructions,
            "a Q element counts instructions without giving their path");
}

void etm_flow_unfollowed(struct etm_flow *flow, uint64_t ip, const char *message)
{
    resume(flow, ip);
    add_gap(flow, EVENT_UNKNOWN_PATH, ip, UNKNOWN, message);
}

void etm_flow_break(struct etm_flow *flow, enum etm_break cause, uint64_t bytes)
{
    static const struct etm_notice gaps[] = {
        [ETM_SKIPPED] = {EVENT_NO_SYNC, .message = "trace before the first sync point was skipped, "
                                                   "as after a buffer wraps"},
        [ETM_BARRIER] = {EVENT_NO_SYNC, .message = "a barrier marks trace that the sink lost"},
        [ETM_OVERFLOWED] = {EVENT_OVERFLOW, .message = "the trace unit's buffer overflowed"},
        [ETM_DISCARDED] = {EVENT_NO_SYNC, .message = "the trace unit discarded trace"},
        [ETM_BAD_STREAM] = {EVENT_BAD_PACKET,
                            .message = "bad packet; decoding goes on at the next sync point"},
    };
    settle_trace_on(flow, UNKNOWN);
    if (cause == ETM_SKIPPED && flow->place == ETM_AFTER_GAP)
        return;
    flow->overflowed = cause == ETM_OVERFLOWED;
    add_gap(flow, gaps[cause].kind, UNKNOWN, bytes, gaps[cause].message);
}

void etm_flow_open(struct etm_flow *flow, const struct recording *recording,
                   const struct piece *piece, struct walker *walker)
{
    const struct etm_stretch *settings = etm_stretch_of(piece->buffer, piece->stretch);
    bool threads = settings->scope != ETM_CORE;
    *flow = (struct etm_flow){
        .phase = piece->start ? ETM_WARMING_UP : ETM_REPORTING,
        .recording = recording,
        .piece = piece,
        .tsc = UNKNOWN,
        .settings = settings,
        .walker = walker,
        .follows_trace = threads && (piece->stretch != piece->buffer->stretches.data ||
                                     recording->buffers.count > 1),
        .context = {UNKNOWN, UNKNOWN, UNKNOWN},
        .thread = settings->thread,
        .awaits_thread = threads && etm_tid_field(&settings->unit) != ETM_NO_TID,
    };
    if (settings->thread.tid != -1)
        walker_set_thread(walker, settings->thread);
    /* A thread's runs on different cores are put in order by time, so each needs one at once. */
    if (threads && !piece->start && etm_has_timestamps(&settings->unit) && piece->tsc)
        walker_set_time(walker, flow->tsc = piece->tsc);
}

void etm_flow_finish(struct etm_flow *flow)
{
    settle_trace_on(flow, UNKNOWN);
    report_switch_out(flow, UNKNOWN);
    settle_thread(flow);
}

void etm_flow_close(struct etm_flow *flow)
{
    vec_free(&flow->waiting);
}
