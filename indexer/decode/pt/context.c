#include "indexer/decode/pt/context.h"

#include <inttypes.h>

/* Enough for a PSB's header, however it is padded, and the packet after it. */
enum { HEADER_LOOKAHEAD_BYTES = 1024 };

bool pt_enable_follows(struct packet_reader reader)
{
    for (;;) {
        enum packet_kind kind = packet_next(&reader).kind;
        if (kind < PACKET_MODE_EXEC)
            return kind == PACKET_PGE;
    }
}

struct psb_header pt_read_psb_header(struct packet_reader *reader, enum isa isa)
{
    struct psb_header header = {.ip = UNKNOWN, .isa = isa};
    for (;;) {
        struct packet packet = packet_next(reader);
        if (packet.kind == PACKET_FUP) {
            header.ip = packet.value;
        } else if (packet.kind == PACKET_MODE_EXEC) {
            header.isa = (enum isa)packet.value;
        } else if (packet.kind == PACKET_MODE_TSX) {
            header.in_transaction = packet.value & TSX_INSIDE;
        } else if (packet.kind != PACKET_EVENT) {
            header.cut_short = packet.kind != PACKET_PSBEND;
            if (header.cut_short && packet.kind != PACKET_END)
                reader->at = packet.start;
            if (packet.kind == PACKET_PSB)
                reader->next_psb = packet.start;
            break;
        }
    }
    if (header.ip != UNKNOWN && pt_enable_follows(*reader))
        header.ip = UNKNOWN;
    return header;
}

static bool has_data(const uint8_t *at, const uint8_t *end)
{
    while (at < end && !*at)
        at++;
    return at < end;
}

static void report_skipped(struct pt_context *context, const uint8_t *from, enum event_kind kind,
                           const char *problem)
{
    const struct piece *piece = context->piece;
    uint64_t bytes = (uint64_t)(context->reader.at - from);
    char *message = text_format("%s at byte %" PRIu64 " of this part of %s; skipped %" PRIu64
                                " bytes to the next sync point",
                                problem, piece->start + (uint64_t)(from - context->trace),
                                piece->buffer->name, bytes);
    context->walker->decoded->skipped_bytes += bytes;
    pt_lose_path(context, kind, UNKNOWN, bytes,
                 arena_text(&context->walker->decoded->messages, message));
    free(message);
}

bool pt_context_open(struct pt_context *context, const struct piece *piece, struct walker *walker,
                     struct error *error)
{
    size_t size = MIN_OF(piece->end + HEADER_LOOKAHEAD_BYTES, piece->stretch->size) - piece->start;
    uint8_t *trace = alloc_resize(NULL, size + TRACE_PADDING, 1);
    memset(trace + size, 0, TRACE_PADDING);
    if (!stretch_read(piece->buffer, piece->stretch, piece->start, trace, size, error)) {
        free(trace);
        return false;
    }
    const uint8_t *end = trace + (piece->end - piece->start), *psb = packet_find_psb(trace, end);
    *context = (struct pt_context){
        .walker = walker,
        .piece = piece,
        .trace = trace,
        .piece_end = end,
        .trace_end = trace + size,
        .reader = {.at = psb,
                   .next_psb = psb,
                   .end = end,
                   .errata = pt_errata_of(&piece->buffer->pt),
                   .clock = pt_clock_start(&piece->buffer->pt, piece->stretch->reference_tsc)}};

    struct packet_reader ahead = context->reader;
    if (packet_next(&ahead).kind == PACKET_PSB)
        pt_read_psb_header(&ahead, ISA_X86_64);
    uint64_t tsc = pt_clock_now(&ahead.clock);
    pt_schedule_begin(context, tsc);
    if (psb == end && piece->tsc)
        tsc = piece->tsc;
    walker_set_time(walker, tsc);
    /* Before a stretch's first sync point lies only what precedes the trace, or a known loss. */
    if ((piece->start || psb == end) && has_data(trace, context->reader.at))
        report_skipped(context, trace, EVENT_BAD_PACKET, "no sync point");
    else
        walker->decoded->skipped_bytes += (uint64_t)(context->reader.at - trace);
    return true;
}

void pt_context_close(struct pt_context *context)
{
    const struct piece *piece = context->piece;
    const struct stretch *stretch = piece->stretch;
    uint64_t next_tsc = piece->state[PIECE_NEXT_TSC];
    bool ends_stretch = piece->end == stretch->size;
    bool ends_buffer = ends_stretch && stretch == vec_last(&piece->buffer->stretches);
    /* The thread may go on in other trace, and nothing would show what is missing. */
    bool broken_off =
        ends_stretch && context->walker->node && (!ends_buffer || piece->buffer->switches.count);
    walker_stop(context->walker);
    if (ends_stretch && stretch->loss)
        pt_lose_path(context, stretch->loss_kind, UNKNOWN, UNKNOWN, stretch->loss);
    else if (broken_off)
        pt_lose_path(context, EVENT_TRUNCATED, UNKNOWN, UNKNOWN,
                     "this CPU's trace ends while the thread runs");
    if (ends_buffer && !stretch->loss && !broken_off)
        pt_schedule_finish(context);
    else
        pt_schedule_advance(context, ends_buffer ? INT64_MAX : next_tsc);
    free(context->trace);
}

void pt_catch_up(struct pt_context *context)
{
    pt_schedule_advance(context, pt_clock_now(&context->reader.clock));
    pt_apply_time(context);
}

