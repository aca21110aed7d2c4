#include "indexer/decode/etm/reference.h"

#include "indexer/decode/etm/code.h"

enum { SECURE_LEVEL = 0x10 };

/* A Cortex-M gives this return address when it goes from one handler straight to the next. */
#define TAIL_CHAINED 0xfffffffeU

static bool is_v4(const struct etm_reference *reference)
{
    return etm_is_v4(reference->tree.unit);
}

static void report_cycles(struct etm_reference *reference)
{
    if (reference->cycles)
        etm_flow_event(reference->flow, EVENT_CYCLES, reference->cycles);
    reference->cycles = 0;
}

static void run_held_range(struct etm_reference *reference)
{
    if (!reference->held.count)
        return;
    etm_flow_range(reference->flow, &reference->held);
    report_cycles(reference);
    if (reference->held_returns)
        etm_flow_event(reference->flow, EVENT_EXCEPTION_RETURN, UNKNOWN);
    reference->held.count = 0;
    reference->held_returns = false;
}

/* OpenCSD does this only if the instruction has a packet of its own. On a Cortex-M, an exception
 * return has finished, and just its unstacking is cut short. */
static void cancel_held_range(struct etm_reference *reference)
{
    struct etm_range *range = &reference->held;
    if (range->count &&
        (!reference->held_returns || reference->tree.unit->profile == ETM_APPLICATION)) {
        reference->next_address = range->start | (range->isa == ISA_THUMB);
        range->count = 0;
        reference->held_returns = false;
    }
    reference->cancels = false;
}

static bool set_isa(struct etm_reference *reference, ocsd_isa isa)
{
    static const enum isa names[] = {
        [ocsd_isa_arm] = ISA_A32, [ocsd_isa_thumb2] = ISA_THUMB, [ocsd_isa_aarch64] = ISA_A64};
    if (isa >= COUNT_OF(names))
        return false;
    reference->isa = names[isa];
    return true;
}

static void on_range(struct etm_reference *reference, const ocsd_generic_trace_elem *element)
{
    reference->unused_atoms -= reference->unused_atoms > 0;
    reference->lacks_address = false;
    if (unlikely(!set_isa(reference, element->isa))) {
        etm_flow_unfollowed(reference->flow, element->st_addr,
                            "Jazelle and ThumbEE code cannot be followed");
        return;
    }
    bool branch =
        element->last_i_type == OCSD_INSTR_BR || element->last_i_type == OCSD_INSTR_BR_INDIRECT;
    reference->held = (struct etm_range){
        .start = element->st_addr,
        .end = element->en_addr,
        .count = element->num_instr_range,
        .isa = reference->isa,
        .last_size = element->last_instr_sz,
        .taken = element->last_instr_exec,
        .conditional = element->last_instr_cond,
        /* In Thumb an IT block can make any branch conditional. */
        .contradicts_code = !element->last_instr_exec && !element->last_instr_cond && branch &&
                            reference->isa != ISA_THUMB,
    };
    if (reference->tree.unit->protocol == ETM_V3)
        reference->next_address =
            branch && element->last_instr_exec
                ? etm_branch_target(reference->flow->walker, reference->isa, element->st_addr)
                : element->en_addr | (reference->isa == ISA_THUMB);
}

/* To reach an exception's return address OpenCSD walks straight on, through any branch. */
static void reject_invented_range(struct etm_reference *reference)
{
    struct etm_range *range = &reference->held;
    reference->invented = range->count && etm_passes_branch(reference->flow->walker, range->isa,
                                                            range->start, range->end);
    if (!reference->invented)
        return;
    range->count = 0;
    etm_flow_stray_code(reference->flow, range->start);
}

static void on_exception(struct etm_reference *reference, const ocsd_generic_trace_elem *element)
{
    if (element->excep_data_marker)
        return;
    uint64_t ip = element->excep_ret_addr ? element->en_addr : UNKNOWN;
    enum isa isa = reference->isa;
    if (reference->next_address != UNKNOWN) {
        ip = reference->next_address & ~(uint64_t)ETM_THUMB_BIT;
        isa = reference->next_address & ETM_THUMB_BIT ? ISA_THUMB : ISA_A32;
    }
    etm_flow_exception(reference->flow, ip == TAIL_CHAINED ? UNKNOWN : ip, isa,
                       element->exception_number);
}

