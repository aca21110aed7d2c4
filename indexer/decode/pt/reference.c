/* Decodes PT with libipt's block decoder, as the reference for tracedb's own. The path and the
 * events are libipt's. Its clock runs ahead with its reading, so the time comes from a second
 * reader that is kept level with the path. After an error it can go on only at the next PSB. */
#include <intel-pt.h>

#include "indexer/decode/pt/context.h"

struct reference {
    struct pt_context context;
    struct pt_block_decoder *decoder;
    uint64_t outcomes;    /* left in the second reader's last TNT packet */
    bool taken;           /* the last branch */
    bool finished;        /* the second reader is at the piece's end */
    bool damaged;         /* or at an invalid packet, past which libipt would only be guessing */
    uint64_t power_entry; /* which libipt reports before it has reached the place; or UNKNOWN */
    uint64_t direct_blocks, seen;
};

static int read_code(uint8_t *out, size_t size, const struct pt_asid *asid, uint64_t ip,
                     void *walker)
{
    (void)asid;
    size_t got = walker_read(walker, ip, out, size);
    return got ? (int)got : -pte_nomap;
}

static bool is_frequency(const struct packet *packet)
{
    return packet->kind == PACKET_EVENT && packet->event == EVENT_FREQUENCY;
}

/* libipt reports a CBR packet as soon as it has read it, which can be segments too early. */
static struct packet next_packet(struct pt_context *context)
{
    struct packet packet = packet_next(&context->reader);
    if (packet.kind == PACKET_MODE_EXEC)
        context->next_isa = (enum isa)packet.value;
    else if (is_frequency(&packet))
        pt_report_event(context, EVENT_FREQUENCY, UNKNOWN, packet.value);
    return packet;
}

/* Moves the second reader past the next packet of a kind, unless a branch's packet comes first. */
static struct packet pass_packet(struct reference *state, enum packet_kind kind)
{
    struct packet_reader ahead = state->context.reader;
    struct packet packet;
    while ((packet = packet_next(&ahead)).kind != kind || is_frequency(&packet))
        if (packet.kind < PACKET_MODE_EXEC && packet.kind != PACKET_FUP)
            return (struct packet){0};
    while (next_packet(&state->context).start != packet.start)
        ;
    return packet;
}

/* Keeps the second reader level with a branch that has just been executed. */
static void pass_branch(struct reference *state, const struct block *block)
{
    state->taken = block->flow != FLOW_NEXT;
    if (!block->conditional && block->flow < FLOW_INDIRECT)
        return;
    state->direct_blocks = 0;
    bool deferred = state->outcomes != NO_OUTCOMES;
    if (!deferred) {
        struct packet tnt = pass_packet(state, PACKET_TNT);
        if (!tnt.kind && !pass_packet(state, PACKET_TIP).kind)
            return;
        pt_apply_time(&state->context);
        if (!tnt.kind)
            return;
        state->outcomes = tnt.value;
    }
    if (!block->conditional && !(block->class == CLASS_RETURN && state->outcomes & 1)) {
        pass_packet(state, PACKET_TIP);
        return;
    }
    state->taken = state->outcomes & 1;
    state->outcomes >>= 1;
}

static bool arrive(struct reference *state, uint64_t ip)
{
    struct walker *walker = state->context.walker;
    if (!walker->node || walker_at_branch(walker) || walker_ip(walker) != ip) {
        if (state->taken)
            pt_take_tip(&state->context, ip);
        else
            pt_branch_to(&state->context, ip, false);
    }
    state->taken = false;
    return walker->node;
}

/* Handles a PSB, or the piece's end, that comes before the next instruction or event. */
static void pass_sync_points(struct reference *state)
{
    struct pt_context *context = &state->context;
    const struct walker *walker = context->walker;
    while (state->outcomes == NO_OUTCOMES && !state->finished) {
        struct packet_reader ahead = context->reader;
        struct packet packet = packet_next(&ahead);
        if (is_frequency(&packet)) {
            next_packet(context);
            continue;
        }
        enum packet_kind kind = packet.kind;
        bool at_end = kind == PACKET_END;
        state->finished = state->damaged = kind == PACKET_BAD;
        if (at_end) {
            ahead.end = context->trace_end;
            kind = packet_next(&ahead).kind;
        }
        struct psb_header header = {.ip = UNKNOWN};
        if (kind == PACKET_PSB)
            header = pt_read_psb_header(&ahead, context->next_isa);
        else if (!at_end)
            return;
        if (walker->node && header.ip != UNKNOWN &&
            (walker_at_branch(walker) || walker_ip(walker) != header.ip))
            return;
        state->finished = at_end;
        if (at_end)
            return;
        context->reader = ahead;
        pt_restate(context, &header, walker->node);
    }
}

static bool loops_endlessly(struct reference *state, uint64_t ip)
{
    uint64_t steps = state->direct_blocks++;
    if (steps > 2 && ip == state->seen)
        return true;
    if (!(steps & (steps - 1)))
        state->seen = ip;
    return false;
}