static void apply_mode(struct pt_context *context, uint64_t ip)
{
    static const uint64_t bits[] = {[ISA_X86_64] = 64, [ISA_X86_32] = 32, [ISA_X86_16] = 16};
    if (context->isa == context->next_isa)
        return;
    context->isa = context->next_isa;
    walker_event(context->walker, EVENT_EXEC_MODE, ip, bits[context->isa]);
}

static bool arrive(struct pt_context *context, uint64_t ip, struct node *to, bool taken)
{
    if (to) {
        walker_follow(context->walker, to, taken);
        context->loss = NULL;
        return true;
    }
    walker_miss(context->walker, ip, taken);
    context->loss_kind = EVENT_MISSING_CODE;
    context->loss = "the thread was switched in while the CPU ran code that is missing";
    return false;
}

bool pt_branch_to(struct pt_context *context, uint64_t ip, bool taken)
{
    struct graph *graph = &context->walker->graph;
    struct node *to = graph_find(graph, ip, context->isa);
    if (context->piece->buffer->pt.kernel) {
        pt_schedule_kernel(context, to);
        to = graph_find(graph, ip, context->isa);
    }
    return arrive(context, ip, to, taken);
}

/* Whether the CPU runs a virtual machine, whose code is not what the host has at its addresses. */
static bool is_lost_in_guest(struct pt_context *context, uint64_t ip)
{
    static const char message[] = "the CPU ran a virtual machine, whose code is not known";
    if (!context->reader.in_guest || !context->piece->buffer->pt.only_host_code)
        return false;
    if (context->loss != message)
        pt_lose_path(context, EVENT_MISSING_CODE, ip, UNKNOWN, message);
    return true;
}

void pt_take_tip(struct pt_context *context, uint64_t ip)
{
    apply_mode(context, ip);
    if (!is_lost_in_guest(context, ip))
        pt_branch_to(context, ip, true);
}

void pt_resume_at(struct pt_context *context, uint64_t ip)
{
    context->enabled = true;
    pt_catch_up(context);
    apply_mode(context, ip);
    if (is_lost_in_guest(context, ip))
        return;
    struct node *to = graph_find(&context->walker->graph, ip, context->isa);
    if (to || !context->loss || context->loss_kind != EVENT_MISSING_CODE)
        arrive(context, ip, to, true);
}

void pt_restate(struct pt_context *context, const struct psb_header *header, bool followed)
{
    context->isa = context->next_isa = header->isa;
    context->in_transaction = header->in_transaction;
    if (followed) {
        pt_apply_time(context);
    } else if (header->ip != UNKNOWN) {
        pt_resume_at(context, header->ip);
    } else if (!header->cut_short) {
        pt_catch_up(context);
        context->enabled = false;
        context->loss = NULL;
    }
}

void pt_lose_path(struct pt_context *context, enum event_kind kind, uint64_t ip, uint64_t value,
                  const char *message)
{
    walker_gap(context->walker, kind, ip, value, "%s", message);
    context->loss_kind = kind;
    context->loss = message;
    context->aborting = false;
}

void pt_report_enabled(struct pt_context *context, uint64_t ip)
{
    pt_catch_up(context);
    context->loss = NULL;
    pt_schedule_enable(context);
    walker_event(context->walker, EVENT_ENABLED, ip, UNKNOWN);
    pt_resume_at(context, ip);
}

void pt_report_disabled(struct pt_context *context, uint64_t ip)
{
    pt_apply_time(context);
    walker_event(context->walker, EVENT_DISABLED, ip, UNKNOWN);
    context->enabled = false;
    context->loss = NULL;
}

void pt_report_interrupt(struct pt_context *context, uint64_t ip)
{
    walker_stop(context->walker);
    pt_apply_time(context);
    if (!context->aborting)
        walker_interrupt(context->walker, ip, UNKNOWN);
    context->aborting = false;
}

void pt_report_transaction(struct pt_context *context, uint64_t ip, unsigned state)
{
    bool inside = state == TSX_INSIDE;
    context->aborting = state & TSX_ABORT && context->enabled;
    if (state & TSX_ABORT || inside != context->in_transaction)
        pt_report_event(context,
                        state & TSX_ABORT ? EVENT_TX_ABORT
                        : inside          ? EVENT_TX_BEGIN
                                          : EVENT_TX_COMMIT,
                        ip, UNKNOWN);
    context->in_transaction = inside;
}

void pt_report_overflow(struct pt_context *context)
{
    pt_apply_time(context);
    pt_lose_path(context, EVENT_OVERFLOW, UNKNOWN, UNKNOWN,
                 "the CPU made trace faster than it could write it");
    context->enabled = false;
}

void pt_report_event(struct pt_context *context, enum event_kind kind, uint64_t ip, uint64_t value)
{
    if (context->enabled && !context->loss)
        pt_apply_time(context);
    else
        pt_catch_up(context);
    walker_event(context->walker, kind, ip, value);
}

void pt_skip_to_psb(struct pt_context *context, const struct packet *damage)
{
    struct packet_reader *reader = &context->reader;
    reader->at = reader->next_psb;
    bool cut_short = damage->value && reader->at == context->trace_end;
    if (cut_short && !context->piece->stretch->loss)
        report_skipped(context, damage->start, EVENT_TRUNCATED, "half a packet");
    else if (!cut_short)
        report_skipped(context, damage->start, EVENT_BAD_PACKET, "an invalid packet");
    context->enabled = false;
}
