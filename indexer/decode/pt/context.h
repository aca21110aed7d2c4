/* What both PT decoders know of a CPU beside its path: time, thread, mode and transaction. They
 * report through these functions, and so give the same events at the same times. */
#ifndef INDEXER_DECODE_PT_CONTEXT_H
#define INDEXER_DECODE_PT_CONTEXT_H

#include "indexer/decode/decoder.h"
#include "indexer/decode/pt/packets.h"
#include "indexer/decode/walker_state.h"

/* The use of struct piece's `state`. */
enum { PIECE_NEXT_TSC };

struct pt_context {
    struct walker *walker;
    const struct piece *piece;
    uint8_t *trace;           /* the piece, and the header of the PSB after it */
    const uint8_t *piece_end; /* where the reader stops, until that header is wanted */
    const uint8_t *trace_end;
    struct packet_reader reader;

    enum isa isa, next_isa;
    bool in_transaction;
    bool aborting; /* the next asynchronous branch is an abort's, not an interrupt */
    bool enabled;

    const struct thread_switch *next_switch, *switches_end;
    /* While the path is lost, each thread that comes to run has this gap too. */
    enum event_kind loss_kind;
    const char *loss;
};

/* The state that a PSB restates. */
struct psb_header {
    uint64_t ip; /* UNKNOWN while tracing is disabled */
    enum isa isa;
    bool in_transaction;
    bool cut_short;
};

/* Reads the piece, and sets the thread for its start. The reader is then at its first PSB, or at
 * its end if it has none. */
bool pt_context_open(struct pt_context *context, const struct piece *piece, struct walker *walker,
                     struct error *error);

/* Reports what lies between this piece and the next. */
void pt_context_close(struct pt_context *context);

/* Reads on from a PSB packet. An overflow or damage inside the header is left to be read again. */
struct psb_header pt_read_psb_header(struct packet_reader *reader, enum isa isa);

/* Adopts a header's state. `followed` says that the path has led to its address. */
void pt_restate(struct pt_context *context, const struct psb_header *header, bool followed);

/* Some CPUs name an address in a PSB header or after an overflow although tracing is disabled. */
bool pt_enable_follows(struct packet_reader reader);

/* Gives the walker the time of the timing packets read so far. */
static inline void pt_apply_time(struct pt_context *context)
{
    if (context->reader.timed)
        walker_set_time(context->walker, pt_clock_now(&context->reader.clock));
    context->reader.timed = false;
}

/* The same, with the context switches up to then: for where execution is not being followed. */
void pt_catch_up(struct pt_context *context);

/* Follows a branch, changing threads first if the kernel does so there. False if `ip` has no code.
 */
bool pt_branch_to(struct pt_context *context, uint64_t ip, bool taken);

/* The same for the target of a TIP packet, where a change of mode takes effect. */
void pt_take_tip(struct pt_context *context, uint64_t ip);

/* Takes up the path after a gap, or at the start. */
void pt_resume_at(struct pt_context *context, uint64_t ip);

void pt_lose_path(struct pt_context *context, enum event_kind kind, uint64_t ip, uint64_t value,
                  const char *message);

void pt_report_enabled(struct pt_context *context, uint64_t ip);
void pt_report_disabled(struct pt_context *context, uint64_t ip);
void pt_report_interrupt(struct pt_context *context, uint64_t ip);
void pt_report_transaction(struct pt_context *context, uint64_t ip, unsigned state);
void pt_report_overflow(struct pt_context *context);
void pt_report_event(struct pt_context *context, enum event_kind kind, uint64_t ip, uint64_t value);

/* Records the bytes from `damage` to the next PSB as a gap, and goes on there. */
void pt_skip_to_psb(struct pt_context *context, const struct packet *damage);

/* schedule.c */
void pt_schedule_begin(struct pt_context *context, uint64_t tsc);
void pt_schedule_advance(struct pt_context *context, uint64_t tsc);
void pt_schedule_enable(struct pt_context *context);
void pt_schedule_kernel(struct pt_context *context, const struct node *to);
void pt_schedule_finish(struct pt_context *context);
/* Whether the time alone cannot tell which thread a traced kernel is running. */
bool pt_switch_is_near(const struct trace_buffer *buffer, uint64_t tsc);

/* plan.c */
bool pt_plan(const struct trace_buffer *buffer, const struct stretch *stretch, uint64_t piece_bytes,
             struct piece_list *pieces, struct error *error);

#endif