static int take_block(struct reference *state, const struct pt_block *block)
{
    struct walker *walker = state->context.walker;
    if (loops_endlessly(state, block->ip))
        return -pte_nosync;
    uint64_t ip = block->ip;
    for (unsigned i = 0; i < block->ninsn; i++) {
        if (!arrive(state, ip))
            return -pte_nomap;
        if (walker->index >= SECTION_INSTRUCTIONS)
            walker_split(walker);
        pass_sync_points(state);
        if (state->finished || !walker_execute(walker, 1))
            return 0;
        ip = walker_ip(walker);
        /* On its way to a PTWRITE's address, libipt ignores end_on_jump and end_on_call. */
        const struct block *done = node_block(walker->node);
        if (i + 1 < block->ninsn && walker_at_branch(walker) && done->flow == FLOW_DIRECT) {
            pass_branch(state, done);
            ip += (uint64_t)(int64_t)done->displacement;
        }
    }
    if (node_address(walker->node, walker->done - 1) != block->end_ip)
        return -pte_bad_insn; /* libipt has read the code otherwise than we do */
    if (walker->done == node_block(walker->node)->count)
        pass_branch(state, node_block(walker->node));
    return 0;
}

static uint64_t address_of(const struct pt_event *event, uint64_t ip)
{
    return event->ip_suppressed ? UNKNOWN : ip;
}

/* The address that an event happens before, or UNKNOWN. */
static uint64_t place_of(const struct pt_event *event)
{
    switch (event->type) {
    case ptev_async_disabled:
        return event->variant.async_disabled.at;
    case ptev_async_branch:
        return event->variant.async_branch.from;
    case ptev_tsx:
        return address_of(event, event->variant.tsx.ip);
    case ptev_exstop:
        return address_of(event, event->variant.exstop.ip);
    case ptev_mwait:
        return address_of(event, event->variant.mwait.ip);
    default:
        return UNKNOWN;
    }
}

static void report(struct reference *state, enum event_kind kind, uint64_t ip, uint64_t value)
{
    if (pass_packet(state, PACKET_EVENT).has_fup)
        pass_packet(state, PACKET_FUP);
    pt_report_event(&state->context, kind, ip, value);
}

static void take_plain_event(struct reference *state, const struct pt_event *event, uint64_t place)
{
    const struct walker *walker = state->context.walker;
    const __typeof__(event->variant) *is = &event->variant;
    switch (event->type) {
    case ptev_paging:
    case ptev_async_paging:
        report(state, EVENT_PAGING, UNKNOWN, is->paging.cr3);
        break;
    case ptev_vmcs:
    case ptev_async_vmcs:
        report(state, EVENT_VMCS, UNKNOWN, is->vmcs.base);
        break;
    case ptev_stop:
        report(state, EVENT_TRACE_STOP, UNKNOWN, UNKNOWN);
        break;
    case ptev_exstop:
        if (state->power_entry != UNKNOWN)
            report(state, EVENT_POWER_ENTRY, place, state->power_entry);
        state->power_entry = UNKNOWN;
        report(state, EVENT_EXSTOP, place, UNKNOWN);
        break;
    case ptev_mwait:
        report(state, EVENT_MWAIT, place, (uint64_t)is->mwait.ext << 32 | is->mwait.hints);
        break;
    case ptev_pwre:
        if (packet_upcoming_stop_ip(state->context.reader) != UNKNOWN)
            state->power_entry = (uint64_t)is->pwre.state << 4 | is->pwre.sub_state;
        else
            report(state, EVENT_POWER_ENTRY, UNKNOWN,
                   (uint64_t)is->pwre.state << 4 | is->pwre.sub_state);
        break;
    case ptev_pwrx:
        report(state, EVENT_POWER_EXIT, UNKNOWN, (uint64_t)is->pwrx.last << 4 | is->pwrx.deepest);
        break;
    case ptev_ptwrite:
        report(state, EVENT_PTWRITE,
               walker->node && walker->done ? node_address(walker->node, walker->done - 1)
                                            : address_of(event, is->ptwrite.ip),
               is->ptwrite.payload);
        break;
    default:
        break;
    }
}

static void take_event(struct reference *state, const struct pt_event *event)
{
    struct pt_context *context = &state->context;
    const __typeof__(event->variant) *is = &event->variant;
    uint64_t place = place_of(event);
    if (event->status_update)
        return;
    if (place != UNKNOWN && context->walker->node)
        arrive(state, place);
    pass_sync_points(state);
    if (state->finished)
        return;
    state->direct_blocks = 0;
    switch (event->type) {
    case ptev_enabled:
        pass_packet(state, PACKET_PGE);
        pt_report_enabled(context, is->enabled.ip);
        break;
    case ptev_disabled:
    case ptev_async_disabled:
        pass_packet(state, PACKET_PGD);
        if (place != UNKNOWN)
            pt_report_interrupt(context, place);
        pt_report_disabled(
            context, address_of(event, place != UNKNOWN ? is->async_disabled.ip : is->disabled.ip));
        break;
    case ptev_async_branch:
        pass_packet(state, PACKET_TIP);
        pt_report_interrupt(context, place);
        pt_take_tip(context, is->async_branch.to);
        break;
    case ptev_overflow:
        pass_packet(state, PACKET_OVF);
        pt_report_overflow(context);
        if (!event->ip_suppressed) {
            pass_packet(state, PACKET_FUP);
            pt_resume_at(context, is->overflow.ip);
        }
        break;
    case ptev_tsx:
        pass_packet(state, place == UNKNOWN ? PACKET_MODE_TSX : PACKET_FUP);
        pt_report_transaction(context, place,
                              is->tsx.aborted ? TSX_ABORT : is->tsx.speculative * TSX_INSIDE);
        break;
    default:
        take_plain_event(state, event, place);
    }
}