static void on_context(struct etm_reference *reference, const ocsd_generic_trace_elem *element)
{
    const ocsd_pe_context *given = &element->context;
    struct etm_context context = {given->ctxt_id_valid ? given->context_id : UNKNOWN,
                                  given->vmid_valid ? given->vmid : UNKNOWN, UNKNOWN};
    if (given->el_valid && given->exception_level >= ocsd_EL0)
        context.level = (uint64_t)given->exception_level |
                        (given->security_level == ocsd_sec_secure ? SECURE_LEVEL : 0);
    if (is_v4(reference))
        set_isa(reference, element->isa);
    etm_flow_context(reference->flow, &context);
}

static void on_trace_on(struct etm_reference *reference, trace_on_reason_t reason)
{
    /* Before ETMv4 an overflow has no packet of its own. */
    if (reason == TRACE_ON_OVERFLOW)
        etm_flow_break(reference->flow, ETM_OVERFLOWED, UNKNOWN);
    reference->next_address = UNKNOWN;
    etm_flow_trace_on(reference->flow,
                      reason >= TRACE_ON_EX_DEBUG ? ETM_ON_AFTER_HALT : ETM_ON_NORMALLY);
}

static void on_transaction(struct etm_flow *flow, trace_memtrans_t step)
{
    enum event_kind end = step == OCSD_MEM_TRANS_COMMIT ? EVENT_TX_COMMIT : EVENT_TX_ABORT;
    etm_flow_event(flow, step <= OCSD_MEM_TRANS_START ? EVENT_TX_BEGIN : end, UNKNOWN);
}

static void on_other(struct etm_reference *reference, const ocsd_generic_trace_elem *element)
{
    struct etm_flow *flow = reference->flow;
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        on_trace_on(reference, element->trace_on_reason);
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        on_context(reference, element);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        etm_flow_unknown_path(flow, reference->lacks_address ? UNKNOWN : element->st_addr,
                              reference->isa,
                              element->num_instr_range ? element->num_instr_range : UNKNOWN);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        reference->next_address = UNKNOWN;
        if (!reference->invented) /* else this is only where that walk ended */
            etm_flow_unreadable(flow, element->st_addr, reference->isa);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
        etm_flow_unfollowed(flow, UNKNOWN, "instructions ran at unknown addresses");
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        on_exception(reference, element);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET:
        etm_flow_event(flow, EVENT_EXCEPTION_RETURN, UNKNOWN);
        break;
    case OCSD_GEN_TRC_ELEM_TIMESTAMP:
        etm_flow_timestamp(flow, element->timestamp);
        break;
    case OCSD_GEN_TRC_ELEM_EVENT:
        etm_flow_event(flow, EVENT_MARKER,
                       element->trace_event.ev_type == EVENT_NUMBERED
                           ? element->trace_event.ev_number
                           : UNKNOWN);
        break;
    case OCSD_GEN_TRC_ELEM_MEMTRANS:
        on_transaction(flow, element->mem_trans);
        break;
    default:
        break;
    }
}

static void count_cycles(struct etm_reference *reference, const ocsd_generic_trace_elem *element)
{
    /* An ETMv4 timestamp's count is part of the next cycle count. */
    if (element->elem_type == OCSD_GEN_TRC_ELEM_TIMESTAMP && is_v4(reference))
        return;
    reference->cycles += element->cycle_count;
    /* ETMv3 reports a stall eight cycles at a time; they go with the instruction that ends it. */
    if (!reference->held.count && (element->elem_type != OCSD_GEN_TRC_ELEM_CYCLE_COUNT ||
                                   reference->tree.unit->protocol != ETM_V3))
        report_cycles(reference);
}

static void check_code_version(struct etm_reference *reference)
{
    uint64_t version = walker_code_version(reference->flow->walker);
    if (version != reference->code_version)
        etm_tree_forget_code(&reference->tree);
    reference->code_version = version;
}

