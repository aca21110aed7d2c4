#include "indexer/decode/etm/flow.h"

#include "indexer/decode/etm/code.h"
#include "indexer/decode/etm/switches.h"

enum {
    /* On damaged trace OpenCSD can walk a whole binary in search of one address. */
    MAX_STRAIGHT_CODE_BYTES = 1 << 20,
    SECURE_LEVEL = 0x10,
    ASID_BITS = 8,
};

/* A Cortex-M gives this return address when it goes from one handler straight to the next. */
#define TAIL_CHAINED 0xfffffffeU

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

static void check_code_version(struct etm_flow *flow)
{
    uint64_t version = walker_code_version(flow->walker);
    if (version != flow->code_version)
        etm_tree_forget_code(&flow->tree);
    flow->code_version = version;
}

static void set_time(struct etm_flow *flow, uint64_t tsc)
{
    flow->tsc = tsc;
    walker_set_time(flow->walker, tsc);
    check_code_version(flow);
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
    if (flow->on_reason == TRACE_ON_OVERFLOW)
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
        [TRACE_ON_NORMAL] = "tracing was off or filtered out before this point",
        [TRACE_ON_OVERFLOW] = "tracing restarted after an overflow",
        [TRACE_ON_EX_DEBUG] = "tracing restarted after a debug halt",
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

static inline bool arrive(struct etm_flow *flow, uint64_t ip, enum isa isa)
{
    /* After a Q element OpenCSD calls every branch taken. */
    const struct etm_range *last = &flow->last;
    bool taken = last->taken && !(last->conditional && ip == last->end);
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

static inline void run_held_range(struct etm_flow *flow)
{
    const struct etm_range *range = &flow->held;
    if (!range->count)
        return;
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
    flow->held.count = 0;
    if (unlikely(range->contradicts_code))
        add_gap(flow, EVENT_MISMATCH, range->end - range->last_size, UNKNOWN,
                "the trace does not take an unconditional branch: the code is not what ran");
}

static inline bool set_isa(struct etm_flow *flow, ocsd_isa isa)
{
    static const enum isa names[] = {
        [ocsd_isa_arm] = ISA_A32, [ocsd_isa_thumb2] = ISA_THUMB, [ocsd_isa_aarch64] = ISA_A64};
    if (isa >= COUNT_OF(names))
        return false;
    flow->isa = names[isa];
    return true;
}

static void on_range(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    if (unlikely(!set_isa(flow, element->isa))) {
        resume(flow, element->st_addr);
        add_gap(flow, EVENT_UNKNOWN_PATH, element->st_addr, UNKNOWN,
                "Jazelle and ThumbEE code cannot be followed");
        return;
    }
    bool branch =
        element->last_i_type == OCSD_INSTR_BR || element->last_i_type == OCSD_INSTR_BR_INDIRECT;
    flow->held = (struct etm_range){
        .start = element->st_addr,
        .end = element->en_addr,
        .count = element->num_instr_range,
        .isa = flow->isa,
        .last_size = element->last_instr_sz,
        .taken = element->last_instr_exec,
        .conditional = element->last_instr_cond,
        /* In Thumb an IT block can make any branch conditional. */
        .contradicts_code = !element->last_instr_exec && !element->last_instr_cond && branch &&
                            flow->isa != ISA_THUMB,
    };
}

/* To reach an exception's return address OpenCSD walks straight on, through any branch. */
static void reject_invented_range(struct etm_flow *flow)
{
    struct etm_range *range = &flow->held;
    flow->invented =
        range->count && etm_passes_branch(flow->walker, range->isa, range->start, range->end);
    if (!flow->invented)
        return;
    range->count = 0;
    resume(flow, range->start);
    add_gap(flow, EVENT_MISMATCH, range->start, UNKNOWN,
            "the code does not lead to the next address in the trace");
}

static void on_unreadable(struct etm_flow *flow, uint64_t ip)
{
    if (flow->invented) /* this is only where that walk ended */
        return;
    resume(flow, ip);
    /* The walker knows why there is no code. */
    if (reporting(flow) && arrive(flow, ip, flow->isa))
        add_gap(flow, EVENT_MISMATCH, ip, UNKNOWN, "no branch follows in the readable code");
    flow->place = ETM_AFTER_GAP;
    flow->last_gap.message = NULL;
}

static bool is_readable(const struct etm_flow *flow, uint64_t ip)
{
    uint8_t code[2];
    return ip != UNKNOWN && walker_read(flow->walker, ip, code, sizeof code) == sizeof code;
}

static void on_exception(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    const struct etm_range *last = &flow->last;
    if (element->excep_data_marker)
        return;
    uint64_t ip = element->excep_ret_addr ? element->en_addr : UNKNOWN;
    if (ip == TAIL_CHAINED)
        ip = UNKNOWN;
    resume(flow, ip);
    if (flow->place == ETM_AFTER_RANGE && last->taken && (ip == UNKNOWN || ip == last->end) &&
        etm_is_system_call(flow->walker, last->isa, last->end - last->last_size)) {
        /* The instruction itself enters the handler. */
        ip = last->end;
        add_event(flow, EVENT_INTERRUPT, ip, element->exception_number);
        flow->last.conditional = false;
    } else if (reporting(flow)) {
        if (is_readable(flow, ip))
            arrive(flow, ip, flow->isa);
        walker_interrupt(flow->walker, ip, element->exception_number);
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
        check_code_version(flow);
        if (flow->place == ETM_AFTER_GAP && flow->last_gap.message && !flow->awaits_thread)
            deliver(flow, &flow->last_gap);
    }
    settle_thread(flow);
}

static void note_change(struct etm_flow *flow, enum event_kind kind, uint64_t *state,
                        uint64_t value)
{
    if (value != *state)
        add_event(flow, kind, UNKNOWN, value);
    *state = value;
}

static void on_context(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    const ocsd_pe_context *context = &element->context;
    if (etm_is_v4(&flow->settings->unit))
        set_isa(flow, element->isa);
    if (flow->settings->scope != ETM_CORE) {
        enum etm_tid_field field = etm_tid_field(&flow->settings->unit);
        if (field == ETM_TID_IN_VMID && context->vmid_valid)
            switch_thread(flow, context->vmid);
        else if (field == ETM_TID_IN_CONTEXT_ID && context->ctxt_id_valid)
            switch_thread(flow, context->context_id);
    }
    if (context->ctxt_id_valid)
        note_change(flow, EVENT_CONTEXT, &flow->context_id, context->context_id);
    if (context->vmid_valid)
        note_change(flow, EVENT_VMID, &flow->vmid, context->vmid);
    if (context->el_valid && context->exception_level >= ocsd_EL0)
        note_change(flow, EVENT_EXCEPTION_LEVEL, &flow->level,
                    (uint64_t)context->exception_level |
                        (context->security_level == ocsd_sec_secure ? SECURE_LEVEL : 0));
}

static void add_overflow(struct etm_flow *flow)
{
    add_gap(flow, EVENT_OVERFLOW, UNKNOWN, UNKNOWN, "the trace unit's buffer overflowed");
}

static void add_bad_packet(struct etm_flow *flow)
{
    add_gap(flow, EVENT_BAD_PACKET, UNKNOWN, UNKNOWN,
            "bad packet; decoding goes on at the next sync point");
}

static void on_no_sync(struct etm_flow *flow, unsync_info_t cause)
{
    settle_trace_on(flow, UNKNOWN);
    if (flow->tree.just_synced) /* the decoder's start, whose cause the tree has reported */
        return;
    if (cause == UNSYNC_OVERFLOW)
        add_overflow(flow);
    else if (cause == UNSYNC_DISCARD)
        add_gap(flow, EVENT_NO_SYNC, UNKNOWN, UNKNOWN, "the trace unit discarded trace");
    else
        add_bad_packet(flow);
}

static void on_trace_on(struct etm_flow *flow, trace_on_reason_t reason)
{
    settle_trace_on(flow, UNKNOWN);
    /* Before ETMv4 an overflow has no packet of its own. */
    if (reason == TRACE_ON_OVERFLOW && !etm_is_v4(&flow->settings->unit))
        add_overflow(flow);
    /* Only now is it clear that the handler was not traced. */
    if (flow->place == ETM_AFTER_EXCEPTION && flow->settings->scope != ETM_USER_THREADS)
        add_event(flow, EVENT_DISABLED, UNKNOWN, UNKNOWN);
    if (reporting(flow))
        walker_stop(flow->walker);
    flow->turned_on = true;
    flow->on_reason = MIN_OF(reason, TRACE_ON_EX_DEBUG);
}

static void on_timestamp(struct etm_flow *flow, uint64_t timestamp)
{
    if (timestamp) { /* 0: the counter is off */
        report_switch_out(flow, timestamp);
        set_time(flow, timestamp);
    }
    add_event(flow, EVENT_TIMESTAMP, UNKNOWN, timestamp);
}

static void on_unknown_path(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    resume(flow, element->st_addr);
    if (reporting(flow) && flow->place == ETM_AFTER_RANGE && is_readable(flow, element->st_addr))
        arrive(flow, element->st_addr, flow->isa);
    add_gap(flow, EVENT_UNKNOWN_PATH, element->st_addr,
            element->num_instr_range ? element->num_instr_range : UNKNOWN,
            "a Q element counts instructions without giving their path");
}

static void on_transaction(struct etm_flow *flow, trace_memtrans_t step)
{
    enum event_kind end = step == OCSD_MEM_TRANS_COMMIT ? EVENT_TX_COMMIT : EVENT_TX_ABORT;
    add_event(flow, step <= OCSD_MEM_TRANS_START ? EVENT_TX_BEGIN : end, UNKNOWN, UNKNOWN);
}

static void on_other(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        on_no_sync(flow, element->unsync_eot_info);
        break;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        on_trace_on(flow, element->trace_on_reason);
        break;
    case OCSD_GEN_TRC_ELEM_EO_TRACE:
        if (element->unsync_eot_info == UNSYNC_OVERFLOW && flow->place != ETM_AFTER_GAP)
            add_overflow(flow);
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        on_context(flow, element);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        on_unknown_path(flow, element);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        on_unreadable(flow, element->st_addr);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        resume(flow, UNKNOWN);
        add_gap(flow, EVENT_UNKNOWN_PATH, UNKNOWN, UNKNOWN,
                "instructions ran at unknown addresses");
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        on_exception(flow, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        add_event(flow, EVENT_EXCEPTION_RETURN, UNKNOWN, UNKNOWN);
        break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        on_timestamp(flow, element->timestamp);
        break;
    case OCSD_GEN_TRC_ELEM_EVENT:
        add_event(flow, EVENT_MARKER, UNKNOWN,
                  element->trace_event.ev_type == EVENT_NUMBERED ? element->trace_event.ev_number
                                                                 : UNKNOWN);
        break;
    case OCSD_GEN_TRC_ELEM_MEMTRANS:
        on_transaction(flow, element->mem_trans);
        break;
    default:
        break;
    }
}

static void report_cycles(struct etm_flow *flow)
{
    run_held_range(flow);
    if (flow->cycles)
        add_event(flow, EVENT_CYCLES, UNKNOWN, flow->cycles);
    flow->cycles = 0;
}

static void count_cycles(struct etm_flow *flow, const ocsd_generic_trace_elem *element)
{
    /* An ETMv4 timestamp's count is part of the next cycle count. */
    if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP && etm_is_v4(&flow->settings->unit))
        return;
    flow->cycles += element->cycle_count;
    /* ETMv3 reports a stall eight cycles at a time; they go with the instruction that ends it. */
    if (element->elem_type != OCSD_GEN_TRC_ELEM_CYCLE_COUNT ||
        flow->settings->unit.protocol != ETM_V3)
        report_cycles(flow);
}

static ocsd_datapath_resp_t on_element(const void *context, ocsd_trc_index_t packet, uint8_t id,
                                       const ocsd_generic_trace_elem *element)
{
    struct etm_flow *flow = (struct etm_flow *)context;
    ocsd_gen_trc_elem_t type = element->elem_type;
    (void)packet, (void)id;
    flow->code_read = 0;
    if (unlikely(type == OCSD_GEN_TRC_ELEM_EXCEPTION || type == OCSD_GEN_TRC_ELEM_ADDR_NACC))
        reject_invented_range(flow);
    run_held_range(flow);
    if (unlikely(flow->phase == ETM_DONE))
        return OCSD_RESP_CONT;
    if (likely(type == OCSD_GEN_TRC_ELEM_INSTR_RANGE))
        on_range(flow, element);
    else
        on_other(flow, element);
    if (unlikely(element->has_cc))
        count_cycles(flow, element);
    return OCSD_RESP_CONT;
}

static void on_break(void *context, enum etm_break cause, uint64_t bytes)
{
    struct etm_flow *flow = context;
    run_held_range(flow);
    settle_trace_on(flow, UNKNOWN);
    if (cause == ETM_BAD_STREAM)
        add_bad_packet(flow);
    else if (cause == ETM_BARRIER)
        add_gap(flow, EVENT_NO_SYNC, UNKNOWN, UNKNOWN, "a barrier marks trace that the sink lost");
    else if (flow->place != ETM_AFTER_GAP)
        add_gap(flow, EVENT_NO_SYNC, UNKNOWN, bytes,
                "trace before the first sync point was skipped, as after a buffer wraps");
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint32_t size, uint8_t *out)
{
    struct etm_flow *flow = (struct etm_flow *)context;
    (void)space;
    if (flow->code_read > MAX_STRAIGHT_CODE_BYTES)
        return 0;
    size_t got = etm_read_code(flow->walker, flow->isa, address, out, size);
    flow->code_read += got;
    return (uint32_t)got;
}

bool etm_flow_open(struct etm_flow *flow, const struct recording *recording,
                   const struct piece *piece, struct walker *walker, struct error *error)
{
    const struct etm_stretch *settings = etm_stretch_of(piece->buffer, piece->stretch);
    bool threads = settings->scope != ETM_CORE;
    *flow = (struct etm_flow){
        .phase = piece->start ? ETM_WARMING_UP : ETM_REPORTING,
        .tree = {.unit = &settings->unit,
                 .context = flow,
                 .on_element = on_element,
                 .read_code = read_code,
                 .on_break = on_break},
        .recording = recording,
        .piece = piece,
        .tsc = UNKNOWN,
        .settings = settings,
        .walker = walker,
        .follows_trace = threads && (piece->stretch != piece->buffer->stretches.data ||
                                     recording->buffers.count > 1),
        .isa = etm_is_v4(&settings->unit) ? ISA_A64 : ISA_A32,
        .context_id = UNKNOWN,
        .vmid = UNKNOWN,
        .level = UNKNOWN,
        .thread = settings->thread,
        .awaits_thread = threads && etm_tid_field(&settings->unit) != ETM_NO_TID,
    };
    if (settings->thread.tid != -1)
        walker_set_thread(walker, settings->thread);
    /* A thread's runs on different cores are put in order by time, so each needs one at once. */
    if (threads && !piece->start && etm_has_timestamps(&settings->unit) && piece->tsc)
        walker_set_time(walker, flow->tsc = piece->tsc);
    flow->code_version = walker_code_version(walker);
    return etm_tree_open(&flow->tree, error);
}

void etm_flow_finish(struct etm_flow *flow)
{
    etm_tree_finish(&flow->tree);
    report_cycles(flow);
    settle_trace_on(flow, UNKNOWN);
    report_switch_out(flow, UNKNOWN);
    settle_thread(flow);
}

void etm_flow_close(struct etm_flow *flow)
{
    etm_tree_close(&flow->tree);
    vec_free(&flow->waiting);
}