/* Decodes from the PSB that the second reader is at; returns libipt's error, or 0. */
static int decode_from_psb(struct reference *state)
{
    struct pt_context *context = &state->context;
    int status = pt_blk_sync_set(state->decoder, (uint64_t)(context->reader.at - context->trace));
    pass_sync_points(state);
    while (status >= 0 && !state->finished) {
        if (status & pts_event_pending) {
            struct pt_event event;
            if ((status = pt_blk_event(state->decoder, &event, sizeof event)) >= 0)
                take_event(state, &event);
            continue;
        }
        struct pt_block block = {0};
        status = pt_blk_next(state->decoder, &block, sizeof block);
        int own = block.ninsn ? take_block(state, &block) : 0; /* they come with errors too */
        if (own)
            return own;
        if (status == -pte_nomap && context->walker->node)
            arrive(state, block.ninsn ? walker_ip(context->walker) : block.ip);
    }
    pass_sync_points(state);
    return state->damaged ? -pte_bad_packet : state->finished ? 0 : status;
}

static void recover(struct reference *state, int status, const uint8_t *synced_at)
{
    struct pt_context *context = &state->context;
    struct packet_reader ahead = context->reader;
    struct packet packet;
    do
        packet = packet_next(&ahead);
    while (packet.kind >= PACKET_MODE_EXEC);
    state->outcomes = NO_OUTCOMES;
    state->direct_blocks = 0;
    state->finished = state->damaged = false;
    if (packet.kind == PACKET_BAD) {
        pt_skip_to_psb(context, &packet);
        return;
    }
    if (status == -pte_nosync)
        pt_lose_path(context, EVENT_ENDLESS_LOOP, UNKNOWN, UNKNOWN, "a loop of direct jumps");
    else if (!context->loss && status != -pte_eos)
        pt_lose_path(context, status == -pte_nomap ? EVENT_MISSING_CODE : EVENT_MISMATCH, UNKNOWN,
                     UNKNOWN, pt_errstr(pt_errcode(status)));
    const uint8_t *from = MAX_OF(context->reader.at, synced_at + PSB_BYTES);
    context->reader.at = context->reader.next_psb = packet_find_psb(from, context->piece_end);
    context->walker->decoded->skipped_bytes += (uint64_t)(context->reader.at - from);
}

static struct pt_errata errata_for_libipt(unsigned errata)
{
    return (struct pt_errata){.bdm70 = !!(errata & BDM70),
                              .bdm64 = !!(errata & BDM64),
                              .skd007 = !!(errata & SKD007),
                              .skd022 = !!(errata & SKD022),
                              .skd010 = !!(errata & SKD010),
                              .apl12 = !!(errata & APL12),
                              .apl11 = !!(errata & APL11)};
}

static bool decode(const struct recording *recording, const struct piece *piece,
                   struct walker *walker, struct error *error)
{
    const struct pt_settings *settings = &piece->buffer->pt;
    /* libipt needs branches to bind events to, and filters that hold in every process. */
    if (settings->no_branches || recording->filters.count)
        return pt_plain_decoder.decode(recording, piece, walker, error);
    struct reference state = {.outcomes = NO_OUTCOMES, .power_entry = UNKNOWN};
    struct pt_context *context = &state.context;
    if (!pt_context_open(context, piece, walker, error))
        return false;
    struct pt_config config = {.size = sizeof config,
                               .begin = context->trace,
                               .end = context->trace + (context->trace_end - context->trace),
                               .errata = errata_for_libipt(context->reader.errata),
                               .flags.variant.block = {.end_on_call = 1, .end_on_jump = 1}};
    if (!(state.decoder = pt_blk_alloc_decoder(&config)))
        abort();
    pt_image_set_callback(pt_blk_get_image(state.decoder), read_code, walker);
    while (context->reader.at < context->piece_end && !state.finished) {
        const uint8_t *synced_at = context->reader.at;
        int status = decode_from_psb(&state);
        if (status)
            recover(&state, status, synced_at);
    }
    pt_blk_free_decoder(state.decoder);
    pt_context_close(context);
    return true;
}

const struct decoder pt_reference_decoder = {pt_plan, decode, NULL};