static void on_element(struct etm_tree *tree, const ocsd_generic_trace_elem *element)
{
    struct etm_reference *reference = (struct etm_reference *)tree;
    ocsd_gen_trc_elem_t type = element->elem_type;
    reference->code_read = 0;
    if (unlikely(type == OCSD_GEN_TRC_ELEM_EXCEPTION || type == OCSD_GEN_TRC_ELEM_ADDR_NACC))
        reject_invented_range(reference);
    if (unlikely(type == OCSD_GEN_TRC_ELEM_EXCEPTION_RET && reference->held.count)) {
        reference->held_returns = true;
        return;
    }
    if (unlikely(reference->cancels && type != OCSD_GEN_TRC_ELEM_INSTR_RANGE))
        cancel_held_range(reference);
    run_held_range(reference);
    if (unlikely(reference->flow->phase == ETM_DONE))
        return;
    if (likely(type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)) {
        on_range(reference, element);
    } else {
        on_other(reference, element);
        check_code_version(reference);
    }
    if (unlikely(element->has_cc))
        count_cycles(reference, element);
    if (unlikely(type == OCSD_GEN_TRC_ELEM_EO_TRACE))
        report_cycles(reference);
}

/* OpenCSD drops atoms in silence while it has no address. */
static void end_packet(struct etm_tree *tree)
{
    struct etm_reference *reference = (struct etm_reference *)tree;
    if (reference->cancels)
        cancel_held_range(reference);
    if (tree->unit->protocol != ETM_V3)
        run_held_range(reference);
    if (reference->unused_atoms)
        etm_flow_stray_branch(reference->flow, false);
    reference->lacks_address |= reference->unused_atoms > 0;
    reference->unused_atoms = 0;
    if (reference->packet_address != UNKNOWN)
        reference->next_address = reference->packet_address;
    reference->packet_address = UNKNOWN;
}

static void see_v4_packet(struct etm_reference *reference, const ocsd_etmv4_i_pkt *packet)
{
    if (packet->type >= ETM4_PKT_I_ATOM_F6 && packet->type <= ETM4_PKT_I_ATOM_F3 &&
        !etm_speculation_depth(reference->tree.unit))
        reference->unused_atoms = packet->atom.num;
    if (packet->type >= ETM4_PKT_I_ADDR_CTXT_L_32IS0 && packet->type <= ETM4_PKT_I_ADDR_L_64IS1)
        reference->lacks_address = false;
}

/* ETMv3 has no return address in an exception: it is where the next instruction would have been. */
static void see_v3_packet(struct etm_reference *reference, ocsd_etmv3_pkt *packet)
{
    if (packet->type == ETM3_PKT_BRANCH_ADDRESS || packet->type == ETM3_PKT_I_SYNC ||
        packet->type == ETM3_PKT_I_SYNC_CYCLE)
        reference->packet_address = packet->addr.val | (packet->curr_isa == ocsd_isa_thumb2);
    reference->cancels = packet->exception.bits.present && packet->exception.bits.cancel;
    packet->exception.bits.cancel = false;
}

static void see_packet(struct etm_tree *tree, void *packet)
{
    end_packet(tree);
    if (etm_is_v4(tree->unit))
        see_v4_packet((struct etm_reference *)tree, packet);
    else if (tree->unit->protocol == ETM_V3)
        see_v3_packet((struct etm_reference *)tree, packet);
}

static void on_break(struct etm_tree *tree, enum etm_break cause, uint64_t bytes)
{
    struct etm_reference *reference = (struct etm_reference *)tree;
    run_held_range(reference);
    reference->next_address = UNKNOWN;
    etm_flow_break(reference->flow, cause, bytes);
}

static size_t read_code(struct etm_tree *tree, uint64_t address, uint8_t *out, size_t size)
{
    struct etm_reference *reference = (struct etm_reference *)tree;
    if (reference->code_read > ETM_MAX_STRAIGHT_CODE_BYTES)
        return 0;
    size_t got = etm_read_code(reference->flow->walker, reference->isa, address, out, size);
    reference->code_read += got;
    return got;
}

bool etm_reference_open(struct etm_reference *reference, struct etm_flow *flow, struct error *error)
{
    static const struct etm_tree_observer observer = {on_element, read_code, see_packet, end_packet,
                                                      on_break};
    const struct etm_unit *unit = &flow->settings->unit;
    *reference = (struct etm_reference){.flow = flow,
                                        .isa = etm_is_v4(unit) ? ISA_A64 : ISA_A32,
                                        .code_version = walker_code_version(flow->walker),
                                        .next_address = UNKNOWN,
                                        .packet_address = UNKNOWN};
    return etm_tree_open(&reference->tree, unit, &observer, error);
}
